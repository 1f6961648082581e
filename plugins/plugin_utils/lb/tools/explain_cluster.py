"""The start of a Service's path: is it ours, what does it ask for, and has a pass given it that?

Where the firewall sends a Service's packets: the table of backends, the nodes in it, and the pods behind those.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..allocate.requests import published_pools, unmet
from ..allocate.space import AddressSpace
from ..model.cluster import NO_NETWORK, NOT_READY, Node, Service
from ..model.errors import listed, quoted
from ..model.notices import Notice
from ..model.ownership import is_target_list
from ..model.records import Address, replace
from ..plan.types import SYNC
from ..settings.table import Settings
from .explain_subject import Check, Mark, Subject, check_of
from .findings import UnservedService, former_finalizers, unserved_advice
from .observation import Observation, is_left_out_on_purpose, is_well

# Only a pass that tries can find these out, so they are taken from its Events.
_FOUND_BY_WRITING = (
    "ClaimFailed",
    "EnsureVIPFailed",
    "ApplyNATRulesFailed",
    "StatusPatchFailed",
    "FirewallUnavailable",
    "CleanupBlocked",
)
# These name no Service, and concern each.
_OF_THE_RUNNER = (
    "MemoryUnavailable",
    "LiveTablesUnavailable",
    "VerifyUnavailable",
    "HealthChecksLapsed",
)
_START_A_PASS = (
    "Check that the Deployment or CronJob runs and read its log, or run `opnsense-lb once` with the same settings."
)


def why_not_ours(settings: Settings, subject: Subject, has_rules: bool) -> Check:
    """For a Service that no pass looks at."""
    namespace, service = subject.key.partition("/")[0], subject.service
    perhaps = f" Did you mean {subject.nearest}?" if subject.nearest else ""
    if not settings.serves(subject.key):
        message = f"The namespace {quoted(namespace)} is not in opnsense_lb_namespaces. Add it there.{perhaps}"
    elif subject.unreadable:
        return check_of(Notice("NamespaceUnreadable", f"{subject.unreadable} Grant that right."), is_stuck=True)
    elif not service and has_rules:
        message = "It went without its finalizer, and its rules are still open. The next pass removes them."
        return check_of(Notice("OrphansCleaned", message), is_stuck=True)
    elif not service:
        message = f"There is no such Service.{perhaps}"
    elif service.deleting:
        message = (
            " ".join(_as_it(service, each) for each in former_finalizers(service.current)) or "It is being deleted."
        )
    elif subject.type != "LoadBalancer":
        message = f"Its type is {subject.type}. Set type: LoadBalancer and the class {settings.load_balancer_class}."
    elif subject.asks_to_be_published:
        message = (
            "It asks to be published, but its own load balancer has given it no address, or that is another instance's "
            f"job. For this one to do it, set opnsense.org/publish-class to {settings.load_balancer_class}."
        )
    else:
        unserved = UnservedService(service, subject.load_balancer_class, False, subject.served_as)
        message = _as_it(service, unserved_advice(settings, unserved))
    return Check("class", "broken", message)


def _as_it(service: Service, finding: str) -> str:
    """The doctor's findings start with the Service's name, which `explain` has just printed."""
    return f"It{finding.removeprefix(service.key)}"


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
        yield Check("class", "broken", _as_it(service, message))


def check_firewall(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    yield Check("firewall", "ok", "It answers, and accepts the key.")
    yield from (check_of(Notice("ForeignFault", message)) for message in seen.foreign_faults)
    if seen.settings.ha_sync and seen.plan.applies.pending == {SYNC}:
        message = "The backup firewall lacks the last changes. Check System: High Availability."
        yield check_of(Notice("SyncFailed", message))


def check_request(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    if not service.leaving:
        wish = quoted(", ".join(service.addresses)) if service.addresses else "any address"
        pool = f" of the pool {quoted(service.pool)}" if service.pool else ""
        yield Check("request", "ok", f"It asks for {wish}{pool}, on {listed([each.port for each in service.ports])}.")
    if service.publishing:
        yield Check("request", "ok", f"It asks to be published in {quoted(', '.join(published_pools(service)))}.")
    report, space = seen.reports[service.key], AddressSpace(seen.settings.pools, seen.firewall, seen.cluster)
    for address in (*report.addresses, *report.published):
        if found := space.pool_of(space.destination_of(address)):
            yield Check("pool", "ok", f'{address} is in the pool "{found.name}", on {found.interface}.')


def check_events(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    report = seen.reports[service.key]
    is_unpublished, misspelt_names = seen.is_unpublished(service), unmet(service, "hostnames")
    for event in report.notices:
        if seen.is_about_unread_kind(event) and event not in subject.standing_warnings:
            yield replace(check_of(event), mark="unknown")
        elif event.as_event in misspelt_names:
            yield Check("host names", "broken", event.message, event.reason)
        elif event.reason == "HairpinFailed":
            yield check_of(event, is_stuck=seen.has_neighbours(service))
        elif event.reason in ("PublishRefused", "HostnameRefused"):
            yield check_of(event, is_stuck=True)
        else:
            yield check_of(event, report.state == "pending" or (is_unpublished and event.is_about_publishing))
    concerning = (*_OF_THE_RUNNER, "HairpinOff") if service.current.is_arriving else _OF_THE_RUNNER
    yield from (check_of(event) for event in seen.plan.notices if event.reason in concerning)
    # Only the pass that gave it another address could tell.
    yield from map(check_of, [event for event in subject.events if event.reason == "AddressLost"][-1:])
    if any(each.service == service.key for each in seen.cluster.state.pf.stale_flows):
        yield from map(check_of, [each for each in subject.standing_warnings if each.reason == "StatesLeft"][:1])


def check_pass(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    """If a pass has work left for it, find out why."""
    report, key, is_to_claim = seen.reports[service.key], service.key, seen.planned[service.key].is_to_claim
    changes = [each for each in seen.plan.changes if key in each.services]
    work = [f"{each.action} {each.target.kind} {each.target}" for each in changes]
    tables = [each.name for each in seen.plan.pf.tables if each.needs_edit and key in each.services]
    work += (f"update the live table {name}" for name in tables)
    shows_too_little = report.addresses_change or report.published_changes
    is_stuck = shows_too_little or report.release or tables or any(each.action != "delete" for each in changes)
    mark: Mark = "broken" if is_stuck else "warning"
    has_work = bool(is_stuck or work or is_to_claim)
    refusals = {each.target.refusal_reason for each in changes}
    if has_work or any(each.service in ("", key) for each in seen.unloaded):
        refusals.update(_FOUND_BY_WRITING)
    told = [each for each in subject.standing_warnings if each.reason in refusals and each not in report.notices]
    if pause := seen.cluster.state.pause:
        yield Check("pass", mark, f"{pause} What waits: {listed(work, most=3)}." if work else str(pause))
    elif told:
        yield Check("pass", "ok", "A pass has tried to serve it.")
        yield check_of(told[0], is_stuck=True)
    elif not has_work and seen.has_pending_apply:
        yield Check("pass", "warning", f"A pass has not applied all that it saved. {_START_A_PASS}")
    elif not has_work:
        yield Check("pass", "ok", "A pass has nothing left to do for it.")
    elif not work and subject.status_writer and report.addresses_change:
        yield Check("pass", "ok", "A pass has nothing left to do for it on the firewall.")
    elif not work and is_to_claim and seen.forwards[key]:
        fix = "If a GitOps tool replaces the Service, have it keep finalizers and annotations."
        yield Check("pass", "warning", f"Something removed its finalizer or claim. The next pass restores it. {fix}")
    elif subject.lock_holder:
        fix = "If that runner is dead, the next pass takes the lock over."
        yield Check("pass", mark, f"{quoted(subject.lock_holder)} holds the lock. {fix}")
    else:
        yield Check("pass", mark, f"It waits for a pass{f' to {work[0]}' if work else ''}. {_START_A_PASS}")


def check_status(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    report, shown = seen.reports[service.key], listed(service.current.addresses) or "no address"
    if report.published and not report.published_changes:
        yield Check("status", "ok", f"It is published on {listed(report.published)}.")
    if report.state != "served" or service.leaving:
        return
    if not report.addresses_change:
        yield check_of(Notice("Synced", f"It shows {shown}."))
    elif seen.forwards[service.key]:
        writer = quoted(subject.status_writer)
        fix = f"{writer} wrote it last. Make that leave it alone." if subject.status_writer else "A pass corrects it."
        yield Check("status", "broken", f"It shows {shown}, and should show {listed(report.addresses)}. {fix}")


_MOST_NODES = 5


def targets_of(seen: Observation, service: Service) -> list[Address]:
    return list(dict.fromkeys(target for forward in seen.forwards[service.key] for target in seen.targets(forward)))


def check_tables(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    for name, forward in {each.backends: each for each in seen.forwards[service.key]}.items():
        what = "The live table" if name in seen.firewall.tables else "The alias"
        if targets := seen.targets(forward):
            yield Check("table", "ok", f"{what} {name} holds {listed(targets, most=_MOST_NODES)}.")
        elif name in seen.firewall.tables:
            yield Check("table", "broken", f"{what} {name} is empty. The next pass fills it.")


def check_nodes(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    if not (forwards := seen.forwards[service.key]):
        return
    if all(is_target_list(each.backends) for each in forwards):
        yield Check("nodes", "unknown", "Its own load balancer chooses the node. Check that it answers on the LAN.")
        return
    used = {node.name for each in targets_of(seen, service) if (node := seen.node_at.get(each))}
    nodes = sorted(_nodes_for(seen, service, used), key=lambda node: node.name)
    if well := [node.name for node in nodes if node.name in used and is_well(node)]:
        yield Check("nodes", "ok", f"{listed(well, most=_MOST_NODES)} can take traffic.")
    out = [node for node in nodes if not node.eligible]
    yield from (_why_out(node, node.name in used) for node in out[:_MOST_NODES])
    if more := out[_MOST_NODES:]:
        yield Check("nodes", "warning", f"Also out of service: {listed([node.name for node in more])}.")
    # That a node is unhealthy is known from its verdict, which is never out of date.
    told = (subject.node_events.get(node.name) for node in nodes if node.health == "alive")
    news = [each for each in told if each and each.reason != "NodeUnhealthy"]
    yield from (check_of(each) for each in sorted(news, key=lambda each: not each.is_warning)[:_MOST_NODES])


def _nodes_for(seen: Observation, service: Service, used: set[str]) -> set[Node]:
    """Those that get its traffic, and those that would if they were well."""
    hosts = {*service.ready_nodes, *service.draining_nodes}
    could = (node for address, node in seen.node_at.items() if address.version in service.families)
    return {
        node
        for node in could
        if node.name in used or (node.name in hosts if service.local else not is_left_out_on_purpose(node))
    }


def _why_out(node: Node, is_used: bool) -> Check:
    reason = "NodeUnhealthy" if node.health != "alive" else "NodeWaiting" if node.is_last_resort else ""
    effect = "It still gets traffic." if is_used else "It gets no traffic."
    return Check("nodes", "warning", f"{node.name} {node.why_not}. {effect}", reason)


def check_endpoints(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    if not service.stays:
        return
    if (ready := subject.ready_endpoints) is None:
        yield Check("endpoints", "unknown", "You may not list its EndpointSlices.")
    elif ready:
        yield _of_ready_endpoints(seen, service, ready)
    else:
        fix = "Check that its selector matches running pods, and that those pass their readiness probe."
        yield Check("endpoints", "broken", f"It has no ready endpoint. {fix}")


def _of_ready_endpoints(seen: Observation, service: Service, hosts: Sequence[str]) -> Check:
    """An endpoint stays ready for a while after its node has gone, and kube-proxy goes on sending it traffic."""
    has = f"It has {len(hosts)} ready endpoint{'s' * (len(hosts) > 1)}"
    down = {node.name: node.why_not for node in seen.node_at.values() if _is_down(node)}
    # With policy Local the choice of nodes avoids such an endpoint, and the nodes' step tells of it.
    if service.local or not (lost := sorted(each for each in hosts if each in down)):
        return Check("endpoints", "ok", f"{has}.")
    if len(set(lost)) > 1:
        where = f"nodes that are down: {listed(sorted(set(lost)), most=_MOST_NODES)}"
    else:
        where = f"{lost[0]}, which {down[lost[0]]}"
    which = "it is" if len(hosts) == 1 else f"{len(lost)} of them {'is' if len(lost) == 1 else 'are'}"
    # Another load balancer may avoid them too.
    is_broken = service.current.has_class or len(lost) == len(hosts)
    return Check(
        "endpoints", "broken" if is_broken else "warning", f"{has}, but {which} on {where}. Check nodes and pods."
    )


def _is_down(node: Node) -> bool:
    return node.health == "dead" or node.why_not in (NOT_READY, NO_NETWORK)
