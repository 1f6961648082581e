"""Who else has addresses on the firewall's networks: DHCP, 1:1 NAT and neighbours. Rows are as searches show them."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from ipaddress import ip_address
from typing import Any, Literal
from uuid import uuid4

from opnsense_lab.simulator.configuration import Row, as_text, blank_fields

DhcpServer = Literal["dnsmasq", "kea"]

_DNSMASQ_RANGE = blank_fields("set_tag subnet_mask constructor mode prefix_len lease_time domain description")
_DNSMASQ_RANGE |= blank_fields("ra_mode ra_priority ra_mtu ra_interval ra_router_lifetime")
_DNSMASQ_RANGE |= {"domain_type": "range", "nosync": "0"}
_DNSMASQ_HOST = blank_fields("host domain cnames client_id hwaddr lease_time set_tag descr comments aliases")
_DNSMASQ_HOST |= blank_fields("local ignore", "0")
_ONE_TO_ONE = blank_fields("natreflection categories description") | blank_fields("log source_not destination_not", "0")
_ONE_TO_ONE |= {"enabled": "1", "interface": "wan", "type": "binat", "destination_net": "any"}


def mac_of(address: str) -> str:
    """A made-up hardware address, which is the same each time."""
    return (b"\x02\x00" + ip_address(address).packed[-4:]).hex(":")


@dataclass
class AddressUsers:
    """What is added here is in force at once, and is no part of a backup."""

    # By the endpoint that lists them.
    rows: dict[str, list[dict[str, Any]]] = field(default_factory=lambda: defaultdict(list))
    # The families in which Kea is enabled.
    kea_families: set[int] = field(default_factory=set)

    def add_one_to_one(self, external: str, internal: str, **fields: object) -> None:
        path = "firewall/one_to_one/search_rule"
        rule = {"sequence": str(100 * len(self.rows[path]) + 100), "external": external, "source_net": internal}
        self._add(path, _ONE_TO_ONE | rule, fields)

    def add_dnsmasq_range(self, first: str, last: str, interface: str = "lan", **fields: object) -> None:
        """With `constructor="lan"`, IPv6 addresses are suffixes such as `::1000`."""
        limits = {"interface": interface, "start_addr": first, "end_addr": last}
        self._add("dnsmasq/settings/search_range", _DNSMASQ_RANGE | limits, fields)

    def add_dnsmasq_host(self, host: str, *addresses: str, **fields: object) -> None:
        """It is a reservation if it has a `hwaddr` or a `client_id`, and otherwise just a name."""
        self._add("dnsmasq/settings/search_host", _DNSMASQ_HOST | {"host": host, "ip": ",".join(addresses)}, fields)

    def add_kea_subnet(self, subnet: str, *pools: str, **fields: object) -> None:
        """Each pool is `FIRST-LAST` or a network. This also enables Kea in that family."""
        self.kea_families.add(family := _family(subnet))
        row = {"subnet": subnet, "pools": "\n".join(pools), "description": ""}
        self._add(f"kea/dhcpv{family}/search_subnet", row, fields)

    def add_kea_reservation(self, hostname: str, address: str, **fields: object) -> None:
        row = {"ip_address": address, "hw_address": mac_of(address), "hostname": hostname, "description": ""}
        self._add(f"kea/dhcpv{_family(address)}/search_reservation", row, fields)

    def add_lease(self, server: DhcpServer, address: str, hostname: str = "", interface: str = "lan") -> None:
        path = "dnsmasq/leases/search" if server == "dnsmasq" else f"kea/leases{_family(address)}/search"
        self.rows[path].append(
            {"address": address, "hwaddr": mac_of(address), "hostname": hostname, "if_name": interface}
        )

    def add_dnsmasq_lease(self, name: str, address: str, interface: str = "lan") -> None:
        self.add_lease("dnsmasq", address, name, interface)

    def add_neighbour(self, address: str, mac: str = "", interface: str = "lan") -> None:
        """A machine that answered for the address lately. Give two addresses one `mac` to make them one machine."""
        path = f"diagnostics/interface/search_{'arp' if _family(address) == 4 else 'ndp'}"
        self.rows[path].append({"ip": address, "mac": mac or mac_of(address), "interface": interface})

    def _add(self, path: str, row: Row, fields: dict[str, object]) -> None:
        self.rows[path].append({"uuid": str(uuid4())} | row | {name: as_text(value) for name, value in fields.items()})


def _family(address: str) -> int:
    return 6 if ":" in address else 4
