"""Host metrics beside a node_exporter: this machine is counted once, and no other silences it."""

import re
import signal

import pytest

from harness.peers import NodeExporter, Prometheus
from harness.prometheus.scraping import (Target, current_values, recipe, scrape_config,
                                         stale_markers, times, wait_for_rows)
from harness.timing import now, wait_until

MEMORY = "node_memory_MemTotal_bytes"
OWN_MEMORY = MEMORY + '{instance="edge",job="node"}'
# The tests' exporter has no collector for these.
OWN_NETWORK = 'node_network_receive_bytes_total{instance="edge"}'


@pytest.fixture
def node(cluster):
    with NodeExporter(cluster.directory / "node") as node:
        yield node


def counted(child, at=None):
    return set(current_values(child, MEMORY, at or now()))


def test_a_scraped_exporter_takes_over_what_it_has_for_as_long_as_it_is_there(cluster, node):
    exported = f'{MEMORY}{{instance="{node.address}",job="node"}}'
    child = cluster.child(host_metrics=None, scrape=f"node={node.metrics_url}")
    wait_for_rows(child, OWN_NETWORK, 4)
    assert set(child.export([MEMORY])) == {exported}
    assert not child.export(['node_cpu_seconds_total{instance="edge"}'])

    node.stop()
    wait_until(lambda: counted(child) == {OWN_MEMORY}, "the host metrics to return")
    node.start()
    wait_until(lambda: counted(child) == {exported}, "the exporter to take over again")
    child.restart(scrape=None)
    assert counted(child, wait_for_rows(child, OWN_MEMORY, 1)) == {OWN_MEMORY}


def test_an_exporter_that_prometheus_writes_in_is_known_after_a_restart_too(cluster, node, peers):
    child = cluster.child(host_metrics=None)
    config = scrape_config(machines=node.address).replace("1s}", "1s, external_labels: {dc: a}}")
    config += recipe("remote_write:", {"localhost:7411": child.http_address})
    exported = f'{MEMORY}{{dc="a",instance="{node.address}",job="machines"}}'
    with Prometheus(cluster.directory / "sender", config + "      min_shards: 4\n", release=peers):
        wait_until(lambda: counted(child) == {exported}, "the exporter to take over")
    # PromQL goes on counting its last samples, though no more come.
    last = times(child, OWN_MEMORY)[-1]
    child.restart(signal.SIGKILL)
    assert counted(child, wait_for_rows(child, OWN_NETWORK)) == {exported}
    assert times(child, OWN_MEMORY)[-1] == last


@pytest.mark.parametrize("differing", ["node_boot_time_seconds", "node_context_switches_total"])
def test_another_machines_exporter_silences_nothing(cluster, node, differing):
    """It is on loopback, as through a tunnel, and has all other figures of this machine."""
    with Target() as target:
        child = cluster.child(start=False, host_metrics=None, interval="200ms",
                              scrape=f"node={target.url}")
        target.gate.clear()
        child.start()
        target.serve(re.sub(rb"(?m)^(%s) .*" % differing.encode(), rb"\1 12345",
                            node.get("/metrics")))
        target.gate.set()
        assert len(counted(child, wait_for_rows(child, OWN_MEMORY, 15))) == 2
    assert not stale_markers(child, OWN_MEMORY)


def test_what_is_dropped_of_the_exporter_is_still_collected(cluster, node):
    child = cluster.child(host_metrics=None, scrape=f"exporter={node.metrics_url}",
                          drop='{job="exporter",__name__!~"node_load.*"}')
    last = wait_for_rows(child, OWN_MEMORY, 4)
    assert counted(child, last) == {OWN_MEMORY}
    assert set(current_values(child, "node_load1", last)) == {
        f'node_load1{{instance="{node.address}",job="exporter"}}'}
