"""One kind of object on the firewall: written in bulk, checked for our mark before and read back after."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from .._core.model.ownership import Owner
from .._core.planning.diff import Change
from .._core.resources.resource import Resource
from .client import Client, RefusedError
from .resources.table import Table
from .rows import Row, nested, text

_UUIDS_A_URL = 200


@dataclass(frozen=True)
class Stored:
    """One reading of a table. Both are by uuid."""

    rows: dict[str, Row]
    ours: dict[str, Resource]


@dataclass
class Progress:
    """What a write has brought about so far. It outlasts a failure, so that the write can be reported or repeated."""

    refusals: dict[Change, str] = field(default_factory=dict)
    saves: int = 0
    unapplied: set[str] = field(default_factory=set)  # kinds
    applied: set[str] = field(default_factory=set)
    deleted_rows: dict[str, Row] = field(default_factory=dict)  # by uuid
    closings: list[Change] = field(default_factory=list)


class Store:
    """It remembers nothing itself: each write is given a fresh reading, and notes its effects in `progress`."""

    def __init__(self, client: Client, table: Table[Any], owner: Owner, progress: Progress) -> None:
        self.table, self.kind = table, table.kind
        self._client, self._owner, self._progress = client, owner, progress

    def read(self) -> Stored:
        rows = {text(row, "uuid"): row for row in self._client.search(self.table)}
        return Stored(rows, {uuid: ours for uuid, row in rows.items() if (ours := self.table.ours(row, self._owner))})

    def trespasses(self, changes: Sequence[Change], stored: Stored) -> dict[Change, str]:
        """Whatever the plan says, touch only what carries our mark now, and write only what will."""
        refused = {}
        for change in changes:
            target = change.target
            mark = self.table.read_mark(target.description)
            if target.uuid in stored.rows and target.uuid not in stored.ours:
                refused[change] = "it no longer carries our mark."
            elif change.action != "delete" and not (mark and self._owner.owns(mark)):
                refused[change] = "its description is not our mark."
        return refused

    def save(self, changes: Sequence[Change], stored: Stored) -> None:
        if not (changes := self._missing(changes, stored)):
            return
        twins = {each.identity: each for each in stored.ours.values()}
        # Something of ours may have taken its place since the plan: update that, and make no twin.
        self._in_halves(
            changes, lambda part: self._save(part, lambda new: stored.ours.get(new.uuid) or twins.get(new.identity))
        )
        for change in self._missing(changes, self.read()):
            self._refuse(change, "the firewall said that it saved it, but holds something else. Check its log.")

    def delete(self, changes: Sequence[Change], stored: Stored) -> None:
        if not (changes := self._present(changes, stored)):
            return
        self._progress.deleted_rows |= {change.target.uuid: stored.rows[change.target.uuid] for change in changes}
        at_once = _UUIDS_A_URL if len(changes) > 1 and self._client.may_delete_a_list(self.table) else 1
        for start in range(0, len(changes), at_once):
            self._in_halves(changes[start : start + at_once], self._delete)
        for change in self._present(changes, self.read()):
            self._refuse(change, "the firewall said that it deleted it, but still holds it. Check its log.")

    def apply(self) -> None:
        if self.kind.kind in self._progress.unapplied:
            self._client.apply(self.table)
            self._progress.unapplied.remove(self.kind.kind)
            self._progress.applied.add(self.kind.kind)

    def _refuse(self, change: Change, why: str) -> None:
        self._progress.refusals[change] = why

    def _not_refused(self, changes: Sequence[Change]) -> Sequence[Change]:
        refusals = self._progress.refusals
        return [change for change in changes if change not in refusals] if refusals else changes

    def _present(self, changes: Sequence[Change], stored: Stored) -> list[Change]:
        return [change for change in self._not_refused(changes) if change.target.uuid in stored.ours]

    def _missing(self, changes: Sequence[Change], stored: Stored) -> list[Change]:
        present = set(stored.ours.values())
        return [change for change in self._not_refused(changes) if change.target not in present]

    def _in_halves(self, changes: Sequence[Change], write: Callable[[Sequence[Change]], None]) -> None:
        """A batch is all or nothing and its error names no culprit, so halve it until the culprit is alone."""
        unapplied = self._progress.unapplied
        was_unapplied = self.kind.kind in unapplied
        unapplied.add(self.kind.kind)  # an answer may be lost after the effect
        try:
            write(changes)
        except RefusedError as error:
            if not was_unapplied:
                unapplied.remove(self.kind.kind)
            if len(changes) == 1:
                self._refuse(changes[0], f"the firewall refuses: {error}")
                return
            self._in_halves(changes[: len(changes) // 2], write)
            self._in_halves(changes[len(changes) // 2 :], write)

    def _save(self, changes: Sequence[Change], find: Callable[[Resource], Resource | None]) -> None:
        objects = {}
        for index, change in enumerate(changes):
            new, old = change.target, find(change.target)
            if old and new.why_replace(old):
                raise RefusedError("it was moved on the firewall meanwhile. The next pass will move it back.")
            unmanaged = self.table.unmanaged_fields(new, old, self._progress.deleted_rows.get(new.uuid))
            objects[old.uuid if old else f"new{index}"] = nested(self.table.encode(new) | unmanaged)
        self._client.save(self.table, objects)
        self._progress.saves += 1

    def _delete(self, changes: Sequence[Change]) -> None:
        if self._client.delete(self.table, [change.target.uuid for change in changes]):
            self._progress.saves += 1
            return
        if len(changes) == 1:
            return
        # Either this release takes no list, or the list's last object has just gone.
        stored = self.read()
        for change in self._present(changes, stored):
            self._in_halves([change], self._delete)
        if self.table.notes_deletions:
            self._delete_again([change.target for change in changes[:-1] if change.target.uuid not in stored.rows])

    def _delete_again(self, gone: list[Any]) -> None:
        """A list that ends in an unknown uuid deletes its objects with no note, so they stay live. Do it properly."""
        if again := [replace(each, uuid="", altered=False) for each in gone]:
            self.save([Change("create", each, "") for each in again], self.read())
            for each in [stored for stored in self.read().ours.values() if stored in again]:
                self._in_halves([Change("delete", each, "")], self._delete)
