"""pf's rules in nftables' words. As in pf, translation comes first and the filter sees the translated packet."""

from __future__ import annotations

from collections.abc import Iterator

from opnsense_lab.packets.pf import Pf, Policy, Redirect, Side
from opnsense_lab.simulator import Simulator

_PASSED = 1  # the connection mark that `rdr pass` leaves for the filter


def render(simulator: Simulator, policy: Policy) -> str:
    """A script that replaces the whole rule set at once."""
    return "\n".join(["flush ruleset", *(_Table(Pf(simulator, policy, family)).text() for family in (4, 6))])


class _Table:
    def __init__(self, pf: Pf) -> None:
        self._pf = pf
        self._ip = "ip6" if pf.family == 6 else "ip"
        self._redirects = [each for each in pf.redirects() if _can_match(each)]

    def text(self) -> str:
        chains = {
            "rdr": ["type nat hook prerouting priority dstnat", *self._rdr()],
            "outbound": ["type nat hook postrouting priority srcnat", *self._outbound()],
            "rules": list(self._filter()),
            "through": ["type filter hook forward priority filter", "jump rules"],
            "inbound": ["type filter hook input priority filter", "meta l4proto ipv6-icmp accept", "jump rules"],
        }
        lines = [line for name, rules in chains.items() for line in (f"chain {name} {{", *rules, "}")]
        return "\n".join([f"table {self._ip} pf {{", *lines, "}"])

    def _rdr(self) -> Iterator[str]:
        for rule in self._redirects:
            for interface in (rule.interface, *rule.reflected_on):
                match = self._match(f"iifname {self._pf.device(interface)}", rule, rule.source, rule.destination)
                yield f"{match} {self._translation(rule, rule.target) if rule.target else 'accept'}"

    def _translation(self, rule: Redirect, target: Side) -> str:
        # pf remembers where it sent a sticky source. A hash of the source has the same effect while the targets stay.
        choice = f"jhash {self._ip} saddr" if rule.sticky else "numgen inc"
        targets = ", ".join(f"{number}: {each.network_address}" for number, each in enumerate(target.networks))
        mark = f"ct mark set {_PASSED} " if rule.skips_filter else ""
        port = f" : {target.port}" if target.port else ""
        return f"{mark}dnat to {choice} mod {len(target.networks)} map {{ {targets} }}{port}"

    def _outbound(self) -> Iterator[str]:
        for rule in self._redirects if self._pf.policy.outbound_nat_for_reflection else ():
            for interface in (rule.interface, *rule.reflected_on):
                if rule.target and (subnet := self._pf.networks(interface)):
                    leaving = f"oifname {self._pf.device(interface)}"
                    yield f"{self._match(leaving, rule, Side(subnet), rule.target)} masquerade"

    def _filter(self) -> Iterator[str]:
        yield "ct state established,related accept"
        yield f"ct mark {_PASSED} accept"
        # The administrator's rules: a blocklist, and the factory's "allow LAN to any".
        for source in self._pf.policy.wan_blocklist:
            for network in self._pf.networks(source):
                yield f"iifname {self._pf.device('wan')} {self._ip} saddr {network} drop"
        yield f"iifname {self._pf.device('lan')} accept"
        # The rules that `pass: rule` registers come last, and only on the rule's own interface.
        for rule in self._redirects:
            if rule.has_filter_rule and rule.target:
                arriving = f"iifname {self._pf.device(rule.interface)}"
                yield f"{self._match(arriving, rule, rule.source, rule.target)} accept"
        yield "drop"

    def _match(self, device: str, rule: Redirect, source: Side, destination: Side) -> str:
        words = [device, f"meta l4proto {rule.protocol}"]
        for letter, side in (("s", source), ("d", destination)):
            if side.networks:
                networks = ", ".join(map(str, side.networks))
                words.append(f"{self._ip} {letter}addr {'!=' if side.negated else '=='} {{ {networks} }}")
            if side.port:
                words.append(f"{rule.protocol} {letter}port {side.port}")
        return " ".join(words)


def _can_match(rule: Redirect) -> bool:
    """nftables has no empty set. In pf an empty table matches nothing, and its negation everything."""
    return all(side.networks or side.negated for side in (rule.source, rule.destination, rule.target) if side)
