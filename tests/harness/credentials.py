"""Certificates, token files, and services that use them."""

import datetime
import ipaddress
import itertools
from dataclasses import dataclass
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from harness.caller import Caller
from harness.timing import wait_until

DAY = datetime.timedelta(days=1)
PEM = serialization.Encoding.PEM
BOTH_USES = (ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH)
# Every token in the tests has this in it, so that a leak of any shows.
SECRET = "s3cr3t"
ROOT_TOKEN = f"{SECRET}-root"
ROOT_LINE = f"{ROOT_TOKEN} rights=all"

serials = itertools.count(1)


@dataclass
class Issued:
    cert: Path
    key: Path
    expires: float

    @property
    def flags(self):
        return {"tls_cert": self.cert, "tls_key": self.key}


class Authority:
    """Self-signed, or else an intermediate one whose certificates come with their chain."""

    def __init__(self, directory, name="authority", issuer=None, start=-DAY, end=30 * DAY):
        self._directory = directory
        self._name = subject(name)
        self._key = ec.generate_private_key(ec.SECP256R1())
        pem = (issuer or self)._sign(self._name, self._key, start, end,
                                     [x509.BasicConstraints(True, None)]).public_bytes(PEM)
        self._chain = pem if issuer else b""
        self.file = save(directory, pem)

    def issue(self, name, start=-DAY, end=DAY, uses=BOTH_USES, on_loopback=True, key=None,
              common_name=None):
        key = key or ec.generate_private_key(ec.SECP256R1())
        names = [x509.DNSName(name)]
        if on_loopback:
            names.append(x509.IPAddress(ipaddress.ip_address("127.0.0.1")))
        certificate = self._sign(subject(common_name or name), key, start, end,
                                 [x509.SubjectAlternativeName(names), x509.ExtendedKeyUsage(uses)])
        return Issued(save(self._directory, certificate.public_bytes(PEM) + self._chain),
                      save(self._directory, key_pem(key)),
                      certificate.not_valid_after.replace(tzinfo=datetime.UTC).timestamp())

    def caller(self, token=None, issued=None):
        return Caller(token, self.file, issued and issued.cert, issued and issued.key)

    def _sign(self, name, key, start, end, extensions):
        now = datetime.datetime.now(datetime.UTC)
        builder = x509.CertificateBuilder(self._name, name, key.public_key(), next(serials))
        builder = builder.not_valid_before(now + start).not_valid_after(now + end)
        for extension in extensions:
            builder = builder.add_extension(extension, critical=False)
        return builder.sign(self._key, hashes.SHA256())


def subject(name):
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])


def key_pem(key, encryption=serialization.NoEncryption()):
    return key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, encryption)


def save(directory, content):
    path = directory / f"file-{next(serials)}"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def token_lines(lines):
    return "\n".join([ROOT_LINE, *lines]) + "\n"


def secured(cluster, authority, role, name, lines=(), token=None, **flags):
    """A started service with TLS that accepts `lines`, and presents `token` to its peers."""
    defaults = {**authority.issue(name).flags, "tls_ca": authority.file,
                "token_file": save(cluster.directory, token_lines(lines)),
                "peer_token_file": token and save(cluster.directory, token)}
    service = getattr(cluster, role)(name=name, start=False, **defaults | flags)
    service.call_as(authority.caller(ROOT_TOKEN))
    service.start()
    return service


def wait_for_denial(service, words):
    return wait_until(
        lambda: next((one for one in service.status().access.denials if words in one.reason), None),
        f"{service.name} to list a denial with {words!r}")


def wait_for_dial_error(service, words):
    return wait_until(
        lambda: next((one.last_error for one in service.status().targets
                      if words in one.last_error), None),
        f"{service.name} to show a target's error with {words!r}")


def assert_no_secret(service):
    assert SECRET not in service.log() + service.metrics().text + str(service.status())
