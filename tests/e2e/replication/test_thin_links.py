"""A backlog makes steady progress over a thin link, and live rows come first."""

import contextlib
import time

from harness.cluster import wait_for_copy
from harness.relay import Line
from harness.samples import count
from harness.timing import now, past, wait_until
from harness.writer import Writer, chart_names

KBIT = 1000 / 8
ROWS = 2 * 3600


def child_with_backlog(cluster, name="edge"):
    """Two hours of 8 noisy series, sealed into full blocks."""
    child = cluster.child(name)
    writer = Writer(child)
    writer.write(past(ROWS), ["noise"], range(8))
    child.restart()
    return child, writer


def backfilled(parent, child):
    return parent.replication("samples_total", child=child.name, path="backfill") or 0


def expect_progress(parent, children, samples, times):
    for _ in range(times):
        goals = [(child, backfilled(parent, child) + samples) for child in children]
        wait_until(lambda: all(backfilled(parent, child) >= goal for child, goal in goals),
                   "more of each backlog")


def expect_a_fresh_row_before_the_backlog(parent, writer):
    """Returns the seconds that it took."""
    at = now()
    writer.write([at], ["fresh"])
    selector = f'fresh{{child="{writer.child.name}"}}'
    wait_until(lambda: parent.export([selector], start=at / 1000), "the fresh row")
    assert backfilled(parent, writer.child) < ROWS * 8 / 2
    return (now() - at) / 1000


def test_a_link_of_9600_bits_a_second(cluster, figure):
    child, writer = child_with_backlog(cluster)
    relay = cluster.relay(child)
    relay.bytes_per_second, relay.delay_seconds = 9.6 * KBIT, 0.15
    parent = cluster.parent(relay)
    began = time.monotonic()
    expect_progress(parent, [child], samples=400, times=5)
    rate = backfilled(parent, child) / (time.monotonic() - began)
    lag = expect_a_fresh_row_before_the_backlog(parent, writer)
    figure(f"{rate:.0f} noisy samples a second, and a live row after {lag:.1f} s")
    assert parent.replication("disconnects_total") == 0

    relay.bytes_per_second = None
    wait_for_copy(parent, child, writer.confirmed)


def test_a_link_of_32_kbit_that_is_up_for_ten_seconds_at_a_time(cluster):
    child, writer = child_with_backlog(cluster)
    # So many ranges that their requests alone would outlast a connection.
    writer.write(past(160, step=7_200_000), chart_names(60), [0])
    relay = cluster.relay(child)
    relay.bytes_per_second, relay.delay_seconds = 32 * KBIT, 0.15
    parent = cluster.parent(relay)
    for _ in range(2):
        held = count(parent.export())
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: count(parent.export()) >= held + 200, "progress", timeout=10)
        relay.cut()
        assert count(parent.export()) > held
    relay.bytes_per_second = None
    wait_for_copy(parent, child, writer.confirmed)


def test_eight_children_share_128_kbit(cluster, figure):
    children, writers = zip(*(child_with_backlog(cluster, f"edge{n}") for n in range(8)))
    relays = list(map(cluster.relay, children))
    lines = (Line(), Line())
    for relay in relays:
        relay.lines, relay.bytes_per_second, relay.delay_seconds = lines, 128 * KBIT, 0.15
    parent = cluster.parent(*relays)
    expect_progress(parent, children, samples=500, times=3)
    lags = [expect_a_fresh_row_before_the_backlog(parent, writer) for writer in writers[:3]]
    figure(f"a live row after at most {max(lags):.1f} s")
    assert parent.replication("disconnects_total") == 0


def test_a_message_that_takes_longer_than_the_silence_limit_arrives(cluster, child, writer):
    relay = cluster.relay(child)
    parent = cluster.parent(relay)
    writer.write([now()])
    wait_for_copy(parent, child, writer.confirmed)
    relay.bytes_per_second = 1200
    # One live batch of about 20 KB.
    writer.write(range(now() - 750, now())[:750])
    wait_for_copy(parent, child, writer.confirmed)
    assert parent.replication("bytes_total", path="live") > 14 * 1200
    assert parent.replication("disconnects_total") == 0
