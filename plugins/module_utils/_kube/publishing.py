"""Which instance publishes a Service, and what the Service asks of it. Each decides alone, and all agree."""

from __future__ import annotations

from dataclasses import replace

from .._core.config.settings import Settings, finalizer_of, publishing_finalizer_of
from .._core.model import claims, publishing
from .._core.model.addresses import parse_address
from .._core.model.cluster import Misreading, Service, ServiceState
from .._core.model.publishing import PublishedState, Publishing
from .annotations import PUBLISH, PUBLISH_CLASS, PUBLISH_PORTS, first_of, misreadings
from .api import Manifest
from .takeover import ingress_of


def concerns_publishing(manifest: Manifest, settings: Settings) -> bool:
    """For a Service that is not of our class."""
    is_held = settings.publishing_finalizer in manifest["metadata"].get("finalizers", ())
    return is_held or _is_ours_to_publish(manifest, settings)


def with_publishing(service: Service, manifest: Manifest, settings: Settings) -> Service:
    current, written = service.current, manifest["metadata"].get("annotations") or {}
    misread = service.misreadings if current.has_class else _our_misreadings(manifest)
    is_asked = _asks(manifest, misread) and (current.has_class or _is_ours_to_publish(manifest, settings))
    has_finalizer = settings.publishing_finalizer in current.finalizers
    others = set(current.finalizers) - {settings.publishing_finalizer}
    another = min((each for each in others if each.startswith(publishing.FINALIZER_PREFIX)), default="")
    state = PublishedState(has_finalizer)
    if not another or (is_asked and has_finalizer):
        state = PublishedState(has_finalizer, written.get(publishing.CLAIM, ""), written.get(publishing.SHOWN, ""))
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
    for_us = (*(each for each in service.misreadings if each.topic == "sources"), *misread)
    return replace(
        service, publishing=replace(asked, targets=targets), local=False, misreadings=tuple(dict.fromkeys(for_us))
    )


def _asks(manifest: Manifest, misread: tuple[Misreading, ...]) -> bool:
    metadata = manifest["metadata"]
    if manifest["spec"].get("type") != "LoadBalancer" or "deletionTimestamp" in metadata:
        return False
    names_a_pool = bool(first_of(metadata.get("annotations") or {}, (PUBLISH,)))
    return names_a_pool or any(each.topic == "publish" for each in misread)


def is_taken_care_of(manifest: Manifest, settings: Settings) -> bool:
    """For a Service that is not of our class: it asks to be published, and we or another instance see to that."""
    finalizers = manifest["metadata"].get("finalizers", ())
    is_held = any(each.startswith(publishing.FINALIZER_PREFIX) for each in finalizers)
    is_known = is_held or _is_served_elsewhere(manifest, settings) or concerns_publishing(manifest, settings)
    return is_known and bool(publisher_of(manifest))


def publisher_of(manifest: Manifest) -> str:
    """The class of the instance that publishes it unless one serves it, or "" if it does not ask."""
    if not _asks(manifest, _our_misreadings(manifest)):
        return ""
    return first_of(manifest["metadata"].get("annotations") or {}, (PUBLISH_CLASS,)) or publishing.DEFAULT_CLASS


def _is_served_elsewhere(manifest: Manifest, settings: Settings) -> bool:
    metadata = manifest["metadata"]
    written, finalizers = metadata.get("annotations") or {}, metadata.get("finalizers", ())
    its_class = manifest["spec"].get("loadBalancerClass", "")
    is_claimed = claims.read_claim(written.get(claims.ANNOTATION, ""), metadata["uid"])
    its_own = {finalizer_of(its_class), publishing_finalizer_of(its_class)} if its_class else set()
    return bool(is_claimed and settings.finalizer not in finalizers) or not its_own.isdisjoint(finalizers)


def _is_ours_to_publish(manifest: Manifest, settings: Settings) -> bool:
    """Whether it asks for that, of this instance."""
    if publisher_of(manifest) != settings.load_balancer_class or _is_served_elsewhere(manifest, settings):
        return False
    # While its status is empty, it may yet turn out to be another instance's.
    return bool(ingress_of(manifest)) or settings.publishing_finalizer in manifest["metadata"].get("finalizers", ())


def _our_misreadings(manifest: Manifest) -> tuple[Misreading, ...]:
    annotations, labels = (
        {name: value for name, value in (manifest["metadata"].get(part) or {}).items() if "opnsense" in name.lower()}
        for part in ("annotations", "labels")
    )
    return misreadings(annotations, labels, set()) if annotations or labels else ()
