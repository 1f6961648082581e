"""How a Service is to be reached. Allocation decides it, and each kind of firewall object is derived from it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct, field

from .addresses import Destination, Network, Port
from .cluster import Service, ServiceState, TakeoverStep
from .notices import Notice
from .records import Address, Record

PRIMARY = ""
"""The name of a Service's first frontend. Any further ones in its status are "+2", "+3" and so on."""


def is_published(name: str) -> bool:
    """A published frontend has the name of its pool, and is not in the status."""
    return bool(name) and name[0] != "+"


class FrontendKey(NamedTuple):
    """One of a Service's frontends. Under one key it has at most one address of each family."""

    service: str
    name: str = PRIMARY

    @property
    def is_published(self) -> bool:
        return is_published(self.name)

    def __str__(self) -> str:
        """As it is stored."""
        return f"{self.service}@{self.name}" if self.name else self.service

    @property
    def namespace(self) -> str:
        return self.service.partition("/")[0]


class AddressList(Record):
    name: str
    holds: str  # "addresses" or "networks"
    members: tuple[Network, ...]
    service: str  # "" for one that all Services share
    saved_in: str = ""  # for a live table, the name of the list that holds the members, and that it nests
    aliases: tuple[str, ...] = ()  # the administrator's, whose members count too

    @property
    def is_ours(self) -> bool:
        """One alias of the administrator's is named as it is. A copy of a large one would fill pf's tables."""
        return self.aliases != (self.name,)


class Reach(Record):
    """Where one forward applies, besides its own interface."""

    also_on: tuple[str, ...] = ()  # with our pass rule
    filtered_on: tuple[str, ...] = ()  # by a twin that has none, so that the administrator's filter decides
    # These two are for hairpin.
    tag: str = ""
    translated_on: tuple[str, ...] = ()  # the interfaces that need a source NAT rule for it


GuardRole = Literal["others", "denied", "ceiling", "sink"]
"""What a guard keeps from a forward.

others: traffic to our other addresses on its interface, which pf takes for the interface's own.
denied: the clients in a list.
ceiling: the clients outside a list.
sink: what either of those two would let past it, straight to the nodes.
"""
Guards = tuple[tuple[GuardRole, AddressList], ...]


class Target(Record):
    """Where one port of a frontend leads."""

    backends: AddressList
    node_port: int  # the first, for a range; or the Service's own port, at another load balancer's addresses
    reach: Reach = Reach()


class VirtualIPForm(Record):
    """How the firewall answers for an address."""

    by_proxy_arp: bool = False
    vhid: int = 0  # the CARP group that it fails over with
    bits: int = 0  # its prefix length, if it is not a network of one


class Frontend(Record):
    """One address at which a Service is reached. A Service may have any number."""

    name: str
    destination: Destination
    address: Address | None  # None: the destination is an interface that has no address now
    interface: str
    pool: str
    ports: Mapping[Port, Target]
    sources: AddressList | None  # None: anyone
    virtual_ip: VirtualIPForm | None  # None: we make none, or ours has to stay as it is
    log: bool
    guards: Guards = ()
    has_link: bool = True
    fails_over: bool = False  # the backup of a CARP pair takes its address over


ServingState = Literal["served", "pending", "leaving"]


class ServicePlan(Struct):
    """What one Service gets. The planner fills it in, and each kind of firewall object is derived from it."""

    service: Service
    is_leaving: bool = False
    frontends: list[Frontend] = field(default_factory=list)  # those that have a port
    host_records: list[tuple[str, Address]] = field(default_factory=list)
    claim: str | None = None  # the annotation to write along with the finalizer; None: both are as they should be
    published_claim: str = ""  # with none, all that publishing keeps on the Service is to go
    takeover: TakeoverStep | None = None
    dns_target: tuple[Address, ...] = ()  # for external-dns, once they are served
    keeps_dns_target: bool = False  # while none is served
    notices: list[Notice] = field(default_factory=list)
    closed_because: list[str] = field(default_factory=list)  # why forwards go that it still asks for

    @property
    def key(self) -> str:
        return self.service.key

    @property
    def current(self) -> ServiceState:
        return self.service.current

    def addresses(self, name: str | None = None) -> tuple[Address, ...]:
        """Of one frontend, or of all in the status. There, one without a link is left out while another remains."""
        if name is not None:
            return tuple(frontend.address for frontend in self.frontends if frontend.name == name and frontend.address)
        shown = [(own.address, own.has_link) for own in self.frontends if own.address and not is_published(own.name)]
        linked = {address.version for address, has_link in shown if has_link}
        return tuple(address for address, has_link in shown if has_link or address.version not in linked)

    def frontend_names(self, published: bool) -> list[str]:
        return list(dict.fromkeys(own.name for own in self.frontends if is_published(own.name) == published))

    @property
    def backends(self) -> dict[str, AddressList]:
        targets = (target for frontend in self.frontends for target in frontend.ports.values())
        return {target.backends.name: target.backends for target in targets}

    @property
    def is_to_claim(self) -> bool:
        published = self.current.published
        is_claimed = published.has_finalizer and published.claim == self.published_claim
        return self.claim is not None or bool(self.published_claim and not is_claimed)


def serving_state(addresses: Sequence[Address], is_leaving: bool = False) -> ServingState:
    return "leaving" if is_leaving else "served" if addresses else "pending"
