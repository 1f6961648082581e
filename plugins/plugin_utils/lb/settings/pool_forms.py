"""How the values of a pool's keys are written: addresses, ports and reservations."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from functools import partial
from itertools import islice
from typing import Any

from ..model import parsing
from ..model.addresses import PROTOCOLS, AddressSet, PortRange, merged_spans, parse_address, parse_network
from ..model.annotations import MOST_ALLOWED, MOST_DENIED
from ..model.errors import quoted
from ..model.ownership import POOL
from ..model.records import Address, Record
from .forms import STRING, STRINGS, Form, entries_of
from .namespaces import NAMESPACE_NAME

_NEVER_AN_ADDRESS = AddressSet.parse(["0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3", "::/127", "fe80::/10", "ff00::/8"])


_MOST_INTERFACES = 256


class Reservation(Record):
    service: str
    address: Address


class Sources(Record):
    """Clients, by address and by the firewall's aliases. None at all is no limit."""

    addresses: AddressSet = AddressSet()
    aliases: tuple[str, ...] = ()

    def is_within(self, limit: Sources, families: Iterable[int]) -> bool:
        are_more = any(self.addresses.family(family) - limit.addresses for family in families)
        return not limit or (bool(self) and not are_more and set(self.aliases) <= set(limit.aliases))

    def __bool__(self) -> bool:
        return bool(self.addresses or self.aliases)


def _name(value: object) -> str:
    name = parsing.name(value).lower()
    if not re.fullmatch(POOL, name):
        raise ValueError(f"{quoted(value)} cannot be used; write up to 63 letters, digits, dots, - and _")
    return name


def _count(value: object) -> int:
    if not (match := re.fullmatch(r"([0-9]{1,9})(\.0+)?", parsing.text(value))):
        raise ValueError(f"{quoted(value)} is not a number of addresses; write one such as 4")
    return int(match[1])


def _interfaces(value: object) -> tuple[str, ...]:
    """A label may have spaces in it, so only commas part two of them."""
    entries = value if isinstance(value, list | tuple) else parsing.name(value).strip("[]").split(",")
    if len(entries) > _MOST_INTERFACES:
        raise ValueError(f"lists more than the limit of {_MOST_INTERFACES} interfaces; name a group")
    return tuple(sorted({parsing.name(entry).lower() for entry in entries} - {""}))


def _vhid(value: object) -> int:
    if not (match := re.fullmatch(r"([0-9]{1,3})(\.0+)?", parsing.text(value))) or not 0 < int(match[1]) < 256:
        raise ValueError(f"{quoted(value)} is not a CARP group; write its number, from 1 to 255")
    return int(match[1])


def _addresses(value: object) -> AddressSet:
    addresses = AddressSet.of(map(_span, entries_of(value)))
    if unusable := addresses & _NEVER_AN_ADDRESS:
        raise ValueError(f"{unusable} cannot be a Service's address; list only unicast addresses")
    return addresses


def _targets(value: object) -> AddressSet:
    return AddressSet.of(map(_span, entries_of(value))) - _NEVER_AN_ADDRESS


def _source_ranges(value: object) -> Sources:
    entries = entries_of(value)
    aliases = parsing.aliases(list(filter(parsing.is_alias, entries)), MOST_ALLOWED)
    # Unlike in a pool's addresses, host bits are dropped, as Kubernetes does in a Service's ranges.
    ranges = (parse_network(entry) or _span(entry) for entry in entries if entry not in aliases)
    return Sources(AddressSet.of(ranges), aliases)


def _spell_sources(sources: Sources) -> list[str]:
    return [*_spell_addresses(sources.addresses), *sources.aliases]


def _span(entry: str) -> AddressSet:
    if network := parse_network(entry):
        if parse_address(entry.partition("/")[0]) != network.network_address:
            raise ValueError(f"{entry} has host bits set; write {network}, a range or one address")
        return AddressSet.of([network])
    start, _, end = entry.partition("-")
    if end.isdigit() and "." in start:
        end = f"{start.rpartition('.')[0]}.{end}"
    first, last = parse_address(start), parse_address(end)
    if not first or not last:
        raise ValueError(
            f"{quoted(entry)} is not an address, a range or a network; "
            "write 203.0.113.10, 203.0.113.10-203.0.113.20 or 203.0.113.64/28"
        )
    if first.version != last.version:
        raise ValueError(f"{entry} mixes IPv4 and IPv6; write a range for each")
    if int(last) < int(first):
        raise ValueError(f"{entry} ends before it starts; write {last}-{first}")
    return AddressSet.between(first, last)


def _spell_addresses(addresses: AddressSet) -> list[str]:
    return [_spell_span(AddressSet((span,))) for span in addresses.spans]


def _spell_span(addresses: AddressSet) -> str:
    network, *more = islice(addresses.networks(), 2)
    return addresses.entries()[0] if more or addresses.size == 1 else str(network)


def _port_ranges(value: object) -> tuple[PortRange, ...]:
    return tuple(map(parsing.port_range, entries_of(value)))


def _spell_ports(ranges: tuple[PortRange, ...]) -> list[str]:
    protocols_of: dict[tuple[int, int], list[str]] = {}
    for protocol in PROTOCOLS:
        for span in merged_spans((ports.first, ports.last) for ports in ranges if protocol in ports.protocols):
            protocols_of.setdefault(span, []).append(protocol)
    return [
        (str(first) if first == last else f"{first}-{last}") + (f"/{protocols[0]}" if len(protocols) == 1 else "")
        for (first, last), protocols in sorted(protocols_of.items())
    ]


def _reservations(value: object) -> tuple[Reservation, ...]:
    """A mapping, or a list of mappings, from NAMESPACE/NAME to an address of each family."""
    parts: Any = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(part, Mapping) for part in parts):
        raise ValueError(f"{quoted(value)} is not a mapping; write lines such as team-a/web: 203.0.113.10")
    reservations = []
    for written, addresses in (entry for part in parts for entry in part.items()):
        if not re.fullmatch(f"{NAMESPACE_NAME}/{NAMESPACE_NAME}", service := parsing.text(written).lower()):
            raise ValueError(f"{quoted(written)} is not a Service; write NAMESPACE/NAME, such as team-a/web")
        for entry in entries_of(addresses) or [""]:
            if not (address := parse_address(entry)):
                raise ValueError(f"{quoted(entry)} for {service} is not an address; write one such as 203.0.113.10")
            reservations.append(Reservation(service, address))
    return tuple(sorted(set(reservations), key=lambda reserved: (reserved.service, str(reserved.address))))


def _spell_reservations(reservations: tuple[Reservation, ...]) -> dict[str, list[str]]:
    addresses: dict[str, list[str]] = {}
    for reservation in reservations:
        addresses.setdefault(reservation.service, []).append(str(reservation.address))
    return addresses


POOL_NAME = Form(_name, STRING)
INTERFACE = Form(parsing.name, STRING, str.lower)
INTERFACES = Form(_interfaces, STRINGS)
VHID = Form(_vhid, {"type": "integer", "minimum": 1, "maximum": 255})
COUNT = Form(_count, {"type": "integer", "minimum": 0})
ADDRESSES = Form(_addresses, STRINGS, _spell_addresses)
TARGETS = Form(_targets, STRINGS, _spell_addresses)
SOURCE_RANGES = Form(_source_ranges, STRINGS, _spell_sources)
DENIED = Form(partial(parsing.aliases, most=MOST_DENIED), STRINGS)
PORT_RANGES = Form(_port_ranges, {"type": "array", "items": {"type": ["string", "integer"]}}, _spell_ports)
RESERVATIONS = Form(
    _reservations, {"type": "object", "additionalProperties": {"type": ["string", "array"]}}, _spell_reservations
)
