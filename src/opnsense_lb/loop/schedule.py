"""When the next pass is due."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from enum import IntEnum

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.leaders import LONGEST_RETRY_SECONDS
from opnsense_lb.loop.backoff import Backoff
from opnsense_lb.loop.batching import Batches

FIRST_RETRY_SECONDS = 2
# Changes that arrive during a pass are a burst. It has ended after a short silence, and is not waited for forever.
SILENCE_SECONDS, LONGEST_BURST_SECONDS = 0.5, 5
# A change may be the cure for a failure, so it cuts the backoff short. A busy cluster must not cut it to nothing.
REST_SECONDS = 5


class Urgency(IntEnum):
    ARRIVAL = 0  # a new Service, which may wait for others
    CHANGE = 1  # waits for the end of a burst
    CLOSING = 2  # may close or remove something, and waits only after a failed pass
    VERDICT = 3  # waits for nothing


Trigger = Callable[[str, Urgency], None]


class Schedule:
    """Any thread may `trigger`."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._changed = threading.Condition()
        self._backoff = Backoff(FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)
        self._cause, self._is_burst, self._has_failed = "", False, False
        self._urgency, self._batches = Urgency.ARRIVAL, Batches()
        self._triggered_at = self._ended_at = self._timer_at = -math.inf
        # A pass reads the site only if an interval has gone by since one did. So the interval counts from the end of
        # the last pass that began after it was over: no sooner, and no triggered pass puts it off.
        self._interval_from, self._interval, self._is_interval_over = -math.inf, 0.0, True

    def trigger(self, cause: str, urgency: Urgency = Urgency.CHANGE) -> None:
        with self._changed:
            self._cause, self._triggered_at = self._cause or cause, self._clock()
            self._urgency = max(self._urgency, urgency)
            if urgency == Urgency.ARRIVAL:
                self._batches.arrive(self._triggered_at)
            self._changed.notify()

    def take(self, seconds: float = 0) -> str:
        """Wait up to that long for a pass to fall due. Return why it is, or ""."""
        with self._changed:
            if not self._changed.wait_for(lambda: self._clock() >= self._due_at(), seconds):
                return ""
            cause, self._cause, self._urgency = self._cause, "", Urgency.ARRIVAL
            self._batches.take()
            self._is_interval_over |= self._clock() >= self._interval_from + self._interval
            return cause or ("the last pass failed" if self._has_failed else "the interval is over")

    def is_triggered(self, at_least: Urgency = Urgency.ARRIVAL) -> bool:
        return bool(self._cause) and self._urgency >= at_least

    def pass_ended(self, interval: float, has_failed: bool, at_latest: float = math.inf) -> None:
        with self._changed:
            if not has_failed:
                self._backoff.reset()
            self._ended_at, self._has_failed, self._is_burst = self._clock(), has_failed, bool(self._cause)
            if self._is_interval_over and not has_failed:
                self._interval_from, self._is_interval_over = self._ended_at, False
            self._interval = interval
            due_at = self._ended_at + self._backoff.pause() if has_failed else self._interval_from + interval
            self._timer_at = min(self._ended_at + at_latest, due_at)

    def _due_at(self) -> float:
        if not self._cause:
            return self._timer_at
        if self._has_failed and self._urgency < Urgency.VERDICT:
            return min(self._timer_at, self._ended_at + REST_SECONDS)
        due_at = self._triggered_at
        if self._is_burst and self._urgency < Urgency.CLOSING:
            due_at = min(due_at + SILENCE_SECONDS, self._ended_at + LONGEST_BURST_SECONDS)
        if self._urgency == Urgency.ARRIVAL:
            due_at = max(due_at, self._batches.due_at())
        return min(self._timer_at, due_at)
