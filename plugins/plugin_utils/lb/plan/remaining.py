"""What becomes of a plan's changes once some cannot be made. The writer asks this, and decides nothing itself.

Which addresses still work after a write that did not all succeed. A status changes only for those that do not.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ..kinds.firewall import Firewall, Reference, Resource
from ..kinds.port_forward import PortForward
from ..model.notices import Notice
from ..model.records import Address, Record
from .types import Change, FailedFrontend, Fault

Refusals = Mapping[Change, str]


class RemainingChanges(Record):
    changes: list[Change]  # those that go ahead
    refusals: dict[Change, str]  # the given ones, and those that follow from them
    rules_to_close: list[Change]  # deletions that keep a failure from leaving something open


class _Unmet(Record):
    """The objects that are not as planned, by what that means for whatever names them."""

    unusable: set[Reference]
    too_wide: set[Reference | None]  # as a restriction

    def holds_up(self, each: Resource) -> bool:
        needs = (reference for reference in each.references if reference != each.restriction)
        return each.restriction in self.too_wide or not self.unusable.isdisjoint(needs)


def remaining_changes(
    changes: Sequence[Change],
    refusals: Refusals,
    stored: Collection[Resource] = (),
    unclaimed: Collection[str] = (),
    unloaded: Collection[Resource] = (),
) -> RemainingChanges:
    """`stored` is what the firewall was just seen to have in force, and `unclaimed` the Services whose claim failed.

    `unloaded` is what it saved and then failed to put in force.
    """
    going = _supported(_claimed(changes, set(unclaimed)), refusals, stored, unloaded)
    if stored and (collisions := _collisions(going, stored)):
        refusals = {**refusals, **collisions}
        going = _supported(going, refusals, stored, unloaded)
    failed = set(changes).difference(going) if len(going) < len(changes) else set()
    return RemainingChanges(going, dict(refusals), _rules_to_close(failed, stored, unloaded))


def kinds_to_reapply(changes: Sequence[Change], firewall: Firewall, pending_applies: Collection[str]) -> frozenset[str]:
    """The kinds that pin clients to a list that may lose a member. They are applied once the list is in force."""
    shrinking = {
        new.reference
        for new in (change.target for change in changes if change.action == "update")
        if (old := firewall.find(type(new), new.identity)) and old.loses_members_to(new)
    }
    if not shrinking and not pending_applies:
        return frozenset()
    pinning = (
        each
        for each in firewall.ours
        if (pin := each.pins_clients_to) and (pin in shrinking or pin[0] in pending_applies)
    )
    return frozenset(each.kind for each in pinning)


def _claimed(changes: Sequence[Change], unclaimed: set[str]) -> list[Change]:
    """Leave out what only those Services want. What carries their traffic may still go: that never opens anything."""

    def stays(change: Change) -> bool:
        if change.action == "delete":
            return change.target.carries_traffic or unclaimed.isdisjoint(change.services)
        return not change.services or not unclaimed.issuperset(change.services)

    return list(filter(stays, changes) if unclaimed else changes)


def _unmet(unsaved: Collection[Resource], stored: Collection[Resource], unloaded: Collection[Resource]) -> _Unmet:
    held = {each.reference: each for each in stored}
    pairs = [(each, held.get(each.reference)) for each in (*unsaved, *unloaded)]
    return _Unmet(
        unusable={new.reference for new, old in pairs[: len(unsaved)] if not (old and old.stands_in_for(new))},
        too_wide={new.reference for new, old in pairs if not (old and old.admits_no_more_than(new))},
    )


def _supported(
    changes: list[Change], refusals: Refusals, stored: Collection[Resource], unloaded: Collection[Resource]
) -> list[Change]:
    """Leave out what is refused, and what refers to an object that could not be saved and will not do as it is."""
    if not refusals and not unloaded:
        return changes
    unmet = _unmet([change.target for change in refusals if change.action in ("create", "update")], stored, unloaded)
    going = []
    for change in changes:
        if change.action != "delete" and unmet.holds_up(change.target):
            unmet.unusable.add(change.target.reference)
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


def _rules_to_close(
    failed: Collection[Change], stored: Collection[Resource], unloaded: Collection[Resource]
) -> list[Change]:
    """Fail closed: what could not be narrowed to the sources, interface and ports asked for must not stay as it was."""
    unsaved = [change.target for change in failed if change.action != "delete"]
    if not unsaved and not unloaded:
        return []
    too_wide = _unmet(unsaved, stored, unloaded).too_wide
    restrictions = {each.uuid: each.restriction for each in unsaved if each.restriction}
    updates = {change.target.uuid: change.target for change in failed if change.action == "update"}

    def why_close(each: Resource) -> str:
        missed_its_own = each.uuid in restrictions and (each.altered or each.restriction != restrictions[each.uuid])
        if missed_its_own or each.restriction in too_wide:
            return "its source ranges cannot be written"
        is_outdated = each.uuid in updates and not each.stands_in_for(updates[each.uuid])
        return "its interface or port cannot be changed" if is_outdated else ""

    forwards = (each for each in stored if each.carries_traffic and not each.disabled)
    return [Change("delete", each, why, (each.service,)) for each in forwards if (why := why_close(each))]


_Key = tuple[str, int, str]


def find_failed_frontends(
    changes: Sequence[Change],
    made: Sequence[Change],
    rules_to_close: Sequence[Change],
    stored: Collection[Resource],
    unloaded: Collection[Resource],
    unchecked_kinds: Collection[str],
) -> tuple[FailedFrontend, ...]:
    """`made` are those of `changes` that went ahead, and `stored` the forwards that were read after them."""
    if len(made) == len(changes) and not (unloaded or unchecked_kinds):
        return ()
    failed, doubtful = set(changes).difference(made), {each.reference for each in unloaded}

    def is_confirmed(forward: PortForward) -> bool:
        return not any(each in doubtful or each[0] in unchecked_kinds for each in forward.references)

    going = {each.target.uuid for each in (*failed, *rules_to_close) if each.action in ("delete", "replace")}
    planned = _by_family(change.target for change in changes if change.action != "delete")
    present = _by_family(each for each in stored if each.uuid not in going)
    failed_frontends = []
    for key in sorted({*planned, *present, *_by_family(change.target for change in rules_to_close)}):
        forwards = present.get(key, [])
        in_place = [each for each in forwards if key not in planned or each.destination == planned[key][0].destination]
        if not any(map(is_confirmed, in_place)):
            fault: Fault = "unconfirmed" if in_place else "unmoved" if forwards else "closed"
            failed_frontends.append(FailedFrontend(*key[:2], fault, key[2]))
    return tuple(failed_frontends)


def still_served(
    planned: Sequence[Address], shown: Sequence[Address], failed_frontends: Iterable[FailedFrontend]
) -> tuple[Address, ...]:
    """The addresses for a status that now has `shown`. It keeps what is still forwarded, and gains only what works."""
    states = {each.family: each.fault for each in failed_frontends}
    served: list[Address] = []
    for address in planned:
        state = states.get(address.version)
        if not state or (state == "unconfirmed" and address in shown):
            served.append(address)
        elif state == "unmoved":
            served += [each for each in shown if each.version == address.version][:1]
    return tuple(served)


def unloaded_notices(
    changes: Sequence[Change], stored: Collection[Resource], unloaded: Mapping[Resource, str]
) -> Iterator[Notice]:
    """For each object that is saved and not in force, one to each Service that needs it."""
    if not unloaded:
        return
    users: dict[Reference, set[str]] = defaultdict(set)
    for resource in (*stored, *(change.target for change in changes if change.action != "delete")):
        for reference in resource.references:
            users[reference].add(resource.service)
    for resource, why in unloaded.items():
        message = f"The {resource.kind} {resource} is saved, and not in force: {why}"
        for service in sorted((users[resource.reference] | {resource.service}) - {""}) or [""]:
            yield Notice(resource.refusal_reason, message, service)


def _by_family(resources: Iterable[Resource]) -> dict[_Key, list[PortForward]]:
    forwards = defaultdict(list)
    for each in resources:
        if isinstance(each, PortForward) and each.destination:
            forwards[each.service, each.destination.version, each.frontend_name].append(each)
    return forwards
