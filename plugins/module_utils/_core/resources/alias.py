"""An alias: a named list of a Service's backends, or of the sources that may reach it."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from ..model.addresses import AddressSet, Network
from ..model.exposure import Exposure
from .resource import Context, Reference, Resource


@dataclass(frozen=True, kw_only=True)
class Alias(Resource):
    carries_traffic = False
    names_a_service = (False, True)

    name: str
    holds: str  # "addresses" or "networks"; for a live table, "a list", which holds "backends"
    members: tuple[Network, ...]
    nests: str = ""  # that list's name
    description: str
    altered: bool = False
    service: str = field(default="", compare=False)
    uuid: str = field(default="", compare=False)
    kind: str = "alias"

    def __str__(self) -> str:
        return self.name

    @classmethod
    def desire(cls, exposure: Exposure, context: Context) -> Iterator[Alias]:
        in_use = (each for frontend in exposure.frontends for each in (frontend.backends, frontend.sources) if each)
        for each in (*exposure.remembered_lists, *in_use):
            mark = context.owner.mark(each.service)
            alias = cls(name=each.name, holds=each.holds, members=each.members, description=mark, service=each.service)
            if each.saved_in:
                # The group keeps the name that forwards have, so that they need no change, and lose no packet.
                yield replace(alias, name=each.saved_in, holds="backends")
                alias = replace(alias, holds="a list", members=(), nests=each.saved_in)
            yield alias

    @property
    def identity(self) -> str:
        return self.name

    @property
    def references(self) -> tuple[Reference, ...]:
        return ((self.kind, self.nests),) if self.nests else ()

    def stands_in_for(self, planned: Alias) -> bool:
        is_live = bool(self.nests or planned.nests or self.holds == "backends")
        return not self.altered and (is_live or not set(self.members).isdisjoint(planned.members))

    def admits_no_more_than(self, planned: Alias) -> bool:
        return not self.altered and not AddressSet.of(self.members) - AddressSet.of(planned.members)

    def loses_members_to(self, planned: Alias) -> bool:
        return self.altered or not (planned.nests or set(self.members) <= set(planned.members))
