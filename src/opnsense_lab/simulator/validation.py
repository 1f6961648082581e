"""What the firewall checks before it saves a row."""

from __future__ import annotations

import ipaddress
from collections import Counter
from collections.abc import Container, Iterator

from opnsense_lab.simulator import syntax
from opnsense_lab.simulator.configuration import (
    RULE_NETWORKS,
    RULE_PORTS,
    SOURCE_NAT_NETWORKS,
    SOURCE_NAT_PORTS,
    Model,
    Row,
    Table,
)
from opnsense_lab.simulator.firewall import Firewall
from opnsense_lab.simulator.search import built_in_aliases

Problems = Iterator[tuple[str, str]]  # a field, and what is wrong with it


def _flags(names: str) -> dict[str, set[str]]:
    return {name: {"", "0", "1"} for name in names.split()}


_TRANSPORTS = {"tcp", "udp", "tcp/udp"}
_POOL_OPTIONS = {"round-robin", "round-robin sticky-address", "random", "random sticky-address"}
_ALIAS_TYPES = {"host", "network", "port", "url", "urltable", "geoip", "networkgroup", "mac", "asn", "external"}
_ALIAS_TYPES |= {"dynipv6host"}
_CHOICES = {
    "vips": _flags("noexpand nobind nosync") | {"mode": {"ipalias", "carp", "proxyarp"}},
    "aliases": _flags("enabled counters") | {"type": _ALIAS_TYPES},
    "rules": _flags("disabled nordr source.not destination.not log nosync")
    | {
        "ipprotocol": {"", "inet", "inet6", "inet46"},
        "protocol": {"", "any", "icmp", "ipv6-icmp", "esp", "ah", "gre", "sctp", *_TRANSPORTS},
        "poolopts": {"", "source-hash", "bitmask", *_POOL_OPTIONS},
        "natreflection": {"", "purenat", "disable"},
        "pass": {"", "pass", "rule"},
    },
    "source_nat": _flags("enabled nonat nosync source_not destination_not staticnatport log endpoint-independent")
    | {
        "ipprotocol": {"inet", "inet6"},
        "protocol": {"any", "ICMP", "IPV6-ICMP", "ESP", "AH", "GRE", "SCTP", *map(str.upper, _TRANSPORTS)},
    },
    "host_overrides": _flags("enabled addptr") | {"rr": {"A", "AAAA", "MX", "TXT"}},
}


class Validator:
    """Judges rows against the configuration as it would be with `changed` saved, which it indexes only once."""

    def __init__(self, firewall: Firewall, model: Model, changed: Table) -> None:
        future = firewall.saved.copy()
        future.table(model).update(changed)
        aliases = [*built_in_aliases(firewall).values(), *future.aliases.values()]
        self._model = model
        self._release = firewall.release
        self._interfaces = firewall.network.interfaces
        self._places = set(firewall.network.labels())
        self._categories = set(firewall.categories.values())
        self._addresses = Counter(vip["subnet"] for vip in future.vips.values())
        self._carp = Counter((vip["interface"], vip["vhid"]) for vip in future.vips.values() if vip["mode"] == "carp")
        self._alias_names = Counter(alias["name"] for alias in aliases)
        self._saved_names = {alias["name"] for alias in (built_in_aliases(firewall) | firewall.saved.aliases).values()}
        self._port_aliases = {alias["name"] for alias in aliases if alias["type"] == "port"}
        self._network_names = self._alias_names.keys() - self._port_aliases
        self._network_names |= {"any", "(self)", *self._places, *(f"{name}ip" for name in self._interfaces)}

    def problems(self, row: Row, stored: Row | None) -> Problems:
        """A field that keeps its value is not checked, even if the interface or alias that it names is gone."""
        for name, message in self._field_problems(row):
            if stored is None or stored[name] != row[name]:
                yield name, message
        if self._model.name == "vip":
            yield from self._vip_conflicts(row)
        if self._model.table == "source_nat":
            yield from _source_nat_conflicts(row)

    def inconsistencies(self, rule: Row) -> Problems:
        """OPNsense takes every rule for changed here, so a `set` fails for a rule that it does not touch."""
        for name in RULE_PORTS if self._release.checks_rule_consistency else ():
            if rule[name] and rule["protocol"] not in _TRANSPORTS:
                yield name, "Only TCP and UDP rules have ports."
        for name in RULE_NETWORKS if self._release.checks_rule_consistency else ():
            other_family = "inet" if ":" in rule[name] else "inet6"
            if rule["ipprotocol"] == other_family and _is_literal(rule[name]):
                yield name, "The address is not of the rule's family."
        for name in ("target", "local-port") if self._release.checks_no_redirect else ():
            if rule["nordr"] == "1" and rule[name]:
                yield name, "A rule that does not redirect has no target."

    def _field_problems(self, row: Row) -> Problems:
        for name, choices in _CHOICES[self._model.table].items():
            if row[name] not in choices:
                yield name, f"{row[name]!r} is not one of the options."
        for name in row.keys() & {"descr", "description"}:
            if not syntax.is_description(row[name]):
                yield name, "A description is one line of at most 255 characters."
        checks = {"vips": self._vip, "aliases": self._alias, "rules": self._rule, "source_nat": self._source_nat}
        yield from (checks | {"host_overrides": _host_override})[self._model.table](row)

    def _vip(self, vip: Row) -> Problems:
        if vip["interface"] not in self._interfaces:
            yield "interface", f"There is no interface {vip['interface']!r}."

    def _vip_conflicts(self, vip: Row) -> Problems:
        if not syntax.is_subnet(vip["address"]):
            yield "subnet", "An address and a prefix length are needed."
        elif self._addresses[vip["subnet"]] > 1:
            yield "subnet", "Another virtual IP has this address."
        elif vip["mode"] != "proxyarp" and _is_network_or_broadcast(vip["address"]):
            yield "subnet", "This is the subnet's network or broadcast address."
        elif vip["mode"] == "proxyarp" and not _starts_its_subnet(vip["address"]):
            yield "subnet", "Proxy ARP takes a subnet by its first address."
        interface = self._interfaces.get(vip["interface"])
        if interface and not interface.has_arp and (vip["mode"] != "ipalias" or vip["vhid"]):
            yield "vhid" if vip["mode"] == "ipalias" else "mode", "This kind of interface cannot have this mode."
            return
        groups = self._carp[vip["interface"], vip["vhid"]]
        if vip["mode"] == "carp":
            if groups > 1 or not syntax.is_number(vip["vhid"], 1, 255):
                yield "vhid", "CARP needs a VHID from 1 to 255 that is free on the interface."
            if not vip["password"]:
                yield "password", "CARP needs a password."
        elif vip["mode"] == "ipalias" and vip["vhid"] and not groups:
            yield "vhid", "No CARP address on the interface has this VHID."

    def _alias(self, alias: Row) -> Problems:
        if not syntax.is_alias_name(alias["name"]):
            yield "name", "A name is up to 31 letters, digits and underscores, and no reserved word."
        elif self._alias_names[alias["name"]] > 1:
            yield "name", "Another alias has this name."
        # A member of a group must have been saved before it.
        known = self._saved_names if alias["type"] == "networkgroup" else self._alias_names
        for entry in filter(None, alias["content"].split("\n")):
            if entry not in known and not _fits(alias["type"], entry, self._release.port_names):
                yield "content", f"{entry!r} does not belong in a {alias['type']} alias."

    def _source_nat(self, rule: Row) -> Problems:
        """Unlike a port forward, it has just one interface."""
        yield from self._rule(rule, SOURCE_NAT_NETWORKS, SOURCE_NAT_PORTS)
        if not rule["interface"] or "," in rule["interface"]:
            yield "interface", "One interface is needed."
        needs_target = self._release.source_nat_needs_target
        for name in SOURCE_NAT_NETWORKS:
            if not rule[name] and (name != "target" or needs_target):
                yield name, "A value is needed."
        if rule["target"] == "any" and not needs_target:
            yield "target", "Traffic cannot be translated to any address."
        for name in ("tag", "tagged"):
            if not syntax.is_tag(rule[name]):
                yield name, "A tag is made of letters, digits, dots, commas, dashes and underscores."

    def _rule(
        self, rule: Row, networks: tuple[str, ...] = RULE_NETWORKS, ports: tuple[str, ...] = RULE_PORTS
    ) -> Problems:
        if not syntax.is_number(rule["sequence"], 1, 999_999):
            yield "sequence", "The sequence runs from 1 to 999999."
        if rule["interface"] and not self._places.issuperset(rule["interface"].split(",")):
            yield "interface", f"There is no interface {rule['interface']!r}."
        if rule.get("category") and not self._categories.issuperset(rule["category"].split(",")):
            yield "category", f"There is no category {rule['category']!r}."
        for name in networks:
            if rule[name] and rule[name] not in self._network_names and not _is_literal(rule[name]):
                yield name, f"{rule[name]!r} is neither an address, a network nor an alias."
        for name in ports:
            is_range = name != "local-port" and syntax.is_port_range(rule[name], "-")
            is_port = syntax.is_port(rule[name], self._release.port_names)
            if rule[name] and not (is_range or is_port or rule[name] in self._port_aliases):
                yield name, f"{rule[name]!r} is neither a port nor a port alias."


def _source_nat_conflicts(rule: Row) -> Problems:
    for name in SOURCE_NAT_PORTS:
        if rule[name] and rule["protocol"].lower() not in _TRANSPORTS:
            yield name, "Only TCP and UDP rules have ports."
    for name in SOURCE_NAT_NETWORKS:
        if _is_literal(rule[name]) and (":" in rule[name]) != (rule["ipprotocol"] == "inet6"):
            yield name, "The address is not of the rule's family."


def _host_override(host: Row) -> Problems:
    """Nothing holds the address to the record's family, or a name to being the only one."""
    if host["hostname"] not in ("", "*") and not syntax.is_dns_name(host["hostname"]):
        yield "hostname", "This is no host name."
    if not syntax.is_domain(host["domain"]):
        yield "domain", "This is no domain."
    if (host["server"] or host["rr"] in ("A", "AAAA")) and not syntax.is_address(host["server"]):
        yield "server", "An address is needed."
    for name in {"MX": ("mx", "mxprio"), "TXT": ("txtdata",)}.get(host["rr"], ()):
        if not host[name]:
            yield name, f"A record of type {host['rr']} needs this."


def _fits(alias_type: str, entry: str, port_names: Container[str]) -> bool:
    address = entry.removeprefix("!")
    match alias_type:
        case "host":
            return syntax.is_address(address) or syntax.is_address_range(entry) or syntax.is_host_name(entry)
        case "network":
            return _is_literal(address) or syntax.is_address_range(entry)
        case "port":
            return syntax.is_port(entry, port_names) or syntax.is_port_range(entry, ":")
        case "dynipv6host":
            return entry.startswith("::") and syntax.is_address(entry)
        case "networkgroup":
            return False
        case _:
            return True


def _is_literal(text: str) -> bool:
    return syntax.is_address(text) or syntax.is_subnet(text)


def _starts_its_subnet(subnet: str) -> bool:
    address = ipaddress.ip_interface(subnet)
    return address.ip == address.network.network_address


def _is_network_or_broadcast(subnet: str) -> bool:
    address = ipaddress.ip_interface(subnet)
    edges = (address.network.network_address, address.network.broadcast_address)
    return address.version == 4 and address.network.prefixlen <= 30 and address.ip in edges
