"""What becomes of a plan's changes once some cannot be made. The writer asks this, and decides nothing itself."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ..resources.resource import Reference, Resource
from .diff import Change

Refusals = Mapping[Change, str]


@dataclass(frozen=True)
class Amendment:
    changes: list[Change]  # those that go ahead
    refusals: dict[Change, str]  # the given ones, and those that follow from them
    closings: list[Change]  # deletions that keep a failure from leaving something open


def amend(
    changes: Sequence[Change], refusals: Refusals, stored: Collection[Resource] = (), unclaimed: Collection[str] = ()
) -> Amendment:
    """`stored` is what the firewall was just seen to hold, and `unclaimed` the Services whose claim failed."""
    going = _supported(_claimed(changes, set(unclaimed)), refusals)
    if stored and (collisions := _collisions(going, stored)):
        refusals = {**refusals, **collisions}
        going = _supported(going, refusals)
    failed = set(changes).difference(going) if len(going) < len(changes) else set()
    return Amendment(going, dict(refusals), _closings(failed, stored))


def _claimed(changes: Sequence[Change], unclaimed: set[str]) -> list[Change]:
    """Leave out what only those Services want. What carries their traffic may still go: that never opens anything."""

    def stays(change: Change) -> bool:
        if change.action == "delete":
            return change.target.carries_traffic or unclaimed.isdisjoint(change.services)
        return not change.services or not unclaimed.issuperset(change.services)

    return list(filter(stays, changes) if unclaimed else changes)


def _supported(changes: list[Change], refusals: Refusals) -> list[Change]:
    """Leave out what is refused, and what refers to an object that could not be saved."""
    if not refusals:
        return changes
    lacking = {change.target.reference for change in refusals if change.action in ("create", "update")}
    going = []
    for change in changes:
        if change.action != "delete" and not lacking.isdisjoint(change.target.references):
            lacking.add(change.target.reference)
        elif change not in refusals:
            going.append(change)
    return going


def _collisions(changes: list[Change], stored: Collection[Resource]) -> dict[Change, str]:
    """An address and port pass to another Service only once the former holder has let go of them."""
    occupying = [each for each in stored if each.occupies]
    if not occupying:
        return {}
    present = set(occupying)
    refused: dict[Change, str] = {}
    waiting = [c for c in changes if c.action != "delete" and c.target.occupies and c.target not in present]
    while waiting:
        leaving = {change.target.uuid for change in waiting}
        holders = {each.occupies: each for each in occupying if each.uuid not in leaving}
        blocked = {
            change: f"the {holder.kind} of {holder.service} is still there."
            for change in waiting
            if (holder := holders.get(change.target.occupies)) and holder.service != change.target.service
        }
        refused |= blocked
        # What is refused stays where it is, and may block another in turn.
        waiting = [change for change in waiting if change not in blocked] if blocked else []
    return refused


def _closings(failed: Collection[Change], stored: Collection[Resource]) -> list[Change]:
    """Fail closed: an object whose source restriction could not be written must not stay as it was."""
    unsaved = [change.target for change in failed if change.action != "delete"]
    stale: set[Reference | None] = {each.reference for each in unsaved}
    restrictions = {each.uuid: each.restriction for each in unsaved if each.restriction}

    def is_exposed(each: Resource) -> bool:
        missed_its_own = each.uuid in restrictions and (each.altered or each.restriction != restrictions[each.uuid])
        return missed_its_own or each.restriction in stale

    exposed = filter(is_exposed, stored if unsaved else ())
    return [Change("delete", each, "its source ranges cannot be written", (each.service,)) for each in exposed]
