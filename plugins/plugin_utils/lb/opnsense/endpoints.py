"""The parts of the API that a pass uses, and the privilege that each needs."""

from __future__ import annotations

from ..kinds.host_override import HostOverride
from ..kinds.registry import KINDS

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


def as_shown(privilege: str) -> str:
    """In quotes, with the name that the web interface of an earlier release has for it."""
    if privilege == HostOverride.api.privilege:
        return f'"{privilege}" ("{privilege} (MVC)" up to OPNsense 26.1.7)'
    return f'"{privilege}"'


def privileges() -> dict[str, str]:
    """By how a path starts."""
    apis = [kind.api for kind in KINDS.values()]
    return {
        **{path: api.privilege for api in apis for path in (api.controller, api.apply.rpartition("/")[0])},
        "unbound/diagnostics": HostOverride.api.privilege,
        "interfaces/overview": "Status: Interfaces",
        "core/hasync_status": "Status: HA backup",
        LIVE_TABLES: PF_PRIVILEGES["live_tables"],
        QUERY_STATES: PF_PRIVILEGES["clear_states"],
        DELETE_STATE: PF_PRIVILEGES["clear_states"],
        LOADED_RULES: PF_PRIVILEGES["verify"],
        SYSTEM_STATUS: "System: Status",
        **SURVEY_PRIVILEGES,
    }
