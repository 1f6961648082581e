"""List what the firewall exposes. Documented in modules/status.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..plugin_utils.lb.model.errors import Failure
from ..plugin_utils.lb.model.records import from_plain, to_text
from ..plugin_utils.lb.settings.table import Settings
from ..plugin_utils.lb.steps.action import REQUIRED, Result, Step, failed
from ..plugin_utils.lb.steps.variables import Variables
from ..plugin_utils.lb.tools.observation import observe
from ..plugin_utils.lb.tools.status import overview


class ActionModule(Step):
    ARGUMENTS: ClassVar = {"settings": REQUIRED}

    def perform(self, arguments: Mapping[str, Any], variables: Variables) -> Result:
        seen = observe(from_plain(Settings, arguments["settings"]), variables, check_loading=False)
        return failed(seen) if isinstance(seen, Failure) else {"overview": to_text(overview(seen))}
