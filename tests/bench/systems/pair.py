"""What the scenarios need of a system."""

import abc
import contextlib
import functools
from typing import Callable, ClassVar, Iterator

from bench.data import DataSet
from bench.exporter import Exporter
from bench.link import Link
from bench.probes import Process
from bench.trial import Trial
from harness.peers import CURRENT, INSTALLED, Release

# The job of the series that a scraper adds to a target's own.
SCRAPE_JOB = "bench"
OWN_SERIES = f'{{job=~".+",job!="{SCRAPE_JOB}"}}'
# A peer's copy may lack or misstate this share of the samples before its run counts as failed.
PEER_TOLERANCE = 0.01


@functools.cache
def peers_release() -> Release:
    """The current Prometheus and VictoriaMetrics, unless they do not run here."""
    return INSTALLED if CURRENT.fault() else CURRENT


def retention_days(data: DataSet) -> int:
    """What a system needs to keep all of `data`, or 0 if its default will do."""
    return data.days + 7 if data.days > 7 else 0


def scrape_config(exporter: Exporter, interval: str = "1s") -> str:
    """For Prometheus and vmagent."""
    return (f"scrape_configs: [{{job_name: {SCRAPE_JOB}, scrape_interval: {interval},\n"
            f"  honor_labels: true, static_configs: [{{targets: ['{exporter.address}']}}]}}]\n")


class Pair(abc.ABC):
    """A child and a parent with a link between them. Use one of the methods that start them."""

    title: ClassVar[str]
    poll_seconds: ClassVar[float] = 0.05
    send_delay_seconds: ClassVar[float] = 2  # How long a collected row may wait on the child.
    child: Process
    parent: Process

    def __init__(self, trial: Trial, round_trip_ms: int = 0) -> None:
        self.trial = trial
        self.link = trial.enter_context(contextlib.closing(Link(round_trip_ms)))

    @staticmethod
    @abc.abstractmethod
    def version() -> str:
        """Text with the version's three numbers in it."""

    @abc.abstractmethod
    def start_behind(self, data: DataSet) -> DataSet:
        """The child holds `data` and the parent nothing. Returns `data` with the times it got."""

    @abc.abstractmethod
    def has_all(self, data: DataSet) -> bool:
        """Whether the parent can answer queries for all of it."""

    @abc.abstractmethod
    def start_collecting(self, data: DataSet) -> Callable[[], int]:
        """The link is open, and the child collects a row a second. Returns a count of the rows."""

    @abc.abstractmethod
    def load_store(self, data: DataSet) -> DataSet:
        """Starts one store as `parent`, and fills it. Returns `data` with the times it got."""

    @abc.abstractmethod
    def bytes_at_rest(self) -> int:
        """Of the data and the index of that store, which may be stopped for it."""

    @abc.abstractmethod
    def copy(self, data: DataSet) -> Iterator[bytes]:
        """The parent's samples, for DataSet.compare."""

    def serve(self, data: DataSet) -> Exporter:
        return self.trial.enter_context(contextlib.closing(Exporter(data.bodies("page"))))

    def check(self, data: DataSet, by_order: bool = False) -> dict[str, float]:
        """Fails unless the copy is good, and returns the share of it that is exact."""
        if not self.trial.settings.check:
            return {}
        counts = data.compare(self.copy(data), by_order)
        if not self.is_good(counts):
            raise AssertionError(f"{self.title}'s copy differs: {counts}")
        return {"exact": 100 * counts["exact"] / data.samples}

    def is_good(self, counts: dict[str, int]) -> bool:
        faults = counts["wrong"] + counts["missing"] + counts["unexpected"]
        return faults <= PEER_TOLERANCE * counts["samples"]


class Intake(Pair):
    """A system whose store takes imports and remote write."""

    import_path: ClassVar[str]

    @abc.abstractmethod
    def start_store(self, days: int = 0) -> str:
        """Starts an empty store as `parent`, and returns its HTTP address."""

    def finish_writes(self, data: DataSet) -> None:
        """Returns once what the store has accepted can be read."""
