"""The file that --config names. Ansible reads it; this finds first what Ansible would ignore or explain badly."""

from __future__ import annotations

import codecs
from pathlib import Path

import yaml

from opnsense_lb import yaml_values
from opnsense_lb.collection import PREFIX, SettingsError, parsing, quoted

_FIXES = {"'\\t'": "indent with spaces, not tabs", "'`'": "remove the backticks that were pasted with it"}


def prepare(path: Path, scratch: Path) -> Path:
    """Return a path at which Ansible can read it."""
    try:
        saved = path.read_bytes()
    except OSError as error:
        raise SettingsError(f'--config: cannot read "{path}": {error.strerror}; correct the path') from None
    if saved.startswith(b"$ANSIBLE_VAULT"):
        return path.absolute()
    text = decode(path, saved)
    text = yaml_values.as_typed(text, _check(path, text))
    if path.is_file() and text.encode() == saved.removeprefix(codecs.BOM_UTF8):
        return path.absolute()
    copy = scratch / "settings.yml"
    copy.write_text(text, encoding="utf-8")
    return copy


def decode(path: Path, saved: bytes) -> str:
    try:
        # Web pages and chat programs turn indentation into no-break spaces.
        return parsing.decode(saved).replace("\u00a0", " ")
    except ValueError as error:
        raise SettingsError(f"{path} {error}") from None


def compose(path: Path, text: str) -> yaml.Node | None:
    try:
        root = yaml_values.compose(path, text)
    except yaml.YAMLError as error:
        # Not the error's own text: it quotes the line, which may hold the key.
        mark, problem = getattr(error, "problem_mark", None), getattr(error, "problem", "it is not text")
        fix = next((fix for found, fix in _FIXES.items() if found in problem), "correct the YAML there")
        raise SettingsError(f"{path}{f' line {mark.line + 1}' if mark else ''}: {problem}; {fix}") from None
    if root:
        yaml_values.refuse_oversized(path, root)
        _refuse_repeats(path, root)
    return root


def _check(path: Path, text: str) -> yaml.MappingNode:
    root = compose(path, text)
    if not isinstance(root, yaml.MappingNode):
        raise SettingsError(f'{path} holds no settings; write lines such as "{PREFIX}url: https://192.0.2.1"')
    for name, _ in root.value:
        if not str(name.value).lower().startswith((PREFIX, "ansible_")):
            where = f"{path} line {name.start_mark.line + 1}"
            raise SettingsError(f"{where}: {quoted(name.value)} is not a setting; their names start {PREFIX}")
    return root


def _refuse_repeats(path: Path, root: yaml.Node) -> None:
    for node in yaml_values.nodes_in(root):
        names = set()
        for name, _ in node.value if isinstance(node, yaml.MappingNode) else ():
            if str(name.value) in names:
                raise SettingsError(f"{path} line {name.start_mark.line + 1}: {name.value} is set twice; keep one")
            names.add(str(name.value))
