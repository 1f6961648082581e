"""Read the policy in force. Documented in modules/policy.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..module_utils._core.config.policy import spelled
from ..module_utils._core.config.settings import CLUSTER_SETTINGS, PREFIX
from ..module_utils._core.failures import SetupError
from ..module_utils._core.serialization import to_text
from ..module_utils._kube.api import Api
from ..module_utils._kube.record import read_record, record_name
from ..plugin_utils.cluster_choice import with_cluster
from ..plugin_utils.step import Result, Step
from ..plugin_utils.variables import Variables, defaults


class ActionModule(Step):
    def perform(self, arguments: Mapping[str, Any], variables: Variables) -> Result:
        settings = with_cluster(variables.only(CLUSTER_SETTINGS), variables)
        with Api(settings) as api:
            record = read_record(api, settings, defaults())
        if not record:
            raise SetupError(
                f"No settings are in force: {settings.cluster} lacks {record_name(settings)}. The first pass makes it. "
                "If one should have, give this command the runner's kubeconfig and opnsense_lb_class."
            )
        values = {"class": settings.load_balancer_class, **spelled(record.policy)}
        return {"origin": record.origin, "policy": to_text({PREFIX + name: value for name, value in values.items()})}
