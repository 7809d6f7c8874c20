"""A child in every trouble that has an alert, so that the pair shows every metric."""

import contextlib
from dataclasses import dataclass
from typing import Iterator

from harness.cluster import Cluster, wait_complete
from harness.faults import FakeClock
from harness.prometheus.receiver import Receiver
from harness.service import Service
from harness.timing import MINUTE, now, past, wait_until
from harness.writer import Writer, chart_names, repeating

SKEW = 2 * MINUTE


@dataclass
class UnhealthyFleet:
    child: Service
    parent: Service
    gone: Service
    ship: Service  # Away by its schedule, which is no trouble.


@contextlib.contextmanager
def unhealthy_fleet(cluster: Cluster) -> Iterator[UnhealthyFleet]:
    """The child is behind, cloned, short of room and wrong about the time, and has lost data."""
    child, clone, gone = cluster.child(), cluster.child(start=False), cluster.child("gone")
    ship = cluster.child("ship", send_interval="1d", link_budget="50MB/30d")
    (cluster.directory / "children").write_text(
        "".join(f"{one.address}\n" for one in (clone, gone, ship)))
    parent = cluster.parent(child, children_file=cluster.directory / "children",
                            sibling=cluster.parent(name="twin").address)
    wait_complete(parent, child)
    wait_complete(parent, gone)
    gone.stop()

    # The child is wiped while something is pending. The parent finds that as it starts.
    parent.admin("Pause", child=child.name)
    Writer(child).write(past(100), ["doomed"])
    wait_until(lambda: parent.replication("pending_chart_seconds"), "a backlog")
    child.stop()
    parent.admin("Resume", child=child.name)
    parent.stop()
    child.replace_data(None)
    FakeClock(child, SKEW)
    child.start(max_disk="16MiB", scrape=f"missing=http://{child.http_address}/missing")
    writer = Writer(child)
    writer.write(past(1000, step=100), chart_names(100), [0])

    live = repeating(lambda: writer.write([now() + SKEW], ["live", "banned"], [0]), interval=0.2)
    with Receiver() as receiver, live:
        receiver.judge = lambda samples, _: (
            (400, "no") if any(series.startswith("banned") for series in samples) else None)
        parent.start(forward=receiver.url, max_backfill_rate="2KiB", max_disk="16MiB",
                     max_series=120, retention="80d")
        wait_until(lambda: parent.replication("completion_ratio"), "the catch-up to begin")
        clone.start()
        wait_until(lambda: parent.replication("duplicate_name"), "the clone to be refused")
        wait_until(lambda: parent.replication("expected_by_timestamp_seconds"), "the ship to leave")
        yield UnhealthyFleet(child, parent, gone, ship)
