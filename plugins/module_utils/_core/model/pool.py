"""A pool: where addresses come from."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase

from .addresses import Address, AddressSet
from .labels import Selector
from .ports import Port, PortRange, covered


def admits(patterns: tuple[str, ...], namespace: str) -> bool:
    return not patterns or any(fnmatchcase(namespace, pattern) for pattern in patterns)


@dataclass(frozen=True)
class Reservation:
    service: str
    address: Address


@dataclass(frozen=True)
class Pool:
    name: str = "default"
    addresses: AddressSet = AddressSet()
    interface: str = "wan"
    mode: str = "alias"
    auto_assign: bool = True
    shared: bool = False
    namespaces: tuple[str, ...] = ()
    ports: tuple[PortRange, ...] = ()
    # Set by the environment's VIP, whose mode is `existing` if the administrator has made that virtual IP.
    may_exist: bool = False
    max_per_namespace: int | None = None
    source_ranges: AddressSet = AddressSet()  # none: anyone
    reservations: tuple[Reservation, ...] = ()
    log: bool = False
    publish: bool = False
    publish_targets: AddressSet = AddressSet()
    share_across_namespaces: bool = False
    service_selector: tuple[Selector, ...] = ()  # any of them may match

    def admits(self, namespace: str) -> bool:
        return admits(self.namespaces, namespace)

    def selects(self, matching_pools: Collection[str]) -> bool:
        """Whether it is for a Service whose labels match the selectors of these pools."""
        return not self.service_selector or self.name in matching_pools

    def has_family(self, family: int) -> bool:
        return self.mode == "interface" or bool(self.addresses.family(family))

    def allows_all(self, ports: Iterable[Port]) -> bool:
        return not self.ports or all(map(self.allows, ports))

    def allows(self, port: Port) -> bool:
        return not self.ports or covered(port, self.ports)
