"""Pause or resume every runner. Documented in modules/pause.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..plugin_utils.lb.kube.api import Api
from ..plugin_utils.lb.kube.leaders import pause, resume
from ..plugin_utils.lb.model.errors import SettingsError
from ..plugin_utils.lb.model.records import to_plain
from ..plugin_utils.lb.model.state import MOST_REASON
from ..plugin_utils.lb.settings.table import CLUSTER_SETTINGS
from ..plugin_utils.lb.steps.action import Result, Step
from ..plugin_utils.lb.steps.variables import Variables, with_cluster

# A mistake in any other setting must not stand between an administrator and a pause.
_USED = (*CLUSTER_SETTINGS, "lock_seconds")


class ActionModule(Step):
    ARGUMENTS: ClassVar = {"state": {"choices": ["paused", "resumed"], "default": "paused"}}

    def perform(self, arguments: Mapping[str, Any], variables: Variables) -> Result:
        settings = with_cluster(variables.only(_USED), variables)
        with Api(settings) as api:
            if arguments["state"] == "paused":
                switched = pause(api, settings, _reason(variables), self._display.display, self._task.check_mode)
            else:
                switched = resume(api, settings, self._task.check_mode)
        for doubt in switched.doubts:
            self._display.warning(doubt)
        unpaused = "Resumed." if switched.was else f"The class {settings.load_balancer_class} was not paused."
        message = str(switched.now or unpaused)
        return {
            "changed": switched.was != switched.now,
            "msg": message,
            "switched": {**to_plain(switched), "message": message},
        }


def _reason(variables: Variables) -> str:
    given = variables.given("pause_reason")
    reason = "" if given.value is None else str(given.value).strip()
    if len(reason) > MOST_REASON:
        raise SettingsError(f"{given.source}: it is longer than {MOST_REASON} characters; shorten it")
    return reason
