"""From a plan and how its writes went to what each Service is told."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ..model.addresses import Address, InterfaceAddress
from ..model.cluster import PublishedState, Readiness, ServiceState, read_claim
from ..model.errors import Failure
from ..model.frontend import PRIMARY
from ..model.notices import Event, Reason
from ..model.pf import PfOutcome
from ..settings.table import Settings
from .diff import Change
from .frontends import status_conflict
from .plan import Plan, ServicePlan, ServingState, our_finalizers, standing, state_of
from .publication import as_shown, shown_addresses
from .remaining import Setback, WriteWarning, still_served

MOST_EVENTS = 5


@dataclass(frozen=True)
class Refusal:
    change: Change
    message: str


@dataclass(frozen=True)
class Written:
    """How the firewall took a plan's changes."""

    done: tuple[Change, ...] = ()
    unapplied: tuple[Change, ...] = ()  # saved, and live at the next apply
    refused: tuple[Refusal, ...] = ()
    saves: int = 0
    applies: tuple[str, ...] = ()
    live: bool = True  # the rules that are saved are applied, even if something else failed
    failure: Failure | None = None
    answering: bool = False  # they are not, but the firewall answers, so the rules that were live still are
    owed: tuple[str, ...] = ()  # the kinds that the next pass has to apply, and "sync"
    setbacks: tuple[Setback, ...] = ()
    warnings: tuple[WriteWarning, ...] = ()
    reverted: tuple[str, ...] = ()  # digests of changes that were undone
    pf: PfOutcome = PfOutcome()


@dataclass(frozen=True)
class Claimed:
    """How the cluster took a plan's claims."""

    left_out: dict[str, str] = field(default_factory=dict)  # why, by Service; "" for one that has just gone
    failure: Failure | None = None
    events: tuple[Event, ...] = ()  # those that concern no Service
    contested: tuple[str, ...] = ()  # left out: their status did not stay


@dataclass(frozen=True)
class Report:
    """What a Service should show once the pass is over."""

    current: ServiceState
    state: ServingState
    addresses: tuple[Address, ...]
    events: tuple[Event, ...]
    readiness: Readiness | None = None
    release: bool = False
    touched: bool = False  # something of its own changed on the firewall
    frozen: bool = False  # this pass cannot tell, so its status stays exactly as it is
    published: tuple[Address, ...] = ()
    unpublish: bool = False  # all that publishing keeps on it goes

    @property
    def degraded(self) -> tuple[Reason, ...]:
        """Why some of the traffic to its addresses does not reach it."""
        return tuple(dict.fromkeys(each.reason for each in self.events if each.degrades and self.state == "served"))

    @property
    def addresses_change(self) -> bool:
        current = self.current
        if current.has_anothers_status:
            return current.has_class and self.state == "served" and not self.frozen
        return not current.shows(self.addresses) and bool(current.has_class or current.takeover) and not self.frozen

    @property
    def status_changes(self) -> bool:
        return self.addresses_change or self.readiness != self.current.readiness

    @property
    def published_changes(self) -> bool:
        return not self.frozen and as_shown(self.published) != self.current.published.shown

    @property
    def needs_patch(self) -> bool:
        return self.status_changes or self.release or self.published_changes or self.unpublish

    def news(self, earlier: Sequence[Event]) -> tuple[Event, ...]:
        """The Events to write after these, oldest first. Standing problems are not repeated."""
        events = self.events[:MOST_EVENTS]
        # What a Service has left behind or lost is said once, and its passing is no news.
        lasting = [each for each in earlier if each.reason not in ("LeftOnFirewall", "AddressLost") or each in events]
        recovered = not events and not self.frozen and bool(lasting) and lasting[-1].is_warning
        if self.state == "served" and (self.touched or self.addresses_change or recovered):
            events = (_synced((*self.addresses, *self.published)), *events)
            is_known = events == tuple(earlier[-len(events) :])
        else:
            is_known = not events or set(events) == set(lasting[-len(events) :])
        if is_known:
            return ()
        return events[1:] if earlier and events[0] == earlier[-1] else events


def conclude(
    settings: Settings, plan: Plan, claimed: Claimed, written: Written, is_outage: bool = True
) -> list[Report]:
    """Without `is_outage`, a firewall that failed may be back in a moment, and costs no Service its status."""
    refused: dict[str, list[Refusal]] = defaultdict(list)
    for refusal in written.refused:
        for key in refusal.change.services:
            refused[key].append(refusal)
    planned = {key for change in plan.changes for key in change.services}
    touched = {key for change in written.done if change.target.carries_traffic for key in change.services}
    failure = plan.failure or (None if written.live else written.failure)
    warnings, setbacks = _write_warnings(plan, written), defaultdict(list)
    for setback in written.setbacks:
        setbacks[setback.service].append(setback)
    reports = []
    for service in plan.services if written.pf.unloaded is None else map(_reverified, plan.services):
        key = service.current.key
        if key in claimed.contested:
            report = _held_back(settings, service, status_conflict(service.current))
        elif key in claimed.left_out:
            report = _unwritten(
                service, "ClaimFailed", "Nothing is made for it until it is claimed.", claimed.left_out[key]
            )
        elif failure and written.answering and service.state != "leaving":
            waits = [Event("ApplyNATRulesFailed", failure.message)] * _is_waiting(service)
            report = _unchanged(service, *dict.fromkeys((*waits, *warnings[key], *service.all_events)))
        elif failure:
            affected = is_outage and (bool(plan.failure) or key in planned)
            report = _interrupted(settings, service, failure, affected, not plan.failure)
        elif service.state == "leaving":
            report = _leaving(settings, service, refused[key])
        else:
            primary = (each for each in setbacks[key] if each.frontend_name == PRIMARY)
            addresses = still_served(service.addresses, service.current.addresses, primary)
            report = _staying(settings, service, addresses, warnings[key], key in touched)
            report = _with_publication(settings, report, service, setbacks[key], refused[key])
        reports.append(report)
    return reports


def _reverified(service: ServicePlan) -> ServicePlan:
    """The writer has read the loaded rules since, and has its own warnings for them."""
    return replace(service, events=tuple(each for each in service.events if each.reason != "ForwardNotLoaded"))


def cleaned_orphans(plan: Plan, written: Written) -> tuple[str, ...]:
    left = {key for refusal in written.refused if _blocks(refusal) for key in refusal.change.services}
    return tuple(key for key in plan.orphans if written.live and key not in left)


def dismantled_kinds(plan: Plan, written: Written) -> set[str]:
    undone = {change.target.kind for change in set(plan.changes).difference(written.done)} if plan.emptied_kinds else ()
    return set(plan.emptied_kinds).difference(undone, written.owed) if written.live and not written.failure else set()


def unpatched(reports: Sequence[Report], errors: Mapping[str, str]) -> list[Report]:
    """The reports once it is known which Services could not be patched, and why; "" for one that has just gone."""
    return [
        _unwritten(
            report, "StatusPatchFailed", "Its status or finalizer cannot be updated.", errors[report.current.key]
        )
        if report.current.key in errors
        else report
        for report in reports
    ]


def _write_warnings(plan: Plan, written: Written) -> dict[str, list[Event]]:
    """By Service."""
    told = [(_refusal_event(each), each.change.services) for each in written.refused]
    told += [(each.event, each.services) for each in written.warnings]
    if written.failure:
        event, explained = Event("ApplyNATRulesFailed", written.failure.message), {k for _, keys in told for k in keys}
        waiting = {key for each in plan.changes if each.target.kind in written.owed for key in each.services}
        told.append((event, tuple(waiting - explained)))
    events = defaultdict(list)
    for event, keys in told:
        for key in keys:
            events[key].append(event)
    return events


def _staying(
    settings: Settings, service: ServicePlan, addresses: tuple[Address, ...], warnings: list[Event], touched: bool
) -> Report:
    events, current = (*warnings, *service.events), service.current
    kept = set(current.addresses).intersection(service.addresses)
    is_overwritten = addresses and kept.issubset(addresses)
    if current.has_class and current.has_anothers_status and not is_overwritten:
        return _held_back(settings, service, *events)
    readiness = _readiness(settings, service.current, addresses, events)
    return Report(service.current, state_of(addresses), addresses, events, readiness, touched=touched)


def _with_publication(
    settings: Settings, report: Report, service: ServicePlan, setbacks: list[Setback], refused: list[Refusal]
) -> Report:
    """What goes wrong with publishing is told last, and has no say in the Ready condition."""
    current, publication = service.current, service.publication
    published = publication.working(current.published, setbacks)
    is_clear = not any(each.change.action == "delete" and _blocks(each) for each in refused)
    report = replace(
        report,
        events=tuple(dict.fromkeys((*report.events, *publication.events))),
        published=published,
        unpublish=is_clear and not publication.claim and current.published != PublishedState(),
    )
    if current.has_class:
        return report
    # It may have been ours until now.
    return replace(report, state=state_of(published), release=is_clear and _is_claimed(settings, current))


def _is_claimed(settings: Settings, current: ServiceState) -> bool:
    return bool(our_finalizers(settings, current) or current.claim or (current.takeover and current.takeover.is_marked))


def _held_back(settings: Settings, service: ServicePlan, *events: Event) -> Report:
    """Its status is another load balancer's, and stays so."""
    current = service.current
    readiness, published = _readiness(settings, current, (), events), shown_addresses(current.published)
    return Report(current, "pending", current.addresses, events, readiness, published=published)


def _leaving(settings: Settings, service: ServicePlan, refused: list[Refusal]) -> Report:
    current = service.current
    if blocking := [refusal for refusal in refused if _blocks(refusal)]:
        return _unchanged(service, _cleanup_blocked(settings, current, _refusal_event(blocking[0]).message))
    events = (*map(_refusal_event, refused), *service.events)
    unpublish = current.published != PublishedState()
    return Report(current, "leaving", (), events, release=_is_claimed(settings, current), unpublish=unpublish)


def _interrupted(settings: Settings, service: ServicePlan, failure: Failure, affected: bool, writing: bool) -> Report:
    current = service.current
    if failure.kind in ("settings", "cluster"):
        return _unchanged(service)
    if service.state == "leaving":
        return _unchanged(service, _cleanup_blocked(settings, current, failure.message))
    event = Event("ApplyNATRulesFailed" if writing else "FirewallUnavailable", failure.message)
    if current.has_anothers_status or (failure.kind == "outage" and affected and not current.has_class):
        return _unchanged(service, event)
    if failure.kind == "outage" and affected:
        # Without a claim, the status is the only memory of the address.
        is_remembered = service.claim is not None or _claims_its_status(current)
        addresses = () if is_remembered and not settings.keep_address_in_outage else current.addresses
        readiness = _readiness(settings, current, (), (event,))
        published = shown_addresses(current.published)
        return Report(current, state_of(addresses), addresses, (event,), readiness, published=published)
    is_waiting = _is_waiting(service) if writing else standing(current) == "pending"
    return _unchanged(service, *([event] if is_waiting else service.all_events))


def _is_waiting(service: ServicePlan) -> bool:
    current = service.current
    published = as_shown(service.publication.working(current.published, ()))
    return service.addresses != current.addresses or published != current.published.shown


def _unwritten(service: ServicePlan | Report, reason: Reason, effect: str, why: str) -> Report:
    return _unchanged(service, *([Event(reason, f"{effect} {why}")] if why else []))


def _unchanged(service: ServicePlan | Report, *events: Event) -> Report:
    current = service.current
    state, published = standing(current, leaving=service.state == "leaving"), shown_addresses(current.published)
    return Report(current, state, current.addresses, events, current.readiness, frozen=True, published=published)


def _claims_its_status(current: ServiceState) -> bool:
    claim = read_claim(current.claim, current.uid)
    by_interface = {frontend.version for frontend in claim if isinstance(frontend, InterfaceAddress)}
    return all(address in claim or address.version in by_interface for address in current.addresses)


def _readiness(
    settings: Settings, current: ServiceState, addresses: tuple[Address, ...], events: tuple[Event, ...]
) -> Readiness | None:
    someone_elses = "Ready" in current.condition_types and not current.readiness
    # Nothing would take the condition off a Service that we have not marked.
    is_unmarked = current.takeover and not current.takeover.is_marked and not addresses
    if not settings.ready_condition or someone_elses or is_unmarked or not current.has_class:
        return None
    stopping = [event for event in events if not addresses or event.degrades]
    why = stopping[0] if stopping else _synced(addresses)
    return Readiness(bool(addresses) and not stopping, why.reason, why.message)


def _synced(addresses: Sequence[Address]) -> Event:
    return Event("Synced", f"The firewall forwards {', '.join(map(str, addresses))}.")


def _blocks(refusal: Refusal) -> bool:
    """What stays behind and carries no traffic, such as an alias, holds nothing up."""
    return refusal.change.target.carries_traffic or refusal.change.action in ("create", "update")


def _refusal_event(refusal: Refusal) -> Event:
    change = refusal.change
    message = f"Cannot {change.action} {change.target.kind} {change.target}: {refusal.message}"
    reason = change.target.refusal_reason if _blocks(refusal) else "LeftOnFirewall"
    return Event(reason, message, loses_traffic=change.target.carries_traffic and change.action != "delete")


def finalizer_removal(current: ServiceState, *finalizers: str) -> str:
    """The command that takes these finalizers off a Service."""
    patch = json.dumps({"metadata": {"$deleteFromPrimitiveList/finalizers": finalizers}}, separators=(",", ":"))
    return f"kubectl -n {current.namespace} patch service {current.name} -p '{patch}'"


def _cleanup_blocked(settings: Settings, current: ServiceState, why: str) -> Event:
    publishing = [settings.publishing_finalizer] if current.published.has_finalizer else []
    return Event(
        "CleanupBlocked",
        f"Its finalizer stays until its rules are gone. {why} To force it, and leave the rules to a later pass: "
        + finalizer_removal(current, settings.finalizer, *publishing),
    )
