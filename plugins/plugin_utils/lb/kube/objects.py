"""Cut Services, Nodes and EndpointSlices down to what a plan depends on, and find the addresses that they use."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from ..model.addresses import AddressSet, parse_address
from ..model.cluster import (
    ANNOTATION,
    DNS_TARGET_WRITTEN,
    DNS_TARGETS,
    EXCLUSION_LABEL,
    NO_NETWORK,
    NODE_ADDRESS,
    NOT_READY,
    DnsTarget,
    Node,
    Readiness,
    Service,
    ServicePort,
    ServiceState,
    Use,
)
from ..model.records import Record
from ..settings.table import Settings
from .annotations import field_managers, read_annotations
from .api import Manifest
from .fields import annotation, finalizers_of, ingress_of, status_addresses
from .publishing import concerns_publishing, with_publishing
from .takeover import takeover_of

SERVICE_LABEL = "kubernetes.io/service-name"
CONDITION_PREFIX = "opnsense-lb: "  # It tells our Ready condition from someone else's.
# Cilium's gateways and ingresses have no pods. Every node serves them, even with externalTrafficPolicy: Local.
_CILIUM_PROXY = frozenset(["io.cilium.gateway/owning-gateway", "cilium.io/ingress"])
_GOING_TAINT = "ToBeDeletedByClusterAutoscaler"


def key_of(manifest: Manifest) -> str:
    metadata = manifest["metadata"]
    return f"{metadata.get('namespace', '')}/{metadata['name']}".removeprefix("/")


def has_class(manifest: Manifest, settings: Settings) -> bool:
    """Whether the Service has our class, or has none and is served as if it had."""
    spec = manifest["spec"]
    if spec.get("loadBalancerClass") == settings.load_balancer_class:
        return bool(spec.get("type") == "LoadBalancer")
    return settings.default_class and bool(takeover_of(manifest, settings))


def concerns_us(manifest: Manifest, settings: Settings) -> bool:
    # A Service that changes its type loses its class and keeps our finalizer.
    is_served = has_class(manifest, settings) or settings.finalizer in finalizers_of(manifest)
    return is_served or bool(takeover_of(manifest, settings)) or concerns_publishing(manifest, settings)


def parse_service(manifest: Manifest, settings: Settings) -> Service:
    metadata, spec = manifest["metadata"], manifest["spec"]
    labels = metadata.get("labels") or {}
    asked, invalid_annotations = read_annotations(metadata.get("annotations") or {}, labels, spec)
    service = Service(
        current=parse_state(manifest, settings),
        created=metadata["creationTimestamp"],
        ports=tuple(map(_port, spec.get("ports", ()))),
        deleting="deletionTimestamp" in metadata,
        families=tuple(6 if family == "IPv6" else 4 for family in spec.get("ipFamilies") or ["IPv4"]),
        needs_all_families=spec.get("ipFamilyPolicy") == "RequireDualStack",
        local=spec.get("externalTrafficPolicy") == "Local"
        and (bool(spec.get("selector")) or _CILIUM_PROXY.isdisjoint(labels)),
        sticky=spec.get("sessionAffinity") == "ClientIP",
        matching_pools=tuple(pool.name for pool in settings.pools if pool.service_selector and pool.matches(labels)),
        managers=tuple(field_managers(manifest).items()),
        invalid_annotations=invalid_annotations,
        **asked,
    )
    return with_publishing(service, manifest, settings) if concerns_us(manifest, settings) else service


def _port(port: Manifest) -> ServicePort:
    return ServicePort(port["port"], port["protocol"].lower(), port.get("nodePort"), port.get("name", ""))


def parse_state(manifest: Manifest, settings: Settings) -> ServiceState:
    metadata, status = manifest["metadata"], manifest.get("status") or {}
    ingress = ingress_of(manifest)
    addresses = status_addresses(manifest)
    conditions = {condition["type"]: condition for condition in status.get("conditions") or ()}
    ready = conditions.get("Ready", {})
    message = ready.get("message", "")
    return ServiceState(
        key=key_of(manifest),
        uid=metadata["uid"],
        has_class=has_class(manifest, settings),
        finalizers=tuple(finalizers_of(manifest)),
        claim=annotation(manifest, ANNOTATION),
        addresses=addresses,
        # An API server before 1.30 drops ipMode, and writing it again at every pass would not help.
        status_altered=len(addresses) != len(ingress)
        or any(entry.get("ipMode", "Proxy") != "Proxy" or "hostname" in entry for entry in ingress),
        condition_types=tuple(conditions),
        readiness=Readiness(ready["status"] == "True", ready["reason"], message.removeprefix(CONDITION_PREFIX))
        if message.startswith(CONDITION_PREFIX)
        else None,
        takeover=takeover_of(manifest, settings),
        dns_target=DnsTarget(
            tuple(annotation(manifest, name) for name in DNS_TARGETS), annotation(manifest, DNS_TARGET_WRITTEN)
        ),
    )


def parse_node(manifest: Manifest) -> Node:
    listed = (manifest.get("status") or {}).get("addresses") or ()
    internal, external = (
        [parse_address(entry["address"]) for entry in listed if entry["type"] == kind]
        for kind in ("InternalIP", "ExternalIP")
    )
    first_of_family = {address.version: address for address in reversed(internal) if address}
    addresses = tuple(first_of_family[family] for family in sorted(first_of_family))
    why_not = _why_ineligible(manifest)
    is_excluded = (manifest["metadata"].get("labels") or {}).get(EXCLUSION_LABEL, "false").lower() != "false"
    return Node(
        manifest["metadata"]["name"],
        addresses,
        eligible=not why_not,
        why_not=why_not,
        is_excluded=is_excluded,
        candidates=tuple(filter(None, internal + external)),
    )


def _why_ineligible(node: Manifest) -> str:
    metadata, conditions = node["metadata"], (node.get("status") or {}).get("conditions") or ()
    holding = {condition["type"] for condition in conditions if condition["status"] == "True"}
    taints = {taint["key"] for taint in (node.get("spec") or {}).get("taints") or ()}
    causes = {
        "is being deleted": "deletionTimestamp" in metadata,
        f"has the taint {_GOING_TAINT}": _GOING_TAINT in taints,
        NOT_READY: "Ready" not in holding,
        NO_NETWORK: "NetworkUnavailable" in holding,
    }
    return next((cause for cause, applies in causes.items() if applies), "")


def slice_service(manifest: Manifest) -> str:
    metadata = manifest["metadata"]
    return f"{metadata['namespace']}/{(metadata.get('labels') or {}).get(SERVICE_LABEL, '')}"


class SliceEntry(Record):
    """Tenants can write a slice, so its addresses are never used."""

    node: str
    is_ready: bool  # otherwise it is terminating, and still serves
    address_type: str
    ports: frozenset[str]
    pod: str


def slice_nodes(manifest: Manifest) -> Iterator[SliceEntry]:
    """The endpoints that can take traffic."""
    ports = frozenset(port.get("name") or "" for port in manifest.get("ports") or ())
    for endpoint in manifest.get("endpoints") or ():
        conditions, target = endpoint.get("conditions") or {}, endpoint.get("targetRef") or {}
        is_ready = conditions.get("ready", True)
        if is_ready or (conditions.get("terminating") and conditions.get("serving", True)):
            pod = target.get("name", "") if target.get("kind") == "Pod" else ""
            yield SliceEntry(endpoint.get("nodeName") or "", is_ready, manifest["addressType"], ports, pod)


def node_uses(manifest: Manifest, pools: AddressSet, known: Iterable[object] = ()) -> Iterator[Use]:
    """The node's addresses besides the `known` ones. They count outside the pools too, to recognise a stray status."""
    listed = {entry["address"] for entry in (manifest.get("status") or {}).get("addresses") or ()}
    if addresses := AddressSet.parse(listed - set(map(str, known))):
        yield Use(addresses, NODE_ADDRESS)
    if pods := AddressSet.parse((manifest.get("spec") or {}).get("podCIDRs") or ()) & pools:
        yield Use(pods, f"in the pod network of node {manifest['metadata']['name']}")


def service_uses(manifest: Manifest, settings: Settings, pools: AddressSet) -> Iterator[Use]:
    """The addresses in the pools that a Service has for other purposes than ours. No pool may hand those out."""
    spec, key = manifest["spec"], key_of(manifest)
    if not _has_our_status(manifest, settings):
        shown = [entry.get("ip", "") for entry in ingress_of(manifest)]
        if addresses := _among(pools, shown):
            yield Use(addresses, f"in the status of {key}", key)
    if addresses := _among(pools, spec.get("externalIPs") or ()):
        yield Use(addresses, f"in the externalIPs of {key}", key, is_external_ip=True)
    if addresses := _among(pools, spec.get("clusterIPs") or ()):
        yield Use(addresses, f"the cluster IP of {key}")


def _has_our_status(manifest: Manifest, settings: Settings) -> bool:
    """That holds for a Service that we give up too: we empty its status, so its address is free in the same pass."""
    if takeover_of(manifest, settings):
        return not parse_state(manifest, settings).has_anothers_status
    return has_class(manifest, settings)


def _among(pools: AddressSet, written: Iterable[str]) -> AddressSet | None:
    pooled = [address for address in map(parse_address, written) if address and address in pools]
    return AddressSet.of(pooled) if pooled else None
