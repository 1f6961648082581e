"""Which of pf's states have to go. A state is ours only if its address, port, backend and node port all are."""

from __future__ import annotations

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from functools import cache, partial
from itertools import pairwise
from typing import NamedTuple

from ..allocate.backends import members_in_force, saved_members
from ..kinds.alias import Alias
from ..kinds.firewall import Firewall, ForeignRule
from ..kinds.guard import Guard
from ..kinds.port_forward import PortForward, as_network
from ..model.addresses import EVERYWHERE, AddressSet, InterfaceAddress, Port, covered
from ..model.cluster import Cluster
from ..model.errors import listed
from ..model.notices import Notice
from ..model.ownership import is_target_list
from ..model.parsing import is_alias
from ..model.pf import FlowFilter, PfState, StaleFlows, lane_of
from ..model.records import Address, replace
from ..model.state_format import known_digests
from ..settings.pool_forms import Sources
from ..settings.table import Settings

SLOW_SEARCH = "The firewall's states take too long to search or delete. Later passes go on."
_SEARCHES_AN_ADDRESS = 3


class FlowWork(NamedTuple):
    state: PfState
    filters: tuple[FlowFilter, ...] = ()
    must_remember: bool = False
    has_new_stops: bool = False


def plan_flows(
    settings: Settings, cluster: Cluster, firewall: Firewall, planned: Firewall, notices: list[Notice]
) -> FlowWork:
    stored = cluster.state.pf
    # A key without the privilege only keeps the record of one that has it.
    is_denied = firewall.does_without("clear_states", settings)
    if not settings.clear_states or not settings.has_firewall or (is_denied and not stored.nodes):
        return FlowWork(PfState())
    review = _Review(settings, cluster, firewall, planned)
    found = (*review.new_stale_flows(), *review.untranslated_flows())
    new = [part for stale in found for part in review.apart_from_foreign(stale)]
    new.sort(key=lambda stale: (stale.is_untranslated, stale.service, stale.key))  # The order is stored.
    earlier = [part for stale in stored.stale_flows for part in review.parts(stale)]
    filters = list(filter(None, map(review.flow_filter, merged([*earlier, *new]))))
    left = tuple(flow_filter.stale for flow_filter in filters)
    if is_denied:
        filters = []
    elif cluster.now < stored.clear_after:
        fresh = {stale.key for stale in new}
        notices += states_left([stale for stale in left if stale.key not in fresh], SLOW_SEARCH)
        filters = [flow_filter for flow_filter in filters if flow_filter.stale.key in fresh]
    clear_after, gone = stored.clear_after if left else 0, stored.nodes - living_nodes(cluster)
    return FlowWork(
        PfState(nodes=living_nodes(cluster), stale_flows=left, clear_after=clear_after, stopped=review.stopped),
        tuple(filters),
        # The others follow from the remembered nodes, until the pass has ended.
        must_remember=any(stale.is_narrowed or stale.backends - gone for stale in new),
        has_new_stops=bool(review.new_stops),
    )


def living_nodes(cluster: Cluster) -> AddressSet:
    dead = (address for node in cluster.nodes if node.health == "dead" for address in node.addresses)
    return cluster.node_addresses - AddressSet.of(dead)


class _Review:
    """Compares the forwards as they are with those that the plan leaves."""

    def __init__(self, settings: Settings, cluster: Cluster, firewall: Firewall, planned: Firewall) -> None:
        self._settings, self._firewall, self._memory = settings, firewall, cluster.state.pf
        self._living, self._nodes, self._after = living_nodes(cluster), cluster.node_addresses, planned
        self._had = cache(lambda name: _listed(name, AddressSet.of(members_in_force(firewall, name))))
        self._has = cache(lambda name: _listed(name, AddressSet.of(saved_members(planned, name))))
        self._let_in, self._lets_in = (
            cache(partial(_sources, firewall=firewall)),
            cache(partial(_sources, firewall=planned)),
        )
        enabled = (forward for forward in planned.of(PortForward) if not forward.disabled)
        self._lanes: dict[Hashable, list[PortForward]] = defaultdict(list)
        for forward in sorted(enabled, key=lambda forward: forward.port):
            if own := self._stale_flows(forward):
                self._lanes[lane_of(own)].append(forward)
        self._guards_before, self._guards_after = _source_guards(firewall), _source_guards(planned)
        self.stopped = tuple(sorted({forward.digest for forward in planned.of(PortForward) if forward.disabled}))
        # With no record to go by, every old stop would pass for a new one.
        is_first = settings.comparison and settings.comparison.record == "absent"
        known = (
            {*self.stopped}
            if cluster.state.forbidden or is_first
            else known_digests(self._memory.stopped, self.stopped)
        )
        stops = (
            forward for forward in firewall.of(PortForward) if forward.disabled and settings.serves(forward.service)
        )
        self.new_stops = {forward.uuid for forward in stops if forward.digest not in known}

    def new_stale_flows(self) -> Iterator[StaleFlows]:
        gone = self._memory.nodes - self._living

        @cache
        def lost(had: str, has: str, family: int, protocol: str) -> AddressSet:
            former_nodes = AddressSet() if is_target_list(had) else gone.family(family)
            return AddressSet.of([self._had(had), former_nodes]) - self._keeping(has, protocol)

        for old in self._firewall.of(PortForward):
            if not self._settings.serves(old.service) or not (own := self._stale_flows(old)):
                continue
            if old.disabled and old.uuid not in self.new_stops:
                continue
            for part in self.parts(own):
                new = self._successor(part)
                backends = lost(old.backends, new.backends if new else "", own.address.version, own.port.protocol)
                is_narrowed = not new or self._narrows(old, new)
                if backends or is_narrowed:
                    yield replace(part, backends=backends, is_narrowed=is_narrowed)

    def parts(self, stale: StaleFlows) -> list[StaleFlows]:
        """Cut where the planned forwards begin and end, so that each part has one of them or none."""
        if not stale.port.last:
            return [stale]
        lane = self._lanes[lane_of(stale)]
        first, last = (bisect_right(lane, number, key=_first_port) for number in (stale.port.number, stale.port.end))
        return _cut(stale, (new.port for new in lane[max(0, first - 1) : last]))

    def apart_from_foreign(self, stale: StaleFlows) -> list[StaleFlows]:
        """Someone else's rule may have some ports within a range of ours."""
        ranges = (ports for rule in self._foreign_rules(stale) for ports in rule.ports) if stale.port.last else ()
        return _cut(stale, (port for ports in ranges for port in ports.as_ports()))

    def _successor(self, part: StaleFlows) -> PortForward | None:
        lane = self._lanes[lane_of(part)]
        index = bisect_right(lane, part.port.number, key=_first_port)
        return lane[index - 1] if index and lane[index - 1].port.covers(part.port) else None

    def _narrows(self, old: PortForward, new: PortForward) -> bool:
        def loses(had: str, has: str) -> bool:
            return not self._let_in(had).is_within(self._lets_in(has), (4, 6))

        before, after = self._guards_before[_place(old)], self._guards_after[_place(new)]
        has_new_guard = bool(after - before) or any(role == "ceiling" and loses(name, name) for role, name in after)
        return has_new_guard or loses(old.sources, new.sources)

    def _keeping(self, backends: str, protocol: str) -> AddressSet:
        """Where a forward's connections may go on.

        Deleting a TCP state sends no reset, so it helps no client of a dead node. A UDP flow never ends by itself, and
        a node that has left a Service's own list has no pod for it.
        """
        is_own_list = (alias := self._after.find(Alias, backends)) and alias.service
        others = self._nodes if protocol != "udp" else AddressSet() if is_own_list else self._living
        return AddressSet.of([others, self._has(backends)])

    def untranslated_flows(self) -> Iterator[StaleFlows]:
        """pf consults a state before any forward, so a UDP client that began too early would never be answered."""
        for new in self._after.of(PortForward):
            if new.port.protocol != "udp" or new.disabled or not self._settings.serves(new.service):
                continue
            old = self._firewall.find(PortForward, new.identity)
            is_known = old and not old.disabled and set(new.interfaces) <= set(old.interfaces)
            if old and is_known and not self._widens(old, new):
                continue
            if own := self._stale_flows(new):
                yield replace(own, node_port=new.port.number, backends=AddressSet.of([own.address]))

    def _widens(self, old: PortForward, new: PortForward) -> bool:
        is_within = self._lets_in(new.sources).is_within(self._let_in(old.sources), (4, 6))
        return not is_within or bool(self._guards_before[_place(old)] - self._guards_after[_place(new)])

    def flow_filter(self, stale: StaleFlows) -> FlowFilter | None:
        """Judged by how things are now, since a node may have come back, or a forward. None: nothing has to go."""
        forward = self._successor(stale)
        backends = forward.backends if forward else ""
        kept = self._keeping(backends, stale.port.protocol)
        admitted = self._lets_in(forward.sources) if forward else Sources()
        sources = AddressSet() if not forward else EVERYWHERE if admitted.aliases else admitted.addresses or EVERYWHERE
        guards = sorted(self._guards_after[_place(forward)]) if forward else []
        within = [name for role, name in guards if role == "ceiling"] + (
            [forward.sources] if forward and admitted.aliases else []
        )
        outside = [name for role, name in guards if role == "denied"]
        alike = (rule for rule in self._foreign_rules(stale) if rule.target_port in (0, stale.node_port))
        foreign = AddressSet.of(rule.targets for rule in alike)  # Their connections look the same as ours.
        flow_filter = FlowFilter(stale, stale.backends - kept - foreign)
        if stale.is_narrowed and (sources != EVERYWHERE or within or outside):
            reached = AddressSet.of([self._nodes.family(stale.address.version), self._has(backends)])
            return replace(
                flow_filter, backends=reached - foreign, sources=sources, within=tuple(within), outside=tuple(outside)
            )
        if forward and forward.backends in self._firewall.tables:
            flow_filter = replace(flow_filter, after_table=forward.backends)
        return flow_filter if flow_filter.lost else None

    def _foreign_rules(self, stale: StaleFlows) -> Iterator[ForeignRule]:
        """Those that may have some of the same traffic."""
        for rule in self._firewall.foreign_rules:
            if not rule.disabled and covered(stale.port, rule.ports):
                is_broad = rule.anywhere or rule.negated or rule.own_address_of or rule.subnet_of
                if is_broad or stale.address in rule.addresses:
                    yield rule

    def _stale_flows(self, forward: PortForward) -> StaleFlows | None:
        address = forward.destination
        if isinstance(address, InterfaceAddress):
            address = self._firewall.fresh_site[address.interface].address(address.version)
        return StaleFlows(forward.service, address, forward.port, forward.node_port) if address else None


def _first_port(forward: PortForward) -> int:
    return forward.port.number


def _cut(stale: StaleFlows, ports: Iterable[Port]) -> list[StaleFlows]:
    """In parts that end where any of these begins or ends."""
    shared = filter(None, map(stale.port.shared_with, ports))
    cuts = sorted({cut for port in (stale.port, *shared) for cut in (port.number, port.end + 1)})
    return [stale.on(Port.between(first, after - 1, stale.port.protocol)) for first, after in pairwise(cuts)]


def _sources(name: str, firewall: Firewall) -> Sources:
    """A rule names our list, an alias of the administrator's, an address, or nothing for anyone."""
    if ours := firewall.find(Alias, name):
        return Sources(AddressSet.of(ours.members), ours.aliases)
    return Sources(AddressSet.parse([name]), (name,) if is_alias(name) else ())


def _place(forward: PortForward) -> Hashable:
    return forward.service, as_network(forward.destination), forward.destination and forward.destination.version


def _source_guards(firewall: Firewall) -> dict[Hashable, set[tuple[str, str]]]:
    """Their roles and lists, by the `_place` of their forwards."""
    found: dict[Hashable, set[tuple[str, str]]] = defaultdict(set)
    for guard in firewall.of(Guard):
        if not guard.altered:
            found[guard.service, guard.destination, guard.family].add((guard.role, guard.listing))
    return found


def merged(stale_flows: Sequence[StaleFlows]) -> list[StaleFlows]:
    """One for each forward, in the order in which they first come."""
    found: dict[str, StaleFlows] = {}
    for stale in stale_flows:
        if known := found.get(stale.key):
            backends = AddressSet.of([known.backends, stale.backends])
            stale = replace(stale, backends=backends, is_narrowed=known.is_narrowed or stale.is_narrowed)
        found[stale.key] = stale
    return list(found.values())


def searches(flow_filters: Sequence[FlowFilter]) -> dict[tuple[Address, int], list[FlowFilter]]:
    """Few searches that find all their states, since each reads the whole table: an address, and a port or 0."""
    found: dict[tuple[Address, int], list[FlowFilter]] = {}
    narrowed = [flows for flows in flow_filters if flows.stale.is_narrowed or flows.stale.is_untranslated]
    for flow_filter in flow_filters:
        if not (flow_filter.stale.is_narrowed or flow_filter.stale.is_untranslated):
            for backend in flow_filter.lost.ascending():
                found.setdefault((backend, 0), []).append(flow_filter)
    on_address = Counter(flow_filter.stale.address for flow_filter in narrowed)
    for flow_filter in narrowed:
        own = flow_filter.stale
        port = own.node_port if on_address[own.address] <= _SEARCHES_AN_ADDRESS and not own.port.last else 0
        found.setdefault((own.address, port), []).append(flow_filter)
    return found


def states_left(stale_flows: Sequence[StaleFlows], why: str) -> Iterator[Notice]:
    by_service: dict[str, list[str]] = {}
    for stale in stale_flows:
        only = "" if stale.is_narrowed or stale.is_untranslated else f" to {stale.backends}"
        by_service.setdefault(stale.service, []).append(f"through {stale.port} at {stale.address}{only}")
    for service, left in by_service.items():
        message = f"pf may still hold connections that should have ended: {listed(sorted(left), most=3)}. {why}"
        yield Notice("StatesLeft", message, service)


def _listed(name: str, members: AddressSet) -> AddressSet:
    """A forward names an alias, or one address."""
    return members or AddressSet.parse([name])
