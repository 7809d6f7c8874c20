"""Seals on real processes: Verify without the child, for a fleet, and the scrub."""

import pytest

from harness.cluster import wait_connected, wait_for_copy
from harness.faults import FakeClock, spoil_value
from harness.rpc import RpcError, enum_name
from harness.samples import count
from harness.timing import DAY, HOUR, MINUTE, millis, now, past, timestamp, wait_until
from harness.writer import Writer


def wait_for_seals(parent, samples):
    wait_until(lambda: parent.admin("Verify").sealed_samples == samples, "the seals")


def test_a_clean_stop_seals_up_to_the_last_sample(cluster, child, writer):
    parent = cluster.parent(child)
    last = now()
    writer.write([*past(72, step=HOUR), last])
    wait_for_copy(parent, child, writer.confirmed)
    child.stop()
    wait_connected(parent, child, False)

    verdict = parent.admin("Verify", child=child.name, end=timestamp(last))
    assert verdict.identical and verdict.sealed_samples == count(writer.confirmed)
    open_ended = parent.admin("Verify", child=child.name)
    [rest] = open_ended.uncompared
    assert not open_ended.identical and millis(rest.after) == last and "away" in rest.reason
    parent.admin("Retire", child=child.name)
    assert parent.admin("Verify", child=child.name).identical


def test_a_parent_above_verifies_what_the_child_has_expired(cluster, child, writer):
    times = past(10 * 24, step=HOUR)
    writer.write(times)
    middle = cluster.parent(child, name="middle")
    top = cluster.parent(middle, name="top")
    wait_for_copy(top, child, writer.confirmed)
    wait_for_seals(top, count(writer.confirmed))
    for service in (child, middle):
        service.restart(retention="1d")
        service.admin("Purge")
    wait_until(lambda: count(middle.export()) < 4 * 30, "the expiry")
    wait_connected(top, child)

    verdict = top.admin("Verify", child=child.name, start=timestamp(times[0]))
    assert verdict.identical and not verdict.uncompared
    assert 0 < verdict.samples < 4 * 30 and verdict.sealed_samples > 4 * 200


def test_one_call_verifies_a_fleet_and_names_the_worst_first(cluster):
    times = past(48, step=HOUR)
    writers = [Writer(cluster.child(name)) for name in ("away", "sound", "spoiled")]
    parent = cluster.parent(*(writer.child for writer in writers))
    for writer in writers:
        writer.write(times, ["load", writer.child.name])
        wait_for_copy(parent, writer.child, writer.confirmed)
    wait_for_seals(parent, 3 * 48 * 8)
    assert parent.admin("Verify").identical

    writers[0].child.kill()
    parent.stop()
    spoil_value(parent, "spoiled", "load")
    parent.start()
    for writer in writers[1:]:
        wait_connected(parent, writer.child)
    verdict = parent.admin("Verify")
    assert [(one.child, one.identical, one.conflicting, len(one.uncompared))
            for one in verdict.children] == [
                ("spoiled", False, 1, 0), ("away", False, 0, 1), ("sound", True, 0, 0)]
    assert (verdict.identical, verdict.child_count, verdict.identical_child_count) == (False, 3, 1)
    assert [one.child for one in parent.admin("Verify", chart="sound").children] == ["sound"]
    with pytest.raises(RpcError, match="NOT_FOUND"):
        parent.admin("Verify", chart="typo")
    with pytest.raises(RpcError, match="FAILED_PRECONDITION"):
        writers[1].child.admin("Verify")

    assert parent.admin("Verify", repair=True).corrected == 1
    assert parent.admin("Verify", end=timestamp(times[-1])).identical


def test_a_flaw_is_shown_until_the_child_is_back_to_mend_it(cluster, child, writer):
    writer.write(past(48, step=HOUR))
    parent = cluster.parent(child, scrub_interval="0")
    wait_for_copy(parent, child, writer.confirmed)
    wait_for_seals(parent, count(writer.confirmed))
    assert not parent.status().store.HasField("scrub")
    child.stop()
    parent.stop()
    spoil_value(parent, child.name, "load")
    began = now()
    parent.start(scrub_interval="1s")

    wait_until(lambda: parent.metrics().get("gapless_scrub_flaws") == 1, "the flaw")
    [flaw] = parent.status().store.scrub.flaws
    assert flaw.child == child.name and millis(flaw.before) - millis(flaw.after) <= DAY
    parent.restart(scrub_interval="7d")
    finished = wait_until(
        lambda: parent.metrics().get("gapless_scrub_last_finished_timestamp_seconds"), "the time")
    assert began <= finished * 1000 <= now() and parent.status().store.scrub.flaw_count == 1

    child.start()
    wait_until(lambda: parent.metrics().get("gapless_scrub_flaws") == 0, "the mending")
    assert parent.metrics().get("gapless_scrub_corrected_samples_total") == 1
    assert parent.export() == writer.confirmed


def test_coverage_on_a_parent_says_that_the_child_was_off(cluster, child, writer):
    before = past(10, ending=0, step=MINUTE)
    writer.write(before)
    child.stop()
    FakeClock(child, 3 * HOUR)
    child.start()
    resumed = now() + 3 * HOUR
    writer.write([resumed])
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    child.stop()

    def spans():
        [chart] = parent.admin("Coverage", start=timestamp(before[0]), end=timestamp(now() + HOUR),
                               max_interval={"seconds": 120}).charts
        return [(millis(span.after), enum_name(span, "reason")) for span in chart.spans]

    wait_until(lambda: spans() == [(before[-1], "COVERAGE_REASON_CHILD_OFF")], "the reason")
