"""The wiring: every host is a namespace, and so is the switch, where no host's rules can see what it passes on.

client ───┐                             ┌── node ── pod
          ├─ gateway ─ wan firewall lan ┼── node ── pod
stranger ─┘                  opt1       └── neighbour
                              └── guest

A client or a gateway is built when it is first asked for, and an interface when the simulator gets it.
"""

from __future__ import annotations

import ipaddress
import itertools
from contextlib import ExitStack, closing
from functools import cached_property, partial
from typing import Self
from urllib.parse import urlsplit

from opnsense_lab.errors import LabError
from opnsense_lab.lab import Lab
from opnsense_lab.manifests import Manifest, endpoint_slice
from opnsense_lab.packets.conntrack import Conntrack
from opnsense_lab.packets.namespace import Namespace
from opnsense_lab.packets.nftables import render
from opnsense_lab.packets.node import Node
from opnsense_lab.packets.pf import Pf, Policy
from opnsense_lab.packets.routing import Routing
from opnsense_lab.packets.traffic import BACKEND_PORT, Client
from opnsense_lab.packets.uplink import uplink
from opnsense_lab.simulator import State
from opnsense_lab.simulator.network import family_of, holds

_FAMILIES = {"IPv4": 4, "IPv6": 6}


class PacketNetwork:
    """Gives a running lab's firewall and Nodes a network.

    The firewall forwards by the simulator's loaded rules and live tables, and its connections are the states.
    """

    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self._policy = Policy()
        self._switch_ports = (f"port{number}" for number in itertools.count())
        self._wired: set[str] = set()
        self._gateways: dict[str, Client] = {}  # by interface
        self._ports_of: dict[Namespace, str] = {}
        self._uplink_ports = [urlsplit(server.url).port or 443 for server in (lab.cluster, lab.firewall)]

    def __enter__(self) -> Self:
        with ExitStack() as self._running:
            self._switch = self._namespace()
            self._build_firewall()
            self._build_nodes()
            self._running = self._running.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._running.close()

    @cached_property
    def client(self) -> Client:
        return self.add_client("wan", {4: "198.19.0.251", 6: "2001:db8:f0::251"})

    @cached_property
    def stranger(self) -> Client:
        return self.add_client("wan", {4: "198.19.0.252", 6: "2001:db8:f0::252"})

    @cached_property
    def neighbour(self) -> Client:
        return self.add_client("lan", {4: "192.0.2.200", 6: "2001:db8:2::200"})

    @cached_property
    def guest(self) -> Client:
        return self.add_client("opt1", {4: "198.51.100.251"})

    def set_policy(self, policy: Policy) -> None:
        self._policy = policy
        self._load()

    def run_pods(self, service: Manifest, *nodes: str) -> None:
        """Put a stored Service's endpoints on those nodes, and wait until kube-proxy serves its node ports."""
        spec = service["spec"]
        self._lab.create(*(self.endpoints(service, *nodes, family=family) for family in spec["ipFamilies"]))
        serving = nodes if spec["externalTrafficPolicy"] == "Local" else self.nodes
        for node, family, port in itertools.product(serving, spec["ipFamilies"], spec["ports"]):
            address = self.nodes[node].addresses[_FAMILIES[family]]
            self._kube_proxies[node].wait_until(partial(self._answers, address, port["nodePort"], port["protocol"]))

    def endpoints(self, service: Manifest, *nodes: str, family: str = "IPv4") -> Manifest:
        """The EndpointSlice of a Service that has the pods of those nodes."""
        metadata, ports = service["metadata"], service["spec"]["ports"]
        manifest = endpoint_slice(metadata["name"], *nodes, namespace=metadata["namespace"], family=family)
        for endpoint in manifest["endpoints"]:
            endpoint["addresses"] = [self.nodes[endpoint["nodeName"]].pod.addresses[_FAMILIES[family]]]
        return manifest | {
            "ports": [{"name": each["name"], "protocol": each["protocol"], "port": BACKEND_PORT} for each in ports]
        }

    def hold(self, service: Manifest, node: str, *addresses: str) -> None:
        """Be another balancer: answer for the addresses on that node, and show them in the stored Service's status."""
        # With no preferred lifetime, the node does not take one for the source of its own packets.
        self.nodes[node].namespace.ip(*(f"address add {address} dev eth0 preferred_lft 0" for address in addresses))
        ingress = [{"ip": address} for address in addresses]
        self._lab.cluster.patch(
            f"{self._lab.cluster.path(service)}/status", {"status": {"loadBalancer": {"ingress": ingress}}}
        )
        for address, port in itertools.product(addresses, service["spec"]["ports"]):
            self._kube_proxies[node].wait_until(partial(self._answers, address, port["port"], port["protocol"]))

    def set_link(self, node: str, *, up: bool) -> None:
        """Pull a node's cable, or put it back. Without it, what runs there reaches neither the cluster nor the API."""
        host, ports = self.nodes[node].namespace, ", ".join(map(str, self._uplink_ports))
        self._switch.ip(f"link set {self._ports_of[host]} {'up' if up else 'down'}")
        silence = f"type filter hook input priority filter; tcp dport {{ {ports} }} drop; tcp sport {{ {ports} }} drop"
        host.nft("delete table ip cut" if up else f"table ip cut {{ chain uplinks {{ {silence}; }}; }}")

    def add_client(self, interface: str, addresses: dict[int, str]) -> Client:
        """On the interface's subnets if its addresses lie there, and otherwise beyond the interface's gateway."""
        subnets = self._lab.firewall.core.network.subnets(interface)
        if any(holds(subnet, address) for subnet in subnets for address in addresses.values()):
            return Client(self._host(interface, addresses), addresses)
        gateway, host = self._gateway(interface), self._namespace()
        gateway.namespace.route_to(next(self._switch_ports), gateway.addresses, host, addresses)
        return Client(host, addresses)

    def add_second_wan(self, interface: str = "opt9") -> Client:
        """Assign 198.18.2.0/24 and 2001:db8:9::/64, and return a client that only their gateway can reach."""
        gateways = ["198.18.2.1", "2001:db8:9::1"]
        self._lab.firewall.admin.add_interface(interface, "WAN2", "198.18.2.2/24", "2001:db8:9::2/64", gateways)
        return self.add_client(interface, {4: "198.19.2.251", 6: "2001:db8:f2::251"})

    def add_routed_pod(self, node: str) -> Client:
        """A pod that keeps its own address. The other nodes and the firewall get routes to it."""
        home, number = self.nodes[node], list(self.nodes).index(node) + 1
        pod = Client(self._namespace(), {4: f"10.245.{number}.2", 6: f"fd00:10:245:{number}::2"})
        home.attach_routed(pod)
        for other in self.nodes.values():
            if other is not home:
                other.route_to(pod, home)
        for family, via in home.addresses.items():
            subnet = ipaddress.ip_interface((pod.addresses[family], 24 if family == 4 else 64)).network
            self._lab.firewall.admin.add_route(str(subnet), via)
        return pod

    def _gateway(self, interface: str) -> Client:
        """It hands the firewall all that its clients send, even to inside addresses, and knows no other clients."""
        if interface not in self._gateways:
            addresses = {family_of(each): each for each in self._lab.firewall.interfaces[interface].gateways}
            if not addresses:
                raise LabError(f"{interface} has no gateway. Give its clients addresses on its subnets")
            host = self._host(interface, addresses, forwards=True)
            subnets = self._lab.firewall.core.network.subnets(interface)
            nearby = "".join(f"{'ip6' if ':' in each else 'ip'} daddr {each} accept; " for each in subnets)
            rules = f"type filter hook forward priority filter; {nearby}iifname eth0 oifname eth0 drop"
            host.nft(f"table inet gateway {{ chain through {{ {rules}; }}; }}")
            self._gateways[interface] = Client(host, addresses)
        return self._gateways[interface]

    def _answers(self, address: str, port: int, protocol: str) -> bool:
        return bool(self.neighbour.ask(address, port, protocol.lower(), seconds=1))

    def _build_firewall(self) -> None:
        simulator = self._lab.firewall
        self._firewall = self._namespace(forwards=True)
        # As in FreeBSD, an interface answers ARP only for its own addresses.
        self._firewall.configure({"ipv4/conf/all/arp_ignore": 1, "ipv4/conf/all/arp_announce": 2})
        self._routing = Routing(self._firewall, simulator)
        self._running.callback(setattr, simulator, "states", simulator.states)
        simulator.states = Conntrack(self._firewall, self._forget_if_sticky)
        self._load()
        simulator.on_apply = self._load
        self._running.callback(setattr, simulator, "on_apply", None)

    def _forget_if_sticky(self, deleted: State) -> None:
        pf = Pf(self._lab.firewall, self._policy, ipaddress.ip_address(deleted.src_addr).version)
        if any(rule.sticky and rule.made(deleted) for rule in pf.redirects()):
            self._load()

    def _load(self) -> None:
        simulator = self._lab.firewall
        with simulator.lock:
            for name, interface in simulator.interfaces.items():
                if name not in self._wired:
                    self._wired.add(name)
                    self._switch.ip(f"link add {name} type bridge mcast_snooping 0", f"link set {name} up")
                    self._plug(self._firewall, interface.device, name)
                    self._firewall.configure({f"ipv4/neigh/{interface.device}/proxy_delay": 0})
            self._routing.load()
            self._firewall.nft(render(simulator, self._policy, self._routing.marks))

    def _build_nodes(self) -> None:
        self.nodes: dict[str, Node] = {}
        for number, manifest in enumerate(self._lab.cluster.get("/api/v1/nodes")["items"], start=1):
            listed = [each["address"] for each in manifest["status"]["addresses"]]
            addresses: dict[int, str] = {ipaddress.ip_address(address).version: address for address in listed}
            pod_addresses = {4: f"10.244.{number}.2", 6: f"fd00:10:244:{number}::2"}
            host = self._host("lan", addresses, forwards=True)
            node = Node(manifest["metadata"]["name"], host, addresses, Client(self._namespace(), pod_addresses))
            self._running.enter_context(node.run_pod())
            for port in self._uplink_ports:
                self._running.enter_context(uplink(host, port))
            self.nodes[node.name] = node
        for node, other in itertools.permutations(self.nodes.values(), 2):
            node.route_to(other.pod, other)
        self._kube_proxies = {
            name: self._running.enter_context(node.kube_proxy(self._lab.cluster)) for name, node in self.nodes.items()
        }

    def _host(self, interface: str, addresses: dict[int, str], *, forwards: bool = False) -> Namespace:
        """A host on one of the firewall's subnets, with the firewall as its gateway."""
        host = self._namespace(forwards=forwards)
        self._plug(host, "eth0", interface)
        for family, address in addresses.items():
            gateway = ipaddress.ip_interface(getattr(self._lab.firewall.interfaces[interface], f"addr{family}"))
            host.ip(
                f"address add {address}/{gateway.network.prefixlen} dev eth0", f"route add default via {gateway.ip}"
            )
        return host

    def _plug(self, host: Namespace, device: str, segment: str) -> None:
        port = self._ports_of[host] = next(self._switch_ports)
        host.wire(device, self._switch, port)
        self._switch.ip(f"link set {port} master {segment}")

    def _namespace(self, *, forwards: bool = False) -> Namespace:
        return self._running.enter_context(closing(Namespace(forwards=forwards)))
