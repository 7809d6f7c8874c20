"""How long a live sample takes to become readable at a parent that serves large reads."""

import contextlib
import math
import statistics
import subprocess
import sys
import time
from typing import Callable, Iterator, Sequence

from bench import lag_probe
from bench.client import download, post_each
from bench.probes import wait_quiet
from bench.scenarios import Figures
from bench.systems.pair import Pair
from bench.trial import Trial
from harness.cluster import Cluster, wait_complete
from harness.paths import ROOT, clean_environment
from harness.processes import spawn
from harness.service import Service
from harness.timing import now, past, wait_until

CHARTS = 1_000_000
ROWS = 4
CHARTS_EACH_IMPORT = 20_000
LARGEST_PAGE = 10_000
# Enough for about a thousand samples, of which ten lie beyond the 99th percentile.
PHASE_SECONDS = 10


def summary(lags: Sequence[float]) -> Figures:
    return {"median": statistics.median(lags), "p99": sorted(lags)[math.ceil(0.99 * len(lags)) - 1],
            "max": max(lags), "samples": len(lags)}


def _imports(charts: int) -> Iterator[bytes]:
    times = past(ROWS)
    for first in range(0, charts, CHARTS_EACH_IMPORT):
        yield b"".join(b"chart_%d %d %d\n" % (chart, chart + row, at)
                       for chart in range(first, min(first + CHARTS_EACH_IMPORT, charts))
                       for row, at in enumerate(times))


def lag_during(read: Callable[[], None], seconds: float, child: Service,
               parent: Service) -> Figures:
    """Repeats `read` for at least `seconds`. The figure `seconds` is the time of one read."""
    command = [sys.executable, "-m", lag_probe.__name__, child.http_address, parent.http_address]
    with spawn(command, cwd=ROOT / "tests", env=clean_environment(), stdin=subprocess.PIPE,
               stdout=subprocess.PIPE) as probe:
        assert probe.stdin and probe.stdout
        probe.stdout.readline()
        reads, began = 0, time.monotonic()
        while (elapsed := time.monotonic() - began) < seconds:
            read()
            reads += 1
        probe.stdin.close()
        lags = [float(word) for word in probe.stdout.read().split()]
    if probe.returncode != 0:
        raise AssertionError(f"the probe ended with {probe.returncode}")
    return summary(lags) | {"seconds": elapsed / reads}


def live_lag(_: type[Pair], trial: Trial) -> Figures:
    """The parent has two children: one with all of the charts, and one that the probe writes to."""
    charts, seconds = trial.scaled(CHARTS), trial.scaled(PHASE_SECONDS)
    cluster = trial.enter_context(contextlib.closing(Cluster(trial.new_path().parent)))
    wide, child = cluster.child("wide"), cluster.child(lag_probe.CHILD_NAME)
    post_each(wide.http_address, "/api/v1/import", _imports(charts))
    parent = cluster.parent(wide, child)
    wait_complete(parent, wide, timeout=1800)
    # A chart's first sample also defines the chart, which is not what is to be measured.
    child.import_samples({"probe": {now(): 0}})
    wait_until(lambda: parent.export([f'{{child="{child.name}"}}']), "the probe's chart")

    def export() -> None:
        pieces = download(parent.http_address, '/api/v1/export?match[]={child="wide"}')
        if (samples := sum(piece.count(b"\n") for piece in pieces)) != charts * ROWS:
            raise AssertionError(f"the export has {samples} samples, and not {charts * ROWS}")

    def list_charts() -> None:
        pages = parent.admin.pages("ListCharts", child=wide.name, page_size=LARGEST_PAGE)
        if (listed := sum(len(page.charts) for page in pages)) != charts:
            raise AssertionError(f"the list has {listed} charts, and not {charts}")

    phases = {"idle": lambda: time.sleep(seconds), "export": export, "list": list_charts}
    wait_quiet(wide, parent)
    with trial.profiled(parent):
        return {f"{phase}_{name}": figure for phase, read in phases.items()
                for name, figure in lag_during(read, seconds, child, parent).items()}
