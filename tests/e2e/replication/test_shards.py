"""--shard and --copies."""

import itertools

import pytest

from harness.cluster import wait_complete, wait_for_copy
from harness.replication.fleet import faults, start_children, warnings
from harness.replication.gaps import kinds_of_gaps
from harness.replication.shards import copies_for, owners, wait_to_hold
from harness.timing import holds_for, now, past, wait_until
from harness.writer import Writer


def test_three_shards_with_two_copies_survive_a_wipe_and_a_fourth(cluster, tmp_path, figure):
    writers = start_children(cluster, 30)
    listing = tmp_path / "children"
    listing.write_text("".join(f"{writer.child.address}\n" for writer in writers))
    parents = [cluster.parent(name=f"hub-{index}", start=False, children_file=listing, copies=2)
               for index in range(4)]

    def collect():
        for writer in writers:
            writer.write([now()])

    for parent in parents[:3]:
        parent.start(shard=f"{parent.name}/3")
    for index, parent in enumerate(parents[:3]):
        wait_to_hold(parent, copies_for(index, 3, writers, 2))

    parents[1].kill()
    parents[1].replace_data(None)
    collect()
    parents[1].start()
    before = [copies_for(index, 3, writers, 2) for index in range(4)]
    for parent, expected in zip(parents[:3], before):
        wait_to_hold(parent, expected)

    for parent in parents[:3]:
        parent.restart(shard=f"{parent.name}/4")
    collect()
    parents[3].start(shard="3/4")
    after = [copies_for(index, 4, writers, 2) for index in range(4)]
    for parent, old, new in zip(parents, before, after):
        wait_to_hold(parent, old | new)
        assert {entry.child for entry in parent.status().children
                if entry.other_shard} == old.keys() - new.keys()
    assert not faults(*parents)
    for writer in writers:
        expected = {f"hub-{index}" for index in owners(writer.child.name, 4, 2)}
        wait_until(lambda: {labels["parent"] for labels in writer.child.metrics().labels(
            "gapless_replication_connected")} == expected, "the child to know its two parents")
    assert 0 < len(after[3]) == sum(len(old.keys() - new.keys()) for old, new in zip(before, after))
    figure(f"children by shard: {[len(one) for one in before[:3]]}, then {list(map(len, after))}")


@pytest.mark.parametrize("caller", ["parent", "child"])
def test_a_child_of_another_shard_is_no_fault_and_keeps_nothing_for_it(cluster, caller):
    child, parent = cluster.child(start=False, retention="2s"), cluster.parent(start=False)
    relay = cluster.relay(child if caller == "parent" else parent)
    child.start(parent=relay.address if caller == "child" else None)
    parent.start(child=relay.address if caller == "parent" else None)
    writer = Writer(child)
    wait_complete(parent, child)
    writer.write([now()])
    wait_for_copy(parent, child, writer.confirmed)
    held = parent.export()

    parent.stop()
    writer.write([now()])
    (owner,) = owners(child.name, 2)
    parent.start(shard=f"{1 - owner}/2")
    wait_until(lambda: [one.other_shard for one in child.status().parents] == [True], "the refusal")
    calls, logs = len(relay.call_times), (parent.log(), child.log())
    wait_until(lambda: not child.export(), "what the parent lacks to expire")
    holds_for(lambda: len(relay.call_times) == calls, "nobody dials again", seconds=2)
    assert (parent.log(), child.log()) == logs

    assert parent.export() == held
    status = parent.status()
    assert (status.shard, status.copies) == (f"{1 - owner}/2", 1)
    assert [(one.child, one.other_shard) for one in status.children] == [(child.name, True)]
    assert not faults(parent) and not warnings(parent)
    assert not child.status().parents[0].fault
    of_parent = {"gapless_replication_other_shard": 1, "gapless_replication_retired": 0}
    for service, expected in ((parent, of_parent), (child, {})):
        assert {labels["__name__"]: value for labels, value in service.metrics().series
                if "replication" in labels["__name__"]} == expected


def test_shards_share_the_children_of_a_parent_below(cluster):
    writers = start_children(cluster, 5)
    middle = cluster.parent(*(writer.child for writer in writers), name="middle")
    tops = [cluster.parent(middle, name=f"top-{index}", shard=f"{index}/2") for index in range(2)]
    for index, top in enumerate(tops):
        expected = copies_for(index, 2, writers)
        assert expected
        wait_to_hold(top, expected)
        assert {labels["child"] for labels in middle.metrics().labels(
            "gapless_replication_connected") if labels.get("parent") == top.name} == set(expected)
    assert not faults(middle, *tops)
    assert not warnings(middle) + warnings(tops[0]) + warnings(tops[1])


def test_a_parent_above_follows_a_child_to_its_new_shard(cluster):
    name = next(name for index in itertools.count() if owners(name := f"edge-{index}", 2) == [1])
    writer = Writer(cluster.child(name))
    writer.write(past(20))
    old, new = (cluster.parent(writer.child, name=f"hub-{index}", start=False) for index in (0, 1))
    top = cluster.parent(old, new, name="top")
    old.start()
    wait_for_copy(top, writer.child, writer.confirmed)

    old.restart(shard="0/2")
    wait_until(lambda: [one.connected for one in old.status().parents] == [True], "the old way")
    writer.write([now()])
    new.start(shard="1/2")
    wait_for_copy(top, writer.child, writer.confirmed)
    assert not kinds_of_gaps(top) and not faults(top)
    wait_until(lambda: [one.standby for one in old.status().parents] == [True], "the standby")
