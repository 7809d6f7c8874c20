"""A reader's machine, on which the manual's blocks run against real services."""

import re
import shlex
import socket
import subprocess
from pathlib import Path
from typing import Optional, Sequence

from harness.cluster import Cluster
from harness.ctl import FINE, ctl_environment
from harness.processes import spawn
from harness.service import Service

# What starts or stops a service is handed to Python, which owns the processes.
SHELL = r"""
order() { echo "${*@Q}" >&"$ORDERS" && read -r <&"$ORDERS"; }
service() { if [[ $* == *--check* ]]; then command "$@"; else order "$@"; fi; }
gapless-child() { service gapless-child "$@"; }
gapless-parent() { service gapless-parent "$@"; }
systemctl() { order systemctl "$@"; }
kill() { order kill "$@"; }
wait() { :; }
# The package's users exist only in tests/packaging.
chgrp() { :; }
runuser() { "${@:4}"; }
curl() {
  if [[ $* == *--fail* ]]; then command curl -S "$@"; else command curl -S --fail-with-body "$@"; fi
}
# The machine's own services take the place of the standard ports.
gaplessctl() {
  local code=0 own=(--server "$PARENT" --http-server "$PARENT_HTTP")
  case "$*" in
    *"--server child"* | set-metered* | "bundle make"* | "bundle receipt"*)
      own=(--server "$CHILD" --http-server "$CHILD_HTTP") ;;
  esac
  [[ ! -e $ETC/ctl.toml ]] || own+=(--config "$ETC/ctl.toml")
  command gaplessctl "$@" "${own[@]}" || code=$?
  order exited "$code"
  ((code <= 1))
}
"""
TIMEOUT_SECONDS = 120


def flags_of(words: Sequence[str]) -> dict[str, object]:
    """Of a command line in which each flag has a value, and none is repeated."""
    return {flag.removeprefix("--").replace("-", "_"): value
            for flag, value in zip(words[::2], words[1::2], strict=True)}


class Machine:
    """Its services have free ports, and a directory stands in for /etc/gapless and /var/lib."""

    def __init__(self, cluster: Cluster, name: str, child: Optional[Service] = None,
                 parent: Optional[Service] = None) -> None:
        """`name` is the host name. A service that is not given has not started yet."""
        self.home = cluster.directory / name
        self.etc, self.lib = self.home / "etc", self.home / "lib"
        for directory in (self.etc, self.lib / "gapless-child", self.lib / "gapless-parent"):
            directory.mkdir(parents=True)
        self.child = child or cluster.child(name, start=False, host_metrics=None, data_dir=None)
        self.parent = parent or cluster.parent(name=name, start=False, data_dir=None)
        # By the address in the manual. A block that names any other is not run.
        self.addresses: dict[str, str] = {}
        for host in ("localhost", "127.0.0.1", "0.0.0.0"):
            self.knows(host, self)

    def knows(self, host: str, other: "Machine") -> None:
        self.addresses |= {
            f"{host}:7410": other.child.address, f"{host}:7411": other.child.http_address,
            f"{host}:7420": other.parent.address, f"{host}:7421": other.parent.http_address}

    def adapted(self, text: str) -> str:
        text = re.sub(r"[\w.-]+:\d{3,}\b", lambda word: self.addresses.get(word[0], word[0]), text)
        hosts = re.findall(r"(?<=://)[^/\s]+|[\w.-]+:\d{3,}\b(?!\.\d)", text)
        assert set(hosts) <= set(self.addresses.values()), text
        places = {"/etc/gapless": self.etc, "/var/lib": self.lib, "/var/backups": self.home}
        return re.sub("|".join(places), lambda found: str(places[found[0]]), text)

    def run(self, block: str, codes: Optional[Sequence[int]] = None) -> str:
        """Returns what it printed. `codes` are those of its gaplessctl commands, if not all 0."""
        script = SHELL + re.sub(r" &$", "", self.adapted(block), flags=re.M)
        out, err = self.home / "stdout", self.home / "stderr"
        ours, theirs = socket.socketpair()
        with theirs, out.open("w") as out_file, err.open("w") as err_file:
            shell = spawn(["bash", "-euo", "pipefail", "-c", script], cwd=self.home,
                          env=self._environment(theirs.fileno()), pass_fds=[theirs.fileno()],
                          stdin=subprocess.DEVNULL, stdout=out_file, stderr=err_file)
        try:
            exits = self._serve(ours)
            code = shell.wait(TIMEOUT_SECONDS)
        finally:
            shell.kill()
        account = f"{block}\n{exits}\n{out.read_text()}{err.read_text()}"
        assert code == 0 and exits == list(codes or [FINE] * len(exits)), account
        return out.read_text()

    def _environment(self, orders: int) -> dict[str, str]:
        return ctl_environment() | {
            "ORDERS": str(orders), "ETC": str(self.etc),
            "CHILD": self.child.address, "CHILD_HTTP": self.child.http_address,
            "PARENT": self.parent.address, "PARENT_HTTP": self.parent.http_address}

    def _serve(self, orders: socket.socket) -> list[int]:
        """Until the shell ends. Returns the exit codes of gaplessctl."""
        exits = []
        orders.settimeout(TIMEOUT_SECONDS)
        with orders, orders.makefile() as lines:
            for line in lines:
                match shlex.split(line):
                    case ["exited", code]:
                        exits.append(int(code))
                    case ["kill", *jobs]:
                        for job in jobs:
                            self._service(job).stop()
                    case ["systemctl", "stop", unit]:
                        self._service(unit).stop()
                    case ["systemctl", "start" | "restart", unit] | [_, "enable", "--now", unit]:
                        config = self.etc / f"{self._service(unit).role}.toml"
                        self._start(unit, self.lib / unit, {"config": config})
                    case [program, *words]:
                        self._start(program, self.home, flags_of(words))
                orders.sendall(b"\n")
        return exits

    def _service(self, name: str) -> Service:
        return {"gapless-child": self.child, "gapless-parent": self.parent}[name.lstrip("%")]

    def _start(self, name: str, directory: Path, flags: dict[str, object]) -> None:
        service = self._service(name)
        if service.is_running:
            service.stop()
        service.home = directory
        service.start(**flags)
