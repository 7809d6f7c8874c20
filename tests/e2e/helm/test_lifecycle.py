"""Installs, upgrades and rollbacks, and what the API server makes of each mode."""

import hashlib
from pathlib import Path

import pytest
import yaml

from harness.kubernetes.release import CHART, NAME, Release, run
from harness.manual import recipe
from harness.timing import wait_until

pytestmark = pytest.mark.xdist_group("helm")

STATEFUL = {"kind": "StatefulSet", "replicas": 2}
UPSTREAM = {"addresses": ["hub-0.example:7420", "[2001:db8::1]:7420"], "name": "hub.example",
            "ca": "-----BEGIN CERTIFICATE-----\n", "tokenSecret": "supply"}
EXTRAS = {
    "config": {"retention": "30d"}, "credentials": ["cert:grafana rights=read"],
    "allow": {"grpc": [{"ipBlock": {"cidr": "192.0.2.0/24"}}], "http": []},
    "env": [{"name": "TZ", "value": "UTC"}], "volumes": [{"name": "more", "emptyDir": {}}],
    "volumeMounts": [{"name": "more", "mountPath": "/more"}], "podLabels": {"team": "1"},
    "podAnnotations": {"note": "a: b"}, "priorityClassName": "system-node-critical",
    "nodeSelector": {"disk": "ssd"}, "tolerations": [{"operator": "Exists"}],
    "affinity": {"nodeAffinity": {}}, "storage": {"className": "fast", "size": "1.5Ti"},
    "topologySpreadConstraints": [
        {"maxSkew": 1, "topologyKey": "zone", "whenUnsatisfiable": "ScheduleAnyway",
         "labelSelector": {"matchLabels": {"team": "1"}}}],
    "resources": {"limits": {"cpu": 2, "memory": "4Gi"}}}
MODES = {
    "defaults": ("privileged", {}),
    "stateful children": ("restricted", {"child": STATEFUL}),
    "parents alone": ("restricted", {"child": {"enabled": False},
                                     "parent": {"external": {"enabled": True}}}),
    "children alone": ("privileged", {
        "parent": {"enabled": False},
        "child": {"upstream": UPSTREAM, "storage": {"chown": False}}}),
    "insecure": ("restricted", {"insecure": True, "child": STATEFUL, "listenHost": "[::]",
                                "serviceMonitor": {"enabled": True}}),
    "existing secrets": ("privileged", yaml.safe_load(
        recipe("kubernetes.md", "sha256:\n").replace("HEX", "0" * 64))),
    "every option": ("restricted", {
        "parent": EXTRAS | {"external": {"enabled": True, "annotations": {"a": "b"}}},
        "child": EXTRAS | STATEFUL, "image": {"pullSecrets": ["pull"]},
        "serviceMonitor": {"enabled": True, "labels": {"release": "prometheus"}},
        "prometheusRule": {"enabled": True, "labels": {"release": "prometheus"}},
        "dashboard": {"enabled": True}, "datasource": {"enabled": True}}),
}


@pytest.fixture(scope="module")
def monitors(plane):
    definition = Path(__file__).with_name("operator_crds.yaml")
    run(["kubectl", "create", "-f", definition], plane.environment)
    run(["kubectl", "wait", "--for=create", "--for=condition=Established", "-f", definition],
        plane.environment)


@pytest.mark.parametrize("mode", MODES)
def test_each_mode_passes_strict_validation(plane, monitors, render, mode):
    pod_security, values = MODES[mode]
    release = Release(plane, pod_security)
    release.validate(render(values, namespace=release.namespace))


def test_the_longest_release_name_leaves_room_for_the_pods(plane):
    release = Release(plane, "restricted")
    release.helm("install", "a.b" + "c" * 50, CHART, "--set", "child.kind=StatefulSet",
                 "--no-hooks")
    wait_until(lambda: len(release.list("pods")) == 3, "the pods")


def test_validation_refuses_an_unknown_field_and_a_daemon_set_where_pods_are_restricted(
        plane, render):
    release = Release(plane, "restricted")
    values = {"child": STATEFUL | {"tolerations": [{"operater": "Exists"}]}}
    with pytest.raises(AssertionError, match="unknown field.*operater"):
        release.validate(render(values, namespace=release.namespace))
    with pytest.raises(AssertionError, match="restricted volume types"):
        release.validate(render({}, namespace=release.namespace))


def test_secrets_outlast_upgrades_and_rollbacks(release):
    def generated():
        return {name: files for name, files in release.secrets().items()
                if not name.endswith("-credentials")}

    release.apply({"child": {"enabled": False}})
    first = generated()
    assert set(first) == {f"gapless-{name}" for name in
                          ("ca", "parent-tls", "child-tls", "operator-tls", "writer-tls", "tokens")}
    assert len(set(first["gapless-tokens"].values())) == 5

    release.apply({"parent": {"replicas": 3}, "image": {"tag": "next"}})
    both = release.secrets()
    assert generated() == first
    release.helm("rollback", NAME, "1")
    assert generated() == first and not release.list("daemonsets")
    release.helm("rollback", NAME, "2")
    assert release.secrets() == both and release.list("daemonsets")

    release.helm("uninstall", NAME)
    assert not release.secrets() and release.list("persistentvolumeclaims")


def test_only_what_was_deleted_or_renamed_is_made_anew(release, tmp_path):
    def changes_after(values):
        release.apply(values)
        before = dict(known)
        known.update({(name, key): text for name, files in release.secrets().items()
                      for key, text in files.items()})
        return {f"{name}/{key}" for (name, key), text in known.items()
                if before.get((name, key)) != text}

    known = {}
    changes_after({})
    release.plane.call("PATCH", release.path("secrets/gapless-tokens"),
                       {"data": {"parent-read": None}})
    release.plane.call("DELETE", release.path("secrets/gapless-operator-tls"))
    values = {"parent": {"tls": {"extraNames": ["hub.example"]}}}
    assert changes_after(values) == {
        "gapless-tokens/parent-read", "gapless-parent-credentials/token-file",
        *(f"gapless-{role}-tls/tls.{part}" for role in ("parent", "operator")
          for part in ("crt", "key"))}
    for file in ("ca.crt", "tls.crt"):
        (tmp_path / file).write_text(known["gapless-parent-tls", file])
    run(["openssl", "verify", "-x509_strict", "-CAfile", "ca.crt", "-verify_hostname",
         "hub.example", "tls.crt"], release.plane.environment, cwd=tmp_path)

    release.plane.call("DELETE", release.path("secrets/gapless-ca"))
    assert changes_after(values) == {f"{name}/{key}" for name, key in known
                                     if name.endswith(("-ca", "-tls"))}


def test_an_existing_token_is_hashed_as_it_would_be_typed(release):
    release.add_secret("mine", {"parent-admin": "\ufeffa-token-from-an-editor \r\n"})
    release.apply({"tokens": {"existingSecret": "mine"}, "child": {"enabled": False}})
    secrets = release.secrets()
    digest = hashlib.sha256(b"a-token-from-an-editor").hexdigest()
    assert [line for line in secrets["gapless-parent-credentials"]["token-file"].splitlines()
            if not line.startswith("cert:")] == [f"sha256:{digest} rights=admin,read"]
    assert "gapless-tokens" not in secrets


def test_each_half_may_ask_the_api_only_for_what_it_discovers(release):
    def rights(role, namespace):
        def listed(account):
            said = release.plane.run([
                "kubectl", "auth", "can-i", "--list", "--no-headers", "-n", namespace,
                f"--as=system:serviceaccount:{release.namespace}:{account}"])
            return {" ".join(line.split()) for line in said.splitlines()}

        return listed(f"gapless-{role}") - listed("default")

    pods = {"pods [] [] [list watch]"}
    release.apply({})
    assert rights("child", "default") == rights("child", release.namespace) == pods
    assert rights("parent", release.namespace) == {
        "endpointslices.discovery.k8s.io [] [] [list watch]"}
    assert not rights("parent", "default")

    release.apply({"child": {"scrape": {"pods": {"namespaces": ["default"]}}}})
    assert rights("child", "default") == pods and not rights("child", release.namespace)
    release.apply({"child": {"scrape": {"pods": {"enabled": False}}}})
    assert not rights("child", "default")


def test_children_with_a_hub_elsewhere_still_trust_their_own_authority(release):
    release.add_secret("my-tls", {"ca.crt": "my authority"})
    hubs = "-----BEGIN CERTIFICATE-----"
    release.apply({"parent": {"enabled": False}, "child": {
        "tls": {"existingSecret": "my-tls"},
        "upstream": {"addresses": ["hub:7420"], "name": "hub", "ca": hubs}}})
    trusted = release.plane.run(["kubectl", "-n", release.namespace, "get", "configmap",
                                 "gapless-child-trust", "-o", r"jsonpath={.data.ca\.crt}"])
    assert trusted == f"{hubs}\nmy authority"


def test_the_data_source_has_the_users_own_authority_and_token(release):
    release.add_secret("my-tls", {"ca.crt": "my authority"})
    release.add_secret("my-tokens", {"parent-read": "a$token\n"})
    release.apply({"child": {"enabled": False}, "parent": {"tls": {"existingSecret": "my-tls"}},
                   "tokens": {"existingSecret": "my-tokens"}, "datasource": {"enabled": True}})
    [text] = release.secrets()["gapless-datasource"].values()
    assert yaml.safe_load(text)["datasources"][0]["secureJsonData"] == {
        "tlsCACert": "my authority", "httpHeaderValue1": "Bearer a$$token"}
