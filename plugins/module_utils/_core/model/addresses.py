"""Addresses, and sets of them that are never expanded."""

from __future__ import annotations

import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from ..messages import listed

Address = IPv4Address | IPv6Address
Network = IPv4Network | IPv6Network


@dataclass(frozen=True)
class InterfaceAddress:
    """An interface's own address of one family, whatever it is today."""

    interface: str
    version: int

    def __str__(self) -> str:
        return f"{self.interface}/IPv{self.version}"


Frontend = Address | InterfaceAddress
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
    return tuple(sorted(set(networks), key=lambda each: (each.version, int(each.network_address), each.prefixlen)))


def parse_frontend(text: str) -> Frontend | None:
    if match := re.fullmatch(r"(\w+)/IPv([46])", text):
        return InterfaceAddress(match[1], int(match[2]))
    return parse_address(text)


# Both families lie on one number line, with a gap between them so that no span joins the two.
_IPV6_START = 1 << 33


def _number(address: Address) -> int:
    return int(address) + (_IPV6_START if address.version == 6 else 0)


def _address(number: int) -> Address:
    return IPv4Address(number) if number < _IPV6_START else IPv6Address(number - _IPV6_START)


@dataclass(frozen=True)
class AddressSet:
    """Any number of addresses, as sorted spans that do not touch. A /64 costs what a /28 does."""

    _spans: tuple[tuple[int, int], ...] = ()

    @classmethod
    def between(cls, first: Address, last: Address) -> AddressSet:
        return cls(((_number(first), _number(last)),))

    @classmethod
    def of(cls, members: Iterable[Address | Network | AddressSet]) -> AddressSet:
        spans: list[tuple[int, int]] = []
        for member in members:
            if isinstance(member, AddressSet):
                spans += member._spans
            elif isinstance(member, IPv4Address | IPv6Address):
                spans.append((_number(member), _number(member)))
            else:
                spans.append((_number(member.network_address), _number(member.broadcast_address)))
        merged: list[tuple[int, int]] = []
        for first, last in sorted(spans):
            if merged and first <= merged[-1][1] + 1:
                merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
            else:
                merged.append((first, last))
        return cls(tuple(merged))

    @classmethod
    def parse(cls, entries: Iterable[str]) -> AddressSet:
        """Read addresses, networks and `first-last` ranges, passing over anything else (a host name, say)."""
        members: list[Network | AddressSet] = []
        for entry in entries:
            first, _, last = (parse_address(part) for part in entry.partition("-"))
            if first and last and _number(first) <= _number(last) and first.version == last.version:
                members.append(cls.between(first, last))
            elif network := parse_network(entry):
                members.append(network)
        return cls.of(members)

    def entries(self) -> list[str]:
        return [f"{_address(a)}" if a == b else f"{_address(a)}-{_address(b)}" for a, b in self._spans]

    @property
    def size(self) -> int:
        return sum(last - first + 1 for first, last in self._spans)

    def family(self, version: int) -> AddressSet:
        return AddressSet(tuple(span for span in self._spans if (span[0] >= _IPV6_START) == (version == 6)))

    def ascending(self, start: Address | None = None) -> Iterator[Address]:
        lowest = _number(start) if start else 0
        for first, last in self._spans[self._first_reaching(lowest) :]:
            yield from map(_address, range(max(first, lowest), last + 1))

    def _first_reaching(self, number: int) -> int:
        return bisect_left(self._spans, number, key=lambda span: span[1])

    def __contains__(self, address: Address) -> bool:
        number = _number(address)
        index = self._first_reaching(number)
        return index < len(self._spans) and self._spans[index][0] <= number

    def __sub__(self, other: AddressSet) -> AddressSet:
        left = []
        for first, last in self._spans:
            index = other._first_reaching(first)
            while index < len(other._spans) and other._spans[index][0] <= last:
                cut_first, cut_last = other._spans[index]
                if cut_first > first:
                    left.append((first, cut_first - 1))
                first, index = cut_last + 1, index + 1
            if first <= last:
                left.append((first, last))
        return AddressSet(tuple(left))

    def __and__(self, other: AddressSet) -> AddressSet:
        return self - (self - other)

    def __bool__(self) -> bool:
        return bool(self._spans)

    def __str__(self) -> str:
        return listed(self.entries(), most=5)


EVERYWHERE = AddressSet.parse(["0.0.0.0/0", "::/0"])
