"""The difference between the objects that the firewall has and those that it should have, for every kind alike."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal

from ..config.settings import Settings
from ..messages import listed
from ..model.events import Event
from ..resources.firewall import Firewall
from ..resources.kinds import kinds_in_order
from ..resources.resource import Reference, Resource
from .desired import Desired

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
