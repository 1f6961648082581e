"""The doctor's view of Services: the Warnings that a pass would give, and Services that seem meant for us."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher

from ..kinds.firewall import Firewall
from ..model.addresses import parse_address
from ..model.cluster import Cluster
from ..model.errors import quoted
from ..model.notices import Notice
from ..plan.scope import readable
from ..plan.warnings import external_ips_advice
from ..settings.table import Settings
from .any_service import AnyService, former_finalizers, unserved_advice
from .observation import Observation
from .output import Finding

_MOST_WARNINGS = 50


def first_warnings(warnings: Sequence[Finding], about_the_rest: str = "") -> Iterator[Finding]:
    yield from warnings[:_MOST_WARNINGS]
    if rest := warnings[_MOST_WARNINGS:]:
        yield Finding("warning", rest[0].topic, f"{len(rest)} more. {about_the_rest}".rstrip())


def review_services(seen: Observation, named: Collection[str]) -> Iterator[Finding]:
    """`named` has the reasons that other findings cover, unless a notice is about a Service."""
    warnings = [
        Finding("warning", "services", _line(notice), notice.reason)
        for notice in seen.notices
        if notice.service or notice.reason not in named
    ]
    for planned in seen.plan.services:
        if planned.current.has_class:
            warnings += (
                Finding("warning", "services", line) for line in former_finalizers(planned.key, planned.current)
            )
    yield from first_warnings(warnings, "`opnsense-lb plan` with the same settings lists them.")
    for use in seen.cluster.uses:
        if use.is_external_ip and use.service not in seen.services:  # A pass tells our own Services.
            yield Finding("warning", "services", f"{use.service}: {external_ips_advice(use.addresses)}")
    yield from _unwatched(seen.settings, seen.cluster, seen.firewall)


def _line(notice: Notice) -> str:
    return f"{notice.service}: {notice.reason}: {notice.message}" if notice.service else notice.message


def _unwatched(settings: Settings, cluster: Cluster, firewall: Firewall) -> Iterator[Finding]:
    in_scope = readable(settings, cluster).serves
    left = {own.service.partition("/")[0] for own in firewall.ours if not in_scope(own.service)}
    for namespace in sorted(left):
        yield Finding(
            "warning",
            "services",
            f"Services of namespace {namespace} have rules, and this runner does not look after them. Once they are "
            f"deleted, remove their rules and finalizers by one pass with opnsense_lb_namespaces: [{namespace}] and an "
            "administrator's kubeconfig.",
        )


def review_unserved(settings: Settings, services: Sequence[AnyService]) -> Iterator[Finding]:
    for found in services:
        if not found.is_unserved or found.service.deleting:
            continue
        if found.publisher:
            yield Finding("warning", "services", _why_not_published(settings, found))
        elif _seems_meant_for_us(settings, found):
            yield Finding("warning", "services", unserved_advice(found.key, settings, found))


def _seems_meant_for_us(settings: Settings, unserved: AnyService) -> bool:
    current, other = unserved.service.current, unserved.load_balancer_class
    is_pending = not current.addresses and not current.status_altered
    if other:
        return is_pending and SequenceMatcher(None, other.lower(), settings.load_balancer_class).ratio() > 0.75
    if settings.default_class:
        return True
    if unserved.served_as:
        return False
    asked = filter(None, map(parse_address, unserved.service.addresses))
    return is_pending or bool(unserved.annotations) or any(address in settings.pooled for address in asked)


def _why_not_published(settings: Settings, unserved: AnyService) -> str:
    ours, asks = settings.load_balancer_class, f"{unserved.key} asks to be published"
    if unserved.publisher != ours:
        fix = f"If there is no such instance, set opnsense.org/publish-class to {ours}."
        return f"{asks}, and the instance of class {quoted(unserved.publisher)} would do that. {fix}"
    advice = unserved_advice(unserved.key, settings, unserved)
    fix = f"Check its own load balancer. If that is meant to be this one: {advice}"
    return f"{asks}, but has no address to forward to. {fix}"
