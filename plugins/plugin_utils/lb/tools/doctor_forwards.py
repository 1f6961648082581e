"""The doctor's view of port forwards that were made by hand, and that are a risk or lead to a Service."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial

from ..kinds.alias import Alias
from ..kinds.endpoint import Row, description, is_set, text
from ..kinds.firewall import Firewall, ForeignRule
from ..kinds.guard import Guard
from ..kinds.port_forward import PortForward
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, Port, PortRange, covered
from ..model.annotations import PUBLISH_PORTS
from ..model.cluster import Node
from ..model.errors import listed, quoted
from ..model.records import Record
from ..opnsense.foreign import RuleReader
from ..opnsense.read import Listing
from ..plan.exposure import open_ports
from ..settings.pools import Pool
from .any_service import AnyService
from .doctor_firewall import FORMER_MARK
from .doctor_services import first_warnings
from .output import Finding

_OTHER_TARGET = "Give the rule another target, or take the address out of the pool."


class HandMade(Record):
    rule: ForeignRule
    target_ports: tuple[PortRange, ...]
    limits_sources: bool

    def outer_port(self, target: int) -> int | None:
        """The port that clients call to reach this one, if there is just one."""
        outer, inner = self.rule.ports, self.target_ports
        if outer == inner:
            return target
        is_moved = len(outer) == len(inner) == 1 and outer[0].last - outer[0].first == inner[0].last - inner[0].first
        return target + outer[0].first - inner[0].first if is_moved else None


def review_forwards(
    listing: Listing, pools: Sequence[Pool], firewall: Firewall, nodes: Sequence[Node], services: Sequence[AnyService]
) -> Iterator[Finding]:
    reader = RuleReader(listing.rows[Alias.kind], listing.labels)
    advice = _Advice(pools, firewall, nodes, services)
    warnings: list[Finding] = []
    for row in listing.rows[PortForward.kind]:
        if is_set(row, "disabled"):
            continue
        if is_set(row, "nordr") and text(row, "pass") == "rule":
            yield _passes_everywhere(reader.read(row))
        if not (PortForward.mark_of(row) or Guard.mark_of(row)) and not description(row).startswith(FORMER_MARK):
            rule, limits_sources = reader.read(row), text(row, "source.network") not in ("", "any")
            if rule.targets:
                forward = HandMade(rule, _target_ports(reader, row, rule.ports), limits_sources)
                warnings += (Finding("warning", "forwards", line) for line in advice.lines(forward))
    yield from first_warnings(warnings)


def _passes_everywhere(rule: ForeignRule) -> Finding:
    """A generated pass rule is for the forward's target. A "No RDR" rule has none, so it is for every destination."""
    return Finding(
        "error",
        "forwards",
        f'The "No RDR" rule {quoted(rule.description)} registers a firewall rule, which lets its traffic pass to '
        'every destination. Under Firewall: NAT: Destination NAT, set its "Firewall rule" to "Manual".',
    )


class _Advice:
    """`pools` are named by their interfaces' identifiers."""

    def __init__(
        self, pools: Sequence[Pool], firewall: Firewall, nodes: Sequence[Node], services: Sequence[AnyService]
    ) -> None:
        self._pools, self._firewall, self._services = pools, firewall, services
        self._nodes = AddressSet.of(address for node in nodes for address in node.addresses)
        self._shown = AddressSet.of(address for found in services for address in found.addresses)
        self._wans = [name for name, interface in firewall.site.interfaces.items() if interface.is_outside]
        self._owned = AddressSet.of(vip.address for vip in firewall.of(VirtualIP) if vip.address)
        # An address that no Service has is never handed out while a forward targets it.
        self._coming = self._shown & AddressSet.of(pool.addresses for pool in pools if pool.makes_virtual_ips)

    def lines(self, forward: HandMade) -> Iterator[str]:
        rule = forward.rule
        reached = list(self._reached(forward)) if self._is_for_one_address(rule) else []
        subject = f"The rule {quoted(rule.description)} forwards to"
        if ending := self._ending_at_firewall(rule.targets):
            fixes = [self._replacement(forward, found, ports) for found, ports in reached]
            yield (
                f"{subject} {ending}. The firewall forwards a packet only once, so the rule then leads to the "
                f"firewall's own services, such as its web interface. {' '.join(fixes) or _OTHER_TARGET}"
            )
            return
        for found, ports in reached:
            where = "the address" if rule.targets.meets(AddressSet.of(found.addresses)) else "a node port"
            fix = self._replacement(forward, found, ports)
            yield f"{subject} {where} of {found.key}, and will not follow if that changes. {fix}"

    def _ending_at_firewall(self, targets: AddressSet) -> str:
        if owned := targets & self._owned:
            return f"{owned}, which the firewall now owns for a Service"
        if coming := targets & self._coming:
            return f"{coming}, which the firewall will own once it serves that address from a pool"
        return ""

    def _reached(self, forward: HandMade) -> Iterator[tuple[AnyService, dict[Port, int]]]:
        """Each Service that the rule leads to, with the Service's own ports, and the number that clients call."""
        targets, ranges = forward.rule.targets, forward.target_ports
        to_nodes = targets.meets(self._nodes)
        if not (to_nodes or targets.meets(self._shown)):
            return
        for found in self._services:
            to_address = any(address in targets for address in found.addresses)
            ports = {}
            for port in found.service.ports:
                for number in (to_address and port.number, to_nodes and port.node_port):
                    if number and covered(Port(number, port.protocol), ranges):
                        ports[port.port] = forward.outer_port(number) or port.number
            if ports:
                yield found, ports

    def _is_for_one_address(self, rule: ForeignRule) -> bool:
        """No Service can replace a rule that catches traffic on its way out, as one that enforces a DNS server does."""
        return not rule.negated and (not rule.anywhere or any(map(rule.is_on, self._wans)))

    def _replacement(self, forward: HandMade, found: AnyService, ports: Mapping[Port, int]) -> str:
        """Only the steps that are still to be taken."""
        rule = forward.rule
        pools = [
            pool for pool in self._pools if rule.is_on(pool.interface) and pool.admits(found.service.current.namespace)
        ]
        if any(self._is_forwarded(found, pool.interface, ports) for pool in pools):
            return f"{found.key} has its own forwards on that interface. Point clients there, and delete the rule."
        steps = [] if found.type == "LoadBalancer" else ["make it a LoadBalancer Service"]
        if forward.limits_sources and not found.service.source_ranges:
            steps.append("set its loadBalancerSourceRanges to the rule's sources and your own networks")
        is_mapped = any(outer != port.number for port, outer in ports.items())
        if (is_mapped or len(ports) < len(found.service.ports)) and not found.annotations.get(PUBLISH_PORTS):
            pairs = sorted({(outer, port.number) for port, outer in ports.items()})
            numbers = ",".join(str(inner) if outer == inner else f"{outer}:{inner}" for outer, inner in pairs)
            steps.append(f'annotate it with opnsense.org/publish-ports: "{numbers}"')
        pool = max(pools, key=partial(_suitability, rule, found), default=None)
        steps += self._publishing(pool, rule, found)
        return f"To replace the rule by {found.key}: {'; '.join([*steps, 'delete the rule'])}."

    def _is_forwarded(self, found: AnyService, interface: str, ports: Iterable[Port]) -> bool:
        forwards = self._firewall.of_service(PortForward, found.key)
        there = [forward for forward in forwards if forward.interface == interface and not forward.is_twin]
        reached = [port.inner for port in open_ports(there, found.service)]
        return all(any(own.covers(port) for own in reached) for port in ports)

    def _publishing(self, pool: Pool | None, rule: ForeignRule, found: AnyService) -> Iterator[str]:
        if pool is None:
            yield f"add a pool with publish: true on {listed(rule.interfaces) or 'the interface'}"
        elif not pool.publish:
            yield f'set publish: true on the pool "{pool.name}"'
        theirs = AddressSet() if found.service.current.has_class else AddressSet.of(found.addresses)
        if theirs.meets(self._coming):
            # No address of our pools is published for another load balancer.
            yield "take the Service over, with opnsense_lb_default_class: true or our class"
        elif unlisted := theirs - ((pool and pool.publish_targets) or AddressSet()):
            yield f"add {unlisted} to the pool's publish_targets"
        if pool is None or pool.name not in found.published_in:
            names = ",".join([*found.published_in, pool.name if pool else "POOL"])
            yield f"annotate the Service with opnsense.org/publish: {quoted(names)}"


def _suitability(rule: ForeignRule, found: AnyService, pool: Pool) -> tuple[bool, bool, bool]:
    """A pool that the Service names already comes first, and then the one with the address that clients know."""
    has_own_address = pool.mode == "interface" and pool.interface in rule.own_address_of
    return (
        pool.name in found.published_in,
        has_own_address or pool.addresses.meets(rule.addresses),
        bool(pool.publish),
    )


def _target_ports(reader: RuleReader, row: Row, ports: tuple[PortRange, ...]) -> tuple[PortRange, ...]:
    """With no target port a forward keeps the port, and a range of ports goes to as many from the target port on."""
    if not text(row, "local-port"):
        return ports
    more = ports[0].last - ports[0].first if ports and "-" in text(row, "destination.port") else 0
    return tuple(
        PortRange(target.first, target.last + more, target.protocols) for target in reader.ports(row, "local-port")
    )
