"""The order of changes within one kind. The firewall checks an object against what was saved before the request."""

from __future__ import annotations

from collections.abc import Sequence

from .diff import Change


def in_batches(changes: Sequence[Change]) -> list[Sequence[Change]]:
    """All saves or all deletions. An object is created before another names it, and deleted after that other."""
    named = {each for change in changes for each in change.target.references if each[0] == change.target.kind}
    inner = [each for each in changes if each.action != "update" and each.target.reference in named] if named else []
    if not inner or len(inner) == len(changes):
        return [changes]
    apart = set(inner)
    outer = [each for each in changes if each not in apart]
    return [outer, inner] if inner[0].action == "delete" else [inner, outer]
