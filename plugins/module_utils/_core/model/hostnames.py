"""Host names, and the domains under which Services may have them."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .pool import admits

WILDCARD = "*."
_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
_LONGEST = 253


@dataclass(frozen=True)
class DnsDomain:
    name: str
    namespaces: tuple[str, ...] = ()

    def admits(self, namespace: str) -> bool:
        return admits(self.namespaces, namespace)


def normalised(typed: str) -> str:
    return typed.lower().removesuffix(".")


def is_dns_name(name: str) -> bool:
    """An address is none: its last label is all digits."""
    return len(name) <= _LONGEST and bool(re.fullmatch(rf"(?:{_LABEL}\.)*(?![0-9]+\Z){_LABEL}", name))


def zones_of(name: str) -> list[str]:
    """The name and each domain above it, the longest first. `*.a.example` answers for `a.example` too."""
    labels = name.removeprefix(WILDCARD).split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]
