"""What is left of a plan for a firewall that is too old: deletions. Every other change counts as refused."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from ..kinds.alias import Alias
from ..kinds.firewall import Resource
from .diff import Change
from .plan import Plan
from .remaining import amend, find_setbacks
from .report import Refusal, Written


def split_off_refused(plan: Plan) -> tuple[Plan, Written]:
    """Return the plan to carry out, and the refusals and setbacks that are certain before the first request."""
    if not plan.too_old:
        return plan, Written()
    refusals = {change: plan.too_old for change in plan.changes if change.action != "delete"}
    deletions = [change for change in plan.changes if change.action == "delete"]
    closings = _closings(plan, refusals, _left_after(deletions, plan.reach))
    left = _left_after([*deletions, *closings], plan.reach)
    forwards = [resource for resource in left if resource.carries_traffic]
    refused = Written(
        refused=tuple(Refusal(change, why) for change, why in refusals.items()),
        setbacks=find_setbacks(plan.changes, deletions, closings, forwards, (), ()),
    )
    return replace(plan, changes=(*_unused(deletions, forwards), *closings), reapply=()), refused


def _left_after(deletions: Sequence[Change], stored: Sequence[Resource]) -> list[Resource]:
    deleted = {change.target.uuid for change in deletions}
    return [resource for resource in stored if resource.uuid not in deleted]


def _closings(plan: Plan, refusals: dict[Change, str], stored: Sequence[Resource]) -> list[Change]:
    """Those of any refused narrowing, and the half of a forward's replacement that deletes it."""
    closings = amend(plan.changes, refusals, stored).closings
    replaced = {change.target.uuid for change in refusals if change.action == "replace"}
    moving = (resource for resource in _left_after(closings, stored) if resource.uuid in replaced)
    return closings + [
        Change("delete", forward, "its interface cannot be changed", (forward.service,))
        for forward in moving
        if forward.carries_traffic
    ]


def _unused(deletions: Sequence[Change], forwards: Sequence[Resource]) -> list[Change]:
    """Leave out what is still named by a forward or a live table whose update is refused."""
    named = {reference for forward in forwards for reference in (*forward.references, *forward.optional_references)}
    going = [change for change in deletions if change.target.reference not in named]
    freed = {
        reference for change in going if isinstance(change.target, Alias) for reference in change.target.references
    }
    return [change for change in going if not _is_nested(change.target) or change.target.reference in freed]


def _is_nested(resource: Resource) -> bool:
    return isinstance(resource, Alias) and resource.holds == "backends"
