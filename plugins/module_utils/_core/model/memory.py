"""What a pass remembers for the next, beyond what Services and the firewall show. It is kept on the state Lease."""

from __future__ import annotations

from dataclasses import dataclass

from .addresses import Frontend
from .ports import Port


@dataclass(frozen=True)
class Remembered:
    """The frontends that a Service had when its forwards went."""

    service: str
    since: int  # Unix time, by the API server's clock
    frontends: tuple[Frontend, ...]
    # These two only while the Service still exists: it has not gone, but has nothing to forward.
    uid: str = ""
    ports: tuple[Port, ...] = ()


@dataclass(frozen=True)
class Memory:
    addresses: tuple[Remembered, ...] = ()
    kinds: tuple[str, ...] = ()  # the optional kinds of which the firewall may hold some
    forbidden: bool = False  # this runner may not read the Lease, and so knows nothing
