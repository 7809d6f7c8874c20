"""A release whose pods really run, with a pod beside them from which to call them."""

import dataclasses
import json
import re
import urllib.parse
from typing import Mapping, Optional, Self, Sequence

from harness.kubernetes.clients import Client
from harness.kubernetes.node.cluster import IMAGE, NODE, Cluster
from harness.kubernetes.release import Json, Release, has_rolled_out
from harness.samples import Samples, to_bits
from harness.timing import past, wait_until

# A pod may have to wait out a back-off, on a busy machine.
TIMEOUT = 180
ROLES = ("parent", "child")


@dataclasses.dataclass(frozen=True)
class Pod:
    name: str
    uid: str
    role: str
    address: str
    is_ready: bool
    restarts: int
    last_words: str = dataclasses.field(compare=False)

    @classmethod
    def of(cls, item: Json) -> Self:
        metadata, status = item["metadata"], item["status"]
        container, *_ = status.get("containerStatuses") or [{"ready": False, "restartCount": 0}]
        ending = container.get("lastState", {}).get("terminated", {})
        return cls(metadata["name"], metadata["uid"],
                   metadata.get("labels", {}).get("app.kubernetes.io/component"),
                   status.get("podIP"), container["ready"] and "deletionTimestamp" not in metadata,
                   container["restartCount"], ending.get("message", ""))

    def port(self, name: str) -> int:
        return {"child": 7410, "parent": 7420}[self.role] + (name == "http")


class Installation(Release):
    plane: Cluster
    options = ()

    def apply(self, values: Json, *options: str) -> str:
        return super().apply(values | {"image": IMAGE}, *options)

    def pods(self) -> dict[str, Pod]:
        return {name: Pod.of(item) for name, item in self.list("pods").items()}

    def settle(self) -> list[list[Pod]]:
        """Waits until each workload has rolled out. Returns the parents and the children."""
        def ready_pods() -> Optional[list[Pod]]:
            workloads = self.workloads()
            pods = [pod for _, pod in sorted(self.pods().items()) if pod.role in ROLES]
            wanted = sum(workload["spec"].get("replicas", 1) for workload in workloads)
            if all(map(has_rolled_out, workloads)) and [True] * wanted == [
                    pod.is_ready for pod in pods]:
                return pods
            return None

        pods = wait_until(ready_pods, "the rollout", TIMEOUT)
        return [[pod for pod in pods if pod.role == role] for role in ROLES]

    def client(self, token: str) -> Client:
        """For the pods of the half that the token is named after. It calls from the node."""
        secrets = self.secrets()
        ca_file = f"/run/home/{self.namespace}.crt"
        self.plane.run(["tee", ca_file], secrets["gapless-parent-tls"]["ca.crt"])
        return Client(ca_file, f"gapless-{token.partition('-')[0]}.{self.namespace}.svc",
                      secrets["gapless-tokens"][token], prefix=self.plane.prefix)

    def start_pod(self, name: str, command: Sequence[str] = ("sleep", "infinity"),
                  metadata: Optional[Json] = None, secret: Optional[str] = None,
                  **container: object) -> None:
        """Another user's pod. It has a disk at /data, and the files of `secret` at /secret."""
        volumes: Json = {"data": {"emptyDir": {}}}
        if secret:
            volumes["secret"] = {"secret": {"secretName": secret}}
        self.plane.call("POST", self.path("pods"), {
            "metadata": {"name": name} | (metadata or {}),
            "spec": {
                "restartPolicy": "Never", "terminationGracePeriodSeconds": 1,
                "automountServiceAccountToken": False,
                "securityContext": {"runAsNonRoot": True,
                                    "seccompProfile": {"type": "RuntimeDefault"}},
                "containers": [{
                    "name": "main", "image": "{repository}:{tag}".format(**IMAGE),
                    "command": command,
                    "securityContext": {"allowPrivilegeEscalation": False,
                                        "capabilities": {"drop": ["ALL"]}},
                    "volumeMounts": [{"name": key, "mountPath": f"/{key}"} for key in volumes],
                    **container}],
                "volumes": [{"name": key} | source for key, source in volumes.items()]}})

    def wait_for_pod(self, name: str) -> Pod:
        wait_until(lambda: self.pods()[name].is_ready, f"the pod {name}", TIMEOUT)
        return self.pods()[name]

    def execute(self, pod_name: str, script: str) -> str:
        return self.kubectl("exec", pod_name, "--", "bash", "-c", script)

    def connected(self, parent: Pod) -> list[str]:
        """The names of the children that a parent is copying now."""
        page = self.client("parent-read").http(parent, "/metrics")[1].decode()
        return re.findall(r'connected\{child="(.*)"\} 1', page)

    def query(self, parent: Pod, expression: str) -> Json:
        """The whole answer of an instant query."""
        status, text = self.client("parent-read").http(
            parent, f"/api/v1/query?query={urllib.parse.quote(expression)}")
        assert status == 200, text
        return dict(json.loads(text))

    def write(self, child: Pod, metric: str) -> Samples:
        """Samples that are too old to travel live."""
        times = past(500)
        samples = {metric: dict(zip(times, to_bits(time / 7 for time in times)))}
        self.client("child-write").import_samples(child, samples)
        return samples

    def wait_for_copies(self, pods: Sequence[Pod], metric: str,
                        expected: Mapping[str, Samples]) -> None:
        reader = self.client("parent-read")
        for pod in pods:
            wait_until(lambda: reader.export(pod, metric) == expected, f"{metric} at {pod.name}",
                       TIMEOUT)

    def wait_until_identical(self, parents: Sequence[Pod]) -> None:
        """Until each has all of the node's child, and lists no gap."""
        admin = self.client("parent-admin")

        def is_identical(pod: Pod) -> bool:
            answer = admin.admin(pod, "Verify", child=NODE)
            return isinstance(answer, dict) and "identical" in answer and "samples" in answer

        for pod in parents:
            wait_until(lambda: is_identical(pod), f"an identical copy at {pod.name}", TIMEOUT)
            wait_until(lambda: not admin.admin(pod, "ListGaps").get("gaps"), "no gap", TIMEOUT)
