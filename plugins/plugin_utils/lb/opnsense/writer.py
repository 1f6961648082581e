"""The phases that change the firewall's saved configuration, and put it in force. apply.py gives their order.

When one endpoint fails while the firewall still answers, its changes count as refused and the rest goes on. The pass
then fails after its work. plan/remaining.py decides what follows from each refusal.
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial
from typing import get_args

from ..kinds.alias import Alias
from ..kinds.firewall import PhaseName, Resource
from ..kinds.port_forward import only_forwards
from ..kinds.virtual_ip import VirtualIP
from ..model.errors import Failure, OutageError, PassError
from ..model.notices import Notice
from ..model.ownership import Owner
from ..outside import outside
from ..plan.diff import by_attempt, reverted_notice
from ..plan.order import needs_tables_first, superseded
from ..plan.remaining import (
    RemainingChanges,
    find_failed_frontends,
    remaining_changes,
    unloaded_notices,
    without_unclaimed,
)
from ..plan.too_old import split_off_refused
from ..plan.types import SYNC, Action, Change, FailedFrontend, Outcome, Plan, Refusal
from .client import Client, NoBackupError
from .extras import Extra
from .store import Store

_SAVES: tuple[Action, ...] = ("create", "update", "replace")


class Writer:
    def __init__(self, client: Client, owner: Owner, plan: Plan, unclaimed: Collection[str]) -> None:
        self._client, self._unclaimed, self._ha_sync = client, unclaimed, plan.applies.syncs
        self._plan, self._refused = split_off_refused(plan)
        stores = [Store(client, kind, owner, kind.kind in plan.applies.pending) for kind in plan.kinds]
        self._support, self._guards, [self._forwards], extras = (
            [store for store in stores if store.kind.phase == phase] for phase in get_args(PhaseName)
        )
        self._vips, self._aliases = (next(own for own in stores if own.kind is kind) for kind in (VirtualIP, Alias))
        self._needed = [*self._support, *self._guards]  # by forwards
        self._stores = [*self._needed, self._forwards, *extras]
        self.extras = [Extra(client, store) for store in extras]
        # No forward waits for an extra, so those changes are kept apart.
        self._changes = [change for change in self._plan.changes if change.target.phase != "extras"]
        self._superseded = superseded(self._changes)
        self._planned_kinds = {*self._plan.applies.again, *(change.target.kind for change in self._plan.changes)}

        self.failure: Failure | None = None
        self.has_stopped = False
        self.has_applied = False  # the phase `apply` has ended, so the firewall answers
        self._has_begun = False
        self._has_saved = False
        self._has_synced = False
        self._in_doubt: set[str] = set()  # kinds of which a failed write may still land
        self._unchecked: set[str] = set()  # kinds of which it is unknown what is in force
        self._failed_applies: set[str] = set()  # another would cost a reload and end the same
        self._postponed: set[Change] = set()  # deletions that wait for `clean_up`
        self._tidied: set[str] = set()  # kinds whose deletions did not have to
        self._closing: list[Change] = []  # deletions that keep a failure from leaving something open
        self._notices: list[Notice] = []

    @property
    def is_live(self) -> bool:
        """Whether the forwards that are saved are applied."""
        return self.has_applied and not self._forwards.needs_apply

    @property
    def applies(self) -> tuple[str, ...]:
        return tuple(store.name for store in self._stores if store.was_applied)

    def stop(self, error: PassError) -> None:
        if not self.has_stopped:
            self.failure, self.has_stopped = error.failure, True

    def delete_forwards(self) -> None:
        """Also delete what cannot be edited in place, which is saved anew afterwards."""
        self._has_begun = True
        self._write(self._forwards, ("delete", "replace"), but=self._superseded)
        for store in reversed(self._needed):
            if self._write(store, ("replace",)) and store.api.notes_deletions:
                self._survive(store.request_apply)  # or the note would take down what is saved in its place

    def save_support(self) -> None:
        for store in self._support:
            self._save(store)

    def fill_tables(self) -> None:
        """Before any rule that names them is saved. The aliases of Services that go share this apply."""
        store = self._aliases
        if not store.needs_apply or not needs_tables_first(self._changes, self._plan.reach, store.had_pending_apply):
            return
        rules = [change for change in self._changes if change.target.api is self._forwards.api]
        staying = {
            change.target.service for change in rules if change.action != "delete" or change.target.phase == "guards"
        }
        if all(staying.isdisjoint(change.services) for change in _selected(store, self._changes, ("delete",))):
            self._delete_if_quick(store)
        self._apply(store)
        if store.had_pending_apply and self.failure and store.needs_apply:
            # A list that no forward has been using may still hold its former members.
            forwards = only_forwards(change.target for change in rules if change.action != "delete")
            unused = {own.restriction for own in forwards} - {
                own.restriction for own in only_forwards(self._plan.reach)
            }
            stale = (own for own in store.in_force() if own.reference in unused)
            store.unloaded |= dict.fromkeys(stale, self.failure.message)

    def put_guards_in_force(self) -> None:
        """Any reload would make a saved forward live, so none is saved while a guard waits for its apply."""
        for store in self._guards:
            self._save(store)
        if any(store.needs_apply for store in self._guards):
            self._apply_all([*self._before_forwards(), *self._guards])
        for store in self._guards:
            if store.needs_apply:
                why = f"each {store.kind.title} must be in force first, and the firewall has not applied them."
                store.doubt_what_was_saved("the firewall has not applied it. Check its log.")
                waiting = _selected(self._forwards, self._changes, _SAVES)
                self._forwards.refusals |= dict.fromkeys(waiting, why)

    def save_forwards(self) -> None:
        self._save(self._forwards)
        if self._superseded:
            self._write(self._forwards, ("delete",), but=set(self._changes) - self._superseded)
        self._close_what_is_exposed()

    def delete_unused(self) -> None:
        """A deletion that is quick shares the apply that is due anyway. Any other waits until the forwards are live."""
        for store in reversed(self._needed):
            # A guard must outlast the forwards, and what it names must outlast the guard.
            waits = store in self._guards or any(change.target.phase == "guards" for change in self._postponed)
            if waits or not store.needs_apply or not self._delete_if_quick(store):
                unused = _selected(store, self._remaining().changes, ("delete",))
                self._postponed.update(unused if store.name not in self._tidied else ())
        self._has_saved = True

    def apply(self) -> None:
        self._apply_all(self._before_forwards())
        if self._unloaded():
            self._close_what_is_exposed()
        self._forwards.needs_apply |= self._forwards.name in self._plan.applies.again
        self._apply(self._forwards)
        if self._vips not in self._before_forwards():
            self._apply_all([self._vips])
        self.has_applied = True

    def _before_forwards(self) -> list[Store]:
        """A new address comes up last: a packet that arrives before its forward leaves a state that bypasses it."""
        brings_up = self._vips.had_pending_apply or _selected(self._vips, self._changes, _SAVES)
        return [store for store in self._support if store is not self._vips or not brings_up]

    def _delete_if_quick(self, store: Store) -> bool:
        unused = _selected(store, self._remaining().changes, ("delete",))
        if not unused or store.unloaded or store.name in self._tidied:
            return False
        if not self._client.with_retries(partial(store.deletes_at_once, len(unused))):
            return False
        self._tidied.add(store.name)
        return self._write(store, ("delete",))

    def clean_up(self) -> None:
        """Delete what nothing uses, for a limited time. No Service depends on how this goes."""
        end, left = outside.clock.monotonic() + self._client.deadline.seconds_left / 2, 0
        postponed = [change for change in self._changes if change in self._postponed] if self._postponed else []
        for store in reversed(self._needed):
            if unused := _selected(store, postponed, ("delete",)):
                left += self._client.with_retries(partial(self._delete_until, store, unused, end))
        for store in self._needed:
            if _selected(store, self._changes, ("delete",)) and not store.unloaded and not self.failure:
                self._apply(store)
        if left:
            message = f"The firewall deletes slowly, so {left} unused objects of ours are left for the next pass."
            self._notices.append(Notice("LeftOnFirewall", message))

    def write_extra(self, extra: Extra) -> None:
        """Nothing is made for a Service that is not served as planned."""
        if changes := _selected(extra.store, self._plan.changes, get_args(Action)):
            waiting = {*self._unclaimed, *(failed.service for failed in self._failed_frontends())}
            changes = without_unclaimed(changes, waiting)
        extra.write(changes)

    def needs_sync(self) -> bool:
        pending = self._plan.applies.pending
        is_behind = SYNC in pending or any(store.saves for store in self._stores) or set(self.applies) - pending
        return self._ha_sync and not self._has_synced and bool(is_behind or self.failure)

    def sync(self) -> None:
        # The backup's resolver answers new names only after a restart. A failed sync may have left some behind.
        restarting = (store for store in self._stores if store.api.restarts and store.name in self._plan.state.kinds)
        stale = (store for store in restarting if store.was_applied or SYNC in self._plan.applies.pending)
        service = next((store.api.restarts.lower() for store in stale), "pf")
        self._client.with_retries(partial(self._client.sync_backup, service))
        self._has_synced = True

    def warn_of_sync(self, error: PassError) -> None:
        message = f"The backup firewall is not synced, and each pass tries again. {error}"
        self._notices.append(Notice("NoFailover" if isinstance(error, NoBackupError) else "SyncFailed", message))

    def pending_if_killed(self) -> set[str]:
        """What the next pass has to apply if this one dies now."""
        ended = {extra.store.name for extra in self.extras if extra.has_ended}
        ahead = self._planned_kinds.difference(self.applies, ended)
        return self._pending() | ahead | ({SYNC} if self._ha_sync else set())

    def outcome(self) -> Outcome:
        if not self._has_begun:
            return Outcome(live=False, failure=self.failure)  # The lock keeps the pending applies that it has.
        made = [change for change in self._remaining().changes if change not in self._postponed]
        closed = [change for change in self._closing if change not in self._forwards.refusals]
        saved = (*made, *closed) if self._has_saved else ()
        refusals = (Refusal(change, why) for store in self._stores for change, why in store.refusals.items())
        reverted = by_attempt([change for extra in self.extras for change in extra.reverted])
        return Outcome(
            reverted=tuple(reverted),
            done=(*saved, *(change for extra in self.extras for change in extra.done)) if self.is_live else (),
            unapplied=() if self.is_live else saved,
            refused=(*self._refused.refused, *refusals),
            saves=sum(store.saves for store in self._stores),
            applies=self.applies,
            has_synced=self._has_synced,
            live=self.is_live,
            failure=self.failure,
            answering=self.has_applied and not self.is_live,
            pending_applies=tuple(sorted(self._pending())),
            failed_frontends=(*self._failed_frontends(), *self._refused.failed_frontends),
            notices=(
                *unloaded_notices(self._changes, self._forwards.in_force(), self._unloaded()),
                *(reverted_notice(group[0]) for group in reverted.values()),
                *dict.fromkeys(notice for store in self._stores for notice in store.notices),
                *self._notices,
            ),
        )

    def _pending(self) -> set[str]:
        unread = self._plan.applies.pending.difference([SYNC], (store.name for store in self._stores))
        unapplied = {store.name for store in self._stores if store.needs_apply}
        return unapplied | unread | self._in_doubt | ({SYNC} if self.needs_sync() else set())

    def _failed_frontends(self) -> tuple[FailedFrontend, ...]:
        made, forwards = self._remaining().changes, self._forwards.in_force()
        return find_failed_frontends(self._changes, made, self._closing, forwards, self._unloaded(), self._unchecked)

    def _save(self, store: Store) -> None:
        self._write(store, _SAVES, is_save=True)

    def _write(
        self, store: Store, actions: tuple[Action, ...], is_save: bool = False, but: Collection[Change] = ()
    ) -> bool:
        """Save or delete the changes of one kind that have these actions. Return whether there were any."""

        def select(changes: Iterable[Change]) -> list[Change]:
            return [change for change in _selected(store, changes, actions) if change not in but]

        def write() -> None:
            stored = store.read_for(changes)
            # What is about to be deleted is in nobody's way.
            in_the_way = stored.ours.values() if is_save and store is self._forwards else ()
            going = select(self._remaining(in_the_way).changes)
            (store.save if is_save else store.delete)(going, stored)

        if changes := select(self._remaining().changes):
            self._attempt(store, write, changes, is_save)
        return bool(changes)

    def _close_what_is_exposed(self) -> None:
        if len(self._remaining().changes) == len(self._changes) and not self._unloaded():
            return
        store = self._forwards
        exposed = self._remaining(self._client.with_retries(store.read).ours.values()).rules_to_close
        if closing := [change for change in exposed if change not in self._closing]:
            self._closing += closing
            self._attempt(store, lambda: store.delete(closing, store.read()), closing, is_save=False)

    def _delete_until(self, store: Store, unused: Sequence[Change], end: float) -> int:
        """Return for how many there was no time."""
        left = store.delete(unused, store.read_for(unused), end - outside.clock.monotonic())
        self._postponed -= set(unused).difference(left)
        return len(left)

    def _apply_all(self, stores: Iterable[Store]) -> None:
        for store in stores:
            if not store.unloaded and store.name not in self._failed_applies:
                self._apply(store)

    def _apply(self, store: Store) -> None:
        if store.needs_apply and (why := self._survive(store.apply)):
            self._failed_applies.add(store.name)
            if self._survive(partial(store.check, {})):
                store.doubt_what_was_saved(why)
                self._unchecked.add(store.name)

    def _attempt(self, store: Store, write: Callable[[], object], changes: Sequence[Change], is_save: bool) -> None:
        if why := self._survive(write):
            if store.needs_apply:
                self._in_doubt.add(store.name)
            if store.latest:
                changes = (store.unsaved if is_save else store.undeleted)(changes, store.latest)
            store.refusals |= dict.fromkeys(changes, why)

    def _survive(self, work: Callable[[], object]) -> str:
        """Return why `work` failed, or "". Raise if the forwards cannot be read either, which is a true outage.

        All work starts from a fresh read, so it can be repeated after a lost answer.
        """
        try:
            self._client.with_retries(work)
        except OutageError as error:
            self.failure = self.failure or error.failure
            try:
                self._forwards.read()
            except OutageError:
                raise error from None
            return str(error)
        return ""

    def _unloaded(self) -> dict[Resource, str]:
        return {own: why for store in self._needed for own, why in store.unloaded.items()}

    def _remaining(self, forwards: Iterable[Resource] = ()) -> RemainingChanges:
        stored = [*(own for store in self._needed for own in store.in_force()), *forwards]
        refusals = {change: why for store in (*self._needed, self._forwards) for change, why in store.refusals.items()}
        remaining = remaining_changes(self._changes, refusals, stored, self._unclaimed, self._unloaded())
        self._forwards.refusals |= remaining.collisions
        return remaining


def _selected(store: Store, changes: Iterable[Change], actions: tuple[Action, ...]) -> list[Change]:
    return [change for change in changes if type(change.target) is store.kind and change.action in actions]
