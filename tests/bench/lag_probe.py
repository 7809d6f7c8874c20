"""Usage: python3 -m bench.lag_probe CHILD_HTTP_ADDRESS PARENT_HTTP_ADDRESS

Writes samples to the child, and watches for them at the parent, until its input ends. It prints an
empty line as it begins, and at the end each sample's lag in milliseconds.

It is a process of its own, since a thread would wait for Python's lock while the benchmark reads an
export, and that wait would count as lag.
"""

import http.client
import select
import sys
import time
import urllib.parse
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from typing import Iterator

from bench.client import accepted, connect, post_each
from harness.timing import MINUTE, SECOND, now

CHILD_NAME = "probe"
WRITE_PAUSE_SECONDS = 0.01
POLL_PAUSE_SECONDS = 0.002
TIMEOUT = MINUTE


def write(child: str, awaited: deque[int]) -> dict[int, float]:
    """Adds each sample's time to `awaited`, and returns when each was confirmed.

    No write waits for the parent. Otherwise a stall of a second would hold up one sample and not a
    hundred, and the percentiles would miss it.
    """
    confirmed = {}

    def bodies() -> Iterator[bytes]:
        while not select.select([sys.stdin], [], [], WRITE_PAUSE_SECONDS)[0]:
            sample = now()
            awaited.append(sample)
            yield b"probe 1 %d\n" % sample
            confirmed[sample] = time.monotonic()

    post_each(child, "/api/v1/import", bodies())
    return confirmed


def readable(parent: http.client.HTTPConnection, first: int) -> list[int]:
    """The times of the samples that the parent has, from `first` on."""
    # Naming the child spares the query a look at each chart of any other.
    query = urllib.parse.urlencode({"match[]": f'{{child="{CHILD_NAME}"}}',
                                    "start": f"{first / SECOND:.3f}"})
    parent.request("GET", f"/api/v1/export?{query}")
    return [int(line.split()[-1]) for line in accepted(parent).read().splitlines()]


def lags(child: str, parent: str) -> list[float]:
    awaited: deque[int] = deque()
    seen: dict[int, float] = {}
    with ThreadPoolExecutor(1) as pool, connect(parent) as connection:
        writing = pool.submit(write, child, awaited)
        print(flush=True)
        while not writing.done() or awaited:
            time.sleep(POLL_PAUSE_SECONDS)
            if not awaited:
                continue
            if writing.done():
                writing.result()  # A write that failed must not look like a sample that is late.
            if now() > awaited[0] + TIMEOUT:
                raise TimeoutError("a sample did not reach the parent")
            for sample in readable(connection, awaited[0]):
                seen.setdefault(sample, time.monotonic())
            while awaited and awaited[0] in seen:
                awaited.popleft()
    # The parent can show a sample before the child's answer has been read.
    return [SECOND * max(0, seen[sample] - at) for sample, at in writing.result().items()]


if __name__ == "__main__":
    print(*lags(*sys.argv[1:]))
