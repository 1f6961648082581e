"""Check the settings. Documented in modules/settings.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, ClassVar

from ..module_utils._core.failures import SettingsError
from ..module_utils._core.serialization import to_plain
from ..module_utils._kube.api import Api
from ..plugin_utils.cluster_choice import with_cluster
from ..plugin_utils.credentials import check_access
from ..plugin_utils.in_force import InForce
from ..plugin_utils.step import Result, Step, refused
from ..plugin_utils.variables import Variables, declared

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
