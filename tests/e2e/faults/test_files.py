"""A data file is damaged, unreadable or missing."""

import contextlib
import shutil

import pytest

from harness.cluster import wait_complete, wait_for_copy
from harness.faults import FaultyDisk
from harness.replication.gaps import assert_gaps_cover, kinds_of_gaps, span_of
from harness.rpc import RpcError
from harness.samples import assert_same, count, merged, without
from harness.timing import DAY, HOUR, now, past, wait_until
from harness.writer import Writer, chart_names

KINDS = ["blocks", "state", "manifest", "log"]


def file_of(service, kind):
    def by_size(pattern):
        return sorted(service.data_dir.glob(f"tables/{pattern}"), key=lambda it: it.stat().st_size)

    if kind == "log":
        # An older one may be left over from a flush, and of no use any more.
        return max(log for log in by_size("*.log") if log.stat().st_size)
    # The block table's file is the largest, and the state table's the smallest.
    return by_size("MANIFEST-*" if kind == "manifest" else "*.sst")[0 if kind == "state" else -1]


def damage(service, kind="blocks"):
    """Flips some bytes amid a file of a stopped service."""
    path = file_of(service, kind)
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


def is_archived(service, name):
    return bool(list(service.data_dir.glob(f"damaged/**/{name}")))


def end_and_damage(service, kind):
    # A clean stop empties the log.
    service.kill() if kind == "log" else service.stop()
    return damage(service, kind)


@pytest.mark.parametrize("kind", KINDS)
def test_a_parent_fetches_again_what_was_damaged(cluster, child, writer, kind):
    writer.write(past(2000), chart_names(20))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    name = end_and_damage(parent, kind)
    parent.start()

    read_until_reported(parent)
    wait_for_copy(parent, child, writer.confirmed)
    assert is_archived(parent, name)
    parent.restart()
    wait_for_copy(parent, child, writer.confirmed)
    # Of charts whose names were lost, it cannot tell whether all have come back.
    assert not [gap for gap in parent.admin.list("gaps") if gap.chart or kind != "state"]
    assert parent.admin("Verify", child=child.name).identical


@pytest.mark.parametrize("kind", KINDS)
def test_what_a_child_lost_to_damage_is_listed_on_its_parent(cluster, child, writer, kind):
    writer.write(past(2000), chart_names(20))
    writer.write(past(100, ending=DAY), ["imported_late"])
    name = end_and_damage(child, kind)
    child.start()
    parent = cluster.parent(child)
    wait_complete(parent, child)

    store = child.status().store
    assert store.last_repair and not store.fault
    assert is_archived(child, name)
    copy = parent.export()
    lost = without(writer.confirmed, copy)
    assert not without(copy, writer.confirmed)
    assert bool(lost) == (kind != "manifest")
    assert kind != "blocks" or count(lost) < count(copy)
    assert kinds_of_gaps(parent) == ({("LOST", "DAMAGED_AT_SOURCE")} if lost else set())
    # Only a loss of log records cannot be placed in time.
    undated = [gap for gap in parent.admin.list("gaps") if span_of(gap)[0] <= now() - DAY - HOUR]
    assert not [gap for gap in undated if gap.chart or kind not in ("log", "state")]
    assert kind != "log" or any(span_of(gap)[0] < now() - 15 * DAY for gap in undated)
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


def test_a_refilled_loss_stays_listed_until_the_operator_closes_it(cluster, child, writer):
    writer.write(past(2000), chart_names(20))
    end_and_damage(child, "blocks")
    child.start()
    parent = cluster.parent(child)
    wait_complete(parent, child)
    assert kinds_of_gaps(parent)

    child.import_samples(without(writer.confirmed, parent.export()))
    wait_for_copy(parent, child, writer.confirmed)
    assert kinds_of_gaps(child) == {("LOST", "DAMAGED")}
    assert kinds_of_gaps(parent) == {("LOST", "DAMAGED_AT_SOURCE")}

    child.admin("CloseGaps", child=child.name, match=["no_such_chart"])
    assert kinds_of_gaps(child)
    child.admin("CloseGaps", child=child.name)
    wait_until(lambda: not kinds_of_gaps(parent), "the parent to hear that the span is whole")
    wait_complete(parent, child)
    assert not kinds_of_gaps(child) and not kinds_of_gaps(parent)


@pytest.mark.parametrize("volume", ["roomy", "full"])
@pytest.mark.parametrize("fault", ["checksum", "sector"])
def test_one_bad_block_is_set_aside_while_all_else_flows(cluster, child, writer, fault, volume):
    writer.write(past(2000), chart_names(20))
    child.stop()
    disk = FaultyDisk(child)
    if fault == "checksum":
        damage(child)
    else:
        disk.spoil(file_of(child, "blocks"), file_of(child, "blocks").stat().st_size // 2)
    child.start()
    run = child.status().store.run_id
    if volume == "full":
        disk.fill()
    parent = cluster.parent(child)
    wait_complete(parent, child)

    copy = parent.export()
    lost = without(writer.confirmed, copy)
    # A block of the file has at most two charts' blocks.
    assert 0 < count(lost) <= 2 * 2000 * 4 and not without(copy, writer.confirmed)
    for service in (child, parent):
        assert_gaps_cover(service, lost)
        assert len({gap.chart for gap in service.admin.list("gaps")}) == len({
            series.partition("{")[0] for series in lost})
    store = child.status().store
    assert "set aside" in store.last_repair and store.run_id == run
    assert not list(child.data_dir.glob("damaged/*/tables"))

    if volume == "full":
        disk.free()
        wait_until(lambda: not child.status().store.fault, "the store to take writes")
    child.restart()
    assert_gaps_cover(child, lost)
    later = Writer(child)
    later.write([now()], chart_names(20))
    wait_for_copy(parent, child, merged(copy, later.confirmed))


def declare_unknown_format(path):
    """RocksDB answers that it does not support the file. The version precedes the magic number."""
    data = bytearray(path.read_bytes())
    data[-12] = 99
    path.write_bytes(data)


@pytest.mark.parametrize("role", ["child", "parent"])
@pytest.mark.parametrize("kind, harm", [("state", "missing"), ("state", "unsupported"),
                                        ("blocks", "missing"), ("log", "missing")])
def test_putting_a_file_back_restores_all(cluster, child, writer, role, kind, harm):
    writer.write(past(2000), chart_names(20))
    service = child
    if role == "parent":
        service = cluster.parent(child)
        wait_for_copy(service, child, writer.confirmed)
        child.stop()
    service.kill() if kind == "log" else service.stop()
    path = file_of(service, kind)
    original = path.read_bytes()
    path.unlink() if harm == "missing" else declare_unknown_format(path)

    service.start()
    assert service.status().store.last_repair and without(writer.confirmed, service.export())
    if role == "child":
        writer.write([now()], chart_names(21))
    service.stop()
    path.write_bytes(original)
    service.start()

    wait_until(lambda: "were merged" in service.log(), "the merge")
    assert_same(service.export(), writer.confirmed)
    assert not kinds_of_gaps(service, state="GAP_STATE_LOST")
    assert not list(service.data_dir.glob("damaged/*"))


def test_tables_that_are_put_in_the_place_of_salvaged_ones_stay(cluster, child, writer):
    writer.write(past(2000), chart_names(20))
    backup = cluster.directory / "backup"
    child.admin("Backup", directory=str(backup))
    end_and_damage(child, "state")
    child.start()
    assert child.status().store.last_repair
    child.stop()

    shutil.rmtree(child.data_dir / "tables")
    shutil.copytree(backup / "tables", child.data_dir / "tables")
    child.start()
    assert_same(child.export(), writer.confirmed)
    assert not child.status().store.last_repair


def test_a_merge_brings_back_what_was_pending_as_pending(cluster, child, writer):
    parent = cluster.parent(child)
    wait_complete(parent, child)
    parent.admin("Pause", child=child.name)
    writer.write(past(100), chart_names(3))
    wait_until(lambda: len(parent.admin.list("gaps")) == 3, "the backlog")
    pending = parent.admin.list("gaps")
    child.stop()
    parent.stop()
    files = {path: path.read_bytes() for path in parent.data_dir.glob("tables/*.sst")}
    max(files, key=lambda path: len(files[path])).unlink()

    parent.start()
    assert parent.admin.list("gaps") != pending
    for path, original in files.items():
        path.write_bytes(original)
    wait_until(lambda: "were merged" in parent.log(), "the merge")
    assert parent.admin.list("gaps") == pending
