"""Native histograms and exemplars, from remote write to each way out."""

import contextlib
import csv
import io

import pytest

from harness.cluster import wait_complete
from harness.peers import Prometheus
from harness.prometheus.histograms import (CONTENT_TYPES, CUSTOM_BUCKETS, contents, histogram,
                                           label_list, latencies, read_series, time_series, write,
                                           write_body)
from harness.prometheus.prompb import post, prompb
from harness.prometheus.receiver import Receiver
from harness.rpc import RpcError
from harness.samples import STALE_MARKER, from_bits
from harness.timing import HOUR, MINUTE, SECOND, now, past, timestamp, wait_until

each_version = pytest.mark.parametrize("version", CONTENT_TYPES)
FEATURES = ["--enable-feature=native-histograms,exemplar-storage"]


def exemplar(time, trace, value=0.25):
    return {"labels": label_list({"trace_id": trace}), "value": value, "timestamp": time}


def every_sort(times):
    """In order of name."""
    first, last = times[0], times[-1]
    floats = [prompb("Histogram")(
        timestamp=time, count_float=n + 2.5, zero_count_float=0.5, sum=-n / 3, schema=-2,
        zero_threshold=0.001, reset_hint=3, negative_spans=[{"offset": -3, "length": 2}],
        negative_counts=[n, 2]) for n, time in enumerate(times)]
    return [
        time_series({"__name__": "changes"},
                    samples=[{"timestamp": time, "value": 1} for time in times[::2]],
                    histograms=[histogram(time, {0: 1}, sum=1) for time in times[1::2]]),
        time_series({"__name__": "custom"}, histograms=[
            histogram(time, {0: n, 2: 2**40 * n}, schema=CUSTOM_BUCKETS, sum=n,
                      custom_values=[-1.5, 0.005]) for n, time in enumerate(times, 1)]),
        time_series({"__name__": "ends"}, histograms=[
            histogram(first, {1: 5}, sum=7, reset_hint=2),
            histogram(first + 1, {1: 1}, sum=2, reset_hint=1),
            histogram(last, {}, sum=from_bits(STALE_MARKER))]),
        time_series({"__name__": "floats"}, histograms=floats),
        time_series({"__name__": "latency", "path": "/"}, histograms=latencies(times, 1, 20),
                    exemplars=[exemplar(first, "a1"), exemplar(last, "b2"),
                               exemplar(last, "c3", 9)]),
    ]


def held(service):
    return contents(read_series(service.http_address))


@each_version
def test_they_reach_a_parent_exactly_live_and_by_range(cluster, child, version):
    parent = cluster.parent(child)
    wait_complete(parent, child)
    old = every_sort(past(400, ending=HOUR))
    assert write(child, old, version).status == 204
    live = [time_series({"__name__": "live"}, histograms=[one])
            for one in latencies(range(now(), now() + 30), 2, 50)]
    for row in live:
        assert write(child, [row], version).status == 204
    expected = contents([*old, time_series({"__name__": "live"},
                                           histograms=[row.histograms[0] for row in live])])
    wait_until(lambda: held(parent) == expected, "the copy")
    assert parent.replication("samples_total", path="live") == len(live)
    assert parent.admin("Verify", child="edge").identical

    for service in (child, parent):
        service.kill()
        service.start()
        assert held(service) == expected
        service.restart()
        assert held(service) == expected


def test_they_travel_in_a_bundle_and_from_a_sibling(cluster, child):
    sent = every_sort(past(300))
    write(child, sent)
    first, second = cluster.siblings()
    bundle = child.request("GET", f"/api/v1/bundle?parent={first.name}").body
    assert first.request("POST", "/api/v1/bundle", bundle).status == 200
    assert held(first) == contents(sent)
    wait_until(lambda: held(second) == contents(sent), "the sibling's copy")


def test_the_answer_counts_each_kind_and_names_what_it_refuses(child):
    time = now()
    response = write(child, [
        time_series({"__name__": "good"}, samples=[{"timestamp": time}],
                    histograms=[histogram(time + 1, {0: 1}), histogram(5, {0: 1})],
                    exemplars=[exemplar(time, "a"), exemplar(time + 1, "b")]),
        time_series({"__name__": "bad"}, histograms=[histogram(time, {0: 1}, count_int=2)])], 2)
    assert response.status == 400
    assert '"bad": a histogram has the count 2' in response.text
    assert '"good": timestamp 5 looks like seconds' in response.text
    assert [response.headers[f"X-Prometheus-Remote-Write-{kind}-Written"]
            for kind in ("Samples", "Histograms", "Exemplars")] == ["1", "1", "2"]
    assert list(held(child)) == ["good"]


def test_query_gives_each_kind_over_pages_of_bounded_size(child):
    times = past(3000)
    sent = every_sort(times)
    write(child, sent)
    pages = list(child.admin.pages("Query", match=["latency", "custom", "ends", "floats"]))
    assert len(pages) > 5 and max(page.ByteSize() for page in pages) < 1 << 20

    def samples_of(name):
        return [sample for page in pages for series in page.series
                if series.labels["__name__"] == name for sample in series.samples]

    latency = samples_of("latency")
    assert [(one.histogram.count.whole, one.histogram.sum) for one in latency
            if one.HasField("histogram")] == [(one.count_int, one.sum)
                                              for one in sent[-1].histograms]
    assert [(dict(one.labels), one.value) for sample in latency for one in sample.exemplars] == [
        ({"trace_id": "a1"}, 0.25), ({"trace_id": "b2"}, 0.25), ({"trace_id": "c3"}, 9)]
    custom = samples_of("custom")[1].histogram
    assert [(one.index, one.count.whole) for one in custom.positive] == [(0, 2), (2, 2**41)]
    assert list(custom.custom_values) == [-1.5, 0.005]
    assert [(one.index, one.count.fractional)
            for one in samples_of("floats")[1].histogram.negative] == [(-3, 1), (-2, 2)]
    assert [(one.histogram.reset_hint, one.stale) for one in samples_of("ends")] == [
        (2, False), (1, False), (0, True)]


def test_text_says_what_it_leaves_out(child):
    times = past(2)
    write(child, [every_sort(times)[index] for index in (0, -1)])
    assert sorted(child.request("GET", "/api/v1/export").text.splitlines()) == [
        '# left out: exemplars of latency{child="edge",path="/"}',
        '# left out: native histograms of changes{child="edge"}',
        '# left out: native histograms of latency{child="edge",path="/"}',
        f'changes{{child="edge"}} 1 {times[0]}']
    text = child.request("GET", "/api/v1/export?format=csv&match[]=latency").text
    assert sorted(row[-2:] for row in list(csv.reader(io.StringIO(text)))[1:]) == [
        ['{path="/"}', "left out: exemplars"], ['{path="/"}', "left out: native histograms"]]


def test_delete_takes_every_kind_and_their_labels(cluster, child):
    write(child, every_sort(past(10)))
    parent = cluster.parent(child)
    wait_complete(parent, child)
    parent.admin("Delete", child="edge", match=['{path="/"}', "changes"])

    def left_in(service):
        """None while the store reopens itself, to be rid of the labels."""
        with contextlib.suppress(AssertionError, OSError, RpcError):
            return list(held(service)), service.status().store.series

    for service in (parent, child):
        wait_until(lambda: left_in(service) == (["custom", "ends", "floats"], 3), "the deletion")


def test_exemplars_hide_no_silence(child):
    times = [*past(60, ending=HOUR), *past(60)]
    write(child, [time_series(
        {"__name__": "m"}, histograms=latencies(times, 1, 1),
        exemplars=[exemplar(time, "a") for time in range(times[0], times[-1], 5 * MINUTE)])])
    [chart] = child.admin("Coverage", start=timestamp(times[0]), end=timestamp(times[-1])).charts
    assert chart.samples == len(times) and len(chart.spans) == 1


def answers(prometheus, times):
    return {name: [{key: value for key, value in series.items() if key != "metric"}
                   for series in prometheus.api("query", query=query,
                                                time=times[-1] / SECOND)["result"]]
            for name in ("changes", "custom", "ends", "floats", "latency")
            for query in [f"{name}[1h]"]} | {
        "rate": prometheus.api("query", query="sum(rate(latency[1h])) or sum(ends)",
                               time=times[-1] / SECOND)["result"]}


def answers_when_written_directly(home, release, sent, times):
    with Prometheus(home, flags=FEATURES, release=release) as direct:
        for series in sent:
            # Prometheus takes the floats of a series before its histograms.
            points = sorted([(one.timestamp, "samples", one) for one in series.samples] +
                            [(one.timestamp, "histograms", one) for one in series.histograms])
            for _, field, one in points:
                row = prompb("TimeSeries")(labels=series.labels, **{field: [one]})
                assert post(direct.address, "/api/v1/write", write_body([row]))[0] == 204
        expected = answers(direct, times)
    assert all(expected.values())
    return expected


@pytest.mark.parametrize("is_streamed", [True, False], ids=["chunks", "samples"])
def test_prometheus_reads_what_it_would_have_stored(cluster, current, tmp_path, is_streamed):
    times = past(40)
    sent = every_sort(times)
    child = cluster.child()
    write(child, sent)
    if not is_streamed:
        # So many that the answer cannot be streamed from spare memory.
        write(child, [time_series({"__name__": "ballast"}, histograms=[
            histogram(time, dict.fromkeys(range(2000), 10**6)) for time in range(
                times[0], times[0] + 1500)])])
    config = f"remote_read: [{{url: 'http://{child.http_address}/api/v1/read', read_recent: true}}]"
    with Prometheus(tmp_path / "reader", config, FEATURES, release=current) as reader:
        assert answers(reader, times) == answers_when_written_directly(tmp_path / "direct", current,
                                                                       sent, times)


def forward_to(cluster, child, url, **keys):
    parent = cluster.parent(child, start=False, config="gapless.toml")
    (parent.home / "gapless.toml").write_text("[[forward]]\n" + "".join(
        f"{key} = {value}\n" for key, value in {"url": f'"{url}"', **keys}.items()))
    parent.start()
    return parent


def wait_for_forwarding(parent, child):
    # The completion is also 1 before the parent has heard what the child holds.
    wait_complete(parent, child)
    wait_until(lambda: parent.metrics().forward("completion_ratio") == 1, "the forwarding")


@each_version
def test_forwarding_gives_prometheus_the_same(cluster, child, current, tmp_path, version):
    times = past(40)
    sent = every_sort(times)
    write(child, sent)
    config = "storage: {tsdb: {out_of_order_time_window: 1h}}"
    with Prometheus(tmp_path / "receiver", config, FEATURES, release=current) as receiver:
        parent = forward_to(cluster, child, receiver.write_url, protocol=f'"{version}.0"')
        wait_for_forwarding(parent, child)
        assert answers(receiver, times) == answers_when_written_directly(tmp_path / "direct",
                                                                         current, sent, times)


@each_version
def test_forwarding_is_exact(cluster, child, version):
    sent = every_sort(past(300))
    other = cluster.child("other")
    write(child, sent)
    child.request("POST", "/api/v1/import",
                  b"# HELP typed Some help.\n# TYPE typed gauge\ntyped 1\n")
    parent = forward_to(cluster, child, f"http://{other.http_address}/api/v1/write",
                        protocol=f'"{version}.0"')
    wait_for_forwarding(parent, child)
    assert held(other) == held(child)
    if version == 2:
        assert [chart.help for chart in other.admin.list("charts", match=["typed"])] == [
            "Some help."]


def test_a_receiver_of_1_0_is_not_taken_to_have_stored_2_0(cluster, child):
    write(child, every_sort(past(3)))
    with Receiver() as receiver:
        parent = forward_to(cluster, child, receiver.url, protocol='"2.0"')
        wait_until(lambda: parent.metrics().forward("up") == 0, "the fault")
        assert 'protocol = "1.0"' in parent.status().forwards[0].fault
        assert parent.metrics().forward("samples_total") == 0


def test_exemplars_can_be_kept_from_a_receiver(cluster, child):
    write(child, every_sort(past(3)))
    with Receiver() as receiver:
        parent = forward_to(cluster, child, receiver.url, omit_exemplars="true")
        wait_for_forwarding(parent, child)
        all_series = [series for request in receiver.requests for series in request.timeseries]
    assert any(series.histograms for series in all_series)
    assert not any(series.exemplars for series in all_series)
