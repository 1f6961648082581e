"""Which of a Service's ports can be forwarded, and which it wants to be.

What a Service asks for, made usable: each part is either understood or refused with a reason.

What a Service with no class asks for. It was written for another load balancer, and may show its address.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import islice

from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..model.addresses import (
    EVERYWHERE,
    PROTOCOLS,
    AddressSet,
    Destination,
    Network,
    Port,
    parse_address,
    parse_network,
)
from ..model.cluster import Claim, Cluster, Service, ServicePort, ServiceState, Takeover, Topic, read_claim
from ..model.errors import listed, quoted
from ..model.frontend import PRIMARY, AddressList, FrontendKey
from ..model.notices import Notice
from ..model.pool import Pool
from ..model.records import Address, Record, replace
from ..settings import parsing
from ..settings.pools import read_port_range
from ..settings.table import Settings
from .backends import AddressLists, Backends
from .space import placed

MOST_PORTS = 1000
MOST_SELECTIONS = 100


def node_ports_of(service: Service, notices: list[Notice], published: str | None = None) -> dict[Port, int]:
    """`published` narrows them further, for a published frontend."""
    if len(service.ports) > MOST_PORTS:
        message = f"{len(service.ports)} ports are more than the limit of {MOST_PORTS}. Split the Service."
        notices.append(Notice("PortRefused", message))
        return {}
    wanted = service.ports
    for annotation, written in (("opnsense.org/ports", service.only_ports), ("opnsense.org/publish-ports", published)):
        if written is not None:
            selected = _selected(service, annotation, written, notices)
            wanted = tuple(each for each in wanted if each in selected)
    usable = {each.port: each.node_port for each in wanted if each.node_port and each.protocol in PROTOCOLS}
    refused = [each.port for each in wanted if each.port not in usable]
    no_node_port = "there is no node port. Set allocateLoadBalancerNodePorts to true, or give the port a nodePort"
    wrong_protocol = "the firewall forwards ports only for TCP and UDP. Use one of those"
    for why, ports in (
        (wrong_protocol, [port for port in refused if port.protocol not in PROTOCOLS]),
        (no_node_port, [port for port in refused if port.protocol in PROTOCOLS]),
    ):
        if ports:
            notices.append(Notice("PortRefused", f"{listed(ports)} is not forwarded: {why}."))
    return usable


def _selected(service: Service, annotation: str, written: str, notices: list[Notice]) -> set[ServicePort]:
    """An entry that is not understood selects nothing."""
    # A mapping such as "80: 3000" stays one entry, or half of it would select a port.
    entries = dict.fromkeys(parsing.words(re.sub(r" ?([:=>\u2192]) ?", r"\1", " ".join(written.lower().split()))))
    fix = "List ports of the Service by number or name, such as 443, 53/udp, 8000-8010, https."
    if not 0 < len(entries) <= MOST_SELECTIONS:
        count = f"more entries than the limit of {MOST_SELECTIONS}" if entries else "no entry"
        notices.append(Notice("PortRefused", f"No port is selected: {annotation} has {count}. {fix}"))
        return set()
    matches = {entry: _matching(service, entry) for entry in entries}
    if unknown := [quoted(entry) for entry, ports in matches.items() if not ports]:
        notices.append(Notice("PortRefused", f"{listed(unknown, most=3)} in {annotation} matches no port. {fix}"))
    return {port for ports in matches.values() for port in ports}


def _matching(service: Service, entry: str) -> list[ServicePort]:
    if ":" in entry:  # Docker means OUTER:INNER by it, and OPNsense a range.
        return []
    with suppress(ValueError):
        ports = read_port_range(entry)
        return [each for each in service.ports if ports.first <= each.number <= ports.last and each.port in ports]
    return [each for each in service.ports if each.name == entry]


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
    forwarded: dict[FrontendKey, list[Destination]] = defaultdict(list)
    for forward in firewall.of(PortForward) if reserved else ():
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
            notices.append(Notice("RequestUnmet", message))
    return replace(request, addresses=addresses, notices=tuple(notices))


def _read_request(settings: Settings, service: Service, lists: AddressLists) -> Request:
    notices: list[Notice] = []
    node_ports = node_ports_of(service, notices)
    key = FrontendKey(service.key)
    routes = routes_of(key, service, lists, partial(lists.backends, service), notices) if node_ports else {}
    try:
        addresses, bad_request = _addresses(service, notices), ""
    except ValueError as error:
        addresses, bad_request = {}, str(error)
    notices += unmet(service, "sharing", "extra", "hostnames")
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
        notices=tuple(notices),
    )


def published_pools(service: Service) -> list[str]:
    return sorted(set(parsing.words(service.publishing.pools.lower()))) if service.publishing else []


def misread(service: Service, *topics: Topic) -> list[str]:
    return [each.message for each in service.invalid_annotations if each.topic in topics]


def unmet(service: Service, *topics: Topic) -> list[Notice]:
    """For the invalid_annotations in spite of which it is served."""
    return [Notice("RequestUnmet", f"{each}.") for each in misread(service, *topics)]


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
        if own := [each for each in ranges if each.version == family]:
            by_family[family] = [] if any(each.prefixlen == 0 for each in own) else own
        else:
            cause = f"no source range is IPv{family}. Add one, or drop that family"
            cause = "all its sources are denied. Deny fewer" if service.source_policy.lower() == "deny" else cause
            message = f"IPv{family} is not forwarded: {cause}."
            notices.append(Notice("SourceRangesRefused", message))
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


def _addresses(service: Service, notices: list[Notice]) -> dict[int, Address]:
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
        notices.append(Notice("NoVIP", message))
    return asked


def takeover_now(current: ServiceState, now: int) -> Takeover | None:
    """Its record, with a rewrite counted if its status is not as we left it."""
    takeover = current.takeover
    return takeover.rewritten(now) if takeover and takeover.shown and current.has_anothers_status else takeover


def addresses_to_keep(settings: Settings, current: ServiceState) -> tuple[Address, ...]:
    """Those that it has from the other load balancer. It is served on these, or not at all."""
    are_pooled = all(each in settings.pooled for each in current.addresses)
    return current.addresses if current.has_class and current.is_arriving and are_pooled else ()


def without_a_class(request: Request, settings: Settings, now: int) -> Request:
    current = request.service.current
    if request.key.name != PRIMARY or not (takeover := takeover_now(current, now)):
        return request
    request = replace(request, avoids_wan=not (request.pool or request.addresses or request.bad_request))
    if takeover.is_waiting(now):
        return replace(request, shown=(), routes={})
    if takeover.shown:
        return replace(request, shown=takeover.shown)
    # Tenants can steer the other load balancer, so what it shows gets no more than a request for it would.
    kept: dict[int, Address] = {each.version: each for each in addresses_to_keep(settings, current)}
    conflicts = (
        f"It shows {kept[family]}, but asks for {asked}. Make the two agree."
        for family, asked in request.addresses.items()
        if kept.get(family, asked) != asked
    )
    return replace(
        request,
        shown=(),
        claim={each: pool for each, pool in request.claim.items() if kept.get(each.version, each) == each},
        addresses=request.addresses | kept,
        bad_request=request.bad_request or next(conflicts, ""),
    )
