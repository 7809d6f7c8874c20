"""Lookups in stores whose samples were skipped or deleted, have expired, or are old."""

from harness.cluster import wait_complete
from harness.prometheus.api import data
from harness.samples import ones
from harness.timing import DAY, HOUR, SECOND, now, wait_until

PODS = 4200  # Enough for a store to index its parts.


def pods(prefix, time):
    return {series: points for number in range(PODS) for series, points in
            ones(f'up{{instance="{prefix}{number}",team="{prefix}"}}', [time]).items()}


def test_a_value_goes_with_its_last_sample(cluster, child):
    old, recent = now() - 3 * DAY, now() - HOUR
    child.import_samples(pods("old", old) | pods("new", recent))
    # These share a part, which outlives the first of them.
    child.import_samples(ones('shared{team="early"}', [old]) | ones('shared{team="late"}', [recent])
                         | ones('shared{team="leaked"}', [recent]))
    whole = cluster.parent(child)
    windowed = cluster.parent(child, name="windowed", replication_window="1d")
    for parent in (whole, windowed):
        wait_complete(parent, child)
        parent.restart()
    assert data(whole, "label/team/values") == ["early", "late", "leaked", "new", "old"]
    assert data(whole, "label/team/values", end=old / SECOND) == ["early", "old"]
    assert len(data(whole, "label/instance/values", match="up", start=recent / SECOND)) == PODS
    assert data(windowed, "label/team/values") == ["late", "leaked", "new"]

    whole.admin("Delete", child="edge", match=['{team="leaked"}'])
    assert data(whole, "label/team/values") == ["early", "late", "new", "old"]
    assert data(whole, "labels") == ["__name__", "child", "instance", "team"]

    whole.restart(retention="1d")
    whole.admin("Purge")
    wait_until(lambda: not whole.export(['{team=~"old|early"}']), "the old samples to expire")
    assert data(whole, "label/team/values") == ["late", "new"]
    assert data(whole, "series", match="shared") == [
        {"__name__": "shared", "child": "edge", "team": "late"}]
    assert data(whole, "status/tsdb")["headStats"]["numSeries"] == PODS + 1


def test_metadata_outlasts_the_series_in_memory(child):
    text = f"# HELP old_total Long ago.\n# TYPE old_total counter\nold_total 1 {now() - DAY}\n"
    assert child.request("POST", "/api/v1/import", text.encode()).status == 204
    child.import_samples(pods("old", now() - DAY))
    child.restart()
    expected = {"old_total": [{"type": "counter", "help": "Long ago.", "unit": ""}]}
    assert data(child, "metadata") == data(child, "metadata", metric="old_total") == expected
