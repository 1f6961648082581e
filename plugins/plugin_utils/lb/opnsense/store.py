"""One kind of object on the firewall: written in bulk, checked for our mark before and read back after."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence

from ..kinds.endpoint import Row, description, text
from ..kinds.firewall import Kind, Resource
from ..model.errors import quoted
from ..model.notices import Notice
from ..model.ownership import Owner
from ..model.records import Record, replace
from ..outside import outside
from ..plan.diff import in_batches
from ..plan.types import Change
from .client import ApplyError, Client, RefusedError

_UUIDS_A_URL = 200


class Stored(Record):
    """One reading of a kind. Both are by uuid."""

    rows: dict[str, Row]
    ours: dict[str, Resource]


class Store:
    """Each write is given a fresh reading. What the writes have brought about outlasts a failure, to be reported."""

    def __init__(self, client: Client, kind: Kind, owner: Owner, has_pending_apply: bool) -> None:
        self.kind, self.name, self.api = kind, kind.kind, kind.api
        self._client, self._owner = client, owner
        self.had_pending_apply = has_pending_apply  # an earlier pass may have saved it without applying
        self.needs_apply = has_pending_apply
        self.was_applied = False
        self.saves = 0
        self.refusals: dict[Change, str] = {}
        self.notices: list[Notice] = []
        self.latest: Stored | None = None
        self.unloaded: dict[Resource, str] = {}  # saved, and still not in force after the apply; with the cause
        self._before_saving: Stored | None = None
        self._deleted_rows: dict[str, Row] = {}  # by uuid
        self._saves_singly = not self.api.root

    def read(self) -> Stored:
        rows = {text(row, "uuid"): row for row in self._client.search(self.kind)}
        ours = {uuid: own for uuid, row in rows.items() if (own := self.kind.from_row(row, self._owner))}
        self.latest = Stored(rows, ours)
        return self.latest

    def read_for(self, changes: Sequence[Change]) -> Stored:
        """Whatever the plan says, touch only what carries our mark now, and write only what will. Refuse the rest."""
        stored = self.read()
        stopped = {key for uuid, own in stored.ours.items() if own.disabled for key in (uuid, own.identity)}
        for change in changes:
            target = change.target
            mark = self.kind.read_mark(target.description)
            if target.uuid in stored.rows and target.uuid not in stored.ours:
                self.refusals[change] = "it no longer carries our mark."
            elif not target.disabled and (target.uuid or target.identity) in stopped:
                self.refusals[change] = "it has just been disabled on the firewall."
            elif change.action != "delete" and not (mark and self._owner.owns(mark)):
                self.refusals[change] = "its description is not our mark."
        return stored

    def in_force(self) -> list[Resource]:
        """What was last read. An object that is not loaded counts in its earlier form, where that is known."""
        ours = self.latest.ours if self.latest else {}
        if not self.unloaded:
            return list(ours.values())
        earlier = {} if self.had_pending_apply else self._before_saving.ours if self._before_saving else ours
        found = (earlier.get(uuid) if own in self.unloaded else own for uuid, own in ours.items())
        return list(filter(None, found))

    def save(self, changes: Sequence[Change], stored: Stored) -> None:
        if not (changes := self.unsaved(changes, stored)):
            return
        self._before_saving = self._before_saving or stored
        # Something of ours may have taken an object's place since the plan: update that, and make no twin.
        twins = {own.identity: own for own in stored.ours.values()}
        self._in_halves(changes, lambda part: self._save(part, stored, twins))
        for change in self.unsaved(changes, self.read()):
            self.refusals[change] = "the firewall said that it saved it, but holds something else. Check its log."

    def deletes_at_once(self, count: int) -> bool:
        return count == 1 or self._client.may_delete_a_list(self.api)

    def delete(self, changes: Sequence[Change], stored: Stored, seconds: float = float("inf")) -> Sequence[Change]:
        """Return those for which there was no time."""
        if not (changes := self.undeleted(changes, stored)):
            return []
        changes = [change for batch in in_batches(changes) for change in batch]
        self._deleted_rows |= {change.target.uuid: stored.rows[change.target.uuid] for change in changes}
        at_once = _UUIDS_A_URL if self.deletes_at_once(len(changes)) else 1
        end, tried = outside.clock.monotonic() + seconds, 0
        while tried < len(changes) and (not tried or outside.clock.monotonic() < end):
            self._in_halves(changes[tried : tried + at_once], self._delete)
            tried += at_once
        for change in self.undeleted(changes[:tried], self.read()):
            self.refusals[change] = "the firewall said that it deleted it, but still holds it. Check its log."
        return changes[tried:]

    def apply(self) -> None:
        """An apply can answer "ok" and leave something out. So look, where the firewall shows it, and apply again."""
        pauses = list(self.api.reapply_pauses)
        while True:
            blamed = self.request_apply()
            self.check(blamed, or_doubtful=bool(pauses))
            if not pauses or self.unloaded.keys() <= blamed.keys():
                break
            outside.clock.sleep(pauses.pop(0))
        self.needs_apply = bool(self.unloaded)

    def request_apply(self) -> dict[Resource, str]:
        """Return those of ours that the firewall says it cannot load. It has then applied the rest."""
        errors = {}
        try:
            self._client.apply(self.api)
        except ApplyError as error:
            if not (errors := self.kind.load_errors(error.said)):
                raise
        self.was_applied = True
        ours = {str(own.identity): own for own in self.read().ours.values()} if errors else {}
        for name in sorted(errors.keys() - ours.keys()):
            cause = f"The firewall cannot load the {self.name} {quoted(name)}, which is not ours: {errors[name]}."
            self._warn(f"{cause} Our changes are applied all the same. Repair or remove it there.")
        return {ours[name]: f"{why}. Check its log." for name, why in errors.items() if name in ours}

    def check(self, blamed: dict[Resource, str], or_doubtful: bool = True) -> None:
        """Find what is saved and not in force. After mere deletions there is nothing to look for."""
        found: dict[Resource, str] = {}
        if self.api.live_state and (self._before_saving or self.had_pending_apply):
            in_search = self.api.live_state == self.api.search
            stored = self.read() if in_search or not self.latest else self.latest
            if ours := [own for own in stored.ours.values() if not own.altered]:
                rows = list(stored.rows.values()) if in_search else self._client.rows(self.api.live_state)
                earlier = self._before_saving.rows if self._before_saving else {}
                found = self.kind.unloaded(ours, rows, earlier, or_doubtful)
        self.unloaded = found | blamed

    def doubt_what_was_saved(self, why: str) -> None:
        if self._before_saving and self.latest:
            self.unloaded = dict.fromkeys(set(self.latest.ours.values()) - set(self._before_saving.ours.values()), why)

    def undeleted(self, changes: Sequence[Change], stored: Stored) -> list[Change]:
        return [change for change in self._not_refused(changes) if change.target.uuid in stored.ours]

    def unsaved(self, changes: Sequence[Change], stored: Stored) -> list[Change]:
        present = set(stored.ours.values())
        return [change for change in self._not_refused(changes) if change.target not in present]

    def _warn(self, message: str) -> None:
        self.notices.append(Notice("ForeignFault", message))

    def _not_refused(self, changes: Sequence[Change]) -> Sequence[Change]:
        return [change for change in changes if change not in self.refusals] if self.refusals else changes

    def _in_halves(self, changes: Sequence[Change], write: Callable[[Sequence[Change]], None]) -> None:
        """A batch is all or nothing and its error names no culprit, so halve it until the culprit is alone."""
        *earlier, changes = in_batches(changes)
        for batch in earlier:
            self._in_halves(batch, write)
        needed_apply, self.needs_apply = self.needs_apply, True  # An answer may be lost after the effect.
        try:
            write(changes)
        except RefusedError as error:
            self.needs_apply = needed_apply
            if len(changes) == 1:
                self.refusals[changes[0]] = f"the firewall refuses: {error}"
                return
            self._in_halves(changes[: len(changes) // 2], write)
            self._in_halves(changes[len(changes) // 2 :], write)

    def _save(self, changes: Sequence[Change], stored: Stored, twins: dict[Hashable, Resource]) -> None:
        objects = {}
        for index, change in enumerate(changes):
            new = change.target
            old = stored.ours.get(new.uuid) or twins.get(new.identity)
            if old and new.why_replace(old):
                raise RefusedError("it was moved on the firewall meanwhile. The next pass will move it back.")
            unmanaged = new.unmanaged_fields(old, self._deleted_rows.get(new.uuid))
            objects[old.uuid if old else f"new{index}"] = new.encode() | unmanaged
        if not self._saves_singly:
            try:
                self._client.save(self.api, objects)
            except RefusedError as error:
                invalid = [stored.rows[uuid] for uuid in error.uuids - objects.keys() if uuid in stored.rows]
                if not invalid or not self.api.single_root:
                    raise
                self._save_singly_from_now(invalid)
            else:
                self.saves += 1
                return
        if len(changes) > 1:
            for change in changes:
                self._in_halves([change], lambda one: self._save(one, stored, twins))
            return
        [(key, fields)] = objects.items()
        self._client.save_one(self.api, key if key in stored.rows else "", fields)
        self.saves += 1

    def _save_singly_from_now(self, invalid: list[Row]) -> None:
        """A bulk save can be refused for an object that it does not touch. A single save checks only its own."""
        self._saves_singly = True
        for row in invalid:
            name = quoted(description(row) or text(row, "uuid"))
            self._warn(
                f"The firewall finds its {self.name} {name} invalid, and so refuses every bulk save. "
                "Ours are saved one by one, a revision each. Open it there and save it to see what to correct."
            )

    def _delete(self, changes: Sequence[Change]) -> None:
        if self._client.delete(self.api, [change.target.uuid for change in changes]):
            self.saves += 1
            return
        if len(changes) == 1:
            return
        # Either this release takes no list, or the list's last object has just gone.
        stored = self.read()
        for change in self.undeleted(changes, stored):
            self._in_halves([change], self._delete)
        if self.api.notes_deletions:
            self._delete_again([change.target for change in changes[:-1] if change.target.uuid not in stored.rows])

    def _delete_again(self, gone: list[Resource]) -> None:
        """A list that ends in an unknown uuid deletes its objects with no note, so they stay live. Do it properly."""
        if again := [replace(resource, uuid="", altered=False) for resource in gone]:
            self.save([Change("create", resource, "") for resource in again], self.read())
            for resource in [own for own in self.read().ours.values() if own in again]:
                self._in_halves([Change("delete", resource, "")], self._delete)
