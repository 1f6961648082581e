"""Doing something at a steady pace, and waiting for something to be so."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import NamedTuple, Self

_PATIENCE_SECONDS = 400


class Attempt(NamedTuple):
    started: float
    succeeded: bool


def wait_until(condition: Callable[[], object], what: str) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise SystemExit(f"Gave up after {_PATIENCE_SECONDS} s of waiting until {what}.")
        time.sleep(0.1)


@contextmanager
def every(seconds: float, action: Callable[[], object]) -> Iterator[None]:
    """In a thread. If the action fails, so does the block, at its end."""
    done = threading.Event()

    def repeat() -> None:
        due = time.monotonic()
        while not done.wait(due - time.monotonic()):
            action()
            due += seconds

    with ThreadPoolExecutor(1) as thread:
        repeating = thread.submit(repeat)
        try:
            yield
        finally:
            done.set()
        repeating.result()


class Stream:
    """Asks at a steady rate, however long the answers take. `attempts` has those that have ended."""

    def __init__(self, ask: Callable[[], object], per_second: int, at_once: int = 64) -> None:
        self._ask, self._askers = ask, ThreadPoolExecutor(at_once)
        self._pace = every(1 / per_second, lambda: self._askers.submit(self._attempt))
        self.attempts: list[Attempt] = []

    def __enter__(self) -> Self:
        self._pace.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._pace.__exit__(None, None, None)
        self._askers.shutdown()

    def failures(self) -> list[float]:
        return sorted(attempt.started for attempt in list(self.attempts) if not attempt.succeeded)

    def resumed(self) -> float | None:
        """When the first attempt began that succeeded after one had failed."""
        failures, attempts = self.failures(), list(self.attempts)
        later = (
            attempt.started for attempt in attempts if attempt.succeeded and failures and attempt.started > failures[0]
        )
        return min(later, default=None)

    def _attempt(self) -> None:
        started, succeeded = time.monotonic(), False
        try:
            succeeded = bool(self._ask())
        finally:
            self.attempts.append(Attempt(started, succeeded))
