"""--retain, which keeps some series longer or shorter than the rest."""

import pytest

from harness.cluster import wait_complete, wait_for_copy
from harness.failed_start import refusal
from harness.samples import assert_same, between, count, merged, to_bits
from harness.timing import DAY, HOUR, holds_for, now, past, wait_until
from harness.writer import fill_until_eviction

# The first two share a chart.
METER, OTHER, LOAD = 'power{room="meter"}', 'power{room="other"}', "load"
KEEP_METER = '{room="meter"}=5y'


def history(days=60):
    times = past(days * 24, step=HOUR)
    return {series: dict(zip(times, to_bits(float(row) for row in range(len(times)))))
            for series in (METER, OTHER, LOAD)}


def only(samples, *series):
    return {name: samples[name] for name in series}


def holds_only_the_meters_past(service, samples):
    """Expiry goes in steps, so up to a day more may stay."""
    held = service.export()
    if between(held, last=now() - 11 * DAY) != between(only(samples, METER), last=now() - 11 * DAY):
        return False
    assert_same(between(held, first=now() - 10 * DAY), between(samples, first=now() - 10 * DAY))
    return True


def thinned_child(cluster):
    child, samples = cluster.child(retention="90d"), history()
    child.import_samples(samples)
    child.restart(retention="10d", retain=KEEP_METER)
    child.admin("Purge")
    wait_until(lambda: holds_only_the_meters_past(child, samples), "the others to expire")
    return child, samples


def test_one_series_of_a_chart_outlives_the_others(cluster):
    child, samples = thinned_child(cluster)
    assert child.status().store.retain == ['{room="meter"}=1825d']
    child.kill()
    del child.flags["retention"], child.flags["retain"]
    child.start()
    holds_for(lambda: holds_only_the_meters_past(child, samples), "the rule is remembered", 2)


def test_a_child_takes_old_samples_only_of_what_it_keeps(cluster):
    child, old = cluster.child(retain=KEEP_METER), now() - 400 * DAY
    body = f"{METER} 1 {old}\n{OTHER} 1 {old}\n"
    response = child.request("POST", "/api/v1/import", body.encode())
    assert response.status == 400 and "line 2" in response.text
    assert child.export().keys() == {METER}


def test_a_parent_fetches_and_keeps_by_its_own_rules(cluster):
    child, samples = cluster.child(retention="90d"), history()
    child.import_samples(samples)
    parent = cluster.parent(child, retention="10d", retain=KEEP_METER)
    wait_until(lambda: parent.export(), "the copy to begin")
    wait_complete(parent, child)
    wait_until(lambda: holds_only_the_meters_past(parent, samples), "the others to expire")
    for chart in ("", "power"):
        verdict = parent.admin("Verify", child=child.name, chart=chart)
        assert verdict.identical and verdict.samples and not verdict.differences


def test_verify_of_a_retained_chart_reaches_its_whole_history(cluster):
    child, samples = cluster.child(retention="90d"), history()
    child.import_samples(samples)
    parent = cluster.parent(child, retention="10d", retain="load=5y")
    wait_until(lambda: parent.export([LOAD]) == only(samples, LOAD), "the copy")
    verdict = parent.admin("Verify", child=child.name, chart=LOAD)
    assert verdict.identical and verdict.samples == len(samples[LOAD])


def test_a_rule_may_shorten_too(cluster):
    child, samples = cluster.child(retention="90d"), history()
    child.import_samples(samples)
    parent = cluster.parent(child, retain=['{room="other"}=10d', "load=10d"])
    wait_complete(parent, child)
    wait_until(lambda: holds_only_the_meters_past(parent, samples), "the copy")


@pytest.mark.parametrize("flags, is_lost", [({"retention": "10d", "retain": KEEP_METER}, False),
                                            ({"retention": "90d"}, True)])
def test_what_a_child_has_thinned_is_lost_only_if_the_parent_keeps_it(cluster, flags, is_lost):
    child, samples = thinned_child(cluster)
    parent = cluster.parent(child, **flags)
    wait_complete(parent, child)
    wait_until(lambda: holds_only_the_meters_past(parent, samples), "the copy")
    gaps = [gap for page in parent.admin.pages("ListGaps") for gap in page.gaps]
    assert any(gap.chart == "power" for gap in gaps) == is_lost, gaps


@pytest.mark.parametrize("lowered", [{"retain": '{room="meter"}=30d'}, {"retain": []},
                                     {"retain": '{room="metre"}=5y'}],
                         ids=["shorter", "left out", "a typo"])
def test_a_lowered_rule_waits(cluster, lowered):
    child, samples = thinned_child(cluster)
    child.restart(**lowered)
    removal = wait_until(lambda: child.status().store.pending_removal.samples, "the estimate")
    holds_for(lambda: holds_only_the_meters_past(child, samples), "every sample stays", 2.5)
    removed = child.admin("Purge").removed_samples
    assert removed == pytest.approx(removal, rel=0.1)
    assert not between(child.export(), last=now() - 31 * DAY)


def test_the_cap_takes_first_from_what_is_not_retained(cluster):
    child = cluster.child(retention="30d", retain=KEEP_METER, max_disk="16MiB")
    kept = only(history(), METER)
    child.import_samples(kept)
    fill_until_eviction(child)
    assert_same(child.export(["power"]), kept)


def test_a_longer_rule_lets_a_parent_fetch_what_it_had_skipped(cluster):
    child, samples = cluster.child(retention="90d"), history()
    child.import_samples(samples)
    parent = cluster.parent(child, retention="10d", retain=KEEP_METER)
    wait_complete(parent, child)
    wait_until(lambda: holds_only_the_meters_past(parent, samples), "the copy")
    parent.restart(retain="power=5y")
    wait_complete(parent, child)
    parent.admin("Resync", child=child.name)
    expected = merged(only(samples, METER, OTHER), parent.export([LOAD]))
    wait_for_copy(parent, child, expected)
    assert count(expected) < count(samples)


@pytest.mark.parametrize("rule, cause", [("power", "has no duration"), ("power=5", "no retention"),
                                         ("{room=meter}=5y", "retain"), ("=5y", "retain")])
def test_a_bad_rule_stops_the_start(cluster, rule, cause):
    assert cause in refusal(cluster.parent(start=False), retain=rule)
