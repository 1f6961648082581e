"""Our objects as the firewall stores them. Fields are read dotted and written nested."""

from __future__ import annotations

import re
from typing import Any

from .._core.ipam.backends import in_order
from .._core.model.addresses import Frontend, InterfaceAddress, parse_address, parse_network
from .._core.model.ownership import Mark, Owner, parse_mark
from .._core.model.ports import Port
from .._core.resources.firewall import Alias, Managed, PortForward, VirtualIP
from .client import Row

_PASS = {"rule": "rule", "pass": "pass", "manual": ""}
_REFLECTION = {"default": "", "enable": "purenat", "disable": "disable"}
_ALIAS_TYPES = {"addresses": "host", "networks": "network"}
_STICKY = "round-robin sticky-address"
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")

ADMINISTRATORS_FIELDS = ("sequence", "log", "category", "disabled")


def text(row: Row, field: str) -> str:
    return str(row.get(field) or "")


def is_set(row: Row, field: str) -> bool:
    return text(row, field) not in ("", "0")


def number(row: Row, field: str) -> int:
    return int(value) if (value := text(row, field)).isdecimal() else 0


def description(row: Row) -> str:
    return text(row, "descr") or text(row, "description")


def family_of(rule: Row) -> int | None:
    return {"inet": 4, "inet6": 6}.get(text(rule, "ipprotocol"))


def mark_of(kind: str, row: Row) -> Mark | None:
    """A mark counts only in the form that we give it on that kind of object."""
    mark = parse_mark(description(row))
    fits = mark and (kind == "alias" or bool(mark.service) == (kind == "rule"))
    return mark if fits and _UUID.fullmatch(text(row, "uuid")) else None


def decode(kind: str, row: Row, owner: Owner) -> Managed | None:
    """The object, if it is ours."""
    mark = mark_of(kind, row)
    if not mark or not owner.owns(mark):
        return None
    return _vip(row) if kind == "vip" else _alias(row, mark) if kind == "alias" else _rule(row, mark)


def encode(target: Managed) -> dict[str, str]:
    """Every field that we manage, always: sent to a uuid that has just gone, fewer would make a partial object."""
    if isinstance(target, VirtualIP):
        return {
            "interface": target.interface,
            "mode": "ipalias",
            "subnet": str(target.address),
            "subnet_bits": str(target.address.max_prefixlen if target.address else ""),
            "vhid": "",
            "nobind": "1",  # or the firewall's own services would listen there
            "descr": target.description,
        }
    if isinstance(target, Alias):
        members = (each.network_address if target.holds == "addresses" else each for each in target.members)
        return {
            "enabled": "1",
            "name": target.name,
            "type": _ALIAS_TYPES[target.holds],
            "content": "\n".join(map(str, members)),
            "description": target.description,
        }
    frontend = target.frontend
    return {
        "nordr": "0",
        "interface": target.interface,
        "ipprotocol": "inet6" if frontend and frontend.version == 6 else "inet",
        "protocol": target.port.protocol,
        "source.network": target.sources or "any",
        "source.port": "",
        "source.not": "0",
        "destination.network": f"{frontend.interface}ip" if isinstance(frontend, InterfaceAddress) else str(frontend),
        "destination.port": str(target.port.number),
        "destination.not": "0",
        "tagged": "",
        "target": target.backends,
        "local-port": str(target.node_port),
        "poolopts": _STICKY if target.sticky else "round-robin",
        "natreflection": _REFLECTION[target.reflection],
        "pass": _PASS[target.firewall_pass],
        "descr": target.description,
    }


def nested(fields: dict[str, str]) -> Row:
    """The firewall ignores a dotted key on a write, and the rule would then forward everything."""
    tree: dict[str, Any] = {}
    for name, value in fields.items():
        parent, _, leaf = name.rpartition(".")
        (tree.setdefault(parent, {}) if parent else tree)[leaf] = value
    return tree


def _vip(row: Row) -> VirtualIP:
    address = parse_address(text(row, "subnet"))
    is_plain = text(row, "mode") == "ipalias" and is_set(row, "nobind") and not is_set(row, "vhid")
    altered = not (is_plain and address and number(row, "subnet_bits") == address.max_prefixlen)
    return VirtualIP(address, text(row, "interface"), description(row), altered, row["uuid"])


def _alias(row: Row, mark: Mark) -> Alias:
    members = [parse_network(entry) for entry in text(row, "content").split()]
    holds = _key_of(_ALIAS_TYPES, text(row, "type"))
    altered = not (holds and is_set(row, "enabled") and all(members))
    known = in_order(filter(None, members))
    return Alias(text(row, "name"), holds or "networks", known, description(row), altered, mark.service, row["uuid"])


def _rule(row: Row, mark: Mark) -> PortForward:
    family = family_of(row)
    destination, sources = text(row, "destination.network"), text(row, "source.network")
    frontend: Frontend | None = parse_address(destination)
    if not frontend and destination.endswith("ip"):
        frontend = InterfaceAddress(destination.removesuffix("ip"), family or 4)
    firewall_pass, reflection = _key_of(_PASS, text(row, "pass")), _key_of(_REFLECTION, text(row, "natreflection"))
    is_plain = (
        frontend is not None
        and frontend.version == family
        and text(row, "poolopts") in ("round-robin", _STICKY)
        and not any(is_set(row, field) for field in ("nordr", "source.port", "source.not", "destination.not", "tagged"))
    )
    return PortForward(
        service=mark.service,
        interface=text(row, "interface"),
        frontend=frontend,
        port=Port(number(row, "destination.port"), text(row, "protocol").lower()),
        sources="" if sources == "any" else sources,
        backends=text(row, "target"),
        node_port=number(row, "local-port"),
        sticky=text(row, "poolopts") == _STICKY,
        firewall_pass=firewall_pass or "rule",
        reflection=reflection or "default",
        description=description(row),
        altered=not (is_plain and firewall_pass and reflection),
        position=number(row, "sequence"),
        disabled=is_set(row, "disabled"),
        uuid=row["uuid"],
    )


def _key_of(table: dict[str, str], stored: str) -> str:
    return next((key for key, value in table.items() if value == stored), "")
