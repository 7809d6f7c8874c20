"""Parents that take enrolled sites, and the sites."""

from pathlib import Path
from typing import Iterable

from harness.cluster import Addressed, Cluster
from harness.credentials import ROOT_TOKEN, Authority, save, token_lines
from harness.ctl import FINE, Outcome, ctl
from harness.rpc import enum_name
from harness.service import Service


class Centre:
    """Siblings with TLS, and an operator who has every right there."""

    def __init__(self, cluster: Cluster, parents: int = 1, **flags: object) -> None:
        self.cluster = cluster
        self.authority = Authority(cluster.directory)
        self._token_file = save(cluster.directory, ROOT_TOKEN)
        lines = token_lines(["cert:hub rights=sibling,delete"])
        flags = {**self.authority.issue("hub").flags, "tls_ca": self.authority.file,
                 "token_file": save(cluster.directory, lines), **flags}
        self.hubs = (cluster.siblings(number=parents, start=False, **flags) if parents > 1
                     else [cluster.parent(name="hub", start=False, **flags)])
        self.hub = self.hubs[0]
        for hub in self.hubs:
            hub.call_as(self.authority.caller(ROOT_TOKEN))
            hub.start()

    def ctl(self, *words: object, code: int = FINE, at: int = 0) -> Outcome:
        return ctl(self.hubs[at], *words, "--tls-ca", self.authority.file,
                   "--token-file", self._token_file, code=code, cwd=self.cluster.directory)

    def enroll(self, name: str, *words: object, parents: Iterable[Addressed] = ()) -> Path:
        addresses = [word for parent in parents or self.hubs
                     for word in ("--parent", parent.address)]
        file = self.cluster.directory / f"{name}.enrolment"
        file.unlink(missing_ok=True)
        self.ctl("enroll", name, *addresses, *words)
        return file

    def site(self, name: str, file: Path, start: bool = True, **flags: object) -> Service:
        """A child that is given only its file."""
        child = self.cluster.child(name, start=False, enrolment=file, **flags)
        del child.flags["name"]
        if start:
            child.start()
        return child


def states(parent: Service) -> dict[str, str]:
    """Of each site, as "waiting", "joined" or "revoked"."""
    return {site.child: enum_name(site, "state").removeprefix("SITE_STATE_").lower()
            for site in parent.admin.list("sites", page_size=7)}
