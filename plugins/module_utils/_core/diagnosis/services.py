"""The doctor's view of Services: ours, and those that seem meant to be."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from ..config import parsing
from ..config.settings import Settings
from ..messages import listed, quoted
from ..model.addresses import Address, parse_address
from ..model.cluster import Cluster, Service, ServicePort, ServiceState
from ..model.takeover import MARK
from ..planning.plan import Plan
from ..planning.scope import readable
from ..planning.status import finalizer_removal
from ..planning.warnings import external_ips_advice
from ..resources.firewall import Firewall
from .findings import Finding, first_warnings

_OTHER_BALANCERS = re.compile(
    r"service\.kubernetes\.io/load-balancer-cleanup|svccontroller\.(k3s|rke2)\.cattle\.io/\w+"
    r"|(finalizer\.lb|node-proxy\.\w+)\.kubesphere\.io/\w+"
)


@dataclass(frozen=True)
class Stray:
    """A LoadBalancer Service that has another class, or none."""

    service: Service
    load_balancer_class: str
    has_our_annotation: bool
    served_as: str = ""  # the class of the instance that has taken it over, if it has none of its own
    publisher: str = ""  # the class of the instance that it asks to publish it, if it asks


@dataclass(frozen=True)
class Reachable:
    """A LoadBalancer or NodePort Service, ours or not."""

    key: str
    addresses: tuple[Address, ...]  # in its status
    ports: tuple[ServicePort, ...]
    is_load_balancer: bool
    is_ours: bool
    limits_sources: bool
    published_in: tuple[str, ...]  # the pools that it asks for
    published_ports: str

    @property
    def namespace(self) -> str:
        return self.key.partition("/")[0]


def review_services(plan: Plan) -> Iterator[Finding]:
    """What a pass would warn of, and finalizers that nobody will remove."""
    warnings = [f"{each.current.key}: {e.reason}: {e.message}" for each in plan.services for e in each.all_events]
    warnings += [event.message for event in plan.events if event.reason not in ("PoolUnusable", "HairpinOff")]
    for current in (each.current for each in plan.services if each.current.has_class):
        warnings += former_finalizers(current)
    return first_warnings("services", warnings, "`opnsense-lb plan` with the same settings lists them.")


def former_finalizers(current: ServiceState) -> Iterator[str]:
    for finalizer in filter(_OTHER_BALANCERS.fullmatch, current.finalizers):
        yield (
            f"{current.key} still has the finalizer {finalizer} of its former load balancer, so its deletion "
            f"hangs. Remove it: {finalizer_removal(current, finalizer)}"
        )


def review_external_ips(cluster: Cluster) -> Iterator[Finding]:
    """Our own Services are told by a pass."""
    ours = {service.key for service in cluster.services}
    for use in cluster.uses:
        if use.is_external_ip and use.service not in ours:
            yield Finding("warning", "services", f"{use.service}: {external_ips_advice(use.addresses)}")


def review_unwatched(settings: Settings, cluster: Cluster, firewall: Firewall) -> Iterator[Finding]:
    in_scope = readable(settings, cluster).serves
    left = {each.service.partition("/")[0] for each in firewall.ours if not in_scope(each.service)}
    for namespace in sorted(left):
        yield Finding(
            "warning",
            "services",
            f"Services of namespace {namespace} have rules, and this runner does not look after them. Once they are "
            f"deleted, remove their rules and finalizers by one pass with opnsense_lb_namespaces: [{namespace}] and an "
            "administrator's kubeconfig.",
        )


def review_strays(settings: Settings, strays: Sequence[Stray]) -> Iterator[Finding]:
    ours, pooled = settings.load_balancer_class, settings.pooled
    for stray in (each for each in strays if not each.service.deleting):
        current, other = stray.service.current, stray.load_balancer_class
        if stray.publisher:
            yield Finding("warning", "services", _why_not_published(settings, stray))
            continue
        if not other and (stray.served_as or settings.default_class):
            if settings.default_class:
                yield Finding("warning", "services", stray_advice(settings, stray))
            continue
        asked = filter(None, map(parse_address, parsing.words(stray.service.addresses)))
        is_unserved = not current.addresses and not current.status_altered
        if other and not (is_unserved and SequenceMatcher(None, other.lower(), ours).ratio() > 0.75):
            continue
        if is_unserved or stray.has_our_annotation or any(address in pooled for address in asked):
            yield Finding("warning", "services", stray_advice(settings, stray))


def _why_not_published(settings: Settings, stray: Stray) -> str:
    ours, asks = settings.load_balancer_class, f"{stray.service.current.key} asks to be published"
    if stray.publisher != ours:
        fix = f"If there is no such instance, set opnsense.org/publish-class to {ours}."
        return f"{asks}, and the instance of class {quoted(stray.publisher)} would do that. {fix}"
    fix = f"Check its own load balancer. If that is meant to be this one: {stray_advice(settings, stray)}"
    return f"{asks}, but has no address to forward to. {fix}"


def stray_advice(settings: Settings, stray: Stray) -> str:
    current, ours, other = stray.service.current, settings.load_balancer_class, stray.load_balancer_class
    if settings.default_class and not other:
        return f"{current.key} has no class and is left alone: {_why_left_alone(settings, stray)}"
    patch = f"kubectl -n {current.namespace} patch service {current.name} -p"
    switch = (
        "delete it and create it again with the class"  # A NodePort Service cannot keep source ranges.
        if stray.service.source_ranges
        else f"""run: {patch} '{{"spec":{{"type":"NodePort"}}}}' && """
        f"""{patch} '{{"spec":{{"type":"LoadBalancer","loadBalancerClass":"{ours}"}}}}'"""
    )
    has = f"has the class {other}, not {ours}" if other else f"lacks the loadBalancerClass {ours}"
    other_way = "" if other else "With opnsense_lb_default_class: true it would not need one. "
    return f"{current.key} {has}. {other_way}A class cannot be edited, so {switch}"


def _why_left_alone(settings: Settings, stray: Stray) -> str:
    if stray.served_as:
        return f"the instance of class {quoted(stray.served_as)} has taken it over. If that is gone, remove its {MARK}."
    if outside := [each for each in stray.service.current.addresses if each not in settings.pooled]:
        return f"it shows {listed(outside)}, which no pool holds. To take it over, add that to a pool."
    return "its status shows no address that a pool could hold. To have it served, empty its status."
