"""The `rdr` rules that OPNsense would give pf for the simulator's applied state.

It follows ForwardRule.php, Rule.php and filter.inc of opnsense/core. What it cannot follow is an error.
"""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator
from dataclasses import dataclass

from opnsense_lab.errors import LabError
from opnsense_lab.simulator import Simulator
from opnsense_lab.simulator.configuration import RULE, Row

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

# OPNsense puts these first, to keep its web interface reachable.
_ANTI_LOCKOUT = [
    RULE.blank
    | {"nordr": "1", "interface": "lan", "protocol": "tcp", "destination.network": "lanip", "destination.port": port}
    for port in ("443", "80")
]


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
        for rule in _ANTI_LOCKOUT + rules:
            if rule["disabled"] != "1" and rule["ipprotocol"] != {4: "inet6", 6: "inet"}[self.family]:
                _require_known(rule)
                for interface in rule["interface"].split(","):
                    for protocol in rule["protocol"].split("/"):
                        yield self._redirect(rule, interface, protocol)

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
        for alias in self._simulator.applied.aliases.values():
            if alias["name"] == name:
                return alias["content"].split() if alias["enabled"] == "1" else []
        # An alias that is not loaded is an empty table.
        return [] if name.isidentifier() else [name]

    def _redirect(self, rule: Row, interface: str, protocol: str) -> Redirect:
        source, destination = (
            Side(self.networks(rule[f"{side}.network"]), rule[f"{side}.port"], rule[f"{side}.not"] == "1")
            for side in ("source", "destination")
        )
        redirects = rule["nordr"] != "1"
        reflects = redirects and (rule["natreflection"] == "purenat" or self._reflects_by_default(rule))
        # Before 26.1.6, OPNsense writes `rdr pass` for any value of the field, "rule" included.
        passing = ("pass", "rule") if self._simulator.release == "26.1" else ("pass",)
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
