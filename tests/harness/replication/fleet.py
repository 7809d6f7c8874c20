"""What the tests of many children and parents share."""

from typing import Sequence

from harness.cluster import Cluster
from harness.service import Service
from harness.timing import past
from harness.writer import Writer


def start_children(cluster: Cluster, number: int, rows: int = 20, charts: Sequence[str] = ("load",),
                   **flags: object) -> list[Writer]:
    """Gives a writer for each, which has written some history."""
    children = [cluster.child(f"edge-{index}", start=False, **flags) for index in range(number)]
    for child in children:
        child.launch()
    writers = [Writer(child, seed) for seed, child in enumerate(children)]
    for writer in writers:
        writer.child.wait_ready()
        writer.write(past(rows), charts)
    return writers


def faults(*services: Service) -> list[str]:
    statuses = [service.status() for service in services]
    return [entry.fault for status in statuses for entry in (*status.children, *status.parents)
            if entry.fault]


def warnings(service: Service) -> list[str]:
    return [line for line in service.log().splitlines()
            if "level=warn" in line or "level=error" in line]
