"""How both services start, refuse to start, log and stop."""

import json
import os
import re
import shutil
import signal
import socket
import tempfile
from pathlib import Path

import pytest

from harness.cluster import wait_for_copy
from harness.failed_start import only_line, refusal, run
from harness.rpc import Client
from harness.service import as_user, command_line
from harness.timing import holds_for, past, wait_until
from harness.writer import chart_names

NOBODY = 65534


@pytest.fixture(params=["child", "parent"])
def service(request, cluster):
    return getattr(cluster, request.param)(start=False)


def contents(directory):
    return {path: path.is_file() and path.read_bytes() for path in directory.rglob("*")}


@pytest.mark.parametrize("flag, value, expected", [
    ("retension", "1d", "did you mean --retention"),
    ("retention", "soon", "--retention"),
    ("max_disk", "1MiB", "16MiB"),
    ("buffer_size", "1KiB", "2MiB"),
    ("compression", "zip", "auto"),
    ("grpc_listen", "7410x", "--grpc-listen"),
    ("name", "", "--name"),
    ("config", "missing.toml", "missing.toml"),
])
def test_a_bad_flag_gets_one_line(service, flag, value, expected):
    assert expected in refusal(service, **{flag: value})
    assert not service.data_dir.exists()


@pytest.mark.parametrize("flag, value, expected", [
    *(("shard", text, "expected I/N") for text in ("3/3", "0/0", "-1/3", "1", "hub/3", "0/1025")),
    ("copies", "0", "--copies"),
    ("copies", "2", "--shard is 0/1"),
    ("children_dns", "127.0.0.1", "--children-dns"),
    ("children_dns", [f"127.0.0.1:{port}" for port in range(1, 66)], "64 names"),
    ("children_file", "missing.txt", '"missing.txt": cannot read it: No such file'),
])
def test_a_bad_flag_of_the_fleet_gets_one_line(cluster, flag, value, expected):
    parent = cluster.parent(start=False)
    assert expected in refusal(parent, **{flag: value})
    assert not parent.data_dir.exists()


@pytest.mark.parametrize("flag", ["grpc_listen", "http_listen"])
def test_a_port_in_use_gets_one_line(cluster, service, flag):
    address = cluster.child().flags[flag]
    line = refusal(service, **{flag: address})
    assert address in line and "in use" in line


def test_a_locked_directory_is_refused(service):
    service.start()
    # Stopped, the holder of the lock changes nothing itself.
    os.kill(service.pid, signal.SIGSTOP)
    os.waitid(os.P_PID, service.pid, os.WSTOPPED)
    before = contents(service.data_dir)
    line = refusal(service, grpc_listen="127.0.0.1:0", http_listen="127.0.0.1:0")
    assert contents(service.data_dir) == before
    os.kill(service.pid, signal.SIGCONT)
    assert str(service.data_dir) in line and "locked" in line
    assert not service.status().store.fault


@pytest.mark.parametrize("file, text, expected", [
    ("thesis.tex", "years of work", "thesis.tex"),
    ("FORMAT", "gapless store format 999\n", "999"),
], ids=["foreign", "newer"])
def test_a_foreign_directory_is_refused_and_untouched(service, file, text, expected):
    service.data_dir.mkdir()
    (service.data_dir / file).write_text(text)
    before = contents(service.data_dir)
    line = refusal(service)
    assert str(service.data_dir) in line and expected in line
    assert contents(service.data_dir) == before


def test_an_unwritable_directory_is_refused_and_untouched(service):
    # Root may write anywhere, so the service runs as nobody, from a place that nobody can reach.
    with tempfile.TemporaryDirectory() as scratch:
        os.chmod(scratch, 0o755)
        directory = Path(scratch, "data")
        directory.mkdir(0o555)
        program, *flags = command_line(service.role, service.flags | {"data_dir": directory})
        command = [shutil.copy(program, scratch), *flags]
        line = only_line(run(as_user(NOBODY, command) if os.geteuid() == 0 else command))
        assert str(directory) in line and "not writable" in line
        assert not contents(directory)


def test_help_and_version(service):
    (program,) = command_line(service.role, {})
    assert re.fullmatch(rf"gapless-{service.role} \S+\n", run([program, "--version"]).stdout)
    usage = run([program, "--help"])
    assert usage.returncode == 0 and "--data-dir" in usage.stdout


def test_the_command_line_overrides_the_environment_which_overrides_the_file(service):
    config = service.home / "gapless.toml"
    config.write_text('name = "from-file"\nretention = "3d"\n')
    service.start(name=None, config=config)
    assert service.status().name == "from-file"
    service.environment["GAPLESS_NAME"] = "from-environment"
    service.restart()
    assert service.status().name == "from-environment"
    service.restart(name="from-flag")
    assert service.status().name == "from-flag"


def test_a_bad_setting_names_where_it_came_from(service):
    config = service.home / "gapless.toml"
    config.write_text('retension = "3d"\n')
    line = refusal(service, config=config)
    assert "gapless.toml" in line and "retension" in line
    service.environment["GAPLESS_RETENTION"] = "soon"
    assert "GAPLESS_RETENTION" in refusal(service)


def test_port_zero_is_logged_and_every_json_line_parses(service):
    service.launch(grpc_listen="127.0.0.1:0", http_listen="127.0.0.1:0", log_format="json")

    def entries():
        return [json.loads(line) for line in service.log().split("\n")[:-1]]

    (listening,) = wait_until(
        lambda: [entry for entry in entries() if entry["msg"] == "listening"], "the addresses")
    assert Client(listening["grpc"], "Admin")("GetStatus").role == service.role
    service.http_address = listening["http"]
    service.wait_ready()
    service.stop()
    assert all({"time", "level", "msg"} <= entry.keys() for entry in entries())


def test_a_missing_child_fails_no_probe_and_floods_no_log(cluster):
    absent = cluster.child(start=False)
    parent = cluster.parent(absent)
    (target,) = wait_until(
        lambda: [target for target in parent.status().targets if target.last_error], "an error")
    assert target.address == absent.address and not target.connected
    holds_for(lambda: all(parent.request("GET", probe).status == 200
                          for probe in ("/healthz", "/readyz")), "the probes pass", seconds=4)
    assert 1 <= sum(absent.address in line for line in parent.log().splitlines()) <= 2


@pytest.mark.parametrize("by", [signal.SIGTERM, signal.SIGINT], ids=lambda by: by.name)
def test_a_busy_pair_stops_within_five_seconds(cluster, child, writer, by, figure):
    writer.write(past(2000), chart_names(10), range(10))
    relay = cluster.relay(child)
    relay.bytes_per_second = 50_000
    parent = cluster.parent(relay)
    seconds = []
    for victim in (parent, child):
        wait_until(lambda: parent.replication("queue_size"), "the catch-up to run")
        host, port = victim.http_address.split(":")
        with socket.create_connection((host, port)) as never_reads, \
                socket.create_connection((host, port)) as never_finishes:
            never_reads.sendall(b"GET /api/v1/export HTTP/1.1\r\nHost: localhost\r\n\r\n")
            never_finishes.sendall(b"POST /api/v1/import HTTP/1.1\r\nHost: localhost\r\n"
                                   b"Content-Length: 99\r\n\r\nup")
            seconds.append(victim.stop(by))
        victim.start()
    figure(f"the parent in {seconds[0]:.2f} s, the child in {seconds[1]:.2f} s")
    assert max(seconds) < 5
    relay.bytes_per_second = None
    wait_for_copy(parent, child, writer.confirmed)
