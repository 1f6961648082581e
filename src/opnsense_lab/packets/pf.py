"""The `rdr` and `nat` rules that OPNsense would give pf for the simulator's applied state.

It follows ForwardRule.php, SNatRule.php, Rule.php and filter.inc of opnsense/core. What it cannot follow is an error.
"""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator
from dataclasses import dataclass

from opnsense_lab.errors import LabError
from opnsense_lab.simulator import RELEASES, Simulator, State
from opnsense_lab.simulator.configuration import Row
from opnsense_lab.simulator.loaded_rules import anti_lockout

Network = ipaddress.IPv4Network | ipaddress.IPv6Network


@dataclass(frozen=True)
class Policy:
    """What an administrator sets outside the API that the simulator serves."""

    reflection: bool = False  # "Reflection for destination NAT", the default of rules that do not say
    outbound_nat_for_reflection: bool = False
    wan_blocklist: tuple[str, ...] = ()  # the sources of a block rule on WAN


@dataclass(frozen=True)
class Side:
    """The source or the destination of a rule."""

    networks: list[Network]
    port: str = ""
    negated: bool = False


@dataclass(frozen=True)
class Redirect:
    """One rule, for one interface, protocol and address family."""

    interface: str
    reflected_on: list[str]
    protocol: str
    source: Side
    destination: Side
    target: Side | None  # None: `no rdr`
    sticky: bool
    skips_filter: bool  # `rdr pass`
    has_filter_rule: bool
    tag: str

    def made(self, state: State) -> bool:
        if not state.nat_addr or state.proto != self.protocol or self.destination.port not in ("", str(state.nat_port)):
            return False
        return any(ipaddress.ip_address(state.nat_addr) in network for network in self.destination.networks)


@dataclass(frozen=True)
class SourceNat:
    """One rule, for one protocol or for all."""

    interface: str
    protocol: str
    source: Side
    destination: Side
    tagged: str
    target: str | None  # None: `no nat`


class Pf:
    def __init__(self, simulator: Simulator, policy: Policy, family: int) -> None:
        self.policy = policy
        self.family = family
        self._simulator = simulator

    def device(self, interface: str) -> str:
        return self._simulator.interfaces[interface].device

    def redirects(self) -> Iterator[Redirect]:
        """In the order in which pf tries them. The first match wins."""
        rules = sorted(self._simulator.applied.rules.values(), key=lambda rule: int(rule["sequence"]))
        for rule in anti_lockout(self._simulator.web_ports) + rules:
            if rule["disabled"] != "1" and rule["ipprotocol"] != {4: "inet6", 6: "inet"}[self.family]:
                _require_known(rule)
                for interface in rule["interface"].split(","):
                    for protocol in rule["protocol"].split("/"):
                        yield self._redirect(rule, interface, protocol)

    def source_nat(self) -> Iterator[SourceNat]:
        """In the order in which pf tries them. The simulator has left out those that the outbound NAT mode hides."""
        for rule in sorted(self._simulator.applied.source_nat.values(), key=lambda rule: int(rule["sequence"])):
            if rule["enabled"] == "1" and rule["ipprotocol"] == {4: "inet", 6: "inet6"}[self.family]:
                source, destination = (
                    Side(self.networks(rule[f"{side}_net"]), rule[f"{side}_port"], rule[f"{side}_not"] == "1")
                    for side in ("source", "destination")
                )
                target = None if rule["nonat"] == "1" else self._translated_source(rule)
                for protocol in rule["protocol"].lower().replace("any", "").split("/"):
                    yield SourceNat(rule["interface"], protocol, source, destination, rule["tagged"], target)

    def _translated_source(self, rule: Row) -> str:
        """Here `lanip` becomes `(vtnet1:0)`: the interface's own address, and none of its virtual IPs."""
        if rule["target_port"] or rule["tag"]:
            raise LabError(f"the packet lab cannot render target_port or tag, in the rule {rule['description']!r}")
        name = rule["target"] or f"{rule['interface']}ip"
        interface = self._simulator.interfaces.get(name.removesuffix("ip"))
        return str(getattr(interface, f"addr{self.family}")).partition("/")[0] if interface else name

    def networks(self, name: str) -> list[Network]:
        """What a name in a rule stands for, in this family."""
        try:
            parsed = [ipaddress.ip_network(entry, strict=False) for entry in self._entries(name)]
        except ValueError as error:
            raise LabError(f"the packet lab cannot resolve {name!r}: {error}") from error
        return [network for network in parsed if network.version == self.family]

    def _entries(self, name: str) -> list[str]:
        interfaces = self._simulator.interfaces
        if name in ("", "any"):
            return ["0.0.0.0/0", "::/0"]
        if name in interfaces:
            return list(filter(None, (interfaces[name].addr4, interfaces[name].addr6)))
        if name.removesuffix("ip") in interfaces:
            # `wanip` becomes `(vtnet0)`: every address on the device, so its virtual IPs too.
            return [address for owner, address in self._simulator.live_addresses if f"{owner}ip" == name]
        # An alias that is not loaded is an empty table.
        return sorted(self._simulator.tables.live.get(name, ())) if name.isidentifier() else [name]

    def _redirect(self, rule: Row, interface: str, protocol: str) -> Redirect:
        source, destination = (
            Side(self.networks(rule[f"{side}.network"]), rule[f"{side}.port"], rule[f"{side}.not"] == "1")
            for side in ("source", "destination")
        )
        redirects = rule["nordr"] != "1"
        reflects = redirects and (rule["natreflection"] == "purenat" or self._reflects_by_default(rule))
        passing = ("pass",) if RELEASES[self._simulator.release].registers_pass_rules else ("pass", "rule")
        return Redirect(
            interface=interface,
            reflected_on=self._inside_interfaces(but=interface) if reflects else [],
            protocol=protocol,
            source=source,
            destination=destination,
            target=Side(self.networks(rule["target"]), rule["local-port"] or destination.port) if redirects else None,
            sticky=rule["poolopts"].endswith("sticky-address"),
            skips_filter=rule["pass"] in passing,
            has_filter_rule=rule["pass"] == "rule",
            tag=rule["tag"],
        )

    def _reflects_by_default(self, rule: Row) -> bool:
        return self.policy.reflection and not rule["natreflection"]

    def _inside_interfaces(self, but: str) -> list[str]:
        interfaces = self._simulator.interfaces.items()
        return [name for name, each in interfaces if name != but and not each.gateways and self.networks(name)]


def _require_known(rule: Row) -> None:
    known = {
        "interface": bool(rule["interface"]),
        "protocol": rule["protocol"] in ("tcp", "udp", "tcp/udp"),
        "target": bool(rule["target"]) or rule["nordr"] == "1",
        "poolopts": rule["poolopts"] in ("", "round-robin", "round-robin sticky-address"),
        "tagged": not rule["tagged"],
    }
    known |= {
        port: not rule[port] or rule[port].isdecimal() for port in ("source.port", "destination.port", "local-port")
    }
    for field, is_known in known.items():
        if not is_known:
            raise LabError(f"the packet lab cannot render {field}={rule[field]!r}, in the rule {rule['descr']!r}")
