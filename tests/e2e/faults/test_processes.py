"""Replication when a process dies, or its data directory goes back in time."""

import contextlib
import random
import shutil
import signal
import time

import pytest

from harness.cluster import wait_complete, wait_for_copy
from harness.faults import FaultyDisk
from harness.replication.fleet import start_children
from harness.replication.gaps import kinds_of_gaps
from harness.rpc import RpcError, enum_name
from harness.samples import assert_same, between, count, merged, without
from harness.timing import HOUR, holds_for, now, past, timestamp, wait_until
from harness.writer import Writer, chart_names, repeating

SILENCE_TIMEOUT_SECONDS = 12


@pytest.mark.parametrize("by", [signal.SIGTERM, signal.SIGKILL], ids=lambda by: by.name)
def test_the_child_restarts_during_an_outage(cluster, child, writer, by):
    relay = cluster.relay(child)
    parent = cluster.parent(relay)
    writer.write([now()])
    wait_for_copy(parent, child, writer.confirmed)
    relay.go_down()
    with writer.live(["load", "live"], interval=0.01):
        for _ in range(3):
            goal = count(writer.confirmed) + 80
            wait_until(lambda: count(writer.confirmed) > goal, "more writes")
            child.restart(by)
    relay.come_up()
    wait_for_copy(parent, child, writer.confirmed)
    assert parent.replication("samples_total") == count(writer.confirmed)


@pytest.mark.parametrize("side", ["child", "parent"])
def test_either_side_is_killed_between_any_two_batches(cluster, child, writer, side):
    writer.write(past(400), chart_names(100))
    relay = cluster.relay(child)
    relay.bytes_per_second = 200_000
    parent = cluster.parent(relay)
    victim = child if side == "child" else parent
    chance = random.Random(side)
    for _ in range(8):
        goal = relay.bytes_down + chance.randrange(1, 100_000)
        wait_until(lambda: relay.bytes_down >= goal, "more of the backlog to pass")
        held = parent.export(["chart_0", "chart_50"])
        victim.restart(signal.SIGKILL)
        assert not without(held, parent.export(["chart_0", "chart_50"]))

    relay.go_down()
    parent.restart(signal.SIGKILL, child=[child.address])
    wait_complete(parent, child)
    assert_same(parent.export(), writer.confirmed)
    assert parent.replication("samples_total") < count(writer.confirmed), "it began again"


@pytest.mark.parametrize("side", ["child", "parent"])
def test_an_unsynced_write_is_neither_confirmed_nor_sent(cluster, side):
    child = cluster.child(start=False)
    parent = cluster.parent(child, start=False)
    disk = FaultyDisk(child if side == "child" else parent)
    child.start()
    parent.start()
    writer = Writer(child)
    wait_complete(parent, child)
    writer.write([now()])
    lag = wait_until(lambda: child.replication("downstream_lag_seconds"), "the first echo")

    disk.delay_syncs(60)
    with repeating(lambda: writer.write([now()]), interval=60):
        if side == "child":
            holds_for(lambda: count(writer.confirmed) == count(parent.export()) == 4, "all wait",
                      seconds=2)
        else:
            wait_until(lambda: child.replication("oldest_unacked_age_seconds") > 2, "the wait", 20)
            assert child.replication("downstream_lag_seconds") == lag
        disk.delay_syncs(0)
    wait_for_copy(parent, child, writer.confirmed)


@pytest.mark.parametrize("side", ["child", "parent"])
def test_a_power_cut_takes_the_unsynced_write(cluster, side):
    child = cluster.child(start=False)
    parent = cluster.parent(child, start=False)
    victim = child if side == "child" else parent
    disk = FaultyDisk(victim)
    child.start()
    parent.start()
    writer = Writer(child)
    writer.write([now()])
    wait_for_copy(parent, child, writer.confirmed)
    log = max(victim.data_dir.rglob("*.log"))

    def write_once():
        with contextlib.suppress(RpcError):
            writer.write([now()], ["in_flight"])

    disk.delay_syncs(60)
    synced = log.read_bytes()
    with repeating(write_once, interval=60):
        wait_until(lambda: log.read_bytes() != synced, "the write to reach the log")
        victim.kill()
    log.write_bytes(synced)
    disk.delay_syncs(0)
    victim.start()

    assert ('in_flight{d="0"}' in writer.confirmed) == (side == "parent")
    writer.write([now()], ["later"])
    wait_for_copy(parent, child, writer.confirmed)
    assert not kinds_of_gaps(parent) and not victim.status().store.last_repair


@pytest.mark.parametrize("side", ["child", "parent"])
@pytest.mark.parametrize("lost_bytes", [3, 700])
def test_either_side_loses_the_tail_of_its_log(cluster, child, writer, side, lost_bytes):
    parent = cluster.parent(child)
    for _ in range(20):
        writer.write([now()])
        wait_for_copy(parent, child, writer.confirmed)
    child.kill()
    parent.kill()
    victim = child if side == "child" else parent
    log = max(victim.data_dir.rglob("*.log"))
    log.write_bytes(log.read_bytes().rstrip(b"\0")[:-lost_bytes])

    # The child moves on alone, through the revisions that it may have lost.
    child.start()
    for _ in range(20):
        writer.write([now()], ["load", "other"])
    writer.write(past(5))
    parent.start()
    wait_for_copy(parent, child, writer.confirmed)


def test_the_parent_has_a_hole_in_the_middle(cluster, child, writer):
    times = past(300)
    writer.write([*times[:100], *times[199:]])
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    child.stop()
    parent.stop()
    child.replace_data(None)
    child.start()
    writer.write(times)
    parent.start()
    wait_complete(parent, child)
    assert_same(parent.export(), writer.confirmed)


def test_a_chart_ended_during_the_outage(cluster, child, writer):
    parent = cluster.parent(child)
    wait_complete(parent, child)
    parent.kill()
    writer.write(past(60, ending=HOUR), ["short_lived"])
    described = {"name": "described", "job": "batch", "instance": "runner:1", "help": "Its help.",
                 "type": "METRIC_TYPE_COUNTER"}
    child.ingest("Write", charts=[described | {
        "dimensions": [{}], "rows": [{"time": timestamp(now() - HOUR), "values": [7]}]}])
    child.restart()
    with writer.live():
        parent.start()
        wait_complete(parent, child)
        assert len(parent.export(["short_lived"])) == 4
    wait_for_copy(parent, child, merged(writer.confirmed, child.export(["described"])))
    (chart,) = parent.admin.list("charts", match=["described"])
    assert {field: getattr(chart, field) for field in described} | {
        "type": enum_name(chart, "type")} == described


@pytest.mark.parametrize("link", ["up", "down"])
@pytest.mark.parametrize("ending", [0, HOUR], ids=["fresh", "old"])
def test_samples_and_dimensions_are_written_into_a_replicated_range(cluster, child, writer, link,
                                                                    ending):
    times = past(200, ending, step=100)
    writer.write(times[1::2])
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    late_writes = [(times[50:100:2], range(4)), (times[:1], range(2)), (times[1::2], range(4, 70))]
    for late, dimensions in late_writes:
        if link == "down":
            parent.kill()
        writer.write(late[::-1], dimensions=dimensions)
        if link == "down":
            child.restart(signal.SIGKILL)
            parent.start()
        wait_for_copy(parent, child, writer.confirmed)


@pytest.mark.parametrize("side", ["child", "parent"])
@pytest.mark.parametrize("fate", ["wiped", "restored"])
def test_a_data_directory_is_wiped_or_restored(cluster, child, writer, side, fate):
    times = past(400)
    parent = cluster.parent(child)
    victim = child if side == "child" else parent
    backup = cluster.directory / "backup"
    writer.write(times[:100])
    wait_for_copy(parent, child, writer.confirmed)
    victim.admin("Backup", directory=str(backup))
    for first in range(200, 300, 10):
        writer.write(times[first:first + 10], ["load", "before"])
    wait_for_copy(parent, child, writer.confirmed)

    parent.stop()
    child.stop()
    victim.replace_data(backup if fate == "restored" else None)
    child.start()
    # New data under the revisions, chart ids and times that the parent has seen before.
    writer.write(times[200:300], ["after", "load"], range(2, 6))
    writer.write([*times[100:200], *times[300:]], ["before"])
    parent.start()
    wait_complete(parent, child)
    assert_same(parent.export(), writer.confirmed)
    assert parent.admin("Verify", child=child.name).identical
    assert ("the source has lost data that it once had" in parent.log()) == (side == "child")


@pytest.mark.parametrize("fate, reason", [("wiped", "SOURCE_WIPED"),
                                          ("restored", "SOURCE_RESTORED")])
def test_what_was_pending_is_lost_with_the_childs_directory_until_it_returns(cluster, child, writer,
                                                                             fate, reason):
    times = past(200)
    writer.write(times[:100])
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    backup = cluster.directory / "backup"
    child.admin("Backup", directory=str(backup))
    parent.admin("Pause", child=child.name)
    writer.write(times[100:])
    wait_until(lambda: kinds_of_gaps(parent), "the announcement")

    child.stop()
    whole = shutil.copytree(child.data_dir, cluster.directory / "whole")
    child.replace_data(backup if fate == "restored" else None)
    child.start()
    wait_until(lambda: kinds_of_gaps(parent) == {("LOST", reason)}, "the loss")
    parent.admin("Resume", child=child.name)
    wait_for_copy(parent, child, between(writer.confirmed, last=times[99]))
    assert parent.replication("lost_ranges_total") >= 1
    parent.restart(signal.SIGKILL)
    assert kinds_of_gaps(parent) == {("LOST", reason)}

    child.stop()
    child.replace_data(whole)
    child.start()
    if fate == "wiped":
        wait_until(lambda: parent.replication("duplicate_name"), "the former store's refusal")
        parent.admin("Resync", child=child.name)
    wait_for_copy(parent, child, writer.confirmed)
    # Nothing shows that the directory which has come back has all that the lost one had.
    assert kinds_of_gaps(parent) == {("LOST", reason)}
    parent.admin("CloseGaps", child=child.name)
    assert not kinds_of_gaps(parent)


def test_the_parents_disk_is_slow_for_ten_time_outs(cluster, child, writer):
    writer.write(past(3000), chart_names(20), range(10))
    relay = cluster.relay(child)
    relay.go_down()
    parent = cluster.parent(relay, start=False, max_backfill_rate="100KiB")
    disk = FaultyDisk(parent)
    parent.start()
    relay.come_up()
    wait_until(lambda: parent.replication("samples_total"), "the first batch")
    calls = len(relay.call_times)
    held = count(parent.export())

    disk.delay_syncs(SILENCE_TIMEOUT_SECONDS + 3)
    with writer.live(interval=0.5):
        holds_for(lambda: child.replication("connected") == 1
                  and parent.request("GET", "/healthz").status == 200,
                  "the link stays up", 10 * SILENCE_TIMEOUT_SECONDS)
    assert len(relay.call_times) == calls
    parent.kill()

    disk.delay_syncs(0)
    parent.start(child=[])
    assert count(parent.export(['{__name__=~"chart_.*"}'])) > held
    parent.restart(child=[child.address], max_backfill_rate=0)
    wait_for_copy(parent, child, writer.confirmed)


def test_100_children_return_at_once(cluster, figure):
    writers = start_children(cluster, 100, rows=1, charts=["before"])
    children = [writer.child for writer in writers]
    parent = cluster.parent(*children)
    wait_until(lambda: len(parent.export_all()) == len(children), "the first copy")
    parent.kill()
    for writer in writers:
        writer.write(past(1000), chart_names(5))
    parent.start()
    began = time.monotonic()
    answers = []

    def is_done():
        asked = time.monotonic()
        entries = parent.status().children
        answers.append(time.monotonic() - asked)
        return sum(entry.completion == 1 for entry in entries) == len(children)

    wait_until(is_done, "every child", timeout=120)
    peak = parent.proc_status("VmHWM") / 1024
    figure(f"done in {time.monotonic() - began:.1f} s, {peak:.0f} MiB at the peak, "
           f"GetStatus in {max(answers):.2f} s at most")
    assert peak < 256 and max(answers) < 10
    copies = parent.export_all()
    for writer in writers:
        assert_same(copies[writer.child.name], writer.confirmed)
