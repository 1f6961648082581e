"""A Service of any type and class, and the advice for one that no pass serves. A pass reads only its own."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from ..kube.api import Api, Manifest
from ..kube.objects import has_class, parse_service, parse_state
from ..kube.publishing import is_taken_care_of, publisher_of
from ..kube.read import services
from ..kube.takeover import class_of
from ..model import parsing
from ..model.annotations import PUBLISH
from ..model.cluster import MARK, Service, ServiceState
from ..model.errors import listed, quoted
from ..model.records import Address, Record
from ..plan.report import finalizer_removal
from ..settings.table import Settings

_OTHER_BALANCERS = re.compile(
    r"service\.kubernetes\.io/load-balancer-cleanup|svccontroller\.(k3s|rke2)\.cattle\.io/\w+"
    r"|(finalizer\.lb|node-proxy\.\w+)\.kubesphere\.io/\w+"
)


class AnyService(Record):
    service: Service
    type: str
    load_balancer_class: str
    addresses: tuple[Address, ...]  # in its status; `service.current` lacks those of a published Service
    annotations: Mapping[str, str]  # only those under opnsense.org/
    labels: Mapping[str, str]
    served_as: str  # the class of the instance that has taken it over, if it has none of its own
    publisher: str  # the class of the instance that it asks to publish it, if it asks
    is_unserved: bool  # it is a LoadBalancer that is not ours, and that no instance publishes

    @property
    def key(self) -> str:
        return self.service.key

    @property
    def published_in(self) -> list[str]:
        """The pools that it asks for."""
        return list(parsing.words(self.annotations.get(PUBLISH, "")))


def parse_any_service(manifest: Manifest, settings: Settings) -> AnyService:
    spec, annotations = manifest["spec"], manifest["metadata"].get("annotations") or {}
    is_anothers = spec.get("type") == "LoadBalancer" and not has_class(manifest, settings)
    return AnyService(
        service=parse_service(manifest, settings),
        type=spec.get("type", "ClusterIP"),
        load_balancer_class=spec.get("loadBalancerClass", ""),
        addresses=parse_state(manifest, settings).addresses,
        annotations={name: value for name, value in annotations.items() if name.startswith("opnsense.org/")},
        labels=manifest["metadata"].get("labels") or {},
        served_as=class_of(manifest),
        publisher=publisher_of(manifest),
        is_unserved=is_anothers and not is_taken_care_of(manifest, settings),
    )


def read_reachable(api: Api, settings: Settings) -> list[AnyService]:
    """The Services that traffic from outside the cluster can reach, whoever serves them."""
    return [
        parse_any_service(manifest, settings)
        for path in services(settings)
        for manifest in api.items(path, "Service")
        if manifest["spec"].get("type") in ("LoadBalancer", "NodePort")
    ]


def former_finalizers(name: str, current: ServiceState) -> Iterator[str]:
    """`name` starts each sentence: the Service's key, or "It"."""
    for finalizer in filter(_OTHER_BALANCERS.fullmatch, current.finalizers):
        yield (
            f"{name} still has the finalizer {finalizer} of its former load balancer, so its deletion "
            f"hangs. Remove it: {finalizer_removal(current, finalizer)}"
        )


def unserved_advice(name: str, settings: Settings, unserved: AnyService) -> str:
    advice, asks = _class_advice(name, settings, unserved), f"{name} asks to be published"
    if not unserved.publisher:
        return advice
    if unserved.publisher != settings.load_balancer_class:
        fix = f"If there is no such instance, set opnsense.org/publish-class to {settings.load_balancer_class}."
        return f"{asks}, and the instance of class {quoted(unserved.publisher)} would do that. {fix}"
    fix = f"Check that one. If it is meant to be this one: {advice}"
    return f"{asks}, but its own load balancer has given it no address to forward to. {fix}"


def _class_advice(name: str, settings: Settings, unserved: AnyService) -> str:
    current, ours, other = unserved.service.current, settings.load_balancer_class, unserved.load_balancer_class
    if settings.default_class and not other:
        return f"{name} has no class and is left alone: {_why_left_alone(settings, unserved)}"
    patch = f"kubectl -n {current.namespace} patch service {current.name} -p"
    switch = (
        "delete it and create it again with the class"  # A NodePort Service cannot keep source ranges.
        if unserved.service.source_ranges
        else f"""run: {patch} '{{"spec":{{"type":"NodePort"}}}}' && """
        f"""{patch} '{{"spec":{{"type":"LoadBalancer","loadBalancerClass":"{ours}"}}}}'"""
    )
    has = f"has the class {other}, not {ours}" if other else f"lacks the loadBalancerClass {ours}"
    other_way = "" if other else "With opnsense_lb_default_class: true it would not need one. "
    return f"{name} {has}. {other_way}A class cannot be edited, so {switch}"


def _why_left_alone(settings: Settings, unserved: AnyService) -> str:
    if unserved.served_as:
        return (
            f"the instance of class {quoted(unserved.served_as)} has taken it over. If that is gone, remove its {MARK}."
        )
    if outside := [address for address in unserved.service.current.addresses if address not in settings.pooled]:
        fix = "To take it over, add that to a pool. To move it, annotate it with opnsense.org/pool."
        return f"it shows {listed(outside)}, which no pool holds. {fix}"
    return "its status shows no address that a pool could hold. To have it served, empty its status."
