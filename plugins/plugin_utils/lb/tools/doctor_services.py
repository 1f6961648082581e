"""The doctor's view of Services: the Warnings that a pass would give, and what no pass can see of them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from difflib import SequenceMatcher

from ..kube.api import Api, ApiError, Manifest
from ..model.addresses import parse_address
from ..model.errors import listed, quoted
from ..model.notices import Notice
from ..plan.scope import readable
from ..plan.warnings import external_ips_advice
from ..settings.selectors import read_selector
from ..settings.table import Settings
from .any_service import AnyService, former_finalizers, unserved_advice
from .observation import Observation
from .other_pools import CILIUM_NAME, CILIUM_NAMESPACE
from .output import Finding

_MOST_WARNINGS = 50
_CILIUM_POLICY = "CiliumL2AnnouncementPolicy"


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
    served = (planned.current for planned in seen.plan.services if planned.current.has_class)
    warnings += (Finding("warning", "services", line) for own in served for line in former_finalizers(own.key, own))
    yield from first_warnings(warnings, "`opnsense-lb plan` with the same settings lists them.")
    for use in seen.cluster.uses:
        if use.is_external_ip and use.service not in seen.services:  # A pass tells our own Services.
            yield Finding("warning", "services", f"{use.service}: {external_ips_advice(use.addresses)}")
    yield from _unwatched(seen)


def _line(notice: Notice) -> str:
    return f"{notice.service}: {notice.reason}: {notice.message}" if notice.service else notice.message


def _unwatched(seen: Observation) -> Iterator[Finding]:
    in_scope = readable(seen.settings, seen.cluster).serves
    left = {own.service.partition("/")[0] for own in seen.firewall.ours if not in_scope(own.service)}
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
        if found.is_unserved and not found.service.deleting and _seems_meant_for_us(settings, found):
            yield Finding("warning", "services", unserved_advice(found.key, settings, found))


def _seems_meant_for_us(settings: Settings, unserved: AnyService) -> bool:
    current, other = unserved.service.current, unserved.load_balancer_class
    is_pending = not current.addresses and not current.status_altered
    if unserved.publisher:
        return True
    if other:
        return is_pending and SequenceMatcher(None, other.lower(), settings.load_balancer_class).ratio() > 0.75
    if settings.default_class:
        return True
    if unserved.served_as:
        return False
    asked = filter(None, map(parse_address, unserved.service.addresses))
    return is_pending or bool(unserved.annotations) or any(address in settings.pooled for address in asked)


def review_announcements(api: Api, services: Sequence[AnyService]) -> Iterator[Finding]:
    """Whether Cilium still answers for addresses that we took over. It leaves our status alone, so no pass can tell."""
    classless = [found for found in services if found.service.current.has_class and not found.load_balancer_class]
    if not classless:
        return
    try:
        policies = _cilium_policies(api)
    except ApiError as error:
        # A runner needs no such right, and the API server refuses it even in a cluster with no Cilium.
        message = f"Cilium's announcement policies were not checked. {error}"
        yield Finding("ok" if error.status == 403 else "warning", "other balancers", message)
        return
    for policy in policies:
        if announced := [found.key for found in classless if _announces(policy.get("spec") or {}, found)]:
            yield Finding(
                "warning",
                "other balancers",
                f"The {_CILIUM_POLICY} {quoted(policy['metadata']['name'])} has nodes answer for the addresses of "
                f"{listed(announced, most=5)}, as the firewall does. Delete that policy, or narrow its "
                "serviceSelector. Leave Cilium itself running.",
            )


def _cilium_policies(api: Api) -> list[Manifest]:
    for version in ("v2", "v2alpha1"):
        try:
            return list(api.items(f"/apis/cilium.io/{version}/ciliuml2announcementpolicies", _CILIUM_POLICY))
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
