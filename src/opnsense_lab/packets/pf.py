"""The `rdr`, `nat` and filter rules that OPNsense would give pf for the simulator's applied state.

It follows ForwardRule.php, SNatRule.php, Rule.php and filter.inc of opnsense/core. What it cannot follow is an error.
"""

from __future__ import annotations

import ipaddress
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from opnsense_lab.errors import LabError
from opnsense_lab.simulator import Simulator, State
from opnsense_lab.simulator.configuration import Row
from opnsense_lab.simulator.loaded_rules import PORT_NUMBERS, in_order, skips_filter
from opnsense_lab.simulator.network import family_of
from opnsense_lab.simulator.tracing import PRIVATE

Network = ipaddress.IPv4Network | ipaddress.IPv6Network


@dataclass(frozen=True)
class Policy:
    """What an administrator sets outside the API that the simulator serves."""

    reflection: bool = False  # "Reflection for destination NAT", the default of rules that do not say
    outbound_nat_for_reflection: bool = False


@dataclass(frozen=True)
class Side:
    """The source or the destination of a rule."""

    networks: list[Network]
    ports: list[range] = field(default_factory=list)  # none: any
    negated: bool = False


@dataclass(frozen=True)
class Rule:
    """For one interface and address family, and one protocol or all."""

    interface: str
    protocol: str
    source: Side
    destination: Side


@dataclass(frozen=True)
class Redirect(Rule):
    reflected_on: list[str]
    target: Side | None  # None: `no rdr`. Without ports it keeps the port, and a range maps by offset.
    sticky: bool
    skips_filter: bool  # `rdr pass`
    tag: str

    def made(self, state: State) -> bool:
        if not state.nat_addr or self.protocol not in ("", state.proto):
            return False
        called, ports = ipaddress.ip_address(state.nat_addr), self.destination.ports
        is_port = not ports or any(state.nat_port in each for each in ports)
        return is_port and any(called in network for network in self.destination.networks)


@dataclass(frozen=True)
class SourceNat(Rule):
    tagged: str
    target: str | None  # None: `no nat`


@dataclass(frozen=True)
class Filter(Rule):
    passes: bool = True
    reply_to: str = ""  # a gateway's address
    route_to: str = ""


class Pf:
    """Each kind of rule comes in the order in which pf tries it. The first match wins."""

    def __init__(self, simulator: Simulator, policy: Policy, family: int) -> None:
        self.policy = policy
        self.family = family
        self._simulator, self._network = simulator, simulator.core.network
        self._networks: dict[str, list[Network]] = {}

    def device(self, interface: str) -> str:
        return self._network.device(interface)

    def without_link(self) -> list[str]:
        return [name for name, each in self._network.interfaces.items() if not each.enabled or each.status != "up"]

    def gateways(self) -> list[str]:
        return [each for each in gateways(self._simulator) if family_of(each) == self.family]

    def redirects(self) -> Iterator[Redirect]:
        for rule, interface, protocol in self._forwards():
            redirects = rule["nordr"] != "1"
            reflects = rule["natreflection"] == "purenat" or (self.policy.reflection and not rule["natreflection"])
            reflected_on = self._network.reflecting(self.family) if redirects and reflects else []
            yield Redirect(
                interface,
                protocol,
                self._side(rule, "source"),
                self._side(rule, "destination"),
                reflected_on=[name for name in reflected_on if name != interface],
                target=Side(self.networks(rule["target"]), self._target_ports(rule)) if redirects else None,
                sticky=rule["poolopts"].endswith("sticky-address"),
                skips_filter=redirects and skips_filter(self._simulator.core, rule),
                tag=rule["tag"],
            )

    def filters(self) -> Iterator[Filter]:
        """The firewall's own, then the administrator's, and last those that `pass: rule` registers."""
        anywhere = Side(self.networks("any"))
        for name, each in self._network.interfaces.items():
            if each.blocks_private:
                yield Filter(name, "", Side(self._parsed(PRIVATE)), anywhere, passes=False)
        web_ports = [ports for port in self._simulator.web_ports for ports in self._ports(port)]
        for interface in self._members("lan") if web_ports else ():
            yield Filter(interface, "tcp", anywhere, Side(self.networks("(self)"), web_ports))
        for own in sorted(self._simulator.filter_rules, key=lambda each: self._network.priority(each.interface)):
            sides = Side(self.networks(own.source)), Side(self.networks(own.destination))
            route_to = own.gateway and self._gateway_named(own.gateway)
            if route_to and family_of(route_to) != self.family:
                continue
            for interface in self._members(own.interface):
                reply_to = "" if route_to else self._reply_to(own.interface, interface)
                yield Filter(interface, "", *sides, own.action == "pass", reply_to, route_to)
        for rule, interface, protocol in self._forwards():
            if rule["pass"] == "rule":
                # It names the target, so that of a No RDR, which has none, lets in every destination.
                ports = self._target_ports(rule) or self._ports(rule["destination.port"])
                sides = self._side(rule, "source"), Side(self.networks(rule["target"]), ports)
                yield Filter(interface, protocol, *sides, reply_to=self._reply_to(rule["interface"], interface))

    def source_nat(self) -> Iterator[SourceNat]:
        """The simulator has left out the saved ones that the outbound NAT mode hides. The automatic ones come last."""
        for rule in sorted(self._simulator.applied.source_nat.values(), key=lambda rule: int(rule["sequence"])):
            if rule["enabled"] == "1" and rule["ipprotocol"] == {4: "inet", 6: "inet6"}[self.family]:
                source, destination = (
                    Side(self.networks(rule[f"{s}_net"]), self._ports(rule[f"{s}_port"]), rule[f"{s}_not"] == "1")
                    for s in ("source", "destination")
                )
                for interface in self._members(rule["interface"]):
                    target = None if rule["nonat"] == "1" else self._translated_source(rule, interface)
                    for protocol in _protocols(rule):
                        yield SourceNat(interface, protocol, source, destination, rule["tagged"], target)
        if self.family == 4 and self._simulator.core.outbound_mode in ("automatic", "hybrid"):
            inside = Side([each for name in self._network.reflecting(4) for each in self.networks(name)])
            for name, each in self._network.interfaces.items():
                if each.gateways and each.addr4:
                    yield SourceNat(name, "", inside, Side(self.networks("any")), "", each.addr4.partition("/")[0])

    def networks(self, name: str) -> list[Network]:
        """What a name in a rule stands for, in this family."""
        if name not in self._networks:
            try:
                self._networks[name] = self._resolved(name)
            except ValueError as error:
                raise LabError(f"the packet lab cannot resolve {name!r}: {error}") from error
        return self._networks[name]

    def _resolved(self, name: str) -> list[Network]:
        network = self._network
        if name in ("", "any"):
            return self._parsed(["0.0.0.0/0", "::/0"])
        if name in network.interfaces or name in network.groups:
            return self._parsed(subnet for each in self._members(name) for subnet in network.subnets(each))
        if name == "(self)" or name.removesuffix("ip") in network.interfaces:
            # `wanip` becomes `(vtnet0)`: every address on the device, so its virtual IPs too.
            return self._parsed(address for owner, address in network.live() if name in ("(self)", f"{owner}ip"))
        return self._table(name) if name.isidentifier() else self._parsed([name])

    def _table(self, name: str) -> list[Network]:
        """An alias that is not loaded is an empty table. The narrowest entry that holds an address decides."""
        entries: list[tuple[Network, bool]] = []
        for entry in sorted(self._simulator.tables.live.get(name, ())):
            with suppress(ValueError):  # a host name or a URL, which the simulator does not look up
                entries += ((each, entry.startswith("!")) for each in self._parsed([entry.removeprefix("!")]))
        held: list[Any] = []
        for network, is_exception in sorted(entries, key=lambda entry: entry[0].prefixlen):
            if is_exception:
                held = [
                    rest for old in held for rest in (old.address_exclude(network) if old.overlaps(network) else [old])
                ]
            else:
                held.append(network)
        return held

    def _parsed(self, entries: Iterable[str]) -> list[Network]:
        parsed = (ipaddress.ip_network(entry, strict=False) for entry in entries)
        return [network for network in parsed if network.version == self.family]

    def _ports(self, text: str) -> list[range]:
        first, _, last = PORT_NUMBERS.get(text, text).replace(":", "-").partition("-")
        if first.isdecimal():
            return [range(int(first), int(last or first) + 1)]
        aliases = self._simulator.applied.aliases.values()
        entries = [entry for each in aliases if each["name"] == text for entry in each["content"].split()]
        if text and not entries:
            raise LabError(f"the packet lab cannot resolve the port {text!r}")
        return [ports for entry in entries for ports in self._ports(entry)]

    def _target_ports(self, rule: Row) -> list[range]:
        local, called = rule["local-port"], rule["destination.port"]
        if not local or local == called:
            return []
        base = self._ports(local)[0].start
        is_range = local.isdecimal() and called.partition("-")[2].isdecimal()
        return [range(base, base + (len(self._ports(called)[0]) if is_range else 1))]

    def _side(self, rule: Row, name: str) -> Side:
        side = Side(self.networks(rule[f"{name}.network"]), self._ports(rule[f"{name}.port"]))
        return replace(side, negated=rule[f"{name}.not"] == "1")

    def _forwards(self) -> Iterator[tuple[Row, str, str]]:
        for rule in in_order(self._simulator.core):
            if rule["ipprotocol"] != {4: "inet6", 6: "inet"}[self.family]:
                _require_known(rule)
                for interface in self._members(rule["interface"]):
                    for protocol in _protocols(rule):
                        yield rule, interface, protocol

    def _members(self, names: str) -> list[str]:
        """The assigned interfaces that a rule is on. A rule that names none is on all."""
        named = {member for name in names.split(",") for member in self._network.groups.get(name, [name])}
        return [name for name in self._network.interfaces if not names or name in named]

    def _reply_to(self, names: str, interface: str) -> str:
        """A floating rule has none, and nor has that of a group."""
        own = self._network.interfaces[interface].gateways if interface in names.split(",") else []
        return next((each for each in own if family_of(each) == self.family), "")

    def _gateway_named(self, name: str) -> str:
        for address, interface in gateways(self._simulator).items():
            if name in (address, self._network.gateway_name(interface, address)):
                return address
        raise LabError(f"the packet lab knows no gateway {name!r}. Give the name or address of an interface's own")

    def _translated_source(self, rule: Row, leaving_by: str) -> str:
        """Here `lanip` becomes `(vtnet1:0)`: the interface's own address, and none of its virtual IPs."""
        if rule["target_port"] or rule["tag"]:
            raise LabError(f"the packet lab cannot render target_port or tag, in the rule {rule['description']!r}")
        name = rule["target"] or f"{leaving_by}ip"
        interface = self._network.interfaces.get(name.removesuffix("ip"))
        return str(getattr(interface, f"addr{self.family}")).partition("/")[0] if interface else name


def gateways(simulator: Simulator) -> dict[str, str]:
    """The interface of each gateway that a rule can name, by its address."""
    return {address: name for name, each in simulator.interfaces.items() for address in each.gateways}


def _protocols(rule: Row) -> list[str]:
    return rule["protocol"].lower().replace("any", "").split("/")


def _require_known(rule: Row) -> None:
    has_ports = any(rule[port] for port in ("source.port", "destination.port", "local-port"))
    known = {
        "protocol": {*_protocols(rule)} <= {"tcp", "udp"} or (_protocols(rule) == [""] and not has_ports),
        "target": bool(rule["target"]) or rule["nordr"] == "1",
        "poolopts": rule["poolopts"] in ("", "round-robin", "round-robin sticky-address"),
        "tagged": not rule["tagged"],
    }
    for name, is_known in known.items():
        if not is_known:
            raise LabError(f"the packet lab cannot render {name}={rule[name]!r}, in the rule {rule['descr']!r}")
