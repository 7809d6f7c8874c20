"""What each scenario does. Each returns its figures by name."""

import contextlib
import os
import statistics
import time
from dataclasses import replace
from pathlib import Path
from typing import Union

from bench.client import WRITE_PATH, opened, post_files
from bench.data import DataSet, tool_path
from bench.probes import (MIB, cpu_seconds, forget_peak_memory, memory_bytes, seconds_until,
                          wait_quiet)
from bench.systems.gapless import Gapless
from bench.systems.pair import Intake, Pair
from bench.trial import Trial
from harness.peers import Peer
from harness.service import Service
from harness.timing import wait_until

Figures = dict[str, float]

BACKLOG = DataSet("backlog", series=2000, rows=5400)
LONG_BACKLOG = replace(BACKLOG, rows=10 * BACKLOG.rows)
SLOW_BACKLOG = replace(BACKLOG, interval=15)
NOISY_BACKLOG = replace(BACKLOG, kind="noisy")
TRACE = DataSet("trace", series=851, rows=1800)
CHURN = DataSet("churn", series=20_000, rows=540, interval=60)
SMALL_CHARTS = DataSet("charts", series=100_000, rows=108, interval=15)
HOURLY = DataSet("noisy", series=2000, rows=90 * 24, interval=3600)
MANY_CHARTS = DataSet("charts", series=50_000, rows=60)

SEAL_ROWS = 1024
WARM_UP_ROWS = 15
COLLECTED_ROWS = 60
# As vmagent sends on two cores.
WRITE_SAMPLES_EACH = 10_000
WRITE_CONNECTIONS = 4
STARTS = 5


def shortened(trial: Trial, data: DataSet) -> DataSet:
    return replace(data, rows=trial.scaled(data.rows))


def connect(pair: Pair, data: DataSet) -> Figures:
    """Opens the link, and measures until the parent has all of `data`."""
    sides = pair.child, pair.parent
    wait_quiet(*sides)
    os.sync()
    pair.link.hold()
    time.sleep(0.5)  # For a sender's further connections.
    with pair.trial.profiled(*sides):
        for side in sides:
            forget_peak_memory(side)
        before = [cpu_seconds(side) for side in sides]
        began = pair.link.open().time
        seconds = seconds_until(lambda: pair.has_all(data), began, pair.poll_seconds)
        wire_bytes = pair.link.traffic().bytes
        wait_quiet(*sides)
        child_cpu, parent_cpu = (cpu_seconds(side) - used for side, used in zip(sides, before))
    return {"seconds": seconds, "rate": data.samples / seconds / 1e6,
            "cpu": child_cpu + parent_cpu, "child_cpu": child_cpu, "parent_cpu": parent_cpu,
            "wire": wire_bytes / data.samples,
            "child_memory": memory_bytes(pair.child, "VmHWM") / MIB,
            "parent_memory": memory_bytes(pair.parent, "VmHWM") / MIB}


def catch_up(system: type[Pair], trial: Trial, data: DataSet, round_trip_ms: int = 0) -> Figures:
    pair = system(trial, round_trip_ms)
    data = pair.start_behind(shortened(trial, data))
    return connect(pair, data) | pair.check(data)


def disk(system: type[Pair], trial: Trial, data: DataSet) -> Figures:
    pair = system(trial)
    data = pair.load_store(shortened(trial, data))
    return pair.check(data) | {"disk": pair.bytes_at_rest() / data.samples}


def collect(system: type[Pair], trial: Trial, data: DataSet, rows: int = COLLECTED_ROWS,
            interval: str = "") -> Figures:
    """A child that is connected collects `rows` rows, at one a second or at `interval`."""
    rows = trial.scaled(rows, least=5)
    data = replace(data, rows=WARM_UP_ROWS + rows + 1)
    pair = system(trial)
    if interval:
        assert isinstance(pair, Gapless)
        collected = pair.start_collecting(data, interval)
    else:
        collected = pair.start_collecting(data)
    anonymous = [0]

    def has_begun(row: int) -> bool:
        anonymous.append(memory_bytes(pair.child, "RssAnon"))
        return collected() >= row

    # Both ends of the measurement lie between two rows.
    def reach(row: int) -> tuple[float, int]:
        wait_until(lambda: has_begun(row), f"row {row}", timeout=60 + 2 * row)
        time.sleep(0 if interval else 0.5)
        return cpu_seconds(pair.child), pair.link.traffic().bytes

    cpu_before, bytes_before = reach(WARM_UP_ROWS)
    with trial.profiled(pair.child):
        cpu_after, bytes_after = reach(WARM_UP_ROWS + rows)
    figures = {"core_share": 100 * (cpu_after - cpu_before) / rows,
               "wire": (bytes_after - bytes_before) / rows / data.series,
               "anonymous_memory": max(anonymous) / MIB}
    wait_until(lambda: collected() > data.rows, "the last row")
    time.sleep(pair.send_delay_seconds)
    return figures | pair.check(data, by_order=True)


def take_in(system: type[Pair], trial: Trial, form: str) -> Figures:
    """`form` is text, for one import, or write, for many remote-write requests."""
    def write_bodies(data: DataSet, directory: Path) -> None:
        directory.mkdir()
        for number, body in enumerate(data.bodies(form, WRITE_SAMPLES_EACH // data.series)):
            with (directory / f"{number if form == 'write' else 0:06}").open("ab") as file:
                file.write(body)

    data, directory = trial.prepared(form, shortened(trial, BACKLOG), tool_path(), write_bodies)
    files = sorted(directory.iterdir())
    for path in files:
        path.read_bytes()  # Into the kernel's cache.
    pair = system(trial)
    assert isinstance(pair, Intake)
    address = pair.start_store()
    os.sync()
    with trial.profiled(pair.parent):
        used, began = cpu_seconds(pair.parent), time.monotonic()
        post_files(address, WRITE_PATH if form == "write" else pair.import_path, files,
                   WRITE_CONNECTIONS)
        pair.finish_writes(data)
        seconds = time.monotonic() - began
        wait_quiet(pair.parent)
        cpu = cpu_seconds(pair.parent) - used
    return {"rate": data.samples / seconds / 1e6, "cpu": cpu,
            "cpu_rate": data.samples / cpu / 1e6} | pair.check(data)


def start_up(service: Service) -> tuple[float, float]:
    """The median time to readiness in milliseconds, and the peak memory by then in MiB."""
    times = [start_millis(service, service.http_address, "/readyz") for _ in range(STARTS)]
    return statistics.median(times), memory_bytes(service, "VmHWM") / MIB


def start_millis(process: Union[Service, Peer], address: str, ready_path: str) -> float:
    """Stops it cleanly, and times its next start."""
    def is_ready() -> bool:
        with contextlib.suppress(ConnectionError, AssertionError), opened(address, ready_path):
            return True
        return False

    process.stop()
    began = time.monotonic()
    process.launch()
    return 1000 * seconds_until(is_ready, began, pause=0.001, timeout=60)


def history(_: type[Pair], trial: Trial) -> Figures:
    """Each figure at the long backlog, over the same at the short one."""
    def measure(data: DataSet) -> Figures:
        pair = Gapless(trial)
        data = pair.start_behind(shortened(trial, data))
        copied = connect(pair, data)
        pair.link.cut()
        figures = {}
        for side, service in (("child", pair.child), ("parent", pair.parent)):
            figures[f"{side}_start"], memory = start_up(service)
            figures[f"{side}_memory"] = max(memory, copied[f"{side}_memory"])
        pair.check(data)
        pair.cluster.close()
        return figures

    short, long = measure(BACKLOG), measure(LONG_BACKLOG)
    return ({f"{name}_growth": long[name] / short[name] for name in short}
            | {f"short_{name}": figure for name, figure in short.items()} | long)


def reconnect(_: type[Pair], trial: Trial) -> Figures:
    pair = Gapless(trial)
    data = pair.start_behind(replace(MANY_CHARTS, series=trial.scaled(MANY_CHARTS.series)))
    figures = {"first": connect(pair, data)["seconds"]}
    for name in ("after_cut", "after_restart"):
        pair.link.cut()
        if name == "after_restart":
            pair.child.restart()
            pair.parent.restart()
        wait_until(lambda: not pair.replication("connected") + pair.replication("completion_ratio"),
                   "the parent to miss its child")
        figures[name] = connect(pair, data)["seconds"]
    return figures | pair.check(data)
