"""Each route of a parent against that of a real Prometheus with the same samples."""

import contextlib
import gzip
import json
import math
import subprocess
from types import SimpleNamespace

import pytest

from harness.cluster import Cluster, wait_complete
from harness.peers import Prometheus
from harness.prometheus import prompb
from harness.prometheus.api import FORM, call, data, encoded
from harness.prometheus.histograms import (CUSTOM_BUCKETS, histogram, label_list, time_series,
                                           write, write_body)
from harness.prometheus.scraping import TEXT, Target, scrape_config
from harness.timing import MINUTE, SECOND, now, wait_until

# Prometheus takes no sample that is over an hour older than its newest.
END = (now() - 5 * MINUTE) // MINUTE * 60
START = END - 600
TIMES = range(START * SECOND + 7, END * SECOND, 15 * SECOND)
ODD_VALUES = [0.0, -0.0, 0.1, -1e-6, 9e-7, 1e20 / 3, 1e21, 5e-324, math.inf, -math.inf, math.nan]
CHILDREN = ("edge", "db")


def series_of(child, /, **extra):
    def series(name, times=TIMES, value=lambda row: row * 1.5, labels={}, **fields):
        fields = fields or {"samples": [{"timestamp": time, "value": value(row)}
                                        for row, time in enumerate(times)]}
        return time_series({"__name__": name, **labels, **extra}, **fields)

    counter = series("requests_total", labels={"job": "api", "instance": f"{child}:80"})
    for time in TIMES[::10]:
        counter.exemplars.add(labels=label_list({"trace_id": f"{child}{time}"}), value=0.25,
                              timestamp=time)
    return [
        counter, series("up", labels={"job": "api"}), series("up", labels={"job": f"of-{child}"}),
        series("odd", value=lambda row: ODD_VALUES[row % len(ODD_VALUES)]),
        series("ended", TIMES[:4], labels={"only_early": "yes"}),
        series("dotted.name", labels={"a.b/c": 'quote" slash\\ line\n tab\t <é😀>'}),
        series("latency", labels={"job": "api"}, histograms=[
            histogram(time, {-2: row + 1, 3: 2}, sum=row / 3, zero_threshold=0.001,
                      zero_count_int=1, negative_spans=[{"offset": 1, "length": 1}],
                      negative_deltas=[4], count_int=row + 8) for row, time in enumerate(TIMES)]),
        series("custom", histograms=[histogram(TIMES[-1], {0: 1, 2: 3}, schema=CUSTOM_BUCKETS,
                                               sum=9, custom_values=[0.5, 2])]),
        series("unused", histograms=[histogram(TIMES[-1], {})]),
    ]


@pytest.fixture(scope="module")
def pair(tmp_path_factory, current):
    home = tmp_path_factory.mktemp("query_api")
    with contextlib.closing(Cluster(home)) as cluster, Prometheus(
            home / "prometheus", flags=["--enable-feature=native-histograms,exemplar-storage"],
            release=current) as prometheus:
        children = [cluster.child(name) for name in CHILDREN]
        for child in children:
            assert write(child, series_of(child.name)).status == 204
        both = [one for name in CHILDREN for one in series_of(name, child=name)]
        assert prompb.post(prometheus.address, "/api/v1/write", write_body(both))[0] == 204
        parent = cluster.parent(*children)
        for child in children:
            wait_complete(parent, child)
        yield SimpleNamespace(parent=parent, child=children[0], prometheus=prometheus)


def in_order(answer):
    """Prometheus promises no order of the series of an instant query, or of a list of them."""
    listed = answer.get("data")
    if isinstance(listed, dict) and listed.get("resultType") == "vector":
        listed = listed["result"]
    if isinstance(listed, list) and listed and isinstance(listed[0], dict):
        listed.sort(key=json.dumps)
    return answer


RANGE = {"start": START, "end": END, "step": 15}
ANSWERED = [
    *(("query", {"query": query, "time": END}) for query in (
        "up", "absent_metric", "odd[10m]", '{"dotted.name"}', "latency", "latency[1m]", "custom",
        "unused", "1+1", "1e25", "0/0", '"a\\n\\"b"', "sum by (child) (up)",
        '{__name__=~"up|latency"}[20s]')),
    *(("query", {"query": "time()", "time": time}) for time in (
        "1.5", "1e3", "-2.25", "1700000000.0004", "1700000000.9996", "2030-01-31T12:00:00Z",
        "2030-01-31T12:00:00.123456789+02:00", "1969-12-31T23:59:59Z")),
    ("query", {"query": "ended", "time": END}),
    ("query", {"query": "ended", "time": END, "lookback_delta": "10m"}),
    ("query", {"query": "up", "time": END, "lookback_delta": "1.5"}),
    ("query", {"query": "up", "time": END, "lookback_delta": "0"}),
    ("query", {"query": ["1", "2"], "time": [5, 6], "timeout": "1m", "nocache": 1, "limit": ""}),
    ("query", {"query": "topk(1, count(up))", "time": END, "limit": 1}),
    ("query", {"query": "rate(up[1m]) * 0", "time": END}),
    *(("query_range", {"query": query, **RANGE}) for query in (
        "odd", "ended", "latency", "time()", "absent_metric")),
    ("query_range", {"query": "up", **RANGE, "step": "1m7s"}),
    ("query_range", {"query": "up", **RANGE, "limit": 3}),
    ("query_range", {"query": "1", "start": 1, "end": 2, "step": 0.29}),
    ("query_range", {"query": "1", "start": 1, "end": 1, "step": "1y"}),
    ("query_range", {"query": "1", "start": 0, "end": 11000, "step": 1}),
    ("labels", {}), ("labels", {"match": "up"}), ("labels", {"match": ["ended", "latency"]}),
    ("labels", {"match": "absent_metric"}), ("labels", {"start": 0, "end": 1}),
    ("labels", {"start": END, "end": 1}), ("labels", {"limit": 100}),
    ("labels", {"start": "-292273086-05-16T16:47:06Z",
                "end": "292277025-08-18T07:12:54.999999999Z"}),
    *((f"label/{name}/values", {}) for name in (
        "__name__", "job", "child", "absent", "U__a_2e_b_2f_c", "U__bad_", "__gapless_kind__")),
    ("label/job/values", {"match": '{child="db",__name__!="latency"}'}),
    ("label/child/values", {"match": ['{job="of-db"}', '{job=~"none|such"}']}),
    ("label/__name__/values", {"match": '{job!=""}', "start": START, "end": END}),
    ("label/child/values", {"limit": 1}),
    ("series", {"match": '{__name__=~".+"}'}), ("series", {"match": ["up", '{job="api"}']}),
    ("series", {"match": '{child="edge"}', "start": END - 60}),
    ("series", {"match": '{"a.b/c"=~".*é.*"}'}), ("series", {"match": "absent_metric"}),
    ("query_exemplars", {"query": "sum(rate(requests_total[5m])) / up"}),
    ("query_exemplars", {"query": '{child="db"}', "start": TIMES[10] / SECOND,
                         "end": TIMES[20] / SECOND}),
    ("query_exemplars", {"query": "up"}),
]
REFUSED = [
    *(("query", {"query": query, "time": END}) for query in (
        "", "up{", "no_such_function(up)", 'up{a=~"("}', '{a=""}', "limitk(1, up)",
        "up + on () up", 'label_replace(up, "job", "", "", "")')),
    *(("query", {"query": "up", name: value}) for name, value in (
        ("time", "noon"), ("time", "2030-01-31"), ("timeout", "soon"), ("timeout", "1e300"),
        ("limit", "-1"), ("limit", "1.5"), ("lookback_delta", "1.5m"))),
    *(("query_range", {"query": "up", **RANGE, **change}) for change in (
        {"start": ""}, {"end": ""}, {"step": ""}, {"step": 0}, {"step": -1}, {"end": START - 1},
        {"start": 0, "end": 11001, "step": 1}, {"query": "up[1m]"}, {"query": '"text"'})),
    *((path, parameters) for path in ("labels", "label/job/values", "series") for parameters in (
        {"match": "up{"}, {"match": "sum(up)"}, {"match": '{job=~".*"}'}, {"match": "{}"},
        {"match": ""}, {"match": "up", "start": "x"}, {"match": "up", "limit": -1})),
    ("series", {}), ("label/%ff/values", {}), ("query_exemplars", {"query": "up{"}),
    ("query_exemplars", {"query": "up", "start": 2, "end": 1}), ("metadata", {"limit": "x"}),
    ("metadata", {"limit_per_metric": "x"}), ("status/tsdb", {"limit": 0}),
]


def name_of(value):
    return value if isinstance(value, str) else " ".join(map(str, value.values()))[:60].replace(
        str(END), "END").replace(str(START), "START")


@pytest.mark.parametrize("path, parameters", ANSWERED, ids=name_of)
def test_an_answer_is_that_of_prometheus(pair, path, parameters):
    status, expected = call(pair.prometheus, path, **parameters)
    assert status == 200, expected
    for method in ("GET", "POST"):
        status, answer = call(pair.parent, path, method, **parameters)
        assert (status, in_order(answer)) == (200, in_order(expected))


@pytest.mark.parametrize("path, parameters", REFUSED, ids=name_of)
def test_a_refusal_is_of_the_same_kind(pair, path, parameters):
    expected_status, expected = call(pair.prometheus, path, **parameters)
    status, answer = call(pair.parent, path, **parameters)
    assert (status, answer.keys()) == (expected_status, expected.keys())
    assert (answer["status"], answer["errorType"]) == ("error", expected["errorType"])


def test_a_limit_on_series_gives_some_of_them_and_a_warning(pair):
    every = data(pair.parent, "series", match="up")
    _, answer = call(pair.parent, "series", match="up", limit=3)
    assert answer["warnings"] == call(pair.prometheus, "series", match="up", limit=3)[1]["warnings"]
    assert len(answer["data"]) == 3 and all(series in every for series in answer["data"])


def test_the_statistics_are_those_of_prometheus(pair):
    ours, theirs = (data(one, "status/tsdb", limit=1000) for one in (pair.parent, pair.prometheus))
    ours_head, their_head = ours.pop("headStats"), theirs.pop("headStats")
    assert ours_head.keys() == their_head.keys()
    for figure in ("numSeries", "numLabelPairs"):
        assert ours_head[figure] == their_head[figure]
    assert ours == {name: sorted(ranking, key=lambda one: (-one["value"], one["name"]))
                    for name, ranking in theirs.items()}
    assert len(data(pair.parent, "status/tsdb")["seriesCountByLabelValuePair"]) == 10


def test_a_child_answers_too(pair):
    assert data(pair.child, "label/child/values") == ["edge"]
    assert data(pair.child, "query", query="up", time=END) == data(
        pair.parent, "query", query='up{child="edge"}', time=END)


@pytest.mark.parametrize("words", [
    ["instant", f"--time={END}", "URL", "sum by (child) (up)"],
    ["range", f"--start={START}", f"--end={END}", "--step=1m", "URL", "latency or odd"],
    ["series", "--match=up", "--match=ended", "URL"],
    ["labels", "--match=up", "URL", "job"],
], ids=lambda words: words[0])
def test_promtool_prints_the_same(pair, current, words):
    ours, theirs = (subprocess.check_output(
        [current.program("promtool"), "query", *(url if one == "URL" else one for one in words)],
        text=True, timeout=60) for url in (f"http://{pair.parent.http_address}",
                                           pair.prometheus.url))
    assert "edge" in ours and sorted(ours.splitlines()) == sorted(theirs.splitlines())


def test_grafanas_data_source_gets_what_it_asks_for(pair):
    """The calls of its health check, its pickers, its probe for exemplars and a panel."""
    parent, picker = pair.parent, {"start": START, "end": END, "limit": 40000}
    assert data(parent, "query", "POST", query="1+1", time=4) == {
        "resultType": "scalar", "result": [4, "2"]}
    build = data(parent, "status/buildinfo")
    assert build.keys() == data(pair.prometheus, "status/buildinfo").keys()
    assert build["version"].startswith("3.") and build["revision"].startswith("gapless-")
    assert "up" in data(parent, "label/__name__/values", **picker)
    assert data(parent, "labels", "POST", match='{__name__="up",__ignore_usage__=""}',
                **picker) == ["__name__", "child", "job"]
    assert len(data(parent, "series", "POST", match='{__name__!=""}', **picker)) == 18
    assert data(parent, "metadata", limit=40000) == {}
    assert data(parent, "query_exemplars", query="test", start=now() - 30 * MINUTE, end=now()) == []
    hosts = "|".join(f"host-{number}\\\\.example\\\\.com" for number in range(1000))
    assert data(parent, "label/job/values", match=f'up{{child=~"{hosts}|db"}}') == ["api", "of-db"]

    panel = {"query": "up", **RANGE, "timeout": "60s"}
    answer = parent.request("POST", "/api/v1/query_range", encoded(panel).encode(),
                            FORM | {"Accept-Encoding": "gzip", "Sec-Fetch-Site": "same-origin"})
    assert answer.headers["Content-Type"] == "application/json"
    # Its parser reads in one pass, so even the order of the keys is kept.
    assert gzip.decompress(answer.body) == pair.prometheus.get("/api/v1/query_range", **panel)


EXPOSITION = b"""# HELP jobs_total Jobs "done".
# TYPE jobs_total counter
jobs_total 1
# HELP wait_seconds The wait.
# TYPE wait_seconds histogram
wait_seconds_bucket{le="+Inf"} 1
wait_seconds_sum 1
wait_seconds_count 1
# TYPE size summary
size{quantile="0.5"} 1
size_sum 1
size_count 1
# TYPE queue_count gauge
queue_count 1
undescribed 1
"""


def test_metadata_is_that_of_prometheus(cluster, tmp_path, current):
    with Target() as first, Target() as second:
        first.serve(EXPOSITION, TEXT)
        second.serve(EXPOSITION.replace(b"The wait.", b"Another wait."), TEXT)
        (config := tmp_path / "prometheus.yml").write_text(
            scrape_config(first=first.address, second=second.address))
        parent = cluster.parent(cluster.child(scrape_config=config))
        with Prometheus(tmp_path / "prometheus", config.read_text(), release=current) as prometheus:
            def described(server, **parameters):
                return {name: sorted(entries, key=json.dumps) for name, entries
                        in data(server, "metadata", **parameters).items()
                        if name != "up" and not name.startswith("scrape_")}

            for server in (parent, prometheus):
                wait_until(lambda: len(described(server).get("wait_seconds", ())) == 2, "scrapes")
            for parameters in ({}, {"metric": "wait_seconds"}, {"metric": "wait_seconds_sum"},
                               {"metric": "queue"}, {"limit": 0}, {"limit": -1}):
                assert described(parent, **parameters) == described(prometheus, **parameters)
    assert len(data(parent, "metadata", limit=2)) == 2
    assert len(data(parent, "metadata", limit_per_metric=1)["wait_seconds"]) == 1
