"""Debian's Prometheus, node_exporter, VictoriaMetrics and vmagent, on loopback with our config.

Each is a context manager, which starts it and waits until it is ready. `home` is a new directory.
"""

import contextlib
import http.client
import json
import subprocess
import urllib.parse
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional, Self, Sequence

from harness.paths import ROOT, clean_environment
from harness.ports import Port
from harness.processes import spawn
from harness.samples import Samples, series_name, to_bits
from harness.timing import SECOND, wait_until

SMALL_MEMORY = "-memory.allowedBytes=256MiB"


@dataclass(frozen=True)
class Release:
    """Which build of the peers to run."""

    name: str
    directory: Optional[Path] = None  # Without one, the programs are on PATH.

    def program(self, name: str) -> str:
        return str(self.directory / name) if self.directory else name

    def version(self, package: str) -> str:
        """Debian's builds do not all know their own."""
        if self.directory is None:
            return subprocess.check_output(["dpkg-query", "-Wf", "${Version}", package], text=True)
        unpacked = (self.directory.parents[1] / "versions").read_text()
        return dict(line.split() for line in unpacked.splitlines())[package]

    def fault(self) -> str:
        """Why these programs do not run here. Empty if they do."""
        for name in ("prometheus", "victoria-metrics"):
            try:
                subprocess.run([self.program(name), "--version"], capture_output=True, check=True)
            except (OSError, subprocess.CalledProcessError) as error:
                return str(error)
        return ""


INSTALLED = Release("installed")
CURRENT = Release("current", ROOT / "build/peers/usr/bin")  # ./run test unpacks them.


class Peer:
    """Keeps its port and its data across stop() and start(). Start it from the main thread."""

    ready_path = "/health"

    def __init__(self, home: Path) -> None:
        home.mkdir()
        self.home = home
        self._port = Port()
        self.address = self._port.address
        self.url = f"http://{self.address}"
        self._command: list[str] = []
        self._process: Optional[subprocess.Popen[bytes]] = None

    def __enter__(self) -> Self:
        with contextlib.ExitStack() as on_failure:
            on_failure.push(self)
            self.start()
            on_failure.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        self._port.release()

    def launch(self) -> subprocess.Popen[bytes]:
        with (self.home / "log").open("ab") as log:
            self._process = spawn(self._command, env=clean_environment(), cwd=self.home,
                                  stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        return self._process

    def start(self) -> None:
        process = self.launch()

        def is_ready() -> bool:
            if process.poll() is not None:
                raise AssertionError(f"{self._command[0]} exited:\n{self.log()[-2000:]}")
            with contextlib.suppress(ConnectionError):
                return self._request(self.ready_path)[0] == 200
            return False

        wait_until(is_ready, f"{self._command[0]} to be ready")

    def stop(self) -> None:
        assert self._process is not None
        self._process.terminate()
        self._process.wait(timeout=60)
        self._process = None

    @property
    def pid(self) -> int:
        assert self._process is not None
        return self._process.pid

    def log(self) -> str:
        return (self.home / "log").read_text(errors="replace")

    def get(self, path: str, **parameters: object) -> bytes:
        status, body = self._request(f"{path}?{urllib.parse.urlencode(parameters, doseq=True)}")
        if status != 200:
            raise AssertionError(f"{path} answered {status}: {body!r}")
        return body

    def _request(self, target: str) -> tuple[int, bytes]:
        with contextlib.closing(http.client.HTTPConnection(self.address, timeout=60)) as connection:
            connection.request("GET", target)
            response = connection.getresponse()
            return response.status, response.read()

    def _write_config(self, config: str) -> Path:
        path = self.home / "config.yml"
        path.write_text(config)
        return path


class Database(Peer):
    """Answers PromQL. Times are Unix milliseconds, and a result without a name is called "_"."""

    @property
    def write_url(self) -> str:
        return f"{self.url}/api/v1/write"

    def query(self, expression: str, at: Optional[int] = None) -> Samples:
        """A range selector, such as up[1h], gives the stored samples, less stale markers."""
        return self._evaluate("query", query=expression, time="" if at is None else at / SECOND)

    def query_range(self, expression: str, start: int, end: int, step: int = SECOND) -> Samples:
        return self._evaluate("query_range", query=expression, start=start / SECOND,
                              end=end / SECOND, step=step / SECOND)

    def api(self, path: str, **parameters: object) -> Any:
        return json.loads(self.get(f"/api/v1/{path}", **parameters))["data"]

    def _evaluate(self, path: str, **parameters: object) -> Samples:
        samples: Samples = {}
        for series in self.api(path, **parameters)["result"]:
            points = series.get("values") or [series["value"]]
            samples[series_name({"__name__": "_", **series["metric"]})] = dict(zip(
                (round(time * SECOND) for time, _ in points),
                to_bits(float(value) for _, value in points)))
        return samples


class Prometheus(Database):
    """`config` is YAML. It takes remote write too."""

    ready_path = "/-/ready"

    def __init__(self, home: Path, config: str = "", flags: Sequence[str] = (),
                 is_agent: bool = False, release: Release = INSTALLED) -> None:
        super().__init__(home)
        agent_flag = "--agent" if release == CURRENT else "--enable-feature=agent"
        self._command = [
            release.program("prometheus"), f"--config.file={self._write_config(config)}",
            f"--web.listen-address={self.address}", *[agent_flag] * is_agent,
            f"--storage.{'agent' if is_agent else 'tsdb'}.path={home / 'data'}",
            "--web.enable-remote-write-receiver", *flags]


class VictoriaMetrics(Database):
    """What it has taken in shows after flush(). It rounds values to about 12 digits.

    Unless it is `stock`, it is set to take little memory and to answer with the newest samples.
    """

    def __init__(self, home: Path, flags: Sequence[str] = (), stock: bool = False,
                 release: Release = INSTALLED) -> None:
        super().__init__(home)
        tuning = [SMALL_MEMORY, "-search.disableCache", "-search.latencyOffset=1s"]
        self._command = [
            release.program("victoria-metrics"), f"-httpListenAddr={self.address}",
            f"-storageDataPath={home / 'data'}", *([] if stock else tuning), *flags]

    def flush(self) -> None:
        self.get("/internal/force_flush")


class Vmagent(Peer):
    """`config` is YAML with Prometheus's scrape_configs."""

    def __init__(self, home: Path, config: str, flags: Sequence[str], stock: bool = False,
                 release: Release = INSTALLED) -> None:
        super().__init__(home)
        self._command = [
            release.program("vmagent"), f"-httpListenAddr={self.address}",
            *([] if stock else [SMALL_MEMORY]),
            f"-promscrape.config={self._write_config(config)}",
            f"-remoteWrite.tmpDataPath={home / 'data'}", *flags]


class Vmalert(Peer):
    def __init__(self, home: Path, flags: Sequence[str], release: Release = INSTALLED) -> None:
        super().__init__(home)
        self._command = [release.program("vmalert"), f"-httpListenAddr={self.address}", *flags]


class NodeExporter(Peer):
    """With collectors that read only /proc and /sys."""

    ready_path = "/"
    COLLECTORS = ("cpu", "diskstats", "filefd", "loadavg", "meminfo", "netstat", "sockstat", "stat",
                  "time", "uname", "vmstat")
    # The default of current releases. That of Debian 12 lacks zram.
    EXCLUDED_DISKS = r"^(z?ram|loop|fd|(h|s|v|xv)d[a-z]|nvme\d+n\d+p)\d+$"

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.metrics_url = f"{self.url}/metrics"
        self._command = [
            "prometheus-node-exporter", f"--web.listen-address={self.address}",
            f"--collector.diskstats.device-exclude={self.EXCLUDED_DISKS}",
            "--collector.disable-defaults", *(f"--collector.{name}" for name in self.COLLECTORS)]
