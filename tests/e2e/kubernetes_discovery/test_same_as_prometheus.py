"""Each role gives the targets and labels that Prometheus gives."""

import contextlib
import json

import pytest

from harness.peers import Prometheus
from harness.timing import wait_until

from .objects import config_text, discovering, errors, targets

pytestmark = pytest.mark.xdist_group("kubernetes_discovery")

# Debian's Prometheus is too old for these. The unit tests have them.
NEWER_LABELS = ("node_condition_",)


def fill(namespace):
    """The addresses are those for documentation, and relabelling replaces each one."""
    def meta(**labels):
        return {"labels": {"app.kubernetes.io/name": "shop", "empty": "", **labels},
                "annotations": {"prometheus.io/scrape": "true", "note": "Zürich\n\"x\""}}

    def pod_reference(name):
        return {"kind": "Pod", "namespace": namespace.name, "name": name}

    plane, node = namespace.plane, namespace.name
    for name, kinds in {node: ["Hostname", "InternalIP", "InternalIP"],
                        f"{node}-outer": ["Hostname", "ExternalIP"], f"{node}-bare": []}.items():
        plane.call("POST", "/api/v1/nodes", {
            "metadata": {"name": name, **meta(test=node)}, "spec": {"providerID": "kind://a"},
            "status": {"daemonEndpoints": {"kubeletEndpoint": {"Port": 10250}},
                       "conditions": [{"type": "Ready", "status": "True"}],
                       "addresses": [{"type": kind, "address": f"192.0.2.{200 + number}"}
                                     for number, kind in enumerate(kinds)]}})
    containers = [
        {"name": "app", "image": "app:1", "ports": [
            {"name": "http", "containerPort": 80}, {"containerPort": 53, "protocol": "UDP"}]},
        {"name": "portless", "image": "side:2"}]
    owners = [{"apiVersion": "v1", "kind": kind, "name": "web", "uid": kind, "controller": is_so}
              for kind, is_so in {"ConfigMap": False, "ReplicaSet": True}.items()]
    namespace.pod(
        "web", containers,
        {"phase": "Running", "podIP": "192.0.2.1", "hostIP": "192.0.2.201",
         "conditions": [{"type": "Ready", "status": "True"}],
         "containerStatuses": [{"name": "app", "containerID": "containerd://a"}],
         "initContainerStatuses": [{"name": "first", "containerID": "containerd://b"}]},
        meta(tier="front") | {"ownerReferences": owners}, nodeName=node,
        initContainers=[{"name": "first", "image": "init", "ports": [{"containerPort": 81}]}])
    namespace.pod("six", containers[:1], {"podIP": "2001:db8::1"}, nodeName=node)
    namespace.pod("waiting", containers, None)

    ports = [{"name": "http", "port": 80, "appProtocol": "http"}, {"name": "other", "port": 90}]
    namespace.create("services", "web", meta(), spec={"ports": ports})
    namespace.create("services", "outer", spec={"type": "ExternalName", "ports": ports,
                                                "externalName": "shop.example"})
    namespace.create("services", "front", spec={"type": "LoadBalancer", "ports": ports,
                                                "loadBalancerIP": "192.0.2.99"})
    namespace.create("endpoints", "web", meta(), subsets=[{
        "ports": ports,
        "addresses": [{"ip": "192.0.2.1", "hostname": "h", "nodeName": node,
                       "targetRef": pod_reference("web")},
                      {"ip": "192.0.2.201", "targetRef": {"kind": "Node", "name": node}}],
        "notReadyAddresses": [{"ip": "192.0.2.3", "targetRef": pod_reference("gone")}]}])
    namespace.create(
        "endpointslices", "web-1", meta(**{"kubernetes.io/service-name": "web"}),
        addressType="IPv4", ports=[*ports, {"name": "all"}], endpoints=[
            {"addresses": ["192.0.2.1"], "hostname": "h", "nodeName": node, "zone": "east",
             "conditions": {"ready": False, "serving": True, "terminating": True},
             "targetRef": pod_reference("web")},
            {"addresses": ["192.0.2.201", "192.0.2.202"],
             "targetRef": {"kind": "Node", "name": node}}])
    namespace.create("endpointslices", "alone", addressType="IPv6", ports=ports[:1], endpoints=[
        {"addresses": ["2001:db8::1"], "targetRef": pod_reference("six")}])
    backend = {"service": {"name": "web", "port": {"number": 80}}}
    paths = [{"path": path, "pathType": "ImplementationSpecific", "backend": backend}
             for path in ("/a", "")]
    namespace.create("ingresses", "web", meta(), spec={
        "ingressClassName": "edge", "tls": [{"hosts": ["*.shop.example", "exact.example"]}],
        "rules": [{"host": "a.shop.example", "http": {"paths": paths}},
                  {"host": "a.b.shop.example"}, {"host": "exact.example"}]})
    # More than a page.
    for number in range(110):
        namespace.create("services", f"many-{number}", {"labels": {"many": "yes"}},
                         spec={"clusterIP": "None", "ports": ports[:1]})


def jobs(namespace, target):
    plane = namespace.plane
    few = {"role": "service", "label": "many notin (yes)"}
    with_node = {"attach_metadata": {"node": True}}
    sources = [
        {"role": "pod"}, {"role": "pod", **with_node}, {"role": "service"}, {"role": "ingress"},
        {"role": "pod", "selectors": [{"role": "pod", "label": "tier=front,!absent",
                                       "field": "status.phase!=Failed"}]},
        {"role": "node", "selectors": [{"role": "node", "label": f"test={namespace.name}"}]},
        {"role": "endpoints"}, {"role": "endpoints", "selectors": [few], **with_node},
        {"role": "endpointslice", **with_node},
        {"role": "endpointslice", "selectors": [{"role": "pod", "label": "tier"}]}]
    server = {"api_server": f"https://{plane.address}", "tls_config": {"ca_file": plane.ca_file},
              "authorization": {"credentials": plane.token},
              "namespaces": {"names": [namespace.name, "absent"]}}
    rules = [{"action": "labelmap", "regex": "__meta_kubernetes_(.+)"},
             {"action": "labeldrop", "regex": f"({'|'.join(NEWER_LABELS)}).*"},
             {"source_labels": ["__address__"], "target_label": "address"},
             {"target_label": "__address__", "replacement": target.address}]
    return [{"job_name": f"{source['role']}-{number}", "scrape_interval": "1h",
             "kubernetes_sd_configs": [source | server], "relabel_configs": rules}
            for number, source in enumerate(sources)]


def test_each_role_has_the_labels_of_prometheus(cluster, namespace, target, current, tmp_path):
    def in_order(label_sets):
        return sorted(sorted(labels.items()) for labels in label_sets)

    def theirs():
        answer = json.loads(prometheus.get("/api/v1/targets", state="active"))
        return in_order(one["labels"] for one in answer["data"]["activeTargets"])

    fill(namespace)
    all_jobs = jobs(namespace, target)
    config = config_text(*all_jobs)
    child = discovering(cluster, config)
    with Prometheus(tmp_path / "prometheus", config, release=current) as prometheus:
        with contextlib.suppress(TimeoutError):
            wait_until(lambda: (found := theirs()) and found == in_order(targets(child)),
                       "the same targets")
        assert in_order(targets(child)) == theirs()
    assert {labels["job"] for labels in targets(child)} == {job["job_name"] for job in all_jobs}
    assert sum(labels["job"] == "service-2" for labels in targets(child)) == 116
    assert not errors(child)
