"""The rule for every kind that a setting turns on.

While the setting is on, its objects are made and repaired. Otherwise they are deleted.
A kind that cannot be read is left alone, with a Warning, and nothing else waits for it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Sequence
from hashlib import sha256

from ..config.settings import PREFIX, Settings
from ..model.cluster import Cluster
from ..model.events import Event
from ..model.exposure import Exposure
from ..resources.firewall import Firewall
from ..resources.kinds import KINDS, Kind, switched_on
from ..resources.resource import Context
from .diff import Change, Diff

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
