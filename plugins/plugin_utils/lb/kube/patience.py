"""How long a busy API server is waited for."""

from __future__ import annotations

import math
import time


class Patience:
    """Half the lock for all of a task's requests together, so that two tasks fit between two renewals."""

    def __init__(self, lock_seconds: int) -> None:
        self._lock_seconds, self._since = lock_seconds, -math.inf

    def allows(self, seconds: float) -> bool:
        now = time.monotonic()
        if now - self._since > self._lock_seconds:  # The loop's connections outlive many locks.
            self._since = now
        return now + seconds <= self._since + self._lock_seconds / 2
