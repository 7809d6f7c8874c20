"""The series that a child collected in its last run, and collects no more, end with a marker."""

import signal

import pytest

from harness.faults import FakeClock
from harness.prometheus.scraping import (Target, current_values, stale_markers, times, values,
                                         wait_for_rows)
from harness.timing import MINUTE, now, wait_until

EVERYTHING = '{__name__!=""}'
REPORT = ("up", "scrape_duration_seconds", "scrape_samples_scraped")


@pytest.fixture
def target():
    with Target() as target:
        yield target


def ended(service):
    """The series that have a marker. None may have two."""
    series = [name for name, _ in stale_markers(service, EVERYTHING)]
    assert len(series) == len(set(series))
    return set(series)


def wait_for_markers(service, series):
    """They are written after the first new rows, in a commit of their own."""
    wait_until(lambda: series <= ended(service), "the markers")


def of_target(target, job, *metrics):
    return {f'{metric}{{instance="{target.address}",job="{job}"}}' for metric in metrics}


@pytest.mark.parametrize("by", [signal.SIGTERM, signal.SIGKILL], ids=["stop", "kill"])
def test_a_renamed_job_is_counted_once_and_nothing_else_ends(cluster, target, by):
    target.serve(b"m 1\nstamped 1 %d\n" % now())
    child = cluster.child(interval="200ms", scrape=[f"old={target.url}", f"same={target.url}"])
    parent = cluster.parent(child)
    (imported,) = of_target(target, "old", "imported")
    child.import_samples({imported: {now(): 0}, f'm{{a="b",instance="{target.address}",job="old"}}':
                          {now(): 0}})
    wait_for_rows(child, 'm{job="old"}')

    for _ in range(2):
        child.restart(by, scrape=[f"new={target.url}", f"same={target.url}"])
        wait_for_rows(parent, 'm{job="new"}')
    old = of_target(target, "old", "m", "stamped", *REPORT)
    for service in (child, parent):
        wait_for_markers(service, old)
        assert ended(service) == old
    for time in times(parent, 'm{job="new"}'):
        assert sum(current_values(parent, 'm{job!="same"}', time).values()) == 1


def test_all_ends_when_nothing_is_collected_any_more(cluster, target):
    child = cluster.child(interval="100ms", scrape=f"j={target.url}", host_metrics="on")
    wait_for_rows(child, "node_load1")
    child.restart(signal.SIGKILL, scrape=None, host_metrics="off")
    wait_until(lambda: ended(child) == set(child.export()), "a marker for each series")


def test_series_end_that_are_now_dropped_or_went_while_the_child_was_down(cluster, target):
    target.serve(b"m 1\ndropped 1\ngone 1\nearlier 1\n")
    child = cluster.child(interval="100ms", scrape=f"j={target.url}", host_metrics="on")
    wait_for_rows(child, "node_load1")
    target.serve(b"m 1\ndropped 1\ngone 1\nlater 1\n")
    wait_for_rows(child, "later")
    child.kill()
    target.serve(b"m 1\ndropped 1\n")
    child.start(drop=["dropped", "node_load5"])
    wait_for_rows(child, "node_load1")
    expected = {*of_target(target, "j", "dropped", "gone", "earlier", "later"),
                'node_load5{instance="edge",job="node"}'}
    wait_for_markers(child, expected)
    # This machine's own devices may come and go.
    assert {name for name in ended(child) if "device=" not in name} == expected


def test_a_kill_before_the_first_scrape_forgets_nothing(cluster, target):
    child = cluster.child(interval="100ms", scrape=f"j={target.url}")
    wait_for_rows(child, "m")
    target.gate.clear()
    child.restart(signal.SIGKILL)
    assert not ended(child)
    child.restart(signal.SIGKILL, scrape=None)
    wait_until(lambda: ended(child) == of_target(target, "j", "m", *REPORT), "the markers")


def test_a_target_that_hangs_delays_no_other_marker(cluster, target):
    child = cluster.child(interval="100ms", scrape=f"old={target.url}")
    wait_for_rows(child, "m")
    target.gate.clear()
    child.restart(scrape=f"new={target.url}")
    wait_until(lambda: ended(child) == of_target(target, "old", "m", *REPORT), "the markers")
    assert not values(child, 'up{job="new"}')


def test_a_series_with_its_own_labels_goes_on_under_a_renamed_job(cluster, target):
    target.serve(b'm{job="own",instance="i"} 1\n')
    config = cluster.directory / "child.toml"
    child = cluster.child(start=False, config=config, interval="100ms")
    for job in ("old", "new"):
        config.write_text(f'[[scrape]]\njob = "{job}"\nurl = "{target.url}"\nhonor_labels = true')
        (child.restart if child.is_running else child.start)()
        wait_for_rows(child, "m")
    wait_for_markers(child, of_target(target, "old", *REPORT))
    assert ended(child) == of_target(target, "old", *REPORT)


def test_markers_neither_count_towards_the_series_limit_nor_make_a_series(cluster, target):
    child = cluster.child(interval="100ms", scrape=f"old={target.url}", max_series=4)
    wait_for_rows(child, "m")
    target.serve(b"m 1\nrefused 1\n")
    wait_for_rows(child, "m")
    child.stop()
    target.serve(b"m 1\n")
    child.start(scrape=f"new={target.url}")
    wait_for_rows(child, 'm{job="new"}')
    wait_for_markers(child, of_target(target, "old", "m", *REPORT))
    assert ended(child) == of_target(target, "old", "m", *REPORT)
    assert not child.metrics().get("gapless_ingest_refused_samples_total")


def test_a_marker_follows_the_last_sample_though_the_clock_is_behind_it(cluster, target):
    child = cluster.child(start=False, interval="100ms", scrape=f"j={target.url}")
    clock = FakeClock(child, MINUTE)
    child.start()
    wait_for_rows(child, "m")
    child.kill()
    clock.set(0)
    child.start(scrape=None)
    ((_, time),) = wait_until(lambda: stale_markers(child, "m"), "the marker")
    assert time == times(child, "m")[-1] + 1


def test_the_series_of_a_childs_old_name_end(cluster, target):
    child = cluster.child(interval="100ms", scrape=f"j={target.url}")
    wait_for_rows(child, "m")
    child.restart(name="renamed")
    wait_for_rows(child, 'm{child="renamed"}')
    assert len(wait_until(lambda: stale_markers(child, '{child="edge"}'), "the markers")) == 4
    assert not stale_markers(child, '{child="renamed"}')
