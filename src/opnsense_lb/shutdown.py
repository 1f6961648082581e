"""SIGTERM and Ctrl-C ask for an orderly end: a pass under way gets time to finish."""

from __future__ import annotations

import signal
import time
from types import FrameType

DRAIN_SECONDS = 30


class Shutdown:
    def __init__(self) -> None:
        self._deadline: float | None = None
        for each in (signal.SIGTERM, signal.SIGINT):
            signal.signal(each, self._on_signal)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        """Whoever asks twice does not want to wait."""
        self._deadline = time.monotonic() + (0 if self.is_requested() else DRAIN_SECONDS)

    def is_requested(self) -> bool:
        return self._deadline is not None

    def is_overdue(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline

    def wait(self) -> None:
        while not self.is_requested():
            time.sleep(0.1)
