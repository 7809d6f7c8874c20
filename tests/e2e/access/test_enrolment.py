"""Sites that join with a file of gaplessctl enroll."""

import concurrent.futures
import queue
import stat
import tomllib

import grpc
import pytest

from harness.caller import Caller
from harness.cluster import wait_connected, wait_for_copy
from harness.credentials import (DAY, SECRET, Authority, save, secured, wait_for_denial,
                                 wait_for_dial_error)
from harness.ctl import FAILED, NO, USAGE
from harness.failed_start import refusal
from harness.ports import Port
from harness.prometheus.api import warnings_of
from harness.replication.mock_peer import encode, hello
from harness.rpc import Client, RpcError
from harness.sites import Centre, states
from harness.timing import past, wait_until
from harness.writer import Writer

WAITING_SINCE = "gapless_site_waiting_since_timestamp_seconds"


def as_holder_of(file, centre):
    """What whoever has the file can show."""
    parts = tomllib.loads(file.read_text())
    return Caller(None, centre.authority.file, save(file.parent, parts["certificate"]),
                  save(file.parent, parts["key"]))


def write_and_wait(site, *hubs):
    writer = Writer(site)
    writer.write(past(5))
    writer.confirmed = site.export()
    for hub in hubs:
        wait_for_copy(hub, site, writer.confirmed)


def test_a_site_waits_joins_with_its_file_alone_and_is_revoked(cluster):
    centre = Centre(cluster)
    hub, file = centre.hub, centre.enroll("shop 7")
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert [site.child for site in hub.status().sites.waiting_sites] == ["shop 7"]
    assert hub.metrics().get("gapless_sites", state="waiting") == 1
    assert hub.metrics().get(WAITING_SINCE, child="shop 7") > past(60)[0] / 1000
    for words in ([], ["shop 7"]):
        shown = centre.ctl("status", *words, code=NO).out
        assert "1 enrolled site has never connected" in shown and "shop 7" in shown
    assert [(row["SITE"], row["STATE"]) for row in centre.ctl("sites").rows] == [
        ("shop 7", "waiting")]

    site = centre.site("shop 7", file)
    write_and_wait(site, hub)
    assert site.status().name == "shop 7"
    assert states(hub) == {"shop 7": "joined"}
    assert hub.metrics().get(WAITING_SINCE) is None
    hub.admin("Delete", child="shop 7", match=['load{d="0"}'])
    wait_until(lambda: len(site.export()) == 3, "the parent's deletion to reach the site")

    assert "--yes" in centre.ctl("revoke", "shop 7", code=USAGE).err
    assert "would end the key" in centre.ctl("revoke", "shop 7", "--dry-run").out
    assert states(hub) == {"shop 7": "joined"}
    centre.ctl("revoke", "shop 7", "--yes")
    wait_connected(hub, site, False)
    assert wait_for_denial(hub, 'the site "shop 7" was revoked').child == "shop 7"
    wait_for_dial_error(site, "was revoked")
    hub.kill()
    hub.start()
    wait_for_denial(hub, "was revoked")
    assert states(hub) == {"shop 7": "revoked"}
    assert len(hub.export()) == 3

    centre.enroll("shop 7")
    wait_connected(hub, site)
    key = tomllib.loads(file.read_text())["key"].splitlines()[1]
    assert not hub.files_with(key) and not site.files_with(key)


def test_queries_warn_of_a_site_until_it_connects_or_is_revoked(cluster):
    centre = Centre(cluster)
    hub, file = centre.hub, centre.enroll("ship")
    centre.enroll("typo")
    hub.restart()
    assert [warning.split('"')[1] for warning in warnings_of(hub)] == ["ship", "typo"]
    centre.ctl("revoke", "typo", "--yes")
    [warning] = warnings_of(hub)
    assert 'child "ship"' in warning and warning.endswith("never connected to this service")
    write_and_wait(centre.site("ship", file), hub)
    wait_until(lambda: not warnings_of(hub), "the warning to end")


def test_a_key_supplies_its_own_name_and_does_nothing_else(cluster):
    centre = Centre(cluster)
    hub, file = centre.hub, centre.enroll("edge")
    write_and_wait(centre.site("db", centre.enroll("db")), hub)
    holder = as_holder_of(file, centre)
    for method, fields in [("GetStatus", {}), ("Query", {"child": "edge"}),
                           ("Revoke", {"child": "db"}), ("Forget", {"child": "edge"})]:
        with pytest.raises(RpcError, match='PERMISSION_DENIED.*"edge" may only supply'):
            Client(hub.address, "Admin", holder)(method, **fields)
    for call in ("Replicate", "Mend"):
        with holder.channel(hub.address) as channel, pytest.raises(grpc.RpcError) as refused:
            list(channel.stream_stream(f"/gapless.v1.Replication/{call}")(iter([]), 30))
        assert refused.value.code() == grpc.StatusCode.PERMISSION_DENIED

    renamed = save(cluster.directory, file.read_text().replace('"edge"', '"other"'))
    Writer(centre.site("other", renamed)).write(past(5))
    wait_for_denial(hub, 'bound to the child "edge" and cannot supply "other"')
    assert list(hub.export_all()) == ["db"]


def test_neither_side_is_shown_a_token(cluster):
    tokens = save(cluster.directory, f"{SECRET}-of-the-hub")
    centre = Centre(cluster, peer_token_file=tokens)
    file = centre.enroll("edge")
    with as_holder_of(file, centre).channel(centre.hub.address) as channel:
        outgoing = queue.SimpleQueue()
        outgoing.put(encode(hello("edge")))
        call = channel.stream_stream("/gapless.v1.Replication/Attach")(iter(outgoing.get, None), 60)
        try:
            assert next(call) and SECRET not in str(call.initial_metadata())
        finally:
            outgoing.put(None)

    shown = concurrent.futures.Future()

    class Listener(grpc.GenericRpcHandler):
        def service(self, details):
            if not shown.done():
                shown.set_result(str(details.invocation_metadata))

    issued, port = centre.authority.issue("hub"), Port()
    server = grpc.server(concurrent.futures.ThreadPoolExecutor(1), [Listener()])
    server.add_secure_port(port.address, grpc.ssl_server_credentials(
        [(issued.key.read_bytes(), issued.cert.read_bytes())]))
    server.start()
    try:
        centre.site("edge", file, parent=port.address, token_file=tokens)
        assert "edge" in shown.result(60) and SECRET not in shown.result()
    finally:
        server.stop(0).wait()
        port.release()


def test_a_site_supplies_no_parent_that_its_file_does_not_vouch_for(cluster, tmp_path):
    centre = Centre(cluster)
    stranger = secured(cluster, Authority(tmp_path), "parent", "hub")
    site = centre.site("edge", centre.enroll("edge", parents=[stranger]))
    wait_for_dial_error(site, "from an authority in")
    assert not stranger.status().children


def test_a_denial_names_a_site_that_is_unknown_or_has_a_wrong_token(cluster):
    centre, other = Centre(cluster), Centre(cluster)
    file = other.enroll("lost", parents=[centre.hub])
    file.write_text(file.read_text().replace(other.authority.file.read_text(),
                                             centre.authority.file.read_text()))
    centre.site("lost", file)
    assert wait_for_denial(centre.hub, "not enrolled here").child == "lost"
    cluster.child("typo", parent=centre.hub.address, tls_ca=centre.authority.file,
                  peer_token_file=save(cluster.directory, "mistyped"))
    assert wait_for_denial(centre.hub, "the token is not listed").child == "typo"
    assert "child=typo" in centre.hub.log()
    assert "typo at 127.0.0.1" in centre.ctl("status", code=NO).out


def test_siblings_share_sites_through_an_outage_and_a_wipe(cluster):
    centre = Centre(cluster, parents=2)
    first, second = centre.hubs
    sites = {name: centre.site(name, centre.enroll(name)) for name in ("a", "b", "c")}
    write_and_wait(sites["a"], first, second)

    centre.ctl("revoke", "a", "--yes", at=1)
    assert states(first)["a"] == "revoked"
    second.stop()
    revoked = centre.ctl("revoke", "b", "--yes", "--json", code=NO)
    assert revoked.json["uninformed_siblings"] == ["hub-1"]
    second.start()
    expected = {"a": "revoked", "b": "revoked", "c": "joined"}
    wait_until(lambda: states(second) == expected, "the revocation to arrive")
    wait_connected(second, sites["b"], False)

    first.wipe()
    wait_until(lambda: states(first) == expected, "the sites to come back")
    write_and_wait(sites["c"], first)


def test_a_backup_has_the_sites_and_a_parent_needs_no_authority(cluster, tmp_path):
    centre = Centre(cluster, tls_ca=None)
    site = centre.site("edge", centre.enroll("edge"))
    wait_connected(centre.hub, site)
    centre.hub.admin("Backup", directory=str(tmp_path / "backup"))
    centre.hub.stop()
    centre.hub.replace_data(tmp_path / "backup")
    centre.hub.start(read_only=True)
    assert states(centre.hub) == {"edge": "joined"}
    assert "--read-only" in centre.ctl("revoke", "edge", "--yes", code=FAILED).err
    centre.hub.restart(read_only=None)
    write_and_wait(site, centre.hub)


def test_a_tired_operator_cuts_off_no_site(cluster, tmp_path):
    centre = Centre(cluster)
    file = centre.enroll("edge")
    text, site = file.read_text(), centre.site("edge", file)
    wait_connected(centre.hub, site)
    parent = ["--parent", centre.hub.address]
    for words, code, complaint in [
            (["edge", *parent, "--output", "again"], FAILED, "enrolled already"),
            (["edge", *parent, "--replace", "--yes"], USAGE, "exists"),
            (["edge", *parent, "--replace", "--yes", "--output", "no/folder"], FAILED, "No such"),
            (["edge", *parent, "--replace", "--output", "again"], USAGE, "--yes"),
            (["egde", *parent, "--replace", "--yes", "--output", "again"], FAILED, "no site"),
            (["new"], USAGE, "--parent"),
            (["a/b", *parent], USAGE, "--output")]:
        assert complaint in centre.ctl("enroll", *words, code=code).err
    assert "no site" in centre.ctl("revoke", "egde", "--yes", code=FAILED).err
    assert "no site" in centre.ctl("sites", "egde", code=FAILED).err
    assert file.read_text() == text and not list(tmp_path.glob("again*"))
    assert states(centre.hub) == {"edge": "joined"}

    for damaged, complaint in [(text[:-40], "not TOML"),
                               (text.replace('"edge"', '"other"'), "takes a restart")]:
        file.write_text(damaged)
        wait_until(lambda: complaint in str(site.status().access.faults), complaint)
    centre.hub.restart()
    write_and_wait(site, centre.hub)

    named = cluster.child("wrong", start=False)
    assert 'is for the site "edge"' in refusal(named, enrolment=save(tmp_path, text))
    assert "No such file" in refusal(named, enrolment=tmp_path / "missing")


def test_a_replaced_key_ends_and_the_new_file_needs_no_restart(cluster):
    centre = Centre(cluster)
    kept = save(cluster.directory, centre.enroll("edge").read_text())
    site = centre.site("edge", kept)
    wait_connected(centre.hub, site)
    new = centre.enroll("edge", "--replace", "--yes")
    wait_for_dial_error(site, "was revoked")
    assert states(centre.hub) == {"edge": "waiting"}
    kept.write_bytes(b"\xef\xbb\xbf" + new.read_bytes().replace(b"\n", b"\r\n"))
    write_and_wait(site, centre.hub)


def test_enrolling_needs_a_parent_with_tls_and_a_sites_certificate(cluster, child, authority):
    certificate = authority.issue("edge", end=DAY).cert.read_text()
    for service, words in [(child, "on a parent"), (cluster.parent(), "--tls-cert"),
                           (Centre(cluster).hub, "CN=Gapless site")]:
        with pytest.raises(RpcError, match=words):
            service.admin("Enroll", child="edge", certificate=certificate)
