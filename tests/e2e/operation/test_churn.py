"""A parent's --max-series counts only the series that are active."""

import pytest

from harness.cluster import wait_for_copy
from harness.replication.gaps import assert_gaps_cover, kinds_of_gaps
from harness.samples import STALE_MARKER, from_bits, without
from harness.timing import HOUR, MINUTE, now, past, timestamp, wait_until


def end_series(writer, chart, dimensions):
    """Writes the stale markers that a scrape leaves when a series goes."""
    writer.child.ingest("Write", charts=[{
        "name": chart, "dimensions": [{"labels": {"d": str(number)}} for number in dimensions],
        "rows": [{"time": timestamp(now() + 1),
                  "values": [from_bits(STALE_MARKER)] * len(dimensions)}]}])


def active_series(parent):
    return parent.replication("active_series")


@pytest.mark.parametrize("restarted", ["", "child", "parent"])
def test_series_that_ended_long_ago_do_not_count(cluster, child, writer, restarted):
    # One device lasts, and each pod's is replaced every half hour. They share their parts.
    for generation in range(40):
        times = past(3, ending=(40 - generation) * 30 * MINUTE)
        writer.write(times, ["bytes"], [0, *range(1 + 9 * generation, 10 + 9 * generation)])
    writer.write([now()], ["bytes"], [0, *range(1000, 1009)])
    if restarted == "child":
        child.restart()
    parent = cluster.parent(child, max_series=50)
    wait_for_copy(parent, child, writer.confirmed)
    if restarted == "parent":
        parent.restart()

    writer.write([now()], ["bytes"], range(1009, 1018))
    wait_for_copy(parent, child, writer.confirmed)
    assert active_series(parent) == 19 and parent.replication("max_series") == 50
    assert parent.replication("series_limit_refusals_total") == 0


def test_series_that_end_with_stale_markers_do_not_count(cluster, child, writer):
    parent = cluster.parent(child, max_series=50)
    for generation in range(30):
        pods = range(10 * generation, 10 * generation + 10)
        writer.write([now()], ["bytes"], pods)
        end_series(writer, "bytes", pods)
    wait_for_copy(parent, child, writer.confirmed)
    # An export shows no markers, so the last ones may still be on their way.
    wait_until(lambda: active_series(parent) == 0, "the last series to end")


@pytest.mark.parametrize("relief", ["limit", "ending"])
def test_at_the_limit_known_series_flow_and_the_rest_is_pending(cluster, child, writer, relief):
    parent = cluster.parent(child, max_series=12)
    above = cluster.parent(parent, name="above")
    writer.write([now()], ["known"], range(10))
    wait_for_copy(parent, child, writer.confirmed)

    writer.write([now()], ["known", "new"], range(14))
    writer.write(past(10, ending=HOUR), ["known", "new"], range(14))
    writer.write([now()], ["known", "new"], range(14))
    admitted = {f'known{{d="{number}"}}' for number in range(12)}
    flowing = {series: writer.confirmed[series] for series in admitted}
    wait_until(lambda: above.export() == flowing, "the known series")
    assert kinds_of_gaps(parent) == {("PENDING", "SERIES_LIMIT")}
    assert_gaps_cover(parent, without(writer.confirmed, flowing))
    assert active_series(parent) == 12
    for service in (parent, above):
        [entry] = service.status().children
        assert entry.connected and entry.completion < 1
    assert "--max-series 12" in parent.status().children[0].fault
    wait_until(lambda: "--max-series 12" in child.status().parents[0].fault, "the child to know")

    if relief == "limit":
        parent.restart(max_series=100)
    else:
        end_series(writer, "known", range(14))
        end_series(writer, "new", range(2))
    for service in (parent, above):
        wait_for_copy(service, child, writer.confirmed)
        assert not service.admin.list("gaps")
    assert not parent.status().children[0].fault
