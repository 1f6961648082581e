"""The doctor's view of each pool: how it lies on the firewall, and who else has its addresses."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import combinations, islice

from ..allocate.sources import SourceLists
from ..allocate.space import AddressSpace
from ..kinds.firewall import Firewall, ForeignRule
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, PortRange
from ..model.cluster import Cluster, Node
from ..model.errors import listed, quoted
from ..model.records import Address
from ..model.site import Survey
from ..opnsense.client import Client
from ..opnsense.survey import read_survey
from ..settings.pools import Pool
from ..settings.table import Settings
from .any_service import AnyService
from .output import Finding, Level

_SKIPPED = "Passes whose key may read that skip it, unless a Service asks for that very address."


def review_pools(settings: Settings, space: AddressSpace, firewall: Firewall, cluster: Cluster) -> Iterator[Finding]:
    """With no site, only a pool that names its interface can be checked, and only for that."""
    lists = SourceLists(settings.owner(cluster.id), firewall)
    for given in settings.pools:
        pool, has_site = space.pools[given.name], bool(firewall.site.interfaces)
        if not has_site and not given.interface:
            continue
        if fault := space.faults.get(pool.name):
            yield _about(pool, "error", f"{fault}.", "PoolUnusable")
            continue
        # Without the cluster's ID, our own objects would pass for someone else's.
        if cluster.id and pool.interface in firewall.site.interfaces:
            yield from _withheld(pool, space, cluster) if pool.makes_virtual_ips else _existing(pool, space, firewall)
        kept = (rule for rule in firewall.foreign_rules if rule.built_in and pool.interface in rule.own_address_of)
        if pool.mode == "alias" and any(_takes_ports(rule, pool) for rule in kept):
            other_way = ", or serve IPv4 in the mode proxy_arp" * space.could_use_proxy_arp(pool)
            fix = f"For a Service that needs those, move the web interface{other_way}."
            yield _about(pool, "ok", f"The firewall keeps its own ports, such as 443, on these addresses too. {fix}")
        yield _about(pool, "ok", f"It is on {pool.interface} ({firewall.labels[pool.interface]}), in mode {pool.mode}.")
    for pool in settings.pools:
        for notice in lists.faults_of(pool):
            yield _about(pool, "warning" if notice.reason == "EmptyAlias" else "error", notice.message, notice.reason)


def _about(pool: Pool, level: Level, message: str, reason: str = "") -> Finding:
    return Finding(level, f'pool "{pool.name}"', message, reason)


def _handed_out(pool: Pool, space: AddressSpace) -> AddressSet:
    reserved = (reservation.address for reservation in pool.reservations)
    return AddressSet.of([space.available(pool, 4), space.available(pool, 6), *reserved])


def _withheld(pool: Pool, space: AddressSpace, cluster: Cluster) -> Iterator[Finding]:
    # A Service keeps its address, even if someone's forward targets it. That has its own finding.
    held = (address for service in cluster.services if not service.leaving for address in service.current.addresses)
    kept = (address for address in held if address in pool.addresses and not space.firewall_use(address, pool))
    usable = AddressSet.of([_handed_out(pool, space), *kept])
    if taken := pool.addresses - pool.outdated - usable:
        uses = [f"{address} is {space.why_withheld(address, pool)}" for address in islice(taken.ascending(), 8)]
        uses += [f"and {taken.size - 8} more"] if taken.size > 8 else []
        fix = "Take those out of the pool, or use mode existing or interface."
        yield _about(pool, "warning" if usable else "error", f"Not handed out: {'; '.join(uses)}. {fix}")


def _existing(pool: Pool, space: AddressSpace, firewall: Firewall) -> Iterator[Finding]:
    """In the modes existing and interface, the firewall must have the addresses already."""
    interface = firewall.site[pool.interface]
    own = AddressSet.of(interface.primary)
    if pool.mode == "interface" and not own:
        yield _about(pool, "warning", f"{pool.interface} has no address. Check its link.")
    ours = (vip.address for vip in firewall.of(VirtualIP) if vip.address)
    answered = AddressSet.of([own, *interface.others, *ours, *(vip.addresses for vip in firewall.foreign_vips)])
    # An address that is never handed out, such as the gateway's, must not get a virtual IP.
    if silent := (_handed_out(pool, space) & AddressSet.of(interface.subnets)) - answered:
        fix = "Make virtual IPs for those, or set the mode to alias."
        yield _about(pool, "warning", f"The firewall does not answer for {silent}. {fix}")
    for rule in firewall.foreign_rules:
        on_own = pool.interface in rule.own_address_of and (pool.mode == "interface" or pool.addresses & own)
        if (rule.anywhere or on_own or rule.addresses & (pool.addresses or own)) and _takes_ports(rule, pool):
            fix = "Leave those out of the pool's ports" + ("" if rule.built_in else ", or delete the rule")
            yield _about(pool, "warning", f"The rule {quoted(rule.description)} takes some of its ports. {fix}.")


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
            yield _about(pool, "warning", message)


def review_surroundings(
    client: Client, pools: Collection[Pool], firewall: Firewall, nodes: Sequence[Node], services: Sequence[AnyService]
) -> Iterator[Finding]:
    if not (families := [family for family in (4, 6) if any(pool.addresses.family(family) for pool in pools)]):
        return
    survey = read_survey(client, firewall.site, families)
    yield from _coverage(survey)
    answers = answering(survey, firewall, nodes)
    holders = {address: service.key for service in services for address in service.addresses}
    for pool in pools:
        yield from _other_uses(pool, survey, AddressSet.of(holders))
        yield from _neighbours(pool, answers, holders)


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
    uses = [(use.addresses & pool.addresses, use) for use in survey.uses]
    if skipped := [f"{both} is {use.what}" for both, use in uses if both]:
        yield _about(pool, "ok", f"{listed(skipped, between='; ')}. {_SKIPPED}")
    for both, use in uses:
        if clash := both & held:
            fix = f"Move the Service, or {use.fix}."
            yield _about(pool, "warning", f"A Service has {clash}, which is {use.what}. {fix}")


def _neighbours(pool: Pool, answers: Mapping[Address, str], holders: Mapping[Address, str]) -> Iterator[Finding]:
    """A node answers for the address of a Service that MetalLB or the like still serves."""
    in_pool = (AddressSet.of(answers) & pool.addresses).ascending()
    lines = {address: f"{answers[address]} answers for {address}" for address in in_pool}
    if strangers := [line for address, line in lines.items() if address not in holders]:
        yield _about(pool, "ok", f"{listed(strangers, between='; ')}. {_SKIPPED}")
    if served := [f"{line} of {holders[address]}" for address, line in lines.items() if address in holders]:
        fix = (
            "That is expected while another load balancer, such as MetalLB, serves them. "
            "Stop that one when the firewall takes over, or both will answer. "
            "The firewall remembers an answer for 20 minutes, or in IPv6 for a day."
        )
        yield _about(pool, "warning", f"{listed(served, between='; ')}. {fix}")


def answering(survey: Survey, firewall: Firewall, nodes: Sequence[Node]) -> dict[Address, str]:
    """Which other machine answers for each address, leaving out those that no pool hands out anyway."""
    macs = survey.neighbours
    names = {macs[address]: f"node {node.name}" for node in nodes for address in node.addresses if address in macs}
    withheld = [address for interface in firewall.site.interfaces.values() for address in interface.gateways]
    withheld += [address for node in nodes for address in node.addresses]
    known = AddressSet.of([*withheld, *(vip.addresses for vip in firewall.foreign_vips)])
    return {address: names.get(mac) or quoted(mac) for address, mac in macs.items() if address not in known}
