"""From a plan and how its writes went to what is remembered of pf, shown, and watched until the next pass."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from ..model.addresses import AddressSet
from ..model.errors import listed
from ..model.pf import Difference, PfMemory, PfOutcome, PfPlan, PfTable, PfWatch, Sweep
from .diff import Change
from .pf import seconds_to_save
from .plan import Plan
from .report import Written
from .summary import ChangeRow, Summary

MOST_CLEARINGS = 300
_SECONDS_AFTER_A_SLOW_SEARCH = 300


def rehearse_pf(plan: Plan, rehearsal: Written) -> PfOutcome:
    edited = tuple(each.name for each in plan.pf.tables if each.needs_edit)
    return PfOutcome(edited, cleared=tuple(sweep.clearing.key for sweep in ready_sweeps(plan, rehearsal, ())))


def ready_sweeps(plan: Plan, written: Written, uneditable: tuple[str, ...]) -> list[Sweep]:
    """Those whose forward is as planned. Any other still makes such states, and may be serving those clients."""
    if written.failure or not written.live:
        return []
    failed = [each.services for each in set(plan.changes).difference(written.done) if _alters_a_forward(each)]
    failed += (each.services for each in written.warnings if each.event.reason == "ApplyNATRulesFailed")
    failed += (each.services for each in plan.pf.tables if each.name in uneditable)
    blocked = {key for services in failed for key in services}
    return [each for each in plan.pf.sweeps if each.clearing.service not in blocked]


def _alters_a_forward(change: Change) -> bool:
    """One that exists, or a list that it names. What is new does so only through another change."""
    if change.action == "create" or change.target.setting:
        return False
    return change.action != "delete" or change.target.carries_traffic


def memory_before(plan: PfPlan) -> PfMemory | None:
    """What to store before the first write, if anything."""
    if plan.stored is None or not plan.must_remember:
        return None
    return _bounded(replace(plan.stored, clearings=plan.memory.clearings))


def memory_after(plan: PfPlan, written: Written) -> PfMemory:
    memory, outcome = plan.memory, written.pf
    cleared = set(outcome.cleared)
    left = tuple(each for each in memory.clearings if each.key not in cleared)
    if outcome.is_out_of_time and not (outcome.deleted_states or cleared):
        memory = replace(memory, clear_after=plan.now + _SECONDS_AFTER_A_SLOW_SEARCH)
    if outcome.unloaded is not None:
        memory = replace(memory, unloaded=outcome.unloaded, load_error=outcome.load_error)
    memory = replace(memory, clearings=left, clear_after=memory.clear_after if left else 0)
    return _bounded(replace(memory, differences=_differences(plan, written)))


def with_pf_summary(summary: Summary, plan: Plan, written: Written) -> Summary:
    memory, outcome = memory_after(plan.pf, written), written.pf
    differing = {each.table: each for each in memory.differences}
    goals = [each for each in plan.pf.tables if each.name in differing and each.is_usable]
    # A save that this pass tried in vain waits for the interval, and so does a failed edit with nothing to save.
    tried = {str(change.target) for change in plan.changes}
    waiting = (each for each in goals if each.saved_in not in tried and set(each.backends) != set(each.saved))
    waits = [seconds_to_save(differing[each.name], plan.pf.now) for each in waiting]
    if memory.clear_after > plan.pf.now:
        waits.append(memory.clear_after - plan.pf.now)
    elif outcome.is_out_of_time:
        waits.append(0)
    watch = PfWatch(
        tables=tuple(PfTable(each.name, each.backends) for each in goals if each.name not in outcome.uneditable),
        seconds_to_pass=max(1, min(waits)) if waits and plan.pf.stored else 0,
        unloaded_forwards=None if plan.failure else len(memory.unloaded),
    )
    return replace(summary, changes=(*_rows(plan.pf, outcome), *summary.changes), pf=watch)


def _differences(plan: PfPlan, written: Written) -> tuple[Difference, ...]:
    saved = {str(change.target) for change in written.done}
    goals = {goal.name for goal in plan.tables}
    found = {each.table: each for each in plan.memory.differences if each.table in goals or each.table not in saved}
    for goal in plan.tables:
        if goal.name in written.pf.uneditable:
            since = found[goal.name].since if goal.name in found else plan.now
            found[goal.name] = Difference(goal.name, since, 0, "")
        elif goal.saved_in in saved:
            found.pop(goal.name, None)
    return tuple(found[name] for name in sorted(found))


def _bounded(memory: PfMemory) -> PfMemory:
    """The lost nodes of the clearings that do not fit stay remembered, so that a later pass finds those again."""
    clearings = sorted(memory.clearings, key=lambda each: not each.is_narrowed)
    nodes = AddressSet.of([memory.nodes, *(each.backends for each in clearings[MOST_CLEARINGS:])])
    return replace(memory, clearings=tuple(clearings[:MOST_CLEARINGS]), nodes=nodes)


def _rows(plan: PfPlan, outcome: PfOutcome) -> Iterator[ChangeRow]:
    for goal in plan.tables:
        if goal.needs_edit and goal.name in outcome.edited:
            had, has = set(goal.seen or ()), set(goal.backends)
            steps = [f"+{each}" for each in sorted(has - had)] + [f"-{each}" for each in sorted(had - has)]
            yield ChangeRow("update", "table", goal.name, listed(steps, between=" "))
    cleared = set(outcome.cleared)
    for sweep in plan.sweeps:
        if (own := sweep.clearing).key in cleared:
            why = "the rule is gone" if not sweep.sources else "its sources are fewer"
            name = f"{own.service} {own.address} {own.port}"
            yield ChangeRow("delete", "states", name, why if sweep.backends else f"{sweep.lost} is gone")
