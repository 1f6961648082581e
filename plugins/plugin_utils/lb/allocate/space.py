"""Where Services may go: the pools as they lie on this firewall, and what others already use."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import cache, cached_property
from itertools import dropwhile, islice, product

from ..kinds.firewall import Firewall, ForeignRule
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressMap, AddressSet, Destination, InterfaceAddress, Port
from ..model.cluster import NODE_ADDRESS, Cluster, Use
from ..model.errors import quoted
from ..model.records import Address, replace
from ..settings.pools import Pool
from .foreign_rules import ForeignRules, RulesOnPort

_FIREWALLS = "is the firewall's own. Give the Service another address"


def placed(pool: Pool, firewall: Firewall) -> Pool:
    """The pool with its interface's identifier, if it names one by its label or in another case."""
    for vip in firewall.foreign_vips:
        if pool.may_exist and pool.addresses.meets(vip.addresses):
            return replace(pool, mode="existing", interface=vip.interface)
    typed = pool.interface.lower()
    matches = [name for name in firewall.labels if name.lower() == typed]
    matches = matches or [name for name, label in firewall.labels.items() if label.lower() == typed]
    return replace(pool, interface=matches[0]) if len(matches) == 1 else pool


def _fault_of(pool: Pool, firewall: Firewall) -> str:
    """The cause and the fix, if a placed pool cannot be used. Subnets are known only if the overview was read."""
    if pool.interface not in firewall.labels:
        known = ", ".join(f"{name} ({label})" for name, label in sorted(firewall.labels.items()))
        return f"the firewall has no interface {quoted(pool.interface)}; use one of {known}"
    if firewall.interfaces is None:
        return ""
    if not firewall.interface(pool.interface).enabled:
        return f"its interface {pool.interface} is disabled; enable it under Interfaces, or choose another"
    outside = pool.addresses - AddressSet.of(firewall.interface(pool.interface).subnets)
    for name, other in sorted(firewall.overview.items()):
        if there := AddressSet.of(other.subnets) & outside:
            return (
                f"{there} lies in the subnet of {name} ({firewall.labels.get(name, name)}), but the pool is on "
                f"{pool.interface}; set the pool's interface to {name}, or give it other addresses"
            )
    return ""


class AddressSpace:
    def __init__(self, pools: Iterable[Pool], firewall: Firewall, cluster: Cluster) -> None:
        self._firewall = firewall
        self.pools = {pool.name: placed(pool, firewall) for pool in pools}
        # Why a pool hands nothing out, by its name.
        self.faults = {name: fault for name, pool in self.pools.items() if (fault := _fault_of(pool, firewall))}
        self.rules = ForeignRules(firewall, self.pools.values())
        self._by_address = AddressMap((pool.addresses, pool) for pool in self.pools.values())
        self._interface_pools = {
            pool.interface: pool
            for pool in self.pools.values()
            if pool.mode == "interface" and self.has_interface(pool.interface)
        }
        self._foreign_vips = AddressSet.of(vip.addresses for vip in firewall.foreign_vips)
        nodes = Use(AddressSet.of(address for node in cluster.nodes for address in node.addresses), NODE_ADDRESS)
        uses = (nodes, *(use for use in cluster.uses if not use.is_external_ip), *self._external_ips(cluster.uses))
        self._uses = AddressMap((use.addresses, use) for use in uses)
        self._reserved: dict[Destination, list[str]] = defaultdict(list)
        for pool in self.pools.values():
            for reservation in pool.reservations:
                self._reserved[reservation.address].append(reservation.service)
        self._stock = cache(self._make_stock)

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
        """A pool that is out of use counts as inside: a LAN range that names no interface is put on wan."""
        assigning = [pool for pool in self.pools.values() if pool.auto_assign]
        if len(assigning) < 2:
            return set()
        from_inside = dropwhile(lambda pool: self.is_usable(pool) and self.is_on_wan(pool), assigning)
        return {pool.name for pool in islice(from_inside, 1, None) if self.is_on_wan(pool)}

    def is_usable(self, pool: Pool) -> bool:
        return pool.name not in self.faults

    def is_in_a_usable_pool(self, destination: Destination) -> bool:
        pool = self.pool_of(destination)
        return pool is not None and self.is_usable(pool)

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
        return next(iter(self._network_uses[address] or self._node_uses(address)), "")

    def _node_uses(self, address: Address) -> list[str]:
        return [use.what for use in self._uses[address] if not use.service]

    def other_use(self, destination: Destination, sparing: Collection[str] = ()) -> str:
        """Who else has this address, in the cluster or as a forward's target. These Services' own uses do not count."""
        if isinstance(destination, InterfaceAddress):
            return ""
        if in_cluster := [use.what for use in self._uses[destination] if use.service not in sparing]:
            return min(in_cluster)
        rules = self.rules.targeting[destination]
        return f"the target of the firewall's rule {quoted(rules[0].description)}" if rules else ""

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

    def why_not_a_target(self, address: Address, pool: Pool, is_new: bool) -> str:
        """Why a published forward may not lead to what another load balancer shows. Tenants can steer that."""
        if self.pool_of(address):
            return "lies in one of our own pools. Give the other load balancer a range outside them"
        if address in self._foreign_vips or self._firewall.find(VirtualIP, address):
            return _FIREWALLS
        if address not in pool.publish_targets:
            return "is outside the pool's publish_targets. Have the other load balancer's range listed there"
        if self._node_uses(address) and not pool.ports:
            return "is a node's address. Have the ports that may be published listed in the pool's ports"
        # Only a new target is checked for this, so that a quiet pass does without the interface overview.
        if is_new and any(address in (*own.primary, *own.others) for own in self._firewall.overview.values()):
            return _FIREWALLS
        return ""

    def available(self, pool: Pool, family: int, ports: Iterable[Port] = ()) -> AddressSet:
        """The pool without what is withheld, and without the addresses where a foreign rule has one of these ports.

        The same question gets the same object, so that a search through it can be resumed.
        """
        stock = self._stock(pool.name, family, frozenset())
        on_ports = (rules for port in ports for rules in self.rules.on_port(pool.interface, port))
        return self._stock(pool.name, family, frozenset(rules for rules in on_ports if rules.addresses.meets(stock)))

    def conflicts(self, destination: Destination, interface: str, port: Port) -> list[ForeignRule]:
        """The foreign rules that are meant for this very address and port."""
        if address := self.address_of(destination):
            return self.rules.meant_for(address, interface, port)
        return self.rules.on_own_address(destination, interface, port)

    def _make_stock(self, name: str, family: int, blocking: frozenset[RulesOnPort]) -> AddressSet:
        if blocking:
            return self._stock(name, family, frozenset()) - AddressSet.of(rules.addresses for rules in blocking)
        pool = self.pools[name]
        withheld = self._withheld_from_alias_pools if pool.mode == "alias" else self._withheld_from_other_pools
        reserved = AddressSet.of(reservation.address for reservation in pool.reservations)
        return pool.addresses.family(family) - withheld - reserved

    @cached_property
    def _withheld_from_alias_pools(self) -> AddressSet:
        of_the_firewall = (self._foreign_vips, self.rules.naming.addresses, self._network_uses.addresses)
        return AddressSet.of([*of_the_firewall, self._uses.addresses, self.rules.targeting.addresses])

    @cached_property
    def _withheld_from_other_pools(self) -> AddressSet:
        own = [address for name in self._interface_pools for address in self._firewall.interface(name).primary]
        return AddressSet.of([*own, self._uses.addresses, self.rules.targeting.addresses])

    @cached_property
    def _network_uses(self) -> AddressMap[str]:
        interfaces = self._firewall.overview.values()
        subnets = [subnet for interface in interfaces for subnet in interface.subnets if subnet.num_addresses > 2]
        ours = {vip.address for vip in self._firewall.of(VirtualIP)}
        own = [address for interface in interfaces for address in (*interface.primary, *set(interface.others) - ours)]
        uses: dict[str, list[Address]] = {
            "the firewall's own address": own,
            "a gateway": [address for interface in interfaces for address in interface.gateways],
            "a subnet's network address": [subnet.network_address for subnet in subnets],
            "a broadcast address": [subnet.broadcast_address for subnet in subnets if subnet.version == 4],
        }
        return AddressMap((AddressSet.of(addresses), use) for use, addresses in uses.items())
