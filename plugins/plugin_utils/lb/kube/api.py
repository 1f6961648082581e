"""Requests to the API server.

kubernetes.core's `k8s_info` and its lookup answer some failures with an empty list, which here would delete every rule,
and it cannot write a status. So this uses only the client beneath them, and checks each answer itself.
"""

from __future__ import annotations

import json
import math
import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Self, TypeVar
from urllib.parse import urlencode

from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError

from ..model.errors import ClusterError
from ..outside import outside, retrying
from ..settings.table import Settings
from .connection.login import LoginError
from .connection.session import Session

T = TypeVar("T")
R = TypeVar("R")
Manifest = dict[str, Any]

_AT_ONCE = 8
_PAGE = 1000


class ApiError(ClusterError):
    def __init__(self, message: str, status: int = 0, said: str = "", retry_after: int = 0) -> None:
        """`status` is 0 where no answer came. `retry_after` is how many seconds the server asked us to wait."""
        super().__init__(message)
        self.status, self.said, self.retry_after = status, said, retry_after

    @property
    def may_pass(self) -> bool:
        # A webhook that hangs concerns only the objects that it matches, and each try would wait for it again.
        return self.status in (0, 429) or (self.status >= 500 and "failed calling webhook" not in self.said)


class Api:
    server_time = 0
    """Unix time by the API server's clock, as of its last answer."""

    def __init__(self, settings: Settings, seconds: float = 20) -> None:
        """`seconds` is how long one answer is waited for."""
        self._seconds, self._lock_seconds, self._waiting_since = seconds, settings.lock_seconds, -math.inf
        self._opened = ExitStack()
        self.host = settings.cluster.server if settings.cluster else ""
        if (transport := outside.cluster) is None:
            transport = session = self._opened.enter_context(closing(Session(settings)))
            self.host = session.server
        self._transport = transport

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._opened.close()

    def get(self, path: str) -> Manifest | None:
        try:
            return self.request("GET", path)
        except ApiError as error:
            if error.status == 404:
                return None
            raise

    def delete(self, path: str) -> bool:
        """Return whether it was still there."""
        try:
            self.request("DELETE", path)
        except ApiError as error:
            if error.status == 404:
                return False
            raise
        return True

    def items(self, path: str, kind: str, **query: str) -> Iterator[Manifest]:
        """Yield a whole list, a page at a time, or raise. A failed or partial list is never an empty one."""
        for page in self.pages(path, kind, **query):
            yield from page["items"] or ()

    def pages(self, path: str, kind: str, **query: str) -> Iterator[Manifest]:
        query = {"limit": str(_PAGE), **{name: value for name, value in query.items() if value}}
        while True:
            page = self.request("GET", f"{path}?{urlencode(query)}")
            metadata = page.get("metadata") or {}
            if page.get("kind") != f"{kind}List" or not metadata.get("resourceVersion") or "items" not in page:
                raise ApiError(
                    f"The cluster's answer to GET {path} is not a list of {kind}s. Check any proxy before it."
                )
            yield page
            if not metadata.get("continue"):
                return
            query["continue"] = metadata["continue"]

    def request(self, method: str, path: str, body: Manifest | None = None) -> Manifest:
        """A blip is retried, so every write must be safe to repeat."""
        waited = 0
        while True:
            try:
                return retrying(lambda: self.request_once(method, path, body), ApiError, _is_a_blip)
            except ApiError as error:
                waited += error.retry_after
                if not error.retry_after or waited > self._seconds or not self._may_wait(error.retry_after):
                    raise
                outside.clock.sleep(error.retry_after)

    def _may_wait(self, seconds: float) -> bool:
        """All of a task's waits together get half the lock, so that two tasks fit between two renewals."""
        now = outside.clock.monotonic()
        if now - self._waiting_since > self._lock_seconds:  # The loop's connections outlive many locks.
            self._waiting_since = now
        return now + seconds <= self._waiting_since + self._lock_seconds / 2

    def request_once(self, method: str, path: str, body: Manifest | None = None) -> Manifest:
        with self._explaining_failures():
            text = self.open(method, path, body).data
        with suppress(ValueError):
            if isinstance(answer := json.loads(text or b""), dict):
                return answer
        raise ApiError(f"The cluster's answer to {method} {path.partition('?')[0]} is cut short or is not JSON.")

    def open(self, method: str, path: str, body: Manifest | None = None, seconds: float = 0) -> BaseHTTPResponse:
        """Return the response unread, if its status is a success. `seconds` overrides how long it may be silent."""
        with self._explaining_failures():
            response = self._transport.send(method, path, body, seconds or self._seconds)
            if date := parsedate_tz(response.headers.get("Date")):
                self.server_time = mktime_tz(date)
            if response.status < 300:
                return response
            said = _message(response.data)
        status, pause = response.status, _retry_after(response)
        fix = {401: " Check the kubeconfig's credentials.", 403: " Grant that."}.get(status, "")
        fix += f" It asks us to wait {pause} s. Try again later." if pause else ""
        asked = f"{method} {path.partition('?')[0]}"
        raise ApiError(f"The cluster answered {asked} with HTTP {status}: {said}.{fix}", status, said, pause)

    @contextmanager
    def _explaining_failures(self) -> Iterator[None]:
        try:
            yield
        except LoginError as error:
            raise ApiError(str(error), 401) from None
        except HTTPError as error:
            why = getattr(error.__cause__, "strerror", None) or error
            raise ApiError(f"Cannot reach the cluster at {self.host}: {why}. Check it, and the kubeconfig.") from None


def concurrently(work: Callable[[T], R], inputs: Iterable[T]) -> list[R]:
    with outside.threads(_AT_ONCE) as pool:
        return list(pool.map(work, inputs))


def _is_a_blip(error: ApiError, _pause: float) -> bool:
    return error.may_pass and not error.retry_after


def _retry_after(response: BaseHTTPResponse) -> int:
    """Whole seconds, as client-go reads it."""
    asked = response.headers.get("Retry-After", "")
    return (
        int(asked) if (response.status == 429 or response.status >= 500) and re.fullmatch(r"[0-9]{1,9}", asked) else 0
    )


def _message(body: bytes) -> str:
    try:
        return str(json.loads(body)["message"]).rstrip(".")
    except (ValueError, KeyError, TypeError):
        return "no reason given"
