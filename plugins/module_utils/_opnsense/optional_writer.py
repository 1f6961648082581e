"""Write one optional kind, once the forwards are live. Whatever goes wrong here is a Warning, and fails no pass."""

from __future__ import annotations

import time
from collections.abc import Sequence

from .._core.failures import OutageError, SetupError
from .._core.model.events import Event
from .._core.planning.diff import Change
from .client import Client
from .store import Progress, Store, Stored


class OptionalWriter:
    def __init__(self, client: Client, store: Store, progress: Progress) -> None:
        self._client, self._store, self._table, self._progress = client, store, store.table, progress
        self._before: Stored | None = None

    def write(self, changes: Sequence[Change]) -> None:
        if not changes and not self._store.was_owed:
            return
        store, progress = self._store, self._progress
        try:
            why_down = self._why_down()
            if why_down and {"delete"} < {each.action for each in changes}:
                why_down = self._delete_first(changes)
                changes = [each for each in changes if each.action != "delete"]
            if why_down:
                progress.refusals |= {each: why_down for each in changes if each.action != "delete"}
            try:
                self._client.patiently(lambda: self._save(changes))
            finally:
                self._apply(changes, was_running=not why_down)
        except (OutageError, SetupError) as error:
            progress.refusals |= {each: str(error) for each in changes if each not in progress.refusals}
            if not changes:
                progress.warnings.append(Event(store.kind.refusal_reason, str(error)))
        undone = {*progress.refusals, *progress.reverted}
        progress.optional_done += (each for each in changes if each not in undone)

    def _delete_first(self, changes: Sequence[Change]) -> str:
        """What is to go may be why the service is down, as a wildcard over a new name is. Say if it stays down."""
        self.write([each for each in changes if each.action == "delete"])
        self._before = None
        return self._stays_down()

    def _save(self, changes: Sequence[Change]) -> None:
        store, stored = self._store, self._store.read()
        self._before = self._before or stored
        self._progress.refusals |= store.trespasses(changes, stored)
        store.delete([each for each in changes if each.action == "delete"], stored)
        store.save([each for each in changes if each.action != "delete"], store.latest or stored)

    def _apply(self, changes: Sequence[Change], was_running: bool) -> None:
        store = self._store
        if store.name not in self._progress.unapplied or not self._before:
            return
        if not store.was_owed and self._in_effect(self._before) == self._in_effect(self._client.patiently(store.read)):
            self._progress.unapplied.remove(store.name)
            return
        try:
            self._client.patiently(store.apply)
        finally:
            # An apply that fails may have stopped the service, too.
            if (was_running or store.was_owed) and (why := self._stays_down()):
                self._revert(changes, self._before, why)

    def _in_effect(self, stored: Stored) -> list[str]:
        return sorted(map(self._table.effect, stored.ours.values()))

    def _revert(self, changes: Sequence[Change], before: Stored, why: str) -> None:
        """Undo what was saved. What was deleted stays so: that cannot be the cause, and its Service may be gone."""
        if saved := [each for each in changes if each.action != "delete" and each not in self._progress.refusals]:
            self._progress.reverted += saved
            self._client.patiently(lambda: self._restore(before))
            self._client.patiently(self._store.apply)
            why = self._stays_down()
        self._progress.unapplied.discard(self._store.name)
        if why:
            self._progress.warnings.append(Event(self._store.kind.refusal_reason, f"After our apply, {why}"))

    def _restore(self, before: Stored) -> None:
        store, stored = self._store, self._store.read()
        added = [each for uuid, each in stored.ours.items() if uuid not in before.ours]
        store.delete([Change("delete", each, "") for each in added], stored)
        # One that someone had edited cannot be written as it was, and its repair is our change.
        edited = [old for uuid, old in before.ours.items() if stored.ours.get(uuid, old) != old]
        store.delete([Change("delete", each, "") for each in edited if each.altered], store.read())
        store.save([Change("update", each, "") for each in edited if not each.altered], store.read())

    def _stays_down(self) -> str:
        for pause in self._table.start_pauses:
            if not self._why_down():
                return ""
            time.sleep(pause)
        return self._why_down()

    def _why_down(self) -> str:
        return self._client.patiently(lambda: self._table.why_down(self._client.call))
