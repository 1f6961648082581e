"""Addresses and ports, and sets of them that are never expanded."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from ipaddress import (
    IPv4Address,
    IPv4Network,
    IPv6Address,
    IPv6Network,
    ip_address,
    ip_network,
    summarize_address_range,
)
from operator import attrgetter, itemgetter
from typing import Generic, TypeVar

from .errors import listed
from .records import Address, Record

Network = IPv4Network | IPv6Network


class InterfaceAddress(Record):
    """An interface's own address of one family, whatever it is today."""

    interface: str
    version: int

    def __str__(self) -> str:
        return f"{self.interface}/IPv{self.version}"


Destination = Address | InterfaceAddress
"""Where clients reach a Service, in one family."""


@lru_cache(maxsize=8192)
def parse_address(text: str) -> Address | None:
    try:
        address = ip_address(text.strip())
    except ValueError:
        return None
    return None if isinstance(address, IPv6Address) and (address.scope_id or address.ipv4_mapped) else address


@lru_cache(maxsize=8192)
def parse_network(text: str) -> Network | None:
    """Host bits are dropped, and a bare address is a network of one."""
    if parse_address(text.partition("/")[0]) is None:
        return None
    try:
        return ip_network(text.strip(), strict=False)
    except ValueError:
        return None


def network_of_one(address: Address) -> Network:
    # By number: given the address itself, `ipaddress` would print it and parse that.
    return IPv4Network(int(address)) if address.version == 4 else IPv6Network(int(address))


def in_order(networks: Iterable[Network]) -> tuple[Network, ...]:
    return tuple(sorted(set(networks), key=lambda network: (number_of(network.network_address), network.prefixlen)))


@lru_cache(maxsize=8192)
def parse_destination(text: str) -> Destination | None:
    if match := re.fullmatch(r"(\w+)/IPv([46])", text):
        return InterfaceAddress(match[1], int(match[2]))
    return parse_address(text)


# Both families lie on one number line, with a gap between them so that no span joins the two.
_IPV6_START = 1 << 33


def number_of(address: Address) -> int:
    return int(address) + (_IPV6_START if isinstance(address, IPv6Address) else 0)


def _address(number: int) -> Address:
    return IPv4Address(number) if number < _IPV6_START else IPv6Address(number - _IPV6_START)


def _span(entry: str) -> tuple[int, int] | None:
    if "/" in entry:
        network = parse_network(entry)
        return (number_of(network.network_address), number_of(network.broadcast_address)) if network else None
    start, _, end = entry.partition("-")
    first, last = parse_address(start), parse_address(end or start)
    if not first or not last or first.version != last.version or int(last) < int(first):
        return None
    return number_of(first), number_of(last)


def merged_spans(spans: Iterable[tuple[int, int]]) -> tuple[tuple[int, int], ...]:
    """In order, with those that touch or overlap joined."""
    merged: list[tuple[int, int]] = []
    for first, last in sorted(spans):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    return tuple(merged)


class AddressSet(Record):
    """Any number of addresses, as sorted spans that do not touch. A /64 costs what a /28 does."""

    spans: tuple[tuple[int, int], ...] = ()

    @classmethod
    def between(cls, first: Address, last: Address) -> AddressSet:
        return cls(((number_of(first), number_of(last)),))

    @classmethod
    def of(cls, members: Iterable[Address | Network | AddressSet]) -> AddressSet:
        spans: list[tuple[int, int]] = []
        for member in members:
            if isinstance(member, AddressSet):
                spans += member.spans
            elif isinstance(member, IPv4Address | IPv6Address):
                spans.append((number_of(member), number_of(member)))
            else:
                spans.append((number_of(member.network_address), number_of(member.broadcast_address)))
        return cls(merged_spans(spans))

    @classmethod
    def parse(cls, entries: Iterable[str]) -> AddressSet:
        """Read addresses, networks and `first-last` ranges, passing over anything else (a host name, say)."""
        return cls(merged_spans(filter(None, map(_span, entries))))

    def entries(self) -> list[str]:
        return [f"{_address(a)}" if a == b else f"{_address(a)}-{_address(b)}" for a, b in self.spans]

    @cached_property
    def size(self) -> int:
        return sum(last - first + 1 for first, last in self.spans)

    def family(self, version: int) -> AddressSet:
        return self._families[version == 6]

    @cached_property
    def _families(self) -> tuple[AddressSet, AddressSet]:
        border = self._first_reaching(_IPV6_START)
        return AddressSet(self.spans[:border]), AddressSet(self.spans[border:])

    def networks(self) -> Iterator[Network]:
        for first, last in self.spans:
            yield from summarize_address_range(_address(first), _address(last))

    def meets(self, other: AddressSet) -> bool:
        few, many = sorted((self, other), key=lambda addresses: len(addresses.spans))
        reached = ((many._first_reaching(first), last) for first, last in few.spans)
        return any(index < len(many.spans) and many.spans[index][0] <= last for index, last in reached)

    def ascending(self, start: Address | None = None) -> Iterator[Address]:
        lowest = number_of(start) if start else 0
        for index in range(self._first_reaching(lowest), len(self.spans)):
            first, last = self.spans[index]
            yield from map(_address, range(max(first, lowest), last + 1))

    def _first_reaching(self, number: int) -> int:
        return bisect_left(self.spans, number, key=itemgetter(1))

    def __contains__(self, address: Address) -> bool:
        number = number_of(address)
        index = self._first_reaching(number)
        return index < len(self.spans) and self.spans[index][0] <= number

    def __sub__(self, other: AddressSet) -> AddressSet:
        left = []
        for first, last in self.spans:
            index = other._first_reaching(first)
            while index < len(other.spans) and other.spans[index][0] <= last:
                cut_first, cut_last = other.spans[index]
                if cut_first > first:
                    left.append((first, cut_first - 1))
                first, index = cut_last + 1, index + 1
            if first <= last:
                left.append((first, last))
        return AddressSet(tuple(left))

    def __and__(self, other: AddressSet) -> AddressSet:
        return self - (self - other)

    def __hash__(self) -> int:
        # An alias can have fifty thousand spans, and be named by many rules.
        return hash((len(self.spans), self.spans[:2], self.spans[-2:]))

    def __bool__(self) -> bool:
        return bool(self.spans)

    def __str__(self) -> str:
        return listed(self.entries(), most=5)


EVERYWHERE = AddressSet.parse(["0.0.0.0/0", "::/0"])


T = TypeVar("T")


class AddressMap(Generic[T]):
    """Finds which of many address sets hold an address, in time that does not grow with their number."""

    def __init__(self, entries: Iterable[tuple[AddressSet, T]]) -> None:
        # Many entries may have one large set, as rules that name the same alias do.
        by_set: dict[AddressSet, list[tuple[int, T]]] = defaultdict(list)
        for position, (addresses, value) in enumerate(entries):
            by_set[addresses].append((position, value))
        self.addresses, self._groups = AddressSet.of(by_set), list(by_set.values())
        toggled: dict[int, set[int]] = defaultdict(set)
        for group, addresses in enumerate(by_set):
            for first, last in addresses.spans:
                toggled[first].add(group)
                toggled[last + 1].add(group)
        self._edges = sorted(toggled)
        self._inside: list[frozenset[int]] = [frozenset()]
        for edge in self._edges:
            self._inside.append(self._inside[-1] ^ toggled[edge])

    def __getitem__(self, address: Address) -> list[T]:
        """In the order in which they were given."""
        if not self._edges or not (groups := self._inside[bisect_right(self._edges, number_of(address))]):
            return []
        return [value for _, value in sorted([entry for group in groups for entry in self._groups[group]])]


PROTOCOLS = ("tcp", "udp")


class Port(Record, order=True):
    """One port, or consecutive ones that go together."""

    number: int
    protocol: str
    last: int = 0  # only for several

    @classmethod
    def between(cls, first: int, last: int, protocol: str) -> Port:
        return cls(first, protocol, last if last > first else 0)

    @classmethod
    def parse(cls, numbers: str, protocol: str) -> Port:
        """From `80` or `80-89`. Anything else is port 0."""
        match = re.fullmatch(r"([0-9]{1,5})(?:-([0-9]{1,5}))?", numbers)
        return cls.between(int(match[1]), int(match[2] or 0), protocol) if match else cls(0, protocol)

    @property
    def end(self) -> int:
        return self.last or self.number

    @property
    def numbers(self) -> str:
        return f"{self.number}-{self.last}" if self.last else str(self.number)

    def blocks(self, size: int) -> range:
        """The numbers of the blocks of so many ports that it touches, for an index."""
        return range(self.number // size, self.end // size + 1)

    def covers(self, other: Port) -> bool:
        return self.protocol == other.protocol and self.number <= other.number and other.end <= self.end

    def shared_with(self, other: Port) -> Port | None:
        first, last = max(self.number, other.number), min(self.end, other.end)
        return Port.between(first, last, self.protocol) if first <= last and self.protocol == other.protocol else None

    def __str__(self) -> str:
        return f"{self.numbers}/{self.protocol}"


class Ports(frozenset[Port]):
    """It contains each port that its members cover, whether those are single or ranges."""

    def __contains__(self, port: object) -> bool:
        if super().__contains__(port) or not isinstance(port, Port):
            return isinstance(port, Port)
        index = bisect_right(self.joined, (port.protocol, port.number), key=attrgetter("protocol", "number"))
        return bool(index) and self.joined[index - 1].covers(port)

    @cached_property
    def joined(self) -> list[Port]:
        """As few ranges as possible."""
        return [
            Port.between(first, last, protocol)
            for protocol in sorted({port.protocol for port in self})
            for first, last in merged_spans((port.number, port.end) for port in self if port.protocol == protocol)
        ]


class PortRange(Record):
    first: int = 1
    last: int = 65535
    protocols: tuple[str, ...] = PROTOCOLS

    def __contains__(self, port: Port) -> bool:
        """For several ports, whether it has any of them."""
        return port.protocol in self.protocols and self.first <= port.end and port.number <= self.last

    def as_ports(self) -> Iterator[Port]:
        return (Port.between(self.first, self.last, protocol) for protocol in self.protocols)


def covered(port: Port, ranges: Iterable[PortRange]) -> bool:
    return any(port in ports for ports in ranges)
