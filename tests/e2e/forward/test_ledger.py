"""What a receiver lacks is on the record: set aside, skipped or lost."""

import shutil
import threading

import pytest

from harness.cluster import wait_for_copy
from harness.faults import FakeClock, FaultyDisk
from harness.prometheus.prompb import with_child
from harness.prometheus.receiver import Receiver, forward_gaps, wait_forwarded
from harness.rpc import RpcError, enum_name, message_type
from harness.samples import between, count, without
from harness.timing import DAY, HOUR, holds_for, millis, now, past, timestamp, wait_until
from harness.writer import chart_names


@pytest.fixture
def receiver():
    """It refuses each request with a series whose name starts with "banned"."""
    with Receiver() as receiver:
        receiver.judge = lambda samples, _: (
            (400, "no such metric") if any(name.startswith("banned") for name in samples) else None)
        yield receiver


def allowed(samples):
    return with_child({series: points for series, points in samples.items()
                       if not series.startswith("banned")}, "edge")


def states(parent, **fields):
    return [enum_name(gap, "state") for gap in forward_gaps(parent, **fields)]


def test_only_the_samples_at_fault_are_set_aside_and_they_outlast_a_kill(cluster, child, writer,
                                                                         receiver):
    times = past(500)
    writer.write(times, ["good", "odd", "banned"], [0])
    odd = 'odd{child="edge",d="0"}'
    refuse_banned = receiver.judge

    def judge(samples, headers):
        if count(samples) > 300:
            return 413, "too large"
        if times[123] in samples.get(odd, {}):
            return 400, "that one\nis odd"
        return refuse_banned(samples, headers)

    receiver.judge = judge
    parent = cluster.parent(child, forward=receiver.url)
    expected = allowed(writer.confirmed)
    expected[odd] = {time: bits for time, bits in expected[odd].items() if time != times[123]}
    wait_forwarded(parent, receiver, expected, set_aside=501)

    parent.restart()
    parent.kill()
    parent.start()
    [forward] = parent.status().forwards
    assert forward.refused_samples == parent.metrics().forward("refused_samples_total") == 501
    for listed in (forward.refusals, forward_gaps(parent)):
        assert sorted((span.series, millis(span.first_time), millis(span.last_time), span.samples,
                       span.reason) for span in listed) == [
            ('banned{child="edge",d="0"}', times[0], times[-1], 500, 'HTTP 400 "no such metric"'),
            (odd, times[123], times[123], 1, r'HTTP 400 "that one\nis odd"')]

    receiver.judge = lambda *_: None
    wait_forwarded(parent, receiver, with_child(writer.confirmed, "edge"))
    assert not forward_gaps(parent)


def test_a_proxy_that_refuses_everything_in_mid_backlog_costs_nothing(cluster, child, writer,
                                                                      receiver):
    writer.write(past(1000), chart_names(25))
    mended = threading.Event()
    receiver.judge = lambda *_: (
        None if len(receiver.taken) < 4 or mended.is_set() else (400, "missing route"))
    parent = cluster.parent(child, forward=receiver.url)
    wait_until(lambda: parent.metrics().forward("up") == 0, "the outage")
    with writer.live():
        holds_for(lambda: parent.metrics().forward("completion_ratio") < 1, "it is not complete", 3)
    mended.set()
    wait_forwarded(parent, receiver, with_child(writer.confirmed, "edge"))
    assert parent.metrics().forward("refused_samples_total") == 0


def test_the_list_is_whole_and_comes_in_pages(cluster, child, writer, receiver):
    times = past(3)
    writer.write(times, chart_names(5, "banned"), range(50))
    with Receiver() as second:
        second.judge = receiver.judge
        parent = cluster.parent(child, forward=[receiver.url, second.url])
        wait_until(lambda: parent.metrics().forward("set_aside_samples") == 2 * 750, "the refusals")
        pages = list(parent.admin.pages("ListForwardGaps", page_size=70))
    assert [len(page.gaps) for page in pages] == [70] * 7 + [10]
    gaps = [gap for page in pages for gap in page.gaps]
    assert sorted((gap.receiver, gap.series, gap.samples) for gap in gaps) == [
        (url, series, 3) for url in sorted([receiver.url, second.url])
        for series in sorted(with_child(writer.confirmed, "edge"))]
    assert len(forward_gaps(parent, receiver=second.url, match=['{d="7"}'], page_size=2)) == 5
    assert not forward_gaps(parent, start=timestamp(times[-1] + 1))
    assert not forward_gaps(parent, child="another")
    with pytest.raises(RpcError, match="page_token"):
        parent.admin("ListForwardGaps", page_token="?")


def test_retries_come_ever_more_slowly(cluster, child, writer, receiver):
    writer.write(past(1), ["banned"], [0])
    parent = cluster.parent(child, forward=receiver.url, start=False)
    clock = FakeClock(parent)
    parent.start()
    wait_until(lambda: forward_gaps(parent), "the refusal")
    tries = len(receiver.requests)
    wait_until(lambda: len(receiver.requests) >= tries + 2, "two retries")
    clock.set(HOUR)
    tries = len(receiver.requests)
    holds_for(lambda: len(receiver.requests) <= tries + 2, "an old refusal waits", 5)

    receiver.judge = lambda *_: None
    parent.admin("Resend", child="edge")
    wait_forwarded(parent, receiver, with_child(writer.confirmed, "edge"))


def test_skip_gives_up_on_the_record_and_resend_undoes_it(cluster, child, writer, receiver):
    writer.write(past(10), ["good", "banned_a", "banned_b"], [0])
    parent = cluster.parent(child, forward=receiver.url)
    wait_forwarded(parent, receiver, allowed(writer.confirmed), set_aside=20)
    skip = {"child": "edge", "receiver": receiver.url}
    assert parent.admin("Skip", **skip, match=["banned_a"]).skipped_samples == 10
    assert states(parent) == ["STATE_SKIPPED", "STATE_SET_ASIDE"]
    assert parent.admin("Skip", **skip).skipped_samples == 10
    parent.restart()
    wait_forwarded(parent, receiver, allowed(writer.confirmed))
    assert states(parent) == ["STATE_SKIPPED"] * 2 and not parent.admin.list("gaps")

    receiver.judge = lambda *_: None
    parent.admin("Resend", child="edge", match=['{__name__=~"banned.*"}'])
    wait_forwarded(parent, receiver, with_child(writer.confirmed, "edge"))
    assert not forward_gaps(parent)


def test_forget_takes_a_childs_spans_off_the_list(cluster, child, writer, receiver):
    writer.write(past(10), ["banned"])
    parent = cluster.parent(child, forward=receiver.url)
    wait_until(lambda: len(forward_gaps(parent)) == 4, "the refusals")
    parent.admin("Forget", child="edge")
    wait_until(lambda: not forward_gaps(parent), "the list to empty")
    assert parent.metrics().forward("refused_samples_total") == 40


def test_retention_spares_what_is_set_aside_for_three_days(cluster, child, writer, receiver):
    parent = cluster.parent(child, forward=receiver.url, retention="3s", start=False)
    clock = FakeClock(parent)
    parent.start()
    wait_until(lambda: parent.metrics().forward("completion_ratio") == 1, "the stream")
    writer.write([now()], ["banned"], [0])
    wait_until(lambda: forward_gaps(parent), "the refusal")
    holds_for(lambda: parent.export() == writer.confirmed, "the sample stays", 6)
    assert parent.metrics().forward("last_loss_timestamp_seconds") == 0

    clock.set(4 * DAY)
    wait_until(lambda: not parent.export(), "it to expire")
    parent.restart()  # Its next retry was ten minutes away.
    wait_until(lambda: states(parent) == ["STATE_LOST"], "the loss")
    metrics = parent.metrics()
    assert metrics.forward("lost_ranges_total") == 1 and metrics.forward("set_aside_samples") == 0


def test_the_stall_the_coming_loss_and_the_loss_at_the_cap_all_show(cluster, child, writer,
                                                                    receiver):
    receiver.judge = lambda *_: (503, "down")
    parent = cluster.parent(child, forward=receiver.url, max_disk="16MiB")
    times = iter(range(0, 10**6, 1000))
    start = now() - 10 * DAY

    def write_more():
        first = start + next(times) * 10_000
        writer.write(range(first, first + 1000 * 10_000, 10_000), chart_names(5), range(20))

    write_more()
    wait_until(lambda: parent.metrics().forward("up") == 0, "the stall")
    wait_until(lambda: parent.metrics().get("gapless_store_time_to_loss_seconds"), "the forecast")
    assert parent.metrics().forward("last_loss_timestamp_seconds") == 0

    began = now()
    wait_until(lambda: write_more() or parent.metrics().forward("lost_ranges_total"), "the loss",
               timeout=180)
    wait_until(lambda: parent.replication("completion_ratio") == 1, "the parent to catch up")
    parent.restart()
    assert parent.metrics().forward("last_loss_timestamp_seconds") >= began // 1000

    def lists_all_that_is_gone():
        oldest = min(min(points) for points in parent.export(['chart_0{d="0"}']).values())
        lost = [gap for gap in forward_gaps(parent) if not gap.series]
        return millis(lost[0].first_time) == start and millis(lost[-1].last_time) >= oldest - 10_000

    wait_until(lists_all_that_is_gone, "the span")
    assert set(states(parent)) == {"STATE_LOST"}

    # For a receiver that is added now, what went before is no loss.
    with Receiver() as second:
        second.judge = receiver.judge
        parent.restart(forward=[receiver.url, second.url], max_disk="1GiB")
        holds_for(lambda: parent.metrics().forward("lost_ranges_total", url=second.url) == 0,
                  "it has lost nothing", 2)


def test_the_refusals_file_of_the_first_release_carries_over(cluster, child, writer, receiver):
    times = past(10)
    writer.write(times, ["good", "refused"], [0])
    parent = cluster.parent(child, forward=receiver.url)
    wait_forwarded(parent, receiver, with_child(writer.confirmed, "edge"))
    parent.stop()
    [directory] = (parent.data_dir / "forward").iterdir()
    shutil.rmtree(directory / "ledger")
    series = 'refused{child="edge",d="0"}'
    log = message_type("ForwardStatus")(refused_samples=12, refusals=[
        {"series": series, "first_time": timestamp(times[2]), "last_time": timestamp(times[6]),
         "samples": 5, "reason": "HTTP 400"}])
    log.last_refused["edge"].FromMilliseconds(now())
    (directory / "refusals").write_bytes(log.SerializeToString())

    receiver.taken.clear()
    receiver.judge = lambda *_: (400, "no")
    for _ in range(2):
        parent.start()
        assert parent.metrics().forward("refused_samples_total") == 12
        assert [(gap.series, gap.samples) for gap in forward_gaps(parent)] == [(series, 5)]
        parent.stop()
    assert "never listed" in parent.log()
    receiver.judge = lambda *_: None
    parent.start()
    refused = between(with_child(writer.confirmed, "edge"), times[2], times[6])[series]
    wait_forwarded(parent, receiver, {series: refused})


def test_a_damaged_ledger_has_everything_sent_again(cluster, child, writer, receiver):
    writer.write(past(10), ["good", "banned"])
    parent = cluster.parent(child, forward=receiver.url)
    wait_forwarded(parent, receiver, allowed(writer.confirmed), set_aside=40)
    parent.stop()
    [log] = parent.data_dir.glob("forward/*/ledger/*/*.log")
    log.write_bytes(b"")
    receiver.judge = lambda *_: None
    parent.start()
    wait_forwarded(parent, receiver, with_child(writer.confirmed, "edge"))
    assert "ledger is damaged" in parent.log()


def test_a_full_disk_loses_nothing_of_the_ledger(cluster, child, writer, receiver):
    writer.write(past(10), ["good", "banned"])
    parent = cluster.parent(child, forward=receiver.url, start=False)
    disk = FaultyDisk(parent)
    parent.start()
    wait_for_copy(parent, child, writer.confirmed)
    wait_forwarded(parent, receiver, allowed(writer.confirmed), set_aside=40)
    disk.fill()
    receiver.judge = lambda *_: None
    wait_until(lambda: not without(with_child(writer.confirmed, "edge"), receiver.held()),
               "the retries")
    wait_until(lambda: "ledger" in parent.status().forwards[0].fault, "the ledger's fault")
    disk.free()
    wait_forwarded(parent, receiver, with_child(writer.confirmed, "edge"))
    receiver.judge = lambda *_: (400, "no")
    parent.restart()
    assert not forward_gaps(parent)
