"""What the tests of many children and parents share."""

from harness.timing import past
from harness.writer import Writer


def start_children(cluster, number, rows=20, charts=("load",), **flags):
    """Gives a writer for each, which has written some history."""
    children = [cluster.child(f"edge-{index}", start=False, **flags) for index in range(number)]
    for child in children:
        child.launch()
    writers = [Writer(child, seed) for seed, child in enumerate(children)]
    for writer in writers:
        writer.child.wait_ready()
        writer.write(past(rows), charts)
    return writers


def faults(*services):
    statuses = [service.status() for service in services]
    return [entry.fault for status in statuses for entry in (*status.children, *status.parents)
            if entry.fault]


def warnings(service):
    return [line for line in service.log().splitlines()
            if "level=warn" in line or "level=error" in line]
