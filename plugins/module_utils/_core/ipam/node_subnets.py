"""Which of the firewall's subnets the nodes are on. The last answer is remembered, since the overview is slow."""

from __future__ import annotations

from ..config.settings import Settings
from ..model.addresses import Address
from ..model.cluster import Cluster
from ..model.memory import NodeSubnet
from ..resources.alias import Alias
from ..resources.firewall import Firewall
from ..resources.foreign import Interface
from ..resources.kinds import is_managed
from ..resources.source_nat import SourceNat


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
