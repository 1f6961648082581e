"""Just enough of a Kubernetes client to set a scene and look at it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import requests
from requests.adapters import HTTPAdapter

from opnsense_lab.errors import ApiError
from opnsense_lab.manifests import Manifest


def direct_session(ca_file: Path) -> requests.Session:
    """Return a session that the environment's proxies and CA bundles cannot redirect."""
    session = requests.Session()
    session.trust_env = False
    session.verify = str(ca_file)
    session.mount("https://", HTTPAdapter(pool_maxsize=64))
    return session


class RestClient:
    def __init__(self, url: str, ca_file: Path, token: str) -> None:
        self.url = url
        self.ca_file = ca_file
        self.token = token
        self._session = direct_session(ca_file)
        self._session.headers["Authorization"] = f"Bearer {token}"
        self._resources: dict[tuple[str, str], Manifest] = {}

    def get(self, path: str) -> Manifest:
        return self._call("GET", path)

    def post(self, path: str, body: Manifest) -> Manifest:
        return self._call("POST", path, body)

    def patch(self, path: str, merge_patch: Manifest) -> Manifest:
        return self._call("PATCH", path, merge_patch, "application/merge-patch+json")

    def delete(self, path: str) -> Manifest:
        return self._call("DELETE", path)

    def create(self, manifest: Manifest) -> Manifest:
        """Create an object, with its namespace if that is missing and with its status if it has one."""
        collection = self._collection(manifest)
        try:
            created = self.post(collection, manifest)
        except ApiError as error:
            if error.status != 404:
                raise
            self._ensure_namespace(_namespace(manifest))
            created = self.post(collection, manifest)
        if manifest.get("status"):
            return self.patch(f"{collection}/{created['metadata']['name']}/status", {"status": manifest["status"]})
        return created

    def path(self, manifest: Manifest) -> str:
        """Return the path at which an object is read, patched and deleted."""
        return f"{self._collection(manifest)}/{manifest['metadata']['name']}"

    def _collection(self, manifest: Manifest) -> str:
        version, kind = manifest["apiVersion"], manifest["kind"]
        root = f"/apis/{version}" if "/" in version else f"/api/{version}"
        if (root, kind) not in self._resources:
            listed = self.get(root)["resources"]
            self._resources.update({(root, each["kind"]): each for each in listed if "/" not in each["name"]})
        if (resource := self._resources.get((root, kind))) is None:
            raise ApiError(404, f"{version} has no kind {kind}")
        scope = f"/namespaces/{_namespace(manifest)}" if resource["namespaced"] else ""
        return f"{root}{scope}/{resource['name']}"

    def _ensure_namespace(self, name: str) -> None:
        try:
            self.post("/api/v1/namespaces", {"metadata": {"name": name}})
        except ApiError as error:
            if error.status != 409:
                raise

    def _call(self, method: str, path: str, body: Any = None, content_type: str = "application/json") -> Manifest:
        reply = self._session.request(
            method, self.url + path, json=body, headers={"Content-Type": content_type}, timeout=120
        )
        if not reply.ok:
            raise ApiError(reply.status_code, f"{method} {path}: HTTP {reply.status_code}: {reply.text.strip()}")
        answer: Manifest = reply.json()
        return answer


def _namespace(manifest: Manifest) -> str:
    return str(manifest["metadata"].get("namespace", "default"))
