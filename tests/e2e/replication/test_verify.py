"""Admin.Verify."""

import itertools

import pytest

from harness.cluster import wait_complete, wait_connected, wait_for_copy
from harness.data.trace import load_trace
from harness.replication.gaps import span_of
from harness.rpc import RpcError
from harness.samples import count
from harness.timing import HOUR, millis, now, past, timestamp, wait_until
from harness.writer import Writer, chart_names, repeating


def verify(parent, **request):
    return parent.admin("Verify", child="edge", **request)


def totals(response):
    return response.identical, response.missing, response.conflicting, response.extra


def test_equal_copies_cost_under_one_percent_of_the_data(cluster, child, figure):
    trace = load_trace(end=now())
    child.import_samples(trace)
    relay = cluster.relay(child)
    parent = cluster.parent(relay)
    wait_complete(parent, child)
    # The turn to live rows follows the catch-up, and is no traffic of Verify's.
    wait_until(lambda: relay.is_quiet(1), "the replication to end")
    data, before = relay.bytes_down, relay.bytes_down + relay.bytes_up

    response = verify(parent)
    traffic = relay.bytes_down + relay.bytes_up - before
    figure(f"{traffic:,} B, which is {traffic / data:.3%} of the {data:,} B that were replicated")
    assert totals(response) == (True, 0, 0, 0) and not response.differences
    assert response.samples == count(trace)
    assert response.bytes_exchanged > 0 and traffic < data / 100


def test_ingest_makes_no_difference(cluster, child, writer):
    writer.write(past(500), chart_names(20))
    parent = cluster.parent(child)
    wait_complete(parent, child)
    with writer.live(chart_names(20), interval=0.002):
        for _ in range(20):
            assert totals(verify(parent)) == (True, 0, 0, 0)


def test_nor_do_writes_into_the_past(cluster, child, writer):
    times = past(5000)
    writer.write(times[::2])
    parent = cluster.parent(child)
    wait_complete(parent, child)
    late = itertools.cycle(times[1::2])
    with repeating(lambda: writer.write([next(late)]), interval=0.01):
        for _ in range(20):
            response = verify(parent)
            assert totals(response) == (True, 0, 0, 0)
            assert millis(response.after) < times[0] and millis(response.before) >= times[-2]


def test_missing_samples_are_located_and_repaired(cluster, child, writer):
    times = past(1000)
    writer.write([*times[:400], *times[420:]], chart_names(5))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    parent.admin("Pause", child=child.name)
    writer.write(times[400:420], ["chart_2"])
    wait_until(lambda: parent.admin.list("gaps"), "the announcement")
    parent.admin("Skip", child=child.name)
    parent.admin("Resume", child=child.name)

    response = verify(parent)
    assert totals(response) == (False, 80, 0, 0)
    assert {difference.chart for difference in response.differences} == {"chart_2"}
    afters, befores = zip(*map(span_of, response.differences))
    assert times[300] < min(afters) < times[400] and times[419] <= max(befores) < times[520]
    assert not verify(parent, chart="chart_2").identical
    assert verify(parent, chart="chart_1").identical
    assert verify(parent, start=timestamp(times[420])).identical
    assert verify(parent, end=timestamp(times[400])).missing == 4

    verify(parent, repair=True)
    wait_for_copy(parent, child, writer.confirmed)
    assert totals(verify(parent)) == (True, 0, 0, 0)


def test_a_repair_leaves_nothing_of_a_skipped_span_listed(cluster, child, writer):
    writer.write(past(10, ending=HOUR))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    parent.admin("Pause", child=child.name)
    writer.write(past(10))
    wait_until(lambda: parent.admin.list("gaps"), "the announcement")
    parent.admin("Skip", child=child.name)
    parent.admin("Resume", child=child.name)

    assert verify(parent, repair=True).missing == 40
    wait_for_copy(parent, child, writer.confirmed)
    assert not parent.admin.list("gaps")


def test_extra_and_conflicting_samples_are_told_apart(cluster, child, writer):
    times = past(100)
    writer.write(times)
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    for seed, expected in ((0, (True, 0, 0, 360)), (1, (False, 0, 40, 360))):
        parent.stop()
        child.stop()
        child.replace_data(None)
        child.start()
        Writer(child, seed).write(times[50:60])
        parent.start()
        wait_for_copy(parent, child, writer.confirmed)
        assert totals(verify(parent)) == expected


def test_a_child_that_is_away_cannot_be_verified(cluster, child):
    parent = cluster.parent(child)
    wait_complete(parent, child)
    child.stop()
    wait_connected(parent, child, False)
    with pytest.raises(RpcError, match="(UNAVAILABLE|FAILED_PRECONDITION).*connected"):
        verify(parent)
