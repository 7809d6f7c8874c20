"""Objects in a real API server, and a child that discovers them."""

import json
import secrets
import shutil
from pathlib import Path
from typing import Any, Mapping, Optional, Sequence

from harness.cluster import Cluster
from harness.kubernetes.control_plane import ControlPlane
from harness.kubernetes.release import Json
from harness.service import Service
from harness.timing import wait_until

GROUPS = {"endpointslices": "discovery.k8s.io", "ingresses": "networking.k8s.io",
          "replicasets": "apps", "jobs": "batch", "roles": "rbac.authorization.k8s.io",
          "rolebindings": "rbac.authorization.k8s.io"}


class Namespace:
    """A new one, with a directory such as a kubelet mounts into a pod for its service account."""

    def __init__(self, plane: ControlPlane, home: Path) -> None:
        self.plane = plane
        self.name = f"test-{secrets.token_hex(4)}"
        plane.call("POST", "/api/v1/namespaces",
                   {"metadata": {"name": self.name, "annotations": {"cost/centre": "7"}}})
        self.create("serviceaccounts", "pods")
        self.account = home / "account"
        self.account.mkdir()
        shutil.copy(plane.ca_file, self.account / "ca.crt")
        (self.account / "namespace").write_text(self.name)
        host, port = plane.address.split(":")
        self.environment = {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port,
                            "KUBERNETES_SERVICE_ACCOUNT_DIR": str(self.account)}

    def path(self, resource: str) -> str:
        root = f"/apis/{GROUPS[resource]}" if resource in GROUPS else "/api"
        return f"{root}/v1/namespaces/{self.name}/{resource}"

    def create(self, resource: str, name: str, metadata: Optional[Json] = None,
               status: Optional[Json] = None, **fields: object) -> Json:
        made = self.plane.call("POST", self.path(resource),
                               {"metadata": {"name": name, **(metadata or {})}, **fields})
        return self.patch(resource, f"{name}/status", status=status) if status else made

    def patch(self, resource: str, name: str, **fields: object) -> Json:
        return self.plane.call("PATCH", f"{self.path(resource)}/{name}", fields)

    def delete(self, resource: str, name: str) -> None:
        self.plane.call("DELETE", f"{self.path(resource)}/{name}?gracePeriodSeconds=0")

    def pod(self, name: str, containers: Sequence[Json], status: Optional[Json],
            metadata: Optional[Json] = None, **spec: object) -> None:
        self.create("pods", name, metadata, status, spec={
            "serviceAccountName": "pods", "nodeName": "node-a", "containers": containers, **spec})

    def mount_account(self, name: str, *resources: str, verbs: str = "list watch") -> None:
        """Rotates the token to that of a new account, which has only these rights."""
        self.create("serviceaccounts", name)
        self.create("roles", name, rules=[
            {"apiGroups": [GROUPS.get(resource, "")], "resources": [resource],
             "verbs": verbs.split()} for resource in resources])
        self.create("rolebindings", name, roleRef={"kind": "Role", "name": name},
                    subjects=[{"kind": "ServiceAccount", "name": name}])
        token = self.plane.call("POST", f"{self.path('serviceaccounts')}/{name}/token",
                                {"spec": {}})["status"]["token"]
        (self.account / "new").write_text(token)
        (self.account / "new").replace(self.account / "token")


def config_text(*jobs: Json) -> str:
    return json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": jobs}, default=str)


def discovering(cluster: Cluster, config: str, environment: Optional[Mapping[str, str]] = None,
                start: bool = True) -> Service:
    file = cluster.directory / "prometheus.yml"
    file.write_text(config)
    child = cluster.child(scrape_config=file, sync_interval="100ms", start=False)
    child.environment.update(environment or {})
    if start:
        child.start()
    return child


def targets(child: Service) -> list[dict[str, str]]:
    return [dict(target.labels) for target in child.status().scrape_targets]


def wait_for_pods(child: Service, *names: str) -> None:
    wait_until(lambda: sorted(labels["pod"] for labels in targets(child)) == sorted(names),
               f"the targets to be {names}")


def errors(child: Service) -> list[str]:
    return [error for job in child.status().scrape_jobs for error in job.errors]


def wait_for_fault(child: Service, words: str) -> Any:
    return wait_until(lambda: next((error for error in errors(child) if words in error), None),
                      f"a job's error with {words!r}")
