"""--sibling and --siblings-dns."""

import pytest

from harness.cluster import wait_complete, wait_connected, wait_for_copy
from harness.credentials import SECRET, secured, wait_for_denial
from harness.replication.fleet import faults, start_children, warnings
from harness.replication.gaps import kinds_of_gaps
from harness.replication.shards import copies_for, wait_to_hold
from harness.rpc import RpcError
from harness.samples import count
from harness.timing import DAY, HOUR, MINUTE, now, past, wait_until
from harness.writer import Writer, chart_names

MONTH = 30 * DAY // (5 * MINUTE)


def keep_one_day(writer):
    writer.child.restart(retention="1d")
    writer.child.admin("Purge")
    wait_until(lambda: count(writer.child.export()) < count(writer.confirmed) / 25, "the expiry")


def wait_for_export(parent, expected):
    wait_until(lambda: parent.export() == expected, f"{parent.name} to hold every sample")


def bytes_of_one_catch_up(cluster, writers):
    relays = [cluster.relay(writer.child) for writer in writers]
    alone = cluster.parent(*relays, name="alone")
    wait_to_hold(alone, copies_for(0, 1, writers))
    alone.stop()
    for writer in writers:
        wait_until(lambda: not writer.child.status().parents[0].connected, "the goodbye")
        writer.child.admin("Forget", parent="alone")
    return [relay.bytes_down + relay.bytes_up for relay in relays]


def let_go(parent):
    """As docs/siblings.md has a former owner do."""
    for entry in parent.status().children:
        if entry.other_shard:
            wait_until(lambda: len(parent.admin("Forget", child=entry.child,
                                                dry_run=True).copied_by) == 2, "both new copies")
            parent.admin("Forget", child=entry.child)
    wait_until(lambda: not any(entry.other_shard for entry in parent.status().children), "removal")


def test_shards_keep_a_month_through_wipes_a_fourth_shard_and_a_closed_site(cluster, figure):
    writers = start_children(cluster, 8, retention="40d")
    for writer in writers:
        writer.write(past(MONTH, ending=HOUR, step=5 * MINUTE))
    once = bytes_of_one_catch_up(cluster, writers)
    relays = [cluster.relay(writer.child) for writer in writers]
    parents = cluster.siblings(*relays, number=4, start=False, copies=2)
    open_sites = list(writers)

    def collect_and_check(shards):
        for writer in open_sites:
            writer.write([now()])
        for index, parent in enumerate(parents[:shards]):
            wait_to_hold(parent, copies_for(index, shards, writers, 2))

    for parent in parents[:3]:
        parent.start(shard=f"{parent.name}/3")
    collect_and_check(3)
    for writer in writers:
        keep_one_day(writer)
    for parent in parents[:3]:
        parent.wipe()
        collect_and_check(3)

    for parent in parents[:3]:
        parent.restart(shard=f"{parent.name}/4")
    parents[3].start(shard="3/4")
    wait_to_hold(parents[3], copies_for(3, 4, writers, 2))
    for parent in parents[:3]:
        let_go(parent)
    collect_and_check(4)

    closed = next(one for one in writers if one.child.name in copies_for(3, 4, writers, 2))
    open_sites.remove(closed)
    closed.child.stop()
    closed.child.replace_data(None)
    wait_connected(parents[3], closed.child, False)
    parents[3].admin("Retire", child=closed.child.name)
    collect_and_check(4)
    parents[3].wipe()
    collect_and_check(4)

    shares = [(relay.bytes_down + relay.bytes_up) / one for relay, one in zip(relays, once)]
    figure(f"each link carried {min(shares):.2f} to {max(shares):.2f} times the bytes of one "
           f"catch-up, which took {min(once):,} or more")
    assert max(shares) < 1.25


def test_a_parent_that_was_down_while_a_site_closed_gets_its_data(cluster, child, writer):
    first, second = cluster.siblings(child)
    writer.write(past(100, ending=HOUR))
    wait_for_copy(second, child, writer.confirmed)
    second.stop()
    writer.write(past(100), ["load", "late"])
    wait_for_copy(first, child, writer.confirmed)
    child.stop()
    second.start()
    wait_for_export(second, writer.confirmed)
    wait_until(lambda: not kinds_of_gaps(second), "no gap to be listed")


def test_each_sibling_fills_what_the_child_lost_for_the_other(cluster, child, writer):
    parents = cluster.siblings(child)
    for parent in parents:
        wait_complete(parent, child)
        parent.stop()
    for day, parent in enumerate(parents):
        child.wipe()
        writer.write(past(100, ending=(2 - day) * DAY))
        parent.start()
        wait_until(lambda: parent.export() == child.export(), "the child's present life")
        parent.stop()
    for parent in parents:
        parent.start()
    for parent in parents:
        wait_for_export(parent, writer.confirmed)


def test_status_and_metrics_show_each_sibling_and_not_the_parent_itself(cluster, child, writer):
    first, second = cluster.siblings(child)
    writer.write(past(50))
    wait_for_copy(first, child, writer.confirmed)
    child.stop()
    second.wipe()
    wait_for_export(second, writer.confirmed)
    wait_until(lambda: [one.address for one in second.status().targets if one.sibling]
               == [first.address], "its own address to be left out")
    (sibling,) = second.status().siblings
    assert (sibling.name, sibling.connected, sibling.children, sibling.samples) == (
        "hub-0", True, 1, 200)
    metrics = second.metrics()
    assert [metrics.get(f"gapless_sibling_{name}", sibling="hub-0")
            for name in ("connected", "children", "samples_total")] == [1, 1, 200]
    assert [metrics.get("gapless_siblings", state=state)
            for state in ("connected", "unreachable")] == [1, 0]
    assert metrics.get("gapless_targets") == 1
    assert second.address not in "".join(warnings(second))

    with pytest.raises(RpcError, match="is connected"):
        second.admin("Forget", parent="hub-0")
    first.stop()
    wait_until(lambda: second.metrics().get("gapless_siblings", state="unreachable"), "the outage")
    wait_until(lambda: not second.status().siblings[0].connected, "the goodbye")
    assert second.admin("Forget", parent="hub-0").children == 1


def test_siblings_are_found_by_dns(cluster, child, writer):
    writer.write(past(50))
    first = cluster.parent(child, name="first")
    wait_for_copy(first, child, writer.confirmed)
    name = first.address.replace("127.0.0.1", "localhost")
    second = cluster.parent(name="second", siblings_dns=name)
    wait_for_export(second, writer.confirmed)
    assert [source.source for source in second.status().discovery] == [f"siblings-dns:{name}"]


def test_a_child_that_is_given_as_a_sibling_says_so(cluster, child):
    parent = cluster.parent(sibling=child.address)
    wait_until(lambda: "use --child" in "".join(one.last_error for one in parent.status().targets),
               "the cause")


def test_a_refill_keeps_to_the_backfill_rate(cluster, child, writer):
    writer.write(past(5000), chart_names(10))
    first = cluster.parent(child, name="first")
    wait_for_copy(first, child, writer.confirmed)
    began = now()
    second = cluster.parent(name="second", sibling=first.address, max_backfill_rate="256KiB")
    wait_until(lambda: second.metrics().get("gapless_sibling_samples_total")
               == count(writer.confirmed), "the refill")
    allowed = (now() - began + 1000) / 1000 * 256 * 1024
    assert 1_000_000 < second.metrics().get("gapless_sibling_bytes_total") < allowed


def test_siblings_need_a_right_of_their_own_on_both_sides(cluster, authority):
    child = secured(cluster, authority, "child", "edge", ["cert:first rights=pull"])
    writer = Writer(child)
    writer.write(past(50))
    lines = ["cert:edge rights=supply", "cert:puller rights=supply,pull,read,admin",
             "cert:second rights=sibling", "cert:wary rights=sibling"]
    first = secured(cluster, authority, "parent", "first", lines, child=child.address)
    wait_for_copy(first, child, writer.confirmed)

    def sibling(name, right):
        return secured(cluster, authority, "parent", name, [f"cert:first rights={right}"],
                       sibling=first.address)

    puller, wary = sibling("puller", "sibling"), sibling("wary", "supply")
    wait_for_denial(first, "lacks the right sibling")
    wait_for_denial(first, "refuses the side that answered")
    wait_for_export(sibling("second", "sibling"), writer.confirmed)
    assert not puller.export() and not wary.export() and SECRET not in first.log()


@pytest.mark.parametrize("ways", [("direct", "middle"), ("middle", "direct"), ("middle", "other")])
def test_a_new_way_to_a_child_refetches_nothing_and_reports_no_loss(cluster, ways):
    writer = Writer(cluster.child(retention="40d"))
    writer.write(past(MONTH, ending=HOUR, step=5 * MINUTE))
    sources = {"direct": writer.child}
    for name in set(ways) - {"direct"}:
        sources[name] = cluster.parent(writer.child, name=name)
        wait_for_copy(sources[name], writer.child, writer.confirmed)
    old, new = (cluster.relay(sources[way]) for way in ways)
    top = cluster.parent(old, name="top")
    wait_for_copy(top, writer.child, writer.confirmed)
    keep_one_day(writer)
    top.stop()
    writer.write([now()])
    top.start(child=new.address)
    wait_for_copy(top, writer.child, writer.confirmed)
    assert new.bytes_down < old.bytes_down / 50
    assert not kinds_of_gaps(top) and not faults(top)
    assert top.replication("lost_ranges_total") == 0
