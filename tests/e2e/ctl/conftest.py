import socket
from types import SimpleNamespace

import pytest

from harness.cluster import Cluster, wait_for_copy
from harness.ctl import ctl
from harness.samples import ones, series_name
from harness.timing import HOUR, past, wait_until
from harness.writer import Writer, chart_names

ODD_NAME = "東京 $(date) 'a:b'"
HOSTILE = "\x1b[2J\x1b]0;title\x07\u009b\u202e=1+1,\"x\""


@pytest.fixture(scope="session")
def fleet(tmp_path_factory):
    """A parent that is whole, for the tests that change nothing. Its lists have several pages."""
    cluster = Cluster(tmp_path_factory.mktemp("ctl"))
    try:
        edge, odd = cluster.child(), cluster.child(ODD_NAME)
        times = past(12)
        writer = Writer(edge)
        writer.write(times, ["load", *chart_names(1100)], [0])
        hostile = ones(series_name({"__name__": "hostile", "job": HOSTILE}), times)
        odd.import_samples(hostile)
        parent = cluster.parent(edge, odd)
        wait_for_copy(parent, edge, writer.confirmed)
        wait_for_copy(parent, odd, hostile)
        yield SimpleNamespace(parent=parent, edge=edge, odd=odd, times=times, writer=writer)
    finally:
        cluster.close()


@pytest.fixture
def paused(cluster, child, writer):
    """A parent for which an hour-old backlog of the chart `late` is pending."""
    writer.write(past(10))
    parent = cluster.parent(child)
    wait_for_copy(parent, child, writer.confirmed)
    ctl(parent, "pause", "edge")
    writer.write(past(100, ending=HOUR), ["late"])
    wait_until(lambda: parent.replication("pending_chart_seconds"), "a backlog")
    return parent


@pytest.fixture
def silent_address():
    """It takes connections, and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield f"127.0.0.1:{listener.getsockname()[1]}"
