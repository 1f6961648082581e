"""From who holds what to each Service's frontends, its claims, and what it is told about them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain

from ..allocate.admission import admit
from ..allocate.allocations import Allocation, Allocations
from ..allocate.allocator import pool_asked_for
from ..allocate.requests import Request, Route
from ..allocate.space import AddressSpace
from ..kinds.alias import Alias
from ..kinds.firewall import Context, Firewall
from ..kinds.guard import Guard
from ..kinds.port_forward import PortForward, StoredForwards, first_position
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, Destination, InterfaceAddress, Port
from ..model.cluster import Cluster, Service, ServiceState, read_claim, write_claim
from ..model.errors import quoted
from ..model.frontend import (
    Frontend,
    FrontendKey,
    Guards,
    ServicePlan,
    Target,
    VirtualIPForm,
)
from ..model.notices import Notice
from ..model.records import Address, replace
from ..settings.table import Settings
from .backup import with_failover
from .dns_target import set_dns_target
from .folding import folded
from .reach import Reaches
from .takeover import step_of_takeover

# The Go opnsense-lb-controller uses this finalizer whatever its class.
INHERITED_FINALIZER = "opnsense.org/opnsense-lb"
_NARROW_IT = "Narrow that rule to one address, or put ours before it."


def plan_services(
    context: Context,
    cluster: Cluster,
    requests: Sequence[Request],
    allocations: Allocations,
    reaches: Reaches,
    unmet: Mapping[FrontendKey, Sequence[Notice]],
    unpublished: Mapping[str, Sequence[Notice]],
) -> dict[str, ServicePlan]:
    """Oldest first. `unmet` and `unpublished` say why a frontend, or a Service, does not get what it asks for."""
    requests_of = defaultdict(list)
    for request in requests:
        requests_of[request.key.service].append(request)
    plans = {}
    for service in sorted(cluster.services, key=lambda service: (service.created, service.key)):
        is_leaving = bool(context.settings.teardown) or not service.stays
        planned = plans[service.key] = ServicePlan(_our_part(service, cluster, allocations), is_leaving)
        if is_leaving:
            continue
        planned.notices += (replace(notice, is_about_publishing=True) for notice in unpublished.get(service.key, ()))
        held = {request: _add_frontends(planned, request, allocations, unmet) for request in requests_of[service.key]}
        planned.takeover = step_of_takeover(planned, context.settings, cluster)
        planned.frontends = [
            with_failover(
                reaches.added_to(frontend, planned),
                allocations.space.pool_of(frontend.destination),
                context,
                cluster.state.backup,
            )
            for frontend in planned.frontends
        ]
        present = StoredForwards(context.firewall, service.key)
        planned.frontends = [folded(frontend, present) for frontend in planned.frontends]
        set_dns_target(planned, chain.from_iterable(held.values()), allocations.space)
        _set_claims(planned, context, held, allocations.space)
    return plans


def our_finalizers(settings: Settings, current: ServiceState) -> set[str]:
    return {settings.finalizer, INHERITED_FINALIZER} & set(current.finalizers)


def _our_part(service: Service, cluster: Cluster, allocations: Allocations) -> Service:
    """A Service that went to another instance's class may bear that one's claim and Ready condition by now."""
    current, key = service.current, FrontendKey(service.key)
    if current.has_class or not (claim := read_claim(current.claim, current.uid)):
        return service
    ours = (*allocations.forwarded_destinations(key), *allocations.memory.of(key))
    is_ours = any(destination in ours or allocations.space.pool_of(destination) for destination in claim)
    is_anothers = cluster.other_classes.get(service.key) and not is_ours
    return replace(service, current=replace(current, claim="", readiness=None)) if is_anothers else service


def _add_frontends(
    planned: ServicePlan, request: Request, allocations: Allocations, unmet: Mapping[FrontendKey, Sequence[Notice]]
) -> list[Allocation]:
    """Return what the request holds, open or closed."""
    by_family = allocations.held_or_parked(request.key)
    held = [by_family[family] for family in request.service.families if family in by_family]
    notices = list(request.notices)
    for allocation in held:
        admission = admit(allocations, request, allocation)
        notices += admission.notices
        if admission.route and admission.ports:
            frontend = _frontend(request, allocation, admission.ports, admission.route, allocations, notices)
            planned.frontends.append(frontend)
        if len(admission.ports) < len(request.ports) and _loses_a_port(
            allocation, request.ports.keys() - admission.ports, allocations.firewall
        ):
            planned.closed_because += (notice.message for notice in admission.notices)
    if not request.key.is_published:
        planned.notices += (*notices, *unmet.get(request.key, ()))
    else:
        notices += (_not_published(request, notice, allocations.space) for notice in unmet.get(request.key, ()))
        planned.notices += (replace(notice, is_about_publishing=True) for notice in notices)
    return held


def _loses_a_port(held: Allocation, refused: Collection[Port], firewall: Firewall) -> bool:
    return any(
        (forward.key, forward.destination) == (held.key, held.destination) and not forward.disabled
        for forward in firewall.of_service(PortForward, held.key.service)
        if any(map(forward.port.shared_with, refused))
    )


def _not_published(request: Request, refusal: Notice, space: AddressSpace) -> Notice:
    if refusal.reason == "PublishRefused":
        return refusal
    fits = space.pools[request.pool].allows_all(request.service_ports)
    hint = "" if fits else " To publish only some ports, list them in opnsense.org/publish-ports."
    return replace(refusal, message=f'Publishing in pool "{request.pool}": {refusal.message}{hint}')


def _set_claims(
    planned: ServicePlan, context: Context, held: Mapping[Request, list[Allocation]], space: AddressSpace
) -> None:
    current, takeover = planned.current, planned.takeover
    primary: dict[Destination, str] = {}
    published: dict[Destination, str] = {}
    for request, allocations in held.items():
        for allocation in allocations:
            if request.key.is_published:
                published[allocation.destination] = request.key.name
            elif allocation.pool or request.claim:
                primary[allocation.destination] = pool_asked_for(request, allocation)
            else:  # With no claim yet, a Service outside every pool is taken to be where it asked to be.
                primary[allocation.destination] = request.pool if request.pool in space.pools else ""
    claim = current.claim if takeover and takeover.is_held_back else write_claim(primary, current.uid)
    finalizers = our_finalizers(context.settings, current)
    is_claimed = current.claim == claim and (finalizers == {context.settings.finalizer} or not (finalizers or claim))
    if takeover:
        is_marked = takeover.record.is_marked or not claim
        is_claimed = takeover.record == current.takeover and (takeover.is_held_back or (is_claimed and is_marked))
    planned.claim = None if is_claimed or not current.has_class else claim
    planned.published_claim = write_claim(published, current.uid)
    if context.firewall.too_old:  # The firewall gets nothing new, so there is nothing to claim or to take over.
        planned.claim = planned.takeover = None
        if planned.is_to_claim:
            planned.published_claim = current.published.claim if current.published.has_finalizer else ""


def _frontend(
    request: Request,
    held: Allocation,
    ports: Sequence[Port],
    route: Route,
    allocations: Allocations,
    notices: list[Notice],
) -> Frontend:
    destination, space = held.destination, allocations.space
    virtual_ip = _virtual_ip(held, allocations, notices)
    notices += sorted(_foreign_notices(held, ports, space), key=lambda notice: notice.message)
    notices += _behind_a_guard(held, allocations)
    if not (address := space.address_of(destination)):
        notices.append(
            Notice("NoVIP", f"{held.interface} has no IPv{destination.version} address now. Check its link.")
        )
    return Frontend(
        name=request.key.name,
        destination=destination,
        address=address,
        interface=held.interface,
        ports={port: Target(route.backends[port], request.ports[port].number) for port in ports},
        sources=route.clients.allowed,
        pool=held.pool.name if held.pool else "",
        has_link=space.site[held.interface].has_link,
        virtual_ip=virtual_ip,
        guards=tuple(dict.fromkeys((*route.clients.guards, *_guards(held, allocations)))),
        log=bool(held.pool and held.pool.log),
    )


def _guards(held: Allocation, allocations: Allocations) -> Guards:
    family = held.destination.version
    if not isinstance(held.destination, InterfaceAddress) or allocations.firewall.too_old:
        return ()
    others = allocations.space.others_on(held.interface, family, partial(_stays, allocations, held.interface))
    return (("others", allocations.lists.others(held.interface, others, family)),) if others else ()


def _stays(allocations: Allocations, interface: str, address: Address) -> bool:
    """Whether it is still on the interface after this pass. If a guard listed one that goes, the next would write."""
    is_pinned = allocations.firewall.find(VirtualIP, address) and _pin(address, allocations, allocations.firewall)
    return bool(is_pinned) or any(
        held.interface == interface and held.request and admit(allocations, held.request, held).ports
        for held in allocations.holders_of(address)
    )


def _virtual_ip(held: Allocation, allocations: Allocations, notices: list[Notice]) -> VirtualIPForm | None:
    """None if the address is someone else's by design, or if ours has to stay as it is."""
    address, firewall, pool = held.destination, allocations.firewall, held.pool
    if isinstance(address, InterfaceAddress) or held.is_stranded or not pool or not pool.makes_virtual_ips:
        return None
    stored = firewall.find(VirtualIP, address)
    if not stored and allocations.space.has_foreign_vip(address):
        return None
    form = VirtualIPForm(by_proxy_arp=pool.mode == "proxy_arp")
    if address.version == 6 and held.interface in firewall.prefix_aliases_on:
        # Such an alias has a member for each prefix on the interface, and a /128 would be that member itself.
        subnets = (subnet for subnet in firewall.site[held.interface].subnets if address in subnet)
        form = replace(form, bits=min(64, max((subnet.prefixlen for subnet in subnets), default=64)))
    is_moving = stored and stored.interface != held.interface
    changes_form = stored and (
        stored.bits != form.bits if address.version == 6 else stored.by_proxy_arp > form.by_proxy_arp
    )
    if stored and (is_moving or changes_form) and (pin := _pin(address, allocations, firewall)):
        message = f"The virtual IP {address} stays on {stored.interface}, because {pin} uses it."
        notices.append(Notice("LeftOnFirewall", f"{message} Move or remove that first.", loses_traffic=bool(is_moving)))
        return None
    return form


def _pin(address: Address, allocations: Allocations, firewall: Firewall) -> str:
    if (VirtualIP.kind, address) in firewall.named_by_stopped:
        return "a disabled rule"
    own = "the firewall itself" if firewall.is_primary(address) else ""
    return firewall.pins.get(str(address)) or allocations.unwatched_holders.get(address, own)


def _behind_a_guard(held: Allocation, allocations: Allocations) -> Iterator[Notice]:
    """Such a forward is not moved back: it may be meant to come after a rule of the administrator's."""
    address, firewall = held.destination, allocations.firewall
    last = first_position(InterfaceAddress(held.interface, address.version)) - 1
    late = [own for own in held.forwards if own.position >= last and not own.disabled]
    if isinstance(address, InterfaceAddress) or not late:
        return
    for guard in (guard for guard in firewall.of(Guard) if guard.role == "others"):
        listing = firewall.find(Alias, guard.listing)
        if listing and address in AddressSet.of(listing.members):
            for port in sorted({own.port for own in late if own.port.shared_with(guard.port)}):
                message = f"Its rule for {port} on {address} was moved behind one of our No RDR rules, which stops it."
                yield Notice("ForeignRule", f"{message} Give it a sequence below {last}.", loses_traffic=True)


def _foreign_notices(held: Allocation, ports: Sequence[Port], space: AddressSpace) -> Iterator[Notice]:
    destination, interface, messages, winners = held.destination, held.interface, {}, set()
    if held.pool and held.pool.makes_virtual_ips and not isinstance(destination, InterfaceAddress):
        for rule in space.rules.naming[destination]:
            messages[rule] = f"also uses {destination}. Give that rule an address outside the pool."
    main = [forward for forward in held.forwards if not forward.is_twin]
    positions, ranges = {own.port: own.position for own in main}, [own for own in main if own.port.last]
    is_on_the_interface = not (held.pool and held.pool.mode == "proxy_arp")
    for port in ports:
        on_own = list(space.rules.on_own_address(destination, interface, port))
        if not (conflicts := list(space.conflicts(destination, interface, port))) and not on_own:
            continue
        covering = (own.position for own in ranges if own.port.covers(port))
        ours = positions.get(port) or next(covering, first_position(destination))
        for rule in on_own:
            if rule.position <= ours and is_on_the_interface:
                winners.add(rule)
                cause = f"comes first on {port}, and the address of {interface} includes its virtual IPs."
                has_other_way = held.pool and destination.version == 4 and space.could_use_proxy_arp(held.pool)
                other_way = ", or use the mode proxy_arp" if has_other_way else ""
                avoid_it = f"Move the firewall's own service to another port{other_way}."
                messages[rule] = f"{cause} {avoid_it if rule.built_in else _NARROW_IT}"
        for rule in conflicts:
            messages[rule] = f"also has {port} on {destination}, and the earlier rule wins. Remove one of the two."
            if rule.position <= ours and rule.is_on(interface):
                winners.add(rule)
    for rule, message in messages.items():
        subject = f"The firewall's rule {quoted(rule.description)}"
        yield Notice("ForeignRule", f"{subject} {message}", loses_traffic=rule in winners)
