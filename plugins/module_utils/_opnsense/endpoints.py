"""The parts of the API that a pass uses, and the privilege that each needs."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Table:
    kind: str
    controller: str
    search: str
    delete: str
    apply: str
    root: tuple[str, ...]  # what `set` nests its objects under


VIPS = Table("vip", "interfaces/vip_settings", "search_item", "del_item", "reconfigure", ("vip", "vip"))
ALIASES = Table("alias", "firewall/alias", "search_item", "del_item", "reconfigure", ("alias", "aliases", "alias"))
RULES = Table("rule", "firewall/d_nat", "search_rule", "del_rule", "apply", ("DNat", "rule"))
TABLES = (VIPS, ALIASES, RULES)

RULE_FORM = "firewall/d_nat/get_rule"
OVERVIEW = "interfaces/overview/interfaces_info"
SYNC_BACKUP = "core/hasync_status/restart/pf"

PRIVILEGES = {
    RULES.controller: "Firewall: NAT: Destination NAT",
    ALIASES.controller: "Firewall: Alias: Edit",
    VIPS.controller: "Interfaces: Virtual IPs: Settings",
    "interfaces/overview": "Status: Interfaces",
    "core/hasync_status": "Status: HA backup",
}
