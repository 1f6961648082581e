"""The steps of a Service's path that lie on the firewall, from the virtual IP to the way back."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress

from ..kinds.alias import Alias
from ..kinds.firewall import Firewall, Resource
from ..kinds.port_forward import PortForward
from ..kinds.source_nat import SourceNat
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, parse_network
from ..model.cluster import Service
from ..model.errors import PassError, listed
from ..model.notices import Notice, Step
from ..model.ownership import is_target_list
from ..model.records import Address, replace
from ..model.site import Interface
from ..opnsense.client import Client
from ..opnsense.read import read_resolver_fault
from ..plan.exposure import open_ports
from ..plan.types import SYNC
from .doctor_firewall import private_clients_blocked, review_gateway_rules, review_table_sizes
from .explain_subject import MOST_LISTED, Subject, check_of
from .observation import Observation, homes_of
from .open_frontends import OpenFrontend, address_of, is_open, is_to_host, open_frontends, targets_of
from .output import Check


def firewall_checks(
    seen: Observation, subject: Subject, service: Service, unloaded: Mapping[Resource, str], client: Client
) -> Iterator[Check]:
    firewall, forwards = seen.firewall, seen.forwards_of(service.key)
    main = [forward for forward in forwards if not forward.is_twin]
    frontends = open_frontends(firewall, main)
    yield from _check_firewall(seen, client)
    yield from _check_changes(seen, service)
    yield from _check_loaded(forwards, unloaded)
    for forward in main:
        if address := address_of(firewall, forward):
            yield from _check_virtual_ip(seen, service, address, forward.interface)
            yield from _check_link(seen, service, address, forward)
    if frontends:
        yield from (_describe(frontend, service) for frontend in frontends)
        if exposures := [event for event in subject.events if event.reason == "ExposureChanged"]:
            yield check_of(replace(exposures[-1], message=f"Its last change. {exposures[-1].message}"))
        if not seen.is_told(service.key, "ForeignRule"):
            yield Check("earlier rules", "ok", "No earlier rule takes its ports.")
    if opened := [forward for forward in forwards if is_open(firewall, forward)]:
        yield from _check_filter(seen, opened, client)
    yield from _check_tables(firewall, forwards)
    yield from _check_host_names(seen, service, client)
    yield from _check_way_back(seen, service, frontends)


def _check_firewall(seen: Observation, client: Client) -> Iterator[Check]:
    with suppress(PassError):  # The sizes only say why a table is empty, and no pass reads them.
        yield from (check_of(Notice(finding.reason, finding.message)) for finding in review_table_sizes(client))
    if seen.settings.ha_sync and seen.plan.applies.pending == {SYNC}:
        message = "The backup firewall lacks the last changes. Check System: High Availability."
        yield check_of(Notice("SyncFailed", message))


def _check_changes(seen: Observation, service: Service) -> Iterator[Check]:
    """What the firewall lacks, or has in another form than it should. The step "pass" says why."""
    faults: dict[tuple[Step, str], list[str]] = defaultdict(list)
    for change in seen.changes_of(service.key):
        if change.action != "delete":
            how = "Missing" if change.action == "create" else f"Out of date ({change.reason})"
            faults[change.target.step, how].append(str(change.target).removeprefix(f"{service.key} "))
    for (step, how), names in faults.items():
        yield Check(step, "warning", f"{how}: {listed(names, MOST_LISTED)}.")


def _check_loaded(forwards: Sequence[PortForward], unloaded: Mapping[Resource, str]) -> Iterator[Check]:
    used = {reference for forward in forwards for reference in forward.references}
    for resource, why in unloaded.items():
        # A live table is meant to differ from its saved list, and `_check_tables` looks at what it holds.
        if resource.reference in used and not (isinstance(resource, Alias) and resource.nests):
            yield Check(resource.step, "broken", f"{resource} is saved, but {why}")


def _check_virtual_ip(seen: Observation, service: Service, address: Address, interface: str) -> Iterator[Check]:
    firewall, key = seen.firewall, service.key
    theirs = (vip for vip in firewall.foreign_vips if address in vip.addresses)
    is_to_make = any(change.target.reference == (VirtualIP.kind, address) for change in seen.changes_of(key))
    if firewall.is_primary(address):
        yield Check("virtual IP", "ok", f"None is needed: {address} is the firewall's own address.")
    elif vip := firewall.find(VirtualIP, address) or next(theirs, None):
        group = f" It fails over with the CARP group {vip.vhid}." if vip.vhid else ""
        yield Check("virtual IP", "ok", f"The firewall answers for {address} on {interface}.{group}")
    elif not any(address in subnet for subnet in firewall.site[interface].subnets):
        yield Check("virtual IP", "unknown", f"There is none, so {address} must be routed to the firewall.")
    elif not is_to_make and not seen.is_told(key, "EnsureVIPFailed"):
        fix = "Put the address in a pool that is in use, or make a virtual IP for it."
        yield Check("virtual IP", "broken", f"The firewall does not answer for {address} on {interface}. {fix}")


def _check_link(seen: Observation, service: Service, address: Address, forward: PortForward) -> Iterator[Check]:
    if seen.firewall.site[forward.interface].has_link:
        return
    report = seen.reports[service.key]
    cause = f"{forward.interface} has no link, so no client there reaches {address}."
    if address in (*report.addresses, *report.published):
        yield Check("virtual IP", "broken", f"{cause} Check its cable or its provider.")
    else:
        yield Check("virtual IP", "warning", f"{cause} The status leaves that address out until the link is back.")


def _describe(frontend: OpenFrontend, service: Service) -> Check:
    where = f"{frontend.address or 'The address'} on {' and '.join(frontend.first.interfaces)}"
    ports = listed([_leads_to(forward, service) for forward in frontend.forwards], MOST_LISTED)
    packets = f" Packets so far: {counters.packets}." if (counters := frontend.counters) else ""
    return Check("forward", "ok", f"{where} forwards {ports}. {' '.join(_who(frontend))}{packets}")


def _who(frontend: OpenFrontend) -> Iterator[str]:
    sources, denied = frontend.sources, listed(frontend.denied, MOST_LISTED)
    if sources is None:
        yield f"Any client there but {denied} may connect." if denied else "Any client there may connect."
    else:
        yield f"Only {listed(sources, MOST_LISTED)} may connect." if sources else "Nobody may connect."
    if frontend.within:
        yield f"They must also be within {listed(frontend.within, MOST_LISTED)}."
    if denied and sources:
        yield f"Those in {denied} are kept out."


def _leads_to(forward: PortForward, service: Service) -> str:
    if is_to_host(forward, service):
        return f"{forward.port} to the same port of the node itself"
    numbers = forward.port_from(forward.node_port).numbers
    if is_target_list(forward.backends):
        return f"{forward.port} to port {numbers}"
    ports = open_ports([forward], service)
    inner = listed([port.inner.numbers for port in ports], MOST_LISTED)
    mapping = f" (its port {inner})" if any(port.shift for port in ports) else ""
    return f"{forward.port} to node port {numbers}{mapping}"


def _check_filter(seen: Observation, forwards: Sequence[PortForward], client: Client) -> Iterator[Check]:
    """The filter sees a packet after NAT, so its rules must name the nodes and the node port."""
    by_mode: dict[tuple[bool, str], list[PortForward]] = defaultdict(list)
    for forward in forwards:
        by_mode[forward.is_twin, forward.firewall_pass].append(forward)
    for (_, mode), alike in sorted(by_mode.items()):
        where = ", ".join(sorted({name for forward in alike for name in forward.interfaces}))
        targets = listed(sorted({f"{own.backends} port {own.port_from(own.node_port)}" for own in alike}), MOST_LISTED)
        if mode == "pass":
            yield Check("filter", "ok", f"On {where}, its forwards skip the filter.")
        elif mode == "manual":
            needed = f"Clients there need a pass rule to {targets}."
            yield Check("filter", "unknown", f"On {where}, your filter decides. {needed}")
        else:
            yours = f"Your rules come first, and must not block {targets}."
            yield Check("filter", "unknown", f"On {where}, our pass rule lets clients in. {yours}")
    site, used = seen.firewall.site, {name for forward in forwards for name in forward.interfaces}
    yield from (Check("filter", "unknown", line) for line in private_clients_blocked(site, used))
    for finding in review_gateway_rules(client, site, homes_of(seen.cluster.nodes, site)):
        yield Check("filter", "warning", finding.message)


def _check_tables(firewall: Firewall, forwards: Sequence[PortForward]) -> Iterator[Check]:
    all_ports = {forward.port for forward in forwards}
    for name in dict.fromkeys(forward.backends for forward in forwards):
        ports = {forward.port for forward in forwards if forward.backends == name}
        which = f", for {listed(sorted(ports), MOST_LISTED)}" if ports != all_ports else ""
        what = "The live table" if name in firewall.tables else "The alias"
        if targets := targets_of(firewall, name):
            yield Check("table", "ok", f"{what} {name} holds {listed(targets, MOST_LISTED)}{which}.")
        elif name in firewall.tables:
            yield Check("table", "broken", f"{what} {name} is empty. The next pass fills it.")


def _check_host_names(seen: Observation, service: Service, client: Client) -> Iterator[Check]:
    names_of: dict[Address | None, list[str]] = defaultdict(list)
    for override in seen.overrides_of(service.key):
        names_of[override.address].append(override.name)
    if names_of and (fault := read_resolver_fault(client)):
        yield Check("host names", "broken", fault, "HostnameRefused")
    for address, names in names_of.items():
        yield Check("host names", "ok", f"The firewall resolves {listed(names, MOST_LISTED)} to {address}.")


def _check_way_back(seen: Observation, service: Service, frontends: Sequence[OpenFrontend]) -> Iterator[Check]:
    """A reply that does not pass the firewall keeps the node's address, and the client drops it."""
    firewall = seen.firewall
    targets = [target for frontend in frontends for target in targets_of(firewall, frontend.first.backends)]
    ways = {target: firewall.site.way_to(target) for target in targets}
    if routed := [target for target, way in ways.items() if not way]:
        message = f"No subnet of the firewall holds {listed(routed, most=3)}."
        yield Check("way back", "unknown", f"{message} Replies from there must be routed through the firewall.")
    if homes := sorted({way.identifier for way in ways.values() if way}):
        message = f"The backends are on {listed(homes)}. Their default route must be the firewall."
        yield Check("way back", "unknown", message)
    if seen.is_told(service.key, "HairpinOff"):
        return
    for home in homes:
        concerned = (frontend for frontend in frontends if _needs_hairpin(frontend, firewall.site[home]))
        if forwards := [forward for frontend in concerned for forward in frontend.forwards]:
            yield _check_hairpin(seen, home, forwards)


def _needs_hairpin(frontend: OpenFrontend, home: Interface) -> bool:
    """Whether it has both backends and possible clients on that interface. An alias may hold any client."""
    sources = frontend.sources
    has_clients = sources is None or not all(map(parse_network, sources)) or AddressSet.parse(sources) & home.networks
    targets = targets_of(frontend.firewall, frontend.first.backends)
    return bool(has_clients) and home in map(frontend.firewall.site.way_to, targets)


def _check_hairpin(seen: Observation, home: str, forwards: Sequence[PortForward]) -> Check:
    """The firewall's rules decide, since the runner may have other settings than whoever asks."""
    lacking = [forward for forward in forwards if not _has_hairpin(seen.firewall, forward, home)]
    unreadable = seen.firewall.unreadable_kinds.get(SourceNat.kind)
    if not lacking:
        return Check("way back", "ok", f"Clients on {home} reach it by hairpin.")
    if unreadable and all(forward.tag for forward in lacking):
        return Check("way back", "unknown", f"Clients on {home} reach it by hairpin, if its source NAT rule is there.")
    if all(forward.reflection == "enable" for forward in lacking):
        setting = '"Automatic outbound NAT for Reflection" under Firewall: Settings: Advanced'
        return Check("way back", "unknown", f"Clients on {home} reach it by reflection, if {setting} is on.")
    why = unreadable if seen.settings.hairpin else "Remove opnsense_lb_hairpin: false."
    if any(forward.interface == home for forward in lacking):
        fix = why or "Its hairpin is not in force."
        return Check("way back", "broken", f"Clients on {home} get their replies straight from a node, and hang. {fix}")
    if why:
        return Check("way back", "unknown", f"Clients on {home} reach it only with hairpin. {why}")
    return Check("way back", "warning", f"Clients on {home} get no answer on a port that lacks hairpin.")


def _has_hairpin(firewall: Firewall, forward: PortForward, home: str) -> bool:
    rule = firewall.find(SourceNat, (home, forward.destination and forward.destination.version))
    return bool(rule and not rule.altered and rule.tag == forward.tag and home in forward.interfaces)
