"""Carry out what a plan has for pf, around the saves and applies: what takes a node out goes first."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from functools import partial

from ..kinds.endpoint import Row
from ..kinds.port_forward import PortForward
from ..model.errors import ClusterError, PassError
from ..model.notices import Event
from ..model.ownership import Owner
from ..model.pf import PfOutcome, TableGoal
from ..plan.pf import digest, not_loaded, tables_unavailable, unverified
from ..plan.pf_outcome import ready_sweeps
from ..plan.pf_states import SLOW_SEARCH, states_left
from ..plan.plan import Plan
from ..plan.remaining import WriteWarning
from ..plan.report import Written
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
        self._warnings: list[WriteWarning] = []

    def write_around(self, write: Callable[[], Written]) -> Written:
        written = None
        try:
            self._edit_tables([each for each in self._pf.tables if each.needs_edit], is_as_seen=True)
            if self._plan.saves_or_applies:
                self._clear_early()
            written = write()
            if written.live and not written.failure and self._pf.verifies and written.applies:
                self._verify()
            if (written.applies or written.failure) and (written.live or written.answering):
                self._edit_tables([each for each in self._pf.tables if each.is_usable], is_as_seen=False)
            self._clear(written)
        except PassError as error:
            written = written or Written(live=False)
            written = replace(written, failure=written.failure or error.failure)
        self._warn(("", tables_unavailable(why)) for why in sorted(set(self._uneditable.values()))[:1])
        outcome = replace(
            self._outcome,
            edited=tuple(sorted(self._edited)),
            uneditable=tuple(sorted(self._uneditable)),
            cleared=tuple(sorted(self._states.cleared)),
            deleted_states=len(self._states.deleted),
        )
        return replace(written, pf=outcome, warnings=(*written.warnings, *self._warnings))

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
                if self._client.patiently(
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
        return self._client.patiently(partial(self._client.search, ALIASES))

    def _clear_early(self) -> None:
        """A reload takes seconds, and UDP flows to a dead node need not wait. The later sweep reports failures."""
        flows = (each for each in self._pf.sweeps if each.clearing.port.protocol == "udp")
        if sweeps := [each for each in flows if each.after_table in self._edited]:
            with self._client.for_a_share(_FOR_EARLY_STATES), suppress(PassError, RefusedError):
                self._states.clear(sweeps, confirm=False)

    def _clear(self, written: Written) -> None:
        if not (sweeps := ready_sweeps(self._plan, written, tuple(self._uneditable))):
            return
        with self._client.for_a_share(_FOR_STATES):
            try:
                self._states.clear(sweeps)
            except (PassError, RefusedError) as error:
                self._outcome = replace(self._outcome, is_out_of_time=isinstance(error, SlowError))
                left = [each.clearing for each in sweeps if each.clearing.key not in self._states.cleared]
                self._warn(states_left(left, SLOW_SEARCH if isinstance(error, SlowError) else str(error)))

    def _verify(self) -> None:
        try:
            forwards = self._client.patiently(self._read_forwards)
            missing = unloaded_forwards(forwards, read_loaded_rules(self._client))
            tried = {*self._pf.memory.unloaded, *self._pf.retried}
            if any(digest(each) not in tried for each in missing):
                self._client.patiently(partial(self._client.apply, RULES))
                missing = unloaded_forwards(forwards, read_loaded_rules(self._client))
        except ClusterError:
            raise
        except (PassError, RefusedError) as error:
            self._warn([("", unverified(str(error)))])
            return
        error_text = read_load_error(self._client, self._pf.now) if missing else ""
        self._outcome = replace(self._outcome, unloaded=tuple(sorted(map(digest, missing))), load_error=error_text)
        self._warn(not_loaded(missing, error_text))

    def _read_forwards(self) -> list[PortForward]:
        return list(filter(None, (RULES.ours(row, self._owner) for row in self._client.search(RULES))))

    def _warn(self, events: Iterable[tuple[str, Event]]) -> None:
        known = {each.current.key for each in self._plan.services}
        self._warnings += (WriteWarning(event, (key,) if key in known else ()) for key, event in events)
