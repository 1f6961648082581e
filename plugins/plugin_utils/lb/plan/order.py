"""Which writes must wait for which, so that no allowed connection fails and no forbidden one gets in meanwhile.

Any reload loads the forwards that are saved, and an alias apply fills the tables only after its reload.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ..kinds.alias import Alias
from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..model.addresses import Port
from ..model.records import replace
from .types import Change


def last_of(port: Port) -> int:
    return getattr(port, "last", 0) or port.number


def _overlap(one: PortForward, other: PortForward) -> bool:
    is_alike = (one.destination, one.port.protocol) == (other.destination, other.port.protocol)
    return is_alike and one.port.number <= last_of(other.port) and other.port.number <= last_of(one.port)


def needs_tables_first(changes: Sequence[Change], has_pending_apply: bool) -> bool:
    """Whether a rule is saved that names a table which may be empty, outdated, or left over from a deleted alias."""
    saved = [change.target for change in changes if change.action != "delete"]
    named = {reference for own in saved if own.phase in ("guards", "forwards") for reference in own.references}
    aliases = {own.reference for own in saved if isinstance(own, Alias)}
    return bool(named) and (has_pending_apply or not named.isdisjoint(aliases))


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
    """A forward that is reused for another port or address goes first if its list gains sources, who never had it."""
    updated = [change.target for change in changes if change.action == "update"]
    widened = {
        new.reference
        for new in updated
        if isinstance(new, Alias) and (was := firewall.find(Alias, new.name)) and not new.admits_no_more_than(was)
    }
    if not widened or firewall.too_old:
        return list(changes)
    exposed = {old.uuid: old for old in firewall.of(PortForward) if old.restriction in widened}

    def moves(change: Change) -> bool:
        old, new = exposed.get(change.target.uuid), change.target
        return change.action == "update" and isinstance(new, PortForward) and bool(old and not _overlap(old, new))

    return [replace(change, action="replace") if moves(change) else change for change in changes]
