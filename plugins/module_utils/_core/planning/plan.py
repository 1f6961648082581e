"""The plan: one pure function from what was read to what a pass will do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from ..config.settings import Settings
from ..failures import Failure, PassError, SetupError
from ..ipam.address_space import AddressSpace, InterfacesNeededError
from ..ipam.allocations import Allocations
from ..ipam.allocator import Allocator
from ..ipam.backends import Aliases
from ..ipam.requests import read_request
from ..ipam.restore import restore_allocations
from ..model.addresses import Address
from ..model.cluster import Cluster, Service, ServiceState
from ..model.events import Event
from ..model.ownership import Owner
from ..public_names import public_as
from ..resources.firewall import Firewall
from .desired import Serving, Wanted
from .diff import Change, Difference

# The Go opnsense-lb-controller uses this finalizer whatever its class.
INHERITED_FINALIZER = "opnsense.org/opnsense-lb"

ServingState = Literal["served", "pending", "leaving"]


@dataclass(frozen=True)
class Snapshot:
    """What a pass read. A read that failed leaves None and the failure, never an empty list."""

    cluster: Cluster | None = None
    firewall: Firewall | None = None
    failure: Failure | None = None


@dataclass(frozen=True)
class ServicePlan:
    current: ServiceState = field(metadata=public_as("record"))
    state: ServingState
    claim: str | None = None  # the annotation to write along with the finalizer; None: both are as they should be
    addresses: tuple[Address, ...] = ()
    ports: tuple[str, ...] = ()
    backends: tuple[str, ...] = ()  # keys of Plan.backends
    events: tuple[Event, ...] = field(default=(), metadata=public_as("notices"))


@dataclass(frozen=True)
class PoolUse:
    name: str
    size: int
    used: int


@dataclass(frozen=True)
class Plan:
    owner: Owner | None = None
    services: tuple[ServicePlan, ...] = ()
    changes: tuple[Change, ...] = ()
    unapplied: bool = False  # apply even what this pass does not change
    orphans: tuple[str, ...] = ()
    pools: tuple[PoolUse, ...] = ()
    backends: dict[str, tuple[Address, ...]] = field(default_factory=dict)
    events: tuple[Event, ...] = field(default=(), metadata=public_as("notices"))  # those that concern no Service
    failure: Failure | None = None


def make_plan(settings: Settings, snapshot: Snapshot) -> Plan:
    """Plan a pass. A teardown is the pass in which every Service leaves."""
    cluster, firewall = snapshot.cluster, snapshot.firewall
    if not cluster or not firewall:
        return _failed(cluster, snapshot.failure)
    owner = Owner(settings.name, cluster.id, settings.adopt)
    try:
        if settings.has_cluster:
            refuse_namesakes(owner, firewall)
        return _plan(settings, owner, cluster, firewall)
    except PassError as error:
        return _failed(cluster, error.failure)


def needs_interfaces(settings: Settings, snapshot: Snapshot) -> bool:
    """Whether the slow interface overview must be read. Trying without it is exact, where a rule of thumb is not."""
    try:
        make_plan(settings, snapshot)
    except InterfacesNeededError:
        return True
    return False


def refuse_namesakes(owner: Owner, firewall: Firewall) -> None:
    for mark in firewall.other_clusters:
        if mark.name == owner.name:
            raise SetupError(
                f'The firewall holds objects of another cluster named "{owner.name}": its ID is {mark.id} and ours '
                f"is {owner.id}. Check the kubeconfig. If the clusters share the firewall, give this one another "
                f"opnsense_lb_name. If this is that cluster rebuilt, set opnsense_lb_adopt: [{mark.id}]."
            )


def our_finalizers(settings: Settings, current: ServiceState) -> set[str]:
    return {settings.finalizer, INHERITED_FINALIZER} & set(current.finalizers)


def state_of(addresses: Sequence[Address], leaving: bool = False) -> ServingState:
    return "leaving" if leaving else "served" if addresses else "pending"


def _plan(settings: Settings, owner: Owner, cluster: Cluster, firewall: Firewall) -> Plan:
    def in_scope(key: str) -> bool:
        return settings.watches(key.partition("/")[0])

    services = {service.key: service for service in sorted(cluster.services, key=lambda service: service.key)}
    staying = [] if settings.teardown else [service for service in services.values() if not service.leaving]
    allocations = Allocations(AddressSpace(settings.pools, firewall, cluster.nodes), firewall.rules, firewall.vips)
    ruled = sorted({rule.service for rule in firewall.rules})
    for key in ruled:
        if not in_scope(key):
            allocations.add_bystander(key)

    aliases = Aliases(owner, cluster.nodes, firewall)
    requests = sorted((read_request(service, aliases) for service in staying), key=lambda request: request.seniority)
    restore_allocations(allocations, requests)
    unplaced = Allocator(allocations, settings.renumber).settle(requests)
    wanted = Wanted(settings, owner, allocations, firewall)
    servings = {request.key: wanted.serve(request) for request in requests}
    difference = Difference(wanted, firewall, allocations.space, in_scope)
    changes = difference.changes(_why_gone(services, servings))

    has_history = bool(ruled or firewall.vips or firewall.aliases or any(s.leaving for s in services.values()))
    return Plan(
        owner=owner,
        services=tuple(
            _service_plan(settings, service, servings.get(key), unplaced.get(key, []) + difference.events.pop(key, []))
            for key, service in services.items()
        ),
        changes=changes,
        unapplied=cluster.unapplied == "yes" or (cluster.unapplied == "unknown" and has_history),
        orphans=tuple(key for key in ruled if key not in services and in_scope(key)),
        pools=tuple(
            PoolUse(name, pool.addresses.size or max(1, allocations.used(pool)), allocations.used(pool))
            for name, pool in allocations.space.pools.items()
        ),
        backends={
            name: tuple(member.network_address for member in alias.members)
            for name, alias in sorted(wanted.aliases.items())
            if alias.holds == "addresses"
        },
        events=tuple(sorted({n for each in difference.events.values() for n in each}, key=lambda n: n.message)),
    )


def _why_gone(services: dict[str, Service], servings: dict[str, Serving]) -> Callable[[str], str]:
    def why(key: str) -> str:
        if key not in services:
            return "the Service no longer exists"
        if services[key].deleting:
            return "the Service is being deleted"
        if services[key].leaving:
            return "the Service is no longer a LoadBalancer of our class"
        return "the Service cannot be served" if key in servings else "teardown"

    return why


def _service_plan(settings: Settings, service: Service, serving: Serving | None, events: list[Event]) -> ServicePlan:
    current = service.current
    if not serving:
        return ServicePlan(current, "leaving", events=tuple(events))
    finalized = our_finalizers(settings, current)
    is_claimed = current.claim == serving.claim and (
        finalized == {settings.finalizer} or not (finalized or serving.claim)
    )
    return ServicePlan(
        current,
        state=state_of(serving.addresses),
        claim=None if is_claimed else serving.claim,
        addresses=tuple(serving.addresses),
        ports=tuple(map(str, serving.ports)),
        backends=tuple(alias.name for alias in serving.backends),
        events=tuple(dict.fromkeys(serving.events + events)),
    )


def _failed(cluster: Cluster | None, failure: Failure | None) -> Plan:
    """Nothing is claimed or changed. The Services are listed so that they can be told."""
    services = sorted(cluster.services, key=lambda service: service.key) if cluster else []
    return Plan(
        services=tuple(ServicePlan(each.current, state_of(each.current.addresses, each.leaving)) for each in services),
        failure=failure or Failure("cluster", "The snapshot is incomplete, so nothing can be planned."),
    )
