"""A Lease, taken and kept by compare-and-swap. No clock is ever compared across machines."""

from __future__ import annotations

import os
import secrets
import socket
import time
from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from .api import Api, ApiError, Manifest

Annotations = Mapping[str, str | None]
"""None removes one."""


def new_identity() -> str:
    return f"{socket.gethostname()}_{os.getpid()}_{secrets.token_hex(4)}"


def lease_path(namespace: str, name: str) -> str:
    return f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases/{name}"


def holder_of(lease: Manifest) -> str:
    return str((lease.get("spec") or {}).get("holderIdentity") or "")


def annotations_of(lease: Manifest | None) -> Mapping[str, str]:
    return (lease["metadata"].get("annotations") or {}) if lease else {}


class Lease:
    def __init__(self, api: Api, namespace: str, name: str, identity: str, seconds: int) -> None:
        self._api, self._path, self._name, self._seconds = api, lease_path(namespace, name), name, seconds
        self.identity = identity
        self._seen = ("", 0.0)
        # Whoever held it at the last look, and for how long they asked.
        self.rival, self.rival_seconds = "", seconds

    def if_free(self, is_dead: Callable[[str], bool] = lambda holder: False) -> Manifest | None:
        """Return it if nobody living holds it. A holder whom we saw not renew it for its whole duration is dead."""
        stored = self._api.get(self._path) or {"metadata": {"name": self._name}}
        holder = holder_of(stored)
        if holder in ("", self.identity) or is_dead(holder):
            return stored
        self.rival, self.rival_seconds = holder, stored["spec"].get("leaseDurationSeconds") or self._seconds
        if (version := stored["metadata"]["resourceVersion"]) != self._seen[0]:
            self._seen = (version, time.monotonic())
        return stored if self.seconds_unrenewed() >= self.rival_seconds else None

    def seconds_unrenewed(self) -> float:
        """Since `if_free` last saw a rival's Lease change."""
        return time.monotonic() - self._seen[1]

    def acquire(self, free: Manifest, annotations: Annotations) -> bool:
        """Take what `if_free` returned. Return False if someone else was faster."""
        return self._swap(free, self.identity, annotations)

    def renew(self, annotations: Annotations | None = None) -> bool:
        """Return whether it is still ours."""
        return self._update(self.identity, annotations or {})

    def release(self, annotations: Annotations | None = None) -> None:
        self._update("", annotations or {})

    def _update(self, holder: str, annotations: Annotations) -> bool:
        # A conflict need not be a rival: it may be our own write, whose answer was lost.
        for _ in range(3):
            stored = self._api.get(self._path)
            if not stored or (stored.get("spec") or {}).get("holderIdentity") != self.identity:
                return False
            if self._swap(stored, holder, annotations):
                return True
        return False

    def _swap(self, stored: Manifest, holder: str, annotations: Annotations) -> bool:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = stored.get("spec") or {}
        if holder and holder != spec.get("holderIdentity"):
            spec = {**spec, "acquireTime": now}
        merged = {**(stored["metadata"].get("annotations") or {}), **annotations}
        kept = {name: value for name, value in merged.items() if value is not None}
        lease = {
            "apiVersion": "coordination.k8s.io/v1",
            "kind": "Lease",
            "metadata": {**stored["metadata"], "annotations": kept},
            "spec": {**spec, "holderIdentity": holder, "leaseDurationSeconds": self._seconds, "renewTime": now},
        }
        try:
            # PUT creates a Lease too, and unlike POST lets RBAC allow just this name.
            self._api.request("PUT", self._path, lease)
        except ApiError as error:
            if error.status == 409 or (error.status == 422 and "resourceVersion" not in stored["metadata"]):
                return False
            raise
        return True
