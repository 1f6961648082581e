"""The objects that the firewall should have.

The difference between the objects that the firewall has and those that it should have, for every kind alike.

The rule for every kind that a setting turns on.

While the setting is on, its objects are made and repaired. Otherwise they are deleted.
A kind that cannot be read is left alone, with a Warning, and nothing else waits for it.

The order of changes within one kind. The firewall checks an object against what was saved before the request.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from hashlib import sha256
from typing import Any, Literal

from ..kinds.firewall import Context, Firewall, Reference, Resource
from ..kinds.registry import KINDS, Kind, is_managed, kinds_in_order, switched_on
from ..model.cluster import Cluster
from ..model.errors import listed
from ..model.frontend import Exposure
from ..model.notices import Event
from ..settings.table import PREFIX, Settings


@dataclass(frozen=True)
class Desired:
    resources: dict[Reference, Resource]
    users: dict[Reference, tuple[str, ...]]  # the Services that need each, oldest first


def desire(exposures: Iterable[Exposure], context: Context) -> Desired:
    kinds = [kind for kind in kinds_in_order(KINDS) if is_managed(kind, context.settings, context.firewall)]
    resources = {}
    users: dict[Reference, dict[str, None]] = defaultdict(dict)
    for exposure in exposures:
        for resource in (each for kind in kinds for each in kind.desire(exposure, context)):
            resources[reference := resource.reference] = resource
            users[reference][exposure.service.key] = None
    return Desired(resources, {reference: tuple(services) for reference, services in users.items()})


Action = Literal["create", "update", "replace", "delete"]


@dataclass(frozen=True)
class Change:
    """`replace` deletes and creates again. That is the only way a virtual IP, with its forwards, changes interface."""

    action: Action
    target: Resource
    reason: str
    services: tuple[str, ...] = ()


@dataclass(frozen=True)
class Diff:
    changes: tuple[Change, ...]  # each kind after those that it refers to
    events: dict[str, list[Event]]  # by Service, or "" where there is none


def compare(desired: Desired, firewall: Firewall, settings: Settings, why_gone: Callable[[str], str]) -> Diff:
    stopped = {} if settings.teardown else {each.reference: each for each in firewall.ours if each.disabled}
    named_by_stopped = firewall.named_by_stopped if stopped else frozenset()
    changes: list[Change] = []
    events: dict[str, list[Event]] = defaultdict(list)
    replaced: dict[Reference, str] = {}
    unused: list[Resource] = []
    kinds = kinds_in_order(firewall.optional_kinds)
    for kind in kinds:
        wanted = [
            each for reference, each in desired.resources.items() if type(each) is kind and reference not in stopped
        ]
        stored = [
            each for each in firewall.of(kind) if settings.serves(each.service) and not (stopped and each.disabled)
        ]
        pairs, spare = _pair(wanted, stored)
        unused += (each for each in spare if each.reference not in named_by_stopped)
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
            events[outcome[0]].append(outcome[1])
    changes.sort(key=lambda each: (kinds.index(type(each.target)), str(each.target), each.action, each.target.uuid))
    return Diff(tuple(changes), dict(events))


def _pair(
    wanted: list[Resource], stored: list[Resource]
) -> tuple[list[tuple[Resource, Resource | None]], list[Resource]]:
    """Return each wanted object with the stored one to reuse for it, and the stored ones that are left over."""
    pairs: list[tuple[Resource, Resource | None]] = []
    unmatched = [(each, each.likenesses()) for each in wanted]
    spare = [(each, each.likenesses()) for each in sorted(stored, key=lambda each: each.preference())]
    for level in range(len(spare[0][1]) if spare else 0):
        alike: dict[Hashable, list[tuple[Resource, Sequence[Hashable]]]] = defaultdict(list)
        for entry in spare:
            alike[entry[1][level]].append(entry)
        waiting, unmatched = unmatched, []
        for new, likenesses in waiting:
            if candidates := alike.get(likenesses[level]):
                pairs.append((new, candidates.pop(0)[0]))
            else:
                unmatched.append((new, likenesses))
        spare = [entry for entries in alike.values() for entry in entries]
    return pairs + [(new, None) for new, _ in unmatched], [old for old, _ in spare]


def _first_replaced(old: Resource, replaced: dict[Reference, str]) -> str:
    return next((replaced[each] for each in old.references if each in replaced), "") if replaced else ""


def _edit(action: Action, new: Any, old: Resource, desired: Desired, otherwise: str = "") -> Change:
    reason = ", ".join(_differences(old, new)) or otherwise
    return Change(action, replace(new, uuid=old.uuid), reason, desired.users[new.reference])


def _remove(
    unused: list[Resource],
    desired: Desired,
    firewall: Firewall,
    serves: Callable[[str], bool],
    why_gone: Callable[[str], str],
) -> Iterator[Change | tuple[str, Event]]:
    """Yield a deletion for each that can go, and a Service with an Event for each that someone else keeps."""
    named_by: dict[Reference, set[str]] = defaultdict(set)
    for resource in firewall.ours if unused else ():
        for reference in (*resource.references, *resource.optional_references):
            named_by[reference].add(resource.service)
    for old in unused:
        users = tuple(sorted(named_by[old.reference] - {""}))
        if old.carries_traffic:
            yield Change("delete", old, why_gone(old.service), (old.service,))
        elif old.reference in desired.resources or not all(map(serves, users)):
            continue  # Deleting a second spelling of a desired address would take the address off the interface.
        elif pin := old.pinned_by(firewall):
            message = (
                f"{old.identity} is left on the firewall, because {pin} uses it. It goes once that no longer does."
            )
            yield from ((user, Event("LeftOnFirewall", message)) for user in users or [""])
        else:
            yield Change("delete", old, "no Service needs it", users)


def _differences(old: Any, new: Resource) -> Iterator[str]:
    for field in fields(old):
        was, now = getattr(old, field.name), getattr(new, field.name)
        if not field.compare or was == now:
            continue
        if field.name == "altered":
            yield "it was edited on the firewall"
        elif isinstance(now, tuple):
            had, has = set(was), set(now)
            steps = [f"+{each}" for each in now if each not in had] + [f"-{each}" for each in was if each not in has]
            yield listed(steps, between=" ")
        else:
            name = field.metadata.get("label", field.name.replace("_", " "))
            yield f"{name} {'none' if was == '' else was} -> {'none' if now == '' else now}"


RETRY_SECONDS = 3600


def kind_events(exposures: Sequence[Exposure], context: Context) -> Iterator[tuple[str, Event]]:
    """By Service, or "" where none is concerned."""
    for name, why in context.firewall.unreadable_kinds.items():
        kind = KINDS[name]
        effect = f"The firewall's entries for {PREFIX}{kind.setting} cannot be created or changed."
        event = Event(kind.refusal_reason, f"{effect} {why}")
        yield from ((key, event) for key in [each.service.key for each in exposures if kind.concerns(each)] or [""])


def kinds_in_use(settings: Settings, cluster: Cluster, firewall: Firewall) -> tuple[str, ...]:
    """Those of which the firewall may hold some. A kind is forgotten only after the write that empties it."""
    made = {*switched_on(settings), *(each.kind for each in firewall.ours)}.intersection(firewall.optional_kinds)
    return tuple(sorted(made.union(cluster.memory.kinds)))


def emptied_kinds(settings: Settings, cluster: Cluster, firewall: Firewall, diff: Diff) -> tuple[str, ...]:
    """Those that need not be read again once these changes are in force."""
    if settings.teardown or cluster.memory.forbidden or not firewall.optional_kinds:
        return ()
    deleted = {change.target.uuid for change in diff.changes if change.action == "delete"}
    staying = {*switched_on(settings), *(each.kind for each in firewall.ours if each.uuid not in deleted)}
    return tuple(each for each in firewall.optional_kinds if each not in staying)


def by_attempt(changes: Sequence[Change]) -> dict[str, list[Change]]:
    """The saves for each kind and Service, by a digest that changes as soon as that Service asks for anything else."""
    groups = defaultdict(list)
    for change in changes:
        if change.target.setting and change.action != "delete":
            groups[change.target.kind, change.target.service].append(change)
    return {_digest(group): group for group in groups.values()}


def _digest(changes: Sequence[Change]) -> str:
    text = sorted(f"{each.target.kind} {each.target.description} {each.target}" for each in changes)
    return sha256("\n".join(text).encode()).hexdigest()[:12]


def without_reverted(diff: Diff, cluster: Cluster) -> Diff:
    """Leave out what was reverted a short while ago. Trying it again would only stop the same service again."""
    attempts = by_attempt(diff.changes) if cluster.reverted else {}
    waiting = [group for digest, group in attempts.items() if digest in cluster.reverted]
    events, left_out = dict(diff.events), {change for group in waiting for change in group}
    for group in waiting:
        service = group[0].target.service
        events[service] = [*events.get(service, ()), reverted_event(type(group[0].target))]
    return Diff(tuple(each for each in diff.changes if each not in left_out), events) if waiting else diff


def reverted_event(kind: Kind) -> Event:
    return Event(
        kind.refusal_reason,
        f"{kind.served_by} did not come back with our change, so that was reverted. Check its log on the firewall. "
        "The change is tried again in an hour, or as soon as this Service asks for something else.",
    )


def in_batches(changes: Sequence[Change]) -> list[Sequence[Change]]:
    """All saves or all deletions. An object is created before another names it, and deleted after that other."""
    named = {each for change in changes for each in change.target.references if each[0] == change.target.kind}
    inner = [each for each in changes if each.action != "update" and each.target.reference in named] if named else []
    if not inner or len(inner) == len(changes):
        return [changes]
    apart = set(inner)
    outer = [each for each in changes if each not in apart]
    return [outer, inner] if inner[0].action == "delete" else [inner, outer]
