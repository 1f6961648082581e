"""Aliases, under Firewall: Aliases."""

from __future__ import annotations

from ..._core.model.addresses import in_order, parse_network
from ..._core.model.ownership import Mark
from ..._core.resources.alias import Alias
from ..rows import Fields, Row, description, is_set, key_of, text
from .table import Table

_TYPES = {"addresses": "host", "networks": "network"}


class Aliases(Table[Alias]):
    kind = Alias
    privilege = "Firewall: Alias: Edit"
    controller = "firewall/alias"
    root = ("alias", "aliases", "alias")

    def encode(self, resource: Alias) -> Fields:
        members = (each.network_address if resource.holds == "addresses" else each for each in resource.members)
        return {
            "enabled": "1",
            "name": resource.name,
            "type": _TYPES[resource.holds],
            "content": "\n".join(map(str, members)),
            "description": resource.description,
        }

    def decode(self, row: Row, mark: Mark) -> Alias:
        members = [parse_network(entry) for entry in text(row, "content").split()]
        holds = key_of(_TYPES, text(row, "type"))
        return Alias(
            name=text(row, "name"),
            holds=holds or "networks",
            members=in_order(filter(None, members)),
            description=description(row),
            altered=not (holds and is_set(row, "enabled") and all(members)),
            service=mark.service,
            uuid=row["uuid"],
        )
