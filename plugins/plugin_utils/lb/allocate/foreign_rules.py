"""Which of other people's rules meet traffic to an address and port."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from ..kinds.firewall import Firewall, ForeignRule
from ..kinds.port_forward import first_position
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import EVERYWHERE, AddressMap, AddressSet, Destination, InterfaceAddress, Port, PortRange
from ..model.records import Address, Record
from ..settings.pools import Pool


class RulesOnPort(Record, eq=False):
    """The enabled foreign rules on one range of ports, as traffic that arrives on one interface meets them."""

    by_destination: AddressMap[ForeignRule]
    on_own_address: list[ForeignRule]

    @property
    def addresses(self) -> AddressSet:
        return self.by_destination.addresses


class ForeignRules:
    """Rules are grouped by their ports, so that a thousand rules do not cost each of a thousand Services a step."""

    def __init__(self, firewall: Firewall, pools: Iterable[Pool]) -> None:
        self._firewall, self._pools = firewall, list(pools)
        rules = firewall.foreign_rules
        self.naming = AddressMap((rule.addresses, rule) for rule in rules if not rule.negated)
        self.targeting = AddressMap((rule.targets, rule) for rule in rules)
        self._by_range: dict[PortRange, list[ForeignRule]] = defaultdict(list)
        for rule in (rule for rule in rules if not rule.disabled):
            for ports in rule.ports:
                self._by_range[ports].append(rule)
        self._by_block: dict[int, list[PortRange]] = defaultdict(list)
        for ports in self._by_range:
            for block in range(_block(ports.first), _block(min(ports.last, 65535)) + 1):
                self._by_block[block].append(ports)
        self.on_port = cache(self._find_on_port)
        self._on_range = cache(self._index_range)
        self._on_interface = cache(self._find_on_interface)

    def meant_for(self, address: Address, interface: str, port: Port) -> list[ForeignRule]:
        return _in_order([rule for rules in self.on_port(interface, port) for rule in rules.by_destination[address]])

    def on_own_address(self, destination: Destination, interface: str, port: Port) -> list[ForeignRule]:
        """The rules on the interface's own address. pf lets those match its virtual IPs too."""
        found = [rule for rules in self.on_port(interface, port) for rule in rules.on_own_address]
        return _in_order([rule for rule in found if destination.version in rule.families])

    def on_another_interface(
        self, destination: Destination, address: Address | None, home: str, interface: str, port: Port
    ) -> list[ForeignRule]:
        """The rules on `interface` that have traffic to a frontend of `home`."""

        def matches(rule: ForeignRule) -> bool:
            # A rule on an interface's address also matches its virtual IPs, unless our forward there comes first.
            is_first = isinstance(destination, InterfaceAddress) or rule.position <= first_position(destination)
            by_name = home in rule.subnet_of or (home in rule.own_address_of and (is_first or rule.negated))
            is_named = rule.anywhere or by_name or bool(address and address in rule.addresses)
            return is_named != rule.negated and destination.version in rule.families

        return list(filter(matches, self._on_interface(interface, port)))

    def _ranges_with(self, port: Port) -> list[PortRange]:
        return [
            ports
            for ports in (self._by_range if port.last else self._by_block.get(_block(port.number), ()))
            if port in ports
        ]

    def _find_on_interface(self, interface: str, port: Port) -> list[ForeignRule]:
        rules = (rule for ports in self._ranges_with(port) for rule in self._by_range[ports])
        return _in_order([rule for rule in rules if rule.is_on(interface)])

    def _find_on_port(self, interface: str, port: Port) -> list[RulesOnPort]:
        return [self._on_range(interface, ports) for ports in self._ranges_with(port)]

    def _index_range(self, interface: str, ports: PortRange) -> RulesOnPort:
        rules = self._by_range[ports]
        on_own = [rule for rule in rules if rule.is_on(interface) and interface in rule.own_address_of]
        by_destination = AddressMap((self._destination(rule, interface), rule) for rule in rules)
        return RulesOnPort(by_destination, [rule for rule in on_own if not rule.negated])

    def _destination(self, rule: ForeignRule, interface: str) -> AddressSet:
        if not rule.is_on(interface):
            # It sees none of our traffic, but an address that it names is spoken for on that port all the same.
            return AddressSet() if rule.negated else rule.addresses
        own = [address for name in rule.own_address_of for address in self._firewall.site[name].primary]
        subnets = [subnet for name in rule.subnet_of for subnet in self._firewall.site[name].subnets]
        matched = EVERYWHERE if rule.anywhere else AddressSet.of([rule.addresses, *own, *subnets])
        if rule.negated:
            matched = EVERYWHERE - matched - self._virtual_ips_on(rule.own_address_of)
        return AddressSet.of(map(matched.family, rule.families))

    def _virtual_ips_on(self, interfaces: tuple[str, ...]) -> AddressSet:
        """Those that there are, and those that we would make. They count among an interface's own addresses."""
        bound = (vip for vip in self._firewall.of(VirtualIP) if not vip.by_proxy_arp)
        ours = (vip.address for vip in bound if vip.address and vip.interface in interfaces)
        theirs = (vip.addresses for vip in self._firewall.foreign_vips if vip.interface in interfaces)
        coming = (pool.addresses for pool in self._pools if pool.mode == "alias" and pool.interface in interfaces)
        return AddressSet.of([*ours, *theirs, *coming])


def _block(port: int) -> int:
    return port // 32


def _in_order(rules: list[ForeignRule]) -> list[ForeignRule]:
    return sorted(dict.fromkeys(rules), key=lambda rule: (rule.position, rule.description)) if rules else []
