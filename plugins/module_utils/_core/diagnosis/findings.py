"""One line of the doctor's report."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

_MOST_WARNINGS = 50


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "error"]
    topic: str
    message: str


def first_warnings(topic: str, messages: Sequence[str], about_the_rest: str = "") -> Iterator[Finding]:
    yield from (Finding("warning", topic, message) for message in messages[:_MOST_WARNINGS])
    if len(messages) > _MOST_WARNINGS:
        yield Finding("warning", topic, f"{len(messages) - _MOST_WARNINGS} more. {about_the_rest}".rstrip())
