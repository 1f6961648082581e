"""Which writes must wait for which, so that no allowed connection fails and no forbidden one gets in meanwhile.

Any reload loads the forwards that are saved, and an alias apply fills the tables only after its reload.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ..kinds.alias import Alias
from ..kinds.firewall import Firewall, Resource
from ..kinds.port_forward import PortForward
from ..model.records import replace
from .types import Change


def _overlap(one: PortForward, other: PortForward) -> bool:
    return one.destination == other.destination and bool(one.port.shared_with(other.port))


def needs_tables_first(changes: Sequence[Change], stored: Sequence[Resource], has_pending_apply: bool) -> bool:
    """Whether a rule is saved that names a table which may be empty, too wide, or left over from a deleted alias."""
    saved = [change.target for change in changes if change.action != "delete"]
    named = {reference for own in saved if own.phase in ("guards", "forwards") for reference in own.references}
    lists = {own.name: own for own in stored if isinstance(own, Alias)}
    aliases = (own for own in saved if isinstance(own, Alias))
    waited_for = {
        new.reference for new in aliases if not (new.name in lists and lists[new.name].admits_no_more_than(new))
    }
    return bool(named) and (has_pending_apply or not named.isdisjoint(waited_for))


def superseded(changes: Sequence[Change]) -> set[Change]:
    """The deletions of forwards whose traffic others take over. They come after those are saved."""
    heirs = defaultdict(list)
    for change in changes:
        if change.action in ("create", "update") and isinstance(change.target, PortForward):
            heirs[change.target.service].append(change.target)
    return {
        change
        for change in changes
        if change.action == "delete" and isinstance(old := change.target, PortForward)
        if any(_overlap(old, new) for new in heirs[old.service])
    }


def closing_before_widening(changes: Sequence[Change], firewall: Firewall) -> list[Change]:
    """A forward that loses a port or its address goes first if its list gains sources, who never had that."""
    updated = [change.target for change in changes if change.action == "update"]
    widened = {
        new.reference
        for new in updated
        if isinstance(new, Alias) and (was := firewall.find(Alias, new.name)) and not new.admits_no_more_than(was)
    }
    has_guards = any(change.target.phase == "guards" and change.action != "delete" for change in changes)
    # Otherwise the alias apply loads the changed forwards before it fills the list.
    is_filled_first = widened and (has_guards or needs_tables_first(changes, firewall.of(Alias), False))
    if not is_filled_first or firewall.too_old:
        return list(changes)
    exposed = {old.uuid: old for old in firewall.of(PortForward) if old.restriction in widened}

    def moves(change: Change) -> bool:
        old, new = exposed.get(change.target.uuid), change.target
        if not old or change.action != "update" or not isinstance(new, PortForward):
            return False
        return new.destination != old.destination or not new.port.covers(old.port)

    return [replace(change, action="replace") if moves(change) else change for change in changes]
