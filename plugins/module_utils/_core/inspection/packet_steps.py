"""The rest of a Service's path: what a packet meets on the firewall, on its way to a pod and on the way back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from ..messages import listed
from ..model.addresses import Address, InterfaceAddress
from ..model.cluster import Service
from ..resources.alias import Alias
from ..resources.port_forward import PortForward
from ..resources.virtual_ip import VirtualIP
from .marks import Check, StepName
from .observation import Counters, Observation
from .subject import Subject

_STEP_OF_KIND: dict[str, StepName] = {VirtualIP.kind: "virtual IP", PortForward.kind: "forward", Alias.kind: "table"}


def check_changes(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    """What the firewall lacks, or has in another form than it should. `check_pass` says why, and so is the cause."""
    for change in seen.plan.changes:
        target, step = change.target, _STEP_OF_KIND.get(change.target.kind)
        if step and service.key in change.services and change.action != "delete":
            how = "is missing" if change.action == "create" else f"is out of date ({change.reason})"
            yield Check(step, "warning", f"The {target.kind} {target} {how}.")
    used = {reference for each in seen.forwards[service.key] for reference in (each.reference, *each.references)}
    for resource, why in seen.unloaded.items():
        if resource.reference in used:
            yield Check(_STEP_OF_KIND[resource.kind], "broken", f"The {resource.kind} {resource} is saved, but {why}")


def check_virtual_ips(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    for forward in seen.forwards[service.key]:
        address, interface = seen.address_of(forward), forward.interface
        if address and (isinstance(forward.frontend, InterfaceAddress) or seen.firewall.is_primary(address)):
            yield Check("virtual IP", "ok", f"None is needed: {address} is the firewall's own address.")
        elif seen.firewall.find(VirtualIP, address) or any(
            address in each.addresses for each in seen.firewall.foreign_vips if address
        ):
            yield Check("virtual IP", "ok", f"The firewall answers for {address} on {interface}.")
        elif address and any(address in subnet for subnet in seen.firewall.interface(interface).subnets):
            fix = "Make a virtual IP for it, or set the pool's mode to alias."
            yield Check("virtual IP", "broken", f"The firewall does not answer for {address} on {interface}. {fix}")
        elif address:
            yield Check("virtual IP", "unknown", f"There is none, so {address} must be routed to the firewall.")


def check_forwards(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    at: dict[tuple[Address | None, str, str], list[PortForward]] = defaultdict(list)
    for each in seen.forwards[service.key]:
        if not each.disabled:
            at[seen.address_of(each), each.interface, each.sources].append(each)
    for (address, interface, _), forwards in at.items():
        ports = listed([f"{each.port} to port {each.node_port}" for each in forwards], most=5)
        sources = seen.sources(forwards[0])
        who = "Anyone may connect." if sources is None else f"Only {listed(sources, most=5)} may connect."
        counted = [seen.counters[each.uuid] for each in forwards if each.uuid in seen.counters]
        packets = f" pf has counted {sum(counted, Counters()).packets} packets." if counted else ""
        yield Check("forward", "ok", f"{address} on {interface} forwards {ports}. {who}{packets}")
    for event in [each for each in subject.events if each.reason == "ExposureChanged"][-1:] if at else ():
        yield Check("forward", "ok", f"Its last change of exposure: {event.message}", event.reason)
    if at:
        yield Check("earlier rules", "ok", "No earlier rule takes its ports.")


def check_filter(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    """The filter sees a packet after NAT, so its rules must name the nodes and the node port."""
    if not (forwards := seen.forwards[service.key]):
        return
    ports = listed(sorted({each.node_port for each in forwards}), most=5)
    if (mode := forwards[0].firewall_pass) == "pass":
        yield Check("filter", "ok", "Its forwards skip the filter.")
    elif mode == "manual":
        yield Check("filter", "unknown", f"You write the pass rule. It must allow the backends' port {ports}.")
    else:
        yield Check("filter", "unknown", f"It has a pass rule, after yours. None of yours may block port {ports}.")


def check_backends(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    for forward in {each.backends: each for each in seen.forwards[service.key]}.values():
        if targets := seen.targets(forward):
            yield Check("table", "ok", f"{forward.backends} holds {listed(targets, most=5)}.")
    nodes = {node.name: node for each in _targets(seen, service) if (node := seen.node_at.get(each))}
    if well := sorted(name for name, node in nodes.items() if node.eligible):
        yield Check("nodes", "ok", f"{listed(well, most=5)} can take traffic.")
    for name, node in sorted(nodes.items()) if well else ():
        if not node.eligible:
            yield Check("nodes", "warning", f"{name} still gets traffic, but {node.why_not}.")


def check_endpoints(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    if not service.stays:
        return
    if subject.ready_endpoints is None:
        yield Check("endpoints", "unknown", "You may not list its EndpointSlices.")
    elif subject.ready_endpoints:
        yield Check("endpoints", "ok", f"Ready endpoints: {subject.ready_endpoints}.")
    else:
        fix = "Check that its selector matches running pods, and that those pass their readiness probe."
        yield Check("endpoints", "broken", f"It has no ready endpoint. {fix}")


def check_way_back(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    """A reply that does not pass the firewall keeps the node's address, and the client drops it."""
    forwards, homes = seen.forwards[service.key], set()
    for target in _targets(seen, service):
        near = [name for name, each in seen.firewall.overview.items() if any(target in net for net in each.subnets)]
        homes.update(near)
        if not near:
            fix = "Its replies must be routed through the firewall all the same."
            yield Check("way back", "warning", f"The backend {target} is on no subnet of the firewall. {fix}")
            break
    if not homes:
        return
    subnet, is_translated = listed(sorted(homes)), seen.settings.hairpin or seen.settings.reflection == "enable"
    direct = f"Clients on {subnet} get their replies straight from the nodes, and hang. Set opnsense_lb_hairpin: true."
    if not is_translated and any(each.interface in homes for each in forwards):
        yield Check("way back", "broken", direct)
    else:
        route = f"The backends are on {subnet}. Their default route must be the firewall."
        yield Check("way back", "unknown", route if is_translated else f"{route} {direct}")


def _targets(seen: Observation, service: Service) -> list[Address]:
    lists = {each.backends: each for each in seen.forwards[service.key]}
    return list(dict.fromkeys(target for forward in lists.values() for target in seen.targets(forward)))
