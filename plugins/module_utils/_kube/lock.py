"""The lock that keeps passes from interleaving, and its flag that says whether saves await an apply."""

from __future__ import annotations

import math
import re
import time
from collections.abc import Callable, Collection

from .._core.config.settings import Settings
from .._core.failures import ClusterError
from .._core.messages import WAITING
from .._core.planning.optional_kinds import RETRY_SECONDS
from .._core.planning.plan import SYNC
from .._core.resources.kinds import KINDS
from .api import Api, ApiError, Manifest
from .lease import Annotations, Lease, lease_path
from .loop_pass import LoopPass

NAMESPACE = "kube-system"
UNAPPLIED = "opnsense.org/unapplied"
# Followed by a kind that the flag leaves out. Its value is empty, because 0.1.0 drops such annotations whenever it
# takes the lock: it cannot leave one behind that its own saves have made untrue.
APPLIED = "opnsense.org/applied-"
REVERTED = "opnsense.org/reverted"
LOOP = "opnsense.org/loop"
LOOP_ORIGIN = "opnsense.org/loop-origin"
FIREWALL_AWAY = "opnsense.org/firewall-away"
# A pass renews the lock while it makes progress, so it may rightly last many times the lock's duration.
LOCKS_A_PASS = 15
_POLL_SECONDS = 0.2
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
        started, waited_for = time.monotonic(), ""
        while True:
            free = self._lease.if_free(lambda holder: bool(loop and loop.has_outlived(holder)))
            if free and self._lease.acquire(free, self._annotations_for(free, loop)):
                return free
            rival, seconds = self._lease.rival, self._lease.rival_seconds
            if rival != waited_for:
                waited_for = rival
                say(f"{WAITING} {self._name}: {rival} holds it. It is taken over if not renewed for {seconds} s.")
            if time.monotonic() - started > LOCKS_A_PASS * seconds:
                raise ClusterError(
                    f"The lock {self._name} is still held by {rival} after {LOCKS_A_PASS * seconds} s. "
                    "Stop that runner, or try again later."
                )
            time.sleep(_POLL_SECONDS)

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

    def keep(self, owed: Collection[str] | None = None) -> None:
        """Renew it if that is due, or to have the flag cover just what is `owed`. Ride out a blip if it is safe."""
        age = time.monotonic() - self._renewed_at
        is_covered = owed is None or (self._recorded is not None and self._recorded.issuperset(owed))
        if (owed is None or set(owed) == self._recorded) and age < self.seconds / _RENEWALS_A_LOCK:
            return
        try:
            self._renew({} if owed is None else _flag(owed))
        except ApiError as error:
            if not (is_covered and error.may_pass and time.monotonic() - self._renewed_at < self.seconds / 2):
                raise
        # Also after an error, since the write may have landed.
        self._recorded = self._recorded if owed is None else set(owed)

    def _renew(self, annotations: Annotations) -> None:
        started = time.monotonic()
        if not self._lease.renew(annotations):
            raise ClusterError(
                f"This pass lost the lock {self._name} to another, and stopped. "
                "If the firewall is slow, raise opnsense_lb_lock_seconds."
            )
        self._renewed_at = started

    def release(self, all_applied: bool) -> None:
        self._lease.release({**_flag(_everything()), UNAPPLIED: None, FIREWALL_AWAY: None} if all_applied else {})


def _everything() -> set[str]:
    return {*KINDS, SYNC}


def _flag(owed: Collection[str]) -> Annotations:
    return {UNAPPLIED: "yes", **{APPLIED + each: None if each in owed else "" for each in _everything()}}


def read_notes(api: Api, settings: Settings) -> tuple[str, tuple[str, ...], tuple[str, ...]]:
    """The flag, what it leaves out, and the reverted changes that are not to be tried again yet."""
    annotations = _read_annotations(api, settings)
    applied = sorted(name.removeprefix(APPLIED) for name in annotations if name.startswith(APPLIED))
    reverted = _reverted(annotations, api.server_time) if REVERTED in annotations else {}
    return annotations.get(UNAPPLIED, "no"), tuple(applied), tuple(reverted)


def _read_annotations(api: Api, settings: Settings) -> dict[str, str]:
    try:
        lease = api.get(lease_path(NAMESPACE, settings.lock_name))
    except ApiError as error:
        if error.status == 403:
            return {}  # Only a dry run gets this far without the right, since a real pass holds the Lease.
        raise
    return (lease["metadata"].get("annotations") or {}) if lease else {UNAPPLIED: "unknown"}


def _reverted(annotations: dict[str, str], now: int) -> dict[str, int]:
    entries = re.findall(r"(\w+)=(\d{1,12})", annotations.get(REVERTED, ""))
    return {digest: int(until) for digest, until in entries if int(until) > now}
