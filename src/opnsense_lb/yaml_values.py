"""Settings in a YAML file, before Ansible reads it: what it would misread, and what it would not get through."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path

import yaml
from yaml.constructor import SafeConstructor

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.forms import (
    FLAG,
    SECONDS,
    SECONDS_OR_ZERO,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.selectors import NODE_SELECTOR
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.settings.table import SECRETS, VARIABLES
from opnsense_lb.collection import PREFIX, SettingsError, parsing, quoted

_NUMBERS = ("tag:yaml.org,2002:int", "tag:yaml.org,2002:float")
_BOOL, _DATE = "tag:yaml.org,2002:bool", "tag:yaml.org,2002:timestamp"
_TIMES = {name for name, row in VARIABLES.items() if row.form in (SECONDS, SECONDS_OR_ZERO)}
_TAKE_BOOLEANS = {name for name, row in VARIABLES.items() if row.form in (FLAG, NODE_SELECTOR)}


def compose(path: Path, text: str) -> yaml.Node | None:
    try:
        root: yaml.Node | None = yaml.compose(text, yaml.SafeLoader)
    except RecursionError:
        raise SettingsError(f"{path} {parsing.TOO_DEEP}") from None
    return root


def refuse_oversized(where: object, node: yaml.Node) -> None:
    try:
        parsing.check_size(node, _content)
    except ValueError as error:
        raise SettingsError(f"{where} {error}") from None


def as_typed(text: str, root: yaml.MappingNode) -> str:
    """Put quotes around each value that YAML would read as another: 20:21 as 1221, 0443 as 291, no as false."""
    ends = {
        node.end_mark.index: node.value
        for name, value in _settings(root)
        for node in nodes_in(value)
        if _is_misread(name, node) or (node.tag == _BOOL and _is_plain(node) and name not in _TAKE_BOOLEANS)
    }
    parts, start = [], 0
    for end, typed in sorted(ends.items()):
        parts += [text[start : end - len(typed)], f'"{typed}"']
        start = end
    return "".join(parts) + text[start:]


def check_inventory(source: str) -> None:
    """These files are Ansible's to find and read, so a value in them can only be refused."""
    for path in _inventory_files(Path(source)):
        # Ansible says what is wrong with a file that cannot be read, or is not YAML.
        with suppress(OSError, UnicodeError, yaml.YAMLError):
            text = path.read_text(encoding="utf-8")
            if PREFIX in text and (root := compose(path, text)):
                _refuse_misread(path, root)


def _refuse_misread(path: Path, root: yaml.Node) -> None:
    for name, value in _settings(root):
        refuse_oversized(f"{path} line {value.start_mark.line + 1}: {PREFIX}{name}", value)
        for node in nodes_in(value):
            if _is_misread(name, node):
                what = "the value" if name in SECRETS else quoted(node.value)
                raise SettingsError(
                    f"{path} line {node.start_mark.line + 1}: YAML would not read {what} in {PREFIX}{name} "
                    "as it is typed; put it in quotes"
                )


def _inventory_files(source: Path) -> Iterator[Path]:
    with suppress(OSError):  # A list of hosts may be too long for a path.
        if source.exists():
            folder = source if source.is_dir() else source.parent
            own = source.iterdir() if source.is_dir() else [source]
            beside = chain(folder.glob("group_vars/**/*"), folder.glob("host_vars/**/*"))
            for path in sorted(chain(own, beside)):
                if path.suffix in ("", ".yml", ".yaml") and not path.name.startswith(".") and path.is_file():
                    yield path


def _content(node: yaml.Node) -> list[yaml.Node] | str:
    return list(chain.from_iterable(node.value)) if isinstance(node, yaml.MappingNode) else node.value


def nodes_in(root: yaml.Node) -> Iterator[yaml.Node]:
    """Yield each node once, however many aliases it has."""
    seen, waiting = {root}, [root]
    while waiting:
        yield (node := waiting.pop())
        if isinstance(content := _content(node), list):
            waiting += [part for part in dict.fromkeys(content) if part not in seen]
            seen.update(content)


def _settings(root: yaml.Node) -> Iterator[tuple[str, yaml.Node]]:
    for node in nodes_in(root):
        if isinstance(node, yaml.MappingNode):
            for key, value in node.value:
                if isinstance(key.value, str) and key.value.startswith(PREFIX):
                    yield key.value.removeprefix(PREFIX), value


def _is_plain(node: yaml.Node) -> bool:
    return isinstance(node, yaml.ScalarNode) and not node.style and " " not in node.value and "\n" not in node.value


def _is_misread(setting: str, node: yaml.Node) -> bool:
    if not _is_plain(node) or (setting in _TIMES and not node.value.startswith("0")):  # There, 1:30 does mean 90.
        return False
    if node.tag == _BOOL:
        return setting == "node_selector" and node.value.lower() not in ("true", "false")
    if node.tag not in _NUMBERS:
        return node.tag == _DATE
    with suppress(ValueError, IndexError):  # It only looks like a number, or has thousands of digits.
        return bool(len(node.value) > 100 or str(SafeConstructor().construct_object(node)) != node.value)
    return True
