"""pf's rules in nftables' words. As in pf, translation comes first and the filter sees the translated packet.

A connection is marked with the number of the forward that took it, which stands for its tag and for `rdr pass`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache

from opnsense_lab.packets.pf import Pf, Policy, Redirect, Side, SourceNat
from opnsense_lab.simulator import Simulator, State

# About as long as pf keeps the state of a closed connection, and with it where a sticky client went.
_STICKY_SECONDS = 90


def render(simulator: Simulator, policy: Policy) -> str:
    """A script that replaces the whole rule set at once."""
    states = cache(lambda: [run.first for run in simulator.states.since_reload()])
    return "\n".join(["flush ruleset", *(_Table(Pf(simulator, policy, family), states).text() for family in (4, 6))])


class _Table:
    def __init__(self, pf: Pf, states: Callable[[], list[State]]) -> None:
        self._pf, self._states = pf, states
        self._ip = "ip6" if pf.family == 6 else "ip"
        self._redirects = dict(enumerate(filter(_can_match, pf.redirects()), start=1))

    def text(self) -> str:
        chains = {
            "rdr": ["type nat hook prerouting priority dstnat", *self._rdr()],
            "outbound": ["type nat hook postrouting priority srcnat", *self._outbound()],
            "rules": list(self._filter()),
            "through": ["type filter hook forward priority filter", "jump rules"],
            "inbound": ["type filter hook input priority filter", "meta l4proto ipv6-icmp accept", "jump rules"],
        }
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
        port = f" : {target.port}" if target.port else ""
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
                    leaving = f"oifname {self._pf.device(interface)}"
                    yield f"{self._match(leaving, rule.protocol, Side(subnet), rule.target)} masquerade"

    def _filter(self) -> Iterator[str]:
        yield "ct state established,related accept"
        yield from (
            f"ct mark {number} accept" for number, rule in self._redirects.items() if rule.skips_filter and rule.target
        )
        # The administrator's rules: a blocklist, and the factory's "allow LAN to any".
        for source in self._pf.policy.wan_blocklist:
            for network in self._pf.networks(source):
                yield f"iifname {self._pf.device('wan')} {self._ip} saddr {network} drop"
        yield f"iifname {self._pf.device('lan')} accept"
        # The rules that `pass: rule` registers come last, and only on the rule's own interface.
        for rule in self._redirects.values():
            if rule.has_filter_rule and rule.target and rule.target.networks:
                arriving = f"iifname {self._pf.device(rule.interface)}"
                yield f"{self._match(arriving, rule.protocol, rule.source, rule.target)} accept"
        yield "drop"

    def _match(self, device: str, protocol: str, source: Side, destination: Side) -> str:
        words = [device, f"meta l4proto {protocol}" if protocol else ""]
        for letter, side in (("s", source), ("d", destination)):
            if side.networks:
                networks = ", ".join(map(str, side.networks))
                words.append(f"{self._ip} {letter}addr {'!=' if side.negated else '=='} {{ {networks} }}")
            if side.port:
                words.append(f"{protocol} {letter}port {side.port}")
        return " ".join(words)


def _can_match(rule: Redirect | SourceNat) -> bool:
    """nftables has no empty set. In pf an empty table matches nothing, and its negation everything."""
    return all(side.networks or side.negated for side in (rule.source, rule.destination))
