"""Millions of samples that do not compress, made quickly."""

import itertools
import random
from typing import Iterable, Sequence

from harness.samples import from_bits
from harness.service import Service


def import_noise(child: Service, names: Iterable[str], times: Sequence[int]) -> None:
    """Neighbouring values differ in all of their bits, but for those that keep them finite."""
    dice = random.Random(1)
    values = [repr(from_bits(dice.getrandbits(64) & ~(1 << 62))) for _ in range(9973)]
    lines = (f"{name} {value} {time}\n" for name in names
             for time, value in zip(times, itertools.cycle(values)))
    body = iter(lambda: "".join(itertools.islice(lines, 10_000)).encode(), b"")
    response = child.request("POST", "/api/v1/import", body)
    assert response.status == 204, response.text
