"""The addresses that nodes and Services have for other purposes than ours. No pool may hand those out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from .._core.config.settings import Settings
from .._core.model.addresses import AddressSet
from .._core.model.cluster import NODE_ADDRESS, Use
from .api import Manifest
from .objects import has_class, key_of, parse_state
from .takeover import ingress_of


def node_uses(manifest: Manifest, pools: AddressSet, known: Iterable[object] = ()) -> Iterator[Use]:
    """Its addresses besides the `known` ones count even outside the pools, to tell a stray status by."""
    listed = {each["address"] for each in (manifest.get("status") or {}).get("addresses") or ()}
    if addresses := AddressSet.parse(listed - set(map(str, known))):
        yield Use(addresses, NODE_ADDRESS)
    if pods := AddressSet.parse((manifest.get("spec") or {}).get("podCIDRs") or ()) & pools:
        yield Use(pods, f"in the pod network of node {manifest['metadata']['name']}")


def service_uses(manifest: Manifest, settings: Settings, pools: AddressSet) -> Iterator[Use]:
    spec, key = manifest["spec"], key_of(manifest)
    is_ours = has_class(manifest, settings) and (
        spec.get("loadBalancerClass") or not parse_state(manifest, settings).has_anothers_status
    )
    shown = [] if is_ours else [entry.get("ip", "") for entry in ingress_of(manifest)]
    for written, what, service in (
        (shown, f"in the status of {key}", key),
        (spec.get("externalIPs"), f"in the externalIPs of {key}", key),
        (spec.get("clusterIPs"), f"the cluster IP of {key}", ""),
    ):
        if written and (addresses := AddressSet.parse(written) & pools):
            yield Use(addresses, what, service, is_external_ip=written is spec.get("externalIPs"))
