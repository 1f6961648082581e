"""Hairpin: which forwards also serve clients on the nodes' interfaces. It never decides who gets an address."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ..allocate.space import AddressSpace
from ..kinds.alias import Alias
from ..kinds.firewall import Context, Firewall, Interface
from ..kinds.port_forward import PortForward
from ..kinds.registry import is_managed
from ..kinds.source_nat import SourceNat
from ..model.addresses import AddressSet, Port, parse_network
from ..model.cluster import Cluster, Service
from ..model.errors import quoted
from ..model.frontend import Frontend, Hairpin, ServicePlan
from ..model.notices import Notice
from ..model.records import Address, replace
from ..model.state import NodeSubnet
from ..settings.table import Settings


def _node_subnets(settings: Settings, cluster: Cluster, firewall: Firewall) -> tuple[NodeSubnet, ...]:
    """The last answer is remembered, since the overview is slow."""
    if not is_managed(SourceNat, settings, firewall):
        return cluster.state.node_subnets if settings.hairpin else ()
    if firewall.interfaces is None and _are_remembered(cluster, firewall):
        return cluster.state.node_subnets
    usable = (interface for interface in firewall.overview.values() if interface.identifier in firewall.labels)
    subnets = [subnet for interface in usable for subnet in _subnets_of(interface)]
    subnets.sort(key=lambda subnet: (-subnet.network.prefixlen, subnet.interface))
    addresses = _node_addresses(cluster, firewall)
    narrowest = (next((subnet for subnet in subnets if address in subnet.network), None) for address in addresses)
    return tuple(sorted(set(filter(None, narrowest)), key=lambda subnet: (subnet.interface, str(subnet.network))))


def _subnets_of(interface: Interface) -> list[NodeSubnet]:
    own, has_gateway = {address.version: address for address in interface.primary}, bool(interface.gateways)
    return [NodeSubnet(interface.identifier, net, has_gateway, own.get(net.version)) for net in interface.subnets]


def _are_remembered(cluster: Cluster, firewall: Firewall) -> bool:
    """Whether each node is on a remembered subnet, and each of those still has a node and its interface."""
    subnets, addresses = cluster.state.node_subnets, _node_addresses(cluster, firewall)
    return all(any(address in subnet.network for subnet in subnets) for address in addresses) and all(
        subnet.interface in firewall.labels and any(address in subnet.network for address in addresses)
        for subnet in subnets
    )


def _node_addresses(cluster: Cluster, firewall: Firewall) -> set[Address]:
    """Where the cluster has no node of a family, traffic goes to the last known ones."""
    present = {address for node in cluster.nodes for address in node.addresses}
    families = {address.version for address in present}
    known = (member for alias in firewall.of(Alias) if alias.holds == "addresses" for member in alias.members)
    return present | {member.network_address for member in known if member.version not in families}


class Hairpins:
    def __init__(self, context: Context, cluster: Cluster, space: AddressSpace) -> None:
        settings, firewall = context.settings, context.firewall
        self._firewall, self._tag, self._space = firewall, context.owner.tag, space
        self._is_wanted, self._is_readable = settings.hairpin, is_managed(SourceNat, settings, firewall)
        self.subnets = _node_subnets(settings, cluster, firewall)
        self._has_gateway: dict[int, dict[str, bool]] = defaultdict(dict)  # by family and interface
        for subnet in self.subnets:
            self._has_gateway[subnet.network.version][subnet.interface] = subnet.has_gateway

    def added_to(self, frontend: Frontend, planned: ServicePlan) -> Frontend:
        if not self._is_wanted:
            return frontend
        stored = {
            forward.port: forward
            for forward in sorted(self._firewall.of_service(PortForward, planned.key), key=PortForward.preference)[::-1]
            if forward.frontend_name == frontend.name
            if forward.destination and forward.destination.version == frontend.destination.version
        }
        ports = {}
        for port, target in frontend.ports.items():
            old = stored.get(port)
            made = (
                self._made(frontend, port, old, planned.notices)
                if self._is_readable
                else self._kept(frontend, port, old)
            )
            if made and not self._space.is_in_a_usable_pool(frontend.destination):
                made = replace(made, also_on=tuple(name for name in made.also_on if old and name in old.interfaces))
            ports[port] = replace(target, hairpin=made or Hairpin())
        frontend = replace(frontend, ports=ports)
        planned.notices += _ranges_without_the_firewall(planned.service, frontend, self.subnets)
        return frontend

    def _kept(self, frontend: Frontend, port: Port, stored: PortForward | None) -> Hairpin | None:
        """While the source NAT rules cannot be read, a forward keeps what it has."""
        if not stored or not stored.tag:
            return None
        # The web interface may have put them in another order.
        others = stored.interfaces if frontend.interface in stored.interfaces else stored.also_on
        also_on = {name for name in others if name in self._firewall.labels} - {frontend.interface}
        if stored.destination != frontend.destination:
            also_on = {name for name in also_on if not self._rule_in_the_way(frontend, port, name)}
        return Hairpin(stored.tag, tuple(sorted(also_on)))

    def _made(
        self, frontend: Frontend, port: Port, stored: PortForward | None, notices: list[Notice]
    ) -> Hairpin | None:
        family, what = frontend.destination.version, f"{port} on {frontend.destination} has no hairpin"
        if stored and stored.has_foreign_tag:
            # A filter rule may block by that tag, and a packet has only one.
            notices.append(
                Notice("HairpinFailed", f"{what}: its rule sets a tag of yours. Clear that on the firewall.")
            )
            return None
        if not self._has_gateway[family]:
            cause = f"no node is on an IPv{family} subnet of the firewall. Nodes behind a router need none"
            notices.append(Notice("HairpinFailed", f"{frontend.destination} has no hairpin: {cause}."))
        translated_on = []
        for interface, has_gateway in self._has_gateway[family].items():
            if interface == frontend.interface:
                translated_on.append(interface)
            elif has_gateway:
                cause = "that has a gateway, so it may lead to the Internet. Use a pool on that interface"
                notices.append(
                    Notice("HairpinFailed", f"{frontend.destination} has no hairpin on {interface}: {cause}.")
                )
            elif rule := self._rule_in_the_way(frontend, port, interface):
                cause = f"the firewall's rule {quoted(rule)} has that traffic. Narrow or remove that rule"
                notices.append(Notice("ForeignRule", f"{what} on {interface}: {cause}."))
            else:
                translated_on.append(interface)
        also_on = tuple(name for name in translated_on if name != frontend.interface)
        return Hairpin(self._tag, also_on, tuple(translated_on))

    def _rule_in_the_way(self, frontend: Frontend, port: Port, interface: str) -> str:
        address = self._space.address_of(frontend.destination)
        rules = self._space.rules.on_another_interface(
            frontend.destination, address, frontend.interface, interface, port
        )
        return rules[0].description if rules else ""


def _ranges_without_the_firewall(
    service: Service, frontend: Frontend, subnets: Sequence[NodeSubnet]
) -> Iterator[Notice]:
    """At another load balancer's address, kube-proxy checks the Service's ranges again, and sees the firewall."""
    if service.current.has_class or not service.source_ranges:
        return
    ranges = AddressSet.of(filter(None, map(parse_network, service.source_ranges)))
    denies = service.denies_source_ranges
    translated_on = {interface for target in frontend.ports.values() for interface in target.hairpin.translated_on}
    for subnet in subnets:
        own = subnet.own_address
        if not own or own.version != frontend.destination.version or subnet.interface not in translated_on:
            continue
        has_clients = not frontend.sources or AddressSet.of(frontend.sources.members).meets(
            AddressSet.of([subnet.network])
        )
        if has_clients and (own in ranges) == denies:
            yield Notice(
                "HairpinFailed",
                f"Clients on {subnet.interface} reach its own load balancer as {own}, the firewall, which its source "
                f"ranges leave out. Change them to let {own}/{own.max_prefixlen} in.",
            )
