"""Fills each system with the nodes' samples, and starts it on a copy of them."""

import contextlib
import shutil
import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Union

from bench.client import WRITE_PATH, metric_total, post_each
from bench.data import DataSet
from bench.probes import seconds_until, wait_quiet
from bench.queries.workload import Workload
from bench.systems.gapless import Gapless
from bench.systems.pair import Pair, peers_release
from bench.systems.victoria import Victoria, program
from bench.trial import Trial
from harness import peers
from harness.cluster import Cluster
from harness.paths import binary
from harness.service import Service
from harness.timing import HOUR

CHILDREN_AT_ONCE = 20
# Prometheus makes a block whenever its head spans more.
HEAD_SPAN = 3 * HOUR


@dataclass(frozen=True)
class Store:
    process: Union[Service, peers.Database]
    address: str
    end: int  # Of its samples.
    parameters: str = ""  # To add to each query's.


def _wait_for(address: str, metric: str, total: int) -> None:
    seconds_until(lambda: metric_total(address, metric) >= total, time.monotonic(), pause=0.1,
                  timeout=120)
    if (found := metric_total(address, metric)) != total:
        raise AssertionError(f"{metric} is {found}, and not {total}")


def _cluster(trial: Trial) -> Cluster:
    return trial.enter_context(contextlib.closing(Cluster(trial.new_path().parent)))


def _prometheus(trial: Trial) -> peers.Prometheus:
    return peers.Prometheus(trial.new_path(), release=peers_release())


def _victoria(trial: Trial) -> peers.VictoriaMetrics:
    return peers.VictoriaMetrics(trial.new_path(), stock=True, release=peers_release())


def _fill_gapless(trial: Trial, work: Workload, data: DataSet, directory: Path) -> None:
    cluster = _cluster(trial)
    parent = cluster.parent(start=False)
    bodies = work.bodies(data, together=False)
    for first in range(0, work.nodes, CHILDREN_AT_ONCE):
        nodes = range(first, min(first + CHILDREN_AT_ONCE, work.nodes))
        children = [cluster.child(f"node-{node}") for node in nodes]
        for child in children:
            post_each(child.http_address, WRITE_PATH, iter(bodies.__next__, b""))
        parent.start(child=[child.address for child in children])
        _wait_for(parent.http_address, "gapless_replication_samples_total",
                  sum(map(work.samples, nodes)))
        wait_quiet(parent)
        parent.stop()
        for child in children:
            child.close()
            child.replace_data(None)
    shutil.move(parent.data_dir, directory)


def _fill_prometheus(trial: Trial, work: Workload, data: DataSet, directory: Path) -> None:
    with _prometheus(trial) as server:
        def tsdb(name: str) -> float:
            return metric_total(server.address, f"prometheus_tsdb_{name}")

        def is_at_rest() -> bool:
            compactions = tsdb("compactions_total")
            wait_quiet(server)
            return (tsdb("head_max_time_seconds") - tsdb("head_min_time_seconds")
                    <= HEAD_SPAN / 1000 and tsdb("compactions_total") == compactions)

        post_each(server.address, WRITE_PATH, work.bodies(data, together=True))
        _wait_for(server.address, "prometheus_tsdb_head_samples_appended_total", work.all_samples)
        seconds_until(is_at_rest, time.monotonic(), pause=0.1)
        server.stop()
        shutil.move(server.home / "data", directory)


def _fill_victoria(trial: Trial, work: Workload, data: DataSet, directory: Path) -> None:
    with _victoria(trial) as server:
        post_each(server.address, WRITE_PATH, work.bodies(data, together=True))
        _wait_for(server.address, "vm_rows_inserted_total", work.all_samples)
        server.stop()
        server.start()
        server.get("/internal/force_merge")
        wait_quiet(server)
        _wait_for(server.address, 'vm_rows{type="storage/', work.all_samples)
        server.stop()
        shutil.move(server.home / "data", directory)


def start_store(system: type[Pair], trial: Trial, work: Workload) -> Store:
    if system is Gapless:
        data, directory = trial.prepared("gapless-nodes", work.data, binary("parent"),
                                         partial(_fill_gapless, trial, work))
        parent = _cluster(trial).parent(start=False)
        parent.replace_data(directory)
        parent.start()
        return Store(parent, parent.http_address, data.end)
    name, fill, make, parameters = (
        ("victoria-metrics", _fill_victoria, _victoria, "&nocache=1") if system is Victoria
        else ("prometheus", _fill_prometheus, _prometheus, ""))
    data, directory = trial.prepared(f"{name}-nodes", work.data, program(name),
                                     partial(fill, trial, work))
    server = make(trial)
    shutil.copytree(directory, server.home / "data")
    trial.enter_context(server)
    return Store(server, server.address, data.end, parameters)
