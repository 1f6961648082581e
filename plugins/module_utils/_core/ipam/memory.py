"""Addresses that wait for their Service, once neither a status nor a forward shows them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace

from ..config.settings import Settings
from ..model.addresses import Frontend
from ..model.claims import read_claim
from ..model.cluster import Cluster
from ..model.exposure import PRIMARY, FrontendKey
from ..model.memory import Memory, Remembered
from ..model.ports import Port
from ..resources.firewall import Firewall
from ..resources.port_forward import PortForward
from .requests import Request

WEEK = 7 * 86400
# A deletion that the firewall holds up would otherwise renew its entry at every pass.
_RENEWAL_SECONDS = 3600


class AddressMemory:
    def __init__(self, settings: Settings, cluster: Cluster, firewall: Firewall, requests: Iterable[Request]) -> None:
        self.is_kept = not cluster.memory.forbidden
        self._now, self._stored = cluster.now, cluster.memory.addresses
        self._unreadable = cluster.unreadable
        self._uids = {request.key.service: request.service.current.uid for request in requests}
        self._forwards: dict[str, list[PortForward]] = defaultdict(list)
        for forward in firewall.of(PortForward):
            if forward.frontend and forward.frontend_name == PRIMARY and settings.serves(forward.service):
                self._forwards[forward.service].append(forward)
        self._entries: dict[str, Remembered] = {}
        for entry in self._stored:
            if entry.uid and entry.uid != self._uids.get(entry.service) and settings.serves(entry.service):
                entry = Remembered(entry.service, self._now, entry.frontends)
            if entry.uid or self._now - entry.since < WEEK:
                self._entries[entry.service] = entry
        for service in self._forwards.keys() - self._uids.keys():
            self._entries[service] = self._entry(service, self._forwards[service])

    def of(self, key: FrontendKey) -> tuple[Frontend, ...]:
        entry = self._entries.get(key.service) if key.name == PRIMARY else None
        return entry.frontends if entry else ()

    def ports_served(self, key: FrontendKey, frontend: Frontend) -> frozenset[Port]:
        """What this very Service was served there. Unlike a claim, a tenant cannot write this."""
        return frozenset(self._entries[key.service].ports if frontend in self.of(key) else ())

    def is_beyond_sight(self, key: FrontendKey) -> bool:
        """Its Service was still there when last seen, in a namespace that cannot be read now."""
        return bool(self._entries[key.service].uid) and key.namespace in self._unreadable

    def oldest_first(self) -> list[tuple[FrontendKey, Frontend]]:
        entries = sorted(self._entries.values(), key=lambda entry: (entry.since, entry.service))
        return [(FrontendKey(entry.service), frontend) for entry in entries for frontend in entry.frontends]

    def after(
        self, held: Mapping[str, Collection[Frontend]], exposed: Mapping[str, Collection[Frontend]]
    ) -> tuple[Remembered, ...] | None:
        """What to store, newest first, given what each Service holds and what of that it is served on.

        None if nothing is to be added. What has only become useless stays until then, so that a quiet pass is quiet.
        """
        entries = dict(self._entries)
        for service, uid in self._uids.items():
            served = {frontend.version for frontend in exposed.get(service, ())}
            if lost := [each for each in self._forwards.get(service, ()) if _family(each) not in served]:
                is_idle = any(each.frontend in held[service] for each in lost)
                entries[service] = self._entry(service, lost, uid if is_idle else "")
        if not self.is_kept or set(entries.values()) <= set(self._stored):
            return None
        waiting = (
            entry
            for entry in entries.values()
            if not {each.version for each in entry.frontends}
            <= {each.version for each in exposed.get(entry.service, ())}
        )
        return _newest_first(waiting)

    def _entry(self, service: str, forwards: list[PortForward], uid: str = "") -> Remembered:
        earlier = self._entries.get(service)
        by_family = {frontend.version: frontend for frontend in (earlier.frontends if earlier else ())}
        for forward in sorted(forwards, key=lambda each: (not each.altered, str(each.frontend))):
            if forward.frontend:
                by_family[forward.frontend.version] = forward.frontend
        ports = tuple(sorted({each.port for each in forwards})) if uid else ()
        entry = Remembered(service, self._now, tuple(by_family[each] for each in sorted(by_family)), uid, ports)
        if earlier and self._now - earlier.since < _RENEWAL_SECONDS and replace(earlier, since=self._now) == entry:
            return earlier
        return entry


def _family(forward: PortForward) -> int:
    return forward.frontend.version if forward.frontend else 0


def before_an_outage(cluster: Cluster) -> Memory | None:
    """An outage empties the statuses, and the firewall may come back from a backup. Then only this confirms a claim."""
    entries = {entry.service: entry for entry in cluster.memory.addresses}
    for service in cluster.services:
        current = service.current
        claim = read_claim(current.claim, current.uid)
        shown = tuple(sorted((each for each in claim if each in current.addresses), key=lambda each: each.version))
        known = entries.get(service.key)
        if (
            shown
            and not service.leaving
            and not (known and known.uid == current.uid and set(shown) <= set(known.frontends))
        ):
            ports = tuple(sorted(each.port for each in service.ports))
            entries[service.key] = Remembered(service.key, cluster.now, shown, current.uid, ports)
    if cluster.memory.forbidden or tuple(entries.values()) == cluster.memory.addresses:
        return None
    return replace(cluster.memory, addresses=_newest_first(entries.values()))


def _newest_first(entries: Iterable[Remembered]) -> tuple[Remembered, ...]:
    """But those of Services that still exist before all others, since what does not fit is dropped from the end."""
    return tuple(sorted(entries, key=lambda entry: (not entry.uid, -entry.since, entry.service)))
