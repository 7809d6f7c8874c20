"""Certificate and token files that are mistyped or out of date, and SIGHUP."""

import os
import signal

import pytest

from harness.caller import Caller
from harness.cluster import wait_connected, wait_for_copy
from harness.credentials import (DAY, ROOT_TOKEN, SECRET, Authority, assert_no_secret, save,
                                 secured, token_lines)
from harness.faults import FakeClock
from harness.timing import DAY as DAY_MS, HOUR, holds_for, now, past, wait_until
from harness.writer import Writer

KEPT, REVOKED = f"{SECRET}-kept", f"{SECRET}-revoked"
INVALID_PERIODS = pytest.mark.parametrize("start, end, words", [
    (-2 * DAY, -DAY, "expired at 20"), (DAY, 2 * DAY, "is not valid until 20"),
], ids=["expired", "not yet valid"])


def may_read(service, token):
    return service.request("GET", "/api/v1/export", None, Caller(token).headers()).status == 200


def file_metric(service, suffix, flag):
    return service.metrics().get(f"gapless_access_file_{suffix}", flag=flag)


@pytest.mark.parametrize("bad_line", [
    f"{KEPT} rights=raed", f"{KEPT} rights=read, write", f"{KEPT} rigths=read", KEPT,
    f"{KEPT} rights=read child=\xe9",
], ids=["right", "space", "key", "no rights", "Latin-1"])
def test_a_typo_revokes_no_less_and_no_more_than_was_meant(cluster, authority, bad_line):
    parent = secured(cluster, authority, "parent", "hub",
                     [f"{REVOKED} rights=read", f"{KEPT} rights=read"])
    file = parent.flags["token_file"]
    assert may_read(parent, REVOKED)

    file.write_text(token_lines(["# A comment", bad_line, "added rights=read"]), "latin-1")
    wait_until(lambda: file_metric(parent, "ok", "token-file") == 0, "the fault")
    assert not may_read(parent, REVOKED) and may_read(parent, KEPT) and may_read(parent, "added")
    assert file_metric(parent, "bad_line", "token-file") == 3
    assert "line 3: " in parent.status().access.faults[0]
    wait_until(lambda: "line 3: " in parent.log(), "the log to name the line")
    assert_no_secret(parent)

    file.write_text(token_lines([]))
    wait_until(lambda: file_metric(parent, "ok", "token-file") == 1, "the mended file")
    assert file_metric(parent, "bad_line", "token-file") == 0 and not may_read(parent, KEPT)


@pytest.mark.parametrize("content", [b"", f"{KEPT} rights=read".encode("utf-16")],
                         ids=["emptied", "UTF-16"])
def test_a_token_file_without_a_legible_line_lets_nobody_in(cluster, content):
    child = cluster.child(token_file=save(cluster.directory, f"{REVOKED} rights=read"))
    child.flags["token_file"].write_bytes(content)
    wait_until(lambda: file_metric(child, "ok", "token-file") == 0, "the fault")
    assert not may_read(child, REVOKED) and not may_read(child, None)


@pytest.mark.parametrize("successor_is", ["damaged", "expired"])
def test_an_authority_that_has_left_a_faulty_file_ends(cluster, authority, tmp_path, successor_is):
    removed, kept = Authority(tmp_path, "removed"), Authority(tmp_path, "kept")
    file = save(tmp_path, removed.file.read_bytes() + kept.file.read_bytes())
    parent = secured(cluster, authority, "parent", "hub", ["cert:reader rights=read"], tls_ca=file)

    def trusts(issuer):
        parent.call_as(authority.caller(issued=issuer.issue("reader")))
        return may_read(parent, None)

    assert trusts(removed)
    expired = Authority(tmp_path, "successor", start=-2 * DAY, end=-DAY).file.read_bytes()
    damaged = expired[:100] + expired[103:] + kept.file.read_bytes()
    file.write_bytes(damaged if successor_is == "damaged" else expired)
    wait_until(lambda: file_metric(parent, "ok", "tls-ca") == 0, "the fault")
    assert not trusts(removed) and trusts(kept) == (successor_is == "damaged")


@pytest.mark.parametrize("dialler", ["parent", "child"])
def test_a_child_whose_clock_is_before_its_certificate_collects_and_connects_later(
        cluster, authority, dialler):
    parent = secured(cluster, authority, "parent", "hub", ["cert:edge rights=supply"])
    child = cluster.child(start=False, host_metrics="on", tls_ca=authority.file,
                          token_file=save(cluster.directory, token_lines(["cert:hub rights=pull"])),
                          **authority.issue("edge").flags)
    child.call_as(authority.caller(ROOT_TOKEN))
    clock = FakeClock(child, -3 * DAY_MS)
    if dialler == "child":
        child.start(parent=parent.address)
    else:
        child.start()
        parent.restart(child=child.address)

    early = {"match": ["node_load1"], "end": (now() - HOUR) / 1000}
    wait_until(lambda: child.export(**early), "a collection")
    assert "is this machine's clock right?" in child.log()
    assert [file_metric(child, "ok", flag) for flag in ("tls-cert", "tls-ca")] == [0, 0]
    assert not parent.admin.list("children")

    clock.set(0)
    wait_until(lambda: parent.export(**early) == child.export(**early), "the early collections")
    wait_until(lambda: not child.status().access.faults, "the faults to end")


@INVALID_PERIODS
@pytest.mark.parametrize("role", ["child", "parent"])
def test_a_service_starts_with_a_certificate_out_of_date_and_connects_once_it_is_renewed(
        cluster, authority, role, start, end, words):
    child = cluster.child(start=False, host_metrics="on")
    parent = cluster.parent(child, start=False)
    for service in (child, parent):
        period = (start, end) if service.role == role else ()
        service.call_as(authority.caller())
        service.launch(tls_ca=authority.file, tls_client_auth="require",
                       **authority.issue(service.name, *period).flags)
    faulty = child if role == "child" else parent
    wait_until(lambda: words in faulty.log() and "listening" in faulty.log(), "the start")
    holds_for(lambda: not faulty.death(), "it runs", seconds=2)

    renewed_at = now()
    for flag, file in authority.issue(faulty.name).flags.items():
        file.replace(faulty.flags[flag])
    wait_until(lambda: "flag=--tls-cert" in faulty.log(), "the new certificate")
    parent.wait_ready()
    wait_until(lambda: parent.export(["node_load1"], end=renewed_at / 1000), "what was collected")


@INVALID_PERIODS
def test_a_service_starts_with_an_authority_out_of_date(cluster, authority, tmp_path, start, end,
                                                        words):
    parent = secured(cluster, authority, "parent", "hub", [f"{KEPT} rights=supply"])
    stale = Authority(tmp_path, start=start, end=end).file
    child = cluster.child(parent=parent.address, tls_ca=stale,
                          peer_token_file=save(tmp_path, KEPT))
    assert words in child.status().access.faults[0]
    writer = Writer(child)
    writer.write(past(10))

    stale.write_bytes(authority.file.read_bytes())
    wait_for_copy(parent, child, writer.confirmed)


@INVALID_PERIODS
def test_a_certificate_out_of_date_replaces_none_that_works(cluster, authority, start, end, words):
    child = secured(cluster, authority, "child", "edge")
    for flag, file in authority.issue("edge", start, end).flags.items():
        file.replace(child.flags[flag])
    wait_until(lambda: any(words in fault for fault in child.status().access.faults), "the fault")
    assert may_read(child, ROOT_TOKEN)


def test_sighup_reloads_and_ends_no_stream(cluster):
    file = save(cluster.directory, REVOKED)
    child = cluster.child()
    parent = cluster.parent(child)
    guarded = cluster.child("guarded", token_file=file)
    wait_connected(parent, child)
    file.write_text(KEPT)
    for service in cluster.services:
        os.kill(service.pid, signal.SIGHUP)
    wait_until(lambda: all("SIGHUP" in service.log() for service in cluster.services), "reloads")
    assert may_read(guarded, KEPT) and not may_read(guarded, REVOKED)

    writer = Writer(child)
    writer.write(past(10))
    wait_for_copy(parent, child, writer.confirmed)
    assert not parent.replication("disconnects_total")
    for service in cluster.services:
        service.stop()


@pytest.mark.parametrize("role", ["child", "parent"])
def test_sighup_during_the_start_is_survived(cluster, role):
    service = getattr(cluster, role)(start=False)
    # A pipe holds the service at the very first thing that it does.
    os.mkfifo(service.home / "config")
    service.launch(config="config")
    with (service.home / "config").open("w"):
        os.kill(service.pid, signal.SIGHUP)

    def is_listening():
        assert not service.death()
        os.kill(service.pid, signal.SIGHUP)
        return "listening" in service.log()

    wait_until(is_listening, "the start")
    service.wait_ready()
    service.stop()
