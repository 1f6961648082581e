"""Carry out a plan's changes, in the order that keeps the firewall consistent if it stops anywhere."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence

from .._core.failures import PassError
from .._core.model.ownership import Owner
from .._core.planning.amendment import amend
from .._core.planning.diff import Change
from .._core.planning.plan import Plan
from .._core.planning.status import Refusal, Written
from .._core.resources.resource import Resource
from .client import Client
from .endpoints import TABLES
from .store import Progress, Store, Stored


def rehearse(plan: Plan, unclaimed: Collection[str]) -> Written:
    """What `Writer.write` returns if the firewall takes everything."""
    changes = amend(plan.changes, {}, unclaimed=unclaimed).changes
    changed = {change.target.kind for change in changes}
    return Written(
        tuple(changes), applies=tuple(each.kind for each in plan.kinds if plan.unapplied or each.kind in changed)
    )


class Writer:
    def __init__(self, client: Client, owner: Owner, plan: Plan, unclaimed: Collection[str]) -> None:
        self._client, self._plan, self._unclaimed = client, plan, unclaimed
        self._progress = Progress(unapplied={each.kind for each in plan.kinds if plan.unapplied})
        self._stores = [Store(client, TABLES[each.kind], owner, self._progress) for each in plan.kinds]

    def write(self, ha_sync: bool) -> Written:
        live, failure, progress = False, None, self._progress
        try:
            # Every step starts from a fresh read, so the whole can be repeated after a lost answer.
            self._client.patiently(self._write)
            live = True
            if ha_sync and progress.applied:
                self._client.patiently(self._client.sync_backup)
        except PassError as error:
            failure = error.failure
        closed = [change for change in progress.closings if change not in progress.refusals]
        return Written(
            done=(*self._remaining(), *closed) if live else (),
            refused=tuple(Refusal(change, why) for change, why in progress.refusals.items()),
            saves=progress.saves,
            applies=tuple(store.kind.kind for store in self._stores if store.kind.kind in progress.applied),
            live=live,
            failure=failure,
        )

    def _write(self) -> None:
        for store in reversed(self._stores):
            actions = ("delete", "replace") if store.kind.carries_traffic else ("replace",)
            if self._step(store, store.delete, *actions) and store.table.notes_deletions:
                store.apply()  # or the note would take down what is saved in its place
        for store in self._stores:
            self._step(store, store.save, "create", "update", "replace")
        self._close_what_is_exposed()
        for store in reversed(self._stores):
            if not store.kind.carries_traffic:
                self._step(store, store.delete, "delete")
        for store in self._stores:
            if self._plan.unapplied and store.table.notes_deletions:
                # What was deleted and made again with no apply between comes up only at the second.
                self._client.apply(store.table)
            store.apply()

    def _step(self, store: Store, write: Callable[[Sequence[Change], Stored], None], *actions: str) -> bool:
        """Write the changes of one kind that have these actions. Return whether there were any."""

        def selected(changes: list[Change]) -> list[Change]:
            return [change for change in changes if type(change.target) is store.kind and change.action in actions]

        if not (changes := selected(self._remaining())):
            return False
        stored = store.read()
        self._progress.refusals |= store.trespasses(changes, stored)
        # What is about to be deleted is in nobody's way.
        write(selected(self._remaining(stored.ours.values() if write == store.save else ())), stored)
        return True

    def _remaining(self, stored: Collection[Resource] = ()) -> list[Change]:
        amendment = amend(self._plan.changes, self._progress.refusals, stored, self._unclaimed)
        self._progress.refusals = amendment.refusals
        return amendment.changes

    def _close_what_is_exposed(self) -> None:
        if len(self._remaining()) == len(self._plan.changes):
            return
        for store in self._stores:
            if store.kind.carries_traffic:
                stored = store.read()
                closings = amend(
                    self._plan.changes, self._progress.refusals, stored.ours.values(), self._unclaimed
                ).closings
                self._progress.closings += closings
                store.delete(closings, stored)
