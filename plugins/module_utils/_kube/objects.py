"""Services, Nodes and EndpointSlices, cut down to what a plan depends on."""

from __future__ import annotations

from collections.abc import Iterator

from .._core.config.settings import Settings
from .._core.model import claims
from .._core.model.addresses import parse_address
from .._core.model.cluster import NO_NETWORK, NOT_READY, Node, Readiness, Service, ServicePort, ServiceState, Topic
from .annotations import (
    ADDRESSES,
    HOSTNAMES,
    MORE_ADDRESSES,
    POOL,
    PORTS,
    PUBLISH_PORTS,
    SHARING,
    SOURCE_POLICY,
    SOURCE_RANGES,
    first_of,
    misreadings,
)
from .api import Manifest
from .managers import field_managers
from .publishing import concerns_publishing, with_publishing
from .takeover import ingress_of, takeover_of

SERVICE_LABEL = "kubernetes.io/service-name"
# Tells our Ready condition from someone else's.
CONDITION_PREFIX = "opnsense-lb: "

EXCLUSION_LABEL = "node.kubernetes.io/exclude-from-external-load-balancers"
_GOING_TAINT = "ToBeDeletedByClusterAutoscaler"


def key_of(manifest: Manifest) -> str:
    metadata = manifest["metadata"]
    return f"{metadata.get('namespace', '')}/{metadata['name']}".removeprefix("/")


def has_class(manifest: Manifest, settings: Settings) -> bool:
    """Or it has none, and is served as if it had ours."""
    spec = manifest["spec"]
    if settings.default_class and takeover_of(manifest, settings):
        return True
    return bool(spec.get("type") == "LoadBalancer" and spec.get("loadBalancerClass") == settings.load_balancer_class)


def concerns_us(manifest: Manifest, settings: Settings) -> bool:
    """A Service that changes its type loses its class and keeps our finalizer."""
    is_served = has_class(manifest, settings) or settings.finalizer in manifest["metadata"].get("finalizers", ())
    return is_served or bool(takeover_of(manifest, settings)) or concerns_publishing(manifest, settings)


def parse_service(manifest: Manifest, settings: Settings) -> Service:
    metadata, spec = manifest["metadata"], manifest["spec"]
    written, labels = metadata.get("annotations") or {}, metadata.get("labels") or {}

    def first(*names: str) -> str:
        return first_of(written, names)

    pool, annotated_ranges = first(*POOL), first(SOURCE_RANGES)
    addresses = first(*ADDRESSES) or spec.get("loadBalancerIP", "").strip()
    addresses = addresses or first(*MORE_ADDRESSES)
    source_ranges = tuple(spec.get("loadBalancerSourceRanges") or (annotated_ranges and annotated_ranges.split(",")))
    said: dict[Topic, object] = {"address": pool or addresses, "sources": source_ranges}
    names_ports = PORTS in written or PUBLISH_PORTS in written
    service = Service(
        current=parse_state(manifest, settings),
        created=metadata["creationTimestamp"],
        ports=tuple(
            ServicePort(p["port"], p["protocol"].lower(), p.get("nodePort"), p.get("name", "") if names_ports else "")
            for p in spec.get("ports", ())
        ),
        deleting="deletionTimestamp" in metadata,
        families=tuple(6 if family == "IPv6" else 4 for family in spec.get("ipFamilies") or ["IPv4"]),
        needs_all_families=spec.get("ipFamilyPolicy") == "RequireDualStack",
        local=spec.get("externalTrafficPolicy") == "Local",
        sticky=spec.get("sessionAffinity") == "ClientIP",
        pool=pool,
        addresses=addresses,
        sharing_key=first(*SHARING),
        source_ranges=source_ranges,
        source_policy=first(SOURCE_POLICY),
        only_ports=written.get(PORTS),
        matching_pools=tuple(
            pool.name for pool in settings.pools if any(each.matches(labels) for each in pool.service_selector)
        ),
        hostnames=first(HOSTNAMES),
        managers=field_managers(manifest),
        misreadings=misreadings(written, labels, {t for t in said if said[t]}),
    )
    return with_publishing(service, manifest, settings) if concerns_us(manifest, settings) else service


def parse_state(manifest: Manifest, settings: Settings) -> ServiceState:
    metadata, status = manifest["metadata"], manifest.get("status") or {}
    ingress = ingress_of(manifest)
    addresses = tuple(filter(None, (parse_address(entry.get("ip", "")) for entry in ingress)))
    conditions = {condition["type"]: condition for condition in status.get("conditions") or ()}
    ready = conditions.get("Ready", {})
    message = ready.get("message", "")
    return ServiceState(
        key=key_of(manifest),
        uid=metadata["uid"],
        has_class=has_class(manifest, settings),
        finalizers=tuple(metadata.get("finalizers", ())),
        claim=(metadata.get("annotations") or {}).get(claims.ANNOTATION, ""),
        addresses=addresses,
        # An API server before 1.30 drops ipMode, and writing it again at every pass would not help.
        status_altered=len(addresses) != len(ingress)
        or any(entry.get("ipMode", "Proxy") != "Proxy" or "hostname" in entry for entry in ingress),
        condition_types=tuple(conditions),
        readiness=Readiness(ready["status"] == "True", ready["reason"], message.removeprefix(CONDITION_PREFIX))
        if message.startswith(CONDITION_PREFIX)
        else None,
        takeover=takeover_of(manifest, settings),
    )


def parse_node(manifest: Manifest) -> Node:
    metadata, status = manifest["metadata"], manifest.get("status") or {}
    internal = [
        parse_address(each["address"]) for each in status.get("addresses") or () if each["type"] == "InternalIP"
    ]
    first_of_family = {address.version: address for address in reversed(internal) if address}
    addresses, why_not = tuple(first_of_family[family] for family in sorted(first_of_family)), _why_ineligible(manifest)
    return Node(metadata["name"], addresses, eligible=not why_not, why_not=why_not)


def _why_ineligible(node: Manifest) -> str:
    metadata, conditions = node["metadata"], (node.get("status") or {}).get("conditions") or ()
    holding = {each["type"] for each in conditions if each["status"] == "True"}
    taints = {taint["key"] for taint in (node.get("spec") or {}).get("taints") or ()}
    causes = {
        f"has the label {EXCLUSION_LABEL}": (metadata.get("labels") or {}).get(EXCLUSION_LABEL, "false").lower()
        != "false",
        "is being deleted": "deletionTimestamp" in metadata,
        f"has the taint {_GOING_TAINT}": _GOING_TAINT in taints,
        NOT_READY: "Ready" not in holding,
        NO_NETWORK: "NetworkUnavailable" in holding,
    }
    return next((cause for cause, applies in causes.items() if applies), "")


def slice_service(manifest: Manifest) -> str:
    metadata = manifest["metadata"]
    return f"{metadata['namespace']}/{(metadata.get('labels') or {}).get(SERVICE_LABEL, '')}"


def slice_nodes(manifest: Manifest) -> Iterator[tuple[str, str]]:
    """Yield ("ready" or "draining", a node's name). Tenants can write a slice, so its addresses are never used."""
    for endpoint in manifest.get("endpoints") or ():
        conditions, node = endpoint.get("conditions") or {}, endpoint.get("nodeName")
        if node and conditions.get("ready", True):
            yield "ready", node
        elif node and conditions.get("terminating") and conditions.get("serving", True):
            yield "draining", node
