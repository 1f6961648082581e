"""The administrator's settings that no pass reads. `doctor`, `explain` and `init` look at them if the key may."""

from __future__ import annotations

from collections.abc import Iterable

from ..kinds.endpoint import Row, is_set, rows_in, section, text
from ..model.addresses import AddressSet, PortRange
from ..model.errors import PassError, SetupError
from ..model.site import Interface, Site
from .client import Client
from .endpoints import FILTER_RULES, HA_SETTINGS
from .foreign import RuleReader

SYNC_ITEMS = {"virtualip": "Virtual IPs", "aliases": "Aliases", "nat": "NAT", "dnsresolver": "Unbound DNS"}


def read_unticked(client: Client, items: Iterable[str]) -> tuple[bool, list[str]] | None:
    """Whether a backup is named, and what is not synced. The answer has a password, so none of it is passed on."""
    try:
        found = section(client.call(HA_SETTINGS), "hasync")
        ticked = section(found, "syncitems")
        unticked = [SYNC_ITEMS[item] for item in items if not section(ticked, item).get("selected")]
    except PassError:
        return None
    return (bool(text(found, "synchronizetoip")), unticked) if ticked else None


def read_diverting_gateway(client: Client, site: Site, interface: str) -> str:
    """The gateway of a rule that passes everything from this interface, unless an earlier one may spare its subnet."""
    try:
        rows = _filter_rules(client, interface)
    except PassError:
        return ""
    for row in filter(_passes_any_port, rows):
        gateway, destination = text(row, "gateway"), text(row, "destination_net") or "any"
        if gateway and destination == "any":
            return gateway
        if not gateway and _may_cover(destination, site, interface):
            break
    return ""


def read_open_ports(client: Client, interface: Interface, reader: RuleReader) -> list[PortRange]:
    """The ports that pass rules open on the firewall itself, as for a VPN. Empty if the key may not read them."""
    try:
        rows = client.with_retries(lambda: _filter_rules(client, interface.identifier))
    except SetupError:
        return []
    itself = {"", "any", "(self)", interface.identifier, f"{interface.identifier}ip"}
    ports: list[PortRange] = []
    for row in rows:
        destination, port = text(row, "destination_net"), text(row, "destination_port")
        is_own = destination in itself or AddressSet.parse([destination]).meets(interface.networks)
        is_inbound = text(row, "action").lower() == "pass" and text(row, "direction").lower() != "out"
        if port and is_own and is_inbound and is_set(row, "enabled"):
            ports += reader.ports(row, "destination_port")
    return ports


def _filter_rules(client: Client, interface: str) -> list[Row]:
    # The firewall picks the rows, since a legacy row has only its interface's label. Early releases need `show_all`.
    asked = {"current": 1, "rowCount": -1, "interface": interface, "show_all": 1}
    return rows_in(client.call(FILTER_RULES, asked), "rows")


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
