"""Try the firewall with objects of the selftest's own. Documented in modules/selftest.py."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from ..plugin_utils.lb.kube.api import Api
from ..plugin_utils.lb.model.errors import Failure, PassError, SettingsError
from ..plugin_utils.lb.model.records import from_plain, to_text
from ..plugin_utils.lb.settings import parsing
from ..plugin_utils.lb.settings.table import Settings
from ..plugin_utils.lb.steps.action import REQUIRED, Result, Step, failed
from ..plugin_utils.lb.steps.variables import Variables
from ..plugin_utils.lb.tools.selftest import Selftest, read_address


class ActionModule(Step):
    ARGUMENTS: ClassVar = {"settings": REQUIRED}

    def perform(self, arguments: Mapping[str, Any], variables: Variables) -> Result:
        settings = from_plain(Settings, arguments["settings"])
        address = read_address(variables.given("selftest_address").value)
        is_wanted = _is_confirmed(variables) and not self._task.check_mode
        with Api(settings) as api:
            selftest = Selftest(api, settings, variables, address)
            try:
                report = selftest.run(self._display.display) if is_wanted else selftest.rehearse()
            except PassError as error:
                return failed(replace(error.failure, message=selftest.redacted(str(error))))
        broken = next((each for each in report.steps if not each.ok), None)
        failure = Failure("setup", f'The selftest failed at "{broken.name}". {broken.detail}') if broken else None
        return {"changed": is_wanted, "selftest": to_text(report), **failed(failure)}


def _is_confirmed(variables: Variables) -> bool:
    given = variables.given("selftest_confirmed")
    try:
        return parsing.flag(given.value)
    except ValueError as error:
        raise SettingsError(f"{given.source}: {error}") from None
