"""Host metrics have node_exporter's series, and show the machine's file systems or none."""

import contextlib
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest

from harness.paths import binary
from harness.peers import Peer
from harness.processes import spawn
from harness.prometheus.scraping import Target, current_values, times, values, wait_for_rows
from harness.samples import parse_series, series_name
from harness.timing import now, wait_until

MIB = 1 << 20
COLLECTORS = ("conntrack", "cpu", "diskstats", "entropy", "filefd", "filesystem", "loadavg",
              "meminfo", "netdev", "netstat", "pressure", "sockstat", "stat", "time", "timex",
              "uname", "vmstat")
# Of these families the child has all that node_exporter has, but for IPv6 and mount_info.
WHOLE = re.compile(r"node_(cpu_seconds|entropy|filefd|filesystem_(?!mount_info|purgeable)|load|"
                   r"memory|(net|sock)stat_[A-Za-z]+_|pressure|time_seconds|uname|vmstat)")
# Debian 12's node_exporter is older than these.
NEWER = re.compile(r"node_(netstat_TcpExt_TCP(OFOQueue|RcvQDrop)|pressure_irq)|up$")
CONSTANT = re.compile(r"node_(filefd_maximum|filesystem_(size|readonly|device_error)|uname|"
                      r"memory_MemTotal|entropy_pool|netstat_Ip_Forwarding)")
# Debian's build also leaves out /run, /mnt and /media. This is node_exporter's own default.
EXCLUDED = "^/(dev|proc|sys|(run/credentials|var/lib/docker|var/lib/containers/storage)/.+)($|/)"


class WholeExporter(Peer):
    ready_path = "/"

    def __init__(self, home):
        super().__init__(home)
        self._command = [
            "prometheus-node-exporter", f"--web.listen-address={self.address}",
            "--collector.disable-defaults", "--no-collector.systemd",
            *(f"--collector.{name}" for name in COLLECTORS),
            f"--collector.filesystem.mount-points-exclude={EXCLUDED}"]

    def values(self):
        lines = (line.rsplit(" ", 1) for line in self.get("/metrics").decode().splitlines()
                 if line.startswith("node_"))
        return {series_name(parse_series(series)): float(value) for series, value in lines}


def next_row(child, selector='{job="node"}'):
    row = current_values(child, selector, wait_for_rows(child, "node_load1"))
    return {series_name({**parse_series(series), "job": "", "instance": ""}): value
            for series, value in row.items()}


def sizes(child):
    return {parse_series(series)["mountpoint"]: value
            for series, value in next_row(child, "node_filesystem_size_bytes").items()}


def test_the_series_are_node_exporters_and_so_are_their_values(cluster, figure):
    if os.readlink("/proc/self/ns/pid") != "pid:[4026531836]":
        pytest.skip("in a container, node_exporter shows what the child leaves out")
    child = cluster.child(host_metrics="on", interval="200ms")
    wait_until(lambda: sizes(child), "the file systems to answer")
    with WholeExporter(cluster.directory / "node") as node:
        before, row, after = node.values(), next_row(child), node.values()
    # Other tests add and remove devices meanwhile, and only later releases have device_error.
    steady = {series for series in before.keys() & after.keys() if WHOLE.match(series)}
    assert {re.sub(r'device_error="[^"]*",', "", series) for series in row} >= {
        re.sub(r'device_error="[^"]*",', "", series) for series in steady}
    own_names, their_names = ({series.partition("{")[0] for series in one} for one in (row, after))
    assert not [name for name in own_names - their_names if not NEWER.match(name)]
    for series in steady & row.keys():
        if CONSTANT.match(series):
            assert row[series] == before[series], series
        elif re.match(r"node_(pressure|vmstat|time_|netstat_(?!Tcp_CurrEstab))", series):
            assert before[series] - 1e-6 <= row[series] <= after[series] + 1e-6, series
    assert row["up"] == 1
    assert "host metrics are incomplete" not in child.log()
    figure(f"{len(row)} series, {len(row.keys() & after.keys())} of them also in node_exporter")


def test_a_target_with_the_labels_of_the_host_metrics_keeps_its_up(cluster):
    with Target() as target:
        target.serve(b"", status=500)
        config = cluster.directory / "child.toml"
        config.write_text(f'[[scrape]]\njob = "node"\ninstance = "edge"\nurl = "{target.url}"\n')
        child = cluster.child(host_metrics="on", interval="200ms", config=config)
        wait_for_rows(child, "node_load1", 4)
    assert set(values(child, "up")) == {0}


@pytest.fixture
def start_within(cluster, monkeypatch, needs):
    """Starts a child under a command that makes namespaces, after a script has run in those."""
    if os.geteuid() != 0 or subprocess.run(["unshare", "--mount", "true"]).returncode != 0:
        needs("root and mount namespaces")

    def start(command, script, **flags):
        inner = shlex.quote(f'{script}\nexec {shlex.quote(str(binary("child")))} "$@"')
        wrapper = cluster.directory / "gapless-child"
        wrapper.write_text(
            f'#!/bin/sh\ncd {cluster.directory}\nexec {command} sh -ec {inner} sh "$@"\n')
        wrapper.chmod(0o755)
        monkeypatch.setenv("GAPLESS_BIN_DIR", str(cluster.directory))
        return cluster.child(host_metrics="on", interval="200ms", **flags)

    return start


@contextlib.contextmanager
def machine(directory, script):
    """A process whose mounts stand for a machine's. Its files go to `directory`/proc."""
    with spawn(["unshare", "--mount", "sh", "-ec", f"{script}\necho ready\nexec cat"],
               cwd=directory, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as init:
        assert init.stdout.readline() == b"ready\n"
        (directory / "proc/1").mkdir(parents=True)
        for name in ("stat", "meminfo", "loadavg", "diskstats", "net"):
            (directory / "proc" / name).symlink_to(f"/proc/{name}")
        (directory / "proc/1/mountinfo").symlink_to(f"/proc/{init.pid}/mountinfo")
        yield init


def test_a_container_shows_the_machines_file_systems_that_it_has_and_never_its_own(
        cluster, start_within):
    home = cluster.directory
    with machine(home, """mkdir 'given ü' hidden own elsewhere
                          mount -t tmpfs -o size=1M given 'given ü'
                          mkdir 'given ü/part'
                          mount -t tmpfs -o size=2M hidden hidden""") as init:
        child = start_within(
            f"nsenter --mount --target {init.pid} unshare --mount --uts", f"""cd {home}
            mount --bind -o ro 'given ü/part' elsewhere
            umount 'given ü'
            for place in 'given ü' hidden own; do mount -t tmpfs -o size=3M own "$place"; done""",
            proc_dir=home / "proc")
        wait_until(lambda: f"{home}/given ü" in sizes(child), "the file systems to answer")
        row = next_row(child)
    given = f'{{device="given",fstype="tmpfs",mountpoint="{home}/given ü"}}'
    assert {series: value for series, value in row.items() if str(home) in series and
            re.match("node_filesystem_(size|readonly)", series)} == {
        f"node_filesystem_size_bytes{given}": MIB, f"node_filesystem_readonly{given}": 0}
    assert [parse_series(series)["nodename"] for series in row if "uname" in series] == ["edge"]


def test_a_container_without_the_machines_proc_shows_no_file_system(start_within):
    child = start_within("unshare --pid --fork --kill-child --mount-proc", "")
    row = next_row(child)
    assert "node_vmstat_pgfault" in row
    assert not [series for series in row if re.match("node_(filesystem|netstat|sockstat)", series)]


def test_a_hung_mount_holds_up_neither_the_rows_nor_the_stop(cluster, start_within, needs):
    if not Path("/dev/fuse").exists():
        needs("/dev/fuse")
    home = cluster.directory
    # Nothing reads the descriptor, so the file system never answers.
    with machine(home, """mkdir hung sound
                          exec 3<>/dev/fuse
                          mount -ic -t fuse -o fd=3,rootmode=40000,user_id=0,group_id=0 \
                            nas "$PWD/hung"
                          mount -t tmpfs -o size=1M sound sound""") as init:
        child = start_within(f"nsenter --mount --target {init.pid}", "", proc_dir=home / "proc")
        hung = 'node_filesystem_device_error{device="nas",device_error="mountpoint timeout"}'
        assert set(wait_until(lambda: values(child, hung), "the timeout")) == {1}
        began, threads = now(), child.proc_status("Threads")
        wait_until(lambda: sum(time > began for time in times(
            child, 'node_filesystem_size_bytes{device="sound"}')) >= 20, "more rows")
        assert child.proc_status("Threads") < threads + 15
        assert f"{home}/hung" not in sizes(child)
        child.stop()
