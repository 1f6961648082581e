"""Read the policy in force. Documented in modules/policy.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..plugin_utils.lb.kube.api import Api
from ..plugin_utils.lb.kube.record import read_record, record_name
from ..plugin_utils.lb.model.errors import SetupError
from ..plugin_utils.lb.model.records import to_text
from ..plugin_utils.lb.settings.policy import spelled
from ..plugin_utils.lb.settings.table import CLUSTER_SETTINGS, PREFIX
from ..plugin_utils.lb.steps.action import Result, Step
from ..plugin_utils.lb.steps.variables import Variables, defaults, with_cluster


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
