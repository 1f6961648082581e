"""The plan: one pure function from what was read to what a pass will do."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from ..allocate.allocations import Allocations
from ..allocate.allocator import allocate
from ..allocate.backends import AddressLists
from ..allocate.memory import before_an_outage
from ..allocate.publishing import FrontendNames, PublishedRequests
from ..allocate.requests import read_requests
from ..allocate.space import AddressSpace
from ..kinds.firewall import Context, Firewall, Resource
from ..kinds.registry import KINDS, Kind, kinds_in_order
from ..model.addresses import Address
from ..model.cluster import Cluster, Service, ServiceState, TakeoverStep, read_claim
from ..model.errors import Failure, PassError
from ..model.frontend import ExposedFrontend, Exposure, FrontendKey
from ..model.notices import Event
from ..model.ownership import Owner
from ..model.pf import PfPlan
from ..model.state import Memory, NodeSubnet, Pause
from ..settings.table import Settings
from .checks import (
    no_usable_pool,
    readable,
    refuse_other_owners,
    runner_events,
    stopped_forwards,
    unserved_external_ips,
)
from .diff import Change, compare, desire, emptied_kinds, kind_events, kinds_in_use, without_reverted
from .exposure import deciding_reach
from .frontends import Serving, hairpin_advice, serve, take_over
from .hairpin import node_subnets, with_hairpins
from .host_names import with_records
from .nodes import Damped, damp, node_events
from .publication import Publication, shown_addresses
from .remaining import kinds_to_reapply
from .surprises import Surprise, find_surprises

# The Go opnsense-lb-controller uses this finalizer whatever its class.
INHERITED_FINALIZER = "opnsense.org/opnsense-lb"
SYNC = "sync"
"""Stands beside the kinds in what a pass owes: the sync of the backup firewall."""

ServingState = Literal["served", "pending", "leaving"]


@dataclass(frozen=True)
class Snapshot:
    """What a pass read. A read that failed leaves None and the failure, never an empty list."""

    cluster: Cluster | None = None
    firewall: Firewall | None = None
    failure: Failure | None = None


@dataclass(frozen=True)
class ServicePlan:
    current: ServiceState
    state: ServingState
    claim: str | None = None  # the annotation to write along with the finalizer; None: both are as they should be
    addresses: tuple[Address, ...] = ()
    ports: tuple[str, ...] = ()
    backends: tuple[str, ...] = ()  # keys of Plan.backends
    events: tuple[Event, ...] = ()
    takeover: TakeoverStep | None = None
    publication: Publication = Publication()

    @property
    def all_events(self) -> tuple[Event, ...]:
        return tuple(dict.fromkeys((*self.events, *self.publication.events)))

    @property
    def is_to_claim(self) -> bool:
        return self.claim is not None or self.publication.is_to_claim(self.current.published)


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
    optional_kinds: tuple[str, ...] = ()  # those that were read
    # Those that are in use and could not be read. An apply that they are owed waits.
    unread_kinds: tuple[str, ...] = ()
    emptied_kinds: tuple[str, ...] = ()  # to forget after the write
    unapplied: bool = False  # apply even what this pass does not change
    applied: tuple[str, ...] = ()  # what `unapplied` leaves out
    reapply: tuple[str, ...] = ()  # kinds to apply though unchanged
    # What says who reaches the Services that the changes concern, and who last set their fields.
    reach: tuple[Resource, ...] = ()
    managers: dict[str, dict[str, str]] = field(default_factory=dict)
    orphans: tuple[str, ...] = ()
    pools: tuple[PoolUse, ...] = ()
    backends: dict[str, tuple[Address, ...]] = field(default_factory=dict)
    events: tuple[Event, ...] = ()  # those that concern no Service
    memory: Memory | None = None  # None: it is as it should be
    failure: Failure | None = None  # nothing could be planned
    error: Failure | None = None  # fails the pass after its work
    pause: Pause | None = None  # all of this waits
    blind_to_pause: bool = False  # the state Lease may not be read
    seconds_to_return: int = 0  # until a node that has flapped may return
    too_old: str = ""  # why the firewall gets nothing but deletions
    surprises: tuple[Surprise, ...] = ()
    pf: PfPlan = PfPlan()

    @property
    def saves_or_applies(self) -> bool:
        return bool(self.changes or self.unapplied or self.reapply)

    @property
    def kinds(self) -> list[Kind]:
        """Those that the writer looks after, in the order in which they are saved."""
        return kinds_in_order({*self.optional_kinds, *(change.target.kind for change in self.changes)})

    @property
    def owed(self) -> set[str]:
        """What an earlier pass left to do: kinds to apply, and the sync."""
        everything = {SYNC, *self.unread_kinds, *(each.kind for each in self.kinds)}
        return everything.difference(self.applied) if self.unapplied else set()

    @property
    def untouched_kinds(self) -> set[str]:
        """The optional kinds that need no apply, even if this pass dies."""
        due = self.owed | {change.target.kind for change in self.changes}
        return {name for name, kind in KINDS.items() if kind.setting and name not in due}


def make_plan(settings: Settings, snapshot: Snapshot) -> Plan:
    """Plan a pass. A teardown is the pass in which every Service leaves."""
    cluster, firewall = snapshot.cluster, snapshot.firewall
    if not cluster or not firewall:
        return _failed(cluster, snapshot.failure)
    owner = settings.owner(cluster.id)
    try:
        if settings.has_cluster:
            refuse_other_owners(settings, owner, cluster, firewall)
        return _plan(readable(settings, cluster), owner, cluster, firewall)
    except PassError as error:
        return _failed(cluster, error.failure)


def our_finalizers(settings: Settings, current: ServiceState) -> set[str]:
    return {settings.finalizer, INHERITED_FINALIZER} & set(current.finalizers)


def state_of(addresses: Sequence[Address], leaving: bool = False) -> ServingState:
    return "leaving" if leaving else "served" if addresses else "pending"


def standing(current: ServiceState, leaving: bool = False) -> ServingState:
    """Its state by what it shows now. Another load balancer's Service is served once it is published."""
    return state_of(current.addresses if current.has_class else shown_addresses(current.published), leaving)


def _plan(settings: Settings, owner: Owner, cluster: Cluster, firewall: Firewall) -> Plan:
    damped = damp(cluster, firewall)
    cluster = replace(cluster, nodes=damped.nodes)
    services = {service.key: service for service in sorted(cluster.services, key=lambda service: service.key)}
    space, lists = AddressSpace(settings.pools, firewall, cluster), AddressLists(settings, owner, cluster, firewall)
    names = FrontendNames(space, cluster.services)
    cluster, firewall = names.in_memory(cluster), names.in_firewall(firewall)
    published, unpublished = PublishedRequests(settings, cluster, firewall, lists, names).read()
    requests = read_requests(settings, cluster, firewall, lists, published)
    allocations, unmet = allocate(settings, cluster, firewall, space, lists, requests)
    staying = [] if settings.teardown else [service for service in cluster.services if service.stays]
    context, subnets = Context(settings, owner, firewall), node_subnets(settings, cluster, firewall)
    servings = take_over(settings, cluster, serve(staying, requests, allocations, unmet))
    servings = with_records(with_hairpins(servings, context, allocations.space, subnets), context, cluster)
    exposures = [serving.exposure for serving in servings.values()]
    desired = desire(exposures, context)
    diff = without_reverted(compare(desired, firewall, settings, _why_gone(services, servings)), cluster)

    events: dict[str, list[Event]] = defaultdict(list)
    for key, each in diff.events.items():
        events[key if key in services else ""] += each
    stops = stopped_forwards(firewall, desired, servings)
    for key, event in (*stops, *unserved_external_ips(cluster, servings), *kind_events(exposures, context)):
        events[key].append(event)
    events[""] += runner_events(settings, cluster, allocations.space)
    events[""] += node_events(cluster)
    events[""] += hairpin_advice(settings, cluster, firewall, allocations.space)
    with_traffic = {each.service for each in firewall.ours if each.carries_traffic and not each.disabled}
    too_old = "" if settings.teardown else firewall.too_old
    has_history = bool(firewall.ours or any(not service.stays for service in services.values()))
    planned = [
        _service_plan(settings, _our_part(each, cluster, allocations), servings.get(key), events[key], unpublished[key])
        for key, each in services.items()
    ]
    return Plan(
        owner=owner,
        services=tuple(map(_unclaimed, planned) if too_old else planned),
        changes=diff.changes,
        optional_kinds=firewall.optional_kinds,
        unread_kinds=tuple(
            each for each in cluster.memory.kinds if each in firewall.unreadable_kinds and not settings.teardown
        ),
        emptied_kinds=emptied_kinds(settings, cluster, firewall, diff),
        unapplied=cluster.unapplied == "yes" or (cluster.unapplied == "unknown" and has_history),
        applied=cluster.applied,
        reapply=kinds_to_reapply(
            diff.changes, firewall, KINDS.keys() - cluster.applied if cluster.unapplied == "yes" else ()
        ),
        reach=deciding_reach(diff.changes, firewall),
        managers={
            key: services[key].managers for key in sorted(services.keys() & {c.target.service for c in diff.changes})
        },
        orphans=tuple(sorted(key for key in with_traffic if key not in services and settings.serves(key))),
        pools=tuple(
            PoolUse(name, pool.addresses.size or max(1, allocations.used(pool)), allocations.used(pool))
            for name, pool in allocations.space.pools.items()
        ),
        backends=_backends(exposures),
        events=tuple(sorted(set(events[""]), key=lambda event: event.message)),
        memory=_memory(settings, cluster, allocations, servings, damped, subnets),
        seconds_to_return=damped.seconds_to_return,
        error=Failure("settings", too_old) if too_old else no_usable_pool(allocations.space),
        too_old=too_old,
        surprises=find_surprises(settings, cluster, firewall, servings, diff.changes),
    )


def _memory(
    settings: Settings,
    cluster: Cluster,
    allocations: Allocations,
    servings: dict[str, Serving],
    damped: Damped,
    subnets: tuple[NodeSubnet, ...],
) -> Memory | None:
    if settings.teardown or cluster.memory.forbidden:
        return None
    exposed: dict[FrontendKey, list[ExposedFrontend]] = defaultdict(list)
    for key, serving in servings.items():
        for frontend in serving.exposure.frontends:
            exposed[FrontendKey(key, frontend.name)].append(frontend)
    addresses = allocations.memory.after(allocations.frontends_of, exposed)
    kinds = kinds_in_use(settings, cluster, allocations.firewall)
    is_known = set(kinds) == set(cluster.memory.kinds) and subnets == cluster.memory.node_subnets
    if addresses is None and damped.to_store is None and is_known:
        return None
    return Memory(
        cluster.memory.addresses if addresses is None else addresses,
        kinds,
        node_subnets=subnets,
        flapping=cluster.memory.flapping if damped.to_store is None else damped.to_store,
    )


def _our_part(service: Service, cluster: Cluster, allocations: Allocations) -> Service:
    """A Service that went to another instance's class may bear that one's claim and Ready condition by now."""
    current = service.current
    if current.has_class or not (claim := read_claim(current.claim, current.uid)):
        return service
    ours = (
        *allocations.forwarded_frontends(FrontendKey(service.key)),
        *allocations.memory.of(FrontendKey(service.key)),
    )
    is_ours = any(each in ours or allocations.space.pool_of(each) for each in claim)
    is_anothers = cluster.other_classes.get(service.key) and not is_ours
    return replace(service, current=replace(current, claim="", readiness=None)) if is_anothers else service


def _backends(exposures: Iterable[Exposure]) -> dict[str, tuple[Address, ...]]:
    lists = {
        each.name: each
        for exposure in exposures
        for each in (*exposure.remembered_lists, *(frontend.backends for frontend in exposure.frontends))
        if each.holds == "addresses"
    }
    return {name: tuple(member.network_address for member in lists[name].members) for name in sorted(lists)}


def _why_gone(services: dict[str, Service], servings: dict[str, Serving]) -> Callable[[str], str]:
    def why(key: str) -> str:
        if key not in services:
            return "the Service no longer exists"
        if services[key].deleting:
            return "the Service is being deleted"
        if not services[key].stays and services[key].current.published.has_finalizer:
            return "the Service is no longer ours to publish"
        if not services[key].stays:
            return "the Service is no longer a LoadBalancer of our class"
        if key not in servings:
            return "teardown"
        return "the Service does not need it" if servings[key].exposure.frontends else "the Service cannot be served"

    return why


def _service_plan(
    settings: Settings, service: Service, serving: Serving | None, events: list[Event], unpublished: list[Event]
) -> ServicePlan:
    current = service.current
    if not serving:
        return ServicePlan(current, "leaving", events=tuple(events))
    frontends, publication = serving.exposure.frontends, serving.publication
    published = [address for addresses in publication.addresses.values() for address in addresses]
    finalized = our_finalizers(settings, current)
    is_claimed = current.claim == serving.claim and (
        finalized == {settings.finalizer} or not (finalized or serving.claim)
    )
    if takeover := serving.takeover:
        is_marked = takeover.record.is_marked or not serving.claim
        is_claimed = takeover.record == current.takeover and (takeover.is_held_back or (is_claimed and is_marked))
    return ServicePlan(
        current,
        state=state_of(serving.addresses if current.has_class else published),
        claim=None if is_claimed or not current.has_class else serving.claim,
        addresses=serving.addresses,
        ports=tuple(map(str, dict.fromkeys(port for each in frontends for port in each.node_ports))),
        backends=tuple(dict.fromkeys(each.backends.name for each in frontends)),
        events=tuple(dict.fromkeys((*serving.events, *events))),
        publication=replace(publication, events=(*unpublished, *publication.events)),
        takeover=takeover,
    )


def _unclaimed(service: ServicePlan) -> ServicePlan:
    """A firewall that is too old gets nothing new, so there is nothing to claim or to take over."""
    publication, published = service.publication, service.current.published
    if publication.is_to_claim(published):
        publication = replace(publication, claim=published.claim if published.has_finalizer else "")
    return replace(service, claim=None, takeover=None, publication=publication)


def _failed(cluster: Cluster | None, failure: Failure | None) -> Plan:
    """Nothing is claimed, and the firewall is not changed. The Services are listed so that they can be told."""
    services = sorted(cluster.services, key=lambda service: service.key) if cluster else []
    return Plan(
        services=tuple(ServicePlan(each.current, standing(each.current, not each.stays)) for each in services),
        memory=before_an_outage(cluster) if cluster and failure and failure.kind == "outage" else None,
        failure=failure or Failure("cluster", "The snapshot is incomplete, so nothing can be planned."),
    )
