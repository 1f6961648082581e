"""A few lines of YAML can stand for a value that is too deep or too large to go through. This finds that out first."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from itertools import chain
from typing import Any

MOST_LEVELS = 20
MOST_REPEATED = 100_000
TOO_DEEP = f"is nested more than {MOST_LEVELS} levels deep, or contains itself; write it as in docs/reference.md"
_CHARACTERS_A_VALUE = 100

Content = Callable[[Any], "Iterable[Any] | str"]
"""What a list or a mapping holds, or the text of a single value."""


def _content(value: object) -> Iterable[Any] | str:
    if isinstance(value, Mapping):
        return chain.from_iterable(value.items())
    return value if isinstance(value, str | list | tuple) else ""


def check_size(value: object, content: Content = _content) -> None:
    """Raise ValueError. A part that is repeated is looked at once, so this takes as long as the value took to type."""
    known: dict[int, tuple[object, int, int]] = {}  # The part is kept, so that no other gets its id.
    repeated = 0

    def size_and_levels(part: object, level: int) -> tuple[int, int]:
        nonlocal repeated
        if level > MOST_LEVELS:
            raise ValueError(TOO_DEEP)
        if id(part) in known:
            _, size, levels = known[id(part)]
            repeated += size
            if repeated > MOST_REPEATED:
                raise ValueError(f"repeats more than {MOST_REPEATED:,} values through YAML aliases; use fewer aliases")
            if level + levels > MOST_LEVELS:
                raise ValueError(TOO_DEEP)
            return size, levels
        if isinstance(held := content(part), str):
            if len(held) < _CHARACTERS_A_VALUE:
                return 1, 0  # Python shares short values unasked, and repeating one takes as long as typing it.
            size, levels = len(held) // _CHARACTERS_A_VALUE, 0
        else:
            below = [size_and_levels(each, level + 1) for each in held]
            size, levels = 1 + sum(each[0] for each in below), 1 + max((each[1] for each in below), default=-1)
        known[id(part)] = (part, size, levels)
        return size, levels

    size_and_levels(value, 0)
