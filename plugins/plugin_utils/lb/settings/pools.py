"""Pools, as people type them.

The domains for split DNS, as people type them.
"""

from __future__ import annotations

import json
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import pairwise
from typing import Any

from ..model.addresses import AddressSet, PortRange, parse_address, parse_network
from ..model.errors import quoted
from ..model.ownership import POOL
from ..model.pool import DnsDomain, Pool, Reservation, is_dns_name, normalised
from . import parsing
from .parsing import TOO_DEEP, check_size
from .selectors import read_selectors

MOST_POOLS = 256
MOST_ENTRIES = 4096
_NAMESPACE = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"
_NEVER_AN_ADDRESS = AddressSet.parse(["0.0.0.0/8", "127.0.0.0/8", "224.0.0.0/3", "::/127", "fe80::/10", "ff00::/8"])


def read_pools(value: object) -> tuple[Pool, ...]:
    entries = _entries(value)
    if len(entries) > MOST_POOLS:
        raise ValueError(f"{len(entries)} pools are more than the limit of {MOST_POOLS}; merge some")
    pools = tuple(map(_pool, entries))
    for one, other in _clashing(pools):
        both = f'pools "{one.name}" and "{other.name}"'
        if one.name == other.name:
            raise ValueError(f'two pools are named "{one.name}"; give each its own name')
        if common := one.addresses & other.addresses:
            raise ValueError(f"{both} overlap in {common}; keep each address in one pool")
        raise ValueError(f"{both} are both the address of {one.interface}; merge them")
    _check_reservations(pools)
    return pools


def _clashing(pools: tuple[Pool, ...]) -> Iterator[tuple[Pool, Pool]]:
    """Pairs with one name, one interface's own address, or an address in common. Sorting spares trying each pair."""
    first_with: dict[tuple[str, str], Pool] = {}
    for pool in pools:
        for key in [
            ("name", pool.name),
            *([("interface", pool.interface.lower())] if pool.mode == "interface" else []),
        ]:
            if key in first_with:
                yield first_with[key], pool
            first_with[key] = pool
    spans = sorted((span, position) for position, pool in enumerate(pools) for span in pool.addresses.spans)
    for ((_, last), one), ((first, _), other) in pairwise(spans):
        if first <= last:
            yield pools[min(one, other)], pools[max(one, other)]


def single_address_pool(value: object) -> tuple[Pool, ...]:
    addresses = _addresses(value)
    if addresses.size != 1:
        raise ValueError(f"{quoted(value)} is not one address; use VIP_POOL for several")
    return (Pool(addresses=addresses, shared=True, may_exist=True),)


def read_namespaces(value: object) -> tuple[str, ...]:
    names = sorted({word.lower() for word in parsing.words(value)})
    for name in names:
        if not re.fullmatch(_NAMESPACE, name):
            raise ValueError(f"{quoted(name)} is not a namespace's name; list whole names, or none for all")
    return tuple(names)


def _entries(value: object) -> list[Mapping[Any, Any]]:
    """Besides a list of pools: the same as JSON, one pool, pools by name, or bare addresses."""
    if isinstance(value, str) and "{" in value:
        try:
            value = json.loads(value)
        except ValueError:
            raise ValueError(f"{quoted(value)} is neither addresses nor JSON; write a list of pools") from None
        except RecursionError:
            raise ValueError(TOO_DEEP) from None
        check_size(value)
    if isinstance(value, Mapping):
        by_name = all(isinstance(entry, Mapping) for entry in value.values())
        return [{"name": name, **entry} for name, entry in value.items()] if by_name else [value]
    if isinstance(value, list | tuple) and any(isinstance(entry, Mapping) for entry in value):
        for entry in value:
            if not isinstance(entry, Mapping | None):
                raise ValueError(f"{quoted(entry)} is not a pool; put it under a pool's addresses")
        return [entry for entry in value if entry is not None]
    return [{"addresses": value}]


def _pool(entry: Mapping[Any, Any]) -> Pool:
    given = {str(key).strip().lower().replace("-", "_"): value for key, value in entry.items()}
    where = f"pool {quoted(given.get('name') or 'default')}"
    values = {}
    for key, value in given.items():
        if key not in POOL_KEYS:
            raise ValueError(f"{where}: unknown key {quoted(key)}; {parsing.suggestion(key, POOL_KEYS)}")
        try:
            if value not in (None, ""):
                values[key] = POOL_KEYS[key](value)
        except ValueError as error:
            raise ValueError(f"{where}: {error}" if key == "addresses" else f"{where}: {key} {error}") from None
    if values.get("mode") != "interface":
        if not values.get("addresses"):
            raise ValueError(f"{where} has no addresses; list some, such as 203.0.113.10-203.0.113.20")
        return Pool(**values)
    if values.get("addresses"):
        raise ValueError(f"{where} uses its interface's own address; remove its addresses, or change its mode")
    if not values.get("ports"):
        raise ValueError(f"{where} uses the firewall's own address; list the ports that Services may take there")
    if values.get("auto_assign") or not values.get("shared", True):
        raise ValueError(f"{where} is always shared and never assigned unasked; remove auto_assign and shared")
    return Pool(**{**values, "shared": True, "auto_assign": False})


def _name(value: object) -> str:
    name = parsing.name(value).lower()
    if not re.fullmatch(POOL, name):
        raise ValueError(f"{quoted(value)} cannot be used; write up to 63 letters, digits, dots, - and _")
    return name


def _listed(value: object) -> tuple[str, ...]:
    entries = parsing.words(value)
    if len(entries) > MOST_ENTRIES:
        raise ValueError(f"{len(entries)} entries are more than the limit of {MOST_ENTRIES}; use ranges")
    return entries


def _addresses(value: object) -> AddressSet:
    addresses = AddressSet.of(map(_span, _listed(value)))
    if unusable := addresses & _NEVER_AN_ADDRESS:
        raise ValueError(f"{unusable} cannot be a Service's address; list only unicast addresses")
    return addresses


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


def read_port_range(entry: str) -> PortRange:
    match = re.fullmatch(r"(\d{1,5})(?:[-:](\d{1,5}))?(?:/(tcp|udp|tcp/udp))?", entry.lower())
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]) <= 65535:
        raise ValueError(f"{quoted(entry)} is not a port or a range of ports; write 80, 53/udp or 27000-27020/udp")
    return PortRange(int(match[1]), int(match[2] or match[1]), tuple((match[3] or "tcp/udp").split("/")))


def namespace_patterns(value: object) -> tuple[str, ...]:
    patterns = sorted({word.lower() for word in _listed(value)})
    for pattern in patterns:
        if not re.fullmatch(_NAMESPACE, re.sub(r"[*?]", "x", pattern)):
            raise ValueError(f"{quoted(pattern)} is not a namespace's name or a pattern; write team-a or team-a-*")
    return tuple(patterns)


def _count(value: object) -> int:
    if not (match := re.fullmatch(r"([0-9]{1,9})(\.0+)?", parsing.text(value))):
        raise ValueError(f"{quoted(value)} is not a number of addresses; write one such as 4")
    return int(match[1])


def _source_range(entry: str) -> AddressSet:
    # Unlike in a pool's addresses, host bits are dropped, as Kubernetes does in a Service's ranges.
    return AddressSet.of([network]) if (network := parse_network(entry)) else _span(entry)


def _targets(value: object) -> AddressSet:
    return AddressSet.of(map(_span, _listed(value))) - _NEVER_AN_ADDRESS


def _reservations(value: object) -> tuple[Reservation, ...]:
    """A mapping, or a list of mappings, from NAMESPACE/NAME to an address of each family."""
    parts: Any = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(part, Mapping) for part in parts):
        raise ValueError(f"{quoted(value)} is not a mapping; write lines such as team-a/web: 203.0.113.10")
    reservations = []
    for written, addresses in (entry for part in parts for entry in part.items()):
        if not re.fullmatch(f"{_NAMESPACE}/{_NAMESPACE}", service := parsing.text(written).lower()):
            raise ValueError(f"{quoted(written)} is not a Service; write NAMESPACE/NAME, such as team-a/web")
        for entry in _listed(addresses) or [""]:
            if not (address := parse_address(entry)):
                raise ValueError(f"{quoted(entry)} for {service} is not an address; write one such as 203.0.113.10")
            reservations.append(Reservation(service, address))
    return tuple(sorted(set(reservations), key=lambda each: (each.service, str(each.address))))


def _check_reservations(pools: tuple[Pool, ...]) -> None:
    seen = set()
    for pool, each in [(one, reservation) for one in pools for reservation in one.reservations]:
        what, namespace = (
            f'pool "{pool.name}" reserves {each.address} for {each.service}',
            each.service.partition("/")[0],
        )
        if each.address not in pool.addresses:
            raise ValueError(f"{what}, but does not hold it; add it to the pool's addresses, or reserve another")
        if not pool.admits(namespace):
            raise ValueError(f"{what}, but is closed to that namespace; add {namespace} to the pool's namespaces")
        if (each.service, each.address.version) in seen:
            raise ValueError(f"{what}, which has another IPv{each.address.version} reservation; keep one")
        seen.add((each.service, each.address.version))


POOL_KEYS: dict[str, Callable[[object], Any]] = {
    "name": _name,
    "addresses": _addresses,
    "interface": parsing.name,
    "mode": lambda value: parsing.choice(value, ("alias", "existing", "interface")),
    "auto_assign": parsing.flag,
    "shared": parsing.flag,
    "share_across_namespaces": parsing.flag,
    "service_selector": read_selectors,
    "namespaces": namespace_patterns,
    "ports": lambda value: tuple(map(read_port_range, _listed(value))),
    "max_per_namespace": _count,
    "source_ranges": lambda value: AddressSet.of(map(_source_range, _listed(value))),
    "reservations": _reservations,
    "log": parsing.flag,
    "publish": parsing.flag,
    "publish_targets": _targets,
}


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
        yield from (DnsDomain(_dns_domain_name(word)) for word in parsing.words(entry))
        return
    given = {str(key).strip().lower(): value for key, value in entry.items()}
    if unknown := sorted(given.keys() - _KEYS):
        raise ValueError(f"unknown key {quoted(unknown[0])}; {parsing.suggestion(unknown[0], _KEYS)}")
    yield DnsDomain(
        _dns_domain_name(parsing.name(given.get("name"))), namespace_patterns(given.get("namespaces") or ())
    )


def _dns_domain_name(typed: str) -> str:
    if not is_dns_name(name := normalised(typed).removeprefix("*.").removeprefix(".")):
        raise ValueError(f"{quoted(typed)} is not a domain; write one such as home.example")
    return name
