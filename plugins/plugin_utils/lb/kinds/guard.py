"""A guard: a No RDR rule just before a port forward, which keeps that forward from some of its traffic."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from typing import cast, get_args

from ..model.addresses import Port
from ..model.frontend import FrontendKey, GuardRole, ServicePlan
from ..model.ownership import Mark
from .alias import Alias
from .endpoint import Fields, Row, family_of, is_set, number, text
from .firewall import Context, Reference, Resource
from .port_forward import PortForward, StoredForwards, as_network, first_position, port_of

_PURPOSES = {
    "others": "so that its forward leaves our other addresses alone",
    "denied": "to keep that alias's members out",
    "ceiling": "to keep out those whom its pool does not allow",
}
_EMPTY = ("source.port", "tag", "tagged", "target", "local-port", "poolopts", "pass")


class Guard(Resource, kw_only=True):
    kind = "guard"
    title = "No RDR rule"
    phase = "guards"
    scopes = ("service", "frontend")
    roles = get_args(GuardRole)
    step = "forward"
    api = PortForward.api

    role: GuardRole
    interfaces: tuple[str, ...]
    family: int
    port: Port
    destination: str  # as the firewall writes it
    listing: str  # the alias of what it keeps out
    position: int

    def __str__(self) -> str:
        return f"{self.service} {self.destination} {self.port} {self.role}" + f" {self.listing}" * (
            self.role != "others"
        )

    @classmethod
    def desire(cls, planned: ServicePlan, context: Context) -> Iterator[Guard]:
        firewall = context.firewall
        for frontend in (frontend for frontend in planned.frontends if frontend.guards):
            # The forward may be reflected onto any interface, and a guard never is.
            assigned, present = (
                firewall.site.interfaces.keys() & firewall.labels.keys(),
                StoredForwards(firewall, planned.key),
            )
            for (port, target), (role, listing) in product(frontend.ports.items(), frontend.guards):
                positions = (forward.position for forward in present.covering(frontend.destination, port) if forward)
                yield cls(
                    service=planned.key,
                    role=role,
                    interfaces=tuple(
                        sorted({*assigned, frontend.interface, *target.reach.also_on, *target.reach.filtered_on})
                    ),
                    family=frontend.destination.version,
                    port=port,
                    destination=listing.name if role == "others" else as_network(frontend.destination),
                    listing=listing.name,
                    position=min([first_position(frontend.destination), *positions]) - 1,
                    description=context.owner.mark(str(FrontendKey(planned.key, frontend.name)), role),
                )

    @property
    def identity(self) -> Hashable:
        return self.service, self.role, self.destination, self.family, self.port, self.listing

    @property
    def references(self) -> tuple[Reference, ...]:
        return ((Alias.kind, self.listing),)

    def purpose(self, users: Sequence[str]) -> str:
        return _PURPOSES[self.role]

    def encode(self) -> Fields:
        return {
            "disabled": "0",
            "sequence": str(self.position),
            "nordr": "1",
            "interface": ",".join(self.interfaces),
            "ipprotocol": "inet6" if self.family == 6 else "inet",
            "protocol": self.port.protocol,
            "source.network": "any" if self.role == "others" else self.listing,
            "source.not": str(int(self.role == "ceiling")),
            "destination.network": self.destination,
            "destination.port": self.port.numbers,
            "destination.not": "0",
            "natreflection": "disable",
            "descr": self.description,
            # With any other `pass`, the firewall adds a pass rule to every destination.
            **dict.fromkeys(_EMPTY, ""),
        }

    @classmethod
    def decode(cls, row: Row, mark: Mark) -> Guard:
        source, destination = text(row, "source.network"), text(row, "destination.network")
        is_as_its_role = (source == "any") == (mark.role == "others") and is_set(row, "source.not") == (
            mark.role == "ceiling"
        )
        is_plain = is_set(row, "nordr") and family_of(row) and is_as_its_role
        return cls(
            role=cast(GuardRole, mark.role),
            interfaces=tuple(sorted(text(row, "interface").split(","))),
            family=family_of(row) or 4,
            port=port_of(row),
            destination=destination,
            listing=destination if mark.role == "others" else source,
            position=number(row, "sequence"),
            altered=not is_plain or any(is_set(row, name) for name in (*_EMPTY, "disabled", "destination.not")),
        )
