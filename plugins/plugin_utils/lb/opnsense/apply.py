"""Write one optional kind, once the forwards are live. Whatever goes wrong here is a Warning, and fails no pass.

Carry out a plan's changes, in the order that keeps the firewall consistent if it stops anywhere.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from ..kinds.endpoint import text
from ..kinds.firewall import Resource
from ..model.errors import Failure, OutageError, PassError, SetupError
from ..model.notices import Notice
from ..model.ownership import Owner
from ..model.records import replace
from ..plan.diff import by_attempt, reverted_notice
from ..plan.remaining import RemainingChanges, find_failed_frontends, remaining_changes, unloaded_notices
from ..plan.too_old import split_off_refused
from ..plan.types import SYNC, Change, FailedFrontend, Outcome, Plan, Refusal
from .client import Client
from .endpoints import TABLES
from .store import Progress, Store, Stored


class OptionalWriter:
    def __init__(self, client: Client, store: Store, progress: Progress) -> None:
        self._client, self._store, self._table, self._progress = client, store, store.table, progress
        self._before: Stored | None = None

    def write(self, changes: Sequence[Change]) -> None:
        if not changes and not self._store.had_pending_apply:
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
                self._client.with_retries(lambda: self._save(changes))
            finally:
                self._apply(changes, was_running=not why_down)
        except (OutageError, SetupError) as error:
            progress.refusals |= {each: str(error) for each in changes if each not in progress.refusals}
            if not changes:
                progress.warnings.append(Notice(store.kind.refusal_reason, str(error)))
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
        self._progress.refusals |= store.not_owned(changes, stored)
        store.delete([each for each in changes if each.action == "delete"], stored)
        store.save([each for each in changes if each.action != "delete"], store.latest or stored)

    def _apply(self, changes: Sequence[Change], was_running: bool) -> None:
        store = self._store
        if store.name not in self._progress.unapplied or not self._before:
            return
        if not store.had_pending_apply and self._in_effect(self._before) == self._in_effect(
            self._client.with_retries(store.read)
        ):
            self._progress.unapplied.remove(store.name)
            return
        try:
            self._client.with_retries(store.apply)
        finally:
            # An apply that fails may have stopped the service, too.
            if (was_running or store.had_pending_apply) and (why := self._stays_down()):
                self._revert(changes, self._before, why)

    def _in_effect(self, stored: Stored) -> list[str]:
        return sorted(map(self._table.effect, stored.ours.values()))

    def _revert(self, changes: Sequence[Change], before: Stored, why: str) -> None:
        """Undo what was saved. What was deleted stays so: that cannot be the cause, and its Service may be gone."""
        if saved := [each for each in changes if each.action != "delete" and each not in self._progress.refusals]:
            self._progress.reverted += saved
            self._client.with_retries(lambda: self._restore(before))
            self._client.with_retries(self._store.apply)
            why = self._stays_down()
        self._progress.unapplied.discard(self._store.name)
        if why:
            self._progress.warnings.append(Notice(self._store.kind.refusal_reason, f"After our apply, {why}"))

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
        return self._client.with_retries(lambda: self._table.why_down(self._client.call))


def dry_run(plan: Plan, unclaimed: Collection[str]) -> Outcome:
    """What `Writer.write` returns if the firewall takes everything."""
    plan, refused = split_off_refused(plan)
    changes = remaining_changes(plan.changes, {}, unclaimed=unclaimed).changes
    due = {*plan.applies.pending, *plan.applies.again, *(change.target.kind for change in changes)}
    return replace(refused, done=tuple(changes), applies=tuple(each.kind for each in plan.kinds if each.kind in due))


class Writer:
    def __init__(self, client: Client, owner: Owner, plan: Plan, unclaimed: Collection[str], ha_sync: bool) -> None:
        self._client, self._unclaimed, self._ha_sync = client, unclaimed, ha_sync
        plan, self._refused = split_off_refused(plan)
        # No forward waits for an optional kind, so those are written afterwards, by themselves.
        self._plan = replace(plan, changes=tuple(each for each in plan.changes if not each.target.setting))
        self._optional_changes = [each for each in plan.changes if each.target.setting]
        self._progress = Progress(unapplied=set(plan.applies.pending - {SYNC}))
        stores = [Store(client, TABLES[each.kind], owner, self._progress) for each in plan.kinds]
        self._stores = [store for store in stores if not store.kind.setting]
        self._optional = [store for store in stores if store.kind.setting]
        self._traffic = [store for store in self._stores if store.kind.carries_traffic]
        self._support = [store for store in self._stores if not store.kind.carries_traffic]
        self._planned = {*plan.applies.again, *(change.target.kind for change in plan.changes)}
        self._failure: Failure | None = None
        self._in_doubt: set[str] = set()  # kinds of which a failed write may still land
        self._unchecked: set[str] = set()  # kinds of which it is unknown what is in force
        self._postponed: set[Change] = set()
        self._has_synced = False

    def pending_applies(self) -> set[str]:
        """What the next pass has to apply if this one dies now."""
        return self._left_over() | (self._planned - self._progress.applied) | ({SYNC} if self._ha_sync else set())

    def write(self) -> Outcome:
        is_saved, answering, live = False, False, False
        try:
            self._save()
            is_saved = True
            self._apply()
            answering, live = True, not any(store.name in self._progress.unapplied for store in self._traffic)
            if live:
                self._clean_up()
                self._write_optional_kinds()
            if self._needs_sync() and not self._failure:
                self._sync()
        except PassError as error:
            self._failure = error.failure
        return self._written(is_saved, answering, live)

    def _written(self, is_saved: bool, answering: bool, live: bool) -> Outcome:
        progress, made = self._progress, self._remaining().changes
        closed = [change for change in progress.rules_to_close if change not in progress.refusals]
        saved = (*(change for change in made if change not in self._postponed), *closed) if is_saved else ()
        reverted = by_attempt(progress.reverted)
        return Outcome(
            reverted=tuple(reverted),
            done=(*saved, *progress.optional_done) if live else (),
            unapplied=() if live else saved,
            refused=(*self._refused.refused, *(Refusal(change, why) for change, why in progress.refusals.items())),
            saves=progress.saves,
            applies=tuple(store.name for store in (*self._stores, *self._optional) if store.name in progress.applied),
            live=live,
            failure=self._failure,
            answering=answering and not live,
            pending_applies=tuple(sorted(self._left_over())),
            failed_frontends=(*self._failed_frontends(), *self._refused.failed_frontends),
            notices=(
                *unloaded_notices(self._plan.changes, self._forwards(), self._unloaded()),
                *(reverted_notice(group[0]) for group in reverted.values()),
                *dict.fromkeys(progress.warnings),
            ),
        )

    def _forwards(self) -> list[Resource]:
        return [each for store in self._traffic for each in store.in_force()]

    def _failed_frontends(self) -> tuple[FailedFrontend, ...]:
        made, rules_to_close = self._remaining().changes, self._progress.rules_to_close
        return find_failed_frontends(
            self._plan.changes, made, rules_to_close, self._forwards(), self._unloaded(), self._unchecked
        )

    def _write_optional_kinds(self) -> None:
        """Nothing is made for a Service that is not served as planned."""
        waiting = (
            {*self._unclaimed, *(each.service for each in self._failed_frontends())} if self._optional_changes else ()
        )
        changes = remaining_changes(self._optional_changes, {}, unclaimed=waiting).changes
        for store in self._optional:
            own = [each for each in changes if type(each.target) is store.kind]
            OptionalWriter(self._client, store, self._progress).write(own)
            self._planned.discard(store.name)

    def _save(self) -> None:
        for store in reversed(self._stores):
            actions = ("delete", "replace") if store.kind.carries_traffic else ("replace",)
            if self._step(store, False, *actions) and store.table.notes_deletions:
                self._survive(store.request_apply)  # or the note would take down what is saved in its place
        for store in self._stores:
            self._step(store, True, "create", "update", "replace")
            if store.had_pending_apply and store.table.live_state and self._needs_it_loaded(store):
                self._apply_kind(store)
                self._doubt_new_restrictions(store)
        self._close_what_is_exposed()
        for store in reversed(self._support):
            unused = self._selected(store, self._remaining().changes, "delete")
            # A deletion that is quick shares the apply that is due anyway. Any other waits until the rules are live.
            is_due = store.name in self._progress.unapplied and not store.unloaded
            if unused and is_due and self._client.with_retries(partial(store.deletes_at_once, len(unused))):
                self._step(store, False, "delete")
            else:
                self._postponed.update(unused)

    def _needs_it_loaded(self, store: Store) -> bool:
        """What an earlier pass could not load must not become the restriction of a forward, even for a moment."""
        saved = (change.target for change in self._plan.changes if change.action != "delete")
        return any(each.restriction and each.restriction[0] == store.name for each in saved)

    def _doubt_new_restrictions(self, store: Store) -> None:
        """While its apply keeps failing, a list that no forward has been using may still hold its former members."""
        if self._failure and store.name in self._progress.unapplied:
            needed = {change.target.restriction for change in self._plan.changes if change.action != "delete"}
            needed -= {each.restriction for each in self._plan.reach}
            stale = (each for each in store.in_force() if each.reference in needed)
            store.unloaded |= dict.fromkeys(stale, self._failure.message)

    def _apply(self) -> None:
        for store in self._support:
            if not store.unloaded:
                self._apply_kind(store)
        if self._unloaded():
            self._close_what_is_exposed()
        self._progress.unapplied.update(self._plan.applies.again)
        for store in self._traffic:
            self._apply_kind(store)

    def _apply_kind(self, store: Store) -> None:
        if store.name not in self._progress.unapplied or not (why := self._survive(store.apply)):
            return
        if self._survive(partial(store.check, {})):
            store.doubt_what_was_saved(why)
            self._unchecked.add(store.name)

    def _clean_up(self) -> None:
        """Delete what nothing uses, for a limited time. No Service depends on how this goes."""
        end, left = time.monotonic() + self._client.deadline.seconds_left / 2, 0
        for store in reversed(self._support):
            if unused := self._selected(store, self._plan.changes, "delete", among=self._postponed):
                left += len(self._client.with_retries(partial(self._delete_until, store, unused, end)))
        for store in self._support:
            if self._selected(store, self._plan.changes, "delete") and not store.unloaded and not self._failure:
                self._apply_kind(store)
        if left:
            message = f"The firewall deletes slowly, so {left} unused objects of ours are left for the next pass."
            self._progress.warnings.append(Notice("LeftOnFirewall", message))

    def _delete_until(self, store: Store, unused: Sequence[Change], end: float) -> Sequence[Change]:
        stored = store.read()
        self._progress.refusals |= store.not_owned(unused, stored)
        left = store.delete(unused, stored, end - time.monotonic())
        self._postponed -= set(unused).difference(left)
        return left

    def _needs_sync(self) -> bool:
        is_behind = (
            SYNC in self._plan.applies.pending
            or self._progress.saves
            or self._progress.applied - self._plan.applies.pending
        )
        return self._ha_sync and not self._has_synced and bool(is_behind or self._failure)

    def _sync(self) -> None:
        try:
            self._client.with_retries(self._client.sync_backup)
            self._has_synced = True
        except OutageError as error:
            message = f"The backup firewall is not synced, and each pass tries again. {error}"
            self._progress.warnings.append(Notice("SyncFailed", message))

    def _left_over(self) -> set[str]:
        return self._progress.unapplied | self._in_doubt | ({SYNC} if self._needs_sync() else set())

    def _step(self, store: Store, is_save: bool, *actions: str) -> bool:
        """Save or delete the changes of one kind that have these actions. Return whether there were any."""

        def write() -> None:
            stored = store.read()
            self._progress.refusals |= store.not_owned(changes, stored)
            # What is about to be deleted is in nobody's way.
            going = self._selected(store, self._remaining(stored.ours.values() if is_save else ()).changes, *actions)
            (store.save if is_save else store.delete)(going, stored)

        if changes := self._selected(store, self._remaining().changes, *actions):
            self._write(store, write, changes, is_save)
        return bool(changes)

    def _write(self, store: Store, write: Callable[[], object], changes: Sequence[Change], is_save: bool) -> None:
        """What a failing endpoint does not take counts as refused, so that the rest goes on."""
        if why := self._survive(write):
            self._in_doubt |= {store.name} & self._progress.unapplied
            if store.latest:
                changes = (store.unsaved if is_save else store.undeleted)(changes, store.latest)
            self._progress.refusals |= dict.fromkeys(changes, why)

    def _survive(self, work: Callable[[], object]) -> str:
        """Return why `work` failed, or "". Raise if the rules cannot be read either, which is a true outage.

        All work starts from a fresh read, so it can be repeated after a lost answer.
        """
        try:
            self._client.with_retries(work)
        except OutageError as error:
            self._failure = self._failure or error.failure
            try:
                for store in self._traffic:
                    store.read()
            except OutageError:
                raise error from None
            return str(error)
        return ""

    def _close_what_is_exposed(self) -> None:
        if len(self._remaining().changes) == len(self._plan.changes) and not self._unloaded():
            return
        for store in self._traffic:
            rules_to_close = self._remaining(self._client.with_retries(store.read).ours.values()).rules_to_close
            if rules_to_close := [each for each in rules_to_close if each not in self._progress.rules_to_close]:
                self._progress.rules_to_close += rules_to_close
                self._write(store, partial(self._close, store, rules_to_close), rules_to_close, is_save=False)

    @staticmethod
    def _close(store: Store, rules_to_close: Sequence[Change]) -> None:
        store.delete(rules_to_close, store.read())

    def _unloaded(self) -> dict[Resource, str]:
        return {each: why for store in self._stores for each, why in store.unloaded.items()}

    def _remaining(self, forwards: Collection[Resource] = ()) -> RemainingChanges:
        stored = [each for store in self._support for each in store.in_force()]
        stored += (each for each in forwards if each.carries_traffic)
        remaining = remaining_changes(
            self._plan.changes, self._progress.refusals, stored, self._unclaimed, self._unloaded()
        )
        self._progress.refusals = remaining.refusals
        return remaining

    @staticmethod
    def _selected(
        store: Store, changes: Sequence[Change], *actions: str, among: Collection[Change] | None = None
    ) -> list[Change]:
        own = (change for change in changes if type(change.target) is store.kind and change.action in actions)
        return [change for change in own if among is None or change in among]


def field_diff(client: Client, plan: Plan, changes: Sequence[Change]) -> dict[str, Any]:
    """For Ansible's diff mode."""
    rows = {text(row, "uuid"): row for kind in plan.kinds for row in client.search(TABLES[kind.kind])}
    before, after = {}, {}
    for change in changes:
        name, fields = f"{change.target.kind} {change.target}", TABLES[change.target.kind].encode(change.target)
        if row := rows.get(change.target.uuid):
            before[name] = {field: text(row, field) for field in fields}
        if change.action != "delete":
            after[name] = fields
    return {"before": before, "after": after}
