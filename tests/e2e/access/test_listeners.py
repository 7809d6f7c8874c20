"""The listeners: what stops the start, reloads, slow clients and browsers."""

import contextlib
import datetime
import socket
import ssl

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption

from harness.caller import Caller
from harness.credentials import (DAY, ROOT_TOKEN, SECRET, assert_no_secret, key_pem, save, secured,
                                 token_lines)
from harness.failed_start import refusal
from harness.rpc import Client, RpcError
from harness.timing import holds_for, past, wait_until
from harness.writer import Writer, chart_names

EXPIRY = "gapless_tls_expiry_timestamp_seconds"
# It leads to loopback, but is not spelt so.
OFF_LOOPBACK = "[::ffff:127.0.0.1]:0"


def connect(address):
    host, port = address.split(":")
    return socket.create_connection((host, port), timeout=30)


def test_an_unsafe_or_broken_setting_gets_one_line_without_secrets(cluster, authority, tmp_path):
    service = cluster.parent(start=False)
    good = authority.issue("hub")
    tokens = {"token_file": save(tmp_path, SECRET)}
    locked = key_pem(ec.generate_private_key(ec.SECP256R1()), BestAvailableEncryption(b"word"))
    cut = good.cert.read_bytes() + authority.file.read_bytes()[:200]
    for flags, expected in [
            ({"grpc_listen": OFF_LOOPBACK}, f"--grpc-listen {OFF_LOOPBACK} is off loopback"),
            ({"http_listen": OFF_LOOPBACK}, f"--http-listen {OFF_LOOPBACK} is off loopback"),
            ({"grpc_listen": OFF_LOOPBACK, **good.flags}, "give --token-file, or"),
            ({"grpc_listen": OFF_LOOPBACK, **tokens}, "tokens would travel in clear"),
            ({"http_listen": OFF_LOOPBACK, **good.flags, "tls_ca": authority.file,
              "tls_client_auth": "require"}, "give --token-file, or"),
            ({"tls_cert": good.cert}, "--tls-cert and --tls-key go together"),
            ({"tls_server_name": "pods"}, "needs --tls-ca"),
            ({**good.flags, "tls_client_auth": "require"}, "needs --tls-cert and --tls-ca"),
            ({**good.flags, "tls_key": authority.issue("hub").key}, "the key does not belong"),
            ({**good.flags, "tls_key": save(tmp_path, locked)}, "has a passphrase"),
            ({**good.flags, "tls_key": good.cert}, "expected a whole private key"),
            ({**good.flags, "tls_cert": good.key}, "expected a certificate in PEM"),
            ({**good.flags, "tls_cert": save(tmp_path, cut)}, "certificate 2 is damaged"),
            (authority.issue("hub", key=rsa.generate_private_key(65537, 1024)).flags, "too small"),
            ({"tls_ca": tmp_path / "missing.pem"}, "missing.pem"),
            ({"tls_ca": tmp_path}, "Is a directory"),
            ({"token_file": "/dev/null"}, "a pipe or a device"),
            ({"token_file": save(tmp_path, f"a rights=read\n{SECRET}")}, "line 2: rights="),
            ({"peer_token_file": save(tmp_path, f"{SECRET} rights=all")}, "expected one token"),
            ({"token_file": SECRET}, "--token-file (expected a file's path)"),
            ({**good.flags, "tls_key": f"BEGIN\n{SECRET}/x+y\nEND"}, "--tls-key (expected a"),
            ({"token": SECRET}, "unknown flag"),
            ({"child": f"user:{SECRET}@{service.address}"}, "--child"),
            ({"forward": f"user:{SECRET}@{service.address}/write"}, "--forward"),
            ({"forward": f"http://user:{SECRET}@localhost:port/write"}, "--forward")]:
        line = refusal(service, **flags)
        assert expected in line and SECRET not in line
    assert not service.data_dir.exists()


def test_a_listener_off_loopback_starts_with_credentials_or_with_insecure(cluster, authority):
    off_loopback = {"grpc_listen": OFF_LOOPBACK}
    assert "insecure" not in secured(cluster, authority, "child", "edge", **off_loopback).log()
    child = cluster.child(insecure=True, **off_loopback)
    wait_until(lambda: "--insecure lets" in child.log(), "the warning")


def test_passwords_in_urls_are_shown_nowhere(cluster):
    absent = cluster.child(start=False).http_address
    url = f"http://user:{SECRET}@{absent}/path?key={SECRET}"
    child = cluster.child(scrape=f"job={url}", log_level="debug")
    parent = cluster.parent(child, forward=url, log_level="debug")
    wait_until(lambda: parent.status().forwards[0].fault, "forwarding to fail")
    wait_until(lambda: child.metrics().get("gapless_scrape_failures_total"), "scraping to fail")
    for service in (child, parent):
        assert_no_secret(service)
        assert SECRET not in service.request("GET", "/api/v1/export").text
    for flag in (f"job=user:{SECRET}@{absent}/metrics", f"user:{SECRET}@{absent}", f"={url}"):
        assert SECRET not in refusal(child, scrape=flag)


class Mount:
    """A Secret as the kubelet mounts it: links into a directory that one rename swaps."""

    def __init__(self, directory):
        directory.mkdir()
        self._directory = directory
        self.flags = {name: directory / name for name in ("tls_cert", "tls_key", "token_file")}
        for name, link in self.flags.items():
            link.symlink_to(f"..data/{name}")

    def update(self, cert, key, tokens):
        version = self._directory / f"..{len(list(self._directory.iterdir()))}"
        version.mkdir()
        for name, content in zip(self.flags, (cert, key, tokens.encode())):
            (version / name).write_bytes(content)
        (self._directory / "..new").symlink_to(version.name)
        (self._directory / "..new").replace(self._directory / "..data")


def as_windows_saves(path):
    return b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b" \r\n").rstrip()


def test_a_mounted_secret_is_reloaded_and_a_broken_one_is_not(cluster, authority, tmp_path):
    first, second = authority.issue("edge"), authority.issue("edge", end=2 * DAY)
    mount = Mount(tmp_path / "mount")
    mount.update(first.cert.read_bytes(), first.key.read_bytes(), token_lines(["old rights=read"]))
    child = secured(cluster, authority, "child", "edge", **mount.flags)

    def served():
        certificates = set()
        for address in (child.address, child.http_address):
            context = child.caller.tls_context()
            context.set_alpn_protocols(["h2", "http/1.1"])
            with context.wrap_socket(connect(address), server_hostname="edge") as tls:
                certificates.add(ssl.cert_time_to_seconds(tls.getpeercert()["notAfter"]))
        return certificates

    def may_read(token):
        headers = Caller(token).headers()
        return child.request("GET", "/api/v1/export", None, headers).status == 200

    def files_ok():
        return [child.metrics().get("gapless_access_file_ok", flag=flag)
                for flag in ("tls-cert", "token-file", "tls-ca")]

    assert files_ok() == [1, 1, 1]
    mount.update(second.cert.read_bytes(), first.key.read_bytes(), token_lines(["old rights=re"]))
    wait_until(lambda: files_ok() == [0, 0, 1], "both faults")
    holds_for(lambda: may_read("old") and served() == {first.expires}, "the last good serve", 1.5)
    assert child.log().count("cannot reload") == 2
    assert child.metrics().get(EXPIRY, flag="tls-cert") == first.expires
    assert "the key does not belong" in child.status().access.faults[0]
    assert_no_secret(child)

    mount.update(as_windows_saves(second.cert), as_windows_saves(second.key),
                 token_lines(["new rights=read"]))
    wait_until(lambda: files_ok() == [1, 1, 1], "the mended files")
    assert may_read("new") and not may_read("old") and served() == {second.expires}
    assert child.metrics().get(EXPIRY, flag="tls-cert") == second.expires
    assert child.metrics().get("gapless_access_denied_total", reason="unauthenticated") == 1


def test_a_certificate_that_expires_in_service_is_reported(cluster, authority):
    child = secured(cluster, authority, "child", "edge")
    for flag, file in authority.issue("edge", end=datetime.timedelta(seconds=4)).flags.items():
        file.replace(child.flags[flag])
    wait_until(lambda: "the certificate expired at" in child.log(), "the error")


def test_slow_handshakes_hold_nothing_and_large_bodies_pass(cluster, authority):
    child = secured(cluster, authority, "child", "edge")
    with contextlib.ExitStack() as stack:
        for opening in [b"", b"\x16", b"\x16\x03\x01\x02\x00\x01"] * 100:
            stack.enter_context(connect(child.http_address)).sendall(opening)
        writer = Writer(child)
        writer.write(past(1000), chart_names(10), range(10))
        assert child.export() == writer.confirmed
        assert child.stop() < 5


def test_a_client_in_clear_or_with_old_tls_is_turned_away(cluster, authority):
    child = secured(cluster, authority, "child", "edge")
    child.call_as(Caller(ROOT_TOKEN))
    answer = child.request("GET", "/api/v1/export")
    assert (answer.status, answer.text) == (400, "this port speaks TLS: use https://\n")
    with pytest.raises(RpcError, match="UNAVAILABLE"):
        child.status()
    old = authority.caller().tls_context()
    old.set_ciphers("DEFAULT@SECLEVEL=0")
    with pytest.warns(DeprecationWarning):
        old.minimum_version = old.maximum_version = ssl.TLSVersion.TLSv1_1
    with pytest.raises(ssl.SSLError, match="PROTOCOL_VERSION"), connect(child.http_address) as raw:
        old.wrap_socket(raw, server_hostname="edge")


def test_a_web_page_can_neither_write_to_loopback_nor_read_by_rebinding(child):
    def post(**headers):
        named = {name.replace("_", "-"): value for name, value in headers.items()}
        return child.request("POST", "/api/v1/import", b"planted 1\n", named).status

    rebound = f"evil.example:{child.http_address.split(':')[1]}"
    assert {post(Origin="https://evil.example"), post(Origin="null"),
            post(Origin="http://127.0.0.1:1"), post(Sec_Fetch_Site="cross-site"),
            post(Sec_Fetch_Site="same-site"), post(Origin=f"http://{rebound}", Host=rebound)
            } == {403}
    assert not child.export()
    for host, code in [(rebound, 403), ("127.0.0.1.evil.example", 403), ("notlocalhost", 403),
                       ("localhost:7411", 200), ("[::1]:7411", 200), ("edge.localhost", 200)]:
        for path in ("/api/v1/export", "/metrics"):
            assert child.request("GET", path, None, {"Host": host}).status == code, host
    assert post(Origin=f"http://{child.http_address}", Sec_Fetch_Site="same-origin") == 204

    class Page(Caller):
        def headers(self):
            return {"origin": "https://evil.example"}

    with pytest.raises(RpcError, match="PERMISSION_DENIED"):
        Client(child.address, "Ingest", Page())("Write")
