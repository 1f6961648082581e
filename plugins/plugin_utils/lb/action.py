"""Run a step or a command as an Ansible task.

Ansible forks a worker for each task, and inspects, copies and logs whatever a task returns. So the steps of a pass hand
on their work in a file, in Ansible's private folder for this run. It holds no secret.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase

from .steps import reconcile
from .steps.task import Result, Task, perform
from .steps.variables import Variables, task_environment
from .tools.commands import COMMANDS, run_command

# Each module's step, and its arguments. plugins/modules documents them.
_MODULES: Mapping[str, tuple[Callable[..., Result], Mapping[str, object]]] = {
    "plan": (reconcile.plan, {"teardown": {"type": "bool", "default": False}}),
    "claim": (reconcile.claim, {}),
    "firewall": (reconcile.write_firewall, {}),
    "report": (reconcile.report, {"write_error": {"default": ""}}),
    "release": (reconcile.release, {}),
    "command": (run_command, {"name": {"choices": list(COMMANDS), "required": True}}),
}


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Mapping[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        step, argument_spec = _MODULES[self._task.action.rpartition(".")[2]]
        _, arguments = self.validate_argument_spec(argument_spec)
        variables, display = task_vars or {}, self._display
        host = sha256(str(variables.get("inventory_hostname")).encode()).hexdigest()
        handover = Path(constants.DEFAULT_LOCAL_TMP, f"opnsense-lb-{host}")
        task = Task(Variables(variables, self._templar), display.display, display.warning)
        task.check_mode, task.diff_mode = self._task.check_mode, self._task.diff
        task.current = pickle.loads(handover.read_bytes()) if handover.exists() else None
        try:
            with task_environment(variables, self._templar):
                return perform(step, task, **arguments)
        finally:
            handover.write_bytes(pickle.dumps(task.current))
