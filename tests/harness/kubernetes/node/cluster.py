"""containerd, a kubelet, kube-proxy and CoreDNS beside a control plane, and the way in to them."""

import contextlib
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Optional

from harness.kubernetes.node import sandbox
from harness.kubernetes.release import Command, Json, run
from harness.paths import ROOT, bin_directory
from harness.timing import wait_until

NODE = "node-a"
# Archives of images that Dockerfiles have built. Today's has the tag "built". Without any, the pods
# run image.sh's quick image of the local binaries.
BUILT_IMAGES = os.environ.get("GAPLESS_IMAGES", "").split()
IMAGE = {"repository": "localhost/gapless", "tag": "built" if BUILT_IMAGES else "test",
         "pullPolicy": "Never"}
UNPACKED = ROOT / "build/unpacked"
CNI_PLUGINS = UNPACKED / "usr/lib/cni"
PATH = os.pathsep.join([f"{UNPACKED}/usr/bin", str(bin_directory()),
                        *(os.path.abspath(path) for path in os.get_exec_path()), "/usr/sbin"])
PROGRAMS = ("containerd", "runc", "ctr", f"{CNI_PLUGINS}/bridge", "iptables", "etcd",
            "kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy",
            "coredns", "kubectl", "helm", "grpcurl")
# Nothing else of the caller's gets in: no proxy, kubeconfig or cloud setting.
ENVIRONMENT = {"PATH": PATH, "HOME": "/run/home", "TMPDIR": "/run/tmp",
               "KUBECONFIG": "/run/node/kubeconfig"}
# Each claim uses one up.
VOLUMES = 16


def obstacle() -> str:
    """What this machine lacks to run the cluster, if anything."""
    return sandbox.obstacle() or ", ".join(
        name for name in PROGRAMS if not shutil.which(name, path=PATH))


class Cluster(contextlib.ExitStack):
    """A Plane whose pods really run."""

    environment = ENVIRONMENT

    def start(self, logs: Path) -> None:
        archive = logs / "images.tar"
        self.callback(archive.unlink, missing_ok=True)
        subprocess.run([sandbox.HERE / "image.sh", bin_directory(), archive], check=True)
        self._sandbox = self.enter_context(sandbox.Sandbox(
            logs, [sandbox.HERE / "boot.sh", CNI_PLUGINS, archive, *BUILT_IMAGES], ENVIRONMENT))
        self.prefix = self._sandbox.prefix

        def is_up() -> bool:
            assert self._sandbox.process.poll() is None, self._sandbox.log()
            return (logs / "ready").exists()

        wait_until(is_up, f"the cluster, whose logs are in {logs}", timeout=300)
        self._add_volumes()

    def run(self, command: Command, text: Optional[str] = None) -> str:
        return run([*self.prefix, *command], ENVIRONMENT, text)

    def call(self, method: str, path: str, body: Optional[Json] = None) -> Json:
        return dict(json.loads(self.run(
            ["curl", "-sS", "--fail-with-body", "--cacert", "/run/node/api.crt", "-X", method,
             "-H", "@/run/node/authorization", *(["--json", json.dumps(body)] if body else []),
             f"https://10.244.0.1:6443{path}"])))

    def describe(self) -> str:
        """What an operator would look at first."""
        return self.run(["bash", "-c", """
            kubectl get pods -A -o wide
            kubectl get events -A --field-selector type=Warning | tail -n 20
            tail -n 15 /var/log/pods/*/*/*.log || true"""])

    def _add_volumes(self) -> None:
        """Made ahead, in place of a provisioner. Unlike those of hostPath, they get the fsGroup."""
        self.call("POST", "/apis/storage.k8s.io/v1/storageclasses", {
            "metadata": {"name": "local",
                         "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
            "provisioner": "kubernetes.io/no-provisioner",
            "volumeBindingMode": "WaitForFirstConsumer"})
        here = {"key": "kubernetes.io/hostname", "operator": "In", "values": [NODE]}
        for index in range(VOLUMES):
            path = f"/var/lib/volumes/{index}"
            self.run(["mkdir", "-p", path])
            self.call("POST", "/api/v1/persistentvolumes", {
                "metadata": {"name": f"local-{index}"},
                "spec": {"storageClassName": "local", "capacity": {"storage": "1Ti"},
                         "accessModes": ["ReadWriteOnce"], "local": {"path": path},
                         "nodeAffinity": {
                             "required": {"nodeSelectorTerms": [{"matchExpressions": [here]}]}}}})
