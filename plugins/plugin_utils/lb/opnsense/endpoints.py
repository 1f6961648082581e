"""The parts of the API that a pass uses, and the privilege that each needs."""

from __future__ import annotations

from ..kinds.host_override import HostOverride
from ..kinds.registry import AUTO_PRIVILEGES, KINDS

OLDEST_RELEASE = "26.1.6"

RULE_FORM = "firewall/d_nat/get_rule"
NETWORK_CHOICES = "firewall/d_nat/list_network_select_options"
OVERVIEW = "interfaces/overview/interfaces_info"
TABLE_SIZES = "firewall/alias/get_table_size"
SYNC_BACKUP = "core/hasync_status/restart"  # followed by the service to restart there
LIVE_TABLES = "firewall/alias_util"
QUERY_STATES = "diagnostics/firewall/query_states"
DELETE_STATE = "diagnostics/firewall/del_state"
LOADED_RULES = "diagnostics/firewall/pf_statistics/rules"
SYSTEM_STATUS = "core/system/status"
HA_SETTINGS, FILTER_RULES = "core/hasync/get", "firewall/filter/search_rule"  # No pass reads these.

LOAD_ERROR_PRIVILEGES = '"System: Status" and "Diagnostics: Log: Firewall: General"'

# These are read before an address is picked, and only if the key may.
DNSMASQ, ONE_TO_ONE = "dnsmasq/settings", "firewall/one_to_one"
DNSMASQ_LEASES = "dnsmasq/leases"
KEA = {4: "kea/dhcpv4", 6: "kea/dhcpv6"}
ARP_TABLE, NDP_TABLE = "diagnostics/interface/search_arp", "diagnostics/interface/search_ndp"
GATEWAYS = "routing/settings"
SURVEY_PRIVILEGES = {
    GATEWAYS: "System: Gateways",
    DNSMASQ: "Services: Dnsmasq DNS/DHCP: Settings",
    KEA[4]: "Services: DHCP: Kea(v4)",
    KEA[6]: "Services: DHCP: Kea(v6)",
    ONE_TO_ONE: "Firewall: NAT: 1:1",
    ARP_TABLE: "Diagnostics: ARP Table",
    NDP_TABLE: "Diagnostics: NDP Table",
}


OPTIONAL_PRIVILEGES = frozenset([*AUTO_PRIVILEGES.values(), *SURVEY_PRIVILEGES.values()])


def as_shown(privilege: str) -> str:
    """In quotes, with the name that the web interface of an earlier release has for it."""
    if privilege == HostOverride.api.privilege:
        return f'"{privilege}" ("{privilege} (MVC)" up to OPNsense 26.1.7)'
    return f'"{privilege}"'


def privilege_for(path: str) -> str:
    return next((name for start, name in privileges().items() if f"{path}/".startswith(f"{start}/")), "")


def privileges() -> dict[str, str]:
    """By how a path starts."""
    apis = [kind.api for kind in KINDS.values()]
    return {
        **{path: api.privilege for api in apis for path in (api.controller, api.apply.rpartition("/")[0])},
        "unbound/diagnostics": HostOverride.api.privilege,
        "interfaces/overview": "Status: Interfaces",
        "core/hasync_status": AUTO_PRIVILEGES["ha_sync"],
        LIVE_TABLES: AUTO_PRIVILEGES["live_tables"],
        QUERY_STATES: AUTO_PRIVILEGES["clear_states"],
        DELETE_STATE: AUTO_PRIVILEGES["clear_states"],
        LOADED_RULES: AUTO_PRIVILEGES["verify"],
        SYSTEM_STATUS: "System: Status",
        HA_SETTINGS: "System: High Availability",
        FILTER_RULES: "Firewall: Rules [new]",
        DNSMASQ_LEASES: SURVEY_PRIVILEGES[DNSMASQ],
        **SURVEY_PRIVILEGES,
    }
