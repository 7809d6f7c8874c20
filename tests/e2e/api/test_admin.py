"""ListGaps, Skip, Resync and Backup."""

import signal

import pytest

from harness.cluster import wait_complete, wait_for_copy
from harness.replication.gaps import assert_gaps_cover, kinds_of_gaps, span_of
from harness.rpc import RpcError
from harness.samples import assert_same, between, count, without
from harness.timing import HOUR, now, past, timestamp, wait_until
from harness.writer import chart_names


@pytest.fixture
def paused(cluster, child):
    parent = cluster.parent(child)
    wait_complete(parent, child)
    parent.admin("Pause", child=child.name)
    return parent


def test_list_gaps_gives_each_pending_span(paused, child, writer):
    times = past(100)
    writer.write(times, chart_names(12))
    wait_until(lambda: len(paused.admin.list("gaps")) == 12, "the announcements")
    child.stop()
    paused.restart(signal.SIGKILL)

    gaps = paused.admin.list("gaps", child=child.name, page_size=5)
    assert sorted(gap.chart for gap in gaps) == sorted(chart_names(12))
    assert {span_of(gap) for gap in gaps} == {(times[0] - 1, times[-1])}
    assert all(gap.child == child.name and gap.explanation for gap in gaps)
    assert kinds_of_gaps(paused) == {("PENDING", "BACKLOG")}
    assert len(paused.admin.list("gaps", match=["chart_3"], state="GAP_STATE_PENDING")) == 1
    assert not paused.admin.list("gaps", state="GAP_STATE_LOST")
    assert not paused.admin.list("gaps", end=timestamp(times[0] - HOUR))


def test_a_span_in_which_nothing_was_collected_is_no_gap(cluster, child, writer):
    writer.write(past(10, ending=9 * HOUR))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    parent.kill()
    child.restart()
    writer.write([now()])
    parent.start()
    wait_for_copy(parent, child, writer.confirmed)
    assert not parent.admin.list("gaps")


def test_skip_gives_up_a_backlog_on_the_record_until_resync(paused, child, writer):
    times = past(100)
    writer.write(times, ["kept", "dropped"])
    wait_until(lambda: len(paused.admin.list("gaps")) == 2, "the announcements")
    response = paused.admin("Skip", child=child.name, match=["dropped"], end=timestamp(times[59]))
    assert response.skipped_chart_seconds == pytest.approx(59, abs=0.01)
    paused.admin("Resume", child=child.name)

    skipped = {series: points for series, points in between(writer.confirmed, 0, times[59]).items()
               if series.startswith("dropped")}
    for _ in range(2):
        wait_for_copy(paused, child, without(writer.confirmed, skipped))
        assert kinds_of_gaps(paused) == {("SKIPPED", "OPERATOR")}
        assert_gaps_cover(paused, skipped)
        paused.restart(signal.SIGKILL)

    paused.admin("Resync", child=child.name)
    wait_for_copy(paused, child, writer.confirmed)
    assert not kinds_of_gaps(paused)


def test_resync_fetches_only_what_it_names_and_nothing_that_is_held(cluster, child, writer):
    writer.write(past(100), chart_names(10))
    parent = cluster.parent(child, replication="off")
    wait_complete(parent, child)
    parent.restart(replication="on")
    named = {series: points for series, points in writer.confirmed.items() if "chart_3" in series}
    for match, expected in ((["chart_3"], named), ([], writer.confirmed)):
        parent.admin("Resync", child=child.name, match=match)
        wait_for_copy(parent, child, expected)
        assert parent.replication("samples_total") == count(expected)


def test_a_service_starts_from_a_backup_taken_during_writes(cluster, child, writer):
    writer.write(past(1000))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    twins = [cluster.child(start=False), cluster.parent(start=False)]
    with writer.live(interval=0.001):
        for original, twin in zip((child, parent), twins):
            held = original.export()
            assert original.admin("Backup", directory=str(twin.data_dir)).bytes > 0
            twin.start()
            assert_same(without(held, twin.export()), {})
    for twin in twins:
        assert_same(without(twin.export(), writer.confirmed), {})


def test_a_backup_overwrites_nothing(child):
    with pytest.raises(RpcError, match="exists"):
        child.admin("Backup", directory=str(child.home))
    with pytest.raises(RpcError, match="data directory"):
        child.admin("Backup", directory=str(child.data_dir / "backup"))
    with pytest.raises(RpcError, match="NUL"):
        child.admin("Backup", directory=f"{child.home}/cut\0short")
    assert not (child.home / "cut").exists()
    child.restart()
