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
from ..model.pf import Counters
from ..model.records import Address, Record
from ..model.state import Pause
from .observation import Observation, is_left_out_on_purpose, is_well

_INTERNET = (AddressSet.parse(["0.0.0.0/0"]), AddressSet.parse(["2000::/3"]))
# Those for which the list may be incomplete or out of date.
_DOUBTS = ("VerifyUnavailable", "LiveTablesUnavailable", "NamespaceUnreadable", "MemoryUnavailable")


class FrontendRow(Record):
    interface: str
    also_on: tuple[str, ...]  # by hairpin
    address: Address | None  # None: an interface that has no address now
    also_at: tuple[Address, ...]  # a forward on an interface's address also matches that interface's virtual IPs
    ports: tuple[str, ...]
    sources: tuple[str, ...] | None  # None: anyone
    public: bool  # it is on a WAN, and most of the internet may connect, or an edit hides who may
    service: str
    published_in: str  # the pool, or "" for the frontend in the Service's status
    state: str  # the Service's; "gone" if it no longer exists, and "unwatched" outside our namespaces
    degraded: tuple[str, ...]
    refused: tuple[str, ...]  # "publish" and "hostnames", if its Service asks for more of that than it gets
    healthy_backends: int
    backends: int
    targets: tuple[Address, ...]  # if its traffic goes to another load balancer
    hostnames: tuple[str, ...]
    counters: Counters | None
    edited: bool  # by hand, in a way that this row may not show
    changing: bool  # the next pass changes or removes one of its rules or their lists


class ClosedPort(Record):
    """A forward that is saved, and not in force."""

    service: str
    interface: str
    address: Address | None
    port: str
    reason: str


class Overview(Record):
    id: str = ""
    frontends: tuple[FrontendRow, ...] = ()
    closed: tuple[ClosedPort, ...] = ()
    pending: tuple[str, ...] = ()  # the Services that have no forward
    waiting_changes: int = 0  # to the firewall, at the next pass
    warnings: tuple[str, ...] = ()
    pause: Pause | None = None


def overview(seen: Observation) -> Overview:
    """It goes by the firewall's rules, not by the plan, so a rule that should be gone is listed too."""
    groups: dict[Hashable, list[PortForward]] = defaultdict(list)
    closed = []
    for key, forwards in sorted(seen.forwards.items()):
        for each in forwards:
            if seen.is_open(each):
                groups[key, each.interfaces, each.destination, each.sources, each.backends].append(each)
            else:
                reason = "RuleDisabled" if each.disabled else "ForwardNotLoaded"
                closed.append(ClosedPort(key, each.interface, seen.address_of(each), str(each.port), reason))
    rows = sorted(map(_Rows(seen).row, groups.values()), key=_rank)
    return Overview(
        id=seen.cluster.id,
        frontends=tuple(rows),
        closed=tuple(closed),
        pending=tuple(sorted(key for key, each in seen.services.items() if each.stays and key not in seen.forwards)),
        waiting_changes=len(seen.plan.changes) + sum(each.needs_edit for each in seen.plan.pf.tables),
        warnings=tuple(_warnings(seen)),
        pause=seen.cluster.state.pause,
    )


def _rank(row: FrontendRow) -> tuple[bool, str, int, int, str]:
    family, number = (row.address.version, int(row.address)) if row.address else (0, 0)
    return not row.public, row.interface, family, number, row.service


def _warnings(seen: Observation) -> Iterator[str]:
    if seen.has_pending_apply:
        yield "A pass has not applied all that it saved, so the firewall may still run earlier rules than these."
    yield from (each.message for each in seen.plan.notices if each.reason in _DOUBTS)
    yield from seen.firewall.unreadable_kinds.values()


class _Rows:
    def __init__(self, seen: Observation) -> None:
        self._seen, self._firewall = seen, seen.firewall
        self._changing = {each.target.uuid for each in seen.plan.changes}
        self._changing_lists = {each.target.name for each in seen.plan.changes if isinstance(each.target, Alias)}
        self._changing_lists |= {each.name for each in seen.plan.pf.tables if each.needs_edit}
        self._virtual_ips: dict[InterfaceAddress, tuple[Address, ...]] = {}
        self._counts: dict[Hashable, tuple[int, int]] = {}

    def row(self, forwards: Sequence[PortForward]) -> FrontendRow:
        seen, first = self._seen, forwards[0]
        report, address, interfaces = seen.reports.get(first.service), seen.address_of(first), seen.interfaces_of(first)
        targets = seen.targets(first) if is_target_list(first.backends) else ()
        # The health of another load balancer's addresses is for that one to judge.
        healthy, backends = (len(targets), len(targets)) if targets else self._backends(first)
        source_list = self._firewall.find(Alias, first.sources)
        edited = any(each.altered for each in forwards) or bool(source_list and source_list.altered)
        is_on_a_wan = any(self._firewall.interface(each).gateways for each in interfaces)
        names = (each.name for each in seen.overrides.get(first.service, ()) if each.address in (address, *targets))
        return FrontendRow(
            interface=interfaces[0],
            also_on=tuple(interfaces[1:]),
            address=address,
            also_at=self._also_at(first.destination) if isinstance(first.destination, InterfaceAddress) else (),
            ports=tuple(dict.fromkeys(str(each.port) for each in forwards)),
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
            changing=any(each.uuid in self._changing for each in forwards)
            or not self._changing_lists.isdisjoint((first.sources, first.backends)),
        )

    def _refused(self, key: str) -> Iterator[str]:
        seen = self._seen
        if not (service := seen.services.get(key)) or not service.stays or key not in seen.reports:
            return
        if seen.is_unpublished(service):
            yield "publish"
        refusals = (each for each in seen.reports[key].notices if each.reason == "HostnameRefused")
        if service.annotation_errors("hostnames") or not all(map(seen.is_about_unread_kind, refusals)):
            yield "hostnames"

    def _also_at(self, destination: InterfaceAddress) -> tuple[Address, ...]:
        if destination not in self._virtual_ips:
            firewall, name = self._firewall, destination.interface
            ours = (each.address for each in firewall.of(VirtualIP) if each.address and each.interface == name)
            # A whole network is proxy ARP, which puts no address on the interface.
            theirs = (
                vip.addresses for vip in firewall.foreign_vips if vip.interface == name and vip.addresses.size == 1
            )
            found = AddressSet.of([*ours, *theirs]) - AddressSet.of(firewall.interface(name).primary)
            self._virtual_ips[destination] = tuple(found.family(destination.version).ascending())
        return self._virtual_ips[destination]

    def _admits_most(self, forward: PortForward) -> bool:
        """A list that only leaves a few out, as a Deny policy makes, protects as little as none."""
        if not forward.sources:
            return True
        admitted = AddressSet.of(self._seen.source_networks(forward) or ())
        return any(2 * (each & admitted).size > each.size for each in _INTERNET)

    def _backends(self, forward: PortForward) -> tuple[int, int]:
        """How many of the nodes that get its traffic can serve it, and how many nodes it could have."""
        family, service = (
            forward.destination.version if forward.destination else 4,
            self._seen.services.get(forward.service),
        )
        endpoints = service.endpoints(family) if service and service.local else None
        if (key := (forward.backends, family, endpoints)) not in self._counts:
            self._counts[key] = self._count(self._seen.targets(forward), family, endpoints)
        return self._counts[key]

    def _count(self, targets: Sequence[Address], family: int, endpoints: Endpoints | None) -> tuple[int, int]:
        possible = {
            address: node
            for address, node in self._seen.node_at.items()
            if address.version == family and not is_left_out_on_purpose(node)
            if not endpoints or node.name in (*endpoints.ready, *endpoints.draining)
        }
        return sum(each in possible and is_well(possible[each]) for each in targets), len(possible)
