"""How long a store takes over a node's dashboard, and over a query of the whole fleet."""

import statistics
import time
from typing import Sequence

from bench.probes import cpu_seconds, wait_quiet
from bench.queries.answers import check_answers
from bench.queries.burst import Burst
from bench.queries.stores import Store, start_store
from bench.queries.workload import Query, Workload
from bench.scenarios import Figures
from bench.systems.pair import Pair
from bench.systems.victoria import Victoria
from bench.trial import Trial

WARM_UPS = 2
ROUNDS = {"hour": 51, "week": 15, "fleet": 7}


def time_rounds(store: Store, group: Sequence[Query], rounds: int) -> tuple[float, float, int]:
    """The medians of a round's wall time and of the server's CPU time in ms, and its bytes."""
    walls, cpus = [], []
    with Burst(store.address,
               [query.form(store.end) + store.parameters for query in group]) as burst:
        for _ in range(WARM_UPS + rounds):
            used, began = cpu_seconds(store.process), time.perf_counter()
            size = burst.send()
            walls.append(time.perf_counter() - began)
            cpus.append(cpu_seconds(store.process) - used)
    return (1000 * statistics.median(walls[WARM_UPS:]), 1000 * statistics.median(cpus[WARM_UPS:]),
            size)


def queries(system: type[Pair], trial: Trial) -> Figures:
    work = Workload.of(trial)
    store = start_store(system, trial, work)
    if trial.settings.check:
        check_answers(store, trial, work, is_loose=system is Victoria)
    wait_quiet(store.process)
    figures = {}
    with trial.profiled(store.process):
        for name, group in work.queries().items():
            figures[name], figures[f"{name}_cpu"], figures[f"{name}_bytes"] = time_rounds(
                store, group, trial.scaled(ROUNDS[name]))
    return figures
