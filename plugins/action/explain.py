"""Follow one Service's path. Documented in modules/explain.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..module_utils._core.config.settings import Settings
from ..module_utils._core.failures import Failure
from ..module_utils._core.inspection.explanation import explain, explain_failure
from ..module_utils._core.inspection.subject import read_name
from ..module_utils._core.serialization import from_plain, to_text
from ..module_utils._kube.api import Api
from ..module_utils._kube.subject import read_subject
from ..plugin_utils.inspection import observe
from ..plugin_utils.step import REQUIRED, Result, Step, failed
from ..plugin_utils.variables import Variables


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
