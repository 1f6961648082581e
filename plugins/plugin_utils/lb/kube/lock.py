"""Leases, and the lock: the Lease that keeps passes from interleaving, and says which saves await an apply.

A Lease is taken and kept by compare-and-swap. No clock is ever compared across machines.
"""

from __future__ import annotations

import math
import os
import re
import secrets
import socket
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime

from ..kinds.registry import KINDS
from ..model.errors import WAITING, ClusterError
from ..model.records import Record, from_plain, to_text
from ..model.site import Refresh
from ..outside import outside
from ..plan.diff import RETRY_SECONDS
from ..plan.types import SYNC
from ..settings.table import Settings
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


def put_lease(api: Api, path: str, lease: Manifest, annotations: Mapping[str, str]) -> None:
    """PUT creates a Lease too, and unlike POST lets RBAC allow just this name."""
    metadata = {**lease["metadata"], "annotations": annotations}
    api.request("PUT", path, {**lease, "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata})


class Lease:
    def __init__(self, api: Api, namespace: str, name: str, identity: str, seconds: int) -> None:
        self._api, self._path, self._name, self._seconds = api, lease_path(namespace, name), name, seconds
        self.identity = identity
        self._seen = ("", 0.0)
        # Whoever held it at the last look, and for how long they asked.
        self.rival, self.rival_seconds = "", seconds
        self.found: Manifest = {"metadata": {}}

    def if_free(self, is_dead: Callable[[str], bool] = lambda holder: False) -> Manifest | None:
        """Return it if nobody living holds it. A holder whom we saw not renew it for its whole duration is dead."""
        stored = self.found = self._api.get(self._path) or {"metadata": {"name": self._name}}
        holder = holder_of(stored)
        if holder in ("", self.identity) or is_dead(holder):
            return stored
        self.rival, self.rival_seconds = holder, stored["spec"].get("leaseDurationSeconds") or self._seconds
        if (version := stored["metadata"]["resourceVersion"]) != self._seen[0]:
            self._seen = (version, outside.clock.monotonic())
        return stored if self.seconds_unrenewed() >= self.rival_seconds else None

    def seconds_unrenewed(self) -> float:
        """Since `if_free` last saw a rival's Lease change."""
        return outside.clock.monotonic() - self._seen[1]

    def expires_at(self) -> float:
        """When a rival that does not renew it again is dead, on the monotonic clock."""
        return self._seen[1] + self.rival_seconds

    def acquire(self, free: Manifest, annotations: Annotations) -> bool:
        """Take what `if_free` returned. Return False if someone else was faster."""
        return self._swap(free, self.identity, annotations)

    def renew(self, annotations: Annotations | None = None) -> bool:
        """Return whether it is still ours."""
        return self._update(self.identity, annotations or {})

    def release(self, annotations: Annotations | None = None) -> None:
        self._update("", annotations or {})

    def _update(self, holder: str, annotations: Annotations) -> bool:
        # A conflict need not be another runner's write: it may be our own write, whose answer was lost.
        for _ in range(3):
            stored = self._api.get(self._path)
            if not stored or holder_of(stored) != self.identity:
                return False
            if self._swap(stored, holder, annotations):
                return True
        return False

    def _swap(self, stored: Manifest, holder: str, annotations: Annotations) -> bool:
        now = datetime.fromtimestamp(outside.clock.time(), UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
        spec = stored.get("spec") or {}
        if holder and holder != spec.get("holderIdentity"):
            spec = {**spec, "acquireTime": now}
        spec = {**spec, "holderIdentity": holder, "leaseDurationSeconds": self._seconds, "renewTime": now}
        kept = {name: value for name, value in {**annotations_of(stored), **annotations}.items() if value is not None}
        try:
            put_lease(self._api, self._path, {**stored, "spec": spec}, kept)
        except ApiError as error:
            if error.status == 409 or (error.status == 422 and "resourceVersion" not in stored["metadata"]):
                return False
            raise
        return True


_VARIABLE = "OPNSENSE_LB_LOOP"


class LoopPass(Record):
    """What the loop tells each of its passes, through the environment. Any other pass is a single pass."""

    identity: str  # the loop's, as on the leader's Lease
    interval: int
    predecessor: str = ""  # the leader whose Lease the loop took
    has_been_in_force: bool = False  # whether one of its passes has used its policy
    predecessor_ends_at: float = 0  # it may write until then, on this machine's monotonic clock

    def environment(self) -> dict[str, str]:
        return {_VARIABLE: to_text(self)}

    def new_holder(self) -> str:
        return f"{self.identity}/{secrets.token_hex(4)}"

    def has_outlived(self, holder: str) -> bool:
        """A loop runs one pass at a time, and no process of a pass outlives the pass or its loop's lead."""
        loop = holder.rpartition("/")[0]
        has_ended = loop == self.predecessor and outside.clock.monotonic() >= self.predecessor_ends_at
        return bool(loop) and (loop == self.identity or has_ended)


def this_loop_pass() -> LoopPass | None:
    text = os.environ.get(_VARIABLE)
    return from_plain(LoopPass, text) if text else None


NAMESPACE = "kube-system"
UNAPPLIED = "opnsense.org/unapplied"
# Followed by a kind that the flag leaves out. Its value is empty, because 0.1.0 drops such annotations whenever it
# takes the lock: it cannot leave one behind that its own saves have made untrue.
APPLIED = "opnsense.org/applied-"
REVERTED = "opnsense.org/reverted"
REFRESHED = "opnsense.org/refreshed"
LOOP = "opnsense.org/loop"
LOOP_ORIGIN = "opnsense.org/loop-origin"
FIREWALL_AWAY = "opnsense.org/firewall-away"
# A pass renews the lock while it makes progress, so it may rightly last many times the lock's duration.
LOCKS_A_PASS = 15
_POLL_SECONDS = 0.2
_MOST_KEYS = 4
_RENEWALS_A_LOCK = 8


class Lock:
    def __init__(self, api: Api, settings: Settings, holder: str) -> None:
        self._api, self._settings = api, settings
        self._lease = Lease(api, NAMESPACE, settings.lock_name, holder, settings.lock_seconds)
        self._name, self.seconds = f"{NAMESPACE}/{settings.lock_name}", settings.lock_seconds
        self._renewed_at = -math.inf
        self._recorded: set[str] | None = None  # what the flag was last said to cover

    def take(self, say: Callable[[str], None], loop: LoopPass | None = None) -> Manifest:
        """Return the Lease as it was found. `say` is told of each holder that is waited for."""
        started, waited_for = outside.clock.monotonic(), ""
        while True:
            free = self._lease.if_free(lambda holder: bool(loop and loop.has_outlived(holder)))
            if free and self._lease.acquire(free, self._annotations_for(free, loop)):
                return free
            rival, seconds = self._lease.rival, self._lease.rival_seconds
            if rival != waited_for:
                waited_for = rival
                takeover = f"It is taken over if not renewed for {seconds} s."
                say(f"{WAITING} the lock {self._name}: {rival} holds it. {takeover}")
            if outside.clock.monotonic() - started > LOCKS_A_PASS * seconds:
                raise ClusterError(
                    f"The lock {self._name} is still held by {rival} after {LOCKS_A_PASS * seconds} s. "
                    "Stop that runner, or try again later."
                )
            outside.clock.sleep(_POLL_SECONDS)

    def _annotations_for(self, free: Manifest, loop: LoopPass | None) -> Annotations:
        annotations: dict[str, str | None] = {}
        if "resourceVersion" not in free["metadata"]:
            annotations[UNAPPLIED] = "unknown"  # Whoever deleted the Lease deleted its flag with it.
        if loop:
            settings = self._settings
            until = self._api.server_time + loop.interval + 2 * settings.lock_seconds
            annotations[LOOP] = f"lease={settings.lease_namespace}/{settings.leader_name} until={until}"
            annotations[LOOP_ORIGIN] = settings.origin
        return annotations

    def annotate(self, annotations: Annotations) -> None:
        """If the lock is lost, nothing is written, and the next `renew` says so."""
        self._lease.renew(annotations)

    def note_reverted(self, digests: Collection[str]) -> None:
        """Every runner may write the lock, so this is kept here and not on the state Lease."""
        waiting = _reverted(_read_annotations(self._api, self._settings), self._api.server_time)
        waiting |= dict.fromkeys(digests, self._api.server_time + RETRY_SECONDS)
        self.annotate({REVERTED: " ".join(f"{digest}={until}" for digest, until in waiting.items())})

    def renew(self, about_to_save: bool = False, sparing: Collection[str] = ()) -> None:
        self._renew(_flag(_everything().difference(sparing)) if about_to_save else {})

    def keep(self, pending_applies: Collection[str] | None = None) -> None:
        """Renew it if that is due, or to have the flag cover just these kinds. Ride out a blip if that is safe."""
        pending = self._recorded if pending_applies is None else set(pending_applies)
        if pending == self._recorded and self._age() < self.seconds / _RENEWALS_A_LOCK:
            return
        try:
            self._renew({} if pending_applies is None else _flag(pending_applies))
        except ApiError as error:
            is_covered = pending is None or (self._recorded is not None and self._recorded >= pending)
            if not (is_covered and error.may_pass and self._age() < self.seconds / 2):
                raise
        self._recorded = pending  # Even a write that failed may have landed.

    def _age(self) -> float:
        return outside.clock.monotonic() - self._renewed_at

    def _renew(self, annotations: Annotations) -> None:
        started = outside.clock.monotonic()
        if not self._lease.renew(annotations):
            raise ClusterError(
                f"This pass lost the lock {self._name} to another, and stopped. "
                "If the firewall is slow, raise opnsense_lb_lock_seconds."
            )
        self._renewed_at = started

    def release(self, all_applied: bool, refreshes: Sequence[Refresh] = ()) -> None:
        """The times of refreshes are kept here, so that a refresh that finds nothing new writes nothing else."""
        notes = {REFRESHED: to_text(refreshes[:_MOST_KEYS])} if refreshes else {}
        cleared = {**_flag(_everything()), UNAPPLIED: None, FIREWALL_AWAY: None} if all_applied else {}
        self._lease.release({**notes, **cleared})


def _everything() -> set[str]:
    return {*KINDS, SYNC}


def _flag(pending_applies: Collection[str]) -> Annotations:
    return {UNAPPLIED: "yes", **{APPLIED + kind: None if kind in pending_applies else "" for kind in _everything()}}


def read_notes(api: Api, settings: Settings) -> tuple[str, tuple[str, ...], tuple[str, ...], tuple[Refresh, ...]]:
    """The flag, what it leaves out, the reverted changes that are not to be tried again yet, and the refreshes."""
    annotations = _read_annotations(api, settings)
    applied = sorted(name.removeprefix(APPLIED) for name in annotations if name.startswith(APPLIED))
    reverted = _reverted(annotations, api.server_time)
    refreshes: tuple[Refresh, ...] = ()
    with suppress(ValueError, RecursionError):
        refreshes = from_plain(tuple[Refresh, ...], annotations.get(REFRESHED, "[]"))
    return annotations.get(UNAPPLIED, "no"), tuple(applied), tuple(reverted), refreshes


def _read_annotations(api: Api, settings: Settings) -> Mapping[str, str]:
    try:
        lease = api.get(lease_path(NAMESPACE, settings.lock_name))
    except ApiError as error:
        if error.status == 403:
            return {}  # Only a dry run gets this far without the right, since a real pass holds the Lease.
        raise
    return annotations_of(lease) if lease else {UNAPPLIED: "unknown"}


def _reverted(annotations: Mapping[str, str], now: int) -> dict[str, int]:
    entries = re.findall(r"(\w+)=(\d{1,12})", annotations.get(REVERTED, ""))
    return {digest: int(until) for digest, until in entries if int(until) > now}
