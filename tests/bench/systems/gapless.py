"""Gapless, with default flags but for host metrics, which would add to the data."""

import contextlib
import math
import shutil
import subprocess
import urllib.parse
from pathlib import Path
from typing import Any, Callable, Iterator

from bench.client import WRITE_PATH, download, metric_total, post_each
from bench.data import DataSet
from bench.probes import wait_quiet
from bench.systems.pair import OWN_SERIES, SCRAPE_JOB, Intake, retention_days
from bench.trial import Trial
from harness.cluster import Cluster
from harness.paths import binary
from harness.service import Service

# All series go in together, as they do when they are collected, so the blocks come out alike.
LOAD_SAMPLES_EACH = 64_000
# Heartbeats go on after a catch-up, and the polls of a long one are seconds apart.
LULL_BYTES = 4096


def load(child: Service, data: DataSet) -> None:
    rows_each = max(1, LOAD_SAMPLES_EACH // data.series)
    post_each(child.http_address, WRITE_PATH, data.bodies("write-by-series", rows_each))


def _retention(days: int) -> dict[str, Any]:
    return {"retention": f"{days}d"} if days else {}


class Gapless(Intake):
    title = "Gapless"
    poll_seconds = 0.003
    import_path = "/api/v1/import"
    child: Service
    parent: Service

    def __init__(self, trial: Trial, round_trip_ms: int = 0) -> None:
        super().__init__(trial, round_trip_ms)
        self.cluster = trial.enter_context(contextlib.closing(Cluster(trial.new_path().parent)))
        self.selector = OWN_SERIES
        self._wire_bytes = 0

    @staticmethod
    def version() -> str:
        return subprocess.check_output([binary("child"), "--version"], text=True)

    def start_behind(self, data: DataSet) -> DataSet:
        data, directory = self.trial.prepared("gapless", data, binary("child"), self._prepare)
        self.start_from(directory, retention_days(data))
        return data

    def start_from(self, directory: Path, days: int = 0) -> None:
        """The child has a copy of `directory`, and the parent nothing."""
        self.child = self.cluster.child(start=False, **_retention(days))
        self.child.replace_data(directory)
        self.child.start()
        self._start_parent(days)

    def has_all(self, data: DataSet) -> bool:
        """/metrics costs the parent more than a batch does, so it is asked only in a lull."""
        before, self._wire_bytes = self._wire_bytes, self.link.traffic().bytes
        is_lull = self._wire_bytes - before < LULL_BYTES
        return is_lull and self.claims_all(data)

    def claims_all(self, data: DataSet) -> bool:
        return self.replication("completion_ratio") == 1

    def replication(self, suffix: str) -> float:
        return metric_total(self.parent.http_address, f"gapless_replication_{suffix}")

    def start_collecting(self, data: DataSet, interval: str = "1s") -> Callable[[], int]:
        exporter = self.serve(data)
        config = self.trial.home / "child.toml"
        config.write_text(f'[[scrape]]\njob = "{SCRAPE_JOB}"\nhonor_labels = true\n'
                          f'url = "http://{exporter.address}/metrics"\n')
        self.child = self.cluster.child(config=config, interval=interval)
        self._start_parent()
        self.link.hold()
        self.link.open()
        return lambda: exporter.served

    def start_store(self, days: int = 0) -> str:
        self.parent = self.cluster.child(**_retention(days))
        return self.parent.http_address

    def load_store(self, data: DataSet) -> DataSet:
        data = data.in_the_past()
        self.start_store(retention_days(data))
        load(self.parent, data)
        return data

    def bytes_at_rest(self) -> int:
        """The whole data directory."""
        self.parent.stop()
        return self.parent.disk_bytes()

    def is_good(self, counts: dict[str, int]) -> bool:
        surplus = counts["repeated"] + counts["unexpected"]
        return counts["exact"] == counts["samples"] and not surplus

    def copy(self, data: DataSet) -> Iterator[bytes]:
        """What is read has outlived SIGKILL, and cannot have been fetched again."""
        self.link.cut()
        self.parent.kill()
        self.parent.start()
        query = urllib.parse.urlencode({"match[]": self.selector})
        return download(self.parent.http_address, f"/api/v1/export?{query}")

    def _start_parent(self, days: int = 0) -> None:
        self.link.target = self.child.address
        self.parent = self.cluster.parent(self.link, **_retention(days))

    def _prepare(self, data: DataSet, directory: Path) -> None:
        child = self.cluster.child(**_retention(retention_days(data)))
        load(child, data)
        wait_quiet(child)
        # A child that had collected this would have sealed it. After an import it puts that off
        # ever longer, until the next start.
        child.restart()
        # That work begins late, and rests in between.
        wait_quiet(child, window=3, at_most=math.inf)
        child.stop()
        shutil.move(child.data_dir, directory)
