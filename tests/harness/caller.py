"""What a client shows to a service, and whom it trusts."""

import http.client
import ssl
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Optional

import grpc


@dataclass(frozen=True)
class Caller:
    """Without `ca` it speaks in clear."""

    token: Optional[str] = None
    ca: Optional[Path] = None
    cert: Optional[Path] = None
    key: Optional[Path] = None

    def headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.token}"} if self.token else {}

    def tls_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.ca)
        # Python 3.13 demands key identifiers by default, which a homemade certificate often lacks.
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if self.cert:
            context.load_cert_chain(self.cert, self.key)
        return context

    def http(self, address: str, timeout: float) -> http.client.HTTPConnection:
        if not self.ca:
            return http.client.HTTPConnection(address, timeout=timeout)
        return http.client.HTTPSConnection(address, timeout=timeout, context=self.tls_context())

    def channel(self, address: str) -> Any:
        # A channel of its own, so that a call never waits out the back-off of an earlier one.
        options = [("grpc.use_local_subchannel_pool", 1), ("grpc.enable_http_proxy", 0)]
        if not self.ca:
            return grpc.insecure_channel(address, options)
        files = [path and path.read_bytes() for path in (self.ca, self.key, self.cert)]
        return grpc.secure_channel(address, grpc.ssl_channel_credentials(*files), options)
