"""The rows that the firewall stores. Fields are read dotted and written nested."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

Row = dict[str, Any]
Fields = dict[str, str]


def text(row: Row, field: str) -> str:
    return str(row.get(field) or "")


def is_set(row: Row, field: str) -> bool:
    return text(row, field) not in ("", "0")


def number(row: Row, field: str) -> int:
    return int(value) if (value := text(row, field)).isdecimal() else 0


def description(row: Row) -> str:
    return text(row, "descr") or text(row, "description")


def family_of(rule: Row) -> int | None:
    return {"inet": 4, "inet6": 6}.get(text(rule, "ipprotocol"))


def is_built_in(row: Row) -> bool:
    return str(row.get("uuid")).startswith(("lockout_", "automatic_")) or row.get("is_automatic") is True


def is_counted(row: Row) -> bool:
    """Whether a search's `total` includes it. Built-in rules came on top of it, until they were named `automatic_`."""
    return not str(row.get("uuid")).startswith("lockout_")


def key_of(spellings: Mapping[str, str], stored: str) -> str:
    """Our word for a stored value, or "" if we have none."""
    return next((key for key, value in spellings.items() if value == stored), "")


def nested(fields: Fields) -> Row:
    """The firewall ignores a dotted key on a write, and the rule would then forward everything."""
    tree: dict[str, Any] = {}
    for name, value in fields.items():
        parent, _, leaf = name.rpartition(".")
        (tree.setdefault(parent, {}) if parent else tree)[leaf] = value
    return tree
