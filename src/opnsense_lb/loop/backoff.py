"""Pauses that double with each failure."""

from __future__ import annotations

import random


class Backoff:
    def __init__(self, first: float, most: float) -> None:
        self._first = self._next = first
        self._most = most

    def pause(self) -> float:
        """Up to half is left off at random, so that runners that failed together do not retry together."""
        whole, self._next = self._next, min(2 * self._next, self._most)
        return random.uniform(whole / 2, whole)

    def reset(self) -> None:
        self._next = self._first
