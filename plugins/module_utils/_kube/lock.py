"""The lock that keeps passes from interleaving, and its flag that says whether saves await an apply."""

from __future__ import annotations

import math
import time
from collections.abc import Collection

from .._core.config.settings import Settings
from .._core.failures import ClusterError
from .._core.planning.plan import SYNC
from .._core.resources.kinds import KINDS
from .api import Api, ApiError
from .lease import Annotations, Lease, lease_path

NAMESPACE = "kube-system"
UNAPPLIED = "opnsense.org/unapplied"
# Followed by a kind that the flag leaves out. Its value is empty, because 0.1.0 drops such annotations whenever it
# takes the lock: it cannot leave one behind that its own saves have made untrue.
APPLIED = "opnsense.org/applied-"
_POLL_SECONDS = 0.2
_RENEWALS_A_LOCK = 8


class Lock:
    def __init__(self, api: Api, settings: Settings, holder: str) -> None:
        self._lease = Lease(api, NAMESPACE, settings.lock_name, holder, settings.lock_seconds)
        self._name, self.seconds = f"{NAMESPACE}/{settings.lock_name}", settings.lock_seconds
        self._renewed_at = -math.inf
        self._recorded: set[str] | None = None  # what the flag was last said to cover

    def take(self) -> None:
        started = time.monotonic()
        # Whoever deleted the Lease deleted its flag with it.
        while not self._lease.try_acquire(if_new={UNAPPLIED: "unknown"}):
            if time.monotonic() - started > 3 * self._lease.rival_seconds:
                raise ClusterError(
                    f"The lock {self._name} is still held by {self._lease.rival} after "
                    f"{3 * self._lease.rival_seconds} s. Stop that runner, or try again later."
                )
            time.sleep(_POLL_SECONDS)

    def renew(self, about_to_save: bool = False) -> float:
        """Return the Unix time until which the lock is surely ours."""
        deadline = time.time() + self.seconds
        self._renew(_flag(_everything()) if about_to_save else {})
        return deadline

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
        self._lease.release({**_flag(_everything()), UNAPPLIED: None} if all_applied else {})


def _everything() -> set[str]:
    return {*KINDS, SYNC}


def _flag(owed: Collection[str]) -> Annotations:
    return {UNAPPLIED: "yes", **{APPLIED + each: None if each in owed else "" for each in _everything()}}


def read_unapplied(api: Api, settings: Settings) -> tuple[str, tuple[str, ...]]:
    """The flag, and what it leaves out."""
    try:
        lease = api.get(lease_path(NAMESPACE, settings.lock_name))
    except ApiError as error:
        if error.status == 403:
            return "no", ()  # Only a dry run gets this far without the right, since a real pass holds the Lease.
        raise
    annotations = (lease["metadata"].get("annotations") or {}) if lease else {UNAPPLIED: "unknown"}
    applied = sorted(name.removeprefix(APPLIED) for name in annotations if name.startswith(APPLIED))
    return str(annotations.get(UNAPPLIED, "no")), tuple(applied)
