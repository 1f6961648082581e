"""The port forwards that someone made or edited by hand, with what only the doctor needs of them."""

from __future__ import annotations

from collections.abc import Iterator

from .._core.diagnosis.hand_made import HandMade
from .._core.diagnosis.setup import FORMER_MARK
from .._core.model.ports import PortRange
from .._core.resources.foreign import ForeignRule
from .endpoints import ALIASES, RULES
from .foreign import RuleReader
from .reader import Listing
from .rows import Row, description, is_set, text


def hand_made(listing: Listing) -> Iterator[HandMade]:
    """Those that are in force."""
    reader = RuleReader(listing.rows.get(ALIASES.kind.kind, ()), listing.labels)
    for row in listing.rows.get(RULES.kind.kind, ()):
        if not RULES.mark_of(row) and not description(row).startswith(FORMER_MARK):
            rule = reader.read(row)
            if rule.targets and not rule.disabled:
                limits_sources = text(row, "source.network") not in ("", "any")
                yield HandMade(rule, _target_ports(reader, row, rule.ports), limits_sources)


def passing_no_redirects(listing: Listing) -> Iterator[ForeignRule]:
    """The enabled "No RDR" rules, whoever's they are, for which the firewall generates a pass rule."""
    reader = RuleReader(listing.rows.get(ALIASES.kind.kind, ()), listing.labels)
    for row in listing.rows.get(RULES.kind.kind, ()):
        if is_set(row, "nordr") and text(row, "pass") == "rule" and not is_set(row, "disabled"):
            yield reader.read(row)


def _target_ports(reader: RuleReader, row: Row, ports: tuple[PortRange, ...]) -> tuple[PortRange, ...]:
    """With no target port a forward keeps the port, and a range of ports goes to as many from the target port on."""
    if not text(row, "local-port"):
        return ports
    more = ports[0].last - ports[0].first if ports and "-" in text(row, "destination.port") else 0
    return tuple(PortRange(each.first, each.last + more, each.protocols) for each in reader.ports(row, "local-port"))
