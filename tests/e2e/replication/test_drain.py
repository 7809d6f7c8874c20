"""What a child with --drain-timeout does between a signal and its end."""

import signal
import uuid

import pytest

from harness.cluster import wait_complete, wait_connected, wait_for_copy
from harness.otlp import exports
from harness.prometheus import api, histograms
from harness.prometheus.scraping import Target, times
from harness.replication.shards import owners
from harness.rpc import RpcError
from harness.samples import assert_same, count, ones
from harness.timing import holds_for, now, past, wait_until
from harness.writer import Writer, chart_names

LONG = "10m"  # A drain that waits for so long fails its test.
WHOLE = "everything was handed over"


def lines(child, *words):
    return [line for line in child.log().splitlines() if all(word in line for word in words)]


def wait_waiting(child, *words):
    wait_until(lambda: lines(child, "waiting to hand over", *words), f"a wait with {words}")


def test_a_backlog_crosses_a_slow_link_while_writes_are_turned_away(cluster):
    parent = cluster.parent()
    relay = cluster.relay(parent)
    child = cluster.child(parent=relay.address, drain_timeout=LONG)
    wait_complete(parent, child)
    relay.go_down()
    writer = Writer(child)
    writer.write(past(500), chart_names(8))
    child.send_signal()
    wait_waiting(child, "parent=hub", "not connected")

    assert [child.request("GET", path).status for path in ("/readyz", "/healthz")] == [503, 200]
    assert child.request("POST", "/api/v1/import", b"late 1\n").status == 503
    late = histograms.time_series({"__name__": "late"}, samples=[{"timestamp": now()}])
    assert histograms.write(child, [late]).status == 503
    export = exports.export_of([exports.gauge("late", exports.point(now(), as_double=1))])
    assert exports.post(child, export.SerializeToString()).status == 503
    for write in (lambda: writer.write([now()]),
                  lambda: exports.call(child, export.SerializeToString())):
        with pytest.raises(RpcError, match="the child is stopping") as raised:
            write()
        assert raised.value.code == "UNAVAILABLE"
    assert child.request("POST", "/-/reload").status == 200
    assert child.metrics().get("gapless_child_info") == 1
    assert_same(child.export(), writer.confirmed)

    # It takes longer than a stop without a drain may.
    relay.bytes_per_second, relay.delay_seconds = count(writer.confirmed), 0.1
    relay.come_up()
    child.wait_stopped(timeout=90)
    assert_same(parent.export(), writer.confirmed)
    assert lines(child, WHOLE, "parents=1")
    # A child that is to last may be collecting again, so its absence is still a fault.
    wait_connected(parent, child, False)
    assert not parent.status().children[0].retired


@pytest.mark.parametrize("dialler", ["child", "parent"])
def test_what_was_gathered_goes_at_once(cluster, dialler):
    with Target() as target:
        child = cluster.child(start=False, scrape=f"j={target.url}", interval="100ms",
                              sync_interval="10m", drain_timeout=LONG,
                              send_interval="12h" if dialler == "child" else "10m")
        parent = cluster.parent(*([child] if dialler == "parent" else []))
        child.start(parent=parent.address if dialler == "child" else None)
        wait_until(lambda: parent.replication("completion_ratio") == 1 or parent.replication(
            "expected_by_timestamp_seconds"), "the first round")
        if dialler == "child":
            wait_connected(parent, child, False)
        writer = Writer(child)
        writer.write([now()])
        wait_until(lambda: len(target.requests) >= 10, "scrapes")
        scraped = len(target.requests) - 1
        child.stop(signal.SIGINT)
    assert lines(child, WHOLE)
    assert len(times(parent, "m")) >= scraped
    assert_same(parent.export(["load"]), writer.confirmed)


def test_only_the_parents_that_it_keeps_data_for_are_awaited(cluster):
    child = cluster.child(drain_timeout=LONG)
    owner = cluster.parent(child, name="owner", shard=f"{owners('edge', 2)[0]}/2")
    other = cluster.parent(child, name="other", shard=f"{1 - owners('edge', 2)[0]}/2")
    direct = cluster.relay(child)
    direct.go_down()
    top = cluster.parent(owner, direct, name="top")
    writer = Writer(child)
    writer.write(past(10))
    wait_for_copy(top, child, writer.confirmed)
    wait_until(lambda: any(entry.other_shard for entry in child.status().parents), "a decline")
    direct.come_up()
    wait_until(lambda: any(entry.standby for entry in child.status().parents), "a standby")
    direct.stall()
    other.stop()
    writer.write([now()])
    child.stop()
    assert lines(child, WHOLE, "parents=1")
    assert_same(owner.export(), writer.confirmed)


def test_when_the_time_is_up_it_says_who_lacks_what(cluster):
    child = cluster.child(drain_timeout="3s", ephemeral=True)
    away, paused, whole = (cluster.parent(child, name=name) for name in ("away", "paused", "whole"))
    writer = Writer(child)
    writer.write([now()])
    for parent in (away, paused, whole):
        wait_for_copy(parent, child, writer.confirmed)
    away.stop()
    paused.admin("Pause", child="edge")
    writer.write(past(100))
    wait_for_copy(whole, child, writer.confirmed)
    child.stop()

    assert lines(child, "not handed over", "parent=away", "not connected")
    assert lines(child, "not handed over", "parent=paused", "or paused")
    assert not lines(child, "not handed over", "parent=whole") and not lines(child, WHOLE)
    wait_connected(whole, child, False)
    assert not whole.status().children[0].retired


def test_it_waits_for_a_first_parent_unless_it_has_nothing(cluster):
    child = cluster.child(drain_timeout=LONG)
    child.restart()
    writer = Writer(child)
    writer.write(past(10))
    child.send_signal()
    wait_waiting(child, "no parent takes this child")
    parent = cluster.parent(child)
    child.wait_stopped()
    assert_same(parent.export(), writer.confirmed)


def test_a_metered_link_carries_only_priority_series_and_a_second_signal_ends_the_wait(cluster):
    parent = cluster.parent()
    child = cluster.child(parent=parent.address, drain_timeout=LONG, metered="on", priority="rpm",
                          send_interval="10m")
    wait_connected(parent, child)
    engine = ones("rpm", past(100))
    child.import_samples(engine | ones("cargo", past(100)))
    child.send_signal()
    wait_until(lambda: parent.export() == engine, "the priority series")
    holds_for(lambda: parent.export() == engine and not child.death(), "the rest waits", 1)
    child.stop()
    assert lines(child, "not handed over", "parent=hub", "the link is metered")


def test_a_spent_budget_is_not_overdrawn(cluster):
    parent = cluster.parent()
    relay = cluster.relay(parent)
    child = cluster.child(parent=relay.address, drain_timeout="4s", link_budget="1MB/30d",
                          priority="load")
    Writer(child).write(past(5000))
    wait_until(lambda: parent.replication("expected_by_timestamp_seconds"), "the hang-up")
    wait_until(lambda: relay.is_quiet(0.5), "the end of the call")
    before = relay.bytes_up, len(relay.call_times)
    child.stop()
    assert (relay.bytes_up, len(relay.call_times)) == before
    assert lines(child, "not handed over", "parent=hub", "--link-budget is spent")


def test_an_ephemeral_child_that_left_whole_is_not_missed_and_its_successor_lists_no_loss(cluster):
    parent = cluster.parent()
    top = cluster.parent(parent, name="top")
    pod = cluster.child("pod", parent=parent.address, ephemeral=True, drain_timeout=LONG)
    writer = Writer(pod)
    for _ in range(2):
        # Until it hears of this life, the top lists no child, or still the end of the last one.
        wait_connected(top, pod)
        writer.write([now()])
        pod.stop()
        assert_same(parent.export(), writer.confirmed)
        for one in (parent, top):
            wait_until(lambda: one.status().children[0].retired, f"{one.name} to hear of the end")
            assert not api.warnings_of(one) and not one.admin.list("gaps")
            assert_same(one.export(), writer.confirmed)
        pod.replace_data(None)
        pod.start()

    writer.write([now()])
    wait_for_copy(parent, pod, writer.confirmed)
    pod.kill()
    wait_until(lambda: api.warnings_of(parent), "a warning of the child that was killed")


def test_a_parent_above_warns_until_it_has_heard_of_all_that_the_ended_child_had(cluster):
    parent = cluster.parent()
    relay = cluster.relay(parent)
    top = cluster.parent(relay, name="top")
    pod = cluster.child("pod", parent=parent.address, ephemeral=True, drain_timeout=LONG)
    writer = Writer(pod)
    writer.write([now()])
    wait_for_copy(top, pod, writer.confirmed)
    relay.go_down()
    wait_connected(top, pod, False)
    writer.write([now()], [f"chart_{uuid.uuid4().hex}" for _ in range(500)], [0])
    writer.write([now()], ["last"], [0])
    pod.stop()
    relay.bytes_per_second = 10_000
    relay.come_up()

    def whole_answer():
        _, answer = api.call(top, "query", query="last[1h]")
        return not answer.get("warnings") and answer

    assert wait_until(whole_answer, "an answer without warnings")["data"]["result"]
