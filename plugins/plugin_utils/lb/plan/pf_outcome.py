"""From a plan and how its writes went to what is remembered of pf, shown, and watched until the next pass."""

from __future__ import annotations

from ..model.notices import Notice
from ..model.pf import FlowFilter, PfOutcome, PfTable, PfWatch, UnsavedTable
from ..model.records import replace
from ..model.state import State
from .backup import backup_after
from .pf import seconds_to_save, unchecked_closing
from .types import Change, Outcome, Plan

_SECONDS_AFTER_A_SLOW_SEARCH = 300


def dry_run_pf(plan: Plan, preview: Outcome) -> PfOutcome:
    edited = tuple(goal.name for goal in plan.pf.tables if goal.needs_edit)
    return PfOutcome(
        edited, cleared=tuple(flow_filter.stale.key for flow_filter in ready_flow_filters(plan, preview, ()))
    )


def unchecked_closings(plan: Plan) -> list[Notice]:
    """The next pass looks at pf before it lets go of a Service."""
    return [unchecked_closing(planned.key) for planned in plan.services if planned.is_leaving]


def _in_pf(plan: Plan, outcome: Outcome) -> tuple[Notice, ...]:
    return plan.pf.standing if outcome.pf.differences is None else outcome.pf.differences


def still_open(plan: Plan, outcome: Outcome) -> dict[str, Notice]:
    """The Services for which pf still admits what we have closed or narrowed."""
    return {notice.service: notice for notice in _in_pf(plan, outcome) if notice.reason == "ForwardStillLoaded"}


def not_in_force(plan: Plan, outcome: Outcome) -> set[str]:
    """The Services for which pf differs from what is saved, either way."""
    return {notice.service for notice in _in_pf(plan, outcome)}


def ready_flow_filters(plan: Plan, outcome: Outcome, uneditable: tuple[str, ...]) -> list[FlowFilter]:
    """Those whose forward is as planned. Any other still makes such states, and may be serving those clients."""
    if outcome.failure or not outcome.live:
        return []
    failed = [change.services for change in set(plan.changes).difference(outcome.done) if _alters_a_forward(change)]
    failed += ((notice.service,) for notice in outcome.notices if notice.reason == "ApplyNATRulesFailed")
    failed += (goal.services for goal in plan.pf.tables if goal.name in uneditable)
    blocked = {key for services in failed for key in services}
    open_still = still_open(plan, outcome)
    unsettled = not_in_force(plan, outcome)
    unsettled.update(
        key for refusal in outcome.refused if refusal.change.target.carries_traffic for key in refusal.change.services
    )
    return [
        flows
        for flows in plan.pf.flow_filters
        if flows.stale.service not in blocked
        if not (flows.stale.is_untranslated and flows.stale.service in unsettled)
        if not (flows.stale.is_narrowed and flows.stale.service in open_still)
    ]


def _alters_a_forward(change: Change) -> bool:
    """Whether it changes an existing forward, or a list that one names. A new object does so only by another change."""
    if change.action == "create" or change.target.phase == "extras":
        return False
    return change.action != "delete" or change.target.carries_traffic


def state_before_writes(plan: Plan) -> State:
    """Once the forwards go, this is the last record of their addresses, and of some of their stale flows.

    A table is noted before it is edited, since the next pass may not be allowed to read it.
    """
    pf = (plan.stored_state or plan.state).pf
    if new := [table for table in plan.state.pf.differences if not pf.difference_of(table.table)]:
        pf = replace(pf, differences=tuple(sorted((*pf.differences, *new), key=lambda table: table.table)))
    if plan.pf.must_remember:
        pf = replace(pf, stale_flows=plan.state.pf.stale_flows)
    return replace(plan.state, pf=pf)


def state_after_writes(plan: Plan, outcome: Outcome) -> State:
    pf, cleared = plan.state.pf, set(outcome.pf.cleared)
    left = tuple(stale for stale in pf.stale_flows if stale.key not in cleared)
    if outcome.pf.is_out_of_time and not (outcome.pf.deleted_states or cleared):
        pf = replace(pf, clear_after=plan.pf.now + _SECONDS_AFTER_A_SLOW_SEARCH)
    if outcome.pf.unloaded is not None:
        pf = replace(pf, unloaded=outcome.pf.unloaded, load_error=outcome.pf.load_error)
    pf = replace(
        pf, stale_flows=left, clear_after=pf.clear_after if left else 0, differences=_differences(plan, outcome)
    )
    kinds = set(plan.state.kinds)
    if plan.applies.emptied and outcome.live and not outcome.failure:
        undone = {change.target.kind for change in set(plan.changes).difference(outcome.done)}
        kinds -= set(plan.applies.emptied).difference(undone, outcome.pending_applies)
    unlogged = plan.state.unlogged if outcome.failure or outcome.refused or outcome.unclaimed else frozenset()
    return replace(plan.state, kinds=tuple(sorted(kinds)), unlogged=unlogged, pf=pf, backup=backup_after(plan, outcome))


def pf_watch(plan: Plan, outcome: Outcome) -> PfWatch:
    pf, now = state_after_writes(plan, outcome).pf, plan.pf.now
    unsaved = {table.table: table for table in pf.differences}
    goals = [goal for goal in plan.pf.tables if goal.name in unsaved and goal.is_usable]
    # A save that this pass tried in vain waits for the interval, and so does an edit that fails again.
    tried = {change.target.identity for change in plan.changes}
    waiting = (goal for goal in goals if goal.saved_in not in tried and set(goal.backends) != set(goal.saved))
    waits = [seconds_to_save(unsaved[goal.name], now) for goal in waiting]
    earlier = (plan.stored_state or plan.state).pf
    if any(
        goal.is_usable
        and goal.name in outcome.pf.uneditable
        and (not (known := earlier.difference_of(goal.name)) or known.changed)
        for goal in plan.pf.tables
    ):
        waits.append(0)
    if now and pf.clear_after > now:
        waits.append(pf.clear_after - now)
    elif outcome.pf.is_out_of_time:
        waits.append(0)
    return PfWatch(
        tables=tuple(PfTable(goal.name, goal.backends) for goal in goals if goal.name not in outcome.pf.uneditable),
        seconds_to_pass=max(1, min(waits)) if waits and plan.stored_state else 0,
        unloaded_forwards=None if plan.failure else 0 if plan.pf.is_blind else len(pf.unloaded),
        has_live_tables=any(goal.is_usable and goal.name not in outcome.pf.uneditable for goal in plan.pf.tables),
    )


def _differences(plan: Plan, outcome: Outcome) -> tuple[UnsavedTable, ...]:
    saved, goals = {change.target.identity for change in outcome.done}, {goal.name for goal in plan.pf.tables}
    found = {
        known.table: known for known in plan.state.pf.differences if known.table in goals or known.table not in saved
    }
    tried = {change.target.identity for change in plan.changes}
    for goal in plan.pf.tables:
        if goal.name in outcome.pf.uneditable:
            since = found[goal.name].since if goal.name in found else plan.pf.now
            found[goal.name] = UnsavedTable(goal.name, since, 0, "")
        elif (goal.saved_in if goal.saved_in in tried else goal.name) in saved:
            found.pop(goal.name, None)
    return tuple(found[name] for name in sorted(found))
