"""Which of other people's rules meet traffic to an address and port."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from ..model.address_map import AddressMap
from ..model.addresses import EVERYWHERE, Address, AddressSet, Frontend, InterfaceAddress
from ..model.pool import Pool
from ..model.ports import Port, PortRange
from ..resources.firewall import Firewall
from ..resources.foreign import ForeignRule
from ..resources.port_forward import first_position
from ..resources.virtual_ip import VirtualIP


@dataclass(frozen=True, eq=False)
class Rivals:
    """The enabled foreign rules on one range of ports, as traffic that arrives on one interface meets them."""

    by_destination: AddressMap[ForeignRule]
    on_own_address: list[ForeignRule]


class ForeignRules:
    """Rules are grouped by their ports, so that a thousand rules do not cost each of a thousand Services a step."""

    def __init__(self, firewall: Firewall, pools: Iterable[Pool]) -> None:
        self._firewall, self._pools = firewall, list(pools)
        rules = firewall.foreign_rules
        self.naming = AddressMap((rule.addresses, rule) for rule in rules if not rule.negated)
        self.targeting = AddressMap((rule.targets, rule) for rule in rules)
        self._by_range: dict[PortRange, list[ForeignRule]] = defaultdict(list)
        for rule in rules:
            for ports in () if rule.disabled else rule.ports:
                self._by_range[ports].append(rule)
        self._by_block: dict[int, list[PortRange]] = defaultdict(list)
        for ports in self._by_range:
            for block in range(_block(ports.first), _block(min(ports.last, 65535)) + 1):
                self._by_block[block].append(ports)
        self._rivals: dict[tuple[str, PortRange], Rivals] = {}
        self._on_interface: dict[tuple[str, Port], list[ForeignRule]] = {}

    def rivals(self, interface: str, port: Port) -> list[Rivals]:
        return [self._rivals_on(interface, ports) for ports in self._ranges_with(port)]

    def need_interfaces(self, interface: str, port: Port) -> bool:
        """Whether a rule there is written with an interface's name, which only the overview turns into addresses."""
        rules = (rule for ports in self._ranges_with(port) for rule in self._by_range[ports])
        return any((rule.own_address_of or rule.subnet_of) and rule.is_on(interface) for rule in rules)

    def meant_for(self, address: Address, interface: str, port: Port) -> list[ForeignRule]:
        return _in_order(rule for each in self.rivals(interface, port) for rule in each.by_destination[address])

    def on_own_address(self, frontend: Frontend, interface: str, port: Port) -> list[ForeignRule]:
        """The rules on the interface's own address. pf lets those match its virtual IPs too."""
        rules = (rule for each in self.rivals(interface, port) for rule in each.on_own_address)
        return _in_order(rule for rule in rules if frontend.version in rule.families)

    def on_another_interface(
        self, frontend: Frontend, address: Address | None, home: str, interface: str, port: Port
    ) -> list[ForeignRule]:
        """The rules on `interface` that have traffic to a frontend of `home`. This needs no overview."""

        def matches(rule: ForeignRule) -> bool:
            # A rule on an interface's address also matches its virtual IPs, unless our forward there comes first.
            is_first = isinstance(frontend, InterfaceAddress) or rule.position <= first_position(frontend)
            by_name = home in rule.subnet_of or (home in rule.own_address_of and (is_first or rule.negated))
            is_named = rule.anywhere or by_name or bool(address and address in rule.addresses)
            return is_named != rule.negated and frontend.version in rule.families

        if (interface, port) not in self._on_interface:
            rules = (rule for ports in self._ranges_with(port) for rule in self._by_range[ports])
            self._on_interface[interface, port] = _in_order(rule for rule in rules if rule.is_on(interface))
        return list(filter(matches, self._on_interface[interface, port]))

    def _ranges_with(self, port: Port) -> list[PortRange]:
        return [ports for ports in self._by_block.get(_block(port.number), ()) if port in ports]

    def _rivals_on(self, interface: str, ports: PortRange) -> Rivals:
        if (interface, ports) not in self._rivals:
            rules = self._by_range[ports]
            self._rivals[interface, ports] = Rivals(
                AddressMap((self._destination(rule, interface), rule) for rule in rules),
                [
                    rule
                    for rule in rules
                    if rule.is_on(interface) and interface in rule.own_address_of and not rule.negated
                ],
            )
        return self._rivals[interface, ports]

    def _destination(self, rule: ForeignRule, interface: str) -> AddressSet:
        if not rule.is_on(interface):
            # It sees none of our traffic, but an address that it names is spoken for on that port all the same.
            return AddressSet() if rule.negated else rule.addresses
        own = [address for name in rule.own_address_of for address in self._firewall.interface(name).primary]
        subnets = [subnet for name in rule.subnet_of for subnet in self._firewall.interface(name).subnets]
        matched = EVERYWHERE if rule.anywhere else AddressSet.of([rule.addresses, *own, *subnets])
        if rule.negated:
            matched = EVERYWHERE - matched - self._virtual_ips_on(rule.own_address_of)
        return AddressSet.of(map(matched.family, rule.families))

    def _virtual_ips_on(self, interfaces: tuple[str, ...]) -> AddressSet:
        """Those that there are, and those that we would make. They count among an interface's own addresses."""
        ours = (vip.address for vip in self._firewall.of(VirtualIP) if vip.address and vip.interface in interfaces)
        theirs = (vip.addresses for vip in self._firewall.foreign_vips if vip.interface in interfaces)
        coming = (pool.addresses for pool in self._pools if pool.mode == "alias" and pool.interface in interfaces)
        return AddressSet.of([*ours, *theirs, *coming])


def _block(port: int) -> int:
    return port // 32


def _in_order(rules: Iterable[ForeignRule]) -> list[ForeignRule]:
    return sorted(dict.fromkeys(rules), key=lambda rule: (rule.position, rule.description))
