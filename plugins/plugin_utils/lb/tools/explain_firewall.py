"""The steps of a Service's path that lie on the firewall, from the virtual IP to the way back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator

from ..kinds.alias import Alias
from ..kinds.port_forward import PortForward
from ..kinds.source_nat import SourceNat
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import InterfaceAddress
from ..model.cluster import Service
from ..model.errors import listed
from ..model.notices import Notice, Step
from ..model.ownership import is_target_list
from ..model.records import Address, replace
from ..plan.types import SYNC
from .doctor_firewall import private_clients_blocked
from .explain_cluster import MOST_NODES
from .explain_subject import Subject, check_of
from .observation import Observation
from .output import Check


def _without_twins(seen: Observation, service: Service) -> list[PortForward]:
    return [forward for forward in seen.forwards[service.key] if not forward.is_twin]


def check_firewall(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    yield Check("firewall", "ok", "It answers, and accepts the key.")
    yield from (check_of(Notice(finding.reason, finding.message)) for finding in subject.full_tables)
    if seen.settings.ha_sync and seen.plan.applies.pending == {SYNC}:
        message = "The backup firewall lacks the last changes. Check System: High Availability."
        yield check_of(Notice("SyncFailed", message))


def check_changes(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    """What the firewall lacks, or has in another form than it should. `check_pass` says why, and so is the cause."""
    faults: dict[tuple[Step, str], list[str]] = defaultdict(list)
    for change in seen.plan.changes:
        target, step = change.target, change.target.step
        if service.key in change.services and change.action != "delete":
            how = "Missing" if change.action == "create" else f"Out of date ({change.reason})"
            faults[step, how].append(str(target).removeprefix(f"{service.key} "))
    yield from (Check(step, "warning", f"{how}: {listed(names, most=5)}.") for (step, how), names in faults.items())
    used = {reference for forward in seen.forwards[service.key] for reference in forward.references}
    for resource, why in subject.unloaded.items():
        # A live table is meant to differ from its saved list, and `check_tables` looks at what it holds.
        if resource.reference in used and not (isinstance(resource, Alias) and resource.nests):
            yield Check(resource.step, "broken", f"{resource} is saved, but {why}")


def check_virtual_ips(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    for forward in _without_twins(seen, service):
        address, interface = seen.address_of(forward), forward.interface
        if address and (isinstance(forward.destination, InterfaceAddress) or seen.firewall.is_primary(address)):
            yield Check("virtual IP", "ok", f"None is needed: {address} is the firewall's own address.")
        elif seen.firewall.find(VirtualIP, address) or any(
            address in vip.addresses for vip in seen.firewall.foreign_vips if address
        ):
            yield Check("virtual IP", "ok", f"The firewall answers for {address} on {interface}.")
        elif address and any(address in subnet for subnet in seen.firewall.site[interface].subnets):
            fix = "Make a virtual IP for it, or set the pool's mode to alias."
            yield Check("virtual IP", "broken", f"The firewall does not answer for {address} on {interface}. {fix}")
        elif address:
            yield Check("virtual IP", "unknown", f"There is none, so {address} must be routed to the firewall.")


def check_forwards(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    at: dict[tuple[Address | None, tuple[str, ...], Hashable], list[PortForward]] = defaultdict(list)
    for forward in filter(seen.is_open, _without_twins(seen, service)):
        at[seen.address_of(forward), forward.interfaces, (forward.sources, seen.limits(forward))].append(forward)
    for (address, interfaces, _), forwards in at.items():
        ports = listed([_leads_to(seen, forward) for forward in forwards], most=5)
        sources = seen.sources(forwards[0])
        who = "Any client there may connect." if sources is None else f"Only {listed(sources, most=5)} may connect."
        denied, within = (listed(seen.entries_of(*names), most=5) for names in seen.limits(forwards[0]))
        who = f"Any client there but {denied} may connect." if denied and sources is None else who
        who += f" They must also be within {within}." if within else ""
        who += f" Those in {denied} are kept out." if denied and sources is not None else ""
        packets = f" Packets so far: {counted.packets}." if (counted := seen.counted(forwards)) else ""
        where = f"{address or 'The address'} on {' and '.join(interfaces)}"
        yield Check("forward", "ok", f"{where} forwards {ports}. {who}{packets}")
    if not at:
        return
    if exposures := [event for event in subject.events if event.reason == "ExposureChanged"]:
        yield check_of(replace(exposures[-1], message=f"Its last change. {exposures[-1].message}"))
    yield Check("earlier rules", "ok", "No earlier rule takes its ports.")


def _leads_to(seen: Observation, forward: PortForward) -> str:
    if seen.is_to_host(forward):
        return f"{forward.port} to the same port of the node itself"
    numbers = forward.port_from(forward.node_port).numbers
    if is_target_list(forward.backends):
        return f"{forward.port} to port {numbers}"
    inner = seen.mapped_to(forward)
    return f"{forward.port} to node port {numbers}" + (f" (its port {inner.numbers})" if inner else "")


def check_filter(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    """The filter sees a packet after NAT, so its rules must name the nodes and the node port."""
    by_mode: dict[tuple[str, bool], list[PortForward]] = defaultdict(list)
    forwards = list(filter(seen.is_open, seen.forwards[service.key]))
    for forward in forwards:
        by_mode[forward.firewall_pass, forward.is_twin].append(forward)
    for (mode, _), alike in sorted(by_mode.items(), key=lambda entry: entry[0][1]):
        where = ", ".join(sorted({name for forward in alike for name in forward.interfaces}))
        targets = listed(sorted({f"{own.backends} port {own.port_from(own.node_port)}" for own in alike}), most=5)
        if mode == "pass":
            yield Check("filter", "ok", f"On {where}, its forwards skip the filter.")
        elif mode == "manual":
            yield Check(
                "filter", "unknown", f"On {where}, your filter decides. Clients there need a pass rule to {targets}."
            )
        else:
            yours = f"Your rules come first, and must not block {targets}."
            yield Check("filter", "unknown", f"On {where}, our pass rule lets clients in. {yours}")
    used = {name for forward in forwards for name in forward.interfaces}
    yield from (Check("filter", "unknown", line) for line in private_clients_blocked(seen.firewall.site, used))
    if forwards:
        yield from (Check("filter", "warning", finding.message) for finding in subject.gateway_rules)


def check_tables(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    port_count = len({forward.port for forward in seen.forwards[service.key]})
    users: dict[str, list[PortForward]] = defaultdict(list)
    for forward in seen.forwards[service.key]:
        users[forward.backends].append(forward)
    for name, forwards in users.items():
        ports = list(dict.fromkeys(own.port for own in forwards))
        which = f", for {listed(ports, most=5)}" if len(ports) < port_count else ""
        what = "The live table" if name in seen.firewall.tables else "The alias"
        if targets := seen.targets(forwards[0]):
            yield Check("table", "ok", f"{what} {name} holds {listed(targets, most=MOST_NODES)}{which}.")
        elif name in seen.firewall.tables:
            yield Check("table", "broken", f"{what} {name} is empty. The next pass fills it.")


def check_host_names(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    names_of: dict[Address | None, list[str]] = defaultdict(list)
    for override in seen.overrides[service.key]:
        names_of[override.address].append(override.name)
    if names_of and subject.resolver_fault:
        yield Check("host names", "broken", subject.resolver_fault, "HostnameRefused")
    for address, names in names_of.items():
        yield Check("host names", "ok", f"The firewall resolves {listed(names, most=5)} to {address}.")


def check_way_back(seen: Observation, subject: Subject, service: Service) -> Iterator[Check]:
    """A reply that does not pass the firewall keeps the node's address, and the client drops it."""
    leading_to: dict[str, list[PortForward]] = defaultdict(list)  # by the backends' interface
    routed: dict[Address, None] = {}
    for forward in filter(seen.is_open, _without_twins(seen, service)):
        for target in seen.targets(forward):
            if near := seen.firewall.site.way_to(target):
                leading_to[near.identifier].append(forward)
            else:
                routed[target] = None
    if routed:
        message = f"No subnet of the firewall holds {listed(list(routed), most=3)}."
        yield Check("way back", "unknown", f"{message} Replies from there must be routed through the firewall.")
    if leading_to:
        homes = listed(sorted(leading_to))
        yield Check("way back", "unknown", f"The backends are on {homes}. Their default route must be the firewall.")
    if not any(notice.reason == "HairpinOff" for notice in seen.reports[service.key].notices):
        yield from (_for_neighbours(seen, home, forwards) for home, forwards in sorted(leading_to.items()))


def _for_neighbours(seen: Observation, home: str, forwards: list[PortForward]) -> Check:
    """The firewall's rules decide, since the runner may have other settings than whoever asks."""
    lacking = [forward for forward in forwards if not _has_hairpin(seen, forward, home)]
    if not lacking:
        return Check("way back", "ok", f"Clients on {home} reach it by hairpin.")
    if SourceNat.kind in seen.firewall.unreadable_kinds and all(forward.tag for forward in lacking):
        return Check("way back", "unknown", f"Clients on {home} reach it by hairpin, if its source NAT rule is there.")
    if all(forward.reflection == "enable" for forward in lacking):
        setting = '"Automatic outbound NAT for Reflection" under Firewall: Settings: Advanced'
        return Check("way back", "unknown", f"Clients on {home} reach it by reflection, if {setting} is on.")
    why = (
        seen.firewall.unreadable_kinds.get(SourceNat.kind)
        if seen.settings.hairpin
        else "Remove opnsense_lb_hairpin: false."
    )
    fix = why or "Its hairpin is not in force."
    if any(forward.interface == home for forward in lacking):
        return Check("way back", "broken", f"Clients on {home} get their replies straight from a node, and hang. {fix}")
    if not why:
        return Check("way back", "warning", f"Clients on {home} get no answer on a port that lacks hairpin.")
    return Check("way back", "unknown", f"Clients on {home} reach it only with hairpin. {fix}")


def _has_hairpin(seen: Observation, forward: PortForward, home: str) -> bool:
    rule = seen.firewall.find(SourceNat, (home, forward.destination and forward.destination.version))
    return bool(rule and not rule.altered and rule.tag == forward.tag and home in forward.interfaces)
