"""Check settings, access and pools. Documented in modules/doctor.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..plugin_utils.lb.model.errors import Failure
from ..plugin_utils.lb.model.records import to_plain
from ..plugin_utils.lb.steps.action import Result, Step, failed
from ..plugin_utils.lb.steps.variables import Variables
from ..plugin_utils.lb.tools.doctor import Examination


class ActionModule(Step):
    def perform(self, arguments: Mapping[str, Any], variables: Variables) -> Result:
        findings = Examination(variables).run()
        for finding in findings:
            if finding.level == "warning":
                self._display.warning(f"{finding.topic}: {finding.message}")
        errors = [finding for finding in findings if finding.level == "error"]
        message = "\n".join(f"{error.topic}: {error.message}" for error in errors)
        failure = Failure("settings" if any(error.topic == "settings" for error in errors) else "setup", message)
        return {"findings": to_plain(findings), **failed(failure if errors else None)}
