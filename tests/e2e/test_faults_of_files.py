"""Bytes in a data file are damaged."""

import contextlib

import pytest

from harness.cluster import wait_complete, wait_for_copy
from harness.rpc import RpcError
from harness.samples import assert_same, count, merged, without
from harness.timing import DAY, HOUR, now, past, wait_until
from harness.writer import Writer, chart_names

from gaps import assert_gaps_cover, kinds_of_gaps, span_of

# The block table's file is the largest, and the state table's the smallest.
FILES = {"blocks": ("*.sst", max), "state": ("*.sst", min), "manifest": ("MANIFEST-*", max),
         "log": ("*.log", max)}


def damage(service, kind="blocks"):
    """Flips some bytes amid a file of a stopped service."""
    pattern, choose = FILES[kind]
    path = choose(service.data_dir.rglob(pattern), key=lambda path: path.stat().st_size)
    data = bytearray(path.read_bytes())
    middle = len(data.rstrip(b"\0")) // 2
    for at in range(middle, middle + 16):
        data[at] ^= 0x55
    path.write_bytes(data)
    return path.name


def read_until_reported(service):
    def is_reported():
        # The read that meets the damage may fail, but it never gives a wrong value.
        with contextlib.suppress(RpcError):
            list(service.admin.pages("Query"))
        return service.status().store.last_repair

    wait_until(is_reported, "the damage to be reported")


def end_and_damage(service, kind):
    # A clean stop empties the log.
    service.kill() if kind == "log" else service.stop()
    return damage(service, kind)


@pytest.mark.parametrize("kind", FILES)
def test_a_parent_fetches_again_what_was_damaged(cluster, child, writer, kind):
    writer.write(past(2000), chart_names(20))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    name = end_and_damage(parent, kind)
    parent.start()

    read_until_reported(parent)
    wait_for_copy(parent, child, writer.confirmed)
    assert (parent.data_dir / "damaged" / name).exists()
    parent.restart()
    wait_for_copy(parent, child, writer.confirmed)
    # Of charts whose names were lost, it cannot tell whether all have come back.
    assert not [gap for gap in parent.admin.list("gaps") if gap.chart or kind != "state"]
    assert parent.admin("Verify", child=child.name).identical


@pytest.mark.parametrize("kind", FILES)
def test_what_a_child_lost_to_damage_is_listed_on_its_parent(cluster, child, writer, kind):
    writer.write(past(2000), chart_names(20))
    writer.write(past(100, ending=DAY), ["imported_late"])
    name = end_and_damage(child, kind)
    child.start()
    parent = cluster.parent(child)
    wait_complete(parent, child)

    store = child.status().store
    assert store.last_repair and not store.fault
    assert (child.data_dir / "damaged" / name).exists()
    copy = parent.export()
    lost = without(writer.confirmed, copy)
    assert not without(copy, writer.confirmed)
    assert bool(lost) == (kind != "manifest")
    assert kind != "blocks" or count(lost) < count(copy)
    assert kinds_of_gaps(parent) == ({("LOST", "DAMAGED_AT_SOURCE")} if lost else set())
    assert all(span_of(gap)[0] > now() - DAY - HOUR for gap in parent.admin.list("gaps"))
    assert_gaps_cover(parent, lost)

    child.restart()
    assert_same(child.export(), copy)
    later = Writer(child)
    later.write([now()], chart_names(21))
    wait_for_copy(parent, child, merged(copy, later.confirmed))


def test_a_childs_damaged_blocks_are_no_loss_to_a_parent_that_has_them(cluster, child, writer):
    writer.write(past(2000), chart_names(20))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    end_and_damage(child, "blocks")
    child.start()
    read_until_reported(child)
    writer.write([now()])

    wait_for_copy(parent, child, writer.confirmed)
    assert kinds_of_gaps(child) == {("LOST", "DAMAGED")}
    assert not kinds_of_gaps(parent) and not parent.replication("lost_ranges_total")
    response = parent.admin("Verify", child=child.name)
    assert response.identical and response.extra > 0


def test_an_import_of_what_was_lost_clears_the_gap_on_both_sides(cluster, child, writer):
    writer.write(past(2000), chart_names(20))
    end_and_damage(child, "blocks")
    child.start()
    parent = cluster.parent(child)
    wait_complete(parent, child)
    assert kinds_of_gaps(parent)

    for series, points in without(writer.confirmed, parent.export()).items():
        assert kinds_of_gaps(child)
        child.import_samples({series: points})
    wait_for_copy(parent, child, writer.confirmed)
    assert not kinds_of_gaps(child) and not kinds_of_gaps(parent)
