"""From who holds what to how each Service is reached, and what it is told about that."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace

from ..ipam.address_space import AddressSpace
from ..ipam.admission import admit
from ..ipam.allocations import Allocation, Allocations
from ..ipam.allocator import pool_asked_for
from ..ipam.requests import Request, Route
from ..messages import quoted
from ..model.addresses import Address, Frontend, InterfaceAddress
from ..model.claims import write_claim
from ..model.cluster import Service
from ..model.events import Event
from ..model.exposure import PRIMARY, ExposedFrontend, Exposure, FrontendKey
from ..model.ports import Port
from ..model.takeover import TakeoverStep
from ..resources.firewall import Firewall
from ..resources.port_forward import PortForward, first_position
from ..resources.virtual_ip import VirtualIP
from .publication import Publication

_NARROW_IT = "Narrow that rule to one address, or put ours before it."
_AVOID_IT = "Move the firewall's own service to another port, or disable anti-lockout."


@dataclass(frozen=True)
class Serving:
    """What one Service gets. Its claim and the addresses for its status are those of its primary frontend."""

    exposure: Exposure
    claim: str
    addresses: tuple[Address, ...]
    events: tuple[Event, ...]
    publication: Publication
    closed: tuple[str, ...]  # why forwards go that it still asks for
    takeover: TakeoverStep | None = None


def serve(
    services: Iterable[Service],
    requests: Sequence[Request],
    allocations: Allocations,
    refusals: Mapping[FrontendKey, Sequence[Event]],
) -> dict[str, Serving]:
    """For the Services that stay, oldest first. `refusals` say why a frontend did not get what it asks for."""
    by_service = defaultdict(list)
    for request in requests:
        by_service[request.key.service].append(request)
    in_order = sorted(services, key=lambda each: (each.created, each.key))
    return {each.key: _serving(each, by_service[each.key], allocations, refusals) for each in in_order}


def _serving(
    service: Service, requests: list[Request], allocations: Allocations, refusals: Mapping[FrontendKey, Sequence[Event]]
) -> Serving:
    frontends: list[ExposedFrontend] = []
    remembered = [route.backends for each in requests for route in each.routes.values() if route.from_memory]
    claim, published, events, published_events = "", dict[Frontend, str](), list[Event](), list[Event]()
    closed: list[str] = []
    for request in requests:
        by_family, name = allocations.of(request.key), request.key.name
        parked = {family: kept for family, kept in allocations.parked[request.key].items() if family not in by_family}
        held = list(filter(None, map((parked | by_family).get, service.families)))
        told = list(request.events)
        for allocation in held:
            admission = admit(allocations, request, allocation)
            told += admission.events
            if admission.route and admission.ports:
                exposed, warnings = _expose(request, allocation, admission.ports, admission.route, allocations)
                frontends.append(exposed)
                told += warnings
            was_open = {
                f.port for f in allocations.firewall.of_service(PortForward, service.key) if _is_open_at(f, allocation)
            }
            if was_open.intersection(allocation.ports).difference(admission.ports):
                closed += (event.message for event in admission.events)
        if name == PRIMARY:
            claim, events = _claim(request, held, allocations.space), [*told, *refusals.get(request.key, ())]
        else:
            published |= {each.frontend: name for each in held}
            unmet = (_not_published(request, each, allocations.space) for each in refusals.get(request.key, ()))
            published_events += (*told, *unmet)
    addresses: dict[str, tuple[Address, ...]] = defaultdict(tuple)
    for each in frontends:
        addresses[each.name] += tuple(filter(None, [allocations.space.address_of(each.frontend)]))
    shown = addresses.pop(PRIMARY, ())
    publication = Publication(write_claim(published, service.current.uid), dict(addresses), tuple(published_events))
    exposure = Exposure(service, tuple(frontends), tuple(remembered))
    return Serving(exposure, claim, shown, tuple(events), publication, tuple(closed))


def _is_open_at(forward: PortForward, allocation: Allocation) -> bool:
    return (forward.key, forward.frontend) == (allocation.key, allocation.frontend) and not forward.disabled


def _not_published(request: Request, refusal: Event, space: AddressSpace) -> Event:
    if refusal.reason == "PublishRefused":
        return refusal
    fits = space.pools[request.pool].allows_all(request.node_ports)
    hint = "" if fits else " To publish only some ports, list them in opnsense.org/publish-ports."
    return replace(refusal, message=f'Publishing in pool "{request.pool}": {refusal.message}{hint}')


def _claim(request: Request, held: list[Allocation], space: AddressSpace) -> str:
    # With no claim yet, a Service outside every pool is taken to be where it asked to be.
    asked = request.pool if request.pool in space.pools else ""
    claim = {each.frontend: pool_asked_for(request, each) if each.pool or request.claim else asked for each in held}
    return write_claim(claim, request.service.current.uid)


def _expose(
    request: Request, allocation: Allocation, ports: Sequence[Port], route: Route, allocations: Allocations
) -> tuple[ExposedFrontend, list[Event]]:
    frontend, interface, space = allocation.frontend, allocation.interface, allocations.space
    firewall, needs_virtual_ip, events = allocations.firewall, False, []
    makes_addresses = allocation.pool and allocation.pool.mode == "alias" and not allocation.is_frozen
    if makes_addresses and not isinstance(frontend, InterfaceAddress):
        stored = firewall.find(VirtualIP, frontend)
        needs_virtual_ip = bool(stored) or not space.has_foreign_vip(frontend)
        if stored and stored.interface != interface and (pin := _pin(frontend, allocations, firewall)):
            message = f"The virtual IP {frontend} stays on {stored.interface}, because {pin} uses it."
            events.append(Event("LeftOnFirewall", f"{message} Move or remove that first.", loses_traffic=True))
            needs_virtual_ip = False
    events += _foreign_events(allocation, interface, ports, space)
    if not space.address_of(frontend):
        events.append(Event("NoVIP", f"{interface} has no IPv{frontend.version} address now. Check its link."))
    node_ports = {port: request.node_ports[port] for port in ports}
    log = bool(allocation.pool and allocation.pool.log)
    return ExposedFrontend(
        request.key.name,
        frontend,
        interface,
        needs_virtual_ip,
        node_ports,
        route.sources,
        route.backends,
        log,
        allocation.is_frozen,
    ), events


def _pin(address: Address, allocations: Allocations, firewall: Firewall) -> str:
    if (VirtualIP.kind, address) in firewall.named_by_stopped:
        return "a disabled rule"
    own = "the firewall itself" if firewall.is_primary(address) else ""
    return firewall.pins.get(str(address)) or allocations.bystanders.get(address, own)


def _foreign_events(allocation: Allocation, interface: str, ports: Sequence[Port], space: AddressSpace) -> list[Event]:
    frontend, messages, winners = allocation.frontend, {}, set()
    if allocation.pool and allocation.pool.mode == "alias" and not isinstance(frontend, InterfaceAddress):
        for rule in space.rules.naming[frontend]:
            messages[rule] = f"also uses {frontend}. Give that rule an address outside the pool."
    positions = {forward.port: forward.position for forward in allocation.forwards}
    for port in ports:
        ours = positions.get(port, first_position(frontend))
        for rule in space.rules.on_own_address(frontend, interface, port):
            if rule.position <= ours:
                winners.add(rule)
                cause = f"comes first on {port}, and the address of {interface} includes its virtual IPs."
                messages[rule] = f"{cause} {_AVOID_IT if rule.built_in else _NARROW_IT}"
        for rule in space.conflicts(frontend, interface, port):
            messages[rule] = f"also has {port} on {frontend}, and the earlier rule wins. Remove one of the two."
            if rule.position <= ours and rule.is_on(interface):
                winners.add(rule)
    events = (
        Event("ForeignRule", f"The firewall's rule {quoted(rule.description)} {message}", rule in winners)
        for rule, message in messages.items()
    )
    return sorted(events, key=lambda event: event.message)
