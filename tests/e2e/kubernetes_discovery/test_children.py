"""--children-kubernetes, against a real API server."""

import pytest

from harness.cluster import wait_connected
from harness.credentials import wait_for_denial
from harness.timing import wait_until

pytestmark = pytest.mark.xdist_group("kubernetes_discovery")


def add_slice(namespace, name, child, node, service="children", **conditions):
    # The API server refuses loopback as an IPv4 endpoint, and takes it as a name.
    host, port = child.address.split(":")
    namespace.create(
        "endpointslices", name, {"labels": {"kubernetes.io/service-name": service}},
        addressType="FQDN", ports=[{"name": "grpc", "port": int(port)}],
        endpoints=[{"addresses": [host], "nodeName": node, "conditions": conditions}])


def start_parent(cluster, namespace, environment):
    parent = cluster.parent(children_kubernetes=f"{namespace.name}/children:grpc",
                            children_kubernetes_name="east-{node}", start=False)
    parent.environment.update(environment)
    parent.start()
    return parent


def fault(parent):
    (source,) = parent.status().discovery
    return source.fault


def test_each_endpoint_is_dialled_and_confined_to_its_nodes_name(cluster, namespace):
    ready, ending, wrong, other = (cluster.child(f"east-{node}") for node in "abxd")
    namespace.mount_account("nothing")
    add_slice(namespace, "ready", ready, "a", ready=True)
    add_slice(namespace, "other", other, "d", service="other")
    parent = start_parent(cluster, namespace, namespace.environment)
    wait_until(lambda: 'apiGroups ["discovery.k8s.io"], resources [endpointslices]'
               in fault(parent), "the missing rule")
    source = f"kubernetes:{namespace.name}/children:grpc"
    assert parent.metrics().get("gapless_discovery_up", source=source) == 0

    namespace.mount_account("parent", "endpointslices")
    wait_connected(parent, ready)
    add_slice(namespace, "ending", ending, "b", ready=False, terminating=True)
    wait_connected(parent, ending)
    add_slice(namespace, "wrong", wrong, "c")
    wait_for_denial(parent, 'bound to the child "east-c" and cannot supply "east-x"')
    namespace.patch("endpointslices", "wrong",
                    endpoints=[{"addresses": ["127.0.0.1"], "nodeName": "x"}])
    wait_connected(parent, wrong)

    namespace.delete("endpointslices", "ending")
    wait_connected(parent, ending, False)
    wait_until(lambda: not fault(parent), "the fault to end")
    assert {one.address for one in parent.status().targets} == {ready.address, wrong.address}
    parent.stop()


def test_outside_a_pod_the_parent_runs_and_says_why_it_finds_nobody(cluster, namespace):
    parent = start_parent(cluster, namespace, {})
    wait_until(lambda: "KUBERNETES_SERVICE_HOST" in fault(parent), "the fault")
