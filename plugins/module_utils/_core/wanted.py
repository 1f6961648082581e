"""From who holds what to the objects that the firewall should have."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field, replace

from .addresses import Address, InterfaceAddress
from .claims import write_claim
from .firewall import Alias, Firewall, Rule, Vip, first_position
from .ledger import Holding, Ledger
from .marks import Owner
from .notices import Notice
from .placement import pool_asked_for
from .ports import Port
from .settings import Settings
from .spelling import quoted
from .wishes import Wish

_NARROW_IT = "Narrow that rule to one address, or put ours before it."
_AVOID_IT = "Move the firewall's own service to another port, or disable anti-lockout."


@dataclass
class Serving:
    """What one Service gets."""

    claim: str
    notices: list[Notice]
    addresses: list[Address] = field(default_factory=list)
    ports: dict[Port, None] = field(default_factory=dict)
    backends: list[Alias] = field(default_factory=list)


class Wanted:
    def __init__(self, settings: Settings, owner: Owner, ledger: Ledger, firewall: Firewall) -> None:
        self._settings, self._owner, self._ledger, self._terrain = settings, owner, ledger, ledger.terrain
        self._stored_vips = {vip.address: vip for vip in firewall.vips}
        self._pins = firewall.pins
        self.vips: dict[Address, Vip] = {}
        self.aliases: dict[str, Alias] = {}
        self.rules: list[Rule] = []
        self.users: dict[Address | str, list[str]] = defaultdict(list)  # by address, or by an alias's name

    def serve(self, wish: Wish) -> Serving:
        held = self._ledger.of(wish.key)
        holdings = [held[family] for family in wish.service.families if family in held]
        # With no claim yet, a Service outside every pool is taken to be where it asked to be.
        claim = {h.place: pool_asked_for(wish, h) if h.pool or wish.claim else self._known(wish.pool) for h in holdings}
        serving = Serving(write_claim(claim, wish.service.record.uid), list(wish.notices))
        for route in wish.routes.values():
            if route.from_memory:
                self._want_alias(route.backends, wish)
        for holding in holdings:
            grant = self._ledger.grant(holding)
            serving.notices += grant.notices
            if grant.ports:
                self._forward(wish, holding, grant.ports, serving)
        return serving

    def _known(self, pool: str) -> str:
        return pool if pool in self._terrain.pools else ""

    def _forward(self, wish: Wish, holding: Holding, ports: list[Port], serving: Serving) -> None:
        place, route = holding.place, wish.routes[holding.place.version]
        interface = holding.interface
        if not isinstance(place, InterfaceAddress):
            interface = self._want_vip(holding, place, serving)
        for alias in filter(None, (route.backends, route.sources)):
            self._want_alias(alias, wish)
        self.rules += [
            Rule(
                service=wish.key,
                interface=interface,
                place=place,
                port=port,
                sources=route.sources.name if route.sources else "",
                backends=route.backends.name,
                node_port=wish.node_ports[port],
                sticky=wish.service.sticky,
                firewall_pass=self._settings.firewall_pass,
                reflection=self._settings.reflection,
                description=self._owner.mark(wish.key),
                position=first_position(place),
            )
            for port in ports
        ]
        serving.notices += self._foreign_notices(holding, interface, ports)
        serving.ports |= dict.fromkeys(ports)
        serving.backends.append(route.backends)
        if address := self._terrain.address_of(place):
            serving.addresses.append(address)
        else:
            serving.notices.append(
                Notice("NoVIP", f"{interface} has no IPv{place.version} address now. Check its link.")
            )

    def _want_alias(self, alias: Alias, wish: Wish) -> None:
        self.aliases[alias.name] = alias
        if wish.key not in self.users[alias.name][-1:]:
            self.users[alias.name].append(wish.key)

    def _want_vip(self, holding: Holding, address: Address, serving: Serving) -> str:
        """Return the interface that the address is on."""
        stored, interface = self._stored_vips.get(address), holding.interface
        self.users[address].append(holding.key)
        if not holding.pool or holding.pool.mode != "alias":
            # Not ours to make. But taking away one that we made would take the Service down.
            if stored:
                self.vips[address] = replace(stored, description=self._owner.mark(), altered=False)
            return interface
        if stored and stored.interface != interface and (pin := self._pin(address)):
            message = f"{address} stays on {stored.interface}, because {pin} uses it. Move or remove that first."
            serving.notices.append(Notice("LeftOnFirewall", message))
            interface = stored.interface
        if stored or not self._terrain.has_foreign_vip(address):
            self.vips[address] = Vip(address, interface, self._owner.mark())
        return interface

    def _pin(self, address: Address) -> str:
        own = "the firewall itself" if self._terrain.is_primary(address) else ""
        return self._pins.get(str(address)) or self._ledger.bystanders.get(address, own)

    def _foreign_notices(self, holding: Holding, interface: str, ports: list[Port]) -> list[Notice]:
        place, messages = holding.place, {}
        if holding.pool and holding.pool.mode == "alias" and not isinstance(place, InterfaceAddress):
            for rule in self._terrain.rules_naming(place):
                messages[rule] = f"also uses {place}. Give that rule an address outside the pool."
        positions = {rule.port: rule.position for rule in holding.rules}
        for port in ports:
            for rule in self._terrain.shadows(place, interface, port, positions.get(port, first_position(place))):
                cause = f"comes first on {port}, and the address of {interface} includes its virtual IPs."
                messages[rule] = f"{cause} {_AVOID_IT if rule.built_in else _NARROW_IT}"
            for rule in self._terrain.conflicts(place, interface, port):
                messages[rule] = f"also has {port} on {place}, and the earlier rule wins. Remove one of the two."
        return sorted(
            (Notice("ForeignRule", f"The firewall's rule {quoted(r.description)} {m}") for r, m in messages.items()),
            key=lambda notice: notice.message,
        )
