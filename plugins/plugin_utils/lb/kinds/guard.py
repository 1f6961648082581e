"""A guard: a No RDR rule just before a port forward, which keeps that forward from some of its traffic."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from typing import get_args

from ..model.addresses import Port
from ..model.frontend import FrontendKey, GuardRole, ServicePlan
from ..model.ownership import Mark
from .alias import Alias
from .endpoint import Fields, Row, family_of, is_set, number, text
from .firewall import Context, Reference, Resource
from .port_forward import PortForward, first_position

_EMPTY = ("source.port", "tag", "tagged", "target", "local-port", "poolopts", "pass")


class Guard(Resource, kw_only=True):
    kind = "guard"
    title = "No RDR rule"
    phase = "guards"
    scopes = ("service", "frontend")
    roles = get_args(GuardRole)
    step = "forward"
    api = PortForward.api

    role: str
    interfaces: tuple[str, ...]
    family: int
    port: Port
    destination: str  # as the firewall writes it
    listing: str  # the alias of what it keeps out
    position: int
    passes: bool = False  # never by our doing

    def __str__(self) -> str:
        return f"{self.service} {self.destination} {self.port} {self.role}"

    @classmethod
    def desire(cls, planned: ServicePlan, context: Context) -> Iterator[Guard]:
        firewall = context.firewall
        for frontend in (frontend for frontend in planned.frontends if frontend.guards):
            # The forward may be reflected onto any interface, and a guard never is.
            assigned = firewall.site.interfaces.keys() & firewall.labels.keys()
            for (port, target), (role, listing) in product(frontend.ports.items(), frontend.guards.items()):
                yield cls(
                    service=planned.key,
                    role=role,
                    interfaces=tuple(sorted({*assigned, *target.reach.also_on, *target.reach.filtered_on})),
                    family=frontend.destination.version,
                    port=port,
                    destination=listing.name,
                    listing=listing.name,
                    position=first_position(frontend.destination) - 1,
                    description=context.owner.mark(str(FrontendKey(planned.key, frontend.name)), role),
                )

    @property
    def identity(self) -> Hashable:
        return self.service, self.role, self.destination, self.family, self.port

    @property
    def references(self) -> tuple[Reference, ...]:
        return ((Alias.kind, self.listing),)

    def why_replace(self, stored: Guard) -> str:
        """Deleting it comes first, so the opening ends even if nothing can be saved."""
        return "it was given a pass rule, which opens every destination" if stored.passes else ""

    def purpose(self, users: Sequence[str]) -> str:
        return "so that its forward leaves our other addresses alone"

    def encode(self) -> Fields:
        return {
            "disabled": "0",
            "sequence": str(self.position),
            "nordr": "1",
            "interface": ",".join(self.interfaces),
            "ipprotocol": "inet6" if self.family == 6 else "inet",
            "protocol": self.port.protocol,
            "source.network": "any",
            "source.not": "0",
            "destination.network": self.destination,
            "destination.port": str(self.port.number),
            "destination.not": "0",
            "natreflection": "disable",
            "descr": self.description,
            # With any other `pass`, the firewall adds a pass rule to every destination.
            **dict.fromkeys(_EMPTY, ""),
        }

    @classmethod
    def decode(cls, row: Row, mark: Mark) -> Guard:
        is_plain = is_set(row, "nordr") and family_of(row) and text(row, "source.network") == "any"
        return cls(
            role=mark.role,
            interfaces=tuple(sorted(text(row, "interface").split(","))),
            family=family_of(row) or 4,
            port=Port(number(row, "destination.port"), text(row, "protocol").lower()),
            destination=text(row, "destination.network"),
            listing=text(row, "destination.network"),
            position=number(row, "sequence"),
            passes=is_set(row, "pass"),
            altered=not is_plain
            or text(row, "natreflection") != "disable"
            or any(is_set(row, name) for name in (*_EMPTY, "disabled", "source.not", "destination.not")),
        )
