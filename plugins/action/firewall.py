"""Run the firewall module. Documented in modules/firewall.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.plugins.action.normal import ActionModule as RunModule

from ..module_utils._opnsense import task


class ActionModule(RunModule):
    def run(self, tmp: None = None, task_vars: Mapping[str, Any] | None = None) -> Any:
        if self._connection.transport != "local" or self._task.async_val or self._task.become:
            return super().run(tmp, task_vars)
        # Packing and starting the module would take half a second, and put the key in a temporary file.
        _, arguments = self.validate_argument_spec(task.ARGUMENTS)
        return task.run(arguments, self._task.check_mode, self._task.diff)
