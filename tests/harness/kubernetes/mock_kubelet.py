"""Stands in for the kubelet: runs a pod's own command, environment and files as a plain process.

Only places change. A mount becomes a directory, the wildcard address becomes one on loopback, and
the cluster's DNS becomes a hosts file. An EndpointSlice may not have an address on loopback, so the
children's become a --children-file with the same names, and no pod reaches the API. Users, limits
and the image play no part.

node/ has a real kubelet, but that needs root and cgroup v1, and has only one node.
"""

import contextlib
import http.client
import itertools
import os
import random
import re
import ssl
import subprocess
from pathlib import Path
from typing import Iterable, Mapping, Optional

from harness.faults import write_hosts
from harness.kubernetes.control_plane import running
from harness.kubernetes.release import (Json, Release, expanded, files_of, has_its_pods,
                                        has_rolled_out, run)
from harness.paths import bin_directory
from harness.timing import wait_until


def node_of(pod: Json) -> str:
    """A DaemonSet asks the scheduler for a node."""
    match pod["spec"].get("affinity"):
        case {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": required}}:
            return str(required["nodeSelectorTerms"][0]["matchFields"][0]["values"][0])
    return "any-node"


class Pod:
    def __init__(self, release: Release, pod: Json, address: str, home: Path,
                 hosts_file: Path) -> None:
        self.name: str = pod["metadata"]["name"]
        self.uid = pod["metadata"].get("uid")
        self.node = node_of(pod)
        self.address = address
        self.process: Optional[subprocess.Popen[bytes]] = None
        self._release = release
        [self._container] = pod["spec"]["containers"]
        self._disks = home
        self.root = home / f"{self.name}-{address}"
        self.root.mkdir()
        self.log_path = self.root / "log"
        volumes = {volume["name"]: volume for volume in pod["spec"].get("volumes", [])}
        for mount in self._container.get("volumeMounts", []):
            self._mount(volumes[mount["name"]], self.file(mount["mountPath"]))
        variables = {entry["name"]: self._value(entry) for entry in self._container["env"]}
        self.environment = {
            "PATH": f"{bin_directory()}:{os.environ['PATH']}",
            "LD_PRELOAD": "libnss_wrapper.so", "NSS_WRAPPER_HOSTS": str(hosts_file), **variables}
        self.command = self._command(self._container, variables)
        self._child_name = ""
        if self._take_flag("--children-kubernetes"):
            self._child_name = self._take_flag("--children-kubernetes-name")
            self.command.append(f"--children-file={self.file('children')}")
        # The other init container changes an owner, which only root may do.
        for container in pod["spec"].get("initContainers", []):
            if container["name"] == "write-config":
                run(self._command(container, {}), self.environment)

    def file(self, path: str) -> Path:
        return self.root / path.lstrip("/")

    def port(self, name: str) -> int:
        return next(int(port["containerPort"]) for port in self._container["ports"]
                    if port["name"] == name)

    def passes(self, probe: str) -> bool:
        """Like the kubelet, it presents no credential and checks no certificate."""
        assert self.process and self.process.poll() is None, self.log_path.read_text()
        get = self._container[probe]["httpGet"]
        place = self.address, self.port(get["port"])
        connection = http.client.HTTPConnection(*place, timeout=30)
        if get["scheme"] == "HTTPS":
            connection = http.client.HTTPSConnection(*place, timeout=30,
                                                     context=ssl._create_unverified_context())
        with contextlib.closing(connection), contextlib.suppress(ConnectionError):
            connection.request("GET", get["path"])
            return connection.getresponse().status == 200
        return False

    def list_children(self, children: Iterable["Pod"]) -> None:
        if self._child_name:
            self.file("children.new").write_text("".join(
                f"{pod.address}:{pod.port('grpc')} "
                f"{self._child_name.format(node=pod.node, pod=pod.name)}\n" for pod in children))
            self.file("children.new").replace(self.file("children"))

    def _take_flag(self, name: str) -> str:
        for word in self.command:
            if word.startswith(f"{name}="):
                self.command.remove(word)
                return word.partition("=")[2]
        return ""

    def _command(self, container: Json, variables: Mapping[str, str]) -> list[str]:
        return [self._placed(expanded(word, variables))
                for word in container["command"] + container["args"]]

    def _mount(self, volume: Json, place: Path) -> None:
        place.parent.mkdir(parents=True, exist_ok=True)
        match volume:
            case {"hostPath": {"type": "File", "path": path}}:
                place.symlink_to(path)
            case {"hostPath": {"path": path}}:
                place.symlink_to(self._disk(self.node + path))
            case {"persistentVolumeClaim": {"claimName": claim}}:
                place.symlink_to(self._disk(claim))
            case {"emptyDir": _} | {"projected": _}:
                place.mkdir()
            case {"secret": source}:
                self._project(f"secrets/{source['secretName']}", source, place)
            case {"configMap": source}:
                self._project(f"configmaps/{source['name']}", source, place)
            case _:
                raise AssertionError(f"an unknown kind of volume: {volume}")

    def _disk(self, name: str) -> Path:
        path = self._disks / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def _project(self, resource: str, source: Json, place: Path) -> None:
        files = files_of(self._release.get(resource))
        place.mkdir()
        for item in source.get("items") or [{"key": key, "path": key} for key in files]:
            (place / item["path"]).write_text(files[item["key"]])

    def _value(self, entry: Json) -> str:
        match entry.get("valueFrom"):
            case {"fieldRef": {"fieldPath": field}}:
                return {"metadata.name": self.name, "spec.nodeName": self.node}[field]
            case {"secretKeyRef": {"name": name, "key": key}}:
                return files_of(self._release.get(f"secrets/{name}"))[key]
        return self._placed(entry["value"])

    def _placed(self, word: str) -> str:
        word = re.sub(r"^(--[-a-z]+=)?(?=/)", rf"\1{self.root}", word)
        return word.replace("=0.0.0.0:", f"={self.address}:")


class Kubelet(contextlib.ExitStack):
    def __init__(self, release: Release, home: Path) -> None:
        super().__init__()
        home.mkdir()
        self._release = release
        self._home = home
        self._hosts_file = home / "hosts"
        self._running: dict[str, Pod] = {}
        # The chart's ports are fixed, so each pod gets an address that nothing else uses.
        network = f"127.{random.randrange(1, 255)}.{random.randrange(256)}"
        self._addresses = (f"{network}.{host}" for host in itertools.count(1))

    @property
    def pods(self) -> dict[str, Pod]:
        return {pod.name: pod for pod in self._running.values()}

    def prepare(self, pod: Json) -> Pod:
        return Pod(self._release, pod, next(self._addresses), self._home, self._hosts_file)

    def settle(self) -> list[list[Pod]]:
        """Runs pods until each workload has rolled out. Returns the parents and the children."""
        wait_until(self._sync, "the rollout", timeout=120)
        return [[pod for name, pod in sorted(self.pods.items()) if f"-{role}-" in name]
                for role in ("parent", "child")]

    def _sync(self) -> bool:
        workloads = self._release.workloads()
        # A parent that starts before the children would wait for its next lookup.
        if not all(has_its_pods(workload) for workload in workloads):
            return False
        wanted = {pod["metadata"]["uid"]: pod for pod in self._release.list("pods").values()}
        for uid in self._running.keys() - wanted.keys():
            process = self._running.pop(uid).process
            assert process
            process.terminate()
            assert process.wait(timeout=30) == 0
        new = {uid: self.prepare(wanted[uid]) for uid in wanted.keys() - self._running.keys()}
        self._running |= new
        if new:
            self._write_hosts(wanted)
            for pod in self._running.values():
                pod.list_children(one for one in self._running.values() if "-child-" in one.name)
        for pod in new.values():
            pod.process = self.enter_context(running(pod.command, pod.environment, pod.log_path))
        for pod in new.values():
            wait_until(lambda: pod.passes("livenessProbe") and pod.passes("readinessProbe"),
                       f"the probes of {pod.name}")
        for pod in new.values():
            # A rollout may have deleted it meanwhile.
            with contextlib.suppress(AssertionError):
                self._release.plane.call(
                    "PATCH", self._release.path(f"pods/{pod.name}/status"),
                    {"metadata": {"uid": pod.uid}, "status": {
                        "phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}})
        return not new and all(has_rolled_out(workload) for workload in workloads)

    def _write_hosts(self, pods: Mapping[str, Json]) -> None:
        lines = []
        for name, service in self._release.list("services").items():
            if service["spec"]["clusterIP"] != "None":
                continue
            domain = f"{name}.{self._release.namespace}.svc"
            chosen = {self._running[uid].address: pod["spec"] for uid, pod in pods.items()
                      if service["spec"]["selector"].items() <= pod["metadata"]["labels"].items()}
            # nss_wrapper would pass a name that it lacks to the real DNS.
            lines += [f"{address} {domain}\n" for address in chosen or [next(self._addresses)]]
            lines += [f"{address} {spec['hostname']}.{domain}\n"
                      for address, spec in chosen.items() if spec.get("subdomain") == name]
        write_hosts(self._hosts_file, "".join(lines))
