"""The start of a Service's path: is it ours, what does it ask for, and has a pass given it that?"""

from __future__ import annotations

from collections.abc import Iterator

from ..config.settings import Settings
from ..diagnosis.services import Stray, former_finalizers, stray_advice
from ..ipam.address_space import AddressSpace
from ..messages import listed, quoted
from ..model.cluster import Service
from ..planning.plan import SYNC
from .marks import Check, check_of
from .observation import Observation
from .subject import Subject

# Only a pass that tries can find these out, so they are taken from its Events.
_FOUND_BY_WRITING = (
    "ClaimFailed",
    "EnsureVIPFailed",
    "ApplyNATRulesFailed",
    "StatusPatchFailed",
    "FirewallUnavailable",
    "CleanupBlocked",
)


def why_not_ours(settings: Settings, subject: Subject, has_rules: bool) -> Check:
    """For a Service that no pass looks at."""
    namespace, service = subject.key.partition("/")[0], subject.service
    if not settings.serves(subject.key):
        message = f"The namespace {quoted(namespace)} is not in opnsense_lb_namespaces. Add it there."
    elif subject.unreadable:
        return Check("class", "broken", f"{subject.unreadable} Grant that right.", "NamespaceUnreadable")
    elif not service and has_rules:
        message = "It went without its finalizer, and its rules are still open. The next pass removes them."
        return Check("class", "broken", message, "OrphansCleaned")
    elif not service:
        message = "There is no such Service." + (f" Did you mean {subject.nearest}?" if subject.nearest else "")
    elif service.deleting:
        message = " ".join(former_finalizers(service.current)) or "It is being deleted."
    elif subject.type != "LoadBalancer":
        message = f"Its type is {subject.type}. Set type: LoadBalancer and the class {settings.load_balancer_class}."
    elif subject.asks_to_be_published:
        message = (
            "It asks to be published, but its own load balancer has given it no address, or that is another instance's "
            f"job. For this one to do it, set opnsense.org/publish-class to {settings.load_balancer_class}."
        )
    else:
        message = stray_advice(settings, Stray(service, subject.load_balancer_class, False))
    return Check("class", "broken", message)


def check_class(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    if not service.leaving:
        has = f"of the class {subject.load_balancer_class}" if subject.load_balancer_class else "with no class"
        yield Check("class", "ok", f"It is a LoadBalancer {has}.")
        return
    if service.publishing:
        yield Check("class", "ok", "It is another load balancer's, and asks to be published.")
        return
    how = "is being deleted" if service.deleting else "is no longer a LoadBalancer of our class"
    yield Check("class", "warning", f"It {how}, so its rules go.")
    for message in former_finalizers(service.current) if service.deleting else ():
        yield Check("class", "broken", message)


def check_firewall(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    yield Check("firewall", "ok", "It answers, and accepts the key.")
    yield from (Check("firewall", "warning", message, "ForeignFault") for message in seen.foreign_faults)
    if seen.settings.ha_sync and seen.plan.owed == {SYNC}:
        message = "The backup firewall lacks the last changes. Check System: High Availability."
        yield Check("firewall", "warning", message, "SyncFailed")


def check_request(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    if service.publishing:
        yield Check("request", "ok", f"It asks to be published in {quoted(service.publishing.pools)}.")
    if service.leaving:
        return
    wish = quoted(service.addresses) if service.addresses else "any address"
    pool = f" of the pool {quoted(service.pool)}" if service.pool else ""
    yield Check("request", "ok", f"It asks for {wish}{pool}, on {listed([each.port for each in service.ports])}.")
    space = AddressSpace(seen.settings.pools, seen.firewall, seen.cluster)
    for address in seen.reports[service.key].addresses:
        if found := space.pool_of(space.frontend_of(address)):
            yield Check("pool", "ok", f'{address} is in the pool "{found.name}", on {found.interface}.')


def check_events(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    report = seen.reports[service.key]
    yield from (check_of(event, is_stuck=report.state == "pending") for event in report.events)
    yield from (check_of(event, is_stuck=False) for event in seen.plan.events if event.reason == "MemoryUnavailable")


def check_pass(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    """If a pass has work left for it, find out why."""
    report, key = seen.reports[service.key], service.key
    [planned] = (each for each in seen.plan.services if each.current.key == key)
    changes = [each for each in seen.plan.changes if key in each.services]
    is_unloaded = any(each.service in ("", key) for each in seen.unloaded)
    has_work = bool(changes) or planned.is_to_claim or report.addresses_change or report.release
    told = [
        each for each in subject.standing_warnings if each.reason in _FOUND_BY_WRITING and (has_work or is_unloaded)
    ]
    is_stuck = report.addresses_change or report.release or any(each.action != "delete" for each in changes)
    if pause := seen.cluster.memory.pause:
        yield Check("pass", "broken" if is_stuck else "warning", str(pause))
    elif told:
        yield Check("pass", "ok", "A pass has tried to serve it.")
        yield check_of(told[0], is_stuck=True)
    elif not has_work:
        yield Check("pass", "ok", "A pass has nothing left to do for it.")
    elif not changes and subject.status_writer and report.addresses_change:
        yield Check("pass", "ok", "A pass has nothing left to do for it on the firewall.")
    elif not changes and planned.is_to_claim and seen.forwards[key]:
        fix = "If a GitOps tool replaces the Service, have it keep finalizers and annotations."
        yield Check("pass", "warning", f"Something removed its finalizer or claim. The next pass restores it. {fix}")
    elif subject.lock_holder:
        fix = "If that runner is dead, the next pass takes the lock over."
        yield Check("pass", "broken" if is_stuck else "warning", f"{quoted(subject.lock_holder)} holds the lock. {fix}")
    else:
        first = f": {changes[0].action} {changes[0].target.kind} {changes[0].target}" if changes else ""
        fix = "Check that the Deployment or CronJob runs and read its log, or run `opnsense-lb once`."
        yield Check("pass", "broken" if is_stuck else "warning", f"It waits for a pass{first}. {fix}")


def check_status(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    report, shown = seen.reports[service.key], listed(service.current.addresses) or "no address"
    if report.published and not report.published_changes:
        yield Check("status", "ok", f"It is published on {listed(report.published)}.")
    if report.state != "served" or service.leaving:
        return
    if not report.addresses_change:
        yield Check("status", "ok", f"It shows {shown}.")
    elif seen.forwards[service.key]:
        writer = quoted(subject.status_writer)
        fix = f"{writer} wrote it last. Make that leave it alone." if subject.status_writer else "A pass corrects it."
        yield Check("status", "broken", f"It shows {shown}, and should show {listed(report.addresses)}. {fix}")
