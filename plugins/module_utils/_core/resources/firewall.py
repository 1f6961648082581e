"""The firewall, as far as a plan depends on it.

Two of our objects are equal when everything that we manage is. `altered` stands for the managed fields that
we only ever write one way, such as a negated match.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

from ..model.addresses import Address, AddressSet, Frontend, InterfaceAddress, Network
from ..model.ownership import Mark
from ..model.ports import Port, PortRange
from ..public_names import public_as


@dataclass(frozen=True)
class VirtualIP:
    address: Address | None
    interface: str
    description: str
    altered: bool = False
    uuid: str = field(default="", compare=False)
    kind: Literal["vip"] = "vip"

    def __str__(self) -> str:
        return f"{self.address} on {self.interface}"


@dataclass(frozen=True)
class Alias:
    name: str
    holds: str  # "addresses" or "networks"
    members: tuple[Network, ...]
    description: str
    altered: bool = False
    service: str = field(default="", compare=False)
    uuid: str = field(default="", compare=False)
    kind: Literal["alias"] = "alias"

    def __str__(self) -> str:
        return self.name


@dataclass(frozen=True)
class PortForward:
    service: str
    interface: str
    frontend: Frontend | None = field(metadata=public_as("place"))
    port: Port
    sources: str  # an alias, or "" for anyone
    backends: str  # an alias
    node_port: int
    sticky: bool
    firewall_pass: str
    reflection: str
    description: str
    altered: bool = False
    # These two are the administrator's once the rule exists.
    position: int = field(default=0, compare=False)
    disabled: bool = field(default=False, compare=False)
    uuid: str = field(default="", compare=False)
    kind: Literal["rule"] = "rule"

    def __str__(self) -> str:
        return f"{self.service} {self.frontend} {self.port}"


Managed = VirtualIP | Alias | PortForward


def first_position(frontend: Frontend | None) -> int:
    """Where a new rule goes: after the administrator's, so that theirs win.

    A rule on an interface's address also matches that interface's virtual IPs, so it goes after those on addresses.
    """
    return 600_000 if isinstance(frontend, InterfaceAddress) else 500_000


@dataclass(frozen=True)
class ForeignVirtualIP:
    addresses: AddressSet
    interface: str
    description: str
    carp: bool = False


@dataclass(frozen=True)
class ForeignRule:
    """Someone else's rule, with its aliases resolved. Its destination is the union of four parts."""

    description: str
    ports: tuple[PortRange, ...]
    interfaces: tuple[str, ...] = ()  # none: all
    addresses: AddressSet = AddressSet()  # noqa: RUF009 (frozen)
    own_address_of: tuple[str, ...] = ()
    subnet_of: tuple[str, ...] = ()
    anywhere: bool = False
    negated: bool = False
    families: tuple[int, ...] = (4, 6)
    disabled: bool = False
    position: int = 0
    built_in: bool = False  # an anti-lockout rule, which cannot be edited

    def is_on(self, interface: str) -> bool:
        return not self.interfaces or interface in self.interfaces


@dataclass(frozen=True)
class Interface:
    """What the interface overview adds to an interface's name."""

    identifier: str
    primary: tuple[Address, ...] = ()
    others: tuple[Address, ...] = ()
    subnets: tuple[Network, ...] = ()
    gateways: tuple[Address, ...] = ()


@dataclass(frozen=True)
class Firewall:
    vips: tuple[VirtualIP, ...] = ()
    aliases: tuple[Alias, ...] = ()
    rules: tuple[PortForward, ...] = ()
    foreign_vips: tuple[ForeignVirtualIP, ...] = ()
    foreign_rules: tuple[ForeignRule, ...] = ()
    foreign_alias_names: tuple[str, ...] = ()
    other_clusters: tuple[Mark, ...] = ()
    # Our addresses and aliases that cannot be deleted, each with the foreign object that names it.
    pins: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)  # by identifier
    interfaces: tuple[Interface, ...] | None = None  # None: not read, because that is slow
