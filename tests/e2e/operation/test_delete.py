"""Delete, Retire, and the dry run of Forget."""

import pytest

from harness.cluster import wait_complete, wait_connected, wait_for_copy
from harness.credentials import secured, token_lines
from harness.replication.fleet import start_children
from harness.replication.gaps import kinds_of_gaps
from harness.rpc import RpcError
from harness.samples import between, count, merged, ones, without
from harness.timing import DAY, HOUR, holds_for, millis, now, past, timestamp, wait_until
from harness.writer import Writer

# Files are compressed, which would hide a label that repeats its neighbours.
LEAK = "Zq7xK2vWp9JdT4mYb8RcF3hN"
TIMES = past(200, ending=HOUR)
LEAKED = merged(ones(f'logins{{user="{LEAK}"}}', TIMES), ones(f'up{{job="{LEAK}"}}', TIMES))
KEPT = ones('logins{user="nobody"}', TIMES)
MATCH = [f'{{user="{LEAK}"}}', f'up{{job="{LEAK}"}}']


def files_with_leak(service):
    return service.files_with(LEAK)


def exported(service):
    """None while the store is being reopened."""
    try:
        return service.export()
    except (AssertionError, OSError):
        return None


def wait_until_erased(*services):
    for service in services:
        wait_until(lambda: exported(service) == KEPT, f"{service.name} to delete the samples")
        wait_until(lambda: not files_with_leak(service), f"the label to leave {service.name}")


@pytest.mark.parametrize("at", ["edge", "hub-0", "top"])
def test_a_deletion_reaches_every_store_and_the_label_leaves_the_files(cluster, child, at, figure):
    hubs = cluster.siblings(child)
    top = cluster.parent(hubs[1], name="top")
    child.import_samples(merged(LEAKED, KEPT))
    services = {service.name: service for service in (child, *hubs, top)}
    for parent in (*hubs, top):
        wait_for_copy(parent, child, merged(LEAKED, KEPT))
    assert all(map(files_with_leak, services.values()))

    began = now()
    done = services[at].admin("Delete", child="edge", match=MATCH)
    assert (done.children, done.series, done.samples) == (1, 2, 400)
    wait_until_erased(*services.values())
    figure(f"the label had left the files of four stores after {(now() - began) / 1000:.1f} s")
    child.import_samples(fresh := ones("fresh", [now()]))
    for parent in (*hubs, top):
        wait_for_copy(parent, child, merged(KEPT, fresh))
        assert not kinds_of_gaps(parent)
        wait_until(lambda: not any(one.lacks_deletions for one in parent.status().children),
                   "the confirmation")


def test_those_that_are_away_follow_and_nothing_brings_the_samples_back(cluster, child, tmp_path):
    first, second = cluster.siblings(child)
    child.import_samples(merged(LEAKED, KEPT))
    for parent in (first, second):
        wait_for_copy(parent, child, merged(LEAKED, KEPT))
    child.admin("Backup", directory=str(tmp_path / "backup"))
    bundle = child.request("GET", "/api/v1/bundle?parent=courier").body
    child.stop()
    second.stop()
    wait_connected(first, child, False)
    first.admin("Delete", child="edge", match=MATCH)
    wait_until_erased(first)
    assert first.replication("lacks_deletions", child="edge") == 1

    # The store may be yet to reopen itself, and then asks for the bundle again.
    wait_until(lambda: first.request("POST", "/api/v1/bundle", bundle).status == 200, "a receipt")
    assert exported(first) in (KEPT, None)
    first.admin("Resync", child="edge")
    second.start()
    wait_until_erased(second)
    first.stop()
    child.replace_data(tmp_path / "backup")
    child.start()
    wait_until_erased(child)
    with pytest.raises(AssertionError, match="Delete has removed"):
        child.import_samples(LEAKED)
    first.replace_data(None)
    first.start()
    for parent in (first, second):
        wait_for_copy(parent, child, KEPT)


def test_a_dry_run_counts_what_the_call_then_deletes(cluster):
    writers = start_children(cluster, 3, rows=100)
    parent = cluster.parent(*(writer.child for writer in writers))
    for writer in writers:
        wait_for_copy(parent, writer.child, writer.confirmed)
    before = parent.export_all()
    times = sorted(writers[0].confirmed['load{d="0"}'])
    request = {"all_children": True, "match": ['load{d=~"0|1",child!="edge-2"}'],
               "start": timestamp(times[20]), "end": timestamp(times[49])}
    counted = parent.admin("Delete", dry_run=True, **request)
    assert (counted.children, counted.series, counted.samples) == (2, 4, 120)
    assert 'load{child="edge-1",d="0"}' in counted.examples and millis(counted.end) == times[49]
    assert parent.export_all() == before

    assert parent.admin("Delete", **request) == counted
    for name in ("edge-0", "edge-1"):
        chosen = {series: before[name][series] for series in ('load{d="0"}', 'load{d="1"}')}
        before[name] = without(before[name], between(chosen, times[20], times[49]))
    assert parent.export_all() == before
    assert parent.metrics().get("gapless_store_removed_samples_total", reason="delete") == 120
    for writer in writers:
        wait_until(lambda: writer.child.export() == before[writer.child.name], "the child's part")


def test_a_deletion_ends_with_the_present(child):
    child.import_samples(LEAKED)
    done = child.admin("Delete", child="edge", match=MATCH, end=timestamp(now() + 365 * DAY))
    assert millis(done.end) <= now()
    wait_until(lambda: not files_with_leak(child), "the label to go")
    child.import_samples(later := ones(next(iter(LEAKED)), [now()]))
    assert child.export() == later


@pytest.mark.parametrize("request_, cause", [
    ({"match": ["up"]}, "exactly one of child and all_children"),
    ({"child": "edge", "all_children": True, "match": ["up"]}, "exactly one of"),
    ({"child": "edge"}, "match is required"),
    ({"child": "egde", "match": ["up"]}, "no child is named"),
    ({"child": "edge", "match": ["up{"]}, "INVALID_ARGUMENT"),
    ({"child": "edge", "match": ["up"], "start": timestamp(now() + DAY)}, "in the future"),
    ({"child": "edge", "match": ['{a="b"}' for _ in range(65)]}, "64")])
def test_a_mistaken_deletion_is_refused_with_its_cause(child, request_, cause):
    child.import_samples(LEAKED)
    with pytest.raises(RpcError, match=cause):
        child.admin("Delete", **request_)
    assert child.export() == LEAKED


def test_a_child_keeps_256_deletions(child):
    child.import_samples(KEPT)
    for number in range(256):
        child.admin("Delete", child="edge", match=[f"metric_{number}"])
    with pytest.raises(RpcError, match="at most 256 deletions"):
        child.admin("Delete", child="edge", match=["logins"])
    assert child.export() == KEPT


def test_a_peer_deletes_only_with_the_right(cluster, authority):
    child = secured(cluster, authority, "child", "edge", ["cert:hub rights=pull"])
    parent = secured(cluster, authority, "parent", "hub", ["cert:edge rights=supply child=edge"],
                     child=child.address)
    child.import_samples(merged(LEAKED, KEPT))
    wait_for_copy(parent, child, merged(LEAKED, KEPT))
    child.admin("Delete", child="edge", match=MATCH)
    wait_until_erased(child)
    wait_until(lambda: "lacks the right delete" in parent.log(), "the warning")
    wait_complete(parent, child)
    holds_for(lambda: parent.export() == merged(LEAKED, KEPT), "a site erases nothing", 1)
    assert child.replication("lacks_deletions", parent="hub") == 1

    trusting = token_lines(["cert:edge rights=supply,delete child=edge"])
    parent.flags["token_file"].write_text(trusting)
    wait_until_erased(parent)
    wait_until(lambda: child.replication("lacks_deletions", parent="hub") == 0, "the confirmation")


def test_a_dry_run_of_forget_counts_and_changes_nothing(cluster, child, writer):
    writer.write(past(30))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    counted = parent.admin("Forget", child="edge", dry_run=True)
    assert (counted.series, counted.samples, list(counted.copied_by)) == (4, 120, [])
    assert parent.export() == writer.confirmed
    assert parent.admin("Forget", child="edge") == counted and not parent.export()


def test_a_retired_site_keeps_its_history_and_looks_like_no_outage_anywhere(cluster, child):
    writer = Writer(child)
    hubs = cluster.siblings(child)
    top = cluster.parent(hubs[1], name="top")
    writer.write(past(30))
    for parent in (*hubs, top):
        wait_for_copy(parent, child, writer.confirmed)
    with pytest.raises(RpcError, match="is connected"):
        hubs[0].admin("Retire", child="edge")
    child.stop()
    wait_connected(hubs[0], child, False)

    def wait_for_all(retired):
        for parent in (*hubs, top):
            wait_until(lambda: parent.replication("retired", child="edge") == retired, "the news")

    hubs[0].admin("Retire", child="edge")
    wait_for_all(1)
    hubs[0].restart()
    for parent in (*hubs, top):
        assert parent.replication("connected", child="edge", parent="") is None
        assert parent.metrics().get("gapless_targets", state="unreachable") == 0
        assert parent.status().children[0].retired and count(parent.export()) == 120
    top.admin("Retire", child="edge", undo=True)
    wait_for_all(0)

    hubs[1].admin("Retire", child="edge")
    wait_for_all(1)
    child.start()
    writer.write([now()])
    wait_for_copy(top, child, writer.confirmed)
    child.stop()
    wait_connected(top, child, False)
