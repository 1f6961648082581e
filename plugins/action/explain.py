"""Follow one Service's path. Documented in modules/explain.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..plugin_utils.lb.kube.api import Api
from ..plugin_utils.lb.model.errors import Failure
from ..plugin_utils.lb.model.records import from_plain, to_text
from ..plugin_utils.lb.settings.table import Settings
from ..plugin_utils.lb.steps.action import REQUIRED, Result, Step, failed
from ..plugin_utils.lb.steps.variables import Variables
from ..plugin_utils.lb.tools.explain import explain, explain_failure
from ..plugin_utils.lb.tools.explain_subject import read_name, read_subject
from ..plugin_utils.lb.tools.observation import observe


class ActionModule(Step):
    ARGUMENTS: ClassVar = {"settings": REQUIRED}

    def perform(self, arguments: Mapping[str, Any], variables: Variables) -> Result:
        settings = from_plain(Settings, arguments["settings"])
        name = read_name(variables.given("explain_service").value)
        with Api(settings) as api:
            subject = read_subject(api, settings, name)
        seen = observe(settings, variables, check_loading=True)
        if not isinstance(seen, Failure):
            return {"explanation": to_text(explain(seen, subject))}
        if seen.kind == "cluster":
            return failed(seen)
        return {"explanation": to_text(explain_failure(settings, subject, seen))}
