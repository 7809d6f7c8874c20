"""curl and grpcurl, as an operator or another pod would use them on a pod."""

import json
import subprocess
from typing import Any, Optional, Protocol, Sequence

from harness.kubernetes.release import Command, Word
from harness.paths import clean_environment
from harness.samples import Samples, parse_export, to_text


class Reachable(Protocol):
    """A pod, of the mock kubelet or of the real one."""

    @property
    def address(self) -> str: ...

    def port(self, name: str) -> int: ...


class Client:
    """`name` is expected in the pod's certificate. `identity` is a certificate and its key.

    `prefix` goes before each command, to run it where the pod can be reached.
    """

    def __init__(self, ca_file: Word, name: str, token: Optional[str] = None,
                 identity: Optional[Sequence[Word]] = None, prefix: Command = ()) -> None:
        self._prefix = prefix
        self._ca_file = ca_file
        self._name = name
        self._headers = ["-H", f"authorization: Bearer {token}"] if token else []
        self._identity = ["--cert", identity[0], "--key", identity[1]] if identity else []

    def http(self, pod: Reachable, path: str, body: Optional[bytes] = None) -> tuple[int, bytes]:
        """The status and the body of the answer."""
        place = f"{self._name}:{pod.port('http')}"
        done = self._run("curl", "-sSg", "--resolve", f"{place}:{pod.address}",
                         "-w", "%{http_code}", *(["--data-binary", "@-"] if body else []),
                         f"https://{place}{path}", body=body)
        assert done.returncode == 0, done.stderr
        return int(done.stdout[-3:]), done.stdout[:-3]

    def admin(self, pod: Reachable, method: str, **fields: object) -> Any:
        """The answer, or the name of the code that refused it."""
        done = self._run("grpcurl", "-authority", self._name, "-d", json.dumps(fields),
                         f"{pod.address}:{pod.port('grpc')}", f"gapless.v1.Admin/{method}")
        if done.returncode == 0:
            return json.loads(done.stdout)
        assert b"Code: " in done.stderr, done.stderr
        return done.stderr.split(b"Code: ")[1].split()[0].decode()

    def import_samples(self, pod: Reachable, samples: Samples) -> None:
        assert self.http(pod, "/api/v1/import", b"".join(to_text(samples))) == (204, b"")

    def export(self, pod: Reachable, selector: str) -> dict[str, Samples]:
        status, text = self.http(pod, f"/api/v1/export?match[]={selector}")
        assert status == 200, text
        return parse_export(text.splitlines())

    def _run(self, program: str, *words: str,
             body: Optional[bytes] = None) -> subprocess.CompletedProcess[bytes]:
        return subprocess.run(
            [*self._prefix, program, "--cacert", self._ca_file, *self._identity, *self._headers,
             *words], env=clean_environment(), input=body or b"", capture_output=True, timeout=60)
