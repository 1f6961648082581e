"""The objects that the firewall should have, and how it differs from them, for every kind alike.

The objects of a kind whose setting is off are deleted. A kind that cannot be read is left alone, with a Warning.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from hashlib import sha256
from itertools import chain

from ..kinds.alias import Alias, live_tables
from ..kinds.firewall import Context, Firewall, Reference, Resource
from ..kinds.guard import Guard
from ..kinds.port_forward import PortForward, only_forwards
from ..kinds.registry import KINDS, is_managed, kinds_in_order
from ..kinds.virtual_ip import VirtualIP
from ..model.errors import listed
from ..model.frontend import ServicePlan
from ..model.notices import Notice
from ..model.records import Record, replace
from ..settings.table import Settings
from .types import Action, Change

RETRY_SECONDS = 3600  # until a change that was reverted is tried again


class Desired(Record):
    resources: dict[Reference, Resource]
    users: dict[Reference, tuple[str, ...]]  # the Services that need each, oldest first


def desire(services: Iterable[ServicePlan], context: Context) -> Desired:
    kinds = [kind for kind in kinds_in_order(KINDS) if is_managed(kind, context.settings, context.firewall)]
    resources = {}
    users: dict[Reference, dict[str, None]] = defaultdict(dict)
    for planned in services:
        for resource in chain.from_iterable(kind.desire(planned, context) for kind in kinds):
            resources[reference := resource.reference] = resource
            users[reference][planned.key] = None
    return Desired(resources, {reference: tuple(services) for reference, services in users.items()})


def compare(
    desired: Desired, firewall: Firewall, settings: Settings, why_gone: Callable[[str], str]
) -> tuple[list[Change], list[Notice]]:
    """Each kind comes after those that it refers to."""
    stopped = {} if settings.teardown else {own.reference: own for own in firewall.ours if own.disabled}
    kept = _kept_for(only_forwards(stopped.values()), desired, firewall) if stopped else set()
    changes: list[Change] = []
    notices: list[Notice] = []
    replaced: dict[Reference, str] = {}
    unused: list[Resource] = []
    kinds = kinds_in_order(firewall.optional_kinds)
    for kind in kinds:
        wanted = [new for reference, new in desired.resources.items() if type(new) is kind and reference not in stopped]
        stored = [own for own in firewall.of(kind) if settings.serves(own.service) and not (stopped and own.disabled)]
        pairs, spare = _pair(wanted, stored)
        unused += (own for own in spare if own.reference not in kept)
        for new, old in pairs:
            if old and (why := new.why_replace(old) or _first_replaced(old, replaced)):
                replaced[new.reference] = why
                changes.append(_edit("replace", new, old, desired, why))
            elif not old:
                users = desired.users[new.reference]
                changes.append(Change("create", new, new.purpose(users), users))
            elif old != new:
                changes.append(_edit("update", new, old, desired))
    for outcome in _remove(unused, desired, firewall, settings.serves, why_gone):
        if isinstance(outcome, Change):
            changes.append(outcome)
        else:
            notices.append(outcome)
    changes.sort(key=lambda change: (kinds.index(type(change.target)), *_place(change)))
    return _keeping_nested_lists(changes, firewall), notices


def _kept_for(stopped: Iterable[PortForward], desired: Desired, firewall: Firewall) -> set[Reference]:
    """The administrator may enable a forward that we no longer want, and it must then be no wider than it was."""
    unwanted = (forward for forward in stopped if forward.reference not in desired.resources)
    guards = (guard for own in unwanted for guard in firewall.of_service(Guard, own.service) if guard.limits(own))
    return {*firewall.named_by_stopped, *(kept for guard in guards for kept in (guard.reference, *guard.references))}


def after_changes(changes: Sequence[Change], firewall: Firewall) -> Firewall:
    """Only our objects, as they then are."""
    changed = {change.target.uuid for change in changes}
    written = (change.target for change in changes if change.action != "delete")
    return Firewall(ours=(*(own for own in firewall.ours if own.uuid not in changed), *written))


def _place(change: Change) -> tuple[str, str, str]:
    return str(change.target), change.action, change.target.uuid


def _pair(
    wanted: list[Resource], stored: list[Resource]
) -> tuple[list[tuple[Resource, Resource | None]], list[Resource]]:
    """Return each wanted object with the stored one to reuse for it, and the stored ones that are left over."""
    pairs: list[tuple[Resource, Resource | None]] = []
    unmatched = [(new, new.match_keys()) for new in wanted]
    spare = [(old, old.match_keys()) for old in sorted(stored, key=Resource.preference)]
    for level in range(len(spare[0][1]) if spare else 0):
        alike: dict[Hashable, list[tuple[Resource, Sequence[Hashable]]]] = defaultdict(list)
        for entry in spare:
            alike[entry[1][level]].append(entry)
        waiting, unmatched = unmatched, []
        for new, match_keys in waiting:
            if candidates := alike.get(match_keys[level]):
                pairs.append((new, candidates.pop(0)[0]))
            else:
                unmatched.append((new, match_keys))
        spare = [entry for entries in alike.values() for entry in entries]
    return pairs + [(new, None) for new, _ in unmatched], [old for old, _ in spare]


def _first_replaced(old: Resource, replaced: dict[Reference, str]) -> str:
    return next((replaced[named] for named in old.references if named in replaced), "") if replaced else ""


def _edit(action: Action, new: Resource, old: Resource, desired: Desired, otherwise: str = "") -> Change:
    reason = ", ".join(_differences(old, new)) or otherwise
    return Change(action, replace(new, uuid=old.uuid), reason, desired.users[new.reference])


def _remove(
    unused: list[Resource],
    desired: Desired,
    firewall: Firewall,
    serves: Callable[[str], bool],
    why_gone: Callable[[str], str],
) -> Iterator[Change | Notice]:
    """Yield a deletion for each that can go, and a notice for each that someone else keeps."""
    if not unused:
        return
    named_by: dict[Reference, set[str]] = defaultdict(set)
    for own in firewall.ours:
        for reference in own.references + (own.source_nats if isinstance(own, PortForward) else ()):
            named_by[reference].add(own.service)
    for old in unused:
        users = tuple(sorted(named_by[old.reference] - {""}))
        if old.carries_traffic:
            yield Change("delete", old, why_gone(old.service), (old.service,))
        elif (isinstance(old, VirtualIP) and old.reference in desired.resources) or not all(map(serves, users)):
            continue  # Deleting a second spelling of a desired address would take the address off the interface.
        elif pin := old.pinned_by(firewall):
            message = (
                f"{old.identity} is left on the firewall, because {pin} uses it. It goes once that no longer does."
            )
            yield from (Notice("LeftOnFirewall", message, user) for user in users or [""])
        else:
            yield Change("delete", old, "no Service needs it", users)


def _keeping_nested_lists(changes: list[Change], firewall: Firewall) -> list[Change]:
    """A group that has to stay, as when someone else's rule names it, keeps its list."""
    changed = {change.target.uuid for change in changes}
    needed = {(Alias.kind, group.nests) for group in live_tables(firewall) if group.uuid not in changed}
    return [change for change in changes if change.action != "delete" or change.target.reference not in needed]


def _differences(old: Resource, new: Resource) -> Iterator[str]:
    for name in old.managed_fields():
        was, now = getattr(old, name), getattr(new, name)
        if was == now:
            continue
        if name == "altered":
            yield "it was edited on the firewall"
        elif isinstance(now, tuple):
            yield additions_and_removals(was, now)
        else:
            label = "address" if name == "destination" else name.replace("_", " ")
            yield f"{label} {'none' if was == '' else was} -> {'none' if now == '' else now}"


def additions_and_removals(was: Collection[object], now: Collection[object]) -> str:
    had, has = set(was), set(now)
    steps = [f"+{entry}" for entry in now if entry not in had] + [f"-{entry}" for entry in was if entry not in has]
    return listed(steps, between=" ")


def by_attempt(changes: Sequence[Change]) -> dict[str, list[Change]]:
    """The saves for each kind and Service, by a digest that changes as soon as that Service asks for anything else."""
    groups = defaultdict(list)
    for change in changes:
        if change.target.phase == "extras" and change.action != "delete":
            groups[change.target.kind, change.target.service].append(change)
    return {_digest(group): group for group in groups.values()}


def _digest(changes: Sequence[Change]) -> str:
    text = sorted(f"{change.target.kind} {change.target.description} {change.target}" for change in changes)
    return sha256("\n".join(text).encode()).hexdigest()[:12]


def without_reverted(changes: list[Change], reverted: Collection[str]) -> tuple[list[Change], list[Notice]]:
    """Leave out what was reverted a short while ago. Trying it again would only stop the same service again."""
    if not reverted:
        return changes, []
    waiting = [group for digest, group in by_attempt(changes).items() if digest in reverted]
    left_out = {change for group in waiting for change in group}
    return [change for change in changes if change not in left_out], [reverted_notice(group[0]) for group in waiting]


def reverted_notice(change: Change) -> Notice:
    kind = type(change.target)
    return Notice(
        kind.refusal_reason,
        f"{kind.api.restarts} did not come back with our change, so that was reverted. Check its log on the firewall. "
        "The change is tried again in an hour, or as soon as this Service asks for something else.",
        change.target.service,
    )


def in_batches(changes: Sequence[Change]) -> list[Sequence[Change]]:
    """All saves or all deletions. An object is created before another names it, and deleted after that other."""
    named = {inner for change in changes for inner in change.target.references if inner[0] == change.target.kind}
    inner = (
        [change for change in changes if change.action != "update" and change.target.reference in named]
        if named
        else []
    )
    if not inner or len(inner) == len(changes):
        return [changes]
    apart = set(inner)
    outer = [change for change in changes if change not in apart]
    return [outer, inner] if inner[0].action == "delete" else [inner, outer]
