"""What publishing writes on a Service: its claim before the firewall is written, and its addresses after."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from ..model.addresses import Address, parse_address
from ..model.cluster import PublishedState
from ..model.notices import Event
from ..settings import parsing
from .remaining import Setback, still_served


@dataclass(frozen=True)
class Publication:
    """What a Service's published frontends come to. With no claim, all that publishing keeps on it is to go."""

    claim: str = ""
    addresses: dict[str, tuple[Address, ...]] = field(default_factory=dict)  # by frontend
    events: tuple[Event, ...] = ()

    def is_to_claim(self, current: PublishedState) -> bool:
        return bool(self.claim) and not (current.has_finalizer and current.claim == self.claim)

    def working(self, current: PublishedState, setbacks: Sequence[Setback]) -> tuple[Address, ...]:
        """The addresses to show, once it is known what the firewall refused."""
        shown, working = shown_addresses(current), list[Address]()
        for name, planned in self.addresses.items():
            own = (each for each in setbacks if each.frontend_name == name)
            working += still_served(planned, [each for each in shown if each in planned], own)
        return tuple(dict.fromkeys(working))


def shown_addresses(current: PublishedState) -> tuple[Address, ...]:
    return tuple(filter(None, map(parse_address, parsing.words(current.shown)))) if current.shown else ()


def as_shown(addresses: Sequence[Address]) -> str:
    return ",".join(map(str, addresses))
