"""Where the firewall's API keeps a kind of object, and how to read the rows that it answers with."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from ..model.errors import OutageError
from ..model.records import Record

Row = dict[str, Any]
Fields = dict[str, str]
"""What we write. A nested field has a dotted name, as in a row."""
Ask = Callable[[str], Row]
"""Sends a GET to a path."""


class Endpoint(Record, kw_only=True):
    privilege: str  # as the web interface names it
    controller: str
    noun: str  # as in search_NOUN, add_NOUN, set_NOUN and del_NOUN
    apply: str  # the path that puts what is saved in force
    root: tuple[str, ...] = ()  # what a bulk `set` nests its objects under, if it can save them
    single_root: str = ""  # the same for add_NOUN and set_NOUN, which are used where `set` cannot be
    lists_are_safe: bool = False  # every release that takes a list to delete checks it as it would check one object
    notes_deletions: bool = False  # an apply takes out of service only what the firewall noted as deleted
    live_state: str = ""  # the search that shows what is in force, if there is one
    reapply_pauses: tuple[float, ...] = ()  # the seconds before each further apply, while something is not in force
    restarts: str = ""  # the firewall's service that an apply restarts, if any

    @property
    def search(self) -> str:
        return f"{self.controller}/search_{self.noun}"

    @property
    def delete(self) -> str:
        return f"{self.controller}/del_{self.noun}"


def text(row: Row, field: str) -> str:
    return str(row.get(field) or "")


def is_set(row: Row, field: str) -> bool:
    return text(row, field) not in ("", "0")


def number(row: Row, field: str) -> int:
    return int(value) if (value := text(row, field)).isdecimal() else 0


def section(row: Row, *fields: str) -> Row:
    """The mapping under these nested fields. It may be missing, and PHP writes an empty one as a list."""
    for field in fields:
        if not isinstance(row := row.get(field) or {}, dict):
            raise _malformed(field)
    return row


def rows_in(row: Row, field: str) -> list[Row]:
    rows = row.get(field) or []
    if not isinstance(rows, list) or not all(isinstance(inner, dict) for inner in rows):
        raise _malformed(field)
    return rows


def _malformed(field: str) -> OutageError:
    return OutageError(f'The firewall\'s answer has something unexpected under "{field[:80]}". Check its log.')


def description(row: Row) -> str:
    return text(row, "descr") or text(row, "description")


def family_of(rule: Row) -> int | None:
    return {"inet": 4, "inet6": 6}.get(text(rule, "ipprotocol"))


def is_built_in(row: Row) -> bool:
    return str(row.get("uuid")).startswith(("lockout_", "automatic_")) or row.get("is_automatic") is True


def key_of(spellings: Mapping[str, str], stored: str) -> str:
    """Our word for a stored value, or "" if we have none."""
    return next((key for key, value in spellings.items() if value == stored), "")
