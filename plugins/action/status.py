"""List what the firewall exposes. Documented in modules/status.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..module_utils._core.config.settings import Settings
from ..module_utils._core.failures import Failure
from ..module_utils._core.inspection.frontends import overview
from ..module_utils._core.serialization import from_plain, to_text
from ..plugin_utils.inspection import observe
from ..plugin_utils.step import REQUIRED, Result, Step, failed
from ..plugin_utils.variables import Variables


class ActionModule(Step):
    ARGUMENTS: ClassVar = {"settings": REQUIRED}

    def perform(self, arguments: Mapping[str, Any], variables: Variables) -> Result:
        seen = observe(from_plain(Settings, arguments["settings"]), variables, check_loading=False)
        return failed(seen) if isinstance(seen, Failure) else {"overview": to_text(overview(seen))}
