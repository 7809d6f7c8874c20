"""Small boards: flash that wears, and no clock."""

import signal
import time

import pytest

from harness.cluster import wait_complete
from harness.faults import FakeClock
from harness.prometheus.scraping import Target, times, wait_for_rows
from harness.timing import DAY, SECOND, now, wait_until


def commits(child):
    return child.metrics().get("gapless_store_commits_total")


def test_ten_targets_share_one_sync(cluster):
    with Target() as target:
        child = cluster.child(scrape=[f"job{n}={target.url}" for n in range(10)], host_metrics="on")
        wait_for_rows(child, "node_load1")
        began, before = time.monotonic(), commits(child)
        rows = len(times(child, 'm{job="job0"}'))
        wait_until(lambda: len(times(child, 'm{job="job0"}')) >= rows + 6, "more rows")
        assert commits(child) - before <= time.monotonic() - began + 3


def test_a_long_sync_interval_delays_no_confirmed_write_and_loses_nothing_at_a_stop(cluster):
    with Target() as target:
        child = cluster.child(scrape=f"j={target.url}", interval="100ms", sync_interval="10m")
        wait_until(lambda: len(target.requests) >= 20, "scrapes")
        child.import_samples({"confirmed": {now(): 0}})
        assert child.export(["confirmed"])
        scraped = len(target.requests) - 1
        child.restart(scrape=None)
        assert len(times(child, "m")) >= scraped


def test_samples_that_never_get_a_time_can_be_read_and_forgotten(cluster):
    with Target() as target:
        child = cluster.child(start=False, scrape=f"j={target.url}", interval="200ms")
        FakeClock(child, DAY - now())
        child.start()
        wait_until(lambda: set(child.export_all()) == {"undated-1"}, "undated samples")
        child.restart(scrape=None)
    child.admin("Forget", child="undated-1")
    assert not child.export_all()


@pytest.mark.parametrize("restarts", [False, True])
def test_collections_before_the_clock_is_set_end_up_at_their_true_times(cluster, restarts):
    began = now()
    with Target() as target:
        child = cluster.child(start=False, scrape=f"j={target.url}", interval="200ms")
        clock = FakeClock(child, DAY - began)
        child.start()
        parent = cluster.parent(child)
        wait_until(lambda: len(target.requests) >= 15, "scrapes")
        assert child.metrics().get("gapless_clock_set") == 0
        assert not parent.export_all()
        set_at = now()
        if restarts:
            child.stop(signal.SIGKILL)
        clock.set(0)
        if restarts:
            child.start()
        wait_until(lambda: parent.export(["m"], start=(set_at + SECOND) / 1000), "a dated row")
        # After a restart that row may come live, ahead of the earlier ones.
        wait_complete(parent, child)
    stamps = times(parent, "m")
    assert began - SECOND <= stamps[0] and sum(at < set_at for at in stamps) >= 8
    assert set(child.export_all()) == {"edge"}
