"""Time and memory."""

from __future__ import annotations

import resource
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Self

import psutil


def seconds(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def processor_seconds_of_children() -> float:
    """Of the child processes that have ended so far, with their own children."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


class PeakMemory:
    """The highest PSS of a process with its children, sampled while the block runs. Sampling slows them a little."""

    def __init__(self, pid: int) -> None:
        self._process, self._done = psutil.Process(pid), threading.Event()
        self._thread = threading.Thread(target=self._sample)
        self.megabytes = 0.0

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._done.set()
        self._thread.join()

    def _sample(self) -> None:
        while not self._done.wait(0.03):
            with suppress(psutil.NoSuchProcess):
                self.megabytes = max(self.megabytes, _pss([self._process, *self._process.children(recursive=True)]))


def _pss(processes: Iterable[psutil.Process]) -> float:
    total = 0
    for process in processes:
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 1e6
