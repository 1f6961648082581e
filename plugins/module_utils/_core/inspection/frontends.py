"""What the firewall exposes now: one row for each frontend that has a forward."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass

from ..model.addresses import Address
from ..model.memory import Pause
from ..model.ownership import is_target_list
from ..resources.port_forward import PortForward
from .observation import Counters, Observation


@dataclass(frozen=True)
class FrontendRow:
    interface: str
    address: Address | None  # None: an interface that has no address now
    ports: tuple[str, ...]
    sources: tuple[str, ...] | None  # None: anyone
    public: bool  # anyone may connect, from a WAN
    service: str
    state: str  # the Service's; "gone" if it no longer exists, and "unwatched" outside our namespaces
    degraded: tuple[str, ...]
    healthy_backends: int
    backends: int
    targets: tuple[Address, ...]  # if its traffic goes to another load balancer
    hostnames: tuple[str, ...]
    counters: Counters | None
    edited: bool  # by hand, in a way that this row may not show


@dataclass(frozen=True)
class Overview:
    id: str = ""
    frontends: tuple[FrontendRow, ...] = ()
    pending: tuple[str, ...] = ()
    waiting_changes: int = 0  # to the firewall, at the next pass
    pause: Pause | None = None


def overview(seen: Observation) -> Overview:
    """It goes by the firewall's rules, not by the plan, so a rule that should be gone is listed too."""
    groups: dict[Hashable, list[PortForward]] = defaultdict(list)
    for forwards in seen.forwards.values():
        for each in forwards:
            if not each.disabled and each not in seen.unloaded:
                groups[each.service, each.interface, each.frontend, each.sources, each.backends].append(each)
    rows = [_row(seen, forwards) for forwards in groups.values()]
    rows.sort(key=lambda row: (not row.public, row.interface, *_rank(row.address), row.service))
    return Overview(
        id=seen.cluster.id,
        frontends=tuple(rows),
        pending=tuple(key for key, report in seen.reports.items() if report.state == "pending"),
        waiting_changes=len(seen.plan.changes),
        pause=seen.cluster.memory.pause,
    )


def _rank(address: Address | None) -> tuple[int, int]:
    return (address.version, int(address)) if address else (0, 0)


def _row(seen: Observation, forwards: Sequence[PortForward]) -> FrontendRow:
    first = forwards[0]
    report, sources = seen.reports.get(first.service), seen.sources(first)
    healthy, backends = _backends(seen, first)
    counted = [seen.counters[each.uuid] for each in forwards if each.uuid in seen.counters]
    return FrontendRow(
        interface=first.interface,
        address=seen.address_of(first),
        ports=tuple(dict.fromkeys(str(each.port) for each in forwards)),
        sources=sources,
        public=sources is None and bool(seen.firewall.interface(first.interface).gateways),
        service=first.service,
        state=report.state if report else "gone" if seen.settings.serves(first.service) else "unwatched",
        degraded=report.degraded if report else (),
        healthy_backends=healthy,
        backends=backends,
        targets=tuple(seen.targets(first)) if is_target_list(first.backends) else (),
        hostnames=(),
        counters=sum(counted, Counters()) if counted else None,
        edited=any(each.altered for each in forwards),
    )


def _backends(seen: Observation, forward: PortForward) -> tuple[int, int]:
    """How many of those that get its traffic can serve it, and how many nodes it could have."""
    if is_target_list(forward.backends):
        return (count := len(seen.targets(forward))), count  # Their health is the other load balancer's to judge.
    family, service = forward.frontend.version if forward.frontend else 4, seen.services.get(forward.service)
    possible = {node.name for address, node in seen.node_at.items() if address.version == family}
    if service and service.local:
        endpoints = service.endpoints(family)
        possible &= {*endpoints.ready, *endpoints.draining}
    nodes = filter(None, map(seen.node_at.get, seen.targets(forward)))
    return sum(node.eligible and node.name in possible for node in nodes), len(possible)
