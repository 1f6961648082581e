"""Check that no loop runs, or remove our Leases and the recorded settings. Documented in modules/leases.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..plugin_utils.lb.kube.api import Api
from ..plugin_utils.lb.kube.leaders import refuse_while_led, remove_leases
from ..plugin_utils.lb.kube.record import remove_record
from ..plugin_utils.lb.model.records import from_plain
from ..plugin_utils.lb.settings.table import Settings
from ..plugin_utils.lb.steps.action import REQUIRED, Result, Step
from ..plugin_utils.lb.steps.variables import Variables


class ActionModule(Step):
    ARGUMENTS: ClassVar = {"settings": REQUIRED, "state": {"choices": ["idle", "absent"], "required": True}}

    def perform(self, arguments: Mapping[str, Any], variables: Variables) -> Result:
        settings = from_plain(Settings, arguments["settings"])
        if not settings.has_cluster:
            return {}
        with Api(settings) as api:
            if arguments["state"] == "idle":
                refuse_while_led(api, settings)
                return {}
            if self._task.check_mode:
                return {"changed": True}
            return {"changed": any((remove_record(api, settings), remove_leases(api, settings)))}
