"""The endpoints that show who else has an address, and which firewall this is. They only read."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from opnsense_lab.simulator import search
from opnsense_lab.simulator.call import Answer, Call
from opnsense_lab.simulator.configuration import as_text
from opnsense_lab.simulator.releases import RELEASES

_LEASE_SECONDS = 86_400


def _stored(path: str, call: Call) -> Answer:
    return search.among(call, list(call.firewall.address_users.rows[path]))


def _one_to_one(path: str, call: Call) -> Answer:
    is_grouped = call.firewall.release.groups_rules
    rules = call.firewall.address_users.rows[path]
    return search.among(call, [rule | (search.order(400_000, rule) if is_grouped else {}) for rule in rules])


def _leases(path: str, call: Call) -> Answer:
    interfaces, rows = call.firewall.network.interfaces, []
    for lease in call.firewall.address_users.rows[path]:
        interface = interfaces[lease["if_name"]]
        expiry = int(call.firewall.clock()) + _LEASE_SECONDS
        rows.append(lease | {"expire": expiry, "if": interface.device, "if_descr": interface.description})
    is_counted = path.startswith("kea/") and call.firewall.release.counts_kea_leases
    counts = {"stats": {"active": len(rows), "inactive": 0, "total": len(rows)}} if is_counted else {}
    names = {row["if_name"]: row["if_descr"] for row in rows}
    # PHP writes an empty mapping as a list.
    return search.among_records(call, rows) | counts | {"interfaces": names or []}


def _neighbours(path: str, call: Call) -> Answer:
    """The firewall's own addresses are listed too. ARP calls them permanent, and NDP does not tell them apart."""
    network, is_arp = call.firewall.network, path.endswith("arp")
    own = [
        {"ip": ip, "mac": network.mac(name), "interface": name}
        for (name, ip), binding in network.live().items()
        # FreeBSD makes no ARP entry for an address of a CARP group.
        if ("." in ip) == is_arp and not (is_arp and binding.vhid)
    ]
    rows = []
    for each in [*own, *call.firewall.address_users.rows[path]]:
        interface, is_own = network.interfaces[each["interface"]], each in own
        row = {"mac": each["mac"], "ip": each["ip"], "intf": interface.device, "manufacturer": ""}
        ages = {"expired": False, "expires": -1 if is_own else 1100, "permanent": is_own}
        more = ages | {"type": "ethernet", "hostname": ""} if is_arp else {}
        rows.append(row | more | {"intf_description": interface.description})
    return search.among_records(call, rows)


def _kea_settings(family: int, call: Call) -> Answer:
    return {f"dhcpv{family}": {"general": {"enabled": as_text(family in call.firewall.address_users.kea_families)}}}


def _system_information(call: Call) -> Answer:
    release = next(name for name, each in RELEASES.items() if each is call.firewall.release)
    versions = [f"OPNsense {release}-amd64", "", "OpenSSL 3.0"]
    return {"name": call.firewall.name, "versions": versions, "updates": "Click to check for updates."}


_LISTS = {
    _stored: (
        *(f"dnsmasq/settings/search_{noun}" for noun in ("range", "host")),
        *(f"kea/dhcpv{family}/search_{noun}" for family in (4, 6) for noun in ("subnet", "reservation")),
    ),
    _one_to_one: ("firewall/one_to_one/search_rule",),
    _leases: ("dnsmasq/leases/search", "kea/leases4/search", "kea/leases6/search"),
    _neighbours: ("diagnostics/interface/search_arp", "diagnostics/interface/search_ndp"),
}
ENDPOINTS: dict[str, Callable[[Call], Answer]] = {
    **{path: partial(endpoint, path) for endpoint, paths in _LISTS.items() for path in paths},
    **{f"kea/dhcpv{family}/get": partial(_kea_settings, family) for family in (4, 6)},
    "diagnostics/system/system_information": _system_information,
}
