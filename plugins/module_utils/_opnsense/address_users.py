"""Read who else has addresses: DHCP, 1:1 NAT and neighbours. Only the doctor asks, and each privilege is optional."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator
from functools import partial
from ipaddress import IPv6Address

from .._core.diagnosis.address_users import OtherUse, Survey
from .._core.failures import OutageError, PassError
from .._core.messages import quoted
from .._core.model.addresses import AddressSet, parse_address
from .._core.resources.firewall import Firewall
from .client import Client, NotGrantedError, RefusedError
from .endpoints import ARP_TABLE, DNSMASQ, KEA, NDP_TABLE, ONE_TO_ONE, SURVEY_PRIVILEGES
from .rows import Row, description, is_set, text

_SHRINK, _MOVE = "shrink the DHCP range", "reserve another address"
_SUFFIX_BITS = 64


def read_survey(client: Client, firewall: Firewall, families: Collection[int]) -> Survey:
    """What one read cannot show keeps no other from being made."""
    survey = Survey()

    def read(what: str, path: str, take: Callable[[], object]) -> None:
        try:
            client.patiently(take)
        except NotGrantedError:
            survey.not_granted[what] = SURVEY_PRIVILEGES[path]
        except (PassError, RefusedError) as error:
            survey.failed[what] = str(error)
        else:
            survey.checked.append(what)

    def take_uses(uses: Callable[[Client], Iterator[OtherUse]]) -> None:
        survey.uses += list(uses(client))

    def take_neighbours(path: str) -> None:
        rows = ((parse_address(text(row, "ip")), text(row, "mac")) for row in client.rows(path))
        survey.neighbours |= {address: mac for address, mac in rows if address}

    read("Dnsmasq's DHCP", DNSMASQ, partial(take_uses, partial(_dnsmasq, firewall)))
    for family in families:
        read(f"Kea's DHCP for IPv{family}", KEA[family], partial(take_uses, partial(_kea, family)))
    read("1:1 NAT", ONE_TO_ONE, partial(take_uses, _one_to_one))
    for family in families:
        what, path = ("the ARP table", ARP_TABLE) if family == 4 else ("the NDP table", NDP_TABLE)
        read(what, path, partial(take_neighbours, path))
    return survey


def _dnsmasq(firewall: Firewall, client: Client) -> Iterator[OtherUse]:
    if not _is_enabled(client, DNSMASQ, "dnsmasq", "enable"):
        return
    ranges = client.rows(f"{DNSMASQ}/search_range")
    for row in ranges:
        # These two modes hand out no address of their own choosing.
        if not {"static", "ra-stateless"} & {*text(row, "mode").split(","), *text(row, "ra_mode").split(",")}:
            prefixes = _prefixes(firewall, [row])
            firsts, lasts = (_completed(text(row, end), prefixes) for end in ("start_addr", "end_addr"))
            spans = (f"{first}-{last}" for first, last in zip(firsts, lasts, strict=False) if last)
            yield OtherUse(AddressSet.parse(spans), "in a DHCP range of Dnsmasq", _SHRINK)
    prefixes = _prefixes(firewall, ranges)
    for row in client.rows(f"{DNSMASQ}/search_host"):
        # With neither, a host is just a name in DNS, which may well be for a Service.
        if (text(row, "hwaddr") or text(row, "client_id")) and not is_set(row, "ignore"):
            addresses = (address for each in text(row, "ip").split(",") for address in _completed(each, prefixes))
            holder = text(row, "host") or text(row, "hwaddr") or text(row, "client_id")
            yield OtherUse(AddressSet.parse(addresses), f"reserved in Dnsmasq for {quoted(holder)}", _MOVE)


def _prefixes(firewall: Firewall, ranges: list[Row]) -> list[int]:
    """Those of the interfaces that the ranges name as their constructor."""
    subnets = (subnet for row in ranges for subnet in firewall.interface(text(row, "constructor")).subnets)
    return [int(subnet.network_address) for subnet in subnets if subnet.version == 6]


def _completed(written: str, prefixes: list[int]) -> list[str]:
    """An IPv6 suffix, such as ::1000, stands for one address under each prefix."""
    address = parse_address(written)
    if not isinstance(address, IPv6Address) or int(address) >> _SUFFIX_BITS:
        return [written]
    return [str(IPv6Address(prefix | int(address))) for prefix in prefixes]


def _kea(family: int, client: Client) -> Iterator[OtherUse]:
    if not _is_enabled(client, KEA[family], f"dhcpv{family}", "general", "enabled"):
        return
    for row in client.rows(f"{KEA[family]}/search_subnet"):
        yield OtherUse(AddressSet.parse(text(row, "pools").splitlines()), "in a DHCP range of Kea", _SHRINK)
    for row in client.rows(f"{KEA[family]}/search_reservation"):
        holder = text(row, "hostname") or text(row, "hw_address") or text(row, "duid") or text(row, "client_id")
        yield OtherUse(AddressSet.parse([text(row, "ip_address")]), f"reserved in Kea for {quoted(holder)}", _MOVE)


def _one_to_one(client: Client) -> Iterator[OtherUse]:
    for row in client.rows(f"{ONE_TO_ONE}/search_rule"):
        if is_set(row, "enabled"):
            what = f"used by the 1:1 NAT rule {quoted(description(row) or text(row, 'source_net'))}"
            yield OtherUse(AddressSet.parse([text(row, "external")]), what, "give the 1:1 rule another address")


def _is_enabled(client: Client, controller: str, *keys: str) -> bool:
    """A server that is off keeps its ranges, as Dnsmasq does the factory's after a move to Kea."""
    setting = client.call(f"{controller}/get")
    try:
        for key in keys:
            setting = setting[key]
    except (KeyError, TypeError):
        raise OutageError(f"The firewall's answer to {controller}/get lacks {keys[-1]}. Check its log.") from None
    return str(setting) == "1"
