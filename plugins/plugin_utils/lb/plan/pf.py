"""What follows when pf lacks a forward that is saved: one more apply, and then a Warning.

What each live table should hold, and when the list behind it is saved.

Add to a plan what concerns pf's tables, states and loaded rules.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from hashlib import sha256
from typing import Any

from ..allocate.backends import members_in_force, saved_members
from ..kinds.alias import Alias
from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, Network
from ..model.cluster import Cluster
from ..model.notices import Event
from ..model.pf import Difference, PfMemory, PfPlan, TableGoal
from ..settings.table import Settings
from .diff import Change
from .pf_states import SLOW_SEARCH, StateReview, living_nodes, merged, states_left
from .plan import SYNC, Plan, Snapshot


def digest(forward: PortForward) -> str:
    """It changes with what pf should have, so that an edited forward gets another try."""
    loaded = (forward.interface, forward.frontend, forward.port, forward.sources, forward.backends, forward.node_port)
    return sha256(" ".join(map(str, loaded)).encode()).hexdigest()[:8]


def not_loaded(forwards: Iterable[PortForward], load_error: str) -> Iterator[tuple[str, Event]]:
    """By Service."""
    cause = load_error or "Check the firewall's log, and that the rule's interface is enabled."
    for each in sorted(forwards, key=str):
        message = f"The rule for {each.port} on {each.frontend} is saved and applied, but pf has not loaded it. {cause}"
        yield each.service, Event("ForwardNotLoaded", message)


def unverified(why: str) -> Event:
    return Event("VerifyUnavailable", f"It is not known whether pf has loaded the forwards. {why}")


# A list that is still changing would be out of date as soon as it is saved, so each change starts the wait anew.
STEADY_SECONDS, LONGEST_SECONDS = 300, 3600


def table_goals(plan: Plan, firewall: Firewall, planned: Firewall) -> list[TableGoal]:
    """For each list of this plan's Services that is a live table afterwards."""
    users: dict[str, dict[str, None]] = defaultdict(dict)
    for service in plan.services:
        for name in service.backends:
            users[name][service.current.key] = None
    goals = []
    for name, backends in plan.backends.items():
        if (group := planned.find(Alias, name)) and group.nests:
            saved = _addresses(saved_members(firewall, name))
            seen = firewall.tables.get(name)
            is_usable = seen is not None or not firewall.pf.tables_error
            wanted = tuple(map(str, backends))
            if plan.too_old and seen is not None:
                wanted = tuple(address for address in wanted if address in seen) or seen
            goals.append(TableGoal(name, group.nests, wanted, saved, seen, tuple(users[name]), is_usable))
    return goals


def differences(goals: Sequence[TableGoal], cluster: Cluster, firewall: Firewall) -> Iterator[Difference]:
    memory, now = cluster.memory.pf, cluster.now
    for goal in goals:
        known = memory.difference_of(goal.name)
        if goal.seen is None:
            yield from filter(None, [known])
        elif set(goal.backends) != set(goal.saved):
            digest = sha256(" ".join(goal.backends).encode()).hexdigest()[:8]
            if not known:
                yield Difference(goal.name, now, now, digest)
            else:
                is_same = known.backends == digest or not known.changed
                yield known if is_same else replace(known, changed=now, backends=digest)
    others = {each.name for each in firewall.groups} - {goal.name for goal in goals}
    yield from (each for each in memory.differences if each.table in others)


def seconds_to_save(difference: Difference, now: int) -> int:
    if now < difference.changed:  # The clock was set back.
        return 0
    return min(difference.changed + STEADY_SECONDS, difference.since + LONGEST_SECONDS) - now


def postpone_saves(
    plan: Plan, goals: Sequence[TableGoal], known: Sequence[Difference], cluster: Cluster, firewall: Firewall
) -> tuple[Change, ...]:
    """The changes without those that a table's edit stands in for. If anything resets the tables, all are saved."""
    if cluster.memory.forbidden:
        return plan.changes
    nodes = cluster.node_addresses
    waiting = {each.table for each in known if seconds_to_save(each, cluster.now) > 0}
    lists = {
        goal.saved_in
        for goal in goals
        if goal.seen is not None
        and goal.name in waiting
        and not AddressSet.parse(set(goal.saved) - set(goal.backends)) - nodes
    }

    def can_wait(change: Change) -> bool:
        new = change.target
        if change.action != "update" or not isinstance(new, Alias) or new.name not in lists:
            return False
        return firewall.find(Alias, new.name) == replace(new, members=saved_members(firewall, new.name))

    rest = tuple(change for change in plan.changes if not can_wait(change))
    applies = {*(change.target.kind for change in rest), *plan.owed, *plan.reapply} - {SYNC, VirtualIP.kind}
    return plan.changes if Alias.kind in applies or (applies and firewall.pf.is_old) else rest


def keeping_nested_lists(changes: Sequence[Change], firewall: Firewall) -> tuple[Change, ...]:
    """A group that has to stay, as when someone else's rule names it, keeps its list."""
    changed = {change.target.uuid for change in changes}
    needed = {(Alias.kind, each.nests) for each in firewall.groups if each.uuid not in changed}
    return tuple(each for each in changes if each.action != "delete" or each.target.reference not in needed)


def releases_sticky_clients(plan: Plan, firewall: Firewall, planned: Firewall) -> bool:
    """Whether a live table loses a node that pf would go on giving its sticky clients until the next reload."""
    for name in {each.backends for each in firewall.of(PortForward) if each.sticky} & plan.backends.keys():
        is_live = any(each and each.nests for each in (firewall.find(Alias, name), planned.find(Alias, name)))
        if is_live and AddressSet.of(members_in_force(firewall, name)) - AddressSet.of(plan.backends[name]):
            return True
    return False


def tables_unavailable(why: str) -> Event:
    return Event("LiveTablesUnavailable", f"Backends are saved, at the cost of a revision and a reload each. {why}")


def _addresses(members: Iterable[Network]) -> tuple[str, ...]:
    return tuple(str(each.network_address) for each in members)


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
