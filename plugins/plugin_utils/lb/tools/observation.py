"""What `status` and `explain` look at: both sides as they are, and what a pass would make of them.

Read what `status` and `explain` need. Nothing is written, and no lock is taken.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from functools import cached_property

from msgspec import field

from ..allocate.backends import saved_members
from ..allocate.requests import published_pools
from ..kinds.alias import Alias
from ..kinds.endpoint import Row
from ..kinds.firewall import Firewall, Resource
from ..kinds.host_override import HostOverride
from ..kinds.port_forward import PortForward
from ..kube.api import Api
from ..model.addresses import InterfaceAddress, Network, in_order, parse_network
from ..model.cluster import EXCLUDED, Cluster, Node, Service
from ..model.errors import Failure, PassError
from ..model.frontend import ServicePlan
from ..model.notices import Notice, by_service
from ..model.pf import Counters
from ..model.records import Address, Record, replace
from ..opnsense.client import Client
from ..opnsense.deadline import Deadline
from ..opnsense.pf import counters_of, read_loaded_rules
from ..opnsense.read import read_interfaces, read_resolver_fault, read_unloaded
from ..plan.nodes import damp
from ..plan.pf import not_loaded
from ..plan.plan import plan_pass
from ..plan.report import Report, conclude
from ..plan.types import SYNC, Outcome, Plan, Snapshot
from ..settings.table import Settings
from ..steps.credentials import find_access
from ..steps.read import read
from ..steps.variables import Variables
from .doctor_privileges import review_table_sizes


class Observation(Record):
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
        return plan_pass(Snapshot(self.settings, self.cluster, self.firewall))

    @cached_property
    def planned(self) -> dict[str, ServicePlan]:
        return {each.current.key: each for each in self.plan.services}

    @cached_property
    def reports(self) -> dict[str, Report]:
        """What each Service would be told if the firewall took every change."""
        reports = {each.current.key: each for each in conclude(self.settings, self.plan, Outcome())}
        # A plan keeps quiet about these until an apply has failed to load them.
        lacking = (each for each in self.firewall.of(PortForward) if not each.disabled and not self.is_open(each))
        for key, notices in by_service(not_loaded(lacking, self.cluster.state.pf.load_error)).items():
            if key in reports:
                reports[key] = replace(reports[key], notices=tuple(dict.fromkeys((*reports[key].notices, *notices))))
        return reports

    @property
    def has_pending_apply(self) -> bool:
        """Whether the firewall may run other rules than those that it shows."""
        return self.cluster.unapplied == "yes" and bool(self.plan.applies.pending - {SYNC, HostOverride.kind})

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
            forwards.sort(key=lambda each: (each.frontend_name, str(each.destination), each.port))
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
        return not pools or not all(map(self.planned[service.key].addresses, pools))

    def is_about_unread_kind(self, event: Notice) -> bool:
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
        if not isinstance(destination := forward.destination, InterfaceAddress):
            return destination
        own = self.firewall.interface(destination.interface).primary
        return next((each for each in own if each.version == destination.version), None)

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

    def home_of(self, target: Address) -> str:
        """The interface on whose subnet it is, if any."""
        subnets = (
            (net, name) for name, each in self.firewall.overview.items() for net in each.subnets if target in net
        )
        return max(((net.prefixlen, name) for net, name in subnets), default=(0, ""))[1]

    def has_neighbours(self, service: Service) -> bool:
        """Whether a client could be on the same subnet of the firewall as a backend."""
        return any(self.home_of(target) for forward in self.forwards[service.key] for target in self.targets(forward))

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
    return node.why_not == EXCLUDED


def observe(settings: Settings, variables: Variables, check_loading: bool) -> Observation | Failure:
    """With `check_loading`, also ask whether each virtual IP is up, each table is filled and Unbound runs."""
    try:
        with ExitStack() as stack:
            with Api(settings) as api:
                access = find_access(settings, variables, api)
            client = stack.enter_context(closing(Client(access, Deadline(settings.lock_seconds / 2))))
            # Both are slow on a firewall, so they are read beside the snapshot, which then needs no loaded rules.
            pool = stack.enter_context(ThreadPoolExecutor(2))
            interfaces = pool.submit(read_interfaces, client)
            rules = pool.submit(read_loaded_rules, client) if settings.verify else None
            snapshot = read(replace(settings, verify=False), variables, lambda snapshot: snapshot)
            if not (snapshot.cluster and snapshot.firewall):
                return snapshot.failure or Failure("cluster", "The snapshot is incomplete.")
            firewall = replace(snapshot.firewall, interfaces=snapshot.firewall.interfaces or interfaces.result())
            seen = Observation(settings, snapshot.cluster, firewall)
            if rules:
                seen = _with_loaded_rules(seen, rules.result)
            if check_loading:
                client.deadline = Deadline(settings.lock_seconds / 2)
                seen = _with_loading(seen, client)
    except PassError as error:
        return error.failure
    return seen.plan.failure or seen


def _with_loaded_rules(seen: Observation, read: Callable[[], Row]) -> Observation:
    """They need a privilege of their own, and without it the saved rules still say most."""
    firewall, forwards = seen.firewall, seen.firewall.of(PortForward)
    try:
        seen = replace(seen, counters=counters_of(forwards, read()))
    except PassError as error:
        return replace(seen, firewall=replace(firewall, pf=replace(firewall.pf, rules_error=str(error))))
    unloaded = tuple(sorted(each.uuid for each in forwards if not each.disabled and not seen.is_open(each)))
    return replace(seen, firewall=replace(firewall, pf=replace(firewall.pf, unloaded=unloaded)))


def _with_loading(seen: Observation, client: Client) -> Observation:
    return replace(
        seen,
        unloaded=read_unloaded(client, seen.firewall),
        resolver_fault=read_resolver_fault(client) if seen.firewall.of(HostOverride) else "",
        foreign_faults=tuple(each.message for each in review_table_sizes(client)),
    )
