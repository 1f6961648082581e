"""The names that Dnsmasq serves. Unbound forwards their domains to it, so a host override would hide one."""

from __future__ import annotations

from collections.abc import Iterator

from ..kinds.endpoint import Row, is_set, section, text
from ..kinds.firewall import ForeignName
from ..model.addresses import AddressSet, parse_address
from ..model.errors import OutageError
from ..settings.domains import normalised
from .client import Client, NotGrantedError
from .endpoints import DNSMASQ, DNSMASQ_LEASES


def read_dnsmasq_names(client: Client, system_domain: str) -> list[ForeignName]:
    """None if the key may not read them. Any other failure is raised, since a name could be taken."""
    try:
        settings = section(client.call(f"{DNSMASQ}/get"), "dnsmasq")
        if "enable" not in settings:
            raise OutageError(f"The firewall's answer to {DNSMASQ}/get lacks enable. Check its log.")
        if not is_set(settings, "enable") or text(settings, "port") == "0":  # With port 0 it serves only DHCP.
            return []
        hosts, leases = client.rows(f"{DNSMASQ}/search_host"), client.rows(f"{DNSMASQ_LEASES}/search")
        ranges = client.rows(f"{DNSMASQ}/search_range") if leases else []
    except NotGrantedError:
        return []
    domain = text(section(settings, "dhcp"), "domain") or system_domain
    return [*_host_names(hosts), *_lease_names(leases, ranges, domain)]


def _host_names(hosts: list[Row]) -> Iterator[ForeignName]:
    for row in hosts:
        if text(row, "host") and text(row, "domain"):
            yield ForeignName(normalised(f"{text(row, 'host')}.{text(row, 'domain')}"), "a host in Dnsmasq")
        for alias in filter(None, (*text(row, "aliases").split(","), *text(row, "cnames").split(","))):
            yield ForeignName(normalised(alias), "an alias of a host in Dnsmasq")


def _lease_names(leases: list[Row], ranges: list[Row], default_domain: str) -> Iterator[ForeignName]:
    """A lease shows a bare name. Its domain is that of its range, or else of a range on its interface."""
    spans = [
        (row, AddressSet.parse([f"{text(row, 'start_addr')}-{text(row, 'end_addr')}"]))
        for row in ranges
        if text(row, "domain")
    ]
    by_interface = {text(row, "interface"): row for row, _ in spans if text(row, "domain_type") == "interface"}
    for lease in leases:
        if text(lease, "hostname") not in ("", "*") and (address := parse_address(text(lease, "address"))):
            own = next((row for row, span in spans if address in span), by_interface.get(text(lease, "if_name"), {}))
            name = f"{text(lease, 'hostname')}.{text(own, 'domain') or default_domain}"
            yield ForeignName(normalised(name), "the name of a DHCP client of Dnsmasq")
