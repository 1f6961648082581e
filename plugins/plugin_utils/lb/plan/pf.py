"""What a plan has for pf itself, apart from the saved configuration: its live tables, states and loaded rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from hashlib import sha256
from typing import NamedTuple

from ..allocate.backends import members_in_force, saved_members
from ..kinds.alias import Alias, live_tables
from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, Network
from ..model.cluster import Cluster
from ..model.frontend import AddressList, ServicePlan
from ..model.notices import Notice
from ..model.pf import Holder, PfPlan, PfState, TableGoal, UnsavedTable
from ..model.records import replace
from ..model.state_format import has_room_for_tables, known_digests
from ..settings.table import Settings
from .leftovers import holders, still_loaded
from .pf_states import plan_flows
from .types import SYNC, Applies, Change

# A list that is still changing would be out of date as soon as it is saved, so each change starts the wait anew.
STEADY_SECONDS, LONGEST_SECONDS = 300, 3600


class PfWork(NamedTuple):
    plan: PfPlan
    state: PfState
    changes: tuple[Change, ...]  # without the saves that the edit of a live table stands in for
    applies: Applies
    notices: list[Notice]


def plan_pf(
    settings: Settings,
    cluster: Cluster,
    firewall: Firewall,
    planned: Firewall,
    services: Collection[ServicePlan],
    changes: Sequence[Change],
    applies: Applies,
) -> PfWork:
    stored, notices = cluster.state.pf, list[Notice]()
    if not (settings.live_tables or settings.clear_states or settings.verify or live_tables(firewall)):
        return PfWork(PfPlan(), PfState(), tuple(changes), applies, notices)
    backends = {nodes.name: nodes for one in services for nodes in one.backends.values()}
    verifies = settings.verify and firewall.pf.unloaded is not None
    known = holders(cluster, firewall) if verifies and (changes or applies.pending or firewall.pf.leftovers) else ()
    unloaded, retried, standing = _verify(settings, cluster, firewall, planned, known)
    notices += standing
    flows = plan_flows(settings, cluster, firewall, planned, notices)
    # If the administrator has not applied a stop yet, its clients would connect again.
    if retried or flows.has_new_stops or _releases_sticky_clients(backends, firewall, planned):
        applies = replace(applies, again=applies.again | {PortForward.kind})
    goals = _table_goals(services, backends, firewall, planned)
    unsaved = tuple(sorted(_unsaved_tables(goals, cluster, firewall), key=lambda table: table.table))
    if settings.live_tables and firewall.pf.tables_error and not firewall.does_without("live_tables", settings):
        notices.append(tables_unavailable(firewall.pf.tables_error))
    state = replace(
        flows.state, differences=unsaved, unloaded=unloaded, load_error=stored.load_error if unloaded else ""
    )
    # A postponed save that is not remembered would never become due.
    may_wait = not (cluster.state.forbidden or applies.syncs or applies.has_backup)  # A backup gets only what is saved.
    if unsaved and may_wait and has_room_for_tables(replace(cluster.state, pf=state, site=firewall.site)):
        changes = _without_postponed_saves(changes, applies, goals, unsaved, cluster, firewall)
    return PfWork(
        PfPlan(
            now=cluster.now,
            is_old=firewall.pf.is_old,
            tables=goals,
            flow_filters=flows.filters,
            verifies=verifies,
            is_blind="verify" in firewall.denied,
            holders=known,
            standing=tuple(notice for notice in standing if notice.reason != "VerifyUnavailable"),
            retried=retried,
            must_remember=flows.must_remember,
        ),
        state,
        tuple(changes),
        applies,
        notices,
    )


def _verify(
    settings: Settings, cluster: Cluster, firewall: Firewall, planned: Firewall, known: Sequence[Holder]
) -> tuple[tuple[str, ...], tuple[str, ...], list[Notice]]:
    """Digests of the forwards that pf lacks or keeps: those that an apply has not helped, and those that get one."""
    stored, leftovers = cluster.state.pf, firewall.pf.leftovers
    if not settings.verify:
        return (), (), []
    if firewall.pf.unloaded is None:
        notices = [] if firewall.does_without("verify", settings) else [unverified(firewall.pf.rules_error)]
        if stored.unloaded and "verify" not in firewall.denied:
            notices += (unchecked_closing(service.key) for service in cluster.services if not service.stays)
        return stored.unloaded, (), notices
    uuids = set(firewall.pf.unloaded)
    lacking = [forward for forward in planned.of(PortForward) if forward.uuid in uuids]
    wrong = {own.digest for own in lacking if settings.serves(own.service)} | {left.digest for left in leftovers}
    # With no state, each pass would take itself for the first to try.
    tried = wrong if cluster.state.forbidden else known_digests(stored.unloaded, wrong)
    standing = (forward for forward in firewall.of(PortForward) if forward.uuid in uuids and forward.digest in tried)
    notices = [
        *not_loaded((forward for forward in standing if settings.serves(forward.service)), stored.load_error),
        *still_loaded((left for left in leftovers if left.digest in tried), known, stored.load_error),
    ]
    return tuple(sorted(tried & wrong)), tuple(sorted(wrong - tried)), notices


def unchecked_closing(service: str) -> Notice:
    return Notice("ForwardStillLoaded", "pf's rules could not be read back, so it may still forward to it.", service)


def not_loaded(forwards: Iterable[PortForward], load_error: str) -> Iterator[Notice]:
    cause = load_error or "Check the firewall's log, and that the rule's interface is enabled."
    for forward in sorted(forwards, key=str):
        what = f"The rule for {forward.port} on {forward.destination} is saved and applied"
        yield Notice("ForwardNotLoaded", f"{what}, but pf has not loaded it. {cause}", forward.service)


def unverified(why: str) -> Notice:
    return Notice("VerifyUnavailable", f"It is not known whether pf has loaded the forwards. {why}")


def tables_unavailable(why: str) -> Notice:
    return Notice("LiveTablesUnavailable", f"Backends are saved, at the cost of a revision and a reload each. {why}")


def _table_goals(
    services: Iterable[ServicePlan], backends: Mapping[str, AddressList], firewall: Firewall, planned: Firewall
) -> tuple[TableGoal, ...]:
    """For each list of backends that is a live table afterwards."""
    users: dict[str, list[str]] = defaultdict(list)
    for service in sorted(services, key=lambda service: service.key):
        for name in service.backends:
            users[name].append(service.key)
    goals = []
    for name in sorted(backends):
        if (group := planned.find(Alias, name)) and group.nests:
            wanted, saved = _addresses(backends[name].members), _addresses(saved_members(firewall, name))
            seen = firewall.tables.get(name)
            if firewall.too_old and seen is not None:  # A table may only lose nodes there, and never its last.
                wanted = tuple(address for address in wanted if address in seen) or seen
            is_usable = seen is not None or not firewall.pf.tables_error
            goals.append(TableGoal(name, group.nests, wanted, saved, seen, tuple(users[name]), is_usable))
    return tuple(goals)


def _unsaved_tables(goals: Sequence[TableGoal], cluster: Cluster, firewall: Firewall) -> Iterator[UnsavedTable]:
    stored, now = cluster.state.pf, cluster.now
    for goal in goals:
        known = stored.difference_of(goal.name)
        if goal.seen is None:
            yield from filter(None, [known])
        elif set(goal.backends) != set(goal.saved):
            digest = sha256(" ".join(goal.backends).encode()).hexdigest()[:8]
            if not known:
                yield UnsavedTable(goal.name, now, now, digest)
            else:
                is_same = known.backends == digest or not known.changed
                yield known if is_same else replace(known, changed=now, backends=digest)
    others = {group.name for group in live_tables(firewall)} - {goal.name for goal in goals}
    yield from (known for known in stored.differences if known.table in others)


def seconds_to_save(unsaved: UnsavedTable, now: int) -> int:
    if now < unsaved.changed:  # The clock was set back.
        return 0
    return min(unsaved.changed + STEADY_SECONDS, unsaved.since + LONGEST_SECONDS) - now


def _without_postponed_saves(
    changes: Sequence[Change],
    applies: Applies,
    goals: Sequence[TableGoal],
    unsaved: Sequence[UnsavedTable],
    cluster: Cluster,
    firewall: Firewall,
) -> tuple[Change, ...]:
    """If anything in this pass resets the tables to their saved lists, no save can wait."""
    nodes, waiting = (
        cluster.node_addresses,
        {table.table for table in unsaved if seconds_to_save(table, cluster.now) > 0},
    )
    lists = {
        goal.saved_in
        for goal in goals
        if goal.seen is not None and goal.name in waiting
        if not AddressSet.parse(set(goal.saved) - set(goal.backends)) - nodes
    }

    def can_wait(change: Change) -> bool:
        new = change.target
        if change.action != "update" or not isinstance(new, Alias) or new.name not in lists:
            return False
        return firewall.find(Alias, new.name) == replace(new, members=saved_members(firewall, new.name))

    rest = tuple(change for change in changes if not can_wait(change))
    due = {*(change.target.kind for change in rest), *applies.pending, *applies.again} - {SYNC, VirtualIP.kind}
    return tuple(changes) if Alias.kind in due or (due and firewall.pf.is_old) else rest


def _releases_sticky_clients(backends: Mapping[str, AddressList], firewall: Firewall, planned: Firewall) -> bool:
    """Whether a live table loses a node that pf would go on giving its sticky clients until the next reload."""
    for name in {forward.backends for forward in firewall.of(PortForward) if forward.sticky} & backends.keys():
        is_live = any(alias and alias.nests for alias in (firewall.find(Alias, name), planned.find(Alias, name)))
        if is_live and AddressSet.of(members_in_force(firewall, name)) - AddressSet.of(backends[name].members):
            return True
    return False


def _addresses(members: Iterable[Network]) -> tuple[str, ...]:
    return tuple(str(member.network_address) for member in members)
