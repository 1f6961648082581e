"""Tell the Services how the pass went. Documented in modules/report.py."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, ClassVar

from ..module_utils._core.config.settings import Settings
from ..module_utils._core.failures import ClusterError, Failure
from ..module_utils._core.planning.plan import Plan
from ..module_utils._core.planning.status import Claimed, Report, Written, cleaned_orphans, conclude, unpatched
from ..module_utils._core.planning.summary import service_rows, summarise
from ..module_utils._core.serialization import from_plain, to_plain
from ..module_utils._kube.api import Api
from ..module_utils._kube.events import announce
from ..module_utils._kube.lock import Lock
from ..module_utils._kube.patches import Patcher
from ..plugin_utils.step import REQUIRED, Result, Step, failed
from ..plugin_utils.variables import Variables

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
        claimed, written = from_plain(Claimed, arguments["claimed"]), from_plain(Written, arguments["written"])
        if arguments["write_error"] and not written.failure:
            written = Written(live=False, failure=Failure("setup", arguments["write_error"]))
        reports, failure = conclude(settings, plan, claimed, written), None
        if settings.has_cluster and not self._task.check_mode:
            if written.owed:
                # If this fails, the flag only covers more than it has to.
                with suppress(ClusterError), Api(settings) as api:
                    Lock(api, settings, arguments["holder"]).keep(written.owed)
            reports, failure = self._publish(settings, arguments["holder"], reports, cleaned_orphans(plan, written))
        summary = summarise(plan, claimed, written, reports)
        summary = replace(summary, failure=summary.failure or failure)
        if self._task.check_mode:
            summary = replace(summary, services=service_rows(plan, reports))
        for problem in () if summary.failure else summary.problems[:_MOST_WARNINGS]:
            self._display.warning(str(problem))
        on_services = [f"{step}\n" for step in summary.changes if step.kind in ("service", "status")]
        return {
            "changed": any(report.needs_patch for report in reports),
            "summary": to_plain(summary),
            "applied_by": "" if plan.failure or written.failure or written.owed else arguments["holder"],
            **({"diff": {"prepared": "".join(on_services)}} if self._task.diff else {}),
            **failed(summary.failure),
        }

    def _publish(
        self, settings: Settings, holder: str, reports: list[Report], orphans: tuple[str, ...]
    ) -> tuple[list[Report], Failure | None]:
        if not reports and not orphans:
            return reports, None
        with Api(settings) as api:
            patcher = Patcher(api, settings, Lock(api, settings, holder))
            patcher.report(reports)
            reports = unpatched(reports, patcher.errors)
            if error := announce(api, settings, reports, orphans):
                self._display.warning(f"Events were not written. {error}")
        return reports, patcher.failure
