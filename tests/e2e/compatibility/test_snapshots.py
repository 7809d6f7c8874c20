"""Today's build opens the data directories that the release left, and goes on where it ended."""

import signal
from dataclasses import dataclass

import pytest

from harness.cluster import wait_complete
from harness.data.shapes import write_noise
from harness.data.snapshot import ENDINGS, Record, describe, forward_to, gaps_of, held_by, unpack
from harness.faults import FakeClock
from harness.prometheus.receiver import Receiver
from harness.samples import assert_same, count, merged, without
from harness.service import Service
from harness.timing import DAY, holds_for, now, wait_until


@dataclass
class Upgraded:
    """Neither service has started, and the receiver is down."""

    record: Record
    child: Service
    parent: Service
    receiver: Receiver


@pytest.fixture(params=ENDINGS)
def upgraded(cluster, request):
    record = unpack(request.param, cluster.directory)
    # Without a retention, the date on which the tests run makes no difference.
    child = cluster.child(start=False, retention=0, label="site=north")
    parent = cluster.parent(start=False, retention=0)
    for service in (child, parent):
        service.replace_data(cluster.directory / service.role)
    with Receiver() as receiver:
        receiver.judge = lambda *_: (503, "down")
        forward_to(receiver, parent)
        yield Upgraded(record, child, parent, receiver)


def assert_whole(service, record):
    assert_same(held_by(service), record.samples[service.role])
    assert describe(service) == record.descriptions[service.role]
    store = service.status().store
    assert not store.fault and not store.last_repair


@pytest.mark.parametrize("role", ["child", "parent"])
def test_it_opens_whole_and_stays_so(upgraded, role):
    service = getattr(upgraded, role)
    service.start()
    assert_whole(service, upgraded.record)
    service.restart(signal.SIGKILL)
    assert_whole(service, upgraded.record)
    service.stop()
    FakeClock(service, 3650 * DAY)
    service.start()
    assert_whole(service, upgraded.record)


@pytest.mark.parametrize("role", ["child", "parent"])
def test_it_is_migrated_once_and_not_while_it_is_only_read(upgraded, role):
    def files():
        return {path: path.read_bytes() for path in service.data_dir.rglob("*") if path.is_file()}

    service = getattr(upgraded, role)
    before = files()
    service.start(read_only=True, forward=[])
    assert_same(held_by(service), upgraded.record.samples[role])
    service.stop()
    assert files() == before

    service.start(read_only=None)
    assert (service.data_dir / "FORMAT").read_text() == "gapless store format 2\n"
    reports = service.log().count("migrating the store to format 2")
    service.restart()
    assert 0 < reports == service.log().count("migrating the store to format 2")


@pytest.mark.parametrize("role", ["child", "parent"])
def test_a_retention_that_it_does_not_remember_waits(upgraded, role):
    service = getattr(upgraded, role)
    service.start(retention="1h")
    wait_until(lambda: service.status().store.pending_removal.samples, "the estimate")
    holds_for(lambda: service.metrics().get("gapless_store_removed_samples_total") == 0,
              "every sample stays", seconds=2.5)
    assert_same(held_by(service), upgraded.record.samples[role])


def test_replication_fetches_only_what_the_parent_lacks(upgraded):
    record, child, parent = upgraded.record, upgraded.child, upgraded.parent
    lacking = without(record.samples["child"], merged(record.samples["parent"], record.skipped))
    expected = merged(record.samples["parent"], lacking)
    child.start()
    parent.start(child=child.address)
    parent.admin("Resume", child=child.name)
    wait_until(lambda: held_by(parent) == expected, "what was pending or unannounced")
    wait_complete(parent, child)
    assert parent.replication("samples_total", child=child.name) == count(lacking)
    assert gaps_of(parent) == [gap for gap in record.descriptions["parent"]["gaps"]
                               if "GAP_STATE_PENDING" not in gap]

    fresh = write_noise(child, "noise", [now()])
    parent.admin("Resync", child=child.name, match=["skipped"])
    expected = merged(expected, fresh, record.skipped)
    wait_until(lambda: held_by(parent) == expected, "a live row, and what was skipped")
    verdict = parent.admin("Verify", child=child.name)
    assert (verdict.missing, verdict.conflicting) == (0, 0)
    assert verdict.samples == count(merged(record.samples["child"], fresh))


def test_forwarding_sends_only_what_the_receiver_lacks(upgraded):
    record, parent, receiver = upgraded.record, upgraded.parent, upgraded.receiver
    lacking = without(record.samples["parent"], merged(record.forwarded, record.refused))

    def is_sent_once():
        # What was refused may be tried again.
        taken = [without(samples, record.refused) for samples in receiver.taken]
        return merged(*taken) == lacking and sum(map(count, taken)) == count(lacking)

    receiver.judge = lambda *_: None
    parent.start()
    wait_until(is_sent_once, "what the receiver lacks, and nothing else")
    wait_until(lambda: parent.metrics().forward("queue_size") == 0, "an empty queue")
    holds_for(is_sent_once, "nothing is sent again", seconds=1)
