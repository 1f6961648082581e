"""The interfaces and the addresses that are live on them, which the configuration alone does not tell."""

from __future__ import annotations

import ipaddress
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NamedTuple

from opnsense_lab.simulator.address_users import mac_of
from opnsense_lab.simulator.configuration import Row, Table

Place = tuple[str, str]  # interface and address

# What VPNs add to the choice of interfaces. enc0 is a device, but like a group it has no address.
_VPN_LABELS = {"wireguard": "WireGuard (Group)", "openvpn": "OpenVPN (Group)", "enc0": "IPsec encapsulation"}
_WITHOUT_ARP = ("lo", "ipsec", "l2tp", "ppp", "pptp")
_CARP_PEERS = {"peer": "224.0.0.18", "peer6": "ff02::12"}
_parsed = lru_cache(maxsize=4096)(ipaddress.ip_interface)


@dataclass
class Interface:
    description: str
    device: str
    addr4: str = ""  # with its prefix length
    addr6: str = ""
    gateways: list[str] = field(default_factory=list)  # chosen on the interface, or learnt by it
    enabled: bool = True
    status: str = "up"
    link_type: str = "static"  # or "dhcp", "pppoe" and so on
    blocks_private: bool = False
    old_addr6: list[str] = field(default_factory=list)  # of earlier prefixes that it still has

    @property
    def has_arp(self) -> bool:
        return not self.device.startswith(_WITHOUT_ARP)


class Route(NamedTuple):
    network: str
    gateway: str
    interface: str


@dataclass(frozen=True)
class _Binding:
    bits: str
    vhid: str = ""


class Network:
    def __init__(self) -> None:
        self.interfaces = {
            "wan": Interface("WAN", "vtnet0", "203.0.113.2/24", "2001:db8:1::2/64", ["203.0.113.1", "2001:db8:1::1"]),
            "lan": Interface("LAN", "vtnet1", "192.0.2.1/24", "2001:db8:2::1/64"),
            "opt1": Interface("DMZ", "vtnet2", "198.51.100.1/24"),
        }
        self.groups: dict[str, list[str]] = {}  # the members by name
        self.routes: list[Route] = []
        self.carp_status = "MASTER"
        self.proxied: set[Place] = set()  # networks that it answers ARP for, without having their addresses
        self._unassigned = ["vtnet9"]
        self.to_remove: set[str] = set()  # only what is noted here is ever taken off an interface
        self._virtual: dict[Place, _Binding] = {}
        self._lost: set[Place] = set()  # an interface's own address, gone with a VIP that repeated it

    def live(self) -> dict[Place, _Binding]:
        own = {
            (identifier, address): binding
            for identifier, interface in self.interfaces.items()
            for address, binding in map(_own, filter(None, (interface.addr4, interface.addr6, *interface.old_addr6)))
        }
        return {place: binding for place, binding in own.items() if place not in self._lost} | self._virtual

    def labels(self) -> dict[str, str]:
        """What a rule can be on, by identifier."""
        assigned = {name: each.description for name, each in self.interfaces.items()}
        return assigned | {name: _VPN_LABELS.get(name, name) for name in self.groups}

    def device(self, name: str) -> str:
        return self.interfaces[name].device if name in self.interfaces else name

    def mac(self, identifier: str) -> str:
        return mac_of(f"0.0.0.{list(self.interfaces).index(identifier)}")

    def priority(self, name: str) -> int:
        """Floating filter rules come first, then those of groups, then those of an interface."""
        return 200_000 if not name else 300_000 if name in self.groups else 400_000

    def reflecting(self, family: int) -> list[str]:
        """The interfaces that reflection reaches: never a group, but any that has no gateway of its own."""
        return [name for name, each in self.interfaces.items() if not each.gateways and getattr(each, f"addr{family}")]

    def subnets(self, identifier: str) -> list[str]:
        own = (f"{address}/{each.bits}" for (owner, address), each in self.live().items() if owner == identifier)
        return list(dict.fromkeys(map(_subnet, own)))

    def default_way(self, family: int) -> str:
        names = [name for name, each in self.interfaces.items() if family in map(family_of, each.gateways)]
        return "wan" if "wan" in names else next(iter(names), "")

    def way_to(self, address: str) -> str:
        """The interface that the routing table chooses."""
        ways = [(f"{own}/{each.bits}", name) for (name, own), each in self.live().items()]
        ways += [(route.network, route.interface) for route in self.routes]
        found = [(_parsed(network).network.prefixlen, name) for network, name in ways if holds(network, address)]
        return max(found)[1] if found else self.default_way(family_of(address))

    def gateways(self, identifier: str) -> list[str]:
        """Its own, and then those that only serve a route."""
        of_routes = (route.gateway for route in self.routes if route.interface == identifier)
        return list(dict.fromkeys([*self.interfaces[identifier].gateways, *of_routes]))

    def gateway_name(self, identifier: str, gateway: str) -> str:
        interface, is_ipv6 = self.interfaces[identifier], ":" in gateway
        if gateway not in interface.gateways:
            return f"{identifier.upper()}_ROUTER{self.gateways(identifier).index(gateway) + 1}"
        if interface.link_type == "static":
            return f"{identifier.upper()}_GW{'v6' * is_ipv6}"
        return f"{identifier}_{'dhcp6' if is_ipv6 else interface.link_type}".upper()

    def answers_for(self, address: str) -> bool:
        """Whether a neighbour that asks for the address is given this firewall."""
        held = (each for (_, own), each in self.live().items() if own == address)
        is_proxied = family_of(address) == 4 and any(holds(network, address) for _, network in self.proxied)
        return is_proxied or any(not each.vhid or self.carp_status == "MASTER" for each in held)

    def dynamic_hosts(self, identifier: str, suffixes: list[str]) -> list[str]:
        """Join each suffix to each global address, by whole groups of 16 bits. So a /128 yields just itself.

        The prefix for documentation counts as global here.
        """
        hosts = []
        for (owner, address), binding in self.live().items():
            if owner == identifier and holds("2000::/3", address):
                mask = (1 << (128 - int(binding.bits)) // 16 * 16) - 1
                prefix = int(_parsed(address).ip) & ~mask
                hosts += [str(ipaddress.IPv6Address(prefix | int(_parsed(each).ip) & mask)) for each in suffixes]
        return hosts

    def set_address(self, identifier: str, address: str) -> None:
        parsed = ipaddress.ip_interface(address)
        setattr(self.interfaces[identifier], f"addr{parsed.version}", str(parsed))
        self._lost.discard((identifier, str(parsed.ip)))

    def unassign(self, identifier: str) -> None:
        self._unassigned.append(self.interfaces.pop(identifier).device)
        self.routes = [route for route in self.routes if route.interface != identifier]
        self._virtual = {place: binding for place, binding in self._virtual.items() if place[0] != identifier}

    def reconfigure(self, vips: Table) -> None:
        """Remove the noted addresses, then add the VIPs that were not live *before* that removal.

        So a VIP that is deleted and made again between two runs stays down until a third. And addresses are compared
        as text with the kernel's spelling, so one that is stored in another spelling is never removed.

        A VIP whose length or VHID has changed is added again, over the live one.
        """
        before = {address: (interface, binding) for (interface, address), binding in self.live().items()}
        for address in self.to_remove & before.keys():
            self._remove((before[address][0], address))
        if self.to_remove - before.keys() or any(vip["mode"] == "proxyarp" for vip in vips.values()):
            self.proxied.clear()
        self.to_remove.clear()
        for vip in vips.values():
            is_proxied = vip["mode"] == "proxyarp"
            if is_proxied and vip["interface"] in self.interfaces and vip["subnet"] in before:
                self._remove((before[vip["subnet"]][0], vip["subnet"]))
            if is_proxied or before.get(vip["subnet"]) != (vip["interface"], _binding(vip)):
                self.bring_up(vip)

    def reboot(self, vips: Table) -> None:
        self.to_remove.clear()
        self._virtual.clear()
        self.proxied.clear()
        self._lost.clear()
        for vip in vips.values():
            self.bring_up(vip)

    def bring_up(self, vip: Row) -> None:
        interface = self.interfaces.get(vip["interface"])
        if not interface or not interface.enabled:
            return
        if vip["mode"] == "proxyarp":
            self.proxied.add((vip["interface"], vip["address"]))
            return
        place, binding = _place(vip), _binding(vip)
        # FreeBSD replaces an IPv4 address, but refuses to change the prefix length of an IPv6 one.
        if family_of(vip["subnet"]) == 4 or self._virtual.get(place, binding).bits == binding.bits:
            self._virtual[place] = binding

    def take_down(self, vip: Row) -> None:
        if vip["mode"] == "proxyarp":
            self.proxied.discard((vip["interface"], vip["address"]))
        else:
            self._remove(_place(vip))

    def overview(self) -> list[dict[str, Any]]:
        """One row for each device, so none for a group."""
        live = self.live()
        unassigned = {"identifier": "", "description": "Unassigned Interface", "status": "down"}
        rows = [self._describe(identifier, live) for identifier in self.interfaces]
        rows.append(_virtual_row("lo0", "Loopback", "127.0.0.1/8", "::1/128"))
        if "enc0" in self.groups:
            rows.append(_virtual_row("enc0", _VPN_LABELS["enc0"]))
        return rows + [unassigned | {"device": device} for device in self._unassigned]

    def _describe(self, identifier: str, live: dict[Place, _Binding]) -> dict[str, Any]:
        interface = self.interfaces[identifier]
        first = {family_of(each): each for each in reversed(self.gateways(identifier))}
        row = _row(identifier, interface, self._config(identifier))
        row |= {"macaddr": self.mac(identifier), "gateways": [first[family] for family in sorted(first)]}
        for key in ("addr4", "addr6"):
            if row[key] and (identifier, _own(row[key])[0]) not in live:
                row[key] = ""
        routes = ["default" for family in (4, 6) if self.default_way(family) == identifier]
        routes += [_subnet(route.network) for route in self.routes if route.interface == identifier]
        for (owner, address), binding in live.items():
            if owner != identifier:
                continue
            entry = {"ipaddr": f"{address}/{binding.bits}"}
            # The route to a single address of the firewall's own is on the loopback device.
            if "/" in (subnet := _subnet(entry["ipaddr"])) and subnet not in routes:
                routes.append(subnet)
            if binding.vhid:
                skew = "0" if self.carp_status == "MASTER" else "100"
                group = {"status": self.carp_status, "vhid": binding.vhid, "advbase": "1", "advskew": skew}
                row.setdefault("carp", {})[binding.vhid] = group | _CARP_PEERS
                entry |= group | _CARP_PEERS
            row.setdefault(f"ipv{family_of(address)}", []).append(entry)
        groups = [name for name, members in self.groups.items() if identifier in members]
        return row | {name: value for name, value in (("routes", routes), ("groups", groups)) if value}

    def _config(self, identifier: str) -> Row:
        """What is not set is left out, and so is a gateway that the interface learns."""
        interface = self.interfaces[identifier]
        config = {"descr": interface.description, "blockpriv": "1" * interface.blocks_private}
        if interface.link_type == "static":
            config |= _static_config(interface)
            for gateway in reversed(interface.gateways):
                config["gatewayv6" if ":" in gateway else "gateway"] = self.gateway_name(identifier, gateway)
        elif interface.link_type != "none":
            config |= {"ipaddr": interface.link_type, "ipaddrv6": "dhcp6" if interface.addr6 else ""}
        return config

    def _remove(self, place: Place) -> None:
        self._virtual.pop(place, None)
        self._lost.add(place)


def _place(vip: Row) -> Place:
    return vip["interface"], str(ipaddress.ip_address(vip["subnet"]))


def _binding(vip: Row) -> _Binding:
    return _Binding(vip["subnet_bits"], vip["vhid"])


def family_of(address: str) -> int:
    return 6 if ":" in address else 4


@lru_cache(maxsize=16384)
def holds(network: str, address: str) -> bool:
    return _parsed(address).ip in _parsed(network).network


@lru_cache(maxsize=1024)
def _own(address: str) -> tuple[str, _Binding]:
    return str(_parsed(address).ip), _Binding(str(_parsed(address).network.prefixlen))


@lru_cache(maxsize=4096)
def _subnet(address: str) -> str:
    """As netstat prints it: a single address has no length."""
    network = _parsed(address).network
    return str(network.network_address if network.num_addresses == 1 else network)


def _static_config(interface: Interface) -> Row:
    (ipv4, _, bits4), (ipv6, _, bits6) = interface.addr4.partition("/"), interface.addr6.partition("/")
    return {"ipaddr": ipv4, "subnet": bits4, "ipaddrv6": ipv6, "subnetv6": bits6}


def _row(identifier: str, interface: Interface, config: Row) -> dict[str, Any]:
    config = config | {"enable": "1" * interface.enabled, "if": interface.device, "identifier": identifier}
    row = {name: getattr(interface, name) for name in ("description", "device", "addr4", "addr6", "enabled", "status")}
    for suffix in ("", "v6"):
        kind = config.get(f"ipaddr{suffix}") or "none"
        row[f"link_type{suffix}"] = kind if kind.isalnum() else "static"
    config = {name: value for name, value in config.items() if value}
    return row | {"identifier": identifier, "config": config, "gateways": [], "vlan_tag": None}


def _virtual_row(device: str, label: str, addr4: str = "", addr6: str = "") -> dict[str, Any]:
    """OPNsense assigns these devices by itself."""
    interface = Interface(label, device, addr4, addr6)
    row = _row(device, interface, _static_config(interface) | {"descr": label, "type": "none", "virtual": "1"})
    addresses = {"ipv4": [{"ipaddr": addr4}], "ipv6": [{"ipaddr": addr6}], "routes": ["127.0.0.1", "::1"]}
    return row | (addresses if addr4 else {})
