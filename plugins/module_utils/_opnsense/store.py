"""One kind of object on the firewall: written in bulk, checked for our mark before and read back after."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from .._core.model.ownership import Owner
from .._core.planning.diff import Change
from .._core.resources.firewall import Alias, Managed, PortForward, VirtualIP, first_position
from .client import Client, RefusedError, Row
from .endpoints import VIPS, Table
from .rows import ADMINISTRATORS_FIELDS, decode, encode, nested, text

_UUIDS_A_URL = 200
_LOST_MARK = "it no longer carries our mark."


class Store:
    def __init__(self, client: Client, table: Table, owner: Owner, refused: dict[Change, str]) -> None:
        self.table = table
        self._client, self._owner, self._refused = client, owner, refused
        self._rows: dict[str, Row] = {}
        self._inherited: dict[str, dict[str, str]] = {}
        self.ours: dict[str, Managed] = {}
        self.saves = 0
        self.is_unapplied = False

    def refresh(self) -> None:
        self._rows = {text(row, "uuid"): row for row in self._client.search(self.table)}
        decoded = (decode(self.table.kind, row, self._owner) for row in self._rows.values())
        self.ours = {each.uuid: each for each in decoded if each}

    def save(self, changes: Sequence[Change], vet: Callable[[list[Change]], None] = lambda _: None) -> None:
        """`vet` may refuse some of the changes, once `ours` is fresh."""
        if not (changes := self._checked(changes)):
            return
        vet(changes)
        if changes := self._missing(changes):
            stored = {_identity(each): uuid for uuid, each in self.ours.items()}
            self._in_halves(changes, lambda part: self._save(part, stored))
            self.refresh()
            for change in self._missing(changes):
                self._refused[change] = "the firewall said that it saved it, but holds something else. Check its log."

    def delete(self, changes: Sequence[Change]) -> None:
        if not (changes := self._present(self._checked(changes))):
            return
        for change in changes:
            row = self._rows[change.target.uuid]
            self._inherited[change.target.uuid] = {field: text(row, field) for field in ADMINISTRATORS_FIELDS}
        at_once = _UUIDS_A_URL if len(changes) > 1 and self._client.may_delete_a_list(self.table) else 1
        for start in range(0, len(changes), at_once):
            self._in_halves(changes[start : start + at_once], self._delete)
        self.refresh()
        for change in self._present(changes):
            self._refused[change] = "the firewall said that it deleted it, but still holds it. Check its log."

    def _checked(self, changes: Sequence[Change]) -> list[Change]:
        """Whatever the plan says, touch only what carries our mark now, and write only what will."""
        if changes:
            self.refresh()
        for change in changes:
            target = change.target
            if target.uuid in self._rows and target.uuid not in self.ours:
                self._refused[change] = _LOST_MARK
            elif change.action != "delete" and not decode(target.kind, {**encode(target), **_ANY_UUID}, self._owner):
                self._refused[change] = "its description is not our mark."
        return [change for change in changes if change not in self._refused]

    def _present(self, changes: Sequence[Change]) -> list[Change]:
        return [change for change in changes if change.target.uuid in self.ours and change not in self._refused]

    def _missing(self, changes: Sequence[Change]) -> list[Change]:
        stored = set(self.ours.values())
        return [change for change in changes if change.target not in stored and change not in self._refused]

    def _in_halves(self, changes: Sequence[Change], write: Callable[[Sequence[Change]], None]) -> None:
        """A batch is all or nothing and its error names no culprit, so halve it until the culprit is alone."""
        was_unapplied, self.is_unapplied = self.is_unapplied, True  # an answer may be lost after the effect
        try:
            write(changes)
        except RefusedError as error:
            self.is_unapplied = was_unapplied
            if len(changes) == 1:
                self._refused[changes[0]] = f"the firewall refuses: {error}"
                return
            self._in_halves(changes[: len(changes) // 2], write)
            self._in_halves(changes[len(changes) // 2 :], write)

    def _save(self, changes: Sequence[Change], stored: dict[object, str]) -> None:
        objects = {}
        for index, change in enumerate(changes):
            target = change.target
            # Something of ours may have taken its place since the plan: update that, and make no twin.
            uuid = (
                target.uuid
                if target.uuid in self.ours or isinstance(target, PortForward)
                else stored.get(_identity(target))
            )
            old, fields = self.ours.get(uuid or ""), encode(target)
            if isinstance(target, PortForward):
                if not isinstance(old, PortForward) or first_position(old.frontend) != first_position(target.frontend):
                    fields["sequence"] = str(first_position(target.frontend))
                fields |= {} if old else self._inherited.get(target.uuid, {})
            elif isinstance(old, VirtualIP) and isinstance(target, VirtualIP) and not _may_update(old, target):
                raise RefusedError("it was moved on the firewall meanwhile. The next pass will move it back.")
            objects[old.uuid if old else f"new{index}"] = nested(fields)
        self._client.save(self.table, objects)
        self.saves += 1

    def _delete(self, changes: Sequence[Change]) -> None:
        if self._client.delete(self.table, [change.target.uuid for change in changes]):
            self.saves += 1
            return
        if len(changes) == 1:
            return
        # Either this release takes no list, or the list's last object has just gone.
        self.refresh()
        gone = [change.target for change in changes[:-1] if change.target.uuid not in self._rows]
        for change in self._present(changes):
            self._in_halves([change], self._delete)
        if gone and self.table is VIPS:
            self._take_down(gone)

    def _take_down(self, vips: list[Managed]) -> None:
        """A list that ends in an unknown uuid deletes its virtual IPs and leaves them live. Delete them properly."""
        again = [replace(vip, uuid="", altered=False) for vip in vips]
        self.save([Change("create", vip, "") for vip in again])
        for vip in [stored for stored in self.ours.values() if stored in again]:
            self._in_halves([Change("delete", vip, "")], self._delete)


_ANY_UUID = {"uuid": "00000000-0000-0000-0000-000000000000"}


def _identity(target: Managed) -> object:
    return target.address if isinstance(target, VirtualIP) else target.name if isinstance(target, Alias) else target


def _may_update(old: VirtualIP, new: VirtualIP) -> bool:
    """Changing either in place would leave the old address live."""
    return (old.address, old.interface) == (new.address, new.interface)
