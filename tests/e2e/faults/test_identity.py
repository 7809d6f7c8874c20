"""Clones, copied directories and wrong clocks."""

import os
import signal
import time

import pytest

from harness.cluster import wait_complete, wait_connected, wait_for_copy
from harness.faults import FakeClock
from harness.samples import assert_same, count, from_bits, without
from harness.timing import DAY, HOUR, MINUTE, holds_for, now, past, timestamp, wait_until
from harness.writer import Writer


def complaints(service):
    status = service.status()
    return " ".join([*(entry.fault for entry in status.children),
                     *(target.last_error for target in status.targets)])


@pytest.mark.parametrize("directory", ["copied", "fresh"])
def test_two_running_children_have_one_name(cluster, child, writer, directory):
    writer.write(past(10))
    clone = cluster.child(child.name, start=False)
    if directory == "copied":
        child.admin("Backup", directory=str(clone.data_dir))
    relay = cluster.relay(child)
    parent = cluster.parent(relay, clone)
    wait_for_copy(parent, child, writer.confirmed)
    clone.start()

    with writer.live(), Writer(clone, seed=1).live(["live", "cloned"]):
        wait_until(lambda: "duplicate name" in complaints(parent), "the refusal")
        for report in (complaints(parent), parent.log()):
            assert all(word in report for word in (relay.address, clone.address, "--name"))
        assert parent.replication("disconnects_total") == 0

        relay.go_down()
        wait_connected(parent, child, False)
        holds_for(lambda: parent.replication("connected") == 0, "the clone stays out", seconds=5)
        relay.come_up()
    wait_for_copy(parent, child, writer.confirmed)


def test_a_parents_backup_is_started_beside_it(cluster, child, writer):
    parent = cluster.parent(child)
    wait_complete(parent, child)
    twin = cluster.parent(child, start=False)
    parent.admin("Backup", directory=str(twin.data_dir))
    twin.start()
    with writer.live():
        wait_until(lambda: "duplicate name" in complaints(twin), "the refusal")
    assert "--name" in complaints(twin)
    wait_until(lambda: "--name" in child.log(), "the child to log the refusal")
    wait_for_copy(parent, child, writer.confirmed)

    twin.restart(name="drill")
    wait_for_copy(twin, child, writer.confirmed)
    assert parent.replication("disconnects_total") == 0


def test_a_copied_data_directory_starts_under_a_new_name(cluster, child, writer):
    writer.write(past(10))
    copy = cluster.child("other", start=False)
    child.admin("Backup", directory=str(copy.data_dir))
    copy.start()
    own = Writer(copy, seed=1)
    own.write(past(10))
    assert copy.export_all() == {"edge": writer.confirmed, "other": own.confirmed}

    parent = cluster.parent(child, copy)
    wait_for_copy(parent, copy, own.confirmed)
    writer.write([now()])
    wait_for_copy(parent, child, writer.confirmed)

    # The copy has samples under the original's name, and must not take its place.
    child.stop()
    copy.restart()
    wait_for_copy(parent, copy, own.confirmed)
    child.start()
    writer.write([now()])
    wait_for_copy(parent, child, writer.confirmed)
    assert "duplicate" not in complaints(parent)


@pytest.mark.parametrize("dialler", ["parent", "child"])
def test_what_a_renamed_child_had_collected_arrives_under_the_old_name(cluster, dialler):
    child = cluster.child(start=False)
    parent = cluster.parent(*[child] * (dialler == "parent"))
    child.start(parent=parent.address if dialler == "child" else None)
    old = Writer(child)
    old.write(past(250, ending=HOUR))
    wait_for_copy(parent, child, old.confirmed)
    parent.stop()
    old.write(past(875))
    child.restart(name="renamed")
    new = Writer(child)
    new.write([now()])
    parent.start()

    wait_until(lambda: parent.export_all() == {"edge": old.confirmed, "renamed": new.confirmed},
               "the samples of both names")
    assert not parent.admin.list("gaps")
    assert parent.replication("samples_total", child="edge", path="backfill") == 875 * 4
    former = next(entry for entry in parent.status().children if entry.child == "edge")
    assert not former.connected and 'now runs as "renamed"' in former.fault
    assert child.replication("connected", child="") == 1


@pytest.mark.parametrize("directory", ["copied", "fresh"])
def test_two_machines_with_one_name_are_online_in_turns(cluster, directory):
    first = cluster.child("raspberrypi")
    second = cluster.child("raspberrypi", start=False)
    if directory == "copied":
        first.stop()
        second.replace_data(first.data_dir)
        first.start()
    parent = cluster.parent(first, second)
    times = past(3)

    def take_turn(child, when, value):
        child.ingest("Write", charts=[{"name": "temperature",
                                       "rows": [{"time": timestamp(when), "values": [value]}]}])

    def readings():
        return list(map(from_bits, parent.export().get("temperature", {}).values()))

    take_turn(first, times[0], 4)
    wait_until(lambda: readings() == [4], "the first machine's sample")
    first.stop()
    second.start()
    take_turn(second, times[1], 30)
    wait_until(lambda: readings() == [4, 30], "the second machine's sample")
    second.stop()
    parent.restart()
    first.start()
    take_turn(first, times[2], 4)

    wait_until(lambda: parent.replication("duplicate_name") == 1, "the refusal")
    assert readings() == [4, 30] and "--name" in complaints(parent)
    parent.admin("Resync", child="raspberrypi")
    wait_until(lambda: readings() == [4, 30, 4], "the operator's choice to hold")


def test_a_clone_does_not_win_while_the_parent_is_stalled(cluster, child, writer):
    writer.write(past(10))
    clone = cluster.child(child.name)
    Writer(clone, seed=1).write(past(10), ["cloned"])
    relay, other = cluster.relay(child), cluster.relay(clone)
    other.go_down()
    parent = cluster.parent(relay, other)
    wait_for_copy(parent, child, writer.confirmed)

    # The clone answers its probe at once. The parent is stopped before the child's answer comes.
    relay.delay_seconds = 0.7
    other.come_up()
    wait_until(lambda: parent.log().count("connected") >= 2, "the clone's hello")
    time.sleep(0.3)
    os.kill(parent.pid, signal.SIGSTOP)
    time.sleep(4)
    os.kill(parent.pid, signal.SIGCONT)

    wait_until(lambda: "duplicate name" in complaints(parent), "the refusal")
    assert parent.replication("disconnects_total", reason="replaced") == 0
    wait_for_copy(parent, child, writer.confirmed)


def test_a_parent_is_pointed_at_itself(cluster, child, writer):
    writer.write(past(10))
    parent = cluster.parent(start=False)
    parent.start(child=[parent.address, child.address])
    wait_until(lambda: "hub is pointed at itself" in complaints(parent), "the refusal")
    assert "hub is pointed at itself" in parent.log()
    wait_for_copy(parent, child, writer.confirmed)
    assert [entry.name for entry in parent.admin.list("children")] == [child.name]


@pytest.mark.parametrize("offset", [HOUR, -HOUR], ids=["ahead", "behind"])
def test_the_childs_clock_is_an_hour_off(cluster, child, writer, offset):
    wrong = cluster.child("wrong", start=False)
    FakeClock(wrong, offset)
    wrong.start()
    skewed = Writer(wrong)
    skewed.write(past(100, ending=2 * MINUTE - offset))
    parent = cluster.parent(child, wrong)
    wait_for_copy(parent, wrong, skewed.confirmed)
    wait_complete(parent, child)

    for one, skew in ((skewed, offset), (writer, 0)):
        name = one.child.name
        one.write([now() + skew])
        wait_for_copy(parent, one.child, one.confirmed)
        assert parent.replication("samples_total", child=name, path="live") == 4
        assert abs(parent.replication("clock_skew_seconds", child=name) - skew / 1000) < 5
        lag = wait_until(lambda: one.child.replication("downstream_lag_seconds"), "the lag")
        assert 0 < lag < 5


def test_the_clock_steps_back_an_hour_forward_a_year_and_back(cluster):
    child = cluster.child(start=False, host_metrics="on", interval="100ms")
    clock = FakeClock(child)
    child.start()
    Writer(child).write(past(100, step=HOUR))
    parent = cluster.parent(child)
    kept = {}

    for offset in (0, -HOUR, 365 * DAY, 0):
        clock.set(offset)
        window = {"start": (now() + offset) / 1000, "end": (now() + offset + MINUTE) / 1000}
        wait_until(lambda: count(child.export(["node_load1"], **window)) > 25,
                   f"collection at an offset of {offset} ms")
        held = child.export()
        assert_same(without(kept, held), {})
        kept = held

    child.restart(host_metrics="off")
    assert_same(without(kept, child.export()), {})
    wait_for_copy(parent, child, child.export())


def test_the_parents_clock_steps_likewise(cluster, child, writer):
    writer.write(past(100, step=HOUR))
    parent = cluster.parent(child, start=False)
    clock = FakeClock(parent)
    parent.start()
    wait_for_copy(parent, child, writer.confirmed)
    for offset in (-HOUR, 365 * DAY, 0):
        clock.set(offset)
        with writer.live():
            holds_for(lambda: len(parent.export(["load"])['load{d="0"}']) == 100,
                      f"the history stays at an offset of {offset} ms", seconds=2)
        wait_for_copy(parent, child, writer.confirmed)
    assert not parent.admin.list("gaps")
