"""How a Service is to be reached. Allocation decides it, and each kind of firewall object is derived from it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from .addresses import Address, Frontend, Network, Port
from .cluster import Service

PRIMARY = ""
"""The name of the frontend that a Service's status shows."""


class FrontendKey(NamedTuple):
    """One of a Service's frontends. Under one key it has at most one address of each family."""

    service: str
    name: str = PRIMARY  # a published frontend has the name of its pool

    def __str__(self) -> str:
        """As it is stored."""
        return f"{self.service}@{self.name}" if self.name else self.service

    @property
    def namespace(self) -> str:
        return self.service.partition("/")[0]


@dataclass(frozen=True)
class AddressList:
    name: str
    holds: str  # "addresses" or "networks"
    members: tuple[Network, ...]
    service: str  # "" for one that all Services share
    saved_in: str = ""  # for a live table, the name of the list that holds the members, and that it nests


@dataclass(frozen=True)
class Hairpin:
    """How one forward serves the nodes' neighbours."""

    tag: str = ""
    also_on: tuple[str, ...] = ()  # the interfaces that it applies on besides its own
    translated_on: tuple[str, ...] = ()  # those that need a source NAT rule for it


@dataclass(frozen=True)
class ExposedFrontend:
    name: str
    frontend: Frontend
    interface: str
    needs_virtual_ip: bool
    node_ports: Mapping[Port, int]
    sources: AddressList | None  # None: anyone
    backends: AddressList
    log: bool
    is_frozen: bool  # it can only narrow
    hairpins: Mapping[Port, Hairpin] = field(default_factory=dict)


@dataclass(frozen=True)
class Exposure:
    service: Service
    frontends: tuple[ExposedFrontend, ...]
    # These stay even if unused, since they are all that is known of a family that no node has.
    remembered_lists: tuple[AddressList, ...] = ()
    records: tuple[tuple[str, Address], ...] = ()  # for split DNS: each host name with each of its addresses
