"""Each kind of warning of docs/incomplete-answers.md, and each case of none, on real processes."""

import datetime

from harness.cluster import wait_complete, wait_connected, wait_for_copy
from harness.credentials import SECRET, secured
from harness.ports import Port
from harness.prometheus.api import call, warnings_of
from harness.replication.gaps import kinds_of_gaps
from harness.replication.shards import owners
from harness.timing import DAY, HOUR, MINUTE, SECOND, now, past, wait_until
from harness.writer import Writer

AWAY = "are unknown: not connected"


def ask(service, route, **parameters):
    status, answer = call(service, route, **parameters)
    assert status == 200, answer
    return answer


def warnings(service, query, at=None, **parameters):
    return warnings_of(service, query, time=(at or now()) / SECOND, **parameters)


def text_of(time):
    moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(milliseconds=time)
    return moment.isoformat("T", "milliseconds") + "Z"


def test_a_healthy_fleet_has_no_warning_in_its_last_second_or_the_future(cluster, child, writer):
    idle = cluster.child("idle")
    Writer(idle).write(past(10, ending=DAY), ["live"])
    with writer.live():
        parent = cluster.parent(child, idle)
        top = cluster.parent(parent, name="top")
        for one in (child, idle):
            wait_complete(top, one)
        wait_until(lambda: not warnings(top, "live[2d]"), "the chain to be whole")
        for service in (child, parent, top) * 20:
            answer = ask(service, "query_range", query="count(live)", step=60,
                         start=(now() - HOUR) / SECOND, end=(now() + HOUR) / SECOND)
            assert answer["data"]["result"] and "warnings" not in answer
        assert "warnings" not in ask(top, "labels")


def test_a_span_is_unknown_then_pending_and_then_skipped_or_whole(cluster, child, writer):
    before, during = past(60, ending=2 * HOUR), past(60, ending=HOUR)
    writer.write(before, ["load", "other", "given_up"])
    link = cluster.relay(child)
    parent = cluster.parent(link)
    top = cluster.parent(parent, name="top")
    wait_for_copy(top, child, writer.confirmed)

    link.go_down()
    wait_connected(top, child, False)
    writer.write(during, ["load", "given_up"])
    for service in (parent, top):
        [warning] = warnings(service, "load[3h]")
        assert f'child "edge" from {text_of(before[-1])} to ' in warning and AWAY in warning
        assert warnings(service, "load[3h]", before[-1]) == []
        assert warnings(service, 'load{child="another"}[3h]') == []
    for route in ("series", "labels", "label/d/values"):
        [warning] = ask(parent, route, match="load")["warnings"]
        assert AWAY in warning
        assert "warnings" not in ask(parent, route, end=before[-1] / SECOND, match="load")

    parent.admin("Pause", child=child.name)
    link.come_up()
    pending = (f'incomplete: samples of child "edge" from {text_of(before[-1])} '
               f"to {text_of(during[-1])} are pending: ")
    for service, reason in ((parent, "yet to be fetched"), (top, "the source is yet to fetch it")):
        wait_until(lambda: warnings(service, "load[3h]") == [pending + reason], "a pending span")
        assert warnings(service, "other[3h]") == warnings(service, "load") == []
    assert ask(parent, "series", match="load")["warnings"] == [pending + "yet to be fetched"]
    assert "warnings" not in ask(parent, "series", match="other")

    parent.admin("Skip", child=child.name, match=["given_up"])
    parent.admin("Resume", child=child.name)
    for service in (parent, top):
        wait_until(lambda: not warnings(service, "load[3h]"), "the gap to be filled")
        wait_until(lambda: "are skipped" in "".join(warnings(service, "given_up[3h]")), "the skip")


def test_a_loss_is_warned_of_until_it_is_closed_and_a_retired_child_never(cluster, child, writer):
    writer.write(past(60, ending=HOUR))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    child.wipe()
    wait_until(lambda: kinds_of_gaps(parent), "the loss")
    wait_complete(parent, child)
    [warning] = warnings(parent, "load")
    assert "are lost: the source's data directory was wiped" in warning
    parent.admin("CloseGaps", child=child.name)
    assert warnings(parent, "load") == []

    child.stop()
    wait_connected(parent, child, False)
    parent.restart()
    [warning] = warnings(parent, "load")
    assert AWAY in warning
    parent.admin("Retire", child=child.name)
    assert warnings(parent, "load") == []


def test_a_child_that_is_expected_is_missed_before_it_has_a_name(cluster, child, writer):
    writer.write(past(10))
    late = cluster.child("late", start=False)
    parent = cluster.parent(child, late)
    wait_complete(parent, child)
    [warning] = warnings(parent, "load")
    assert f'the child at "{late.address}"' in warning and "never connected" in warning
    assert warnings(parent, 'load{child="edge"}') == warnings(parent, "load", child="edge") == []
    assert ask(parent, "settled")["data"]["until"] == 0
    late.start()
    wait_complete(parent, late)
    assert warnings(parent, "load") == []


def test_a_shard_warns_unless_it_owns_the_children_that_are_named(cluster, child, writer):
    writer.write(past(10))
    [owner] = owners(child.name, 2)
    own, other = (cluster.parent(child, name=f"hub-{index}", shard=f"{index}/2")
                  for index in (owner, 1 - owner))
    wait_complete(own, child)
    for service, query in ((own, "load"), (other, 'load{child="edge"}')):
        assert any("holds only its share" in one for one in warnings(service, query))
    assert any("only its share" in one for one in ask(own, "label/child/values")["warnings"])
    assert warnings(own, 'load{child="edge"}') == []


def test_a_metered_link_warns_of_all_but_priority_series(cluster):
    ship = cluster.child("ship", priority="engine_rpm", metered="on")
    parent = cluster.parent(ship)
    with Writer(ship).live(["engine_rpm", "cabin"]):
        wait_until(lambda: parent.export(["engine_rpm"]) and not warnings(parent, "engine_rpm"),
                   "the priority series")
        [warning] = wait_until(lambda: warnings(parent, "cabin"), "word of what is held back")
        assert "are pending: the link is metered" in warning
        ship.admin("SetMetered", metered=False)
        wait_until(lambda: not warnings(parent, "cabin"), "the rest")


def test_rows_that_are_gathered_are_unknown(cluster):
    ship = cluster.child("ship", send_interval="15m")
    writer = Writer(ship)
    writer.write(sent := past(10, ending=10 * MINUTE))
    parent = cluster.parent(ship)
    wait_for_copy(parent, ship, writer.confirmed)
    [warning] = warnings(parent, "load")
    assert "--send-interval" in warning
    assert warnings(parent, "load", sent[-1]) == []


def test_a_bound_credential_hears_only_of_its_own_child(cluster, authority):
    children = [secured(cluster, authority, "child", name, ["cert:hub rights=pull"])
                for name in ("mine", "secret")]
    nobody = Port()
    parent = secured(cluster, authority, "parent", "hub",
                     [f"{SECRET}-mine rights=read child=mine", "cert:mine rights=supply",
                      "cert:secret rights=supply"],
                     child=[nobody.address, *(one.address for one in children)])
    for one in children:
        writer = Writer(one)
        writer.write(past(10))
        wait_for_copy(parent, one, writer.confirmed)
    children[1].stop()
    wait_connected(parent, children[1], False)
    assert len(warnings(parent, "load")) == 2

    parent.call_as(authority.caller(f"{SECRET}-mine"))
    assert warnings(parent, "load") == warnings(parent, "load", child="secret") == []
    assert "warnings" not in ask(parent, "labels")
    assert [one["child"] for one in ask(parent, "settled")["data"]["children"]] == ["mine"]
    children[0].stop()
    [warning] = wait_until(lambda: warnings(parent, "load"), "its own child's absence")
    assert '"mine"' in warning
    nobody.release()
