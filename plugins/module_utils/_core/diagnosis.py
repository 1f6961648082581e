"""What the doctor concludes from settings, nodes and the firewall. Each problem comes with its fix."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import combinations, islice
from typing import Literal

from .config import parsing
from .config.settings import Settings
from .failures import PassError
from .ipam.address_space import AddressSpace
from .messages import quoted
from .model.addresses import AddressSet, parse_address
from .model.cluster import Cluster, Node, Service
from .model.ownership import Owner
from .model.pool import Pool
from .model.ports import PortRange
from .planning.plan import Plan
from .planning.scope import readable, refuse_other_owners
from .planning.status import finalizer_removal
from .planning.warnings import external_ips_advice
from .resources.firewall import Firewall
from .resources.foreign import ForeignRule, Interface
from .resources.virtual_ip import VirtualIP

_REFLECTION = 'Turn on "Automatic outbound NAT for Reflection" under Firewall: Settings: Advanced.'
_OTHER_BALANCERS = re.compile(
    r"service\.kubernetes\.io/load-balancer-cleanup|svccontroller\.(k3s|rke2)\.cattle\.io/\w+"
    r"|(finalizer\.lb|node-proxy\.\w+)\.kubesphere\.io/\w+"
)
_MOST_WARNINGS = 50


@dataclass(frozen=True)
class Finding:
    level: Literal["ok", "warning", "error"]
    topic: str
    message: str


@dataclass(frozen=True)
class Stray:
    """A LoadBalancer Service that has another class, or none."""

    service: Service
    load_balancer_class: str
    has_our_annotation: bool


def review_settings(settings: Settings, url: str) -> Iterator[Finding]:
    if url.startswith("http://"):
        yield Finding("warning", "settings", f"{url} sends the API key unencrypted. Use https://.")
    elif not settings.validate_certs and not settings.fingerprint:
        message = "The certificate is not checked, so the key can be intercepted. Set opnsense_lb_fingerprint instead."
        yield Finding("warning", "settings", message)
    if settings.firewall_pass == "pass":
        message = 'opnsense_lb_firewall_pass is "pass", which skips your block rules. Set it to "rule".'
        yield Finding("warning", "settings", message)
    if settings.reflection == "enable":
        message = "Reflection is enabled, but a client on the nodes' own subnet, pods included, needs outbound NAT too."
        yield Finding("warning", "settings", f"{message} {_REFLECTION}")


def review_ownership(settings: Settings, cluster: Cluster, firewall: Firewall) -> Iterator[Finding]:
    owner = Owner(settings.name, cluster.id, settings.adopt)
    try:
        refuse_other_owners(settings, owner, cluster, firewall)
    except PassError as error:
        yield Finding("error", "ownership", str(error))
    else:
        others = "".join(f" It shares the firewall with {each.name}:{each.id}." for each in firewall.other_clusters)
        yield Finding("ok", "ownership", f"This cluster's mark is {owner.mark()}.{others}")
    descriptions = [rule.description for rule in firewall.foreign_rules]
    descriptions += [vip.description for vip in firewall.foreign_vips]
    if left := sum(description.startswith("opnsense-lb-controller ") for description in descriptions):
        message = (
            f"{left} rules or virtual IPs were made by opnsense-lb-controller, and are never touched. Delete them."
        )
        yield Finding("warning", "ownership", message)


def review_pool(given: Pool, firewall: Firewall, cluster: Cluster) -> Iterator[Finding]:
    topic, space, nodes = f'pool "{given.name}"', AddressSpace([given], firewall, cluster), cluster.nodes
    if fault := space.faults.get(given.name):
        yield Finding("error", topic, f"{fault}.")
        return
    pool = space.pools[given.name]
    interface = next((each for each in firewall.interfaces or () if each.identifier == pool.interface), None)
    warnings = [
        *_carp(pool, firewall),
        *_shadows(pool, firewall),
        *(_neighbours(pool, interface, nodes) if interface else ()),
    ]
    if interface and pool.mode == "alias":
        free = AddressSet.of(space.available(pool, family) for family in (4, 6))
        free = AddressSet.of([free, *(each.address for each in pool.reservations)])
        if taken := pool.addresses - free:
            uses = "; ".join(f"{each} is {space.why_withheld(each, pool)}" for each in islice(taken.ascending(), 8))
            more = f"; and {taken.size - 8} more" if taken.size > 8 else ""
            message = f"Not handed out: {uses}{more}. Take those out of the pool, or use mode existing or interface."
            yield Finding("warning" if free else "error", topic, message)
    elif interface:
        warnings += _borrowed(pool, interface, firewall)
    yield from (Finding("warning", topic, warning) for warning in warnings)
    yield Finding(
        "ok", topic, f"It is on {pool.interface} ({firewall.labels.get(pool.interface)}), in mode {pool.mode}."
    )


def _carp(pool: Pool, firewall: Firewall) -> Iterator[str]:
    if pool.mode != "existing" and any(vip.carp and vip.interface == pool.interface for vip in firewall.foreign_vips):
        harm = (
            "both firewalls would answer for a plain IP alias" if pool.mode == "alias" else "its own does not fail over"
        )
        yield (
            f"{pool.interface} has CARP addresses, and {harm}. "
            "Make the addresses CARP addresses on the firewall, and set the pool's mode to existing."
        )


def _shadows(pool: Pool, firewall: Firewall) -> Iterator[str]:
    for rule in firewall.foreign_rules if pool.mode == "alias" else ():
        if pool.interface in rule.own_address_of and _takes_ports(rule, pool):
            yield (
                f"The rule {quoted(rule.description)} is on the address of {pool.interface}, which includes its "
                "virtual IPs, so it takes its ports there too. Narrow it to one address, or use other ports."
            )


def _neighbours(pool: Pool, interface: Interface, nodes: Sequence[Node]) -> Iterator[str]:
    subnets = AddressSet.of(interface.subnets)
    if near := sorted(node.name for node in nodes if any(address in subnets for address in node.addresses)):
        yield (
            f"{near[0]} is on the subnet of {pool.interface}, so it answers clients there directly and they hang. "
            f"{_REFLECTION} And set opnsense_lb_reflection: enable."
        )


def _borrowed(pool: Pool, interface: Interface, firewall: Firewall) -> Iterator[str]:
    """In these modes the address is someone else's by design."""
    own = AddressSet.of(interface.primary)
    if pool.mode == "interface" and not own:
        yield f"{pool.interface} has no address. Check its link."
    answered = AddressSet.of([own, *(vip.addresses for vip in firewall.foreign_vips), *interface.others])
    answered = AddressSet.of([answered, *(vip.address for vip in firewall.of(VirtualIP) if vip.address)])
    if silent := (pool.addresses & AddressSet.of(interface.subnets)) - answered:
        yield f"The firewall does not answer for {silent}. Make virtual IPs for those, or set the mode to alias."
    for rule in firewall.foreign_rules:
        on_own = pool.interface in rule.own_address_of and (pool.mode == "interface" or pool.addresses & own)
        if (rule.anywhere or on_own or rule.addresses & (pool.addresses or own)) and _takes_ports(rule, pool):
            yield f"The rule {quoted(rule.description)} takes some of its ports. Leave those out of the pool's ports."


def _takes_ports(rule: ForeignRule, pool: Pool) -> bool:
    if rule.disabled or rule.negated or not rule.is_on(pool.interface):
        return False
    return any(
        theirs.first <= ours.last and ours.first <= theirs.last and {*theirs.protocols} & {*ours.protocols}
        for theirs in rule.ports
        for ours in pool.ports or [PortRange()]
    )


def review_pool_order(pools: Sequence[Pool]) -> Iterator[Finding]:
    """A pool for some namespaces is hidden by an earlier one that serves those and others too."""
    assigning = [pool for pool in pools if pool.auto_assign]
    for earlier, pool in combinations(assigning, 2):
        is_wider = pool.namespaces != earlier.namespaces and all(map(earlier.admits, pool.namespaces))
        same_family = any(earlier.has_family(family) and pool.has_family(family) for family in (4, 6))
        if pool.namespaces and is_wider and same_family and not earlier.ports:
            message = f'Its namespaces get addresses from the earlier pool "{earlier.name}" first. List it before that.'
            yield Finding("warning", f'pool "{pool.name}"', message)


def review_external_ips(cluster: Cluster) -> Iterator[Finding]:
    """Our own Services are told by a pass."""
    ours = {service.key for service in cluster.services}
    for use in cluster.uses:
        if use.is_external_ip and use.service not in ours:
            yield Finding("warning", "services", f"{use.service}: {external_ips_advice(use.addresses)}")


def review_nodes(nodes: Sequence[Node]) -> Finding:
    if eligible := sum(node.eligible and bool(node.addresses) for node in nodes):
        return Finding("ok", "nodes", f"{eligible} of {len(nodes)} can take traffic.")
    fix = "Check that they are Ready, have an InternalIP, are not excluded and match opnsense_lb_node_selector."
    return Finding("warning", "nodes", f"None can take traffic. {fix}")


def review_services(plan: Plan) -> Iterator[Finding]:
    """What a pass would warn of, and finalizers that nobody will remove."""
    warnings = [f"{each.current.key}: {e.reason}: {e.message}" for each in plan.services for e in each.events]
    warnings += [event.message for event in plan.events if event.reason != "PoolUnusable"]
    for current in (each.current for each in plan.services if each.current.has_class):
        for finalizer in filter(_OTHER_BALANCERS.fullmatch, current.finalizers):
            warnings.append(
                f"{current.key} still has the finalizer {finalizer} of its former load balancer, so its deletion "
                f"hangs. Remove it: {finalizer_removal(current, finalizer)}"
            )
    yield from (Finding("warning", "services", warning) for warning in warnings[:_MOST_WARNINGS])
    if len(warnings) > _MOST_WARNINGS:
        yield Finding("warning", "services", f"{len(warnings) - _MOST_WARNINGS} more. `opnsense-lb plan` lists them.")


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
    ours, pooled = settings.load_balancer_class, AddressSet.of(pool.addresses for pool in settings.pools)
    for stray in strays:
        current, other = stray.service.current, stray.load_balancer_class
        asked = filter(None, map(parse_address, parsing.words(stray.service.addresses)))
        is_unserved = not current.addresses and not current.status_altered
        if other and not (is_unserved and SequenceMatcher(None, other.lower(), ours).ratio() > 0.75):
            continue
        if is_unserved or stray.has_our_annotation or any(address in pooled for address in asked):
            patch = f"kubectl -n {current.namespace} patch service {current.name} -p"
            switch = (
                "delete it and create it again with the class"  # A NodePort Service cannot keep source ranges.
                if stray.service.source_ranges
                else f"""run: {patch} '{{"spec":{{"type":"NodePort"}}}}' && """
                f"""{patch} '{{"spec":{{"type":"LoadBalancer","loadBalancerClass":"{ours}"}}}}'"""
            )
            has = f"has the class {other}, not {ours}" if other else f"lacks the loadBalancerClass {ours}"
            yield Finding("warning", "services", f"{current.key} {has}. A class cannot be edited, so {switch}")
