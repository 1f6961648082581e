"""What the role's actions share: checked arguments in, and a failure with its kind out."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ansible.plugins.action import ActionBase

from ..model.errors import Failure, PassError
from ..model.records import to_plain
from .variables import Variables, task_environment

Result = dict[str, Any]
REQUIRED = {"type": "raw", "required": True}


class Step(ActionBase):
    ARGUMENTS: ClassVar[Mapping[str, Any]] = {}
    _requires_connection = False

    def perform(self, arguments: Mapping[str, Any], variables: Variables) -> Result:
        raise NotImplementedError

    def run(self, tmp: None = None, task_vars: Mapping[str, Any] | None = None) -> Result:
        super().run(tmp, task_vars)
        _, arguments = self.validate_argument_spec(dict(self.ARGUMENTS))
        try:
            with task_environment(task_vars or {}, self._templar):
                return {"changed": False, **self.perform(arguments, Variables(task_vars or {}, self._templar))}
        except PassError as error:
            return failed(error.failure)


def refused(refusal: str) -> Result:
    """A failure that the loop can tell from others, since it must then give up the lead."""
    return {**failed(Failure("settings", refusal)), "refusal": refusal}


def failed(failure: Failure | None) -> Result:
    return {"failed": True, "msg": failure.message, "failure": to_plain(failure)} if failure else {}
