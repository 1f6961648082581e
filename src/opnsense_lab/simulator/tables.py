"""The way from a saved alias to its table in pf: first a definition, then a file of members, and last the table."""

from __future__ import annotations

import ipaddress
from collections.abc import Container, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from opnsense_lab.simulator import syntax
from opnsense_lab.simulator.configuration import Row, Table, copy_table


@dataclass(frozen=True)
class _File:
    members: frozenset[str]
    written: datetime


class Tables:
    """`loaded` has each alias as pf holds it. It lacks those whose table was never filled."""

    def __init__(self) -> None:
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

    def refresh(self, loaded: Table, unloadable: Container[str], now: float) -> list[str]:
        """Load every table that can be loaded, drop those of deleted aliases, and return the errors."""
        defined, held = _by_name(self._definitions), _by_name(loaded)
        errors, kept = [], _of_ports(loaded)
        for uuid, alias in self._definitions.items():
            name = alias["name"]
            # The file comes first, so it is new even if pf then refuses it.
            members = self._write_file(name, defined, now)
            if name not in unloadable or not members:
                kept[uuid] = dict(alias)
                continue
            sizes = f"current_size: {len(_members(name, held))}, new_size: {len(members)}"
            errors.append(f"Error loading alias [{name}]: Cannot allocate memory. {{{sizes}}}")
            if name in held:
                kept[uuid] = held[name]
        for name in self._files.keys() - defined.keys():
            self._forget(name)
        self._declared.update(defined)
        loaded.clear()
        loaded.update(kept)
        return errors

    def put(self, uuid: str, alias: Row, now: float) -> None:
        """Define one alias and write its file, and leave the others as they are."""
        if alias["type"] != "port":
            self._definitions[uuid] = dict(alias)
            self._declared.add(alias["name"])
            self._write_file(alias["name"], _by_name(self._definitions), now)

    def drop(self, uuid: str) -> None:
        if alias := self._definitions.pop(uuid, None):
            self._forget(alias["name"])

    def statistics(self, loaded: Table) -> dict[str, Row]:
        """By name. They describe the file more than the table: the count is the larger of the two."""
        held, statistics = _by_name(loaded), {}
        for name in self._declared:
            file = self._files.get(name)
            count = max(len(_members(name, held)), len(file.members) if file else 0)
            statistics[name] = {"current_items": str(count), "last_updated": file.written.isoformat() if file else ""}
        return statistics

    def _write_file(self, name: str, defined: dict[str, Row], now: float) -> frozenset[str]:
        members, old = _members(name, defined), self._files.get(name)
        if defined[name]["type"] != "external" and (old is None or old.members != members):
            written = datetime.fromtimestamp(now, UTC).replace(tzinfo=None)
            if old and timedelta(0) <= old.written - written < timedelta(milliseconds=1):
                # A test's clock may stand still. A real one never shows the same time for two refreshes.
                written = old.written + timedelta(microseconds=1)
            self._files[name] = _File(members, written)
        return members

    def _forget(self, name: str) -> None:
        self._files.pop(name, None)
        self._declared.discard(name)


def contents(loaded: Table) -> dict[str, frozenset[str]]:
    """The members of each table that has any."""
    held = _by_name(loaded)
    return {name: members for name in held if (members := _members(name, held))}


def _of_ports(aliases: Table) -> Table:
    return {uuid: alias for uuid, alias in aliases.items() if alias["type"] == "port"}


def _by_name(aliases: Table) -> dict[str, Row]:
    return {alias["name"]: alias for alias in aliases.values() if alias["type"] != "port"}


def _members(name: str, aliases: dict[str, Row]) -> frozenset[str]:
    """Members are told apart as text, so another spelling counts again, and so does a network within a network.

    Nothing is looked up here: a host name, a URL or a country stands for one member.
    """
    members: set[str] = set()
    seen, waiting = {name}, [name] if name in aliases else []
    while waiting:
        alias = aliases[waiting.pop()]
        for entry in alias["content"].split() if alias["enabled"] == "1" else ():
            if entry not in aliases:
                members.update(_expanded(entry))
            elif entry not in seen:
                seen.add(entry)
                waiting.append(entry)
    return frozenset(members)


def _expanded(entry: str) -> Iterator[str]:
    if "-" not in entry or not syntax.is_address_range(entry):
        yield entry
        return
    first, last = map(ipaddress.ip_address, entry.split("-"))
    if first.version == last.version and int(first) <= int(last):
        yield from map(str, ipaddress.summarize_address_range(first, last))
