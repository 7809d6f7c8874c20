"""Namespaces and cgroups with no route out, in which root changes no setting of the machine."""

import os
import shutil
import subprocess
from pathlib import Path
from typing import Mapping, Optional, Self, Sequence

from harness.paths import ROOT

HERE = Path(__file__).parent
NAMESPACES = ["--net", "--mount", "--pid", "--uts", "--ipc", "--cgroup"]


def obstacle() -> Optional[str]:
    """Why this machine can have no sandbox, if that is so."""
    if os.geteuid() != 0:
        return "root"
    if not os.access("/sys/fs/cgroup/memory/cgroup.procs", os.W_OK):
        return "cgroup v1, mounted for writing"
    if not shutil.which("ip", path=f"{os.defpath}:/usr/sbin"):
        return "ip"
    if subprocess.run(["unshare", *NAMESPACES, "--fork", "true"], capture_output=True).returncode:
        return "the right to make namespaces"
    if ROOT.is_relative_to("/var/lib"):
        return "a checkout outside /var/lib, which the sandbox replaces"
    return None


def cgroups_of(script_pid: int) -> list[Path]:
    # Unlike Path.rglob, os.walk passes over what is removed meanwhile.
    return [Path(path) for path, _, _ in os.walk("/sys/fs/cgroup")
            if path.endswith(f"/gapless-test-{script_pid}")]


class Sandbox:
    """Lasts until it is closed, its command ends, or this process dies."""

    def __init__(self, logs: Path, command: Sequence[str | Path],
                 environment: Mapping[str, str]) -> None:
        self._log_path = logs / "sandbox.log"
        with self._log_path.open("wb") as log:
            # In a session of its own, Ctrl-C does not interrupt its cleaning up.
            self.process = subprocess.Popen(
                [HERE / "sandbox.sh", logs, *command], env=environment, start_new_session=True,
                stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log)
        assert self.process.stdout
        init = self.process.stdout.readline().strip().decode()
        assert init, self.log()
        # What goes before a command that is to run inside.
        self.prefix = ["nsenter", f"--target={init}", *NAMESPACES, "--wdns=/run/home"]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.communicate(timeout=120)
        assert not cgroups_of(self.process.pid), self.log()

    def log(self) -> str:
        return self._log_path.read_text()
