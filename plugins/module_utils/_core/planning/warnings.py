"""What a plan says about the runner and its pools, and about requests that allocation never sees."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator

from ..config.settings import Settings
from ..failures import Failure
from ..ipam.address_space import AddressSpace
from ..messages import listed
from ..model.addresses import AddressSet
from ..model.cluster import Cluster
from ..model.events import Event
from ..resources.firewall import Firewall
from ..resources.port_forward import PortForward
from ..resources.resource import Reference
from .desired import Desired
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


def stopped_forwards(firewall: Firewall, desired: Desired, servings: Collection[str]) -> Iterator[tuple[str, Event]]:
    """By Service."""
    stopped: dict[str, dict[Reference, PortForward]] = defaultdict(dict)
    for forward in (*firewall.ours, *desired.resources.values()):
        if isinstance(forward, PortForward) and forward.disabled and forward.service in servings:
            stopped[forward.service][forward.reference] = forward
    for service, forwards in stopped.items():
        places = sorted(f"{forward.port} on {forward.frontend}" for forward in forwards.values())
        message = f"The rule for {listed(places, most=5)} is disabled on the firewall, and stays so."
        fix = "Enable it there to serve it. Until then, new rules of this Service start disabled too."
        yield service, Event("RuleDisabled", f"{message} {fix}", any(map(desired.resources.get, forwards)))


def external_ips_advice(addresses: AddressSet) -> str:
    return (
        f"Its externalIPs list {addresses}, which a pool holds, but the firewall does not serve externalIPs. "
        "Ask for the address with the annotation opnsense.org/addresses, on a LoadBalancer Service of our class."
    )


def runner_events(settings: Settings, cluster: Cluster, space: AddressSpace) -> Iterator[Event]:
    if cluster.memory.forbidden and not settings.teardown:
        yield memory_unavailable(settings)
    for name in space.faults:
        yield Event("PoolUnusable", space.why_out_of_use(space.pools[name]))
    for namespace, why in cluster.unreadable.items():
        fix = "If it is gone for good, take it off opnsense_lb_namespaces, and run doctor."
        yield Event("NamespaceUnreadable", f"Nothing is changed for namespace {namespace}. {why} {fix}")


def no_usable_pool(space: AddressSpace) -> Failure | None:
    if not space.pools or len(space.faults) < len(space.pools):
        return None
    lines = (f'opnsense_lb_pools: pool "{name}": {fault}' for name, fault in space.faults.items())
    return Failure("settings", "\n".join(lines))
