"""The caps on disk and series, and disks that fill."""

import contextlib
import itertools
import signal
import subprocess

import pytest

from harness.cluster import wait_complete, wait_for_copy
from harness.faults import FaultyDisk
from harness.replication.gaps import assert_gaps_cover, kinds_of_gaps
from harness.rpc import RpcError
from harness.samples import assert_same, between, count, without
from harness.timing import HOUR, holds_for, now, past, wait_until
from harness.writer import Writer, chart_names, repeating

MIB = 1 << 20
CAP = 16 * MIB


class SmallTmpfs:
    def __init__(self, service, needs):
        self._mount = service.home / "mount"
        self._mount.mkdir()
        mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=128m", "tmpfs", self._mount],
                                 capture_output=True, text=True)
        if mounted.returncode != 0:
            needs(f"the right to mount a tmpfs: {mounted.stderr.strip()}")
        service.flags["data_dir"] = self._mount / "data"

    def fill(self):
        with contextlib.suppress(OSError), (self._mount / "ballast").open("ab", 0) as ballast:
            while True:
                ballast.write(bytes(MIB))

    def free(self):
        (self._mount / "ballast").unlink()

    def unmount(self):
        subprocess.run(["umount", "--lazy", self._mount], check=True)


@pytest.fixture(params=["tmpfs", "shim"])
def fillable_disk(request, cluster, needs):
    def attach(service):
        if request.param == "shim":
            return FaultyDisk(service)
        disk = SmallTmpfs(service, needs)
        request.addfinalizer(disk.unmount)
        return disk

    return attach


@contextlib.contextmanager
def peak_disk_bytes(service):
    sizes = []
    with repeating(lambda: sizes.append(service.disk_bytes()), interval=0.02):
        yield lambda: max(sizes)


def overflow(writer):
    """Writes about 1.2 times the cap, oldest first."""
    times = past(35_000)
    writer.write(times, chart_names(10), range(10))
    return times


def test_max_disk_is_reached_on_a_child_whose_outage_outlasts_retention(cluster, figure):
    child = cluster.child(max_disk=CAP)
    writer = Writer(child)
    parent = cluster.parent(child)
    wait_complete(parent, child)
    parent.kill()
    writer.write(past(10, ending=20 * HOUR), ["born_and_evicted"])
    with peak_disk_bytes(child) as peak:
        times = overflow(writer)
        # From now on it keeps all of this only for the parent.
        child.restart(retention="1m")
        parent.start()
        wait_complete(parent, child)
    figure(f"the directory reached {peak() / CAP:.2f} times the cap")
    assert peak() <= CAP * 1.1

    # One series of each chart. Verify covers the others.
    copy = parent.export(['{d="0"}'])
    written = {series: points for series, points in writer.confirmed.items() if '"0"' in series}
    lost = without(written, copy)
    assert not without(copy, written)
    assert 'born_and_evicted{d="0"}' in lost and not between(lost, times[-5000])
    assert kinds_of_gaps(parent) == {("LOST", "EVICTED_AT_SOURCE")}
    assert_gaps_cover(parent, lost)
    assert "born_and_evicted" in {gap.chart for gap in parent.admin.list("gaps")}
    assert parent.replication("lost_ranges_total") >= 1
    assert parent.admin("Verify", child=child.name).identical


def test_max_disk_on_a_parent_takes_from_the_noisy_child(cluster, figure):
    quiet, noisy = (Writer(cluster.child(name)) for name in ("quiet", "noisy"))
    quiet.write(past(1000, ending=20 * HOUR))
    parent = cluster.parent(quiet.child, noisy.child, max_disk=CAP)
    with peak_disk_bytes(parent) as peak:
        times = overflow(noisy)
        newest = between(noisy.confirmed, times[-1000])
        wait_until(lambda: parent.export(['{child="noisy"}'], start=times[-1000] / 1000) == newest,
                   "the newest samples")
        wait_complete(parent, noisy.child)
    figure(f"the directory reached {peak() / CAP:.2f} times the cap")
    assert peak() <= CAP * 1.1
    wait_for_copy(parent, quiet.child, quiet.confirmed)
    assert not parent.export(['{child="noisy"}'], end=times[1000] / 1000)
    assert parent.replication("samples_total") <= 1.1 * count(noisy.confirmed), "it fetches in vain"
    response = parent.admin("Verify", child="noisy")
    assert response.identical and response.samples > count(noisy.confirmed) / 4
    assert ("LOST", "EVICTED") in kinds_of_gaps(parent, child="noisy")
    assert not kinds_of_gaps(parent, child="quiet")
    written = {series: points for series, points in noisy.confirmed.items() if '"0"' in series}
    assert_gaps_cover(parent, without(written, parent.export(['{child="noisy",d="0"}'])))

    parent.restart(max_disk=8 * CAP)
    parent.admin("Resync", child="noisy")
    wait_until(lambda: not kinds_of_gaps(parent), "the evicted spans to come back")
    assert_same(parent.export(['{child="noisy",d="0"}']), written)


def test_the_childs_disk_fills_then_space_is_freed(cluster, fillable_disk):
    child = cluster.child(start=False)
    disk = fillable_disk(child)
    child.start()
    writer = Writer(child)
    parent = cluster.parent(child)
    writer.write(past(100))
    charts = (f"chart_{index}" for index in itertools.count())

    disk.fill()
    with pytest.raises(RpcError, match="UNAVAILABLE.*space"):
        # A file system may have set some room aside for the log.
        for chart in itertools.islice(charts, 200):
            writer.write(past(10_000), [chart])
    assert "space" in child.status().store.fault
    assert child.request("POST", "/api/v1/import", b"up 1\n").status == 503
    assert_same(child.export(), writer.confirmed)

    disk.free()
    wait_until(lambda: not child.status().store.fault, "the fault to clear")
    writer.write([now()])
    wait_for_copy(parent, child, writer.confirmed)
    child.restart(signal.SIGKILL)
    assert_same(child.export(), writer.confirmed)


def test_the_parents_disk_fills_then_space_is_freed(cluster, child, writer, fillable_disk):
    parent = cluster.parent(child, start=False)
    disk = fillable_disk(parent)
    parent.start()
    writer.write(past(100))
    wait_for_copy(parent, child, writer.confirmed)
    charts = (f"chart_{index}" for index in itertools.count())

    disk.fill()
    wait_until(lambda: writer.write(past(10_000), [next(charts)])
               or "space" in parent.status().store.fault, "the fault")
    wait_until(lambda: child.replication("completion_ratio") < 1, "the child to see it")
    assert parent.replication("completion_ratio") != 1
    disk.free()
    wait_for_copy(parent, child, writer.confirmed)
    assert not parent.status().store.fault


def test_the_cap_on_active_series_is_counted_and_names_its_source(cluster):
    child = cluster.child(max_series=10)
    writer = Writer(child)
    writer.write([now()], dimensions=range(10))
    with pytest.raises(RpcError, match="RESOURCE_EXHAUSTED.*--max-series"):
        writer.write([now()], ["flood"], range(7))
    response = child.request("POST", "/api/v1/import", b"flood 1\n")
    assert response.status == 400 and "--max-series" in response.text
    writer.write(past(3), dimensions=range(10))

    assert_same(child.export(), writer.confirmed)
    for origin, refused in (("write", 7), ("import", 1)):
        assert child.metrics().get("gapless_ingest_refused_samples_total", origin=origin,
                                   cause="series_limit") == refused
        assert f"origin={origin}" in child.log()


def test_a_parents_cap_on_series_spares_the_other_children(cluster, child, writer):
    flood = Writer(cluster.child("flood"))
    flood.write([now()], chart_names(50))
    writer.write([now()])
    parent = cluster.parent(flood.child, child, max_series=100)
    wait_until(lambda: any(entry.child == "flood" and "--max-series" in entry.fault
                           for entry in parent.status().children), "the fault")
    wait_for_copy(parent, child, writer.confirmed)
    assert parent.replication("completion_ratio", child="flood") != 1


def test_a_child_is_forgotten_and_the_parent_restarts(cluster, child, writer):
    writer.write(past(3000), chart_names(10), range(10))
    parent = cluster.parent(child)
    wait_complete(parent, child)
    before = parent.disk_bytes()
    parent.admin("Forget", child=child.name)
    wait_until(lambda: parent.disk_bytes() < before / 4, "the space to come back")

    parent.restart(signal.SIGKILL)
    wait_until(lambda: any("forgotten" in entry.fault for entry in child.status().parents),
               "the child to be told")
    with writer.live():
        holds_for(lambda: not parent.export_all(), "the child stays gone", seconds=2)
    assert not parent.admin.list("children")
    assert parent.replication("connected", child=child.name) is None

    parent.admin("Resync", child=child.name)
    wait_for_copy(parent, child, writer.confirmed)
