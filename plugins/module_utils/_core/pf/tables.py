"""What each live table should hold, and when the list behind it is saved."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from hashlib import sha256

from ..ipam.live_lists import members_in_force, saved_members
from ..model.addresses import AddressSet, Network
from ..model.cluster import Cluster
from ..model.events import Event
from ..model.pf import Difference, TableGoal
from ..planning.diff import Change
from ..planning.plan import SYNC, Plan
from ..resources.alias import Alias
from ..resources.firewall import Firewall
from ..resources.port_forward import PortForward
from ..resources.virtual_ip import VirtualIP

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
