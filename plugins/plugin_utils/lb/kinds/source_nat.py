"""A source NAT rule for hairpin: a node answers its neighbours through the firewall, and not directly.

Source NAT rules, under Firewall: NAT: Source NAT.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence

from ..model.frontend import ServicePlan
from ..model.ownership import Mark
from .endpoint import Ask, Endpoint, Fields, Row, description, family_of, is_built_in, is_set, text
from .firewall import Context, Resource


class SourceNat(Resource, kw_only=True):
    """It translates only what comes from the interface's own subnets and bears the tag that our forwards set."""

    kind = "snat"
    carries_traffic = False
    setting = "hairpin"
    names_a_service = (False,)
    refusal_reason = "HairpinFailed"

    interface: str
    family: int
    tag: str

    def __str__(self) -> str:
        return f"IPv{self.family} on {self.interface}"

    @classmethod
    def desire(cls, planned: ServicePlan, context: Context) -> Iterator[SourceNat]:
        for each in planned.frontends:
            for hairpin in dict.fromkeys(target.hairpin for target in each.ports.values()):
                for interface in hairpin.translated_on:
                    family, mark = each.destination.version, context.owner.mark()
                    yield cls(interface=interface, family=family, tag=hairpin.tag, description=mark)

    @property
    def identity(self) -> Hashable:
        return self.interface, self.family


_MODES = {"automatic": "Automatic", "disabled": "Disable"}  # those in which saved rules are neither loaded nor listed
_NEVER_SET = ("nonat", "source_not", "source_port", "destination_not", "destination_port", "target_port")


class SourceNats(Endpoint[SourceNat]):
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
