"""What `status` and `explain` look at: both sides as they are, and what a pass would make of them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

from ..config.settings import Settings
from ..ipam.live_lists import saved_members
from ..ipam.requests import published_pools
from ..model.addresses import Address, InterfaceAddress, Network, in_order, parse_network
from ..model.cluster import Cluster, Node, Service
from ..model.events import Event
from ..model.pf import Counters
from ..pf.loaded_rules import not_loaded
from ..pf.plan import with_pf
from ..planning.damping import damp
from ..planning.plan import SYNC, Plan, ServicePlan, Snapshot, make_plan
from ..planning.status import Claimed, Report, Written, conclude
from ..resources.alias import Alias
from ..resources.firewall import Firewall
from ..resources.host_override import HostOverride
from ..resources.port_forward import PortForward
from ..resources.resource import Resource


@dataclass(frozen=True)
class Observation:
    settings: Settings
    cluster: Cluster
    firewall: Firewall
    # By a forward's uuid, if pf was asked. None: pf does not have it.
    counters: Mapping[str, Counters | None] = field(default_factory=dict)
    # The rest is read only for `explain`.
    unloaded: Mapping[Resource, str] = field(default_factory=dict)  # saved, and not in force; with the cause
    resolver_fault: str = ""
    foreign_faults: tuple[str, ...] = ()

    @cached_property
    def plan(self) -> Plan:
        snapshot = Snapshot(self.cluster, self.firewall)
        return with_pf(make_plan(self.settings, snapshot), self.settings, snapshot)

    @cached_property
    def planned(self) -> dict[str, ServicePlan]:
        return {each.current.key: each for each in self.plan.services}

    @cached_property
    def reports(self) -> dict[str, Report]:
        """What each Service would be told if the firewall took every change."""
        reports = {each.current.key: each for each in conclude(self.settings, self.plan, Claimed(), Written())}
        # A plan keeps quiet about these until an apply has failed to load them.
        lacking = (each for each in self.firewall.of(PortForward) if not each.disabled and not self.is_open(each))
        for key, event in not_loaded(lacking, self.cluster.memory.pf.load_error):
            if key in reports:
                reports[key] = replace(reports[key], events=tuple(dict.fromkeys((*reports[key].events, event))))
        return reports

    @property
    def owes_an_apply(self) -> bool:
        """Whether the firewall may run other rules than those that it shows."""
        return self.cluster.unapplied == "yes" and bool(self.plan.owed - {SYNC, HostOverride.kind})

    @cached_property
    def services(self) -> dict[str, Service]:
        return {each.key: each for each in self.cluster.services}

    @cached_property
    def forwards(self) -> dict[str, list[PortForward]]:
        """By Service."""
        by_service = defaultdict(list)
        for forward in self.firewall.of(PortForward):
            by_service[forward.service].append(forward)
        for forwards in by_service.values():
            forwards.sort(key=lambda each: (each.frontend_name, str(each.frontend), each.port))
        return by_service

    @cached_property
    def overrides(self) -> dict[str, list[HostOverride]]:
        """By Service, without those that were disabled or edited."""
        by_service = defaultdict(list)
        for override in sorted(self.firewall.of(HostOverride), key=str):
            if not override.altered:
                by_service[override.service].append(override)
        return by_service

    @cached_property
    def node_at(self) -> dict[Address, Node]:
        return {address: node for node in damp(self.cluster, self.firewall).nodes for address in node.addresses}

    def is_unpublished(self, service: Service) -> bool:
        """Whether a pass would leave it without a published address that it asks for, even by a misspelt annotation."""
        if not service.publishing:
            return False
        pools = published_pools(service)
        return not pools or not all(map(self.planned[service.key].publication.addresses.get, pools))

    def is_about_unread_kind(self, event: Event) -> bool:
        """The runner's key may have a privilege that this one lacks, so such an Event may not hold for a pass."""
        return any(event.message.endswith(why) for why in self.firewall.unreadable_kinds.values())

    def is_open(self, forward: PortForward) -> bool:
        """pf has the last word, since what is saved may not have been applied. An edited rule cannot be found there."""
        if forward.uuid in self.counters and not forward.altered:
            return self.counters[forward.uuid] is not None
        return not forward.disabled

    def counted(self, forwards: Iterable[PortForward]) -> Counters | None:
        found = [counters for each in forwards if (counters := self.counters.get(each.uuid))]
        return sum(found, Counters()) if found else None

    def address_of(self, forward: PortForward) -> Address | None:
        if not isinstance(frontend := forward.frontend, InterfaceAddress):
            return frontend
        own = self.firewall.interface(frontend.interface).primary
        return next((each for each in own if each.version == frontend.version), None)

    def interfaces_of(self, forward: PortForward) -> list[str]:
        """Someone may have given it several, or none, which means all."""
        return list(filter(None, forward.interfaces)) or list(self.firewall.overview)

    def targets(self, forward: PortForward) -> tuple[Address, ...]:
        """Where the firewall sends its traffic now."""
        if (name := forward.backends) not in self._targets:
            members = saved_members(self.firewall, name) or _networks([name])
            if name in self.firewall.tables:
                members = _networks(self.firewall.tables[name])
            self._targets[name] = tuple(each.network_address for each in members)
        return self._targets[name]

    def source_networks(self, forward: PortForward) -> tuple[Network, ...] | None:
        """None if it names no sources, or something that is not ours, such as the administrator's alias."""
        found = self.firewall.find(Alias, forward.sources)
        return found.members if found else _networks([forward.sources]) or None

    def sources(self, forward: PortForward) -> tuple[str, ...] | None:
        """Who may connect. None: anyone."""
        if not forward.sources:
            return None
        networks = self.source_networks(forward)
        return (forward.sources,) if networks is None else tuple(map(str, networks))

    @cached_property
    def _targets(self) -> dict[str, tuple[Address, ...]]:
        return {}


def _networks(entries: Iterable[str]) -> tuple[Network, ...]:
    return in_order(filter(None, map(parse_network, entries)))


def is_well(node: Node) -> bool:
    """One that only waits because it has flapped can serve what it gets."""
    return node.eligible or (node.is_last_resort and node.health == "alive")


def is_left_out_on_purpose(node: Node) -> bool:
    return node.why_not.startswith("has the label")
