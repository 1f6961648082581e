"""Label selectors, with the meaning that Kubernetes gives them, read as people type them."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

from ..model import parsing
from ..model.errors import quoted
from ..model.records import Record
from .forms import Form

DNS_NAME = r"[a-z0-9](?:[-a-z0-9.]{0,251}[a-z0-9])?"
LABEL = rf"(?:{DNS_NAME}/)?[A-Za-z0-9](?:[-\w.]{{0,61}}[A-Za-z0-9])?"
# Possessive, so that no space and no finished term is tried a second way. That would take exponential time.
_TERM = rf"\s*+(?:!\s*+({LABEL})|({LABEL})(?:\s*+(==?|!=)\s*+([-\w.]*+)|\s++(in|notin)\s*+\(([-\w.,\s]++)\))?)\s*+"
_FIELDS = ("matchlabels", "matchexpressions")
_OPERATORS = ("in", "notin", "exists", "doesnotexist")


class Requirement(Record):
    key: str
    values: tuple[str, ...] = ()  # none: any value
    negated: bool = False

    def is_met(self, labels: Mapping[str, str]) -> bool:
        return (self.key in labels and (not self.values or labels[self.key] in self.values)) != self.negated

    def as_fields(self) -> dict[str, object]:
        if self.values:
            return {"key": self.key, "operator": "NotIn" if self.negated else "In", "values": list(self.values)}
        return {"key": self.key, "operator": "DoesNotExist" if self.negated else "Exists"}

    def __str__(self) -> str:
        """As for kubectl -l."""
        if not self.values:
            return f"!{self.key}" if self.negated else self.key
        if len(self.values) == 1:
            return f"{self.key}{'!=' if self.negated else '='}{self.values[0]}"
        return f"{self.key} {'notin' if self.negated else 'in'} ({','.join(self.values)})"


class Selector(Record):
    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.is_met(labels) for requirement in self.requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))

    def as_fields(self) -> dict[str, object]:
        """As in a manifest."""
        return {"matchExpressions": [requirement.as_fields() for requirement in self.requirements]}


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
    elif isinstance(value, list | tuple) and all(map(_is_expression, entries)):
        selectors = (Selector(tuple(map(_expression, entries))),)
    elif len(entries) > 1 and any(isinstance(entry, Mapping) for entry in entries):
        raise ValueError(
            "is a list that may mean all or any; write one mapping for all, or matchLabels in each for any"
        )
    else:
        selectors = (Selector(tuple(_terms(entries[0] if len(entries) == 1 else entries))),)
    return selectors if all(selector.requirements for selector in selectors) else ()


def read_selector(value: Mapping[Any, Any]) -> Selector:
    """With matchLabels and matchExpressions."""
    given = _by_field(value, _FIELDS)
    labels, expressions = given.get("matchlabels") or {}, given.get("matchexpressions") or []
    listed = expressions if isinstance(expressions, list | tuple) else [expressions]
    return Selector((*_terms(labels), *map(_expression, listed)))


def _has_fields(value: object) -> bool:
    return isinstance(value, Mapping) and (not value or not _by_field(value).keys().isdisjoint(_FIELDS))


def _is_expression(value: object) -> bool:
    return isinstance(value, Mapping) and "operator" in _by_field(value)


def _by_field(value: Mapping[Any, Any], known: tuple[str, ...] = ()) -> dict[str, Any]:
    given = {re.sub(r"[-_ ]", "", str(key).lower()): entry for key, entry in value.items()}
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
    wanted = tuple(parsing.text(str(value).lower() if isinstance(value, bool) else value) for value in values)
    for value in wanted:
        if not re.fullmatch(r"[-\w.]{0,63}", value, re.ASCII):
            raise ValueError(f"{quoted(value)} is not a label's value; write up to 63 letters, digits, dots, - and _")
    return Requirement(name, wanted, negated)


def _label_value(value: object) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


def _in_order(selectors: tuple[Selector, ...]) -> list[Selector]:
    def ordered(selector: Selector) -> Selector:
        terms = {Requirement(term.key, tuple(sorted(set(term.values))), term.negated) for term in selector.requirements}
        return Selector(tuple(sorted(terms, key=str)))

    return sorted(set(map(ordered, selectors)), key=str)


def _as_text(text: str) -> str:
    try:
        return "".join(map(str, _in_order(read_selectors(text))))
    except ValueError:  # The API server refuses it too, and says why.
        return text


def _as_manifests(selectors: tuple[Selector, ...]) -> list[dict[str, object]]:
    return [selector.as_fields() for selector in _in_order(selectors)]


NODE_SELECTOR = Form(selector_text, {"type": ["string", "object"]}, _as_text)
SERVICE_SELECTORS = Form(read_selectors, {"type": ["string", "object", "array"]}, _as_manifests)
