"""The doctor's view of each pool: how it lies on the firewall, and who else has its addresses."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import combinations, islice
from typing import Literal

from ..allocate.placement import placed
from ..allocate.sources import SourceLists
from ..allocate.space import AddressSpace
from ..kinds.firewall import Firewall, ForeignRule
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, PortRange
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

_SKIPPED = "Passes whose key may read that skip it, unless a Service asks for that very address."


def review_pool(given: Pool, firewall: Firewall, cluster: Cluster) -> Iterator[Finding]:
    topic, space = f'pool "{given.name}"', AddressSpace([given], firewall, cluster)
    if fault := space.faults.get(given.name):
        yield Finding("error", topic, f"{fault}.", "PoolUnusable")
        return
    pool = space.pools[given.name]
    interface = firewall.site.interfaces.get(pool.interface)
    warnings: list[str] = []
    if interface and pool.makes_virtual_ips:
        free = AddressSet.of(space.available(pool, family) for family in (4, 6))
        # A Service keeps its address, even if someone's forward targets it. That has its own finding.
        held = (address for service in cluster.services if not service.leaving for address in service.current.addresses)
        kept = (address for address in held if address in pool.addresses and not space.firewall_use(address, pool))
        free = AddressSet.of([free, *kept, *(reservation.address for reservation in pool.reservations)])
        if taken := pool.addresses - pool.outdated - free:
            uses = "; ".join(
                f"{address} is {space.why_withheld(address, pool)}" for address in islice(taken.ascending(), 8)
            )
            more = f"; and {taken.size - 8} more" if taken.size > 8 else ""
            message = f"Not handed out: {uses}{more}. Take those out of the pool, or use mode existing or interface."
            yield Finding("warning" if free else "error", topic, message)
    elif interface:
        warnings += _not_our_addresses(pool, interface, firewall)
    yield from (Finding("warning", topic, warning) for warning in warnings)
    kept_ports = (rule for rule in firewall.foreign_rules if rule.built_in and pool.interface in rule.own_address_of)
    if pool.mode == "alias" and any(_takes_ports(rule, pool) for rule in kept_ports):
        fix = "For a Service that needs those, use mode proxy_arp, or move the web interface."
        yield Finding("ok", topic, f"The firewall keeps its own ports, such as 443, on these addresses too. {fix}")
    yield Finding(
        "ok", topic, f"It is on {pool.interface} ({firewall.labels.get(pool.interface)}), in mode {pool.mode}."
    )


def review_pool_aliases(settings: Settings, firewall: Firewall, cluster: Cluster) -> Iterator[Finding]:
    lists = SourceLists(settings.owner(cluster.id), firewall)
    for pool in settings.pools:
        for fault in lists.faults_of(pool):
            level: Literal["warning", "error"] = "warning" if fault.reason == "EmptyAlias" else "error"
            yield Finding(level, f'pool "{pool.name}"', fault.message, fault.reason)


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
    held = AddressSet.of(address for service in services for address in service.addresses)
    for pool in (placed(pool, firewall) for pool in settings.pools):
        yield from _other_uses(pool, survey, held)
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


def _other_uses(pool: Pool, survey: Survey, held: AddressSet) -> Iterator[Finding]:
    topic, uses = f'pool "{pool.name}"', [(use.addresses & pool.addresses, use) for use in survey.uses]
    if skipped := [f"{both} is {use.what}" for both, use in uses if both]:
        yield Finding("ok", topic, f"{listed(skipped, between='; ')}. {_SKIPPED}")
    for both, use in uses:
        if clash := both & held:
            yield Finding(
                "warning", topic, f"A Service has {clash}, which is {use.what}. Move the Service, or {use.fix}."
            )


def _neighbours(pool: Pool, answers: dict[Address, str], services: Sequence[AnyService]) -> Iterator[Finding]:
    """A node answers for the address of a Service that MetalLB or the like still serves."""
    shown = {address: service.key for service in services for address in service.addresses}
    in_pool = [*(AddressSet.of(answers) & pool.addresses).ascending()]
    topic, lag = f'pool "{pool.name}"', "The firewall remembers an answer for 20 minutes, or in IPv6 for a day."
    if strangers := [f"{answers[address]} answers for {address}" for address in in_pool if address not in shown]:
        yield Finding("ok", topic, f"{listed(strangers, between='; ')}. {_SKIPPED}")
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
