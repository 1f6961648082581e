"""The firewall namespace's addresses, routes and proxy ARP, kept as the simulator has them."""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator

from opnsense_lab.errors import LabError
from opnsense_lab.packets.namespace import Namespace
from opnsense_lab.packets.pf import gateways
from opnsense_lab.simulator import Simulator
from opnsense_lab.simulator.network import family_of

_MOST_PROXIED = 1024
_FIRST_TABLE = 1000


class Routing:
    def __init__(self, firewall: Namespace, simulator: Simulator) -> None:
        self._firewall, self._simulator = firewall, simulator
        self._entries: list[tuple[str, str]] = []
        # By gateway. A packet with that mark goes to it, whatever the routes say. Connections keep theirs for good.
        self.marks: dict[str, int] = {}
        # Linux answers ARP for another address only if its route to it is on another device.
        firewall.ip("link add proxied type bridge", "link set proxied arp off up")

    def load(self) -> None:
        for gateway in gateways(self._simulator):
            if gateway not in self.marks:
                mark = self.marks[gateway] = len(self.marks) + 1
                self._firewall.ip(f"rule add fwmark {mark} table {_FIRST_TABLE + mark}", family=family_of(gateway))
        if (entries := list(self._wanted())) != self._entries:
            # New addresses come first, since a device that loses its last one loses its routes too.
            self._firewall.ip(
                *(f"{kind} replace {entry}" for kind, entry in entries if kind == "address"),
                *(f"{kind} delete {entry}" for kind, entry in self._entries[::-1] if (kind, entry) not in entries),
                *(f"{kind} replace {entry}" for kind, entry in entries if kind != "address"),
            )
            self._entries = entries

    def _wanted(self) -> Iterator[tuple[str, str]]:
        network = self._simulator.core.network
        for name, address in network.live():
            yield "address", f"{ipaddress.ip_interface(address)} dev {network.device(name)}"
        for interface in network.interfaces.values():
            for own in filter(None, (interface.addr4, interface.addr6, *interface.old_addr6)):
                yield "route", f"{ipaddress.ip_interface(own).network} dev {interface.device}"
        for gateway, name in gateways(self._simulator).items():
            way = f"default via {gateway} dev {network.device(name)} onlink"
            yield "route", f"{way} table {_FIRST_TABLE + self.marks[gateway]}"
            if name == network.default_way(family_of(gateway)):
                yield "route", way
        for route in network.routes:
            yield "route", f"{route.network} via {route.gateway} dev {network.device(route.interface)}"
        for name, written in sorted(network.proxied):
            proxied = ipaddress.ip_network(written, strict=False)
            if proxied.version == 4 and name in network.interfaces:
                if proxied.num_addresses > _MOST_PROXIED:
                    raise LabError(f"the packet lab proxies at most {_MOST_PROXIED} addresses. Narrow {written}")
                yield "route", f"{proxied} dev proxied"
                yield from (("neighbour", f"proxy {each} dev {network.device(name)}") for each in proxied)
