"""What the firewall exposes now: one row for each frontend that has a forward."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable, Iterator
from functools import lru_cache

from ..kinds.alias import Alias
from ..kinds.firewall import Firewall
from ..kinds.guard import Guard
from ..kinds.port_forward import PortForward
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, InterfaceAddress
from ..model.cluster import Cluster, Service
from ..model.ownership import Owner, is_target_list
from ..model.records import Address, replace
from ..opnsense.read import fetch, split_by_owner
from ..opnsense.site import read_site
from ..plan.exposure import open_ports
from ..plan.summary import Problem
from ..plan.types import Plan
from ..settings.table import Settings
from ..steps.read import connect
from ..steps.variables import Variables
from .observation import Observation, is_well
from .open_frontends import OpenFrontend, address_of, entries_of, is_open, is_to_host, open_frontends, targets_of
from .output import ClosedPort, FrontendRow, Overview

_INTERNET = (AddressSet.parse(["0.0.0.0/0"]), AddressSet.parse(["2000::/3"]))
# With these reasons, the list may be incomplete or out of date.
_DOUBTS = ("VerifyUnavailable", "LiveTablesUnavailable", "NamespaceUnreadable", "MemoryUnavailable")


def overview(seen: Observation) -> Overview:
    forwarded, changing = {forward.service for forward in seen.firewall.of(PortForward)}, _changing(seen)
    rows: list[FrontendRow] = []
    closed: list[ClosedPort] = []
    for forwards in map(seen.forwards_of, sorted(forwarded)):
        rows += (_row(seen, frontend, changing) for frontend in open_frontends(seen.firewall, forwards))
        closed += _closed_ports(seen.firewall, forwards)
    to_forward = {service.key for service in seen.cluster.services if service.stays and not service.asks_only_for_names}
    return Overview(
        id=seen.cluster.id,
        frontends=tuple(sorted(rows, key=_rank)),
        closed=tuple(closed),
        pending=tuple(sorted(to_forward - forwarded)),
        waiting_changes=len(seen.plan.changes) + sum(goal.needs_edit for goal in seen.plan.pf.tables),
        warnings=tuple(_warnings(seen)),
        problems=tuple(Problem(notice.service, notice.reason, notice.message) for notice in seen.notices),
        pause=seen.cluster.state.pause,
    )


def overview_without_cluster(settings: Settings, variables: Variables, why: str) -> Overview:
    """Only the cluster knows its ID, so this lists the forwards of every cluster."""
    with connect(settings, variables, None) as client:
        listing = fetch(client, settings)
        site = read_site(client, listing.labels)
    rows: list[FrontendRow] = []
    closed: list[ClosedPort] = []
    for mark in split_by_owner(listing, Owner("", "")).other_clusters:
        firewall = replace(split_by_owner(listing, Owner(mark.name, mark.id)), site=site)
        found = overview(Observation(settings, Cluster(mark.id), firewall, Plan()))
        rows += (replace(row, cluster=f"{mark.name}:{mark.id}", state="unknown") for row in found.frontends)
        closed += found.closed
    warning = (
        f"The cluster cannot be read, so these are the saved forwards of all clusters, from the firewall alone. {why}"
    )
    return Overview(frontends=tuple(rows), closed=tuple(closed), warnings=(warning,))


def _row(seen: Observation, frontend: OpenFrontend, changing: set[str]) -> FrontendRow:
    firewall, first, address, forwards = seen.firewall, frontend.first, frontend.address, frontend.forwards
    service, report = seen.services.get(first.service), seen.reports.get(first.service)
    # Someone may have given the rule several interfaces, or none, which means all.
    interfaces = list(filter(None, first.interfaces)) or list(firewall.site.interfaces)
    rules, source_list = (*forwards, *frontend.twins), firewall.find(Alias, first.sources)
    edited = any(own.altered for own in (*rules, source_list) if own)
    is_wide = all(_is_most_of_the_internet(firewall, limit) for limit in (frontend.sources, frontend.within or None))
    # The health of another load balancer's addresses is for that one to judge.
    targets = targets_of(firewall, first.backends) if is_target_list(first.backends) else ()
    healthy, backends = (len(targets), len(targets)) if targets else _count_nodes(seen, first, service)
    names = (own.name for own in seen.overrides_of(first.service) if own.address in (address, *targets))
    parts = (*(rule.uuid for rule in rules), first.sources, first.backends, *frontend.guarded.ceiling)
    return FrontendRow(
        service=first.service,
        state=_state(seen, first.service, address),
        interface=interfaces[0],
        also_on=tuple(interfaces[1:]),
        filtered_on=frontend.twins[0].interfaces if frontend.twins else (),
        address=address,
        also_at=_also_at(firewall, frontend),
        hostnames=tuple(dict.fromkeys(names)),
        ports=tuple(dict.fromkeys(str(forward.port) for forward in forwards)),
        mapped=tuple(f"{port.outer} to {port.inner.numbers}" for port in open_ports(forwards, service) if port.shift),
        host_ports=tuple(str(forward.port) for forward in forwards if service and is_to_host(forward, service)),
        sources=frontend.sources,
        within=frontend.within,
        denied=frontend.denied,
        public=any(map(firewall.site.is_outside, interfaces)) and (edited or is_wide),
        published_in=first.frontend_name if first.key.is_published else "",
        dns_target=bool(service and str(address) in service.current.dns_target.written.split(",")),
        healthy_backends=healthy,
        backends=backends,
        targets=targets,
        degraded=report.degraded if report else (),
        refused=tuple(_refused(seen, service)) if service and service.stays else (),
        counters=frontend.counters,
        edited=edited,
        changing=not changing.isdisjoint(parts),
    )


def _rank(row: FrontendRow) -> tuple[bool, str, int, int, str]:
    family, number = (row.address.version, int(row.address)) if row.address else (0, 0)
    return not row.public, row.interface, family, number, row.service


def _closed_ports(firewall: Firewall, forwards: Iterable[PortForward]) -> Iterable[ClosedPort]:
    """A twin is listed only if its forward is not."""
    closed: dict[Hashable, ClosedPort] = {}
    for forward in sorted(forwards, key=lambda forward: forward.is_twin):
        if not is_open(firewall, forward):
            reason = "RuleDisabled" if forward.disabled else "ForwardNotLoaded"
            address = address_of(firewall, forward)
            port = ClosedPort(forward.service, forward.interface, address, str(forward.port), reason)
            closed.setdefault((forward.destination, forward.port, reason), port)
    return closed.values()


def _warnings(seen: Observation) -> Iterator[str]:
    if seen.refusal:
        yield seen.refusal
    if seen.has_pending_apply:
        yield "A pass has not applied all that it saved, so the firewall may still run earlier rules than these."
    yield from (notice.message for notice in seen.notices if notice.reason in _DOUBTS or notice.is_about_key)


def _changing(seen: Observation) -> set[str]:
    """The names of the lists that the next pass changes, and the uuids of the forwards that it changes or guards."""
    targets = [change.target for change in seen.plan.changes]
    guarded = {(target.service, target.port) for target in targets if isinstance(target, Guard)}
    return {
        *(target.name if isinstance(target, Alias) else target.uuid for target in targets),
        *(goal.name for goal in seen.plan.pf.tables if goal.needs_edit),
        *(forward.uuid for forward in seen.firewall.of(PortForward) if (forward.service, forward.port) in guarded),
    } - {""}


def _state(seen: Observation, key: str, address: Address | None) -> str:
    if not (report := seen.reports.get(key)):
        return "gone" if seen.settings.serves(key) else "unwatched"
    return "served" if report.state == "pending" and address in report.published else report.state


def _refused(seen: Observation, service: Service) -> Iterator[str]:
    if seen.is_unpublished(service):
        yield "publish"
    refusals = (notice for notice in seen.reports[service.key].notices if notice.reason == "HostnameRefused")
    if service.annotation_errors("hostnames") or not all(refusal.is_about_key for refusal in refusals):
        yield "hostnames"


def _also_at(firewall: Firewall, frontend: OpenFrontend) -> tuple[Address, ...]:
    """A forward on an interface's address also answers on the virtual IPs there that no guard keeps it from."""
    if not isinstance(destination := frontend.first.destination, InterfaceAddress):
        return ()
    name = destination.interface
    ours = (vip.address for vip in firewall.of(VirtualIP) if vip.interface == name and not vip.by_proxy_arp)
    theirs = (vip.addresses for vip in firewall.foreign_vips if vip.interface == name and not vip.is_proxy_arp)
    others = AddressSet.of([*filter(None, ours), *theirs]) - AddressSet.of(firewall.site[name].primary)
    guarded = AddressSet.parse(entries_of(firewall, frontend.guarded.others))
    return tuple((others - guarded).family(destination.version).ascending())


def _is_most_of_the_internet(firewall: Firewall, entries: Collection[str] | None) -> bool:
    """A list that only leaves a few out protects as little as none. What an alias downloads or nests is not known."""
    if entries is None:
        return True
    aliases = (firewall.foreign_aliases[name] for name in entries if name in firewall.foreign_aliases)
    admitted = AddressSet.of([AddressSet.parse(entries), *(_typed_in(alias.content) for alias in aliases)])
    return any(2 * (internet & admitted).size > internet.size for internet in _INTERNET)


@lru_cache(maxsize=16)  # Many Services may name one long alias.
def _typed_in(content: str) -> AddressSet:
    return AddressSet.parse(content.split())


def _count_nodes(seen: Observation, forward: PortForward, service: Service | None) -> tuple[int, int]:
    """How many of the nodes that get the forward's traffic can serve it, and how many nodes it could have."""
    family = forward.destination.version if forward.destination else 4
    targets = set(targets_of(seen.firewall, forward.backends))
    possible = {
        address: node
        for address, node in seen.node_at.items()
        if address.version == family and (address in targets or not node.is_excluded)
    }
    if service:
        chosen = seen.nodes_for(service, family, None if service.host_ports else _port_name(forward, service))
        possible = {address: node for address, node in possible.items() if node.name in chosen}
    healthy = sum(is_well(possible[target]) for target in targets & possible.keys())
    # With host ports, one node gets all the traffic.
    return healthy, min(len(possible), len(targets)) if service and service.host_ports else len(possible)


def _port_name(forward: PortForward, service: Service) -> str | None:
    target = forward.node_port, forward.port.protocol
    return next((port.name for port in service.ports if (port.node_port, port.protocol) == target), None)
