"""etcd, kube-apiserver and the controllers that create pods, on loopback. Nothing runs the pods."""

import contextlib
import http.client
import json
import secrets
import ssl
import subprocess
from pathlib import Path
from typing import Iterator, Mapping, Optional, Sequence

from harness.kubernetes.release import Command, Json, run
from harness.paths import clean_environment
from harness.ports import Port
from harness.processes import spawn
from harness.timing import wait_until

NODES = ("node-a", "node-b")


class ControlPlane(contextlib.ExitStack):
    def __init__(self, home: Path) -> None:
        super().__init__()
        self._home = home
        self.token = secrets.token_hex()
        self._processes: dict[str, subprocess.Popen[bytes]] = {}
        self.ca_file = home / "certs/apiserver.crt"
        self._etcd, self._etcd_peer, self._api = ports = Port(), Port(), Port()
        for port in ports:
            self.callback(port.release)
        self.address = self._api.address
        self.environment = client_environment(home) | {"KUBECONFIG": str(home / "kubeconfig")}

    def start(self) -> None:
        clients, peers = f"http://{self._etcd.address}", f"http://{self._etcd_peer.address}"
        self._launch("etcd", data_dir="etcd", unsafe_no_fsync="true", listen_client_urls=clients,
                     advertise_client_urls=clients, listen_peer_urls=peers,
                     initial_advertise_peer_urls=peers, initial_cluster=f"default={peers}")
        (self._home / "tokens.csv").write_text(f"{self.token},admin,1,system:masters\n")
        subprocess.run(["openssl", "ecparam", "-genkey", "-name", "prime256v1", "-noout",
                        "-out", self._home / "account.key"], check=True)
        self._start_api_server()
        self._write_kubeconfig()
        self._launch("kube-controller-manager", kubeconfig="kubeconfig", secure_port=0,
                     leader_elect="false", controllers="statefulset,daemonset,serviceaccount")
        for node in NODES:
            self.call("POST", "/api/v1/nodes", {"metadata": {"name": node}})

    @contextlib.contextmanager
    def outage(self) -> Iterator[None]:
        """The API server is killed, and afterwards starts again."""
        process = self._processes.pop("kube-apiserver")
        process.kill()
        process.wait()
        try:
            yield
        finally:
            self._start_api_server()

    def _start_api_server(self) -> None:
        self._launch(
            "kube-apiserver", etcd_servers=f"http://{self._etcd.address}", bind_address="127.0.0.1",
            advertise_address="127.0.0.1", secure_port=self._api.number,
            permit_address_sharing="true", endpoint_reconciler_type="none", cert_dir="certs",
            token_auth_file="tokens.csv", authorization_mode="RBAC",
            service_account_key_file="account.key", service_account_signing_key_file="account.key",
            service_account_issuer="https://kubernetes.default.svc",
            service_cluster_ip_range="10.0.0.0/24",
            # No kubelet will come to say that the nodes are ready.
            disable_admission_plugins="TaintNodesByCondition")
        wait_until(self._is_ready, "kube-apiserver to be ready", timeout=180)

    def run(self, command: Command, text: Optional[str] = None) -> str:
        return run(command, self.environment, text)

    def call(self, method: str, path: str, body: Optional[Json] = None) -> Json:
        status, text = self._request(method, path, body)
        assert status < 300, f"{method} {path}: {text}"
        return dict(json.loads(text))

    def _request(self, method: str, path: str, body: Optional[Json] = None) -> tuple[int, str]:
        context = ssl.create_default_context(cafile=self.ca_file)
        kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
        connection = http.client.HTTPSConnection(self._api.address, context=context, timeout=60)
        with contextlib.closing(connection):
            connection.request(method, path, json.dumps(body) if body else None,
                               {"Authorization": f"Bearer {self.token}", "Content-Type": kind})
            response = connection.getresponse()
            return response.status, response.read().decode()

    def _is_ready(self) -> bool:
        for name, process in self._processes.items():
            assert process.poll() is None, (self._home / f"{name}.log").read_text()[-2000:]
        with contextlib.suppress(OSError):
            return self._request("GET", "/readyz")[0] == 200
        return False

    def _launch(self, program: str, **flags: object) -> None:
        words = [f"--{name.replace('_', '-')}={value}" for name, value in flags.items()]
        self._processes[program] = self.enter_context(
            running([program, *words], self.environment, self._home / f"{program}.log"))

    def _write_kubeconfig(self) -> None:
        cluster = {"server": f"https://{self._api.address}",
                   "certificate-authority": str(self.ca_file)}
        path = self._home / "kubeconfig"
        path.touch(0o600)
        path.write_text(json.dumps({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": self.token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]}))


def client_environment(home: Path) -> dict[str, str]:
    """Leads helm and kubectl to no cluster and no settings of the developer's."""
    return {"PATH": clean_environment()["PATH"], "HOME": str(home), "KUBECONFIG": "/dev/null"}


@contextlib.contextmanager
def running(command: Sequence[str], environment: Mapping[str, str],
            log_path: Path) -> Iterator[subprocess.Popen[bytes]]:
    with log_path.open("ab") as log:
        process = spawn(command, env=environment, cwd=log_path.parent,
                        stdin=subprocess.DEVNULL, stdout=log, stderr=log)
    try:
        yield process
    finally:
        process.kill()
        process.wait()
