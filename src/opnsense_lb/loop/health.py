"""What the probes answer."""

from __future__ import annotations

import time
from collections.abc import Callable

STUCK_SECONDS = 60


class Health:
    """Alive means that the loop turns. A restart would not bring back a firewall or a cluster."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._turned_at = clock, clock()
        self.is_ready = False

    def turn(self) -> None:
        self._turned_at = self._clock()

    def is_alive(self) -> bool:
        return self._clock() - self._turned_at < STUCK_SECONDS
