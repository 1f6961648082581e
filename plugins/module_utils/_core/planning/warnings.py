"""What a plan says about the runner and its pools, and about requests that allocation never sees."""

from __future__ import annotations

from collections.abc import Iterator

from ..config.settings import Settings
from ..failures import Failure
from ..ipam.address_space import AddressSpace
from ..ipam.objections import out_of_use
from ..model.addresses import AddressSet
from ..model.cluster import Cluster
from ..model.events import Event
from .serving import Serving


def memory_unavailable(settings: Settings) -> Event:
    lease = f"the Lease kube-system/{settings.state_name}"
    return Event(
        "MemoryUnavailable",
        f"This runner may not use {lease}, so it remembers no address and sees no pause. "
        "Grant get, create and update on it, as the Helm chart does.",
    )


def unserved_external_ips(cluster: Cluster, servings: dict[str, Serving]) -> Iterator[tuple[str, Event]]:
    for use in cluster.uses:
        serving = servings.get(use.service) if use.is_external_ip else None
        if serving and (unserved := use.addresses - AddressSet.of(serving.addresses)):
            yield use.service, Event("RequestUnmet", external_ips_advice(unserved))


def external_ips_advice(addresses: AddressSet) -> str:
    return (
        f"Its externalIPs list {addresses}, which a pool holds, but the firewall does not serve externalIPs. "
        "Ask for the address with the annotation opnsense.org/addresses, on a LoadBalancer Service of our class."
    )


def runner_events(settings: Settings, cluster: Cluster, space: AddressSpace) -> Iterator[Event]:
    if cluster.memory.forbidden and not settings.teardown:
        yield memory_unavailable(settings)
    for name in space.faults:
        yield Event("PoolUnusable", out_of_use(space, space.pools[name]))
    for namespace, why in cluster.unreadable.items():
        fix = "If it is gone for good, take it off opnsense_lb_namespaces, and run doctor."
        yield Event("NamespaceUnreadable", f"Nothing is changed for namespace {namespace}. {why} {fix}")


def no_usable_pool(space: AddressSpace) -> Failure | None:
    if not space.pools or len(space.faults) < len(space.pools):
        return None
    lines = (f'opnsense_lb_pools: pool "{name}": {fault}' for name, fault in space.faults.items())
    return Failure("settings", "\n".join(lines))
