"""A parent that takes live rows from many children."""

import contextlib
import os
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from bench.client import metric_total
from bench.data import DataSet, Tool, tool_path
from bench.probes import Process, cpu_seconds, memory_bytes
from bench.scenarios import BACKLOG, SEAL_ROWS, WARM_UP_ROWS, Figures
from bench.systems.gapless import Gapless
from bench.systems.pair import Pair
from bench.trial import Trial

FLEET_CHILDREN = 200
# With fewer, the processor could learn the branches of the frames that it decodes.
FLEET_VARIANTS = 10
# A parent seals its children in 16 groups, so this many rows have their share of the sealing.
PACED_ROWS = SEAL_ROWS // 16


def _pin_to_one_core(process: Process) -> None:
    for thread in os.listdir(f"/proc/{process.pid}/task"):
        with contextlib.suppress(ProcessLookupError):
            os.sched_setaffinity(int(thread), {min(os.sched_getaffinity(0))})


def live_fleet(_: type[Pair], trial: Trial) -> Figures:
    """The first sealing of each child comes early, so what is measured begins after it."""
    def variant(data: DataSet, child: int) -> DataSet:
        """Another length gives other values."""
        return replace(data, rows=data.rows + child % FLEET_VARIANTS)

    def record(data: DataSet, directory: Path) -> None:
        directory.mkdir()
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            recordings = pool.map(lambda child: variant(data, child).tool("record").finish(),
                                  range(FLEET_VARIANTS))
            for number, recording in enumerate(recordings):
                (directory / f"{number:03}").write_bytes(recording)

    children = trial.scaled(FLEET_CHILDREN)
    warm_up = SEAL_ROWS + WARM_UP_ROWS
    all_rows = warm_up + PACED_ROWS + 2 * SEAL_ROWS
    data, recordings = trial.prepared("fleet", replace(BACKLOG, rows=all_rows), tool_path(), record)
    pair = Gapless(trial)
    parent = pair.parent = pair.cluster.parent()
    fleet = trial.enter_context(contextlib.closing(
        Tool("fleet", parent.address.split(":")[1], children, *sorted(recordings.iterdir()))))

    def commits() -> float:
        return metric_total(parent.http_address, "gapless_store_commits_total")

    def send(name: str, rows: int, pace_ms: int) -> Figures:
        commits_before, used = commits(), cpu_seconds(parent)
        began = time.monotonic()
        fleet.ask(f"{rows} {pace_ms}")
        seconds = time.monotonic() - began
        cpu, commit_count = cpu_seconds(parent) - used, commits() - commits_before
        return {f"{name}_cpu_rate": children * data.series * rows / cpu / 1e6,
                f"{name}_rate": children * data.series * rows / seconds / 1e6,
                f"{name}_batches": children * rows / commit_count}

    fleet.ask(f"{warm_up} 0")
    with trial.profiled(parent):
        figures = send("hurried", SEAL_ROWS, pace_ms=0) | send("paced", PACED_ROWS, pace_ms=1000)
    figures["series_memory"] = memory_bytes(parent, "VmHWM") / (children * data.series)
    _pin_to_one_core(parent)
    figures |= send("pinned", SEAL_ROWS, pace_ms=0)
    figures["speedup"] = figures["hurried_rate"] / figures["pinned_rate"]
    sent = children * data.series * all_rows
    if (live := parent.replication("samples_total", path="live")) != sent:
        raise AssertionError(f"{live} samples came live, and not {sent}")
    for child in {0, children // 2 + 3, children - 1} & set(range(children)):
        pair.selector = f'{{child="child-{child}"}}'
        figures |= pair.check(replace(variant(data, child), first_rows=all_rows))
    return figures
