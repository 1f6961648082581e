"""A source NAT rule, under Firewall: NAT: Source NAT. With it, a node answers its neighbours through the firewall."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from ..model.addresses import Network, parse_network
from ..model.frontend import ServicePlan
from ..model.ownership import Mark
from .endpoint import Ask, Endpoint, Fields, Row, family_of, is_set, section, text
from .firewall import Context, Resource

_MODES = {"automatic": "Automatic", "disabled": "Disable"}  # those in which saved rules are neither loaded nor listed
_NEVER_SET = ("nonat", "source_not", "source_port", "destination_not", "destination_port", "target_port")


class SourceNat(Resource, kw_only=True):
    """It translates only what bears the tag that our forwards set, and has come in on the same interface."""

    kind = "snat"
    title = "source NAT rule"
    phase = "extras"
    scopes = ("cluster",)
    setting = "hairpin"
    step = "way back"
    refusal_reason = "HairpinFailed"
    api = Endpoint(
        privilege="Firewall: NAT: Source NAT",
        controller="firewall/source_nat",
        noun="rule",
        apply="firewall/source_nat/apply",
        single_root="rule",  # From 26.7 on, a bulk `set` answers "saved" and stores no rule.
        lists_are_safe=True,
    )

    interface: str
    family: int
    tag: str
    routed: Network | None = None  # its source, if that is not the interface's own subnets

    def __str__(self) -> str:
        return f"{self.routed or f'IPv{self.family}'} on {self.interface}"

    @classmethod
    def desire(cls, planned: ServicePlan, context: Context) -> Iterator[SourceNat]:
        for frontend in planned.frontends:
            family, mark = frontend.destination.version, context.owner.mark()
            for reach in dict.fromkeys(target.reach for target in frontend.ports.values()):
                for interface in reach.translated_on:
                    # A pod that keeps its own address is answered only if the firewall has a route to it.
                    for routed in (None, *context.firewall.site.routed_networks(interface, family)):
                        yield cls(interface=interface, family=family, tag=reach.tag, routed=routed, description=mark)

    @property
    def identity(self) -> Hashable:
        return self.interface, self.routed or self.family

    def encode(self) -> Fields:
        return {
            "enabled": "1",
            "interface": self.interface,
            "ipprotocol": "inet6" if self.family == 6 else "inet",
            "protocol": "any",
            "source_net": str(self.routed or self.interface),
            "destination_net": "any",
            "target": f"{self.interface}ip",
            "tagged": self.tag,
            "description": self.description,
            **{name: "" if name.endswith("port") else "0" for name in _NEVER_SET},
        }

    def unmanaged_fields(self, stored: SourceNat | None, predecessor: Row | None) -> Fields:
        return {} if stored else {"sequence": "900"}

    @classmethod
    def decode(cls, row: Row, mark: Mark) -> SourceNat:
        interface, family = text(row, "interface"), family_of(row)
        shape = [text(row, name) for name in ("protocol", "source_net", "destination_net", "target")]
        routed = parse_network(text(row, "source_net"))
        is_plain = (
            shape == ["any", str(routed or interface), "any", f"{interface}ip"] and is_set(row, "enabled") and family
        )
        return cls(
            interface=interface,
            family=family or 4,
            tag=text(row, "tagged"),
            routed=routed,
            altered=not is_plain or any(is_set(row, name) for name in _NEVER_SET),
        )


def hiding_mode(ask: Ask) -> str:
    """The outbound mode, if it is one in which the firewall ignores saved rules. Asking for it can cost 10 MB."""
    # A release before 26.1.11 shows no mode here, and lists and loads these rules in all of them.
    options = section(ask(f"{SourceNat.api.controller}/get"), "filter", "general", "snat_mode")
    return next((name for name in _MODES if is_set(section(options, name), "selected")), "")


def why_ignored(mode: str) -> str:
    return (
        f'The firewall ignores source NAT rules in its mode "{_MODES.get(mode, mode)} Source NAT rule generation". '
        f"Under Firewall: NAT: Source NAT, set the mode to {'Hybrid' if mode == 'automatic' else 'Manual'} and apply. "
        "That also activates any rules of your own there."
    )
