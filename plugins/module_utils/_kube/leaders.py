"""The loop's leader Leases, as a teardown sees them."""

from __future__ import annotations

import time

from .._core.config.settings import Settings
from .._core.failures import ClusterError
from . import lock
from .api import Api, ApiError, Manifest
from .lease import lease_path

# On a leader Lease, so that it is found whatever lease_name and lease_namespace its loop was given.
CLASS_ANNOTATION = "opnsense.org/leads-class"
LEASE_SECONDS = 15


def refuse_while_led(api: Api, settings: Settings) -> None:
    """A loop that was killed leaves its name behind. Only a renewal shows that one lives."""
    for path, seen in _leader_leases(api, settings).items():
        # Not the duration that the Lease gives: anyone can make such a Lease in their own namespace.
        patience = time.monotonic() + (LEASE_SECONDS if (seen.get("spec") or {}).get("holderIdentity") else 0)
        while time.monotonic() < patience and (now := api.get(path)):
            holder = (now.get("spec") or {}).get("holderIdentity")
            if holder and now["metadata"]["resourceVersion"] != seen["metadata"]["resourceVersion"]:
                name = "{namespace}/{name}".format_map(now["metadata"])
                raise ClusterError(
                    f"A loop is running ({holder}, on the Lease {name}) and would put everything back. "
                    "Stop it first: uninstall the chart, or scale its Deployment to 0."
                )
            time.sleep(0.5)


def remove_leases(api: Api, settings: Settings) -> list[str]:
    """Return the paths of those that were there."""
    paths = [
        *_leader_leases(api, settings),
        *(lease_path(lock.NAMESPACE, name) for name in (settings.state_name, settings.lock_name)),
    ]
    present = [path for path in paths if api.get(path)]
    for path in present:
        try:
            api.request("DELETE", path)
        except ApiError as error:
            if error.status != 404:
                raise
    return present


def _leader_leases(api: Api, settings: Settings) -> dict[str, Manifest]:
    configured = lease_path(settings.lease_namespace, settings.leader_name)
    found = {}
    for lease in api.items("/apis/coordination.k8s.io/v1/leases", "Lease"):
        metadata = lease["metadata"]
        path = lease_path(metadata["namespace"], metadata["name"])
        if path == configured or metadata.get("annotations", {}).get(CLASS_ANNOTATION) == settings.load_balancer_class:
            found[path] = lease
    return found
