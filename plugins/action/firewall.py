"""Write a plan to the firewall. Documented in modules/firewall.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..plugin_utils.lb.kube.api import Api
from ..plugin_utils.lb.kube.lock import Lock
from ..plugin_utils.lb.model.errors import PassError
from ..plugin_utils.lb.model.records import from_plain
from ..plugin_utils.lb.opnsense import task
from ..plugin_utils.lb.plan.report import Written
from ..plugin_utils.lb.settings.table import Settings
from ..plugin_utils.lb.steps.action import REQUIRED, Result, Step
from ..plugin_utils.lb.steps.variables import Variables

_RENEWAL_SECONDS = 5
_SECONDS_WITHOUT_SETTINGS = 60


class ActionModule(Step):
    ARGUMENTS: ClassVar = {
        "access": {
            "type": "dict",
            "required": True,
            "options": {
                "url": {"type": "str", "required": True},
                "api_key": {"type": "str", "required": True, "no_log": True},
                "api_secret": {"type": "str", "required": True, "no_log": True},
                "ca_file": {"type": "str", "default": ""},
                "fingerprint": {"type": "str", "default": ""},
                "validate_certs": {"type": "bool", "default": True},
            },
        },
        "plan": REQUIRED,
        "leave_out": {"type": "list", "elements": "str", "default": []},
        "ha_sync": {"type": "bool", "default": False},
        "settings": {"type": "raw"},
        "holder": {"type": "str", "default": ""},
    }

    def perform(self, arguments: Mapping[str, Any], variables: Variables) -> Result:
        check_mode, diff_mode = self._task.check_mode, self._task.diff
        settings = from_plain(Settings, arguments["settings"]) if arguments["settings"] else None
        seconds = settings.lock_seconds if settings else _SECONDS_WITHOUT_SETTINGS
        if not (settings and arguments["holder"]):
            return task.run(arguments, check_mode, diff_mode, seconds)
        try:
            with Api(settings, _RENEWAL_SECONDS) as api:
                lock = Lock(api, settings, arguments["holder"])
                return task.run(arguments, check_mode, diff_mode, seconds, lock.keep)
        except PassError as error:
            return task.result_of(Written(live=False, failure=error.failure))
