"""The main job: a parent catches up on a child, through kills and over a slow link."""

import signal
import time

from harness.cluster import wait_complete, wait_for_copy
from harness.data.trace import load_trace
from harness.samples import assert_same, count
from harness.timing import now, past, wait_until
from harness.writer import Writer, chart_names

ONE_MBIT = 125_000


def test_an_empty_parent_copies_the_trace_bit_for_bit(cluster, child, figure):
    trace = load_trace(end=now())
    child.import_samples(trace)
    relay = cluster.relay(child)

    began = time.monotonic()
    parent = cluster.parent(relay)
    wait_complete(parent, child)
    seconds = time.monotonic() - began

    assert_same(parent.export(), trace)
    wait_until(lambda: child.metrics().is_complete(parent=parent.name), "the child to agree")
    assert parent.replication("samples_total") == count(trace)
    figure(f"{count(trace):,} samples in {seconds:.2f} s from the parent's start, "
           f"{relay.bytes_down / count(trace):.2f} B/sample on the wire")


def test_kills_of_both_sides_lose_nothing_and_repeat_little(cluster, child, writer, figure):
    writer.write(past(3600), chart_names(20), range(10))
    relay = cluster.relay(child)
    relay.bytes_per_second = 400_000
    parent = cluster.parent(relay)
    kills = [parent, child] * 4

    with writer.live(chart_names(5, "live")):
        for victim in kills:
            goal = relay.bytes_down + 400_000
            wait_until(lambda: relay.bytes_down > goal, "more of the backlog to pass")
            victim.restart(signal.SIGKILL)
    wait_for_copy(parent, child, writer.confirmed)
    assert_same(child.export(), writer.confirmed)

    unbroken = cluster.relay(child)
    wait_complete(cluster.parent(unbroken, name="unbroken"), child)
    ratio = relay.bytes_down / unbroken.bytes_down
    figure(f"{len(kills)} kills: {relay.bytes_down:,} B, {ratio:.2f} times an unbroken run")
    assert ratio < 1.25


def test_fresh_samples_overtake_a_backlog_on_a_slow_link(cluster, child, writer, figure):
    writer.write(past(7000), chart_names(20), range(10))
    relay = cluster.relay(child)
    relay.bytes_per_second = ONE_MBIT
    parent = cluster.parent(relay)
    began = time.monotonic()
    wait_until(lambda: parent.replication("queue_size"), "the catch-up to begin")
    delays = []

    while not parent.metrics().is_complete(child=child.name):
        assert time.monotonic() - began < 150, "the backlog does not finish"
        fresh = now()
        writer.write([fresh], ["fresh"], [0])
        written = time.monotonic()
        wait_until(lambda: fresh in parent.export(["fresh"]).get('fresh{d="0"}', {}), "a sample")
        delays.append(time.monotonic() - written)
        time.sleep(0.5)
    seconds = time.monotonic() - began

    figure(f"{relay.bytes_down:,} B at 1 Mbit/s in {seconds:.0f} s; {len(delays)} fresh samples "
           f"took {sorted(delays)[len(delays) // 2]:.2f} s at the median, "
           f"{max(delays):.2f} s at most")
    assert seconds >= 60, "the backlog is too small for this test"
    assert max(delays) < 3
    assert len(relay.call_times) == 1
    assert_same(parent.export(), writer.confirmed)


def test_this_machines_metrics_replicate(cluster):
    child = cluster.child(host_metrics="on", interval="100ms")
    parent = cluster.parent(child)
    wait_until(lambda: count(parent.export(["node_load1"])) > 5, "samples")
    child.restart(host_metrics="off")

    collected = child.export()
    wait_for_copy(parent, child, collected)
    names = {series.partition("{")[0] for series in collected}
    assert {"node_cpu_seconds_total", "node_memory_MemTotal_bytes",
            "node_network_receive_bytes_total"} <= names


def test_a_link_with_a_long_round_trip_carries_everything(cluster, child, writer):
    writer.write(past(600), chart_names(300))
    relay = cluster.relay(child)
    relay.delay_seconds = 0.15
    parent = cluster.parent(relay)
    with writer.live():
        wait_complete(parent, child)
        wait_until(lambda: (child.replication("downstream_lag_seconds") or 0) >= 0.3, "the lag")
    wait_for_copy(parent, child, writer.confirmed)


def test_one_parent_keeps_several_children_apart(cluster):
    writers = [Writer(cluster.child(f"edge-{index}"), seed=index) for index in range(3)]
    times = past(300)
    for writer in writers:
        writer.write(times)
    parent = cluster.parent(*(writer.child for writer in writers))
    for writer in writers:
        writer.write([now()])
        wait_for_copy(parent, writer.child, writer.confirmed)
    listed = parent.admin.list("children", page_size=2)
    assert [entry.name for entry in listed] == ["edge-0", "edge-1", "edge-2"]


def test_each_parent_goes_at_its_own_pace(cluster, child, writer):
    writer.write(past(2000), chart_names(10), range(10))
    relay = cluster.relay(child)
    relay.bytes_per_second = 10_000
    slow = cluster.parent(relay, name="slow")
    wait_until(lambda: slow.replication("queue_size"), "the slow parent to ask")
    fast = cluster.parent(child, name="fast")

    wait_for_copy(fast, child, writer.confirmed)
    wait_until(lambda: child.metrics().is_complete(parent="fast"), "the child to agree")
    assert child.replication("completion_ratio", parent="slow") < 1
    relay.bytes_per_second = None
    wait_for_copy(slow, child, writer.confirmed)


def test_a_parent_has_no_thread_for_each_child(cluster, figure):
    children = [cluster.child(f"edge-{index}") for index in range(24)]
    threads = {}
    for number in (2, len(children)):
        parent = cluster.parent(*children[:number], name=f"hub-of-{number}")
        for child in children[:number]:
            wait_complete(parent, child)
        threads[number] = parent.proc_status("Threads")
    figure(f"threads by children: {threads}")
    assert threads[len(children)] - threads[2] < len(children) / 2
