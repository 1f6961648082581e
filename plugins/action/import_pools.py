"""Turn another load balancer's pools into settings. Documented in modules/import_pools.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..plugin_utils.lb.model.records import to_text
from ..plugin_utils.lb.steps.action import Result, Step
from ..plugin_utils.lb.steps.variables import Variables
from ..plugin_utils.lb.tools.importing import find_pools


class ActionModule(Step):
    def perform(self, arguments: Mapping[str, Any], variables: Variables) -> Result:
        return {"imported": to_text(find_pools(variables))}
