"""The check of a store's answers against Prometheus's."""

import hashlib
import json
import math
import re
from pathlib import Path

from bench.client import accepted, connect
from bench.data import DataSet
from bench.queries.burst import FORM, PATH
from bench.queries.stores import Store, start_store
from bench.queries.workload import Query, Workload
from bench.systems.prometheus import Prometheus
from bench.systems.victoria import program
from bench.trial import Trial
from harness.samples import series_name
from harness.timing import SECOND

# Each series has its points as [seconds before the end, value]. The stores may have been filled on
# different days, with the same values.
Answer = dict[str, list[list[float]]]

# The order of a sum's terms is free.
TOLERANCE = 1e-9
# VictoriaMetrics extrapolates no rate, and takes in the sample before a window. So over a minute
# it sees four intervals where Prometheus sees three, and a quotient of spiky rates differs by 15%.
LOOSE_TOLERANCE = 0.25


def ask(store: Store, query: Query) -> Answer:
    with connect(store.address) as connection:
        connection.request("POST", PATH, query.form(store.end) + store.parameters,
                           {"Content-Type": FORM})
        result = json.load(accepted(connection))["data"]["result"]
    return {series_name({**series["metric"], "__name__": series["metric"].get("__name__", "_")}):
            [[store.end // SECOND - time, float(value)] for time, value in series["values"]]
            for series in result}


def difference(answer: Answer, expected: Answer, is_loose: bool = False) -> str:
    """Empty if there is none. A loose check compares the sum of all values, and not each."""
    def total(of: Answer) -> float:
        return math.fsum(abs(value) for points in of.values() for _, value in points)

    if is_loose:  # VictoriaMetrics keeps a metric's name through max_over_time.
        answer, expected = ({re.sub(r"^\w+{", "{", series): points for series, points in of.items()}
                            for of in (answer, expected))
    if not expected:
        return "Prometheus has no series, so the query would measure nothing"
    if answer.keys() != expected.keys():
        return f"only one of the two has {sorted(answer.keys() ^ expected.keys())[:3]}"
    for series, points in expected.items():
        if [age for age, _ in answer[series]] != [age for age, _ in points]:
            return f"{series} has other times: {len(answer[series])} points for {len(points)}"
        for (age, found), (_, value) in [] if is_loose else zip(answer[series], points):
            if not math.isclose(found, value, rel_tol=TOLERANCE):
                return f"{series} is {found} and not {value}, {age} s before the end"
    if not math.isclose(total(answer), total(expected), rel_tol=LOOSE_TOLERANCE):
        return f"the values add up to {total(answer)} and not {total(expected)}"
    return ""


def check_answers(store: Store, trial: Trial, work: Workload, is_loose: bool) -> None:
    queries = [query for group in work.queries().values() for query in group]

    def record(_: DataSet, file: Path) -> None:
        with Trial(trial.name, trial.settings) as brief:
            prometheus = start_store(Prometheus, brief, work)
            file.write_text(json.dumps([ask(prometheus, query) for query in queries]))

    digest = hashlib.sha256(repr(queries).encode()).hexdigest()[:8]
    _, file = trial.prepared(f"answers-{digest}", work.data, program("prometheus"), record)
    for query, expected in zip(queries, json.loads(file.read_text()), strict=True):
        if fault := difference(ask(store, query), expected, is_loose):
            raise AssertionError(f"the answer to {query} is not Prometheus's: {fault}")
