"""What `doctor`, `status` and `explain` report from: the snapshot that a pass reads, and its plan."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property

from ..allocate.backends import node_choices, saved_members
from ..allocate.requests import published_pools
from ..kinds.alias import Alias
from ..kinds.firewall import Firewall
from ..kinds.guard import Guard
from ..kinds.host_override import HostOverride
from ..kinds.port_forward import PortForward, as_network
from ..kinds.source_nat import SourceNat
from ..kube.api import Api
from ..model.addresses import InterfaceAddress, Network, Port, in_order, parse_network
from ..model.cluster import Cluster, Node, Service, ServicePort, on_site
from ..model.errors import Failure, error_of
from ..model.frontend import GuardRole, ServicePlan
from ..model.notices import Notice
from ..model.ownership import is_target_list
from ..model.pf import Counters
from ..model.records import Address, Record, replace
from ..model.site import Site
from ..plan.nodes import damp
from ..plan.pf import not_loaded
from ..plan.report import Report, conclude
from ..plan.types import Outcome, Plan, Snapshot
from ..settings.table import Settings
from ..steps.in_force import InForce
from ..steps.read import read_and_plan
from ..steps.variables import Variables


class Observation(Record):
    settings: Settings
    cluster: Cluster
    firewall: Firewall
    plan: Plan

    @cached_property
    def planned(self) -> dict[str, ServicePlan]:
        return {planned.key: planned for planned in self.plan.services}

    @cached_property
    def reports(self) -> dict[str, Report]:
        """What each Service would be told if the firewall took every change, and pf loaded nothing that it lacks."""
        unloaded = set(self.firewall.pf.unloaded or ())
        lacking = (forward for forward in self.firewall.of(PortForward) if forward.uuid in unloaded)
        outcome = Outcome(notices=tuple(not_loaded(lacking, self.cluster.state.pf.load_error)))
        return {report.current.key: report for report in conclude(self.settings, self.plan, outcome)}

    @cached_property
    def notices(self) -> tuple[Notice, ...]:
        """All Warnings. What this key cannot read is said once, and not for each Service.

        So is a fault that closes both a Service's own address and its published one.
        """
        of_services = (
            notice if notice.is_about_key else replace(notice, service=key, is_about_publishing=False)
            for key, report in self.reports.items()
            for notice in report.notices
        )
        return tuple(dict.fromkeys((*self.plan.notices, *of_services)))

    @property
    def has_pending_apply(self) -> bool:
        """Whether the firewall may run other rules than those that it shows."""
        of_the_filter = (kind for kind in self.plan.kinds if kind.phase != "extras" or kind is SourceNat)
        return self.cluster.unapplied == "yes" and any(kind.kind in self.plan.applies.pending for kind in of_the_filter)

    @cached_property
    def services(self) -> dict[str, Service]:
        return {service.key: service for service in self.cluster.services}

    @cached_property
    def forwards(self) -> dict[str, list[PortForward]]:
        """By Service."""
        grouped = defaultdict(list)
        for forward in self.firewall.of(PortForward):
            grouped[forward.service].append(forward)
        for forwards in grouped.values():
            forwards.sort(key=lambda forward: (forward.frontend_name, str(forward.destination), forward.port))
        return grouped

    @cached_property
    def overrides(self) -> dict[str, list[HostOverride]]:
        """By Service, without those that were disabled or edited."""
        grouped = defaultdict(list)
        for override in sorted(self.firewall.of(HostOverride), key=str):
            if not override.altered:
                grouped[override.service].append(override)
        return grouped

    @cached_property
    def node_at(self) -> dict[Address, Node]:
        return {address: node for node in damp(self.cluster, self.firewall).nodes for address in node.addresses}

    def is_unpublished(self, service: Service) -> bool:
        """Whether a pass would leave it without a published address that it asks for, even by a misspelt annotation."""
        if not service.publishing or service.asks_only_for_names:
            return False
        pools = published_pools(service)
        return not pools or not all(map(self.planned[service.key].addresses, pools))

    def is_open(self, forward: PortForward) -> bool:
        """pf decides, since what is saved may not be applied. An edited rule cannot be recognised in pf."""
        if forward.uuid in self.firewall.pf.counters and not forward.altered:
            return self.firewall.pf.counters[forward.uuid] is not None
        return not forward.disabled

    def counted(self, forwards: Iterable[PortForward]) -> Counters | None:
        found = [counters for forward in forwards if (counters := self.firewall.pf.counters.get(forward.uuid))]
        return sum(found, Counters()) if found else None

    def address_of(self, forward: PortForward) -> Address | None:
        if not isinstance(destination := forward.destination, InterfaceAddress):
            return destination
        return self.firewall.site[destination.interface].address(destination.version)

    def targets(self, forward: PortForward) -> tuple[Address, ...]:
        """Where the firewall sends its traffic now."""
        if (name := forward.backends) not in self._targets:
            members = saved_members(self.firewall, name) or _networks([name])
            if name in self.firewall.tables:
                members = _networks(self.firewall.tables[name])
            self._targets[name] = tuple(member.network_address for member in members)
        return self._targets[name]

    def targets_of(self, service: Service) -> set[Address]:
        return {target for forward in self.forwards[service.key] for target in self.targets(forward)}

    def networks_in(self, name: str) -> tuple[Network, ...]:
        """The members of the administrator's aliases are not known."""
        found = self.firewall.find(Alias, name)
        return found.members if found else _networks([name])

    def entries_of(self, *names: str) -> tuple[str, ...]:
        """The ranges and the administrator's aliases that these lists of clients stand for."""
        entries: list[str] = []
        for name in names:
            found = self.firewall.find(Alias, name)
            entries += (*map(str, found.members), *found.aliases) if found else [*map(str, _networks([name]))] or [name]
        return tuple(entries)

    def sources(self, forward: PortForward) -> tuple[str, ...] | None:
        """Who may connect, unless a guard keeps them out. None: anyone."""
        return self.entries_of(forward.sources) if forward.sources else None

    def guarded(self, forward: PortForward, role: GuardRole) -> tuple[str, ...]:
        """The lists of the guards that come before all of this forward's traffic."""
        place, family = as_network(forward.destination), forward.destination.version if forward.destination else 0
        lists = {
            guard.listing
            for guard in self._guards.get((forward.service, role, family, forward.port), ())
            if (role == "others" or guard.destination == place) and guard.position < forward.position
            if set(forward.interfaces) <= set(guard.interfaces)
        }
        return tuple(sorted(lists))

    def limits(self, forward: PortForward) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """The lists of those whom it keeps out, and of those outside which it lets nobody in."""
        return self.guarded(forward, "denied"), self.guarded(forward, "ceiling")

    def service_port(self, forward: PortForward) -> ServicePort | None:
        """The one that its first port leads to."""
        key = forward.service, is_target_list(forward.backends), forward.node_port, forward.port.protocol
        return self._service_ports.get(key)

    def mapped_to(self, forward: PortForward) -> Port | None:
        """The Service's own ports, if they have other numbers."""
        own = self.service_port(forward)
        return forward.port_from(own.number) if own and own.number != forward.port.number else None

    def is_to_host(self, forward: PortForward) -> bool:
        """Whether it reaches ports of the node itself."""
        service = self.services.get(forward.service)
        keeps_port = forward.node_port == forward.port.number and not is_target_list(forward.backends)
        return bool(service and keeps_port and any(map(forward.port.shared_with, service.host_ports)))

    def nodes_for(self, service: Service, family: int, port_name: str | None = None) -> frozenset[str]:
        """Those that a pass chooses among."""
        choices = node_choices(self.cluster, service, service.endpoints(family, port_name))
        return frozenset(name for names in choices for name in names)

    @cached_property
    def _guards(self) -> dict[tuple[str, GuardRole, int, Port], list[Guard]]:
        grouped = defaultdict(list)
        for guard in self.firewall.of(Guard):
            if not guard.altered:
                grouped[guard.service, guard.role, guard.family, guard.port].append(guard)
        return grouped

    @cached_property
    def _service_ports(self) -> dict[tuple[str, bool, int | None, str], ServicePort]:
        """By their number at another load balancer, and by their node port."""
        return {
            (service.key, is_own_number, port.number if is_own_number else port.node_port, port.protocol): port
            for service in self.cluster.services
            for port in service.ports
            for is_own_number in (True, False)
        }

    @cached_property
    def _targets(self) -> dict[str, tuple[Address, ...]]:
        return {}


def _networks(entries: Iterable[str]) -> tuple[Network, ...]:
    return in_order(filter(None, map(parse_network, entries)))


def homes_of(nodes: Iterable[Node], site: Site) -> list[str]:
    """The interfaces by which the nodes get their traffic."""
    homes = (site.way_to(address) for node in on_site(tuple(nodes), site) for address in node.addresses)
    return sorted({home.identifier for home in homes if home})


def is_well(node: Node) -> bool:
    """A node that only waits because it has flapped can serve the traffic that it gets."""
    return node.eligible or (node.is_last_resort and node.health == "alive")


def observe(settings: Settings, variables: Variables) -> Observation:
    """Nothing is written, and no lock is taken. Raise PassError if no plan can be made."""
    with Api(settings) as api:
        settings = InForce(api, settings).judged()
    snapshot, plan = read_and_plan(settings, variables, afresh=True)
    return observation_of(snapshot, plan)


def observation_of(snapshot: Snapshot, plan: Plan) -> Observation:
    if plan.failure:
        raise error_of(plan.failure)
    return Observation(snapshot.settings, *both_sides(snapshot), plan)


def both_sides(snapshot: Snapshot) -> tuple[Cluster, Firewall]:
    if snapshot.cluster and snapshot.firewall:
        return snapshot.cluster, snapshot.firewall
    raise error_of(snapshot.failure or Failure("cluster", "The snapshot is incomplete."))
