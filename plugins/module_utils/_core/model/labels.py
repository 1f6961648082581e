"""Label selectors, with the meaning that Kubernetes gives them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Requirement:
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


@dataclass(frozen=True)
class Selector:
    requirements: tuple[Requirement, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(each.is_met(labels) for each in self.requirements)

    def __str__(self) -> str:
        return ",".join(map(str, self.requirements))

    def as_fields(self) -> dict[str, object]:
        """As in a manifest."""
        return {"matchExpressions": [each.as_fields() for each in self.requirements]}
