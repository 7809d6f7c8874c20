"""What PromQL gives on a Prometheus that reads by the recipe of docs/prometheus.md."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness.cluster import wait_complete
from harness.data.noise import import_noise
from harness.manual import recipe
from harness.peers import CURRENT, NodeExporter, Prometheus
from harness.prometheus.prompb import frames_of, read, read_samples
from harness.samples import series_name
from harness.timing import SECOND, now, past, wait_until

FRAME_LIMIT = 50_000_000  # Prometheus's chunked_read_limit.


def config_for(read_from, write_to):
    return recipe("prometheus.md", "remote_read:").replace(
        "127.0.0.1:7421", read_from.http_address).replace("127.0.0.1:7411", write_to.http_address)


def evaluate(prometheus, expression, at):
    """By labels. A warning is all that shows of a remote read that failed."""
    answer = json.loads(prometheus.get("/api/v1/query", query=expression, time=at / SECOND))
    assert "warnings" not in answer, answer["warnings"]
    result = answer["data"]["result"]
    values = {series_name({"__name__": "", **series["metric"]}): float(series["value"][1])
              for series in result}
    assert len(values) == len(result)
    return values


@pytest.fixture
def prometheus(child, tmp_path, peers):
    with Prometheus(tmp_path / "prometheus", config_for(child, child), release=peers) as server:
        yield server


def test_a_day_of_noise_is_one_series(child, prometheus):
    # Prometheus 2.53 warns of a rate of anything that is not named like a counter.
    times = past(86_400)
    import_noise(child, ["heat_total"], times)
    assert evaluate(prometheus, "count(count_over_time(heat_total[2d]))", times[-1]) == {"": 1}
    assert evaluate(prometheus, "count_over_time(heat_total[2d])", times[-1]) == {
        '{child="edge"}': len(times)}
    assert list(evaluate(prometheus, "rate(heat_total[1d])", times[-1])) == ['{child="edge"}']


def test_a_series_past_the_limit_of_a_frame_is_one_series(child, tmp_path, current):
    rows = 5_000_000
    first = now() - 20 * rows
    times = [first + 10 * row + row % 2 for row in range(rows)]
    import_noise(child, ["heat"], times)
    query = ([("__name__", "=", "heat")], 0, now())
    [(frame, _)] = frames_of(read(child.http_address, query, streamed=True)[1])
    assert len(frame) > FRAME_LIMIT

    with Prometheus(tmp_path / "prometheus", config_for(child, child), release=current) as server:
        assert evaluate(server, "count_over_time(heat[2d])", times[-1]) == {'{child="edge"}': rows}


def test_the_queries_of_a_dashboard_wait_their_turn(child, prometheus):
    """Each answer is more than a socket holds, and Prometheus 3 opens all three before it reads."""
    times = past(86_400)
    import_noise(child, [f'heat{{d="{number}"}}' for number in range(8)], times)
    expression = "+".join(f"sum(count_over_time(heat[{days}d]))" for days in (2, 3, 4))
    with ThreadPoolExecutor(20) as pool:
        answers = list(pool.map(lambda _: evaluate(prometheus, expression, times[-1]), range(20)))
    assert answers == [{"": 3 * 8 * len(times)}] * 20


def test_a_read_past_the_limit_never_passes_for_a_whole_one(child, prometheus):
    times = past(20_000)
    import_noise(child, [f'heat{{d="{number}"}}' for number in range(4)], times)
    child.restart(max_read_samples=3 * len(times))
    # Either Prometheus's error or its warning.
    with pytest.raises(AssertionError, match="unexpected EOF|--max-read-samples"):
        evaluate(prometheus, "sum(count_over_time(heat[1d]))", times[-1])


def test_a_name_that_needs_quotes_costs_no_series(child, prometheus, peers):
    (time,) = past(1)
    lines = ['{"a.b",job="x"} 1', 'a_b{job="x"} 2', 'a_b{job="x","c.d"="e",Z="z"} 4']
    body = "".join(f"{line} {time}\n" for line in lines).encode()
    assert child.request("POST", "/api/v1/import", body).status == 204
    name, label = ("a.b", "c.d") if peers == CURRENT else ("U__a_2e_b", "U__c_2e_d")

    assert evaluate(prometheus, '{job="x"}', time) == {
        f'{name}{{child="edge",job="x"}}': 1, 'a_b{child="edge",job="x"}': 2,
        series_name({"__name__": "a_b", "child": "edge", "job": "x", "Z": "z", label: "e"}): 4}
    quoted = f'"{label}"' if peers == CURRENT else label
    for selector, total in ((f'{{__name__="{name}"}}', 1), ('{__name__="a.b"}', 1),
                            (f'{{job="x",__name__!="{name}"}}', 6), (f'a_b{{{quoted}="e"}}', 4),
                            (f'a_b{{{quoted}=""}}', 2)):
        assert evaluate(prometheus, f"sum({selector})", time) == {"": total}, selector
    [exact] = read_samples(child.http_address, ([("__name__", "=", "a.b")], 0, now()))
    assert list(exact) == ['a.b{child="edge",job="x"}']


@pytest.mark.parametrize("external", ["{}", "{site: a, region: eu}"], ids=["bare", "external"])
def test_each_series_counts_once_where_prometheus_also_writes(cluster, child, tmp_path, peers,
                                                              external):
    other = cluster.child("ship")
    parent = cluster.parent(child, other)
    (time,) = past(1, ending=0)
    for source in (child, other):
        assert source.request("POST", "/api/v1/import", f"up 1 {time}\n".encode()).status == 204
        wait_complete(parent, source)

    with NodeExporter(tmp_path / "node") as node:
        # The second and third target have labels that Prometheus or the child would add.
        targets = [{"targets": [node.address], "labels": {"n": str(number), **labels}}
                   for number, labels in enumerate([{}, {"site": "b"}, {"child": "edge"}])]
        config = (f"global: {{scrape_interval: 1s, external_labels: {external}}}\n"
                  f"scrape_configs: [{{job_name: own, static_configs: {json.dumps(targets)}}}]\n"
                  + config_for(parent, child).replace(
                      "    write_relabel", "    queue_config: {batch_send_deadline: 1s}\n"
                      "    write_relabel"))
        with Prometheus(tmp_path / "prometheus", config, release=peers) as prometheus:
            wait_until(lambda: len(parent.export_all(["up"]).get("edge", ())) == 4
                       and parent.export(['up{child="ship"}']), "all series to reach the parent")
            for selector, series in (("up", 5), ('up{job="own"}', 3), ('up{child="ship"}', 1),
                                     ('up{written_by!="x"}', 5), ('up{written_by=~".*"}', 5),
                                     ('up{written_by="prometheus-1"}', 3),
                                     ('up{written_by!=""}', 3)):
                assert evaluate(prometheus, f"count({selector})", now()) == {"": series}, selector
