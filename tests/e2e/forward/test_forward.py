"""Forwarding, to a receiver that each test steers."""

import collections
import threading

import pytest

from harness.cluster import wait_complete, wait_for_copy
from harness.manual import recipe
from harness.prometheus.prompb import with_child
from harness.prometheus.receiver import Receiver, wait_forwarded
from harness.rpc import RpcError
from harness.samples import assert_same, between, count, without
from harness.timing import MINUTE, SECOND, holds_for, now, past, timestamp, wait_until
from harness.writer import Writer, chart_names


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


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


def test_it_is_not_complete_while_the_parent_has_yet_to_hear_what_a_child_holds(
        cluster, child, writer, receiver):
    writer.write(past(300))
    link = cluster.relay(child)
    link.delay_seconds = 0.15
    parent = cluster.parent(link, forward=receiver.url)
    wait_until(lambda: parent.metrics().forward("completion_ratio") == 1, "the completion")
    assert_same(receiver.held(), with_child(writer.confirmed, "edge"))


def test_it_is_not_complete_while_the_receiver_hangs_on_live_rows(cluster, child, writer, receiver):
    writer.write([now()])
    parent = cluster.parent(child, forward=receiver.url)
    wait_forwarded(parent, receiver, with_child(writer.confirmed, "edge"))
    awake = threading.Event()
    receiver.judge = lambda *_: None if awake.wait(120) else (500, "")
    writer.write([now()])
    wait_until(lambda: parent.metrics().forward("completion_ratio") < 1, "the rows to be missed")
    assert parent.metrics().forward("up") == 1
    awake.set()
    wait_forwarded(parent, receiver, with_child(writer.confirmed, "edge"))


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


@pytest.mark.parametrize("status", [400, 401, 404, 409, 413, 429, 500, 503])
def test_an_error_for_every_request_gives_up_nothing(cluster, child, writer, receiver, status):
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


def test_the_credentials_recipe_and_a_renewed_token(cluster, child, writer, receiver):
    parent = cluster.parent(child, start=False, config="gapless.toml")
    (parent.home / "gapless.toml").write_text(recipe("forwarding.md", "bearer_token").replace(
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


@pytest.mark.parametrize("status", [307, 308])
def test_a_redirect_is_followed_with_credentials_only_to_the_same_origin(cluster, child, writer,
                                                                         receiver, status):
    writer.write(past(50))
    credentials = []

    def redirect(_, headers):
        """Each request is first sent to another path, and from there to another origin."""
        credentials.append(headers["Authorization"])
        visits[threading.current_thread()] += 1
        is_first = visits[threading.current_thread()] % 2
        return status, "", {"Location": "/moved" if is_first else receiver.url + "?key=hush"}

    visits = collections.Counter()
    with Receiver() as old:
        old.judge = redirect
        receiver.judge = lambda _, headers: (403, "leak") if "Authorization" in headers else None
        parent = cluster.parent(child, forward=old.url.replace("//", "//user:hush@"))
        wait_forwarded(parent, receiver, with_child(writer.confirmed, "edge"))
    assert len(credentials) == 2 * len(receiver.taken) and all(credentials)
    assert receiver.url in parent.log() and "hush" not in parent.log()


def test_a_redirect_that_would_drop_the_body_is_a_fault_that_names_it(cluster, child, writer,
                                                                      receiver):
    writer.write(past(50))
    with Receiver() as old:
        old.judge = lambda *_: (302, "", {"Location": receiver.url})
        parent = cluster.parent(child, forward=old.url)
        wait_until(lambda: receiver.url in parent.status().forwards[0].fault, "the new address")
    assert not receiver.requests and parent.metrics().forward("refused_samples_total") == 0


def test_a_series_is_in_a_request_once_and_in_order(cluster, child, receiver):
    """Rows that wait for one request go out together in the next."""
    parent = cluster.parent(child, forward=receiver.url)
    start = now() - 40 * SECOND
    child.import_samples({"x": {start: 0}})
    wait_until(receiver.held, "the series to be known")
    arrived, go_on = threading.Event(), threading.Event()
    receiver.judge = lambda *_: arrived.set() or (None if go_on.wait(60) else (500, ""))
    child.import_samples({"y": {now(): 0}})
    assert arrived.wait(60)
    times = [start + seconds * SECOND for seconds in (30, 10, 20)]
    for time in times:
        child.import_samples({"x": {time: 0}})
    wait_for_copy(parent, child, child.export())
    go_on.set()
    wait_forwarded(parent, receiver, with_child(child.export(), "edge"))
    [series] = receiver.requests[-1].timeseries
    assert [sample.timestamp for sample in series.samples] == sorted(times)


def test_type_and_help_are_sent_and_a_refusal_of_them_costs_no_sample(cluster, child, receiver):
    text = ("# HELP jobs_total Jobs that ended.\n# TYPE jobs_total counter\njobs_total 3\n"
            "# HELP wait Seconds of waiting.\n# TYPE wait histogram\n"
            'wait_bucket{le="+Inf"} 1\nwait_sum 2\nwait_count 1\nplain 1\n')
    assert child.request("POST", "/api/v1/import", text.encode()).status == 204
    receiver.judge = lambda samples, _: None if samples else (400, "no metadata")
    parent = cluster.parent(child, forward=receiver.url)
    wait_forwarded(parent, receiver, with_child(child.export(), "edge"))
    wait_until(lambda: any(request.metadata for request in receiver.requests), "a first try")

    receiver.judge = lambda *_: None
    receiver.requests.clear()
    expected = {(b"jobs_total", 1, b"Jobs that ended."), (b"wait", 3, b"Seconds of waiting.")}
    wait_until(lambda: expected == {(entry.metric_family_name, entry.type, entry.help)
                                    for request in receiver.requests for entry in request.metadata},
               "the metadata")


def test_a_backlog_that_hangs_holds_up_neither_live_rows_nor_another_child(cluster, receiver):
    stuck, other = cluster.child("a-stuck"), cluster.child("other")
    writers = {child.name: Writer(child) for child in (stuck, other)}
    hangs, go_on = threading.Event(), threading.Event()

    def judge(samples, _):
        if any(series.startswith('past{child="a-stuck"') for series in samples):
            hangs.set()
            go_on.wait(120)

    receiver.judge = judge
    parent = cluster.parent(stuck, other, forward=receiver.url)
    writers["a-stuck"].write(past(5000), ["past"])
    assert hangs.wait(60)
    writers["other"].write(past(5000), ["past"])
    live = Writer(stuck)
    live.write([now()], ["live"])
    flowing = with_child(live.confirmed, "a-stuck")
    flowing |= with_child(writers["other"].confirmed, "other")
    wait_until(lambda: not without(flowing, receiver.held()), "all else to arrive", timeout=25)
    go_on.set()
    wait_forwarded(parent, receiver, flowing | with_child(writers["a-stuck"].confirmed, "a-stuck"))


def test_resend_sends_just_the_selection_to_just_that_receiver(cluster, child, writer, receiver):
    times = past(3000)
    writer.write(times, ["wanted", "other"])
    with Receiver() as second:
        parent = cluster.parent(child, forward=[receiver.url, second.url])
        # The completion is also 1 before the parent has heard what the child holds.
        for each in (receiver, second):
            wait_until(lambda: each.held() == with_child(writer.confirmed, "edge"), "its copy")
        wait_until(lambda: parent.metrics().forward("completion_ratio") == 2, "both copies")
        receiver.taken.clear()
        second.taken.clear()
        for fields, code in [({"child": "edge"}, "INVALID_ARGUMENT"),
                             ({"receiver": receiver.url}, "INVALID_ARGUMENT"),
                             ({"child": "edge", "receiver": "http://else/"}, "NOT_FOUND"),
                             ({"child": "nobody", "receiver": receiver.url}, "NOT_FOUND")]:
            with pytest.raises(RpcError, match=code):
                parent.admin("Resend", **fields)
        with pytest.raises(RpcError, match="FAILED_PRECONDITION"):
            child.admin("Resend", child="edge")

        receiver.judge = lambda *_: (503, "")
        assert parent.admin("Resend", child="edge", receiver=receiver.url,
                            match=['wanted{d=~"1|2"}'], start=timestamp(times[100]),
                            end=timestamp(times[2500])).series == 2
        parent.kill()
        receiver.wait_for_last_requests()
        receiver.judge = lambda *_: None
        parent.start()
        wait_until(lambda: parent.metrics().forward("completion_ratio") == 2, "the resend")
        chosen = {series: writer.confirmed[series] for series in ('wanted{d="1"}', 'wanted{d="2"}')}
        assert_same(receiver.held(), with_child(between(chosen, times[100], times[2500]), "edge"))
        assert not second.taken
