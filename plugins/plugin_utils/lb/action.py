"""Run a step or a command as an Ansible task.

Ansible forks a worker for each task, and inspects, copies and logs whatever a task returns. So the steps of a pass hand
on their work in files, in Ansible's private folder for this run. They hold no secret.
"""

from __future__ import annotations

import pickle
from collections.abc import Callable, Mapping
from hashlib import sha256
from pathlib import Path
from typing import Any

from ansible import constants
from ansible.plugins.action import ActionBase
from msgspec.structs import replace

from .plan.types import Plan
from .steps import reconcile
from .steps.task import Pass, Result, Task, perform
from .steps.variables import Variables, task_environment

# Each module's step, and its arguments. plugins/modules documents them.
_STEPS: Mapping[str, tuple[Callable[..., Result], Mapping[str, object]]] = {
    "plan": (reconcile.plan, {"teardown": {"type": "bool", "default": False}}),
    "claim": (reconcile.claim, {}),
    "firewall": (reconcile.write_firewall, {}),
    "report": (reconcile.report, {"write_error": {"default": ""}}),
    "release": (reconcile.release, {}),
}
_READERS_OF_THE_PLAN = ("claim", "firewall", "report")


class ActionModule(ActionBase):
    _requires_connection = False

    def run(self, tmp: None = None, task_vars: Mapping[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        module = self._task.action.rpartition(".")[2]
        step, argument_spec = _STEPS.get(module) or _command()
        _, arguments = self.validate_argument_spec(argument_spec)
        variables, display = task_vars or {}, self._display
        handover = _Handover(str(variables.get("inventory_hostname")))
        task = Task(Variables(variables, self._templar), display.display, display.warning)
        task.check_mode, task.diff_mode = self._task.check_mode, self._task.diff
        task.current = handover.read(with_plan=module in _READERS_OF_THE_PLAN)
        try:
            with task_environment(variables, self._templar):
                return perform(step, task, **arguments)
        finally:
            handover.write(task.current, with_plan=module == "plan")


def _command() -> tuple[Callable[..., Result], Mapping[str, object]]:
    from .tools.commands import COMMANDS, run_command  # A pass needs none of the tools.

    return run_command, {"name": {"choices": list(COMMANDS), "required": True}}


class _Handover:
    """One host's pass. The plan has a file of its own, because it is large and no later step changes it."""

    def __init__(self, host: str) -> None:
        self._pass = Path(constants.DEFAULT_LOCAL_TMP, f"opnsense-lb-{sha256(host.encode()).hexdigest()}")
        self._plan = self._pass.with_suffix(".plan")

    def read(self, with_plan: bool) -> Pass | None:
        current: Pass | None = pickle.loads(self._pass.read_bytes()) if self._pass.exists() else None
        if current and with_plan:
            current.plan = pickle.loads(self._plan.read_bytes())
        return current

    def write(self, current: Pass | None, with_plan: bool) -> None:
        # The holder of the lock comes first, so that it is released even if the plan does not fit on the disk.
        self._pass.write_bytes(pickle.dumps(replace(current, plan=Plan()) if current else None))
        if current and with_plan:
            self._plan.write_bytes(pickle.dumps(current.plan))
