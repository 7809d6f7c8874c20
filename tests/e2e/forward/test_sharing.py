"""Siblings that have the same receiver."""

import pytest

from harness.cluster import wait_for_copy
from harness.ctl import ctl
from harness.manual import recipe
from harness.peers import Prometheus
from harness.prometheus.prompb import with_child
from harness.prometheus.receiver import Receiver, forward_gaps, wait_forwarded
from harness.replication.fleet import start_children
from harness.replication.shards import copies_for, wait_to_hold
from harness.samples import assert_same, count, merged, without
from harness.timing import DAY, HOUR, MINUTE, now, past, wait_until
from harness.writer import repeating


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


def written(*writers):
    return merged(*(with_child(writer.confirmed, writer.child.name) for writer in writers))


def repeats(receiver):
    return sum(map(count, receiver.taken)) - count(receiver.held())


def sharing(parent):
    return parent.status().forwards[0].sharing


def wait_for_roles(parents, child="edge"):
    """Returns the active parent, and then the others."""
    def agreed():
        names = {sharing(parent).forwarded_by.get(child) for parent in parents}
        return len(names) == 1 and names <= {parent.name for parent in parents} and names.pop()

    name = wait_until(agreed, "all to name one parent")
    return sorted(parents, key=lambda parent: parent.name != name)


def wait_until_settled(parents, receiver, *writers):
    """The receiver has everything, and no parent has anything left that it might send."""
    def is_settled(parent):
        [forward] = parent.status().forwards
        return forward.completion == 1 and not (
            forward.sharing.unconfirmed_seconds or forward.sharing.undecided_children)

    wait_until(lambda: not without(written(*writers), receiver.held()), "everything to arrive")
    wait_until(lambda: all(map(is_settled, parents)), "everything to be confirmed")
    assert_same(receiver.held(), written(*writers))


def configure(parent, url, *lines):
    (parent.home / "gapless.toml").write_text("\n".join(["[[forward]]", f'url = "{url}"', *lines]))
    parent.flags["config"] = "gapless.toml"


def start(parents, **flags):
    for parent in parents:
        parent.launch(**flags)
    for parent in parents:
        parent.wait_ready()


def start_on_own_ways(cluster, child, receiver, number):
    """Each parent reaches the receiver through a relay of its own."""
    parents = cluster.siblings(child, number=number, start=False)
    ways = {}
    for parent in parents:
        ways[parent] = cluster.relay(receiver)
        configure(parent, f"http://{ways[parent].address}/api/v1/write", 'identity = "store"')
    start(parents)
    return parents, ways


def test_shards_send_each_sample_once_through_wipes_and_a_fourth_shard(cluster, receiver):
    writers = start_children(cluster, 6, retention="40d")
    for writer in writers:
        writer.write(past(30 * 24, ending=DAY, step=HOUR))
    parents = cluster.siblings(*(writer.child for writer in writers), number=4, start=False,
                               copies=2, forward=receiver.url)

    def collect_and_check(shards):
        for writer in writers:
            writer.write([now()])
        for index, parent in enumerate(parents[:shards]):
            wait_to_hold(parent, copies_for(index, shards, writers, 2))
        wait_until_settled(parents[:shards], receiver, *writers)
        assert repeats(receiver) == 0

    for parent in parents[:3]:
        parent.flags["shard"] = f"{parent.name}/3"
    start(parents[:3])
    collect_and_check(3)
    roles = [parent.metrics() for parent in parents[:3]]
    assert [sum(metrics.forward("children", role=role) for metrics in roles)
            for role in ("active", "standby", "undecided")] == [6, 6, 0]
    assert all(metrics.forward("up") == 1 and metrics.forward("lost_ranges_total") == 0
               for metrics in roles)

    max(parents[:3], key=lambda parent: sharing(parent).active_children).wipe()
    collect_and_check(3)

    for parent in parents[:3]:
        parent.stop()
    for parent in parents:
        parent.flags["shard"] = f"{parent.name}/4"
    start(parents)
    for index, parent in enumerate(parents):
        for child, samples in copies_for(index, 4, writers, 2).items():
            wait_until(lambda: parent.export_all().get(child) == samples, "the new owners' copies")
    for writer in writers:
        writer.write([now()])
    wait_until_settled(parents, receiver, *writers)
    assert sharing(parents[3]).active_children + sharing(parents[3]).standby_children > 0
    assert repeats(receiver) == 0


def test_a_new_owner_sends_only_what_the_former_one_has_not(cluster, child, writer, receiver):
    writer.write(past(1000, ending=HOUR, step=MINUTE))
    former, new = cluster.siblings(child, start=False, forward=receiver.url)
    owner = 0 if copies_for(0, 2, [writer]) else 1
    former.start()
    wait_until_settled([former], receiver, writer)
    former.stop()
    writer.write(past(20))
    former.flags["shard"], new.flags["shard"] = f"{1 - owner}/2", f"{owner}/2"
    start([former, new])
    wait_for_copy(new, child, writer.confirmed)
    wait_until_settled([former, new], receiver, writer)
    assert wait_for_roles([former, new])[0] is new and repeats(receiver) == 0


def test_three_copies_lose_nothing_that_a_killed_parent_never_sent(cluster, child, writer, receiver,
                                                                   figure):
    writer.write(past(100, ending=DAY))
    parents, ways = start_on_own_ways(cluster, child, receiver, 3)
    active, *others = wait_for_roles(parents)
    writer.write([now()])
    wait_until_settled(parents, receiver, writer)

    ways[active].stall()
    writer.write(past(100, ending=2 * DAY), ["load", "late"])
    writer.write([now()])
    for parent in others:
        wait_until(lambda: sharing(parent).unconfirmed_seconds > 99, "the standby's record")
        wait_until(lambda: parent.metrics().forward("completion_ratio") == 1, "its completion")
        parent.kill()
    active.kill()
    began = now()
    start(others)
    wait_until_settled(others, receiver, writer)
    figure(f"the backlog was sent and confirmed {(now() - began) / 1000:.1f} s after the start")
    assert repeats(receiver) == 0


def test_a_parent_that_cannot_reach_the_receiver_is_relieved(cluster, child, writer, receiver,
                                                             figure):
    parents, ways = start_on_own_ways(cluster, child, receiver, 2)
    active, standby = wait_for_roles(parents)
    writer.write([now()])
    wait_until_settled(parents, receiver, writer)

    ways[active].go_down()
    began = now()
    writer.write(past(100, ending=DAY))
    with repeating(lambda: writer.write([now()]), 0.5):
        wait_until(lambda: sharing(standby).takeovers == 1, "the takeover")
        figure(f"the standby took over after {(now() - began) / 1000:.1f} s")
    wait_until(lambda: not without(written(writer), receiver.held()), "everything to arrive")
    assert active.metrics().forward("up") == 0

    ways[active].come_up()
    wait_until_settled(parents, receiver, writer)
    assert wait_for_roles(parents)[0] is standby and repeats(receiver) == 0


def test_siblings_that_are_cut_apart_both_send_until_they_meet(cluster, child, writer, receiver):
    parents = cluster.siblings(child, start=False, forward=receiver.url)
    links = [cluster.relay(parent) for parent in parents]
    for parent, link in zip(parents, reversed(links)):
        parent.flags["sibling"] = link.address
    start(parents)
    wait_for_roles(parents)
    for link in links:
        link.stall()
    writer.write([now()])
    wait_until(lambda: repeats(receiver) == 4, "both to send the row")

    for link in links:
        link.come_up()
        link.cut()
    wait_for_roles(parents)
    writer.write([now()])
    wait_until_settled(parents, receiver, writer)
    assert repeats(receiver) == 4


def test_prometheus_without_a_window_refuses_nothing_at_a_stop_or_a_kill(cluster, child, writer,
                                                                         tmp_path, figure):
    with Prometheus(tmp_path / "prometheus") as prometheus:
        parents = cluster.siblings(child, forward=prometheus.write_url)
        first, second = wait_for_roles(parents)
        with repeating(lambda: writer.write([now()]), 0.25):
            wait_until(lambda: first.metrics().forward("samples_total") >= 8, "the first rows")
            first.restart()
            assert wait_for_roles(parents)[0] is second
            wait_until(lambda: first.metrics().forward("completion_ratio") == 1
                       and not sharing(first).unconfirmed_seconds, "the restart to be confirmed")
            second.kill()
            began = now()
            wait_until(lambda: first.metrics().forward("samples_total"), "the takeover")
            figure(f"the standby sent {(now() - began) / 1000:.1f} s after the kill")
        wait_until(lambda: first.metrics().forward("completion_ratio") == 1, "the queue to empty")
        wait_until(lambda: prometheus.query("load[1h]") == written(writer), "every row")
        assert not forward_gaps(first) and first.metrics().forward("refused_samples_total") == 0


def test_other_tenants_and_send_all_get_everything_and_siblings_can_be_left(cluster, child, writer,
                                                                            receiver):
    writer.write(past(10))
    parents = cluster.siblings(child, number=4, start=False)
    tenant = 'headers = { X-Scope-OrgID = "hush-%s" }'
    for parent, lines in zip(parents, ([tenant % "a"], [tenant % "a"], [tenant % "b"],
                                       [tenant % "a", recipe("forwarding.md", "send_all")
                                        .splitlines()[-1]])):
        configure(parent, receiver.url, *lines)
    start(parents)
    wait_until_settled(parents, receiver, writer)
    wait_until(lambda: repeats(receiver) == 2 * 40, "three parents to send")
    assert len({sharing(parent).identity for parent in parents[:3]}) == 2
    assert not parents[3].status().forwards[0].HasField("sharing")

    active, standby = wait_for_roles(parents[:2])
    for parent in (*parents[2:], active):
        parent.kill()
    writer.write([now()])
    wait_until(lambda: sharing(standby).unconfirmed_seconds, "the row to be left to the sibling")
    standby.restart(sibling=[])
    wait_forwarded(standby, receiver, written(writer))


def test_the_verdict_of_a_standby_does_not_vouch_for_the_receiver(cluster, child, writer, receiver):
    writer.write([now()])
    active, standby = wait_for_roles(cluster.siblings(child, forward=receiver.url))
    remark = "Only a sibling that forwards knows what a receiver lacks."
    assert remark in ctl(standby, "status", "--wait").out
    assert remark not in ctl(active, "status", "--wait").out
