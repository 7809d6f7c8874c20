"""Replication over links that are slow, broken, silent or idle."""

import itertools
import time

import pytest

from harness.cluster import wait_complete, wait_connected, wait_for_copy
from harness.samples import assert_same, count
from harness.timing import DAY, holds_for, now, past, wait_until
from harness.writer import chart_names

HEARTBEAT_SECONDS = 2


def test_an_empty_stretch_costs_no_messages(cluster, child, writer):
    writer.write(past(14, step=DAY), chart_names(5))
    relay = cluster.relay(child)
    parent = cluster.parent(relay, replication_step="1s")
    wait_complete(parent, child)
    assert_same(parent.export(), writer.confirmed)
    assert relay.bytes_up + relay.bytes_down < 50_000
    assert not parent.admin.list("gaps")


def test_the_link_is_slower_than_collection(cluster, child, writer, figure):
    relay = cluster.relay(child)
    relay.bytes_per_second = 50_000
    parent = cluster.parent(relay, buffer_size="2MiB")
    child.restart(buffer_size="2MiB")
    wait_complete(parent, child)
    calls = len(relay.call_times)
    memory = []

    for _ in range(40):
        fresh = now()
        writer.write(range(fresh - 250, fresh), chart_names(20), range(10))
        memory.append(child.proc_status("RssAnon") / 1024)
        assert child.replication("buffer_used_ratio") <= 1
        time.sleep(0.25)
    figure(f"the child had {max(memory[:20]):.0f} MiB at most in the first half and "
           f"{max(memory[20:]):.0f} MiB in the second, of {count(writer.confirmed):,} samples")
    assert parent.replication("samples_total") < count(writer.confirmed) / 2
    assert max(memory[20:]) < max(memory[:20]) + 16

    relay.bytes_per_second = None
    wait_for_copy(parent, child, writer.confirmed)
    assert len(relay.call_times) == calls


@pytest.mark.parametrize("compression", ["auto", "off"])
def test_the_link_breaks_in_the_middle_of_a_message(cluster, child, writer, compression):
    # Long names make announcements that are worth compressing.
    writer.write(past(100), chart_names(200, "a_name_that_is_long_enough_to_compress"))
    relay = cluster.relay(child)
    relay.cut_after_bytes = 30
    parent = cluster.parent(relay, compression=compression)
    with writer.live():
        for relay.cut_after_bytes in (150, 400, 1001, 30_011, 100_003):
            calls = len(relay.call_times)
            wait_until(lambda: len(relay.call_times) > calls, "the next call")
        relay.cut_after_bytes = None
    wait_for_copy(parent, child, writer.confirmed)
    assert parent.replication("disconnects_total", reason="link") >= 1
    for reason in ("protocol", "compression"):
        assert not parent.replication("disconnects_total", reason=reason)


def test_a_proxy_stops_forwarding_without_closing(cluster, child, writer, figure):
    relay = cluster.relay(child)
    parent = cluster.parent(relay)
    wait_complete(parent, child)
    with writer.live():
        relay.stall()
        began = time.monotonic()
        for service in (parent, child):
            wait_until(lambda: service.replication("connected") == 0, "the time-out")
            assert service.replication("disconnects_total", reason="timeout") == 1
        seconds = time.monotonic() - began
        relay.come_up()
    figure(f"both gave up within {seconds:.1f} s")
    assert seconds < 15
    wait_for_copy(parent, child, writer.confirmed)

    relay.stall()
    writer.write(past(2000, ending=0, step=1), chart_names(20), range(10))
    assert child.stop() < 5 and parent.stop() < 5


@pytest.mark.parametrize("run", ["same", "new"])
def test_a_child_reconnects_while_its_dead_stream_is_open(cluster, child, writer, run, figure):
    old, new = cluster.relay(child), cluster.relay(child)
    new.go_down()
    parent = cluster.parent(old, new)
    wait_complete(parent, child)
    old.stall()
    if run == "new":
        child.kill()
        child.start()
    began = time.monotonic()
    new.come_up()
    writer.write([now()])

    wait_for_copy(parent, child, writer.confirmed)
    figure(f"replaced in {time.monotonic() - began:.1f} s")
    assert parent.replication("disconnects_total", reason="replaced") == 1
    assert parent.replication("disconnects_total") == 1


def test_the_link_is_idle_for_ten_keepalive_periods(cluster, child, writer):
    relay = cluster.relay(child)
    parent = cluster.parent(relay)
    wait_complete(parent, child)
    writer.write([now()])
    lag = wait_until(lambda: child.replication("downstream_lag_seconds"), "the echo")

    holds_for(lambda: child.replication("downstream_lag_seconds") == lag
              and child.replication("oldest_unacked_age_seconds") == 0
              and parent.metrics().is_complete(), "nothing changes", 11 * HEARTBEAT_SECONDS)
    assert len(relay.call_times) == 1


def test_the_peer_returns_after_a_long_outage(cluster, child, figure):
    relay = cluster.relay(child)
    parent = cluster.parent(relay)
    wait_connected(parent, child)
    relay.go_down()
    down = time.monotonic()
    # By then the back-off has long reached its ceiling. The worst time to return is after a call.
    wait_until(lambda: relay.call_times[-1] > down + 25, "a long run of calls")
    relay.come_up()
    began = time.monotonic()
    wait_connected(parent, child)
    seconds = time.monotonic() - began

    pauses = [later - earlier for earlier, later in itertools.pairwise(relay.call_times[-7:])]
    figure(f"back in {seconds:.1f} s, after pauses of {min(pauses):.1f} to {max(pauses):.1f} s")
    assert seconds < 5 and max(pauses) < 5
    assert max(pauses) - min(pauses) > 0.1, "the calls have no jitter"
