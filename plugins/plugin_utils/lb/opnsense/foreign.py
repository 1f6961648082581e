"""Other people's objects, reduced to the addresses and ports that they take."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import cache

from ..kinds.endpoint import Row, description, family_of, is_built_in, is_set, number, text
from ..kinds.firewall import ForeignAlias, ForeignRule, ForeignVirtualIP
from ..model.addresses import EVERYWHERE, AddressSet, PortRange, parse_address
from ..model.errors import quoted

# The port names that the firewall accepts in a rule.
NAMED_PORTS = {
    "afs3-fileserver": 7000, "aol": 5190, "auth": 113, "avt-profile-1": 5004, "cvsup": 5999, "domain": 53, "ftp": 21,
    "domain-s": 853, "ldaps": 636, "sip-tls": 5061, "submissions": 465,
    "hbci": 3000, "http": 80, "https": 443, "igmpv3lite": 465, "imap": 143, "imaps": 993, "ipsec-msft": 10000,
    "ipsec-nat-t": 4500, "isakmp": 500, "l2f": 1701, "ldap": 389, "microsoft-ds": 445, "ms-streaming": 1755,
    "ms-wbt-server": 3389, "msnp": 1863, "nat-stun-port": 3478, "netbios-dgm": 138, "netbios-ns": 137,
    "netbios-ssn": 139, "nntp": 119, "ntp": 123, "openvpn": 1194, "pop3": 110, "pop3s": 995, "pptp": 1723,
    "radius": 1812, "radius-acct": 1813, "rfb": 5900, "sip": 5060, "smtp": 25, "snmp": 161, "snmptrap": 162, "ssh": 22,
    "submission": 587, "telnet": 23, "teredo": 3544, "tftp": 69, "urd": 465, "wins": 1512,
}  # fmt: skip
_ALL = {family: EVERYWHERE.family(family) for family in (4, 6)}
_PROTOCOLS = {"tcp": ("tcp",), "udp": ("udp",), **dict.fromkeys(("tcp/udp", "any", ""), ("tcp", "udp"))}


def foreign_vip(row: Row) -> ForeignVirtualIP:
    # Proxy ARP answers for a whole network. For the others the prefix length is only a netmask.
    whole = f"/{text(row, 'subnet_bits')}" if text(row, "mode") == "proxyarp" else ""
    addresses = AddressSet.parse([text(row, "subnet") + whole])
    vhid = number(row, "vhid") if text(row, "mode") == "carp" else 0
    return ForeignVirtualIP(
        addresses, text(row, "interface"), description(row), vhid, bool(whole), fails_over=is_set(row, "vhid")
    )


def foreign_alias(row: Row) -> ForeignAlias:
    return ForeignAlias(text(row, "type"), is_set(row, "enabled"), number(row, "current_items"), text(row, "content"))


def pins(rules: Iterable[Row], aliases: Iterable[Row], ours: Collection[str]) -> dict[str, str]:
    """Which of our addresses and aliases these foreign objects name. The firewall refuses to delete those."""
    users: dict[str, list[str]] = defaultdict(list)
    for rule in rules:
        for field in ("source.network", "destination.network", "target"):
            named = text(rule, field)
            users[str(parse_address(named) or named)].append(f"the rule {quoted(_title(rule))}")
    for alias in aliases:
        for entry in re.findall(r"lb_\w+", text(alias, "content")):
            users[entry].append(f"the alias {quoted(text(alias, 'name'))}")
    return {name: min(users[name]) for name in sorted(ours) if name in users}


class RuleReader:
    def __init__(self, aliases: Iterable[Row], interfaces: Collection[str]) -> None:
        self._content = {text(alias, "name"): text(alias, "content") for alias in aliases}
        self._interfaces = interfaces
        # An alias can have fifty thousand entries, and be named by many rules.
        self._expand, self._addresses = cache(self._entries), cache(self._parsed)

    def read(self, row: Row) -> ForeignRule:
        entries = self._expand(text(row, "destination.network"))
        own = [name for name in self._interfaces if f"{name}ip" in entries or "(self)" in entries]
        addresses = self._addresses(text(row, "destination.network"))
        anywhere = not entries or "any" in entries or addresses.family(4) == _ALL[4] or addresses.family(6) == _ALL[6]
        # "No redirect" for some sources is a blocklist: it claims no port.
        is_blocklist = is_set(row, "nordr") and text(row, "source.network") not in ("", "any")
        family = family_of(row)
        return ForeignRule(
            description=_title(row),
            ports=() if is_blocklist else self.ports(row, "destination.port"),
            interfaces=tuple(filter(None, text(row, "interface").split(","))),
            addresses=AddressSet() if anywhere or is_blocklist else addresses,
            own_address_of=tuple(own),
            subnet_of=tuple(name for name in self._interfaces if {name, f"__{name}_network"} & entries),
            anywhere=anywhere,
            negated=is_set(row, "destination.not") and not anywhere,
            families=(family,) if family else (4, 6),
            disabled=is_set(row, "disabled"),
            position=number(row, "sequence"),
            targets=AddressSet() if is_set(row, "nordr") else self._addresses(text(row, "target")),
            target_port=_target_port(row),
            built_in=is_built_in(row),
        )

    def ports(self, row: Row, field: str) -> tuple[PortRange, ...]:
        protocols = _PROTOCOLS.get(text(row, "protocol").lower(), ())
        if text(row, field) in ("", "any"):
            return (PortRange(protocols=protocols),)
        ranges = []
        for entry in sorted(self._expand(text(row, field))):
            if match := re.fullmatch(r"(\d+)(?:[-:](\d+))?", str(NAMED_PORTS.get(entry.lower(), entry))):
                first, last = sorted((int(match[1]), int(match[2] or match[1])))
                ranges.append(PortRange(first, last, protocols))
        return tuple(ranges)

    def _parsed(self, written: str) -> AddressSet:
        return AddressSet.parse(self._expand(written))

    def _entries(self, written: str) -> set[str]:
        """The entries, with those of every alias among them. Aliases can nest, and in circles."""
        found: set[str] = set()
        waiting = written.replace(",", " ").split()
        while waiting:
            if (entry := waiting.pop()) not in found:
                found.add(entry)
                waiting += self._content.get(entry, "").replace(",", " ").split()
        return found


def _target_port(rule: Row) -> int:
    if "-" in text(rule, "destination.port"):
        return 0
    return number(rule, "local-port" if text(rule, "local-port") else "destination.port")


def _title(rule: Row) -> str:
    return description(rule)[:80] or f"number {text(rule, 'sequence')}"
