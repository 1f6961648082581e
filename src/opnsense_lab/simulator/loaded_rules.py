"""The loaded rules as `pfctl -vv` prints them: one for each interface, family, protocol and port."""

from __future__ import annotations

import hashlib
import ipaddress
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import product
from typing import TYPE_CHECKING

from opnsense_lab.simulator.configuration import RULE, RULE_NETWORKS, Row
from opnsense_lab.simulator.tables import as_pf_spells

if TYPE_CHECKING:
    from opnsense_lab.simulator.call import Answer, Call
    from opnsense_lab.simulator.firewall import Firewall

# pfctl prints the name that FreeBSD's /etc/services has for a port. These are only some of them.
_PORT_NAMES = {"21": "ftp", "22": "ssh", "25": "smtp", "53": "domain", "80": "http", "123": "ntp", "443": "https"}
_PORT_NAMES |= {"993": "imaps", "1194": "openvpn", "5060": "sip", "5432": "postgresql", "8080": "http-alt"}
PORT_NUMBERS = {name: number for number, name in _PORT_NAMES.items()}
_SIDE = (("network", "net"), ("port", "port"), ("not", "not"))  # a forward's fields, and source NAT's


def anti_lockout(web_ports: Iterable[str]) -> list[Row]:
    """OPNsense puts these first, to keep its web interface reachable."""
    rule = RULE.blank | {"nordr": "1", "interface": "lan", "protocol": "tcp", "destination.network": "lanip"}
    return [rule | {"destination.port": port} for port in web_ports]


def in_order(firewall: Firewall) -> list[Row]:
    stored = sorted(firewall.applied.rules.values(), key=lambda rule: int(rule["sequence"]))
    return [rule for rule in anti_lockout(firewall.web_ports) + stored if rule["disabled"] != "1"]


def skips_filter(firewall: Firewall, rule: Row) -> bool:
    return rule["pass"] == "pass" or bool(rule["pass"] and not firewall.release.registers_pass_rules)


def statistics(call: Call) -> Answer:
    if call.argument not in ("", "rules"):
        return {}
    printer = _Printer(call.firewall)
    rules = [each for rule in in_order(call.firewall) for each in printer.expanded(rule)]
    forwards = [(text, printer.counters(rule)) for rule in rules for text in printer.forwards(rule)]
    passes = [(printer.pass_rule(rule), printer.counters(rule)) for rule in rules if printer.has_pass_rule(rule)]
    outbound = [(text, printer.counters(RULE.blank)) for text in printer.source_nat()]
    # Each kind of translation is numbered by itself.
    return {"rules": {"filter rules": _numbered(passes), "nat rules": _numbered(outbound) | _numbered(forwards)}}


def _numbered(rules: list[tuple[str, Answer]]) -> Answer:
    return {f"@{number} {text}": counters for number, (text, counters) in enumerate(rules)}


class _Printer:
    def __init__(self, firewall: Firewall) -> None:
        self._firewall = firewall
        self._interfaces = firewall.network.interfaces
        self._labels = firewall.network.labels()
        aliases = firewall.applied.aliases.values()
        self._port_aliases = {alias["name"]: alias["content"].split() for alias in aliases if alias["type"] == "port"}
        self._present: Counter[tuple[str, ...]] = Counter()
        self._created: Counter[tuple[str, ...]] = Counter()
        for run in firewall.states.since_reload():
            if run.first.direction == "in":
                key = run.first.proto, str(run.first.nat_addr), str(run.first.nat_port)
                self._present[key] += len(run)
                self._created[key] += len(run.numbers)

    def expanded(self, rule: Row) -> Iterator[Row]:
        """OPNsense leaves out a rule whose interface is gone."""
        interfaces = [name for name in rule["interface"].split(",") if name in self._labels]
        port = rule["destination.port"]
        choices = {
            "interface": interfaces if rule["interface"] else [""],
            "ipprotocol": ["inet", "inet6"] if rule["ipprotocol"] == "inet46" else [rule["ipprotocol"]],
            "protocol": rule["protocol"].split("/"),
            "destination.port": self._port_aliases.get(port, [port]),
        }
        for chosen in product(*choices.values()):
            yield rule | dict(zip(choices, chosen, strict=True))

    def forwards(self, rule: Row) -> Iterator[str]:
        if rule["nordr"] == "1":
            yield _words("no rdr", self._on(rule["interface"]), self._match(rule, "destination.network"))
            return
        pool = rule["poolopts"] or ("round-robin" if rule["target"].isidentifier() else "")
        port = self._local_port(rule)
        for interface in [rule["interface"], *self._reflected_on(rule)]:
            yield _words(
                "rdr pass" if skips_filter(self._firewall, rule) else "rdr",
                "log" * (rule["log"] == "1"),
                self._on(interface),
                self._match(rule, "destination.network"),
                *(f"{name} {rule[name]}" for name in ("tag", "tagged") if rule[name]),
                f"-> {self._address(rule['target'], with_size=False)}",
                port and f"port {port}",
                pool,
            )

    def source_nat(self) -> Iterator[str]:
        for rule in sorted(self._firewall.applied.source_nat.values(), key=lambda rule: int(rule["sequence"])):
            if rule["enabled"] != "1" or rule["interface"] not in self._labels:
                continue
            sides = {f"{side}.{new}": rule[f"{side}_{old}"] for side in ("source", "destination") for new, old in _SIDE}
            target = rule["target"] or f"{rule['interface']}ip"
            own = self._interfaces.get(target.removesuffix("ip"))
            translation = _words(
                f"-> ({own.device}:0)" if own else f"-> {self._address(target, with_size=False)}",
                "static-port" if rule["staticnatport"] == "1" else f"port {rule['target_port'] or '1024:65535'}",
            )
            for protocol in rule["protocol"].lower().split("/"):
                yield _words(
                    "no nat" if rule["nonat"] == "1" else "nat",
                    self._on(rule["interface"]),
                    self._match(RULE.blank | rule | sides | {"protocol": protocol}, "destination.network"),
                    *(f"{name} {rule[name]}" for name in ("tag", "tagged") if rule[name]),
                    translation * (rule["nonat"] != "1"),
                )

    def has_pass_rule(self, rule: Row) -> bool:
        return rule["pass"] == "rule"

    def pass_rule(self, rule: Row) -> str:
        interface = self._interfaces.get(rule["interface"])
        is_ipv6 = _family(rule) == "inet6"
        gateways = [each for each in interface.gateways if (":" in each) == is_ipv6] if interface else []
        label = hashlib.md5(repr(sorted(rule.items())).encode(), usedforsecurity=False).hexdigest()
        return _words(
            "pass in log quick" if rule["log"] == "1" else "pass in quick",
            self._on(rule["interface"]),
            f"reply-to ({interface.device} {gateways[0]})" if interface and gateways else "",
            self._match(rule | {"destination.port": self._local_port(rule) or rule["destination.port"]}, "target"),
            "flags S/SA" * (rule["protocol"] == "tcp"),
            f'keep state label "{label}"',
        )

    def counters(self, rule: Row) -> Answer:
        key = rule["protocol"], as_pf_spells(rule["destination.network"]), rule["destination.port"]
        created = self._created[key]
        return {
            "evaluations": created,
            "packets": 18 * created,
            "bytes": 4600 * created,
            "states": self._present[key],
            "inserted": "uid 0 pid 4711 ",
            "state_creations": created,
        }

    def _reflected_on(self, rule: Row) -> list[str]:
        inside = self._firewall.network.reflecting(6 if _family(rule) == "inet6" else 4)
        return [name for name in inside if name != rule["interface"]] if rule["natreflection"] == "purenat" else []

    def _local_port(self, rule: Row) -> str:
        port = rule["local-port"]
        first, _, last = rule["destination.port"].partition("-")
        if port.isdecimal() and last.isdecimal():
            return f"{port}:{int(port) + int(last) - int(first)}"
        return "" if port in self._port_aliases else PORT_NUMBERS.get(port, port)

    def _on(self, interface: str) -> str:
        return interface and f"on {self._firewall.network.device(interface)}"

    def _match(self, rule: Row, destination: str) -> str:
        return _words(
            _family(rule),
            f"proto {rule['protocol']}" if rule["protocol"] not in ("", "any") else "",
            "from !" if rule["source.not"] == "1" else "from",
            self._address(rule["source.network"]),
            _port(rule["source.port"]),
            "to !" if rule["destination.not"] == "1" and destination != "target" else "to",
            self._address(rule[destination]),
            _port(rule["destination.port"]),
        )

    def _address(self, name: str, *, with_size: bool = True) -> str:
        """What pf looks up as packets pass is printed with its present size."""
        if name in ("", "any"):
            return "any"
        identifier = name if name in self._interfaces else name.removesuffix("ip")
        if identifier in self._interfaces:
            size = sum(owner == identifier for owner, _ in self._firewall.network.live())
            text = self._interfaces[identifier].device + ":network" * (identifier == name)
            return f"({text}:{size or '*'})" if with_size else f"({text})"
        if name in self._labels:
            return f"({name}:network:*)" if with_size else f"({name}:network)"
        if name.isidentifier():
            return f"<{name}:{len(self._firewall.tables.live.get(name, ()))}>" if with_size else f"<{name}>"
        return as_pf_spells(name)


def _family(rule: Row) -> str:
    """pf takes it from a literal address if the rule does not say."""
    for name in () if rule["ipprotocol"] else RULE_NETWORKS:
        try:
            return "inet6" if ipaddress.ip_network(rule[name], strict=False).version == 6 else "inet"
        except ValueError:
            continue
    return rule["ipprotocol"]


def _port(port: str) -> str:
    first, _, last = port.replace("-", ":").partition(":")
    if last.isdecimal():
        return f"port {first}:{last}"
    return port and f"port = {_PORT_NAMES.get(port, port)}"


def _words(*words: str) -> str:
    return " ".join(filter(None, words))
