"""Read the site from the firewall's overview of its interfaces."""

from __future__ import annotations

from collections.abc import Collection
from ipaddress import ip_interface
from typing import Any

from ..kinds.endpoint import Row, is_set, rows_in, section, text
from ..model.addresses import AddressSet, parse_address
from ..model.errors import OutageError
from ..model.records import Address
from ..model.site import Interface, Site
from .client import Client
from .endpoints import OVERVIEW

_STATIC = ("", "static", "none", "track6", "idassoc6", "linklocal")  # Any other way to get an address brings a gateway.
_NO_ROUTES = AddressSet.parse(["127.0.0.0/8", "169.254.0.0/16", "224.0.0.0/3", "::/8", "fe80::/10", "ff00::/8"])


def read_site(client: Client, labels: Collection[str], ours: Collection[Address | None] = ()) -> Site:
    """`ours` are our virtual IPs, which must not pass for subnets of their interface."""
    rows = client.with_retries(lambda: client.rows(OVERVIEW))
    assigned = [row for row in rows if row.get("identifier") and not is_set(section(row, "config"), "virtual")]
    if not assigned:
        raise OutageError(f"The firewall's answer to {OVERVIEW} lists no interfaces. Check its log.")
    interfaces = {text(row, "identifier"): _interface(row, labels, ours) for row in assigned}
    return Site(dict(sorted(interfaces.items())), tuple(sorted(labels)))


def _interface(row: Row, labels: Collection[str], ours: Collection[Address | None]) -> Interface:
    def parsed(cidrs: list[str]) -> list[Any]:
        found = (ip_interface(cidr) for cidr in cidrs if parse_address(cidr.partition("/")[0]))
        return [address for address in found if not address.ip.is_link_local]

    primary = parsed([text(row, "addr4"), text(row, "addr6")])
    live = parsed([text(entry, "ipaddr") for family in ("ipv4", "ipv6") for entry in rows_in(row, family)])
    # A single address is a virtual IP, perhaps one of ours that is live and no longer saved. Those have their own list.
    others = [own for own in live if own.network.num_addresses > 1 and own.ip not in ours and own not in primary]
    routes = [str(route) for route in row.get("routes") or ()]
    connected = AddressSet.of([_NO_ROUTES, *(own.network for own in primary + live)])
    is_outside = _is_outside(row, routes) or _is_a_providers_tunnel(row, routes, connected)
    return Interface(
        identifier=text(row, "identifier"),
        device=text(row, "device"),
        primary=tuple(own.ip for own in primary),
        others=tuple(own.ip for own in others),
        subnets=tuple(dict.fromkeys(own.network for own in primary + others)),
        routes=AddressSet() if is_outside else AddressSet.parse(routes) - connected,
        gateways=tuple(filter(None, (parse_address(str(gateway)) for gateway in row.get("gateways") or ()))),
        groups=tuple(sorted(name for name in map(str, row.get("groups") or ()) if name in labels)),
        is_outside=is_outside,
        enabled=bool(row.get("enabled", True)),
        has_link=text(row, "status") in ("", "up", "associated"),
        blocks_private=is_set(section(row, "config"), "blockpriv"),
    )


def _is_a_providers_tunnel(row: Row, routes: Collection[str], connected: AddressSet) -> bool:
    """Filter rules choose its gateway, so it has no route but to single hosts, such as the one that is monitored."""
    if not (text(row, "device").startswith(("wg", "ovpnc")) and row.get("gateways")):
        return False
    return all(beyond.size <= 1 for beyond in (AddressSet.parse([route]) - connected for route in routes))


def _is_outside(row: Row, routes: Collection[str]) -> bool:
    """`gateways` does not tell, since it also has a gateway that serves only a static route."""
    config = section(row, "config")
    is_chosen = any(text(config, name) not in ("", "none") for name in ("gateway", "gatewayv6"))
    is_dynamic = is_set(config, "gateway_interface") or any(
        text(row, name) not in _STATIC for name in ("link_type", "link_typev6")
    )
    # A VPN takes the default route over as two halves.
    has_default_route = not {"default", "0.0.0.0/1", "::/1", "2000::/3"}.isdisjoint(routes)
    return row["identifier"] == "wan" or is_chosen or is_dynamic or has_default_route
