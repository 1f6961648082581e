"""The rows that the firewall stores. Fields are read dotted and written nested.

What every kind says about how the firewall stores it.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from ..model.ownership import Mark, Owner, parse_mark
from .firewall import Resource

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


R = TypeVar("R", bound=Resource)
Ask = Callable[[str], Row]
"""Sends a GET to a path."""
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Endpoint(Generic[R]):
    kind: type[R]
    privilege: ClassVar[str]  # as the web interface names it
    controller: ClassVar[str]
    service_controller: ClassVar[str] = ""  # the one that applies, if that is another
    search: ClassVar[str] = "search_item"
    delete: ClassVar[str] = "del_item"
    apply: ClassVar[str] = "reconfigure"
    root: ClassVar[tuple[str, ...]]  # what `set` nests its objects under; nothing if it cannot save them
    # Every release that takes a list of these to delete checks them as it would check one.
    lists_are_safe: ClassVar[bool] = False
    # The firewall notes each deletion, and takes only what it noted out of service at the next apply.
    notes_deletions: ClassVar[bool] = False
    # NAME in `add_NAME` and `set_NAME`, and the key of their body. For where `set` cannot be relied on.
    single_save: ClassVar[tuple[str, ...]] = ()
    live_state: ClassVar[str] = ""  # the search that shows what is in force, if there is one
    reapply_pauses: ClassVar[tuple[float, ...]] = ()  # the seconds before each further apply, while something is not
    start_pauses: ClassVar[tuple[float, ...]] = ()  # the seconds between looks at a service that an apply has restarted

    def encode(self, resource: R) -> Fields:
        """Every field that we manage, always: sent to a uuid that has just gone, fewer would make a partial object."""
        raise NotImplementedError

    def decode(self, row: Row, mark: Mark) -> R:
        raise NotImplementedError

    def unmanaged_fields(self, resource: R, stored: R | None, predecessor: Row | None) -> Fields:
        """What to send besides: fields that are the administrator's. `predecessor` is the row that it replaces."""
        return {}

    def unloaded(self, ours: Sequence[R], live_state: Sequence[Row], earlier: Mapping[str, Row]) -> dict[R, str]:
        """Those that an apply has left out, and how that shows. `earlier` has the rows before the save, by uuid."""
        return {}

    def load_errors(self, message: str) -> dict[str, str]:
        """The objects that an apply's error blames, by identity, if it has applied all the others."""
        return {}

    def why_hidden(self, rows: Sequence[Row], ask: Ask) -> str:
        """Why a search that gave these rows cannot show ours, and the fix. Saving more would make twins."""
        return ""

    def why_down(self, ask: Ask) -> str:
        """Why the service that puts this kind in force is not running, and the fix."""
        return ""

    def effect(self, resource: R) -> str:
        """What an apply puts in force. A save of an optional kind that leaves this as it was is not applied."""
        return repr(resource)

    def mark_of(self, row: Row) -> Mark | None:
        """A mark counts only on a saved row, and in the form that we give it on this kind."""
        return self.read_mark(description(row)) if _UUID.fullmatch(text(row, "uuid")) else None

    def read_mark(self, written: str) -> Mark | None:
        mark = parse_mark(written)
        if mark and mark.frontend_name and not self.kind.names_a_frontend:
            return None
        return mark if mark and bool(mark.service) in self.kind.names_a_service else None

    def ours(self, row: Row, owner: Owner) -> R | None:
        mark = self.mark_of(row)
        return self.decode(row, mark) if mark and owner.owns(mark) else None
