"""Whether a Service may have an address, a port and a source, for a primary and a published frontend alike.

`RULES` decides on addresses and ports. A rule returns the cause and the fix, or "" if it has nothing against them.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from enum import Flag, auto

from ..kinds.port_forward import first_position
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import InterfaceAddress, Port
from ..model.errors import listed, quoted
from ..model.notices import Notice
from ..model.ownership import is_target_list
from ..model.records import Address, Record, replace
from ..settings.pool_forms import Reservation
from ..settings.pools import Pool
from .allocations import NEW, Allocation, Allocations
from .backends import saved_members
from .requests import Request, Route, published_pools
from .sources import ClosedError

_MOST_REFUSED_TARGETS = 3


class Standing(Flag):
    """What a Service can show for an address."""

    NEWCOMER = auto()  # nothing: the address is being picked for it
    CLAIMANT = auto()  # only a claim, which a tenant can write
    IDLE = auto()  # it was served there, and has no forward now
    HOLDER = auto()


NEWCOMERS = Standing.NEWCOMER
NEVER_SERVED = NEWCOMERS | Standing.CLAIMANT
NOT_FORWARDED = NEVER_SERVED | Standing.IDLE
HOLDERS = Standing.HOLDER


class AddressRule(Record):
    why_not: Callable[[Allocations, Request, Allocation, Pool], str]
    binds: Standing  # these do not get the address
    closes: bool = False  # the others keep the address, and lose their forwards


class PortRule(Record):
    """A newcomer needs all its ports. A holder loses only the one that is refused."""

    why_not: Callable[[Allocations, Allocation, Port], str]
    binds: Standing


class Admission(Record):
    """What the holder of a frontend gets forwards for."""

    ports: tuple[Port, ...] = ()
    route: Route | None = None
    notices: tuple[Notice, ...] = ()


def refusal(allocations: Allocations, offer: Allocation, standing: Standing) -> str:
    """Why a Service of this standing does not get the address."""
    if not offer.pool or not offer.request:
        return "it is in no pool. Request another address, or add it to a pool" if standing in NEWCOMERS else ""
    for rule in _BINDING[standing]:
        if isinstance(rule, PortRule):
            for port in offer.ports:
                if why := rule.why_not(allocations, offer, port):
                    return f"{port} is refused, since {why}"
        elif why := rule.why_not(allocations, offer.request, offer, offer.pool):
            return why
    return ""


def closure(allocations: Allocations, request: Request, held: Allocation) -> Notice | None:
    """Why the settings allow a Service no forward at all on the address that it holds."""
    if not held.pool:
        message = f"No pool holds {held.destination}, so it is closed. Add it to a pool, or set opnsense_lb_renumber."
        return Notice("AddressOutsidePools", message) if held.key.is_published else None
    for rule in _CLOSING:
        if why := rule.why_not(allocations, request, held, held.pool):
            return Notice("NotAllowed", f"{held.destination} is closed, and kept for it: {why}.")
    return None


def allowed_route(allocations: Allocations, request: Request, held: Allocation, notices: list[Notice]) -> Route | None:
    """Its route, with only the sources and targets that it may have. If none is left, `notices` is told why."""
    family, sources = held.destination.version, allocations.lists.sources
    route = request.routes[family]
    try:
        clients = (
            sources.within_pool(route.clients, held.pool, held.key, family, notices) if held.pool else route.clients
        )
        if held.is_stranded:
            clients = sources.within_present(clients, held.forwards, held.key, family)
    except ClosedError as error:
        notices.insert(0, Notice("SourceRangesRefused", f"IPv{family} is not forwarded: {error}."))
        return None
    return _pool_targets(
        allocations, request, held, route if clients is route.clients else replace(route, clients=clients), notices
    )


def admit(allocations: Allocations, request: Request, held: Allocation) -> Admission:
    if held.destination.version not in request.routes:
        return Admission()
    if closed := closure(allocations, request, held):
        return Admission(notices=(closed,))
    carries_traffic, notices = _condition(allocations, held)
    if not carries_traffic or not (route := allowed_route(allocations, request, held, notices)):
        return Admission(notices=tuple(notices))
    by_cause: dict[str, list[Port]] = defaultdict(list)
    for port in (
        port for port in request.ports if port in route.backends and not _is_only_published(allocations, held, port)
    ):
        by_cause[_why_port_is_closed(allocations, held, port)].append(port)
    ports = by_cause.pop("", [])
    for cause, refused in by_cause.items():
        notices.append(Notice("PortRefused", f"{listed(refused)} on {held.destination} is not forwarded: {cause}."))
    return Admission(tuple(ports), route, tuple(notices))


def _is_only_published(allocations: Allocations, held: Allocation, port: Port) -> bool:
    """Whether it is a host range that is meant for a pool in which the Service is published, and not for this one."""
    if port in held.ports or held.key.is_published or not held.request:
        return False
    pools = filter(None, map(allocations.space.pools.get, published_pools(held.request.service)))
    return any(port in pool.allowed_host_ports for pool in pools)


def _why_port_is_closed(allocations: Allocations, held: Allocation, port: Port) -> str:
    for rule in _FOR_HOLDERS:
        if why := rule.why_not(allocations, held, port):
            return why
    return ""


def _condition(allocations: Allocations, held: Allocation) -> tuple[bool, list[Notice]]:
    """Whether the address itself can carry traffic, and what is wrong with it."""
    space, pool, destination = allocations.space, held.pool, held.destination
    if space.is_withdrawn(destination):
        fix = "To follow the prefix, write the pool's IPv6 addresses without it, as in ::100-::1ff."
        message = f"{destination} is withdrawn, and kept for it: it is {space.outdated_use(destination)}."
        return False, [Notice("PrefixLost", message if pool and pool.host_parts else f"{message} {fix}")]
    if held.is_stranded:
        stays_up = bool(held.forwards and held.interface)
        state = "It stays in service" if stays_up else "It stays reserved, with no rules"
        if pool:
            return stays_up, [Notice("PoolUnusable", f"{space.why_out_of_use(pool)} {state} on {destination}.")]
        fix = "Add it to a pool, request another address, or set opnsense_lb_renumber."
        return stays_up, [Notice("AddressOutsidePools", f"No pool holds {destination}. {state}. {fix}")]
    if pool and pool.makes_virtual_ips and not isinstance(destination, InterfaceAddress):
        makes_vip = not allocations.firewall.find(VirtualIP, destination) and not space.has_foreign_vip(destination)
        if makes_vip and (use := space.network_use(destination)):
            return False, [Notice("NoVIP", f"{destination} is {use}. Request another address.")]
    if (
        pool
        and pool.mode == "existing"
        and isinstance(destination, Address)
        and space.is_unanswered(destination, held.interface)
    ):
        message = f"The firewall does not answer for {destination}. Make a virtual IP for it, or use the mode alias."
        return True, [Notice("EnsureVIPFailed", message)]
    of_network = space.firewall_use(destination, pool) if pool and pool.mode == "existing" else ""
    if use := allocations.other_use(held) or of_network:
        fix = "Give that another address, or request another for this Service."
        return True, [Notice("AddressInUse", f"{destination} is also {use}, but the firewall takes its traffic. {fix}")]
    return True, []


def _namespace(_: Allocations, request: Request, offer: Allocation, pool: Pool) -> str:
    if pool.admits(offer.key.namespace):
        return ""
    return f'its pool "{pool.name}" is closed to namespace {offer.key.namespace}. Request another address'


def _publishing(_: Allocations, request: Request, offer: Allocation, pool: Pool) -> str:
    if not offer.key.is_published or pool.publish:
        return ""
    return f'its pool "{pool.name}" does not allow publishing. Have publish: true set there'


def _requested_pool(_: Allocations, request: Request, offer: Allocation, pool: Pool) -> str:
    """A primary claim may answer an earlier request. A published one must not reach a pool that was never asked."""
    if request.pool in ("", pool.name) or (offer.rank != NEW and not offer.key.is_published):
        return ""
    return f"it is not in pool {quoted(request.pool)}. Request another address or pool"


def _selector(_: Allocations, request: Request, offer: Allocation, pool: Pool) -> str:
    if pool.selects(request.service.matching_pools):
        return ""
    is_reserved = Reservation(offer.key.service, offer.destination) in pool.reservations  # type: ignore[arg-type]
    is_taken_over = offer.destination in request.service.current.addresses
    return "" if is_reserved or is_taken_over else f"its {for_other_labels(pool)}"


def _pool_in_use(allocations: Allocations, request: Request, offer: Allocation, pool: Pool) -> str:
    fault = allocations.space.faults.get(pool.name)
    return f'its pool "{pool.name}" is out of use: {fault}' if fault else ""


def _reservation(allocations: Allocations, request: Request, offer: Allocation, pool: Pool) -> str:
    reserved = allocations.space.reserved_for_others(offer.destination, offer.key.service)
    return f"it is {reserved}. Use another address" if reserved else ""


def _sharing(allocations: Allocations, request: Request, offer: Allocation, pool: Pool) -> str:
    # The stopped forward of a Service that has gone has no sharing key, so it keeps out only those who are new here.
    was_here = offer.destination in allocations.memory.of(offer.key)
    strangers = (other for other in allocations.strangers(offer) if not (was_here and other.is_only_a_stop))
    if not (holder := min((other.key for other in strangers), default=None)):
        return ""
    if any(allocations.contenders(offer, port) for port in offer.ports):
        fix = "Use another address, or free that one"
    elif holder.namespace != offer.key.namespace and not pool.share_across_namespaces:
        how = f'set shared: true on pool "{pool.name}", or share_across_namespaces: true to require the key'
        fix = f"A sharing key counts only within its namespace. To share it, {how}"
    else:
        fix = "To share it, give both Services the annotation opnsense.org/sharing-key, with one value"
    return f"{holder.service} holds it. {fix}"


def _firewall_use(allocations: Allocations, request: Request, offer: Allocation, pool: Pool) -> str:
    use = offer.destination.version in request.routes and allocations.space.firewall_use(offer.destination, pool)
    return f"it is {use}. Use another address" if use else ""


def _other_use(allocations: Allocations, request: Request, offer: Allocation, pool: Pool) -> str:
    use = offer.destination.version in request.routes and allocations.other_use(offer)
    return f"it is {use}. Use another address" if use else ""


def _prefix(allocations: Allocations, request: Request, offer: Allocation, pool: Pool) -> str:
    use = allocations.space.outdated_use(offer.destination)
    return f"it is {use}. Use another address" if use else ""


def _neighbours(allocations: Allocations, request: Request, offer: Allocation, pool: Pool) -> str:
    """Who asks for an address may know better, and one that is taken over is still answered for."""
    if offer.destination in request.addresses.values() or allocations.is_taken(offer.destination, None):
        return ""
    use = allocations.space.neighbours_use(offer.destination)
    return f"it is {use}. Use another address, or request this one" if use else ""


def _gateway(allocations: Allocations, request: Request, offer: Allocation, pool: Pool) -> str:
    use = isinstance(offer.destination, Address) and allocations.space.gateway_use(offer.destination)
    return f"it is {use}. Use another address" if use else ""


def _quota(allocations: Allocations, request: Request, offer: Allocation, pool: Pool) -> str:
    is_over = allocations.exceeds_quota(pool, offer.key, [offer.destination])
    return over_quota(pool, offer.key.namespace) if is_over else ""


def _link(allocations: Allocations, request: Request, offer: Allocation, pool: Pool) -> str:
    if allocations.space.address_of(offer.destination):
        return ""
    return f"{pool.interface} has no IPv{offer.destination.version} address. Check its link"


def _pool_ports(_: Allocations, offer: Allocation, port: Port) -> str:
    if offer.pool and offer.request and port not in offer.request.service_ports:
        is_allowed = port in offer.pool.allowed_host_ports
        return "" if is_allowed else f'the host_ports of pool "{offer.pool.name}" do not cover it. Have it listed there'
    if not offer.pool or offer.pool.allows(port):
        return ""
    return f'pool "{offer.pool.name}" does not list that port. Use another port, or list that one'


def _present_ports(_: Allocations, held: Allocation, port: Port) -> str:
    if not held.is_stranded or port in held.ports_on_interface:
        return ""
    return "an address gets no new port while no pool in use holds it. Mend the pools"


def _port_is_free(allocations: Allocations, offer: Allocation, port: Port) -> str:
    holder = min((other.key.service for other, _ in allocations.contenders(offer, port)), default="")
    return f"{holder} has it. Use another port or address" if holder else ""


def _port_is_won(allocations: Allocations, held: Allocation, port: Port) -> str:
    ahead = [
        (other.precedence(part), other.key.service)
        for other, part in allocations.contenders(held, port)
        if other.precedence(part) < held.precedence(part)
    ]
    return f"{min(ahead)[1]} has it. Use another port or address" if ahead else ""


def _foreign_rules(allocations: Allocations, offer: Allocation, port: Port) -> str:
    if port in offer.forwarded_ports and offer.rank != NEW:
        return ""
    # On an address of our own making a holder stays, provided that its forward takes nothing from the other rule.
    may_follow = offer.rank != NEW and offer.pool and offer.pool.makes_virtual_ips
    for rule in allocations.space.conflicts(offer.destination, offer.interface, port):
        if not (may_follow and rule.position < first_position(offer.destination)):
            return f"the firewall's rule {quoted(rule.description)} has it. Use another port or address"
    return ""


def _pool_targets(
    allocations: Allocations, request: Request, held: Allocation, route: Route, notices: list[Notice]
) -> Route | None:
    if request.service.current.has_class or not held.pool:
        return route
    names = {forward.backends for own in allocations.forwards.get(held.key, {}).values() for forward in own}
    stored = {member for name in filter(is_target_list, names) for member in saved_members(allocations.firewall, name)}
    causes = {
        member.network_address: allocations.space.why_not_a_target(
            member.network_address, held.pool, member not in stored
        )
        for member in next(iter(route.backends.values())).members
    }
    refused = [f"its status shows {target}, which {why}" for target, why in causes.items() if why]
    for cause in refused[:_MOST_REFUSED_TARGETS]:
        notices.append(Notice("PublishRefused", f'Pool "{held.pool.name}" does not forward to it: {cause}.'))
    allowed = [target for target, why in causes.items() if not why]
    backends = allocations.lists.targets(held.key, allowed, held.destination.version).nodes
    return replace(route, backends=dict.fromkeys(route.backends, backends)) if backends else None


RULES: tuple[AddressRule | PortRule, ...] = (
    AddressRule(_requested_pool, NEVER_SERVED),
    AddressRule(_namespace, NEVER_SERVED, closes=True),
    AddressRule(_publishing, NEVER_SERVED, closes=True),
    AddressRule(_selector, NEWCOMERS),
    AddressRule(_pool_in_use, NEWCOMERS),
    PortRule(_pool_ports, NEWCOMERS | HOLDERS),
    AddressRule(_reservation, NEVER_SERVED),
    AddressRule(_sharing, NEWCOMERS),
    PortRule(_port_is_free, NEWCOMERS),
    PortRule(_port_is_won, HOLDERS),
    AddressRule(_firewall_use, NOT_FORWARDED),
    AddressRule(_other_use, NEVER_SERVED),
    AddressRule(_prefix, NEWCOMERS),
    AddressRule(_neighbours, NEWCOMERS),
    AddressRule(_quota, NEVER_SERVED),
    PortRule(_foreign_rules, NEWCOMERS | HOLDERS),
    PortRule(_present_ports, HOLDERS),
    AddressRule(_link, NEWCOMERS),
    AddressRule(_gateway, NEWCOMERS),  # It is last because it needs the survey, which is slow.
)
_BINDING = {standing: [rule for rule in RULES if standing in rule.binds] for standing in Standing}
_CLOSING = [rule for rule in RULES if isinstance(rule, AddressRule) and rule.closes]
_FOR_HOLDERS = [rule for rule in _BINDING[HOLDERS] if isinstance(rule, PortRule)]


def for_other_labels(pool: Pool) -> str:
    labels = listed([quoted(selector) for selector in pool.service_selector], most=3, between=" or ")
    return f'pool "{pool.name}" is for Services whose labels match {labels}. Label the Service, or use another pool'


def over_quota(pool: Pool, namespace: str) -> str:
    return (
        f'namespace {namespace} may hold no more than {pool.max_per_namespace} of the addresses of pool "{pool.name}". '
        "Share or free one, or have max_per_namespace raised"
    )
