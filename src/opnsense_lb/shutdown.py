"""SIGTERM and Ctrl-C ask for an orderly end: a pass under way gets time to finish."""

from __future__ import annotations

import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

DRAIN_SECONDS = 30
TERMINATED = 128 + signal.SIGTERM


@contextmanager
def ending_at_once(exit_status: int) -> Iterator[None]:
    """While there is nothing to finish. A container's first process never gets a signal that has no handler."""
    # Not an exception, which a library that is being imported could swallow.
    earlier = signal.signal(signal.SIGTERM, lambda *_: os._exit(exit_status))
    # The image starts Python with the signal blocked, so one that came before this line is delivered now.
    signal.pthread_sigmask(signal.SIG_UNBLOCK, {signal.SIGTERM})
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, earlier)


class Shutdown:
    def __init__(self, drain_seconds: float = DRAIN_SECONDS, saying: str = "") -> None:
        self._drain_seconds, self._saying = drain_seconds, saying
        self._deadline: float | None = None
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, self._on_signal)

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        """Whoever asks twice does not want to wait."""
        if self._saying and not self.is_requested():
            os.write(2, f"{self._saying}\n".encode())  # The signal may have come in the middle of a print.
        self._deadline = time.monotonic() + (0 if self.is_requested() else self._drain_seconds)

    def is_requested(self) -> bool:
        return self._deadline is not None

    def is_overdue(self) -> bool:
        return self._deadline is not None and time.monotonic() >= self._deadline

    def wait(self) -> None:
        while not self.is_requested():
            time.sleep(0.1)
