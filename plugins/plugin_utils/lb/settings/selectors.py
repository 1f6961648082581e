"""Label selectors, as people type them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..model.errors import quoted
from ..model.pool import Requirement, Selector
from . import parsing

DNS_NAME = r"[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?"
LABEL = rf"(?:{DNS_NAME}/)?[A-Za-z0-9](?:[-\w.]{{0,61}}[A-Za-z0-9])?"
# Possessive, so that no space and no finished term is tried a second way. That would take exponential time.
_TERM = rf"\s*+(?:!\s*+({LABEL})|({LABEL})(?:\s*+(==?|!=)\s*+([-\w.]*+)|\s++(in|notin)\s*+\(([-\w.,\s]++)\))?)\s*+"
_FIELDS = ("matchlabels", "matchexpressions")
_OPERATORS = ("in", "notin", "exists", "doesnotexist")


def selector_text(value: object) -> str:
    """As for kubectl -l, from that, a list of its terms, or a mapping of labels."""
    if isinstance(value, Mapping):
        value = [f"{parsing.name(key)}={_label_value(wanted)}" for key, wanted in value.items()]
    selector = ",".join(map(parsing.name, value)) if isinstance(value, list | tuple) else parsing.name(value)
    selector = selector.strip(", ")
    if selector and not re.fullmatch(rf"(?:{_TERM}(?:,|\Z))++", selector, re.ASCII):
        raise ValueError(f"{quoted(selector)} is not a label selector; write it as for kubectl -l, such as role=edge")
    return selector


def read_selectors(value: object) -> tuple[Selector, ...]:
    """One selector, or a list of them in Kubernetes' own form, of which any may match. None at all match anything."""
    entries: Any = value if isinstance(value, list | tuple) else [value]
    if all(map(_has_fields, entries)):
        selectors = tuple(map(read_selector, entries))
    elif isinstance(value, list | tuple) and all(
        isinstance(each, Mapping) and "operator" in _by_field(each) for each in entries
    ):
        selectors = (Selector(tuple(map(_expression, entries))),)
    elif len(entries) > 1 and any(isinstance(each, Mapping) for each in entries):
        raise ValueError(
            "is a list that may mean all or any; write one mapping for all, or matchLabels in each for any"
        )
    else:
        selectors = (Selector(tuple(_terms(entries[0] if len(entries) == 1 else entries))),)
    return selectors if all(each.requirements for each in selectors) else ()


def read_selector(value: Mapping[Any, Any]) -> Selector:
    """With matchLabels and matchExpressions."""
    given = _by_field(value, _FIELDS)
    labels, expressions = given.get("matchlabels") or {}, given.get("matchexpressions") or []
    listed = expressions if isinstance(expressions, list | tuple) else [expressions]
    return Selector((*_terms(labels), *map(_expression, listed)))


def _has_fields(value: object) -> bool:
    return isinstance(value, Mapping) and (not value or not _by_field(value).keys().isdisjoint(_FIELDS))


def _by_field(value: Mapping[Any, Any], known: tuple[str, ...] = ()) -> dict[str, Any]:
    given = {re.sub(r"[-_ ]", "", str(key).lower()): each for key, each in value.items()}
    if known and (unknown := sorted(given.keys() - known)):
        raise ValueError(f"has the unknown key {quoted(unknown[0])}; {parsing.suggestion(unknown[0], known)}")
    return given


def _terms(value: object) -> Iterator[Requirement]:
    if isinstance(value, Mapping):
        yield from (_requirement(key, [wanted]) for key, wanted in value.items())
        return
    for absent, key, sign, one, word, several in re.findall(rf"{_TERM}(?:,|\Z)", selector_text(value), re.ASCII):
        values = [one] if sign else several.split(",") if word else []
        yield _requirement(absent or key, values, negated=bool(absent) or sign == "!=" or word == "notin")


def _expression(value: object) -> Requirement:
    if not isinstance(value, Mapping):
        raise ValueError(f"has {quoted(value)} in matchExpressions; write a mapping of key, operator and values")
    given = _by_field(value, ("key", "operator", "values"))
    operator, values = parsing.choice(given.get("operator"), _OPERATORS), given.get("values", [])
    values = values if isinstance(values, list | tuple) else [] if values is None else _label_value(values).split(",")
    if bool(values) != (operator in ("in", "notin")):
        fix = "remove them" if values else "list some"
        raise ValueError(f"has the operator {given['operator']} with{'' if values else ' no'} values; {fix}")
    return _requirement(given.get("key"), values, negated=operator in ("notin", "doesnotexist"))


def _requirement(key: object, values: Any, negated: bool = False) -> Requirement:
    if not re.fullmatch(LABEL, name := parsing.name(key), re.ASCII):
        raise ValueError(f"{quoted(name)} is not a label's name; write one such as tier or example.org/tier")
    wanted = tuple(parsing.text(str(each).lower() if isinstance(each, bool) else each) for each in values)
    for each in wanted:
        if not re.fullmatch(r"[-\w.]{0,63}", each, re.ASCII):
            raise ValueError(f"{quoted(each)} is not a label's value; write up to 63 letters, digits, dots, - and _")
    return Requirement(name, wanted, negated)


def _label_value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)
