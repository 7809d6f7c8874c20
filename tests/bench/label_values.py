"""What a dashboard's pickers ask, of stores with 10M series."""

import json
import shutil
import statistics
import time
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from bench.client import WRITE_PATH, download, post_each
from bench.data import DataSet
from bench.ended import ENDED, SERIES_PER_POD, ended_directory, series_of_pods
from bench.probes import wait_quiet
from bench.scenarios import Figures
from bench.systems.gapless import Gapless
from bench.systems.pair import Pair
from bench.trial import Trial
from harness.cluster import wait_complete
from harness.paths import binary
from harness.samples import parse_series
from harness.service import Service
from harness.timing import MINUTE, SECOND, wait_until

CHILDREN = 200
# As in tool/main.cc, each hundred pods live ten minutes after the hundred before.
PODS_AT_ONCE = 100
REPEATS = 5


def _values(store: Service, label: str, parameters: dict[str, Any]) -> tuple[list[str], float]:
    began = time.monotonic()
    target = f"/api/v1/label/{label}/values?{urlencode(parameters)}"
    answer = b"".join(download(store.http_address, target))
    millis = 1000 * (time.monotonic() - began)
    return json.loads(answer)["data"], millis


def _measure(trial: Trial, store: Service, data: DataSet) -> Figures:
    """Each figure is the median time of the slowest of its lookups. `data` is one child's."""
    pods = data.series // SERIES_PER_POD
    # The newest pods have every name, job and namespace.
    recent = list(map(parse_series,
                      series_of_pods(pods - PODS_AT_ONCE, PODS_AT_ONCE * SERIES_PER_POD)))
    matches: dict[str, dict[str, str]] = {
        "all": {}, "metric": {"__name__": "up"}, "namespace": {"namespace": "team-3"}}
    ranges: list[dict[str, Any]] = [
        {}, {"start": (data.end - 5 * MINUTE) / SECOND, "end": data.end / SECOND}]
    figures: Figures = {}

    def note(figure: str, label: str, parameters: dict[str, Any]) -> list[str]:
        runs = [_values(store, label, parameters) for _ in range(REPEATS)]
        median = statistics.median(millis for _, millis in runs)
        figures[figure] = max(figures.get(figure, 0), median)
        figures["first"] = max(figures.get("first", 0), runs[0][1] * (figure in matches))
        return runs[0][0]

    with trial.profiled(store):
        for figure, labels in matches.items():
            selector = ",".join(f'{name}="{value}"' for name, value in labels.items())
            match = {"match[]": f"{{{selector}}}"} if labels else {}
            for label in ("__name__", "job", "namespace"):
                expected = sorted({one[label] for one in recent if labels.items() <= one.items()})
                for times in ranges:
                    if (found := note(figure, label, match | times)) != expected:
                        raise AssertionError(f"{label} with {match | times} gave {found}")
        if len(found := note("pods", "pod", {})) != pods:
            raise AssertionError(f"{len(found)} of {pods} pods were found")
    return figures


def _start_on(store: Service, directory: Path, series: int) -> Service:
    store.replace_data(directory)
    store.start()
    wait_quiet(store)
    if (held := store.status().store.series) != series:
        raise AssertionError(f"the store has {held} series")
    return store


def of_one_child(_: type[Pair], trial: Trial) -> Figures:
    pods = PODS_AT_ONCE * trial.scaled(ENDED.series // SERIES_PER_POD // PODS_AT_ONCE)
    pair = Gapless(trial)
    data, directory = ended_directory(pair, replace(ENDED, series=pods * SERIES_PER_POD))
    return _measure(trial, _start_on(pair.cluster.child(start=False), directory, data.series), data)


def of_a_fleet(_: type[Pair], trial: Trial) -> Figures:
    def prepare(data: DataSet, directory: Path) -> None:
        bodies = list(data.printed_bodies("ended"))
        parent = cluster.parent()
        for number in range(children):
            child = cluster.child(f"cluster-{number}", parent=parent.address)
            post_each(child.http_address, WRITE_PATH, bodies)
            wait_until(lambda: bool(parent.status().store.series == (number + 1) * data.series),
                       "the parent to hear of every series", timeout=600)
            wait_complete(parent, child, timeout=600)
            child.close()
            child.replace_data(None)
        wait_quiet(parent)
        # The children's logs are not sealed yet. That takes a minute or two, which a clean stop
        # does not have, so the next start does it.
        parent.kill()
        parent.launch()
        wait_until(lambda: "listening" in parent.log().partition("listening")[2], "the start",
                   timeout=1200)
        wait_quiet(parent)
        parent.stop()
        shutil.move(parent.data_dir, directory)

    cluster, children = Gapless(trial).cluster, trial.scaled(CHILDREN)
    data, directory = trial.prepared(
        f"gapless-{children}-ended", replace(ENDED, series=ENDED.series // CHILDREN),
        binary("parent"), prepare)
    parent = _start_on(cluster.parent(start=False), directory, children * data.series)
    return _measure(trial, parent, data)
