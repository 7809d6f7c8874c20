"""Certificates, token files, and services that use them."""

import ipaddress
import itertools
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any, Iterable, Optional, Sequence

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from harness.caller import Caller
from harness.cluster import Cluster
from harness.rpc import Message
from harness.service import Flags, Service
from harness.timing import wait_until

DAY = timedelta(days=1)
PEM = serialization.Encoding.PEM
NO_ENCRYPTION = serialization.NoEncryption()
BOTH_USES = (ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH)
# Every token in the tests has this in it, so that a leak of any shows.
SECRET = "s3cr3t"
ROOT_TOKEN = f"{SECRET}-root"
ROOT_LINE = f"{ROOT_TOKEN} rights=all"

# A private key. Debian 12's stubs are of an older cryptography, and misstate the classes of keys.
Key = Any

serials = itertools.count(1)


@dataclass
class Issued:
    cert: Path
    key: Path
    expires: float

    @property
    def flags(self) -> Flags:
        return {"tls_cert": self.cert, "tls_key": self.key}


class Authority:
    """Self-signed, or else an intermediate one whose certificates come with their chain."""

    def __init__(self, directory: Path, name: str = "authority",
                 issuer: Optional["Authority"] = None, start: timedelta = -DAY,
                 end: timedelta = 30 * DAY) -> None:
        self._directory = directory
        self._name = subject(name)
        self._key = ec.generate_private_key(ec.SECP256R1())
        pem = (issuer or self)._sign(self._name, self._key, start, end,
                                     [x509.BasicConstraints(True, None)]).public_bytes(PEM)
        self._chain = pem if issuer else b""
        self.file = save(directory, pem)

    def issue(self, name: str, start: timedelta = -DAY, end: timedelta = DAY,
              uses: Sequence[x509.ObjectIdentifier] = BOTH_USES, on_loopback: bool = True,
              key: Key = None, common_name: Optional[str] = None) -> Issued:
        key = key or ec.generate_private_key(ec.SECP256R1())
        names: list[x509.GeneralName] = [x509.DNSName(name)]
        if on_loopback:
            names.append(x509.IPAddress(ipaddress.ip_address("127.0.0.1")))
        certificate = self._sign(subject(common_name or name), key, start, end,
                                 [x509.SubjectAlternativeName(names), x509.ExtendedKeyUsage(uses)])
        return Issued(save(self._directory, certificate.public_bytes(PEM) + self._chain),
                      save(self._directory, key_pem(key)),
                      certificate.not_valid_after.replace(tzinfo=UTC).timestamp())

    def caller(self, token: Optional[str] = None, issued: Optional[Issued] = None) -> Caller:
        if issued:
            return Caller(token, self.file, issued.cert, issued.key)
        return Caller(token, self.file)

    def _sign(self, name: x509.Name, key: Key, start: timedelta, end: timedelta,
              extensions: Iterable[x509.ExtensionType]) -> x509.Certificate:
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(self._name, name, key.public_key(), next(serials))
        builder = builder.not_valid_before(now + start).not_valid_after(now + end)
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(self._key, hashes.SHA256())


def subject(name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def key_pem(key: Key,
            encryption: serialization.KeySerializationEncryption = NO_ENCRYPTION) -> bytes:
    return bytes(key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption))


def save(directory: Path, content: bytes | str) -> Path:
    path = directory / f"file-{next(serials)}"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def token_lines(lines: Iterable[str]) -> str:
    return "\n".join([ROOT_LINE, *lines]) + "\n"


def secured(cluster: Cluster, authority: Authority, role: str, name: str, lines: Iterable[str] = (),
            token: Optional[str] = None, **flags: object) -> Service:
    """A started service with TLS that accepts `lines`, and presents `token` to its peers."""
    defaults: dict[str, object] = {
        **authority.issue(name).flags, "tls_ca": authority.file,
        "token_file": save(cluster.directory, token_lines(lines)),
        "peer_token_file": token and save(cluster.directory, token)}
    service: Service = getattr(cluster, role)(name=name, start=False, **defaults | flags)
    service.call_as(authority.caller(ROOT_TOKEN))
    service.start()
    return service


def wait_for_denial(service: Service, words: str) -> Message:
    return wait_until(
        lambda: next((one for one in service.status().access.denials if words in one.reason), None),
        f"{service.name} to list a denial with {words!r}")


def wait_for_dial_error(service: Service, words: str) -> str:
    return wait_until(
        lambda: next((one.last_error for one in service.status().targets
                      if words in one.last_error), None),
        f"{service.name} to show a target's error with {words!r}")


def assert_no_secret(service: Service) -> None:
    assert SECRET not in service.log() + service.metrics().text + str(service.status())
