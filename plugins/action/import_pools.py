"""Turn another load balancer's pools into settings. Documented in modules/import_pools.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._core.serialization import to_text
from ..plugin_utils.importing import find_pools
from ..plugin_utils.step import Result, Step
from ..plugin_utils.variables import Variables


class ActionModule(Step):
    def perform(self, arguments: Mapping[str, Any], variables: Variables) -> Result:
        return {"imported": to_text(find_pools(variables))}
