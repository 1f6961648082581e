"""The settings in force: which policy a runner uses, and whether its own may replace the recorded one."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import get_args

from ..kube.api import Api
from ..kube.leaders import Leader
from ..kube.lock import Lock, LoopPass
from ..kube.record import (
    DamagedRecordError,
    ForbiddenRecordError,
    PolicyRecord,
    forbidden,
    policy_text,
    read_record,
    record_name,
    write_record,
)
from ..model.errors import RefusedSettingsError, listed
from ..model.notices import Notice
from ..model.records import replace
from ..plan.summary import Problem, Summary
from ..plan.types import Plan
from ..settings.policy import ORIGINS, differences
from ..settings.pools import NO_POOL
from ..settings.table import Comparison, Origin, Settings

WOULD_BE_REFUSED = "A pass would be refused."
_RANKS = get_args(Origin)
_MOST_LINES = 30
_OVERRULE = "add --replace-settings (opnsense_lb_replace_settings: true)"
_UNRECORDED = "Until then, other runners cannot know this loop's settings."


class InForce:
    """Each method reads the record afresh. `loop` is given for the passes of a loop."""

    def __init__(self, api: Api, settings: Settings, loop: LoopPass | None = None) -> None:
        self._api, self._settings, self._loop = api, settings, loop
        self._leader, self._may_replace = Leader(api, settings), _may_replace(settings, loop)

    def completed(self) -> Settings:
        """The settings, with the recorded policy in place of what the runner leaves to it."""
        settings = self._settings
        if not settings.left_to_record:
            return settings
        try:
            record = read_record(self._api, settings)
        except DamagedRecordError:
            if not settings.teardown:
                raise
            record = None  # A teardown needs no policy, and is asked to remove this one.
        if record:
            return replace(settings, **{name: getattr(record.policy, name) for name in settings.left_to_record})
        if settings.teardown:
            return settings
        raise RefusedSettingsError(f"opnsense_lb_pools: {NO_POOL}. None is recorded in {record_name(settings)} either.")

    def admitted(self) -> Settings:
        """The settings for a pass. Raise SettingsError if it may not use them."""
        settings = self.judged()
        if settings.comparison and settings.comparison.refusal:
            raise RefusedSettingsError(settings.comparison.refusal)
        return settings

    def judged(self) -> Settings:
        """The same, for a preview: a refusal is only noted, in their `comparison`."""
        settings = self._settings
        if not settings.origin:
            return self.completed()
        try:
            record = read_record(self._api, settings)
        except ForbiddenRecordError as error:
            return replace(settings, comparison=Comparison("forbidden", refusal="" if self._loop else str(error)))
        except DamagedRecordError as error:
            return self._with(Comparison("damaged", refusal="" if self._may_replace else str(error), to_record=True))
        if not record:
            return self._with(Comparison("absent", to_record=True))
        if not (found := differences(record.policy, settings)):
            ranks_higher = _RANKS.index(settings.origin) > _RANKS.index(record.origin)
            return self._with(Comparison("present", record.origin, to_record=ranks_higher))
        refusal = "" if self._may_replace else self._outranked(settings.origin, record, found)
        judged = self._with(Comparison("present", record.origin, found, refusal, to_record=True))
        return replace(judged, previous_policy=record.policy)

    def _with(self, comparison: Comparison) -> Settings:
        if comparison.to_record:
            policy_text(self._settings)  # One that is too large to record is refused before the lock.
        return replace(self._settings, comparison=comparison)

    def _outranked(self, origin: Origin, record: PolicyRecord, found: Sequence[object]) -> str:
        """A loop that leads with a file ranks between the chart and other files."""
        if _RANKS.index(origin) < _RANKS.index(record.origin):
            source = ORIGINS[record.origin]
        elif origin == record.origin == "file" and not self._loop and self._leader.has_a_file():
            source = "a loop that is running"
        else:
            return ""
        return _refusal(
            f"The settings in force come from {source}, which outranks {ORIGINS[origin]}. "
            "These differ (in force -> given):",
            found,
            "To use the settings in force, give only the firewall's URL and key. To change them, do so where they come "
            f"from. If that is gone, or to overrule it until it next runs, {_OVERRULE}.",
        )


def upgrade_refusal(settings: Settings, plan: Plan, loop: LoopPass | None) -> str:
    """With no record to go by, what the firewall holds stands for the earlier settings."""
    comparison = settings.comparison
    if not comparison or _may_replace(settings, loop):
        return ""
    if comparison.record == "forbidden":
        surprises = [f"{surprise.service}: {surprise.why}" for surprise in plan.surprises if surprise.widens]
        why = f"{forbidden(settings, 'get')} These settings would widen Services that are served:"
    elif comparison.record == "absent":
        surprises = [f"{surprise.service}: {surprise.why}" for surprise in plan.surprises]
        if settings.origin == "environment":
            surprises += _outside_pools(plan)
        why = "No settings are recorded in the cluster yet, and these do not fit the Services that are served:"
    else:
        return ""
    return _refusal(why, surprises, f"Correct the settings. If they are right, {_OVERRULE}.") if surprises else ""


def record_policy(api: Api, settings: Settings, lock: Lock, loop: LoopPass | None) -> tuple[Notice, ...]:
    """A loop that may not write the record goes on, with the Warning that is returned."""
    lock.keep()
    try:
        write_record(api, settings)
    except ForbiddenRecordError as error:
        if not loop:
            raise
        return (Notice("MemoryUnavailable", f"{error} {_UNRECORDED}"),)
    return ()


def with_comparison(summary: Summary, settings: Settings, plan: Plan, loop: LoopPass | None) -> Summary:
    """Add how the settings stand to those in force. Only a preview gets this far with a refusal."""
    if not (comparison := settings.comparison):
        return summary
    problems = summary.problems
    if comparison.record == "forbidden" and loop:
        problems += (Problem("", "MemoryUnavailable", f"{forbidden(settings, 'get')} {_UNRECORDED}"),)
    refusal = comparison.refusal or upgrade_refusal(settings, plan, loop)
    return replace(summary, problems=problems, comparison=replace(comparison, refusal=refusal))


def _may_replace(settings: Settings, loop: LoopPass | None) -> bool:
    """A loop replaces the settings in force only once, or it would fight another runner for ever."""
    return settings.replace_settings and not (loop and loop.has_been_in_force)


def _outside_pools(plan: Plan) -> Iterator[str]:
    for service in plan.services:
        if service.current.addresses and any(notice.reason == "AddressOutsidePools" for notice in service.notices):
            yield f"{service.current.key}: no pool holds {listed(service.current.addresses)}"


def _refusal(why: str, lines: Sequence[object], fix: str) -> str:
    return "\n".join((why, "  " + listed(lines, _MOST_LINES, between="\n  "), fix))
