"""The lock that keeps passes from interleaving, and its flag that says whether saves await an apply."""

from __future__ import annotations

import time

from .._core.config.settings import Settings
from .._core.failures import ClusterError
from .api import Api, ApiError
from .lease import Lease, lease_path

NAMESPACE = "kube-system"
UNAPPLIED = "opnsense.org/unapplied"
_POLL_SECONDS = 0.2


class Lock:
    def __init__(self, api: Api, settings: Settings, holder: str) -> None:
        self._lease = Lease(api, NAMESPACE, settings.lock_name, holder, settings.lock_seconds)
        self._name, self._seconds = f"{NAMESPACE}/{settings.lock_name}", settings.lock_seconds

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
        deadline = time.time() + self._seconds
        if not self._lease.renew({UNAPPLIED: "yes"} if about_to_save else {}):
            raise ClusterError(
                f"This pass lost the lock {self._name} to another, and stopped. "
                "If the firewall is slow, raise opnsense_lb_lock_seconds."
            )
        return deadline

    def release(self, all_applied: bool) -> None:
        self._lease.release({UNAPPLIED: None} if all_applied else {})


def read_unapplied(api: Api, settings: Settings) -> str:
    try:
        lease = api.get(lease_path(NAMESPACE, settings.lock_name))
    except ApiError as error:
        if error.status == 403:
            return "no"  # Only a dry run gets this far without the right, since a real pass holds the Lease.
        raise
    return str((lease["metadata"].get("annotations") or {}).get(UNAPPLIED, "no")) if lease else "unknown"
