"""What the firewall exposes now: one row for each frontend that has a forward."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from ..kinds.alias import Alias
from ..kinds.guard import Guard
from ..kinds.port_forward import PortForward
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, InterfaceAddress
from ..model.cluster import Cluster
from ..model.ownership import Owner, is_target_list
from ..model.records import Address, replace
from ..opnsense.read import fetch, split_by_owner
from ..opnsense.site import read_site
from ..plan.summary import Problem
from ..plan.types import Plan
from ..settings.table import Settings
from ..steps.read import connect
from ..steps.variables import Variables
from .observation import Observation, is_well
from .output import ClosedPort, FrontendRow, Overview

_INTERNET = (AddressSet.parse(["0.0.0.0/0"]), AddressSet.parse(["2000::/3"]))
# With these reasons, the list may be incomplete or out of date.
_DOUBTS = ("VerifyUnavailable", "LiveTablesUnavailable", "NamespaceUnreadable", "MemoryUnavailable")


def overview(seen: Observation) -> Overview:
    """The rows come from the firewall's rules, not from the plan, so a rule that should be gone is listed too."""
    groups: dict[Hashable, list[PortForward]] = defaultdict(list)
    closed: list[ClosedPort] = []
    for key, forwards in sorted(seen.forwards.items()):
        for forward, *twins in _with_twins(seen, list(filter(seen.is_open, forwards))):
            reach = forward.interfaces, *(twin.interfaces for twin in twins)
            groups[key, reach, forward.destination, forward.sources, forward.backends, seen.limits(forward)] += (
                forward,
                *twins,
            )
        shut: dict[Hashable, ClosedPort] = {}
        for forward in sorted(forwards, key=lambda forward: forward.is_twin):
            if not seen.is_open(forward):
                reason = "RuleDisabled" if forward.disabled else "ForwardNotLoaded"
                port = ClosedPort(key, forward.interface, seen.address_of(forward), str(forward.port), reason)
                shut.setdefault((forward.destination, forward.port, reason), port)
        closed += shut.values()
    rows = sorted(map(_Rows(seen).row, groups.values()), key=_rank)
    return Overview(
        id=seen.cluster.id,
        frontends=tuple(rows),
        closed=tuple(closed),
        pending=tuple(
            sorted(key for key, service in seen.services.items() if service.stays and key not in seen.forwards)
        ),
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


def _with_twins(seen: Observation, forwards: Sequence[PortForward]) -> list[list[PortForward]]:
    """Each forward, followed by its twin. A twin that was widened by hand stands alone, so that it shows."""
    groups = [[forward] for forward in forwards if not forward.is_twin]
    by_port = {(group[0].destination, group[0].port): group for group in groups}
    for twin in (forward for forward in forwards if forward.is_twin):
        group = by_port.get((twin.destination, twin.port))
        is_plain = twin.firewall_pass == "manual" and not any(map(seen.firewall.site.is_outside, twin.interfaces))
        if group and is_plain and group[0].sources in ("", twin.sources) and seen.limits(group[0]) == seen.limits(twin):
            group.append(twin)
        else:
            groups.append([twin])
    return groups


def _rank(row: FrontendRow) -> tuple[bool, str, int, int, str]:
    family, number = (row.address.version, int(row.address)) if row.address else (0, 0)
    return not row.public, row.interface, family, number, row.service


def _warnings(seen: Observation) -> Iterator[str]:
    if seen.has_pending_apply:
        yield "A pass has not applied all that it saved, so the firewall may still run earlier rules than these."
    yield from (notice.message for notice in seen.notices if notice.reason in _DOUBTS or notice.is_about_key)


class _Rows:
    def __init__(self, seen: Observation) -> None:
        self._seen, self._firewall = seen, seen.firewall
        self._changing = {change.target.uuid for change in seen.plan.changes}
        self._changing_lists = {change.target.name for change in seen.plan.changes if isinstance(change.target, Alias)}
        self._changing_lists |= {goal.name for goal in seen.plan.pf.tables if goal.needs_edit}
        guards = (change.target for change in seen.plan.changes if isinstance(change.target, Guard))
        self._changing_guards = {(guard.service, guard.port) for guard in guards}
        self._virtual_ips: dict[InterfaceAddress, tuple[Address, ...]] = {}
        self._counts: dict[Hashable, tuple[int, int]] = {}

    def row(self, forwards: Sequence[PortForward]) -> FrontendRow:
        seen, first = self._seen, forwards[0]
        report, address = seen.reports.get(first.service), seen.address_of(first)
        # Someone may have given the rule several interfaces, or none, which means all.
        interfaces = list(filter(None, first.interfaces)) or list(self._firewall.site.interfaces)
        targets = seen.targets(first) if is_target_list(first.backends) else ()
        # The health of another load balancer's addresses is for that one to judge.
        healthy, backends = (len(targets), len(targets)) if targets else self._backends(first)
        source_list = self._firewall.find(Alias, first.sources)
        edited = any(forward.altered for forward in forwards) or bool(source_list and source_list.altered)
        is_on_a_wan = any(map(self._firewall.site.is_outside, interfaces))
        names = (
            override.name
            for override in seen.overrides.get(first.service, ())
            if override.address in (address, *targets)
        )
        (denied, ceilings), service = seen.limits(first), seen.services.get(first.service)
        mapped = (f"{own.port} to {inner.numbers}" for own in forwards if (inner := seen.mapped_to(own)))
        state = report.state if report else "gone" if seen.settings.serves(first.service) else "unwatched"
        if report and state == "pending" and address in report.published:
            state = "served"
        return FrontendRow(
            denied=seen.entries_of(*denied),
            within=seen.entries_of(*ceilings),
            mapped=tuple(dict.fromkeys(mapped)),
            host_ports=tuple(dict.fromkeys(str(own.port) for own in forwards if seen.is_to_host(own))),
            dns_target=bool(service and str(address) in service.current.dns_target.written.split(",")),
            interface=interfaces[0],
            also_on=tuple(interfaces[1:]),
            filtered_on=next((twin.interfaces for twin in forwards if twin.is_twin and not first.is_twin), ()),
            address=address,
            also_at=self._unguarded(forwards),
            ports=tuple(dict.fromkeys(str(forward.port) for forward in forwards)),
            sources=seen.sources(first),
            public=is_on_a_wan and (edited or all(map(self._admits_most, (first.sources, *ceilings)))),
            service=first.service,
            published_in=first.frontend_name if first.key.is_published else "",
            state=state,
            degraded=report.degraded if report else (),
            refused=tuple(self._refused(first.service)),
            healthy_backends=healthy,
            backends=backends,
            targets=targets,
            hostnames=tuple(dict.fromkeys(names)),
            counters=seen.counted(forwards),
            edited=edited,
            changing=any(forward.uuid in self._changing for forward in forwards)
            or not self._changing_lists.isdisjoint((first.sources, first.backends, *ceilings))
            or any((first.service, own.port) in self._changing_guards for own in forwards),
        )

    def _refused(self, key: str) -> Iterator[str]:
        seen = self._seen
        if not (service := seen.services.get(key)) or not service.stays or key not in seen.reports:
            return
        if seen.is_unpublished(service):
            yield "publish"
        refusals = (notice for notice in seen.reports[key].notices if notice.reason == "HostnameRefused")
        if service.annotation_errors("hostnames") or not all(refusal.is_about_key for refusal in refusals):
            yield "hostnames"

    def _unguarded(self, forwards: Sequence[PortForward]) -> tuple[Address, ...]:
        """The virtual IPs on which some port of these forwards answers too."""
        first, seen = forwards[0], self._seen
        if not isinstance(first.destination, InterfaceAddress):
            return ()
        lists = {seen.guarded(forward, "others") for forward in forwards}
        guarded = [AddressSet.of(member for name in names for member in seen.networks_in(name)) for names in lists]
        return tuple(vip for vip in self._also_at(first.destination) if not all(vip in each for each in guarded))

    def _also_at(self, destination: InterfaceAddress) -> tuple[Address, ...]:
        if destination not in self._virtual_ips:
            firewall, name = self._firewall, destination.interface
            ours = (
                vip.address
                for vip in firewall.of(VirtualIP)
                if vip.address and vip.interface == name and not vip.by_proxy_arp
            )
            theirs = (vip.addresses for vip in firewall.foreign_vips if vip.interface == name and not vip.is_proxy_arp)
            found = AddressSet.of([*ours, *theirs]) - AddressSet.of(firewall.site[name].primary)
            self._virtual_ips[destination] = tuple(found.family(destination.version).ascending())
        return self._virtual_ips[destination]

    def _admits_most(self, name: str) -> bool:
        """A list that only leaves a few out, as a Deny policy makes, protects as little as none."""
        if not name:
            return True
        admitted = AddressSet.of(self._seen.networks_in(name))
        return any(2 * (internet & admitted).size > internet.size for internet in _INTERNET)

    def _backends(self, forward: PortForward) -> tuple[int, int]:
        """How many of the nodes that get its traffic can serve it, and how many nodes it could have."""
        seen, family = self._seen, forward.destination.version if forward.destination else 4
        service, port, targets = seen.services.get(forward.service), seen.service_port(forward), seen.targets(forward)
        names = None
        if service and (service.follows_pods or service.node_label or service.node_selector):
            names = seen.nodes_for(service, family, port.name if port and not service.host_ports else None)
        if (key := (forward.backends, family, names)) not in self._counts:
            self._counts[key] = self._count(set(targets), family, names)
        healthy, possible = self._counts[key]
        # With host ports, one node gets all its traffic.
        return healthy, min(possible, len(targets)) if service and service.host_ports else possible

    def _count(self, targets: set[Address], family: int, names: frozenset[str] | None) -> tuple[int, int]:
        possible = {
            address: node
            for address, node in self._seen.node_at.items()
            if address.version == family and (address in targets or not node.is_excluded)
            if names is None or node.name in names
        }
        return sum(target in possible and is_well(possible[target]) for target in targets), len(possible)
