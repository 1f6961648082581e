"""How long requests to the firewall may take. Only the monotonic clock counts, so setting the time changes nothing."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from ..outside import outside

T = TypeVar("T")

# With the default lock this outlasts the 120 s for which OPNsense itself waits for a reload.
_LOCKS_AN_APPLY = 2.5
_CHECKS_A_LOCK = 6


class Deadline:
    """All requests together get `seconds`. With `keep_lock`, which is called meanwhile, each gets that long."""

    def __init__(self, seconds: float, keep_lock: Callable[[], None] | None = None) -> None:
        self._seconds, self._keep_lock = seconds, keep_lock
        self._end = outside.clock.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self._seconds if self._keep_lock else self._end - outside.clock.monotonic()

    def keeping(self, keep_lock: Callable[[], None]) -> Deadline:
        return Deadline(self._seconds, keep_lock)

    def share(self, share: float) -> Deadline:
        """A shorter one, which ends before the lock needs keeping again."""
        if self._keep_lock:
            self._keep_lock()
        return Deadline(self.seconds_left * share)

    def run(self, request: Callable[[float], T], is_apply: bool = False) -> T:
        """Give `request` its seconds, and raise TimeoutError once they are over.

        A socket's timeout starts anew with each byte, so the request runs in a thread that can be left behind.
        """
        seconds = self.seconds_left
        if self._keep_lock:
            self._keep_lock()
            seconds *= _LOCKS_AN_APPLY if is_apply else 1
        if seconds <= 0:
            raise TimeoutError
        end, outcome = outside.clock.monotonic() + seconds, Future[T]()

        def carry_out() -> None:
            try:
                outcome.set_result(request(seconds))
            except BaseException as error:
                outcome.set_exception(error)

        outside.detach(carry_out)
        while not wait([outcome], min(end - outside.clock.monotonic(), self._seconds / _CHECKS_A_LOCK)).done:
            if outside.clock.monotonic() >= end:
                raise TimeoutError
            if self._keep_lock:
                self._keep_lock()
        return outcome.result()
