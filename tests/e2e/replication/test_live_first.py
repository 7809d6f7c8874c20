"""Live rows go on while a parent does slow work on its disk."""

import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness.cluster import wait_for_copy
from harness.faults import FaultyDisk
from harness.samples import assert_same
from harness.timing import MINUTE, now, past, wait_until
from harness.writer import Writer, chart_names

FOR_EVER = 3600


def expect_live_rows(parent, writer):
    for _ in range(3):
        writer.write([now()])
        wait_for_copy(parent, writer.child, writer.confirmed, timeout=30)


def test_during_eviction(cluster, child, writer):
    bulky = cluster.child("bulky")
    history = Writer(bulky)
    old = past(6000)
    history.write(old, chart_names(20), range(16))
    parent = cluster.parent(child, bulky)
    wait_until(lambda: parent.metrics().is_complete(child="bulky"), "the first backlog")
    parent.stop()
    disk = FaultyDisk(parent)
    # Eviction starts 7 MiB below the cap, and so before the next backlog has filled a buffer.
    parent.start(max_disk=f"{parent.disk_bytes() // 1024 + 7 * 1024 + 512}KiB", retention=0)
    wait_until(lambda: parent.metrics().is_complete(child="bulky"), "the link")

    # Eviction waits for a flush and a compaction, which sync table files. A commit does not.
    disk.delay_syncs(FOR_EVER, only=".sst")
    history.write(past(2000, ending=now() - old[0] + MINUTE), chart_names(20), range(16))
    wait_until(lambda: parent.replication("buffer_used_ratio", child="bulky"),
               "the backlog to wait")
    expect_live_rows(parent, writer)
    assert not parent.metrics().is_complete(child="bulky")

    disk.delay_syncs(0)
    wait_until(lambda: parent.metrics().is_complete(child="bulky"), "the rest of the backlog")
    assert parent.metrics().get("gapless_store_removed_samples_total", reason="max_disk") > 0


@pytest.fixture
def other_volume(tmp_path):
    path = Path(tempfile.mkdtemp(dir="/dev/shm"))
    try:
        if path.stat().st_dev == tmp_path.stat().st_dev:
            pytest.skip("needs a second volume")
        yield path
    finally:
        shutil.rmtree(path)


def test_when_a_write_fails_during_a_backup(cluster, child, writer, other_volume):
    writer.write(past(100))
    parent = cluster.parent(child, start=False)
    disk = FaultyDisk(parent)
    parent.start()
    wait_for_copy(parent, child, writer.confirmed)
    backed_up = parent.export()
    backup = other_volume / "backup"
    disk.delay_syncs(FOR_EVER, only=f"{backup}/tables")

    with ThreadPoolExecutor(1) as pool:
        try:
            copying = pool.submit(parent.admin, "Backup", directory=str(backup))
            wait_until(lambda: list(backup.glob("tables*/*")), "the copy to begin")
            disk.fill()
            writer.write([now()])
            wait_until(lambda: parent.status().store.fault, "the write to fail", timeout=20)
            disk.free()
            expect_live_rows(parent, writer)
            assert not copying.done()
        finally:
            disk.delay_syncs(0)
        copying.result()
    restored = cluster.parent(name="drill", data_dir=backup)
    assert_same(restored.export(), backed_up)
