"""A typo in a limit, or a backup that is opened to look at it, destroys nothing."""

import hashlib

import pytest

from harness.cluster import wait_for_copy
from harness.failed_start import refusal
from harness.rpc import RpcError
from harness.samples import assert_same, between, count, without
from harness.timing import DAY, HOUR, MINUTE, holds_for, millis, now, past, wait_until
from harness.writer import Writer, chart_names

MIB = 1 << 20


def parent_with_history(cluster, days, **flags):
    """Returns the parent, whose child is gone, and its samples."""
    child = cluster.child(retention="0")
    writer = Writer(child)
    writer.write(past(days * 48, step=30 * MINUTE))
    parent = cluster.parent(child, **flags)
    wait_for_copy(parent, child, writer.confirmed)
    child.stop()
    return parent, writer.confirmed


def stays_whole(service, samples):
    # Housekeeping runs at the start, and then each second.
    holds_for(lambda: count(service.export()) == count(samples), "every sample stays", seconds=2.5)
    assert_same(service.export(), samples)


def test_a_lowered_retention_waits_and_says_what_will_go(cluster):
    parent, samples = parent_with_history(cluster, 80, retention="90d")
    parent.restart(retention="90m")
    stays_whole(parent, samples)

    doomed = count(between(samples, last=now() - 90 * MINUTE))
    removal = parent.status().store.pending_removal
    assert removal.samples == pytest.approx(doomed, rel=0.01)
    assert millis(removal.due) == pytest.approx(now() + 3 * DAY, abs=MINUTE)
    assert f"about {removal.samples} samples" in parent.log() and "after 72h" in parent.log()
    metrics = parent.metrics()
    assert metrics.get("gapless_store_pending_removal_samples") == removal.samples
    assert metrics.get("gapless_store_pending_removal_seconds") == pytest.approx(72 * 3600, abs=60)

    parent.restart(retention="90d")
    assert not parent.status().store.HasField("pending_removal")
    assert parent.admin("Purge").removed_samples == 0
    assert_same(parent.export(), samples)


def test_purge_removes_at_once_what_a_lowered_retention_is_waiting_to(cluster):
    parent, samples = parent_with_history(cluster, 80)
    parent.restart(retention="10d")
    removed = parent.admin("Purge").removed_samples

    held = parent.export()
    assert removed == count(samples) - count(held)
    assert not without(between(samples, first=now() - 10 * DAY), held)
    assert not count(between(held, last=now() - 10 * DAY - 2 * HOUR - MINUTE))
    parent.restart()
    assert not parent.status().store.HasField("pending_removal")


def test_a_parent_gives_up_no_backlog_for_a_retention_that_waits(cluster, child, writer):
    parent = cluster.parent(child)
    parent.stop()
    writer.write(past(48, step=HOUR))
    parent.start(retention="90m")
    wait_for_copy(parent, child, writer.confirmed)
    assert not parent.admin.list("gaps")


def test_a_backup_keeps_its_limits_when_it_is_opened_without_flags(cluster):
    parent, samples = parent_with_history(cluster, 400, retention="1100d", max_disk="5GiB")
    opened = cluster.parent(start=False)
    parent.admin("Backup", directory=str(opened.data_dir))
    opened.start()

    stays_whole(opened, samples)
    store = opened.status().store
    assert (millis(store.retention), store.max_disk_bytes) == (1100 * DAY, 5 << 30)
    assert not store.HasField("pending_removal")


def test_a_lowered_cap_holds_at_the_size_that_the_store_had(cluster, child, writer):
    writer.write(past(10_000), chart_names(20), range(16))
    child.stop()
    size = child.disk_bytes()
    assert size > 16 * MIB
    child.start(max_disk="16MiB")

    holds_for(lambda: child.metrics().get("gapless_store_removed_samples_total") == 0,
              "every sample stays", seconds=2.5)
    assert size < child.metrics().get("gapless_store_max_disk_bytes") < size + 10 * MIB
    assert child.status().store.pending_removal.bytes == pytest.approx(size - 7 * MIB, rel=0.1)
    assert child.admin("Purge").removed_samples > 0
    assert child.disk_bytes() < 16 * MIB


def contents(directory):
    return {path: (path.stat().st_mtime_ns,
                   path.is_file() and hashlib.sha1(path.read_bytes()).digest())
            for path in directory.rglob("*")}


@pytest.mark.parametrize("name", ["edge", "laptop"])
def test_read_only_serves_a_childs_backup_and_changes_no_byte(cluster, child, writer, name):
    writer.write(past(100, step=HOUR))
    parent = cluster.parent()
    viewer = cluster.child(name, start=False, host_metrics="on", interval="50ms", retention="1h",
                           parent=parent.address)
    child.admin("Backup", directory=str(viewer.data_dir))
    before = contents(viewer.data_dir)
    viewer.start(read_only=True)

    stays_whole(viewer, writer.confirmed)
    assert viewer.export_all().keys() == {"edge"}
    store = viewer.status().store
    assert store.read_only and not store.fault
    for call in (lambda: Writer(viewer).write([now()]), lambda: viewer.admin("Purge"),
                 lambda: viewer.admin("CloseGaps", child="edge")):
        with pytest.raises(RpcError, match="--read-only"):
            call()
    assert not parent.admin.list("children")
    viewer.stop()
    assert contents(viewer.data_dir) == before


def test_read_only_serves_a_killed_parents_directory(cluster):
    parent, samples = parent_with_history(cluster, 3)
    parent.kill()
    before = contents(parent.data_dir)
    parent.start(read_only=True, forward=f"http://{parent.http_address}/nowhere")
    stays_whole(parent, samples)
    parent.stop()
    assert contents(parent.data_dir) == before


def test_a_read_only_backup_undoes_nothing_on_a_parent(cluster, child, writer):
    writer.write(past(10))
    viewer = cluster.child(start=False)
    child.admin("Backup", directory=str(viewer.data_dir))
    writer.write([now()])
    parent = cluster.parent(child, viewer)
    wait_for_copy(parent, child, writer.confirmed)
    child.stop()

    viewer.start(read_only=True)
    wait_until(lambda: "gone on with another store" in viewer.log(), "the backup to stand back")
    child.start()
    writer.write([now()])
    wait_for_copy(parent, child, writer.confirmed)
    assert not parent.admin.list("gaps")


def test_read_only_makes_no_directory(cluster):
    viewer = cluster.child(start=False)
    assert "cannot be opened" in refusal(viewer, read_only=True)
    viewer.data_dir.mkdir()
    assert "holds no Gapless store" in refusal(viewer, read_only=True)
    assert not list(viewer.data_dir.iterdir())
