"""The doctor's view of each pool, as it lies on the firewall."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

from ..allocate.space import AddressSpace
from ..kinds.firewall import Firewall, ForeignRule, Interface
from ..kinds.port_forward import PortForward
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, Port, PortRange, covered
from ..model.cluster import Cluster, Node
from ..model.errors import quoted
from ..model.records import Address
from ..settings.pools import Pool
from .findings import Finding

_WEB_PORTS = (Port(80, "tcp"), Port(443, "tcp"))


def review_pool(
    given: Pool, firewall: Firewall, cluster: Cluster, has_hairpin_or_reflection: bool
) -> Iterator[Finding]:
    topic, space, nodes = f'pool "{given.name}"', AddressSpace([given], firewall, cluster), cluster.nodes
    if fault := space.faults.get(given.name):
        yield Finding("error", topic, f"{fault}.")
        return
    pool = space.pools[given.name]
    interface = next((each for each in firewall.interfaces or () if each.identifier == pool.interface), None)
    warnings = [
        *_carp(pool, firewall),
        *(_neighbours(pool, interface, nodes) if interface and not has_hairpin_or_reflection else ()),
    ]
    if interface and pool.mode == "alias":
        free = AddressSet.of(space.available(pool, family) for family in (4, 6))
        # A Service keeps its address, even if someone's forward targets it. That has its own finding.
        held = (each for service in cluster.services if not service.leaving for each in service.current.addresses)
        kept = (each for each in held if each in pool.addresses and not space.firewall_use(each, pool))
        free = AddressSet.of([free, *kept, *(each.address for each in pool.reservations)])
        if taken := pool.addresses - free:
            uses = "; ".join(f"{each} is {space.why_withheld(each, pool)}" for each in islice(taken.ascending(), 8))
            more = f"; and {taken.size - 8} more" if taken.size > 8 else ""
            message = f"Not handed out: {uses}{more}. Take those out of the pool, or use mode existing or interface."
            yield Finding("warning" if free else "error", topic, message)
    elif interface:
        warnings += _borrowed(pool, interface, firewall)
    yield from (Finding("warning", topic, warning) for warning in warnings)
    yield from _shadows(topic, pool, firewall)
    yield Finding(
        "ok", topic, f"It is on {pool.interface} ({firewall.labels.get(pool.interface)}), in mode {pool.mode}."
    )


def _carp(pool: Pool, firewall: Firewall) -> Iterator[str]:
    if pool.mode != "existing" and any(vip.carp and vip.interface == pool.interface for vip in firewall.foreign_vips):
        harm = (
            "both firewalls would answer for a plain IP alias" if pool.mode == "alias" else "its own does not fail over"
        )
        carp = AddressSet.of(vip.addresses for vip in firewall.foreign_vips if vip.carp)
        are_carp = pool.addresses and not pool.addresses - carp
        first = "Set" if are_carp else "Make the addresses CARP addresses on the firewall, and set"
        yield f"{pool.interface} has CARP addresses, and {harm}. {first} the pool's mode to existing."


def _shadows(topic: str, pool: Pool, firewall: Firewall) -> Iterator[Finding]:
    """Nothing is left to do once the pool's Services all use other ports, or the web interface has moved."""
    forwards = firewall.of(PortForward)
    in_use = {
        each.port for each in forwards if isinstance(each.destination, Address) and each.destination in pool.addresses
    }
    for rule in firewall.foreign_rules if pool.mode == "alias" else ():
        if pool.interface in rule.own_address_of and _takes_ports(rule, pool):
            wanted = in_use or (_WEB_PORTS if rule.built_in else ())
            if wanted and not any(covered(port, rule.ports) for port in wanted):
                yield Finding("ok", topic, f"No Service's port clashes with the rule {quoted(rule.description)}.")
            else:
                fact = (
                    f"The rule {quoted(rule.description)} is on the address of {pool.interface}, which includes its "
                    "virtual IPs, so it takes its ports there too."
                )
                fix = "Move the firewall's own service to another port" if rule.built_in else "Narrow it to one address"
                yield Finding("warning", topic, f"{fact} {fix}, or use other ports.")


def _neighbours(pool: Pool, interface: Interface, nodes: Sequence[Node]) -> Iterator[str]:
    subnets = AddressSet.of(interface.subnets)
    if near := sorted(node.name for node in nodes if any(address in subnets for address in node.addresses)):
        yield (
            f"{near[0]} is on the subnet of {pool.interface}, so it answers clients there directly and they hang. "
            "Set opnsense_lb_hairpin: true."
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
            fix = "Leave those out of the pool's ports" + ("" if rule.built_in else ", or delete the rule")
            yield f"The rule {quoted(rule.description)} takes some of its ports. {fix}."


def _takes_ports(rule: ForeignRule, pool: Pool) -> bool:
    if rule.disabled or rule.negated or not rule.is_on(pool.interface):
        return False
    if not any(map(pool.has_family, rule.families)):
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
        if pool.namespaces and is_wider and same_family and not earlier.ports and not earlier.service_selector:
            message = f'Its namespaces get addresses from the earlier pool "{earlier.name}" first. List it before that.'
            yield Finding("warning", f'pool "{pool.name}"', message)
