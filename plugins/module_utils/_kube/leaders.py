"""The loop's leader Leases, as other runners see them."""

from __future__ import annotations

import re
import time

from .._core.config.settings import Settings
from .._core.failures import ClusterError
from . import lock
from .api import Api, ApiError, Manifest
from .lease import annotations_of, holder_of, lease_path

# On a leader Lease, so that it is found whatever lease_name and lease_namespace its loop was given.
CLASS_ANNOTATION = "opnsense.org/leads-class"
LEASE_SECONDS = 15


class Leader:
    """The loop whose pass last took the lock."""

    def __init__(self, api: Api, settings: Settings) -> None:
        self._api, self._settings = api, settings
        self._dead: Manifest | None = None  # its Lease, once that has been watched in vain

    def lives(self, lock_lease: Manifest | None) -> bool:
        path, next_pass_by = last_loop(self._settings, lock_lease)
        try:
            seen = self._api.get(path)
        except ApiError as error:
            if error.status != 403:
                raise
            return self._api.server_time < next_pass_by  # A CronJob may not read the leader's Lease.
        if seen and seen != self._dead and living_leader(self._api, path, seen):
            return True
        self._dead = seen
        return False

    def has_a_file(self) -> bool:
        """Whether it still leads, and has its own policy from a settings file or an inventory."""
        lock_lease = self._api.get(lease_path(lock.NAMESPACE, self._settings.lock_name))
        return annotations_of(lock_lease).get(lock.LOOP_ORIGIN) == "file" and self.lives(lock_lease)


def refuse_while_led(api: Api, settings: Settings) -> None:
    for path, seen in leader_leases(api, settings).items():
        if holder := living_leader(api, path, seen):
            name = "{namespace}/{name}".format_map(seen["metadata"])
            raise ClusterError(
                f"A loop is running ({holder}, on the Lease {name}) and would put everything back. "
                "Stop it first: uninstall the chart, or scale its Deployment to 0."
            )


def living_leader(api: Api, path: str, seen: Manifest) -> str:
    """A loop that was killed leaves its name behind. Only a renewal shows that one lives."""
    # Not the duration that the Lease gives: anyone can make such a Lease in their own namespace.
    patience = time.monotonic() + (LEASE_SECONDS if holder_of(seen) else 0)
    while time.monotonic() < patience and (now := api.get(path)):
        if holder_of(now) and now["metadata"]["resourceVersion"] != seen["metadata"]["resourceVersion"]:
            return holder_of(now)
        time.sleep(0.5)
    return ""


def last_loop(settings: Settings, lock_lease: Manifest | None) -> tuple[str, int]:
    """The path of the leader's Lease, and the time by which that loop runs its next pass, as its passes noted them."""
    noted = re.fullmatch(r"lease=([-.\w]+)/([-.\w]+) until=(\d{1,12})", annotations_of(lock_lease).get(lock.LOOP, ""))
    if noted:
        return lease_path(noted[1], noted[2]), int(noted[3])
    return lease_path(settings.lease_namespace, settings.leader_name), 0


def remove_leases(api: Api, settings: Settings) -> list[str]:
    """Return the paths of those that were there."""
    paths = [
        *leader_leases(api, settings),
        *(lease_path(lock.NAMESPACE, name) for name in (settings.state_name, settings.lock_name)),
    ]
    present = [path for path in paths if api.get(path)]
    for path in present:
        api.delete(path)
    return present


def leader_leases(api: Api, settings: Settings) -> dict[str, Manifest]:
    configured = lease_path(settings.lease_namespace, settings.leader_name)
    found = {}
    for lease in api.items("/apis/coordination.k8s.io/v1/leases", "Lease"):
        metadata = lease["metadata"]
        path = lease_path(metadata["namespace"], metadata["name"])
        if path == configured or metadata.get("annotations", {}).get(CLASS_ANNOTATION) == settings.load_balancer_class:
            found[path] = lease
    return found
