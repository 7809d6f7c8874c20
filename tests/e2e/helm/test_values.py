"""What the chart makes of its values, with no cluster."""

import hashlib
import re
import shutil
import ssl
import subprocess
import tomllib

import pytest
import yaml

from harness import failed_start
from harness.kubernetes.release import CHART, config_files, documented_names, files_of, parse
from harness.manual import code_spans, recipe, table_rows
from harness.paths import ROOT

ALONE = {"parent": {"enabled": False}}
HUB = {"addresses": ["hub:7420"]}


def container(objects, kind, role):
    return objects[kind, f"gapless-{role}"]["spec"]["template"]["spec"]["containers"][0]


def token_file(objects, role):
    return files_of(objects["Secret", f"gapless-{role}-credentials"])["token-file"].splitlines()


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
    ({"child": {"scrape": {"jobs": [{"name": "db"}]}}}, "job_name"),
    ({"child": {"scrape": {"pods": {"sampleLimit": 0}}}}, "sampleLimit"),
    ({"child": {"config": {"drain-timeout": "1m"}}}, "drain-timeout would have no effect"),
    ({"datasource": {"enabled": True}, "tokens": {"sha256": {"parent-read": "0" * 64}}},
     "datasource.token must"),
    ({"datasource": {"enabled": True}, "child": {"enabled": False},
      "parent": {"tls": {"existingSecret": "mine"}}}, "datasource.ca must"),
    (ALONE | {"child": {"enabled": False}}, "nothing to install"),
    (ALONE | {"child": {"enrolmentSecret": "shop"}}, "the key of one child"),
    (ALONE | {"child": {"enrolmentSecret": "shop", "kind": "StatefulSet", "upstream": HUB}},
     "leave out child.namePrefix and child.upstream"),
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
    return tomllib.loads(config_files(objects[kind, f"gapless-{role}"], directory)["config.toml"])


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
    assert [line for line in token_file(objects, "parent") if line.startswith("sha256:")] == [
        f"sha256:{'0' * 64} rights=admin,read,supply"]


def test_a_users_line_for_the_operator_replaces_the_charts(render):
    line = "cert:gapless-operator.default.svc rights=read"
    objects = parse(render({"parent": {"credentials": [line]}}))
    assert [one for one in token_file(objects, "parent") if "operator" in one] == [line]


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


def own_secrets():
    return yaml.safe_load(recipe("kubernetes.md", "sha256:\n").replace("HEX", "0" * 64))


def test_the_recipe_for_argo_cd_renders_the_same_each_time(render):
    assert render(own_secrets()) == render(own_secrets())
    assert render({}) != render({})


@pytest.mark.parametrize("newer", [
    {}, {"child": {"scrape": {"pods": {"enabled": False}}, "otlp": {"enabled": False},
                   "drainSeconds": 0}, "check": {"enabled": False}},
    {"datasource": {"enabled": True, "ca": "$CA", "token": "$TOKEN"}}])
def test_the_values_of_the_last_release_get_todays_defaults(render, tmp_path, newer):
    """`helm upgrade --reuse-values` puts them in the place of the chart's own."""
    chart = shutil.copytree(CHART, tmp_path / "chart")
    shutil.copy(ROOT / "tests/data/release-0.1.0/chart-values.yaml", chart / "values.yaml")
    values = own_secrets() | {key: value for key, value in newer.items() if key != "child"}
    values["parent"] |= {"config": {"retention": "1d"}}
    values["child"] |= {"config": {"retention": "1d"}} | newer.get("child", {})
    assert render(values, chart=chart) == render(values)


def test_what_is_new_can_be_turned_off(render):
    objects = parse(render({"check": {"enabled": False}, "child": {
        "scrape": {"pods": {"enabled": False}}, "otlp": {"enabled": False}, "drainSeconds": 0}}))
    assert not {"Job", "ClusterRole"} & {kind for kind, _ in objects}
    assert len(objects["Service", "gapless-child"]["spec"]["ports"]) == 2
    flags = container(objects, "DaemonSet", "child")["args"]
    assert "--drain-timeout=0s" in flags and "--scrape-config" not in " ".join(flags)


@pytest.mark.parametrize("values, holders", [
    ({}, {"parent", "child"}),
    ({"child": {"kind": "StatefulSet"}}, {"parent"}),
    ({"child": {"enabled": False}}, set()),
    ({"child": {"kind": "StatefulSet", "scrape": {"jobs": [
        {"job_name": "db", "kubernetes_sd_configs": [{"role": "pod"}]}]}}}, {"parent", "child"})])
def test_only_a_container_that_asks_the_api_has_a_token_for_it(render, values, holders):
    pods = [item["spec"].get("template", item)["spec"] for (kind, _), item in
            parse(render(values)).items() if kind in ("StatefulSet", "DaemonSet", "Job", "Pod")]
    assert not any(pod["automountServiceAccountToken"] for pod in pods)
    assert holders == {one["name"] for pod in pods
                       for one in pod["containers"] + pod.get("initContainers", [])
                       if "service-account" in [mount["name"] for mount in one["volumeMounts"]]}


def test_with_more_shards_than_copies_each_parent_is_a_data_source(render):
    def sources(replicas):
        secret = parse(render({"parent": {"replicas": replicas}, "datasource": {
            "enabled": True, "namespace": "grafana"}}))["Secret", "gapless-datasource"]
        assert secret["metadata"]["namespace"] == "grafana"
        assert secret["metadata"]["labels"]["grafana_datasource"] == "1"
        file = yaml.safe_load(files_of(secret)["default-gapless.yaml"])
        assert file["prune"]
        return {one["name"]: one["url"] for one in file["datasources"]}

    assert sources(2) == {"Gapless": "https://gapless-parent.default.svc:7421"}
    assert sources(3) == {
        f"Gapless {index}":
        f"https://gapless-parent-{index}.gapless-parent-headless.default.svc:7421"
        for index in range(3)}


def test_the_data_sources_default_label_can_be_removed(render):
    objects = parse(render({"datasource": {"enabled": True, "labels": {
        "grafana_datasource": None, "mine": "1"}}}))
    labels = objects["Secret", "gapless-datasource"]["metadata"]["labels"]
    assert "mine" in labels and "grafana_datasource" not in labels


@pytest.mark.parametrize("discovery, may_read_pods", [
    ({"role": "endpointslice"}, True), ({"role": "node"}, False),
    ({"role": "pod", "api_server": "https://elsewhere.example.com"}, False)])
def test_a_child_may_read_pods_only_for_a_job_that_needs_them(render, discovery, may_read_pods):
    objects = parse(render({"child": {"scrape": {"pods": {"enabled": False}, "jobs": [
        {"job_name": "db", "kubernetes_sd_configs": [discovery]}]}}}))
    assert ("ClusterRole" in {kind for kind, _ in objects}) == may_read_pods


def test_a_release_that_cannot_name_a_service_is_refused(render):
    with pytest.raises(AssertionError, match="must start with a letter"):
        render({}, name="1metrics")


def test_a_host_path_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "syslog").touch()
    tmp_path.chmod(0o755)
    done = subprocess.run(["bash", CHART / "files/own-data.sh", tmp_path], capture_output=True)
    assert done.returncode == 1 and b"has other files" in done.stderr
    assert tmp_path.stat().st_mode & 0o777 == 0o755


def selects(selector, labels):
    assert all(rule["operator"] == "NotIn" for rule in selector.get("matchExpressions", []))
    return selector.get("matchLabels", {}).items() <= labels.items() and not any(
        labels.get(rule["key"]) in rule["values"] for rule in selector.get("matchExpressions", []))


SHOP = {"podSelector": {"matchLabels": {"app": "shop"}}}
OFFICE = {"ipBlock": {"cidr": "192.0.2.0/24"}}
PODS = {"parent", "shop", "other"}


@pytest.mark.parametrize("values, role, port, admitted", [
    ({}, "child", "grpc", PODS),
    ({}, "child", "http", PODS),
    ({"child": {"allow": {"http": [SHOP]}}}, "child", "grpc", {"parent", "shop"}),
    ({"child": {"allow": {"grpc": [{"podSelector": {}}, OFFICE]}}}, "child", "grpc",
     PODS | {"office"}),
    ({"child": {"otlp": {"enabled": False}}}, "child", "grpc", {"parent"}),
    ({"insecure": True}, "child", "grpc", {"parent"}),
    ({}, "parent", "grpc", {"parent"}),
    ({}, "parent", "http", PODS | {"child"}),
    ({"parent": {"external": {"enabled": True}}}, "parent", "grpc", {"parent", "anyone"}),
    ({"parent": {"external": {"enabled": True}, "allow": {"grpc": [OFFICE]}}},
     "parent", "grpc", {"parent", "office"}),
])
def test_who_may_reach_a_port(render, values, role, port, admitted):
    def chosen(peer):
        if "ipBlock" in peer:
            return ["office" if peer == OFFICE else "anyone"]
        return [name for name in pods if selects(peer.get("podSelector", {}), pods[name])]

    objects = parse(render(values))
    pods = {name: objects[kind, f"gapless-{name}"]["spec"]["template"]["metadata"]["labels"]
            for kind, name in (("StatefulSet", "parent"), ("DaemonSet", "child"))}
    pods |= {"shop": {"app": "shop"}, "other": {}}
    rules = objects["NetworkPolicy", f"gapless-{role}"]["spec"]["ingress"]
    assert admitted == {name for rule in rules if rule["ports"] == [{"port": port}]
                        for peer in rule.get("from") or [{"ipBlock": None}]
                        for name in chosen(peer)}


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
