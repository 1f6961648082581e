"""Real packets through a lab: network namespaces, kube-proxy on the nodes, and nftables standing in for pf."""

from opnsense_lb.lab.packets.namespace import UnprivilegedError
from opnsense_lb.lab.packets.network import PacketNetwork
from opnsense_lb.lab.packets.pf import Policy
from opnsense_lb.lab.packets.traffic import Answer, Client

__all__ = ["Answer", "Client", "PacketNetwork", "Policy", "UnprivilegedError"]
