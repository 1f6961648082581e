"""Claim addresses on the Services. Documented in modules/claim.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..plugin_utils.lb.kube.api import Api
from ..plugin_utils.lb.kube.lock import Lock, this_loop_pass
from ..plugin_utils.lb.kube.write import Patcher, try_statuses
from ..plugin_utils.lb.model.records import from_plain, to_plain
from ..plugin_utils.lb.plan.pf_outcome import memory_before
from ..plugin_utils.lb.plan.plan import Plan
from ..plugin_utils.lb.plan.report import Claimed
from ..plugin_utils.lb.settings.table import Settings
from ..plugin_utils.lb.steps.action import REQUIRED, Result, Step, refused
from ..plugin_utils.lb.steps.in_force import record_policy, upgrade_refusal
from ..plugin_utils.lb.steps.variables import Variables


class ActionModule(Step):
    ARGUMENTS: ClassVar = {"settings": REQUIRED, "plan": REQUIRED, "holder": REQUIRED}

    def perform(self, arguments: Mapping[str, Any], variables: Variables) -> Result:
        settings, plan = from_plain(Settings, arguments["settings"]), from_plain(Plan, arguments["plan"])
        if plan.pause and not self._task.check_mode:
            return {"claimed": to_plain(Claimed()), "to_write": False, "claimed_versions": ""}
        if not self._task.check_mode and (refusal := upgrade_refusal(settings, plan, this_loop_pass())):
            return refused(refusal)
        # A pass that cannot plan may have the wrong cluster, and cannot know whom its settings would surprise.
        is_in_force = not plan.failure and not self._task.check_mode
        to_record = is_in_force and bool(settings.comparison and settings.comparison.to_record)
        claims = [service for service in plan.services if service.is_to_claim]
        to_write = plan.saves_or_applies or plan.pf.has_work
        claimed = Claimed()
        versions: list[str] = []
        to_try = any(service.takeover and service.takeover.trial for service in plan.services)
        has_work = claims or to_try or to_write or to_record or plan.memory
        if has_work and settings.has_cluster and not self._task.check_mode:
            with Api(settings) as api:
                patcher = Patcher(api, settings, Lock(api, settings, arguments["holder"]))
                events = record_policy(api, settings, patcher.lock, this_loop_pass()) if to_record else ()
                patcher.claim(claims)
                contested = try_statuses(patcher, plan.services)
                # Before the forwards go, since they are the last record of those addresses.
                events += patcher.remember(plan.memory) if plan.memory else ()
                events += patcher.remember_pf(uncleared) if (uncleared := memory_before(plan.pf)) else ()
                left_out = dict.fromkeys(contested, "") | patcher.errors
                claimed, versions = Claimed(left_out, patcher.failure, events, contested), patcher.versions
                if to_write:
                    patcher.lock.renew(plan.saves_or_applies, sparing=plan.untouched_kinds)
        changed = to_record or len(claims) > len(claimed.left_out) or bool(claimed.contested)
        return {
            "changed": changed,
            "claimed": to_plain(claimed),
            "to_write": to_write,
            "claimed_versions": " ".join(versions),
            "in_force": is_in_force,
        }
