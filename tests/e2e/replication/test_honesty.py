"""What a parent does not know, it does not show as whole."""

import json
import socket

import pytest

from harness.cluster import wait_complete, wait_connected, wait_for_copy
from harness.ctl import NO, ctl, says, says_whole
from harness.prometheus.api import warnings_of
from harness.replication.gaps import assert_gaps_cover, kinds_of_gaps, span_of
from harness.rpc import enum_name
from harness.samples import assert_same, without
from harness.timing import (DAY, HOUR, MINUTE, SECOND, holds_for, millis, now, past, timestamp,
                            wait_until)
from harness.writer import Writer


def entry_of(parent, child):
    return next(entry for entry in parent.status().children if entry.child == child.name)


def far_link(cluster, service):
    """Each step of the protocol lasts long enough to be seen."""
    link = cluster.relay(service)
    link.delay_seconds = 0.3
    return link


def settled_until(parent, child):
    """In milliseconds, and 0 for an unknown child."""
    children = json.loads(parent.request("GET", "/api/v1/settled").text)["data"]["children"]
    return sum(entry["until"] * 1000 for entry in children if entry["child"] == child)


def parent_of_ended_child(cluster, ending, name="edge"):
    """Also returns the samples of that child."""
    child = cluster.child(name, ephemeral=ending == "ephemeral" or None)
    writer = Writer(child)
    writer.write(past(300))
    parent = cluster.parent(child, name="first")
    wait_for_copy(parent, child, writer.confirmed)
    child.stop()
    wait_connected(parent, child, False)
    if ending == "retired":
        parent.admin("Retire", child=name)
    return parent, writer.confirmed


def test_a_sibling_does_not_forget_an_ephemeral_child_that_it_is_yet_to_copy(cluster):
    first, samples = parent_of_ended_child(cluster, "ephemeral")
    second = cluster.parent(name="second", sibling=far_link(cluster, first).address)
    wait_until(lambda: second.export() == samples, "the copy")
    assert "forgotten" not in second.log()


def test_an_ephemeral_child_goes_when_what_a_lost_sibling_never_sent_has_expired(cluster):
    first, _ = parent_of_ended_child(cluster, "ephemeral")
    link = far_link(cluster, first)
    second = cluster.parent(name="second", sibling=link.address)
    wait_until(lambda: any(entry.ephemeral for entry in second.status().children), "the listing")
    second.restart(sibling=None, retention="1s")
    second.admin("Purge")
    wait_until(lambda: not second.status().children, "the child to be forgotten")


@pytest.mark.parametrize("way", ["sibling", "child"])
def test_a_retired_child_is_not_settled_before_its_samples_have_come(cluster, way):
    first, samples = parent_of_ended_child(cluster, "retired")
    second = cluster.parent(name="second", **{way: far_link(cluster, first).address})
    wait_until(lambda: settled_until(second, "edge") > now() - MINUTE, "the settled time")
    assert_same(second.export(), samples)


@pytest.mark.parametrize("ending", ["ephemeral", "retired"])
def test_an_ended_child_does_not_make_the_top_whole_early_or_without_the_middle(cluster, ending):
    middle, samples = parent_of_ended_child(cluster, ending)
    top = cluster.parent(far_link(cluster, middle), name="top")
    best = {"retired": "Whole: nothing is pending, lost or skipped.",
            "ephemeral": "Not known to be whole: edge left without a handover, and may yet return."}
    wait_until(lambda: says(top, best[ending]), "the verdict")
    assert_same(top.export(), samples)
    middle.stop()
    wait_until(lambda: not says(top, best[ending]), "the top to miss the middle")


def test_a_wiped_parent_warns_until_its_sibling_has_told_what_it_holds(cluster, child, writer):
    first, samples = parent_of_ended_child(cluster, "retired", name="closed")
    link = cluster.relay(first)
    link.go_down()
    writer.write(past(10))
    second = cluster.parent(child, name="second", sibling=link.address)
    wait_complete(second, child)
    [warning] = warnings_of(second)
    assert "samples of all children" in warning and "a sibling has yet to tell" in warning
    assert settled_until(second, child.name) == 0

    def state_of_yesterday():
        answer = second.admin("Coverage", child=child.name, start=timestamp(now() - 2 * DAY),
                              end=timestamp(now() - DAY))
        return [enum_name(span, "state") for span in answer.charts[-1].spans]

    assert state_of_yesterday() == ["COVERAGE_STATE_UNKNOWN"]

    link.come_up()
    wait_until(lambda: not warnings_of(second), "the warning to end")
    assert state_of_yesterday() == ["COVERAGE_STATE_NOT_COLLECTED"]
    assert_same(second.export(['{child="closed"}']), samples)
    link.go_down()
    second.restart()
    wait_complete(second, child)
    assert not warnings_of(second)


def test_a_name_that_lists_no_other_parent_is_no_word_from_the_siblings(cluster, child, writer):
    writer.write(past(10))
    parent = cluster.parent(child, start=False)
    parent.flags["siblings_dns"] = parent.address
    parent.start()
    wait_complete(parent, child)
    wait_until(lambda: not any(one.sibling for one in parent.status().targets) and
               parent.status().discovery[0].addresses, "the parent to know its own address")
    [warning] = warnings_of(parent)
    assert "a sibling has yet to tell" in warning
    assert says(parent, "Not known to be whole: a sibling has yet to tell what it holds.")


@pytest.mark.parametrize("way", ["sibling", "child"])
def test_what_a_retired_child_held_back_is_pending_everywhere_until_it_is_skipped(
        cluster, child, writer, way):
    writer.write(past(100, ending=HOUR))
    first = cluster.parent(child, name="first")
    wait_for_copy(first, child, writer.confirmed)
    child.admin("SetMetered", metered=True)
    writer.write(past(100))
    wait_until(lambda: first.admin.list("gaps"), "the pending span")
    child.stop()
    wait_connected(first, child, False)
    first.admin("Retire", child="edge")
    second = cluster.parent(name="second", **{way: first.address})
    wait_until(lambda: second.export() == first.export(), "the copy")
    holds_for(lambda: not says_whole(second), "no claim of wholeness", 1.5)

    assert first.admin("Skip", child="edge").skipped_chart_seconds > 3000
    for parent in (first, second):
        wait_until(lambda: {enum_name(gap, "state") for gap in parent.admin.list("gaps")}
                   == {"GAP_STATE_SKIPPED"}, "the span to be skipped")
        wait_until(lambda: "Not whole" in ctl(parent, "status", code=NO).out, "the verdict")


def test_a_child_does_not_vouch_for_a_wiped_parent(cluster, child, writer):
    writer.write(past(300))
    parent = cluster.parent(far_link(cluster, child))
    wait_until(lambda: says_whole(child), "the report")
    parent.wipe()
    wait_until(lambda: child.log().count("msg=connected") == 2, "the parent to be back")
    wait_until(lambda: says_whole(child), "the verdict")
    assert_same(parent.export(), writer.confirmed)


def test_the_top_settles_no_further_than_the_middle_has_heard(cluster, child, writer):
    times = past(300, ending=0)
    writer.write(times)
    other = cluster.child("other")
    link = cluster.relay(child)
    top = cluster.parent(cluster.parent(link, other, name="middle"), name="top")
    with Writer(other).live(interval=0.2):
        wait_until(lambda: settled_until(top, "edge") >= times[-1] - 1, "the samples to settle")
        link.stall()
        written = now()
        writer.write([written])
        holds_for(lambda: settled_until(top, "edge") < written, "the settled time stands", 2)


@pytest.mark.parametrize("cause", ["away", "metered"])
def test_verify_at_the_top_does_not_vouch_for_what_the_middle_lacks(cluster, child, writer, cause):
    times = past(300, ending=HOUR)
    writer.write(times)
    middle = cluster.parent(child, name="middle")
    top = cluster.parent(middle, name="top")
    wait_for_copy(top, child, writer.confirmed)
    assert top.admin("Verify", child="edge").identical
    if cause == "away":
        middle.restart(child=None)
        wait_until(lambda: "has no link" in entry_of(top, child).fault, "word of the absence")
    else:
        child.admin("SetMetered", metered=True)
    writer.write(past(50, ending=0))
    wait_until(lambda: cause == "away" or entry_of(top, child).deferred_for, "word of the metering")

    verdict = top.admin("Verify", child="edge")
    assert not verdict.identical and "a parent in between" in verdict.uncompared[-1].reason
    assert not top.admin("Verify").identical
    assert top.admin("Verify", child="edge", end=timestamp(times[-2])).identical


def test_the_top_is_not_complete_while_the_middle_has_yet_to_hear_what_a_child_holds(
        cluster, child, writer):
    writer.write(past(300))
    middle = cluster.parent(name="middle")
    top = cluster.parent(middle, name="top")
    middle.restart(child=far_link(cluster, child).address)
    wait_until(lambda: any(entry.completion == 1 for entry in top.status().children),
               "the completion")
    assert_same(top.export(['{child="edge"}']), writer.confirmed)


def test_verify_says_what_it_could_not_compare(cluster):
    child = cluster.child(retention="90d")
    writer = Writer(child)
    writer.write(past(60 * 24, step=HOUR))
    child.restart(retention="14d")
    child.admin("Purge")
    parent = cluster.parent(child)
    wait_for_copy(parent, child, child.export())

    def verify(first, last):
        return parent.admin("Verify", child=child.name, start=timestamp(first), end=timestamp(last))

    month = (now() - 50 * DAY, now() - 20 * DAY)
    expired = verify(*month)
    assert expired.HasField("identical") and not expired.identical and expired.samples == 0
    [part] = expired.uncompared
    assert span_of(part) == (month[0] - 1, month[1]) and "source's --retention" in part.reason

    partly = verify(month[0], now())
    assert not partly.identical and partly.samples > 0 and partly.missing == 0
    assert millis(partly.uncompared[0].before) == pytest.approx(now() - 14 * DAY, abs=3 * HOUR)

    kept = verify(now() - 13 * DAY, now())
    assert kept.identical and not kept.uncompared
    everything = parent.admin("Verify", child=child.name)
    assert everything.identical and len(everything.uncompared) == 1


def test_verify_does_not_vouch_for_what_a_wiped_child_cannot_show(cluster, child, writer):
    writer.write(past(48, ending=DAY, step=HOUR))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    child.stop()
    child.replace_data(None)
    child.start()
    writer.write([now()])
    wait_for_copy(parent, child, writer.confirmed)

    for end in (now() - DAY, now()):
        response = parent.admin("Verify", child=child.name, start=timestamp(now() - 2 * DAY),
                                end=timestamp(end))
        assert not response.identical and "no longer has" in response.uncompared[0].reason


@pytest.mark.parametrize("reason", ["WIPED", "RESTORED"])
def test_what_a_child_collected_and_lost_in_an_outage_is_listed(cluster, child, writer, reason):
    backup = cluster.directory / "backup"
    writer.write(past(10, ending=2 * HOUR))
    child.admin("Backup", directory=str(backup))
    writer.write(past(10, ending=HOUR))
    parent = cluster.parent(child)
    above = cluster.parent(parent, name="above")
    wait_for_copy(above, child, writer.confirmed)
    held = above.export()
    parent.stop()

    writer.write(past(100), ["load", "born_in_the_outage"])
    child.stop()
    child.replace_data(backup if reason == "RESTORED" else None)
    earliest = now()
    child.start()
    latest = now()
    child.restart()
    parent.start()

    for service in (parent, above):
        wait_until(lambda: kinds_of_gaps(service) == {("LOST", f"SOURCE_{reason}")}, "the loss")
        wait_complete(service, child)
        [gap] = service.admin.list("gaps")
        after, before = span_of(gap)
        assert after == max(held['load{d="0"}']) and earliest <= before <= latest
        assert_gaps_cover(service, without(writer.confirmed, held))
    found_at = parent.replication("last_loss_timestamp_seconds")
    parent.restart()
    assert found_at and parent.replication("last_loss_timestamp_seconds") == found_at
    parent.admin("CloseGaps", child=child.name)
    assert not parent.admin.list("gaps")


def test_some_samples_in_a_lost_span_do_not_close_it(cluster, child, writer):
    times = past(600, ending=HOUR)
    writer.write(times)
    parent = cluster.parent(child, start=False)
    relay = cluster.relay(child)
    relay.bytes_per_second = 1000
    parent.start(child=relay.address)
    wait_until(lambda: parent.admin.list("gaps"), "the announcement")
    relay.go_down()
    child.stop()
    child.replace_data(None)
    child.start()
    sparse = Writer(child)
    sparse.write(times[::10])
    parent.restart(child=child.address)

    wait_until(lambda: not without(sparse.confirmed, parent.export()), "the sparse samples")
    wait_complete(parent, child)
    lost = without(writer.confirmed, parent.export())
    assert lost
    assert_gaps_cover(parent, lost, state="GAP_STATE_LOST")


def test_a_parent_above_shows_the_childs_own_state(cluster, child, writer):
    relay = cluster.relay(child)
    below = cluster.parent(relay, name="below")
    middle = cluster.parent(below, name="middle")
    top = cluster.parent(middle, name="top")
    writer.write([now()])
    wait_for_copy(top, child, writer.confirmed)

    relay.go_down()
    for parent in (below, middle, top):
        wait_connected(parent, child, False)
    last_contact = millis(entry_of(below, child).last_contact)
    for parent in (middle, top):
        entry = entry_of(parent, child)
        assert not entry.HasField("completion") and '"below" has no link to it' in entry.fault
        assert millis(entry.last_contact) == last_contact
    top.restart()
    wait_until(lambda: "has no link" in entry_of(top, child).fault, "the state after a restart")

    relay.come_up()
    writer.write([now()])
    wait_for_copy(top, child, writer.confirmed)
    assert not entry_of(top, child).fault


def test_a_parent_turns_to_its_direct_link_when_the_one_below_has_none(cluster, child, writer):
    by_parent, direct = cluster.relay(child), cluster.relay(child)
    direct.go_down()
    below = cluster.parent(by_parent, name="below")
    above = cluster.parent(below, direct, name="above")
    writer.write(past(100, ending=HOUR))
    wait_for_copy(above, child, writer.confirmed)
    # What is pending when the way changes must not end up as lost.
    above.admin("Pause", child=child.name)
    writer.write(past(100))
    wait_until(lambda: above.admin.list("gaps"), "the backlog")
    direct.come_up()
    wait_until(lambda: any(entry.standby for entry in child.status().parents), "the standby")

    by_parent.go_down()
    wait_until(lambda: entry_of(above, child).address == direct.address, "the direct link")
    above.admin("Resume", child=child.name)
    writer.write([now()])
    wait_for_copy(above, child, writer.confirmed)
    assert not above.admin.list("gaps")


def test_a_dead_childs_last_contact_address_and_fault_outlast_a_restart(cluster, child, writer):
    parent = cluster.parent(child)
    wait_complete(parent, child)
    child.kill()
    wait_connected(parent, child, False)
    before = entry_of(parent, child)
    assert before.fault and millis(before.last_contact) > now() - MINUTE

    parent.restart()
    after = entry_of(parent, child)
    assert (after.address, after.fault) == (child.address, before.fault)
    assert millis(after.last_contact) == pytest.approx(millis(before.last_contact), abs=SECOND)


@pytest.mark.parametrize("how", ["refuses", "is silent"])
def test_an_address_that_does_not_answer_is_called_unreachable(cluster, authority, how):
    with socket.socket() as listener, socket.socket() as filler:
        listener.bind(("127.0.0.1", 0))
        address = "127.0.0.1:%d" % listener.getsockname()[1]
        if how == "is silent":
            # With its queue full, the kernel drops further connections without a word.
            listener.listen(0)
            filler.connect(listener.getsockname())
        parent = cluster.parent(start=False, tls_ca=authority.file)
        parent.start(child=address)
        error = wait_until(lambda: parent.status().targets[0].last_error, "the first failure")
    assert error.startswith("unreachable") and "--tls" not in error
    assert "unreachable" in parent.log() and "--tls-c" not in parent.log()
