"""Which nodes a Service's traffic goes to, and the lists of nodes and sources that its forwards name."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import count

from ..model.addresses import Network, in_order, network_of_one
from ..model.cluster import Node, Service
from ..model.events import Event
from ..model.exposure import AddressList
from ..model.ownership import Owner
from ..resources.alias import Alias
from ..resources.firewall import Firewall


@dataclass(frozen=True)
class Backends:
    nodes: AddressList | None  # None: no node has an address of this family
    event: Event | None = None


class AddressLists:
    def __init__(self, owner: Owner, nodes: Iterable[Node], firewall: Firewall) -> None:
        self._owner = owner
        self._stored = {alias.name: alias for alias in firewall.of(Alias)}
        self._taken = set(firewall.foreign_alias_names)
        self._all: dict[int, dict[str, Network]] = {4: {}, 6: {}}
        self._eligible: dict[int, dict[str, Network]] = {4: {}, 6: {}}
        for node in nodes:
            for address in node.addresses:
                self._all[address.version][node.name] = network_of_one(address)
                if node.eligible:
                    self._eligible[address.version][node.name] = network_of_one(address)
        self._shared = {
            family: self._backends("", family, eligible.values(), "No node is Ready and eligible")
            for family, eligible in self._eligible.items()
        }

    def has_nodes(self, family: int) -> bool:
        return bool(self._all[family])

    def backends(self, service: Service, family: int) -> Backends:
        if not service.local:
            return self._shared[family]
        eligible = self._eligible[family]
        ready, draining = (
            [eligible[name] for name in names if name in eligible]
            for names in (service.ready_nodes, service.draining_nodes)
        )
        return self._backends(service.key, family, ready or draining, "No eligible node has a ready endpoint")

    def sources(self, service: Service, family: int, ranges: Iterable[Network]) -> AddressList:
        name = self._name("sources", family, service.key)
        return AddressList(name, "networks", in_order(ranges), service.key)

    def _backends(self, service: str, family: int, candidates: Iterable[Network], why_none: str) -> Backends:
        """A list is never empty: a control plane that has lost sight of its nodes must not stop their traffic."""
        name, members, event = self._name("nodes", family, service), list(candidates), None
        if not members:
            stored = self._stored[name].members if name in self._stored else ()
            members = [member for member in stored if member.version == family and member.num_addresses == 1]
            members = members or list((self._eligible[family] or self._all[family]).values())
            event = Event(
                "NoBackends", f"{why_none}, so IPv{family} traffic goes to the last known nodes. Check nodes and pods."
            )
        if not members:
            fix = "Check the nodes' addresses and the node selector."
            return Backends(None, Event("NoBackends", f"No node has an IPv{family} InternalIP to forward to. {fix}"))
        return Backends(AddressList(name, "addresses", in_order(members), service), event)

    def _name(self, purpose: str, family: int, service: str) -> str:
        """An alias that has lost our mark is no longer ours to write or to trust, so step aside."""
        name = self._owner.alias_name(purpose, family, service)
        return next(free for n in count(1) if (free := name if n == 1 else f"{name}_{n}") not in self._taken)
