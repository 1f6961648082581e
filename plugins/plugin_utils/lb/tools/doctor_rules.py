"""The doctor's view of port forwards that the administrator made by hand, and that are a risk or lead to us.

The port forwards that someone made or edited by hand, with what only the doctor needs of them.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from functools import partial

from ..kinds.alias import Alias
from ..kinds.endpoint import Row, description, is_set, text
from ..kinds.firewall import Firewall, ForeignRule
from ..kinds.port_forward import PortForward
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, Port, PortRange, covered
from ..model.cluster import Node
from ..model.errors import listed, quoted
from ..model.records import Record
from ..opnsense.foreign import RuleReader
from ..opnsense.read import Listing
from ..settings.pools import Pool
from .findings import FORMER_MARK, Finding, Reachable, first_warnings

_OTHER_TARGET = "Give the rule another target, or take the address out of the pool."


class HandMade(Record):
    rule: ForeignRule
    target_ports: tuple[PortRange, ...]
    limits_sources: bool


def review_no_redirects(rules: Iterable[ForeignRule]) -> Iterator[Finding]:
    """A generated pass rule is for the forward's target. These rules have none, so it is for every destination."""
    for rule in rules:
        yield Finding(
            "error",
            "forwards",
            f'The "No RDR" rule {quoted(rule.description)} registers a firewall rule, which lets its traffic pass to '
            'every destination. Under Firewall: NAT: Destination NAT, set its "Firewall rule" to "Manual".',
        )


class HandMadeReview:
    """`pools` are named by their interfaces' identifiers."""

    def __init__(
        self, pools: Sequence[Pool], firewall: Firewall, nodes: Sequence[Node], services: Sequence[Reachable]
    ) -> None:
        self._pools, self._services = pools, services
        self._nodes = AddressSet.of(address for node in nodes for address in node.addresses)
        self._shown = AddressSet.of(address for service in services for address in service.addresses)
        self._wans = [name for name, each in firewall.overview.items() if each.gateways]
        self._served = {(each.service, each.interface, each.port) for each in firewall.of(PortForward)}
        self._owned = AddressSet.of(vip.address for vip in firewall.of(VirtualIP) if vip.address)
        # An address that no Service has is never handed out while a forward targets it.
        self._coming = self._shown & AddressSet.of(pool.addresses for pool in pools if pool.mode == "alias")

    def review(self, forwards: Sequence[HandMade]) -> Iterator[Finding]:
        return first_warnings("forwards", [line for each in forwards for line in self._lines(each)])

    def _lines(self, forward: HandMade) -> Iterator[str]:
        rule = forward.rule
        reached = list(self._reached(forward)) if self._is_for_one_address(rule) else []
        subject = f"The rule {quoted(rule.description)} forwards to"
        if ending := self._ending_at_firewall(rule.targets):
            fixes = [self._replacement(forward, *each) for each in reached]
            yield (
                f"{subject} {ending}. The firewall forwards a packet only once, so the rule then leads to the "
                f"firewall's own services, such as its web interface. {' '.join(fixes) or _OTHER_TARGET}"
            )
            return
        for service, ports in reached:
            where = "the address" if rule.targets.meets(AddressSet.of(service.addresses)) else "a node port"
            fix = self._replacement(forward, service, ports)
            yield f"{subject} {where} of {service.key}, and will not follow if that changes. {fix}"

    def _ending_at_firewall(self, targets: AddressSet) -> str:
        if owned := targets & self._owned:
            return f"{owned}, which the firewall now owns for a Service"
        if coming := targets & self._coming:
            return f"{coming}, which the firewall will own once it serves that address from a pool"
        return ""

    def _reached(self, forward: HandMade) -> Iterator[tuple[Reachable, list[Port]]]:
        """Each Service that it leads to, with the Service's own ports."""
        targets, ranges = forward.rule.targets, forward.target_ports
        to_nodes = targets.meets(self._nodes)
        for service in self._services if to_nodes or targets.meets(self._shown) else ():
            to_address = any(address in targets for address in service.addresses)
            ports = [
                each.port
                for each in service.ports
                if (to_address and covered(each.port, ranges))
                or (to_nodes and each.node_port and covered(Port(each.node_port, each.protocol), ranges))
            ]
            if ports:
                yield service, ports

    def _is_for_one_address(self, rule: ForeignRule) -> bool:
        """No Service can replace a rule that catches traffic on its way out, as one that enforces a DNS server does."""
        return not rule.negated and (not rule.anywhere or any(map(rule.is_on, self._wans)))

    def _replacement(self, forward: HandMade, service: Reachable, ports: list[Port]) -> str:
        """Only the steps that are still to be taken."""
        rule = forward.rule
        pools = [pool for pool in self._pools if rule.is_on(pool.interface) and pool.admits(service.namespace)]
        if any(all((service.key, pool.interface, port) in self._served for port in ports) for pool in pools):
            return f"{service.key} has its own forwards on that interface. Point clients there, and delete the rule."
        steps = [] if service.is_load_balancer else ["make it a LoadBalancer Service"]
        if forward.limits_sources and not service.limits_sources:
            steps.append("set its loadBalancerSourceRanges to the rule's sources and your own networks")
        if len(ports) < len(service.ports) and not service.published_ports:
            numbers = ",".join(map(str, sorted({port.number for port in ports})))
            steps.append(f'annotate it with opnsense.org/publish-ports: "{numbers}"')
        pool = max(pools, key=partial(_suitability, rule, service), default=None)
        steps += self._publishing(pool, rule, service)
        return f"To replace the rule by {service.key}: {'; '.join([*steps, 'delete the rule'])}."

    def _publishing(self, pool: Pool | None, rule: ForeignRule, service: Reachable) -> Iterator[str]:
        if pool is None:
            yield f"add a pool with publish: true on {listed(rule.interfaces) or 'the interface'}"
        elif not pool.publish:
            yield f'set publish: true on the pool "{pool.name}"'
        theirs = AddressSet() if service.is_ours else AddressSet.of(service.addresses)
        if theirs.meets(self._coming):
            # No address of our pools is published for another load balancer.
            yield "take the Service over, with opnsense_lb_default_class: true or our class"
        elif unlisted := theirs - ((pool and pool.publish_targets) or AddressSet()):
            yield f"add {unlisted} to the pool's publish_targets"
        if pool is None or pool.name not in service.published_in:
            names = ",".join([*service.published_in, pool.name if pool else "POOL"])
            yield f"annotate the Service with opnsense.org/publish: {quoted(names)}"


def _suitability(rule: ForeignRule, service: Reachable, pool: Pool) -> tuple[bool, bool, bool]:
    """The pool that it names already comes first, and then the one with the address that clients know."""
    has_own_address = pool.mode == "interface" and pool.interface in rule.own_address_of
    return (
        pool.name in service.published_in,
        has_own_address or pool.addresses.meets(rule.addresses),
        bool(pool.publish),
    )


def hand_made(listing: Listing) -> Iterator[HandMade]:
    """Those that are in force."""
    reader = RuleReader(listing.rows.get(Alias.kind, ()), listing.labels)
    for row in listing.rows.get(PortForward.kind, ()):
        if not PortForward.mark_of(row) and not description(row).startswith(FORMER_MARK):
            rule = reader.read(row)
            if rule.targets and not rule.disabled:
                limits_sources = text(row, "source.network") not in ("", "any")
                yield HandMade(rule, _target_ports(reader, row, rule.ports), limits_sources)


def passing_no_redirects(listing: Listing) -> Iterator[ForeignRule]:
    """The enabled "No RDR" rules, whoever's they are, for which the firewall generates a pass rule."""
    reader = RuleReader(listing.rows.get(Alias.kind, ()), listing.labels)
    for row in listing.rows.get(PortForward.kind, ()):
        if is_set(row, "nordr") and text(row, "pass") == "rule" and not is_set(row, "disabled"):
            yield reader.read(row)


def _target_ports(reader: RuleReader, row: Row, ports: tuple[PortRange, ...]) -> tuple[PortRange, ...]:
    """With no target port a forward keeps the port, and a range of ports goes to as many from the target port on."""
    if not text(row, "local-port"):
        return ports
    more = ports[0].last - ports[0].first if ports and "-" in text(row, "destination.port") else 0
    return tuple(PortRange(each.first, each.last + more, each.protocols) for each in reader.ports(row, "local-port"))
