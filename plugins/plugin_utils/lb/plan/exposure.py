"""Who could reach what before a pass and who can after it, in plain words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache

from ..kinds.alias import Alias
from ..kinds.firewall import Firewall, Resource
from ..kinds.guard import Guard
from ..kinds.port_forward import PortForward, as_network
from ..model.addresses import Port, Ports
from ..model.cluster import Service
from ..model.errors import listed, quoted
from ..model.records import Record, replace
from .types import Change


class OpenPort(Record, order=True):
    outer: Port
    shift: int = 0  # how far a mapping moves it

    @property
    def inner(self) -> Port:
        return Port.between(self.outer.number + self.shift, self.outer.end + self.shift, self.outer.protocol)

    def __str__(self) -> str:
        return f"{self.outer} (to {self.inner.numbers})" if self.shift else str(self.outer)


OpenPorts = dict[tuple[str, tuple[str, ...], str], set[OpenPort]]
"""One Service's open ports, by where they are, who may connect, and whom guards keep out."""


class ExposureChange(Record):
    service: str
    before: str
    after: str
    set_by: str  # which field manager last set what changed, in words; "" if the cluster does not say
    is_in_force: bool = True

    @property
    def message(self) -> str:
        now = "Now" if self.is_in_force else "pf still has that. Saved, and not in force"
        return f"Before: {self.before}. {now}: {self.after}.{f' {self.set_by}.' if self.set_by else ''}"

    def __str__(self) -> str:
        return f"exposure {self.service}: {self.message}"


def deciding_reach(changes: Sequence[Change], firewall: Firewall) -> tuple[Resource, ...]:
    """The stored objects that say who reaches the Services whose reach these changes may alter."""
    affected = {change.target.service for change in changes if _decides_reach(change.target)}
    deciding = (own for own in firewall.ours if own.service in affected and _decides_reach(own))
    return tuple(sorted(deciding, key=lambda own: own.uuid))


def exposure_changes(
    stored: Sequence[Resource], done: Sequence[Change], services: Mapping[str, Service]
) -> list[ExposureChange]:
    """`stored` is what `deciding_reach` returned."""
    if not done:
        return []
    changed = {change.target.uuid for change in done}
    written = (change.target for change in done if change.action != "delete" and _decides_reach(change.target))
    before = _reach(stored, services)
    after = _reach([*(own for own in stored if own.uuid not in changed), *written], services)
    return [
        _describe(service, before[service], after[service], services.get(service))
        for service in sorted({*before, *after})
        if before[service] != after[service]
    ]


def open_ports(forwards: Iterable[PortForward], service: Service | None) -> list[OpenPort]:
    """The ports of these forwards, each with the port of the Service that it leads to."""
    mappings = _Mappings(service)
    return sorted(_joined(port for forward in forwards for port in mappings.open_ports(forward)))


def _decides_reach(resource: Resource) -> bool:
    if isinstance(resource, Guard):
        return resource.role in ("denied", "ceiling")
    return isinstance(resource, PortForward) or (isinstance(resource, Alias) and resource.holds == "networks")


def _reach(resources: Sequence[Resource], services: Mapping[str, Service]) -> dict[str, OpenPorts]:
    lists = {own.name: (*map(str, own.members), *own.aliases) for own in resources if isinstance(own, Alias)}
    limits: dict[tuple[str, str, int], set[str]] = defaultdict(set)
    for guard in (own for own in resources if isinstance(own, Guard) and not own.altered):
        words = "but not" if guard.role == "denied" else "but only within"
        limits[guard.service, guard.destination, guard.family].add(
            f", {words} {listed(lists.get(guard.listing, [guard.listing]), most=5)}"
        )
    reach: dict[str, OpenPorts] = defaultdict(dict)
    mappings = cache(lambda key: _Mappings(services.get(key)))
    for own in resources:
        if isinstance(own, PortForward) and not own.disabled:
            who = lists.get(own.sources, (own.sources or "anyone",))
            family = own.destination.version if own.destination else 0
            limited = "".join(sorted(limits[own.service, as_network(own.destination), family]))
            where = f"{own.destination} on {' and '.join(sorted(own.interfaces))}"
            where += " where the filter allows" if own.is_twin else ""
            ports = mappings(own.service).open_ports(own)
            reach[own.service].setdefault((where, who, limited), set()).update(ports)
    # How ports are folded into rules is no change of exposure.
    for places in reach.values():
        places |= {place: _joined(own) for place, own in places.items()}
    return reach


class _Mappings:
    """Which of a Service's ports its published forwards lead to."""

    def __init__(self, service: Service | None) -> None:
        ports = service.ports if service else ()
        has_class = service and service.current.has_class
        self._inner = {
            Port((own.node_port or 0) if has_class else own.number, own.protocol): own.number for own in ports
        }
        self._own = {own.port for own in ports}
        self._maps_any = bool(service and any(":" in entry for entry in service.publish_ports or ()))

    def open_ports(self, forward: PortForward) -> Iterator[OpenPort]:
        port = forward.port
        if not forward.key.is_published or Port(forward.node_port, port.protocol) not in self._inner:
            yield OpenPort(port)
            return
        for step, number in enumerate(range(port.number, port.end + 1)):
            outer = Port(number, port.protocol)
            inner = self._inner.get(Port(forward.node_port + step, port.protocol), number)
            # A port that was renumbered keeps its node port, and was never mapped.
            yield OpenPort(outer, inner - number if self._maps_any or outer in self._own else 0)


def _joined(ports: Iterable[OpenPort]) -> set[OpenPort]:
    by_shift = defaultdict(list)
    for port in ports:
        by_shift[port.shift].append(port.outer)
    return {OpenPort(outer, shift) for shift, outers in by_shift.items() for outer in Ports(outers).joined}


def _describe(key: str, before: OpenPorts, after: OpenPorts, service: Service | None) -> ExposureChange:
    managers = dict(service.managers) if service else {}
    was, now = _topics(before), _topics(after)
    change = ExposureChange(key, _in_words(before, now), _in_words(after, was), "")
    topics = [topic for topic in now if after and was[topic] != now[topic] and topic in managers]
    by = "; ".join(f"its {topic} by {quoted(managers[topic])}" for topic in topics)
    return replace(change, set_by=f"Last set: {by}") if by else change


def _topics(reach: OpenPorts) -> dict[str, set[object]]:
    return {
        "address": {where.partition(" on ")[0] for where, _, _ in reach},
        "ports": {port for ports in reach.values() for port in ports},
        "sources": {source for _, who, limited in reach for source in (*who, limited)},
    }


def _in_words(reach: OpenPorts, other: Mapping[str, set[object]]) -> str:
    """A long list is cut short, so what the other side lacks comes first."""

    def some(values: Iterable[object], topic: str) -> str:
        return listed(sorted(values, key=lambda value: value in other[topic]), most=5)

    parts = [
        f"{some(sorted(ports), 'ports')} at {where}, from {some(who, 'sources')}{limited}"
        for (where, who, limited), ports in sorted(reach.items())
    ]
    return listed(parts, most=4, between="; ") or "closed"
