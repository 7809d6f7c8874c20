"""One Netdata process, on loopback, with nothing on that would reach past this machine."""

import contextlib
import getpass
import shlex
import shutil
import subprocess
from pathlib import Path
from typing import Mapping, Sequence

from harness.paths import clean_environment
from harness.peers import Peer

Config = Mapping[str, Mapping[str, object]]

SYSTEM_INFO = Path(__file__).with_name("system-info.sh")
PROGRAM = shutil.which("netdata") or "/usr/sbin/netdata"
DIRECTORIES = ("config", "stock config", "log", "web", "cache", "lib", "home", "lock", "plugins")
COLLECTORS = ("proc", "diskspace", "cgroups", "tc", "idlejitter", "timex", "statsd", "checks",
              "netdata monitoring")


def _write_config(path: Path, config: Config) -> None:
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(
        f"[{section}]\n" + "".join(f"{key} = {value}\n" for key, value in settings.items())
        for section, settings in config.items()))


def is_another_running() -> bool:
    """Whether a Netdata runs here that this module did not start."""
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            program, *arguments = (process / "cmdline").read_bytes().split(b"\0")
            # An agent's helper process has no configuration among its arguments.
            is_ours = any(word.endswith((b"/config/netdata.conf", b"--special-spawn-server"))
                          for word in arguments)
            if program.rpartition(b"/")[2] == b"netdata" and not is_ours:
                return True
    return False


class NetdataAgent(Peer):
    """`stream` is its stream.conf. With `reads_proc` it collects from /proc and /sys."""

    ready_path = "/api/v1/info"

    def __init__(self, home: Path, name: str, stream: Config, reads_proc: bool = False,
                 database: str = "dbengine") -> None:
        super().__init__(home / "agent")
        self.directories = {what: home / what.replace(" ", "-") for what in DIRECTORIES}
        for directory in self.directories.values():
            directory.mkdir()
        self.config = self.directories["config"] / "netdata.conf"
        off = {"enabled": "no"}
        _write_config(self.config, {
            "global": {"hostname": name, "run as user": getpass.getuser()},
            "directories": self.directories, "db": {"mode": database},
            "logs": {"error": "stderr", "access": "none"}, "web": {"bind to": self.address},
            "plugins": dict.fromkeys(COLLECTORS, "no") | {"proc": "yes" if reads_proc else "no"},
            "health": off, "ml": off, "registry": off, "statsd": off})
        _write_config(self.config.with_name("stream.conf"), stream)
        _write_config(self.directories["lib"] / "cloud.d/cloud.conf", {"global": off})
        self.config.with_name(".opt-out-from-anonymous-statistics").touch()
        shutil.copy(SYSTEM_INFO, self.directories["plugins"])
        self._command = ["env", "DO_NOT_TRACK=1", PROGRAM, "-D", "-c", str(self.config)]

    def add_plugin(self, command: Sequence[str]) -> None:
        plugin = self.directories["plugins"] / "bench.plugin"
        plugin.write_text(f"#!/bin/sh\nexec {shlex.join(command)}\n")
        plugin.chmod(0o755)

    def start(self) -> None:
        self.refuse_foreign_scripts()
        super().start()

    def refuse_foreign_scripts(self) -> None:
        """Asks Netdata where it will look for scripts. That question starts none of them."""
        answer = subprocess.run(
            [PROGRAM, "-c", self.config, "-W", "get", "directories", "plugins", "unset"],
            env=clean_environment(), capture_output=True, text=True, check=True).stdout.strip()
        plugins = self.directories["plugins"]
        scripts = {path.name: path.read_bytes() for path in plugins.glob("*.sh")}
        # Netdata reads the answer as a list, with blanks between the directories.
        if answer.split() != [str(plugins)] or scripts != {
                SYSTEM_INFO.name: SYSTEM_INFO.read_bytes()}:
            raise AssertionError(f"Netdata is not started: it would take its scripts from "
                                 f"{answer!r}, and might run another than {SYSTEM_INFO}")
