"""Which parent should hold which child."""

import ctypes
from typing import Iterable

from harness.replication.gaps import kinds_of_gaps
from harness.samples import Samples
from harness.service import Service
from harness.timing import wait_until
from harness.writer import Writer


def owners(name: str, shards: int, copies: int = 1) -> list[int]:
    """As docs/fleet.md defines them."""
    xxh64 = ctypes.CDLL("libxxhash.so.0").XXH64
    xxh64.restype = ctypes.c_uint64

    def score(index: int) -> int:
        key = f"{index}/{name}".encode()
        return int(xxh64(key, ctypes.c_size_t(len(key)), ctypes.c_uint64(0)))

    return sorted(range(shards), key=score, reverse=True)[:copies]


def copies_for(index: int, shards: int, writers: Iterable[Writer],
               copies: int = 1) -> dict[str, Samples]:
    """What one shard should hold now."""
    return {writer.child.name: {series: dict(points) for series, points in writer.confirmed.items()}
            for writer in writers if index in owners(writer.child.name, shards, copies)}


def wait_to_hold(parent: Service, expected: dict[str, Samples]) -> None:
    """Until the parent has exactly these children's samples, and lists no gap."""
    def is_done() -> bool:
        entries = parent.status().children
        return (all(entry.other_shard or entry.retired or entry.completion == 1
                    for entry in entries)
                and not kinds_of_gaps(parent) and parent.export_all() == expected)

    wait_until(is_done, f"{parent.name} to hold exactly {sorted(expected)}")
