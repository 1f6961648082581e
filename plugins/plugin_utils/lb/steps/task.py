"""What a step gets from whoever runs it, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from msgspec import Struct

from ..model.errors import Failure, PassError, RefusedSettingsError, SetupError
from ..model.records import to_plain, to_text
from ..model.site import Refresh
from ..plan.types import Outcome, Plan
from ..settings.table import Settings
from .variables import Variables

Result = dict[str, Any]


class Pass(Struct):
    """What the steps of one pass hand on to each other."""

    settings: Settings
    holder: str = ""  # of the lock; "" if this pass took none
    plan: Plan = Plan()
    refreshes: tuple[Refresh, ...] = ()  # this key's first
    outcome: Outcome = Outcome()
    is_written: bool = False  # the firewall's step has ended, and left its outcome
    is_state_stored: bool = False
    is_applied: bool = False  # nothing is left for the next pass to apply
    is_torn_down: bool = False


class Task(Struct):
    variables: Variables
    say: Callable[[str], None]
    warn: Callable[[str], None]
    check_mode: bool = False
    diff_mode: bool = False
    current: Pass | None = None  # None until a pass has begun
    used_settings: Settings | None = None  # the result has them even after a failure, since they name the cluster

    @property
    def running(self) -> Pass:
        if not self.current:
            raise SetupError("No pass is under way. Run opnsense_lb.kubernetes.plan first, as the role does.")
        return self.current


def failed(failure: Failure | None) -> Result:
    return {"failed": True, "msg": failure.message, "failure": to_plain(failure)} if failure else {}


def perform(step: Callable[..., Result], task: Task, **arguments: object) -> Result:
    try:
        result = {"changed": False, **step(task, **arguments)}
    except RefusedSettingsError as error:
        result = {**failed(error.failure), "refusal": str(error)}
    except PassError as error:
        result = failed(error.failure)
    return {**result, "settings": to_text(task.used_settings)} if task.used_settings else result
