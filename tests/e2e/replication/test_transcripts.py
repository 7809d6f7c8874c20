"""The protocol between real processes. Each message passes only when the test lets it."""

import pytest

from harness.cluster import wait_for_copy
from harness.faults import FaultyDisk
from harness.replication.lockstep import BUFFER_BYTES, Stage, real_pair, scripted_parent
from harness.replication.mock_peer import next_of
from harness.timing import wait_until


@pytest.fixture
def stage(cluster):
    return Stage(cluster)


def test_requests_come_in_order_of_start_across_charts(stage):
    for chart, after, before in (("a", 1500, 4000), ("b", 0, 3000), ("c", 500, 2500)):
        stage.write(chart, [after + 1, *range(after + 100, before + 1, 100)])
    with real_pair(stage, replication_step="1s") as pair:
        pair.child_speaks()
        pair.parent_speaks()
        pair.child_speaks()
        wait_for_copy(pair.parent, stage.child, stage.writer.confirmed)
    stage.transcript.assert_is("""
        parent: hello
        child: hello
        child: offer
        parent: subscribe start_streaming
        child: announce a (1500,4000] streaming
               announce b (0,3000] streaming
               announce c (500,2500] streaming
        parent: request b (0,1000]
                request c (500,1500]
                request b (1000,2000]
                request a (1500,2500]
                request c (1500,2500]
                request b (2000,3000]
                request a (2500,3500]
                request a (3500,4000]
        child: answer b (0,3000] samples=31
               answer c (500,2500] samples=21
               answer a (1500,4000] samples=26
        """)


def test_the_child_merges_duplicates_and_serves_the_earliest_first(stage):
    for chart in "ab":
        stage.write(chart, range(1, 91))
    with scripted_parent(stage, start_streaming=False) as parent:
        stage.transcript.note("Of a, two are the same, one overlaps, one touches, one is apart.")
        parent.ask(("a", 70, 80), ("a", 20, 30), ("a", 20, 30), ("b", 40, 50), ("a", 25, 40),
                   ("a", 40, 50), ("b", 0, 10))
        parent.child_speaks()
        stage.transcript.note("What is answered and not yet acknowledged is not served twice.")
        parent.ask(("a", 70, 85))
        parent.child_speaks()
        stage.transcript.note("A merged request starts streaming if any of its parts does.")
        parent.ask(("b", 60, 70, "start_streaming"), ("b", 55, 65))
        parent.child_speaks()
    stage.transcript.assert_is("""
        parent: hello
        child: hello
        child: offer
        parent: subscribe
        child: announce a (0,90]
               announce b (0,90]
        # Of a, two are the same, one overlaps, one touches, one is apart.
        parent: request a (70,80]
                request a (20,30]
                request a (20,30]
                request b (40,50]
                request a (25,40]
                request a (40,50]
                request b (0,10]
        child: answer b (0,10] samples=10
               answer a (20,50] samples=30
               answer b (40,50] samples=10
               answer a (70,80] samples=10
        # What is answered and not yet acknowledged is not served twice.
        parent: request a (70,85]
        child: answer a (80,85] samples=5
        # A merged request starts streaming if any of its parts does.
        parent: request b (60,70] start_streaming
                request b (55,65]
        child: announce b (0,90] streaming
               answer b (55,90] samples=35
        """)


def test_the_child_stops_answering_at_half_of_its_send_buffer(stage):
    stage.write("a", range(1, 21))
    with scripted_parent(stage, start_streaming=True) as parent:
        def fill(least, most):
            parent.let_fill_to(least / 100)
            ratio = parent.unacknowledged_bytes / BUFFER_BYTES
            assert ratio < most / 100
            assert stage.child.replication("buffer_used_ratio") == pytest.approx(ratio)
            stage.transcript.note(f"Live rows fill the buffer to between {least}% and {most}%.")

        fill(47, 50)
        parent.ask(("a", 0, 10))
        parent.child_speaks()
        fill(50, 53)
        parent.ask(("a", 10, 20))
        # One answer is in flight, and one request waits.
        wait_until(lambda: stage.child.replication("queue_size") == 2, "the request to arrive")
        stage.collect(21)
        parent.child_speaks()
        parent.acknowledge()
        parent.child_speaks()
    stage.transcript.assert_is("""
        parent: hello
        child: hello
        child: offer
        parent: subscribe start_streaming
        child: announce a (0,20] streaming
        # Live rows fill the buffer to between 47% and 50%.
        parent: request a (0,10]
        child: answer a (0,10] samples=10
        # Live rows fill the buffer to between 50% and 53%.
        parent: request a (10,20]
        # The child collects row 21.
        child: live rows
        # The parent acknowledges everything.
        child: answer a (10,20] samples=10
        """)


@pytest.mark.parametrize("percent, asks", [(45, "the announcement"), (50, "the live rows")])
def test_the_parent_stops_asking_at_half_of_its_receive_buffer(stage, percent, asks):
    stage.write("a", range(1, 21))
    disks = []
    with real_pair(stage, lambda parent: disks.append(FaultyDisk(parent))) as pair:
        # Feedback follows the subscription's commit, so the next commit is the announcement's.
        next_of("feedback", pair.wire.from_parent)
        disks[0].delay_syncs(60)
        written = pair.parent.disk_bytes()
        pair.child_speaks()
        wait_until(lambda: pair.parent.disk_bytes() > written, "the parent to begin its commit")
        batches, waiting = 1, 0
        while waiting < percent / 100 * BUFFER_BYTES:
            stage.write_bulk()
            batches += 1
            waiting += next(one for one in pair.wire.from_child if one.HasField("batch")).ByteSize()
        stage.transcript.note(f"The parent's disk stalls, and live rows fill {percent}%.")
        # A stalled parent cannot say what it has read, but its heartbeats show that it still reads.
        beats = pair.wire.from_parent.heartbeats
        wait_until(lambda: pair.wire.from_parent.heartbeats >= beats + 2, "two heartbeats")
        disks[0].delay_syncs(0)

        names = {1: "the announcement", batches: "the live rows"}
        for message in pair.wire.from_parent:
            if message.feedback.acknowledged:
                stage.transcript.note(f"It acknowledges {names[message.feedback.acknowledged]}.")
            if stage.transcript.add("parent", message):
                break
    stage.transcript.assert_is(f"""
        parent: hello
        child: hello
        child: offer
        parent: subscribe start_streaming
        child: announce a (0,20] streaming
        # The parent's disk stalls, and live rows fill {percent}%.
        # It acknowledges the announcement.""" + """
        # It acknowledges the live rows.""" * (asks == "the live rows") + """
        parent: request a (0,20]
        """)


def test_the_seam_when_live_rows_come_first(stage):
    stage.write("a", range(1, 21))
    with real_pair(stage) as pair:
        pair.child_speaks()
        stage.collect(21)
        pair.child_delivers()
        pair.parent_speaks()
        pair.child_delivers()
        stage.collect(22)
        pair.child_delivers()
        wait_for_copy(pair.parent, stage.child, stage.writer.confirmed)
        assert pair.samples_by_path() == {"backfill": 20, "live": 2}
    stage.transcript.assert_is("""
        parent: hello
        child: hello
        child: offer
        parent: subscribe start_streaming
        child: announce a (0,20] streaming
        # The child collects row 21.
        child: live rows
        # The parent gains row 21.
        parent: request a (0,20]
        child: answer a (0,20] samples=20
        # The parent gains rows 1 to 20.
        # The child collects row 22.
        child: live rows
        # The parent gains row 22.
        """)


def test_the_seam_when_catching_up_in_order(stage):
    stage.write("a", range(1, 21))
    with real_pair(stage, catch_up="in-order") as pair:
        pair.child_speaks()
        stage.collect(21)
        stage.collect(22)
        pair.parent_speaks()
        pair.child_delivers()
        stage.collect(23)
        pair.child_delivers()
        wait_for_copy(pair.parent, stage.child, stage.writer.confirmed)
        assert pair.samples_by_path() == {"backfill": 22, "live": 1}
    stage.transcript.assert_is("""
        parent: hello
        child: hello
        child: offer
        parent: subscribe
        child: announce a (0,20]
        # The child collects row 21.
        # The child collects row 22.
        parent: request a (0,20] start_streaming
        child: announce a (0,22] streaming
               answer a (0,22] samples=22
        # The parent gains rows 1 to 22.
        # The child collects row 23.
        child: live rows
        # The parent gains row 23.
        """)
