"""Lists of namespaces: whole names, or patterns such as team-a-*."""

from __future__ import annotations

import re
from fnmatch import fnmatchcase

from ..model import parsing
from ..model.errors import quoted
from .forms import STRINGS, Form, entries_of

NAMESPACE_NAME = r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?"


def admits(patterns: tuple[str, ...], namespace: str) -> bool:
    return not patterns or any(fnmatchcase(namespace, pattern) for pattern in patterns)


def _names(value: object) -> tuple[str, ...]:
    names = sorted({word.lower() for word in parsing.words(value)})
    for name in names:
        if not re.fullmatch(NAMESPACE_NAME, name):
            raise ValueError(f"{quoted(name)} is not a namespace's name; list whole names, or none for all")
    return tuple(names)


def _patterns(value: object) -> tuple[str, ...]:
    patterns = sorted({word.lower() for word in entries_of(value)})
    for pattern in patterns:
        if not re.fullmatch(NAMESPACE_NAME, re.sub(r"[*?]", "x", pattern)):
            raise ValueError(f"{quoted(pattern)} is not a namespace's name or a pattern; write team-a or team-a-*")
    return tuple(patterns)


NAMESPACES = Form(_names, {"type": "array", "items": {"type": "string", "pattern": "^[-a-z0-9]+$"}})
NAMESPACE_PATTERNS = Form(_patterns, STRINGS)
