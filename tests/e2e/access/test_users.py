"""What the other users of a machine may do where there is no token file."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import harness.service
from harness.cluster import wait_for_copy
from harness.credentials import SECRET, save
from harness.rpc import message_type, method_names
from harness.service import as_user
from harness.timing import past
from harness.writer import Writer

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to act as other users")

OWNER, OTHER = 61001, 61002
ONLY_LOOKING = {"GetStatus", "ListChildren", "ListCharts", "ListGaps", "ListForwardGaps", "Query",
                "Coverage", "Verify", "ListSites"}
# Stands alone, since another user may not be able to read the checkout.
GRPC_CLIENT = """
import grpc, sys
address, method, *token = sys.argv[1:]
try:
    grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]).unary_unary(method)(
        sys.stdin.buffer.read(), 60, [("authorization", f"Bearer {one}") for one in token])
    print("OK")
except grpc.RpcError as error:
    print(f"{error.code().name}: {error.details()}")
"""


def run_as(user, *command, body=b""):
    return subprocess.run(as_user(user, command), input=body, stdout=subprocess.PIPE, cwd="/",
                          env={}, check=True, timeout=120).stdout.decode().strip()


def call_as(user, address, method, *token, api="Admin", **fields):
    return run_as(user, sys.executable, "-c", GRPC_CLIENT, address, f"/gapless.v1.{api}/{method}",
                  *token, body=message_type(f"{method}Request")(**fields).SerializeToString())


def start_as(user, service):
    """It keeps root's access to files, so that it reaches the test's directory."""
    command_line = harness.service.command_line
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(harness.service, "command_line", lambda *arguments: [
            "setpriv", f"--reuid={user}", "--pdeathsig=KILL", "--inh-caps=+dac_override",
            "--ambient-caps=+dac_override", "--securebits=+no_setuid_fixup",
            *command_line(*arguments)])
        service.start()
    assert service.proc_status("Uid") == user


def has_ipv6_loopback():
    addresses = Path("/proc/net/if_inet6")
    return addresses.exists() and f"{1:032x}" in addresses.read_text()


def test_only_the_owner_and_root_administer_and_all_may_write_read_and_replicate(cluster, tmp_path):
    child = cluster.child(start=False)
    parent = cluster.parent(child, start=False)
    start_as(OTHER, child)
    start_as(OWNER, parent)
    writer = Writer(child)
    writer.write(past(10))
    wait_for_copy(parent, child, writer.confirmed)

    backup = tmp_path / "backup"
    for method in method_names("Admin"):
        known = message_type(f"{method}Request").DESCRIPTOR.fields_by_name
        fields = {name: value for name, value in [("child", "edge"), ("directory", str(backup))]
                  if name in known}
        answer = call_as(OTHER, parent.address, method, **fields)
        if method in ONLY_LOOKING:
            assert answer == "OK", method
        else:
            assert answer.startswith("PERMISSION_DENIED") and f"uid {OTHER}: use sudo" in answer
    assert "DENIED" in call_as(OTHER, parent.address, "Verify", child="edge", repair=True)
    assert call_as(OTHER, parent.address, "Forget", child="edge", dry_run=True) == "OK"
    assert "DENIED" in call_as(OWNER, child.address, "Forget", parent="hub")
    assert not backup.exists() and parent.export() == writer.confirmed
    assert {"Forget", "Backup"} <= {denial.call for denial in parent.status().access.denials}

    assert call_as(OWNER, child.address, "Write", api="Ingest",
                   charts=[{"name": "by_grpc", "rows": [{"values": [1]}]}]) == "OK"
    curl = ["/usr/bin/curl", "-sSf"]
    run_as(OWNER, *curl, "-d", "by_http 1", f"http://{child.http_address}/api/v1/import")
    export = run_as(OWNER, *curl, f"http://{child.http_address}/api/v1/export")
    assert "by_grpc" in export and "by_http" in export
    reload = ["/usr/bin/curl", "-sSXPOST", f"http://{parent.http_address}/-/reload"]
    assert f"uid {OTHER}: use sudo" in run_as(OTHER, *reload)
    assert run_as(OWNER, *reload) == "reloaded"

    assert call_as(OWNER, parent.address, "Backup", directory=str(backup)) == "OK"
    assert call_as(0, parent.address, "Forget", child="edge") == "OK"
    assert backup.exists() and not parent.export()


@pytest.mark.parametrize("host, flags, is_obeyed", [
    ("[::1]", {}, False),
    ("localhost", {}, False),
    ("127.0.0.1", {"insecure": True}, False),
    # It leads to loopback, but is not spelt so.
    ("[::ffff:127.0.0.1]", {"insecure": True}, True),
], ids=["IPv6", "by name", "insecure on loopback", "insecure off loopback"])
def test_the_rule_holds_on_every_loopback_listener(cluster, tmp_path, host, flags, is_obeyed):
    if host == "[::1]" and not has_ipv6_loopback():
        pytest.skip("needs IPv6 on loopback")
    child = cluster.child(start=False)
    address = child.address.replace("127.0.0.1", host)
    child.start(grpc_listen=address, **flags)
    answer = call_as(OTHER, address, "Backup", directory=str(tmp_path / "other"))
    assert answer == "OK" if is_obeyed else f"the caller is uid {OTHER}" in answer
    assert call_as(0, address, "Backup", directory=str(tmp_path / "root")) == "OK"


def test_with_a_token_file_the_token_decides(cluster, tmp_path):
    child = cluster.child(token_file=save(tmp_path, SECRET))
    backup = str(tmp_path / "backup")
    assert "UNAUTHENTICATED" in call_as(0, child.address, "Backup", directory=backup)
    assert call_as(OTHER, child.address, "Backup", SECRET, directory=backup) == "OK"
