"""pf's rules in nftables' words. As in pf, translation comes first and the filter sees the translated packet.

A connection is marked with the number of the forward that took it, which stands for its tag and for `rdr pass`.
Its labels stand for `reply-to` and `route-to`.
"""

from __future__ import annotations

import ipaddress
from collections.abc import Callable, Iterator, Mapping
from functools import cache
from typing import Any

from opnsense_lab.packets.pf import Pf, Policy, Redirect, Rule, Side
from opnsense_lab.simulator import Simulator, State

# About as long as pf keeps the state of a closed connection, and with it where a sticky client went.
_STICKY_SECONDS = 90
_ROUTE_TO = 64  # added to a gateway's mark, for the label that sends requests there and not replies


def render(simulator: Simulator, policy: Policy, marks: Mapping[str, int]) -> str:
    """A script that replaces the whole rule set at once. `marks` has the mark that routes to each gateway."""
    states = cache(lambda: [run.first for run in simulator.states.since_reload()])
    tables = (_Table(Pf(simulator, policy, family), states, marks) for family in (4, 6))
    return "\n".join(["flush ruleset", *(table.text() for table in tables)])


class _Table:
    def __init__(self, pf: Pf, states: Callable[[], list[State]], marks: Mapping[str, int]) -> None:
        self._pf, self._states, self._marks = pf, states, marks
        self._ip = "ip6" if pf.family == 6 else "ip"
        self._redirects = dict(enumerate(filter(_can_match, pf.redirects()), start=1))

    def text(self) -> str:
        chains = {
            "rdr": ["type nat hook prerouting priority dstnat", *self._rdr()],
            "rules": ["type filter hook prerouting priority filter", *self._filter()],
            "gateways": ["type filter hook prerouting priority filter + 1", *self._gateways()],
            "outbound": ["type nat hook postrouting priority srcnat", *self._outbound()],
        }
        if self._pf.family == 6:
            chains["own"] = ["type filter hook output priority filter", "icmpv6 type nd-redirect drop"]
        lines = [line for name, rules in chains.items() for line in (f"chain {name} {{", *rules, "}")]
        return "\n".join([f"table {self._ip} pf {{", *self._sticky_maps(), *lines, "}"])

    def _sticky_maps(self) -> Iterator[str]:
        """A sticky client stays on its node, whatever the table says, while it has a state made since the reload."""
        address = f"ipv{self._pf.family}_addr"
        for number, rule in self._redirects.items():
            if rule.sticky:
                nodes = {state.src_addr: state.dst_addr for state in self._states() if rule.made(state)}
                elements = ", ".join(f"{client}: {node}" for client, node in nodes.items())
                yield f"map sticky{number} {{ type {address} : {address}; flags dynamic, timeout"
                yield f"timeout {_STICKY_SECONDS}s"
                yield f"elements = {{ {elements} }}; }}" if elements else "}"

    def _rdr(self) -> Iterator[str]:
        for number, rule in self._redirects.items():
            for interface in (rule.interface, *rule.reflected_on):
                arriving = f"iifname {self._pf.device(interface)}"
                match = self._match(arriving, rule.protocol, rule.source, rule.destination)
                for verdict in self._translations(number, rule, rule.target) if rule.target else ["accept"]:
                    yield f"{match} ct mark set {number} {verdict}"

    def _translations(self, number: int, rule: Redirect, target: Side) -> Iterator[str]:
        port = _target_port(rule, target)
        if rule.sticky:
            yield f"dnat to {self._ip} saddr map @sticky{number}{port}"
        targets = ", ".join(f"{place}: {each.network_address}" for place, each in enumerate(target.networks))
        yield f"dnat to numgen inc mod {len(target.networks)} map {{ {targets} }}{port}" if targets else "drop"

    def _outbound(self) -> Iterator[str]:
        for number, rule in self._redirects.items():
            if rule.sticky:
                yield f"ct mark {number} update @sticky{number} {{ {self._ip} saddr : {self._ip} daddr }}"
        for nat in filter(_can_match, self._pf.source_nat()):
            match = self._match(f"oifname {self._pf.device(nat.interface)}", nat.protocol, nat.source, nat.destination)
            tagged = [f"ct mark {number}" for number, rule in self._redirects.items() if rule.tag == nat.tagged]
            for tag in tagged if nat.tagged else [""]:
                yield f"{match} {tag} {'accept' if nat.target is None else f'snat to {nat.target}'}"
        for rule in self._redirects.values() if self._pf.policy.outbound_nat_for_reflection else ():
            for interface in (rule.interface, *rule.reflected_on):
                if rule.target and rule.target.networks and (subnet := self._pf.networks(interface)):
                    reached = Side(rule.target.networks, rule.target.ports or rule.destination.ports)
                    leaving = f"oifname {self._pf.device(interface)}"
                    yield f"{self._match(leaving, rule.protocol, Side(subnet), reached)} masquerade"

    def _filter(self) -> Iterator[str]:
        yield from (f"iifname {self._pf.device(name)} drop" for name in self._pf.without_link())
        yield "iifname lo accept"
        yield "meta l4proto ipv6-icmp accept"
        # A state passes its packets whether or not they were ever answered, and they have met no forward.
        yield "ct status confirmed accept"
        yield from (f"ct mark {number} accept" for number, rule in self._redirects.items() if rule.skips_filter)
        yield "tcp flags & (syn | ack) != syn drop"
        for rule in filter(_can_match, self._pf.filters()):
            words = [
                self._match(f"iifname {self._pf.device(rule.interface)}", rule.protocol, rule.source, rule.destination)
            ]
            for gateway, offset in ((rule.reply_to, 0), (rule.route_to, _ROUTE_TO)):
                if gateway:
                    words.append(f"ct label set {self._marks[gateway] + offset}")
            yield " ".join([*words, "accept" if rule.passes else "drop"])
        yield "drop"

    def _gateways(self) -> Iterator[str]:
        for mark in (self._marks[gateway] for gateway in self._pf.gateways()):
            yield f"ct direction reply ct label {mark} meta mark set {mark}"
            yield f"ct direction original ct label {mark + _ROUTE_TO} meta mark set {mark}"

    def _match(self, device: str, protocol: str, source: Side, destination: Side) -> str:
        words = [device, f"meta l4proto {protocol}" if protocol else ""]
        for letter, side in (("s", source), ("d", destination)):
            if side.networks:
                of_one_family: list[Any] = side.networks
                networks = ", ".join(map(str, ipaddress.collapse_addresses(of_one_family)))
                words.append(f"{self._ip} {letter}addr {'!=' if side.negated else '=='} {{ {networks} }}")
            if side.ports:
                ports = ", ".join(f"{each[0]}-{each[-1]}" if len(each) > 1 else str(each[0]) for each in side.ports)
                words.append(f"{protocol or 'th'} {letter}port {{ {ports} }}")
        return " ".join(words)


def _target_port(rule: Redirect, target: Side) -> str:
    """nftables cannot add an offset to a port, so a range is spelt out."""
    if not target.ports:
        return ""
    if len(ports := target.ports[0]) == 1:
        return f" : {ports[0]}"
    pairs = ", ".join(f"{called} : {port}" for called, port in zip(rule.destination.ports[0], ports, strict=True))
    return f" : {rule.protocol} dport map {{ {pairs} }}"


def _can_match(rule: Rule) -> bool:
    """nftables has no empty set. In pf an empty table matches nothing, and its negation everything."""
    return all(side.networks or side.negated for side in (rule.source, rule.destination))
