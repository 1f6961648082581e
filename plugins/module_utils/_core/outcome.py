"""From a plan and how its writes went to what each Service is told."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from .addresses import Address, InterfaceAddress
from .changes import Change
from .claims import read_claim
from .cluster import Readiness, Record
from .failures import Failure
from .notices import Notice, Reason
from .plan import Plan, ServicePlan, State, our_finalizers, state_of
from .settings import Settings

MOST_NOTICES = 5


@dataclass(frozen=True)
class Refusal:
    change: Change
    message: str


@dataclass(frozen=True)
class Written:
    """How the firewall took a plan's changes."""

    done: tuple[Change, ...] = ()
    refused: tuple[Refusal, ...] = ()
    saves: int = 0
    applies: tuple[str, ...] = ()
    live: bool = True  # everything saved is applied, even if syncing the backup then failed
    failure: Failure | None = None


@dataclass(frozen=True)
class Claimed:
    """How the cluster took a plan's claims."""

    left_out: dict[str, str] = field(default_factory=dict)  # why, by Service; "" for one that has just gone
    failure: Failure | None = None


@dataclass(frozen=True)
class Report:
    """What a Service should show once the pass is over."""

    record: Record
    state: State
    addresses: tuple[Address, ...]
    notices: tuple[Notice, ...]
    readiness: Readiness | None = None
    release: bool = False
    touched: bool = False  # something of its own changed on the firewall
    frozen: bool = False  # this pass cannot tell, so its status stays exactly as it is

    @property
    def addresses_change(self) -> bool:
        differs = self.addresses != self.record.addresses or self.record.status_altered
        return differs and self.record.has_class and not self.frozen

    @property
    def status_changes(self) -> bool:
        return self.addresses_change or self.readiness != self.record.readiness

    @property
    def needs_patch(self) -> bool:
        return self.status_changes or self.release

    def events(self, earlier: Sequence[Notice]) -> tuple[Notice, ...]:
        """The Events to write after these, oldest first. Standing problems are not repeated."""
        notices = self.notices[:MOST_NOTICES]
        # What a Service has left behind is said once, and its passing is no news.
        lasting = [each for each in earlier if each.reason != "LeftOnFirewall" or each in notices]
        recovered = not notices and not self.frozen and bool(lasting) and lasting[-1].is_warning
        if self.state == "served" and (self.touched or self.addresses_change or recovered):
            notices = (_synced(self.addresses), *notices)
            is_known = notices == tuple(earlier[-len(notices) :])
        else:
            is_known = not notices or set(notices) == set(lasting[-len(notices) :])
        if is_known:
            return ()
        return notices[1:] if earlier and notices[0] == earlier[-1] else notices


def conclude(settings: Settings, plan: Plan, claimed: Claimed, written: Written) -> list[Report]:
    refused: dict[str, list[Refusal]] = defaultdict(list)
    for refusal in written.refused:
        for key in refusal.change.services:
            refused[key].append(refusal)
    planned = {key for change in plan.changes for key in change.services}
    touched = {key for change in written.done if change.target.kind == "rule" for key in change.services}
    failure = plan.failure or (None if written.live else written.failure)
    reports = []
    for service in plan.services:
        key = service.record.key
        if key in claimed.left_out:
            report = _unwritten(
                service, "ClaimFailed", "Nothing is made for it until it is claimed.", claimed.left_out[key]
            )
        elif failure:
            report = _interrupted(settings, service, failure, bool(plan.failure) or key in planned, not plan.failure)
        elif service.state == "leaving":
            report = _leaving(settings, service, refused[key])
        else:
            report = _staying(settings, service, refused[key], key in touched)
        reports.append(report)
    return reports


def cleaned_orphans(plan: Plan, written: Written) -> tuple[str, ...]:
    left = {key for refusal in written.refused if _blocks(refusal) for key in refusal.change.services}
    return tuple(key for key in plan.orphans if written.live and key not in left)


def unpatched(reports: Sequence[Report], errors: Mapping[str, str]) -> list[Report]:
    """The reports once it is known which Services could not be patched, and why; "" for one that has just gone."""
    return [
        _unwritten(report, "StatusPatchFailed", "Its status or finalizer cannot be updated.", errors[report.record.key])
        if report.record.key in errors
        else report
        for report in reports
    ]


def _staying(settings: Settings, service: ServicePlan, refused: list[Refusal], touched: bool) -> Report:
    notices = (*map(_refusal_notice, refused), *service.notices)
    addresses = () if any(map(_blocks, refused)) else service.addresses
    readiness = _readiness(settings, service.record, addresses, notices)
    return Report(service.record, state_of(addresses), addresses, notices, readiness, touched=touched)


def _leaving(settings: Settings, service: ServicePlan, refused: list[Refusal]) -> Report:
    record = service.record
    if blocking := [refusal for refusal in refused if _blocks(refusal)]:
        return _unchanged(service, _cleanup_blocked(settings, record, _refusal_notice(blocking[0]).message))
    notices = (*map(_refusal_notice, refused), *service.notices)
    return Report(record, "leaving", (), notices, release=bool(our_finalizers(settings, record) or record.claim))


def _interrupted(settings: Settings, service: ServicePlan, failure: Failure, affected: bool, writing: bool) -> Report:
    record = service.record
    if failure.kind in ("settings", "cluster"):
        return _unchanged(service)
    if service.state == "leaving":
        return _unchanged(service, _cleanup_blocked(settings, record, failure.message))
    notice = Notice("ApplyNATRulesFailed" if writing else "FirewallUnavailable", failure.message)
    if failure.kind == "outage" and affected:
        # Without a claim, the status is the only memory of the address.
        is_remembered = service.claim is not None or _claims_its_status(record)
        addresses = () if is_remembered and not settings.keep_address_in_outage else record.addresses
        readiness = _readiness(settings, record, (), (notice,))
        return Report(record, state_of(addresses), addresses, (notice,), readiness)
    is_waiting = service.addresses != record.addresses if writing else not record.addresses
    return _unchanged(service, *([notice] if is_waiting else service.notices))


def _unwritten(service: ServicePlan | Report, reason: Reason, effect: str, why: str) -> Report:
    return _unchanged(service, *([Notice(reason, f"{effect} {why}")] if why else []))


def _unchanged(service: ServicePlan | Report, *notices: Notice) -> Report:
    record = service.record
    state = state_of(record.addresses, leaving=service.state == "leaving")
    return Report(record, state, record.addresses, notices, record.readiness, frozen=True)


def _claims_its_status(record: Record) -> bool:
    claim = read_claim(record.claim, record.uid)
    by_interface = {place.version for place in claim if isinstance(place, InterfaceAddress)}
    return all(address in claim or address.version in by_interface for address in record.addresses)


def _readiness(
    settings: Settings, record: Record, addresses: tuple[Address, ...], notices: tuple[Notice, ...]
) -> Readiness | None:
    someone_elses = "Ready" in record.condition_types and not record.readiness
    if not settings.ready_condition or someone_elses:
        return None
    stopping = [notice for notice in notices if not addresses or notice.reason == "RuleDisabled"]
    why = stopping[0] if stopping else _synced(addresses)
    return Readiness(bool(addresses) and not stopping, why.reason, why.message)


def _synced(addresses: Sequence[Address]) -> Notice:
    return Notice("Synced", f"The firewall forwards {', '.join(map(str, addresses))}.")


def _blocks(refusal: Refusal) -> bool:
    """A virtual IP or an alias that stays behind carries no traffic, so it holds nothing up."""
    return refusal.change.target.kind == "rule" or refusal.change.action in ("create", "update")


def _refusal_notice(refusal: Refusal) -> Notice:
    change = refusal.change
    failed: Reason = "EnsureVIPFailed" if change.target.kind == "vip" else "ApplyNATRulesFailed"
    message = f"Cannot {change.action} {change.target.kind} {change.target}: {refusal.message}"
    return Notice(failed if _blocks(refusal) else "LeftOnFirewall", message)


def _cleanup_blocked(settings: Settings, record: Record, why: str) -> Notice:
    patch = f'{{"metadata":{{"$deleteFromPrimitiveList/finalizers":["{settings.finalizer}"]}}}}'
    return Notice(
        "CleanupBlocked",
        f"Its finalizer stays until its rules are gone. {why} To force it, and leave the rules to a later pass: "
        f"kubectl -n {record.namespace} patch service {record.name} -p '{patch}'",
    )
