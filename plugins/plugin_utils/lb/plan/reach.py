"""On which interfaces a forward applies besides its own, and how. It never decides who gets an address.

Our pass rule goes where the pool's `reachable_from` says, and with hairpin onto the nodes' interfaces. An inside
address also answers on every other inside interface, where the administrator's filter decides.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from ..allocate.space import AddressSpace
from ..kinds.alias import Alias
from ..kinds.firewall import Context, Firewall
from ..kinds.port_forward import PortForward, StoredForwards
from ..kinds.registry import is_managed
from ..kinds.source_nat import SourceNat
from ..model.addresses import AddressSet, Port, parse_network
from ..model.cluster import Cluster, Service
from ..model.errors import quoted
from ..model.frontend import Frontend, Reach, ServicePlan
from ..model.notices import Notice
from ..model.records import Address, replace
from ..model.site import Interface


class Reaches:
    def __init__(self, context: Context, cluster: Cluster, space: AddressSpace) -> None:
        settings, firewall = context.settings, context.firewall
        self._firewall, self._site, self._tag, self._space = firewall, firewall.site, context.owner.tag, space
        self._hairpin, self._is_readable = settings.hairpin, is_managed(SourceNat, settings, firewall)
        self._has_tags = any(forward.tag for forward in firewall.of(PortForward))
        self._of_nodes: dict[int, dict[str, Interface]] = defaultdict(dict)  # by family and identifier
        for address in _node_addresses(cluster, firewall):
            if (interface := self._site.way_to(address)) and interface.identifier in firewall.labels:
                self._of_nodes[address.version][interface.identifier] = interface

    def added_to(self, frontend: Frontend, planned: ServicePlan) -> Frontend:
        pool = self._space.pool_of(frontend.destination)
        is_inside = self._site[frontend.interface].is_inside
        may_hairpin = self._hairpin and (
            self._is_readable or self._has_tags or frontend.interface in self._of_nodes[frontend.destination.version]
        )
        if not (may_hairpin or is_inside or (pool and pool.reachable_from)):
            return frontend
        stored = {
            forward.port: forward
            for forward in sorted(self._firewall.of_service(PortForward, planned.key), key=PortForward.preference)[::-1]
            if forward.frontend_name == frontend.name and not forward.is_twin
            if forward.destination and forward.destination.version == frontend.destination.version
        }
        ports, present = {}, StoredForwards(self._firewall, planned.key)
        # A new port takes after the others, unless the forward that it may reuse has another tag.
        sibling = next(iter(stored.values()), None) if all(forward.tag for forward in stored.values()) else None
        for port, target in frontend.ports.items():
            old, twin = present.covering(frontend.destination, port)
            hairpin = self._hairpin_of(frontend, port, old or stored.get(port, sibling), planned.notices)
            asked = pool.reachable_from if pool else ()
            also_on = {*hairpin.also_on, *self._free(asked, frontend, port, planned.notices)} - {frontend.interface}
            inside = set(self._site.inside if is_inside else ()) - also_on - {frontend.interface}
            filtered_on = set(self._free(inside, frontend, port, []))
            if not self._space.is_in_a_usable_pool(frontend.destination):
                also_on &= set(old.interfaces if old else ())
                filtered_on &= {name for forward in (old, twin) if forward for name in forward.interfaces}
            reach = replace(hairpin, also_on=tuple(sorted(also_on)), filtered_on=tuple(sorted(filtered_on)))
            ports[port] = replace(target, reach=reach)
        frontend = replace(frontend, ports=ports)
        planned.notices += (
            *self._hanging_clients(frontend),
            *self._ranges_without_the_firewall(planned.service, frontend),
        )
        return frontend

    def _free(self, interfaces: Iterable[str], frontend: Frontend, port: Port, notices: list[Notice]) -> Iterator[str]:
        """Those on which no rule of the administrator's has that traffic."""
        destination, rules = frontend.destination, self._space.rules
        for name in sorted((self._firewall.labels.keys() & interfaces) - {frontend.interface}):
            address = self._space.address_of(destination)
            if found := rules.on_another_interface(destination, address, frontend.interface, name, port):
                cause = (
                    f"the firewall's rule {quoted(found[0].description)} has that traffic. Narrow or remove that rule"
                )
                notices.append(Notice("ForeignRule", f"{port} on {destination} is not forwarded on {name}: {cause}."))
            else:
                yield name

    def _hairpin_of(self, frontend: Frontend, port: Port, stored: PortForward | None, notices: list[Notice]) -> Reach:
        if not self._hairpin:
            return Reach()
        if not self._is_readable:
            return self._kept(frontend, port, stored)
        family, home = frontend.destination.version, frontend.interface
        of_nodes = self._of_nodes[family]
        outside = sorted(name for name, interface in of_nodes.items() if interface.is_outside and name != home)
        if self._hairpin is True:
            causes = [f" on {name}: that may lead to the Internet. Use a pool on that interface" for name in outside]
            if not of_nodes:
                causes.append(f": no node is on an IPv{family} subnet or route of the firewall. Add a route")
            notices += (Notice("HairpinFailed", f"{frontend.destination} has no hairpin{cause}.") for cause in causes)
        if not (wanted := of_nodes.keys() - outside):
            return Reach()
        if stored and stored.has_foreign_tag:
            # A filter rule may block by that tag, and a packet has only one.
            message = f"{port} on {frontend.destination} has no hairpin: its rule sets a tag of yours."
            notices.append(
                Notice("HairpinFailed", f"{message} Clear that on the firewall.", loses_traffic=home in wanted)
            )
            return Reach()
        also_on = tuple(self._free(wanted, frontend, port, notices))
        return Reach(also_on, tag=self._tag, translated_on=tuple(sorted({*also_on, *wanted & {home}})))

    def _kept(self, frontend: Frontend, port: Port, stored: PortForward | None) -> Reach:
        """While the source NAT rules cannot be read, a forward keeps its hairpin."""
        if not stored or not stored.tag:
            return Reach()
        of_nodes = self._of_nodes[frontend.destination.version]
        kept = [name for name in stored.interfaces if name in of_nodes and not of_nodes[name].is_outside]
        return Reach(tuple(self._free(kept, frontend, port, [])), tag=stored.tag)

    def _hanging_clients(self, frontend: Frontend) -> Iterator[Notice]:
        """A node answers its neighbours directly, and they drop an answer from an address that they did not call."""
        interface = self._of_nodes[frontend.destination.version].get(frontend.interface)
        why = self._firewall.unreadable_kinds.get(SourceNat.kind)
        is_kept = not self._site.outbound_mode and all(target.reach.tag for target in frontend.ports.values())
        if self._hairpin and why and interface and _has_clients(frontend, interface) and not is_kept:
            message = f"Clients and pods on {frontend.interface}, where the nodes are, get no answer without hairpin."
            yield Notice("HairpinOff", f"{message} {why}", is_about_key=not self._site.outbound_mode)

    def _ranges_without_the_firewall(self, service: Service, frontend: Frontend) -> Iterator[Notice]:
        """At another load balancer's address, kube-proxy checks the Service's ranges again, and sees the firewall."""
        if service.current.has_class or not service.source_ranges:
            return
        ranges = AddressSet.of(filter(None, map(parse_network, service.source_ranges)))
        for name in sorted({name for target in frontend.ports.values() for name in target.reach.translated_on}):
            own = self._site[name].address(frontend.destination.version)
            if own and _has_clients(frontend, self._site[name]) and (own in ranges) == service.denies_source_ranges:
                yield Notice(
                    "HairpinFailed",
                    f"Clients on {name} reach its own load balancer as {own}, the firewall, which its source "
                    f"ranges leave out. Change them to let {own}/{own.max_prefixlen} in.",
                )


def _has_clients(frontend: Frontend, interface: Interface) -> bool:
    sources = frontend.sources
    return not sources or bool(sources.aliases) or AddressSet.of(sources.members).meets(interface.networks)


def _node_addresses(cluster: Cluster, firewall: Firewall) -> set[Address]:
    """Where the selector leaves no node of a family, traffic goes to the last known ones that still exist."""
    present = {address for node in cluster.nodes for address in node.addresses}
    families = {address.version for address in present}
    lists = (alias for alias in firewall.of(Alias) if alias.holds != "networks")
    known = {member.network_address for alias in lists for member in alias.members if member.version not in families}
    return present | {address for address in known if address in cluster.node_addresses}
