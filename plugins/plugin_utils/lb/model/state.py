"""What a pass remembers for the next, beyond what Services and the firewall show. It is kept on the state Lease."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from msgspec import field

from .addresses import AddressSet, Destination, Port
from .pf import PfState
from .records import Record
from .site import Site

MOST_BYTES = 256 * 1024  # Kubernetes allows no more for all annotations of an object, with their names.
MOST_REASON = 500  # characters in the reason for a pause
LAPSE_SECONDS = 60  # how long the leader's verdicts last
_SECONDS_TO_WARN = 3600  # If the loop is gone for good, nobody removes its last verdicts.


class Remembered(Record):
    """The frontends that a Service had when its forwards went, or those of a published frontend."""

    service: str
    since: int  # Unix time, by the API server's clock
    destinations: tuple[Destination, ...]
    # These two only while the Service still exists: it has not gone, but has nothing to forward.
    uid: str = ""
    ports: tuple[Port, ...] = ()
    frontend_name: str = ""


class Pause(Record):
    """While there is one, no runner writes to the firewall or to a Service."""

    since: str = ""  # as 2027-01-05T09:14:02Z, by the API server's clock
    reason: str = ""

    def __str__(self) -> str:
        since = f" since {self.since}" if self.since else ""
        reason = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in self.reason)
        until = "until `opnsense-lb resume` is run with the same settings"
        return f"Paused{since}{f' ({reason})' if reason else ''}. Nothing is written {until}."


class Flapping(Record):
    """A node that has lately stopped being Ready."""

    node: str
    departures: int  # how often it was taken out of service
    is_ready: bool
    since: int  # when a pass first saw it so; Unix time, by the API server's clock


Verdict = Literal["draining", "dead"]
"""A node without one is alive, or is not judged."""


class NodeHealth(Record):
    """What the health checks of the loop's leader say of the nodes."""

    until: int = 0  # Unix time, by the API server's clock
    verdicts: Mapping[str, Verdict] = field(default_factory=dict)

    def current(self, now: int) -> dict[str, Verdict]:
        """None of them once they have lapsed, or if they claim to last longer than any leader asks."""
        return dict(self.verdicts) if 0 < self.until - now <= 2 * LAPSE_SECONDS else {}

    def lapsed(self, now: int) -> tuple[str, ...]:
        """The nodes that were out until lately, when the leader stopped renewing its verdicts."""
        return tuple(self.verdicts) if 0 <= now - self.until < _SECONDS_TO_WARN else ()


class Backup(Record):
    """What is known of the other firewall of a CARP pair."""

    is_synced: bool = False  # it has every change of ours
    addresses: AddressSet = AddressSet()  # those that it takes over
    has_ours: bool = False  # the last sync gave it objects of ours
    stops: str = ""  # a digest of the forwards that were disabled then


class State(Record):
    addresses: tuple[Remembered, ...] = ()
    kinds: tuple[str, ...] = ()  # the optional kinds of which the firewall may hold some
    forbidden: bool = False  # this runner may not read the Lease, and so knows nothing
    pause: Pause | None = None
    flapping: tuple[Flapping, ...] = ()
    unlogged: frozenset[Destination] = frozenset()  # their pools no longer log, and their forwards may not know yet
    site: Site = Site()
    backup: Backup = Backup()
    pf: PfState = PfState()
    health: NodeHealth = NodeHealth()
    room: int = MOST_BYTES  # the bytes that the Lease has for what a pass writes
