"""What the loaded rules do with the first packet of a connection, in pf's order: forward, filter, source NAT."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from opnsense_lab.simulator.configuration import Row
from opnsense_lab.simulator.loaded_rules import PORT_NUMBERS, in_order, skips_filter
from opnsense_lab.simulator.network import family_of, holds

if TYPE_CHECKING:
    from opnsense_lab.simulator.firewall import Firewall

_CLIENT_PORT = 50000
PRIVATE = ("10.0.0.0/8", "127.0.0.0/8", "100.64.0.0/10", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7")


@dataclass(frozen=True)
class FilterRule:
    """One of the administrator's. An address is `any`, a literal, an alias, `lan` (its subnets) or `lanip`."""

    interface: str  # or a group, or empty for a floating rule
    action: str = "pass"
    source: str = "any"
    destination: str = "any"
    gateway: str = ""


@dataclass(frozen=True)
class Trace:
    """With several targets, `passed` and `translated` say whether that is so for any of them."""

    forwarded_to: list[tuple[str, int]] = field(default_factory=list)
    passed: bool = False
    rule: Row | None = None  # the first forward or No RDR that matches
    translated: bool = False
    gateway: str = ""  # where the rule that passed it sends it, whatever the routes say


@dataclass(frozen=True)
class Packet:
    firewall: Firewall
    interface: str
    source: str
    destination: str
    port: int
    protocol: str

    def trace(self) -> Trace:
        interface = self.firewall.network.interfaces.get(self.interface)
        if interface and not (interface.enabled and interface.status == "up"):
            return Trace()
        rules = in_order(self.firewall)
        rule = next(filter(self._meets, rules), None)
        forward = rule if rule and rule["nordr"] != "1" else None
        onward = self._redirected(forward) if forward else [self]
        is_exempt = forward and skips_filter(self.firewall, forward)
        verdicts = [(each, FilterRule("") if is_exempt else each._verdict(rules)) for each in onward]
        passed = [(each, verdict) for each, verdict in verdicts if verdict.action == "pass"]
        return Trace(
            forwarded_to=[(each.destination, each.port) for each in onward] if forward else [],
            passed=bool(passed),
            rule=rule,
            translated=any(each._is_translated(forward["tag"] if forward else "") for each, _ in passed),
            gateway=passed[0][1].gateway if passed else "",
        )

    def _meets(self, rule: Row) -> bool:
        network = self.firewall.network
        return (
            self._is_port(rule["destination.port"], self.port)
            and self._is_address(rule["destination.network"], self.destination) != (rule["destination.not"] == "1")
            and self._comes_from(rule)
            and (
                self._is_on(rule["interface"], self.interface)
                or (
                    rule["natreflection"] == "purenat"
                    and rule["nordr"] != "1"
                    and self.interface in network.reflecting(family_of(self.source))
                )
            )
        )

    def _redirected(self, rule: Row) -> list[Packet]:
        """pf drops the packet if the table has no address of its family."""
        target, local = rule["target"], rule["local-port"]
        members = self.firewall.tables.live.get(target, ()) if target.isidentifier() else [target]
        port = self.port
        if local and not (local == rule["destination.port"] and local.isidentifier()):
            first, _, last = rule["destination.port"].partition("-")
            offset = self.port - int(first) if last.isdecimal() and local.isdecimal() else 0
            port = self._ports(local)[0].start + offset
        addresses = sorted(each for each in members if family_of(each) == family_of(self.source))
        return [replace(self, destination=each, port=port) for each in addresses]

    def _verdict(self, forwards: list[Row]) -> FilterRule:
        firewall = self.firewall
        interface = firewall.network.interfaces.get(self.interface)
        if interface and interface.blocks_private and any(holds(each, self.source) for each in PRIVATE):
            return FilterRule("", "block")
        is_web = self.protocol == "tcp" and str(self.port) in firewall.web_ports
        if is_web and self.interface == "lan" and self._is_address("(self)", self.destination):
            return FilterRule("")
        for rule in sorted(firewall.filter_rules, key=lambda each: firewall.network.priority(each.interface)):
            if (
                self._is_on(rule.interface, self.interface)
                and self._is_address(rule.source, self.source)
                and self._is_address(rule.destination, self.destination)
            ):
                return rule
        return FilterRule("", "pass" if any(map(self._has_pass_rule, forwards)) else "block")

    def _has_pass_rule(self, rule: Row) -> bool:
        """It names the target, so that of a No RDR, which has none, lets in every destination."""
        if rule["pass"] != "rule" or not self._is_address(rule["target"], self.destination):
            return False
        local, (first, _, last) = rule["local-port"], rule["destination.port"].partition("-")
        ports = f"{local}-{int(local) + int(last) - int(first)}" if local.isdecimal() and last.isdecimal() else local
        return (
            self._is_port(ports or rule["destination.port"], self.port)
            and self._is_on(rule["interface"], self.interface)
            and self._comes_from(rule)
        )

    def _is_translated(self, tag: str) -> bool:
        firewall, network = self.firewall, self.firewall.network
        way_out = network.way_to(self.destination)
        if not way_out or firewall.outbound_mode == "disabled" or self._is_address("(self)", self.destination):
            return False
        for rule in sorted(firewall.applied.source_nat.values(), key=lambda each: int(each["sequence"])):
            if (
                rule["enabled"] == "1"
                and rule["tagged"] in ("", tag)
                and self._is_on(rule["interface"], way_out)
                and self._is_kind(rule)
                and self._is_address(rule["source_net"], self.source) != (rule["source_not"] == "1")
                and self._is_address(rule["destination_net"], self.destination) != (rule["destination_not"] == "1")
                and self._is_port(rule["source_port"], _CLIENT_PORT)
                and self._is_port(rule["destination_port"], self.port)
            ):
                return rule["nonat"] != "1"
        inside = network.reflecting(4)
        is_automatic = firewall.outbound_mode != "advanced" and family_of(self.source) == 4 and way_out not in inside
        return is_automatic and any(self._is_address(name, self.source) for name in inside)

    def _comes_from(self, rule: Row) -> bool:
        return (
            not rule["tagged"]
            and self._is_kind(rule)
            and self._is_address(rule["source.network"], self.source) != (rule["source.not"] == "1")
            and self._is_port(rule["source.port"], _CLIENT_PORT)
        )

    def _is_kind(self, rule: Row) -> bool:
        protocols = rule["protocol"].lower()
        is_family = rule["ipprotocol"] != ("inet" if ":" in self.source else "inet6")
        return is_family and (protocols in ("", "any") or self.protocol in protocols.split("/"))

    def _is_on(self, names: str, interface: str) -> bool:
        groups = self.firewall.network.groups
        return not names or any(name == interface or interface in groups.get(name, ()) for name in names.split(","))

    def _is_address(self, name: str, address: str) -> bool:
        network = self.firewall.network
        if name in ("", "any"):
            return True
        if name == "(self)":
            return any(address == own for _, own in network.live())
        if name in network.interfaces or name in network.groups:
            subnets = (subnet for each in network.groups.get(name, [name]) for subnet in network.subnets(each))
            return any(holds(subnet, address) for subnet in subnets)
        if name.removesuffix("ip") in network.interfaces:
            return (name.removesuffix("ip"), address) in network.live()
        return self.firewall.tables.matches(name, address) if name.isidentifier() else holds(name, address)

    def _is_port(self, text: str, port: int) -> bool:
        return not text or any(port in each for each in self._ports(text))

    def _ports(self, text: str) -> list[range]:
        first, _, last = PORT_NUMBERS.get(text, text).replace(":", "-").partition("-")
        if first.isdecimal():
            return [range(int(first), int(last or first) + 1)]
        named = (each["content"] for each in self.firewall.applied.aliases.values() if each["name"] == text)
        return [ports for content in named for entry in content.split() for ports in self._ports(entry)] or [range(0)]
