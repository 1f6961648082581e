"""Take or release the lock. Documented in modules/lock.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..plugin_utils.lb.kube.api import Api
from ..plugin_utils.lb.kube.lock import Lock, LoopPass, new_identity, this_loop_pass
from ..plugin_utils.lb.model.errors import PassError, SettingsError
from ..plugin_utils.lb.model.records import from_plain, to_plain
from ..plugin_utils.lb.settings.table import Settings
from ..plugin_utils.lb.steps.action import REQUIRED, Result, Step, refused
from ..plugin_utils.lb.steps.in_force import InForce
from ..plugin_utils.lb.steps.variables import Variables


class ActionModule(Step):
    ARGUMENTS: ClassVar = {
        "settings": REQUIRED,
        "state": {"choices": ["held", "released"], "default": "held"},
        "holder": {"type": "str", "default": ""},
        "applied_by": {"type": "str", "default": ""},
    }

    def perform(self, arguments: Mapping[str, Any], variables: Variables) -> Result:
        settings, loop = from_plain(Settings, arguments["settings"]), this_loop_pass()
        holder = arguments["holder"] or (loop.new_holder() if loop else new_identity())
        if not settings.has_cluster:
            return {"holder": "", "settings": arguments["settings"]}
        with Api(settings) as api:
            lock = Lock(api, settings, holder)
            if arguments["state"] == "released":
                if not self._task.check_mode:
                    # A name, not a flag: a play that runs the role twice still has the first pass's result.
                    lock.release(all_applied=arguments["applied_by"] == holder)
                return {"holder": arguments["holder"]}
            try:
                if self._task.check_mode:
                    return {"holder": "", "settings": to_plain(InForce(api, settings, loop).judged())}
                return {"holder": holder, "settings": to_plain(self._take(lock, InForce(api, settings, loop), loop))}
            except SettingsError as error:
                return refused(str(error))

    def _take(self, lock: Lock, in_force: InForce, loop: LoopPass | None) -> Settings:
        """Look first, so that a runner that is refused writes nothing. What counts is the record under the lock."""
        in_force.admitted()
        lock.take(self._display.display, loop)
        try:
            return in_force.admitted()
        except PassError:
            lock.release(all_applied=False)
            raise
