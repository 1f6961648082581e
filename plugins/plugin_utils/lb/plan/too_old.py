"""What is left of a plan for a firewall that is too old: deletions. Every other change counts as refused."""

from __future__ import annotations

from collections.abc import Sequence

from ..kinds.alias import Alias
from ..kinds.firewall import Resource
from ..kinds.port_forward import PortForward, only_forwards
from ..model.records import replace
from .remaining import find_failed_frontends, remaining_changes
from .types import Change, Outcome, Plan, Refusal


def split_off_refused(plan: Plan) -> tuple[Plan, Outcome]:
    """Return the plan to carry out, and the refusals and failed frontends that are certain before the first request."""
    if not plan.too_old:
        return plan, Outcome()
    refusals = {change: plan.too_old for change in plan.changes if change.action != "delete"}
    deletions = remaining_changes(plan.changes, refusals).changes
    rules_to_close = _rules_to_close(plan, refusals, _left_after(deletions, plan.reach))
    forwards = only_forwards(_left_after([*deletions, *rules_to_close], plan.reach))
    refused = Outcome(
        refused=tuple(Refusal(change, why) for change, why in refusals.items()),
        failed_frontends=find_failed_frontends(plan.changes, deletions, rules_to_close, forwards, (), ()),
    )
    changes = (*_unused(deletions, forwards), *rules_to_close)
    return replace(plan, changes=changes, applies=replace(plan.applies, again=frozenset())), refused


def _left_after(deletions: Sequence[Change], stored: Sequence[Resource]) -> list[Resource]:
    deleted = {change.target.uuid for change in deletions}
    return [resource for resource in stored if resource.uuid not in deleted]


def _rules_to_close(plan: Plan, refusals: dict[Change, str], stored: Sequence[Resource]) -> list[Change]:
    """Those of any refused narrowing, and the half of a forward's replacement that deletes it."""
    rules_to_close = remaining_changes(plan.changes, refusals, stored).rules_to_close
    replaced = {change.target.uuid for change in refusals if change.action == "replace"}
    moving = (resource for resource in _left_after(rules_to_close, stored) if resource.uuid in replaced)
    return rules_to_close + [
        Change("delete", forward, "its interface cannot be changed", (forward.service,))
        for forward in moving
        if forward.carries_traffic
    ]


def _unused(deletions: Sequence[Change], forwards: Sequence[PortForward]) -> list[Change]:
    """Leave out what is still named by a forward or a live table whose update is refused."""
    named = {reference for forward in forwards for reference in (*forward.references, *forward.source_nats)}
    going = [change for change in deletions if change.target.reference not in named]
    freed = {
        reference for change in going if isinstance(change.target, Alias) for reference in change.target.references
    }
    return [change for change in going if not _is_nested(change.target) or change.target.reference in freed]


def _is_nested(resource: Resource) -> bool:
    return isinstance(resource, Alias) and resource.holds == "backends"
