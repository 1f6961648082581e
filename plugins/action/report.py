"""Tell the Services how the pass went. Documented in modules/report.py."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

from ..plugin_utils.lb.kube.api import Api
from ..plugin_utils.lb.kube.events import announce
from ..plugin_utils.lb.kube.leaders import Verdict, judge_outage
from ..plugin_utils.lb.kube.lock import FIREWALL_AWAY, Lock, this_loop_pass
from ..plugin_utils.lb.kube.state import forget_kinds
from ..plugin_utils.lb.kube.write import Patcher
from ..plugin_utils.lb.model.errors import ClusterError, Failure
from ..plugin_utils.lb.model.notices import Event
from ..plugin_utils.lb.model.records import from_plain, to_plain, to_text
from ..plugin_utils.lb.plan.exposure import ExposureChange, exposure_changes
from ..plugin_utils.lb.plan.pf_outcome import memory_after, memory_before, with_pf_summary
from ..plugin_utils.lb.plan.plan import Plan
from ..plugin_utils.lb.plan.report import (
    Claimed,
    Report,
    Written,
    cleaned_orphans,
    conclude,
    dismantled_kinds,
    unpatched,
)
from ..plugin_utils.lb.plan.summary import paused_summary, result_of, result_while_paused, service_rows, summarise
from ..plugin_utils.lb.settings.table import Settings
from ..plugin_utils.lb.steps.action import REQUIRED, Result, Step, failed
from ..plugin_utils.lb.steps.in_force import WOULD_BE_REFUSED, with_comparison
from ..plugin_utils.lb.steps.variables import Variables

_MOST_WARNINGS = 50


class ActionModule(Step):
    ARGUMENTS: ClassVar = {
        "settings": REQUIRED,
        "plan": REQUIRED,
        "holder": REQUIRED,
        "claimed": {"type": "raw", "default": {}},
        "written": {"type": "raw", "default": {}},
        "write_error": {"type": "str", "default": ""},
    }

    def perform(self, arguments: Mapping[str, Any], variables: Variables) -> Result:
        settings, plan = from_plain(Settings, arguments["settings"]), from_plain(Plan, arguments["plan"])
        if plan.pause:
            self._display.warning(str(plan.pause))
            if not self._task.check_mode:
                summary = paused_summary(plan)
                result = to_text(result_while_paused(plan, summary))
                return {"summary": to_plain(summary), "result": result, "applied_by": ""}
        claimed, written = from_plain(Claimed, arguments["claimed"]), from_plain(Written, arguments["written"])
        if arguments["write_error"] and not written.failure:
            written = Written(live=False, failure=Failure("setup", arguments["write_error"]))
        publishes = settings.has_cluster and not self._task.check_mode
        verdict = _note_on_lock(settings, arguments["holder"], plan, written) if publishes else Verdict()
        reports, failure, versions = conclude(settings, plan, claimed, written, verdict.is_outage), None, ""
        exposures = exposure_changes(plan.reach, written.done or written.unapplied, plan.managers)
        if publishes:
            _note_optional_kinds(settings, arguments["holder"], plan, written)
            forgotten = _remember_pf(settings, arguments["holder"], plan, written)
            claimed = replace(claimed, events=(*claimed.events, *forgotten))
            orphans = cleaned_orphans(plan, written)
            reports, failure, versions = self._publish(settings, arguments["holder"], reports, orphans, exposures)
        summary = with_pf_summary(summarise(plan, claimed, written, reports), plan, written)
        summary = replace(
            with_comparison(summary, settings, plan, this_loop_pass()),
            failure=summary.failure or failure,
            exposures=tuple(exposures),
            seconds_to_outage=verdict.seconds_left,
        )
        if self._task.check_mode:
            summary = replace(summary, services=service_rows(plan, reports), surprises=plan.surprises)
            if summary.comparison and summary.comparison.refusal:
                self._display.warning(f"{WOULD_BE_REFUSED} {summary.comparison.refusal}")
        for problem in () if summary.failure else summary.problems[:_MOST_WARNINGS]:
            self._display.warning(str(problem))
        on_services = [f"{step}\n" for step in summary.changes if step.kind in ("service", "status")]
        return {
            "changed": any(report.needs_patch for report in reports),
            "summary": to_plain(summary),
            "reported_versions": versions,
            **({} if summary.failure else {"result": to_text(result_of(reports, summary))}),
            "applied_by": "" if plan.failure or written.failure or written.owed else arguments["holder"],
            **({"diff": {"prepared": "".join(on_services)}} if self._task.diff else {}),
            **failed(summary.failure),
        }

    def _publish(
        self,
        settings: Settings,
        holder: str,
        reports: list[Report],
        orphans: tuple[str, ...],
        exposures: list[ExposureChange],
    ) -> tuple[list[Report], Failure | None, str]:
        if not reports and not orphans:
            return reports, None, ""
        with Api(settings) as api:
            patcher = Patcher(api, settings, Lock(api, settings, holder))
            patcher.report(reports)
            reports = unpatched(reports, patcher.errors)
            if error := announce(api, settings, reports, orphans, exposures):
                self._display.warning(f"Events were not written. {error}")
        return reports, patcher.failure, " ".join(patcher.versions)


def _note_optional_kinds(settings: Settings, holder: str, plan: Plan, written: Written) -> None:
    """If this fails, the next pass only does some work again."""
    if (dismantled := dismantled_kinds(plan, written)) or written.reverted:
        with suppress(ClusterError), Api(settings) as api:
            lock = Lock(api, settings, holder)
            if written.reverted:
                lock.note_reverted(written.reverted)
            if dismantled:
                lock.renew()
                forget_kinds(api, settings, dismantled)


def _remember_pf(settings: Settings, holder: str, plan: Plan, written: Written) -> tuple[Event, ...]:
    memory = memory_after(plan.pf, written)
    if plan.pf.stored is None or memory == (memory_before(plan.pf) or plan.pf.stored):
        return ()
    with Api(settings) as api:
        return Patcher(api, settings, Lock(api, settings, holder)).remember_pf(memory)


def _note_on_lock(settings: Settings, holder: str, plan: Plan, written: Written) -> Verdict:
    """Leave what other runners need to know of this pass. Return whether a failed firewall counts as down."""
    failure = plan.failure or written.failure
    is_away = bool(failure and failure.kind == "outage")
    if written.owed:
        # If this fails, the flag only covers more than it has to.
        with suppress(ClusterError), Api(settings) as api:
            lock = Lock(api, settings, holder)
            lock.keep(written.owed)
            if not failure and this_loop_pass():
                lock.annotate({FIREWALL_AWAY: None})  # Only a release that owes nothing would do this.
    if not is_away:
        return Verdict()
    with Api(settings) as api:
        return judge_outage(api, settings, Lock(api, settings, holder), this_loop_pass())
