"""The domains for split DNS, as people type them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator, Mapping

from ..messages import quoted
from ..model.hostnames import DnsDomain, is_dns_name, normalised
from . import parsing
from .pools import namespace_patterns

_KEYS = ("name", "namespaces")


def read_dns_domains(value: object) -> tuple[DnsDomain, ...]:
    if value is False:
        return ()
    entries = value if isinstance(value, list | tuple) else [value]
    domains = dict.fromkeys(domain for entry in entries for domain in _domains(entry))
    for name, count in Counter(each.name for each in domains).items():
        if count > 1:
            raise ValueError(f"{quoted(name)} is listed twice; list it once, with all its namespaces")
    return tuple(domains)


def _domains(entry: object) -> Iterator[DnsDomain]:
    if not isinstance(entry, Mapping):
        yield from (DnsDomain(_name(word)) for word in parsing.words(entry))
        return
    given = {str(key).strip().lower(): value for key, value in entry.items()}
    if unknown := sorted(given.keys() - _KEYS):
        raise ValueError(f"unknown key {quoted(unknown[0])}; {parsing.suggestion(unknown[0], _KEYS)}")
    yield DnsDomain(_name(parsing.name(given.get("name"))), namespace_patterns(given.get("namespaces") or ()))


def _name(typed: str) -> str:
    if not is_dns_name(name := normalised(typed).removeprefix("*.").removeprefix(".")):
        raise ValueError(f"{quoted(typed)} is not a domain; write one such as home.example")
    return name
