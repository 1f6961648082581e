"""One kind of object on the firewall: written in bulk, checked for our mark before and read back after."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from typing import Any

from msgspec import Struct, field

from ..kinds.endpoint import Endpoint, Row, description, nested, text
from ..kinds.firewall import Resource
from ..model.errors import quoted
from ..model.notices import Notice
from ..model.ownership import Owner
from ..model.records import Record, replace
from ..plan.diff import in_batches
from ..plan.types import Change
from .client import ApplyError, Client, RefusedError

_UUIDS_A_URL = 200


class Stored(Record):
    """One reading of a table. Both are by uuid."""

    rows: dict[str, Row]
    ours: dict[str, Resource]


class Progress(Struct):
    """What a write has brought about so far. It outlasts a failure, so that the write can be reported or repeated."""

    refusals: dict[Change, str] = field(default_factory=dict)
    saves: int = 0
    unapplied: set[str] = field(default_factory=set)  # kinds
    applied: set[str] = field(default_factory=set)
    deleted_rows: dict[str, Row] = field(default_factory=dict)  # by uuid
    rules_to_close: list[Change] = field(default_factory=list)
    optional_done: list[Change] = field(default_factory=list)  # those of optional kinds that are in force
    reverted: list[Change] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)  # those that concern no Service


class Store:
    """Each write is given a fresh reading, and notes its effects in `progress`."""

    def __init__(self, client: Client, table: Endpoint[Any], owner: Owner, progress: Progress) -> None:
        self.table, self.kind, self.name = table, table.kind, table.kind.kind
        self._client, self._owner, self._progress = client, owner, progress
        self.had_pending_apply = self.name in progress.unapplied  # an earlier pass may have saved it without applying
        self.latest: Stored | None = None
        self.unloaded: dict[Resource, str] = {}  # saved, and still not in force after the apply; with the cause
        self._before_saving: Stored | None = None
        self._saves_singly = not table.root

    def read(self) -> Stored:
        rows = {text(row, "uuid"): row for row in self._client.search(self.table)}
        ours = {uuid: each for uuid, row in rows.items() if (each := self.table.ours(row, self._owner))}
        self.latest = Stored(rows, ours)
        return self.latest

    def in_force(self) -> list[Resource]:
        """What was last read, but for what is not loaded its earlier form, where that is known."""
        ours = self.latest.ours if self.latest else {}
        if not self.unloaded:
            return list(ours.values())
        earlier = {} if self.had_pending_apply else self._before_saving.ours if self._before_saving else ours
        found = (earlier.get(uuid) if each in self.unloaded else each for uuid, each in ours.items())
        return [each for each in found if each]

    def not_owned(self, changes: Sequence[Change], stored: Stored) -> dict[Change, str]:
        """Whatever the plan says, touch only what carries our mark now, and write only what will."""
        refused = {}
        stopped = {key for uuid, own in stored.ours.items() if own.disabled for key in (uuid, own.identity)}
        for change in changes:
            target = change.target
            mark = self.table.read_mark(target.description)
            if target.uuid in stored.rows and target.uuid not in stored.ours:
                refused[change] = "it no longer carries our mark."
            elif not target.disabled and (target.uuid or target.identity) in stopped:
                refused[change] = "it has just been disabled on the firewall."
            elif change.action != "delete" and not (mark and self._owner.owns(mark)):
                refused[change] = "its description is not our mark."
        return refused

    def save(self, changes: Sequence[Change], stored: Stored) -> None:
        if not (changes := self.unsaved(changes, stored)):
            return
        self._before_saving = self._before_saving or stored
        twins = {each.identity: each for each in stored.ours.values()}
        # Something of ours may have taken its place since the plan: update that, and make no twin.
        self._in_halves(changes, lambda part: self._save(part, stored, twins))
        for change in self.unsaved(changes, self.read()):
            self._refuse(change, "the firewall said that it saved it, but holds something else. Check its log.")

    def deletes_at_once(self, count: int) -> bool:
        return count == 1 or self._client.may_delete_a_list(self.table)

    def delete(self, changes: Sequence[Change], stored: Stored, seconds: float = float("inf")) -> Sequence[Change]:
        """Return those for which there was no time."""
        if not (changes := self.undeleted(changes, stored)):
            return []
        changes = [change for batch in in_batches(changes) for change in batch]
        self._progress.deleted_rows |= {change.target.uuid: stored.rows[change.target.uuid] for change in changes}
        at_once = _UUIDS_A_URL if self.deletes_at_once(len(changes)) else 1
        end, tried = time.monotonic() + seconds, 0
        while tried < len(changes) and (not tried or time.monotonic() < end):
            self._in_halves(changes[tried : tried + at_once], self._delete)
            tried += at_once
        for change in self.undeleted(changes[:tried], self.read()):
            self._refuse(change, "the firewall said that it deleted it, but still holds it. Check its log.")
        return changes[tried:]

    def apply(self) -> None:
        """An apply can answer "ok" and leave something out. So look, where the firewall shows it, and apply again."""
        pauses = list(self.table.reapply_pauses)
        while True:
            blamed = self.request_apply()
            self.check(blamed)
            if not pauses or self.unloaded.keys() <= blamed.keys():
                break
            time.sleep(pauses.pop(0))
        if not self.unloaded:
            self._progress.unapplied.remove(self.name)

    def request_apply(self) -> dict[Resource, str]:
        """Return those of ours that the firewall says it cannot load. It has then applied the rest."""
        errors = {}
        try:
            self._client.apply(self.table)
        except ApplyError as error:
            if not (errors := self.table.load_errors(error.said)):
                raise
        self._progress.applied.add(self.name)
        ours = {str(each.identity): each for each in self.read().ours.values()} if errors else {}
        for name in sorted(errors.keys() - ours.keys()):
            cause = f"The firewall cannot load the {self.name} {quoted(name)}, which is not ours: {errors[name]}."
            self._warn(f"{cause} Our changes are applied all the same. Repair or remove it there.")
        return {ours[name]: f"{why}. Check its log." for name, why in errors.items() if name in ours}

    def check(self, blamed: dict[Resource, str]) -> None:
        """Find what is saved and not in force. After mere deletions there is nothing to look for."""
        found: dict[Resource, str] = {}
        if self.table.live_state and (self._before_saving or self.had_pending_apply):
            in_search = self.table.live_state == f"{self.table.controller}/{self.table.search}"
            stored = self.read() if in_search or not self.latest else self.latest
            if ours := [each for each in stored.ours.values() if not each.altered]:
                rows = list(stored.rows.values()) if in_search else self._client.rows(self.table.live_state)
                found = self.table.unloaded(ours, rows, self._before_saving.rows if self._before_saving else {})
        self.unloaded = found | blamed

    def doubt_what_was_saved(self, why: str) -> None:
        if self._before_saving and self.latest:
            self.unloaded = dict.fromkeys(set(self.latest.ours.values()) - set(self._before_saving.ours.values()), why)

    def undeleted(self, changes: Sequence[Change], stored: Stored) -> list[Change]:
        return [change for change in self._not_refused(changes) if change.target.uuid in stored.ours]

    def unsaved(self, changes: Sequence[Change], stored: Stored) -> list[Change]:
        present = set(stored.ours.values())
        return [change for change in self._not_refused(changes) if change.target not in present]

    def _refuse(self, change: Change, why: str) -> None:
        self._progress.refusals[change] = why

    def _warn(self, message: str) -> None:
        self._progress.warnings.append(Notice("ForeignFault", message))

    def _not_refused(self, changes: Sequence[Change]) -> Sequence[Change]:
        refusals = self._progress.refusals
        return [change for change in changes if change not in refusals] if refusals else changes

    def _in_halves(self, changes: Sequence[Change], write: Callable[[Sequence[Change]], None]) -> None:
        """A batch is all or nothing and its error names no culprit, so halve it until the culprit is alone."""
        *earlier, changes = in_batches(changes)
        for batch in earlier:
            self._in_halves(batch, write)
        unapplied = self._progress.unapplied
        was_unapplied = self.name in unapplied
        unapplied.add(self.name)  # an answer may be lost after the effect
        try:
            write(changes)
        except RefusedError as error:
            if not was_unapplied:
                unapplied.remove(self.name)
            if len(changes) == 1:
                self._refuse(changes[0], f"the firewall refuses: {error}")
                return
            self._in_halves(changes[: len(changes) // 2], write)
            self._in_halves(changes[len(changes) // 2 :], write)

    def _save(self, changes: Sequence[Change], stored: Stored, twins: dict[Any, Resource]) -> None:
        objects = {}
        for index, change in enumerate(changes):
            new = change.target
            old = stored.ours.get(new.uuid) or twins.get(new.identity)
            if old and new.why_replace(old):
                raise RefusedError("it was moved on the firewall meanwhile. The next pass will move it back.")
            unmanaged = self.table.unmanaged_fields(new, old, self._progress.deleted_rows.get(new.uuid))
            objects[old.uuid if old else f"new{index}"] = nested(self.table.encode(new) | unmanaged)
        if not self._saves_singly:
            try:
                self._client.save(self.table, objects)
            except RefusedError as error:
                self._save_singly_from_now(
                    error, [stored.rows[each] for each in error.uuids - objects.keys() if each in stored.rows]
                )
            else:
                self._progress.saves += 1
                return
        if len(changes) > 1:
            for change in changes:
                self._in_halves([change], lambda one: self._save(one, stored, twins))
            return
        [(key, fields)] = objects.items()
        self._client.save_one(self.table, key if key in stored.rows else "", fields)
        self._progress.saves += 1

    def _save_singly_from_now(self, error: RefusedError, bystanders: list[Row]) -> None:
        """A bulk save can be refused for an object that it does not touch. A single save checks only its own."""
        if not bystanders or not self.table.single_save:
            raise error
        self._saves_singly = True
        for row in bystanders:
            name = quoted(description(row) or text(row, "uuid"))
            self._warn(
                f"The firewall finds its {self.name} {name} invalid, and so refuses every bulk save. "
                "Ours are saved one by one, a revision each. Open it there and save it to see what to correct."
            )

    def _delete(self, changes: Sequence[Change]) -> None:
        if self._client.delete(self.table, [change.target.uuid for change in changes]):
            self._progress.saves += 1
            return
        if len(changes) == 1:
            return
        # Either this release takes no list, or the list's last object has just gone.
        stored = self.read()
        for change in self.undeleted(changes, stored):
            self._in_halves([change], self._delete)
        if self.table.notes_deletions:
            self._delete_again([change.target for change in changes[:-1] if change.target.uuid not in stored.rows])

    def _delete_again(self, gone: list[Any]) -> None:
        """A list that ends in an unknown uuid deletes its objects with no note, so they stay live. Do it properly."""
        if again := [replace(each, uuid="", altered=False) for each in gone]:
            self.save([Change("create", each, "") for each in again], self.read())
            for each in [stored for stored in self.read().ours.values() if stored in again]:
                self._in_halves([Change("delete", each, "")], self._delete)
