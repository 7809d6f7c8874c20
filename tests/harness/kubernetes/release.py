"""A release of the chart in a namespace of its own."""

import base64
import json
import os
import re
import secrets
import subprocess
from pathlib import Path
from typing import Any, Mapping, Optional, Protocol, Sequence

import yaml

from harness.manual import code_spans, table_rows
from harness.paths import ROOT

CHART = ROOT / "helm/gapless"
NAME = "gapless"

# An object of Kubernetes's API, or the chart's values.
Json = dict[str, Any]
Word = str | Path
Command = Sequence[Word]


class Plane(Protocol):
    """A cluster that commands can run against, and whose API can be called."""

    def run(self, command: Command, text: Optional[str] = None) -> str: ...

    def call(self, method: str, path: str, body: Optional[Json] = None) -> Json: ...


def run(command: Command, environment: Mapping[str, str], text: Optional[str] = None,
        cwd: Optional[Path] = None) -> str:
    """Raises an AssertionError with what the program said, if it fails."""
    done = subprocess.run(command, env=environment, input=text, cwd=cwd, text=True,
                          capture_output=True, timeout=330)
    if done.returncode != 0:
        raise AssertionError(f"{command[0]} failed: {done.stdout}{done.stderr}")
    return done.stdout


def template(values: Json, environment: Mapping[str, str], namespace: str = "default",
             name: str = NAME, chart: Path = CHART) -> str:
    return run(["helm", "template", name, chart, "-n", namespace, "-f", "-"], environment,
               json.dumps(values))


class StrictLoader(yaml.CSafeLoader):
    """Refuses a repeated key, as kubectl and Flux do. PyYAML would keep the last."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        keys = [key.value for key, _ in node.value]
        assert len(set(keys)) == len(keys), f"a key is repeated among {keys}"
        return super().construct_mapping(node, deep)


def parse(manifests: str) -> dict[tuple[str, str], Json]:
    """By kind and name."""
    return {(item["kind"], item["metadata"]["name"]): item
            for item in yaml.load_all(manifests, StrictLoader) if item}


def files_of(item: Json) -> dict[str, str]:
    """The files of a Secret or a ConfigMap."""
    if item.get("kind") == "ConfigMap":
        return dict(item["data"])
    return {key: base64.b64decode(value).decode() for key, value in item["data"].items()}


def expanded(word: str, variables: Mapping[str, str]) -> str:
    """A word of a container's command, as the kubelet passes it on."""
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: variables[found[1]] if found[1] else "$", word)


def config_files(workload: Json, directory: Path) -> dict[str, str]:
    """What a workload's init container writes."""
    writer = workload["spec"]["template"]["spec"]["initContainers"][0]
    run([re.sub("^/etc/gapless/config", str(directory), expanded(word, {}))
         for word in writer["command"] + writer["args"]], {"PATH": os.defpath})
    return {Path(word).name: (directory / Path(word).name).read_text()
            for word in writer["args"] if word.startswith("/")}


def script_of(notes: str) -> str:
    """Their commands. `gaplessctl status` exits with 1 while a child is catching up."""
    return "\n".join(line + " || (($? == 1))" * ("gaplessctl status" in line)
                     for line in notes.splitlines() if line.startswith("  "))


def documented_names(role: str, namespace: str, replicas: int) -> list[str]:
    """Each name that the docs give for a half, in each form that the cluster's DNS knows."""
    names = [name for row in table_rows("kubernetes.md", "Service") for name in code_spans(row[0])
             if name.startswith(f"gapless-{role}")]
    domains = "", f".{namespace}", f".{namespace}.svc", f".{namespace}.svc.cluster.local"
    return sorted({name.replace("-0", f"-{index}") + domain
                   for name in names for index in range(replicas) for domain in domains})


def _counts(workload: Json) -> tuple[int, ...]:
    """How many pods it wants, has, has updated and has ready."""
    status = workload["status"]
    if status.get("observedGeneration") != workload["metadata"]["generation"]:
        return 1, 0, 0, 0
    if "replicas" in workload["spec"]:
        fields = "replicas", "updatedReplicas", "readyReplicas"
        return workload["spec"]["replicas"], *(status.get(field, 0) for field in fields)
    fields = "currentNumberScheduled", "updatedNumberScheduled", "numberReady"
    return status["desiredNumberScheduled"] or 1, *(status.get(field, 0) for field in fields)


def has_its_pods(workload: Json) -> bool:
    return _counts(workload)[1] > 0


def has_rolled_out(workload: Json) -> bool:
    return len(set(_counts(workload))) == 1


class Release:
    # Without a kubelet, the Job that checks the config would never end.
    options: Sequence[str] = ("--no-hooks",)

    def __init__(self, plane: Plane, pod_security: str) -> None:
        self.plane = plane
        self.namespace = f"test-{secrets.token_hex(4)}"
        labels = {f"pod-security.kubernetes.io/{mode}": pod_security
                  for mode in ("enforce", "warn")}
        plane.call("POST", "/api/v1/namespaces",
                   {"metadata": {"name": self.namespace, "labels": labels}})

    def helm(self, *words: Word, text: Optional[str] = None) -> str:
        return self.plane.run(["helm", "-n", self.namespace, *words], text)

    def kubectl(self, *words: Word, text: Optional[str] = None) -> str:
        return self.plane.run(["kubectl", "-n", self.namespace, *words], text)

    def apply(self, values: Json, *options: str) -> str:
        """Installs or upgrades, and returns the notes."""
        said = self.helm("upgrade", "--install", NAME, CHART, "--reset-values", "-f", "-",
                         *self.options, *options, text=json.dumps(values))
        return said.partition("NOTES:")[2]

    def validate(self, manifests: str) -> None:
        """Unlike helm, this refuses an unknown field, and a pod that Pod Security warns of."""
        self.kubectl("apply", "--dry-run=server", "--validate=strict", "--warnings-as-errors",
                     "-f", "-", text=manifests)

    def path(self, resource: str) -> str:
        group = "apis/apps/v1" if resource.startswith(("statefulsets", "daemonsets")) else "api/v1"
        return f"/{group}/namespaces/{self.namespace}/{resource}"

    def get(self, resource: str) -> Json:
        """Such as "pods/NAME"."""
        return self.plane.call("GET", self.path(resource))

    def list(self, resource: str) -> dict[str, Json]:
        return {item["metadata"]["name"]: item for item in self.get(resource)["items"]}

    def workloads(self) -> Sequence[Json]:
        return [*self.list("statefulsets").values(), *self.list("daemonsets").values()]

    def secrets(self) -> dict[str, dict[str, str]]:
        """The files of each, but for those in which helm keeps its history."""
        return {name: files_of(item) for name, item in self.list("secrets").items()
                if not item["type"].startswith("helm.sh")}

    def add_secret(self, name: str, files: Mapping[str, str]) -> None:
        self.plane.call("POST", self.path("secrets"),
                        {"metadata": {"name": name}, "stringData": files})
