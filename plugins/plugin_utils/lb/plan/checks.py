"""What this runner may plan for: not another cluster's objects, and not a namespace that it cannot read.

What a plan says about the runner and its pools, and about requests that allocation never sees.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from ..allocate.space import AddressSpace
from ..kinds.firewall import Firewall, Reference
from ..kinds.port_forward import PortForward
from ..model.addresses import AddressSet
from ..model.cluster import Cluster
from ..model.errors import ClusterError, Failure, SetupError, listed, quoted
from ..model.notices import Event
from ..model.ownership import Owner, parse_mark
from ..settings.table import Settings
from .diff import Desired
from .frontends import Serving


def readable(settings: Settings, cluster: Cluster) -> Settings:
    """The settings without the namespaces that could not be read, whose objects then stay as they are."""
    if not cluster.unreadable:
        return settings
    if not (namespaces := tuple(each for each in settings.namespaces if each not in cluster.unreadable)):
        raise ClusterError(min(cluster.unreadable.values()))
    return replace(settings, namespaces=namespaces)


def refuse_other_owners(settings: Settings, owner: Owner, cluster: Cluster, firewall: Firewall) -> None:
    """Refuse beside a cluster of our name, and refuse to adopt what Services of another class still use."""
    if owner.adopt and not settings.teardown:
        marks = (parse_mark(each.description) for each in firewall.ours if each.carries_traffic)
        if differing := _another_class(
            settings,
            cluster,
            (each.service for each in marks if each and each.id != owner.id and not each.frontend_name),
        ):
            raise SetupError(f"Adopting would delete rules that are in use: {differing} Or remove opnsense_lb_adopt.")
    for mark in firewall.other_clusters:
        if mark.name != owner.name:
            continue
        found = f'The firewall holds objects of another cluster named "{owner.name}": its ID is {mark.id}'
        if differing := _another_class(settings, cluster, firewall.namesakes_services):
            raise SetupError(
                f'The firewall holds objects named "{owner.name}" for another class: {differing} '
                "If this is a second instance, give it another opnsense_lb_name."
            )
        raise SetupError(
            f"{found} and ours is {owner.id}. Check the kubeconfig. If the clusters share the firewall, give this one "
            f"another opnsense_lb_name. If this is that cluster rebuilt, set opnsense_lb_adopt: [{mark.id}]."
        )


def _another_class(settings: Settings, cluster: Cluster, services: Iterable[str]) -> str:
    if not (key := min((each for each in services if each in cluster.other_classes), default="")):
        return ""
    has = f"has the class {quoted(cluster.other_classes[key])}" if cluster.other_classes[key] else "has no class"
    return f"{key} {has}, but opnsense_lb_class is {quoted(settings.load_balancer_class)}. Correct one of the two."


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
