"""How a dataclass's fields appear in what plugins return. That output is an interface, so it outlives a rename."""

from __future__ import annotations

from collections.abc import Mapping


def public_as(name: str) -> Mapping[str, object]:
    return {"public": name}


OMITTED_IF_DEFAULT: Mapping[str, object] = {"omitted_if_default": True}
BY_KIND: Mapping[str, object] = {"by_kind": True}
"""Our firewall objects appear as one list for each kind, under the kind's plural."""
