"""Which interface of this firewall each pool is on, and why a pool cannot be used there.

Which of other people's rules meet traffic to an address and port.

Where Services may go: the pools as they lie on this firewall, and what others already use.

Which addresses in the status of another load balancer's Service its published forwards may point at.

Tenants can steer a status, so each address has to pass the pool's rules.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import dropwhile, islice, product

from ..kinds.alias import Alias
from ..kinds.firewall import Firewall, ForeignRule
from ..kinds.port_forward import PortForward, first_position
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import EVERYWHERE, AddressMap, AddressSet, Destination, InterfaceAddress, Port, PortRange
from ..model.cluster import Cluster, Use
from ..model.errors import quoted
from ..model.frontend import FrontendKey
from ..model.notices import Notice
from ..model.ownership import is_target_list
from ..model.records import Address, Record, replace
from ..settings.pools import Pool


def placed(pool: Pool, firewall: Firewall) -> Pool:
    """The pool with its interface's identifier, if it names one by its label or in another case."""
    for vip in firewall.foreign_vips if pool.may_exist else ():
        if pool.addresses & vip.addresses:
            return replace(pool, mode="existing", interface=vip.interface)
    typed = pool.interface.lower()
    matches = [name for name in firewall.labels if name.lower() == typed]
    matches = matches or [name for name, label in firewall.labels.items() if label.lower() == typed]
    return replace(pool, interface=matches[0]) if len(matches) == 1 else pool


def fault_of(pool: Pool, firewall: Firewall) -> str:
    """The cause and the fix, if a placed pool cannot be used. Subnets are known only if the overview was read."""
    if pool.interface not in firewall.labels:
        known = ", ".join(f"{name} ({label})" for name, label in sorted(firewall.labels.items()))
        return f"the firewall has no interface {quoted(pool.interface)}; use one of {known}"
    if firewall.interfaces is None:
        return ""
    if not firewall.interface(pool.interface).enabled:
        return f"its interface {pool.interface} is disabled; enable it under Interfaces, or choose another"
    astray = pool.addresses - AddressSet.of(firewall.interface(pool.interface).subnets)
    for name, other in sorted(firewall.overview.items()) if astray else ():
        if there := AddressSet.of(other.subnets) & astray:
            return (
                f"{there} lies in the subnet of {name} ({firewall.labels.get(name, name)}), but the pool is on "
                f"{pool.interface}; set the pool's interface to {name}, or give it other addresses"
            )
    return ""


class RulesOnPort(Record, eq=False):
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
        self._rules_on_port: dict[tuple[str, PortRange], RulesOnPort] = {}
        self._on_interface: dict[tuple[str, Port], list[ForeignRule]] = {}

    def rules_on_port(self, interface: str, port: Port) -> list[RulesOnPort]:
        return [self._index_rules(interface, ports) for ports in self._ranges_with(port)]

    def need_interfaces(self, interface: str, port: Port) -> bool:
        """Whether a rule there is written with an interface's name, which only the overview turns into addresses."""
        rules = (rule for ports in self._ranges_with(port) for rule in self._by_range[ports])
        return any((rule.own_address_of or rule.subnet_of) and rule.is_on(interface) for rule in rules)

    def meant_for(self, address: Address, interface: str, port: Port) -> list[ForeignRule]:
        return _in_order(rule for each in self.rules_on_port(interface, port) for rule in each.by_destination[address])

    def on_own_address(self, destination: Destination, interface: str, port: Port) -> list[ForeignRule]:
        """The rules on the interface's own address. pf lets those match its virtual IPs too."""
        rules = (rule for each in self.rules_on_port(interface, port) for rule in each.on_own_address)
        return _in_order(rule for rule in rules if destination.version in rule.families)

    def on_another_interface(
        self, destination: Destination, address: Address | None, home: str, interface: str, port: Port
    ) -> list[ForeignRule]:
        """The rules on `interface` that have traffic to a frontend of `home`. This needs no overview."""

        def matches(rule: ForeignRule) -> bool:
            # A rule on an interface's address also matches its virtual IPs, unless our forward there comes first.
            is_first = isinstance(destination, InterfaceAddress) or rule.position <= first_position(destination)
            by_name = home in rule.subnet_of or (home in rule.own_address_of and (is_first or rule.negated))
            is_named = rule.anywhere or by_name or bool(address and address in rule.addresses)
            return is_named != rule.negated and destination.version in rule.families

        if (interface, port) not in self._on_interface:
            rules = (rule for ports in self._ranges_with(port) for rule in self._by_range[ports])
            self._on_interface[interface, port] = _in_order(rule for rule in rules if rule.is_on(interface))
        return list(filter(matches, self._on_interface[interface, port]))

    def _ranges_with(self, port: Port) -> list[PortRange]:
        return [ports for ports in self._by_block.get(_block(port.number), ()) if port in ports]

    def _index_rules(self, interface: str, ports: PortRange) -> RulesOnPort:
        if (interface, ports) not in self._rules_on_port:
            rules = self._by_range[ports]
            self._rules_on_port[interface, ports] = RulesOnPort(
                AddressMap((self._destination(rule, interface), rule) for rule in rules),
                [
                    rule
                    for rule in rules
                    if rule.is_on(interface) and interface in rule.own_address_of and not rule.negated
                ],
            )
        return self._rules_on_port[interface, ports]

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


class AddressSpace:
    def __init__(self, pools: Iterable[Pool], firewall: Firewall, cluster: Cluster) -> None:
        self._firewall = firewall
        self.pools = {pool.name: placed(pool, firewall) for pool in pools}
        # Why a pool hands nothing out, by its name.
        self.faults = {name: fault for name, pool in self.pools.items() if (fault := fault_of(pool, firewall))}
        self.rules = ForeignRules(firewall, self.pools.values())
        self._by_address = AddressMap((pool.addresses, pool) for pool in self.pools.values())
        self._interface_pools = {
            pool.interface: pool for pool in self.pools.values() if pool.mode == "interface" and self.is_usable(pool)
        }
        self._foreign_vips = AddressSet.of(vip.addresses for vip in firewall.foreign_vips)
        nodes = Use(AddressSet.of(address for node in cluster.nodes for address in node.addresses), "a node's address")
        uses = (nodes, *(use for use in cluster.uses if not use.is_external_ip), *self._external_ips(cluster.uses))
        self._uses = AddressMap((use.addresses, use) for use in uses)
        self._reserved: dict[Destination, list[str]] = defaultdict(list)
        for each in (each for pool in self.pools.values() for each in pool.reservations):
            self._reserved[each.address].append(each.service)
        self._stocks: dict[tuple[str, int, frozenset[RulesOnPort]], AddressSet] = {}

    def _external_ips(self, uses: Iterable[Use]) -> Iterator[Use]:
        """Any tenant can list any address there, so an entry blocks no more than a request could have got."""
        listed_by: dict[str, list[Use]] = defaultdict(list)
        for use in sorted((use for use in uses if use.is_external_ip), key=lambda use: use.service):
            listed_by[use.service.partition("/")[0]].append(use)
        for (namespace, own), pool in product(listed_by.items(), self.pools.values()):
            if pool.admits(namespace) and (wanted := AddressSet.of(use.addresses for use in own) & pool.addresses):
                wanted -= AddressSet.of(reservation.address for reservation in pool.reservations)
                counted = AddressSet.of(islice(wanted.ascending(), pool.max_per_namespace))
                yield from (replace(use, addresses=use.addresses & counted) for use in own)

    def require_overview(self) -> None:
        """Only the overview shows every reason why a pool is out of use, so no address is handed out without it."""
        self._firewall.interface("")

    def why_out_of_use(self, pool: Pool) -> str:
        return f'Pool "{pool.name}" is out of use: {self.faults[pool.name]}.'

    def assigns_unasked(self, pool: Pool) -> bool:
        """An outside pool after an inside one must not catch what that leaves, unless it says whom it is for."""
        return pool.auto_assign and (
            bool(pool.namespaces or pool.service_selector) or pool.name not in self._behind_inside
        )

    @cached_property
    def _behind_inside(self) -> set[str]:
        assigning = [pool for pool in self.pools.values() if pool.auto_assign]
        later = dropwhile(self.is_on_wan, assigning) if len(assigning) > 1 else ()
        return {pool.name for pool in later if self.is_on_wan(pool)}

    def is_usable(self, pool: Pool) -> bool:
        return pool.name not in self.faults

    def has_interface(self, identifier: str) -> bool:
        return identifier in self._firewall.labels

    def is_on_wan(self, pool: Pool) -> bool:
        """An interface that is waiting for its DHCP lease has no gateway yet, and may be a WAN too."""
        if pool.interface == "wan":
            return True
        interface = self._firewall.interface(pool.interface)
        return self.is_usable(pool) and bool(interface.gateways or not interface.primary)

    def pool_of(self, destination: Destination) -> Pool | None:
        if isinstance(destination, InterfaceAddress):
            return self._interface_pools.get(destination.interface)
        return next(iter(self._by_address[destination]), None)

    def address_of(self, destination: Destination) -> Address | None:
        if not isinstance(destination, InterfaceAddress):
            return destination
        primary = self._firewall.interface(destination.interface).primary
        return next((address for address in primary if address.version == destination.version), None)

    def destination_of(self, address: Address) -> Destination:
        """An interface pool's present address stands for that interface."""
        destinations = (InterfaceAddress(interface, address.version) for interface in self._interface_pools)
        return next((destination for destination in destinations if self.address_of(destination) == address), address)

    def has_foreign_vip(self, address: Address) -> bool:
        return address in self._foreign_vips

    def network_use(self, address: Address) -> str:
        """What the network itself uses this address for, if anything. A virtual IP on it would do harm."""
        uses = [use for use, addresses in self._network_uses.items() if address in addresses]
        return next(iter(uses or [use.what for use in self._uses[address] if not use.service]), "")

    def other_use(self, destination: Destination, sparing: Collection[str] = ()) -> str:
        """Who else has this address, in the cluster or as a forward's target. These Services' own uses do not count."""
        if isinstance(destination, InterfaceAddress):
            return ""
        in_cluster = (use.what for use in self._uses[destination] if use.service not in sparing)
        targets = (
            f"the target of the firewall's rule {quoted(r.description)}" for r in self.rules.targeting[destination]
        )
        return min(in_cluster, default="") or next(targets, "")

    def reserved_for_others(self, destination: Destination, service: str = "") -> str:
        owners = self._reserved.get(destination, ())
        return f"reserved for {owners[0]}" if owners and service not in owners else ""

    def firewall_use(self, destination: Destination, pool: Pool) -> str:
        """What, on the firewall or its networks, keeps the pool from handing this frontend out, whatever the port."""
        if isinstance(destination, InterfaceAddress):
            return ""
        if pool.mode != "alias":
            return "an interface pool's address" if self.destination_of(destination) != destination else ""
        if destination in self._foreign_vips:
            return "someone else's virtual IP"
        if rules := self.rules.naming[destination]:
            return f"used by the rule {quoted(rules[0].description)}"
        return self.network_use(destination)

    def why_withheld(self, address: Address, pool: Pool) -> str:
        return self.firewall_use(address, pool) or self.other_use(address) or self.reserved_for_others(address)

    def available(self, pool: Pool, family: int, ports: Iterable[Port] = ()) -> AddressSet:
        """The pool without what is withheld, and without the addresses where a foreign rule has one of these ports.

        The same question gets the same object, so that a search through it can be resumed.
        """
        stock = self._stock(pool, family)
        on_ports = {rules_on_port for port in ports for rules_on_port in self.rules.rules_on_port(pool.interface, port)}
        if not (blocking := frozenset(each for each in on_ports if each.by_destination.addresses.meets(stock))):
            return stock
        if (key := (pool.name, family, blocking)) not in self._stocks:
            self._stocks[key] = stock - AddressSet.of(each.by_destination.addresses for each in blocking)
        return self._stocks[key]

    def conflicts(self, destination: Destination, interface: str, port: Port) -> list[ForeignRule]:
        """The foreign rules that are meant for this very address and port."""
        if address := self.address_of(destination):
            return self.rules.meant_for(address, interface, port)
        return self.rules.on_own_address(destination, interface, port)

    def _stock(self, pool: Pool, family: int) -> AddressSet:
        if (key := (pool.name, family, frozenset[RulesOnPort]())) not in self._stocks:
            withheld = self._withheld_from_alias_pools if pool.mode == "alias" else self._withheld_from_other_pools
            reserved = AddressSet.of(each.address for each in pool.reservations)
            self._stocks[key] = pool.addresses.family(family) - withheld - reserved
        return self._stocks[key]

    @cached_property
    def _withheld_from_alias_pools(self) -> AddressSet:
        reserved = [self._foreign_vips, self.rules.naming.addresses, *self._network_uses.values()]
        return AddressSet.of([*reserved, self._uses.addresses, self.rules.targeting.addresses])

    @cached_property
    def _withheld_from_other_pools(self) -> AddressSet:
        own = [address for name in self._interface_pools for address in self._firewall.interface(name).primary]
        return AddressSet.of([*own, self._uses.addresses, self.rules.targeting.addresses])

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
        }


_MOST_REFUSALS = 3
_FIREWALLS = "is the firewall's own. Give the Service another address"


class Targets:
    def __init__(self, pooled: AddressSet, cluster: Cluster, firewall: Firewall) -> None:
        self._firewall, self._pooled = firewall, pooled
        self._foreign_vips = AddressSet.of(vip.addresses for vip in firewall.foreign_vips)
        others = (use.addresses for use in cluster.uses if not use.service)
        self._nodes = AddressSet.of([*(address for node in cluster.nodes for address in node.addresses), *others])
        self._stored: dict[FrontendKey, set[Address]] = defaultdict(set)
        for forward in firewall.of(PortForward):
            if is_target_list(forward.backends) and (alias := firewall.find(Alias, forward.backends)):
                self._stored[forward.key].update(member.network_address for member in alias.members)

    def allowed(self, key: FrontendKey, shown: Sequence[Address], pool: Pool, notices: list[Notice]) -> list[Address]:
        refusals = {target: self._why_not(key, target, pool) for target in shown}
        causes = [f"its status shows {target}, which {why}" for target, why in refusals.items() if why]
        for cause in causes[:_MOST_REFUSALS]:
            notices.append(Notice("PublishRefused", f'Pool "{pool.name}" does not forward to it: {cause}.'))
        return [target for target, why in refusals.items() if not why]

    def _why_not(self, key: FrontendKey, target: Address, pool: Pool) -> str:
        if target in self._pooled:
            return "lies in one of our own pools. Give the other load balancer a range outside them"
        if target in self._foreign_vips or self._firewall.find(VirtualIP, target):
            return _FIREWALLS
        if target not in pool.publish_targets:
            return "is outside the pool's publish_targets. Have the other load balancer's range listed there"
        if target in self._nodes and not pool.ports:
            return "is a node's address. Have the ports that may be published listed in the pool's ports"
        # Asked of a new target only, so that a pass at rest does without the interface overview.
        interfaces = () if target in self._stored[key] else self._firewall.overview.values()
        return _FIREWALLS if any(target in (*interface.primary, *interface.others) for interface in interfaces) else ""
