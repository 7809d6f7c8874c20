"""The steps of docs/machines.md that other pages begin with."""

from typing import Callable

from harness.caller import Caller
from harness.cluster import Cluster
from harness.machine import Machine

Step = Callable[[str], str]


def start_hub(hub: Machine, step: Step) -> None:
    hub.parent.call_as(Caller((hub.etc / "admin.token").read_text().strip(), hub.etc / "ca.crt"))
    hub.run(step("cat >> parent.toml"))


def first_hub(cluster: Cluster, step: Step) -> Machine:
    hub = Machine(cluster, "hub-0")
    hub.knows("hub-0.example.com", hub)
    hub.run(step("openssl req"))
    (hub.etc / "ca.key").unlink()
    start_hub(hub, step)
    return hub


def enrol(hub: Machine, site: Machine, step: Step) -> None:
    """With the hubs that `hub` knows, and under the site's host name."""
    name = site.child.name
    command = step("gaplessctl enroll").replace("shop-7", name)
    if "hub-1.example.com:7420" not in hub.addresses:
        command = command.replace(" --parent hub-1.example.com:7420", "")
    hub.run(command)
    (hub.home / f"{name}.enrolment").rename(site.home / f"{name}.enrolment")
    del site.child.flags["name"]
    site.run(step("site.enrolment").replace("shop-7", name))
