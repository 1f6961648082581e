"""What a pause means for a plan. The plan still says what waits; the steps that write obey `Plan.pause`."""

from __future__ import annotations

from dataclasses import replace
from typing import get_args

from ..config.settings import Settings
from ..failures import Failure
from ..model.cluster import Cluster
from .plan import Plan, ServingState, standing
from .summary import Summary


def with_pause(plan: Plan, settings: Settings, cluster: Cluster | None) -> Plan:
    if not cluster:
        return plan
    pause = cluster.memory.pause
    if pause and settings.teardown:
        return Plan(failure=Failure("cluster", f"Nothing was removed. {pause}"))
    return replace(plan, pause=pause, blind_to_pause=cluster.memory.forbidden)


def paused_summary(plan: Plan) -> Summary:
    """It has no failure, even if the firewall is down: that is what a pause is for."""
    states = [standing(each.current, each.state == "leaving") for each in plan.services]
    return Summary(
        id=plan.owner.id if plan.owner else "",
        states={state: states.count(state) for state in get_args(ServingState)},
        pause=plan.pause,
    )
