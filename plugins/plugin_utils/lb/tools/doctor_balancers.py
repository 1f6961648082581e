"""Whether Cilium still answers for addresses that we serve. It leaves our status alone, so no pass can tell."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from ..kube.api import Api, ApiError, Manifest
from ..model.errors import listed, quoted
from ..settings.selectors import read_selector
from .any_service import AnyService
from .other_pools import CILIUM_NAME, CILIUM_NAMESPACE
from .output import Finding

_KIND = "CiliumL2AnnouncementPolicy"
_TOPIC = "other balancers"


def review_announcements(api: Api, services: Sequence[AnyService]) -> Iterator[Finding]:
    """Cilium announces no Service that has our class."""
    if not (
        classless := [found for found in services if found.service.current.has_class and not found.load_balancer_class]
    ):
        return
    try:
        policies = _policies(api)
    except ApiError as error:
        # A runner needs no such right, and the API server refuses it even in a cluster with no Cilium.
        message = f"Cilium's announcement policies were not checked. {error}"
        yield Finding("ok" if error.status == 403 else "warning", _TOPIC, message)
        return
    for policy in policies:
        if announced := [found.key for found in classless if _announces(policy.get("spec") or {}, found)]:
            yield Finding(
                "warning",
                _TOPIC,
                f"The {_KIND} {quoted(policy['metadata']['name'])} has nodes answer for the addresses of "
                f"{listed(announced, most=5)}, as the firewall does. Delete that policy, or narrow its "
                "serviceSelector. Leave Cilium itself running.",
            )


def _policies(api: Api) -> list[Manifest]:
    for version in ("v2", "v2alpha1"):
        try:
            return list(api.items(f"/apis/cilium.io/{version}/ciliuml2announcementpolicies", _KIND))
        except ApiError as error:
            if error.status != 404:
                raise
    return []


def _announces(spec: Manifest, found: AnyService) -> bool:
    current = found.service.current
    labels = {**found.labels, CILIUM_NAMESPACE: current.namespace, CILIUM_NAME: current.name}
    try:
        return bool(spec.get("loadBalancerIPs")) and read_selector(spec.get("serviceSelector") or {}).matches(labels)
    except ValueError:
        return True  # Cilium may understand it.
