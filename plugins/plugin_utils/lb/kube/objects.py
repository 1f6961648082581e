"""Which Services with no class are ours, and the two annotations on those. docs/formats.md has their form.

Which instance publishes a Service, and what the Service asks of it. Each decides alone, and all agree.

Services, Nodes and EndpointSlices, cut down to what a plan depends on.

The addresses that nodes and Services have for other purposes than ours. No pool may hand those out.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator

from ..model.addresses import AddressSet, parse_address
from ..model.cluster import (
    ANNOTATION,
    CLAIM,
    DEFAULT_CLASS,
    FINALIZER_PREFIX,
    MARK,
    NO_NETWORK,
    NODE_ADDRESS,
    NOT_READY,
    REWRITES,
    SHOWN,
    InvalidAnnotation,
    Node,
    PublishedState,
    Publishing,
    Readiness,
    Service,
    ServicePort,
    ServiceState,
    Takeover,
    Topic,
    Use,
    read_claim,
)
from ..model.records import Address, replace
from ..settings.table import Settings, finalizer_of, publishing_finalizer_of
from .annotations import (
    ADDRESSES,
    HOSTNAMES,
    MORE_ADDRESSES,
    POOL,
    PORTS,
    PUBLISH,
    PUBLISH_CLASS,
    PUBLISH_PORTS,
    SHARING,
    SOURCE_POLICY,
    SOURCE_RANGES,
    field_managers,
    first_of,
    invalid_annotations,
)
from .api import Manifest


def takeover_of(manifest: Manifest, settings: Settings) -> Takeover | None:
    """None unless it is a LoadBalancer with no class that we have taken over, or may."""
    metadata, spec = manifest["metadata"], manifest["spec"]
    if spec.get("type") != "LoadBalancer" or spec.get("loadBalancerClass"):
        return None
    mark = _mark(manifest)
    if not (mark[2] == settings.load_balancer_class if mark else _may_take(manifest, settings)):
        return None
    written = (metadata.get("annotations") or {}).get(REWRITES, "")
    rewrites = re.fullmatch(r"count=([0-9]{1,9}) last=([0-9]{1,12})", written)
    count, last = map(int, rewrites.groups()) if rewrites else (0, 0)
    shown, tried = (_addresses(mark[3]), _addresses(mark[4])) if mark else ((), ())
    # A trial's status outlasts any failure while we want the Service, and goes like our own once we give it up.
    is_given_up = settings.teardown or not settings.default_class
    return Takeover(bool(mark), shown or (tried if is_given_up else ()), count, last, tried)


def class_of(manifest: Manifest) -> str:
    """Its own, or that of the instance that has taken it over."""
    return str(manifest["spec"].get("loadBalancerClass") or (mark[2] if (mark := _mark(manifest)) else ""))


def ingress_of(manifest: Manifest) -> list[Manifest]:
    return ((manifest.get("status") or {}).get("loadBalancer") or {}).get("ingress") or []


def mark_annotation(takeover: Takeover, uid: str, settings: Settings) -> dict[str, str]:
    name, addresses = ("shown", takeover.shown) if takeover.shown else ("tried", takeover.tried)
    status = f" {name}={','.join(map(str, addresses))}" if addresses else ""
    return {MARK: f"uid={uid} class={settings.load_balancer_class}{status}"}


def rewrites_annotation(takeover: Takeover) -> dict[str, str]:
    return {REWRITES: f"count={takeover.rewrites} last={takeover.rewritten_at}"} if takeover.rewrites else {}


def _mark(manifest: Manifest) -> re.Match[str] | None:
    """One that was copied from another Service is no mark."""
    written = (manifest["metadata"].get("annotations") or {}).get(MARK, "")
    match = re.fullmatch(r"uid=(\S+) class=(\S{1,320})(?: shown=(\S{1,512})| tried=(\S{1,512}))?", written)
    return match if match and match[1] == manifest["metadata"]["uid"] else None


def _addresses(written: str | None) -> tuple[Address, ...]:
    return tuple(filter(None, map(parse_address, (written or "").split(","))))


def _may_take(manifest: Manifest, settings: Settings) -> bool:
    metadata = manifest["metadata"]
    if not settings.default_class:
        return False
    claim = read_claim((metadata.get("annotations") or {}).get(ANNOTATION, ""), metadata["uid"])
    if claim and settings.finalizer in metadata.get("finalizers", ()):
        return True  # It has only lost its mark.
    shown = (parse_address(entry.get("ip", "")) for entry in ingress_of(manifest))
    return "deletionTimestamp" not in metadata and all(
        address and any(address in pool.addresses for pool in settings.pools) for address in shown
    )


def concerns_publishing(manifest: Manifest, settings: Settings) -> bool:
    """For a Service that is not of our class."""
    is_held = settings.publishing_finalizer in manifest["metadata"].get("finalizers", ())
    return is_held or _is_ours_to_publish(manifest, settings)


def with_publishing(service: Service, manifest: Manifest, settings: Settings) -> Service:
    current, written = service.current, manifest["metadata"].get("annotations") or {}
    misread = service.invalid_annotations if current.has_class else _our_invalid_annotations(manifest)
    is_asked = _asks(manifest, misread) and (current.has_class or _is_ours_to_publish(manifest, settings))
    has_finalizer = settings.publishing_finalizer in current.finalizers
    others = set(current.finalizers) - {settings.publishing_finalizer}
    another = min((each for each in others if each.startswith(FINALIZER_PREFIX)), default="")
    state = PublishedState(has_finalizer)
    if not another or (is_asked and has_finalizer):
        state = PublishedState(has_finalizer, written.get(CLAIM, ""), written.get(SHOWN, ""))
    if not (current.has_class or current.takeover or settings.finalizer in current.finalizers):
        # Its status, conditions and finalizers are someone else's, so the plan does not get to see them.
        current = ServiceState(current.key, current.uid, has_class=False)
    if current is not service.current or state != current.published:
        service = replace(service, current=replace(current, published=state))
    if not is_asked:
        return service
    asked = Publishing(
        first_of(written, (PUBLISH,)), written.get(PUBLISH_PORTS), waits_for="" if has_finalizer else another
    )
    if current.has_class:
        return replace(service, publishing=asked)
    targets = tuple(dict.fromkeys(filter(None, (parse_address(each.get("ip", "")) for each in ingress_of(manifest)))))
    if current.takeover and not current.has_anothers_status:
        targets = ()  # We wrote that status, and are about to empty it.
    # How its own load balancer is asked for an address is not ours to judge. What restricts its sources is.
    for_us = (*(each for each in service.invalid_annotations if each.topic == "sources"), *misread)
    return replace(
        service,
        publishing=replace(asked, targets=targets),
        local=False,
        invalid_annotations=tuple(dict.fromkeys(for_us)),
    )


def _asks(manifest: Manifest, misread: tuple[InvalidAnnotation, ...]) -> bool:
    metadata = manifest["metadata"]
    if manifest["spec"].get("type") != "LoadBalancer" or "deletionTimestamp" in metadata:
        return False
    names_a_pool = bool(first_of(metadata.get("annotations") or {}, (PUBLISH,)))
    return names_a_pool or any(each.topic == "publish" for each in misread)


def is_taken_care_of(manifest: Manifest, settings: Settings) -> bool:
    """For a Service that is not of our class: it asks to be published, and we or another instance see to that."""
    finalizers = manifest["metadata"].get("finalizers", ())
    is_held = any(each.startswith(FINALIZER_PREFIX) for each in finalizers)
    is_known = is_held or _is_served_elsewhere(manifest, settings) or concerns_publishing(manifest, settings)
    return is_known and bool(publisher_of(manifest))


def publisher_of(manifest: Manifest) -> str:
    """The class of the instance that publishes it unless one serves it, or "" if it does not ask."""
    if not _asks(manifest, _our_invalid_annotations(manifest)):
        return ""
    return first_of(manifest["metadata"].get("annotations") or {}, (PUBLISH_CLASS,)) or DEFAULT_CLASS


def _is_served_elsewhere(manifest: Manifest, settings: Settings) -> bool:
    metadata = manifest["metadata"]
    written, finalizers = metadata.get("annotations") or {}, metadata.get("finalizers", ())
    its_class = manifest["spec"].get("loadBalancerClass", "")
    is_claimed = read_claim(written.get(ANNOTATION, ""), metadata["uid"])
    its_own = {finalizer_of(its_class), publishing_finalizer_of(its_class)} if its_class else set()
    return bool(is_claimed and settings.finalizer not in finalizers) or not its_own.isdisjoint(finalizers)


def _is_ours_to_publish(manifest: Manifest, settings: Settings) -> bool:
    """Whether it asks for that, of this instance."""
    if publisher_of(manifest) != settings.load_balancer_class or _is_served_elsewhere(manifest, settings):
        return False
    # While its status is empty, it may yet turn out to be another instance's.
    return bool(ingress_of(manifest)) or settings.publishing_finalizer in manifest["metadata"].get("finalizers", ())


def _our_invalid_annotations(manifest: Manifest) -> tuple[InvalidAnnotation, ...]:
    annotations, labels = (
        {name: value for name, value in (manifest["metadata"].get(part) or {}).items() if "opnsense" in name.lower()}
        for part in ("annotations", "labels")
    )
    return invalid_annotations(annotations, labels, set()) if annotations or labels else ()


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
        invalid_annotations=invalid_annotations(written, labels, {t for t in said if said[t]}),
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
        claim=(metadata.get("annotations") or {}).get(ANNOTATION, ""),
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


def node_uses(manifest: Manifest, pools: AddressSet, known: Iterable[object] = ()) -> Iterator[Use]:
    """Its addresses besides the `known` ones count even outside the pools, to tell a stray status by."""
    listed = {each["address"] for each in (manifest.get("status") or {}).get("addresses") or ()}
    if addresses := AddressSet.parse(listed - set(map(str, known))):
        yield Use(addresses, NODE_ADDRESS)
    if pods := AddressSet.parse((manifest.get("spec") or {}).get("podCIDRs") or ()) & pools:
        yield Use(pods, f"in the pod network of node {manifest['metadata']['name']}")


def service_uses(manifest: Manifest, settings: Settings, pools: AddressSet) -> Iterator[Use]:
    spec, key = manifest["spec"], key_of(manifest)
    # We empty the status of a Service that we give up, so its address is free in that same pass.
    is_served = has_class(manifest, settings) or takeover_of(manifest, settings)
    is_ours = is_served and (spec.get("loadBalancerClass") or not parse_state(manifest, settings).has_anothers_status)
    shown = [] if is_ours else [entry.get("ip", "") for entry in ingress_of(manifest)]
    for written, what, service in (
        (shown, f"in the status of {key}", key),
        (spec.get("externalIPs"), f"in the externalIPs of {key}", key),
        (spec.get("clusterIPs"), f"the cluster IP of {key}", ""),
    ):
        if written and (addresses := AddressSet.parse(written) & pools):
            yield Use(addresses, what, service, is_external_ip=written is spec.get("externalIPs"))
