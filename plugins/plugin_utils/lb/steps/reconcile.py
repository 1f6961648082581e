"""The steps of a pass: plan, claim, write the firewall, report, and always release the lock."""

from __future__ import annotations

from contextlib import ExitStack, closing, suppress
from functools import partial

from ..kinds.registry import KINDS
from ..kube.api import Api
from ..kube.events import announce
from ..kube.leaders import Absence, judge_outage, refuse_while_led, remove_leases
from ..kube.lock import FIREWALL_AWAY, Lock, LoopPass, new_identity, this_loop_pass
from ..kube.record import remove_record
from ..kube.write import Patcher, try_statuses
from ..model.errors import ClusterError, Failure, PassError, RefusedSettingsError
from ..model.notices import REASONS, Effect
from ..model.records import replace, to_text
from ..opnsense.apply import apply, dry_run, field_diff
from ..opnsense.client import Client
from ..opnsense.deadline import Deadline
from ..plan.pf_outcome import state_after_writes, state_before_writes
from ..plan.report import Report, cleaned_orphans, conclude, unchanged, unpatched
from ..plan.summary import Summary, paused_summary, result_of, service_rows, summarise
from ..plan.types import Outcome, Plan
from ..settings.table import Settings
from .credentials import check_access, find_access
from .in_force import WOULD_BE_REFUSED, InForce, record_policy, upgrade_refusal, with_comparison
from .read import read_and_plan, with_denied
from .task import Pass, Result, Task, failed
from .variables import with_cluster

_RENEWAL_SECONDS = 5
_MOST_WARNINGS = 50
_NOT_WRITTEN = "The firewall was not written. See why the task opnsense_lb.kubernetes.firewall failed, or did not run."


def settings_in_force(task: Task, teardown: bool = False) -> Settings:
    """The runner's own, with the recorded policy in place of what it leaves to that."""
    settings = _own_settings(task, teardown)
    if settings.left_to_record and settings.has_cluster:
        with Api(settings) as api:
            settings = InForce(api, settings).completed()
    task.used_settings = settings
    return settings


def plan(task: Task, teardown: bool = False) -> Result:
    begun, task.current, loop = task.current, None, this_loop_pass()
    # A teardown keeps the cluster in which it has looked for a loop.
    settings = begun.settings if teardown and begun and begun.settings.teardown else _own_settings(task, teardown)
    # The loop watches by its latest settings, even while they are refused, so it must get none that lack a policy.
    task.used_settings = None if settings.left_to_record else settings
    running = _begin(task, settings, loop)
    settings = task.used_settings = running.settings
    snapshot, running.plan = read_and_plan(settings, task.variables, afresh=task.check_mode or teardown)
    running.refreshes = snapshot.refreshes
    if task.check_mode:
        return {"has_work": _has_work(running)}
    if running.plan.pause:
        return {"has_work": False}
    if refusal := upgrade_refusal(settings, running.plan, loop):
        raise RefusedSettingsError(refusal)
    return {"has_work": _has_work(running), "in_force": not (running.plan.failure or _is_to_record(running))}


def _own_settings(task: Task, teardown: bool) -> Settings:
    settings = with_cluster(task.variables.settings(teardown), task.variables)
    if settings.has_firewall:
        check_access(settings, task.variables)
    return settings


def _begin(task: Task, settings: Settings, loop: LoopPass | None) -> Pass:
    """Take the lock. A runner that is refused before that writes nothing, but the record under the lock decides."""
    running = task.current = Pass(settings)
    if settings.has_cluster:
        with Api(settings) as api:
            in_force = InForce(api, settings, loop)
            running.settings = in_force.judged() if task.check_mode else in_force.admitted()
            if not task.check_mode:
                holder = loop.new_holder() if loop else new_identity()
                Lock(api, settings, holder).take(task.say, loop)
                running.holder = holder
                running.settings = in_force.admitted()
    return running


def _is_to_record(running: Pass) -> bool:
    """A pass that cannot plan may have the wrong cluster, and cannot know whom its settings would surprise."""
    comparison = running.settings.comparison
    return bool(comparison and comparison.to_record and not running.plan.failure)


def _has_work(running: Pass) -> bool:
    plan = running.plan
    has_claims = any(planned.is_to_claim or (planned.takeover and planned.takeover.trial) for planned in plan.services)
    has_state = plan.stored_state not in (None, state_before_writes(plan))
    return has_claims or has_state or plan.writes_firewall or _is_to_record(running)


def claim(task: Task) -> Result:
    """The claims are written first, so that a killed pass cannot lose an address."""
    running = task.running
    settings, plan, state = running.settings, running.plan, state_before_writes(running.plan)
    claims = [planned for planned in plan.services if planned.is_to_claim]
    if not running.holder or plan.pause:
        return {"changed": task.check_mode and bool(claims)}
    with Api(settings) as api:
        patcher = Patcher(api, settings, Lock(api, settings, running.holder))
        notices = record_policy(api, settings, patcher.lock, this_loop_pass()) if _is_to_record(running) else ()
        patcher.claim(claims)
        contested = try_statuses(patcher, plan.services)
        notices += patcher.remember(state) if plan.stored_state not in (None, state) else ()
        unclaimed = dict.fromkeys(contested, "") | patcher.errors
        running.outcome = Outcome(
            unclaimed=unclaimed, contested=contested, claim_failure=patcher.failure, notices=notices
        )
        if plan.writes_firewall:
            due = plan.applies.pending | {change.target.kind for change in plan.changes}
            untouched = {name for name, kind in KINDS.items() if kind.setting and name not in due}
            patcher.lock.renew(plan.saves_or_applies, sparing=untouched)
    changed = _is_to_record(running) or len(claims) > len(unclaimed) or bool(contested)
    return {"changed": changed, "claimed_versions": " ".join(patcher.versions), "in_force": not plan.failure}


def write_firewall(task: Task) -> Result:
    running, result = task.running, {}
    settings, plan, claimed = running.settings, running.plan, running.outcome
    if not plan.writes_firewall or (plan.pause and not task.check_mode):
        return {}
    try:
        with ExitStack() as stack:
            api = stack.enter_context(Api(settings, _RENEWAL_SECONDS)) if running.holder else None
            access = find_access(settings, task.variables, api)
            client = stack.enter_context(closing(Client(access, Deadline(settings.lock_seconds))))
            if task.check_mode or task.diff_mode:
                outcome = dry_run(plan, claimed.unclaimed)
            if task.diff_mode:
                result["diff"] = client.with_retries(partial(field_diff, client, plan, outcome.done))
            if not task.check_mode:
                # A teardown whose cluster is gone has no lock to keep.
                keep = Lock(api, settings, running.holder).keep if api else lambda _: None
                outcome = apply(client, plan, claimed.unclaimed, keep)
                running.refreshes = (
                    *(with_denied(own, client) for own in running.refreshes[:1]),
                    *running.refreshes[1:],
                )
    except PassError as error:
        outcome = Outcome(live=False, failure=error.failure)
    running.outcome = replace(
        outcome,
        unclaimed=claimed.unclaimed,
        contested=claimed.contested,
        claim_failure=claimed.claim_failure,
        notices=(*claimed.notices, *outcome.notices),
    )
    running.is_written = True
    changed = bool(outcome.saves or outcome.applies or outcome.pf.edited or outcome.pf.cleared)
    return {**result, "changed": changed, **failed(outcome.failure)}


def report(task: Task, write_error: str = "") -> Result:
    running, loop = task.running, this_loop_pass()
    settings, plan, outcome = running.settings, running.plan, running.outcome
    if plan.pause:
        task.warn(str(plan.pause))
        if not task.check_mode:
            reports = [unchanged(planned) for planned in plan.services]
            summary = paused_summary(plan, reports)
            return {"summary": to_text(summary), "result": to_text(result_of(reports, summary))}
    if plan.writes_firewall and not running.is_written:
        write_error = write_error or _NOT_WRITTEN
    if write_error and not outcome.failure:
        outcome = replace(outcome, live=False, failure=Failure("setup", write_error))
    if running.holder:
        with Api(settings) as api:
            patcher = Patcher(api, settings, Lock(api, settings, running.holder))
            reports, summary = _tell_the_cluster(task, patcher, plan, outcome)
    else:
        reports = conclude(settings, plan, outcome)
        summary = replace(
            summarise(plan, outcome, reports), services=service_rows(plan, reports), surprises=plan.surprises
        )
    summary = with_comparison(summary, settings, plan, loop)
    if summary.comparison and summary.comparison.refusal:
        task.warn(f"{WOULD_BE_REFUSED} {summary.comparison.refusal}")
    for problem in [] if summary.failure else summary.problems[:_MOST_WARNINGS]:
        task.warn(str(problem))
    running.is_state_stored = bool(plan.stored_state) and not (plan.failure or outcome.claim_failure)
    running.is_applied = not (plan.failure or outcome.failure or outcome.pending_applies)
    running.is_torn_down = not any(Effect.LEFT_OVER in REASONS[problem.reason].effect for problem in summary.problems)
    on_services = "".join(f"{row}\n" for row in summary.changes if row.kind in ("service", "status"))
    return {
        "changed": any(report.needs_patch for report in reports),
        "summary": to_text(summary),
        "reported_versions": " ".join(patcher.versions) if running.holder else "",
        **({"diff": {"prepared": on_services}} if task.diff_mode else {}),
        **(failed(summary.failure) or {"result": to_text(result_of(reports, summary))}),
    }


def _tell_the_cluster(task: Task, patcher: Patcher, plan: Plan, outcome: Outcome) -> tuple[list[Report], Summary]:
    api, settings = patcher.api, patcher.settings
    absence = _note_on_lock(patcher, plan, outcome)
    if plan.stored_state and (state := state_after_writes(plan, outcome)) != state_before_writes(plan):
        outcome = replace(outcome, notices=(*outcome.notices, *patcher.remember(state)))
    reports = conclude(settings, plan, outcome, absence.is_outage)
    patcher.report(reports)
    reports = unpatched(plan, reports, patcher.errors)
    summary = summarise(plan, outcome, reports)
    if error := announce(api, settings, reports, cleaned_orphans(plan, outcome), summary.exposures):
        task.warn(f"Events were not written. {error}")
    return reports, replace(summary, failure=summary.failure or patcher.failure, seconds_to_outage=absence.seconds_left)


def _note_on_lock(patcher: Patcher, plan: Plan, outcome: Outcome) -> Absence:
    """Leave what other runners need to know of this pass. Return whether a failed firewall counts as down."""
    failure, lock = plan.failure or outcome.failure, patcher.lock
    # If these fail, the next pass only does some work again.
    with suppress(ClusterError):
        if outcome.pending_applies:
            lock.keep(outcome.pending_applies)
        if outcome.pending_applies and not failure and this_loop_pass():
            lock.annotate({FIREWALL_AWAY: None})  # Only a release with nothing pending would do this.
        if outcome.reverted:
            lock.note_reverted(outcome.reverted)
    is_away = failure and failure.kind == "outage"
    return judge_outage(patcher.api, patcher.settings, lock, this_loop_pass()) if is_away else Absence()


def release(task: Task) -> Result:
    running = task.current
    if running and running.holder:
        holder, running.holder = running.holder, ""
        with Api(running.settings) as api:
            Lock(api, running.settings, holder).release(
                running.is_applied, running.refreshes if running.is_state_stored else ()
            )
    # The last step of a teardown still has to know how the pass went.
    task.current = running if running and running.settings.teardown else None
    return {}


def begin_teardown(task: Task) -> Result:
    settings = settings_in_force(task, teardown=True)
    if settings.has_cluster:
        task.say(f"Using {settings.cluster}.")
        with Api(settings) as api:
            refuse_while_led(api, settings)
    task.current = Pass(settings)
    confirmed = bool(settings.teardown and settings.teardown.confirmed)
    # Only a task knows of a play's `check_mode:`. The variable ansible_check_mode shows just --check.
    return {"confirmed": confirmed, "is_dry_run": task.check_mode or not confirmed}


def end_teardown(task: Task) -> Result:
    running, task.current = task.running, None
    settings = running.settings
    if task.check_mode:
        return {"changed": settings.has_cluster}
    if not (settings.teardown and settings.teardown.confirmed):
        raise ClusterError(
            "Nothing was removed. To remove what is shown above, add -e opnsense_lb_teardown_confirmed=true."
        )
    if not running.is_torn_down:
        raise ClusterError("Not everything could be removed. Deal with the warnings, and run it again.")
    if not settings.has_cluster:
        return {}
    with Api(settings) as api:
        return {"changed": any((remove_record(api, settings), remove_leases(api, settings)))}
