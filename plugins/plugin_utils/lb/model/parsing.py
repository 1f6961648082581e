"""Read values as people type and save them. Each reader raises ValueError with the value and the fix."""

from __future__ import annotations

import math
import re
from codecs import BOM_UTF16_BE, BOM_UTF16_LE
from collections.abc import Callable, Iterable, Mapping
from difflib import get_close_matches
from itertools import chain
from typing import Any

from charset_normalizer import from_bytes

from .addresses import PortRange
from .errors import quoted

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_INVISIBLE = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u202a\u202c\u2060"))
_DASHES = dict.fromkeys(map(ord, "\u2010\u2011\u2013\u2014\u2212"), "-")
_QUOTES = ('""', "''", "\u201c\u201d", "\u2018\u2019")


def decode(saved: bytes) -> str:
    """The text of a file, in any encoding that an editor or a shell gives it by default."""
    if b"\0" in saved[:2]:  # UTF-16 without its mark
        saved = (BOM_UTF16_LE if saved[0] else BOM_UTF16_BE) + saved
    # Keys and short files do not look like prose, so the text is hardly sampled: an encoding need only fit every byte.
    found = from_bytes(
        saved, steps=1, chunk_size=1, threshold=math.inf, cp_isolation=_ENCODINGS, preemptive_behaviour=False
    ).best()
    if found is None:
        raise ValueError("is not text in UTF-8, UTF-16 or Windows-1252; save it as UTF-8")
    return str(found)


def text(value: object) -> str:
    if value is None:
        return ""
    if not isinstance(value, str | int | float):
        if isinstance(value, list | tuple | Mapping):
            raise ValueError("must be one value, not a list or a mapping")
        raise ValueError("was read by YAML as a date or other data; put it in quotes")
    stripped = str(value).translate(_INVISIBLE).strip()
    # Quotes survive in env files, where no shell takes them off.
    return stripped[1:-1].strip() if len(stripped) > 1 and stripped[0] + stripped[-1] in _QUOTES else stripped


def name(value: object) -> str:
    """Refuse a boolean: YAML made it from a word such as `no`, and which word that was is lost."""
    if isinstance(value, bool):
        typed = "yes, on or true" if value else "no, off or false"
        raise ValueError(f"has a word that YAML read as {str(value).lower()} ({typed}); put it in quotes")
    return text(value)


def words(value: object) -> tuple[str, ...]:
    """The entries of a list, or of text with commas, semicolons or spaces between them."""
    if isinstance(value, list | tuple):
        return tuple(word for entry in value for word in words(entry))
    if isinstance(value, Mapping):
        raise ValueError(f"{quoted(dict(value))} is a mapping; write a list, and quote entries that end in a colon")
    spaced = " ".join(name(value).translate(_DASHES).strip("[]").split())
    joined = re.sub(r" ?([-/]) ?", r"\1", spaced)
    return tuple(filter(None, map(text, re.split(r"[,; ]", joined))))


def flag(value: object) -> bool:
    word = text(value).lower()
    if word not in ("true", "yes", "y", "on", "1", "false", "no", "n", "off", "0"):
        raise ValueError(f"{quoted(value)} is neither true nor false; write one of those")
    return word in ("true", "yes", "y", "on", "1")


def seconds(value: object, least: int = 1) -> int:
    match = re.fullmatch(r"(\d{1,9})(?:\.0+)? ?([smh]?)", text(value).lower())
    total = int(match[1]) * {"m": 60, "h": 3600}.get(match[2], 1) if match else -1
    if not least <= total <= 7 * 86400:
        shortest = "one second" if least else "0"
        raise ValueError(f"{quoted(value)} is not a time from {shortest} to one week; write whole seconds, such as 60")
    return total


def port(value: object) -> int:
    typed = text(value)
    if not re.fullmatch(r"[0-9]{1,5}", typed) or not 0 < int(typed) <= 65535:
        raise ValueError(f"{quoted(value)} is not a port; write a number from 1 to 65535")
    return int(typed)


def port_range(entry: str) -> PortRange:
    match = re.fullmatch(r"(\d{1,5})(?:[-:](\d{1,5}))?(?:/(tcp|udp|tcp/udp))?", entry.lower())
    if not match or not 1 <= int(match[1]) <= int(match[2] or match[1]) <= 65535:
        raise ValueError(f"{quoted(entry)} is not a port or a range of ports; write 80, 53/udp or 27000-27020/udp")
    return PortRange(int(match[1]), int(match[2] or match[1]), tuple((match[3] or "tcp/udp").split("/")))


ALIAS = r"[A-Za-z_][A-Za-z0-9_]{0,31}"


def is_alias(word: str) -> bool:
    """Whether it could name an alias of the firewall."""
    return bool(re.fullmatch(ALIAS, word)) and word.lower() not in ("any", "all", "none", "true", "false")


def aliases(value: object, most: int) -> tuple[str, ...]:
    names = tuple(sorted(set(words(value))))
    if wrong := next((name for name in names if not is_alias(name)), None):
        raise ValueError(f"{quoted(wrong)} is not the name of an alias; write names from Firewall: Aliases")
    if len(names) > most:
        raise ValueError(f"{len(names)} aliases are more than the limit of {most}; have them put in one alias")
    return names


def choice(value: object, choices: Iterable[str]) -> str:
    word, known = text(value).lower(), list(choices)
    if word not in known:
        raise ValueError(f"{quoted(value)} is not known; write one of {', '.join(known)}")
    return word


def suggestion(name: str, known: Iterable[str]) -> str:
    names = sorted(known)
    nearest = get_close_matches(name.lower(), names, n=1)
    return f"did you mean {nearest[0]}?" if nearest else f"use one of {', '.join(names)}"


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
    """Refuse a value that is too deep or too large to go through, as a few lines of YAML aliases can make one.

    A repeated part is looked at once, so the check takes no longer than the text is long.
    """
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
            below = [size_and_levels(child, level + 1) for child in held]
            size = 1 + sum(child_size for child_size, _ in below)
            levels = 1 + max((child_levels for _, child_levels in below), default=-1)
        known[id(part)] = (part, size, levels)
        return size, levels

    size_and_levels(value, 0)
