"""The doctor's view of each pool: how it lies on the firewall, and who else has its addresses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, islice

from ..allocate.space import AddressSpace
from ..kinds.firewall import Firewall, ForeignRule
from ..kinds.port_forward import PortForward
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, Port, PortRange, covered
from ..model.cluster import Cluster, Node
from ..model.errors import listed, quoted
from ..model.records import Address
from ..model.site import Interface, Survey
from ..opnsense.client import Client
from ..opnsense.survey import read_survey
from ..settings.pools import Pool
from ..settings.table import Settings
from .any_service import AnyService
from .output import Finding

_WEB_PORTS = (Port(80, "tcp"), Port(443, "tcp"))


def review_pool(given: Pool, settings: Settings, firewall: Firewall, cluster: Cluster) -> Iterator[Finding]:
    topic, space = f'pool "{given.name}"', AddressSpace([given], firewall, cluster)
    if fault := space.faults.get(given.name):
        yield Finding("error", topic, f"{fault}.", "PoolUnusable")
        return
    pool = space.pools[given.name]
    interface = firewall.site.interfaces.get(pool.interface)
    warnings: list[str] = []
    if interface and not settings.hairpin and settings.reflection != "enable":
        yield from _nodes_on_subnet(topic, interface, cluster.nodes)
    if interface and pool.mode == "alias":
        free = AddressSet.of(space.available(pool, family) for family in (4, 6))
        # A Service keeps its address, even if someone's forward targets it. That has its own finding.
        held = (address for service in cluster.services if not service.leaving for address in service.current.addresses)
        kept = (address for address in held if address in pool.addresses and not space.firewall_use(address, pool))
        free = AddressSet.of([free, *kept, *(reservation.address for reservation in pool.reservations)])
        if taken := pool.addresses - free:
            uses = "; ".join(
                f"{address} is {space.why_withheld(address, pool)}" for address in islice(taken.ascending(), 8)
            )
            more = f"; and {taken.size - 8} more" if taken.size > 8 else ""
            message = f"Not handed out: {uses}{more}. Take those out of the pool, or use mode existing or interface."
            yield Finding("warning" if free else "error", topic, message)
    elif interface:
        warnings += _not_our_addresses(pool, interface, firewall)
    yield from (Finding("warning", topic, warning) for warning in warnings)
    if pool.mode == "alias":
        yield from _shadows(topic, pool, firewall)
    yield Finding(
        "ok", topic, f"It is on {pool.interface} ({firewall.labels.get(pool.interface)}), in mode {pool.mode}."
    )


def _shadows(topic: str, pool: Pool, firewall: Firewall) -> Iterator[Finding]:
    """A rule on an interface's address also takes its ports on the virtual IPs. That is harmless if they are unused."""
    forwards = firewall.of(PortForward)
    in_use = {
        forward.port
        for forward in forwards
        if isinstance(forward.destination, Address) and forward.destination in pool.addresses
    }
    for rule in firewall.foreign_rules:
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


def _nodes_on_subnet(topic: str, interface: Interface, nodes: Sequence[Node]) -> Iterator[Finding]:
    subnets = AddressSet.of(interface.subnets)
    if near := sorted(node.name for node in nodes if any(address in subnets for address in node.addresses)):
        fact = (
            f"{near[0]} is on the subnet of {interface.identifier}, so it answers clients there directly and they hang."
        )
        yield Finding("warning", topic, f"{fact} Set opnsense_lb_hairpin: true.", "HairpinOff")


def _not_our_addresses(pool: Pool, interface: Interface, firewall: Firewall) -> Iterator[str]:
    """In the modes existing and interface, the firewall must have the addresses already."""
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


def review_surroundings(
    client: Client, settings: Settings, firewall: Firewall, nodes: Sequence[Node], services: Sequence[AnyService]
) -> Iterator[Finding]:
    if not (families := [family for family in (4, 6) if settings.pooled.family(family)]):
        return
    survey = read_survey(client, firewall.site, families)
    answers = answering(survey, firewall, nodes)
    yield from _coverage(survey)
    for pool in settings.pools:
        yield from _other_uses(pool, survey)
        yield from _neighbours(pool, answers, services)


def _coverage(survey: Survey) -> Iterator[Finding]:
    """The privileges are optional, so going without them is no warning."""
    for what, error in survey.failed.items():
        yield Finding("warning", "pools", f"Not checked against {what}. {error}")
    if survey.not_granted:
        needs = ", ".join(f'{what} ("{privilege}")' for what, privilege in survey.not_granted.items())
        yield Finding("ok", "pools", f"Skipped, because the key lacks the optional privilege in brackets: {needs}.")
    elif survey.checked:
        yield Finding("ok", "pools", f"They were checked against {listed(survey.checked)}.")


def _other_uses(pool: Pool, survey: Survey) -> Iterator[Finding]:
    by_fix: dict[str, list[str]] = {}
    for use in survey.uses:
        if both := use.addresses & pool.addresses:
            by_fix.setdefault(use.fix, []).append(f"{both} is {use.what}")
    for fix, uses in by_fix.items():
        message = f"{listed(uses, between='; ')}. A Service can still get that. Take it out of the pool, or {fix}."
        yield Finding("warning", f'pool "{pool.name}"', message)


def _neighbours(pool: Pool, answers: dict[Address, str], services: Sequence[AnyService]) -> Iterator[Finding]:
    """A node answers for the address of a Service that MetalLB or the like still serves."""
    shown = {address: service.key for service in services for address in service.addresses}
    in_pool = [*(AddressSet.of(answers) & pool.addresses).ascending()]
    topic, lag = f'pool "{pool.name}"', "The firewall remembers an answer for 20 minutes, or in IPv6 for a day."
    if strangers := [f"{answers[address]} answers for {address}" for address in in_pool if address not in shown]:
        fix = "A Service that gets such an address cuts that machine off. Take it out of the pool, or move the machine."
        yield Finding("warning", topic, f"{listed(strangers, between='; ')}. {fix} {lag}")
    if served := [
        f"{answers[address]} answers for {address} of {shown[address]}" for address in in_pool if address in shown
    ]:
        fix = (
            "That is expected while another load balancer, such as MetalLB, serves them. "
            "Stop that one when the firewall takes over, or both will answer."
        )
        yield Finding("warning", topic, f"{listed(served, between='; ')}. {fix} {lag}")


def answering(survey: Survey, firewall: Firewall, nodes: Sequence[Node]) -> dict[Address, str]:
    """Which other machine answers for each address, leaving out those that no pool hands out anyway."""
    macs = survey.neighbours
    names = {macs[address]: f"node {node.name}" for node in nodes for address in node.addresses if address in macs}
    withheld = [address for interface in firewall.site.interfaces.values() for address in interface.gateways]
    withheld += [address for node in nodes for address in node.addresses]
    known = AddressSet.of([*withheld, *(vip.addresses for vip in firewall.foreign_vips)])
    return {address: names.get(mac) or quoted(mac) for address, mac in macs.items() if address not in known}
