"""Values inside messages."""

from __future__ import annotations

from collections.abc import Sequence

# How the line starts that a runner prints while it waits. The command passes that line on at once.
WAITING = "Waiting for the lock"


def quoted(value: object) -> str:
    """On one line, and never long."""
    shown = repr(str(value))[1:-1]
    return f'"{shown[:77]}..."' if len(shown) > 80 else f'"{shown}"'


def listed(values: Sequence[object], most: int = 10, between: str = ", ") -> str:
    """The first few, and how many more there are."""
    return between.join(map(str, values[:most])) + (f" and {len(values) - most} more" if len(values) > most else "")
