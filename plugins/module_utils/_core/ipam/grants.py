"""Which of its ports the holder of a frontend gets forwards for, and why not the others."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field

from ..messages import listed, quoted
from ..model.addresses import InterfaceAddress
from ..model.events import Event
from ..model.ports import Port
from ..resources.port_forward import first_position
from ..resources.virtual_ip import VirtualIP
from .allocations import Allocation, Allocations
from .objections import out_of_use
from .requests import Request
from .sources import Sources


@dataclass
class Grant:
    ports: list[Port] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    sources: Sources = Sources(None)


def grant(allocations: Allocations, allocation: Allocation) -> Grant:
    request, frontend = allocation.request, allocation.frontend
    if not request or frontend.version not in request.routes:
        return Grant()
    can_be_served, events = _standing(allocations, allocation)
    sources = allocations.sources(request, allocation)
    events += sources.events
    by_refusal: dict[str, list[Port]] = defaultdict(list)
    for port in allocation.ports if can_be_served and not sources.is_closed else ():
        by_refusal[_refusal(allocations, allocation, request, port)].append(port)
    ports = by_refusal.pop("", [])
    for refusal, refused in by_refusal.items():
        events.append(Event("PortRefused", f"{listed(refused)} on {frontend} is not forwarded: {refusal}."))
    return Grant(ports, events, sources)


def _standing(allocations: Allocations, allocation: Allocation) -> tuple[bool, list[Event]]:
    """Whether the frontend itself can carry traffic, and what is wrong with it."""
    space, pool, frontend = allocations.space, allocation.pool, allocation.frontend
    stays_up = bool(allocation.forwards and allocation.interface)
    state = "It stays in service" if stays_up else "It stays reserved, with no rules"
    if not pool:
        fix = "Add it to a pool, request another address, or set opnsense_lb_renumber."
        return stays_up, [Event("AddressOutsidePools", f"No pool holds {frontend}. {state}. {fix}")]
    if not space.is_usable(pool) and not (stays_up and all(f.interface == pool.interface for f in allocation.forwards)):
        return stays_up, [Event("PoolUnusable", f"{out_of_use(space, pool)} {state} on {frontend}.")]
    if pool.mode == "alias" and not isinstance(frontend, InterfaceAddress):
        makes_vip = not allocations.firewall.find(VirtualIP, frontend) and not space.has_foreign_vip(frontend)
        if makes_vip and (use := space.network_use(frontend)):
            return False, [Event("NoVIP", f"{frontend} is {use}. Request another address.")]
    if use := allocations.other_use(allocation):
        fix = "Give that another address, or request another for this Service."
        return True, [Event("AddressInUse", f"{frontend} is also {use}, but the firewall takes its traffic. {fix}")]
    return True, []


def _refusal(allocations: Allocations, allocation: Allocation, request: Request, port: Port) -> str:
    pool, frontend, is_new = allocation.pool, allocation.frontend, port not in allocation.forwarded_ports
    namespace = request.service.current.namespace
    if pool and not pool.allows(port):
        return f'pool "{pool.name}" does not list that port. Use another port or pool'
    if pool and allocation.served_ports and port not in allocation.served_ports and not pool.admits(namespace):
        return f'pool "{pool.name}" is now closed to namespace {namespace}, which gets no new port. Use another pool'
    # Only the pool knew which ports the firewall needs for itself there.
    if not pool and is_new and not allocations.firewall.find(VirtualIP, frontend):
        return "an address outside the pools gets no new port. Add it to a pool"
    winner = min([allocation, *allocations.contenders(allocation, port)], key=lambda each: each.precedence(port))
    if winner is not allocation:
        return f"{winner.key.service} has it. Use another port or address"
    for rule in allocations.space.conflicts(frontend, allocation.interface, port) if is_new else ():
        # On an address of our own making the holder stays, provided that its forward takes nothing from the other.
        if not (pool and pool.mode == "alias" and rule.position < first_position(frontend)):
            return f"the firewall's rule {quoted(rule.description)} has it. Use another port or address"
    return ""
