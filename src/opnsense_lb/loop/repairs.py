"""Notice when someone else changes what we keep on a Service, and never fight them over it."""

from __future__ import annotations

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable, Iterable

from opnsense_lb.loop.logs import log

# After so many repairs of one Service, with never a quiet spell between, it is left to the interval.
MOST_REPAIRS, QUIET_SECONDS = 3, 120


class Repairs:
    """Any thread may `note`. The rest is for the loop, between passes, when it is known what its passes wrote."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._noting = clock, threading.Lock()
        self._noted: dict[str, set[str]] = defaultdict(set)
        # A watch may show a write after the pass that made it, or the next one, has ended.
        self._written: deque[frozenset[str]] = deque(maxlen=3)
        self._streaks: dict[str, tuple[int, float]] = {}

    def note(self, service: str, version: str) -> None:
        """Its finalizer, claim or status changed in this resource version."""
        with self._noting:
            self._noted[service].add(version)

    def pass_wrote(self, versions: Iterable[str]) -> None:
        if written := frozenset(versions):
            self._written.append(written)

    def forget(self) -> None:
        """On a standby, every write is someone else's."""
        self._take_noted()

    def due(self) -> str:
        """Return why a pass should run, or ""."""
        now, cause = self._clock(), ""
        if noted := self._take_noted():
            self._streaks = {key: streak for key, streak in self._streaks.items() if now - streak[1] < QUIET_SECONDS}
        for service, versions in noted.items():
            if not versions.difference(*self._written):
                continue
            count = self._streaks.get(service, (0, now))[0] + 1
            self._streaks[service] = (count, now)
            if count <= MOST_REPAIRS:
                cause = cause or f"someone else changed the finalizer, claim or status of Service {service}"
            elif count == MOST_REPAIRS + 1:
                log.warning(
                    f"Something keeps changing the finalizer, claim or status of {service}, so they are now repaired "
                    "only at the interval. Make that tool leave them alone.",
                    extra={"fields": {"service": service}},
                )
        return cause

    def _take_noted(self) -> dict[str, set[str]]:
        with self._noting:
            noted, self._noted = self._noted, defaultdict(set)
        return noted
