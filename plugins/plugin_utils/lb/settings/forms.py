"""What a row of a table of settings is made of. The tables are `Pool` in pools.py, and the records in table.py.

A row is a field of a record: `name: Annotated[type, FORM, Setting(...)] = default`, with its description as a docstring
below it. The `Setting` may be left out. A field without a `Form` is no setting.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from functools import partial
from inspect import get_annotations
from typing import Any, Literal

from ..model import parsing
from ..model.errors import quoted
from ..model.records import Record, replace

MOST_ENTRIES = 4096

Schema = Mapping[str, Any]


def _as_plain(value: Any) -> Any:
    return list(value) if isinstance(value, tuple) else value


class Form(Record, eq=False):
    """How one kind of value is written."""

    read: Callable[[Any], Any]  # takes what a person typed; raises ValueError with the cause and the fix
    schema: Schema  # JSON Schema for the chart's values, which is stricter than `read`
    spell: Callable[[Any], Any] = _as_plain  # gives plain data for `read`, the same for all values that mean the same


def one_of(*choices: str) -> Form:
    return Form(partial(parsing.choice, choices=choices), {"type": "string", "enum": list(choices)})


def matching(pattern: str, what: str, lower: bool = True) -> Callable[[object], str]:
    """A reader of text that is blank or fits the pattern. `what` completes the error "... is not"."""

    def read(value: object) -> str:
        typed = parsing.name(value).lower() if lower else parsing.name(value)
        if typed and not re.fullmatch(pattern, typed, re.ASCII):
            raise ValueError(f"{quoted(value)} is not {what}")
        return typed

    return read


def entries_of(value: object) -> tuple[str, ...]:
    entries = parsing.words(value)
    if len(entries) > MOST_ENTRIES:
        raise ValueError(f"{len(entries)} entries are more than the limit of {MOST_ENTRIES}; use ranges")
    return entries


Auto = bool | Literal["auto"]
"""`auto` is on wherever the key has the privilege and the site calls for it. `True` insists on the privilege."""


def _auto(value: object) -> Auto:
    if parsing.text(value).lower() == "auto":
        return "auto"
    try:
        return parsing.flag(value)
    except ValueError:
        raise ValueError(f"{quoted(value)} is not auto, true or false; write one of those") from None


STRING: Schema = {"type": "string"}
STRINGS: Schema = {"type": "array", "items": STRING}

FLAG = Form(parsing.flag, {"type": "boolean"})
AUTO = Form(_auto, {"type": ["string", "boolean"], "enum": ["auto", True, False]})
TEXT = Form(parsing.text, STRING)
NAME = Form(parsing.name, STRING)
PATH = Form(parsing.text, {"type": "string", "format": "path"})
PORT = Form(parsing.port, {"type": "integer", "minimum": 1, "maximum": 65535})
SECONDS = Form(parsing.seconds, {"type": "integer", "minimum": 1})
SECONDS_OR_ZERO = Form(partial(parsing.seconds, least=0), {"type": "integer", "minimum": 0})


class Setting(Record, eq=False):
    env: tuple[str, ...] = ()  # environment names; the first that is set counts
    name: str = ""  # only where it cannot be the field's name
    not_in_chart: str = ""  # if the chart refuses it: what to do instead
    # `settings_in` takes these from the field.
    table: type = Record
    field: str = ""
    form: Form = TEXT
    default: Any = None

    def read(self, value: object) -> Any:
        parsing.check_size(value)
        return self.form.read(value)


def settings_in(table: type[Record], prefix: str = "") -> dict[str, Setting]:
    """The rows that the class itself declares, by name."""
    rows, defaults = {}, table()
    for field, annotation in get_annotations(table, eval_str=True).items():
        parts = {type(part): part for part in getattr(annotation, "__metadata__", ())}
        if Form in parts:
            row = parts.get(Setting, Setting())
            name = prefix + (row.name or field)
            default = getattr(defaults, field)
            rows[name] = replace(row, name=name, table=table, field=field, form=parts[Form], default=default)
    return rows


def spell_rows(rows: Mapping[str, Setting], values: Record) -> dict[str, Any]:
    return {name: row.form.spell(getattr(values, row.field)) for name, row in rows.items()}
