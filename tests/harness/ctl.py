"""Runs gaplessctl, in pipes or on a pseudo-terminal."""

import contextlib
import fcntl
import json
import os
import re
import select
import struct
import subprocess
import termios
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Mapping, Optional, Self, Sequence

from harness.paths import bin_directory, clean_environment
from harness.processes import spawn
from harness.service import Service
from harness.timing import wait_until

FINE, NO, USAGE, UNREACHABLE, DENIED, FAILED = range(6)


def ctl_environment(service: Optional[Service] = None) -> dict[str, str]:
    """It has gaplessctl on its PATH, and none of this machine's settings for it."""
    environment = clean_environment() | {
        "PATH": f"{bin_directory()}:{os.environ['PATH']}", "GAPLESSCTL_CONFIG": "/dev/null",
        "TZ": "UTC", "TERM": "xterm", "LC_ALL": "C.UTF-8"}
    if service:
        environment |= {"GAPLESSCTL_SERVER": service.address,
                        "GAPLESSCTL_HTTP_SERVER": service.http_address}
    return environment


@dataclass
class Outcome:
    out: str
    err: str

    @property
    def json(self) -> Any:
        return json.loads(self.out)

    @property
    def rows(self) -> list[dict[str, str]]:
        """Of an output that is one table."""
        headings, *rows = (re.split(r"  +", line.strip()) for line in self.out.splitlines())
        return [dict(zip(headings, row, strict=True)) for row in rows]


def _status(service: Service) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["gaplessctl", "status"], env=ctl_environment(service),
                          capture_output=True, text=True, timeout=120)


def says_whole(service: Service) -> bool:
    return _status(service).returncode == FINE


def says(service: Service, verdict: str) -> bool:
    return verdict in " ".join(_status(service).stdout.split())


def ctl(service: Service, *words: object, code: int = FINE, cwd: Optional[Path] = None,
        environment: Optional[Mapping[str, str]] = None) -> Outcome:
    """Runs a command against `service`, and demands its exit code."""
    result = subprocess.run(["gaplessctl", *map(str, words)], stdin=subprocess.DEVNULL, cwd=cwd,
                            env={**ctl_environment(service), **(environment or {})},
                            capture_output=True, timeout=120)
    outcome = Outcome(result.stdout.decode(), result.stderr.decode())
    if result.returncode != code:
        raise AssertionError(f"{words} exited with {result.returncode}: {outcome}")
    return outcome


class OnTerminal:
    """A process whose three streams are its controlling terminal, so Ctrl-C reaches it."""

    def __init__(self, service: Service, *command: str, columns: int = 80, lines: int = 24,
                 cwd: Optional[Path] = None) -> None:
        self._master, slave = os.openpty()
        self.resize(columns, lines)
        self._received = b""
        # A shell ignores SIGINT in what it runs in the background, as it may run these tests.
        self._process = spawn(["env", "--default-signal", "setsid", "--ctty", *command], cwd=cwd,
                              stdin=slave, stdout=slave, stderr=slave, env=ctl_environment(service))
        os.close(slave)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.wait()
        os.close(self._master)

    def resize(self, columns: int, lines: int) -> None:
        fcntl.ioctl(self._master, termios.TIOCSWINSZ, struct.pack("4H", lines, columns, 0, 0))

    def type(self, keys: str) -> None:
        os.write(self._master, keys.encode())

    def text(self) -> str:
        """All that it has written, with its escape sequences."""
        with contextlib.suppress(OSError):  # Reading fails once the process has ended.
            while select.select([self._master], [], [], 0)[0]:
                self._received += os.read(self._master, 1 << 16)
        return self._received.decode(errors="replace").replace("\r\n", "\n")

    def screen(self) -> Sequence[str]:
        """The lines that are left after the few sequences with which gaplessctl redraws."""
        lines, row = [""], 0
        for up, piece in re.findall(r"\x1b\[(\d+)A|(\x1b\[[JK]|\n|[^\x1b\r\n]+|\x1b)", self.text()):
            if up:
                row -= int(up)
            elif piece == "\n":
                row += 1
                lines += [""] * (row + 1 - len(lines))
            elif piece == "\x1b[K":
                lines[row] = ""
            elif piece == "\x1b[J":
                lines[row:] = [""]
            else:
                lines[row] += piece
        return lines

    def wait_for(self, text: str) -> None:
        try:
            wait_until(lambda: text in self.text(), repr(text))
        except TimeoutError as error:
            raise AssertionError(f"{error}, and got {self.text()[-3000:]!r}") from None

    def finish(self) -> int:
        """The exit code, which is negative after a signal."""
        def has_ended() -> bool:
            self.text()
            return self._process.poll() is not None

        wait_until(has_ended, "the process to end")
        return self._process.returncode
