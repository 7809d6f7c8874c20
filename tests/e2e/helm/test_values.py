"""What the chart makes of its values, with no cluster."""

import hashlib
import os
import re
import ssl
import tomllib

import pytest
import yaml

from harness import failed_start
from harness.kubernetes.mock_kubelet import expanded
from harness.kubernetes.release import CHART, documented_names, files_of, parse, run
from harness.manual import code_spans, recipe, table_rows
from harness.paths import ROOT

ALONE = {"parent": {"enabled": False}}
HUB = {"addresses": ["hub:7420"]}


def container(objects, kind, role):
    return objects[kind, f"gapless-{role}"]["spec"]["template"]["spec"]["containers"][0]


@pytest.mark.parametrize("values, complaint", [
    ({"parent": {"replica": 3}}, "replica"),
    ({"parent": {"replicas": 0}}, "replicas"),
    ({"prometheusRule": {"runbookUrl": "wiki/{{ .x }}"}}, "runbookUrl"),
    ({"child": {"kind": "Deployment"}}, "kind"),
    ({"child": {"storage": {"hostPath": "/var"}}}, "hostPath"),
    ({"parent": {"storage": {"size": "20GB"}}}, "size"),
    ({"parent": {"storage": {"size": 20}}}, "parent.storage.size is 20, but must be at least"),
    ({"child": {"storage": {"maxDisk": "112"}}}, "child.storage.maxDisk is 112, but must be"),
    ({"child": {"storage": {"maxDisk": "500m"}}}, "maxDisk"),
    ({"child": {"storage": {"maxDisk": -1}}}, "maxDisk"),
    ({"parent": {"credentials": ["a-plain-token rights=read"]}}, "credentials"),
    ({"tokens": {"sha256": {"parent-admin": "a-plain-token"}}}, "parent-admin"),
    ({"parent": {"credentials": ['cert:shop rights=supply child="shop"']}}, "credentials"),
    ({"parent": {"credentials": ["cert:a rights=read", "cert:A  rights=all child=a"]}},
     "give cert:a the right read twice"),
    ({"tokens": {"sha256": {"parent-read": hashlib.sha256().hexdigest()}}}, "an empty token"),
    ({"tokens": {"existingSecret": "mine"}}, "give tokens.sha256"),
    ({"child": {"enabled": False}, "tokens": {"sha256": {"child-write": "0" * 64}}},
     "would accept no credential"),
    (ALONE | {"child": {"enabled": False}}, "nothing to install"),
    (ALONE, "need child.upstream.addresses"),
    (ALONE | {"child": {"upstream": HUB}}, "child.upstream.name must"),
    (ALONE | {"child": {"upstream": HUB | {"name": "hub"}}}, "child.upstream.ca must"),
    ({"child": {"upstream": HUB}}, "set parent.enabled=false"),
    ({"parent": {"tls": {"existingSecret": "mine"}}}, "give both"),
    ({role: {"tls": {"existingSecret": "mine"}} for role in ("parent", "child")}, "must differ"),
    ({"parent": {"tls": {"name": "hub"}}, "child": {"tls": {"extraNames": ["hub"]}}},
     "must differ"),
    ({"parent": {"tls": {"name": "gapless-child.default"}}}, "must differ"),
    ({"child": {"config": {"max_series": 5}}}, "child.config.max_series would have no effect"),
    ({"child": {"resources": {"limits": {"memory": "0.25Gi"}}}}, "child.memory need 568Mi"),
])
def test_wrong_values_are_refused_by_name(render, values, complaint):
    with pytest.raises(AssertionError, match=complaint):
        render(values)


def test_the_limits_follow_the_settings_as_the_docs_say(render):
    def sizes(values):
        objects = parse(render(values))
        return [container(objects, kind, role)["resources"][bound]["memory"]
                for kind, role in (("StatefulSet", "parent"), ("DaemonSet", "child"))
                for bound in ("requests", "limits")]

    row = re.search(r"\| By default \|.*", (ROOT / "docs/kubernetes.md").read_text())[0]
    assert sizes({}) == [f"{size}Mi" for size in re.findall(r"\d+", row.replace(",", ""))]
    memory = {"series": 1 << 20, "bufferMiB": 4, "maxReadSamples": 1 << 20}
    assert sizes({"parent": {"memory": memory | {"children": 100, "backfillBudgetMiB": 32}},
                  "child": {"memory": memory}}) == [
        f"{size}Mi" for size in (2176, 2176 + 288 + 16 + 400 + 32, 8224, 8224 + 288 + 16 + 8)]
    assert sizes({"parent": {"resources": {"requests": {"memory": "2Gi"}}},
                  "child": {"resources": {"limits": {"memory": "1G"}}}}) == [
        "2Gi", "2048Mi", "188Mi", "1G"]


def test_the_flags_follow_the_values(render):
    objects = parse(render({"parent": {"replicas": 1, "storage": {"size": "10Gi"},
                                       "memory": {"series": 3_000_000}}}))
    assert {"--shard=$(POD_NAME)/1", "--copies=1", "--max-disk=8192MiB", "--max-series=3000000"
            } <= set(container(objects, "StatefulSet", "parent")["args"])


@pytest.mark.parametrize("storage, mebibytes", [
    ({"maxDisk": "112Gi"}, 114_688), ({"maxDisk": "112GiB"}, 114_688), ({"maxDisk": "1G"}, 953),
    ({"maxDisk": "1GB"}, 953), ({"maxDisk": "0.5Ti"}, 524_288), ({"maxDisk": "65536Ki"}, 64),
    ({"maxDisk": "1e9"}, 953), ({"maxDisk": 120_259_084_288}, 114_688), ({"maxDisk": 0}, 0),
    ({"size": 10_737_418_240}, 8192), ({"size": "1Pi"}, 858_993_459), ({"size": "500000k"}, 380)])
def test_a_size_may_be_written_as_kubernetes_or_the_services_write_it(render, storage, mebibytes):
    objects = parse(render({"parent": {"storage": storage}}))
    assert f"--max-disk={mebibytes}MiB" in container(objects, "StatefulSet", "parent")["args"]


def config_file(objects, kind, role, directory):
    """What the pod's init container writes."""
    writer = objects[kind, f"gapless-{role}"]["spec"]["template"]["spec"]["initContainers"][0]
    words = [expanded(word, {}) for word in writer["command"][:-1] + writer["args"]]
    words.insert(len(writer["command"]) - 1, directory / "config.toml")
    run(words, {"PATH": os.defpath})
    return tomllib.loads((directory / "config.toml").read_text())


def test_the_pods_are_always_told_the_services_default_retention(render, tmp_path):
    [row] = [row for row in table_rows("configuration.md", "Flag")
             if row[0].startswith("`--retention ")]
    objects = parse(render({}))
    for kind, role, cell in (("DaemonSet", "child", row[1]), ("StatefulSet", "parent", row[2])):
        assert config_file(objects, kind, role, tmp_path) == {"retention": code_spans(cell)[0]}


def test_each_pod_carries_its_config_as_given_and_shares_it_with_no_other(render, tmp_path):
    targets = [f"job-{index}=http://target-{index}.example:9100/metrics" for index in range(5000)]
    config = {"keep": ['{path=~"C:\\\\.*<ü>\n"}', '{price="$$ $(HOME) `id` %s"}'],
              "retention": "3d",
              "scrape": [*targets, {"job": "db", "max_samples": 2_000_000, "honor_labels": True,
                                    "headers": {"X-Team": "a = b"}}]}
    plain, configured = parse(render({})), parse(render({"child": {"config": config}}))
    assert config_file(configured, "DaemonSet", "child", tmp_path) == config
    assert not [name for kind, name in configured if kind == "ConfigMap"]
    assert plain["StatefulSet", "gapless-parent"] == configured["StatefulSet", "gapless-parent"]


def test_what_repeats_a_label_or_a_variable_of_the_charts_is_merged(render):
    labels = {"app.kubernetes.io/name": "mine", "app.kubernetes.io/version": "", "release": "1"}
    values = {name: {"enabled": True, "labels": labels}
              for name in ("serviceMonitor", "prometheusRule", "dashboard")}
    variable = {"name": "NODE_NAME", "value": "mine"}
    objects = parse(render(values | {"child": {"podLabels": labels, "env": [variable]}}))
    for key in (("ServiceMonitor", "gapless-parent"), ("ServiceMonitor", "gapless-child"),
                ("PrometheusRule", "gapless-alerts"), ("ConfigMap", "gapless-dashboard")):
        expected = labels | {"app.kubernetes.io/instance": "gapless"}
        assert expected.items() <= objects[key]["metadata"]["labels"].items()
    monitor, daemons = (objects[kind, "gapless-child"]["spec"]
                        for kind in ("ServiceMonitor", "DaemonSet"))
    for selector, chosen in ((monitor, objects["Service", "gapless-child-headless"]),
                             (daemons, daemons["template"])):
        assert selector["selector"]["matchLabels"].items() <= chosen["metadata"]["labels"].items()
    assert [entry for entry in container(objects, "DaemonSet", "child")["env"]
            if entry["name"] == "NODE_NAME"] == [variable]


def test_one_token_in_two_places_gets_each_right_once(render):
    hashes = dict.fromkeys(["parent-admin", "parent-read", "parent-supply"], "0" * 64)
    objects = parse(render({"tokens": {"sha256": hashes}, "child": {"enabled": False}}))
    assert files_of(objects["Secret", "gapless-parent-credentials"]) == {
        "token-file": f"sha256:{'0' * 64} rights=admin,read,supply\n"
                      "cert:gapless-parent.default.svc rights=sibling,delete\n"}


def unmatched(certificate, names):
    """The names that OpenSSL does not find in a certificate."""
    def verdict(name):
        # The exit code of a mismatch depends on OpenSSL's version.
        said = failed_start.run(["openssl", "x509", "-noout", "-checkhost", name],
                                input=certificate).stdout
        assert said.endswith("match certificate\n"), said
        return said

    return [name for name in names if "does NOT match" in verdict(name)]


def test_each_half_has_a_certificate_for_its_own_names_in_the_docs(render):
    objects = parse(render({"parent": {"replicas": 9, "external": {"enabled": True}},
                            "child": {"kind": "StatefulSet"}, "clusterDomain": "east.example"}))
    parent, child = (files_of(objects["Secret", f"gapless-{role}-tls"])["tls.crt"]
                     for role in ("parent", "child"))
    parents, children = ([name.replace("cluster.local", "east.example")
                          for name in documented_names(role, "default", replicas)]
                         for role, replicas in (("parent", 9), ("child", 1)))
    assert not unmatched(parent, [*parents, "localhost"]) and not unmatched(child, children)
    assert unmatched(parent, children) == children


def test_the_largest_fleets_certificate_is_one_that_clients_take(render):
    values = {"parent": {"replicas": 1024, "external": {"enabled": True}}}
    objects = parse(render(values, name="gapless" + "x" * 38, namespace="n" * 63))
    [secret] = [item for (_, name), item in objects.items() if name.endswith("parent-tls")]
    # OpenSSL's limit on a peer's chain.
    assert len(ssl.PEM_cert_to_DER_cert(files_of(secret)["tls.crt"])) < 100 * 1024


def test_the_recipe_for_argo_cd_renders_the_same_each_time(render):
    values = yaml.safe_load(recipe("kubernetes.md", "sha256:\n").replace("HEX", "0" * 64))
    assert render(values) == render(values)
    assert render({}) != render({})


@pytest.mark.parametrize("values, role, admitted", [
    ({}, "child", ["parent"]),
    ({}, "parent", ["parent"]),
    ({"parent": {"external": {"enabled": True}}}, "parent", ["parent", "anyone"]),
    ({"parent": {"external": {"enabled": True}, "allow": {"grpc": [{"ipBlock": "office"}]}}},
     "parent", ["parent", "office"]),
])
def test_who_may_reach_the_grpc_port(render, values, role, admitted):
    rules = parse(render(values))["NetworkPolicy", f"gapless-{role}"]["spec"]["ingress"]
    peers = [peer for rule in rules if rule["ports"] == [{"port": "grpc"}]
             for peer in rule.get("from") or [{"ipBlock": "anyone"}]]
    assert admitted == [
        peer.get("ipBlock") or peer["podSelector"]["matchLabels"]["app.kubernetes.io/component"]
        for peer in peers]


def test_a_monitor_finds_each_pod_through_one_service(render):
    objects = parse(render({"serviceMonitor": {"enabled": True},
                            "parent": {"external": {"enabled": True}}}))
    for role in ("parent", "child"):
        wanted = objects["ServiceMonitor", f"gapless-{role}"]["spec"]["selector"]["matchLabels"]
        assert [name for (kind, name), item in objects.items() if kind == "Service"
                and wanted.items() <= item["metadata"]["labels"].items()
                ] == [f"gapless-{role}-headless"]


def test_the_rules_and_the_dashboard_are_the_plain_files(render):
    assert not {name for _, name in parse(render({}))} & {"gapless-alerts", "gapless-dashboard"}
    runbook = "https://wiki.example/gapless?page=runbook&a=$1"
    objects = parse(render({"prometheusRule": {"enabled": True, "runbookUrl": runbook},
                            "dashboard": {"enabled": True}}))
    rules = (CHART / "files/alerts.yml").read_text().replace("docs/runbook.md", runbook)
    assert objects["PrometheusRule", "gapless-alerts"]["spec"] == yaml.safe_load(rules)
    dashboard = objects["ConfigMap", "gapless-dashboard"]
    assert dashboard["data"] == {"gapless.json": (CHART / "files/dashboard.json").read_text()}
    assert dashboard["metadata"]["labels"]["grafana_dashboard"] == "1"


def test_the_image_has_the_version_of_the_sources():
    version = re.search(r"project\(gapless VERSION (\S+)", (ROOT / "CMakeLists.txt").read_text())[1]
    assert yaml.safe_load((CHART / "Chart.yaml").read_text())["appVersion"] == version
