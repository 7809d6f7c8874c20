"""The manual's job for a DaemonSet, with a service account against a real API server."""

import pytest

from harness import manual
from harness.prometheus.scraping import stale_markers, values, wait_for_rows
from harness.timing import wait_until

from .objects import discovering, errors, wait_for_fault, wait_for_pods

pytestmark = pytest.mark.xdist_group("kubernetes_discovery")


def child_of_node(cluster, namespace):
    config = manual.recipe("scraping.md", "spec.nodeName=${NODE_NAME}")
    # Other tests' pods are in other namespaces.
    config = config.replace("selectors:", "namespaces: {own_namespace: true}\n        selectors:")
    return discovering(cluster, "global: {scrape_interval: 1s}\n" + config,
                       namespace.environment | {"NODE_NAME": "node-a"})


def add_pod(namespace, name, target, **spec):
    ports = [{"name": "metrics", "containerPort": target.server_port}]
    namespace.pod(name, [{"name": "app", "image": "app", "ports": ports}],
                  {"phase": "Running", "podIP": "127.0.0.1"}, **spec)


def test_a_child_scrapes_its_own_nodes_pods_until_they_end(cluster, namespace, target):
    namespace.mount_account("child", "pods")
    add_pod(namespace, "early", target)
    add_pod(namespace, "elsewhere", target, nodeName="node-b")
    child = child_of_node(cluster, namespace)
    wait_for_pods(child, "early")
    for name in ("late", "stays"):
        add_pod(namespace, name, target)
    wait_for_pods(child, "early", "late", "stays")
    for name in ("early", "late"):
        wait_until(lambda: values(child, f'm{{pod="{name}"}}'), "a scrape")
    assert not errors(child)

    namespace.delete("pods", "early")
    namespace.patch("pods", "late/status", status={"phase": "Succeeded"})
    wait_for_pods(child, "stays")
    wait_until(lambda: len(stale_markers(child, '{__name__=~"m|up",pod=~"early|late"}')) == 4,
               "the stale markers")
    assert not values(child, 'up{pod="elsewhere"}')


def test_a_refusal_names_the_missing_rule_and_a_new_token_is_taken_up(cluster, namespace, target):
    add_pod(namespace, "web", target)
    namespace.mount_account("lister", "pods", verbs="list")
    child = child_of_node(cluster, namespace)
    fault = wait_for_fault(child, "403")
    assert f"cannot watch pods in the namespace {namespace.name}" in fault
    assert 'a Role there with apiGroups [""], resources [pods] and verbs [list, watch]' in fault
    wait_for_pods(child, "web")

    namespace.mount_account("watcher", "pods")
    wait_until(lambda: not errors(child), "the fault to end")
    assert (namespace.account / "token").read_text() not in child.log()


def test_an_api_server_that_goes_away_and_returns_loses_no_target(cluster, namespace, target):
    namespace.mount_account("child", "pods")
    add_pod(namespace, "web", target)
    child = child_of_node(cluster, namespace)
    wait_for_pods(child, "web")
    with namespace.plane.outage():
        wait_for_fault(child, "cannot connect")
        wait_for_rows(child, 'up{pod="web"}')
    add_pod(namespace, "new", target)
    wait_for_pods(child, "new", "web")
    wait_until(lambda: not errors(child), "the fault to end")
    assert not stale_markers(child, "up")
