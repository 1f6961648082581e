"""Check the settings. Documented in modules/settings.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..plugin_utils.lb.kube.api import Api
from ..plugin_utils.lb.model.errors import SettingsError
from ..plugin_utils.lb.model.records import to_plain
from ..plugin_utils.lb.steps.action import Result, Step, refused
from ..plugin_utils.lb.steps.credentials import check_access
from ..plugin_utils.lb.steps.in_force import InForce
from ..plugin_utils.lb.steps.variables import Variables, declared, with_cluster

# Ansible imports an action in its main process and forks a worker for each task. What is loaded here is loaded once.
declared()


class ActionModule(Step):
    ARGUMENTS: ClassVar = {"teardown": {"type": "bool", "default": False}, "access": {"type": "bool", "default": True}}

    def perform(self, arguments: Mapping[str, Any], variables: Variables) -> Result:
        if not arguments["access"]:
            return {"settings": to_plain(variables.settings(arguments["teardown"], with_key=False))}
        settings = with_cluster(variables.settings(arguments["teardown"]), variables)
        if settings.has_firewall:
            check_access(settings, variables)
        if settings.left_to_record and settings.has_cluster:
            with Api(settings) as api:
                try:
                    settings = InForce(api, settings).completed()
                except SettingsError as error:
                    return refused(str(error))
        if settings.teardown and settings.cluster and settings.cluster.server:
            self._display.display(f"Using {settings.cluster}.")
        return {"settings": to_plain(settings)}
