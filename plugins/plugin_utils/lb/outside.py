"""How the library reaches beyond itself: the clock, threads, and the transports to the two servers."""

from __future__ import annotations

import ssl
import time
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from threading import Thread
from typing import Any, Protocol, TypeVar

from msgspec import Struct
from urllib3 import BaseHTTPResponse

T = TypeVar("T")
E = TypeVar("E", bound=Exception)

CONNECT_SECONDS = 5
_PAUSES = (0.2, 0.8)


class Transport(Protocol):
    def send(self, method: str, path: str, body: Any, seconds: float) -> BaseHTTPResponse:
        """Return the answer, whatever its status, or raise urllib3's HTTPError if none comes.

        `path` includes the query. `body` is sent as JSON, unless it is None. `seconds` is the longest silence.
        """


class Clock(Protocol):
    def monotonic(self) -> float: ...
    def time(self) -> float: ...
    def time_ns(self) -> int: ...
    def sleep(self, seconds: float, /) -> None: ...


def _in_a_daemon_thread(work: Callable[[], None]) -> None:
    Thread(target=work, daemon=True).start()


class Outside(Struct):
    """A transport of None is the real connection that the settings name."""

    clock: Clock = time
    threads: Callable[..., Executor] = ThreadPoolExecutor
    detach: Callable[[Callable[[], None]], None] = _in_a_daemon_thread  # for work that may be left behind
    cluster: Transport | None = None
    firewall: Transport | None = None


outside = Outside()
"""Tests inject their own parts here."""


def tls_context(verify: bool) -> ssl.SSLContext:
    """The context checks chain and name as kubectl does, on any Python. The caller adds the authorities."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    # Not VERIFY_X509_STRICT, the default since Python 3.13: older OPNsense and MicroK8s made CAs with no keyUsage.
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    if not verify:
        context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    return context


def retrying(work: Callable[[], T], blip: type[E], is_worth_waiting: Callable[[E, float], bool]) -> T:
    """`is_worth_waiting` gets the error, and the seconds that would pass before the next try."""
    for pause in _PAUSES:
        try:
            return work()
        except blip as error:
            if not is_worth_waiting(error, pause):
                raise
        outside.clock.sleep(pause)
    return work()
