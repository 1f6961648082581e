"""Riding out a blip, of the cluster or of the firewall."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")
E = TypeVar("E", bound=Exception)

_PAUSES = (0.2, 0.8)


def retrying(work: Callable[[], T], blip: type[E], is_worth_waiting: Callable[[E, float], bool]) -> T:
    """`is_worth_waiting` gets the error, and the seconds that would pass before the next try."""
    for pause in _PAUSES:
        try:
            return work()
        except blip as error:
            if not is_worth_waiting(error, pause):
                raise
        time.sleep(pause)
    return work()
