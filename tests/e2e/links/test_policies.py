"""Priorities, metering and schedules, on real processes."""

import pytest

from harness.cluster import wait_for_copy
from harness.failed_start import refusal
from harness.rpc import RpcError
from harness.samples import assert_same, merged, to_bits
from harness.timing import DAY, HOUR, holds_for, now, past, wait_until
from harness.writer import fill_until_eviction

ENGINE, CARGO = 'rpm{job="engine"}', 'temperature{job="cargo"}'


def rows(series, times):
    return {series: dict(zip(times, to_bits(map(float, times))))}


@pytest.mark.parametrize("dialler", ["child", "parent"])
def test_a_child_that_hangs_up_is_expected_back_and_not_dialled_meanwhile(cluster, dialler):
    child = cluster.child(send_interval="12h")
    samples = rows(ENGINE, past(10))
    child.import_samples(samples)
    parent = cluster.parent()
    relay = cluster.relay(parent if dialler == "child" else child)
    child.restart(parent=relay.address if dialler == "child" else None)
    parent.restart(child=relay.address if dialler == "parent" else None)

    due = wait_until(lambda: parent.replication("expected_by_timestamp_seconds"), "the hang-up")
    calls = len(relay.call_times)
    assert 12 * HOUR < 1000 * due - now() < 14 * HOUR
    assert parent.export() == samples and not parent.status().children[0].fault
    holds_for(lambda: len(relay.call_times) == calls, "nobody dials", 3)
    parent.restart(child=None)
    assert parent.replication("expected_by_timestamp_seconds") == due


def test_a_child_that_has_hung_up_calls_at_once_when_it_is_told_of_a_free_link(cluster):
    parent = cluster.parent()
    child = cluster.child(parent=parent.address, send_interval="12h")
    wait_until(lambda: parent.replication("expected_by_timestamp_seconds"), "the hang-up")
    child.admin("SetMetered", metered=False, free=True)
    samples = {}
    for row in range(2):
        samples = merged(samples, rows(ENGINE, [now() + row]))
        child.import_samples(samples)
        wait_for_copy(parent, child, samples)


def test_the_cap_takes_priority_series_last(cluster):
    child = cluster.child(retention="30d", priority='{job="engine"}', max_disk="16MiB")
    kept = rows(ENGINE, past(1000, ending=20 * DAY))
    child.import_samples(kept)
    fill_until_eviction(child)
    assert_same(child.export(["rpm"]), kept)
    parent = cluster.parent(child)
    wait_until(lambda: parent.export(["rpm"]) == kept, "the copy")


def test_set_metered_needs_a_child_and_a_clear_wish(cluster, child):
    for service, fields, code in (
            (cluster.parent(), {"metered": True}, "FAILED_PRECONDITION"),
            (child, {}, "INVALID_ARGUMENT"),
            (child, {"metered": True, "free": True}, "INVALID_ARGUMENT")):
        with pytest.raises(RpcError) as raised:
            service.admin("SetMetered", **fields)
        assert raised.value.code == code
    assert not child.status().metered


@pytest.mark.parametrize("budget", ["50MB", "50MB/month", "50/30d", "30d/50MB", "50MB/0s"])
def test_a_bad_budget_stops_the_start(cluster, budget):
    assert "such as 50MB/30d" in refusal(cluster.child(start=False), link_budget=budget)
