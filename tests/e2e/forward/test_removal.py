"""What Delete and Retire do to forwarding."""

import pytest

from harness.cluster import wait_connected, wait_for_copy
from harness.prometheus.prompb import with_child
from harness.prometheus.receiver import Receiver, forward_gaps, wait_forwarded
from harness.samples import between, merged, ones, without
from harness.timing import HOUR, now, past, timestamp, wait_until
from harness.writer import chart_names

# Files are compressed, which would hide a label that repeats its neighbours.
LEAK = "Zq7xK2vWp9JdT4mYb8RcF3hN"
MATCH = [f'{{user="{LEAK}"}}', f'up{{job="{LEAK}"}}']


def leaked(times):
    return merged(ones(f'logins{{user="{LEAK}"}}', times), ones(f'up{{job="{LEAK}"}}', times))


def kept(times):
    return ones('logins{user="nobody"}', times)


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def files_with_leak(parent):
    return parent.files_with(LEAK, "forward/**/*")


def test_what_waits_for_a_dead_receiver_is_erased_and_never_sent(cluster, child, receiver, figure):
    receiver.judge = lambda samples, headers: (503, "down")
    old, fresh = past(200, ending=HOUR), [now()]
    child.import_samples(merged(leaked(old), kept(old)))
    parent = cluster.parent(child, forward=receiver.url)
    wait_until(lambda: any("ledger" in path.parts for path in files_with_leak(parent)), "the queue")
    child.import_samples(merged(leaked(fresh), kept(fresh)))
    wait_for_copy(parent, child, child.export())

    began = now()
    parent.admin("Delete", child="edge", match=MATCH)
    wait_until(lambda: not files_with_leak(parent), "the label to leave the forwarder's files")
    figure(f"the label had left the forwarder's files after {(now() - began) / 1000:.1f} s")
    receiver.judge = lambda samples, headers: None
    wait_forwarded(parent, receiver, with_child(merged(kept(old), kept(fresh)), "edge"))
    assert not forward_gaps(parent)


def test_what_is_set_aside_or_skipped_is_erased(cluster, child, receiver):
    receiver.judge = lambda samples, headers: (
        (400, f"no {LEAK}") if any(LEAK in series for series in samples) else None)
    times = past(200, ending=HOUR)
    child.import_samples(merged(leaked(times), kept(times)))
    parent = cluster.parent(child, forward=receiver.url)
    wait_forwarded(parent, receiver, with_child(kept(times), "edge"), set_aside=400)
    parent.admin("Skip", child="edge", match=["up"], receiver=receiver.url)
    assert len(forward_gaps(parent)) == 2

    child.admin("Delete", child="edge", match=MATCH)
    wait_until(lambda: not files_with_leak(parent), "the label to leave the forwarder's files")
    receiver.judge = lambda samples, headers: None
    child.import_samples(fresh := kept([now()]))
    wait_forwarded(parent, receiver, with_child(merged(kept(times), fresh), "edge"))
    assert not forward_gaps(parent) and parent.metrics().forward("lost_ranges_total") == 0


def test_a_resend_leaves_out_a_deleted_span_and_the_series_goes_on(cluster, child, receiver):
    times = past(200, ending=HOUR)
    child.import_samples(kept(times))
    parent = cluster.parent(child, forward=receiver.url)
    wait_forwarded(parent, receiver, with_child(kept(times), "edge"))
    receiver.judge = lambda samples, headers: (503, "down")
    receiver.taken.clear()
    parent.admin("Resend", child="edge")
    wait_until(lambda: parent.metrics().forward("up") == 0, "the resend to be under way")

    parent.admin("Delete", child="edge", match=["logins"], start=timestamp(times[100]))
    tried = len(receiver.requests)
    wait_until(lambda: len(receiver.requests) > tried + 4, "another try")
    receiver.judge = lambda samples, headers: None
    child.import_samples(fresh := kept([now() + 1]))
    rest = without(kept(times), between(kept(times), times[100]))
    wait_forwarded(parent, receiver, with_child(merged(rest, fresh), "edge"))


def test_a_retired_child_keeps_neither_the_completion_down_nor_an_alert_up(cluster, child, writer,
                                                                           receiver):
    receiver.judge = lambda samples, headers: (
        (400, "no") if any(series.startswith("banned") for series in samples) else None)
    writer.write(past(5000, ending=HOUR), chart_names(5))
    link = cluster.relay(child)
    link.bytes_per_second = 20_000
    parent = cluster.parent(link, forward=receiver.url)
    wait_connected(parent, child)
    writer.write([now()], ["banned"])
    wait_until(lambda: parent.metrics().forward("set_aside_samples") == 4, "the refusal")
    child.kill()
    link.cut()
    wait_connected(parent, child, False)
    wait_until(lambda: parent.metrics().forward("queue_size") == 0, "the queue to empty")
    assert parent.metrics().forward("completion_ratio") < 1

    assert parent.admin("Retire", child="edge").pending_chart_seconds > 0
    sent = {name: points for name, points in parent.export().items() if "banned" not in name}
    wait_forwarded(parent, receiver, with_child(sent, "edge"))
    assert len(forward_gaps(parent)) == 4
    parent.admin("Retire", child="edge", undo=True)
    assert parent.metrics().forward("set_aside_samples") == 4
