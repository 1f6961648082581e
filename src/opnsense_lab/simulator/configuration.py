"""What the firewall stores: tables of flat rows, and the fields that each row has."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

Row = dict[str, str]
Table = dict[str, Row]


class RefusedError(Exception):
    """The firewall answers HTTP 500."""

    def __init__(self, title: str, message: str) -> None:
        super().__init__(message)
        self.title = title


@dataclass
class Configuration:
    """Rows by uuid. Nested fields have dotted names, as a search shows them."""

    vips: Table = field(default_factory=dict)
    aliases: Table = field(default_factory=dict)
    rules: Table = field(default_factory=dict)
    source_nat: Table = field(default_factory=dict)
    host_overrides: Table = field(default_factory=dict)
    host_aliases: Table = field(default_factory=dict)

    def copy(self) -> Configuration:
        return Configuration(**{name: copy_table(table) for name, table in vars(self).items()})

    def table(self, model: Model) -> Table:
        table: Table = getattr(self, model.table)
        return table

    def highest_sequence(self, model: Model) -> int:
        # An empty table counts as 100: the first rule gets 200.
        return max((int(rule["sequence"]) for rule in self.table(model).values()), default=100)


def copy_table(table: Table) -> Table:
    return {uuid: dict(row) for uuid, row in table.items()}


@dataclass(frozen=True)
class Model:
    name: str  # the key above the row in the body of an `add`
    table: str  # its field of a Configuration
    root: tuple[str, ...]  # the keys above the rows in the body of a `set`
    sorted_by: str
    blank: Row

    def merged(self, row: Row, sent: Any) -> Row:
        """Return the row with the nested fields that were sent. Unknown keys are ignored, and so are dotted ones."""
        return self.completed(row | dict(self._flatten(sent)))

    def completed(self, row: Row) -> Row:
        """Add what the firewall derives from the other fields."""
        if self.name == "vip":
            return row | {"address": f"{row['subnet']}/{row['subnet_bits']}"}
        if self is RULE:
            return row | {"protocol": row["protocol"].lower()}
        return row

    def _flatten(self, sent: Any, prefix: str = "") -> Iterator[tuple[str, str]]:
        for key, value in sent.items() if isinstance(sent, Mapping) else ():
            name = prefix + key
            if value is None or "." in key:
                continue
            if name in self.blank:
                if isinstance(value, dict | list):
                    raise RefusedError("Bad input", f"{name} takes one value")
                yield name, as_text(value)
            elif self is RULE and name in ("source", "destination"):
                if not isinstance(value, dict | list):
                    raise RefusedError("Bad input", f"{name} takes nested fields")
                yield from self._flatten(value, f"{name}.")


def as_text(value: object) -> str:
    return str(int(value)) if isinstance(value, bool) else str(value)


def blank_fields(names: str, value: str = "") -> Row:
    return dict.fromkeys(names.split(), value)


VIP = Model(
    name="vip",
    table="vips",
    root=("vip", "vip"),
    sorted_by="descr",
    blank=blank_fields("interface subnet subnet_bits gateway password vhid peer peer6 address descr")
    | blank_fields("noexpand nobind nosync advskew", "0")
    | {"mode": "ipalias", "advbase": "1"},
)
ALIAS = Model(
    name="alias",
    table="aliases",
    root=("alias", "aliases", "alias"),
    sorted_by="name",
    blank=blank_fields("name type proto interface updatefreq content categories description")
    | {"enabled": "1", "counters": "0"},
)
RULE = Model(
    name="rule",
    table="rules",
    root=("DNat", "rule"),
    sorted_by="sequence",
    blank=blank_fields("sequence interface ipprotocol protocol source.network source.port destination.network")
    | blank_fields("destination.port target local-port poolopts category descr tag tagged natreflection pass")
    | blank_fields("disabled nordr source.not destination.not log nosync", "0"),
)
SOURCE_NAT = Model(
    name="rule",
    table="source_nat",
    root=("filter", "snatrules", "rule"),
    sorted_by="sequence",
    blank=blank_fields("sequence source_port destination_port target target_port categories tag tagged description")
    | blank_fields("nonat nosync source_not destination_not staticnatport log endpoint-independent", "0")
    | blank_fields("protocol source_net destination_net", "any")
    | {"enabled": "1", "interface": "lan", "ipprotocol": "inet"},
)
HOST_OVERRIDE = Model(
    name="host",
    table="host_overrides",
    root=("unbound", "hosts", "host"),
    sorted_by="hostname",
    blank=blank_fields("hostname domain mxprio mx ttl server txtdata description")
    | {"enabled": "1", "rr": "A", "addptr": "1"},
)
HOST_ALIAS = Model(
    name="alias",
    table="host_aliases",
    root=("unbound", "aliases", "alias"),
    sorted_by="hostname",
    blank=blank_fields("host hostname domain description") | {"enabled": "1"},
)
MODELS = (VIP, ALIAS, RULE, SOURCE_NAT, HOST_OVERRIDE, HOST_ALIAS)

# The web interface calls "advanced" manual.
OUTBOUND_MODES = ("automatic", "hybrid", "advanced", "disabled")

RULE_NETWORKS = ("source.network", "destination.network", "target")
RULE_PORTS = ("source.port", "destination.port", "local-port")
SOURCE_NAT_NETWORKS = ("source_net", "destination_net", "target")
SOURCE_NAT_PORTS = ("source_port", "destination_port", "target_port")
