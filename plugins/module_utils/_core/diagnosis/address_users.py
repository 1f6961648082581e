"""The doctor's view of who else has a pool's addresses: DHCP, 1:1 NAT and neighbours. A pass sees none of them."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from ..messages import listed, quoted
from ..model.addresses import Address, AddressSet
from ..model.cluster import Node
from ..model.pool import Pool
from ..resources.firewall import Firewall
from .findings import Finding
from .services import Reachable


@dataclass(frozen=True)
class OtherUse:
    addresses: AddressSet
    what: str  # such as "in Dnsmasq's DHCP range"
    fix: str  # on the firewall, such as "shrink the range"


@dataclass
class Survey:
    uses: list[OtherUse] = field(default_factory=list)
    # Who lately answered for an address, by hardware address. The firewall itself is among them.
    neighbours: dict[Address, str] = field(default_factory=dict)
    checked: list[str] = field(default_factory=list)
    not_granted: dict[str, str] = field(default_factory=dict)  # the privilege, by what it would show
    failed: dict[str, str] = field(default_factory=dict)  # the error, by what could not be read


def review_survey(survey: Survey) -> Iterator[Finding]:
    """The privileges are optional, so going without them is no warning."""
    for what, error in survey.failed.items():
        yield Finding("warning", "pools", f"Not checked against {what}. {error}")
    if survey.not_granted:
        needs = ", ".join(f'{what} ("{privilege}")' for what, privilege in survey.not_granted.items())
        yield Finding("ok", "pools", f"Skipped, because the key lacks the optional privilege in brackets: {needs}.")
    elif survey.checked:
        yield Finding("ok", "pools", f"They were checked against {listed(survey.checked)}.")


def review_other_uses(pool: Pool, survey: Survey) -> Iterator[Finding]:
    by_fix: dict[str, list[str]] = {}
    for use in survey.uses:
        if both := use.addresses & pool.addresses:
            by_fix.setdefault(use.fix, []).append(f"{both} is {use.what}")
    for fix, uses in by_fix.items():
        message = f"{listed(uses, between='; ')}. A Service can still get that. Take it out of the pool, or {fix}."
        yield Finding("warning", f'pool "{pool.name}"', message)


def answering(survey: Survey, firewall: Firewall, nodes: Sequence[Node]) -> dict[Address, str]:
    """Who answers for each address, leaving out the firewall, and those that no pool hands out anyway."""
    interfaces, macs = firewall.overview.values(), survey.neighbours
    own = {address for each in interfaces for address in (*each.primary, *each.others)}
    own_macs = {macs[address] for address in own & macs.keys()}
    names = {macs[address]: f"node {node.name}" for node in nodes for address in node.addresses if address in macs}
    withheld = [address for each in interfaces for address in each.gateways]
    withheld += [address for node in nodes for address in node.addresses]
    known = AddressSet.of([*withheld, *(vip.addresses for vip in firewall.foreign_vips)])
    others = (address for address, mac in macs.items() if mac not in own_macs and address not in known)
    return {address: names.get(macs[address]) or quoted(macs[address]) for address in others}


def review_neighbours(pool: Pool, answers: dict[Address, str], services: Sequence[Reachable]) -> Iterator[Finding]:
    """A node answers for the address of a Service that MetalLB or the like still serves."""
    shown = {address: service.key for service in services for address in service.addresses}
    in_pool = [*(AddressSet.of(answers) & pool.addresses).ascending()]
    topic, lag = f'pool "{pool.name}"', "The firewall remembers an answer for 20 minutes, or in IPv6 for a day."
    if strangers := [f"{answers[each]} answers for {each}" for each in in_pool if each not in shown]:
        fix = "A Service that gets such an address cuts that machine off. Take it out of the pool, or move the machine."
        yield Finding("warning", topic, f"{listed(strangers, between='; ')}. {fix} {lag}")
    if served := [f"{answers[each]} answers for {each} of {shown[each]}" for each in in_pool if each in shown]:
        fix = (
            "That is expected while another load balancer, such as MetalLB, serves them. "
            "Stop that one when the firewall takes over, or both will answer."
        )
        yield Finding("warning", topic, f"{listed(served, between='; ')}. {fix} {lag}")
