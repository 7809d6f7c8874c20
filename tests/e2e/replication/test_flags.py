"""The flags that shape replication, and Pause and Resume."""

import signal
import time

import pytest

from harness.cluster import wait_complete, wait_for_copy
from harness.replication.gaps import kinds_of_gaps
from harness.rpc import enum_name
from harness.samples import assert_same, between, count, without
from harness.timing import HOUR, MINUTE, holds_for, millis, now, past, wait_until
from harness.writer import chart_names


def test_replication_off_sends_live_rows_and_records_the_past_as_skipped(cluster, child, writer):
    writer.write(past(100))
    parent = cluster.parent(child, replication="off")
    wait_complete(parent, child)
    fresh = now()
    writer.write([fresh])

    wait_for_copy(parent, child, between(writer.confirmed, fresh))
    assert kinds_of_gaps(parent) == {("SKIPPED", "REPLICATION_OFF")}


def test_the_window_skips_what_is_older(cluster, child, writer):
    writer.write(past(180, step=MINUTE))
    earliest = now() - HOUR
    parent = cluster.parent(child, replication_window="1h")
    wait_complete(parent, child)
    latest = now() - HOUR

    (gap,) = parent.admin.list("gaps")
    assert kinds_of_gaps(parent) == {("SKIPPED", "OUTSIDE_WINDOW")}
    assert earliest <= millis(gap.before) <= latest
    assert_same(parent.export(), between(writer.confirmed, millis(gap.before) + 1))


@pytest.mark.parametrize("flags", [
    {"replication_step": "1s"}, {"replication_step": "30d"}, {"catch_up": "in-order"},
    {"buffer_size": "2MiB"}, {"compression": "off"},
], ids=str)
def test_the_copy_is_the_same_whatever_the_tuning(cluster, child, writer, flags):
    writer.write(past(900), chart_names(10))
    with writer.live(chart_names(10)):
        parent = cluster.parent(child, **flags)
        wait_until(lambda: parent.replication("samples_total", path="live"), "live rows")
    wait_for_copy(parent, child, writer.confirmed)
    assert parent.replication("samples_total") == count(writer.confirmed)


@pytest.mark.parametrize("on_child, on_parent", [("auto", "auto"), ("auto", "off"),
                                                 ("off", "auto")])
def test_compression_needs_both_sides(cluster, on_child, on_parent):
    child = cluster.child(compression=on_child)
    parent = cluster.parent(child, compression=on_parent)
    wait_complete(parent, child)
    expected = on_child == on_parent
    assert parent.status().children[0].compressed == expected
    assert child.status().parents[0].compressed == expected


def test_in_order_leaves_no_hole_behind_the_newest_sample(cluster, child, writer):
    writer.write(past(10_000), dimensions=range(10))
    parent = cluster.parent(child, catch_up="in-order", max_backfill_rate="100KiB")
    with writer.live(["load"], range(10)):
        early = wait_until(parent.export, "the first samples")
        (chart,) = parent.admin.list("charts")
        assert enum_name(chart, "state") == "CHART_STATE_REPLICATING"
        wait_complete(parent, child)

    newest = max(max(points) for points in early.values())
    assert_same(early, between(writer.confirmed, last=newest))
    assert count(early) < 100_000
    wait_for_copy(parent, child, writer.confirmed)
    assert enum_name(parent.admin.list("charts")[0], "state") == "CHART_STATE_STREAMING"


def test_the_backfill_rate_is_kept_and_status_shows_the_progress(cluster, child, writer, figure):
    rate = 256 * 1024
    writer.write(past(3000), chart_names(10), range(10))
    began = time.monotonic()
    parent = cluster.parent(child, max_backfill_rate=rate)

    (under_way,) = wait_until(
        lambda: [entry for entry in parent.status().children
                 if entry.completion > 0.3 and entry.HasField("time_left")], "an estimate")
    assert under_way.completion < 1 and under_way.pending_chart_seconds > 0
    assert under_way.backfill_samples_per_second > 0
    assert rate / 10 < under_way.backfill_bytes_per_second < rate * 2
    assert 0 < millis(under_way.time_left) < MINUTE
    wait_complete(parent, child)

    reached = parent.replication("bytes_total", path="backfill") / (time.monotonic() - began)
    figure(f"{reached / rate:.2f} times the limit")
    assert reached < rate * 1.25
    assert not parent.status().children[0].HasField("time_left")


@pytest.mark.parametrize("by", [signal.SIGTERM, signal.SIGKILL], ids=lambda by: by.name)
def test_pause_stops_backfill_alone_and_outlasts_a_restart(cluster, child, writer, by):
    parent = cluster.parent(child)
    wait_complete(parent, child)
    parent.admin("Pause", child=child.name)
    parent.stop(by)
    writer.write(past(600))
    parent.start()
    wait_until(lambda: parent.replication("completion_ratio") is not None, "the announcements")

    fresh = now()
    writer.write([fresh])
    live = between(writer.confirmed, fresh)
    wait_until(lambda: not without(live, parent.export()), "the live row")
    holds_for(lambda: parent.export() == live, "nothing is backfilled", seconds=1.5)
    (status,) = parent.status().children
    assert status.paused and status.completion < 1
    assert kinds_of_gaps(parent) == {("PENDING", "BACKLOG")}

    parent.admin("Resume", child=child.name)
    wait_for_copy(parent, child, writer.confirmed)
    parent.restart(by)
    assert not parent.status().children[0].paused
