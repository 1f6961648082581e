"""Turn what a Service asks for into a `Request`. Each part is either understood, or refused with a reason."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from functools import cached_property, partial

from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..model.addresses import (
    Destination,
    Port,
)
from ..model.annotations import Closes
from ..model.cluster import Claim, Cluster, Service, ServiceState, Takeover, read_claim
from ..model.frontend import PRIMARY, AddressList, FrontendKey
from ..model.notices import Notice
from ..model.records import Address, Record, replace
from ..settings.pools import Pool
from ..settings.table import Settings
from .asks import Asks
from .backends import AddressLists, Backends
from .ports import Inner, ports_of
from .sources import Clients

SharingKey = tuple[str, str, str]
"""A key counts among frontends of one name, and within its namespace. That is "" in a pool that shares across them."""


class Route(Record):
    """How one family's traffic is let in and where it goes."""

    clients: Clients
    backends: Mapping[Port, AddressList]  # for the ports that lead anywhere now


class Request(Record, eq=False):
    """What a Service asks for one of its frontends."""

    key: FrontendKey
    service: Service
    shown: tuple[Address, ...]  # where the Service says that this frontend is
    claim: Claim
    has_our_finalizer: bool
    ports: dict[Port, Inner]
    routes: dict[int, Route]  # only for the families that may get rules
    pool: str
    addresses: dict[int, Address]
    bad_request: str
    notices: tuple[Notice, ...]
    is_fixed: bool = False  # it keeps the addresses that it has, and gets no other
    avoids_wan: bool = False

    @cached_property
    def service_ports(self) -> Collection[Port]:
        """Those that an address must have room for. A host range that is not allowed costs no address."""
        return {port: None for port, inner in self.ports.items() if inner.name is not None}.keys()

    def ports_in(self, pool: Pool | None) -> Collection[Port]:
        """A host range that the pool does not allow takes no port from anyone."""
        if not pool or not self.service.host_ports:
            return self.ports.keys()
        return [port for port in self.ports if port in self.service_ports or port in pool.allowed_host_ports]

    @property
    def sharing_key(self) -> SharingKey | None:
        name = self.key.name if self.key.is_published else PRIMARY
        return (self.key.namespace, self.service.sharing_key, name) if self.service.sharing_key else None

    def sharing_key_in(self, pool: Pool | None) -> SharingKey | None:
        return self.sharing_key_across_namespaces if pool and pool.share_across_namespaces else self.sharing_key

    @property
    def sharing_key_across_namespaces(self) -> SharingKey | None:
        return ("", *own[1:]) if (own := self.sharing_key) else None

    @property
    def seniority(self) -> tuple[str, FrontendKey]:
        return self.service.created, self.key


def read_requests(
    settings: Settings,
    cluster: Cluster,
    firewall: Firewall,
    lists: AddressLists,
    asks: Asks,
    published: Sequence[Request],
) -> list[Request]:
    """The requests for primary frontends, along with the `published` ones, oldest first."""
    staying = [] if settings.teardown else [service for service in cluster.services if not service.leaving]
    requests = [*(own for service in staying for own in _read_requests(settings, service, lists, asks)), *published]
    reserving = _with_reservations(requests, settings, firewall)
    requests = [_with_takeover(request, settings, cluster, asks) for request in reserving]
    return sorted(requests, key=lambda request: request.seniority)


def _with_reservations(requests: list[Request], settings: Settings, firewall: Firewall) -> Iterator[Request]:
    """A reservation in a pool where its Service asks to be published is for that frontend."""
    reserved: dict[FrontendKey, list[tuple[Address, Pool]]] = defaultdict(list)
    names = {(request.key.service, request.pool): request.key.name for request in requests}
    names |= {(request.key.service, name): name for request in requests for name in published_pools(request.service)}
    pools = list(settings.pools)
    for pool in pools:
        for reservation in pool.reservations:
            name = names.get((reservation.service, pool.name), PRIMARY)
            reserved[FrontendKey(reservation.service, name)].append((reservation.address, pool))
    forwarded: dict[FrontendKey, list[Destination]] = defaultdict(list)
    if reserved:
        for forward in firewall.of(PortForward):
            forwarded[forward.key] += filter(None, [forward.destination])
    for request in requests:
        if own := reserved.get(request.key):
            # Forwards beside the addresses that a Service brings are those of an earlier Service of its name.
            brought: list[Destination] = [*request.shown] if request.service.current.is_arriving else []
            held = [*request.claim] or brought or forwarded[request.key] or [*request.shown]
            yield _reserving(request, own, held, pools)
        else:
            yield request


def _reserving(
    request: Request, reserved: list[tuple[Address, Pool]], held: list[Destination], pools: list[Pool]
) -> Request:
    """A reservation counts as the Service's own request, unless it asks for something else or is somewhere else."""
    addresses, notices = dict(request.addresses), list(request.notices)
    for address, pool in reserved:
        is_open = address.version in request.service.families and address.version not in addresses
        if not is_open or request.bad_request or request.pool not in ("", pool.name):
            continue
        has_its_family = any(destination.version == address.version for destination in held)
        # While it waits for the address, its other family may come from any pool on that interface.
        near = [other.addresses for other in pools if other.interface == pool.interface]
        is_beside_it = all(
            isinstance(destination, Address)
            and (destination in dict(reserved) or any(destination in pooled for pooled in near))
            for destination in held
        )
        if address in held or (is_beside_it and not has_its_family):
            addresses[address.version] = address
        elif not any(isinstance(own, Address) and pool.in_its_prefix(own) == address for own in held):
            message = f"{address} is reserved for it, but a Service moves only if it asks. Request that address."
            notices.append(Notice("RequestUnmet", message))
    return replace(request, addresses=addresses, notices=tuple(notices))


def _read_requests(settings: Settings, service: Service, lists: AddressLists, asks: Asks) -> Iterator[Request]:
    asked, claim = asks.of(service), read_claim(service.current.claim, service.current.uid)
    for name, ask in asked.frontends.items():
        notices: list[Notice] = []
        key, ports = FrontendKey(service.key, name), ports_of(service, notices)
        # Each of several frontends takes the families that it names, or that its pool has.
        is_whole = name == PRIMARY and ask.families == service.families
        own = service if is_whole else replace(service, families=ask.families, needs_all_families=False)
        routes = routes_of(key, own, lists, partial(lists.backends, own, ports), notices) if ports else {}
        yield Request(
            key=key,
            service=own,
            shown=asks.among(key, service.current.addresses),
            claim={destination: claim[destination] for destination in asks.among(key, claim)},
            has_our_finalizer=settings.finalizer in service.current.finalizers,
            ports=ports,
            routes=routes,
            pool=ask.pool,
            addresses=ask.addresses,
            bad_request=asked.error,
            notices=(*notices, *asked.notices, *unmet(service, "nothing", "hostnames")),
        )


def routes_of(
    key: FrontendKey,
    service: Service,
    lists: AddressLists,
    backends_of: Callable[[int], Mapping[Port, Backends]],
    notices: list[Notice],
) -> dict[int, Route]:
    routes = {}
    for family, clients in lists.sources.asked_by(key, service, notices).items():
        by_port = backends_of(family)
        told = list(dict.fromkeys(backends.notice for backends in by_port.values() if backends.notice))
        if found := {port: backends.nodes for port, backends in by_port.items() if backends.nodes}:
            routes[family] = Route(clients, found)
        elif service.needs_all_families and told:
            both = "RequireDualStack gets both families or none. Or use PreferDualStack."
            notices.append(Notice(told[0].reason, f"{told[0].message} {both}"))
            return {}
        notices += told
    return routes


def published_pools(service: Service) -> tuple[str, ...]:
    """The pools in which it asks this instance to publish it."""
    return (service.publish_pools or ()) if service.publishing else ()


def unmet(service: Service, *closes: Closes) -> list[Notice]:
    """The Warnings for invalid annotations in spite of which it is served."""
    return [Notice("RequestUnmet", f"{message}.") for message in service.annotation_errors(*closes)]


def takeover_now(current: ServiceState, now: int) -> Takeover | None:
    """The Service's takeover record, with a rewrite counted if its status is not as we left it."""
    takeover = current.takeover
    return takeover.rewritten(now) if takeover and takeover.shown and current.has_anothers_status else takeover


def addresses_to_keep(settings: Settings, cluster: Cluster, current: ServiceState) -> tuple[Address, ...]:
    """The addresses that a Service has from the other load balancer. It is served on these, or not at all."""
    if not (current.has_class and current.takeover and current.is_arriving):
        return ()
    if all(address in settings.pooled for address in current.addresses):
        return current.addresses
    was_ours = current.takeover.is_marked or current.claim
    # The nodes' addresses, which k3s leaves in a status, were never the Service's own.
    shows_nodes = any(address in cluster.node_addresses for address in current.addresses)
    return () if was_ours or shows_nodes else current.addresses


def _with_takeover(request: Request, settings: Settings, cluster: Cluster, asks: Asks) -> Request:
    """A Service with no class was written for another load balancer, and may show the address that it had there."""
    current, now = request.service.current, cluster.now
    if request.key.is_published or not (takeover := takeover_now(current, now)):
        return request
    request = replace(request, avoids_wan=not (request.pool or request.addresses or request.bad_request))
    if takeover.is_waiting(now):
        return replace(request, shown=(), routes={})
    if takeover.shown:
        return replace(request, shown=asks.among(request.key, takeover.shown))
    # Tenants can steer the other load balancer, so what it shows gets no more than a request for it would.
    kept: dict[int, Address] = {
        own.version: own for own in asks.among(request.key, addresses_to_keep(settings, cluster, current))
    }
    return replace(
        request,
        shown=(),
        claim={held: pool for held, pool in request.claim.items() if kept.get(held.version, held) == held},
        addresses=request.addresses | kept,
        bad_request=request.bad_request or next(_conflicts(request, kept, asks), ""),
    )


def _conflicts(request: Request, kept: Mapping[int, Address], asks: Asks) -> Iterator[str]:
    """The requests that would take it off an address that it shows."""
    for family, asked in request.addresses.items():
        if kept.get(family, asked) != asked:
            yield f"It shows {kept[family]}, but asks for {asked}. Make the two agree."
        for shown in kept.values():
            if shown.version not in request.addresses and asks.are_apart(shown, asked):
                yield f"It shows {shown}, but asks for {asked} on another interface. Request both addresses."
