"""API users, and the URLs that their privileges open."""

from __future__ import annotations

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field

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
    INTERFACE_STATUS: "/api/interfaces/overview/",
    HA_STATUS: "/api/core/hasync_status/",
}


@dataclass(frozen=True)
class User:
    key: str
    secret: str = field(repr=False)
    privileges: frozenset[str]
    read_only: bool = False

    def may_open(self, path: str) -> bool:
        """Privileges match the URL as it is spelt, so they do not cover the camelCase form of an endpoint."""
        return any(path.startswith(URL_PREFIXES[privilege]) for privilege in self.privileges)


def authenticate(users: Mapping[str, User], authorization: str) -> User | None:
    try:
        key, _, secret = base64.b64decode(authorization.partition(" ")[2]).decode().partition(":")
    except ValueError:
        return None
    user = users.get(key)
    return user if user and user.secret == secret else None
