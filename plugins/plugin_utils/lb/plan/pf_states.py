"""Which of pf's states have to go. A state is ours only if its address, port, backend and node port all are."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from ..allocate.backends import members_in_force, saved_members
from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..model.addresses import EVERYWHERE, Address, AddressSet, InterfaceAddress
from ..model.cluster import Cluster
from ..model.errors import listed
from ..model.notices import Event
from ..model.ownership import is_target_list
from ..model.pf import Clearing, Sweep
from ..settings.table import Settings
from .pf import digest

SLOW_SEARCH = "The firewall's states take too long to search or delete. Later passes go on."
_SEARCHES_AN_ADDRESS = 3


def living_nodes(cluster: Cluster) -> AddressSet:
    dead = (address for node in cluster.nodes if node.health == "dead" for address in node.addresses)
    return cluster.node_addresses - AddressSet.of(dead)


class StateReview:
    """Compares the forwards as they are with those that the plan leaves."""

    def __init__(self, settings: Settings, cluster: Cluster, firewall: Firewall, planned: Firewall) -> None:
        self._settings, self._firewall, self._memory = settings, firewall, cluster.memory.pf
        self._living = living_nodes(cluster)
        self._had = cache(lambda name: _listed(name, AddressSet.of(members_in_force(firewall, name))))
        self._has = cache(lambda name: _listed(name, AddressSet.of(saved_members(planned, name))))
        enabled = (forward for forward in planned.of(PortForward) if not forward.disabled)
        self._planned = {own.key: forward for forward in enabled if (own := self._clearing(forward))}
        self.stopped = tuple(sorted({digest(forward) for forward in planned.of(PortForward) if forward.disabled}))
        # A runner with no memory would take each stop for a new one at every pass.
        known = {*self.stopped} if cluster.memory.forbidden else {*self._memory.stopped}
        stops = (
            forward for forward in firewall.of(PortForward) if forward.disabled and settings.serves(forward.service)
        )
        self.new_stops = {forward.uuid for forward in stops if digest(forward) not in known}

    def new_clearings(self) -> Iterator[Clearing]:
        gone = self._memory.nodes - self._living

        @cache
        def lost(had: str, has: str, family: int) -> AddressSet:
            former_nodes = AddressSet() if is_target_list(had) else gone.family(family)
            return AddressSet.of([self._had(had), former_nodes]) - self._living - self._has(has)

        for old in self._firewall.of(PortForward):
            if not self._settings.serves(old.service) or not (own := self._clearing(old)):
                continue
            if old.disabled and old.uuid not in self.new_stops:
                continue
            new = self._planned.get(own.key)
            backends = lost(old.backends, new.backends if new else "", own.address.version)
            is_narrowed = not new or bool(
                new.sources and (self._had(old.sources) if old.sources else EVERYWHERE) - self._has(new.sources)
            )
            if backends or is_narrowed:
                yield replace(own, backends=backends, is_narrowed=is_narrowed)

    def sweep(self, clearing: Clearing) -> Sweep | None:
        """Judged by how things are now, since a node may have come back, or a forward. None: nothing has to go."""
        forward = self._planned.get(clearing.key)
        kept = AddressSet.of(
            [self._living.family(clearing.address.version), self._has(forward.backends if forward else "")]
        )
        sources = AddressSet() if not forward else self._has(forward.sources) if forward.sources else EVERYWHERE
        foreign = self._foreign_backends(clearing)
        sweep = Sweep(clearing, clearing.backends - kept - foreign)
        if clearing.is_narrowed and sources != EVERYWHERE:
            return replace(sweep, backends=kept - foreign, sources=sources)
        if forward and forward.backends in self._firewall.tables:
            sweep = replace(sweep, after_table=forward.backends)
        return sweep if sweep.lost else None

    def _foreign_backends(self, clearing: Clearing) -> AddressSet:
        """Where someone else's rule may send connections that look the same."""
        return AddressSet.of(
            rule.targets
            for rule in self._firewall.foreign_rules
            if not rule.disabled
            and rule.target_port in (0, clearing.node_port)
            and any(clearing.port in each for each in rule.ports)
            and (
                rule.anywhere
                or rule.negated
                or rule.own_address_of
                or rule.subnet_of
                or clearing.address in rule.addresses
            )
        )

    def _clearing(self, forward: PortForward) -> Clearing | None:
        address = forward.frontend
        if isinstance(address, InterfaceAddress):
            family, own = address.version, self._firewall.interface(address.interface).primary
            address = next((each for each in own if each.version == family), None)
        return Clearing(forward.service, address, forward.port, forward.node_port) if address else None


def merged(clearings: Sequence[Clearing]) -> list[Clearing]:
    """One for each forward, in the order in which they first come."""
    found: dict[str, Clearing] = {}
    for each in clearings:
        if known := found.get(each.key):
            backends = AddressSet.of([known.backends, each.backends])
            each = replace(each, backends=backends, is_narrowed=known.is_narrowed or each.is_narrowed)
        found[each.key] = each
    return list(found.values())


def searches(sweeps: Sequence[Sweep]) -> dict[tuple[Address, int], list[Sweep]]:
    """Few searches that find all their states, since each reads the whole table: an address, and a port or 0."""
    found: dict[tuple[Address, int], list[Sweep]] = {}
    narrowed = [each for each in sweeps if each.clearing.is_narrowed]
    for sweep in sweeps:
        for backend in () if sweep.clearing.is_narrowed else sweep.lost.ascending():
            found.setdefault((backend, 0), []).append(sweep)
    on_address = Counter(each.clearing.address for each in narrowed)
    for sweep in narrowed:
        own = sweep.clearing
        port = own.node_port if on_address[own.address] <= _SEARCHES_AN_ADDRESS else 0
        found.setdefault((own.address, port), []).append(sweep)
    return found


def states_left(clearings: Sequence[Clearing], why: str) -> Iterator[tuple[str, Event]]:
    """By Service."""
    by_service: dict[str, list[str]] = {}
    for each in clearings:
        only = "" if each.is_narrowed else f" to {each.backends}"
        by_service.setdefault(each.service, []).append(f"through {each.port} at {each.address}{only}")
    for service, left in by_service.items():
        message = f"pf may still hold connections that should have ended: {listed(sorted(left), most=3)}. {why}"
        yield service, Event("StatesLeft", message)


def _listed(name: str, members: AddressSet) -> AddressSet:
    """A forward names an alias, or one address."""
    return members or AddressSet.parse([name])
