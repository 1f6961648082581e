"""Which of the firewall's subnets the nodes are on. The last answer is remembered, since the overview is slow.

Hairpin: which forwards also serve clients on the nodes' interfaces. It never decides who gets an address.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import replace

from ..allocate.space import AddressSpace
from ..kinds.alias import Alias
from ..kinds.firewall import Context, Firewall, Interface
from ..kinds.port_forward import PortForward
from ..kinds.registry import is_managed
from ..kinds.source_nat import SourceNat
from ..model.addresses import Address, AddressSet, Port, parse_network
from ..model.cluster import Cluster, Service
from ..model.errors import quoted
from ..model.frontend import ExposedFrontend, Hairpin
from ..model.notices import Event
from ..model.state import NodeSubnet
from ..settings.table import Settings
from .frontends import Serving


def node_subnets(settings: Settings, cluster: Cluster, firewall: Firewall) -> tuple[NodeSubnet, ...]:
    if not is_managed(SourceNat, settings, firewall):
        return cluster.memory.node_subnets if settings.hairpin else ()
    if firewall.interfaces is None and are_remembered(cluster, firewall):
        return cluster.memory.node_subnets
    usable = (each for each in firewall.overview.values() if each.identifier in firewall.labels)
    subnets = [subnet for each in usable for subnet in _subnets_of(each)]
    subnets.sort(key=lambda each: (-each.network.prefixlen, each.interface))
    narrowest = (next((s for s in subnets if each in s.network), None) for each in _node_addresses(cluster, firewall))
    return tuple(sorted(set(filter(None, narrowest)), key=lambda each: (each.interface, str(each.network))))


def _subnets_of(interface: Interface) -> list[NodeSubnet]:
    own, has_gateway = {each.version: each for each in interface.primary}, bool(interface.gateways)
    return [NodeSubnet(interface.identifier, each, has_gateway, own.get(each.version)) for each in interface.subnets]


def are_remembered(cluster: Cluster, firewall: Firewall) -> bool:
    """Whether each node is on a remembered subnet, and each of those still has a node and its interface."""
    subnets, addresses = cluster.memory.node_subnets, _node_addresses(cluster, firewall)
    return all(any(address in each.network for each in subnets) for address in addresses) and all(
        each.interface in firewall.labels and any(address in each.network for address in addresses) for each in subnets
    )


def _node_addresses(cluster: Cluster, firewall: Firewall) -> set[Address]:
    """Where the cluster has no node of a family, traffic goes to the last known ones."""
    present = {address for node in cluster.nodes for address in node.addresses}
    families = {address.version for address in present}
    known = (member for alias in firewall.of(Alias) if alias.holds == "addresses" for member in alias.members)
    return present | {member.network_address for member in known if member.version not in families}


def with_hairpins(
    servings: dict[str, Serving], context: Context, space: AddressSpace, subnets: Sequence[NodeSubnet]
) -> dict[str, Serving]:
    if not context.settings.hairpin:
        return servings
    is_on = is_managed(SourceNat, context.settings, context.firewall)
    hairpins = _Hairpins(context, space, subnets, is_on)
    return {key: hairpins.added_to(serving) for key, serving in servings.items()}


class _Hairpins:
    def __init__(self, context: Context, space: AddressSpace, subnets: Sequence[NodeSubnet], is_on: bool) -> None:
        self._firewall, self._tag, self._space, self._is_on = context.firewall, context.owner.tag, space, is_on
        self._subnets = subnets
        self._has_gateway: dict[int, dict[str, bool]] = defaultdict(dict)  # by family and interface
        for each in subnets:
            self._has_gateway[each.network.version][each.interface] = each.has_gateway
        in_order = sorted(context.firewall.of(PortForward), key=lambda each: each.preference(), reverse=True)
        self._by_port: dict[Hashable, PortForward] = {
            (each.service, each.frontend_name, each.frontend.version, each.port): each
            for each in in_order
            if each.frontend
        }

    def added_to(self, serving: Serving) -> Serving:
        service, frontends = serving.exposure.service.key, []
        events: list[Event] = []
        for each in serving.exposure.frontends:
            hairpins = {}
            for port in each.node_ports:
                stored = self._by_port.get((service, each.name, each.frontend.version, port))
                hairpin = self._made(each, port, stored, events) if self._is_on else self._kept(each, port, stored)
                if hairpin and each.is_frozen:
                    present = stored.interfaces if stored else ()
                    hairpin = replace(hairpin, also_on=tuple(name for name in hairpin.also_on if name in present))
                if hairpin:
                    hairpins[port] = hairpin
            frontends.append(replace(each, hairpins=hairpins))
            events += _ranges_without_the_firewall(serving.exposure.service, frontends[-1], self._subnets)
        exposure = replace(serving.exposure, frontends=tuple(frontends))
        return replace(serving, exposure=exposure, events=(*serving.events, *dict.fromkeys(events)))

    def _kept(self, exposed: ExposedFrontend, port: Port, stored: PortForward | None) -> Hairpin | None:
        """While the source NAT rules cannot be read, a forward keeps what it has."""
        if not stored or not stored.tag:
            return None
        # The web interface may have put them in another order.
        others = stored.interfaces if exposed.interface in stored.interfaces else stored.also_on
        also_on = {each for each in others if each in self._firewall.labels} - {exposed.interface}
        if stored.frontend != exposed.frontend:
            also_on = {each for each in also_on if not self._rival(exposed, port, each)}
        return Hairpin(stored.tag, tuple(sorted(also_on)))

    def _made(
        self, exposed: ExposedFrontend, port: Port, stored: PortForward | None, events: list[Event]
    ) -> Hairpin | None:
        family, what = exposed.frontend.version, f"{port} on {exposed.frontend} has no hairpin"
        if stored and stored.has_foreign_tag:
            # A filter rule may block by that tag, and a packet has only one.
            events.append(Event("HairpinFailed", f"{what}: its rule sets a tag of yours. Clear that on the firewall."))
            return None
        if not self._has_gateway[family]:
            cause = f"no node is on an IPv{family} subnet of the firewall. Nodes behind a router need none"
            events.append(Event("HairpinFailed", f"{exposed.frontend} has no hairpin: {cause}."))
        translated_on = []
        for interface, has_gateway in self._has_gateway[family].items():
            if interface == exposed.interface:
                translated_on.append(interface)
            elif has_gateway:
                cause = "that has a gateway, so it may lead to the Internet. Use a pool on that interface"
                events.append(Event("HairpinFailed", f"{exposed.frontend} has no hairpin on {interface}: {cause}."))
            elif rival := self._rival(exposed, port, interface):
                cause = f"the firewall's rule {quoted(rival)} has that traffic. Narrow or remove that rule"
                events.append(Event("ForeignRule", f"{what} on {interface}: {cause}."))
            else:
                translated_on.append(interface)
        also_on = tuple(each for each in translated_on if each != exposed.interface)
        return Hairpin(self._tag, also_on, tuple(translated_on))

    def _rival(self, exposed: ExposedFrontend, port: Port, interface: str) -> str:
        address = self._space.address_of(exposed.frontend)
        rules = self._space.rules.on_another_interface(exposed.frontend, address, exposed.interface, interface, port)
        return rules[0].description if rules else ""


def _ranges_without_the_firewall(
    service: Service, exposed: ExposedFrontend, subnets: Sequence[NodeSubnet]
) -> Iterator[Event]:
    """At another load balancer's address, kube-proxy checks the Service's ranges again, and sees the firewall."""
    if service.current.has_class or not service.source_ranges:
        return
    ranges = AddressSet.of(filter(None, map(parse_network, service.source_ranges)))
    denies = service.source_policy.lower() == "deny"
    translated_on = {interface for each in exposed.hairpins.values() for interface in each.translated_on}
    for subnet in subnets:
        own = subnet.own_address
        if not own or own.version != exposed.frontend.version or subnet.interface not in translated_on:
            continue
        has_clients = not exposed.sources or AddressSet.of(exposed.sources.members).meets(
            AddressSet.of([subnet.network])
        )
        if has_clients and (own in ranges) == denies:
            yield Event(
                "HairpinFailed",
                f"Clients on {subnet.interface} reach its own load balancer as {own}, the firewall, which its source "
                f"ranges leave out. Change them to let {own}/{own.max_prefixlen} in.",
            )
