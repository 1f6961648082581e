"""What a completed pass leaves for the later tasks of a play, as opnsense_lb_result. docs/ansible.md describes it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..model.addresses import Address
from .plan import Plan, PoolUse, ServingState, standing
from .publication import shown_addresses
from .status import Report
from .summary import ChangeRow, Problem, Summary


@dataclass(frozen=True)
class ServiceResult:
    namespace: str
    name: str
    state: ServingState
    addresses: tuple[Address, ...]
    previous_addresses: tuple[Address, ...]
    degraded: tuple[str, ...] = ()
    published_addresses: tuple[Address, ...] = ()


@dataclass(frozen=True)
class Result:
    id: str
    services: dict[str, ServiceResult]
    changes: tuple[ChangeRow, ...]
    problems: tuple[Problem, ...]
    pools: tuple[PoolUse, ...]
    changed: bool
    paused: bool
    failed: bool = False


def result_of(reports: Sequence[Report], summary: Summary) -> Result:
    services = {
        each.current.key: ServiceResult(
            each.current.namespace,
            each.current.name,
            each.state,
            each.addresses,
            each.current.addresses,
            each.degraded,
            each.published,
        )
        for each in reports
    }
    return _result(services, summary)


def result_while_paused(plan: Plan, summary: Summary) -> Result:
    """Each Service as it stands, whatever waits."""
    services = {}
    for service in plan.services:
        now = service.current
        state = standing(now, service.state == "leaving")
        services[now.key] = ServiceResult(
            now.namespace,
            now.name,
            state,
            now.addresses,
            now.addresses,
            published_addresses=shown_addresses(now.published),
        )
    return _result(services, summary)


def _result(services: dict[str, ServiceResult], summary: Summary) -> Result:
    changed, paused = bool(summary.changes), bool(summary.pause)
    return Result(summary.id, services, summary.changes, summary.problems, summary.pools, changed, paused)
