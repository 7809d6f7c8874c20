"""Children that run with --ephemeral."""

import pytest

from harness.cluster import wait_complete, wait_connected, wait_for_copy
from harness.prometheus.prompb import with_child
from harness.prometheus.receiver import Receiver
from harness.replication.fleet import faults, warnings
from harness.rpc import RpcError
from harness.samples import merged, without
from harness.timing import holds_for, now, wait_until
from harness.writer import Writer

SHORT = "2s"


def known(parent):
    return [child.name for child in parent.admin.list("children")]


def wait_forgotten(parent, name):
    wait_until(lambda: name not in known(parent), f"{parent.name} to forget {name}")
    assert f'"{name}"' not in parent.metrics().text
    status = parent.status()
    assert name not in [entry.child for entry in (*status.children, *status.parents)]
    with pytest.raises(RpcError, match="no child is named"):
        parent.admin("Pause", child=name)


def test_the_mark_goes_up_a_chain_and_outlasts_restarts(cluster):
    pod, edge = cluster.child("pod", ephemeral=True), cluster.child("edge")
    writer = Writer(pod)
    writer.write([now()])
    lower = cluster.parent(pod, edge)
    upper = cluster.parent(lower, name="top")
    wait_for_copy(upper, pod, writer.confirmed)
    wait_complete(upper, edge)
    assert pod.metrics().get("gapless_child_info", child="pod", ephemeral="true") == 1
    assert edge.metrics().get("gapless_child_info", child="edge", ephemeral="false") == 1

    for service in (pod, edge, lower):
        service.stop()
    upper.restart()
    lower.start()
    for parent in (lower, upper):
        assert {entry.child: entry.ephemeral for entry in parent.status().children} == {
            "pod": True, "edge": False}
        assert [parent.replication("ephemeral", child=name) for name in ("pod", "edge")] == [1, 0]
    assert [entry.child for entry in lower.status().children] == ["edge", "pod"]

    pod.start(ephemeral=None)
    wait_until(lambda: upper.replication("ephemeral", child="pod") == 0, "the mark to go")


def test_only_an_absent_ephemeral_child_is_forgotten(cluster):
    parent = cluster.parent(retention=SHORT)
    children = [cluster.child(name, parent=parent.address, ephemeral=ephemeral)
                for name, ephemeral in (("ended", True), ("idle", True), ("lasting", None))]
    for child in children:
        wait_complete(parent, child)
        Writer(child).write([now()])
        wait_until(lambda: parent.replication("samples_total", child=child.name), "its samples")
    ended, idle, lasting = children
    ended.kill()
    lasting.kill()

    wait_forgotten(parent, "ended")
    wait_until(lambda: parent.status().store.series == 0, "all data to expire")
    holds_for(lambda: known(parent) == ["idle", "lasting"], "the others stay", seconds=2)
    assert parent.replication("disconnects_total", child="idle") == 0
    idle.kill()
    wait_forgotten(parent, "idle")
    parent.kill()
    parent.start()
    assert known(parent) == ["lasting"]


@pytest.mark.parametrize("is_wiped", [True, False])
def test_the_name_comes_again_to_a_parent_above_that_still_holds_it(cluster, is_wiped):
    lower = cluster.parent(retention="4s")
    upper = cluster.parent(lower, name="top")
    pod = cluster.child("pod", parent=lower.address, ephemeral=True)
    writer = Writer(pod)
    wait_complete(upper, pod)
    writer.write([now()], ["first", "both"])
    wait_for_copy(upper, pod, writer.confirmed)
    pod.stop()
    wait_forgotten(lower, "pod")
    wait_connected(upper, pod, False)

    lower.restart(retention="1h" if is_wiped else "4s")
    if is_wiped:
        pod.replace_data(None)
    pod.start()
    wait_complete(lower, pod)
    writer.write([now()], ["second", "both"], range(6, 0, -1))
    wait_for_copy(upper, pod, writer.confirmed)
    assert upper.replication("disconnects_total", reason="protocol") == 0
    assert upper.replication("lost_ranges_total") == 0


def test_it_is_kept_until_a_parent_above_has_its_data(cluster):
    lower = cluster.parent(retention=SHORT)
    upper = cluster.parent(lower, name="top")
    pod = cluster.child("pod", parent=lower.address, ephemeral=True)
    writer = Writer(pod)
    wait_complete(upper, pod)
    upper.stop()
    writer.write([now()])
    wait_for_copy(lower, pod, writer.confirmed)
    pod.kill()
    holds_for(lambda: lower.export() == writer.confirmed, "the data waits", seconds=4)

    upper.start()
    wait_forgotten(lower, "pod")
    assert upper.export() == writer.confirmed


def test_churn_leaves_nothing_behind_in_a_chain_that_forwards(cluster):
    with Receiver() as receiver:
        lower = cluster.parent(retention=SHORT, forward=receiver.url)
        upper = cluster.parent(lower, name="top", retention=SHORT)
        pod = cluster.child("pod", start=False, parent=lower.address, ephemeral=True)
        names = [f"pod-{index}" for index in range(8)]
        for name in names:
            pod.replace_data(None)
            pod.start(name=name)
            wait_complete(upper, pod)
            writer = Writer(pod)
            writer.write([now()])
            wait_until(lambda: not without(with_child(writer.confirmed, name),
                                           merged(*receiver.taken)), "its samples to be forwarded")
            pod.kill()

        for parent in (lower, upper):
            for name in names:
                wait_forgotten(parent, name)
            assert parent.status().store.series == 0
        assert not faults(lower, upper) and not warnings(upper)

        # The forwarder has a store of its own, which another parent can open.
        [progress] = (lower.data_dir / "forward").iterdir()
        inspector = cluster.parent(name="inspector", start=False, retention="0")

        def forwarder_has_none():
            lower.stop()
            inspector.replace_data(progress)
            lower.start()
            removals = inspector.log().count("forgotten")
            inspector.start()
            left = known(inspector) or inspector.log().count("forgotten") > removals
            inspector.stop()
            return not left

        wait_until(forwarder_has_none, "the forwarder to forget them too")
