"""The plan: one pure function from what was read to what a pass will do. Every command calls it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial
from itertools import chain

from ..allocate.allocator import allocate
from ..allocate.asks import Asks
from ..allocate.backends import AddressLists
from ..allocate.memory import before_an_outage
from ..allocate.placement import homes_of
from ..allocate.publishing import FrontendNames, PublishedRequests
from ..allocate.requests import read_requests
from ..allocate.space import AddressSpace
from ..kinds.alias import Alias
from ..kinds.firewall import Context, Firewall, Resource
from ..kinds.guard import Guard
from ..kinds.port_forward import PortForward, logged_for_a_former_pool
from ..kinds.registry import KINDS, kinds_in_order, switched_on
from ..kinds.source_nat import SourceNat
from ..model.cluster import Cluster, on_site
from ..model.errors import Failure, PassError, SiteNeededError
from ..model.frontend import ServicePlan
from ..model.notices import by_service
from ..model.ownership import Owner
from ..model.records import replace
from ..model.state import Backup
from ..settings.table import Settings
from .backup import known_backup, once_synced, syncs, without_failover
from .diff import after_changes, compare, desire, without_reverted
from .exposure import deciding_reach
from .frontends import plan_services
from .host_names import share_out_host_names
from .nodes import damp, node_notices
from .order import closing_before_widening
from .pf import plan_pf
from .reach import Reaches
from .remaining import kinds_to_reapply
from .scope import readable, refuse_other_owners
from .surprises import find_surprises
from .types import SYNC, Applies, Change, Plan, PoolUse, Snapshot
from .warnings import (
    missing_privileges,
    no_usable_pool,
    runner_notices,
    stopped_forwards,
    unreadable_kinds,
    unserved_external_ips,
)


def plan_pass(snapshot: Snapshot) -> Plan:
    """A teardown is the pass in which every Service leaves. Raise SiteNeededError if the snapshot will not do."""
    settings, cluster, firewall = snapshot.settings, snapshot.cluster, snapshot.firewall
    if cluster and cluster.state.pause and settings.teardown:
        return Plan(failure=Failure("cluster", f"Nothing was removed. {cluster.state.pause}"))
    if not cluster or not firewall:
        return _failed(cluster, snapshot.failure or Failure("cluster", "The snapshot is incomplete."))
    owner = settings.owner(cluster.id)
    try:
        if settings.has_cluster:
            refuse_other_owners(settings, owner, cluster, firewall)
        return _plan(readable(settings, cluster), owner, cluster, firewall)
    except PassError as error:
        return _failed(cluster, error.failure)


def _plan(settings: Settings, owner: Owner, cluster: Cluster, firewall: Firewall) -> Plan:
    damped = damp(replace(cluster, nodes=on_site(cluster.nodes, firewall.site)), firewall)
    backup = known_backup(cluster.state.backup, firewall)
    cluster = replace(cluster, nodes=damped.nodes)
    space, lists = AddressSpace(settings.pools, firewall, cluster), AddressLists(settings, owner, cluster, firewall)
    site = replace(firewall.site, homes=homes_of(settings.pools, space.pools))
    settings = replace(settings, pools=tuple(space.pools.values()))
    asks = Asks(space, cluster, firewall)
    names = FrontendNames(space, cluster.services, asks)
    cluster, firewall = names.in_memory(cluster), names.in_firewall(firewall)
    unlogged = frozenset(logged_for_a_former_pool(settings, firewall, cluster.state.unlogged))
    context = Context(settings, owner, firewall, unlogged)
    published, unpublished = PublishedRequests(settings, cluster, firewall, lists, names).read()
    requests = read_requests(settings, cluster, firewall, lists, asks, published)
    allocations, unmet = allocate(settings, cluster, firewall, space, lists, requests)
    services = plan_services(
        context, cluster, requests, allocations, Reaches(context, cluster, space), unmet, unpublished
    )
    staying = {key: planned for key, planned in services.items() if not planned.is_leaving}
    share_out_host_names(staying, context, cluster, space)

    desired = desire(staying.values(), context)
    changes, left = compare(desired, firewall, settings, partial(_why_gone, services))
    changes, waiting = without_reverted(changes, cluster.reverted)
    changes = closing_before_widening(changes, firewall)
    _require_fresh_site_to_widen(changes, firewall)
    surprises = find_surprises(settings, firewall, services, changes)
    after = after_changes(changes, firewall)
    applies = _applies(settings, cluster, firewall, changes, backup)
    pf = plan_pf(settings, cluster, firewall, after, staying.values(), changes, applies)
    is_behind = applies.has_backup and (not backup.is_synced or (changes and not applies.syncs))
    notices = by_service(
        notice if notice.service in services else notice.about("")
        for notice in chain(
            left,
            waiting,
            stopped_forwards(firewall, desired, staying),
            unserved_external_ips(cluster, staying),
            unreadable_kinds(settings, firewall, staying.values()),
            runner_notices(settings, cluster, space),
            node_notices(cluster, lists.excluded_in_use),
            without_failover(staying.values(), context, backup) if is_behind and not cluster.state.forbidden else (),
            pf.notices,
        )
    )
    for key, planned in services.items():
        planned.notices += notices.get(key, ())
    used = allocations.used()
    forwarded = {own.service for own in firewall.ours if own.carries_traffic and not own.disabled}
    return Plan(
        owner=owner,
        services=tuple(services[key] for key in sorted(services)),
        changes=pf.changes,
        applies=pf.applies,
        pf=pf.plan,
        notices=tuple(sorted(set(notices[""]), key=lambda notice: notice.message)),
        stored_state=None if settings.teardown or cluster.state.forbidden else cluster.state,
        state=replace(
            cluster.state,
            addresses=allocations.memory.after(allocations.destinations_of, staying.values()),
            kinds=_kinds_in_use(settings, cluster, firewall),
            unlogged=unlogged,
            flapping=damped.flapping,
            site=site,
            backup=backup if applies.has_backup else Backup(),
            pf=pf.state,
        ),
        synced_backup=once_synced(after, staying.values()) if applies.has_backup else Backup(),
        reach=deciding_reach(changes, firewall),
        orphans=tuple(sorted(key for key in forwarded - services.keys() if settings.serves(key))),
        pools=tuple(
            PoolUse(name, (pool.addresses - pool.outdated).size or max(1, used[name]), used[name])
            for name, pool in space.pools.items()
        ),
        surprises=surprises,
        seconds_to_return=damped.seconds_to_return,
        pause=cluster.state.pause,
        too_old=firewall.too_old,
        error=Failure("settings", firewall.too_old)
        if firewall.too_old
        else no_usable_pool(space) or missing_privileges(settings, firewall),
    )


def _require_fresh_site_to_widen(changes: Sequence[Change], firewall: Firewall) -> None:
    """A pool may have gone out of use, or an interface outside, since the site was stored."""
    saved = (change.target for change in changes if change.action != "delete")
    if not firewall.is_site_fresh and any(_may_widen(new, firewall) for new in saved):
        raise SiteNeededError


def _may_widen(new: Resource, firewall: Firewall) -> bool:
    if isinstance(new, PortForward):
        old = firewall.find(PortForward, new.identity)
        return not old or old.sources != new.sources or not set(new.interfaces) <= set(old.interfaces)
    if isinstance(new, Alias) and new.holds == "networks":
        stored = firewall.find(Alias, new.name)
        return not stored or not replace(new, altered=False).admits_no_more_than(stored)
    return isinstance(new, SourceNat)  # The outbound mode may be hiding it.


def _applies(
    settings: Settings, cluster: Cluster, firewall: Firewall, changes: Sequence[Change], backup: Backup
) -> Applies:
    has_history = firewall.ours or any(not service.stays for service in cluster.services)
    pending: set[str] = set()
    if cluster.unapplied == "yes" or (cluster.unapplied == "unknown" and has_history):
        # The apply of a kind that is in use and could not be read is postponed, and so stays pending.
        unread = () if settings.teardown else firewall.unreadable_kinds.keys() & cluster.state.kinds
        pending = {SYNC, *unread, *(kind.kind for kind in kinds_in_order(firewall.optional_kinds))}
    pending -= set(cluster.applied)
    if Guard.kind in pending and not firewall.of(Guard):  # Both have one apply.
        pending = pending - {Guard.kind} | {PortForward.kind}
    has_backup, is_syncing = bool(settings.ha_sync and firewall.carp), syncs(settings, firewall)
    is_behind = (firewall.ours or backup.has_ours) and not (backup.is_synced or cluster.state.forbidden)
    if has_backup and is_syncing and is_behind:
        pending.add(SYNC)
    deleted = {change.target.uuid for change in changes if change.action == "delete"}
    in_use = {*switched_on(settings), *(own.kind for own in firewall.ours if own.uuid not in deleted)}
    return Applies(
        firewall.optional_kinds,
        frozenset(pending),
        kinds_to_reapply(changes, firewall, KINDS.keys() - cluster.applied if cluster.unapplied == "yes" else ()),
        tuple(kind for kind in firewall.optional_kinds if kind not in in_use),
        is_syncing,
        has_backup,
    )


def _kinds_in_use(settings: Settings, cluster: Cluster, firewall: Firewall) -> tuple[str, ...]:
    """The optional kinds of which the firewall may hold some. One is forgotten only after the write that empties it."""
    made = {*switched_on(settings), *(own.kind for own in firewall.ours)}.intersection(firewall.optional_kinds)
    return tuple(sorted(made.union(cluster.state.kinds)))


def _why_gone(services: Mapping[str, ServicePlan], key: str) -> str:
    if not (planned := services.get(key)):
        return "the Service no longer exists"
    if planned.service.deleting:
        return "the Service is being deleted"
    if not planned.service.stays and planned.current.published.has_finalizer:
        return "the Service is no longer ours to publish"
    if not planned.service.stays:
        return "the Service is no longer a LoadBalancer of our class"
    if planned.is_leaving:
        return "teardown"
    return "the Service does not need it" if planned.frontends else "the Service cannot be served"


def _failed(cluster: Cluster | None, failure: Failure) -> Plan:
    """Nothing is claimed, and the firewall is not changed. The Services are listed so that they can be told."""
    if not cluster:
        return Plan(failure=failure)
    services = sorted(cluster.services, key=lambda service: service.key)
    return Plan(
        services=tuple(ServicePlan(service, is_leaving=not service.stays) for service in services),
        stored_state=None if cluster.state.forbidden else cluster.state,
        state=before_an_outage(cluster) if failure.kind == "outage" else cluster.state,
        pause=cluster.state.pause,
        failure=failure,
    )
