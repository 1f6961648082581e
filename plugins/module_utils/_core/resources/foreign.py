"""What the firewall holds that is not ours: other people's objects, and its interfaces."""

from __future__ import annotations

from dataclasses import dataclass

from ..model.addresses import Address, AddressSet, Network
from ..model.ports import PortRange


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
    addresses: AddressSet = AddressSet()
    own_address_of: tuple[str, ...] = ()
    subnet_of: tuple[str, ...] = ()
    anywhere: bool = False
    negated: bool = False
    families: tuple[int, ...] = (4, 6)
    disabled: bool = False
    position: int = 0
    targets: AddressSet = AddressSet()
    target_port: int = 0  # 0: not one number
    built_in: bool = False  # an anti-lockout rule, which cannot be edited

    def is_on(self, interface: str) -> bool:
        return not self.interfaces or interface in self.interfaces


@dataclass(frozen=True)
class ForeignName:
    """A name that the firewall's resolver answers for someone else."""

    name: str
    what: str
    address: Address | None = None  # only for one that is running, and not among the saved overrides


@dataclass(frozen=True)
class Interface:
    """What the interface overview adds to an interface's name."""

    identifier: str
    primary: tuple[Address, ...] = ()
    others: tuple[Address, ...] = ()
    subnets: tuple[Network, ...] = ()
    gateways: tuple[Address, ...] = ()
    enabled: bool = True
