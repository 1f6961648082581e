"""Carry out what a plan has for pf, around the saves and applies: what takes a node out goes first."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from ..kinds.endpoint import Row
from ..kinds.port_forward import PortForward
from ..model.errors import ClusterError, PassError
from ..model.notices import Notice
from ..model.ownership import Owner
from ..model.pf import PfOutcome, TableGoal
from ..model.records import replace
from ..plan.pf import not_loaded, tables_unavailable, unverified
from ..plan.pf_outcome import ready_flow_filters
from ..plan.pf_states import SLOW_SEARCH, states_left
from ..plan.types import Outcome, Plan
from .client import Client, RefusedError, SlowError
from .endpoints import ALIASES, RULES
from .pf import AT_ONCE, States, edit_table, read_load_error, read_loaded_rules, unloaded_forwards

# Shares of the lock's duration. The next pass may have a node to take out, and waits for this one.
_FOR_TABLES, _FOR_STATES, _FOR_EARLY_STATES = 1 / 2, 1 / 4, 1 / 30


class PfWriter:
    def __init__(self, client: Client, owner: Owner, plan: Plan) -> None:
        self._client, self._owner, self._plan, self._pf = client, owner, plan, plan.pf
        self._states = States(client)
        self._edited: set[str] = set()
        self._uneditable: dict[str, str] = {}
        self._outcome = PfOutcome()
        self._notices: list[Notice] = []

    def write_around(self, write: Callable[[], Outcome]) -> Outcome:
        outcome = None
        try:
            self._edit_tables([each for each in self._pf.tables if each.needs_edit], is_as_seen=True)
            if self._plan.saves_or_applies:
                self._clear_early()
            outcome = write()
            if outcome.live and not outcome.failure and self._pf.verifies and outcome.applies:
                self._verify()
            if (outcome.applies or outcome.failure) and (outcome.live or outcome.answering):
                self._edit_tables([each for each in self._pf.tables if each.is_usable], is_as_seen=False)
            self._clear(outcome)
        except PassError as error:
            outcome = outcome or Outcome(live=False)
            outcome = replace(outcome, failure=outcome.failure or error.failure)
        self._notices += map(tables_unavailable, sorted(set(self._uneditable.values()))[:1])
        in_pf = replace(
            self._outcome,
            edited=tuple(sorted(self._edited)),
            uneditable=tuple(sorted(self._uneditable)),
            cleared=tuple(sorted(self._states.cleared)),
            deleted_states=len(self._states.deleted),
        )
        return replace(outcome, pf=in_pf, notices=(*outcome.notices, *self._notices))

    def _edit_tables(self, goals: Sequence[TableGoal], is_as_seen: bool) -> None:
        if not goals:
            return
        # Whatever the plan says, edit only what is a group of ours now. Any other type of alias would be saved.
        stored = filter(None, (ALIASES.ours(row, self._owner) for row in self._search_aliases()))
        groups = {each.name for each in stored if each.nests}
        failures: dict[str, str] = {}

        def edit(goal: TableGoal) -> None:
            seen = [goal.seen] if is_as_seen else []  # A second try looks afresh.
            try:
                if self._client.with_retries(
                    lambda: edit_table(self._client, goal, seen.pop() if seen else None, may_add=not self._plan.too_old)
                ):
                    self._edited.add(goal.name)
                self._uneditable.pop(goal.name, None)
            except PassError as error:
                failures[goal.name] = str(error)

        with self._client.for_a_share(_FOR_TABLES), ThreadPoolExecutor(AT_ONCE) as pool:
            list(pool.map(edit, [each for each in goals if each.name in groups]))
        if failures:
            self._search_aliases()  # If this fails too, the firewall is away, and its tables are not to blame.
            self._uneditable |= failures

    def _search_aliases(self) -> list[Row]:
        return self._client.with_retries(partial(self._client.search, ALIASES))

    def _clear_early(self) -> None:
        """A reload takes seconds, and UDP flows to a dead node need not wait. The later sweep reports failures."""
        flows = (each for each in self._pf.flow_filters if each.stale.port.protocol == "udp")
        if flow_filters := [each for each in flows if each.after_table in self._edited]:
            with self._client.for_a_share(_FOR_EARLY_STATES), suppress(PassError, RefusedError):
                self._states.clear(flow_filters, confirm=False)

    def _clear(self, outcome: Outcome) -> None:
        if not (flow_filters := ready_flow_filters(self._plan, outcome, tuple(self._uneditable))):
            return
        with self._client.for_a_share(_FOR_STATES):
            try:
                self._states.clear(flow_filters)
            except (PassError, RefusedError) as error:
                self._outcome = replace(self._outcome, is_out_of_time=isinstance(error, SlowError))
                left = [each.stale for each in flow_filters if each.stale.key not in self._states.cleared]
                self._notices.extend(states_left(left, SLOW_SEARCH if isinstance(error, SlowError) else str(error)))

    def _verify(self) -> None:
        try:
            forwards = self._client.with_retries(self._read_forwards)
            missing = unloaded_forwards(forwards, read_loaded_rules(self._client))
            tried = {*self._plan.state.pf.unloaded, *self._pf.retried}
            if any(each.digest not in tried for each in missing):
                self._client.with_retries(partial(self._client.apply, RULES))
                missing = unloaded_forwards(forwards, read_loaded_rules(self._client))
        except ClusterError:
            raise
        except (PassError, RefusedError) as error:
            self._notices.append(unverified(str(error)))
            return
        error_text = read_load_error(self._client, self._pf.now) if missing else ""
        self._outcome = replace(
            self._outcome, unloaded=tuple(sorted(forward.digest for forward in missing)), load_error=error_text
        )
        self._notices.extend(not_loaded(missing, error_text))

    def _read_forwards(self) -> list[PortForward]:
        return list(filter(None, (RULES.ours(row, self._owner) for row in self._client.search(RULES))))
