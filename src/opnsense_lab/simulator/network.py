"""The interfaces and the addresses that are live on them, which the configuration alone does not tell."""

from __future__ import annotations

import ipaddress
from dataclasses import dataclass, field
from typing import Any

from opnsense_lab.simulator.configuration import Row, Table

Place = tuple[str, str]  # interface and address


@dataclass
class Interface:
    description: str
    device: str
    addr4: str = ""  # with its prefix length
    addr6: str = ""
    gateways: list[str] = field(default_factory=list)
    enabled: bool = True
    status: str = "up"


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
        self._unassigned = ["vtnet9"]
        self.to_remove: set[str] = set()  # only what is noted here is ever taken off an interface
        self._virtual: dict[Place, _Binding] = {}
        self._lost: set[Place] = set()  # an interface's own address, gone with a VIP that repeated it

    def live(self) -> dict[Place, _Binding]:
        own = {
            (identifier, str(address.ip)): _Binding(str(address.network.prefixlen))
            for identifier, interface in self.interfaces.items()
            for address in map(ipaddress.ip_interface, filter(None, (interface.addr4, interface.addr6)))
        }
        return {place: binding for place, binding in own.items() if place not in self._lost} | self._virtual

    def set_address(self, identifier: str, address: str) -> None:
        parsed = ipaddress.ip_interface(address)
        setattr(self.interfaces[identifier], f"addr{parsed.version}", str(parsed))
        self._lost.discard((identifier, str(parsed.ip)))

    def unassign(self, identifier: str) -> None:
        self._unassigned.append(self.interfaces.pop(identifier).device)
        self._virtual = {place: binding for place, binding in self._virtual.items() if place[0] != identifier}

    def reconfigure(self, vips: Table) -> None:
        """Remove the noted addresses, then add the VIPs that were not live *before* that removal.

        So a VIP that is deleted and made again between two runs stays down until a third. And addresses are compared
        as text with the kernel's spelling, so one that is stored in another spelling is never removed.
        """
        before = {address: (interface, binding) for (interface, address), binding in self.live().items()}
        for address in self.to_remove & before.keys():
            self._remove((before[address][0], address))
        self.to_remove.clear()
        for vip in vips.values():
            if vip["mode"] == "proxyarp" and vip["interface"] in self.interfaces and vip["subnet"] in before:
                self._remove((before[vip["subnet"]][0], vip["subnet"]))
            elif before.get(vip["subnet"]) != (vip["interface"], _binding(vip)):
                self.bring_up(vip)

    def reboot(self, vips: Table) -> None:
        self.to_remove.clear()
        self._virtual.clear()
        self._lost.clear()
        for vip in vips.values():
            self.bring_up(vip)

    def bring_up(self, vip: Row) -> None:
        interface = self.interfaces.get(vip["interface"])
        if vip["mode"] != "proxyarp" and interface and interface.enabled:
            self._virtual[_place(vip)] = _binding(vip)

    def take_down(self, vip: Row) -> None:
        if vip["mode"] != "proxyarp":
            self._remove(_place(vip))

    def overview(self) -> list[dict[str, Any]]:
        live = self.live()
        unassigned = {"identifier": "", "description": "Unassigned Interface", "status": "down"}
        rows = [self._describe(identifier, live) for identifier in self.interfaces]
        return rows + [unassigned | {"device": device} for device in self._unassigned]

    def _describe(self, identifier: str, live: dict[Place, _Binding]) -> dict[str, Any]:
        interface = self.interfaces[identifier]
        row: dict[str, Any] = vars(interface) | {"identifier": identifier, "gateways": list(interface.gateways)}
        for key in ("addr4", "addr6"):
            if row[key] and (identifier, str(ipaddress.ip_interface(row[key]).ip)) not in live:
                row[key] = ""
        for (owner, address), binding in live.items():
            if owner == identifier:
                carp = {"vhid": binding.vhid, "status": "MASTER"} if binding.vhid else {}
                entry = {"ipaddr": f"{address}/{binding.bits}", **carp}
                row.setdefault("ipv6" if ":" in address else "ipv4", []).append(entry)
        return row

    def _remove(self, place: Place) -> None:
        self._virtual.pop(place, None)
        self._lost.add(place)


def _place(vip: Row) -> Place:
    return vip["interface"], str(ipaddress.ip_address(vip["subnet"]))


def _binding(vip: Row) -> _Binding:
    return _Binding(vip["subnet_bits"], vip["vhid"])
