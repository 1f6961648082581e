"""What `status` and `explain` look at: both sides as they are, and what a pass would make of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from ..config.settings import Settings
from ..ipam.live_lists import members_in_force
from ..model.addresses import Address, InterfaceAddress, Network
from ..model.cluster import Cluster, Node, Service
from ..planning.plan import Plan, Snapshot, make_plan
from ..planning.status import Claimed, Report, Written, conclude
from ..resources.alias import Alias
from ..resources.firewall import Firewall
from ..resources.port_forward import PortForward
from ..resources.resource import Resource


@dataclass(frozen=True)
class Counters:
    """pf's, since the filter was last loaded."""

    packets: int = 0
    bytes: int = 0
    states: int = 0

    def __add__(self, other: Counters) -> Counters:
        return Counters(self.packets + other.packets, self.bytes + other.bytes, self.states + other.states)


@dataclass(frozen=True)
class Observation:
    settings: Settings
    cluster: Cluster
    firewall: Firewall
    counters: Mapping[str, Counters] = field(default_factory=dict)  # by a forward's uuid, where pf was asked
    unloaded: Mapping[Resource, str] = field(default_factory=dict)  # saved, and not in force; with the cause
    foreign_faults: tuple[str, ...] = ()

    @cached_property
    def plan(self) -> Plan:
        return make_plan(self.settings, Snapshot(self.cluster, self.firewall))

    @cached_property
    def reports(self) -> dict[str, Report]:
        """What each Service would be told if the firewall took every change."""
        return {each.current.key: each for each in conclude(self.settings, self.plan, Claimed(), Written())}

    @cached_property
    def services(self) -> dict[str, Service]:
        return {each.key: each for each in self.cluster.services}

    @cached_property
    def forwards(self) -> dict[str, list[PortForward]]:
        """By Service."""
        by_service = defaultdict(list)
        for forward in sorted(self.firewall.of(PortForward), key=lambda each: (str(each.frontend), each.port)):
            by_service[forward.service].append(forward)
        return by_service

    @cached_property
    def node_at(self) -> dict[Address, Node]:
        return {address: node for node in self.cluster.nodes for address in node.addresses}

    def address_of(self, forward: PortForward) -> Address | None:
        if not isinstance(frontend := forward.frontend, InterfaceAddress):
            return frontend
        own = self.firewall.interface(frontend.interface).primary
        return next((each for each in own if each.version == frontend.version), None)

    def members(self, alias: str) -> tuple[Network, ...] | None:
        """None if no list of ours has that name."""
        found = self.firewall.find(Alias, alias)
        return found.members if found else None

    def targets(self, forward: PortForward) -> list[Address]:
        """Where the firewall sends its traffic now."""
        return [each.network_address for each in members_in_force(self.firewall, forward.backends)]

    def sources(self, forward: PortForward) -> tuple[str, ...] | None:
        """Who may connect. None: anyone."""
        if not forward.sources:
            return None
        members = self.members(forward.sources)
        return (forward.sources,) if members is None else tuple(map(str, members))
