"""The parts of the API that a pass uses, and the privilege that each needs."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

from ..kinds.alias import Aliases
from ..kinds.endpoint import Endpoint
from ..kinds.host_override import HostOverrides
from ..kinds.port_forward import PortForwards
from ..kinds.registry import kinds_in_order
from ..kinds.source_nat import SourceNats
from ..kinds.virtual_ip import VirtualIPs

VIPS, ALIASES, RULES = VirtualIPs(), Aliases(), PortForwards()
TABLES: dict[str, Endpoint[Any]] = {
    table.kind.kind: table for table in (VIPS, ALIASES, RULES, SourceNats(), HostOverrides())
}

OLDEST_RELEASE = "26.1.6"

RULE_FORM = "firewall/d_nat/get_rule"
NETWORK_CHOICES = "firewall/d_nat/list_network_select_options"
OVERVIEW = "interfaces/overview/interfaces_info"
TABLE_SIZES = "firewall/alias/get_table_size"
SYNC_BACKUP = "core/hasync_status/restart/pf"
LIVE_TABLES = "firewall/alias_util"
QUERY_STATES = "diagnostics/firewall/query_states"
DELETE_STATE = "diagnostics/firewall/del_state"
LOADED_RULES = "diagnostics/firewall/pf_statistics/rules"
SYSTEM_STATUS = "core/system/status"

PF_PRIVILEGES = {
    "live_tables": "Diagnostics: PF Table IP addresses",
    "clear_states": "Diagnostics: Show States",
    "verify": "Diagnostics: Firewall statistics",
}
"""By setting."""
LOAD_ERROR_PRIVILEGES = '"System: Status" and "Diagnostics: Log: Firewall: General"'

# Only the doctor reads these, and only if it may.
DNSMASQ, ONE_TO_ONE = "dnsmasq/settings", "firewall/one_to_one"
KEA = {4: "kea/dhcpv4", 6: "kea/dhcpv6"}
ARP_TABLE, NDP_TABLE = "diagnostics/interface/search_arp", "diagnostics/interface/search_ndp"
SURVEY_PRIVILEGES = {
    DNSMASQ: "Services: Dnsmasq DNS/DHCP: Settings",
    KEA[4]: "Services: DHCP: Kea(v4)",
    KEA[6]: "Services: DHCP: Kea(v6)",
    ONE_TO_ONE: "Firewall: NAT: 1:1",
    ARP_TABLE: "Diagnostics: ARP Table",
    NDP_TABLE: "Diagnostics: NDP Table",
}


def tables_in_order(optional_kinds: Collection[str]) -> list[Endpoint[Any]]:
    return [TABLES[kind.kind] for kind in kinds_in_order(optional_kinds)]


def as_shown(privilege: str) -> str:
    """In quotes, with the name that the web interface of an earlier release has for it."""
    return f'"{privilege}"' + (
        f' ("{privilege} (MVC)" up to OPNsense 26.1.7)' if privilege == HostOverrides.privilege else ""
    )


def privileges() -> dict[str, str]:
    """By how a path starts."""
    others = {"interfaces/overview": "Status: Interfaces", "core/hasync_status": "Status: HA backup"}
    others |= dict.fromkeys(("unbound/service", "unbound/diagnostics"), HostOverrides.privilege)
    others |= {LIVE_TABLES: PF_PRIVILEGES["live_tables"], LOADED_RULES: PF_PRIVILEGES["verify"]}
    others |= dict.fromkeys((QUERY_STATES, DELETE_STATE), PF_PRIVILEGES["clear_states"])
    others[SYSTEM_STATUS] = "System: Status"
    return {table.controller: table.privilege for table in TABLES.values()} | others | SURVEY_PRIVILEGES
