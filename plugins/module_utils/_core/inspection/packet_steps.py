"""What a packet for a Service meets on the firewall: the virtual IP, the forward, earlier rules and the filter."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from ..messages import listed
from ..model.addresses import Address, InterfaceAddress
from ..model.cluster import Service
from ..model.ownership import is_target_list
from ..resources.alias import Alias
from ..resources.host_override import HostOverride
from ..resources.port_forward import PortForward
from ..resources.source_nat import SourceNat
from ..resources.virtual_ip import VirtualIP
from .marks import Check, StepName, check_of
from .observation import Observation
from .subject import Subject

_STEP_OF_KIND: dict[str, StepName] = {
    VirtualIP.kind: "virtual IP",
    PortForward.kind: "forward",
    Alias.kind: "table",
    HostOverride.kind: "host names",
    SourceNat.kind: "way back",
}


def check_changes(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    """What the firewall lacks, or has in another form than it should. `check_pass` says why, and so is the cause."""
    faults: dict[tuple[StepName, str], list[str]] = defaultdict(list)
    for change in seen.plan.changes:
        target, step = change.target, _STEP_OF_KIND.get(change.target.kind)
        if step and service.key in change.services and change.action != "delete":
            how = "Missing" if change.action == "create" else f"Out of date ({change.reason})"
            faults[step, how].append(str(target).removeprefix(f"{service.key} "))
    yield from (Check(step, "warning", f"{how}: {listed(names, most=5)}.") for (step, how), names in faults.items())
    used = {reference for each in seen.forwards[service.key] for reference in each.references}
    for resource, why in seen.unloaded.items():
        # A live table is meant to differ from its saved list, and `check_tables` looks at what it holds.
        if resource.reference in used and not (isinstance(resource, Alias) and resource.nests):
            yield Check(_STEP_OF_KIND[resource.kind], "broken", f"{resource} is saved, but {why}")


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
    at: dict[tuple[Address | None, tuple[str, ...], str], list[PortForward]] = defaultdict(list)
    for each in filter(seen.is_open, seen.forwards[service.key]):
        at[seen.address_of(each), each.interfaces, each.sources].append(each)
    for (address, interfaces, _), forwards in at.items():
        port = "port" if is_target_list(forwards[0].backends) else "node port"
        ports = listed([f"{each.port} to {port} {each.node_port}" for each in forwards], most=5)
        sources = seen.sources(forwards[0])
        who = "Anyone may connect." if sources is None else f"Only {listed(sources, most=5)} may connect."
        packets = f" Packets so far: {counted.packets}." if (counted := seen.counted(forwards)) else ""
        where = f"{address or 'The address'} on {' and '.join(interfaces)}"
        yield Check("forward", "ok", f"{where} forwards {ports}. {who}{packets}")
    for event in [each for each in subject.events if each.reason == "ExposureChanged"][-1:] if at else ():
        yield check_of(replace(event, message=f"Its last change. {event.message}"))
    if at:
        yield Check("earlier rules", "ok", "No earlier rule takes its ports.")


def check_filter(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    """The filter sees a packet after NAT, so its rules must name the nodes and the node port."""
    if not (forwards := seen.forwards[service.key]):
        return
    numbers = sorted({each.node_port for each in forwards})
    ports = f"port{'s' * (len(numbers) > 1)} {listed(numbers, most=5)}"
    if (mode := forwards[0].firewall_pass) == "pass":
        yield Check("filter", "ok", "Its forwards skip the filter.")
    elif mode == "manual":
        yield Check("filter", "unknown", f"You write the pass rule. It must allow {ports} on the backends.")
    else:
        yield Check("filter", "unknown", f"Your filter rules come first, and must not block {ports} on the backends.")
