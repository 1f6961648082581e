"""Add to a plan what concerns pf's tables, states and loaded rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from ..config.settings import Settings
from ..model.cluster import Cluster
from ..model.events import Event
from ..model.pf import PfMemory, PfPlan
from ..planning.diff import Change
from ..planning.plan import Plan, Snapshot
from ..resources.firewall import Firewall
from ..resources.port_forward import PortForward
from .loaded_rules import digest, not_loaded, unverified
from .states import SLOW_SEARCH, StateReview, living_nodes, merged, states_left
from .tables import (
    differences,
    keeping_nested_lists,
    postpone_saves,
    releases_sticky_clients,
    table_goals,
    tables_unavailable,
)


def with_pf(plan: Plan, settings: Settings, snapshot: Snapshot) -> Plan:
    cluster, firewall = snapshot.cluster, snapshot.firewall
    if plan.failure or not cluster or not firewall:
        return plan
    stored = cluster.memory.pf
    if not (
        settings.live_tables or settings.clear_states or settings.verify or firewall.groups or stored != PfMemory()
    ):
        return plan
    has_memory = not (cluster.memory.forbidden or settings.teardown)
    plan = replace(
        plan, pf=PfPlan(cluster.now, firewall.pf.is_old, memory=stored, stored=stored if has_memory else None)
    )
    plan = replace(plan, changes=keeping_nested_lists(plan.changes, firewall))
    planned = _after(plan.changes, firewall)
    if releases_sticky_clients(plan, firewall, planned):
        plan = _reapplying(plan)
    plan = _with_verification(plan, settings, firewall, planned)
    plan = _with_tables(plan, settings, cluster, firewall, planned)
    plan = _with_standing_warnings(plan, settings, firewall)
    return _with_states(plan, settings, cluster, StateReview(settings, cluster, firewall, planned))


def _with_verification(plan: Plan, settings: Settings, firewall: Firewall, planned: Firewall) -> Plan:
    if not settings.verify:
        return _remembering(plan, unloaded=(), load_error="")
    if settings.teardown:
        return plan
    if firewall.pf.unloaded is None:
        return _told(plan, [("", unverified(firewall.pf.rules_error))])
    uuids, memory = set(firewall.pf.unloaded), plan.pf.memory
    lacking = [each for each in planned.of(PortForward) if each.uuid in uuids]
    missing = [each for each in lacking if settings.serves(each.service)]
    # With no memory, each pass would take itself for the first to try.
    tried = set(memory.unloaded) if plan.pf.stored else set(map(digest, missing))
    still = tuple(sorted(tried.intersection(map(digest, lacking))))
    plan = _remembering(plan, unloaded=still, load_error=memory.load_error if still else "")
    retried = tuple(sorted(set(map(digest, missing)) - tried))
    plan = replace(plan, pf=replace(plan.pf, verifies=True, retried=retried))
    return _reapplying(plan) if retried else plan


def _with_tables(plan: Plan, settings: Settings, cluster: Cluster, firewall: Firewall, planned: Firewall) -> Plan:
    goals = table_goals(plan, firewall, planned)
    known = tuple(sorted(differences(goals, cluster, firewall), key=lambda each: each.table))
    if settings.live_tables and firewall.pf.tables_error:
        plan = _told(plan, [("", tables_unavailable(firewall.pf.tables_error))])
    changes = postpone_saves(plan, goals, known, cluster, firewall)
    return _remembering(replace(plan, changes=changes, pf=replace(plan.pf, tables=tuple(goals))), differences=known)


def _with_standing_warnings(plan: Plan, settings: Settings, firewall: Firewall) -> Plan:
    """For the forwards that another apply has not helped. They stand unless the writer applies and looks again."""
    if not plan.pf.verifies:
        return plan
    uuids, tried = set(firewall.pf.unloaded or ()), set(plan.pf.memory.unloaded)
    lacking = (each for each in firewall.of(PortForward) if each.uuid in uuids and digest(each) in tried)
    missing = (each for each in lacking if settings.serves(each.service))
    return _told(plan, not_loaded(missing, plan.pf.memory.load_error))


def _with_states(plan: Plan, settings: Settings, cluster: Cluster, review: StateReview) -> Plan:
    memory = plan.pf.memory
    if not settings.clear_states:
        return _remembering(plan, nodes=PfMemory().nodes, clearings=(), clear_after=0, stopped=())
    if not settings.has_firewall:
        return plan
    new = list(review.new_clearings())
    sweeps = [sweep for each in merged([*memory.clearings, *new]) if (sweep := review.sweep(each))]
    # The others follow from the remembered nodes, until the pass has ended.
    is_only_record = any(each.is_narrowed or each.backends - memory.nodes for each in new)
    left = tuple(each.clearing for each in sweeps)
    plan = _remembering(
        plan, nodes=living_nodes(cluster), clearings=left, clear_after=memory.clear_after if left else 0
    )
    plan = _remembering(plan, stopped=review.stopped)
    if review.new_stops:
        plan = _reapplying(plan)  # If the administrator has not applied it yet, the clients would connect again.
    if cluster.now < memory.clear_after:
        fresh = {each.key for each in new}
        plan = _told(plan, states_left([each for each in left if each.key not in fresh], SLOW_SEARCH))
        sweeps = [each for each in sweeps if each.clearing.key in fresh]
    return replace(plan, pf=replace(plan.pf, sweeps=tuple(sweeps), must_remember=is_only_record))


def _after(changes: Sequence[Change], firewall: Firewall) -> Firewall:
    changed = {change.target.uuid for change in changes}
    written = (change.target for change in changes if change.action != "delete")
    return Firewall(ours=(*(each for each in firewall.ours if each.uuid not in changed), *written))


def _reapplying(plan: Plan) -> Plan:
    return replace(plan, reapply=tuple(sorted({*plan.reapply, PortForward.kind})))


def _remembering(plan: Plan, **fields: Any) -> Plan:
    return replace(plan, pf=replace(plan.pf, memory=replace(plan.pf.memory, **fields)))


def _told(plan: Plan, events: Iterable[tuple[str, Event]]) -> Plan:
    told = defaultdict(list)
    for service, event in events:
        told[service].append(event)
    services = tuple(
        replace(each, events=(*each.events, *own)) if (own := told.pop(each.current.key, None)) else each
        for each in plan.services
    )
    return replace(plan, services=services, events=(*plan.events, *(each for own in told.values() for each in own)))
