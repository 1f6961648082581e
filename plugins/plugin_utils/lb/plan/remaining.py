"""What becomes of a plan's changes once some cannot be made, and which addresses then still work.

The writer asks this, and decides nothing itself. A Service's status changes only for an address that does not work.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ..kinds.alias import Alias
from ..kinds.firewall import Firewall, Reference, Resource
from ..kinds.guard import Guard
from ..kinds.port_forward import PortForward, only_forwards
from ..model.notices import Notice
from ..model.records import Address, Record
from .types import Change, FailedFrontend, Fault

Refusals = Mapping[Change, str]


_Key = tuple[str, int, str]
"""A Service, a family and the name of a frontend."""


class RemainingChanges(Record):
    changes: list[Change]  # those that go ahead
    collisions: dict[Change, str]  # forwards that are refused, because another Service's forward is still there
    rules_to_close: list[Change]  # deletions that keep a failure from leaving something open


class _Unmet(Record):
    """The objects that are not as planned, by what that means for whatever needs them."""

    unusable: set[Reference]
    too_wide: set[Reference]  # as the sources of a forward
    unguarded: set[str]  # Services

    def holds_up(self, resource: Resource) -> bool:
        if not isinstance(resource, PortForward):
            return not self.unusable.isdisjoint(resource.references)
        needs = set(resource.references) - {resource.restriction}
        return (
            resource.restriction in self.too_wide or resource.service in self.unguarded or bool(needs & self.unusable)
        )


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
    going, unguarded = _supported(without_unclaimed(changes, unclaimed), refusals, stored, unloaded)
    if collisions := _collisions(going, only_forwards(stored)):
        going, _ = _supported(going, {**refusals, **collisions}, stored, unloaded)
    failed = set(changes).difference(going) if len(going) < len(changes) else set()
    if stuck := {change.target.service for change in failed if change.target.carries_traffic}:
        going = [change for change in going if change.action != "delete" or not _may_guard(change.target, stuck)]
    return RemainingChanges(going, collisions, _rules_to_close(failed, stored, unloaded, unguarded))


def _may_guard(resource: Resource, stuck: Collection[str]) -> bool:
    """A forward that stays as it was may still need its own guards, and those that keep others off its address."""
    return isinstance(resource, Guard) and (resource.service in stuck or resource.role == "others")


def kinds_to_reapply(changes: Sequence[Change], firewall: Firewall, pending_applies: Collection[str]) -> frozenset[str]:
    """pf keeps a sticky client on its node, even one that has left the list, until the forwards are applied."""
    updated = (change.target for change in changes if change.action == "update")
    shrinking = {
        new.name
        for new in updated
        if isinstance(new, Alias) and (old := firewall.find(Alias, new.name)) and old.loses_members_to(new)
    }
    sticky = {forward.backends for forward in firewall.of(PortForward) if forward.sticky}
    may_lose_a_node = sticky if Alias.kind in pending_applies else sticky & shrinking
    return frozenset([PortForward.kind] if may_lose_a_node else [])


def without_unclaimed(changes: Sequence[Change], services: Collection[str]) -> list[Change]:
    """Leave out what only these Services want. What carries their traffic may still go: that never opens anything."""
    unclaimed = set(services)

    def stays(change: Change) -> bool:
        if change.action == "delete":
            return change.target.carries_traffic or unclaimed.isdisjoint(change.services)
        return not change.services or not unclaimed.issuperset(change.services)

    return list(filter(stays, changes) if unclaimed else changes)


def _too_wide(planned: Iterable[Resource], held: Mapping[Reference, Resource]) -> set[Reference]:
    """The aliases that, as they are in force, let someone in whom the plan keeps out."""
    pairs = ((new, held.get(new.reference)) for new in planned if isinstance(new, Alias))
    return {new.reference for new, old in pairs if not (isinstance(old, Alias) and old.admits_no_more_than(new))}


def _supported(
    changes: list[Change], refusals: Refusals, stored: Collection[Resource], unloaded: Collection[Resource]
) -> tuple[list[Change], set[str]]:
    """Leave out what is refused, and what needs an object that could not be saved and will not do as it is.

    Also return the Services whose guard is not in force.
    """
    if not refusals and not unloaded:
        return changes, set()
    held = {own.reference: own for own in stored}

    def lacks(new: Resource) -> bool:
        return not ((old := held.get(new.reference)) and old.stands_in_for(new))

    unsaved = [change.target for change in refusals if change.action in ("create", "update")]
    unmet = _Unmet({new.reference for new in unsaved if lacks(new)}, _too_wide([*unsaved, *unloaded], held), set())
    unfilled = {own.reference for own in unloaded if isinstance(own, Alias)} - held.keys()
    going = []
    for change in changes:
        target, is_save = change.target, change.action != "delete"
        # A forward that works is not pointed at an empty table.
        would_break = (
            change.action == "update" and isinstance(target, PortForward) and (Alias.kind, target.backends) in unfilled
        )
        if is_held_up := is_save and (would_break or unmet.holds_up(target)):
            unmet.unusable.add(target.reference)
        elif change not in refusals:
            going.append(change)
        if is_save and target.phase == "guards" and (is_held_up or change in refusals or target in unloaded):
            unmet.unguarded.update(change.services if lacks(target) else ())
    return going, unmet.unguarded


def _collisions(changes: list[Change], stored: Collection[PortForward]) -> dict[Change, str]:
    """An address and port pass to another Service only once the former holder has let go of them."""
    if not (enabled := [forward for forward in stored if not forward.disabled]):
        return {}
    present = set(enabled)
    saves = ((change, change.target) for change in changes if change.action != "delete")
    waiting = {
        change: new for change, new in saves if isinstance(new, PortForward) and not (new.disabled or new in present)
    }
    refused: dict[Change, str] = {}
    while waiting:
        leaving = {new.uuid for new in waiting.values()}
        staying = [old for old in enabled if old.uuid not in leaving]
        holders = {(old.destination, old.port): old.service for old in staying}
        ranges = [old for old in staying if old.port.last]
        blocked = {
            change: f"the rule of {holder} is still there."
            for change, new in waiting.items()
            if (
                holder := _holder_among(staying if new.port.last else ranges, new)
                or holders.get((new.destination, new.port))
            )
            and holder != new.service
        }
        refused |= blocked
        # What is refused stays where it is, and may block another in turn.
        waiting = {change: new for change, new in waiting.items() if change not in blocked} if blocked else {}
    return refused


def _holder_among(forwards: Iterable[PortForward], new: PortForward) -> str:
    others = (old for old in forwards if old.service != new.service and old.destination == new.destination)
    return next((old.service for old in others if old.port.shared_with(new.port)), "")


def _rules_to_close(
    failed: Collection[Change], stored: Collection[Resource], unloaded: Collection[Resource], unguarded: Collection[str]
) -> list[Change]:
    """Fail closed: what could not be narrowed to the sources, interface and ports asked for must not stay as it was."""
    unsaved = [change.target for change in failed if change.action != "delete"]
    if not unsaved and not unloaded:
        return []
    too_wide = _too_wide([*unsaved, *unloaded], {own.reference: own for own in stored})
    restrictions = {new.uuid: new.restriction for new in only_forwards(unsaved) if new.restriction}
    updates = {new.uuid: new for new in only_forwards(change.target for change in failed if change.action == "update")}

    def why_close(old: PortForward) -> str:
        missed_its_own = old.uuid in restrictions and (old.altered or old.restriction != restrictions[old.uuid])
        if missed_its_own or old.restriction in too_wide:
            return "its source ranges cannot be written"
        if old.service in unguarded:
            return "what must guard it is not in force"
        is_outdated = old.uuid in updates and not old.stands_in_for(updates[old.uuid])
        return "its interface or port cannot be changed" if is_outdated else ""

    enabled = (old for old in only_forwards(stored) if not old.disabled)
    return [Change("delete", old, why, (old.service,)) for old in enabled if (why := why_close(old))]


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
    failed, doubtful = set(changes).difference(made), {own.reference for own in unloaded}

    def is_confirmed(forward: PortForward) -> bool:
        return not any(named in doubtful or named[0] in unchecked_kinds for named in forward.references)

    going = {change.target.uuid for change in (*failed, *rules_to_close) if change.action in ("delete", "replace")}
    planned = _by_family(change.target for change in changes if change.action != "delete")
    present = _by_family(own for own in stored if own.uuid not in going)
    failed_frontends = []
    for key in sorted({*planned, *present, *_by_family(change.target for change in rules_to_close)}):
        forwards = present.get(key, [])
        in_place = [own for own in forwards if key not in planned or own.destination == planned[key][0].destination]
        if not any(map(is_confirmed, in_place)):
            fault: Fault = "unconfirmed" if in_place else "unmoved" if forwards else "closed"
            failed_frontends.append(FailedFrontend(*key[:2], fault, key[2]))
    return tuple(failed_frontends)


def still_served(
    planned: Sequence[Address], shown: Sequence[Address], failed_frontends: Iterable[FailedFrontend]
) -> tuple[Address, ...]:
    """The addresses for a status that now has `shown`. It keeps what is still forwarded, and gains only what works."""
    faults = {failed.family: failed.fault for failed in failed_frontends}
    served: list[Address] = []
    for address in planned:
        fault = faults.get(address.version)
        if not fault or (fault == "unconfirmed" and address in shown):
            served.append(address)
        elif fault == "unmoved":
            served += [former for former in shown if former.version == address.version][:1]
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
    for forward in only_forwards(resources):
        if forward.destination and not forward.is_twin:
            forwards[forward.service, forward.destination.version, forward.frontend_name].append(forward)
    return forwards
