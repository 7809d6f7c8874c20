"""The release's child, and today's parent. `./run test-compatibility` runs this file."""

import os

import pytest

from harness.cluster import wait_complete
from harness.credentials import ROOT_TOKEN, SECRET, save, token_lines
from harness.data.shapes import write_every_shape, write_noise
from harness.data.snapshot import held_by
from harness.paths import binary
from harness.samples import count, merged
from harness.timing import DAY, HOUR, now, past, wait_until


def start_released(service):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAPLESS_BIN_DIR", os.environ["GAPLESS_RELEASED_BIN_DIR"])
        service.start()
    assert not binary(service.role).samefile(f"/proc/{service.pid}/exe")


def secure(service, authority, own_token, peer_line):
    service.flags.update(authority.issue(service.name).flags, tls_ca=authority.file,
                         token_file=save(service.home, token_lines([peer_line])),
                         peer_token_file=save(service.home, own_token))
    service.call_as(authority.caller(ROOT_TOKEN))


def assert_identical(parent, child, written):
    wait_until(lambda: held_by(parent) == written, "the copy")
    wait_complete(parent, child)
    verdict = parent.admin("Verify", child=child.name)
    assert verdict.identical and not verdict.differences and verdict.samples == count(written)
    assert not parent.admin.list("gaps")


@pytest.mark.parametrize("security", ["plain", "tls"])
@pytest.mark.parametrize("dialler", ["parent", "child"])
def test_it_replicates_through_outages_and_its_own_upgrade(cluster, authority, dialler, security):
    child, parent = cluster.child(start=False), cluster.parent(start=False)
    if dialler == "parent":
        parent.flags["child"] = child.address
    else:
        child.flags["parent"] = parent.address
    if security == "tls":
        secure(child, authority, f"{SECRET}-edge", f"{SECRET}-hub rights=pull")
        secure(parent, authority, f"{SECRET}-hub", f"{SECRET}-edge rights=supply child=edge")

    start_released(child)
    written = write_every_shape(child, now() - DAY, rows=3000)
    parent.start()
    assert_identical(parent, child, written)

    written = merged(written, write_every_shape(child, now(), rows=20))
    assert_identical(parent, child, written)
    assert parent.replication("samples_total", path="live")

    parent.kill()
    missed = write_noise(child, "noise", past(500, ending=HOUR))
    child.kill()
    start_released(child)
    parent.start()
    written = merged(written, missed)
    assert_identical(parent, child, written)
    assert parent.replication("samples_total") == count(missed)

    child.restart()
    fresh = write_noise(child, "noise", [now()])
    assert_identical(parent, child, merged(written, fresh))
    assert parent.replication("samples_total") == count(missed) + count(fresh)
