"""--retention on both services."""

import itertools

import pytest

from harness.cluster import wait_complete, wait_for_copy
from harness.replication.gaps import assert_gaps_cover, kinds_of_gaps
from harness.samples import count, without
from harness.timing import DAY, HOUR, MINUTE, SECOND, holds_for, now, past, wait_until
from harness.writer import Writer, chart_names, repeating


def test_a_sample_older_than_retention_is_refused(child):
    body = f"ancient 1 {now() - 15 * DAY}\nseconds 1 {now() // 1000}\n"
    response = child.request("POST", "/api/v1/import", body.encode())
    _, ancient, seconds, advice = response.text.splitlines()
    assert response.status == 400 and "--retention" in ancient and "milliseconds" in seconds
    assert "send it all again" in advice
    assert child.export() == {}


def test_the_outage_outlasts_retention(cluster):
    known, alone = (Writer(cluster.child(name, retention="3s")) for name in ("known", "alone"))
    parent = cluster.parent(known.child)
    wait_complete(parent, known.child)
    parent.kill()
    for writer in (known, alone):
        writer.write(past(10, ending=0, step=10))
    known.child.restart()

    wait_until(lambda: not alone.child.export(), "a child without parents to expire its data")
    holds_for(lambda: known.child.export() == known.confirmed, "the data stays", seconds=3)
    parent.start()
    wait_for_copy(parent, known.child, known.confirmed)
    with known.live():
        wait_until(lambda: not known.child.export(["load"]), "the copied data to expire")
    assert not kinds_of_gaps(parent)


def test_a_child_that_forgets_a_parent_keeps_nothing_for_it(cluster):
    child = cluster.child(retention="2s")
    parent = cluster.parent(child)
    wait_complete(parent, child)
    parent.stop()
    Writer(child).write([now()])
    holds_for(child.export, "the data is kept for the parent", seconds=4)

    child.admin("Forget", parent=parent.name)
    wait_until(lambda: not child.export(), "the data to expire")
    child.restart()
    assert not child.status().parents


@pytest.mark.parametrize("side", ["child", "parent"])
def test_verify_ignores_what_retention_removed(cluster, child, writer, side):
    writer.write(past(600, step=MINUTE), chart_names(5))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    shortened = child if side == "child" else parent
    shortened.restart(retention="1h")
    shortened.admin("Purge")
    wait_until(lambda: not shortened.export(end=(now() - 8 * HOUR) / 1000), "retention")
    wait_complete(parent, child)

    response = parent.admin("Verify", child=child.name)
    assert response.identical and not response.differences and response.samples > 0


def test_what_expired_before_a_new_parent_came_is_listed_as_lost(cluster, child, writer):
    writer.write(past(600, step=MINUTE))
    child.restart(retention="1h")
    child.admin("Purge")
    wait_until(lambda: not child.export(end=(now() - 8 * HOUR) / 1000), "retention")
    parent = cluster.parent(child)
    wait_complete(parent, child)
    assert kinds_of_gaps(parent) == {("LOST", "EXPIRED_AT_SOURCE")}
    assert_gaps_cover(parent, without(writer.confirmed, parent.export()))


def test_a_parent_whose_retention_is_raised_says_what_it_lacks(cluster, child, writer):
    writer.write(past(600, step=MINUTE))
    writer.write(past(10, ending=9 * HOUR), ["ended"])
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    parent.restart(retention="1h")
    parent.admin("Purge")
    wait_until(lambda: not parent.export(end=(now() - 8 * HOUR) / 1000), "retention")
    assert not kinds_of_gaps(parent)

    parent.restart(retention="14d")
    wait_complete(parent, child)
    assert kinds_of_gaps(parent) == {("SKIPPED", "TOO_OLD")}
    missing = without(writer.confirmed, parent.export())
    assert parent.admin("Verify", child=child.name).missing == count(missing) > 0
    parent.admin("Resync", child=child.name)
    wait_for_copy(parent, child, writer.confirmed)
    assert not kinds_of_gaps(parent)


def test_series_churn_for_many_retention_periods(cluster, figure):
    child = cluster.child(retention="2s")
    parent = cluster.parent(child, retention="2s")
    writer = Writer(child)
    generations = itertools.count()
    readings = []

    def churn():
        first = next(generations) * 100
        writer.write([now()], ["lasting", f"brief_{first}"], range(first, first + 100))
        readings.append([(service.status().store.series, service.proc_status("RssAnon") // 1024)
                         for service in (child, parent)])

    with repeating(churn, interval=0.05):
        ends = now() + 30 * SECOND
        wait_until(lambda: now() > ends, "15 retention periods")
    half = len(readings) // 2
    for service, own in zip((child, parent), zip(*readings)):
        (early_series, early_mib), (late_series, late_mib) = (
            map(max, zip(*part)) for part in (own[:half], own[half:]))
        figure(f"{service.role}: {early_series} series and {early_mib} MiB in the first half, "
               f"{late_series} and {late_mib} in the second, of {len(writer.confirmed)} written")
        assert late_series < min(2 * early_series, len(writer.confirmed) / 2)
        assert late_mib < early_mib + 16


def test_a_silent_childs_data_expires_once_its_parent_has_it(cluster):
    child = cluster.child(retention="2s")
    writer = Writer(child)
    parent = cluster.parent(child)
    wait_complete(parent, child)
    writer.write([now()])
    wait_for_copy(parent, child, writer.confirmed)
    wait_until(lambda: not child.export(), "the copied data to expire")
    assert not kinds_of_gaps(parent)
