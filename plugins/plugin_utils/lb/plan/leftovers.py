"""Whose a forward is that pf still has, though it is no longer saved. Nothing remembers that, so the cluster tells."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ..allocate.ports import outer_ports
from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..model.addresses import Destination, InterfaceAddress
from ..model.cluster import Cluster, read_claim
from ..model.notices import Notice
from ..model.pf import Holder, Leftover


def holders(cluster: Cluster, firewall: Firewall) -> tuple[Holder, ...]:
    found = [
        _holder(own.service, own.destination, [own.port.number]) for own in firewall.of(PortForward) if own.destination
    ]
    for service in cluster.services:
        current = service.current
        shown = current.addresses if current.finalizers and current.has_class else ()
        for is_published, claim, addresses in (
            (False, current.claim, shown),
            (True, current.published.claim, current.published.addresses),
        ):
            if destinations := (*read_claim(claim, current.uid), *addresses):
                ports = [port.number for port in outer_ports(service, is_published)]
                found += (_holder(service.key, destination, ports) for destination in destinations)
    return tuple(found)


def _holder(service: str, destination: Destination, ports: Iterable[int]) -> Holder:
    address = "" if isinstance(destination, InterfaceAddress) else str(destination)
    return Holder(service, address, destination.version, tuple(ports))


def still_loaded(leftovers: Iterable[Leftover], known: Sequence[Holder], load_error: str) -> Iterator[Notice]:
    """For the Service that has this port, or else for all that have the address."""
    by_address = defaultdict(list)
    for holder in known:
        by_address[holder.address, holder.family].append(holder)
    cause = load_error or "Check the firewall's log for why it does not load its rules."
    for left in leftovers:
        sharing = by_address[left.address, left.family]
        services = {holder.service for holder in sharing if left.port in holder.ports}
        message = f"pf still forwards {left}, though that rule is changed or gone, and applied. {cause}"
        for service in sorted(services or {holder.service for holder in sharing} or {""}):
            yield Notice("ForwardStillLoaded", message, service)
