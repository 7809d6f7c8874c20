"""The chart under a real kubelet. Each test leaves the shared release as it was installed."""

import contextlib
import re

import pytest

from harness.kubernetes.node.cluster import NODE
from harness.kubernetes.node.installation import TIMEOUT, Installation
from harness.kubernetes.release import NAME, documented_names
from harness.samples import parse_series, to_bits
from harness.timing import past, wait_until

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


def write(release, child, metric):
    """Samples that are too old to travel live."""
    times = past(500)
    samples = {metric: dict(zip(times, to_bits(time / 7 for time in times)))}
    release.client("child-write").import_samples(child, samples)
    return samples


def wait_for_copies(release, parents, metric, expected):
    reader = release.client("parent-read")
    for pod in parents:
        wait_until(lambda: reader.export(pod, metric) == expected, f"{metric} at {pod.name}",
                   TIMEOUT)


def wait_for_interfaces(release, parents, names):
    reader = release.client("parent-read")

    def interfaces(pod):
        held = reader.export(pod, "node_network_receive_bytes_total").get(NODE, {})
        return {parse_series(series)["device"] for series in held}

    for pod in parents:
        wait_until(lambda: names <= interfaces(pod), f"{names} at {pod.name}", TIMEOUT)


def wait_until_identical(release, parents):
    admin = release.client("parent-admin")

    def is_identical(pod):
        answer = admin.admin(pod, "Verify", child=NODE)
        return isinstance(answer, dict) and answer.get("identical") and int(answer["samples"])

    for pod in parents:
        wait_until(lambda: is_identical(pod), f"an identical copy at {pod.name}", TIMEOUT)
        wait_until(lambda: not admin.admin(pod, "ListGaps").get("gaps"), "no gap", TIMEOUT)


def revision(release):
    return re.search(r"REVISION: (\d+)", release.helm("status", NAME))[1]


def test_helm_test_is_quiet_right_after_the_install_and_uninstall_leaves_only_the_volumes(
        own_release):
    release = own_release("restricted")
    release.apply({"child": {"kind": "StatefulSet"}})
    # These delete the pod before they ask for its log.
    if release.helm("version", "--short").startswith(("v3.", "v4.0.", "v4.1.")):
        release.helm("test", NAME)
    else:
        log = release.helm("test", NAME, "--logs").partition("POD LOGS: gapless-test")[2].strip()
        assert [line[:4] for line in log.splitlines()] == ["ok: "] * 7, log
    assert "gapless-test" not in release.pods()

    # A test that fails, as this one does for want of parents, leaves no pod either.
    release.kubectl("scale", "statefulset/gapless-parent", "--replicas=0")
    wait_until(lambda: set(release.pods()) == {"gapless-child-0"}, "the parents to go", TIMEOUT)
    with pytest.raises(AssertionError, match="Phase: +Failed"):
        release.helm("test", NAME, "--timeout=3s")
    release.helm("uninstall", NAME)
    kinds = "all,configmaps,secrets,controllerrevisions,networkpolicies,pdb,pvc"
    left = {"configmap/kube-root-ca.crt", *(
        f"persistentvolumeclaim/data-gapless-{pod}" for pod in ("parent-0", "parent-1", "child-0"))}
    wait_until(lambda: set(release.kubectl("get", kinds, "-o=name").split()) == left,
               "all else to go", TIMEOUT)


def test_each_parent_finds_the_child_in_dns_and_copies_the_nodes_metrics(defaults):
    parents, [child] = defaults.settle()
    assert len(parents) == 2
    wait_for_copies(defaults, parents, "first", {NODE: write(defaults, child, "first")})
    # Only the node has the pods' bridge.
    wait_for_interfaces(defaults, parents, {"cni0"})
    assert "host metrics are incomplete" not in defaults.kubectl("logs", child.name)
    wait_until_identical(defaults, parents)


def test_the_notes_work(defaults):
    notes = defaults.helm("get", "notes", NAME)
    # Someone who types them gives `kubectl port-forward` a moment to listen.
    script = "\n".join([
        "trap 'kill $(jobs -p)' EXIT",
        'grpcurl() { until command grpcurl "$@"; do ((SECONDS < 120)); sleep 0.5; done; }',
        *(line for line in notes.splitlines() if line.startswith("  "))])
    answers = defaults.plane.run(["bash", "-euo", "pipefail", "-c", script])
    assert re.findall(r'"role": "(\w+)"', answers) == ["parent", "child"]


def test_every_name_in_the_docs_resolves_and_passes_tls(own_release):
    release = own_release("privileged")
    release.apply({"child": {"kind": "StatefulSet"},
                   "parent": {"external": {"enabled": True, "type": "ClusterIP"}}})
    release.start_pod("caller")
    parents, _ = release.settle()
    wait_until(lambda: release.pods()["caller"].is_ready, "the caller", TIMEOUT)
    names = [*documented_names("parent", release.namespace, 2),
             *documented_names("child", release.namespace, 1)]
    assert "gapless-parent-1.gapless-parent-headless" in names
    assert f"gapless-child.{release.namespace}.svc.cluster.local" in names
    # Each of the Services has the gRPC port.
    urls = " ".join(f"https://{name}:{7420 if 'parent' in name else 7410}" for name in names)

    def results():
        """curl's exit code by URL. A name that is not yet in DNS or routed gives 6, 7 or 28."""
        said = release.execute("caller", f"""for url in {urls}; do
            curl -s -m 5 -o /dev/null --cacert /trust/ca.crt $url; echo $url $?; done""")
        codes = dict(map(str.split, said.splitlines()))
        return {"6", "7", "28"}.isdisjoint(codes.values()) and codes

    assert wait_until(results, "each name to answer", TIMEOUT) == dict.fromkeys(urls.split(), "0")
    release.execute(parents[0].name,
                    "curl -sSf --cacert /etc/gapless/tls/ca.crt https://localhost:7421/")


def test_deleted_pods_come_back_with_their_samples_and_catch_up(defaults):
    parents, [child] = defaults.settle()
    before = {NODE: write(defaults, child, "before_deletion")}
    wait_for_copies(defaults, parents, "before_deletion", before)

    # The child alone holds these when its own pod goes.
    defaults.kubectl("scale", "statefulset/gapless-parent", "--replicas=0")
    wait_until(lambda: list(defaults.pods()) == [child.name], "the parents to go", TIMEOUT)
    unsent = {NODE: write(defaults, child, "unsent")}
    defaults.kubectl("delete", "pod", child.name)
    defaults.kubectl("scale", "statefulset/gapless-parent", "--replicas=2")
    parents, [child] = defaults.settle()
    wait_for_copies(defaults, parents, "unsent", unsent)

    # The parents follow the child to a new address, and one of them is deleted meanwhile.
    defaults.kubectl("delete", "pod", child.name, parents[1].name)
    new_parents, [new_child] = defaults.settle()
    assert new_child.address != child.address and new_parents[0] == parents[0]
    wait_for_copies(defaults, new_parents, "after_deletion",
                    {NODE: write(defaults, new_child, "after_deletion")})
    wait_for_copies(defaults, new_parents, "before_deletion", before)
    wait_until_identical(defaults, new_parents)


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
    wait_until_identical(defaults, pods[0])


def test_a_mistyped_key_does_not_reach_the_pod_that_the_rollout_spared(defaults):
    def restarted(name):
        pod = defaults.pods().get(name)
        return pod and pod.restarts and pod

    (spared, _), [child] = defaults.settle()
    good = revision(defaults)
    defaults.apply({"parent": {"config": {"retension": "30d"}}})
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
    meanwhile = {NODE: write(defaults, child, "during_bad_upgrade")}
    wait_for_copies(defaults, [again], "during_bad_upgrade", meanwhile)

    defaults.helm("rollback", NAME, good)
    parents, _ = defaults.settle()
    assert parents[0] == again
    wait_for_copies(defaults, parents, "during_bad_upgrade", meanwhile)
    wait_until_identical(defaults, parents)


def test_more_shards_share_the_children_and_a_rollback_takes_them_back(own_release):
    def shares():
        parents, _ = release.settle()
        connected = {pod: release.connected(pod) for pod in parents}
        return sorted(sum(connected.values(), [])) == sorted(written) and connected

    release = own_release("restricted")
    values = {"parent": {"replicas": 1, "copies": 1, "storage": {"maxDisk": "112Gi"}},
              "child": {"kind": "StatefulSet", "replicas": 3, "namePrefix": "east-"}}
    release.apply(values)
    parents, children = release.settle()
    written = {f"east-{pod.name}": write(release, pod, "early") for pod in children}
    wait_for_copies(release, parents, "early", written)

    values["parent"]["replicas"] = 2
    release.apply(values)
    (first, kept), (second, moved) = wait_until(shares, "one parent each", TIMEOUT).items()
    assert kept == ["east-gapless-child-1"] and release.settle()[1] == children
    wait_for_copies(release, [first], "early", written)
    wait_for_copies(release, [second], "early", {name: written[name] for name in moved})
    late = {f"east-{pod.name}": write(release, pod, "late") for pod in children}
    wait_for_copies(release, [first], "late", {name: late[name] for name in kept})

    release.helm("rollback", NAME, "1")
    [only] = wait_until(shares, "one parent to have them all", TIMEOUT)
    wait_for_copies(release, [only], "late", late)
