"""The plan: one pure function from what was read to what a pass will do."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Literal

from .addresses import Address
from .backends import Aliases
from .changes import Change, Difference
from .cluster import Cluster, Record, Service
from .failures import Failure, PassError, SetupError
from .firewall import Firewall
from .holders import seat_holders
from .ledger import Ledger
from .marks import Owner
from .notices import Notice
from .placement import Placement
from .settings import Settings
from .terrain import InterfacesNeededError, Terrain
from .wanted import Serving, Wanted
from .wishes import read_wish

# The Go opnsense-lb-controller uses this finalizer whatever its class.
INHERITED_FINALIZER = "opnsense.org/opnsense-lb"

State = Literal["served", "pending", "leaving"]


@dataclass(frozen=True)
class Snapshot:
    """What a pass read. A read that failed leaves None and the failure, never an empty list."""

    cluster: Cluster | None = None
    firewall: Firewall | None = None
    failure: Failure | None = None


@dataclass(frozen=True)
class ServicePlan:
    record: Record
    state: State
    claim: str | None = None  # the annotation to write along with the finalizer; None: both are as they should be
    addresses: tuple[Address, ...] = ()
    ports: tuple[str, ...] = ()
    backends: tuple[str, ...] = ()  # keys of Plan.backends
    notices: tuple[Notice, ...] = ()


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
    notices: tuple[Notice, ...] = ()  # those that concern no Service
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


def our_finalizers(settings: Settings, record: Record) -> set[str]:
    return {settings.finalizer, INHERITED_FINALIZER} & set(record.finalizers)


def state_of(addresses: Sequence[Address], leaving: bool = False) -> State:
    return "leaving" if leaving else "served" if addresses else "pending"


def _plan(settings: Settings, owner: Owner, cluster: Cluster, firewall: Firewall) -> Plan:
    def in_scope(key: str) -> bool:
        return settings.watches(key.partition("/")[0])

    services = {service.key: service for service in sorted(cluster.services, key=lambda service: service.key)}
    staying = [] if settings.teardown else [service for service in services.values() if not service.leaving]
    ledger = Ledger(Terrain(settings.pools, firewall, cluster.nodes), firewall.rules, firewall.vips)
    ruled = sorted({rule.service for rule in firewall.rules})
    for key in ruled:
        if not in_scope(key):
            ledger.add_bystander(key)

    aliases = Aliases(owner, cluster.nodes, firewall)
    wishes = sorted((read_wish(service, aliases) for service in staying), key=lambda wish: wish.seniority)
    seat_holders(ledger, wishes)
    unplaced = Placement(ledger, settings.renumber).settle(wishes)
    wanted = Wanted(settings, owner, ledger, firewall)
    servings = {wish.key: wanted.serve(wish) for wish in wishes}
    difference = Difference(wanted, firewall, ledger.terrain, in_scope)
    changes = difference.changes(_why_gone(services, servings))

    has_history = bool(ruled or firewall.vips or firewall.aliases or any(s.leaving for s in services.values()))
    return Plan(
        owner=owner,
        services=tuple(
            _service_plan(settings, service, servings.get(key), unplaced.get(key, []) + difference.notices.pop(key, []))
            for key, service in services.items()
        ),
        changes=changes,
        unapplied=cluster.unapplied == "yes" or (cluster.unapplied == "unknown" and has_history),
        orphans=tuple(key for key in ruled if key not in services and in_scope(key)),
        pools=tuple(
            PoolUse(name, pool.addresses.size or max(1, ledger.used(pool)), ledger.used(pool))
            for name, pool in ledger.terrain.pools.items()
        ),
        backends={
            name: tuple(member.network_address for member in alias.members)
            for name, alias in sorted(wanted.aliases.items())
            if alias.holds == "addresses"
        },
        notices=tuple(sorted({n for each in difference.notices.values() for n in each}, key=lambda n: n.message)),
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


def _service_plan(settings: Settings, service: Service, serving: Serving | None, notices: list[Notice]) -> ServicePlan:
    record = service.record
    if not serving:
        return ServicePlan(record, "leaving", notices=tuple(notices))
    finalized = our_finalizers(settings, record)
    is_claimed = record.claim == serving.claim and (
        finalized == {settings.finalizer} or not (finalized or serving.claim)
    )
    return ServicePlan(
        record,
        state=state_of(serving.addresses),
        claim=None if is_claimed else serving.claim,
        addresses=tuple(serving.addresses),
        ports=tuple(map(str, serving.ports)),
        backends=tuple(alias.name for alias in serving.backends),
        notices=tuple(dict.fromkeys(serving.notices + notices)),
    )


def _failed(cluster: Cluster | None, failure: Failure | None) -> Plan:
    """Nothing is claimed or changed. The Services are listed so that they can be told."""
    services = sorted(cluster.services, key=lambda service: service.key) if cluster else []
    return Plan(
        services=tuple(ServicePlan(each.record, state_of(each.record.addresses, each.leaving)) for each in services),
        failure=failure or Failure("cluster", "The snapshot is incomplete, so nothing can be planned."),
    )
