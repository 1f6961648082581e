"""A pass in a few lines: what the command prints, the loop logs and the metrics count.

What a completed pass leaves for the later tasks of a play, as opnsense_lb_result. docs/ansible.md describes it.

What a pause means for a plan. The plan still says what waits; the steps that write obey `Plan.pause`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

from ..model.addresses import Address
from ..model.cluster import Cluster
from ..model.errors import Failure, listed
from ..model.pf import PfWatch
from ..model.state import Pause
from ..settings.policy import Comparison
from ..settings.table import Settings
from .exposure import ExposureChange
from .plan import SYNC, Plan, PoolUse, ServingState, standing
from .publication import shown_addresses
from .report import Claimed, Report, Written
from .surprises import Surprise


@dataclass(frozen=True)
class ChangeRow:
    action: str
    kind: str
    name: str
    reason: str

    def __str__(self) -> str:
        return f"{self.action} {self.kind} {self.name}: {self.reason}"


@dataclass(frozen=True)
class Problem:
    service: str
    reason: str
    message: str

    def __str__(self) -> str:
        return f"{self.service or 'firewall'}: {self.reason}: {self.message}"


@dataclass(frozen=True)
class ServiceRow:
    service: str
    state: ServingState
    addresses: tuple[Address, ...]
    ports: tuple[str, ...]
    backends: tuple[Address, ...]
    reasons: tuple[str, ...]
    degraded: tuple[str, ...] = ()  # those of the reasons for which traffic is lost
    published_addresses: tuple[Address, ...] = ()


@dataclass(frozen=True)
class Summary:
    id: str = ""
    changes: tuple[ChangeRow, ...] = ()
    problems: tuple[Problem, ...] = ()
    states: dict[str, int] = field(default_factory=dict)
    pools: tuple[PoolUse, ...] = ()
    saves: int = 0
    services: tuple[ServiceRow, ...] = ()  # in check mode only, since it is large
    failure: Failure | None = None
    exposures: tuple[ExposureChange, ...] = ()
    pause: Pause | None = None
    degraded: dict[str, tuple[str, ...]] = field(default_factory=dict)  # the reasons, by Service
    seconds_to_outage: int = 0  # the firewall is away, and counts as down if it still is then
    seconds_to_return: int = 0  # a node that has flapped may return then
    pf: PfWatch = PfWatch()
    comparison: Comparison | None = None  # None: the runner has no policy of its own
    surprises: tuple[Surprise, ...] = ()  # in check mode only

    def own_problems(self) -> list[Problem]:
        """Without the one that every Service has when the whole pass fails."""
        return [each for each in self.problems if not (self.failure and self.failure.message in each.message)]


def summarise(plan: Plan, claimed: Claimed, written: Written, reports: Sequence[Report]) -> Summary:
    reported = {report.current.key for report in reports}
    unattached = [refusal for refusal in written.refused if reported.isdisjoint(refusal.change.services)]
    return Summary(
        id=plan.owner.id if plan.owner else "",
        changes=tuple(_steps(plan, claimed, written, reports)),
        problems=(
            *(Problem(report.current.key, n.reason, n.message) for report in reports for n in report.events),
            *(Problem("", event.reason, event.message) for event in (*plan.events, *claimed.events)),
            *(Problem("", "LeftOnFirewall", f"{each.change.target}: {each.message}") for each in unattached),
            *(Problem("", each.event.reason, each.event.message) for each in written.warnings if not each.services),
        ),
        states={state: sum(report.state == state for report in reports) for state in get_args(ServingState)},
        pools=plan.pools,
        saves=written.saves,
        failure=plan.failure or written.failure or claimed.failure or plan.error,
        pause=plan.pause,
        seconds_to_return=plan.seconds_to_return,
        degraded={report.current.key: reasons for report in reports if (reasons := report.degraded)},
    )


def service_rows(plan: Plan, reports: Sequence[Report]) -> tuple[ServiceRow, ...]:
    return tuple(
        ServiceRow(
            service=report.current.key,
            state=report.state,
            addresses=report.addresses,
            ports=service.ports,
            backends=tuple(address for alias in service.backends for address in plan.backends[alias]),
            reasons=tuple(dict.fromkeys(event.reason for event in report.events)),
            degraded=report.degraded,
            published_addresses=report.published,
        )
        for service, report in zip(plan.services, reports, strict=True)
    )


def _steps(plan: Plan, claimed: Claimed, written: Written, reports: Sequence[Report]) -> Iterator[ChangeRow]:
    for service in plan.services:
        if service.is_to_claim and service.current.key not in claimed.left_out:
            claims = (each.partition("addresses=")[2] for each in (service.claim, service.publication.claim) if each)
            yield ChangeRow("claim", "service", service.current.key, ",".join(claims) or "no address")
    for change in written.done:
        yield ChangeRow(change.action, change.target.kind, str(change.target), change.reason)
    if written.applies:
        why = "an earlier pass may have saved without applying" if plan.owed - {SYNC} else "to make the changes live"
        yield ChangeRow("apply", "firewall", ", ".join(written.applies), why)
    for report in reports:
        if report.status_changes:
            shown = ", ".join(map(str, report.addresses)) or "no address"
            yield ChangeRow(
                "update", "status", report.current.key, shown if report.addresses_change else "its Ready condition"
            )
        if report.published and report.published_changes:
            yield ChangeRow("update", "service", report.current.key, f"published on {listed(report.published)}")
        elif report.published_changes and not report.unpublish:
            yield ChangeRow("update", "service", report.current.key, "published on no address")
        if report.release or report.unpublish:
            why = "its rules are gone" if report.release else "its published rules are gone"
            yield ChangeRow("release", "service", report.current.key, why)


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
