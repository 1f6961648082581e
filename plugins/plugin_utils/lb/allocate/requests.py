"""Turn what a Service asks for into a `Request`. Each part is either understood, or refused with a reason."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice

from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..model.addresses import (
    EVERYWHERE,
    AddressSet,
    Destination,
    Network,
    Port,
    parse_address,
    parse_network,
)
from ..model.annotations import Closes
from ..model.cluster import Claim, Cluster, Service, ServiceState, Takeover, read_claim
from ..model.errors import quoted
from ..model.frontend import PRIMARY, AddressList, FrontendKey
from ..model.notices import Notice
from ..model.records import Address, Record, replace
from ..settings.pools import Pool
from ..settings.table import Settings
from .backends import AddressLists, Backends
from .ports import node_ports_of

MOST_SOURCE_RANGES = 5000

SharingKey = tuple[str, str, str]
"""A key counts among frontends of one name, and within its namespace. That is "" in a pool that shares across them."""


class Route(Record):
    """How one family's traffic is let in and where it goes."""

    sources: AddressList | None  # None: anyone
    backends: AddressList
    from_memory: bool  # the cluster has no node of this family, so the list is all that is known


class Request(Record, eq=False):
    """What a Service asks for one of its frontends."""

    key: FrontendKey
    service: Service
    shown: tuple[Address, ...]  # where the Service says that this frontend is
    claim: Claim
    has_our_finalizer: bool
    node_ports: dict[Port, int]
    routes: dict[int, Route]  # only for the families that may get rules
    pool: str
    addresses: dict[int, Address]
    bad_request: str
    notices: tuple[Notice, ...]
    is_fixed: bool = False  # it keeps the addresses that it has, and gets no other
    avoids_wan: bool = False

    @property
    def sharing_key(self) -> SharingKey | None:
        return (self.key.namespace, self.service.sharing_key, self.key.name) if self.service.sharing_key else None

    def sharing_key_in(self, pool: Pool | None) -> SharingKey | None:
        return self.sharing_key_across_namespaces if pool and pool.share_across_namespaces else self.sharing_key

    @property
    def sharing_key_across_namespaces(self) -> SharingKey | None:
        return ("", self.service.sharing_key, self.key.name) if self.service.sharing_key else None

    @property
    def seniority(self) -> tuple[str, FrontendKey]:
        return self.service.created, self.key


def read_requests(
    settings: Settings, cluster: Cluster, firewall: Firewall, lists: AddressLists, published: Sequence[Request]
) -> list[Request]:
    """The requests for primary frontends, along with the `published` ones, oldest first."""
    staying = [] if settings.teardown else [service for service in cluster.services if not service.leaving]
    requests = [*(_read_request(settings, service, lists) for service in staying), *published]
    reserving = _with_reservations(requests, settings, firewall)
    requests = [_with_takeover(request, settings, cluster.now) for request in reserving]
    return sorted(requests, key=lambda request: request.seniority)


def _with_reservations(requests: list[Request], settings: Settings, firewall: Firewall) -> Iterator[Request]:
    """A reservation in a pool where its Service asks to be published is for that frontend."""
    reserved: dict[FrontendKey, list[tuple[Address, Pool]]] = defaultdict(list)
    keys = {(request.key.service, name) for request in requests for name in published_pools(request.service)}
    pools = list(settings.pools)
    for pool in pools:
        for reservation in pool.reservations:
            name = pool.name if (reservation.service, pool.name) in keys else PRIMARY
            reserved[FrontendKey(reservation.service, name)].append((reservation.address, pool))
    forwarded: dict[FrontendKey, list[Destination]] = defaultdict(list)
    if reserved:
        for forward in firewall.of(PortForward):
            forwarded[forward.key] += filter(None, [forward.destination])
    for request in requests:
        if own := reserved.get(request.key):
            yield _reserving(request, own, [*request.claim] or forwarded[request.key] or [*request.shown], pools)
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


def _read_request(settings: Settings, service: Service, lists: AddressLists) -> Request:
    notices: list[Notice] = []
    node_ports = node_ports_of(service, notices)
    key = FrontendKey(service.key)
    routes = routes_of(key, service, lists, partial(lists.backends, service), notices) if node_ports else {}
    try:
        asked, bad_request = _addresses(service, notices), ""
        addresses = {family: _whole(address, service, settings) for family, address in asked.items()}
    except ValueError as error:
        addresses, bad_request = {}, str(error)
    notices += unmet(service, "nothing", "hostnames")
    return Request(
        key=key,
        service=service,
        shown=service.current.addresses,
        claim=read_claim(service.current.claim, service.current.uid),
        has_our_finalizer=settings.finalizer in service.current.finalizers,
        node_ports=node_ports,
        routes=routes,
        pool=service.pool,
        addresses=addresses,
        bad_request=bad_request,
        notices=tuple(notices),
    )


def _whole(address: Address, service: Service, settings: Settings) -> Address:
    """A Service that asks for a host part follows the prefix of the pool that has it."""
    pools = (pool for pool in settings.pools if address in pool.host_parts and service.pool in ("", pool.name))
    return next((pool.in_its_prefix(address) for pool in pools), address)


def published_pools(service: Service) -> tuple[str, ...]:
    """The pools in which it asks this instance to publish it."""
    return (service.publish_pools or ()) if service.publishing else ()


def unmet(service: Service, *closes: Closes) -> list[Notice]:
    """The Warnings for invalid annotations in spite of which it is served."""
    return [Notice("RequestUnmet", f"{message}.") for message in service.annotation_errors(*closes)]


def routes_of(
    key: FrontendKey,
    service: Service,
    lists: AddressLists,
    backends_of: Callable[[int], Backends],
    notices: list[Notice],
) -> dict[int, Route]:
    routes = {}
    for family, ranges in _source_ranges(service, notices).items():
        backends = backends_of(family)
        if backends.nodes:
            allowed = lists.sources(key, family, ranges) if ranges else None
            from_memory = service.current.has_class and not lists.has_nodes(family)  # Targets are not nodes.
            routes[family] = Route(allowed, backends.nodes, from_memory)
        elif service.needs_all_families and backends.notice:
            both = "RequireDualStack gets both families or none. Or use PreferDualStack."
            notices.append(Notice(backends.notice.reason, f"{backends.notice.message} {both}"))
            return {}
        notices += filter(None, [backends.notice])
    return routes


def _source_ranges(service: Service, notices: list[Notice]) -> dict[int, list[Network]]:
    """The ranges of each family that is let in at all; an empty list lets anyone in. In doubt, nobody."""
    try:
        if (ranges := _allowed(service)) is None:
            return {family: [] for family in service.families}
    except ValueError as error:
        notices.append(Notice("SourceRangesRefused", f"Nothing is forwarded: {error}."))
        return {}
    by_family = {}
    for family in service.families:
        if own := [network for network in ranges if network.version == family]:
            by_family[family] = [] if any(network.prefixlen == 0 for network in own) else own
        else:
            cause = f"no source range is IPv{family}. Add one, or drop that family"
            cause = "all its sources are denied. Deny fewer" if service.denies_source_ranges else cause
            message = f"IPv{family} is not forwarded: {cause}."
            notices.append(Notice("SourceRangesRefused", message))
    return by_family


def _allowed(service: Service) -> list[Network] | None:
    """None: anyone."""
    if errors := service.annotation_errors("sources"):
        raise ValueError(errors[0][0].lower() + errors[0][1:])
    if not service.source_ranges:
        return None
    listed_ranges = _networks(service.source_ranges)
    if not service.denies_source_ranges:
        return listed_ranges
    others = list(islice((EVERYWHERE - AddressSet.of(listed_ranges)).networks(), MOST_SOURCE_RANGES + 1))
    if len(others) > MOST_SOURCE_RANGES:
        raise ValueError(f"denying these leaves more ranges than the limit of {MOST_SOURCE_RANGES}. Deny fewer")
    return others


def _networks(written: tuple[str, ...]) -> list[Network]:
    if len(written) > MOST_SOURCE_RANGES:
        raise ValueError(f"{len(written)} source ranges are more than the limit of {MOST_SOURCE_RANGES}. Merge some")
    networks = []
    for text in written:
        if not (network := parse_network(text)):
            raise ValueError(f"the source range {quoted(text)} cannot be used. Write it like 198.51.100.0/24")
        networks.append(network)
    return networks


def _addresses(service: Service, notices: list[Notice]) -> dict[int, Address]:
    if errors := service.annotation_errors("address"):
        raise ValueError(f"{errors[0]}.")
    asked: dict[int, Address] = {}
    for text in service.addresses:
        if not (address := parse_address(text)):
            raise ValueError(f"The requested address {quoted(text)} is not an IP address. Correct or remove it.")
        if address.is_unspecified:
            raise ValueError(f"{address} asks for DHCP, which is not supported. Request an address or a pool instead.")
        if asked.setdefault(address.version, address) != address:
            raise ValueError(f"Two IPv{address.version} addresses are requested. Ask for one of each family.")
    for family in set(asked) - set(service.families):
        message = f"{asked.pop(family)} is requested, but ipFamilies has no IPv{family}. Change one of the two."
        if not asked:
            raise ValueError(message)
        notices.append(Notice("NoVIP", message))
    return asked


def takeover_now(current: ServiceState, now: int) -> Takeover | None:
    """The Service's takeover record, with a rewrite counted if its status is not as we left it."""
    takeover = current.takeover
    return takeover.rewritten(now) if takeover and takeover.shown and current.has_anothers_status else takeover


def addresses_to_keep(settings: Settings, current: ServiceState) -> tuple[Address, ...]:
    """The addresses that a Service has from the other load balancer. It is served on these, or not at all."""
    are_pooled = all(address in settings.pooled for address in current.addresses)
    return current.addresses if current.has_class and current.is_arriving and are_pooled else ()


def _with_takeover(request: Request, settings: Settings, now: int) -> Request:
    """A Service with no class was written for another load balancer, and may show the address that it had there."""
    current = request.service.current
    if request.key.name != PRIMARY or not (takeover := takeover_now(current, now)):
        return request
    request = replace(request, avoids_wan=not (request.pool or request.addresses or request.bad_request))
    if takeover.is_waiting(now):
        return replace(request, shown=(), routes={})
    if takeover.shown:
        return replace(request, shown=takeover.shown)
    # Tenants can steer the other load balancer, so what it shows gets no more than a request for it would.
    kept: dict[int, Address] = {address.version: address for address in addresses_to_keep(settings, current)}
    conflicts = (
        f"It shows {kept[family]}, but asks for {asked}. Make the two agree."
        for family, asked in request.addresses.items()
        if kept.get(family, asked) != asked
    )
    return replace(
        request,
        shown=(),
        claim={held: pool for held, pool in request.claim.items() if kept.get(held.version, held) == held},
        addresses=request.addresses | kept,
        bad_request=request.bad_request or next(conflicts, ""),
    )
