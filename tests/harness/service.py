"""A real child or parent process, and the ways to talk to it."""

import contextlib
import http.client
import shutil
import signal
import subprocess
import time
import urllib.parse
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Iterable, Iterator, Mapping, Optional, Sequence, Union

from harness.caller import Caller
from harness.metrics import Metrics
from harness.paths import binary, clean_environment
from harness.ports import Port
from harness.processes import spawn
from harness.rpc import Client
from harness.samples import Samples, parse_export, to_text
from harness.timing import wait_until

# By a flag's name, with underscores. A list repeats the flag, True is a switch, and None is absent.
Flags = Mapping[str, object]
Body = Union[bytes, Iterable[bytes], None]

HTTP_TIMEOUT_SECONDS = 120


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage = field(repr=False)
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()


def as_user(user: int, command: Sequence[str]) -> list[str]:
    # With the `user` of subprocess, Python forks in earnest, which gRPC's threads may not survive.
    return ["/usr/bin/setpriv", f"--reuid={user}", *command]


def command_line(role: str, flags: Flags) -> list[str]:
    words = [str(binary(role))]
    for name, values in flags.items():
        for value in values if isinstance(values, list) else [values]:
            if value is True:
                words.append("--" + name.replace("_", "-"))
            elif value is not None:
                words += ["--" + name.replace("_", "-"), str(value)]
    return words


class Service:
    """Keeps its ports and its data directory across restarts. Start it from the main thread."""

    def __init__(self, role: str, name: str, home: Path, flags: Flags) -> None:
        home.mkdir()
        self.role = role
        self.home = home
        self.data_dir = home / "data"
        self._log_path = home / "log"
        self._ports = (Port(), Port())
        self.address, self.http_address = (port.address for port in self._ports)
        self.flags: dict[str, object] = {
            "name": name, "data_dir": self.data_dir, "grpc_listen": self.address,
            "http_listen": self.http_address, **flags}
        self.name = name
        self.environment: dict[str, str] = {}
        self.call_as(Caller())
        self._process: Optional[subprocess.Popen[bytes]] = None

    def call_as(self, caller: Caller) -> None:
        """Who the harness is from now on."""
        self.caller = caller
        self.admin = Client(self.address, "Admin", caller)
        self.ingest = Client(self.address, "Ingest", caller)

    def launch(self, **flags: object) -> None:
        """Returns at once. `flags` stay for later starts."""
        assert self._process is None
        self.flags.update(flags)
        self.name = str(flags.get("name") or self.name)
        with self._log_path.open("ab") as log:
            self._process = spawn(
                command_line(self.role, self.flags),
                env=clean_environment() | self.environment, cwd=self.home,
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True)

    def wait_ready(self) -> None:
        def is_ready() -> bool:
            if death := self.death():
                raise AssertionError(f"{death}:\n{self.log()[-2000:]}")
            try:
                return self.request("GET", "/readyz").status == 200
            except ConnectionError:
                return False

        wait_until(is_ready, f"{self.name} to be ready")

    def start(self, **flags: object) -> None:
        self.launch(**flags)
        self.wait_ready()

    def stop(self, by: signal.Signals = signal.SIGTERM) -> float:
        """Demands the exit that suits the signal, and returns the seconds that it took."""
        if death := self.death():
            raise AssertionError(death)
        began = time.monotonic()
        self.send_signal(by)
        self.wait_stopped(by)
        return time.monotonic() - began

    def send_signal(self, number: signal.Signals = signal.SIGTERM) -> None:
        assert self._process is not None
        self._process.send_signal(number)

    def wait_stopped(self, by: signal.Signals = signal.SIGTERM, timeout: float = 30) -> None:
        assert self._process is not None
        code = self._process.wait(timeout)
        self._process = None
        if code != (-by if by == signal.SIGKILL else 0):
            raise AssertionError(f"{self.name} exited with {code} after {by.name}")

    def kill(self) -> None:
        self.stop(signal.SIGKILL)

    def restart(self, by: signal.Signals = signal.SIGTERM, **flags: object) -> None:
        self.stop(by)
        self.start(**flags)

    def replace_data(self, source: Optional[Path]) -> None:
        """Wipes a stopped service's directory, and puts a copy of `source` in its place."""
        shutil.rmtree(self.data_dir, ignore_errors=True)
        if source:
            shutil.copytree(source, self.data_dir)

    def wipe(self, **flags: object) -> None:
        """Kills the service, and starts it on an empty disk."""
        self.kill()
        self.replace_data(None)
        self.start(**flags)

    def close(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
            self._process = None
        for port in self._ports:
            port.release()

    @property
    def is_running(self) -> bool:
        return self._process is not None

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    def death(self) -> str:
        """Empty unless the process has ended unasked."""
        code = self._process.poll() if self._process else None
        return "" if code is None else f"{self.name} exited by itself with {code}"

    def log(self) -> str:
        return self._log_path.read_text(errors="replace") if self._log_path.exists() else ""

    def proc_status(self, name: str) -> int:
        """A number from /proc/PID/status, such as Threads, or RssAnon in KiB."""
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(name + ":"))

    def files_with(self, text: str, pattern: str = "*") -> list[Path]:
        """Of its log and its data directory."""
        def has_it(path: Path) -> bool:
            try:
                return text.encode() in path.read_bytes()
            except (FileNotFoundError, IsADirectoryError):
                return False

        return list(filter(has_it, self.home.rglob(pattern)))

    def disk_bytes(self) -> int:
        total = 0
        for path in self.data_dir.rglob("*"):
            with contextlib.suppress(FileNotFoundError):
                total += path.stat().st_size if path.is_file() else 0
        return total

    @contextlib.contextmanager
    def _exchange(self, method: str, path: str, body: Body = None,
                  headers: Optional[Mapping[str, str]] = None
                  ) -> Iterator[http.client.HTTPResponse]:
        connection = self.caller.http(self.http_address, HTTP_TIMEOUT_SECONDS)
        with contextlib.closing(connection):
            # A refusal can come, and close the connection, before the whole body has gone.
            with contextlib.suppress(BrokenPipeError, ConnectionResetError):
                connection.request(method, path, body, {**self.caller.headers(), **(headers or {})})
            yield connection.getresponse()

    def request(self, method: str, path: str, body: Body = None,
                headers: Optional[Mapping[str, str]] = None) -> Response:
        """A body in pieces is sent chunked."""
        with self._exchange(method, path, body, headers) as response:
            return Response(response.status, response.headers, response.read())

    def metrics(self) -> Metrics:
        return Metrics(self.request("GET", "/metrics").text)

    def replication(self, suffix: str, **labels: str) -> Optional[float]:
        """The metric gapless_replication_SUFFIX."""
        return self.metrics().replication(suffix, **labels)

    def status(self) -> Any:
        return self.admin("GetStatus")

    def import_samples(self, samples: Samples) -> None:
        response = self.request("POST", "/api/v1/import", to_text(samples))
        if response.status != 204:
            raise AssertionError(f"the import failed: {response}")

    def export_all(self, match: Sequence[str] = (), **times: object) -> dict[str, Samples]:
        """By child. `times` are `start` and `end`."""
        query = urllib.parse.urlencode({"match[]": match, **times}, doseq=True)
        with self._exchange("GET", f"/api/v1/export?{query}") as response:
            if response.status != 200:
                raise AssertionError(f"the export failed: {response.status} {response.read()!r}")
            return parse_export(_lines(response))

    def export(self, match: Sequence[str] = (), **times: object) -> Samples:
        """For a service that holds one child at most."""
        children = self.export_all(match, **times)
        if len(children) > 1:
            raise AssertionError(f"{self.name} holds several children: {sorted(children)}")
        return next(iter(children.values()), {})


def _lines(response: http.client.HTTPResponse) -> Iterator[bytes]:
    rest = b""
    while piece := response.read(1 << 20):
        *lines, rest = (rest + piece).split(b"\n")
        yield from lines
    if rest:
        raise AssertionError(f"the export ends within a line: {rest!r}")
