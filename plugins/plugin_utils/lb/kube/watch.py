"""List some objects, then follow their changes from that moment on."""

from __future__ import annotations

import json
from collections.abc import Iterator
from urllib.parse import urlencode

import urllib3

from .api import Api, ApiError, Manifest

# The server ends each watch after this long. So a longer silence is a dead connection, not a quiet cluster.
WATCH_SECONDS = 30
GRACE_SECONDS = 10
_PAGE = "250"


class Watch:
    def __init__(self, api: Api, path: str, kind: str, **selectors: str) -> None:
        self._api, self.path, self._kind = api, path, kind
        self._selectors = {name: value for name, value in selectors.items() if value}
        self._version = ""

    def items(self) -> Iterator[Manifest]:
        for page in self._api.pages(self.path, self._kind, limit=_PAGE, **self._selectors):
            self._version = page["metadata"]["resourceVersion"]
            yield from page["items"] or ()

    def events(self) -> Iterator[tuple[str, Manifest]]:
        """Yield ("ADDED", "MODIFIED" or "DELETED", an object) since the last list or event.

        When it ends, call it again. When it raises, changes may have been lost: list again first.
        """
        query = {
            "watch": "true",
            "allowWatchBookmarks": "true",
            "resourceVersion": self._version,
            "timeoutSeconds": WATCH_SECONDS,
            **self._selectors,
        }
        response = self._api.open("GET", f"{self.path}?{urlencode(query)}", seconds=WATCH_SECONDS + GRACE_SECONDS)
        try:
            for line in response:
                happened, manifest = _parse(line)
                self._version = manifest["metadata"]["resourceVersion"]
                if happened != "BOOKMARK":
                    yield happened, manifest
        except urllib3.exceptions.HTTPError:
            raise ApiError(f"The connection to the cluster at {self._api.host} broke or fell silent.") from None
        finally:
            response.close()
            response.release_conn()


def _parse(line: bytes) -> tuple[str, Manifest]:
    try:
        event = json.loads(line)
        happened, manifest = event["type"], event["object"]
    except (ValueError, KeyError, TypeError):
        raise ApiError("The cluster's answer is not a stream of changes. Check any proxy before it.") from None
    if happened == "ERROR":
        said = str(manifest.get("message")).rstrip(".")
        raise ApiError(f"The cluster ended the watch: {said}.", manifest.get("code", 0), said)
    return happened, manifest
