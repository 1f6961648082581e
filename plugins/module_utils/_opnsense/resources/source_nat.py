"""Source NAT rules, under Firewall: NAT: Source NAT."""

from __future__ import annotations

from collections.abc import Sequence

from ..._core.model.ownership import Mark
from ..._core.resources.source_nat import SourceNat
from ..rows import Fields, Row, description, family_of, is_built_in, is_set, text
from .table import Ask, Table

_MODES = {"automatic": "Automatic", "disabled": "Disable"}  # those in which saved rules are neither loaded nor listed
_NEVER_SET = ("nonat", "source_not", "source_port", "destination_not", "destination_port", "target_port")


class SourceNats(Table[SourceNat]):
    kind = SourceNat
    privilege = "Firewall: NAT: Source NAT"
    controller = "firewall/source_nat"
    search = "search_rule"
    delete = "del_rule"
    apply = "apply"
    root = ()  # From 26.7 on, `set` answers "saved" and stores no rule.
    lists_are_safe = True
    single_save = ("rule", "rule")

    def why_hidden(self, rows: Sequence[Row], ask: Ask) -> str:
        if not all(map(is_built_in, rows)):
            return ""
        # A release before 26.1.11 shows no mode here, and lists and loads these rules in all of them.
        general = dict(ask(f"{self.controller}/get").get("filter") or {}).get("general") or {}
        options = dict(general.get("snat_mode") or {})
        mode = next((name for name in _MODES if is_set(options.get(name, {}), "selected")), "")
        return mode and (
            f'The firewall ignores source NAT rules in its mode "{_MODES[mode]} Source NAT rule generation". Under '
            f"Firewall: NAT: Source NAT, set the mode to {'Hybrid' if mode == 'automatic' else 'Manual'} and apply. "
            "That also activates any rules of your own there."
        )

    def encode(self, resource: SourceNat) -> Fields:
        return {
            "enabled": "1",
            "interface": resource.interface,
            "ipprotocol": "inet6" if resource.family == 6 else "inet",
            "protocol": "any",
            "source_net": resource.interface,
            "destination_net": "any",
            "target": f"{resource.interface}ip",
            "tagged": resource.tag,
            "description": resource.description,
            **{name: "" if name.endswith("port") else "0" for name in _NEVER_SET},
        }

    def unmanaged_fields(self, resource: SourceNat, stored: SourceNat | None, predecessor: Row | None) -> Fields:
        return {} if stored else {"sequence": "900"}

    def decode(self, row: Row, mark: Mark) -> SourceNat:
        interface, family = text(row, "interface"), family_of(row)
        shape = [text(row, name) for name in ("protocol", "source_net", "destination_net", "target")]
        is_plain = shape == ["any", interface, "any", f"{interface}ip"] and is_set(row, "enabled") and family
        return SourceNat(
            interface=interface,
            family=family or 4,
            tag=text(row, "tagged"),
            description=description(row),
            altered=not is_plain or any(is_set(row, name) for name in _NEVER_SET),
            uuid=row["uuid"],
        )
