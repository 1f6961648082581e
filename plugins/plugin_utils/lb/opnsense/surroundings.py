"""The administrator's settings that no pass reads. `doctor` and `explain` look at them if the key may."""

from __future__ import annotations

from collections.abc import Iterable

from ..kinds.endpoint import Row, is_set, rows_in, section, text
from ..model.addresses import AddressSet
from ..model.errors import PassError
from ..model.site import Site
from .client import Client

_HA_SETTINGS, _FILTER_RULES = "core/hasync/get", "firewall/filter/search_rule"
SYNC_ITEMS = {"virtualip": "Virtual IPs", "aliases": "Aliases", "nat": "NAT", "dnsresolver": "Unbound DNS"}


def read_unticked(client: Client, items: Iterable[str]) -> tuple[bool, list[str]] | None:
    """Whether a backup is named, and what is not synced. The answer has a password, so none of it is passed on."""
    try:
        found = section(client.call(_HA_SETTINGS), "hasync")
        ticked = section(found, "syncitems")
        unticked = [SYNC_ITEMS[item] for item in items if not section(ticked, item).get("selected")]
    except PassError:
        return None
    return (bool(text(found, "synchronizetoip")), unticked) if ticked else None


def read_diverting_gateway(client: Client, site: Site, interface: str) -> str:
    """The gateway of a rule that passes everything from this interface, unless an earlier one may spare its subnet."""
    # The firewall picks the rows, since a legacy row has only its interface's label. Early releases need `show_all`.
    asked = {"current": 1, "rowCount": -1, "interface": interface, "show_all": 1}
    try:
        rows = rows_in(client.call(_FILTER_RULES, asked), "rows")
    except PassError:
        return ""
    for row in filter(_passes_any_port, rows):
        gateway, destination = text(row, "gateway"), text(row, "destination_net") or "any"
        if gateway and destination == "any":
            return gateway
        if not gateway and _may_cover(destination, site, interface):
            break
    return ""


def _passes_any_port(row: Row) -> bool:
    is_narrow = text(row, "destination_port") or is_set(row, "destination_not") or row.get("is_automatic")
    return (
        is_set(row, "enabled")
        and text(row, "action").lower() == "pass"
        and text(row, "direction").lower() != "out"
        and not is_narrow
    )


def _may_cover(destination: str, site: Site, interface: str) -> bool:
    """An alias may hold anything."""
    if addresses := AddressSet.parse([destination]):
        return addresses.meets(site[interface].networks)
    return destination == interface or destination.removesuffix("ip") not in (*site.interfaces, "(self)")
