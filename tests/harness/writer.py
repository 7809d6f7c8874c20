"""Writes to a child, and keeps its own record of what was confirmed."""

import contextlib
import random
import threading
import zlib
from concurrent.futures import ThreadPoolExecutor
from typing import Callable, Iterator, Sequence

from harness.rpc import RpcError
from harness.samples import Samples, to_bits
from harness.service import Service
from harness.timing import DAY, now, past, timestamp, wait_until

MAX_REQUEST_SAMPLES = 100_000
# What a call to a process that is down, or dies meanwhile, can end with.
OUTAGE_CODES = ("UNAVAILABLE", "CANCELLED")


class Writer:
    """A chart has the series NAME{d="N"}. Values are noise, about 6 bytes each when stored.

    They depend only on the seed, the series and the time, so writes may overlap.
    """

    def __init__(self, child: Service, seed: int = 0) -> None:
        self.child = child
        self.confirmed: Samples = {}
        self._seed = seed
        self._lock = threading.Lock()

    def write(self, times: Sequence[int], charts: Sequence[str] = ("load",),
              dimensions: Sequence[int] = range(4)) -> None:
        rows = max(1, MAX_REQUEST_SAMPLES // (len(charts) * len(dimensions)))
        for first in range(0, len(times), rows):
            self._write_once(times[first:first + rows], charts, dimensions)

    def insist(self, times: Sequence[int], charts: Sequence[str] = ("load",),
               dimensions: Sequence[int] = range(4)) -> None:
        """Repeats the write through an outage, so that the child has nothing unconfirmed."""
        def attempt() -> bool:
            try:
                self.write(times, charts, dimensions)
            except RpcError as error:
                if error.code not in OUTAGE_CODES:
                    raise
                return False
            return True

        wait_until(attempt, f"{self.child.name} to confirm a write")

    def live(self, charts: Sequence[str] = ("live",), dimensions: Sequence[int] = range(4),
             interval: float = 0.05) -> contextlib.AbstractContextManager[None]:
        """Writes a fresh row now and then, for as long as the context lasts."""
        return repeating(lambda: self.insist([now()], charts, dimensions), interval)

    def _write_once(self, times: Sequence[int], charts: Sequence[str],
                    dimensions: Sequence[int]) -> None:
        stamps = [timestamp(time) for time in times]
        labels = [{"labels": {"d": str(dimension)}} for dimension in dimensions]
        written: Samples = {}
        messages = []
        for chart in charts:
            columns = []
            for dimension in dimensions:
                series = f'{chart}{{d="{dimension}"}}'
                salt = zlib.crc32(series.encode(), self._seed)
                columns.append([hash((time, salt, time)) / 2**40 for time in times])
                written[series] = dict(zip(times, to_bits(columns[-1])))
            rows = [{"time": stamp, "values": row} for stamp, row in zip(stamps, zip(*columns))]
            messages.append({"name": chart, "dimensions": labels, "rows": rows})
        self.child.ingest("Write", charts=messages)
        with self._lock:
            for series, points in written.items():
                self.confirmed.setdefault(series, {}).update(points)


@contextlib.contextmanager
def repeating(step: Callable[[], None], interval: float) -> Iterator[None]:
    """Runs `step` in a thread, at least once. Its failure is raised when the context ends."""
    done = threading.Event()

    def repeat() -> None:
        step()
        while not done.wait(interval):
            step()

    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        running.result()


def chart_names(number: int, prefix: str = "chart") -> list[str]:
    return [f"{prefix}_{index}" for index in range(number)]


def fill_until_eviction(child: Service) -> None:
    """Imports more than 16 MiB of noise, over the last twelve days."""
    noise = random.Random(1)
    for day in range(12, 0, -1):
        times = past(5000, ending=day * DAY)
        columns = (to_bits(noise.random() for _ in times) for _ in range(40))
        child.import_samples({f'noise{{n="{n}"}}': dict(zip(times, values))
                              for n, values in enumerate(columns)})
    wait_until(lambda: child.metrics().get("gapless_store_removed_samples_total"), "eviction")
