"""Clones, copied directories and wrong clocks."""

import pytest

from harness.cluster import wait_complete, wait_connected, wait_for_copy
from harness.faults import FakeClock
from harness.samples import assert_same, count, without
from harness.timing import DAY, HOUR, MINUTE, holds_for, now, past, wait_until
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
    assert "--name" in complaints(twin) and "--name" in child.log()
    wait_for_copy(parent, child, writer.confirmed)

    twin.restart(name="drill")
    wait_for_copy(twin, child, writer.confirmed)
    assert parent.replication("disconnects_total") == 0


def test_a_copied_data_directory_starts_under_a_new_name(cluster, child, writer):
    writer.write(past(10))
    copy = cluster.child("other", start=False)
    child.admin("Backup", directory=str(copy.data_dir))
    copy.start()
    assert copy.status().store.id != child.status().store.id
    own = Writer(copy, seed=1)
    own.write(past(10))
    assert copy.export_all() == {"edge": writer.confirmed, "other": own.confirmed}

    parent = cluster.parent(child, copy)
    wait_for_copy(parent, copy, own.confirmed)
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
