"""Real packets through a lab: network namespaces, kube-proxy on the nodes, and nftables standing in for pf."""

from opnsense_lab.packets.namespace import UnprivilegedError
from opnsense_lab.packets.network import PacketNetwork
from opnsense_lab.packets.pf import Policy
from opnsense_lab.packets.traffic import Answer, Client

__all__ = ["Answer", "Client", "PacketNetwork", "Policy", "UnprivilegedError"]
