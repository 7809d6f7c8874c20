"""Stand-ins for Thanos Receive and Mimir, which answer as those programs' sources do.

Both keep the good samples of a request that they refuse, and both take a request without samples.
"""

import threading
import time
from typing import Optional

from harness.prometheus.prompb import samples_of
from harness.prometheus.receiver import Answer, Headers, Receiver
from harness.rpc import Message
from harness.samples import Samples, count
from harness.timing import HOUR


class _Head(Receiver):
    """The rules of Prometheus's head block, which both are built on."""

    def __init__(self, window: int) -> None:
        super().__init__()
        self.window = window  # For samples out of order, in milliseconds.
        self.lock = threading.Lock()
        self._series: Samples = {}
        self._newest: dict[str, int] = {}
        self._max_time = 0

    def held(self) -> Samples:
        with self.lock:
            return {series: dict(points) for series, points in self._series.items()}

    def _append(self, series: str, at: int, bits: int) -> Optional[str]:
        """Returns what is wrong with the sample, if it is not stored."""
        newest = self._newest.get(series, 0)
        if at == newest:
            return None if self._series[series][at] == bits else "duplicate sample for timestamp"
        is_in_bounds = at >= self._max_time - HOUR
        if at < newest or not is_in_bounds:
            if not self.window:
                return "out of order sample" if is_in_bounds else "out of bounds"
            if at < self._max_time - self.window:
                return "too old sample"
        self._series.setdefault(series, {})[at] = bits
        self._newest[series] = max(newest, at)
        self._max_time = max(self._max_time, at)
        return None

    def _append_all(self, samples: Samples) -> list[str]:
        faults = [self._append(series, at, bits)
                  for series, points in samples.items() for at, bits in points.items()]
        return [fault for fault in faults if fault]


class Thanos(_Head):
    """pkg/receive/handler.go and writer.go."""

    def __init__(self, window: int = 0, max_samples: Optional[int] = None) -> None:
        super().__init__(window)
        self.max_samples = max_samples
        self.is_ready = True

    def answer(self, request: Message, headers: Headers) -> Optional[Answer]:
        samples = samples_of(request.timeseries)
        if not samples:
            return None
        if self.max_samples and count(samples) > self.max_samples:
            return 413, "too many samples"
        if not self.is_ready:
            return 503, "TSDB not ready"
        with self.lock:
            faults = self._append_all(samples)
        return (409, f"add {len(faults)} samples: {faults[0]}") if faults else None


class Mimir(_Head):
    """pkg/distributor/push.go and errors.go.

    Its ingesters answer 400 at the limit of series, and its distributors 429. Metadata counts
    towards the rate limit, which is a token bucket.
    """

    def __init__(self, window: int = 0, rate: float = 10**9, burst: float = 10**9,
                 max_series: Optional[int] = None, limit_status: int = 400,
                 retry_after: Optional[int] = None) -> None:
        super().__init__(window)
        self.max_series = max_series
        self._rate, self._burst = rate, burst
        self._limit_status = limit_status
        self._headers = {"Retry-After": str(retry_after)} if retry_after else {}
        self._tokens, self._filled = burst, time.monotonic()

    def answer(self, request: Message, headers: Headers) -> Answer:
        samples = samples_of(request.timeseries)
        with self.lock:
            status, text = (self._limit_rate(count(samples) + len(request.metadata))
                            or self._push(samples) or (200, ""))
        return status, text, self._headers if status == 429 else {}

    def _limit_rate(self, items: int) -> Optional[tuple[int, str]]:
        filled = time.monotonic()
        self._tokens = min(self._burst, self._tokens + (filled - self._filled) * self._rate)
        self._filled = filled
        if items > self._tokens:
            return 429, "err-mimir-tenant-max-ingestion-rate"
        self._tokens -= items
        return None

    def _push(self, samples: Samples) -> Optional[tuple[int, str]]:
        new = [series for series in samples if series not in self._series]
        over = set(new[max(0, self.max_series - len(self._series)):] if self.max_series else ())
        faults = self._append_all({series: points for series, points in samples.items()
                                   if series not in over})
        if over:
            return self._limit_status, "err-mimir-max-series-per-user"
        return (400, faults[0]) if faults else None
