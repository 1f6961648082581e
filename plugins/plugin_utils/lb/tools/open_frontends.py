"""What the firewall has open now, and to whom. `status` shows that as rows, and `explain` as sentences.

It comes from the firewall's rules and not from the plan, so a rule that should be gone is there too.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence

from ..allocate.backends import saved_members
from ..kinds.alias import Alias
from ..kinds.firewall import Firewall
from ..kinds.guard import Guard
from ..kinds.port_forward import PortForward, as_network
from ..model.addresses import InterfaceAddress, Port, in_order, parse_network
from ..model.cluster import Service
from ..model.frontend import GuardRole
from ..model.ownership import is_target_list
from ..model.pf import Counters
from ..model.records import Address, Record


class Guarded(Record):
    """By role, the lists of the guards that come before all of a forward's traffic."""

    denied: tuple[str, ...]
    ceiling: tuple[str, ...]
    others: tuple[str, ...]


class OpenFrontend(Record):
    """Forwards of one Service that differ only in their ports."""

    firewall: Firewall
    forwards: tuple[PortForward, ...]
    twins: tuple[PortForward, ...]
    guarded: Guarded

    @property
    def first(self) -> PortForward:
        """It stands for them all."""
        return self.forwards[0]

    @property
    def address(self) -> Address | None:
        return address_of(self.firewall, self.first)

    @property
    def sources(self) -> tuple[str, ...] | None:
        """Who may connect, unless a guard keeps them out. None: anyone."""
        return entries_of(self.firewall, [self.first.sources]) if self.first.sources else None

    @property
    def within(self) -> tuple[str, ...]:
        return entries_of(self.firewall, self.guarded.ceiling)

    @property
    def denied(self) -> tuple[str, ...]:
        return entries_of(self.firewall, self.guarded.denied)

    @property
    def counters(self) -> Counters | None:
        found = [self.firewall.pf.counters.get(forward.uuid) for forward in (*self.forwards, *self.twins)]
        return sum(filter(None, found), Counters()) if any(found) else None


def open_frontends(firewall: Firewall, forwards: Sequence[PortForward]) -> list[OpenFrontend]:
    """`forwards` are one Service's. A twin that was widened by hand is a frontend of its own, so that it shows."""
    opened = [forward for forward in forwards if is_open(firewall, forward)]
    guarded = dict(_guarded(firewall, opened))
    main = {(forward.destination, forward.port): forward for forward in opened if not forward.is_twin}
    twins: dict[str, list[PortForward]] = defaultdict(list)  # by the uuid of their forward
    alone = []
    for forward in sorted(opened, key=lambda forward: forward.is_twin):
        partner = main.get((forward.destination, forward.port)) if forward.is_twin else None
        if partner and guarded[partner.uuid] == guarded[forward.uuid] and _is_no_wider(firewall, forward, partner):
            twins[partner.uuid].append(forward)
        else:
            alone.append(forward)
    groups: dict[Hashable, list[PortForward]] = defaultdict(list)
    for forward in alone:
        reach = forward.interfaces, *(twin.interfaces for twin in twins[forward.uuid])
        groups[forward.destination, reach, forward.sources, guarded[forward.uuid], forward.backends].append(forward)
    return [
        OpenFrontend(
            firewall,
            forwards=tuple(group),
            twins=tuple(twin for forward in group for twin in twins[forward.uuid]),
            guarded=guarded[group[0].uuid],
        )
        for group in groups.values()
    ]


def is_open(firewall: Firewall, forward: PortForward) -> bool:
    """pf decides, since what is saved may not be applied. An edited rule cannot be recognised in pf."""
    if forward.uuid in firewall.pf.counters and not forward.altered:
        return firewall.pf.counters[forward.uuid] is not None
    return not forward.disabled


def address_of(firewall: Firewall, forward: PortForward) -> Address | None:
    if not isinstance(destination := forward.destination, InterfaceAddress):
        return destination
    return firewall.site[destination.interface].address(destination.version)


def targets_of(firewall: Firewall, backends: str) -> tuple[Address, ...]:
    """Where the firewall sends traffic for this list now. Someone may have put an address in the list's place."""
    if backends in firewall.tables or not (members := saved_members(firewall, backends)):
        members = in_order(filter(None, map(parse_network, firewall.tables.get(backends, [backends]))))
    return tuple(member.network_address for member in members)


def entries_of(firewall: Firewall, lists: Iterable[str]) -> tuple[str, ...]:
    """The ranges and the administrator's aliases that these lists stand for."""
    entries: list[str] = []
    for name in lists:
        ours = firewall.find(Alias, name)
        entries += (*map(str, ours.members), *ours.aliases) if ours else [str(parse_network(name) or name)]
    return tuple(entries)


def is_to_host(forward: PortForward, service: Service) -> bool:
    """Whether the forward reaches ports of the node itself."""
    keeps_port = forward.node_port == forward.port.number and not is_target_list(forward.backends)
    return keeps_port and any(map(forward.port.shared_with, service.host_ports))


def _is_no_wider(firewall: Firewall, twin: PortForward, forward: PortForward) -> bool:
    is_inside = not any(map(firewall.site.is_outside, twin.interfaces))
    return is_inside and twin.firewall_pass == "manual" and forward.sources in ("", twin.sources)


def _guarded(firewall: Firewall, forwards: Sequence[PortForward]) -> Iterator[tuple[str, Guarded]]:
    """For each of one Service's forwards, by its uuid."""
    on_port: dict[Port, list[Guard]] = defaultdict(list)
    for guard in firewall.of_service(Guard, forwards[0].service) if forwards else ():
        on_port[guard.port].append(guard)
    for forward in forwards:
        lists: dict[GuardRole, list[str]] = defaultdict(list)
        for guard in sorted(on_port[forward.port], key=lambda guard: guard.listing):
            if _holds(guard, forward) and guard.listing not in lists[guard.role]:
                lists[guard.role].append(guard.listing)
        yield forward.uuid, Guarded(tuple(lists["denied"]), tuple(lists["ceiling"]), tuple(lists["others"]))


def _holds(guard: Guard, forward: PortForward) -> bool:
    """Whether the guard is as we wrote it, and comes first wherever the forward applies."""
    return (
        not guard.altered
        and guard.is_negated == (guard.role == "ceiling")
        and guard.family == (forward.destination and forward.destination.version)
        and (guard.role == "others" or guard.destination == as_network(forward.destination))
        and guard.position < forward.position
        and set(forward.interfaces) <= set(guard.interfaces)
    )
