"""Write the parts of three files that follow from the tables of settings and annotations. `make docs` runs this."""

from __future__ import annotations

import ast
import inspect
import json
import re
from collections.abc import Iterable, Mapping
from itertools import pairwise
from pathlib import Path
from typing import Any

import yaml

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.annotations import (
    ANNOTATIONS,
    Annotations,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings import table
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.forms import Setting
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.pools import POOL_KEYS

ROOT = Path(__file__).parents[1]
_WIDTH = 120
_ANSIBLE_TYPES = {"string": "str", "boolean": "bool", "integer": "int", "array": "list", "object": "dict"}
_SPECS_HEADER = """\
---
# `make docs` generates each `options` from plugins/plugin_utils/lb/settings/table.py. Edit the rest here.
# Under `roles:` Ansible validates these first, and would refuse spellings that the role accepts. So each variable is
# `raw`, and `read_as` and `one_of` stand for `type` and `choices`.
"""


def generated() -> dict[Path, str]:
    """Each file as it should be."""
    updates = {
        ROOT / "roles/opnsense_lb/meta/argument_specs.yml": _argument_specs,
        ROOT / "deploy/chart/values.schema.json": _chart_schema,
        ROOT / "docs/reference.md": _reference,
    }
    return {path: update(path.read_text(encoding="utf-8")) for path, update in updates.items()}


def _docstrings(record: type) -> dict[str, str]:
    """By field. Python keeps no docstring of a field, so they are read from the source."""
    [definition] = ast.parse(inspect.getsource(record)).body
    return {
        ast.unparse(field.target): " ".join(ast.literal_eval(below.value).split())
        for field, below in pairwise(ast.iter_child_nodes(definition))
        if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr)
    }


def _description(row: Setting) -> str:
    if not (description := _docstrings(row.table).get(row.field)):
        raise ValueError(f"{row.table.__name__}.{row.field} has no description; put a docstring below it")
    return description


def _has_default(row: Setting) -> bool:
    return isinstance(row.default, int) or bool(row.default)


def _argument_specs(text: str) -> str:
    document = yaml.safe_load(text)
    entry_points = document["argument_specs"]
    for entry_point in entry_points.values():
        entry_point["options"] = {}
    for name, row in table.VARIABLES.items():
        entry_point = entry_points["main" if name in table.SECRETS | table.SETTINGS else name.partition("_")[0]]
        entry_point["options"][table.PREFIX + name] = _option(row, "read_as", "one_of")
    keys = {key: _option(row, "type", "choices") for key, row in POOL_KEYS.items()}
    entry_points["main"]["options"][f"{table.PREFIX}pools"]["options"] = keys
    return _SPECS_HEADER + yaml.dump(document, Dumper=_Dumper, sort_keys=False, width=_WIDTH - 20)


def _option(row: Setting, type_key: str, choices_key: str) -> dict[str, Any]:
    schema = row.form.schema
    option: dict[str, Any] = {"description": re.sub(r"`(.*?)`", r"C(\1)", _description(row)), "type": "raw"}
    if isinstance(schema["type"], str):
        option[type_key] = schema.get("format") or _ANSIBLE_TYPES[schema["type"]]
    if option["type"] == "list":
        option["elements"] = "str"
    if "enum" in schema:
        option[choices_key] = schema["enum"]
    if row.env:
        option["env"] = [{"name": name} for name in row.env]
    if _has_default(row):
        option["default"] = row.form.spell(row.default)
    return option


class _Dumper(yaml.SafeDumper):
    """Writes as ansible-lint wants: lists are indented, and text of several lines is a block."""

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_scalar(self, tag: str, value: Any, style: str | None = None) -> yaml.ScalarNode:
        return super().represent_scalar(tag, value, "|" if "\n" in value else style)


def _chart_schema(text: str) -> str:
    schema = json.loads(text)
    schema["properties"]["settings"]["properties"] = {
        name: {"$ref": "#/definitions/refused"} if row.not_in_chart else row.form.schema
        for name, row in (table.SECRETS | table.SETTINGS).items()
    }
    return _as_json(schema) + "\n"


def _as_json(value: object, indent: str = "", label: str = "") -> str:
    """An object takes one line if it fits."""
    line = indent + label + json.dumps(value)
    if len(line) < _WIDTH or not isinstance(value, Mapping):
        return line
    members = ",\n".join(_as_json(member, indent + "  ", f"{json.dumps(key)}: ") for key, member in value.items())
    return f"{indent}{label}{{\n{members}\n{indent}}}"


def _reference(text: str) -> str:
    variables = [_reference_row(row, table.PREFIX) for row in table.VARIABLES.values()]
    keys = [_reference_row(row) for row in POOL_KEYS.values()]
    requests = _docstrings(Annotations)
    annotations = [(requests[field], ", ".join(map(_code, row.names))) for field, row in ANNOTATIONS.items()]
    tables = {
        "settings": _markdown(("Variable", "Default", "Meaning"), variables),
        "pool keys": _markdown(("Key", "Default", "Meaning"), keys),
        "annotations": _markdown(("Request", "Annotation or field"), annotations),
    }
    for name, markdown in tables.items():
        before, start, rest = text.partition(f"<!-- `make docs` generates this table of {name}. -->\n\n")
        if not start:
            raise ValueError(f"reference.md has lost the comment above its table of {name}; put it back")
        text = before + start + markdown + rest[rest.index("\n\n") :]
    return text


def _reference_row(row: Setting, prefix: str = "") -> tuple[str, ...]:
    names = "<br>".join(map(_code, (prefix + row.name, *row.env)))
    default = _code(json.dumps(row.form.spell(row.default)).strip('"')) if _has_default(row) else ""
    return names, default, _description(row)


def _code(text: str) -> str:
    return f"`{text}`"


def _markdown(titles: tuple[str, ...], rows: Iterable[tuple[str, ...]]) -> str:
    header, *lines = (f"| {' | '.join(cells)} |" for cells in (titles, *rows))
    return "\n".join([header, "|---" * len(titles) + "|", *lines])


if __name__ == "__main__":
    for path, content in generated().items():
        path.write_text(content, encoding="utf-8")
