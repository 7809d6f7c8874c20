"""Owns the processes and relays of one test, demo or benchmark."""

import contextlib
from pathlib import Path
from typing import Protocol

from harness.relay import Relay
from harness.samples import Samples, difference
from harness.service import Flags, Service
from harness.timing import wait_until


class Addressed(Protocol):
    address: str


class Cluster:
    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.services: list[Service] = []
        self._relays: list[Relay] = []

    def child(self, name: str = "edge", start: bool = True, **flags: object) -> Service:
        """Unless told otherwise, it holds only what is written to it."""
        return self._add("child", name, start, {"host_metrics": "off", **flags})

    def parent(self, *sources: Addressed, name: str = "hub", start: bool = True,
               **flags: object) -> Service:
        addresses = [source.address for source in sources]
        return self._add("parent", name, start, {"child": addresses, **flags})

    def siblings(self, *sources: Addressed, number: int = 2, start: bool = True,
                 **flags: object) -> list[Service]:
        """Parents that all have the same list of siblings, which includes each one itself."""
        parents = [self.parent(*sources, name=f"hub-{index}", start=False, **flags)
                   for index in range(number)]
        for parent in parents:
            parent.flags["sibling"] = [other.address for other in parents]
            if start:
                parent.launch()
        for parent in parents if start else []:
            parent.wait_ready()
        return parents

    def relay(self, target: Addressed) -> Relay:
        self._relays.append(Relay(target.address))
        return self._relays[-1]

    def close(self) -> None:
        for service in self.services:
            service.close()
        for relay in self._relays:
            relay.close()

    def _add(self, role: str, name: str, start: bool, flags: Flags) -> Service:
        service = Service(role, name, self.directory / f"{role}-{len(self.services)}", flags)
        self.services.append(service)
        if start:
            service.start()
        return service


def wait_connected(parent: Service, child: Service, connected: bool = True) -> None:
    wait_until(lambda: parent.replication("connected", child=child.name, parent="") == connected,
               f"{parent.name} to show connected={connected} for {child.name}")


def _claims_all(parent: Service, child: Service) -> bool:
    # A parent that passes the child on has the same figures again, with the label `parent`.
    return parent.metrics().is_complete(child=child.name, parent="")


def wait_complete(parent: Service, child: Service, timeout: float = 60) -> None:
    """Until the parent claims to lack nothing. It may not have heard of the latest writes yet."""
    wait_until(lambda: _claims_all(parent, child),
               f"{parent.name} to have all of {child.name}", timeout)


def wait_for_copy(parent: Service, child: Service, expected: Samples, timeout: float = 60) -> None:
    """Until the parent claims to lack nothing, and has exactly `expected` of the child."""
    def account() -> str:
        copy = parent.export([f'{{child="{child.name}"}}'])
        return difference(copy, expected)

    with contextlib.suppress(TimeoutError):
        wait_until(lambda: _claims_all(parent, child) and not account(),
                   "the copy", timeout)
        return
    raise AssertionError(f"{parent.name}'s copy of {child.name}: {account() or 'equal'}, with\n"
                         f"{parent.status()}")
