"""Who could reach what before a pass and who can after it, in plain words."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from ..kinds.alias import Alias
from ..kinds.firewall import Firewall, Resource
from ..kinds.guard import Guard
from ..kinds.port_forward import PortForward, as_network
from ..model.addresses import Port, Ports
from ..model.errors import listed, quoted
from ..model.records import Record, replace
from .types import Change

OpenPorts = dict[tuple[str, tuple[str, ...], str], set[Port]]
"""One Service's open ports, by where they are, who may connect, and whom guards keep out."""


class ExposureChange(Record):
    service: str
    before: str
    after: str
    set_by: str  # which field manager last set what changed, in words; "" if the cluster does not say
    is_in_force: bool = True

    @property
    def message(self) -> str:
        now = "Now" if self.is_in_force else "pf still admits that. Saved, and not in force"
        return f"Before: {self.before}. {now}: {self.after}.{f' {self.set_by}.' if self.set_by else ''}"

    def __str__(self) -> str:
        return f"exposure {self.service}: {self.message}"


def deciding_reach(changes: Sequence[Change], firewall: Firewall) -> tuple[Resource, ...]:
    """The stored objects that say who reaches the Services whose reach these changes may alter."""
    affected = {change.target.service for change in changes if _decides_reach(change.target)}
    deciding = (own for own in firewall.ours if own.service in affected and _decides_reach(own))
    return tuple(sorted(deciding, key=lambda own: own.uuid))


def exposure_changes(
    stored: Sequence[Resource], done: Sequence[Change], managers: Mapping[str, Mapping[str, str]]
) -> list[ExposureChange]:
    """`stored` is what `deciding_reach` returned, and `managers` has each Service's field managers by topic."""
    if not done:
        return []
    changed = {change.target.uuid for change in done}
    written = (change.target for change in done if change.action != "delete" and _decides_reach(change.target))
    before = _reach(stored)
    after = _reach([*(own for own in stored if own.uuid not in changed), *written])
    return [
        _describe(service, before[service], after[service], managers.get(service, {}))
        for service in sorted({*before, *after})
        if before[service] != after[service]
    ]


def _decides_reach(resource: Resource) -> bool:
    if isinstance(resource, Guard):
        return resource.role != "others"
    return isinstance(resource, PortForward) or (isinstance(resource, Alias) and resource.holds == "networks")


def _reach(resources: Sequence[Resource]) -> dict[str, OpenPorts]:
    lists = {own.name: (*map(str, own.members), *own.aliases) for own in resources if isinstance(own, Alias)}
    limits: dict[tuple[str, str, int], set[str]] = defaultdict(set)
    for guard in (own for own in resources if isinstance(own, Guard) and not own.altered):
        words = "but not" if guard.role == "denied" else "but only within"
        limits[guard.service, guard.destination, guard.family].add(
            f", {words} {listed(lists.get(guard.listing, [guard.listing]), most=5)}"
        )
    reach: dict[str, OpenPorts] = defaultdict(dict)
    for own in resources:
        if isinstance(own, PortForward) and not own.disabled:
            who = lists.get(own.sources, (own.sources or "anyone",))
            limited = "".join(
                sorted(
                    limits[own.service, as_network(own.destination), own.destination.version if own.destination else 0]
                )
            )
            where = f"{own.destination} on {' and '.join(sorted(own.interfaces))}"
            where += " where the filter allows" if own.is_twin else ""
            reach[own.service].setdefault((where, who, limited), set()).add(own.port)
    # How ports are folded into rules is no change of exposure.
    for places in reach.values():
        places |= {place: set(Ports(ports).joined) for place, ports in places.items()}
    return reach


def _describe(service: str, before: OpenPorts, after: OpenPorts, managers: Mapping[str, str]) -> ExposureChange:
    was, now = _topics(before), _topics(after)
    change = ExposureChange(service, _in_words(before, now), _in_words(after, was), "")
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
