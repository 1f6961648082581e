"""What a Service asks for, made usable: each part is either understood or refused with a reason."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice

from ..config import parsing
from ..config.settings import Settings
from ..messages import quoted
from ..model.addresses import EVERYWHERE, Address, AddressSet, Frontend, Network, parse_address, parse_network
from ..model.claims import Claim, read_claim
from ..model.cluster import Cluster, Service, Topic
from ..model.events import Event
from ..model.exposure import PRIMARY, AddressList, FrontendKey
from ..model.pool import Pool
from ..model.ports import Port
from ..resources.firewall import Firewall
from ..resources.port_forward import PortForward
from .backends import AddressLists, Backends
from .classless import without_a_class
from .pool_placement import placed
from .port_selection import node_ports_of

MOST_SOURCE_RANGES = 5000

SharingKey = tuple[str, str, str]
"""A key counts among frontends of one name, and within its namespace. That is "" in a pool that shares across them."""


@dataclass(frozen=True)
class Route:
    """How one family's traffic is let in and where it goes."""

    sources: AddressList | None  # None: anyone
    backends: AddressList
    from_memory: bool  # the cluster has no node of this family, so the list is all that is known


@dataclass(frozen=True)
class Request:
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
    events: tuple[Event, ...]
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
    """Those for the primary frontends of the Services that stay, along with the `published` ones, oldest first."""
    staying = [] if settings.teardown else [service for service in cluster.services if not service.leaving]
    requests = [*(_read_request(settings, service, lists) for service in staying), *published]
    requests = [
        without_a_class(each, settings, cluster.now) for each in _with_reservations(requests, settings, firewall)
    ]
    return sorted(requests, key=lambda request: request.seniority)


def _with_reservations(requests: list[Request], settings: Settings, firewall: Firewall) -> Iterator[Request]:
    """A reservation in a pool where its Service asks to be published is for that frontend."""
    reserved: dict[FrontendKey, list[tuple[Address, Pool]]] = defaultdict(list)
    keys = {(each.key.service, name) for each in requests for name in published_pools(each.service)}
    pools = [placed(pool, firewall) for pool in settings.pools]
    for pool in pools:
        for each in pool.reservations:
            name = pool.name if (each.service, pool.name) in keys else PRIMARY
            reserved[FrontendKey(each.service, name)].append((each.address, pool))
    forwarded: dict[FrontendKey, list[Frontend]] = defaultdict(list)
    for forward in firewall.of(PortForward) if reserved else ():
        forwarded[forward.key] += filter(None, [forward.frontend])
    for request in requests:
        if own := reserved.get(request.key):
            yield _reserving(request, own, [*request.claim] or forwarded[request.key] or [*request.shown], pools)
        else:
            yield request


def _reserving(
    request: Request, reserved: list[tuple[Address, Pool]], held: list[Frontend], pools: list[Pool]
) -> Request:
    """A reservation counts as the Service's own request, unless it asks for something else or is somewhere else."""
    addresses, events = dict(request.addresses), list(request.events)
    for address, pool in reserved:
        is_open = address.version in request.service.families and address.version not in addresses
        if not is_open or request.bad_request or request.pool not in ("", pool.name):
            continue
        in_its_family = [each for each in held if each.version == address.version]
        # While it waits for the address, its other family may come from any pool on that interface.
        near = [each.addresses for each in pools if each.interface == pool.interface]
        beside_it = all(
            isinstance(each, Address) and (each in dict(reserved) or any(each in some for some in near))
            for each in held
        )
        if address in held or (beside_it and not in_its_family):
            addresses[address.version] = address
        else:
            message = f"{address} is reserved for it, but a Service moves only if it asks. Request that address."
            events.append(Event("RequestUnmet", message))
    return replace(request, addresses=addresses, events=tuple(events))


def _read_request(settings: Settings, service: Service, lists: AddressLists) -> Request:
    events: list[Event] = []
    node_ports = node_ports_of(service, events)
    key = FrontendKey(service.key)
    routes = routes_of(key, service, lists, partial(lists.backends, service), events) if node_ports else {}
    try:
        addresses, bad_request = _addresses(service, events), ""
    except ValueError as error:
        addresses, bad_request = {}, str(error)
    events += unmet(service, "sharing", "extra", "hostnames")
    return Request(
        key=key,
        service=service,
        shown=service.current.addresses,
        claim=read_claim(service.current.claim, service.current.uid),
        has_our_finalizer=settings.finalizer in service.current.finalizers,
        node_ports=node_ports,
        routes=routes,
        pool=parsing.text(service.pool).lower(),
        addresses=addresses,
        bad_request=bad_request,
        events=tuple(events),
    )


def published_pools(service: Service) -> list[str]:
    return sorted(set(parsing.words(service.publishing.pools.lower()))) if service.publishing else []


def misread(service: Service, *topics: Topic) -> list[str]:
    return [each.message for each in service.misreadings if each.topic in topics]


def unmet(service: Service, *topics: Topic) -> list[Event]:
    """For the misreadings in spite of which it is served."""
    return [Event("RequestUnmet", f"{each}.") for each in misread(service, *topics)]


def routes_of(
    key: FrontendKey, service: Service, lists: AddressLists, backends_of: Callable[[int], Backends], events: list[Event]
) -> dict[int, Route]:
    routes = {}
    for family, ranges in _source_ranges(service, events).items():
        backends = backends_of(family)
        if backends.nodes:
            allowed = lists.sources(key, family, ranges) if ranges else None
            routes[family] = Route(allowed, backends.nodes, from_memory=not lists.has_nodes(family))
        elif service.needs_all_families and backends.event:
            both = "RequireDualStack gets both families or none. Or use PreferDualStack."
            events.append(Event(backends.event.reason, f"{backends.event.message} {both}"))
            return {}
        events += filter(None, [backends.event])
    return routes


def _source_ranges(service: Service, events: list[Event]) -> dict[int, list[Network]]:
    """The ranges of each family that is let in at all; an empty list lets anyone in. In doubt, nobody."""
    try:
        if (ranges := _allowed(service)) is None:
            return {family: [] for family in service.families}
    except ValueError as error:
        events.append(Event("SourceRangesRefused", f"Nothing is forwarded: {error}."))
        return {}
    by_family = {}
    for family in service.families:
        if own := [each for each in ranges if each.version == family]:
            by_family[family] = [] if any(each.prefixlen == 0 for each in own) else own
        else:
            cause = f"no source range is IPv{family}. Add one, or drop that family"
            cause = "all its sources are denied. Deny fewer" if service.source_policy.lower() == "deny" else cause
            message = f"IPv{family} is not forwarded: {cause}."
            events.append(Event("SourceRangesRefused", message))
    return by_family


def _allowed(service: Service) -> list[Network] | None:
    """None: anyone."""
    for message in misread(service, "sources"):
        raise ValueError(message[0].lower() + message[1:])
    policy = service.source_policy.lower()
    if policy not in ("", "allow", "deny"):
        raise ValueError(f"the src-ranges-policy {quoted(service.source_policy)} is not known. Write allow or deny")
    if not service.source_ranges:
        return None
    listed_ranges = _networks(service.source_ranges)
    if policy != "deny":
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


def _addresses(service: Service, events: list[Event]) -> dict[int, Address]:
    for message in misread(service, "address"):
        raise ValueError(f"{message}.")
    asked: dict[int, Address] = {}
    for text in parsing.words(service.addresses) if service.addresses else ():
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
        events.append(Event("NoVIP", message))
    return asked
