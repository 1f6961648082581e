"""Where Services may go: the pools as they lie on this firewall, and what others already use."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import dropwhile, islice, product

from ..messages import quoted
from ..model.address_map import AddressMap
from ..model.addresses import Address, AddressSet, Frontend, InterfaceAddress
from ..model.cluster import Cluster, Use
from ..model.pool import Pool
from ..model.ports import Port
from ..resources.firewall import Firewall
from ..resources.foreign import ForeignRule
from ..resources.virtual_ip import VirtualIP
from .foreign_rules import ForeignRules, Rivals
from .pool_placement import fault_of, placed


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
        self._reserved: dict[Frontend, list[str]] = defaultdict(list)
        for each in (each for pool in self.pools.values() for each in pool.reservations):
            self._reserved[each.address].append(each.service)
        self._stocks: dict[tuple[str, int, frozenset[Rivals]], AddressSet] = {}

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

    def pool_of(self, frontend: Frontend) -> Pool | None:
        if isinstance(frontend, InterfaceAddress):
            return self._interface_pools.get(frontend.interface)
        return next(iter(self._by_address[frontend]), None)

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
        """What the network itself uses this address for, if anything. A virtual IP on it would do harm."""
        uses = [use for use, addresses in self._network_uses.items() if address in addresses]
        return next(iter(uses or [use.what for use in self._uses[address] if not use.service]), "")

    def other_use(self, frontend: Frontend, sparing: Collection[str] = ()) -> str:
        """Who else has this address, in the cluster or as a forward's target. These Services' own uses do not count."""
        if isinstance(frontend, InterfaceAddress):
            return ""
        in_cluster = (use.what for use in self._uses[frontend] if use.service not in sparing)
        targets = (f"the target of the firewall's rule {quoted(r.description)}" for r in self.rules.targeting[frontend])
        return min(in_cluster, default="") or next(targets, "")

    def reserved_for_others(self, frontend: Frontend, service: str = "") -> str:
        owners = self._reserved.get(frontend, ())
        return f"reserved for {owners[0]}" if owners and service not in owners else ""

    def firewall_use(self, frontend: Frontend, pool: Pool) -> str:
        """What, on the firewall or its networks, keeps the pool from handing this frontend out, whatever the port."""
        if isinstance(frontend, InterfaceAddress):
            return ""
        if pool.mode != "alias":
            return "an interface pool's address" if self.frontend_of(frontend) != frontend else ""
        if frontend in self._foreign_vips:
            return "someone else's virtual IP"
        if rules := self.rules.naming[frontend]:
            return f"used by the rule {quoted(rules[0].description)}"
        return self.network_use(frontend)

    def why_withheld(self, address: Address, pool: Pool) -> str:
        return self.firewall_use(address, pool) or self.other_use(address) or self.reserved_for_others(address)

    def available(self, pool: Pool, family: int, ports: Iterable[Port] = ()) -> AddressSet:
        """The pool without what is withheld, and without the addresses where a foreign rule has one of these ports.

        The same question gets the same object, so that a search through it can be resumed.
        """
        stock = self._stock(pool, family)
        on_ports = {rivals for port in ports for rivals in self.rules.rivals(pool.interface, port)}
        if not (blocking := frozenset(each for each in on_ports if each.by_destination.addresses.meets(stock))):
            return stock
        if (key := (pool.name, family, blocking)) not in self._stocks:
            self._stocks[key] = stock - AddressSet.of(each.by_destination.addresses for each in blocking)
        return self._stocks[key]

    def conflicts(self, frontend: Frontend, interface: str, port: Port) -> list[ForeignRule]:
        """The foreign rules that are meant for this very address and port."""
        if address := self.address_of(frontend):
            return self.rules.meant_for(address, interface, port)
        return self.rules.on_own_address(frontend, interface, port)

    def _stock(self, pool: Pool, family: int) -> AddressSet:
        if (key := (pool.name, family, frozenset[Rivals]())) not in self._stocks:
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
