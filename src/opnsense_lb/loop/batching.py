"""New Services that keep arriving are served in batches, since a pass costs as many saves for fifty as for one."""

from __future__ import annotations

import math

# Arrivals that are closer together than this are one stream.
GAP_SECONDS = 2
# The longest wait of a stream's first batch, its second, and so on.
WAIT_SECONDS = (0, 0, 10, 20)


class Batches:
    def __init__(self) -> None:
        self._served = 0  # batches of this stream
        self._first_at: float | None = None  # of the arrivals that wait
        self._last_at = -math.inf

    def arrive(self, now: float) -> None:
        if self._first_at is None:
            self._first_at = now
            self._served = self._served if now - self._last_at < GAP_SECONDS else 0
        self._last_at = now

    def due_at(self) -> float:
        if self._first_at is None:
            return math.inf
        return min(self._last_at + GAP_SECONDS, self._first_at + WAIT_SECONDS[min(self._served, len(WAIT_SECONDS) - 1)])

    def take(self) -> None:
        """Any pass serves all that wait."""
        self._served += self._first_at is not None
        self._first_at = None
