"""Label selectors, with the meaning that Kubernetes gives them.

A pool: where addresses come from.

Host names, and the domains under which Services may have them.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase

from .addresses import AddressSet, Port, PortRange, covered
from .records import Address, Record


class Requirement(Record):
    key: str
    values: tuple[str, ...] = ()  # none: any value
    negated: bool = False

    def is_met(self, labels: Mapping[str, str]) -> bool:
        return (self.key in labels and (not self.values or labels[self.key] in self.values)) != self.negated

    def as_fields(self) -> dict[str, object]:
        if self.values:
            return {"key": self.key, "operator": "NotIn" if self.negated else "In", "values": list(self.values)}
        return {"key": self.key, "operator": "DoesNotExist" if self.negated else "Exists"}

    def __str__(self) -> str:
        """As for kubectl -l."""
        if not self.values:
            return f"!{self.key}" if self.negated else self.key
        if len(self.values) == 1:
            return f"{self.key}{'!=' if self.negated else '='}{self.values[0]}"
        return f"{self.key} {'notin' if self.negated else 'in'} ({','.join(self.values)})"


class Selector(Record):
    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(each.is_met(labels) for each in self.requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))

    def as_fields(self) -> dict[str, object]:
        """As in a manifest."""
        return {"matchExpressions": [each.as_fields() for each in self.requirements]}


def admits(patterns: tuple[str, ...], namespace: str) -> bool:
    return not patterns or any(fnmatchcase(namespace, pattern) for pattern in patterns)


class Reservation(Record):
    service: str
    address: Address


class Pool(Record):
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


WILDCARD = "*."
_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
_LONGEST = 253


class DnsDomain(Record):
    name: str
    namespaces: tuple[str, ...] = ()

    def admits(self, namespace: str) -> bool:
        return admits(self.namespaces, namespace)


def normalised(typed: str) -> str:
    return typed.lower().removesuffix(".")


def is_dns_name(name: str) -> bool:
    """An address is none: its last label is all digits."""
    return len(name) <= _LONGEST and bool(re.fullmatch(rf"(?:{_LABEL}\.)*(?![0-9]+\Z){_LABEL}", name))


def zones_of(name: str) -> list[str]:
    """The name and each domain above it, the longest first. `*.a.example` answers for `a.example` too."""
    labels = name.removeprefix(WILDCARD).split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]
