"""A child that dials its parent over a FarLink, with TLS and a token."""

from harness.cluster import Cluster
from harness.credentials import SECRET, Authority, secured
from harness.far_link import FarLink
from harness.samples import Samples, count

TOKEN = f"{SECRET}-edge"
PORT = 7420


class FarPair:
    """The link starts down. Talk to each service from within its side."""

    def __init__(self, cluster: Cluster, link: FarLink, token: str = TOKEN,
                 **child_flags: object) -> None:
        self.link = link
        link.is_up = False
        authority = Authority(cluster.directory)
        address = f"{link.centre.host}:{PORT}"
        with link.centre.entered():
            self.parent = secured(cluster, authority, "parent", "hub",
                                  [f"{TOKEN} rights=supply child=edge"], grpc_listen=address)
        with link.site.entered():
            self.child = secured(cluster, authority, "child", "edge", ["cert:hub rights=pull"],
                                 token, parent=address, tls_server_name="hub", **child_flags)

    def write(self, samples: Samples) -> None:
        with self.link.site.entered():
            self.child.import_samples(samples)

    def copy(self, *match: str) -> Samples:
        with self.link.centre.entered():
            return self.parent.export(match)

    def copied(self, *match: str) -> int:
        return count(self.copy(*match))

    def is_subscribed(self) -> bool:
        with self.link.site.entered():
            return self.child.replication("connected") == 1

    def at_parent(self, suffix: str, **labels: str) -> float:
        with self.link.centre.entered():
            return self.parent.replication(suffix, **labels) or 0
