"""The scenarios by name, with the figures that the table shows of each and their targets."""

from dataclasses import dataclass
from functools import partial
from typing import Callable, Optional, Sequence

from bench import far_links, label_values, scenarios
from bench.data import DataSet
from bench.ended import ended_series
from bench.flash import flash
from bench.fleet import live_fleet
from bench.growth import growth, late_sample
from bench.histograms import histogram_disk
from bench.live_lag import live_lag
from bench.many_targets import many_targets
from bench.queries.scenario import queries
from bench.refill import refill
from bench.systems.gapless import Gapless
from bench.systems.netdata import Netdata
from bench.systems.pair import Pair
from bench.systems.prometheus import Prometheus
from bench.systems.victoria import Victoria
from bench.trial import Trial

SYSTEMS: dict[str, type[Pair]] = {
    "gapless": Gapless, "netdata": Netdata, "victoria": Victoria, "prometheus": Prometheus}
EVERY = tuple(SYSTEMS)
ALONE = ("gapless",)
WITH_VICTORIA = ("gapless", "victoria")
BUT_PROMETHEUS = tuple(name for name in EVERY if name != "prometheus")


@dataclass(frozen=True)
class Row:
    """Its ratio says how many times better Gapless is than the best of the peers."""

    figure: str
    label: str
    more_is_better: bool = False
    bound: Optional[float] = None  # A target for the figure itself.
    times: Optional[float] = None  # A target for the ratio.
    rival: str = ""  # The one peer that the ratio is taken against.
    rival_scenario: str = ""  # Where the peers' figures come from, if not from this scenario.
    rival_figure: str = ""  # Its name there.
    in_chart: str = ""  # The title of its panel.


@dataclass(frozen=True)
class Scenario:
    title: str
    run: Callable[[type[Pair], Trial], scenarios.Figures]
    systems: Sequence[str]
    rows: Sequence[Row]
    is_timed: bool = True  # One that only counts bytes can share the machine.
    page: str = "performance.md"  # Of docs/, which shows its figures.
    max_runs: Optional[int] = None


_rate = partial(Row, "rate", "million samples a second", more_is_better=True)
_cpu = partial(Row, "cpu", "CPU seconds")
_wire = partial(Row, "wire", "wire bytes a sample")
_anonymous = partial(Row, "anonymous_memory", "peak anonymous memory, MiB")
_cpu_rate = partial(Row, more_is_better=True, bound=3)
_EXACT = Row("exact", "values exact, %", more_is_better=True)
_SIDES = (Row("child_cpu", "of which the child"), Row("parent_cpu", "of which the parent"))
_MEMORY = (Row("child_memory", "child's peak memory, MiB"),
           Row("parent_memory", "parent's peak memory, MiB"))
_LOOKUPS = (Row("all", "the slowest of name, job and namespace, ms", bound=50),
            Row("metric", "the same of one metric, ms", bound=50),
            Row("namespace", "the same of one namespace, ms", bound=50),
            Row("first", "the slowest first call of all those, ms"),
            Row("pods", "all pods, ms"))
# These wait for up to an hour, and count bytes.
_of_a_link = partial(Scenario, is_timed=False, page="links.md", max_runs=1)
_STATISTICS = {"median": "median", "p99": "99th percentile", "max": "maximum"}


def _brief(times: Optional[float] = None, in_chart: str = "") -> Sequence[Row]:
    rival = "victoria" if times else ""
    return _rate(times=times, rival=rival, in_chart=in_chart), _cpu(), _wire(), _EXACT


def _of_a_refill(title: str, data: DataSet) -> Scenario:
    return Scenario(
        title, partial(refill, data=data), ALONE,
        (_rate(), Row("catch_up_rate", "the same, from the child", more_is_better=True),
         Row("share", "the first over the second", more_is_better=True, bound=0.5),
         _wire(), _EXACT), page="siblings.md")


def _of_histograms(title: str, observations: float) -> Scenario:
    return Scenario(title, partial(histogram_disk, observations=observations),
                    ("gapless", "prometheus"), [Row("disk", "bytes a sample", times=1)],
                    is_timed=False, page="histograms.md", max_runs=1)


def _of_queries(figure: str, label: str) -> Sequence[Row]:
    return (Row(figure, f"{label}, ms", times=3, rival="prometheus"),
            Row(figure, "the same, beside VictoriaMetrics", times=1, rival="victoria"),
            Row(f"{figure}_cpu", "CPU for that, ms"))


SCENARIOS = {
    "catch-up": Scenario(
        "Catch-up of 108M samples", partial(scenarios.catch_up, data=scenarios.LONG_BACKLOG),
        BUT_PROMETHEUS,
        [Row("seconds", "seconds"),
         _rate(times=177, rival="victoria", in_chart="Catch-up of 108M samples"),
         _cpu(times=20, in_chart="CPU of both sides for that"), *_SIDES,
         _wire(times=10, rival="netdata", in_chart="Network for that"), *_MEMORY, _EXACT]),
    "catch-up-100ms": Scenario(
        "The same with a round trip of 100 ms, beside the peers on loopback",
        partial(scenarios.catch_up, data=scenarios.LONG_BACKLOG, round_trip_ms=100), ALONE,
        [_rate(times=10, rival_scenario="catch-up")]),
    "backlog": Scenario(
        "Catch-up of 10.8M samples", partial(scenarios.catch_up, data=scenarios.BACKLOG), EVERY,
        [_rate(), _cpu(), _wire(times=10, rival="netdata"), *_MEMORY, _EXACT]),
    "backlog-100ms": Scenario(
        "The same with a round trip of 100 ms",
        partial(scenarios.catch_up, data=scenarios.BACKLOG, round_trip_ms=100), EVERY, [_rate()]),
    "noisy": Scenario(
        "Catch-up of 10.8M samples of noisy gauges",
        partial(scenarios.catch_up, data=scenarios.NOISY_BACKLOG), EVERY, _brief(60)),
    "15s": Scenario(
        "Catch-up of 10.8M samples that lie 15 s apart",
        partial(scenarios.catch_up, data=scenarios.SLOW_BACKLOG), BUT_PROMETHEUS, _brief(100)),
    "churn": Scenario(
        "Catch-up of 10.8M samples of pods that come and go",
        partial(scenarios.catch_up, data=scenarios.CHURN), WITH_VICTORIA,
        _brief(50, in_chart="Catch-up under churn")),
    "charts": Scenario(
        "Catch-up of 10.8M samples in 100,000 charts",
        partial(scenarios.catch_up, data=scenarios.SMALL_CHARTS), WITH_VICTORIA, _brief()),
    "hourly": Scenario(
        "Catch-up of 90 days of hourly samples",
        partial(scenarios.catch_up, data=scenarios.HOURLY), WITH_VICTORIA, _brief()),
    "trace": Scenario(
        "Catch-up of the trace", partial(scenarios.catch_up, data=scenarios.TRACE), EVERY,
        _brief()),
    "disk": Scenario(
        "The trace on disk", partial(scenarios.disk, data=scenarios.TRACE), EVERY,
        [Row("disk", "bytes a sample", bound=0.25, times=1, rival="victoria",
             in_chart="The trace on disk"), _EXACT], is_timed=False),
    "disk-hourly": Scenario(
        "The hourly samples on disk", partial(scenarios.disk, data=scenarios.HOURLY), WITH_VICTORIA,
        [Row("disk", "bytes a sample", times=1), _EXACT], is_timed=False),
    "hist-quiet": _of_histograms("Native histograms on disk, at 2 observations a minute", 0.5),
    "hist-usual": _of_histograms("The same at 1 a second", 15),
    "hist-busy": _of_histograms("The same at 20 a second", 300),
    "late": Scenario(
        "One late sample in a noisy chart of 20 series", late_sample, ALONE,
        [Row("wire", "wire bytes", bound=1024)], is_timed=False),
    "live-wire": Scenario(
        "The trace, live at a row a second", partial(scenarios.collect, data=scenarios.TRACE),
        EVERY, [_wire(bound=1, in_chart="Network, live")], is_timed=False),
    "scrape": Scenario(
        "A child that collects 2,000 series a second",
        partial(scenarios.collect, data=scenarios.BACKLOG), EVERY,
        [Row("core_share", "% of a core", bound=0.5, in_chart="Collecting 2,000 series a second"),
         _anonymous(bound=20)]),
    "scrape-cycle": Scenario(
        "The same, 40 times as fast, through two sealings",
        partial(scenarios.collect, data=scenarios.BACKLOG, rows=2 * scenarios.SEAL_ROWS,
                interval="25ms"), ALONE,
        [Row("core_share", "% of a core, scaled to a row a second", bound=0.5),
         _anonymous(bound=20)]),
    "targets": Scenario(
        "Scraping 200 targets with relabelling, for 3 minutes", many_targets, WITH_VICTORIA,
        [_cpu(times=1), Row("later_cpu", "of which after the first minute"),
         Row("memory", "peak memory, MiB", times=1)], page="scraping.md"),
    "fleet": Scenario(
        "A parent of 200 children × 2,000 series", live_fleet, ALONE,
        [_cpu_rate("paced_cpu_rate", "million samples a CPU second, in real time", times=5,
                   rival_scenario="remote-write", rival_figure="cpu_rate"),
         Row("paced_batches", "with batches in a synced write", more_is_better=True),
         _cpu_rate("hurried_cpu_rate", "million samples a CPU second, at full speed"),
         Row("hurried_batches", "with batches in a synced write", more_is_better=True),
         Row("speedup", "at full speed, two cores over one", more_is_better=True, bound=1.6),
         Row("series_memory", "peak memory, bytes a series", bound=512)]),
    "ended": Scenario(
        "20,000 active series and 10M ended ones", ended_series, WITH_VICTORIA,
        [Row("child_memory", "child's peak anonymous memory, MiB", bound=150),
         Row("parent_memory", "parent's peak anonymous memory, MiB", bound=150,
             in_chart="Memory with 10M ended series"),
         Row("child_copying", "the child's while the parent copies them, MiB"),
         Row("parent_copying", "the parent's then, MiB"), Row("seconds", "seconds for that copy"),
         Row("child_start", "child's start-up, ms"),
         Row("parent_start", "parent's start-up, ms", times=1),
         Row("parent_start_cpu", "CPU seconds for that"),
         Row("lookup", "one series by its labels, ms", bound=10),
         Row("disk", "parent's disk, bytes a series")]),
    "labels": Scenario("Label values among 10M series of 200 children", label_values.of_a_fleet,
                       ALONE, _LOOKUPS, page="querying.md"),
    "labels-ended": Scenario("Label values among 10M ended series of one child",
                             label_values.of_one_child, ALONE, _LOOKUPS, page="querying.md"),
    "growth": Scenario(
        "CPU at ten times the size, times as much", growth, ALONE,
        [Row("charts_growth", "a parent's catch-up of charts", bound=12),
         Row("years_growth", "a parent's catch-up of years of daily samples", bound=12),
         Row("shuffled_growth", "an import in shuffled order", bound=12)]),
    "import": Scenario(
        "Import of 10.8M samples", partial(scenarios.take_in, form="text"),
        WITH_VICTORIA, [_rate(times=1, in_chart="Import"), _cpu()]),
    "remote-write": Scenario(
        "Remote write of 10.8M samples", partial(scenarios.take_in, form="write"),
        WITH_VICTORIA, [_rate(times=1, in_chart="Remote write"), _cpu()]),
    "refill": _of_a_refill("Refill of 108M samples", scenarios.LONG_BACKLOG),
    "refill-churn": _of_a_refill("Refill of pods that come and go", scenarios.CHURN),
    "refill-charts": _of_a_refill("Refill of 100,000 charts", scenarios.SMALL_CHARTS),
    "history": Scenario(
        "At ten times the history", scenarios.history, ALONE,
        [row for side in ("child", "parent") for row in (
            Row(f"{side}_memory_growth", f"{side}'s peak memory, times as much", bound=1.25),
            Row(f"{side}_start_growth", f"{side}'s start-up, times as long", bound=1.25),
            Row(f"{side}_start", f"{side}'s start-up, ms"))]),
    "reconnect": Scenario(
        "Reconnect with 50,000 charts and nothing missing", scenarios.reconnect, ALONE,
        [Row("after_cut", "seconds, after a cut link", bound=1),
         Row("after_restart", "seconds, after both sides restart", bound=1)]),
    "live-lag": Scenario(
        "Live lag at a parent of a million charts", live_lag, ALONE,
        [Row(f"{phase}_{figure}", f"{when}, {label}, ms", bound=100)
         for phase, when in (("idle", "idle"), ("export", "in an export"), ("list", "in a list"))
         for figure, label in _STATISTICS.items()]
        + [Row("export_seconds", "seconds for that export"),
           Row("list_seconds", "seconds for that list")]),
    "queries": Scenario(
        "Queries at a parent of 200 nodes", queries, ("gapless", "victoria", "prometheus"),
        [*_of_queries("hour", "one node's dashboard over 1 h"),
         *_of_queries("week", "the dashboard over 7 d"),
         *_of_queries("fleet", "a sum of rates by child, over a day")], page="promql.md"),
    "quiet": _of_a_link(
        "5 series a minute, by default", far_links.quiet, WITH_VICTORIA,
        [Row("payload", "KB an hour", times=2),
         Row("on_link", "with the headers of TCP and IP", times=2)]),
    "satellite": _of_a_link(
        "20 priority series a minute, sent every 15 minutes", far_links.satellite, ALONE,
        [Row("month", "MB a month, with TLS and all headers", bound=5)]),
    "refused": _of_a_link(
        "A child with a wrong token", far_links.refused, ALONE,
        [Row("hour", "KB in its first hour, with TLS and all headers", bound=30)]),
    "thin": _of_a_link(
        "% of 9.6 kbit/s that carries new samples in a catch-up", far_links.thin, ALONE,
        [Row("noisy", "noisy gauges", more_is_better=True, bound=80),
         Row("lossy", "the same, with 2% of the packets lost", more_is_better=True),
         Row("trace", "the trace", more_is_better=True, bound=80)]),
    "flash": _of_a_link(
        "Writes to disk, with ten targets and the host's metrics", flash, ALONE,
        [Row("usual", "MB a day", bound=550),
         Row("spaced", "with `--sync-interval 30s`", bound=30)]),
}
