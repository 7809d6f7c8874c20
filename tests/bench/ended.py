"""Stores that hold far more ended series than active ones."""

import contextlib
import shutil
import statistics
import threading
import time
from dataclasses import replace
from pathlib import Path
from typing import Iterator, Union
from urllib.parse import urlencode

from bench.client import WRITE_PATH, download, post_each
from bench.data import DataSet
from bench.probes import MIB, Process, cpu_seconds, file_bytes, memory_bytes, wait_quiet
from bench.scenarios import STARTS, Figures, connect, start_millis
from bench.systems import victoria
from bench.systems.gapless import Gapless
from bench.systems.pair import Pair
from bench.trial import Trial
from harness.cluster import wait_complete
from harness.paths import binary
from harness.peers import Peer
from harness.service import Service
from harness.timing import SECOND, now

ENDED = DataSet("churn", series=10_000_000, rows=2)
ACTIVE_SERIES = 20_000
ACTIVE_ROWS = 30
SERIES_PER_POD = 100
LOOKUPS = 40
# For the caches to let go of what the copy has loaded.
SETTLING_SECONDS = 15


def series_of_pods(first: int, series: int) -> list[str]:
    return replace(ENDED, series=series).tool("pods", first).finish().decode().splitlines()


@contextlib.contextmanager
def _peak_anonymous(process: Process, name: str, figures: Figures) -> Iterator[None]:
    def watch() -> None:
        while not done.wait(0.02):
            figures[name] = max(figures.get(name, 0), memory_bytes(process, "RssAnon") / MIB)

    done = threading.Event()
    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        done.set()
        watcher.join()


def _write_active(address: str, path: str, ended: DataSet) -> None:
    names = series_of_pods(ended.series // SERIES_PER_POD, ACTIVE_SERIES)
    for row in range(ACTIVE_ROWS):
        at = now()
        post_each(address, path, ["".join(f"{name} {row} {at}\n" for name in names).encode()])
        time.sleep(max(0, at + SECOND - now()) / SECOND)


def _lookup_millis(address: str, ended: DataSet) -> float:
    """The median time to export one series, each of another pod and another metric."""
    pods, times = ended.series // SERIES_PER_POD, []
    for number in range(LOOKUPS):
        pod = number * pods // LOOKUPS
        series = series_of_pods(pod, SERIES_PER_POD)[number * SERIES_PER_POD // LOOKUPS]
        began = time.monotonic()
        answer = b"".join(download(address, f"/api/v1/export?{urlencode({'match[]': series})}"))
        times.append(1000 * (time.monotonic() - began))
        if answer.count(b" %d " % pod) != 2 and b'"values":[%d,%d]' % (pod, pod) not in answer:
            raise AssertionError(f"{series} gave {answer[:1000]!r}")
    return statistics.median(times)


def _starts(side: str, process: Union[Service, Peer], address: str, ready_path: str) -> Figures:
    runs = [(start_millis(process, address, ready_path), cpu_seconds(process))
            for _ in range(STARTS)]
    return {f"{side}_start": statistics.median(millis for millis, _ in runs),
            f"{side}_start_cpu": statistics.median(cpu for _, cpu in runs)}


def ended_directory(pair: Gapless, data: DataSet) -> tuple[DataSet, Path]:
    """That of a child."""
    def prepare(data: DataSet, directory: Path) -> None:
        # They would have come over a week, and never so many at once.
        child = pair.cluster.child(max_series=data.series)
        with pair.trial.profiled(child):
            post_each(child.http_address, WRITE_PATH, data.printed_bodies("ended"))
        wait_quiet(child)
        child.stop()
        shutil.move(child.data_dir, directory)

    return pair.trial.prepared("gapless-ended", data, binary("child"), prepare)


def _of_gapless(trial: Trial, data: DataSet) -> Figures:
    pair = Gapless(trial)
    figures: Figures = {}
    data, directory = ended_directory(pair, data)
    pair.start_from(directory)
    child, parent = pair.child, pair.parent
    with _peak_anonymous(child, "child_copying", figures), \
            _peak_anonymous(parent, "parent_copying", figures):
        figures["seconds"] = connect(pair, data)["seconds"]
    time.sleep(SETTLING_SECONDS)
    with _peak_anonymous(child, "child_memory", figures), \
            _peak_anonymous(parent, "parent_memory", figures):
        _write_active(child.http_address, pair.import_path, data)
        wait_complete(parent, child)
        figures["lookup"] = _lookup_millis(parent.http_address, data)
    if (held := parent.status().store.series) != data.series + ACTIVE_SERIES:
        raise AssertionError(f"the parent has {held} series")
    figures["disk"] = parent.disk_bytes() / data.series
    return (figures | _starts("child", child, child.http_address, "/readyz")
            | _starts("parent", parent, parent.http_address, "/readyz"))


def _of_victoria(trial: Trial, data: DataSet) -> Figures:
    """vmagent keeps no series, so the store is written directly, and restarted to shed that."""
    def prepare(data: DataSet, directory: Path) -> None:
        post_each(pair.start_store(), WRITE_PATH, data.printed_bodies("ended"))
        pair.parent.flush()
        wait_quiet(pair.parent)
        pair.parent.stop()
        shutil.move(pair.parent.home / "data", directory)

    pair = victoria.Victoria(trial)
    figures: Figures = {}
    data, directory = trial.prepared("victoria-ended", data, victoria.program("victoria-metrics"),
                                     prepare)
    address = pair.start_store()
    store = pair.parent
    store.stop()
    shutil.rmtree(store.home / "data")
    shutil.copytree(directory, store.home / "data", symlinks=True)
    store.start()
    wait_quiet(store)
    with _peak_anonymous(store, "parent_memory", figures):
        _write_active(address, pair.import_path, data)
        figures["lookup"] = _lookup_millis(address, data)
    stored = file_bytes(store.home / "data/data", store.home / "data/indexdb")
    figures["disk"] = stored / data.series
    return figures | _starts("parent", store, address, store.ready_path)


def ended_series(system: type[Pair], trial: Trial) -> Figures:
    pods = trial.scaled(ENDED.series // SERIES_PER_POD, least=LOOKUPS)
    measure = _of_gapless if system is Gapless else _of_victoria
    return measure(trial, replace(ENDED, series=pods * SERIES_PER_POD))
