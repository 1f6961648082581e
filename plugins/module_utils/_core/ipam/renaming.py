"""A pool is known by its addresses. A published frontend bears a pool's name, so it follows when that is renamed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import replace

from ..model.addresses import Frontend
from ..model.claims import Claim, read_claim
from ..model.cluster import Cluster, Service
from ..model.exposure import PRIMARY
from ..model.memory import Remembered
from ..resources.firewall import Firewall
from ..resources.port_forward import PortForward
from ..resources.resource import Resource
from .address_space import AddressSpace
from .requests import published_pools


class FrontendNames:
    def __init__(self, space: AddressSpace, services: Iterable[Service]) -> None:
        self._space = space
        self._publishing = {service.key: service for service in services if service.publishing}

    def claim_of(self, service: Service) -> Claim:
        return {frontend: self._name(service.key, name, frontend) for frontend, name in _stored_claim(service).items()}

    def in_firewall(self, firewall: Firewall) -> Firewall:
        """The forwards keep their marks, so that the plan rewrites those."""
        renamed: dict[str, Resource] = {
            forward.uuid: replace(forward, frontend_name=name)
            for forward in firewall.of(PortForward)
            if (name := self._name(forward.service, forward.frontend_name, forward.frontend)) != forward.frontend_name
        }
        return (
            replace(firewall, ours=tuple(renamed.get(own.uuid, own) for own in firewall.ours)) if renamed else firewall
        )

    def in_memory(self, cluster: Cluster) -> Cluster:
        entries = [
            replace(entry, frontend_name=self._name(entry.service, entry.frontend_name, entry.frontends[0]))
            if entry.frontend_name and entry.frontends
            else entry
            for entry in cluster.memory.addresses
        ]
        # An entry that has its own name counts before one that only inherits it, and so does the newer of two.
        stored = {(entry.service, entry.frontend_name): entry for entry in cluster.memory.addresses}
        kept: dict[tuple[str, str], Remembered] = {}
        for entry, earlier in zip(entries, cluster.memory.addresses, strict=True):
            own = stored.get((entry.service, entry.frontend_name))
            entry = earlier if own and own is not earlier and own.uid >= earlier.uid else entry
            kept.setdefault((entry.service, entry.frontend_name), entry)
        return replace(cluster, memory=replace(cluster.memory, addresses=tuple(kept.values())))

    def _name(self, key: str, stored: str, frontend: Frontend | None) -> str:
        """The name of the address's pool, if the Service now asks for that in place of the stored name."""
        if stored == PRIMARY or not frontend or not (service := self._publishing.get(key)):
            return stored
        asked, pool = published_pools(service), self._space.pool_of(frontend)
        if stored in asked or not pool or pool.name not in asked:
            return stored
        others = (other for other, name in _stored_claim(service).items() if name == pool.name and other != frontend)
        return stored if any(other.version == frontend.version for other in others) else pool.name


def _stored_claim(service: Service) -> Claim:
    return read_claim(service.current.published.claim, service.current.uid)
