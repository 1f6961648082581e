"""What the firewall exposes now: one row for each frontend that has a forward."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence

from ..kinds.alias import Alias
from ..kinds.port_forward import PortForward
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, InterfaceAddress
from ..model.cluster import Endpoints
from ..model.ownership import is_target_list
from ..model.records import Address
from ..plan.summary import Problem
from .observation import Observation, is_well
from .output import ClosedPort, FrontendRow, Overview

_INTERNET = (AddressSet.parse(["0.0.0.0/0"]), AddressSet.parse(["2000::/3"]))
# With these reasons, the list may be incomplete or out of date.
_DOUBTS = ("VerifyUnavailable", "LiveTablesUnavailable", "NamespaceUnreadable", "MemoryUnavailable")


def overview(seen: Observation) -> Overview:
    """The rows come from the firewall's rules, not from the plan, so a rule that should be gone is listed too."""
    groups: dict[Hashable, list[PortForward]] = defaultdict(list)
    closed = []
    for key, forwards in sorted(seen.forwards.items()):
        for forward in forwards:
            if seen.is_open(forward):
                groups[key, forward.interfaces, forward.destination, forward.sources, forward.backends].append(forward)
            else:
                reason = "RuleDisabled" if forward.disabled else "ForwardNotLoaded"
                closed.append(ClosedPort(key, forward.interface, seen.address_of(forward), str(forward.port), reason))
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
        return FrontendRow(
            interface=interfaces[0],
            also_on=tuple(interfaces[1:]),
            address=address,
            also_at=self._also_at(first.destination) if isinstance(first.destination, InterfaceAddress) else (),
            ports=tuple(dict.fromkeys(str(forward.port) for forward in forwards)),
            sources=seen.sources(first),
            public=is_on_a_wan and (edited or self._admits_most(first)),
            service=first.service,
            published_in=first.frontend_name,
            state=report.state if report else "gone" if seen.settings.serves(first.service) else "unwatched",
            degraded=report.degraded if report else (),
            refused=tuple(self._refused(first.service)),
            healthy_backends=healthy,
            backends=backends,
            targets=targets,
            hostnames=tuple(dict.fromkeys(names)),
            counters=seen.counted(forwards),
            edited=edited,
            changing=any(forward.uuid in self._changing for forward in forwards)
            or not self._changing_lists.isdisjoint((first.sources, first.backends)),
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

    def _also_at(self, destination: InterfaceAddress) -> tuple[Address, ...]:
        if destination not in self._virtual_ips:
            firewall, name = self._firewall, destination.interface
            ours = (vip.address for vip in firewall.of(VirtualIP) if vip.address and vip.interface == name)
            # A whole network is proxy ARP, which puts no address on the interface.
            theirs = (
                vip.addresses for vip in firewall.foreign_vips if vip.interface == name and vip.addresses.size == 1
            )
            found = AddressSet.of([*ours, *theirs]) - AddressSet.of(firewall.site[name].primary)
            self._virtual_ips[destination] = tuple(found.family(destination.version).ascending())
        return self._virtual_ips[destination]

    def _admits_most(self, forward: PortForward) -> bool:
        """A list that only leaves a few out, as a Deny policy makes, protects as little as none."""
        if not forward.sources:
            return True
        admitted = AddressSet.of(self._seen.source_networks(forward) or ())
        return any(2 * (internet & admitted).size > internet.size for internet in _INTERNET)

    def _backends(self, forward: PortForward) -> tuple[int, int]:
        """How many of the nodes that get its traffic can serve it, and how many nodes it could have."""
        family = forward.destination.version if forward.destination else 4
        service = self._seen.services.get(forward.service)
        endpoints = service.endpoints(family) if service and service.local else None
        if (key := (forward.backends, family, endpoints)) not in self._counts:
            self._counts[key] = self._count(self._seen.targets(forward), family, endpoints)
        return self._counts[key]

    def _count(self, targets: Sequence[Address], family: int, endpoints: Endpoints | None) -> tuple[int, int]:
        possible = {
            address: node
            for address, node in self._seen.node_at.items()
            if address.version == family and not node.is_excluded
            if not endpoints or node.name in (*endpoints.ready, *endpoints.draining)
        }
        return sum(target in possible and is_well(possible[target]) for target in targets), len(possible)
