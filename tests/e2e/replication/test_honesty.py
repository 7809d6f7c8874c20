"""What a parent does not know, it does not show as whole."""

import socket

import pytest

from harness.cluster import wait_complete, wait_connected, wait_for_copy
from harness.replication.gaps import assert_gaps_cover, kinds_of_gaps, span_of
from harness.samples import assert_same, without
from harness.timing import DAY, HOUR, MINUTE, SECOND, millis, now, past, timestamp, wait_until
from harness.writer import Writer


def entry_of(parent, child):
    return next(entry for entry in parent.status().children if entry.child == child.name)


def test_the_top_is_not_complete_while_the_middle_has_yet_to_hear_what_a_child_holds(
        cluster, child, writer):
    writer.write(past(300))
    link = cluster.relay(child)
    link.delay_seconds = 0.15
    middle = cluster.parent(name="middle")
    top = cluster.parent(middle, name="top")
    middle.restart(child=link.address)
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
