"""Which instance publishes a Service. Each instance decides from the Service alone, so all of them agree."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..model.annotations import InvalidAnnotation
from ..model.cluster import (
    ANNOTATION,
    CLAIM,
    DEFAULT_CLASS,
    FINALIZER_PREFIX,
    SHOWN,
    PublishedState,
    Publishing,
    Service,
    ServiceState,
    read_claim,
)
from ..model.records import replace
from ..settings.table import Settings, finalizer_of, publishing_finalizer_of
from .annotations import read_annotations
from .api import Manifest
from .fields import annotation, finalizers_of, ingress_of, status_addresses


def concerns_publishing(manifest: Manifest, settings: Settings) -> bool:
    """Whether this instance publishes a Service that is not of its class, or has yet to let go of it."""
    return settings.publishing_finalizer in finalizers_of(manifest) or _is_ours_to_publish(manifest, settings)


def is_taken_care_of(manifest: Manifest, settings: Settings) -> bool:
    """Whether a Service that is not of our class asks to be published, and we or another instance see to that."""
    is_held = any(finalizer.startswith(FINALIZER_PREFIX) for finalizer in finalizers_of(manifest))
    is_known = is_held or _is_served_elsewhere(manifest, settings) or concerns_publishing(manifest, settings)
    return is_known and bool(publisher_of(manifest, or_names=True))


def publisher_of(manifest: Manifest, or_names: bool = False) -> str:
    """The class of the instance that publishes the Service unless one serves it, or "" if it does not ask.

    The same instance makes its host names. With `or_names`, asking for those is enough.
    """
    if not _may_be_published(manifest):
        return ""
    fields, invalid_annotations = _our_annotations(manifest)
    is_asked = "publish_pools" in fields or any(invalid.closes == "publish" for invalid in invalid_annotations)
    return fields.get("publish_class", DEFAULT_CLASS) if is_asked or (or_names and "hostnames" in fields) else ""


def with_publishing(service: Service, manifest: Manifest, settings: Settings) -> Service:
    current = service.current
    if current.has_class:
        is_named = service.publish_pools is not None or bool(service.annotation_errors("publish"))
        is_asked = is_named and _may_be_published(manifest)
    else:
        is_asked = _is_ours_to_publish(manifest, settings)
    has_finalizer = settings.publishing_finalizer in current.finalizers
    holders = {finalizer for finalizer in current.finalizers if finalizer.startswith(FINALIZER_PREFIX)}
    another = min(holders - {settings.publishing_finalizer}, default="")
    state = PublishedState(has_finalizer)
    if not another or (is_asked and has_finalizer):
        state = PublishedState(has_finalizer, annotation(manifest, CLAIM), annotation(manifest, SHOWN))
    if not (current.has_class or current.takeover or settings.finalizer in current.finalizers):
        # Its status, conditions and finalizers are someone else's, so the plan does not get to see them.
        current = ServiceState(current.key, current.uid, has_class=False)
    if current is not service.current or state != current.published:
        service = replace(service, current=replace(current, published=state))
    if not is_asked:
        return service
    asked = Publishing(waits_for="" if has_finalizer else another)
    if current.has_class:
        return replace(service, publishing=asked)
    targets = tuple(dict.fromkeys(status_addresses(manifest)))
    if current.takeover and not current.has_anothers_status:
        targets = ()  # We wrote that status, and are about to empty it.
    # How its own load balancer is asked for an address is not ours to judge. What restricts its sources is.
    restricting = [invalid for invalid in service.invalid_annotations if invalid.closes == "sources"]
    invalid_annotations = tuple(dict.fromkeys((*restricting, *_our_annotations(manifest)[1])))
    return replace(
        service, publishing=replace(asked, targets=targets), local=False, invalid_annotations=invalid_annotations
    )


def _may_be_published(manifest: Manifest) -> bool:
    return manifest["spec"].get("type") == "LoadBalancer" and "deletionTimestamp" not in manifest["metadata"]


def _is_ours_to_publish(manifest: Manifest, settings: Settings) -> bool:
    if publisher_of(manifest, or_names=True) != settings.load_balancer_class or _is_served_elsewhere(
        manifest, settings
    ):
        return False
    # While its status is empty, it may yet turn out to be another instance's.
    return bool(ingress_of(manifest)) or settings.publishing_finalizer in finalizers_of(manifest)


def _is_served_elsewhere(manifest: Manifest, settings: Settings) -> bool:
    """Whether another instance of opnsense-lb serves it."""
    finalizers, its_class = finalizers_of(manifest), manifest["spec"].get("loadBalancerClass", "")
    is_claimed = read_claim(annotation(manifest, ANNOTATION), manifest["metadata"]["uid"])
    its_own = {finalizer_of(its_class), publishing_finalizer_of(its_class)} if its_class else set()
    return bool(is_claimed and settings.finalizer not in finalizers) or not its_own.isdisjoint(finalizers)


def _our_annotations(manifest: Manifest) -> tuple[Mapping[str, Any], tuple[InvalidAnnotation, ...]]:
    """Read only the names that mention opnsense. The others are addressed to the Service's own load balancer."""
    annotations, labels = (
        {name: value for name, value in (manifest["metadata"].get(part) or {}).items() if "opnsense" in name.lower()}
        for part in ("annotations", "labels")
    )
    return read_annotations(annotations, labels, {}) if annotations or labels else ({}, ())
