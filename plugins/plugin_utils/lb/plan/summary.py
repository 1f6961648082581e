"""A pass as users see it: what the command prints, the loop logs and counts, and the role leaves as its result."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import get_args

from msgspec import field

from ..model.errors import Failure, listed
from ..model.frontend import ServingState
from ..model.pf import PfOutcome, PfPlan, PfWatch
from ..model.records import Address, Record, replace
from ..model.state import Pause
from ..settings.table import Comparison
from .diff import additions_and_removals
from .exposure import ExposureChange, exposure_changes
from .pf_outcome import not_in_force, pf_watch
from .report import Report
from .types import SYNC, Outcome, Plan, PoolUse, Surprise


class ChangeRow(Record):
    action: str
    kind: str
    name: str
    reason: str

    def __str__(self) -> str:
        return f"{self.action} {self.kind} {self.name}: {self.reason}"


class Problem(Record):
    service: str
    reason: str
    message: str

    def __str__(self) -> str:
        return f"{self.service or 'firewall'}: {self.reason}: {self.message}"


class ServiceRow(Record):
    service: str
    state: ServingState
    addresses: tuple[Address, ...]
    ports: tuple[str, ...]
    backends: tuple[Address, ...]
    reasons: tuple[str, ...]
    degraded: tuple[str, ...] = ()  # those of the reasons for which traffic is lost
    published_addresses: tuple[Address, ...] = ()


class Summary(Record):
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


def summarise(plan: Plan, outcome: Outcome, reports: Sequence[Report]) -> Summary:
    known = {planned.key for planned in plan.services}
    services = {planned.key: planned.service for planned in plan.services}
    unattached = (refusal for refusal in outcome.refused if known.isdisjoint(refusal.change.services))
    others = (*plan.notices, *(notice for notice in outcome.notices if notice.service not in known))
    problems = (
        *(Problem(report.current.key, told.reason, told.message) for report in reports for told in report.notices),
        *(Problem("", notice.reason, notice.message) for notice in others),
        *(Problem("", "LeftOnFirewall", f"{refusal.change.target}: {refusal.message}") for refusal in unattached),
    )
    exposures = exposure_changes(plan.reach, outcome.done or outcome.unapplied, services)
    unloaded = not_in_force(plan, outcome)
    return Summary(
        id=plan.owner.id if plan.owner else "",
        changes=(*_pf_rows(plan.pf, outcome.pf), *_rows(plan, outcome, reports)),
        problems=tuple(dict.fromkeys(problems)),
        states=_states(reports),
        pools=plan.pools,
        saves=outcome.saves,
        failure=plan.failure or outcome.failure or outcome.claim_failure or plan.error,
        exposures=tuple(replace(change, is_in_force=change.service not in unloaded) for change in exposures),
        pause=plan.pause,
        degraded={report.current.key: report.degraded for report in reports if report.degraded},
        seconds_to_return=plan.seconds_to_return,
        pf=pf_watch(plan, outcome),
    )


def paused_summary(plan: Plan, reports: Sequence[Report]) -> Summary:
    """It has no failure, even if the firewall is down: that is what a pause is for."""
    return Summary(id=plan.owner.id if plan.owner else "", states=_states(reports), pause=plan.pause)


def service_rows(plan: Plan, reports: Sequence[Report]) -> tuple[ServiceRow, ...]:
    return tuple(
        ServiceRow(
            service=planned.key,
            state=report.state,
            addresses=report.addresses,
            ports=tuple(dict.fromkeys(str(port) for frontend in planned.frontends for port in frontend.ports)),
            backends=tuple(
                dict.fromkeys(own.network_address for nodes in planned.backends.values() for own in nodes.members)
            ),
            reasons=tuple(dict.fromkeys(notice.reason for notice in report.notices)),
            degraded=report.degraded,
            published_addresses=report.published,
        )
        for planned, report in zip(plan.services, reports, strict=True)
    )


def result_of(reports: Sequence[Report], summary: Summary) -> dict[str, object]:
    """opnsense_lb_result, as docs/ansible.md describes it."""
    services = {
        report.current.key: {
            "namespace": report.current.namespace,
            "name": report.current.name,
            "state": report.state,
            "addresses": report.addresses,
            "previous_addresses": report.current.addresses,
            "degraded": report.degraded,
            "published_addresses": report.published,
        }
        for report in reports
    }
    shared = {name: getattr(summary, name) for name in ("id", "changes", "problems", "pools")}
    flags = {"changed": bool(summary.changes), "paused": bool(summary.pause), "failed": False}
    return {"services": services, **shared, **flags}


def _states(reports: Sequence[Report]) -> dict[str, int]:
    return {state: sum(report.state == state for report in reports) for state in get_args(ServingState)}


def _pf_rows(plan: PfPlan, outcome: PfOutcome) -> Iterator[ChangeRow]:
    for goal in plan.tables:
        if goal.needs_edit and goal.name in outcome.edited:
            yield ChangeRow(
                "update", "table", goal.name, additions_and_removals(sorted(goal.seen or ()), sorted(goal.backends))
            )
    cleared = set(outcome.cleared)
    for flow_filter in plan.flow_filters:
        if (stale := flow_filter.stale).key in cleared:
            why = "its sources are fewer" if flow_filter.sources else "the rule is gone"
            lost = "they began before the rule" if stale.is_untranslated else f"{flow_filter.lost} is gone"
            name = f"{stale.service} {stale.address} {stale.port}"
            yield ChangeRow("delete", "states", name, why if flow_filter.backends else lost)


def _rows(plan: Plan, outcome: Outcome, reports: Sequence[Report]) -> Iterator[ChangeRow]:
    for planned in plan.services:
        if planned.is_to_claim and planned.key not in outcome.unclaimed:
            claims = (claim.partition("addresses=")[2] for claim in (planned.claim, planned.published_claim) if claim)
            yield ChangeRow("claim", "service", planned.key, ",".join(claims) or "no address")
    for change in outcome.done:
        yield ChangeRow(change.action, change.target.kind, str(change.target), change.reason)
    if outcome.applies:
        was_pending = plan.applies.pending - {SYNC}
        why = "an earlier pass may have saved without applying" if was_pending else "to make the changes live"
        if "rule" in outcome.applies and not plan.pf.verifies:
            why += " (not checked in pf)"
        yield ChangeRow("apply", "firewall", ", ".join(outcome.applies), why)
    for report in reports:
        key = report.current.key
        if report.status_changes:
            shown = ", ".join(map(str, report.addresses)) or "no address"
            yield ChangeRow("update", "status", key, shown if report.addresses_change else "its Ready condition")
        if report.published_changes and (report.published or not report.unpublish):
            yield ChangeRow("update", "service", key, f"published on {listed(report.published) or 'no address'}")
        if report.dns_patch:
            yield ChangeRow("update", "service", key, f"external-dns's target is {report.dns_target or 'removed'}")
        if report.release or report.unpublish:
            why = "its rules are gone" if report.release else "its published rules are gone"
            yield ChangeRow("release", "service", key, why)
