"""Requests to the API server.

kubernetes.core's `k8s_info` and its lookup answer some failures with an empty list, which here would delete every rule,
and it cannot write a status. So this checks answers itself.
"""

from __future__ import annotations

import json
import re
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import mktime_tz, parsedate_tz
from typing import Any, Self, TypeVar
from urllib.parse import urlencode

import urllib3

from ..model.errors import ClusterError
from ..retries import retrying
from ..settings.table import Settings
from .connection.credential import LoginError
from .connection.session import Session
from .patience import Patience

T = TypeVar("T")
R = TypeVar("R")
Manifest = dict[str, Any]

USER_AGENT = "opnsense-lb"  # and so our field manager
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
        self._session = Session(settings)
        self._seconds, self._patience = seconds, Patience(settings.lock_seconds)
        self.host = self._session.server

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._session.close()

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
                if not error.retry_after or waited > self._seconds or not self._patience.allows(error.retry_after):
                    raise
                time.sleep(error.retry_after)

    def request_once(self, method: str, path: str, body: Manifest | None = None) -> Manifest:
        response = self.open(method, path, body, preload_content=True)
        with suppress(ValueError):
            if isinstance(answer := json.loads(response.data), dict):
                return answer
        raise ApiError(f"The cluster's answer to {method} {path.partition('?')[0]} is cut short or is not JSON.")

    def open(self, method: str, path: str, body: Manifest | None = None, **options: Any) -> Any:
        """Return urllib3's response, if its status is a success."""
        options = {"timeout": urllib3.Timeout(connect=min(5, self._seconds), read=self._seconds), **options}
        payload = None if body is None else json.dumps(body).encode()
        headers = {"Accept": "application/json", "Content-Type": _media(method, body), "User-Agent": USER_AGENT}
        try:
            response = self._session.send(method, path, headers, body=payload, **options)
            if date := parsedate_tz(response.headers.get("Date")):
                self.server_time = mktime_tz(date)
            if response.status < 300:
                return response
            said = _message(response.data)
        except LoginError as error:
            raise ApiError(str(error), 401) from None
        except urllib3.exceptions.HTTPError as error:
            why = getattr(error.__cause__, "strerror", None) or error
            raise ApiError(f"Cannot reach the cluster at {self.host}: {why}. Check it, and the kubeconfig.") from None
        status, pause = response.status, _retry_after(response)
        fix = {401: " Check the kubeconfig's credentials.", 403: " Grant that."}.get(status, "")
        fix += f" It asks us to wait {pause} s. Try again later." if pause else ""
        asked = f"{method} {path.partition('?')[0]}"
        raise ApiError(f"The cluster answered {asked} with HTTP {status}: {said}.{fix}", status, said, pause)


def concurrently(work: Callable[[T], R], inputs: Iterable[T]) -> list[R]:
    with ThreadPoolExecutor(_AT_ONCE) as pool:
        return list(pool.map(work, inputs))


def _media(method: str, body: Manifest | None) -> str:
    """A patch that is a whole manifest is applied on the server. Any other is a strategic merge."""
    if method != "PATCH":
        return "application/json"
    return "application/apply-patch+yaml" if body and "kind" in body else "application/strategic-merge-patch+json"


def _is_a_blip(error: ApiError, _pause: float) -> bool:
    return error.may_pass and not error.retry_after


def _retry_after(response: Any) -> int:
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
