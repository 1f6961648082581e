"""Where Services may go: the pools as they lie on this firewall, and what others already use."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cache, cached_property
from itertools import dropwhile, islice, product

from ..kinds.firewall import Firewall, ForeignRule
from ..kinds.port_forward import PortForward
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressMap, AddressSet, Destination, InterfaceAddress, Port
from ..model.cluster import NODE_ADDRESS, Cluster, Use
from ..model.errors import SiteNeededError, SurveyNeededError, quoted
from ..model.records import Address, replace
from ..model.site import HOST_PARTS, Survey, under_prefixes
from ..settings.forms import MOST_ENTRIES
from ..settings.pools import Pool
from .foreign_rules import ForeignRules, RulesOnPort
from .placement import all_placed, fault_of

_OWN = "the firewall's own address"
_FIREWALLS = "is the firewall's own. Give the Service another address"


class AddressSpace:
    def __init__(self, pools: Iterable[Pool], firewall: Firewall, cluster: Cluster) -> None:
        self._firewall, self.site = firewall, firewall.site
        self.pools = all_placed(pools, firewall)
        # Why a pool hands nothing out, by its name.
        self.faults = {name: fault for name, pool in self.pools.items() if (fault := fault_of(pool, firewall))}
        self.rules = ForeignRules(firewall, self.pools.values())
        # An address that one pool lists whole is that pool's, even if another has its host part.
        self._by_address = AddressMap(
            [
                *((pool.addresses - pool.outdated, pool) for pool in self.pools.values()),
                *((pool.outdated, pool) for pool in self.pools.values()),
            ]
        )
        self._interface_pools = {
            pool.interface: pool
            for pool in self.pools.values()
            if pool.mode == "interface" and self.has_interface(pool.interface)
        }
        self._foreign_vips = AddressSet.of(vip.addresses for vip in firewall.foreign_vips)
        homes = (self.site.interface_of(address) for node in cluster.nodes for address in node.addresses)
        self._node_interfaces = sorted({home.identifier for home in homes if home})
        nodes = Use(cluster.node_addresses, NODE_ADDRESS)
        uses = (nodes, *(use for use in cluster.uses if not use.is_external_ip), *self._external_ips(cluster.uses))
        self._uses = AddressMap((use.addresses, use) for use in uses)
        self._reserved: dict[Destination, list[str]] = defaultdict(list)
        for pool in self.pools.values():
            for reservation in pool.reservations:
                self._reserved[reservation.address].append(reservation.service)
        self.reserving = {service for services in self._reserved.values() for service in services}
        self._stock = cache(self._make_stock)
        self.answered = cache(self._find_answered)  # by a pool's name: its addresses that have someone's virtual IP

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

    def require_fresh_site(self) -> None:
        """No address is handed out by what an earlier pass saw."""
        if not self._firewall.is_site_fresh:
            raise SiteNeededError

    def why_unsurveyed(self) -> str:
        """An address is picked only if all could be read that the key may read of who else has addresses."""
        return next((f"{what} cannot be read. {why}" for what, why in sorted(self._survey.failed.items())), "")

    @property
    def _survey(self) -> Survey:
        if not self._firewall.survey:
            raise SurveyNeededError
        return self._firewall.survey

    def why_out_of_use(self, pool: Pool) -> str:
        return f'Pool "{pool.name}" is out of use: {self.faults[pool.name]}.'

    def assigns_unasked(self, pool: Pool) -> bool:
        """An outside pool after an inside one must not catch what that leaves, unless it says whom it is for."""
        return pool.auto_assign and (
            bool(pool.namespaces or pool.service_selector) or pool.name not in self._behind_inside
        )

    @cached_property
    def _behind_inside(self) -> set[str]:
        """A pool that is out of use counts as inside, since its interface is in doubt."""
        assigning = [pool for pool in self.pools.values() if pool.auto_assign]
        if len(assigning) < 2:
            return set()
        from_inside = dropwhile(lambda pool: self.is_usable(pool) and self.site.is_outside(pool.interface), assigning)
        return {pool.name for pool in islice(from_inside, 1, None) if self.is_on_wan(pool)}

    def is_usable(self, pool: Pool) -> bool:
        return pool.name not in self.faults

    def is_in_a_usable_pool(self, destination: Destination) -> bool:
        pool = self.pool_of(destination)
        return pool is not None and self.is_usable(pool)

    def has_interface(self, identifier: str) -> bool:
        return identifier in self._firewall.labels

    def is_on_wan(self, pool: Pool) -> bool:
        interfaces = (pool.interface, *pool.reachable_from)
        return "wan" in interfaces or (self.is_usable(pool) and any(map(self.site.is_outside, interfaces)))

    def pool_of(self, destination: Destination) -> Pool | None:
        if isinstance(destination, InterfaceAddress):
            return self._interface_pools.get(destination.interface)
        return next(iter(self._by_address[destination]), None)

    def address_of(self, destination: Destination) -> Address | None:
        if not isinstance(destination, InterfaceAddress):
            return destination
        return self._firewall.fresh_site[destination.interface].address(destination.version)

    def destination_of(self, address: Address) -> Destination:
        """An interface pool's present address stands for that interface."""
        destinations = (InterfaceAddress(interface, address.version) for interface in self._interface_pools)
        return next((destination for destination in destinations if self.address_of(destination) == address), address)

    def has_foreign_vip(self, address: Address) -> bool:
        return address in self._foreign_vips

    def network_use(self, address: Address) -> str:
        """What the network itself uses this address for, if anything. A virtual IP on it would do harm."""
        uses = self._network_uses[address] or [_OWN] * (address in self._further_addresses) or self._node_uses(address)
        return next(iter(uses), "")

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
        if not pool.makes_virtual_ips:
            return next(iter(self._network_uses[destination]), "")
        if destination in self._foreign_vips:
            return "someone else's virtual IP"
        if rules := self.rules.naming[destination]:
            return f"used by the rule {quoted(rules[0].description)}"
        return self.network_use(destination)

    def could_use_proxy_arp(self, pool: Pool) -> bool:
        return pool.mode == "alias" and pool.has_family(4) and pool.interface not in self._firewall.carp

    def why_withheld(self, address: Address, pool: Pool) -> str:
        use = self.outdated_use(address) or self.firewall_use(address, pool) or self.other_use(address)
        return use or self.reserved_for_others(address) or self.neighbours_use(address)

    def outdated_use(self, destination: Destination) -> str:
        """Why an IPv6 address is not handed out, if its prefix is not the present one."""
        if isinstance(destination, InterfaceAddress) or destination.version == 4:
            return ""
        if loser := self.site.loser_of(destination):
            return f"in a prefix that {loser.identifier} has lost"
        pool = self.pool_of(destination)
        if not pool or destination not in pool.outdated:
            return ""
        return (
            f"in an earlier prefix of {pool.interface}" if pool.prefix else f"waiting for a prefix on {pool.interface}"
        )

    def is_withdrawn(self, destination: Destination) -> bool:
        """Whether its interface has lost its prefix. While it has an address in the old and the new, it has not."""
        if isinstance(destination, InterfaceAddress) or not self.outdated_use(destination):
            return False
        if not (pool := self.pool_of(destination)) or destination not in pool.outdated:
            return not self.site.interface_of(destination)
        home = self.site[pool.interface]
        own = [address for address in (*home.primary, *home.others) if address not in self._foreign_vips]
        return not any(address in subnet for subnet in home.subnets if destination in subnet for address in own)

    def successor_of(self, destination: Destination) -> Destination:
        pool = self.pool_of(destination)
        return pool.in_its_prefix(destination) if pool and isinstance(destination, Address) else destination

    def is_unanswered(self, address: Address, interface: str) -> bool:
        """Whether it is on the interface's subnet with no virtual IP. Only a routed address needs none."""
        own = self.site[interface]
        is_answered = address in self._foreign_vips or address in own.primary or self._firewall.find(VirtualIP, address)
        return not is_answered and any(address in subnet for subnet in own.subnets)

    def _find_answered(self, name: str) -> list[Destination]:
        return list(islice((self.pools[name].addresses & self._foreign_vips).ascending(), MOST_ENTRIES))

    def neighbours_use(self, destination: Destination) -> str:
        """What the survey shows for this address."""
        return "" if isinstance(destination, InterfaceAddress) else next(iter(self._surveyed[destination]), "")

    def gateway_use(self, address: Address) -> str:
        """The site shows only the first gateway of each interface."""
        return next((use.what for use in self._survey.uses if use.is_gateway and address in use.addresses), "")

    def why_not_a_target(self, address: Address, pool: Pool, is_new: bool, is_forwarded: bool = True) -> str:
        """Why a published forward may not lead to what another load balancer shows. Tenants can steer that."""
        if self.pool_of(address):
            return "lies in one of our own pools. Give the other load balancer a range outside them"
        if address in self._foreign_vips or self._firewall.find(VirtualIP, address):
            return _FIREWALLS
        if self.site.loser_of(address):
            return "lies in a prefix that the firewall has lost. Give the other load balancer the new one"
        if address not in pool.publish_targets - HOST_PARTS and address not in self._following_targets(pool):
            return "is outside the pool's publish_targets. Have the other load balancer's range listed there"
        if is_forwarded and self._node_uses(address) and not pool.ports:
            return "is a node's address. Have the ports that may be published listed in the pool's ports"
        site = self._firewall.fresh_site if is_new else self.site
        return _FIREWALLS if any(address in (*own.primary, *own.others) for own in site.interfaces.values()) else ""

    def _following_targets(self, pool: Pool) -> AddressSet:
        if not (parts := pool.publish_targets & HOST_PARTS):
            return parts
        site = self._firewall.fresh_site
        return under_prefixes(parts, (prefix for name in self._node_interfaces for prefix in site[name].prefixes))

    def others_on(self, interface: str, family: int, stays: Callable[[Address], bool]) -> AddressSet:
        """Our addresses that stay, or may come to be, virtual IPs of this interface."""
        firewall, pools = self._firewall, [pool for pool in self.pools.values() if pool.interface == interface]
        on_it = (vip for vip in firewall.foreign_vips if vip.interface == interface and not vip.is_proxy_arp)
        theirs = AddressSet.of(vip.addresses for vip in on_it)
        existing = AddressSet.of(pool.addresses for pool in pools if pool.mode == "existing") & theirs
        made = AddressSet.of(pool.addresses - HOST_PARTS for pool in pools if pool.mode == "alias") - self._foreign_vips
        pooled = AddressSet.of([made, existing])
        forwarded = (forward.destination for forward in firewall.of(PortForward))
        in_use = {
            *(vip.address for vip in firewall.of(VirtualIP) if vip.interface == interface and not vip.by_proxy_arp),
            *(address for address in forwarded if isinstance(address, Address) and address in theirs),
        }
        stranded = (address for address in in_use if address and address not in pooled and stays(address))
        return AddressSet.of([pooled, *stranded]).family(family) - AddressSet.of(self.site[interface].primary)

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
        withheld = self._not_for_virtual_ips if pool.makes_virtual_ips else self._withheld
        reserved = AddressSet.of(reservation.address for reservation in pool.reservations)
        return pool.addresses.family(family) - withheld - reserved - pool.outdated - self._successors(pool)

    def _successors(self, pool: Pool) -> AddressSet:
        """Where the holders in an earlier prefix will go once that is lost."""
        held = (forward.destination for forward in self._firewall.of(PortForward)) if pool.outdated else ()
        return AddressSet.of(
            pool.in_its_prefix(own) for own in held if isinstance(own, Address) and own in pool.outdated
        )

    @cached_property
    def _withheld(self) -> AddressSet:
        lost = (prefix for interface in self.site.interfaces.values() for prefix in interface.lost_prefixes)
        used = (self._network_uses, self._uses, self.rules.targeting, self._surveyed)
        return AddressSet.of([*lost, *(uses.addresses for uses in used)])

    @cached_property
    def _not_for_virtual_ips(self) -> AddressSet:
        return AddressSet.of([self._withheld, self._foreign_vips, self.rules.naming.addresses, self._further_addresses])

    @cached_property
    def _further_addresses(self) -> AddressSet:
        return AddressSet.of(address for interface in self.site.interfaces.values() for address in interface.others)

    @cached_property
    def _surveyed(self) -> AddressMap[str]:
        survey = self._firewall.survey or Survey()
        answering = (AddressSet.of(survey.neighbours) - self._foreign_vips, "in use by another machine")
        return AddressMap([*((use.addresses, use.what) for use in survey.uses), answering])

    @cached_property
    def _network_uses(self) -> AddressMap[str]:
        interfaces = self.site.interfaces.values()
        subnets = [subnet for interface in interfaces for subnet in interface.subnets if subnet.num_addresses > 2]
        uses: dict[str, list[Address]] = {
            _OWN: [address for interface in interfaces for address in interface.primary],
            "a gateway": [address for interface in interfaces for address in interface.gateways],
            "the firewall's or its gateway's, until a link went down": [
                address for interface in interfaces for address in interface.awaited
            ],
            "a subnet's network address": [subnet.network_address for subnet in subnets],
            "a broadcast address": [subnet.broadcast_address for subnet in subnets if subnet.version == 4],
        }
        return AddressMap((AddressSet.of(addresses), use) for use, addresses in uses.items())
