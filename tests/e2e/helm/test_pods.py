"""The binaries, started as the pods that the real controllers make of the chart."""

import hashlib
import re
import shlex

import pytest
import yaml

from harness.kubernetes.clients import Client
from harness.kubernetes.control_plane import NODES
from harness.kubernetes.mock_kubelet import Kubelet
from harness.kubernetes.release import NAME, Release, files_of, parse, run, script_of
from harness.manual import recipe
from harness.paths import bin_directory
from harness.samples import to_bits
from harness.timing import past, wait_until

pytestmark = pytest.mark.xdist_group("helm")

REFUSALS = ("Unauthenticated", "PermissionDenied")


@pytest.fixture(scope="module", autouse=True)
def grpcurl(program):
    program("grpcurl")


@pytest.fixture(scope="module")
def defaults(plane, tmp_path_factory):
    """The chart as it comes, with its kubelet and its notes."""
    release = Release(plane, "privileged")
    notes = release.apply({})
    with Kubelet(release, tmp_path_factory.mktemp("defaults") / "pods") as kubelet:
        kubelet.settle()
        yield release, kubelet, notes


def client_of(release, pod, token=None, identity=None):
    """`token` is a key of the generated Secret, or else a token itself."""
    role = "parent" if "-parent-" in pod.name else "child"
    token = release.secrets().get("gapless-tokens", {}).get(token, token)
    return Client(pod.file("/etc/gapless/tls/ca.crt"), f"gapless-{role}.{release.namespace}.svc",
                  token, identity)


def write_to_each(release, children, token="child-write"):
    """Returns the samples by the name that each child gives itself."""
    client, times = client_of(release, children[0], token), past(50)
    written = {}
    for divisor, pod in enumerate(children, 7):
        name = re.search(r"msg=listening name=(\S+)", pod.log_path.read_text())[1]
        written[name] = {"load": dict(zip(times, to_bits(time / divisor for time in times)))}
        client.import_samples(pod, written[name])
    return written


def wait_for_copies(release, parents, expected, token="parent-read"):
    client = client_of(release, parents[0], token)
    for pod in parents:
        wait_until(lambda: client.export(pod, "load") == expected, f"the copies at {pod.name}")


def run_helm_test(release, kubelet, **variables):
    hooks = release.helm("get", "hooks", NAME)
    pod = kubelet.prepare(parse(hooks)["Pod", "gapless-test"])
    assert not pod.file("/etc/gapless/tls/tls.key").exists()
    return run(pod.command, pod.environment | {"TIMEOUT_SECONDS": "60"} | variables)


def follow_notes(release, kubelet, notes, directory):
    """Returns what they print. The pods' addresses stand in for `kubectl port-forward`."""
    script = script_of(notes)
    for line, resource, name, role, port in re.findall(
            r"(.* port-forward (\w+)/(\S+-(parent|child)\S*) (\d+) \d+ &)", script):
        release.get(f"{resource}s/{name}")
        pod = next(pod for pod in kubelet.pods.values() if pod.name.startswith(name))
        script = script.replace(line, "").replace(f"--server {role}",
                                                  f"--server {pod.address}:{port} --json")
    for line, name in re.findall(r"(.* exec (\S+) --)", script):
        pod = kubelet.pods[name]
        variables = [f"{key}={value}" for key, value in pod.environment.items()
                     if key.startswith("GAPLESSCTL_")]
        script = script.replace(line, shlex.join(
            ["env", *variables, f"GAPLESSCTL_SERVER={pod.address}:7420"]))
    environment = release.plane.environment
    return run(["bash", "-euo", "pipefail", "-c", script], cwd=directory,
               environment=environment | {"PATH": f"{bin_directory()}:{environment['PATH']}"})


def test_by_default_each_parent_gets_each_nodes_metrics_over_tls(defaults):
    release, kubelet, _ = defaults
    parents, children = kubelet.settle()
    assert (len(parents), len(children)) == (2, len(NODES))
    written = write_to_each(release, children)
    assert list(written) == [pod.node for pod in children]
    wait_for_copies(release, parents, written)
    reader = client_of(release, parents[0], "parent-read")
    wait_until(lambda: set(reader.export(parents[0], "node_load1")) == set(NODES), "host metrics")
    status, answer = reader.http(parents[0], "/api/v1/query?query=count(node_load1)")
    assert status == 200 and f'"{len(NODES)}"]'.encode() in answer
    for pod in children:
        assert "host metrics are incomplete" not in pod.log_path.read_text()


def test_the_notes_and_helm_test_work(defaults, tmp_path):
    release, kubelet, notes = defaults
    said = run_helm_test(release, kubelet)
    assert said.count("ok: ") == 7 and "a parent has all of a child" in said
    with pytest.raises(AssertionError, match="FAILED: .* allows a read"):
        run_helm_test(release, kubelet, READ_TOKEN="wrong", TIMEOUT_SECONDS="1")
    answers = follow_notes(release, kubelet, notes, tmp_path)
    assert re.findall(r'"role": "(\w+)"', answers) == ["parent", "child"]


def test_no_pod_holds_a_token_or_another_key_than_its_own(defaults):
    release, kubelet, _ = defaults
    secrets = release.secrets()
    hidden = secrets["gapless-tokens"] | {name: files["tls.key"] for name, files in secrets.items()
                                          if "tls.key" in files}
    for role, pods in zip(("parent", "child"), kubelet.settle()):
        files = [path.read_text() for path in pods[0].file("/etc").rglob("*") if path.is_file()]
        held = "\n".join([*files, *pods[0].command, *pods[0].environment.values()])
        found = [name for name, secret in hidden.items() if secret in held]
        assert found == [f"gapless-{role}-tls"]


def test_what_a_child_holds_opens_neither_a_parent_nor_another_child(defaults):
    release, kubelet, _ = defaults
    (parent, _), (child, sibling) = kubelet.settle()
    identity = child.file("/etc/gapless/tls/tls.crt"), child.file("/etc/gapless/tls/tls.key")
    [admin_hash] = re.findall(r"(sha256:\w+) rights=admin",
                              child.file("/etc/gapless/credentials/token-file").read_text())
    for pod, token in ((parent, None), (parent, "child-admin"), (sibling, None),
                       (sibling, admin_hash), (sibling, "child-write")):
        client = client_of(release, pod, token, identity)
        assert client.admin(pod, "GetStatus") in REFUSALS
        assert client.admin(pod, "Forget", child=sibling.node) in REFUSALS
        assert client.http(pod, "/api/v1/export")[0] in (401, 403)
    assert client_of(release, child, "child-admin").admin(child, "GetStatus")["name"] == child.node
    assert client_of(release, parent, "parent-read").admin(
        parent, "Forget", child=child.node) == "PermissionDenied"


def test_scaling_moves_the_childrens_history_and_a_rollback_takes_them_back(plane, kubelet_of):
    def shares(parents):
        client = client_of(release, parents[0], "parent-read")
        pages = [client.http(pod, "/metrics")[1].decode() for pod in parents]
        connected = [re.findall(r'connected\{child="(.*)"\} 1', page) for page in pages]
        return connected if sorted(sum(connected, [])) == sorted(written) else None

    release = Release(plane, "restricted")
    kubelet = kubelet_of(release)
    values = {"parent": {"replicas": 1, "copies": 1},
              "child": {"kind": "StatefulSet", "replicas": 3, "namePrefix": "east-",
                        "drainSeconds": 0}}
    release.apply(values)
    parents, children = kubelet.settle()
    written = write_to_each(release, children)
    wait_for_copies(release, parents, written)

    # Without the children, only the first parent can have given the second its share.
    values["parent"]["replicas"] = 2
    release.apply(values | {"child": {"enabled": False}})
    # This control plane collects no garbage.
    release.kubectl("delete", "pod", *(pod.name for pod in children))
    parents, no_children = kubelet.settle()
    assert not no_children
    moved = [f"east-gapless-child-{index}" for index in (0, 2)]
    wait_for_copies(release, parents[:1], written)
    wait_for_copies(release, parents[1:], {name: written[name] for name in moved})

    release.apply(values)
    parents, _ = kubelet.settle()
    assert wait_until(lambda: shares(parents), "each child to have one parent") == [
        ["east-gapless-child-1"], moved]

    release.helm("rollback", NAME, "1")
    parents, _ = kubelet.settle()
    assert len(wait_until(lambda: shares(parents), "one parent to have them all")) == 1


def test_children_alone_dial_parents_alone(plane, kubelet_of, tmp_path):
    hub, east = Release(plane, "restricted"), Release(plane, "privileged")
    hub_notes = hub.apply(yaml.safe_load(recipe("kubernetes.md", "external:")))
    hub_kubelet, east_kubelet = kubelet_of(hub), kubelet_of(east)
    parents, no_children = hub_kubelet.settle()
    for pod in parents:
        selector = hub.get(f"services/{pod.name}")["spec"]["selector"]
        assert [name for name, item in hub.list("pods").items()
                if selector.items() <= item["metadata"]["labels"].items()] == [pod.name]

    values = yaml.safe_load(recipe("kubernetes.md", "upstream:"))
    values["child"]["upstream"] |= {
        "addresses": [f"{pod.address}:{pod.port('grpc')}" for pod in parents],
        "name": f"gapless-parent.{hub.namespace}.svc",
        "ca": hub.secrets()["gapless-parent-tls"]["ca.crt"].strip().replace("\n", "\r\n")}
    east.add_secret("supply", {"token": hub.secrets()["gapless-tokens"]["parent-supply"] + "\n"})
    east_notes = east.apply(values)
    no_parents, children = east_kubelet.settle()
    assert not no_children and not no_parents

    written = write_to_each(east, children)
    assert set(written) == {f"east-{node}" for node in NODES}
    wait_for_copies(hub, parents, written)
    assert "a parent has all of a child" in run_helm_test(east, east_kubelet)
    assert "allows a read" in run_helm_test(hub, hub_kubelet)
    assert '"role": "parent"' in follow_notes(hub, hub_kubelet, hub_notes, tmp_path)
    assert '"role": "child"' in follow_notes(east, east_kubelet, east_notes, tmp_path)

    # One more child, which is enrolled at the first parent alone.
    enroll = recipe("kubernetes.md", "gaplessctl enroll").replace(
        ".gapless.svc", f".{hub.namespace}.svc").replace(
        "enroll shop-7", f"enroll shop-7 --server {parents[0].address}:7420")
    for index, pod in enumerate(parents):
        enroll = enroll.replace(f"hub-{index}.example.com", pod.address)
    follow_notes(hub, hub_kubelet, f"{hub_notes}\n  {enroll}", tmp_path)
    shop = Release(plane, "restricted")
    shop.add_secret("shop-7", {"enrolment": (tmp_path / "shop-7.enrolment").read_text()})
    shop.apply({"parent": {"enabled": False},
                "child": {"kind": "StatefulSet", "enrolmentSecret": "shop-7"}})
    enrolled = write_to_each(shop, kubelet_of(shop).settle()[1])
    assert list(enrolled) == ["shop-7"]
    wait_for_copies(hub, parents, written | enrolled)


def test_existing_secrets_serve_in_place_of_generated_ones(plane, kubelet_of, render, tmp_path):
    release = Release(plane, "restricted")
    for (_, name), item in parse(render({}, namespace=release.namespace)).items():
        if name in ("gapless-parent-tls", "gapless-child-tls"):
            release.add_secret(name.replace("gapless", "my"), files_of(item))
    tokens = {name: f"the-token-called-{name}" for name in
              ("parent-admin", "parent-read", "child-admin", "child-write")}
    release.add_secret("my-tokens", tokens)
    values = yaml.safe_load(recipe("kubernetes.md", "sha256:\n"))
    values["tokens"] = {"existingSecret": "my-tokens", "sha256": {
        name: hashlib.sha256(token.encode()).hexdigest() for name, token in tokens.items()}}
    values["parent"] |= {"replicas": 1}
    values["child"] |= {"kind": "StatefulSet",
                        "config": {"label": ["site=east"], "ephemeral": True}}
    notes = release.apply(values)
    assert {name for name in release.secrets() if not name.startswith("my-")} == {
        "gapless-parent-credentials", "gapless-child-credentials"}

    kubelet = kubelet_of(release)
    parents, children = kubelet.settle()
    written = write_to_each(release, children, tokens["child-write"])
    wait_for_copies(release, parents, written, tokens["parent-read"])
    assert '"role": "child"' in follow_notes(release, kubelet, notes, tmp_path)
    listed = client_of(release, parents[0], tokens["parent-read"]).admin(parents[0], "ListChildren")
    assert listed["children"][0]["labels"] == {"site": "east", "ephemeral": "true"}


def test_insecure_pods_replicate_without_any_secret(plane, kubelet_of, tmp_path):
    release = Release(plane, "restricted")
    notes = release.apply({"insecure": True, "parent": {"replicas": 1},
                           "child": {"kind": "StatefulSet"}})
    kubelet = kubelet_of(release)
    kubelet.settle()
    assert not release.secrets()
    assert "a parent has all of a child" in run_helm_test(release, kubelet)
    assert follow_notes(release, kubelet, notes, tmp_path).count('"role"') == 2
