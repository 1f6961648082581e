"""Write one kind of the phase "extras". If its service does not come back after the apply, undo what was saved."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..kinds.firewall import Resource
from ..model.errors import PassError
from ..model.notices import Notice
from ..outside import outside
from ..plan.types import Change
from .client import Client
from .store import Store, Stored

_START_PAUSES = (0.5, 1, 2, 4, 8)  # the seconds between looks at a service that an apply has restarted


class Extra:
    def __init__(self, client: Client, store: Store) -> None:
        self._client, self.store = client, store
        self.done: list[Change] = []
        self.reverted: list[Change] = []
        self.has_ended = False
        self._changes: Sequence[Change] = ()
        self._before: Stored | None = None

    def write(self, changes: Sequence[Change]) -> None:
        self._changes = changes
        try:
            if changes or self.store.had_pending_apply:
                self._write(changes)
        finally:
            self.has_ended = True

    def warn(self, error: PassError) -> None:
        """Each change that is not done counts as refused, so that its Service is told."""
        for change in self._changes:
            if change not in self.done:
                self.store.refusals.setdefault(change, str(error))
        if not self._changes:
            self.store.notices.append(Notice(self.store.kind.refusal_reason, str(error)))

    def _write(self, changes: Sequence[Change]) -> None:
        deletions = [change for change in changes if change.action == "delete"]
        saves = [change for change in changes if change.action != "delete"]
        why_down = self._why_down()
        if why_down and deletions and saves:
            # What is to go may be why the service is down, as a wildcard over a new name is.
            self._write(deletions)
            deletions, why_down = [], self._stays_down()
        if why_down:
            self.store.refusals |= dict.fromkeys(saves, why_down)
        self._before = None
        try:
            self._client.with_retries(lambda: self._save(deletions, saves))
        finally:
            self._apply(saves, was_running=not why_down)
        undone = {*self.store.refusals, *self.reverted}
        self.done += (change for change in (*deletions, *saves) if change not in undone)

    def _save(self, deletions: Sequence[Change], saves: Sequence[Change]) -> None:
        store, stored = self.store, self.store.read_for([*deletions, *saves])
        self._before = self._before or stored
        store.delete(deletions, stored)
        store.save(saves, store.latest or stored)

    def _apply(self, saves: Sequence[Change], was_running: bool) -> None:
        store, before = self.store, self._before
        if not store.needs_apply or not before:
            return
        if not store.had_pending_apply and self._effect(before) == self._effect(self._client.with_retries(store.read)):
            store.needs_apply = False
            return
        try:
            self._client.with_retries(store.apply)
        finally:
            # An apply that fails may have stopped the service, too.
            if (was_running or store.had_pending_apply) and (why := self._stays_down()):
                self._revert([change for change in saves if change not in store.refusals], before, why)

    def _effect(self, stored: Stored) -> Counter[Resource]:
        """A new mark is not worth the restart of a service."""
        return Counter(own.without_mark() if self.store.api.restarts else own for own in stored.ours.values())

    def _revert(self, saved: Sequence[Change], before: Stored, why: str) -> None:
        """What was deleted stays so: that cannot be the cause, and its Service may be gone."""
        if saved:
            self.reverted += saved
            self._client.with_retries(lambda: self._restore(before))
            self._client.with_retries(self.store.apply)
            why = self._stays_down()
        self.store.needs_apply = False
        if why:
            self.store.notices.append(Notice(self.store.kind.refusal_reason, f"After our apply, {why}"))

    def _restore(self, before: Stored) -> None:
        store, stored = self.store, self.store.read()
        added = [own for uuid, own in stored.ours.items() if uuid not in before.ours]
        store.delete([Change("delete", own, "") for own in added], stored)
        # An object that someone had altered cannot be written as it was, so it is deleted.
        edited = [old for uuid, old in before.ours.items() if stored.ours.get(uuid, old) != old]
        store.delete([Change("delete", old, "") for old in edited if old.altered], store.read())
        store.save([Change("update", old, "") for old in edited if not old.altered], store.read())

    def _stays_down(self) -> str:
        for pause in _START_PAUSES:
            if not self._why_down():
                return ""
            outside.clock.sleep(pause)
        return self._why_down()

    def _why_down(self) -> str:
        return self._client.with_retries(lambda: self.store.kind.why_down(self._client.call))
