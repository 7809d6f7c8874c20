"""Whether a cost grows faster than the job."""

from dataclasses import replace

from bench.client import post_each
from bench.data import DataSet
from bench.probes import cpu_seconds, wait_quiet
from bench.scenarios import NOISY_BACKLOG, Figures, connect, shortened
from bench.systems.gapless import Gapless
from bench.systems.pair import Pair
from bench.trial import Trial
from harness.cluster import wait_complete
from harness.timing import DAY, SECOND, wait_until

# Each is the smaller of two sizes.
CHARTS = DataSet("charts", series=30_000, rows=20, interval=15)
DAILY = DataSet("noisy", series=1000, rows=4 * 365, interval=DAY // SECOND)
SHUFFLED = DataSet("noisy", series=20, rows=15_000)
SHUFFLED_LINES_EACH = 5000
LATE_SERIES = 20


def _catch_up_cpu(trial: Trial, data: DataSet) -> float:
    pair = Gapless(trial)
    data = pair.start_behind(data)
    cpu = connect(pair, data)["parent_cpu"]
    pair.check(data)
    pair.cluster.close()
    return cpu


def _shuffled_cpu(trial: Trial, data: DataSet) -> float:
    pair, data = Gapless(trial), data.in_the_past()
    address = pair.start_store()
    with trial.profiled(pair.parent):
        used = cpu_seconds(pair.parent)
        post_each(address, pair.import_path,
                  data.bodies("shuffled", SHUFFLED_LINES_EACH // data.series))
        wait_quiet(pair.parent)
        cpu = cpu_seconds(pair.parent) - used
    pair.check(data)
    pair.cluster.close()
    return cpu


def growth(_: type[Pair], trial: Trial) -> Figures:
    figures: Figures = {}
    for name, measure, data, field in (("charts", _catch_up_cpu, CHARTS, "series"),
                                       ("years", _catch_up_cpu, DAILY, "rows"),
                                       ("shuffled", _shuffled_cpu, SHUFFLED, "rows")):
        size = trial.scaled(getattr(data, field))
        small, large = (measure(trial, replace(data, **{field: size * times})) for times in (1, 10))
        figures |= {f"{name}_cpu": large, f"{name}_growth": large / small}
    return figures


def late_sample(_: type[Pair], trial: Trial) -> Figures:
    """One chart has been copied. Then one sample is written between two of its rows."""
    pair = Gapless(trial)
    data = shortened(trial, replace(NOISY_BACKLOG, kind="chart", series=LATE_SERIES))
    data = pair.start_behind(data)
    connect(pair, data)
    series, middle = data.names()[0], data.end - data.rows // 2 * SECOND + 500
    before = pair.link.traffic().bytes
    pair.child.import_samples({series: {middle: 1}})
    wait_until(lambda: pair.parent.export(start=middle / SECOND, end=middle / SECOND), "the sample")
    wait_complete(pair.parent, pair.child)
    return {"wire": pair.link.traffic().bytes - before}
