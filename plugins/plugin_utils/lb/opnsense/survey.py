"""Who else has addresses: DHCP, 1:1 NAT and neighbours. It is read before an address is picked, if the key may."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from ipaddress import IPv6Address
from typing import TypeVar

from ..kinds.endpoint import Row, description, is_set, text
from ..model.addresses import AddressSet, parse_address, parse_network
from ..model.errors import OutageError, PassError, quoted
from ..model.site import OtherUse, Site, Survey, under_prefixes
from .client import Client, NotGrantedError
from .endpoints import ARP_TABLE, DNSMASQ, GATEWAYS, KEA, NDP_TABLE, ONE_TO_ONE, SURVEY_PRIVILEGES

_SHRINK, _MOVE = "shrink the DHCP range", "reserve another address"
_SUFFIX_BITS = 64
_KEA_DYNAMIC = AddressSet.parse(["::1000-::2000"])


T = TypeVar("T")


def read_survey(client: Client, site: Site, families: Collection[int]) -> Survey:
    """A read that fails does not stop the others."""
    survey = Survey()

    def read(what: str, path: str, find: Callable[[], Iterable[T]]) -> list[T]:
        try:
            found = client.with_retries(lambda: list(find()))
        except NotGrantedError:
            survey.not_granted[what] = SURVEY_PRIVILEGES[path]
        except PassError as error:
            survey.failed[what] = str(error)
        else:
            survey.checked.append(what)
            return found
        return []

    survey.uses += read("Dnsmasq's DHCP", DNSMASQ, partial(_dnsmasq, site, client))
    for family in families:
        survey.uses += read(f"Kea's DHCP for IPv{family}", KEA[family], partial(_kea, family, site, client))
    survey.uses += read("1:1 NAT", ONE_TO_ONE, partial(_one_to_one, client))
    survey.uses += read("the gateways", GATEWAYS, partial(_gateways, client))
    macs = {}
    for family in families:
        what, path = ("the ARP table", ARP_TABLE) if family == 4 else ("the NDP table", NDP_TABLE)
        for row in read(what, path, partial(client.rows, path)):
            if address := parse_address(text(row, "ip")):
                macs[address] = text(row, "mac")
    own = {
        macs.get(address)
        for interface in site.interfaces.values()
        for address in (*interface.primary, *interface.others)
    }
    survey.neighbours = {address: mac for address, mac in macs.items() if mac not in own}
    return survey


def _dnsmasq(site: Site, client: Client) -> Iterator[OtherUse]:
    if not _is_enabled(client, DNSMASQ, "dnsmasq", "enable"):
        return
    ranges = client.rows(f"{DNSMASQ}/search_range")
    for row in ranges:
        # These two modes hand out no address of their own choosing.
        if not {"static", "ra-stateless"} & {*text(row, "mode").split(","), *text(row, "ra_mode").split(",")}:
            prefixes = _prefixes(site, [row])
            firsts, lasts = (_completed(text(row, end), prefixes) for end in ("start_addr", "end_addr"))
            spans = (f"{first}-{last}" for first, last in zip(firsts, lasts, strict=False) if last)
            yield OtherUse(AddressSet.parse(spans), "in a DHCP range of Dnsmasq", _SHRINK)
    prefixes = _prefixes(site, ranges)
    for row in client.rows(f"{DNSMASQ}/search_host"):
        # With neither, a host is just a name in DNS, which may well be for a Service.
        if (text(row, "hwaddr") or text(row, "client_id")) and not is_set(row, "ignore"):
            addresses = (address for written in text(row, "ip").split(",") for address in _completed(written, prefixes))
            holder = text(row, "host") or text(row, "hwaddr") or text(row, "client_id")
            yield OtherUse(AddressSet.parse(addresses), f"reserved in Dnsmasq for {quoted(holder)}", _MOVE)


def _prefixes(site: Site, ranges: list[Row]) -> list[int]:
    """The IPv6 prefixes of the interfaces that the ranges name as their constructor."""
    subnets = (subnet for row in ranges for subnet in site[text(row, "constructor")].subnets)
    return [int(subnet.network_address) for subnet in subnets if subnet.version == 6]


def _completed(written: str, prefixes: list[int]) -> list[str]:
    """An IPv6 suffix, such as ::1000, stands for one address under each prefix."""
    address = parse_address(written)
    if not isinstance(address, IPv6Address) or int(address) >> _SUFFIX_BITS:
        return [written]
    return [str(IPv6Address(prefix | int(address))) for prefix in prefixes]


def _kea(family: int, site: Site, client: Client) -> Iterator[OtherUse]:
    if not _is_enabled(client, KEA[family], f"dhcpv{family}", "general", "enabled"):
        return
    for row in client.rows(f"{KEA[family]}/search_subnet"):
        dynamic = under_prefixes(_KEA_DYNAMIC, site[text(row, "interface")].prefixes * is_set(row, "dynamic_prefix"))
        yield OtherUse(dynamic or AddressSet.parse(text(row, "pools").splitlines()), "in a DHCP range of Kea", _SHRINK)
    for row in client.rows(f"{KEA[family]}/search_reservation"):
        holder = text(row, "hostname") or text(row, "hw_address") or text(row, "duid") or text(row, "client_id")
        yield OtherUse(AddressSet.parse([text(row, "ip_address")]), f"reserved in Kea for {quoted(holder)}", _MOVE)


def _one_to_one(client: Client) -> Iterator[OtherUse]:
    for row in client.rows(f"{ONE_TO_ONE}/search_rule"):
        if is_set(row, "enabled"):
            what = f"used by the 1:1 NAT rule {quoted(description(row) or text(row, 'source_net'))}"
            external, source = text(row, "external"), parse_network(text(row, "source_net"))
            mask = f"/{source.prefixlen}" if source and "/" not in external else ""  # It takes that of its source.
            yield OtherUse(AddressSet.parse([external + mask]), what, "give the 1:1 rule another address")


def _gateways(client: Client) -> Iterator[OtherUse]:
    """The overview shows only the first of each interface."""
    for row in client.rows(f"{GATEWAYS}/search_gateway"):
        what = f"the gateway {quoted(text(row, 'name'))}"
        yield OtherUse(
            AddressSet.parse([text(row, "gateway")]), what, "give the gateway another address", is_gateway=True
        )


def _is_enabled(client: Client, controller: str, *keys: str) -> bool:
    """A server that is off keeps its ranges, as Dnsmasq does the factory's after a move to Kea."""
    setting = client.call(f"{controller}/get")
    try:
        for key in keys:
            setting = setting[key]
    except (KeyError, TypeError):
        raise OutageError(f"The firewall's answer to {controller}/get lacks {keys[-1]}. Check its log.") from None
    return str(setting) == "1"
