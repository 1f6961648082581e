"""A request for each pool in which a Service asks to be published.

A published frontend has the name of its pool. A pool is known by its addresses, so the name follows if it is renamed.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from ..kinds.firewall import Firewall, Resource
from ..kinds.port_forward import PortForward
from ..model.addresses import Destination
from ..model.cluster import Claim, Cluster, Publishing, Service, ServiceState, read_claim
from ..model.errors import listed, quoted
from ..model.frontend import PRIMARY, FrontendKey
from ..model.notices import Notice
from ..model.records import Address, replace
from ..model.state import Remembered
from ..model.state_format import frontend_of
from ..settings.table import Settings
from .backends import AddressLists, Backends
from .ports import node_ports_of
from .requests import Request, published_pools, routes_of, unmet
from .space import AddressSpace

MOST_POOLS = 4


class FrontendNames:
    """Gives stored frontends the present names of their pools."""

    def __init__(self, space: AddressSpace, services: Iterable[Service]) -> None:
        self._space = space
        self._publishing = {service.key: service for service in services if service.publishing}

    def claim_of(self, service: Service) -> Claim:
        return {
            destination: self._name(service.key, name, destination)
            for destination, name in _stored_claim(service).items()
        }

    def in_firewall(self, firewall: Firewall) -> Firewall:
        """The forwards keep their marks, so that the plan rewrites those."""
        renamed: dict[str, Resource] = {}
        for forward in firewall.of(PortForward):
            name = self._name(forward.service, forward.frontend_name, forward.destination)
            if name != forward.frontend_name:
                renamed[forward.uuid] = replace(forward, frontend_name=name)
        if not renamed:
            return firewall
        return replace(firewall, ours=tuple(renamed.get(own.uuid, own) for own in firewall.ours))

    def in_memory(self, cluster: Cluster) -> Cluster:
        """An entry that has its own name counts before one that only inherits it, and so does the newer of two."""
        stored = {frontend_of(entry): entry for entry in cluster.state.addresses}
        kept: dict[FrontendKey, Remembered] = {}
        for entry in cluster.state.addresses:
            name = self._name(entry.service, entry.frontend_name, next(iter(entry.destinations), None))
            namesake = stored.get(FrontendKey(entry.service, name))
            renamed = entry if namesake and namesake.uid >= entry.uid else replace(entry, frontend_name=name)
            kept.setdefault(frontend_of(renamed), renamed)
        return replace(cluster, state=replace(cluster.state, addresses=tuple(kept.values())))

    def _name(self, key: str, stored: str, destination: Destination | None) -> str:
        """The name of the address's pool, if the Service now asks for that in place of the stored name."""
        if stored == PRIMARY or not destination or not (service := self._publishing.get(key)):
            return stored
        asked, pool = published_pools(service), self._space.pool_of(destination)
        if not pool or pool.name not in asked:
            return stored
        claim = _stored_claim(service)
        others = [other for other, name in claim.items() if name == pool.name and other != destination]
        has_swapped = any(there and there.name == stored for there in map(self._space.pool_of, others))
        if has_swapped or claim.get(destination) == pool.name:
            return pool.name
        return stored if stored in asked or any(other.version == destination.version for other in others) else pool.name


def _stored_claim(service: Service) -> Claim:
    return read_claim(service.current.published.claim, service.current.uid)


class PublishedRequests:
    def __init__(
        self, settings: Settings, cluster: Cluster, firewall: Firewall, lists: AddressLists, names: FrontendNames
    ) -> None:
        self._firewall, self._lists, self._names = firewall, lists, names
        self._pools = {pool.name: pool for pool in settings.pools}
        self._services = () if settings.teardown else cluster.services
        self._remembered = {(frontend_of(entry), entry.uid): entry.destinations for entry in cluster.state.addresses}

    def read(self) -> tuple[list[Request], dict[str, list[Notice]]]:
        """Also return, by Service, why some of what it asks for is refused."""
        requests: list[Request] = []
        notices: dict[str, list[Notice]] = defaultdict(list)
        for service in self._services:
            if service.publishing:
                requests += self._of(service, service.publishing, notices[service.key])
        return requests, notices

    def _of(self, service: Service, asked: Publishing, notices: list[Notice]) -> Iterator[Request]:
        if asked.waits_for:
            fix = f"If that instance is gone for good, remove the finalizer {asked.waits_for}."
            notices.append(Notice("PublishRefused", f"It is not published until another instance lets go of it. {fix}"))
            return
        names, doubts = published_pools(service), service.annotation_errors("address", "publish")
        doubts += filter(None, [asked.doubt])
        if len(names) > MOST_POOLS:
            doubts.append(f"It names {len(names)} pools, more than the limit of {MOST_POOLS}. Name fewer")
        notices += [Notice("PublishRefused", f"It gets no new published address. {doubt}.") for doubt in doubts]
        if not service.current.has_class:  # A Service of ours is told with its primary frontend.
            notices += unmet(service, "nothing", "hostnames")
        claim = self._names.claim_of(service)
        claimed = set(claim.values()) if service.current.published.has_finalizer else set()
        # A name that no pool has yet may be the new name of one that it holds an address in.
        waiting = claimed - {*names, PRIMARY} if set(names) - self._pools.keys() else set()
        # Each frontend takes the families that its pool has, since a WAN often has only one.
        service = replace(service, needs_all_families=False)
        keys = [FrontendKey(service.key, name) for name in (*names, *sorted(waiting))]
        # Tenants can write a claim, so the limit holds for what it claims too.
        within_limit = sorted(keys, key=lambda key: (not self._forwarded(key), key.name not in claimed))[:MOST_POOLS]
        for key in sorted({*within_limit, *keys[:MOST_POOLS]}):
            pool = self._pools.get(key.name)
            may_publish = bool(pool and pool.publish)
            if not may_publish and key.name in names and not doubts:
                notices.append(self._refusal(key))
            may_gain = may_publish and key.name in names and not doubts
            if may_gain or (key in within_limit and (self._forwarded(key) or key.name in claimed)):
                own = {destination: name for destination, name in claim.items() if name == key.name}
                request = replace(self._request(key, service, asked, own), is_fixed=not may_gain)
                yield request if key.name in names else replace(request, routes={}, notices=())

    def _request(self, key: FrontendKey, service: Service, asked: Publishing, claim: Claim) -> Request:
        notices: list[Notice] = []
        backends: Callable[[int], Backends] = partial(self._lists.backends, service)
        if not service.current.has_class:
            if not any(target.version in service.families for target in asked.targets):
                cause = "its status shows no IP address to forward to. Check its own load balancer"
                notices.append(Notice("PublishRefused", f'Pool "{key.name}" does not forward to it: {cause}.'))
            backends = partial(self._lists.targets, key, asked.targets)
            service = replace(service, ports=tuple(replace(port, node_port=port.number) for port in service.ports))
        # What was misspelt may have been meant to narrow the ports.
        ports = {} if service.annotation_errors("publish") else node_ports_of(service, notices, is_published=True)
        routes = routes_of(key, service, self._lists, backends, notices) if ports else {}
        return Request(
            key=key,
            service=service,
            shown=self._in_service(key, service.current, claim),
            claim=claim,
            has_our_finalizer=service.current.published.has_finalizer,
            node_ports=ports,
            routes=routes,
            pool=key.name,
            addresses={},
            bad_request="",
            notices=tuple(notices),
        )

    def _in_service(self, key: FrontendKey, current: ServiceState, claim: Claim) -> tuple[Address, ...]:
        """Unlike a status, tenants can write what the annotation shows. So that counts only where we remember it."""
        remembered = self._remembered.get((key, current.uid), ())
        shown = current.published.shown.split(",")
        known = {*self._forwarded(key), *(place for place in remembered if str(place) in shown)}
        return tuple(place for place in claim if place in known and isinstance(place, Address))

    def _forwarded(self, key: FrontendKey) -> list[Destination | None]:
        return [
            forward.destination for forward in self._firewall.of_service(PortForward, key.service) if forward.key == key
        ]

    def _refusal(self, key: FrontendKey) -> Notice:
        others = listed([name for name, pool in self._pools.items() if pool.publish and pool.admits(key.namespace)])
        cause = "does not allow publishing" if key.name in self._pools else "does not exist"
        fix = "Have publish: true set on a pool" + (f", or name one that has it: {others}." if others else ".")
        return Notice("PublishRefused", f"Pool {quoted(key.name)} {cause}. {fix}")
