"""Port forwards, under Firewall: NAT: Destination NAT."""

from __future__ import annotations

import re

from ..._core.model.addresses import Frontend, InterfaceAddress, parse_address
from ..._core.model.ownership import TAG, Mark
from ..._core.model.ports import Port
from ..._core.resources.port_forward import PortForward, first_position
from ..rows import Fields, Row, description, family_of, is_set, key_of, number, text
from .table import Table

_PASS = {"rule": "rule", "pass": "pass", "manual": ""}
_REFLECTION = {"default": "", "enable": "purenat", "disable": "disable"}
_STICKY = "round-robin sticky-address"
_ADMINISTRATORS_FIELDS = ("sequence", "category")
_NEVER_SET = ("nordr", "source.port", "source.not", "destination.not", "tagged")


class PortForwards(Table[PortForward]):
    kind = PortForward
    privilege = "Firewall: NAT: Destination NAT"
    controller = "firewall/d_nat"
    search = "search_rule"
    delete = "del_rule"
    apply = "apply"
    root = ("DNat", "rule")
    lists_are_safe = True
    single_save = ("rule", "rule")

    def encode(self, resource: PortForward) -> Fields:
        frontend = resource.frontend
        destination = f"{frontend.interface}ip" if isinstance(frontend, InterfaceAddress) else str(frontend)
        return {
            "nordr": "0",
            "interface": ",".join(resource.interfaces),
            "ipprotocol": "inet6" if frontend and frontend.version == 6 else "inet",
            "protocol": resource.port.protocol,
            "source.network": resource.sources or "any",
            "source.port": "",
            "source.not": "0",
            "destination.network": destination,
            "destination.port": str(resource.port.number),
            "destination.not": "0",
            "tagged": "",
            "target": resource.backends,
            "local-port": str(resource.node_port),
            "poolopts": _STICKY if resource.sticky else "round-robin",
            "natreflection": _REFLECTION[resource.reflection],
            "pass": _PASS[resource.firewall_pass],
            "log": str(int(resource.log)),
            "descr": resource.description,
            **({"tag": resource.tag} if resource.tag else {}),
        }

    def unmanaged_fields(self, resource: PortForward, stored: PortForward | None, predecessor: Row | None) -> Fields:
        position = first_position(resource.frontend)
        if stored:
            moved = {} if first_position(stored.frontend) == position else {"sequence": str(position)}
            # The tag is the administrator's, except while hairpin uses it.
            return moved | ({"tag": ""} if stored.tag and not resource.tag else {})
        if predecessor:
            return {field: text(predecessor, field) for field in _ADMINISTRATORS_FIELDS}
        return {"sequence": str(position), "disabled": str(int(resource.disabled))}

    def mark_of(self, row: Row) -> Mark | None:
        """Whoever stops a forward may add a note to its description."""
        mark = " ".join(description(row).split(" ")[:2])
        return super().mark_of(row | {"descr": mark} if is_set(row, "disabled") else row)

    def decode(self, row: Row, mark: Mark) -> PortForward:
        family = family_of(row)
        destination, sources = text(row, "destination.network"), text(row, "source.network")
        frontend: Frontend | None = parse_address(destination)
        if not frontend and destination.endswith("ip"):
            frontend = InterfaceAddress(destination.removesuffix("ip"), family or 4)
        firewall_pass, reflection = key_of(_PASS, text(row, "pass")), key_of(_REFLECTION, text(row, "natreflection"))
        is_plain = (
            frontend is not None
            and frontend.version == family
            and text(row, "poolopts") in ("round-robin", _STICKY)
            and not any(is_set(row, field) for field in _NEVER_SET)
        )
        tag = text(row, "tag") if re.fullmatch(TAG, text(row, "tag")) else ""
        interface, *also_on = text(row, "interface").split(",")
        return PortForward(
            service=mark.service,
            frontend_name=mark.frontend_name,
            interface=interface,
            also_on=tuple(sorted(also_on)),
            tag=tag,
            has_foreign_tag=text(row, "tag") != tag,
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
            log=is_set(row, "log"),
            disabled=is_set(row, "disabled"),
            uuid=row["uuid"],
        )
