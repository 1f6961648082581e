"""The phases that work on pf itself: edit live tables, see that the forwards are loaded, and clear stale states.

Only `verify` may reload the filter, and nothing here saves anything.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from functools import cache, partial

from ..kinds.alias import Alias
from ..kinds.endpoint import Row, number, rows_in, text
from ..kinds.firewall import Firewall, R
from ..kinds.guard import Guard
from ..kinds.port_forward import PortForward
from ..model.addresses import Port, parse_address
from ..model.errors import OutageError, PassError
from ..model.notices import Notice
from ..model.ownership import Owner
from ..model.pf import Flow, FlowFilter, PfOutcome, TableGoal
from ..model.records import Address, replace
from ..outside import outside
from ..plan.leftovers import still_loaded
from ..plan.pf import not_loaded, tables_unavailable, unverified
from ..plan.pf_outcome import ready_flow_filters, unchecked_closings
from ..plan.pf_states import SLOW_SEARCH, searches, states_left
from ..plan.types import Outcome, Plan
from .client import Client, SlowError
from .endpoints import DELETE_STATE, LIVE_TABLES, QUERY_STATES
from .loaded import Comparison, compare_loaded
from .pf import AT_ONCE, read_load_error, read_loaded_rules, read_table

# These are shares of the lock's duration. The next pass may have a node to take out, and waits for this one.
_FOR_TABLES, _FOR_STATES, _FOR_EARLY_STATES = 1 / 2, 1 / 4, 1 / 30
_ROUNDS = 2
_ROWS_A_PAGE = 2000
_STATE_ID = re.compile(r"[0-9a-f]+/[0-9a-f]+")


class PfEditor:
    def __init__(self, client: Client, owner: Owner, plan: Plan) -> None:
        self._client, self._owner, self._plan = client, owner, plan
        self._states = States(client)
        self._edited: set[str] = set()
        self._uneditable: dict[str, str] = {}  # why, by table
        self._clearing: Sequence[FlowFilter] = ()
        self._outcome = PfOutcome()
        self._notices: list[Notice] = []

    def added_to(self, outcome: Outcome) -> Outcome:
        unavailable = [tables_unavailable(min(self._uneditable.values()))] if self._uneditable else []
        in_pf = replace(
            self._outcome,
            edited=tuple(sorted(self._edited)),
            uneditable=tuple(sorted(self._uneditable)),
            cleared=tuple(sorted(self._states.cleared)),
            deleted_states=len(self._states.deleted),
        )
        if self._plan.pf.verifies and outcome.applies and in_pf.differences is None:
            in_pf = replace(in_pf, differences=(*self._plan.pf.standing, *unchecked_closings(self._plan)))
        return replace(outcome, pf=in_pf, notices=(*outcome.notices, *self._notices, *unavailable))

    def edit_tables(self) -> None:
        self._edit([goal for goal in self._plan.pf.tables if goal.needs_edit], is_as_seen=True)

    def restore_tables(self) -> None:
        """An apply may have reset the live tables to their saved lists."""
        self._edit([goal for goal in self._plan.pf.tables if goal.is_usable], is_as_seen=False)

    def _edit(self, goals: Sequence[TableGoal], is_as_seen: bool) -> None:
        if not goals:
            return
        # Whatever the plan says, edit only what is a group of ours now. Any other type of alias would be saved.
        groups = {alias.name for alias in self._read(Alias) if alias.nests}
        failures: dict[str, str] = {}

        def edit(goal: TableGoal) -> None:
            seen = [goal.seen] if is_as_seen else []  # A second try looks afresh.
            try:
                if self._client.with_retries(
                    lambda: _edit_table(self._client, goal, seen.pop() if seen else None, not self._plan.too_old)
                ):
                    self._edited.add(goal.name)
                self._uneditable.pop(goal.name, None)
            except PassError as error:
                failures[goal.name] = str(error)

        with self._client.for_a_share(_FOR_TABLES), outside.threads(AT_ONCE) as pool:
            list(pool.map(edit, [goal for goal in goals if goal.name in groups]))
        if failures:
            self._read(Alias)  # If this fails too, the firewall is away, and its tables are not to blame.
            self._uneditable |= failures

    def _read(self, kind: type[R]) -> list[R]:
        rows = self._client.with_retries(partial(self._client.search, kind))
        return [own for row in rows if (own := kind.from_row(row, self._owner))]

    def clear_udp_states(self) -> None:
        """A reload takes seconds, and UDP flows to a dead node need not wait for it."""
        unblocked = (flows for flows in self._plan.pf.flow_filters if flows.after_table in self._edited)
        if flow_filters := [flows for flows in unblocked if flows.stale.port.protocol == "udp"]:
            with self._client.for_a_share(_FOR_EARLY_STATES):
                self._states.clear(flow_filters, confirm=False)

    def clear_states(self, outcome: Outcome) -> None:
        self._clearing = ready_flow_filters(self._plan, outcome, tuple(self._uneditable))
        if self._clearing:
            with self._client.for_a_share(_FOR_STATES):
                # Asking which tables hold a client needs a further privilege, whose lack must hold up no others.
                self._states.clear([flows for flows in self._clearing if not (flows.within or flows.outside)])
                self._states.clear([flows for flows in self._clearing if flows.within or flows.outside])

    def warn_of_states_left(self, error: PassError) -> None:
        self._outcome = replace(self._outcome, is_out_of_time=isinstance(error, SlowError))
        left = [flows.stale for flows in self._clearing if flows.stale.key not in self._states.cleared]
        self._notices += states_left(left, SLOW_SEARCH if isinstance(error, SlowError) else str(error))

    def verify(self) -> None:
        """A forward that pf has not loaded, or has not dropped, gets one more apply."""
        saved = self._client.with_retries(partial(self._client.search, PortForward))

        ours = (kind.from_row(row, self._owner) for kind in (PortForward, Guard) for row in saved)
        firewall = Firewall(tuple(filter(None, ours)), site=self._plan.state.site)

        def look() -> tuple[Comparison, set[str]]:
            found = compare_loaded(read_loaded_rules(self._client), saved, self._owner, firewall)
            return found, {own.digest for own in found.unloaded} | {left.digest for left in found.leftovers}

        found, digests = look()
        if digests.difference(self._plan.state.pf.unloaded, self._plan.pf.retried):
            self._client.with_retries(partial(self._client.apply, PortForward.api))
            found, digests = look()
        error = read_load_error(self._client, self._plan.pf.now) if digests else ""
        notices = (*not_loaded(found.unloaded, error), *still_loaded(found.leftovers, self._plan.pf.holders, error))
        self._outcome = replace(self._outcome, unloaded=tuple(sorted(digests)), load_error=error, differences=notices)
        self._notices += notices

    def warn_of_unverified(self, error: PassError) -> None:
        self._notices.append(unverified(str(error)))


def _edit_table(client: Client, goal: TableGoal, seen: Sequence[str] | None, may_add: bool) -> bool:
    """Bring a table to its goal, and read it back. Return whether anything had to change."""
    wanted, held = set(goal.backends), set(read_table(client, goal.name) if seen is None else seen)
    if not may_add:
        wanted = wanted & held or held
    if held == wanted:
        return False
    for _ in range(_ROUNDS):
        for address in sorted(wanted - held):
            client.call(f"{LIVE_TABLES}/add/{goal.name}", {"address": address})
        # Deletions could empty it if no addition took, or if it has been reset to its saved list meanwhile.
        is_safe = not held - wanted or bool(wanted & held & set(goal.saved))
        if not is_safe:
            held = set(read_table(client, goal.name))
        if held & wanted:
            for address in sorted(held - wanted):
                client.call(f"{LIVE_TABLES}/delete/{goal.name}", {"address": address})
        if (held := set(read_table(client, goal.name))) == wanted:
            return True
    raise OutageError(
        f"The firewall says that it edited the table {goal.name}, which holds something else. Check its log."
    )


class States:
    """Finds our states, and deletes them one by one. `kill_states` is never used: its filter also hits strangers."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self.deleted: set[str] = set()
        self.cleared: set[str] = set()  # the keys of stale flows
        self._tables_with = cache(self._ask_for_tables)

    def clear(self, flow_filters: Sequence[FlowFilter], confirm: bool = True) -> None:
        """Without `confirm`, delete what one look finds, and count nothing as cleared."""
        phrases: dict[str, list[FlowFilter]] = {}
        for (address, port), found in searches(flow_filters).items():
            phrases.setdefault(f"{address} {port or ''}".strip(), []).extend(found)
        searches_left = Counter(flows.stale.key for found in phrases.values() for flows in found)
        for phrase, found in phrases.items():
            self._clear(phrase, {flows.stale.key: flows for flows in found}, confirm)
            searches_left.subtract(flows.stale.key for flows in found)
            self.cleared |= {flows.stale.key for flows in found if confirm and not searches_left[flows.stale.key]}

    def _clear(self, phrase: str, flow_filters: dict[str, FlowFilter], confirm: bool) -> None:
        ranges = [flows for flows in flow_filters.values() if flows.stale.port.last]
        page, callers = 1, set[tuple[str, Address]]()
        while True:
            rows, total = self._client.with_retries(partial(self._search, phrase, page))
            # A UDP flow is stuck until its state goes, so those come first.
            states = sorted(filter(None, map(_flow, rows)), key=lambda state: state.port.protocol != "udp")
            stale = [
                state
                for state in states
                if any(
                    flows and flows.stale.has(state) and flows.ends(state, self._tables_with)
                    for flows in (flow_filters.get(state.key), *ranges)
                )
            ]
            # A client that the forward does not admit gets another untranslated state at once.
            ending = [
                state.id
                for state in stale
                if state.backend != state.address or (state.key, state.source) not in callers
            ]
            callers |= {(state.key, state.source) for state in stale if state.backend == state.address}
            if not self.deleted.isdisjoint(ending):
                raise OutageError("The firewall says that it deleted a state, but still holds it. Check its log.")
            with outside.threads(AT_ONCE) as pool:
                list(pool.map(self._delete, ending))
            if not confirm or (not ending and page * _ROWS_A_PAGE >= total):
                return
            # After deletions, later rows have moved up to this page.
            page += not ending

    def _ask_for_tables(self, client: Address) -> list[str]:
        """The firewall tests one address, so that no alias's members have to be read."""
        path = f"{LIVE_TABLES}/find_references"
        tables = self._client.with_retries(partial(self._client.call, path, {"ip": str(client)})).get("matches")
        if not isinstance(tables, list):
            raise OutageError(f"The firewall's answer to {path} lists no tables. Check its log.")
        return tables

    def _search(self, phrase: str, page: int) -> tuple[list[Row], int]:
        answer = self._client.call(QUERY_STATES, {"current": page, "rowCount": _ROWS_A_PAGE, "searchPhrase": phrase})
        # When its own search fails, the firewall answers with an empty page 0.
        if not isinstance(answer.get("rows"), list) or answer.get("current") != page:
            raise OutageError(f"The firewall's answer to {QUERY_STATES} lists no states. Check its log.")
        return rows_in(answer, "rows"), number(answer, "total")

    def _delete(self, state_id: str) -> None:
        self._client.with_retries(partial(self._client.call, f"{DELETE_STATE}/{state_id}", {}))
        self.deleted.add(state_id)


def _flow(row: Row) -> Flow | None:
    called = "nat" if text(row, "nat_addr") else "dst"
    source, address, backend = (parse_address(text(row, f"{end}_addr")) for end in ("src", called, "dst"))
    if (
        not (source and address and backend)
        or text(row, "direction") != "in"
        or not _STATE_ID.fullmatch(text(row, "id"))
    ):
        return None
    port = Port(number(row, f"{called}_port"), text(row, "proto"))
    return Flow(text(row, "id"), source, address, port, backend, number(row, "dst_port"))
