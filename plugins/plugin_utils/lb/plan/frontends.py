"""From who holds what to how each Service is reached, and what it is told about that.

Taking over Services that have no class: which go ahead in this pass, which wait, and what they are told.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from ..allocate.admission import admit
from ..allocate.allocations import Allocation, Allocations
from ..allocate.allocator import pool_asked_for
from ..allocate.requests import Request, Route, addresses_to_keep, takeover_now
from ..allocate.space import AddressSpace
from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward, first_position
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import Address, AddressSet, Frontend, InterfaceAddress, Port
from ..model.cluster import REWRITES, Cluster, Service, ServiceState, Takeover, TakeoverStep, write_claim
from ..model.errors import listed, quoted
from ..model.frontend import PRIMARY, ExposedFrontend, Exposure, FrontendKey
from ..model.notices import Event
from ..settings.table import Settings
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


def take_over(settings: Settings, cluster: Cluster, servings: Mapping[str, Serving]) -> dict[str, Serving]:
    """The servings, with a step for each Service that has no class, and without what is held back."""
    return {key: _with_step(settings, serving, cluster.now) for key, serving in servings.items()}


def _with_step(settings: Settings, serving: Serving, now: int) -> Serving:
    current = serving.exposure.service.current
    if not current.has_class or not (record := takeover_now(current, now)):
        return serving
    kept = addresses_to_keep(settings, current)
    if record.is_waiting(now):
        serving = _held_back(serving, record, status_conflict(current))
    elif not set(kept) <= set(serving.addresses):
        serving = _held_back(serving, record, *_why_not(kept, serving))
    else:
        trial = _trial(current, record, record.shown or kept or serving.addresses)
        serving = replace(serving, takeover=TakeoverStep(record, trial))
    return serving


def status_conflict(current: ServiceState) -> Event:
    return Event(
        "StatusConflict",
        "Another controller keeps rewriting its status, so the firewall does not serve it. Stop that load balancer. "
        "This is tried again within five minutes, or at once after: "
        f"kubectl -n {current.namespace} annotate service {current.name} {REWRITES}-",
    )


def hairpin_advice(settings: Settings, cluster: Cluster, firewall: Firewall, space: AddressSpace) -> Iterator[Event]:
    """Clients beside the nodes had their answers straight from a node, which will no longer do."""
    arriving = (each.current for each in cluster.services if not each.leaving and not settings.hairpin)
    pools = (space.pool_of(address) for each in arriving for address in addresses_to_keep(settings, each))
    nodes = AddressSet.of(address for node in cluster.nodes for address in node.addresses)
    for name, interface in {(pool.name, pool.interface) for pool in pools if pool}:
        if nodes.meets(AddressSet.of(firewall.interface(interface).subnets)):
            yield Event(
                "HairpinOff",
                f'Pool "{name}" is on {interface}, where the nodes are, so clients and pods there cannot reach the '
                "Services that are taken over. Set opnsense_lb_hairpin: true.",
            )


def _trial(current: ServiceState, record: Takeover, addresses: tuple[Address, ...]) -> tuple[Address, ...]:
    """A new Service's empty status is no sign of anyone."""
    is_suspect = record.shown or record.is_contested or current.has_anothers_status
    return addresses if is_suspect and not current.shows(addresses) else ()


def _held_back(serving: Serving, record: Takeover, *events: Event) -> Serving:
    exposure = serving.exposure
    others = replace(exposure, frontends=tuple(each for each in exposure.frontends if each.name != PRIMARY))
    claim, step = exposure.service.current.claim, TakeoverStep(record, is_held_back=True)
    return replace(serving, exposure=others, claim=claim, addresses=(), events=events, takeover=step)


def _why_not(kept: tuple[Address, ...], serving: Serving) -> tuple[Event, ...]:
    lost = listed([each for each in kept if each not in serving.addresses])
    fits = len(kept) == len({each.version for each in kept} & set(serving.exposure.service.families))
    fix = "Mend what its other Warnings name" if fits else "It can have one address of each of its ipFamilies"
    return *serving.events, Event("NotTakenOver", f"It would lose {lost}, so it is left as it is. {fix}.")
