"""Check settings, access and pools. Documented in modules/doctor.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._core.failures import Failure
from ..module_utils._core.serialization import to_plain
from ..plugin_utils.examination import Examination
from ..plugin_utils.step import Result, Step, failed
from ..plugin_utils.variables import Variables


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
