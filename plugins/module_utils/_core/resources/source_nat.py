"""A source NAT rule for hairpin: a node answers its neighbours through the firewall, and not directly."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from dataclasses import dataclass, field

from ..model.exposure import Exposure
from .resource import Context, Resource


@dataclass(frozen=True, kw_only=True)
class SourceNat(Resource):
    """It translates only what comes from the interface's own subnets and bears the tag that our forwards set."""

    carries_traffic = False
    setting = "hairpin"
    names_a_service = (False,)
    refusal_reason = "HairpinFailed"

    interface: str
    family: int
    tag: str
    description: str
    altered: bool = False
    uuid: str = field(default="", compare=False)
    kind: str = "snat"

    def __str__(self) -> str:
        return f"IPv{self.family} on {self.interface}"

    @classmethod
    def desire(cls, exposure: Exposure, context: Context) -> Iterator[SourceNat]:
        for each in exposure.frontends:
            for hairpin in dict.fromkeys(each.hairpins.values()):
                for interface in hairpin.translated_on:
                    family, mark = each.frontend.version, context.owner.mark()
                    yield cls(interface=interface, family=family, tag=hairpin.tag, description=mark)

    @property
    def identity(self) -> Hashable:
        return self.interface, self.family
