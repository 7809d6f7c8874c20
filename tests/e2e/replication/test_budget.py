"""--backfill-budget and --max-backfill-rate, which a parent shares among its children."""

from harness.cluster import wait_complete
from harness.replication.fleet import start_children
from harness.replication.gaps import kinds_of_gaps
from harness.replication.mock_peer import next_of
from harness.replication.stream_proxy import StreamProxy
from harness.timing import past, wait_until
from harness.writer import chart_names

RATE = 200_000
BUDGET = 1 << 20


def fetched(parent):
    return {labels["child"]: value for labels, value in parent.metrics().series
            if labels["__name__"] == "gapless_replication_bytes_total"
            and labels["path"] == "backfill"}


def test_a_stampede_is_shared_by_children_however_they_come(cluster, figure):
    """Two are pulled, two dial out, and four share the one stream of a parent below."""
    hub = cluster.parent(start=False, max_backfill_rate=RATE, backfill_budget=BUDGET)
    writers = start_children(cluster, 8)
    children = [writer.child for writer in writers]
    for writer in writers:
        writer.write(past(300), chart_names(50), range(2))
    middle = cluster.parent(*children[4:], name="middle")
    for child in children[4:]:
        wait_complete(middle, child)
    # Paused children wait on the starting line, however slowly they connect.
    hub.start(child=[middle.address, children[0].address, children[1].address],
              max_backfill_rate=1024)
    for child in children[2:4]:
        child.restart(parent=hub.address)
    wait_until(lambda: len(hub.status().children) == len(children), "every child")
    for child in children:
        hub.admin("Pause", child=child.name)
    hub.restart(max_backfill_rate=RATE)
    wait_until(lambda: all(one.HasField("completion") for one in hub.status().children), "all")
    for child in children:
        hub.admin("Resume", child=child.name)

    start = fetched(hub)
    wait_until(lambda: max(fetched(hub).values()) > 140_000, "the first to near its end")
    gains = [total - start[name] for name, total in fetched(hub).items()]
    figure(f"the slowest child had {min(gains) / max(gains):.0%} of the fastest's bytes")
    assert min(gains) > 0.5 * max(gains)
    expected = {writer.child.name: writer.confirmed for writer in writers}
    wait_until(lambda: all(one.completion == 1 for one in hub.status().children), "the end")
    assert hub.export_all() == expected


def test_the_budget_is_divided_among_those_that_have_something_to_send(cluster):
    watched, stuck, held_back = start_children(cluster, 3)
    middle = cluster.parent(held_back.child, name="middle")
    wait_complete(middle, held_back.child)
    middle.admin("Pause", child=held_back.child.name)
    held_back.write(past(20), ["late"])
    wait_until(lambda: middle.status().children[0].completion < 1, "the announcement")

    with StreamProxy(watched.child) as wire, StreamProxy(stuck.child) as other:
        hub = cluster.parent(wire, other, middle, backfill_budget=BUDGET)

        def subscribe(link):
            next_of("hello", link.from_parent)
            next_of("offer", link.from_child)

        def wait_for_share(share):
            assert any(message.feedback.allowance.backfill_bytes_in_flight == share
                       for message in wire.from_parent)

        wait_until(lambda: kinds_of_gaps(hub) == {("PENDING", "BACKLOG_AT_SOURCE")}, "the middle")
        subscribe(wire)
        wait_for_share(BUDGET)
        subscribe(other)
        wait_for_share(BUDGET // 2)
        stuck.child.kill()
        wait_for_share(BUDGET)
