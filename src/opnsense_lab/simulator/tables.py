"""The way from a saved alias to its table in pf: first a definition, then a file of members, and last the table."""

from __future__ import annotations

import ipaddress
from collections.abc import Callable, Container, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from opnsense_lab.simulator import syntax
from opnsense_lab.simulator.configuration import Row, Table, copy_table

# The seconds after which a refresh resolves an alias anew, and so reloads every table that nests it.
_LIFETIMES = {"host": 300, "mac": 30, "geoip": 86400, "asn": 86400}


@dataclass(frozen=True)
class _Resolved:
    entries: frozenset[str]
    at: float


@dataclass(frozen=True)
class _File:
    members: frozenset[str]
    written: datetime


class Tables:
    """`live` has the members of pf's tables by name, as pf spells them.

    `loaded` has each alias as the last refresh found it. It lacks those whose table was never filled.
    """

    def __init__(self, dynamic_hosts: Callable[[str, list[str]], list[str]]) -> None:
        self.live: dict[str, set[str]] = {}
        self.lists: dict[str, frozenset[str]] = {}  # what the download of an alias yields, as pf spells it
        self._dynamic_hosts = dynamic_hosts
        self._port_aliases: set[str] = set()
        self._resolved: dict[str, _Resolved] = {}
        self._declared: set[str] = set()
        self._definitions: Table = {}
        self._files: dict[str, _File] = {}

    def declare(self, saved: Table, loaded: Table) -> None:
        """Do a filter reload's part: port aliases go into the rule set, and each other one has a table, maybe empty."""
        for uuid in _of_ports(loaded):
            del loaded[uuid]
        loaded.update(copy_table(_of_ports(saved)))
        self._declared.update(_by_name(saved))

    def define(self, saved: Table) -> None:
        """A refresh reads these definitions, never the saved aliases."""
        self._definitions = {uuid: dict(alias) for uuid, alias in saved.items() if alias["type"] != "port"}
        self._port_aliases = {alias["name"] for alias in _of_ports(saved).values()}

    def refresh(self, loaded: Table, unloadable: Container[str], now: float, *, quick: bool = False) -> list[str]:
        """Load the tables that are due and can be loaded, forget deleted aliases, and return the errors.

        A table is due when its alias, or one nested in it, has changed or expired. Otherwise only its size is looked
        at: a full refresh mends any other size, and a quick one only an empty table.
        """
        defined, held = _by_name(self._definitions), _by_name(loaded)
        renewed = {name for name, alias in defined.items() if self._resolve(alias, now)}
        errors, kept = [], _of_ports(loaded)
        for uuid, alias in self._definitions.items():
            name = alias["name"]
            # The file comes first, so it is new even if pf then refuses it.
            members = self._write_file(name, defined, now)
            if name not in unloadable or not members:
                kept[uuid] = dict(alias)
                size = len(self.live.get(name, ()))
                if not renewed.isdisjoint(_nested(name, defined)) or (not size if quick else size != len(members)):
                    self._load(alias, members)
                continue
            sizes = f"current_size: {len(self.live.get(name, ()))}, new_size: {len(members)}"
            errors.append(f"Error loading alias [{name}]: Cannot allocate memory. {{{sizes}}}")
            if name in held:
                kept[uuid] = held[name]
        for name in self._files.keys() - defined.keys():
            self._forget(name)
        self._declared.update(defined)
        loaded.clear()
        loaded.update(kept)
        return errors

    def put(self, uuid: str, alias: Row, unloadable: Container[str], now: float) -> None:
        """Define one alias, and load it and those that nest it. The others stay as they are."""
        if alias["type"] == "port":
            self._port_aliases.add(alias["name"])
            return
        self._port_aliases.discard(alias["name"])
        self._definitions[uuid] = dict(alias)
        self._declared.add(alias["name"])
        self._resolve(alias, now)
        defined = _by_name(self._definitions)
        for name, each in defined.items():
            if alias["name"] in _nested(name, defined):
                members = self._write_file(name, defined, now)
                if name not in unloadable:
                    self._load(each, members)

    def drop(self, uuid: str) -> None:
        if alias := self._definitions.pop(uuid, None):
            self._forget(alias["name"])

    def matches(self, name: str, address: str) -> bool:
        """The narrowest entry that holds the address decides."""
        members = self.live.get(name, ())
        for network in _networks_around(address):
            if f"!{network}" in members:
                return False
            if network in members:
                return True
        return False

    def resolved(self, name: str, saved: Table) -> set[str]:
        return self._spelt(self._members(name, _by_name(saved)))

    def contents(self) -> dict[str, frozenset[str]]:
        """The members of each table that has any."""
        return {name: frozenset(members) for name, members in self.live.items() if members}

    def statistics(self) -> dict[str, Row]:
        """By name. They describe the file more than the table: the count is the larger of the two."""
        statistics = {}
        for name in self._declared:
            file = self._files.get(name)
            count = max(len(self.live.get(name, ())), len(file.members) if file else 0)
            statistics[name] = {"current_items": str(count), "last_updated": file.written.isoformat() if file else ""}
        return statistics

    def _resolve(self, alias: Row, now: float) -> bool:
        """Resolve the alias if it has changed or expired, and say whether it had."""
        name, entries = alias["name"], frozenset(self._entries(alias))
        lifetime = float(alias["updatefreq"]) * 86400 if alias["updatefreq"] else _LIFETIMES.get(alias["type"])
        last = self._resolved.get(name)
        if last and last.entries == entries and not (lifetime and now - last.at > lifetime):
            return False
        self._resolved[name] = _Resolved(entries, now)
        return True

    def _entries(self, alias: Row) -> Iterable[str]:
        if alias["type"] == "external":
            return self.live.get(alias["name"], ())
        if alias["type"] == "dynipv6host":
            return self._dynamic_hosts(alias["interface"], list(filter(syntax.is_address, _content(alias))))
        return self.lists[alias["name"]] if self._is_listed(alias) else _content(alias)

    def _is_listed(self, alias: Row) -> bool:
        return alias["name"] in self.lists and alias["enabled"] == "1"

    def _members(self, name: str, aliases: dict[str, Row]) -> frozenset[str]:
        """Members are told apart as text, so another spelling counts again, and so does a network within a network.

        Nothing is looked up here: a host name, or a URL or a country that `lists` lacks, stands for one member.
        """
        nested = _nested(name, aliases)
        listed = {each for each in nested if self._is_listed(aliases[each])}
        entries = (entry for each in nested - listed for entry in self._entries(aliases[each]))
        plain = (entry for entry in entries if entry not in aliases and entry not in self._port_aliases)
        members = frozenset(member for entry in plain for member in _expanded(entry))
        return members.union(*(self.lists[each] for each in listed))

    def _spelt(self, members: frozenset[str]) -> set[str]:
        """A list may be long, and is spelt rightly already."""
        written = members.difference(*self.lists.values())
        return set(map(as_pf_spells, written)).union(members - written)

    def _load(self, alias: Row, members: frozenset[str]) -> None:
        if alias["type"] != "external":
            self.live[alias["name"]] = self._spelt(members)

    def _write_file(self, name: str, defined: dict[str, Row], now: float) -> frozenset[str]:
        members, old = self._members(name, defined), self._files.get(name)
        if defined[name]["type"] != "external" and (old is None or old.members != members):
            written = datetime.fromtimestamp(now, UTC).replace(tzinfo=None)
            if old and timedelta(0) <= old.written - written < timedelta(milliseconds=1):
                # A test's clock may stand still. A real one never shows the same time for two refreshes.
                written = old.written + timedelta(microseconds=1)
            self._files[name] = _File(members, written)
        return members

    def _forget(self, name: str) -> None:
        """Its table stays in pf, members and all, until the next boot."""
        self._files.pop(name, None)
        self._resolved.pop(name, None)
        self._declared.discard(name)


@lru_cache(maxsize=4096)
def as_pf_spells(entry: str) -> str:
    """Compressed, and without a prefix length if it is one address."""
    if entry.startswith("!"):
        return "!" + as_pf_spells(entry[1:])
    try:
        network = ipaddress.ip_network(entry, strict=False)
    except ValueError:
        return entry
    return str(network.network_address if network.num_addresses == 1 else network)


@lru_cache(maxsize=1024)
def _networks_around(address: str) -> list[str]:
    host = ipaddress.ip_network(address)
    return [str(host.network_address), *(str(host.supernet(bits)) for bits in range(1, host.max_prefixlen + 1))]


def _of_ports(aliases: Table) -> Table:
    return {uuid: alias for uuid, alias in aliases.items() if alias["type"] == "port"}


def _by_name(aliases: Table) -> dict[str, Row]:
    return {alias["name"]: alias for alias in aliases.values() if alias["type"] != "port"}


def _content(alias: Row) -> list[str]:
    return alias["content"].split() if alias["enabled"] == "1" else []


def _nested(name: str, aliases: dict[str, Row]) -> set[str]:
    """The alias itself, and those within it at any depth."""
    seen, waiting = {name}, [name]
    while waiting:
        found = {entry for entry in _content(aliases[waiting.pop()]) if entry in aliases} - seen
        seen |= found
        waiting += found
    return seen


def _expanded(entry: str) -> Iterator[str]:
    if "-" not in entry or not syntax.is_address_range(entry):
        yield entry
        return
    first, last = map(ipaddress.ip_address, entry.split("-"))
    if first.version == last.version and int(first) <= int(last):
        yield from map(str, ipaddress.summarize_address_range(first, last))
