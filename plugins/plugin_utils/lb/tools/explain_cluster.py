"""The steps of a Service's path that lie in the cluster: its class and request, the pass, its nodes and its status."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from ..allocate.requests import published_pools, unmet
from ..kinds.firewall import Resource
from ..model.cluster import EXCLUSION_LABEL, NO_NETWORK, NOT_READY, Node, Service
from ..model.errors import listed, quoted
from ..model.frontend import ServicePlan
from ..model.notices import Notice
from ..model.ownership import is_target_list
from ..model.records import Address, replace
from ..settings.table import Settings
from .any_service import former_finalizers, unserved_advice
from .explain_subject import MOST_LISTED, Subject, check_of
from .observation import Observation, is_well
from .open_frontends import targets_of
from .output import Check, CheckMark

# Only a pass that tries can find these out, so they are taken from its Events.
_FOUND_BY_WRITING = (
    "ClaimFailed",
    "EnsureVIPFailed",
    "ApplyNATRulesFailed",
    "StatusPatchFailed",
    "FirewallUnavailable",
    "CleanupBlocked",
)
_START_A_PASS = (
    "Check that the Deployment or CronJob runs and read its log, or run `opnsense-lb once` with the same settings."
)


def cluster_checks(
    seen: Observation, subject: Subject, service: Service, unloaded: Collection[Resource]
) -> Iterator[Check]:
    yield from _check_class(seen.settings, service)
    yield from _check_request(seen.planned[service.key])
    yield from _check_notices(seen, subject, service)
    yield from _check_pass(seen, subject, service, unloaded)
    yield from _check_nodes(seen, subject, service)
    if service.stays:
        yield _check_endpoints(seen, service, subject.ready_endpoints)
    yield from _check_status(seen, subject, service)


def why_not_ours(settings: Settings, subject: Subject, has_rules: bool) -> Check:
    """For a Service that no pass looks at."""
    namespace, found = subject.key.partition("/")[0], subject.found
    perhaps = f" Did you mean {subject.nearest}?" if subject.nearest else ""
    if not settings.serves(subject.key):
        message = f"The namespace {quoted(namespace)} is not in opnsense_lb_namespaces. Add it there.{perhaps}"
    elif subject.unreadable:
        return check_of(Notice("NamespaceUnreadable", f"{subject.unreadable} Grant that right."), is_stuck=True)
    elif not found and has_rules:
        message = "It went without its finalizer, and its rules are still open. The next pass removes them."
        return check_of(Notice("OrphansCleaned", message), is_stuck=True)
    elif not found:
        message = f"There is no such Service.{perhaps}"
    elif found.service.deleting:
        message = " ".join(former_finalizers("It", found.service.current)) or "It is being deleted."
    elif found.type != "LoadBalancer":
        message = f"Its type is {found.type}. Set type: LoadBalancer and the class {settings.load_balancer_class}."
    elif not found.is_unserved:
        message = "Another instance of opnsense-lb looks after it. Run this command with that one's settings."
    else:
        message = unserved_advice("It", settings, found)
    return Check("class", "broken", message)


def _check_class(settings: Settings, service: Service) -> Iterator[Check]:
    if not service.leaving:
        has = "with no class" if service.current.takeover else f"of the class {settings.load_balancer_class}"
        yield Check("class", "ok", f"It is a LoadBalancer {has}.")
    elif service.publishing:
        wish = "for host names" if service.asks_only_for_names else "to be published"
        yield Check("class", "ok", f"It is another load balancer's, and asks {wish}.")
    elif service.deleting:
        yield Check("class", "warning", "It is being deleted, so its rules go.")
        yield from (Check("class", "broken", message) for message in former_finalizers("It", service.current))
    else:
        yield Check("class", "warning", "It is no longer a LoadBalancer of our class, so its rules go.")


def _check_request(planned: ServicePlan) -> Iterator[Check]:
    service = planned.service
    if not service.leaving:
        wish = quoted(", ".join(service.addresses)) if service.addresses else "any address"
        pool = f" of the pool {listed([quoted(name) for name in service.pools])}" if service.pools else ""
        ports = listed([*(port.port for port in service.ports), *service.host_ports])
        yield Check("request", "ok", f"It asks for {wish}{pool}, on {ports}.")
    if service.publishing and not service.asks_only_for_names:
        yield Check("request", "ok", f"It asks to be published in {quoted(', '.join(published_pools(service)))}.")
    for frontend in planned.frontends:
        if frontend.address and frontend.pool:
            yield Check("pool", "ok", f'{frontend.address} is in the pool "{frontend.pool}", on {frontend.interface}.')


def _check_notices(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    report = seen.reports[service.key]
    is_unpublished, misspelt_names = seen.is_unpublished(service), unmet(service, "hostnames")
    for notice in report.notices:
        # The runner's key may have a privilege that this one lacks.
        if notice.is_about_key and notice.as_event not in subject.standing_warnings:
            yield replace(check_of(notice), mark="unknown")
        elif notice.as_event in misspelt_names:
            yield Check("host names", "broken", notice.message, notice.reason)
        elif notice.reason == "HairpinFailed":
            yield check_of(notice, is_stuck=any(map(seen.firewall.site.interface_of, _targets(seen, service))))
        elif notice.reason in ("PublishRefused", "HostnameRefused"):
            yield check_of(notice, is_stuck=True)
        else:
            yield check_of(notice, report.state == "pending" or (is_unpublished and notice.is_about_publishing))
    # Only the pass that gave it another address could tell.
    yield from map(check_of, [event for event in subject.events if event.reason == "AddressLost"][-1:])
    if any(stale.service == service.key for stale in seen.cluster.state.pf.stale_flows):
        yield from map(check_of, [event for event in subject.standing_warnings if event.reason == "StatesLeft"][:1])


def _check_pass(
    seen: Observation, subject: Subject, service: Service, unloaded: Collection[Resource]
) -> Iterator[Check]:
    """If a pass has work left for the Service, find out why."""
    key = service.key
    report, changes, is_to_claim = seen.reports[key], seen.changes_of(key), seen.planned[key].is_to_claim
    tables = [goal.name for goal in seen.plan.pf.tables if goal.needs_edit and key in goal.services]
    work = [f"{change.action} {change.target.kind} {change.target}" for change in changes]
    work += (f"update the live table {name}" for name in tables)
    shows_too_little = report.addresses_change or report.published_changes
    is_stuck = shows_too_little or report.release or tables or any(change.action != "delete" for change in changes)
    mark: CheckMark = "broken" if is_stuck else "warning"
    has_work = bool(is_stuck or work or is_to_claim)
    refusals = {change.target.refusal_reason for change in changes}
    if has_work or any(resource.service in ("", key) for resource in unloaded):
        refusals.update(_FOUND_BY_WRITING)
    planned = {notice.as_event for notice in report.notices}
    told = [event for event in subject.standing_warnings if event.reason in refusals and event not in planned]
    if pause := seen.cluster.state.pause:
        yield Check("pass", mark, f"{pause} What waits: {listed(work, most=3)}." if work else str(pause))
    elif seen.refusal:
        yield Check("pass", mark, seen.refusal)
    elif told:
        yield Check("pass", "ok", "A pass has tried to serve it.")
        yield check_of(told[0], is_stuck=True)
    elif not has_work and seen.has_pending_apply:
        yield Check("pass", "warning", f"A pass has not applied all that it saved. {_START_A_PASS}")
    elif not has_work:
        yield Check("pass", "ok", "A pass has nothing left to do for it.")
    elif not work and subject.status_writer and report.addresses_change:
        yield Check("pass", "ok", "A pass has nothing left to do for it on the firewall.")
    elif not work and is_to_claim and seen.forwards_of(key):
        fix = "If a GitOps tool replaces the Service, have it keep finalizers and annotations."
        yield Check("pass", "warning", f"Something removed its finalizer or claim. The next pass restores it. {fix}")
    elif subject.lock_holder:
        fix = "If that runner is dead, the next pass takes the lock over."
        yield Check("pass", mark, f"{quoted(subject.lock_holder)} holds the lock. {fix}")
    else:
        yield Check("pass", mark, f"It waits for a pass{f' to {work[0]}' if work else ''}. {_START_A_PASS}")


def _check_status(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    report, shown = seen.reports[service.key], listed(service.current.addresses) or "no address"
    if report.published and not report.published_changes:
        yield Check("status", "ok", f"It is published on {listed(report.published)}.")
    if report.dns_patch:
        target = report.dns_target or "empty"
        yield Check("status", "warning", f"A pass has yet to make external-dns's target {target}.")
    elif target := service.current.dns_target.written:
        yield Check("status", "ok", f"Its target for external-dns is {quoted(target)}.")
    if report.state != "served" or service.leaving:
        return
    if not report.addresses_change:
        yield check_of(Notice("Synced", f"It shows {shown}."))
    elif seen.forwards_of(service.key):
        writer = quoted(subject.status_writer)
        fix = f"{writer} wrote it last. Make that leave it alone." if subject.status_writer else "A pass corrects it."
        yield Check("status", "broken", f"It shows {shown}, and should show {listed(report.addresses)}. {fix}")


def _check_nodes(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    if not (forwards := seen.forwards_of(service.key)):
        return
    if all(is_target_list(forward.backends) for forward in forwards):
        yield Check("nodes", "unknown", "Its own load balancer chooses the node. Check that it answers on the LAN.")
        return
    used = {node.name for target in _targets(seen, service) if (node := seen.node_at.get(target))}
    nodes = sorted(_nodes_for(seen, service, used), key=lambda node: node.name)
    if well := [node.name for node in nodes if node.name in used and is_well(node)]:
        yield Check("nodes", "ok", f"{listed(well, MOST_LISTED)} can take traffic.")
    if service.node_label or service.node_selector:
        yield Check("nodes", "ok", "Its Cilium annotations limit which nodes get its traffic.")
    if service.host_ports:
        yield Check("nodes", "ok", "It has host ports, so all its traffic goes to the node of one pod.")
    if excluded := [node.name for node in nodes if node.is_excluded and node.eligible and node.name not in used]:
        message = f"No traffic goes to {listed(excluded)}, because of the label {EXCLUSION_LABEL}."
        yield Check("nodes", "warning", message)
    out = [node for node in nodes if not node.eligible]
    yield from (_why_out(node, node.name in used) for node in out[:MOST_LISTED])
    if more := out[MOST_LISTED:]:
        yield Check("nodes", "warning", f"Also out of service: {listed([node.name for node in more])}.")
    # That a node is unhealthy is known from its verdict, which is never out of date.
    told = (subject.node_events.get(node.name) for node in nodes if node.health == "alive")
    news = [event for event in told if event and event.reason != "NodeUnhealthy"]
    yield from (check_of(event) for event in sorted(news, key=lambda event: not event.is_warning)[:MOST_LISTED])


def _targets(seen: Observation, service: Service) -> set[Address]:
    lists = {forward.backends for forward in seen.forwards_of(service.key)}
    return {target for name in lists for target in targets_of(seen.firewall, name)}


def _nodes_for(seen: Observation, service: Service, used: set[str]) -> set[Node]:
    """The nodes that get its traffic, and those that would if they were well."""
    hosts = {name for family in service.families for name in seen.nodes_for(service, family)}
    could = (node for address, node in seen.node_at.items() if address.version in service.families)
    return {
        node
        for node in could
        if node.name in used or (node.name in hosts and (service.follows_pods or not node.is_excluded))
    }


def _why_out(node: Node, is_used: bool) -> Check:
    reason = "NodeUnhealthy" if node.health != "alive" else "NodeWaiting" if node.is_last_resort else ""
    effect = "It still gets traffic." if is_used else "It gets no traffic."
    return Check("nodes", "warning", f"{node.name} {node.why_not}. {effect}", reason)


def _check_endpoints(seen: Observation, service: Service, hosts: Sequence[str] | None) -> Check:
    """An endpoint stays ready for a while after its node has gone, and kube-proxy goes on sending it traffic."""
    if hosts is None:
        return Check("endpoints", "unknown", "You may not list its EndpointSlices.")
    if not hosts:
        fix = "Check that its selector matches running pods, and that those pass their readiness probe."
        return Check("endpoints", "broken", f"It has no ready endpoint. {fix}")
    has = f"It has {len(hosts)} ready endpoint{'s' * (len(hosts) > 1)}"
    down = {node.name: node.why_not for node in seen.node_at.values() if _is_down(node)}
    # With policy Local the choice of nodes avoids such an endpoint, and the nodes' step tells of it.
    if service.follows_pods or not (lost := sorted(host for host in hosts if host in down)):
        return Check("endpoints", "ok", f"{has}.")
    if len(set(lost)) > 1:
        where = f"nodes that are down: {listed(sorted(set(lost)), MOST_LISTED)}"
    else:
        where = f"{lost[0]}, which {down[lost[0]]}"
    which = "it is" if len(hosts) == 1 else f"{len(lost)} of them {'is' if len(lost) == 1 else 'are'}"
    # Another load balancer may avoid them too.
    mark: CheckMark = "broken" if service.current.has_class or len(lost) == len(hosts) else "warning"
    return Check("endpoints", mark, f"{has}, but {which} on {where}. Check nodes and pods.")


def _is_down(node: Node) -> bool:
    return node.health == "dead" or node.why_not in (NOT_READY, NO_NETWORK)
