"""Addresses that wait for their Service, once neither a status nor a forward shows them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable

from ..kinds.port_forward import PortForward
from ..model.addresses import Destination, Ports
from ..model.cluster import Cluster, read_claim
from ..model.frontend import Frontend, FrontendKey, ServicePlan
from ..model.records import replace
from ..model.state import Remembered, State
from ..model.state_format import frontend_of
from ..settings.table import Settings
from .requests import Request

WEEK = 7 * 86400
# A deletion that the firewall holds up would otherwise renew its entry at every pass.
_RENEWAL_SECONDS = 3600

Forwards = dict[FrontendKey, dict[Destination, list[PortForward]]]


class AddressMemory:
    def __init__(self, settings: Settings, cluster: Cluster, forwards: Forwards, requests: Iterable[Request]) -> None:
        self.is_kept = not cluster.state.forbidden
        self._now, self._stored = cluster.now, cluster.state.addresses
        self._unreadable = cluster.unreadable
        self._uids = {request.key: request.service.current.uid for request in requests}
        self._forwards = forwards
        self._entries: dict[FrontendKey, Remembered] = {}
        for entry in self._stored:
            if entry.uid and entry.uid != self._uids.get(frontend_of(entry)) and settings.serves(entry.service):
                entry = self._given_up(entry)
            if entry.uid or self._now - entry.since < WEEK:
                self._entries[frontend_of(entry)] = entry
        for key in forwards.keys() - self._uids.keys():
            if settings.serves(key.service) and (lost := self._lost(key, served=())):
                self._entries[key] = self._entry(key, lost)

    def of(self, key: FrontendKey) -> tuple[Destination, ...]:
        entry = self._entries.get(key)
        return entry.destinations if entry else ()

    def ports_served(self, key: FrontendKey, destination: Destination) -> Ports:
        """What this very Service was served there. Unlike a claim, a tenant cannot write this."""
        return Ports(self._entries[key].ports if destination in self.of(key) else ())

    def is_beyond_sight(self, key: FrontendKey) -> bool:
        """Its Service was still there when last seen, in a namespace that cannot be read now."""
        return bool(self._entries[key].uid) and key.namespace in self._unreadable

    def oldest_first(self) -> list[tuple[FrontendKey, Destination]]:
        entries = sorted(self._entries.values(), key=lambda entry: (entry.since, frontend_of(entry)))
        return [(frontend_of(entry), destination) for entry in entries for destination in entry.destinations]

    def after(
        self,
        held: Callable[[FrontendKey], Collection[Destination]],
        services: Iterable[ServicePlan],
    ) -> tuple[Remembered, ...]:
        """What to store, newest first, given what each Service holds and what of that it is served on.

        An entry that is no longer needed stays until there is one to add, so that a quiet pass writes nothing.
        """
        exposed: dict[FrontendKey, list[Frontend]] = defaultdict(list)
        for planned in services:
            for frontend in planned.frontends:
                exposed[FrontendKey(planned.key, frontend.name)].append(frontend)
        entries = dict(self._entries)
        served = {key: {frontend.destination.version for frontend in frontends} for key, frontends in exposed.items()}
        for key, uid in self._uids.items():
            if key.is_published and key in exposed:
                entries[key] = self._published(key, held(key), exposed[key])
            elif lost := self._lost(key, served.get(key, ())):
                is_idle = any(forward.destination in held(key) for forward in lost)
                entries[key] = self._entry(key, lost, uid if is_idle else "")
            elif (entry := entries.get(key)) and entry.uid and set(entry.destinations).isdisjoint(held(key)):
                entries[key] = self._given_up(entry)
        if not self.is_kept or set(entries.values()) <= set(self._stored):
            return self._stored
        waiting = (
            entry
            for key, entry in entries.items()
            if key.is_published or not {place.version for place in entry.destinations} <= served.get(key, set())
        )
        return _newest_first(waiting)

    def _given_up(self, entry: Remembered) -> Remembered:
        """Its addresses wait for a week, and no longer confirm a claim."""
        return replace(entry, since=self._now, uid="", ports=())

    def _lost(self, key: FrontendKey, served: Collection[int]) -> list[PortForward]:
        """Its forwards of other families than these. A stopped one stays, and is its own record of the address."""
        places = self._forwards.get(key, {}).items()
        lost = [forward for place, forwards in places if place.version not in served for forward in forwards]
        return [forward for forward in lost if not forward.disabled]

    def _published(self, key: FrontendKey, held: Collection[Destination], exposed: Collection[Frontend]) -> Remembered:
        """No status confirms a published address if the firewall is restored, so it is remembered while in service."""
        earlier = self._entries.get(key)
        served = {frontend.destination for frontend in exposed} | {
            place for place in held if self.ports_served(key, place)
        }
        destinations = tuple(sorted(served, key=lambda place: place.version))
        ports = tuple(sorted({port for frontend in exposed for port in frontend.ports}))
        entry = Remembered(key.service, self._now, destinations, self._uids[key], ports, key.name)
        return replace(entry, since=earlier.since) if earlier and _is_same_place(earlier, entry) else entry

    def _entry(self, key: FrontendKey, forwards: list[PortForward], uid: str = "") -> Remembered:
        earlier = self._entries.get(key)
        by_family = {destination.version: destination for destination in (earlier.destinations if earlier else ())}
        for forward in sorted(forwards, key=lambda forward: (not forward.altered, str(forward.destination))):
            if forward.destination:
                by_family[forward.destination.version] = forward.destination
        ports = tuple(sorted({forward.port for forward in forwards})) if uid else ()
        destinations = tuple(by_family[family] for family in sorted(by_family))
        entry = Remembered(key.service, self._now, destinations, uid, ports, key.name)
        if earlier and self._now - earlier.since < _RENEWAL_SECONDS and _is_same_place(earlier, entry):
            return replace(entry, since=earlier.since)
        return entry


def _is_same_place(earlier: Remembered, entry: Remembered) -> bool:
    """The ports do not count, since only some may have been stored."""
    return (earlier.uid, earlier.destinations) == (entry.uid, entry.destinations)


def before_an_outage(cluster: Cluster) -> State:
    """An outage empties the statuses, and the firewall may come back from a backup. Then only this confirms a claim."""
    entries = {frontend_of(entry): entry for entry in cluster.state.addresses}
    for service in cluster.services:
        current = service.current
        claim = read_claim(current.claim, current.uid)
        shown = tuple(sorted(claim.keys() & current.addresses, key=lambda place: place.version))
        known = entries.get(FrontendKey(service.key))
        is_known = known and known.uid == current.uid and set(shown) <= set(known.destinations)
        if shown and not (is_known or service.leaving or current.is_arriving):
            ports = tuple(sorted(listed.port for listed in service.ports))
            entries[FrontendKey(service.key)] = Remembered(service.key, cluster.now, shown, current.uid, ports)
    if tuple(entries.values()) == cluster.state.addresses:
        return cluster.state
    return replace(cluster.state, addresses=_newest_first(entries.values()))


def _newest_first(entries: Iterable[Remembered]) -> tuple[Remembered, ...]:
    """Those of Services that still exist come before all others."""
    return tuple(sorted(entries, key=lambda entry: (not entry.uid, -entry.since, frontend_of(entry))))
