"""The policy: the settings that decide what is served and how. Policies are compared in one spelling."""

from __future__ import annotations

import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Any, Literal

from ..model.addresses import PROTOCOLS, AddressSet, PortRange
from ..model.errors import listed
from ..model.pool import DnsDomain, Pool, Requirement, Reservation, Selector
from ..model.records import Record
from .pools import POOL_KEYS
from .selectors import read_selectors

Origin = Literal["environment", "file", "chart"]
"""Where a policy comes from, from the lowest rank to the highest."""
ORIGINS: dict[Origin, str] = {
    "environment": "the environment",
    "file": "a settings file, an inventory or a play",
    "chart": "the Helm chart",
}

SHARED_ADDRESS = "vip"
"""The key under which the pools hold what the environment's VIP gives, which no list of pools can say."""

_MOST_ENTRIES = 10


class Policy(Record, kw_only=True):
    """Whatever is added here is recorded in the cluster, so it must say nothing of how either side is reached."""

    pools: tuple[Pool, ...]
    default_class: bool
    renumber: bool
    name: str
    adopt: tuple[str, ...]
    namespaces: tuple[str, ...]
    node_selector: str
    firewall_pass: str
    reflection: str
    hairpin: bool
    dns_domains: tuple[DnsDomain, ...]
    keep_address_in_outage: bool
    outage_seconds: int
    ready_condition: bool
    live_tables: bool
    clear_states: bool
    verify: bool
    health_checks: bool
    health_check_port: int
    ha_sync: bool

    @cached_property
    def pooled(self) -> AddressSet:
        """The addresses of all pools."""
        return AddressSet.of(pool.addresses for pool in self.pools)


POLICY_NAMES = Policy.__struct_fields__


class Difference(Record):
    setting: str
    in_force: str
    given: str

    def __str__(self) -> str:
        return f"{self.setting}: {self.in_force} -> {self.given}"


class Comparison(Record):
    """How a runner's policy stands to the one that is recorded in the cluster."""

    record: Literal["present", "absent", "damaged", "forbidden"]
    origin: Origin | None = None  # the recorded one
    differences: tuple[Difference, ...] = ()
    refusal: str = ""  # why a pass may not use this policy
    to_record: bool = False


def spelled(policy: Policy) -> dict[str, Any]:
    """As in a settings file, without the prefix. Policies that mean the same give the same."""
    return {name: _SPELLINGS.get(name, _plain)(getattr(policy, name)) for name in POLICY_NAMES}


def differences(in_force: Policy, given: Policy) -> tuple[Difference, ...]:
    before, after = spelled(in_force), spelled(given)
    old_pools, new_pools = ({pool.name: pool for pool in policy.pools} for policy in (in_force, given))
    found = []
    if list(old_pools) != list(new_pools):
        found.append(_difference("pools", list(old_pools), list(new_pools)))
    for name in old_pools | new_pools:
        old, new = (_compared_keys(pools.get(name)) for pools in (old_pools, new_pools))
        found += _differing(old, new, prefix=f"pools[{name}].")
    found += _differing(before | {"pools": None}, after | {"pools": None})
    return tuple(found)


def _compared_keys(pool: Pool | None) -> dict[str, Any]:
    """A pool that is missing counts as one with every default, so only the keys that matter are shown."""
    pool = pool or Pool()
    return _pool(pool) | {"name": None, SHARED_ADDRESS: pool.may_exist}


def _differing(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[Difference]:
    for key in {**old, **new}:
        if old.get(key) != new.get(key):
            yield _difference(prefix + key, old.get(key), new.get(key))


def _difference(setting: str, old: Any, new: Any) -> Difference:
    before, after = _entries(old), _entries(new)
    if max(len(before), len(after)) > _MOST_ENTRIES and set(before) != set(after):
        # The entries that differ go first, since the end of a long list is cut off.
        common = set(before) & set(after)
        before, after = (sorted(entries, key=common.__contains__) for entries in (before, after))
    return Difference(setting, listed(before, _MOST_ENTRIES) or "(none)", listed(after, _MOST_ENTRIES) or "(none)")


def _entries(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [{key: entry} for key, entry in value.items()]
    entries = value if isinstance(value, list) else [] if value is None else [value]
    return [entry if isinstance(entry, str) else json.dumps(entry) for entry in entries]


def _plain(value: Any) -> Any:
    if isinstance(value, AddressSet):
        return [_span(AddressSet((span,))) for span in value.spans]
    return list(value) if isinstance(value, tuple) else value


def _span(addresses: AddressSet) -> str:
    network, *more = islice(addresses.networks(), 2)
    return addresses.entries()[0] if more or addresses.size == 1 else str(network)


def _pools(pools: tuple[Pool, ...]) -> Any:
    if pools and pools[0].may_exist:
        return {SHARED_ADDRESS: str(pools[0].addresses)}
    return [_pool(pool) for pool in pools]


def _pool(pool: Pool) -> dict[str, Any]:
    values = {key: _POOL_SPELLINGS.get(key, _plain)(getattr(pool, key)) for key in POOL_KEYS}
    return {key: value for key, value in values.items() if value not in (None, [], {})}


def _ports(ranges: tuple[PortRange, ...]) -> list[str]:
    protocols_of: dict[tuple[int, int], list[str]] = {}
    for protocol in PROTOCOLS:
        for span in _merged((ports.first, ports.last) for ports in ranges if protocol in ports.protocols):
            protocols_of.setdefault(span, []).append(protocol)
    return [
        (str(first) if first == last else f"{first}-{last}") + (f"/{protocols[0]}" if len(protocols) == 1 else "")
        for (first, last), protocols in sorted(protocols_of.items())
    ]


def _merged(spans: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    merged: list[tuple[int, int]] = []
    for first, last in sorted(spans):
        if merged and first <= merged[-1][1] + 1:
            merged[-1] = (merged[-1][0], max(last, merged[-1][1]))
        else:
            merged.append((first, last))
    return merged


def _reservations(reservations: tuple[Reservation, ...]) -> dict[str, list[str]]:
    addresses: dict[str, list[str]] = {}
    for reservation in reservations:
        addresses.setdefault(reservation.service, []).append(str(reservation.address))
    return addresses


def _in_order(selectors: tuple[Selector, ...]) -> list[Selector]:
    def ordered(selector: Selector) -> Selector:
        terms = {Requirement(term.key, tuple(sorted(set(term.values))), term.negated) for term in selector.requirements}
        return Selector(tuple(sorted(terms, key=str)))

    return sorted(set(map(ordered, selectors)), key=str)


def _node_selector(text: str) -> str:
    try:
        return "".join(map(str, _in_order(read_selectors(text))))
    except ValueError:  # The API server refuses it too, and says why.
        return text


def _dns_domains(domains: tuple[DnsDomain, ...]) -> list[Any]:
    return [
        {"name": domain.name, "namespaces": list(domain.namespaces)} if domain.namespaces else domain.name
        for domain in sorted(domains, key=lambda domain: domain.name)
    ]


_SPELLINGS: dict[str, Callable[[Any], Any]] = {
    "pools": _pools,
    "node_selector": _node_selector,
    "dns_domains": _dns_domains,
}
_POOL_SPELLINGS: dict[str, Callable[[Any], Any]] = {
    "interface": str.lower,
    "ports": _ports,
    "reservations": _reservations,
    "service_selector": lambda selectors: [selector.as_fields() for selector in _in_order(selectors)],
}
