"""Host names, and the domains under which Services may have them."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from ..model import parsing
from ..model.errors import quoted
from ..model.records import Record
from .forms import STRING, Form
from .namespaces import NAMESPACE_PATTERNS, admits

WILDCARD = "*."
_LABEL = r"[a-z0-9](?:[-a-z0-9]{0,61}[a-z0-9])?"
_LONGEST = 253
_KEYS = {"name": STRING, "namespaces": NAMESPACE_PATTERNS.schema}


class DnsDomain(Record):
    name: str
    namespaces: tuple[str, ...] = ()

    def admits(self, namespace: str) -> bool:
        return admits(self.namespaces, namespace)


def normalised(typed: str) -> str:
    return typed.lower().removesuffix(".")


def is_dns_name(name: str) -> bool:
    """A name whose last label is all digits is refused, so an IP address is no name."""
    return len(name) <= _LONGEST and bool(re.fullmatch(rf"(?:{_LABEL}\.)*(?![0-9]+\Z){_LABEL}", name))


def zones_of(name: str) -> list[str]:
    """The name and each domain above it, the longest first. `*.a.example` answers for `a.example` too."""
    labels = name.removeprefix(WILDCARD).split(".")
    return [".".join(labels[start:]) for start in range(len(labels))]


def _read_domains(value: object) -> tuple[DnsDomain, ...]:
    if not value:
        return ()
    entries = value if isinstance(value, list | tuple) else [value]
    domains = dict.fromkeys(domain for entry in entries for domain in _domains(entry))
    for name, count in Counter(domain.name for domain in domains).items():
        if count > 1:
            raise ValueError(f"{quoted(name)} is listed twice; list it once, with all its namespaces")
    return tuple(domains)


def _domains(entry: object) -> Iterator[DnsDomain]:
    if not isinstance(entry, Mapping):
        yield from (DnsDomain(_dns_domain_name(word)) for word in parsing.words(entry))
        return
    given = {str(key).strip().lower(): value for key, value in entry.items()}
    if unknown := sorted(given.keys() - _KEYS):
        raise ValueError(f"unknown key {quoted(unknown[0])}; {parsing.suggestion(unknown[0], _KEYS)}")
    name = _dns_domain_name(parsing.name(given.get("name")))
    yield DnsDomain(name, NAMESPACE_PATTERNS.read(given.get("namespaces") or ()))


def _dns_domain_name(typed: str) -> str:
    if not is_dns_name(name := normalised(typed).removeprefix("*.").removeprefix(".")):
        raise ValueError(f"{quoted(typed)} is not a domain; write one such as home.example")
    return name


def _spell_domains(domains: tuple[DnsDomain, ...]) -> list[Any]:
    return [
        {"name": domain.name, "namespaces": list(domain.namespaces)} if domain.namespaces else domain.name
        for domain in sorted(domains, key=lambda domain: domain.name)
    ]


_ENTRY = {"type": ["string", "object"], "additionalProperties": False, "required": ["name"], "properties": _KEYS}
DNS_DOMAINS = Form(_read_domains, {"type": "array", "items": _ENTRY}, _spell_domains)
