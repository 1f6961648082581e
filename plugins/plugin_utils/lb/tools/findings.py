"""One line of the doctor's report.

The doctor's view of the settings, of what is ours on the firewall, and of the nodes.

The doctor's view of Services: ours, and those that seem meant to be.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Literal

from ..kinds.firewall import Firewall
from ..model.addresses import parse_address
from ..model.cluster import MARK, Cluster, Node, Service, ServicePort, ServiceState
from ..model.errors import PassError, listed, quoted
from ..model.ownership import selftest_owner
from ..model.records import Address, Record
from ..plan.report import finalizer_removal
from ..plan.scope import readable, refuse_other_owners
from ..plan.types import Plan
from ..plan.warnings import external_ips_advice
from ..settings.table import Settings

_MOST_WARNINGS = 50


class Finding(Record):
    level: Literal["ok", "warning", "error"]
    topic: str
    message: str


def first_warnings(topic: str, messages: Sequence[str], about_the_rest: str = "") -> Iterator[Finding]:
    yield from (Finding("warning", topic, message) for message in messages[:_MOST_WARNINGS])
    if len(messages) > _MOST_WARNINGS:
        yield Finding("warning", topic, f"{len(messages) - _MOST_WARNINGS} more. {about_the_rest}".rstrip())


# How the description of what opnsense-lb-controller made starts.
FORMER_MARK = "opnsense-lb-controller "


def review_settings(settings: Settings, url: str) -> Iterator[Finding]:
    if url.startswith("http://"):
        yield Finding("warning", "settings", f"{url} sends the API key unencrypted. Use https://.")
    elif not settings.validate_certs and not settings.fingerprint:
        message = "The certificate is not checked, so the key can be intercepted. Set opnsense_lb_fingerprint instead."
        yield Finding("warning", "settings", message)
    if settings.firewall_pass == "pass":
        message = 'opnsense_lb_firewall_pass is "pass", which skips your block rules. Set it to "rule".'
        yield Finding("warning", "settings", message)
    if settings.reflection == "enable" and not settings.hairpin:
        message = "Reflection is enabled, but a client on the nodes' own subnet, pods included, needs outbound NAT too."
        # No warning: it may be on, and no API shows that option.
        fix = 'Unless "Automatic outbound NAT for Reflection" is on at the firewall, set opnsense_lb_hairpin: true.'
        yield Finding("ok", "settings", f"{message} {fix}")


def review_ownership(settings: Settings, cluster: Cluster, firewall: Firewall) -> Iterator[Finding]:
    owner = settings.owner(cluster.id)
    try:
        refuse_other_owners(settings, owner, cluster, firewall)
    except PassError as error:
        yield Finding("error", "ownership", str(error))
    else:
        strangers = [each for each in firewall.other_clusters if each.id != selftest_owner(cluster.id).id]
        others = "".join(f" It shares the firewall with {each.name}:{each.id}." for each in strangers)
        yield Finding("ok", "ownership", f"This cluster's mark is {owner.mark()}.{others}")
        if len(strangers) < len(firewall.other_clusters):
            message = "A selftest is running, or was killed and left its objects. The next selftest removes them."
            yield Finding("warning", "ownership", message)
    descriptions = [rule.description for rule in firewall.foreign_rules]
    descriptions += [vip.description for vip in firewall.foreign_vips]
    if left := sum(description.startswith(FORMER_MARK) for description in descriptions):
        message = (
            f"{left} rules or virtual IPs were made by opnsense-lb-controller, and are never touched. Delete them."
        )
        yield Finding("warning", "ownership", message)


def recommend_health_checks(settings: Settings, nodes: Sequence[Node]) -> Iterator[Finding]:
    """Not for a single node, whose traffic has nowhere else to go."""
    if not settings.health_checks and sum(node.eligible and bool(node.addresses) for node in nodes) > 1:
        yield Finding(
            "ok",
            "failover",
            "A dead node keeps its share of the traffic for about 50 s. With opnsense_lb_health_checks, "
            "`opnsense-lb run` takes it out in about 3 s. That needs no other privilege.",
        )


def review_nodes(nodes: Sequence[Node]) -> Finding:
    if eligible := sum(node.eligible and bool(node.addresses) for node in nodes):
        return Finding("ok", "nodes", f"{eligible} of {len(nodes)} can take traffic.")
    fix = "Check that they are Ready, have an InternalIP, are not excluded and match opnsense_lb_node_selector."
    return Finding("warning", "nodes", f"None can take traffic. {fix}")


_OTHER_BALANCERS = re.compile(
    r"service\.kubernetes\.io/load-balancer-cleanup|svccontroller\.(k3s|rke2)\.cattle\.io/\w+"
    r"|(finalizer\.lb|node-proxy\.\w+)\.kubesphere\.io/\w+"
)


class UnservedService(Record):
    """A LoadBalancer Service that has another class, or none."""

    service: Service
    load_balancer_class: str
    has_our_annotation: bool
    served_as: str = ""  # the class of the instance that has taken it over, if it has none of its own
    publisher: str = ""  # the class of the instance that it asks to publish it, if it asks


class Reachable(Record):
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
    warnings = [f"{each.current.key}: {e.reason}: {e.message}" for each in plan.services for e in each.notices]
    warnings += [event.message for event in plan.notices if event.reason not in ("PoolUnusable", "HairpinOff")]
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


def review_unserved(settings: Settings, unserved_services: Sequence[UnservedService]) -> Iterator[Finding]:
    ours, pooled = settings.load_balancer_class, settings.pooled
    for unserved in (each for each in unserved_services if not each.service.deleting):
        current, other = unserved.service.current, unserved.load_balancer_class
        if unserved.publisher:
            yield Finding("warning", "services", _why_not_published(settings, unserved))
            continue
        if not other and (unserved.served_as or settings.default_class):
            if settings.default_class:
                yield Finding("warning", "services", unserved_advice(settings, unserved))
            continue
        asked = filter(None, map(parse_address, unserved.service.addresses))
        is_unserved = not current.addresses and not current.status_altered
        if other and not (is_unserved and SequenceMatcher(None, other.lower(), ours).ratio() > 0.75):
            continue
        if is_unserved or unserved.has_our_annotation or any(address in pooled for address in asked):
            yield Finding("warning", "services", unserved_advice(settings, unserved))


def _why_not_published(settings: Settings, unserved: UnservedService) -> str:
    ours, asks = settings.load_balancer_class, f"{unserved.service.current.key} asks to be published"
    if unserved.publisher != ours:
        fix = f"If there is no such instance, set opnsense.org/publish-class to {ours}."
        return f"{asks}, and the instance of class {quoted(unserved.publisher)} would do that. {fix}"
    fix = f"Check its own load balancer. If that is meant to be this one: {unserved_advice(settings, unserved)}"
    return f"{asks}, but has no address to forward to. {fix}"


def unserved_advice(settings: Settings, unserved: UnservedService) -> str:
    current, ours, other = unserved.service.current, settings.load_balancer_class, unserved.load_balancer_class
    if settings.default_class and not other:
        return f"{current.key} has no class and is left alone: {_why_left_alone(settings, unserved)}"
    patch = f"kubectl -n {current.namespace} patch service {current.name} -p"
    switch = (
        "delete it and create it again with the class"  # A NodePort Service cannot keep source ranges.
        if unserved.service.source_ranges
        else f"""run: {patch} '{{"spec":{{"type":"NodePort"}}}}' && """
        f"""{patch} '{{"spec":{{"type":"LoadBalancer","loadBalancerClass":"{ours}"}}}}'"""
    )
    has = f"has the class {other}, not {ours}" if other else f"lacks the loadBalancerClass {ours}"
    other_way = "" if other else "With opnsense_lb_default_class: true it would not need one. "
    return f"{current.key} {has}. {other_way}A class cannot be edited, so {switch}"


def _why_left_alone(settings: Settings, unserved: UnservedService) -> str:
    if unserved.served_as:
        return (
            f"the instance of class {quoted(unserved.served_as)} has taken it over. If that is gone, remove its {MARK}."
        )
    if outside := [each for each in unserved.service.current.addresses if each not in settings.pooled]:
        return f"it shows {listed(outside)}, which no pool holds. To take it over, add that to a pool."
    return "its status shows no address that a pool could hold. To have it served, empty its status."
