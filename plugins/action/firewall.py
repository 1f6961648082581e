"""Run the firewall module. Documented in modules/firewall.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean
from ansible.plugins.action.normal import ActionModule as RunModule

from ..module_utils._core.config.settings import Settings
from ..module_utils._core.failures import PassError
from ..module_utils._core.planning.status import Written
from ..module_utils._core.serialization import from_plain
from ..module_utils._kube.api import Api
from ..module_utils._kube.lock import Lock
from ..module_utils._opnsense import task
from ..plugin_utils.task_environment import task_environment

_RENEWAL_SECONDS = 5


class ActionModule(RunModule):
    _requires_connection = False  # Or a network device's connection would be opened, and never used.

    def run(self, tmp: None = None, task_vars: Mapping[str, Any] | None = None) -> Any:
        is_elsewhere = self._connection.transport != "local" or self._task.become
        if self._task.async_val or (is_elsewhere and not boolean(self._task.args.get("on_controller", False))):
            return super().run(tmp, task_vars)
        # Packing and starting the module would take half a second, and put the key in a temporary file.
        _, arguments = self.validate_argument_spec(task.ARGUMENTS)
        with task_environment(task_vars or {}, self._templar):
            return self._write(arguments)

    def _write(self, arguments: Mapping[str, Any]) -> Any:
        if not (arguments["holder"] and arguments["settings"]):
            return task.run(arguments, self._task.check_mode, self._task.diff)
        settings = from_plain(Settings, arguments["settings"])
        try:
            with Api(settings, _RENEWAL_SECONDS) as api:
                lock = Lock(api, settings, arguments["holder"])
                return task.run(arguments, self._task.check_mode, self._task.diff, lock)
        except PassError as error:
            return task.result_of(Written(live=False, failure=error.failure))
