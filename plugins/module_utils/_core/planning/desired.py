"""From who holds what to the objects that the firewall should have."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace

from ..config.settings import Settings
from ..ipam.allocations import Allocation, Allocations
from ..ipam.allocator import pool_asked_for
from ..ipam.requests import Request
from ..messages import quoted
from ..model.addresses import Address, InterfaceAddress
from ..model.claims import write_claim
from ..model.events import Event
from ..model.ownership import Owner
from ..model.ports import Port
from ..resources.firewall import Alias, Firewall, PortForward, VirtualIP, first_position

_NARROW_IT = "Narrow that rule to one address, or put ours before it."
_AVOID_IT = "Move the firewall's own service to another port, or disable anti-lockout."


@dataclass
class Serving:
    """What one Service gets."""

    claim: str
    events: list[Event]
    addresses: list[Address] = field(default_factory=list)
    ports: dict[Port, None] = field(default_factory=dict)
    backends: list[Alias] = field(default_factory=list)


class Wanted:
    def __init__(self, settings: Settings, owner: Owner, allocations: Allocations, firewall: Firewall) -> None:
        self._settings, self._owner, self._allocations, self._space = settings, owner, allocations, allocations.space
        self._stored_vips = {vip.address: vip for vip in firewall.vips}
        self._pins = firewall.pins
        self.vips: dict[Address, VirtualIP] = {}
        self.aliases: dict[str, Alias] = {}
        self.rules: list[PortForward] = []
        self.users: dict[Address | str, list[str]] = defaultdict(list)  # by address, or by an alias's name

    def serve(self, request: Request) -> Serving:
        held = self._allocations.of(request.key)
        in_order = [held[family] for family in request.service.families if family in held]
        # With no claim yet, a Service outside every pool is taken to be where it asked to be.
        claim = {
            h.frontend: pool_asked_for(request, h) if h.pool or request.claim else self._known(request.pool)
            for h in in_order
        }
        serving = Serving(write_claim(claim, request.service.current.uid), list(request.events))
        for route in request.routes.values():
            if route.from_memory:
                self._want_alias(route.backends, request)
        for allocation in in_order:
            grant = self._allocations.grant(allocation)
            serving.events += grant.events
            if grant.ports:
                self._forward(request, allocation, grant.ports, serving)
        return serving

    def _known(self, pool: str) -> str:
        return pool if pool in self._space.pools else ""

    def _forward(self, request: Request, allocation: Allocation, ports: list[Port], serving: Serving) -> None:
        frontend, route = allocation.frontend, request.routes[allocation.frontend.version]
        interface = allocation.interface
        if not isinstance(frontend, InterfaceAddress):
            interface = self._want_vip(allocation, frontend, serving)
        for alias in filter(None, (route.backends, route.sources)):
            self._want_alias(alias, request)
        self.rules += [
            PortForward(
                service=request.key,
                interface=interface,
                frontend=frontend,
                port=port,
                sources=route.sources.name if route.sources else "",
                backends=route.backends.name,
                node_port=request.node_ports[port],
                sticky=request.service.sticky,
                firewall_pass=self._settings.firewall_pass,
                reflection=self._settings.reflection,
                description=self._owner.mark(request.key),
                position=first_position(frontend),
            )
            for port in ports
        ]
        serving.events += self._foreign_events(allocation, interface, ports)
        serving.ports |= dict.fromkeys(ports)
        serving.backends.append(route.backends)
        if address := self._space.address_of(frontend):
            serving.addresses.append(address)
        else:
            serving.events.append(
                Event("NoVIP", f"{interface} has no IPv{frontend.version} address now. Check its link.")
            )

    def _want_alias(self, alias: Alias, request: Request) -> None:
        self.aliases[alias.name] = alias
        if request.key not in self.users[alias.name][-1:]:
            self.users[alias.name].append(request.key)

    def _want_vip(self, allocation: Allocation, address: Address, serving: Serving) -> str:
        """Return the interface that the address is on."""
        stored, interface = self._stored_vips.get(address), allocation.interface
        self.users[address].append(allocation.key)
        if not allocation.pool or allocation.pool.mode != "alias":
            # Not ours to make. But taking away one that we made would take the Service down.
            if stored:
                self.vips[address] = replace(stored, description=self._owner.mark(), altered=False)
            return interface
        if stored and stored.interface != interface and (pin := self._pin(address)):
            message = f"{address} stays on {stored.interface}, because {pin} uses it. Move or remove that first."
            serving.events.append(Event("LeftOnFirewall", message))
            interface = stored.interface
        if stored or not self._space.has_foreign_vip(address):
            self.vips[address] = VirtualIP(address, interface, self._owner.mark())
        return interface

    def _pin(self, address: Address) -> str:
        own = "the firewall itself" if self._space.is_primary(address) else ""
        return self._pins.get(str(address)) or self._allocations.bystanders.get(address, own)

    def _foreign_events(self, allocation: Allocation, interface: str, ports: list[Port]) -> list[Event]:
        frontend, messages = allocation.frontend, {}
        if allocation.pool and allocation.pool.mode == "alias" and not isinstance(frontend, InterfaceAddress):
            for rule in self._space.rules_naming(frontend):
                messages[rule] = f"also uses {frontend}. Give that rule an address outside the pool."
        positions = {rule.port: rule.position for rule in allocation.rules}
        for port in ports:
            for rule in self._space.shadows(frontend, interface, port, positions.get(port, first_position(frontend))):
                cause = f"comes first on {port}, and the address of {interface} includes its virtual IPs."
                messages[rule] = f"{cause} {_AVOID_IT if rule.built_in else _NARROW_IT}"
            for rule in self._space.conflicts(frontend, interface, port):
                messages[rule] = f"also has {port} on {frontend}, and the earlier rule wins. Remove one of the two."
        return sorted(
            (Event("ForeignRule", f"The firewall's rule {quoted(r.description)} {m}") for r, m in messages.items()),
            key=lambda event: event.message,
        )
