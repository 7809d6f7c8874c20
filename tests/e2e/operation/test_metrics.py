"""GET /metrics."""

import subprocess

from harness.cluster import wait_complete, wait_connected, wait_for_copy
from harness.samples import count
from harness.timing import now, past, wait_until
from harness.writer import chart_names

PREFIX = "gapless_replication_"
# Each metric's labels, beside the peer's name.
ON_BOTH = {"completion_ratio": set(), "queue_size": set(), "connected": set(),
           "buffer_used_ratio": set(), "samples_total": {"path"}, "bytes_total": {"path"},
           "disconnects_total": {"reason"}}
ON_CHILD = {"downstream_lag_seconds": set(), "oldest_unacked_age_seconds": set()}
ON_PARENT = {"complete_until_timestamp_seconds": set(), "lost_ranges_total": set(),
             "clock_skew_seconds": set()}


def test_both_sides_have_every_replication_metric_and_satisfy_promtool(cluster, child, writer):
    writer.write(past(100))
    relay = cluster.relay(child)
    parent = cluster.parent(relay)
    wait_complete(parent, child)
    relay.cut()
    wait_until(lambda: parent.replication("disconnects_total", reason="link") == 1, "the count")
    wait_complete(parent, child)
    fresh = now()
    writer.write([fresh])
    wait_until(lambda: child.replication("downstream_lag_seconds") is not None, "the echo")

    for service, own, peer in ((child, ON_CHILD, {"parent": "hub"}),
                               (parent, ON_PARENT, {"child": "edge"})):
        metrics = service.metrics()
        for suffix, labels in (ON_BOTH | own).items():
            assert metrics.replication(suffix, **peer) is not None, suffix
            assert all(labels <= found.keys() for found in metrics.labels(PREFIX + suffix))
        assert metrics.replication("samples_total", path="backfill") == 400
        assert metrics.replication("samples_total", path="live") == 4
        assert metrics.replication("bytes_total", path="backfill") > 400 * 5
        assert metrics.replication("disconnects_total") == 1
        assert metrics.get("process_resident_memory_bytes") > 0
        assert metrics.get("gapless_build_info") == 1
        checked = subprocess.run(["promtool", "check", "metrics"], input=metrics.text, text=True,
                                 capture_output=True)
        assert (checked.returncode, checked.stdout + checked.stderr) == (0, "")
    assert fresh <= parent.replication("complete_until_timestamp_seconds") * 1000 + 0.5 <= now()
    assert abs(parent.replication("clock_skew_seconds")) < 2


def test_no_label_grows_with_the_charts(cluster, child, writer):
    writer.write(past(1))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    before = [len(service.metrics().series) for service in (child, parent)]
    writer.write(past(1), chart_names(500))
    wait_for_copy(parent, child, writer.confirmed)
    for service, earlier in zip((child, parent), before):
        assert len(service.metrics().series) < earlier + 5


def test_an_outage_shows_on_both_sides_and_across_restarts(cluster, child, writer):
    writer.write(past(100))
    relay = cluster.relay(child)
    parent = cluster.parent(relay)
    wait_for_copy(parent, child, writer.confirmed)
    wait_until(lambda: child.metrics().is_complete(parent="hub"), "the child to agree")
    relay.go_down()
    wait_connected(parent, child, False)
    wait_until(lambda: child.replication("connected") == 0, "the child to notice")
    fresh = now()
    writer.write([fresh])

    for _ in range(2):
        assert parent.replication("connected", child="edge") == 0
        assert parent.replication("completion_ratio") is None
        assert parent.replication("complete_until_timestamp_seconds") * 1000 < fresh
        assert child.replication("connected", parent="hub") == 0
        wait_until(lambda: child.replication("completion_ratio") < 1, "completion to fall")
        parent.restart()
        child.restart()


def test_the_unacknowledged_age_rises_in_a_stall(cluster, child, writer):
    relay = cluster.relay(child)
    parent = cluster.parent(relay)
    wait_complete(parent, child)
    writer.write([now()])
    wait_until(lambda: child.replication("downstream_lag_seconds"), "the echo")
    wait_until(lambda: child.replication("oldest_unacked_age_seconds") == 0, "an idle link")
    lag = child.replication("downstream_lag_seconds")

    relay.stall()
    writer.write([now()])
    wait_until(lambda: child.replication("oldest_unacked_age_seconds") > 1, "the age to rise")
    assert child.replication("downstream_lag_seconds") == lag
    assert child.replication("buffer_used_ratio") > 0


def test_completion_only_rises_and_is_one_only_at_the_end(cluster, child, writer):
    writer.write(past(1500), chart_names(10), range(10))
    parent = cluster.parent(child, max_backfill_rate="300KiB")
    seen = []

    def is_done():
        if (completion := parent.replication("completion_ratio")) is not None:
            seen.append(completion)
        return completion == 1

    wait_until(is_done, "completion")
    assert count(parent.export()) == count(writer.confirmed)
    assert seen == sorted(seen) and len(set(seen)) > 2
