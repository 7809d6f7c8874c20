"""A release whose pods really run, with a pod beside them from which to call them."""

import dataclasses
import re
from typing import Optional, Self

from harness.kubernetes.clients import Client
from harness.kubernetes.node.cluster import IMAGE, Cluster
from harness.kubernetes.release import Json, Release, has_rolled_out
from harness.timing import wait_until

# A pod may have to wait out a back-off, on a busy machine.
TIMEOUT = 180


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
        [container] = status.get("containerStatuses") or [{"ready": False, "restartCount": 0}]
        ending = container.get("lastState", {}).get("terminated", {})
        return cls(metadata["name"], metadata["uid"],
                   metadata.get("labels", {}).get("app.kubernetes.io/component"),
                   status.get("podIP"), container["ready"] and "deletionTimestamp" not in metadata,
                   container["restartCount"], ending.get("message", ""))

    def port(self, name: str) -> int:
        return {"child": 7410, "parent": 7420}[self.role] + (name == "http")


class Installation(Release):
    plane: Cluster

    def apply(self, values: Json) -> str:
        return super().apply(values | {"image": IMAGE})

    def pods(self) -> dict[str, Pod]:
        return {name: Pod.of(item) for name, item in self.list("pods").items()}

    def settle(self) -> list[list[Pod]]:
        """Waits until each workload has rolled out. Returns the parents and the children."""
        def ready_pods() -> Optional[list[Pod]]:
            workloads = self.workloads()
            pods = [pod for _, pod in sorted(self.pods().items()) if pod.role]
            wanted = sum(workload["spec"].get("replicas", 1) for workload in workloads)
            if all(map(has_rolled_out, workloads)) and [True] * wanted == [
                    pod.is_ready for pod in pods]:
                return pods
            return None

        pods = wait_until(ready_pods, "the rollout", TIMEOUT)
        return [[pod for pod in pods if pod.role == role] for role in ("parent", "child")]

    def client(self, token: str) -> Client:
        """For the pods of the half that the token is named after. It calls from the node."""
        secrets = self.secrets()
        ca_file = f"/run/home/{self.namespace}.crt"
        self.plane.run(["tee", ca_file], secrets["gapless-parent-tls"]["ca.crt"])
        return Client(ca_file, f"gapless-{token.partition('-')[0]}.{self.namespace}.svc",
                      secrets["gapless-tokens"][token], prefix=self.plane.prefix)

    def start_pod(self, name: str) -> None:
        """Another user's pod, which has the authority's certificate at /trust/ca.crt."""
        self.plane.call("POST", self.path("pods"), {"metadata": {"name": name}, "spec": {
            "restartPolicy": "Never", "terminationGracePeriodSeconds": 1,
            "automountServiceAccountToken": False,
            "containers": [{
                "name": "main", "image": "{repository}:{tag}".format(**IMAGE),
                "command": ["sleep", "infinity"],
                "volumeMounts": [{"name": "trust", "mountPath": "/trust"}]}],
            "volumes": [{"name": "trust", "secret": {
                "secretName": "gapless-parent-tls",
                "items": [{"key": "ca.crt", "path": "ca.crt"}]}}]}})

    def execute(self, pod_name: str, script: str) -> str:
        return self.kubectl("exec", pod_name, "--", "bash", "-c", script)

    def connected(self, parent: Pod) -> list[str]:
        """The names of the children that a parent is copying now."""
        page = self.client("parent-read").http(parent, "/metrics")[1].decode()
        return re.findall(r'connected\{child="(.*)"\} 1', page)
