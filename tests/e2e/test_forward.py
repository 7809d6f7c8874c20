"""Forwarding, to a receiver that each test steers."""

import threading

import pytest

from harness.cluster import wait_complete, wait_for_copy
from harness.peers import Prometheus, VictoriaMetrics
from harness.samples import assert_same, count, merged, without
from harness.timing import MINUTE, holds_for, millis, now, past, wait_until
from harness.writer import Writer, chart_names
from prompb import with_child
from receiver import Receiver
from recipes import recipe


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def wait_forwarded(parent, receiver, expected):
    wait_until(lambda: not without(expected, merged(*receiver.taken))
               and parent.metrics().forward("completion_ratio") == 1, "everything to be forwarded")
    assert_same(merged(*receiver.taken), expected)
    assert parent.metrics().forward("queue_size") == 0


def test_live_and_backfill_arrive_once_and_never_share_a_request(cluster, child, writer, receiver):
    writer.write(past(3000), chart_names(5))
    fresh_after = now() - MINUTE
    parent = cluster.parent(child, forward=receiver.url)
    wait_until(lambda: parent.metrics().forward("samples_total", path="backfill"), "backfill")
    for _ in range(20):
        writer.write([now()], ["live"])
        writer.write([past(1, ending=90 * MINUTE)[0] + now() % 1000], ["late"], [now() % 50])
    wait_forwarded(parent, receiver, with_child(writer.confirmed, "edge"))

    assert parent.metrics().forward("samples_total", path="live") == 80
    for samples in receiver.taken:
        assert count(samples) <= 10_000
        assert len({time > fresh_after for points in samples.values() for time in points}) == 1
    assert receiver.headers["X-Prometheus-Remote-Write-Version"] == "0.1.0"
    assert receiver.headers["Content-Encoding"] == "snappy"

    sent = sum(map(count, receiver.taken))
    parent.restart()
    writer.write([now()], ["live"])
    wait_forwarded(parent, receiver, with_child(writer.confirmed, "edge"))
    assert sum(map(count, receiver.taken)) == sent + 4


def test_a_kill_repeats_only_what_was_in_flight(cluster, child, writer, receiver, figure):
    writer.write(past(1000), chart_names(100))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    go_on = threading.Event()
    receiver.judge = lambda *_: None if len(receiver.taken) < 25 or go_on.wait(60) else (500, "")
    parent.restart(forward=receiver.url)
    wait_until(lambda: len(receiver.taken) >= 25, "half of it")
    metrics = parent.metrics()
    assert metrics.forward("completion_ratio") < 1 and metrics.forward("queue_size") > 0
    parent.kill()
    go_on.set()
    parent.start()
    wait_forwarded(parent, receiver, with_child(writer.confirmed, "edge"))
    repeated = sum(map(count, receiver.taken)) - count(writer.confirmed)
    figure(f"{repeated} of {count(writer.confirmed)} samples were sent twice")
    assert repeated <= 16 * 4000


@pytest.mark.parametrize("status", [401, 404, 429, 500, 503])
def test_other_errors_are_retried_and_lose_nothing(cluster, child, writer, receiver, status):
    receiver.judge = lambda *_: (status, "not now")
    writer.write(past(50))
    parent = cluster.parent(child, forward=receiver.url)
    wait_until(lambda: (parent.metrics().forward("requests_total", result="retried") or 0) >= 3,
               "retries")
    [forward] = parent.status().forwards
    assert f"HTTP {status}" in forward.fault and "not now" in forward.fault
    assert forward.completion < 1 and parent.metrics().forward("up") == 0

    receiver.judge = lambda *_: None
    wait_forwarded(parent, receiver, with_child(writer.confirmed, "edge"))
    assert parent.metrics().forward("refused_samples_total") == 0


def test_a_dead_receiver_slows_nothing_and_the_store_is_its_queue(cluster, child, writer, receiver):
    awake = threading.Event()
    receiver.judge = lambda *_: None if awake.wait(120) else (500, "")
    parent = cluster.parent(child, forward=receiver.url)
    first = now() - 20_000
    for row in range(0, 12_000, 400):  # Live rows of several send buffers.
        writer.write(range(first + row, first + row + 400), chart_names(4), range(10))
    wait_for_copy(parent, child, writer.confirmed)
    assert parent.metrics().forward("completion_ratio") < 1
    assert parent.stop() < 5

    parent.start()
    awake.set()
    wait_forwarded(parent, receiver, with_child(writer.confirmed, "edge"))


def test_an_outage_longer_than_the_retention_loses_nothing(cluster, receiver):
    awake = threading.Event()
    receiver.judge = lambda *_: None if awake.is_set() else (503, "")
    parent = cluster.parent(forward=receiver.url, retention="3s")
    expected = {}
    for name in ("first", "during-the-outage"):
        child = cluster.child(name, parent=parent.address)
        wait_complete(parent, child)
        writer = Writer(child)
        writer.write([now()])
        wait_until(lambda: parent.replication("samples_total", child=name) == 4, "its samples")
        wait_until(lambda: parent.metrics().forward("up") == 0, "the outage")
        expected |= with_child(writer.confirmed, name)
    holds_for(lambda: parent.status().store.series == 8, "the data waits", seconds=5)

    parent.restart()
    awake.set()
    wait_forwarded(parent, receiver, expected)
    wait_until(lambda: parent.status().store.series == 0, "it to expire")
    assert "were lost" not in parent.log()


def test_400_and_413_split_and_what_is_refused_is_on_the_record(cluster, child, writer, receiver):
    times = past(500)
    writer.write(times, ["good", "odd", "banned"], [0])
    odd = 'odd{child="edge",d="0"}'

    def judge(samples, _):
        if count(samples) > 300:
            return 413, "too large"
        if times[123] in samples.get(odd, {}):
            return 400, "that one\nis odd"
        return (400, "no such metric") if 'banned{child="edge",d="0"}' in samples else None

    receiver.judge = judge
    parent = cluster.parent(child, forward=receiver.url)
    expected = with_child(writer.confirmed, "edge")
    del expected['banned{child="edge",d="0"}']
    expected[odd] = {time: bits for time, bits in expected[odd].items() if time != times[123]}
    wait_forwarded(parent, receiver, expected)

    parent.restart()
    [forward] = parent.status().forwards
    assert forward.refused_samples == parent.metrics().forward("refused_samples_total") == 501
    assert sorted((refusal.series, millis(refusal.first_time), millis(refusal.last_time),
                   refusal.samples, refusal.reason) for refusal in forward.refusals) == [
        ('banned{child="edge",d="0"}', times[0], times[-1], 500, 'HTTP 400 "no such metric"'),
        (odd, times[123], times[123], 1, r'HTTP 400 "that one\nis odd"')]


def test_the_credentials_recipe_and_a_renewed_token(cluster, child, writer, receiver):
    parent = cluster.parent(child, start=False, config="gapless.toml")
    (parent.home / "gapless.toml").write_text(recipe("forwarding.md", "[[forward]]").replace(
        "http://127.0.0.1:8428/api/v1/write", receiver.url + "?key=hush-query"))
    (parent.home / "forward.token").write_text("hush-expired\n")
    receiver.judge = lambda _, headers: (
        None if headers["Authorization"] == "Bearer hush-fresh" else (401, "expired"))
    writer.write(past(50))
    parent.start()
    wait_until(lambda: parent.metrics().forward("up") == 0, "a refusal")

    (parent.home / "forward.token").write_text("hush-fresh\n")
    wait_forwarded(parent, receiver, with_child(writer.confirmed, "edge"))
    assert receiver.headers["X-Scope-OrgID"] == "fleet"
    assert "hush" not in parent.log() + parent.metrics().text + str(parent.status())


def test_a_wrong_path_at_victoriametrics_costs_nothing(cluster, child, writer, tmp_path):
    writer.write(past(50))
    with VictoriaMetrics(tmp_path / "victoria") as victoria:
        parent = cluster.parent(child, forward=victoria.url + "/api/v1/wrong")
        wait_until(lambda: "check the URL" in parent.status().forwards[0].fault, "the fault")
        holds_for(lambda: parent.metrics().forward("refused_samples_total") == 0,
                  "none is refused", 1)


def test_prometheus_takes_late_samples_only_with_the_recipe(cluster, child, writer, tmp_path):
    writer.write([now()])
    with (Prometheus(tmp_path / "open", recipe("forwarding.md", "out_of_order")) as lenient,
          Prometheus(tmp_path / "strict") as strict):
        parent = cluster.parent(child, forward=[lenient.write_url, strict.write_url])
        wait_until(lambda: parent.metrics().forward("samples_total") == 8, "the first row")
        writer.write(past(600))
        wait_until(lambda: parent.metrics().forward("samples_total", url=lenient.write_url) == 2404
                   and parent.metrics().forward("refused_samples_total") == 2400, "both verdicts")
        assert_same(lenient.query("load[1h]"), with_child(writer.confirmed, "edge"))
        assert "out of order" in parent.status().forwards[1].refusals[0].reason
