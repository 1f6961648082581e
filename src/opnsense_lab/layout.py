"""A user's own network, for the lab to imitate: the firewall's interfaces and virtual IPs, and the nodes."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from dataclasses import dataclass, field, replace
from ipaddress import ip_address, ip_interface
from pathlib import Path
from typing import Any

import yaml

from opnsense_lab.errors import LabError
from opnsense_lab.manifests import Manifest, node
from opnsense_lab.simulator import DEFAULT_RELEASE, HA_STATUS, FilterRule, Simulator
from opnsense_lab.simulator.access import known
from opnsense_lab.simulator.admin import Admin
from opnsense_lab.simulator.configuration import OUTBOUND_MODES
from opnsense_lab.simulator.firewall import Firewall
from opnsense_lab.simulator.network import Interface

POOL = "203.0.113.10-203.0.113.250"
NODES = tuple(node(f"node-{n}", f"192.0.2.1{n}", f"2001:db8:2::1{n}") for n in (1, 2, 3))


@dataclass(frozen=True)
class VirtualIP:
    address: str
    interface: str
    mode: str
    vhid: str = ""


@dataclass(frozen=True)
class Layout:
    release: str
    interfaces: dict[str, Interface]
    virtual_ips: tuple[VirtualIP, ...]
    nodes: tuple[Manifest, ...]
    privileges: tuple[str, ...]
    outbound_mode: str
    dhcp_ranges: tuple[tuple[str, str, str], ...]  # the first address, the last, and the interface
    groups: dict[str, list[str]] = field(default_factory=dict)
    filter_rules: tuple[FilterRule, ...] = ()
    has_backup: bool = False
    pool: str = POOL  # addresses that are free there

    def wire(self, firewall: Simulator | Firewall) -> None:
        core = firewall.core if isinstance(firewall, Simulator) else firewall
        admin = Admin(core)
        core.network.interfaces.clear()
        core.network.interfaces.update(deepcopy(self.interfaces))
        core.start_unbound()
        for each in self.virtual_ips:
            admin.add_vip(each.address, each.interface, each.mode, **({"vhid": each.vhid} if each.vhid else {}))
        for name, members in self.groups.items():
            admin.add_group(name, members)
        for rule in self.filter_rules:
            admin.add_filter_rule(**vars(rule))
        admin.set_outbound_mode(self.outbound_mode)
        for first, last, interface in self.dhcp_ranges:
            admin.address_users.add_dnsmasq_range(first, last, interface)
        if self.has_backup:
            admin.add_backup()


_GATEWAYS = ["203.0.113.1", "2001:db8:1::1"]
_HOME = Layout(
    release=DEFAULT_RELEASE,
    interfaces={
        "wan": Interface("WAN", "vtnet0", "203.0.113.2/24", "2001:db8:1::2/64", _GATEWAYS, link_type="dhcp"),
        "lan": Interface("LAN", "vtnet1", "192.0.2.1/24", "2001:db8:2::1/64"),
    },
    virtual_ips=(),
    nodes=NODES,
    privileges=(),
    outbound_mode="automatic",
    dhcp_ranges=(("192.0.2.100", "192.0.2.199", "lan"),),
    pool="192.0.2.200-192.0.2.250",
)
SITES = {
    "home": _HOME,
    "vlans": replace(
        _HOME,
        interfaces=_HOME.interfaces
        | {
            "opt1": Interface("FAMILY", "vlan01", "198.51.100.1/25"),
            "opt2": Interface("GUEST", "vlan02", "198.51.100.129/25"),
        },
        groups={"wireguard": []},
        filter_rules=(
            FilterRule("wireguard"),
            FilterRule("opt1", source="opt1"),
            FilterRule("opt2", "block", destination="lan"),
            FilterRule("opt2", "block", destination="opt1"),
            FilterRule("opt2", source="opt2"),
        ),
    ),
    "pair": replace(
        _HOME,
        interfaces={
            "wan": Interface("WAN", "vtnet0", "203.0.113.2/28", "2001:db8:1::2/64", _GATEWAYS),
            "lan": Interface("LAN", "vtnet1", "192.0.2.2/24", "2001:db8:2::2/64"),
        },
        virtual_ips=(VirtualIP("203.0.113.4/28", "wan", "carp", "1"), VirtualIP("192.0.2.1/24", "lan", "carp", "2")),
        privileges=(HA_STATUS,),
        has_backup=True,
        pool="203.0.113.5-203.0.113.14",
    ),
}


def read_layout(path: Path) -> Layout:
    try:
        # Every value stays text: to YAML, 26.10 is the number 26.1 and a label's "yes" is true.
        document = yaml.load(path.read_bytes(), yaml.BaseLoader)
    except OSError as error:
        raise LabError(f'cannot read "{path}": {error.strerror}; correct the path') from None
    except yaml.YAMLError as error:
        raise LabError(f"{path} is not YAML; correct it: {error}") from None
    try:
        given = _mapping(document, "release", "interfaces", "nodes", "privileges", "outbound_nat")
        interfaces = {
            name: _interface(name, entry, f"vtnet{number}")
            for number, (name, entry) in enumerate(_section(given, "interfaces").items())
        }
        virtual_ips = tuple(vip for entry in _section(given, "interfaces").items() for vip in _virtual_ips(*entry))
        ranges = tuple(each for entry in _section(given, "interfaces").items() for each in _dhcp_ranges(*entry))
        privileges = tuple(sorted(known(_texts(given, "privileges"))))
        mode = _outbound_mode(str(given.get("outbound_nat") or "automatic"))
        nodes = tuple(_node(*entry) for entry in _section(given, "nodes").items())
    except (ValueError, LabError) as error:
        raise LabError(f"{path}: {error}") from None
    release = str(given.get("release") or DEFAULT_RELEASE)
    return Layout(release, interfaces, virtual_ips, nodes, privileges, mode, ranges)


def _interface(name: str, entry: Any, device: str) -> Interface:
    with _within(f"interfaces: {name}"):
        if not re.fullmatch(r"wan|lan|opt\d+", name):
            raise ValueError("this is no identifier; write wan, lan, opt1 and so on, and its own name under label")
        given = _mapping(entry, "label", "addresses", "gateways", "aliases", "carp", "dhcp")
        addresses = [ip_interface(_with_prefix(each)) for each in _texts(given, "addresses")]
        by_family = {each.version: str(each) for each in addresses}
        if len(by_family) < len(addresses):
            raise ValueError("it has two addresses of one family; put the second under aliases")
        gateways = [str(ip_address(each)) for each in _texts(given, "gateways")]
        label = str(given.get("label") or name.upper())
        return Interface(label, device, by_family.get(4, ""), by_family.get(6, ""), gateways)


def _virtual_ips(name: str, entry: dict[str, Any]) -> list[VirtualIP]:
    with _within(f"interfaces: {name}"):
        modes = {"aliases": "ipalias", "carp": "carp"}
        return [VirtualIP(str(ip_interface(each)), name, modes[key]) for key in modes for each in _texts(entry, key)]


def _dhcp_ranges(name: str, entry: dict[str, Any]) -> Iterator[tuple[str, str, str]]:
    with _within(f"interfaces: {name}: dhcp"):
        for each in _texts(entry, "dhcp"):
            if each.count("-") != 1:
                raise ValueError(f"{each} is no range; write it as in 192.0.2.100-192.0.2.199")
            first, last = (str(ip_address(end.strip())) for end in each.split("-"))
            yield first, last, name


def _outbound_mode(written: str) -> str:
    modes = {"manual" if mode == "advanced" else mode: mode for mode in OUTBOUND_MODES}
    if written not in modes:
        raise ValueError(f'outbound_nat: "{written}" is no mode; use one of {", ".join(modes)}')
    return modes[written]


def _node(name: str, entry: Any) -> Manifest:
    with _within(f"nodes: {name}"):
        given = _mapping(entry, "addresses", "labels")
        addresses = [str(ip_address(each)) for each in _texts(given, "addresses")]
        return node(name, *addresses, labels=_section(given, "labels") if "labels" in given else None)


def _with_prefix(address: str) -> str:
    if "/" not in address:
        raise ValueError(f"{address} lacks its subnet's prefix length; write it as in 192.0.2.1/24")
    return address


def _mapping(value: Any, *keys: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ValueError(f"write a mapping, with some of {', '.join(keys)}")
    if unknown := value.keys() - keys:
        raise ValueError(f'unknown key "{min(unknown)}"; use one of {", ".join(keys)}')
    return value


def _section(given: dict[str, Any], key: str) -> dict[str, Any]:
    if not isinstance(entries := given.get(key), dict) or not entries:
        raise ValueError(f"{key} must be a mapping by name, with at least one entry")
    return entries


def _texts(given: dict[str, Any], key: str) -> list[str]:
    value = given.get(key) or []
    return [str(each) for each in (value if isinstance(value, list) else [value])]


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"{place}: {error}") from None
