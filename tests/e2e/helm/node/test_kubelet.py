"""The chart under a real kubelet. Each test leaves the shared release as it was installed."""

import contextlib
import json
import re
from pathlib import Path

import pytest
import yaml

from harness.kubernetes.node.cluster import NODE
from harness.kubernetes.node.installation import TIMEOUT, Installation
from harness.kubernetes.release import NAME, documented_names, script_of
from harness.manual import recipe
from harness.otlp import sdk
from harness.samples import parse_series
from harness.timing import wait_until

pytestmark = pytest.mark.xdist_group("kubelet")


@pytest.fixture(scope="module")
def defaults(kubernetes):
    """The chart as it comes."""
    release = Installation(kubernetes, "privileged")
    release.apply({})
    release.settle()
    return release


@pytest.fixture
def own_release(kubernetes):
    def make(pod_security):
        releases.append(Installation(kubernetes, pod_security))
        return releases[-1]

    releases = []
    yield make
    for release in releases:
        release.helm("uninstall", NAME, "--ignore-not-found")


def wait_for_interfaces(release, parents, names):
    reader = release.client("parent-read")

    def interfaces(pod):
        held = reader.export(pod, "node_network_receive_bytes_total").get(NODE, {})
        return {parse_series(series)["device"] for series in held}

    for pod in parents:
        wait_until(lambda: names <= interfaces(pod), f"{names} at {pod.name}", TIMEOUT)


def values_by(release, parent, expression, *labels):
    return {tuple(one["metric"].get(label) for label in labels): one["value"][1]
            for one in release.query(parent, expression)["data"]["result"]}


def check_documented_names(release):
    release.start_pod("caller", secret="gapless-writer-tls")
    parents, _ = release.settle()
    release.wait_for_pod("caller")
    names = [*documented_names("parent", release.namespace, 2),
             *documented_names("child", release.namespace, 1)]
    assert "gapless-parent-1.gapless-parent-headless" in names
    assert f"gapless-child.{release.namespace}.svc.cluster.local" in names
    # Each of the Services has the gRPC port.
    urls = " ".join(f"https://{name}:{7420 if 'parent' in name else 7410}" for name in names)

    def results():
        """curl's exit code by URL. A name that is not yet in DNS or routed gives 6, 7 or 28."""
        said = release.execute("caller", f"""for url in {urls}; do
            curl -s -m 5 -o /dev/null --cacert /secret/ca.crt $url; echo $url $?; done""")
        codes = dict(map(str.split, said.splitlines()))
        return {"6", "7", "28"}.isdisjoint(codes.values()) and codes

    assert wait_until(results, "each name to answer", TIMEOUT) == dict.fromkeys(urls.split(), "0")
    release.execute(parents[0].name,
                    "curl -sSf --cacert /etc/gapless/tls/ca.crt https://localhost:7421/")

    [text] = release.secrets()["gapless-datasource"].values()
    [source] = yaml.safe_load(text)["datasources"]
    secure = source["secureJsonData"]
    answer = release.kubectl(
        "exec", "-i", "caller", "--", "curl", "-sS", "--cacert", "/dev/stdin",
        "-H", f"{source['jsonData']['httpHeaderName1']}: {secure['httpHeaderValue1']}",
        f"{source['url']}/api/v1/query?query=1", text=secure["tlsCACert"])
    assert json.loads(answer)["status"] == "success"
    release.kubectl("delete", "pod", "caller")


def test_a_release_passes_helm_test_answers_to_its_names_and_leaves_only_the_volumes(own_release):
    release = own_release("restricted")
    release.apply({"child": {"kind": "StatefulSet", "drainSeconds": 1},
                   "parent": {"external": {"enabled": True, "type": "ClusterIP"}},
                   "datasource": {"enabled": True}})
    # These delete the pod before they ask for its log.
    if release.helm("version", "--short").startswith(("v3.", "v4.0.", "v4.1.")):
        release.helm("test", NAME)
    else:
        log = release.helm("test", NAME, "--logs").partition("POD LOGS: gapless-test")[2].strip()
        assert [line[:4] for line in log.splitlines()] == ["ok: "] * 7, log
    assert "gapless-test" not in release.pods()
    check_documented_names(release)

    # A test that fails, as this one does for want of parents, leaves no pod either.
    release.kubectl("scale", "statefulset/gapless-parent", "--replicas=0")
    wait_until(lambda: set(release.pods()) == {"gapless-child-0"}, "the parents to go", TIMEOUT)
    with pytest.raises(AssertionError, match="Phase: +Failed"):
        release.helm("test", NAME, "--timeout=3s")
    release.helm("uninstall", NAME)
    kinds = "all,configmaps,secrets,controllerrevisions,networkpolicies,pdb,pvc,sa,roles"
    left = {"configmap/kube-root-ca.crt", "serviceaccount/default", *(
        f"persistentvolumeclaim/data-gapless-{pod}" for pod in ("parent-0", "parent-1", "child-0"))}
    wait_until(lambda: set(release.kubectl("get", kinds, "-o=name").split()) == left,
               "all else to go", TIMEOUT)


def test_each_parent_finds_the_child_and_copies_the_nodes_metrics(defaults):
    parents, [child] = defaults.settle()
    assert len(parents) == 2
    defaults.wait_for_copies(parents, "first", {NODE: defaults.write(child, "first")})
    # Only the node has the pods' bridge.
    wait_for_interfaces(defaults, parents, {"cni0"})
    assert "host metrics are incomplete" not in defaults.kubectl("logs", child.name)
    defaults.wait_until_identical(parents)


def test_the_notes_work(defaults):
    notes = defaults.helm("get", "notes", NAME)
    # Someone who types them gives `kubectl port-forward` a moment to listen.
    script = "\n".join([
        "trap 'kill $(jobs -p)' EXIT",
        'gaplessctl() { while command gaplessctl "$@" --json; (($? == 3 && SECONDS < 120)); do',
        "sleep 0.5; done; }",
        script_of(notes)])
    answers = defaults.plane.run(["bash", "-euo", "pipefail", "-c", script])
    assert re.findall(r'"role": "(\w+)"', answers) == ["parent", "child"]
    assert NODE in answers.partition("{")[0]


def test_an_annotated_pod_is_scraped_once_and_each_parent_answers_for_it(defaults):
    def wait_for_targets(expected):
        for parent in parents:
            wait_until(lambda: values_by(defaults, parent, "sum by (namespace, pod, node, child) "
                                         '(up{job="kubernetes-pods"})',
                                         "namespace", "pod", "node", "child") == {
                (release.namespace, name, NODE, NODE): "1" for release, name in expected
            }, f"the targets at {parent.name}", TIMEOUT)

    parents, _ = defaults.settle()
    shop = Installation(defaults.plane, "restricted")
    # Any program with a page of metrics would do.
    exporter = ["gapless-child", "--insecure", "--host-metrics=off", "--http-listen=0.0.0.0:9100"]
    ports = [{"containerPort": port} for port in (8080, 9100, 9200)]
    annotated = {"annotations": yaml.safe_load(
        recipe("kubernetes.md", "prometheus.io/scrape:"))["metadata"]["annotations"]}
    shop.start_pod("app", exporter, annotated, ports=ports)
    shop.start_pod("plain", exporter, ports=ports)
    shop.start_pod("finished", ["sleep", "0"], annotated)
    defaults.kubectl("annotate", "pod", parents[0].name, "prometheus.io/scrape=true",
                     "prometheus.io/scheme=https", "prometheus.io/port=7421")
    wait_for_targets([(shop, "app"), (defaults, parents[0].name)])
    for parent in parents:
        assert values_by(defaults, parent, 'count by (pod) (gapless_store_disk_bytes{pod="app"})',
                         "pod") == {("app",): "1"}

    shop.kubectl("delete", "pod", "--all")
    defaults.kubectl("annotate", "pod", parents[0].name, "prometheus.io/scrape-")
    wait_for_targets([])


def test_an_application_sends_otlp_as_the_docs_say(defaults, needs):
    if not sdk.is_installed():
        needs("OpenTelemetry's SDK")
    parents, _ = defaults.settle()
    shop = Installation(defaults.plane, "restricted")
    copy = recipe("kubernetes.md", "-n shop").replace("-n shop", f"-n {shop.namespace}")
    defaults.plane.run(["bash", "-euo", "pipefail", "-c",
                        copy.replace("-n gapless", f"-n {defaults.namespace}")])
    shop.start_pod("sender")
    address = shop.wait_for_pod("sender").address
    for name, text in shop.secrets()["gapless-writer-tls"].items():
        defaults.plane.run(["tee", f"/run/home/{name}"], text)
    [container] = yaml.safe_load(recipe("kubernetes.md", "OTEL_"))["containers"]
    settings = " ".join(
        f"{entry['name']}={entry['value']}" for entry in container["env"]
        if entry["name"].startswith("OTEL_EXPORTER")
    ).replace("/etc/gapless", "/run/home").replace(
        ".gapless.svc", f".{defaults.namespace}.svc.cluster.local")

    for exports, (protocol, port) in enumerate([("grpc", 4317), ("http/protobuf", 4318)], 1):
        # The image has no Node.js, so the SDK only borrows the pod's network.
        defaults.plane.run(["bash", "-euc", f"""
            for network in /run/netns/*; do
              nsenter --net=$network ip address | grep -qF ' {address}/' && break
            done
            nsenter --net=$network env {settings.replace("4317", str(port))} \
              OTEL_EXPORTER_OTLP_TIMEOUT=60000 NODE_PATH={sdk.MODULES} \
              node {Path(sdk.__file__).with_name("sender.cjs")} {protocol}"""])
        for parent in parents:
            wait_until(lambda: values_by(
                defaults, parent, "count_over_time(room_temperature_celsius[1h])", "job", "child"
            ) == {("shop/cart", NODE): str(2 * exports)}, f"{protocol} at {parent.name}", TIMEOUT)
    shop.kubectl("delete", "pod", "sender", "--wait=false")


def test_a_child_under_another_nodes_name_is_denied_whichever_side_dials(defaults):
    parents, [child] = defaults.settle()
    real = defaults.get(f"pods/{child.name}")["metadata"]
    # The DaemonSet would delete a second pod with its labels, unless that has another owner.
    owner = {"apiVersion": "v1", "kind": "Pod", "name": child.name, "uid": child.uid,
             "controller": True}
    parent_name = f"gapless-parent.{defaults.namespace}.svc"
    defaults.start_pod("misnamed", [
        "bash", "-c", f'echo "cert:{parent_name} rights=pull" >tokens && exec "$0" "$@"',
        "gapless-child", "--name=node-b", "--grpc-listen=0.0.0.0:7410", "--token-file=tokens",
        "--tls-cert=/secret/tls.crt", "--tls-key=/secret/tls.key", "--tls-ca=/secret/ca.crt",
        f"--tls-server-name={parent_name}", *(f"--parent={pod.address}:7420" for pod in parents)],
        {"labels": real["labels"], "ownerReferences": [owner]}, "gapless-child-tls",
        ports=[{"name": "grpc", "containerPort": 7410}])
    admin = defaults.client("parent-admin")

    def is_denied_both_ways(parent):
        denials = admin.admin(parent, "GetStatus").get("access", {}).get("denials", [])
        offers = [one["reason"] for one in denials if one["call"] == "Offer"]
        return any(f'"{NODE}" and cannot supply "node-b"' in reason for reason in offers) and any(
            "dial" in one["reason"] for one in denials if one["call"] != "Offer")

    for parent in parents:
        wait_until(lambda: is_denied_both_ways(parent), f"the denials at {parent.name}", TIMEOUT)
        assert [one["name"] for one in admin.admin(parent, "ListChildren")["children"]] == [NODE]
    defaults.kubectl("delete", "pod", "misnamed")


def test_a_child_hands_over_as_its_pod_ends_and_a_wiped_parent_regains_all_from_its_sibling(
        defaults):
    parents, [child] = defaults.settle()
    admin = defaults.client("parent-admin")
    defaults.wait_until_identical(parents)
    for parent in parents:
        admin.admin(parent, "Pause", child=NODE)
    last = {NODE: defaults.write(child, "last")}

    # As when a node leaves: no other pod takes this one's place.
    defaults.kubectl("patch", "daemonset/gapless-child", "--patch", json.dumps(
        {"spec": {"template": {"spec": {"nodeSelector": {"no": "node"}}}}}))
    wait_until(lambda: "stopping" in defaults.kubectl("logs", child.name), "SIGTERM", TIMEOUT)
    for parent in parents:
        assert admin.export(parent, "last") == {}
        admin.admin(parent, "Resume", child=NODE)
    wait_until(lambda: child.name not in defaults.pods(), "the child to go", TIMEOUT)
    everything = '{__name__=~".%2B"}'
    whole = admin.export(parents[0], everything)
    assert whole[NODE]["last"] == last[NODE]["last"] and len(whole[NODE]) > 50
    defaults.wait_for_copies(parents, everything, whole)

    claim = f"persistentvolumeclaims/data-{parents[1].name}"
    volume = defaults.get(claim)["spec"]["volumeName"]
    defaults.kubectl("delete", claim, "--wait=false")
    defaults.kubectl("delete", "pod", parents[1].name)
    wait_until(lambda: (pod := defaults.pods().get(parents[1].name)) and pod.is_ready,
               "the parent to be back", TIMEOUT)
    assert defaults.get(claim)["spec"]["volumeName"] != volume
    defaults.wait_for_copies([defaults.pods()[parents[1].name]], everything, whole)
    assert "child" not in {pod.role for pod in defaults.pods().values()}

    defaults.kubectl("patch", "daemonset/gapless-child", "--patch", json.dumps(
        {"spec": {"template": {"spec": {"nodeSelector": None}}}}))
    defaults.wait_until_identical(defaults.settle()[0])


def test_deleted_pods_come_back_with_their_samples_and_catch_up(defaults):
    parents, [child] = defaults.settle()
    before = {NODE: defaults.write(child, "before_deletion")}
    defaults.wait_for_copies(parents, "before_deletion", before)

    # The child alone holds these when its own pod goes, which waits in vain for the parents.
    defaults.kubectl("scale", "statefulset/gapless-parent", "--replicas=0")
    wait_until(lambda: list(defaults.pods()) == [child.name], "the parents to go", TIMEOUT)
    unsent = {NODE: defaults.write(child, "unsent")}
    defaults.kubectl("delete", "pod", child.name)
    defaults.kubectl("scale", "statefulset/gapless-parent", "--replicas=2")
    parents, [child] = defaults.settle()
    defaults.wait_for_copies(parents, "unsent", unsent)

    # The parents follow the child to a new address, and one of them is deleted meanwhile.
    defaults.kubectl("delete", "pod", child.name, parents[1].name)
    new_parents, [new_child] = defaults.settle()
    assert new_child.address != child.address and new_parents[0] == parents[0]
    defaults.wait_for_copies(new_parents, "after_deletion",
                             {NODE: defaults.write(new_child, "after_deletion")})
    defaults.wait_for_copies(new_parents, "before_deletion", before)
    defaults.wait_until_identical(new_parents)


def test_the_file_systems_are_the_nodes_and_not_the_pods(defaults):
    [parent, *_], _ = defaults.settle()
    reader = defaults.client("parent-read")
    held = wait_until(lambda: reader.export(parent, "node_filesystem_size_bytes").get(NODE),
                      "file systems", TIMEOUT)
    assert not [series for series in held
                if re.match("/(data|etc/gapless|host/)", parse_series(series)["mountpoint"])]
    assert reader.export(parent, "node_netstat_Tcp_InSegs").get(NODE)


def test_the_interfaces_of_pods_that_come_and_go_are_copied(defaults):
    def veths():
        return set(re.findall(r"veth\w+", defaults.plane.run(["cat", "/proc/net/dev"])))

    pods = defaults.settle()
    for wave in range(3):
        names, known = [f"passing-{wave}-{index}" for index in range(5)], veths()
        for name in names:
            defaults.start_pod(name)
        wait_until(lambda: len(veths() - known) == len(names), "the new interfaces", TIMEOUT)
        wait_for_interfaces(defaults, pods[0], veths() - known)
        defaults.kubectl("delete", "pod", *names)
    assert defaults.settle() == pods
    defaults.wait_until_identical(pods[0])


def test_a_mistyped_key_fails_the_upgrade_before_any_pod_is_replaced(defaults):
    pods, workloads = defaults.settle(), [one["spec"] for one in defaults.workloads()]
    defaults.add_secret("mine", {"token": "two\nlines", "unused": ""})
    # Of a user's volumes, one is there, one would come with the release, and one is a claim.
    sources = {"mine": {"secret": {"secretName": "mine"}},
               "later": {"secret": {"secretName": "later"}},
               "claimed": {"persistentVolumeClaim": {"claimName": "later"}}}
    with pytest.raises(AssertionError, match="gapless-check") as failure:
        defaults.apply({"parent": {"config": {"retension": "30d"}}, "child": {
            "volumes": [{"name": name} | source for name, source in sources.items()],
            "volumeMounts": [{"name": name, "mountPath": f"/{name}"} for name in sources],
            "env": [{"name": "SITE", "valueFrom": {"secretKeyRef": {"name": "later", "key": "a"}}}],
            "scrape": {"jobs": [{"job_name": name, "bearer_token_file": f"/{name}/token"}
                                for name in sources]}}})
    log = defaults.plane.run(["bash", "-c", recipe("kubernetes.md", "job/gapless-check").replace(
        "-n gapless", f"-n {defaults.namespace}")])
    typo, bad_file = sorted(log.splitlines(), reverse=True)
    assert "retension" in typo and re.search('job "mine": .* is not one line', bad_file)
    if not defaults.helm("version", "--short").startswith("v3."):
        assert typo in str(failure.value).replace('\\"', '"')
    assert defaults.settle() == pods
    assert [one["spec"] for one in defaults.workloads()] == workloads


def test_without_the_check_a_mistyped_key_does_not_reach_the_pod_that_the_rollout_spared(defaults):
    def restarted(name):
        pod = defaults.pods().get(name)
        return pod and pod.restarts and pod

    (spared, _), [child] = defaults.settle()
    defaults.apply({"parent": {"config": {"retension": "30d"}}, "check": {"enabled": False}})
    wait_until(lambda: (pod := restarted("gapless-parent-1")) and "retension" in pod.last_words,
               "the new pod to crash, and name the key", TIMEOUT)

    # The kubelet refreshes a pod's volumes within two minutes, or at once when the pod changes.
    defaults.kubectl("annotate", "pod", spared.name, "refresh=now")
    # The shell may end with the container, before it has answered.
    with contextlib.suppress(AssertionError):
        defaults.execute(spared.name, "kill 1")
    again = wait_until(lambda: (pod := restarted(spared.name)) and (
        pod.is_ready or pod.restarts > 1) and pod, "the spared pod to start again", TIMEOUT)
    assert (again.uid, again.is_ready) == (spared.uid, True)
    meanwhile = {NODE: defaults.write(child, "during_bad_upgrade")}
    defaults.wait_for_copies([again], "during_bad_upgrade", meanwhile)

    defaults.helm("rollback", NAME, "1")
    parents, _ = defaults.settle()
    assert parents[0] == again
    defaults.wait_for_copies(parents, "during_bad_upgrade", meanwhile)
    defaults.wait_until_identical(parents)


def test_more_shards_share_the_children_and_a_rollback_takes_them_back(own_release):
    def shares():
        parents, _ = release.settle()
        connected = {pod: release.connected(pod) for pod in parents}
        return sorted(sum(connected.values(), [])) == sorted(written) and connected

    release = own_release("restricted")
    values = {"parent": {"replicas": 1, "copies": 1, "storage": {"maxDisk": "112Gi"}},
              "child": {"kind": "StatefulSet", "replicas": 3, "namePrefix": "east-",
                        "drainSeconds": 1}}
    release.apply(values)
    parents, children = release.settle()
    written = {f"east-{pod.name}": release.write(pod, "early") for pod in children}
    release.wait_for_copies(parents, "early", written)

    values["parent"]["replicas"] = 2
    release.apply(values)
    (first, kept), (second, moved) = wait_until(shares, "one parent each", TIMEOUT).items()
    assert kept == ["east-gapless-child-1"] and release.settle()[1] == children
    release.wait_for_copies([first], "early", written)
    release.wait_for_copies([second], "early", {name: written[name] for name in moved})
    late = {f"east-{pod.name}": release.write(pod, "late") for pod in children}
    release.wait_for_copies([first], "late", {name: late[name] for name in kept})

    release.helm("rollback", NAME, "1")
    [only] = wait_until(shares, "one parent to have them all", TIMEOUT)
    release.wait_for_copies([only], "late", late)
