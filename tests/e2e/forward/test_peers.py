"""Forwarding to the programs that people run, and to stand-ins for Thanos and Mimir."""

import pytest

from harness.manual import recipe
from harness.peers import Prometheus, VictoriaMetrics
from harness.prometheus.mock_stores import Mimir, Thanos
from harness.prometheus.prompb import with_child
from harness.prometheus.receiver import forward_gaps, wait_forwarded
from harness.rpc import enum_name
from harness.samples import assert_same, count, series_name, to_bits, without
from harness.timing import DAY, HOUR, SECOND, holds_for, millis, now, past, wait_until
from harness.writer import Writer, chart_names

[ONE] = to_bits([1.0])


def spans_of(parent):
    return [(gap.series, millis(gap.first_time), millis(gap.last_time), gap.samples,
             enum_name(gap, "state")) for gap in forward_gaps(parent)]


@pytest.mark.parametrize("is_first", [False, True], ids=["among_others", "as_the_first_request"])
def test_prometheus_refuses_one_old_sample_and_all_else_arrives(cluster, tmp_path, peers, is_first):
    child, other = cluster.child(retention="30d"), cluster.child("other")
    writer, others, old = Writer(child), Writer(other), now() - 20 * DAY
    with Prometheus(tmp_path / "prometheus", recipe("forwarding.md", "out_of_order"),
                    release=peers) as prometheus:
        parent = cluster.parent(child, other, forward=prometheus.write_url)
        writer.write([now()])
        wait_until(lambda: parent.metrics().forward("samples_total") == 4, "the first row")
        if is_first:
            wait_until(lambda: parent.metrics().forward("completion_ratio") == 1, "its progress")
            parent.restart()
        child.import_samples({"door": {old: ONE}})
        if is_first:
            wait_until(lambda: forward_gaps(parent), "the refusal")
        for each in (writer, others):
            each.write(past(600))
            each.write([now()])
        expected = with_child(writer.confirmed, "edge") | with_child(others.confirmed, "other")
        wait_until(lambda: prometheus.query("load[1h]") == expected, "all else")
        child.import_samples({"door": {now(): ONE}})
        wait_until(lambda: prometheus.query("door"), "the door's live row")

        wait_until(lambda: parent.metrics().forward("queue_size") == 0, "the queue to empty")
        assert spans_of(parent) == [('door{child="edge"}', old, old, 1, "STATE_SET_ASIDE")]
        assert "too old" in forward_gaps(parent)[0].reason
        metrics = parent.metrics()
        assert metrics.forward("up") == 1 and metrics.forward("completion_ratio") < 1


def test_prometheus_gets_late_samples_once_it_has_the_recipe(cluster, child, writer, tmp_path,
                                                             peers):
    writer.write([now()])
    with Prometheus(tmp_path / "prometheus", release=peers) as prometheus:
        parent = cluster.parent(child, forward=prometheus.write_url)
        wait_until(lambda: parent.metrics().forward("samples_total") == 4, "the first row")
        writer.write(past(600))
        wait_until(lambda: parent.metrics().forward("set_aside_samples") == 2400, "the refusal")
        assert "out of order" in parent.status().forwards[0].refusals[0].reason

        prometheus.stop()
        (prometheus.home / "config.yml").write_text(recipe("forwarding.md", "out_of_order"))
        prometheus.start()
        wait_until(lambda: parent.metrics().forward("completion_ratio") == 1, "the retries")
        assert_same(prometheus.query("load[1h]"), with_child(writer.confirmed, "edge"))
        assert parent.metrics().forward("refused_samples_total") == 2400


def test_prometheus_takes_rows_that_one_write_has_out_of_order(cluster, child, tmp_path, peers):
    with Prometheus(tmp_path / "prometheus", release=peers) as prometheus:
        parent = cluster.parent(child, forward=prometheus.write_url)
        child.import_samples({"first": {now(): ONE}})
        wait_until(lambda: parent.metrics().forward("completion_ratio") == 1, "the stream")
        child.import_samples({"x": {now() - seconds * SECOND: ONE for seconds in (0, 20, 10)}})
        wait_until(lambda: prometheus.query("x[1h]") == with_child(child.export(["x"]), "edge"),
                   "all three")


def test_a_wrong_path_at_victoriametrics_costs_nothing(cluster, child, writer, tmp_path, peers):
    writer.write(past(50))
    with VictoriaMetrics(tmp_path / "victoria", release=peers) as victoria:
        parent = cluster.parent(child, forward=victoria.url + "/api/v1/wrong")
        wait_until(lambda: "check the URL" in parent.status().forwards[0].fault, "the fault")
        holds_for(lambda: parent.metrics().forward("refused_samples_total") == 0,
                  "none is refused", 1)


def test_what_victoriametrics_would_cut_or_drop_is_set_aside(cluster, child, tmp_path, peers):
    def with_labels(name, number):
        return series_name({"__name__": name} | {f"l{i}": "v" for i in range(number - 2)})

    time = past(1)[0]
    fitting = [with_labels("m_fits", 30), f'm_value{{a="{"v" * 4096}"}}',
               f'm_name{{{"n" * 256}="v"}}']
    wide = [with_labels("m_wide", 31), with_labels("m_wider", 45), f'm_value{{a="{"v" * 4097}"}}']
    samples = {series: {time: ONE} for series in [*fitting, *wide, f'm_name{{{"n" * 257}="v"}}']}
    child.import_samples(samples)

    def holds(victoria, names):
        victoria.flush()
        return victoria.query('{child="edge"}[1h]') == with_child(
            {series: samples[series] for series in names}, "edge")

    with VictoriaMetrics(tmp_path / "stock", release=peers) as victoria:
        parent = cluster.parent(child, forward=victoria.write_url)
        wait_until(lambda: len(forward_gaps(parent)) == 4, "the refusals")
        wait_until(lambda: holds(victoria, fitting), "the others, whole")
        assert sorted(gap.reason for gap in forward_gaps(parent)) == [
            "not sent: 31 labels, and max_labels is 30",
            "not sent: 45 labels, and max_labels is 30",
            "not sent: a label's name has 257 bytes, and max_label_name_bytes is 256",
            'not sent: the value of "a" has 4097 bytes, and max_label_value_bytes is 4096']

        victoria.stop()
        victoria._command += ["-maxLabelsPerTimeseries=64", "-maxLabelValueLen=16384"]
        victoria.start()
        (parent.home / "gapless.toml").write_text(recipe("forwarding.md", "max_labels = ").replace(
            "http://127.0.0.1:8428/api/v1/write", victoria.write_url))
        parent.restart(forward=[], config="gapless.toml")
        wait_until(lambda: holds(victoria, fitting + wide), "those that the new limits allow")
        wait_until(lambda: len(forward_gaps(parent)) == 1, "the list to shrink")


def test_victoriametrics_shows_type_and_help(cluster, child, tmp_path, current):
    child.request("POST", "/api/v1/import", b"# HELP jobs Jobs.\n# TYPE jobs gauge\njobs 3\n")
    with VictoriaMetrics(tmp_path / "victoria", release=current) as victoria:
        cluster.parent(child, forward=victoria.write_url)
        [entry] = wait_until(lambda: victoria.api("metadata").get("jobs"), "the metadata")
    assert (entry["type"], entry["help"]) == ("gauge", "Jobs.")


def test_thanos_refuses_one_late_sample_and_all_else_arrives(cluster, child, writer):
    with Thanos(max_samples=3000) as thanos:
        parent = cluster.parent(child, forward=thanos.url)
        writer.write([now()])
        wait_forwarded(parent, thanos, with_child(writer.confirmed, "edge"))
        wait_until(lambda: parent.metrics().forward("samples_total") == 4, "the answer to be read")

        # These all wait in the queue, so the late one shares a request with the others.
        parent.stop()
        late = past(1)[0]
        child.import_samples({'load{d="0"}': {late: ONE}})
        writer.write(past(1000), chart_names(3))
        parent.start()
        writer.write([now()])
        wait_forwarded(parent, thanos, with_child(writer.confirmed, "edge"), set_aside=1)
        assert spans_of(parent) == [('load{child="edge",d="0"}', late, late, 1, "STATE_SET_ASIDE")]
        assert forward_gaps(parent)[0].reason.startswith("HTTP 409")


def test_late_live_rows_that_thanos_refuses_cost_no_later_row(cluster, child, writer):
    with Thanos() as thanos:
        parent = cluster.parent(child, forward=thanos.url)
        wait_until(lambda: parent.metrics().forward("completion_ratio") == 1, "the stream")
        writer.write([now()])
        wait_forwarded(parent, thanos, with_child(writer.confirmed, "edge"))
        Writer(child).write([now() - 20 * SECOND, now() - 10 * SECOND])
        wait_until(lambda: parent.metrics().forward("set_aside_samples") == 8, "the refusals")
        for _ in range(10):
            writer.write([now()])
        wait_forwarded(parent, thanos, with_child(writer.confirmed, "edge"), set_aside=8)


def test_thanos_that_takes_only_empty_requests_is_down_and_then_gets_all_in_order(cluster, child,
                                                                                  writer):
    with Thanos() as thanos:
        writer.write(past(300))
        parent = cluster.parent(child, forward=thanos.url, catch_up="in-order")
        with writer.live(["load"]):
            wait_until(lambda: parent.metrics().forward("samples_total", path="live"), "live rows")
            wait_until(lambda: parent.metrics().forward("queue_size") == 0, "the backlog to go")
            thanos.is_ready = False
            wait_until(lambda: parent.metrics().forward("queue_size"), "rows to be queued")
            wait_until(lambda: parent.metrics().forward("up") == 0, "the outage")
            thanos.is_ready = True
            wait_until(lambda: parent.metrics().forward("up") == 1, "the recovery")
        wait_forwarded(parent, thanos, with_child(writer.confirmed, "edge"))
        assert parent.metrics().forward("refused_samples_total") == 0


@pytest.mark.parametrize("rate, retry_after", [(10**9, None), (10**9, 1), (10_000, None)])
def test_requests_shrink_to_mimirs_burst_size(cluster, child, writer, rate, retry_after, figure):
    writer.write(past(1000), chart_names(10))
    with Mimir(rate=rate, burst=700, retry_after=retry_after) as mimir:
        parent = cluster.parent(child, forward=mimir.url)
        wait_forwarded(parent, mimir, with_child(writer.confirmed, "edge"))
        figure(f"{len(mimir.requests)} requests for {count(writer.confirmed)} samples")
        assert len(mimir.requests) < 400
    assert parent.metrics().forward("refused_samples_total") == 0
    assert parent.metrics().forward("max_request_samples", path="backfill") < 900


@pytest.mark.parametrize("window", [0, 24 * HOUR], ids=["strict", "window"])
@pytest.mark.parametrize("status", [400, 429])
def test_at_mimirs_series_limit_the_others_stay_fresh(cluster, child, writer, status, window,
                                                      figure):
    charts, rows = chart_names(20), 50
    writer.write(past(20), charts)
    with Mimir(window, max_series=40, limit_status=status) as mimir:
        parent = cluster.parent(child, forward=mimir.url, catch_up="in-order")
        wait_until(lambda: parent.metrics().forward("set_aside_samples") == 40 * 20, "the limit")
        admitted = set(mimir.held())

        def write_and_wait(number):
            for _ in range(number):
                time = now()
                writer.write([time], charts)
                wait_until(lambda: all(time in points for points in mimir.held().values()),
                           "a fresh row")
            expected = with_child(writer.confirmed, "edge")
            kept = {series: expected[series] for series in admitted}
            wait_forwarded(parent, mimir, kept, set_aside=count(without(expected, kept)))

        write_and_wait(3)
        before, began = len(mimir.requests), now()
        write_and_wait(rows)
        requests, seconds = len(mimir.requests) - before, (now() - began) / SECOND
        figure(f"{requests} requests for {rows} rows in {seconds:.1f} s")
        assert requests <= rows + 2 * (seconds + 1)
        gaps = forward_gaps(parent)
        assert len(gaps) == 40 and not admitted & {gap.series for gap in gaps}

        mimir.max_series = 1000
        with writer.live(charts):
            wait_until(lambda: not forward_gaps(parent), "the retries")
        wait_forwarded(parent, mimir, with_child(writer.confirmed, "edge"))
