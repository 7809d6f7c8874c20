"""After an outage, the graphs that operators look at have no hole."""

from harness.cluster import wait_complete
from harness.manual import recipe
from harness.peers import NodeExporter, Prometheus, VictoriaMetrics
from harness.samples import between, from_bits
from harness.timing import SECOND, now, wait_until

OUTAGE = 30 * SECOND
CLOCK = 'node_time_seconds{job="node"}'


def test_a_filled_gap_shows_in_prometheus_and_in_victoriametrics(cluster, tmp_path, figure):
    with (NodeExporter(tmp_path / "node") as node,
          VictoriaMetrics(tmp_path / "victoria", ["-dedup.minScrapeInterval=1ms"]) as victoria):
        child = cluster.child(scrape=f"node={node.metrics_url}")
        link = cluster.relay(victoria)
        parent = cluster.parent(child, forward=f"http://{link.address}/api/v1/write")

        def scrapes(service):
            return next(iter(service.export([CLOCK]).values()), {})

        wait_until(lambda: len(scrapes(parent)) >= 3, "a few scrapes")
        parent.kill()
        down = now()
        wait_until(lambda: max(scrapes(child)) > down + OUTAGE, "the outage to pass")

        link.bytes_per_second = 20_000  # So that the kill comes while it forwards.
        parent.start()
        wait_until(lambda: parent.metrics().forward("samples_total", path="backfill"),
                   "forwarding to begin")
        assert parent.metrics().forward("completion_ratio") < 1
        parent.kill()
        link.bytes_per_second = None
        parent.start()
        wait_complete(parent, child)
        first, last = min(scrapes(child)), max(scrapes(parent))
        wait_until(lambda: parent.metrics().forward("completion_ratio") == 1, "forwarding to end")
        collected = between(child.export(), first, last)
        seconds = sorted(time for time in scrapes(child) if time <= last)
        # A step has a value only if a sample lies within the last second.
        graph = f"last_over_time({CLOCK}[999ms])"
        everything = f'count_over_time({{job="node",child="edge"}}[{last - first + 500}ms])'

        config = recipe("prometheus.md", "remote_read:").replace("127.0.0.1:7421",
                                                                 parent.http_address)
        config = config.replace("127.0.0.1:7411", child.http_address)
        with Prometheus(tmp_path / "prometheus", config) as prometheus:
            [points] = prometheus.query_range(graph, first, last).values()
            assert points == {time: scrapes(child)[time] for time in seconds}
            stored = prometheus.query(everything.replace("count_over_time", ""), at=last)
            assert sum(map(len, stored.values())) == sum(map(len, collected.values()))

        def victoria_has_all():
            victoria.flush()
            counts = victoria.query(f"sum({everything} keep_metric_names)", at=last)
            totals = [from_bits(bits) for points in counts.values() for bits in points.values()]
            return totals == [sum(map(len, collected.values()))]

        wait_until(victoria_has_all, "VictoriaMetrics to show every sample")
        [points] = victoria.query_range(graph, first, last).values()
        assert sorted(points) == seconds

    in_outage = sum(down < time <= down + OUTAGE for time in seconds)
    figure(f"{len(seconds)} steps with a value, {in_outage} of them in the 30 s outage")
    assert in_outage >= 27  # A starved child may miss a scrape, which leaves nothing to show.
