"""API users, and the URLs that their privileges open."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from opnsense_lab.errors import LabError
from opnsense_lab.simulator.releases import Release

ALL_PRIVILEGES = "All pages"
DESTINATION_NAT = "Firewall: NAT: Destination NAT"
ALIASES = "Firewall: Alias: Edit"
VIRTUAL_IPS = "Interfaces: Virtual IPs: Settings"
INTERFACE_STATUS = "Status: Interfaces"
HA_STATUS = "Status: HA backup"
PF_TABLES = "Diagnostics: PF Table IP addresses"
SHOW_STATES = "Diagnostics: Show States"
FIREWALL_STATISTICS = "Diagnostics: Firewall statistics"
SYSTEM_STATUS = "System: Status"
FIREWALL_LOG = "Diagnostics: Log: Firewall: General"
SOURCE_NAT = "Firewall: NAT: Source NAT"
UNBOUND = "Services: Unbound"
UNBOUND_MVC = "Services: Unbound (MVC)"  # its name up to 26.1.7
UNBOUND_OVERRIDES = "Services: Unbound DNS: Edit Host and Domain Override"
DNSMASQ = "Services: Dnsmasq DNS/DHCP: Settings"
KEA_V4 = "Services: DHCP: Kea(v4)"
KEA_V6 = "Services: DHCP: Kea(v6)"
ONE_TO_ONE = "Firewall: NAT: 1:1"
ARP_TABLE = "Diagnostics: ARP Table"
NDP_TABLE = "Diagnostics: NDP Table"
DASHBOARD = "Lobby: Dashboard"
GATEWAYS = "System: Gateways"
HA_SETTINGS = "System: High Availability"
FILTER_RULES = "Firewall: Rules [new]"
ACCESS_MANAGEMENT = "System: Access: Management"  # before 26.7 it is the next three
ACCESS_USERS = "System: Access: Users"
ACCESS_GROUPS = "System: Access: Groups"
ACCESS_PRIVILEGES = "System: Access: Privileges"
READ_ONLY_ID = "user-config-readonly"
# With these, doctor sees who else has a pool's addresses.
CONFLICT_PRIVILEGES = frozenset({DNSMASQ, KEA_V4, KEA_V6, ONE_TO_ONE, ARP_TABLE, NDP_TABLE})
FOUR_PRIVILEGES = frozenset({DESTINATION_NAT, ALIASES, VIRTUAL_IPS, INTERFACE_STATUS})

URL_PREFIXES: dict[str, str | tuple[str, ...]] = {
    ALL_PRIVILEGES: "/",
    DESTINATION_NAT: "/api/firewall/d_nat/",
    ALIASES: "/api/firewall/alias/",
    PF_TABLES: "/api/firewall/alias_util/",
    SHOW_STATES: tuple(f"/api/diagnostics/firewall/{name}" for name in ("query_states", "del_state", "kill_states")),
    FIREWALL_STATISTICS: "/api/diagnostics/firewall/pf_statistics/",
    SYSTEM_STATUS: "/api/core/system/status",
    FIREWALL_LOG: "/ui/diagnostics/log/core/firewall",
    VIRTUAL_IPS: "/api/interfaces/vip_settings/",
    SOURCE_NAT: "/api/firewall/source_nat/",
    UNBOUND: "/api/unbound/",
    UNBOUND_MVC: "/api/unbound/",
    UNBOUND_OVERRIDES: tuple(
        f"/api/unbound/settings/{verb}_host_{noun}"
        for verb in ("search", "add", "set", "del")
        for noun in ("override", "alias")
    ),
    DNSMASQ: "/api/dnsmasq/",
    KEA_V4: ("/api/kea/dhcpv4/", "/api/kea/leases4/"),
    KEA_V6: ("/api/kea/dhcpv6/", "/api/kea/leases6/"),
    ONE_TO_ONE: "/api/firewall/one_to_one/",
    ARP_TABLE: "/api/diagnostics/interface/search_arp",
    NDP_TABLE: "/api/diagnostics/interface/search_ndp",
    DASHBOARD: "/api/diagnostics/system/system_information",
    INTERFACE_STATUS: "/api/interfaces/overview/",
    HA_STATUS: "/api/core/hasync_status/",
    HA_SETTINGS: "/api/core/hasync/",
    GATEWAYS: "/api/routing/settings/",
    FILTER_RULES: "/api/firewall/filter/",
    ACCESS_MANAGEMENT: ("/api/auth/user/", "/api/auth/group/", "/api/auth/priv/"),
    ACCESS_USERS: "/api/auth/user/",
    ACCESS_GROUPS: "/api/auth/group/",
    ACCESS_PRIVILEGES: "/api/auth/priv/",
}
_NAMES = {
    "page-all": ALL_PRIVILEGES,
    "page-dhcp-kea-v4": KEA_V4,
    "page-dhcp-kea-v6": KEA_V6,
    "page-diagnostics-arptable": ARP_TABLE,
    "page-diagnostics-logs-firewall-general": FIREWALL_LOG,
    "page-diagnostics-ndptable": NDP_TABLE,
    "page-diagnostics-pf-info": FIREWALL_STATISTICS,
    "page-diagnostics-showstates": SHOW_STATES,
    "page-diagnostics-tables": PF_TABLES,
    "page-filter-api": FILTER_RULES,
    "page-filter-snat-api": SOURCE_NAT,
    "page-firewall-alias-edit": ALIASES,
    "page-firewall-nat-1-1-edit": ONE_TO_ONE,
    "page-firewall-nat-portforward-edit": DESTINATION_NAT,
    "page-firewall-virtualipaddress-edit": VIRTUAL_IPS,
    "page-services-dnsforwarder": DNSMASQ,
    "page-status-habackup": HA_STATUS,
    "page-status-interfaces": INTERFACE_STATUS,
    "page-system-gateways": GATEWAYS,
    "page-system-hasync": HA_SETTINGS,
    "page-system-login-logout": DASHBOARD,
    "page-system-status": SYSTEM_STATUS,
    READ_ONLY_ID: "System: Deny config write",
}


def privilege_names(release: Release) -> dict[str, str]:
    """By id. These are only the privileges that the simulator knows."""
    names = _NAMES | {"page-services-unbound": UNBOUND_MVC if release.calls_unbound_mvc else UNBOUND}
    if release.has_one_access_privilege:
        return names | {"page-system-usermanager": ACCESS_MANAGEMENT}
    return names | {
        "page-system-usermanager": ACCESS_USERS,
        "page-system-groupmanager": ACCESS_GROUPS,
        "page-system-usermanager-addprivs": ACCESS_PRIVILEGES,
    }


@dataclass(frozen=True)
class User:
    key: str
    secret: str = field(repr=False)
    privileges: frozenset[str]
    read_only: bool = False  # it has "System: Deny config write",
    through_group: bool = True  # from a group, or else among its own privileges
    account: str = ""  # the uuid of its user, if the key was made through the API
    disabled: bool = False

    def may_open(self, path: str) -> bool:
        """Privileges match the URL as it is spelt, so they do not cover the camelCase form of an endpoint."""
        return any(path.startswith(URL_PREFIXES[privilege]) for privilege in self.privileges)


def known(privileges: Iterable[str]) -> frozenset[str]:
    chosen = frozenset(privileges)
    if unknown := chosen.difference(URL_PREFIXES):
        names = ", ".join(f'"{name}"' for name in URL_PREFIXES)
        raise LabError(f"the simulator does not know the privilege {min(unknown)!r}. Choose from {names}")
    return chosen


def authenticate(users: Mapping[str, User], authorization: str) -> User | None:
    try:
        key, _, secret = base64.b64decode(authorization.partition(" ")[2]).decode().partition(":")
    except ValueError:
        return None
    user = users.get(key)
    return user if user and user.secret == secret and not user.disabled else None
