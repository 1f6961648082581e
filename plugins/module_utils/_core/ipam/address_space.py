"""Where Services may go: the pools as they lie on this firewall, and what others already use."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from ..failures import SettingsError
from ..messages import quoted
from ..model.addresses import EVERYWHERE, Address, AddressSet, Frontend, InterfaceAddress
from ..model.cluster import Node
from ..model.pool import Pool
from ..model.ports import Port, covered
from ..resources.firewall import Firewall
from ..resources.foreign import ForeignRule
from ..resources.virtual_ip import VirtualIP
from .requests import Request


@dataclass(frozen=True)
class _Rivals:
    """The foreign rules on one port, as traffic that arrives on one interface meets them."""

    destinations: list[tuple[ForeignRule, AddressSet]]
    everything: AddressSet
    on_own_address: list[ForeignRule]


class UnknownInterfaceError(SettingsError):
    def __init__(self, pool: Pool, labels: dict[str, str]) -> None:
        known = ", ".join(f"{name} ({label})" for name, label in sorted(labels.items()))
        self.cause = f"the firewall has no interface {quoted(pool.interface)}; use one of {known}"
        super().__init__(f'opnsense_lb_pools: pool "{pool.name}": {self.cause}')


def find_interface(pool: Pool, labels: dict[str, str]) -> str:
    typed = pool.interface.lower()
    matches = [name for name in labels if name.lower() == typed]
    matches = matches or [name for name, label in labels.items() if label.lower() == typed]
    if len(matches) != 1:
        raise UnknownInterfaceError(pool, labels)
    return matches[0]


class AddressSpace:
    def __init__(self, pools: Iterable[Pool], firewall: Firewall, nodes: Iterable[Node]) -> None:
        self._firewall = firewall
        self._nodes = nodes
        self._foreign_vips = AddressSet.of(vip.addresses for vip in firewall.foreign_vips)
        self._naming = [rule for rule in firewall.foreign_rules if not rule.negated and rule.addresses]
        self._named = AddressSet.of(rule.addresses for rule in self._naming)
        self._known_rivals: dict[tuple[str, Port], _Rivals] = {}
        self._known_stocks: dict[tuple[str, int, frozenset[AddressSet]], AddressSet] = {}
        self.pools = {pool.name: self._settled(pool) for pool in pools}
        self._interface_pools = {pool.interface: pool for pool in self.pools.values() if pool.mode == "interface"}

    def _settled(self, pool: Pool) -> Pool:
        for vip in self._firewall.foreign_vips:
            if pool.may_exist and pool.addresses & vip.addresses:
                return replace(pool, mode="existing", interface=vip.interface)
        return replace(pool, interface=find_interface(pool, self._firewall.labels))

    def pools_for(self, request: Request) -> list[Pool]:
        """The pool that it names, or else those that assign to its namespace unasked."""
        if request.pool:
            return [self.pools[request.pool]] if request.pool in self.pools else []
        namespace = request.service.current.namespace
        return [pool for pool in self.pools.values() if pool.auto_assign and pool.admits(namespace)]

    def pool_of(self, frontend: Frontend) -> Pool | None:
        if isinstance(frontend, InterfaceAddress):
            return self._interface_pools.get(frontend.interface)
        return next((pool for pool in self.pools.values() if frontend in pool.addresses), None)

    def address_of(self, frontend: Frontend) -> Address | None:
        if not isinstance(frontend, InterfaceAddress):
            return frontend
        primary = self._firewall.interface(frontend.interface).primary
        return next((address for address in primary if address.version == frontend.version), None)

    def frontend_of(self, address: Address) -> Frontend:
        """An interface pool's present address stands for that interface."""
        frontends = (InterfaceAddress(interface, address.version) for interface in self._interface_pools)
        return next((frontend for frontend in frontends if self.address_of(frontend) == address), address)

    def has_foreign_vip(self, address: Address) -> bool:
        return address in self._foreign_vips

    def network_use(self, address: Address) -> str:
        """What the network itself uses this address for, if anything."""
        return next((use for use, addresses in self._network_uses.items() if address in addresses), "")

    def reservation(self, frontend: Frontend, pool: Pool) -> str:
        """Why the pool does not hand this frontend out, whatever the port."""
        if isinstance(frontend, InterfaceAddress):
            return ""
        if pool.mode != "alias":
            return "an interface pool's address" if self.frontend_of(frontend) != frontend else ""
        if frontend in self._foreign_vips:
            return "someone else's virtual IP"
        if rules := self.rules_naming(frontend):
            return f"used by the rule {quoted(rules[0].description)}"
        return self.network_use(frontend)

    def available(self, pool: Pool, family: int, ports: Iterable[Port]) -> AddressSet:
        """The pool without its reservations, and without the addresses where a foreign rule has one of these ports."""
        blocked = frozenset(filter(None, (self._rivals(pool.interface, port).everything for port in ports)))
        if (key := (pool.name, family, blocked)) not in self._known_stocks:
            reserved: list[Address | AddressSet] = [*blocked]
            if pool.mode == "alias":
                reserved += [self._foreign_vips, self._named, *self._network_uses.values()]
            else:
                reserved += [
                    address for name in self._interface_pools for address in self._firewall.interface(name).primary
                ]
            self._known_stocks[key] = pool.addresses.family(family) - AddressSet.of(reserved)
        return self._known_stocks[key]

    def rules_naming(self, address: Address) -> list[ForeignRule]:
        return [rule for rule in self._naming if address in rule.addresses] if address in self._named else []

    def conflicts(self, frontend: Frontend, interface: str, port: Port) -> list[ForeignRule]:
        """The foreign rules that are meant for this very address and port."""
        address, rivals = self.address_of(frontend), self._rivals(interface, port)
        if not address:
            return [rule for rule in rivals.on_own_address if frontend.version in rule.families]
        if address not in rivals.everything:
            return []
        return [rule for rule, destination in rivals.destinations if address in destination]

    def shadows(self, frontend: Frontend, interface: str, port: Port, position: int) -> list[ForeignRule]:
        """The earlier rules on the interface's own address: pf lets those match its virtual IPs too."""
        rules = self._rivals(interface, port).on_own_address
        return [rule for rule in rules if frontend.version in rule.families and rule.position <= position]

    def _rivals(self, interface: str, port: Port) -> _Rivals:
        if (interface, port) not in self._known_rivals:
            rules = [rule for rule in self._firewall.foreign_rules if not rule.disabled and covered(port, rule.ports)]
            destinations = [self._destination(rule, interface) for rule in rules]
            arriving = [rule for rule in rules if rule.is_on(interface)]
            self._known_rivals[interface, port] = _Rivals(
                list(zip(rules, destinations, strict=True)),
                AddressSet.of(destinations),
                [rule for rule in arriving if interface in rule.own_address_of and not rule.negated],
            )
        return self._known_rivals[interface, port]

    def _destination(self, rule: ForeignRule, interface: str) -> AddressSet:
        if not rule.is_on(interface):
            # It sees none of our traffic, but an address that it names is spoken for on that port all the same.
            return AddressSet() if rule.negated else rule.addresses
        own = [address for name in rule.own_address_of for address in self._firewall.interface(name).primary]
        subnets = [subnet for name in rule.subnet_of for subnet in self._firewall.interface(name).subnets]
        matched = EVERYWHERE if rule.anywhere else AddressSet.of([rule.addresses, *own, *subnets])
        matched = EVERYWHERE - matched if rule.negated else matched
        return AddressSet.of(map(matched.family, rule.families))

    @cached_property
    def _network_uses(self) -> dict[str, AddressSet]:
        interfaces = self._firewall.overview.values()
        subnets = [subnet for each in interfaces for subnet in each.subnets if subnet.num_addresses > 2]
        ours = {vip.address for vip in self._firewall.of(VirtualIP)}
        own = [a for each in interfaces for a in (*each.primary, *(set(each.others) - ours))]
        return {
            "the firewall's own address": AddressSet.of(own),
            "a gateway": AddressSet.of(address for each in interfaces for address in each.gateways),
            "a subnet's network address": AddressSet.of(subnet.network_address for subnet in subnets),
            "a broadcast address": AddressSet.of(each.broadcast_address for each in subnets if each.version == 4),
            "a node's address": AddressSet.of(address for node in self._nodes for address in node.addresses),
        }
