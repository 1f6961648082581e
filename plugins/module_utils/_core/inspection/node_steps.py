"""Where the firewall sends a Service's packets: the table of backends, the nodes in it, and the pods behind those."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..messages import listed
from ..model.addresses import Address
from ..model.cluster import NO_NETWORK, NOT_READY, Node, Service
from ..model.ownership import is_target_list
from .marks import Check, check_of
from .observation import Observation, is_left_out_on_purpose, is_well
from .subject import Subject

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
