"""The cluster's tests run as root, so what keeps them from the machine is tested too."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness.kubernetes.node import sandbox
from harness.kubernetes.node.cluster import ENVIRONMENT
from harness.kubernetes.release import run
from harness.paths import ROOT
from harness.processes import spawn
from harness.timing import wait_until

# Leaves a process in a cgroup below the sandbox's, as a container is.
OWNER = """
import pathlib, sys
from harness.kubernetes.node.cluster import ENVIRONMENT
from harness.kubernetes.node.sandbox import Sandbox
with Sandbox(pathlib.Path(sys.argv[1]), ["bash", "-c", '''
        mkdir /sys/fs/cgroup/memory/pod && echo $BASHPID >/sys/fs/cgroup/memory/pod/cgroup.procs
        setsid sleep infinity & sleep infinity'''], ENVIRONMENT) as box:
    print(box.process.pid, flush=True)
    input()
"""


@pytest.fixture(autouse=True)
def possible():
    if lacking := sandbox.obstacle():
        pytest.skip(f"the sandbox of a real kubelet needs {lacking}")


def test_it_has_no_route_and_may_write_only_its_own_settings(tmp_path):
    with sandbox.Sandbox(tmp_path, ["sleep", "infinity"], ENVIRONMENT) as box:
        def inside(*command):
            return run([*box.prefix, *command], ENVIRONMENT)

        assert [link["ifname"] for link in json.loads(inside("ip", "-json", "link", "show", "up"))
                ] == ["lo"]
        assert not inside("ip", "route")
        places = ["/etc", "/proc/sys/vm/overcommit_memory", "/proc/sys/kernel/panic", "/sys/kernel",
                  "/proc/sys/net/ipv4/ip_forward", "/var/lib"]
        assert [place for place in places if inside(
            "findmnt", "-nr", "-d", "backward", "-f", "-o", "VFS-OPTIONS", "-T", place
        ).startswith("rw")] == places[-2:]
        assert not inside("ls", "/var/lib")


@pytest.mark.parametrize("victim, ending", [
    ("owner", signal.SIGINT), ("owner", signal.SIGKILL), ("script", signal.SIGTERM)])
def test_nothing_of_it_outlasts_an_interrupted_run(tmp_path, victim, ending):
    with spawn(["env", "--default-signal", sys.executable, "-c", OWNER, tmp_path],
               stdin=subprocess.PIPE, stdout=subprocess.PIPE,
               env=os.environ | {"PYTHONPATH": f"{ROOT}/tests"}) as owner:
        script = int(owner.stdout.readline())
        [pod] = wait_until(lambda: [
            path for path in (top / "pod/cgroup.procs" for top in sandbox.cgroups_of(script))
            if path.exists() and len(path.read_text().split()) >= 2], "the processes")
        processes = pod.read_text().split()
        os.kill({"owner": owner.pid, "script": script}[victim], ending)
        wait_until(lambda: not sandbox.cgroups_of(script), "the cgroups to go")
        wait_until(lambda: not any(Path("/proc", pid).exists() for pid in processes), "them to end")
