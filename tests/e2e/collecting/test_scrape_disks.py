"""Scrapes and host metrics on a disk that is slow or full."""

import threading
import time

import pytest

from harness.faults import FaultyDisk
from harness.prometheus.scraping import Target, times, wait_for_rows
from harness.timing import SECOND, now, wait_until


@pytest.fixture
def collecting(cluster):
    with Target() as target:
        def start(interval):
            child = cluster.child(start=False, host_metrics="on", interval=interval,
                                  scrape=[f"{job}={target.url}" for job in "abc"])
            disk = FaultyDisk(child)
            child.start()
            wait_for_rows(child, "node_load1", 1)
            return child, disk, target

        yield start


@pytest.mark.parametrize("sync_seconds", [1, 60], ids=["slow", "stalled"])
def test_a_slow_disk_skips_no_tick(collecting, sync_seconds):
    child, disk, target = collecting("1s")
    disk.delay_syncs(sync_seconds)
    first = now() // SECOND * SECOND + SECOND
    for n in range(6):
        target.serve(f'm 1\nchurn{{n="{n}"}} 1\n'.encode())
        time.sleep(1)
    disk.delay_syncs(0)
    wait_for_rows(child, "m")
    due = set(range(first, first + 6 * SECOND, SECOND))
    for selector in ("node_load1", *(f'm{{job="{job}"}}' for job in "abc")):
        assert due <= set(times(child, selector)), selector


def test_a_stop_stores_the_rows_that_wait_for_the_disk(collecting):
    child, disk, target = collecting("100ms")
    disk.delay_syncs(60)
    wanted = len(target.requests) + 30
    wait_until(lambda: len(target.requests) >= wanted, "ten scrapes of each target")
    scraped = len(target.requests)
    threading.Timer(0.5, disk.delay_syncs, [0]).start()
    child.restart(scrape=None)
    # The stop may have broken off one scrape of each.
    assert sum(map(len, child.export(["up"]).values())) >= scraped - 3


def test_each_row_that_a_full_disk_costs_is_counted(collecting):
    child, disk, _ = collecting("100ms")
    disk.fill()
    wait_until(lambda: child.metrics().get("gapless_host_skipped_total") >= 10, "lost rows")
    disk.free()
    wait_for_rows(child, "node_load1")
    for selector, counter, labels in (
            ("node_load1", "gapless_host_skipped_total", {}),
            ('m{job="a"}', "gapless_scrape_skipped_total", {"scrape_job": "a"})):
        stored = times(child, selector)
        missing = (stored[-1] - stored[0]) // 100 + 1 - len(stored)
        # Under load, a tick before the first row or after the last may be late too.
        assert 5 <= missing <= child.metrics().get(counter, **labels) <= missing + 5
