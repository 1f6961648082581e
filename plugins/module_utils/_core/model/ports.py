"""Ports, and ranges of them."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

PROTOCOLS = ("tcp", "udp")


@dataclass(frozen=True, order=True)
class Port:
    number: int
    protocol: str

    def __str__(self) -> str:
        return f"{self.number}/{self.protocol}"


@dataclass(frozen=True)
class PortRange:
    first: int = 1
    last: int = 65535
    protocols: tuple[str, ...] = PROTOCOLS

    def __contains__(self, port: Port) -> bool:
        return port.protocol in self.protocols and self.first <= port.number <= self.last


def covered(port: Port, ranges: Iterable[PortRange]) -> bool:
    return any(port in each for each in ranges)
