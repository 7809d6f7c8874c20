"""Parents of parents, and children that dial out."""

import re
import signal

import pytest

from harness.cluster import wait_complete, wait_connected, wait_for_copy
from harness.replication.fleet import faults, start_children, warnings
from harness.replication.gaps import assert_gaps_cover, kinds_of_gaps
from harness.samples import between
from harness.timing import HOUR, holds_for, millis, now, past, wait_until
from harness.writer import Writer


class Chain:
    """child -> middle -> top, with a relay in each link."""

    def __init__(self, cluster, caller):
        self.child = cluster.child(start=False)
        self.middle = cluster.parent(name="middle", start=False)
        self.lower = cluster.relay(self.middle if caller == "child" else self.child)
        self.upper = cluster.relay(self.middle)
        self.middle.start(child=self.lower.address if caller == "parent" else None)
        self.child.start(parent=self.lower.address if caller == "child" else None)
        self.top = cluster.parent(self.upper, name="top")
        self.writer = Writer(self.child)

    def wait_for_copies(self, expected=None):
        for parent in (self.middle, self.top):
            wait_for_copy(parent, self.child, expected or self.writer.confirmed)

    def wait_for_gaps(self, kinds):
        wait_until(lambda: kinds_of_gaps(self.top) == kinds, f"the top to show {kinds}")


@pytest.fixture(params=["parent", "child"], ids=["pulled", "dialling-out"])
def chain(cluster, request):
    return Chain(cluster, request.param)


def test_a_chain_survives_an_outage_of_each_link_with_late_data(chain):
    writer = chain.writer
    writer.write(past(100))
    chain.wait_for_copies()
    with writer.live():
        for step, links in enumerate([[chain.lower], [chain.upper], [chain.lower, chain.upper]]):
            for link in links:
                link.go_down()
            # Between the rows that the top has, before them all, and in a new dimension.
            writer.write([time + 1 + step for time in past(50)])
            writer.write(past(10, ending=(1 + step) * HOUR), dimensions=[0, 9 + step])
            for link in reversed(links):
                link.come_up()
            wait_until(lambda: chain.top.export(["load"]) == chain.child.export(["load"]), "it all")
        chain.middle.restart(signal.SIGKILL)
        writer.write(past(10, ending=9 * HOUR))
    chain.wait_for_copies()
    for parent in (chain.middle, chain.top):
        assert parent.admin("Verify", child=chain.child.name).identical
        assert not kinds_of_gaps(parent)
        assert parent.replication("lost_ranges_total") == 0


def test_pending_skipped_and_lost_spans_show_at_the_top(chain):
    child, middle, top, writer = chain.child, chain.middle, chain.top, chain.writer
    times = past(300)
    writer.write(times[:100])
    chain.wait_for_copies()

    middle.admin("Pause", child=child.name)
    writer.write(times[100:200])
    chain.wait_for_gaps({("PENDING", "BACKLOG_AT_SOURCE")})
    assert_gaps_cover(top, between(writer.confirmed, first=times[100]))
    (entry,) = top.status().children
    assert entry.completion < 1 and millis(entry.complete_until) < times[100]

    middle.admin("Skip", child=child.name)
    chain.wait_for_gaps({("SKIPPED", "SKIPPED_AT_SOURCE")})
    assert_gaps_cover(top, between(writer.confirmed, first=times[100]))
    middle.admin("Resync", child=child.name)
    middle.admin("Resume", child=child.name)
    chain.wait_for_copies()
    chain.wait_for_gaps(set())

    middle.admin("Pause", child=child.name)
    writer.write(times[200:])
    chain.wait_for_gaps({("PENDING", "BACKLOG_AT_SOURCE")})
    chain.upper.go_down()
    child.stop()
    child.replace_data(None)
    child.start()
    lost = wait_until(lambda: {kind for kind in kinds_of_gaps(middle) if kind[0] == "LOST"}, "loss")
    chain.upper.come_up()
    chain.wait_for_gaps(lost)
    assert_gaps_cover(top, between(writer.confirmed, first=times[200]))
    chain.wait_for_copies(between(writer.confirmed, last=times[199]))
    assert top.replication("lost_ranges_total") >= 1


def test_a_wiped_middle_refills_and_the_top_loses_nothing(cluster):
    chain = Chain(cluster, "child")
    chain.writer.write(past(100))
    chain.wait_for_copies()
    chain.middle.kill()
    chain.middle.replace_data(None)
    chain.writer.write([now()])
    chain.middle.start()
    chain.wait_for_copies()
    chain.wait_for_gaps(set())


def test_a_cycle_is_refused_with_its_path(cluster, child, writer):
    writer.write(past(20))
    ring = [cluster.parent(name=f"ring-{index}", start=False) for index in range(3)]
    ring[0].start(child=[child.address, ring[2].address])
    ring[1].start(child=ring[0].address)
    ring[2].start(child=ring[1].address)
    path = " -> ".join(service.status().store.id for service in (child, *ring, ring[0]))
    for end in (ring[0], ring[2]):
        wait_until(lambda: any(re.match(f'cycle: "edge" .* {path}$', one) for one in faults(end)),
                   "the refusal")
        assert sum(path in line for line in warnings(end)) == 1
    writer.write([now()])
    for parent in ring:
        wait_until(lambda: parent.export() == writer.confirmed, "the copy")

    child.stop()
    wait_until(lambda: not ring[0].status().children[0].connected, "the child to be missed")
    holds_for(lambda: not ring[0].status().children[0].connected, "the ring stays open", seconds=2)


def test_the_top_takes_each_child_from_one_of_two_copies_and_then_from_the_other(cluster):
    writers = start_children(cluster, 2)
    children = [writer.child for writer in writers]
    used, spare = (cluster.parent(*children, name=name, start=False) for name in ("used", "spare"))
    used.start()
    top = cluster.parent(used, spare, name="top")
    for child in children:
        wait_complete(top, child)
    spare.start()
    wait_until(lambda: [one.standby for one in spare.status().parents] == [True, True], "standby")
    assert not faults(top, spare)
    assert spare.replication("connected", parent="top") is None

    used.kill()
    for writer in writers:
        writer.write([now()])
        wait_for_copy(top, writer.child, writer.confirmed)
    wait_until(lambda: not kinds_of_gaps(top), "no gap")


def test_a_child_dials_two_parents_of_which_one_is_late(cluster):
    early, late = cluster.parent(name="early"), cluster.parent(name="late", start=False)
    writer = Writer(cluster.child(parent=[early.address, late.address]))
    writer.write(past(100))
    wait_for_copy(early, writer.child, writer.confirmed)
    assert [one.address for one in writer.child.status().targets
            if not one.connected] == [late.address]
    late.start()
    wait_connected(late, writer.child)
    wait_for_copy(late, writer.child, writer.confirmed)
    assert late.admin("Verify", child=writer.child.name).identical


def test_a_child_that_dials_out_survives_a_kill_of_either_side(cluster):
    parent = cluster.parent()
    writer = Writer(cluster.child(parent=parent.address))
    writer.write(past(600))
    with writer.live():
        for victim in (parent, writer.child):
            wait_complete(parent, writer.child)
            victim.restart(signal.SIGKILL)
    wait_for_copy(parent, writer.child, writer.confirmed)


def test_the_top_gets_what_was_written_while_the_middle_was_dead(cluster, child, writer):
    writer.write(past(600))
    middle = cluster.parent(child, name="middle")
    top = cluster.parent(middle, name="top")
    wait_for_copy(top, child, writer.confirmed)

    middle.kill()
    writer.write([*past(50, step=777), now()])
    middle.start()
    wait_for_copy(top, child, writer.confirmed)
