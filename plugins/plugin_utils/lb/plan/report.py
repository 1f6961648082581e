"""From a plan and its outcome to what each Service is told."""

from __future__ import annotations

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ..model.addresses import InterfaceAddress
from ..model.cluster import PublishedState, Readiness, ServiceState, read_claim
from ..model.errors import Failure
from ..model.frontend import ServicePlan, ServingState, serving_state
from ..model.notices import Effect, Notice, by_service
from ..model.records import Address, Record, replace
from ..settings.table import Settings
from .dns_target import dns_target_after
from .frontends import our_finalizers
from .pf_outcome import still_open
from .remaining import still_served
from .takeover import status_conflict
from .types import FailedFrontend, Outcome, Plan, Refusal

MOST_EVENTS = 5


class Report(Record):
    """What a Service should show once the pass is over."""

    current: ServiceState
    state: ServingState
    addresses: tuple[Address, ...]
    notices: tuple[Notice, ...]
    readiness: Readiness | None = None
    published: tuple[Address, ...] = ()
    release: bool = False  # its finalizer and claim go
    unpublish: bool = False  # all that publishing keeps on it goes
    touched: bool = False  # something of its own changed on the firewall
    frozen: bool = False  # this pass cannot tell, so its status stays exactly as it is
    dns_target: str | None = None  # None: it stays as it is

    @property
    def degraded(self) -> tuple[str, ...]:
        """Why some of the traffic to its addresses does not reach it."""
        reasons = (notice.reason for notice in self.notices if notice.degrades and self.state == "served")
        return tuple(dict.fromkeys(reasons))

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
    def published_text(self) -> str:
        return ",".join(map(str, self.published))

    @property
    def published_changes(self) -> bool:
        return not self.frozen and self.published_text != self.current.published.shown

    @property
    def dns_patch(self) -> dict[str, str | None]:
        return {} if self.dns_target is None else self.current.dns_target.patch_for(self.dns_target)

    @property
    def needs_patch(self) -> bool:
        return self.status_changes or self.release or self.published_changes or self.unpublish or bool(self.dns_patch)

    def news(self, earlier: Sequence[Notice]) -> tuple[Notice, ...]:
        """The Events to write after these, oldest first. Standing problems are not repeated."""
        events = tuple(dict.fromkeys(notice.as_event for notice in self.notices))[:MOST_EVENTS]
        lasting = [event for event in earlier if not event.has(Effect.PASSES) or event in events]
        recovered = not events and not self.frozen and bool(lasting) and lasting[-1].is_warning
        if self.state == "served" and (self.touched or self.addresses_change or recovered):
            events = (_synced((*self.addresses, *self.published)), *events)
            is_known = events == tuple(earlier[-len(events) :])
        else:
            is_known = not events or set(events) == set(lasting[-len(events) :])
        if is_known:
            return ()
        return events[1:] if earlier and events[0] == earlier[-1] else events


def conclude(settings: Settings, plan: Plan, outcome: Outcome, is_outage: bool = True) -> list[Report]:
    """Without `is_outage`, a firewall that failed may be back in a moment, and costs no Service its status."""
    refused: dict[str, list[Refusal]] = defaultdict(list)
    for refusal in outcome.refused:
        for key in refusal.change.services:
            refused[key].append(refusal)
    failed: dict[str, list[FailedFrontend]] = defaultdict(list)
    for frontend in outcome.failed_frontends:
        failed[frontend.service].append(frontend)
    changing = {key for change in plan.changes for key in change.services}
    touched = {key for change in outcome.done if change.target.carries_traffic for key in change.services}
    failure, of_writer = plan.failure or (None if outcome.live else outcome.failure), _writer_notices(plan, outcome)
    of_outcome, open_still = by_service(outcome.notices), still_open(plan, outcome)
    is_read_back = outcome.pf.unloaded is not None
    reports = []
    for planned in plan.services:
        key = planned.key
        # If the writer has read the loaded rules since, it has its own notices for them.
        voided = {
            "ForwardNotLoaded": is_read_back,
            "ForwardStillLoaded": is_read_back,
            "NoFailover": outcome.has_synced,
        }
        own = (told for told in planned.notices if not voided.get(told.reason))
        notices = tuple(dict.fromkeys(sorted(own, key=lambda notice: notice.is_about_publishing)))
        if key in outcome.contested:
            report = _held_back(settings, planned, (status_conflict(planned.current),))
        elif key in outcome.unclaimed:
            report = _unwritten(
                planned, "ClaimFailed", "Nothing is made for it until it is claimed.", outcome.unclaimed[key]
            )
        elif failure and outcome.answering and not planned.is_leaving:
            waits = [Notice("ApplyNATRulesFailed", failure.message)] * _is_waiting(planned)
            report = unchanged(planned, *dict.fromkeys((*waits, *of_writer[key], *notices)))
        elif failure:
            shown = planned.current.addresses
            is_backed_up = shown and all(address in plan.state.backup.addresses for address in shown)
            is_affected = is_outage and (bool(plan.failure) or key in changing) and not is_backed_up
            report = _interrupted(settings, planned, notices, failure, is_affected, is_writing=not plan.failure)
        elif planned.is_leaving and key in open_still and _is_claimed_or_published(settings, planned.current):
            report = unchanged(planned, _cleanup_blocked(settings, planned.current, open_still[key].message))
        elif planned.is_leaving:
            report = _leaving(settings, planned, (*of_outcome[key], *notices), refused[key])
        else:
            notices = tuple(dict.fromkeys((*of_writer[key], *notices)))
            report = _staying(settings, planned, notices, failed[key], refused[key], key in touched)
            if key in open_still:
                report = replace(report, touched=False, release=False, unpublish=False)
        if (planned.service.dns_target or planned.current.dns_target.written) and not (report.frozen or failure):
            report = replace(report, dns_target=dns_target_after(planned, (*report.addresses, *report.published)))
        reports.append(report)
    return reports


def cleaned_orphans(plan: Plan, outcome: Outcome) -> tuple[str, ...]:
    left = {key for refusal in outcome.refused if _blocks(refusal) for key in refusal.change.services}
    left.update(still_open(plan, outcome))
    return tuple(key for key in plan.orphans if outcome.live and key not in left)


def unpatched(plan: Plan, reports: Sequence[Report], errors: Mapping[str, str]) -> list[Report]:
    """The reports once it is known which Services could not be patched, and why; "" for one that has just gone."""
    effect = "Its status or finalizer cannot be updated."
    return [
        _unwritten(planned, "StatusPatchFailed", effect, errors[planned.key]) if planned.key in errors else report
        for planned, report in zip(plan.services, reports, strict=True)
    ]


def unchanged(planned: ServicePlan, *notices: Notice) -> Report:
    current = planned.current
    state = serving_state(current.served_on, planned.is_leaving)
    return Report(
        current, state, current.addresses, notices, current.readiness, current.published.addresses, frozen=True
    )


def _writer_notices(plan: Plan, outcome: Outcome) -> dict[str, list[Notice]]:
    notices = [_refusal_notice(refusal).about(key) for refusal in outcome.refused for key in refusal.change.services]
    notices += outcome.notices
    if outcome.failure:
        unapplied = (change for change in plan.changes if change.target.kind in outcome.pending_applies)
        waiting = {key for change in unapplied for key in change.services} - {notice.service for notice in notices}
        notices += (Notice("ApplyNATRulesFailed", outcome.failure.message, key) for key in waiting)
    return by_service(notices)


def _staying(
    settings: Settings,
    planned: ServicePlan,
    notices: tuple[Notice, ...],
    failed: list[FailedFrontend],
    refused: list[Refusal],
    touched: bool,
) -> Report:
    current = planned.current
    addresses = _shown(planned, failed)
    published = _published(planned, failed)
    is_clear = not any(refusal.change.action == "delete" and _blocks(refusal) for refusal in refused)
    unpublish = is_clear and not planned.published_claim and current.published != PublishedState()
    if not current.has_class:  # It may have been ours until now.
        release = is_clear and _is_claimed(settings, current)
        named = [address for _, address in planned.host_records if planned.service.asks_only_for_names]
        return Report(
            current, serving_state(published or named), (), notices, None, published, release, unpublish, touched
        )
    is_overwritten = addresses and set(current.addresses).intersection(planned.addresses()).issubset(addresses)
    if current.has_anothers_status and not is_overwritten:
        return replace(_held_back(settings, planned, notices), published=published, unpublish=unpublish)
    readiness = _readiness(settings, current, addresses, notices)
    return Report(
        current, serving_state(addresses), addresses, notices, readiness, published, False, unpublish, touched
    )


def _shown(planned: ServicePlan, failed: Sequence[FailedFrontend]) -> tuple[Address, ...]:
    if not failed:
        return planned.addresses()
    working: list[Address] = []
    for name in planned.frontend_names(published=False):
        own = [address for address in planned.addresses(name) if address in planned.addresses()]
        # A frontend that could not move keeps an address that no other frontend has.
        former = [address for address in planned.current.addresses if address not in (*planned.addresses(), *working)]
        shown = [*former, *(address for address in planned.current.addresses if address in own)]
        working += still_served(own, shown, (frontend for frontend in failed if frontend.frontend_name == name))
    return tuple(dict.fromkeys(working))


def _published(planned: ServicePlan, failed: Sequence[FailedFrontend]) -> tuple[Address, ...]:
    working: list[Address] = []
    for name in planned.frontend_names(published=True):
        addresses = planned.addresses(name)
        shown = [address for address in planned.current.published.addresses if address in addresses]
        working += still_served(addresses, shown, (frontend for frontend in failed if frontend.frontend_name == name))
    return tuple(dict.fromkeys(working))


def _is_claimed(settings: Settings, current: ServiceState) -> bool:
    return bool(our_finalizers(settings, current) or current.claim or (current.takeover and current.takeover.is_marked))


def _is_claimed_or_published(settings: Settings, current: ServiceState) -> bool:
    return _is_claimed(settings, current) or current.published != PublishedState()


def _held_back(settings: Settings, planned: ServicePlan, notices: tuple[Notice, ...]) -> Report:
    """Its status is another load balancer's, and stays so."""
    current = planned.current
    readiness = _readiness(settings, current, (), notices)
    return Report(current, "pending", current.addresses, notices, readiness, current.published.addresses)


def _leaving(settings: Settings, planned: ServicePlan, notices: tuple[Notice, ...], refused: list[Refusal]) -> Report:
    current = planned.current
    if blocking := next(filter(_blocks, refused), None):
        return unchanged(planned, _cleanup_blocked(settings, current, _refusal_notice(blocking).message))
    notices, unpublish = (*map(_refusal_notice, refused), *notices), current.published != PublishedState()
    return Report(current, "leaving", (), notices, release=_is_claimed(settings, current), unpublish=unpublish)


def _interrupted(
    settings: Settings,
    planned: ServicePlan,
    notices: tuple[Notice, ...],
    failure: Failure,
    is_affected: bool,
    is_writing: bool,
) -> Report:
    current, loses_status = planned.current, failure.kind == "outage" and is_affected
    if failure.kind in ("settings", "cluster"):
        return unchanged(planned)
    if planned.is_leaving:
        return unchanged(planned, _cleanup_blocked(settings, current, failure.message))
    notice = Notice("ApplyNATRulesFailed" if is_writing else "FirewallUnavailable", failure.message)
    if current.has_anothers_status or (loses_status and not current.has_class):
        return unchanged(planned, notice)
    if loses_status:
        # Without a claim, the status is the only memory of the address.
        is_remembered = planned.claim is not None or _claims_its_status(current)
        addresses = () if is_remembered and not settings.keep_address_in_outage else current.addresses
        readiness = _readiness(settings, current, (), (notice,))
        return Report(current, serving_state(addresses), addresses, (notice,), readiness, current.published.addresses)
    is_waiting = _is_waiting(planned) if is_writing else not current.served_on
    return unchanged(planned, *([notice] if is_waiting else notices))


def _is_waiting(planned: ServicePlan) -> bool:
    current = planned.current
    return planned.addresses() != current.addresses or _published(planned, ()) != current.published.addresses


def _unwritten(planned: ServicePlan, reason: str, effect: str, why: str) -> Report:
    return unchanged(planned, *([Notice(reason, f"{effect} {why}")] if why else []))


def _claims_its_status(current: ServiceState) -> bool:
    claim = read_claim(current.claim, current.uid)
    by_interface = {destination.version for destination in claim if isinstance(destination, InterfaceAddress)}
    return all(address in claim or address.version in by_interface for address in current.addresses)


def _readiness(
    settings: Settings, current: ServiceState, addresses: tuple[Address, ...], notices: tuple[Notice, ...]
) -> Readiness | None:
    someone_elses = "Ready" in current.condition_types and not current.readiness
    # Nothing would take the condition off a Service that we have not marked.
    is_unmarked = current.takeover and not current.takeover.is_marked and not addresses
    if not settings.ready_condition or someone_elses or is_unmarked or not current.has_class:
        return None
    stopping = [told for told in notices if not told.is_about_publishing and (not addresses or told.degrades)]
    why = stopping[0] if stopping else _synced(addresses)
    return Readiness(bool(addresses) and not stopping, why.reason, why.message)


def _synced(addresses: Sequence[Address]) -> Notice:
    does = f"forwards {', '.join(map(str, addresses))}" if addresses else "answers for its host names"
    return Notice("Synced", f"The firewall {does}.")


def _blocks(refusal: Refusal) -> bool:
    """What stays behind and carries no traffic, such as an alias, holds nothing up."""
    return refusal.change.target.carries_traffic or refusal.change.action in ("create", "update")


def _refusal_notice(refusal: Refusal) -> Notice:
    change = refusal.change
    message = f"Cannot {change.action} {change.target.kind} {change.target}: {refusal.message}"
    reason = change.target.refusal_reason if _blocks(refusal) else "LeftOnFirewall"
    return Notice(reason, message, loses_traffic=change.target.carries_traffic and change.action != "delete")


def finalizer_removal(current: ServiceState, *finalizers: str) -> str:
    """The command that takes these finalizers off a Service."""
    patch = json.dumps({"metadata": {"$deleteFromPrimitiveList/finalizers": finalizers}}, separators=(",", ":"))
    return f"kubectl -n {current.namespace} patch service {current.name} -p '{patch}'"


def _cleanup_blocked(settings: Settings, current: ServiceState, why: str) -> Notice:
    publishing = [settings.publishing_finalizer] if current.published.has_finalizer else []
    return Notice(
        "CleanupBlocked",
        f"Its finalizer stays until its rules are gone. {why} To force it, and leave the rules to a later pass: "
        + finalizer_removal(current, settings.finalizer, *publishing),
    )
