"""The rule for every kind that a setting turns on.

| The setting is | Its objects |
| on | are made, repaired and deleted |
| absent | stay as they are, with a Warning, and go with their Service |
| false or empty | are deleted |

A kind that cannot be read is left alone, with a Warning, and nothing else waits for it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from hashlib import sha256

from ..config.settings import PREFIX, Settings
from ..model.cluster import Cluster
from ..model.events import Event
from ..model.exposure import Exposure
from ..resources.firewall import Firewall
from ..resources.kinds import KINDS, Kind, is_absent, switched_on
from ..resources.resource import Context, Resource
from .diff import Change, Diff

RETRY_SECONDS = 3600


class Kept:
    """The stored objects of the kinds whose setting is absent."""

    def __init__(self, context: Context) -> None:
        self._by_service: dict[str, list[Resource]] = defaultdict(list)
        for kind in (each for each in KINDS.values() if is_absent(each, context.settings)):
            for each in sorted(context.firewall.of(kind), key=lambda each: each.preference(), reverse=True):
                self._by_service[each.service].append(_marked(each, context))

    def for_service(self, exposure: Exposure) -> list[Resource]:
        """Its own, and those that all Services share."""
        return [*self._by_service.get(exposure.service.key, ()), *self._by_service.get("", ())]


def _marked(resource: Resource, context: Context) -> Resource:
    """After an adoption or a new name, the old mark would soon be a stranger's. An edited one waits for its repair."""
    mark = resource.description if resource.altered else context.owner.mark(resource.service)
    return replace(resource, description=mark)  # type: ignore[type-var]


def kind_events(exposures: Sequence[Exposure], context: Context, kept: Kept) -> Iterator[tuple[str, Event]]:
    """By Service, or "" where none is concerned."""
    for name, why in context.firewall.unreadable_kinds.items():
        kind = KINDS[name]
        effect = f"The firewall's entries for {PREFIX}{kind.setting} cannot be created or changed."
        event = Event(kind.refusal_reason, f"{effect} {why}")
        yield from ((key, event) for key in [each.service.key for each in exposures if kind.concerns(each)] or [""])
    for exposure in exposures:
        for kind in dict.fromkeys(map(type, kept.for_service(exposure))):
            yield exposure.service.key, _absent(kind)


def _absent(kind: Kind) -> Event:
    fix = f"Put the setting back, or set it to {kind.off} to remove that."
    return Event("SettingAbsent", f"{PREFIX}{kind.setting} is not set, so what it made stays as it is. {fix}")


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
