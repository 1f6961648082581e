"""A guard: a No RDR rule just before a port forward, which keeps that forward from some of its traffic.

The forward's pass rule knows nothing of a guard, and would let those clients reach a node port directly, as they can
from inside or over IPv6. So such a guard has a sink, which sends that traffic to an address that nothing has.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from itertools import product
from typing import cast, get_args

from ..model.addresses import InterfaceAddress, Port, parse_address
from ..model.frontend import FrontendKey, GuardRole, ServicePlan
from ..model.ownership import Mark, is_target_list
from ..model.records import replace
from .alias import Alias
from .endpoint import Fields, Row, family_of, is_set, number, text
from .firewall import Context, Reference, Resource
from .port_forward import PortForward, as_network, first_position, port_of
from .virtual_ip import VirtualIP

_PURPOSES = {
    "others": "so that its forward leaves our other addresses alone",
    "denied": "to keep that alias's members out",
    "ceiling": "to keep out those whom its pool does not allow",
    "sink": "to keep the same clients from the nodes' own addresses",
}
_NOWHERE = {4: "240.0.0.1", 6: "100::1"}
_EMPTY = ("source.port", "tag", "tagged", "local-port", "poolopts", "pass")


class Guard(Resource, kw_only=True):
    kind = "guard"
    title = "guard"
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
    is_negated: bool = False  # it keeps out all but those
    position: int
    passes: bool = False  # never by our doing

    def __str__(self) -> str:
        kept_out = self.role if self.role == "others" else f"{self.role} {self.listing}"
        return f"{self.service} {self.destination} {self.port} {kept_out}"

    @classmethod
    def desire(cls, planned: ServicePlan, context: Context) -> Iterator[Guard]:
        firewall = context.firewall
        for frontend in (frontend for frontend in planned.frontends if frontend.guards):
            # The forward may be reflected onto any interface, and a guard never is.
            assigned = firewall.site.interfaces.keys() & firewall.labels.keys()
            positions = [first_position(frontend.destination)]
            if not isinstance(frontend.destination, InterfaceAddress):  # There, a forward that was moved goes back.
                # Any of the Service's forwards may be reused for these ports, and would keep its place.
                stored = firewall.of_service(PortForward, planned.key)
                positions += (forward.position for forward in stored if not forward.is_early)
            for (port, target), (role, listing) in product(frontend.ports.items(), frontend.guards):
                guard = cls(
                    service=planned.key,
                    role=role,
                    interfaces=tuple(
                        sorted({*assigned, frontend.interface, *target.reach.also_on, *target.reach.filtered_on})
                    ),
                    family=frontend.destination.version,
                    port=port,
                    destination=listing.name if role == "others" else as_network(frontend.destination),
                    listing=listing.name,
                    is_negated=role == "ceiling",
                    position=min(positions) - 1,
                    description=context.owner.mark(str(FrontendKey(planned.key, frontend.name)), role),
                )
                yield guard
                passed_on = sorted((frontend.interface, *target.reach.also_on))
                if is_target_list(target.backends.name):  # Inside clients are meant to use another balancer's address.
                    passed_on = list(filter(firewall.site.is_outside, passed_on))
                if passed_on and role != "others" and context.settings.firewall_pass == "rule":
                    yield replace(
                        guard,
                        role="sink",
                        interfaces=tuple(passed_on),
                        port=Port.between(target.node_port, target.node_port + port.end - port.number, port.protocol),
                        destination=target.backends.name,
                        description=context.owner.mark(str(FrontendKey(planned.key, frontend.name)), "sink"),
                    )

    @property
    def identity(self) -> Hashable:
        # Frontends on two WANs have sinks that differ in nothing else.
        where = self.destination, self.family, self.port, self.interfaces if self.role == "sink" else ()
        return self.service, self.role, self.listing, self.is_negated, where

    @property
    def references(self) -> tuple[Reference, ...]:
        address = parse_address(self.destination)
        named = (
            (Alias.kind, self.listing),
            (Alias.kind, self.role == "sink" and self.destination),
            (VirtualIP.kind, address),
        )
        return tuple((kind, identity) for kind, identity in named if identity)

    @property
    def target(self) -> str:
        return _NOWHERE[self.family] if self.role == "sink" else ""

    def limits(self, forward: PortForward) -> bool:
        """Whether it keeps some of that forward's clients out."""
        if self.role == "sink":
            where, port = forward.backends, forward.port_from(forward.node_port)
        else:
            where, port = as_network(forward.destination), forward.port
        return self.role != "others" and self.destination == where and bool(self.port.shared_with(port))

    def why_replace(self, stored: Guard) -> str:
        """Deleting it comes first, so the opening ends even if nothing can be saved."""
        return "it was given a pass rule, which opens every destination" if stored.passes else ""

    def purpose(self, users: Sequence[str]) -> str:
        return _PURPOSES[self.role]

    def encode(self) -> Fields:
        return {
            "disabled": "0",
            "sequence": str(self.position),
            "nordr": str(int(self.role != "sink")),
            "target": self.target,
            "interface": ",".join(self.interfaces),
            "ipprotocol": "inet6" if self.family == 6 else "inet",
            "protocol": self.port.protocol,
            "source.network": "any" if self.role == "others" else self.listing,
            "source.not": str(int(self.is_negated)),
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
        family, is_sink = family_of(row), mark.role == "sink"
        shape = source == "any", is_set(row, "nordr"), text(row, "target")
        is_plain = family and shape == (mark.role == "others", not is_sink, _NOWHERE[family] * is_sink)
        return cls(
            role=cast(GuardRole, mark.role),
            interfaces=tuple(sorted(text(row, "interface").split(","))),
            family=family or 4,
            port=port_of(row),
            destination=destination,
            listing=destination if mark.role == "others" else source,
            is_negated=is_set(row, "source.not"),
            position=number(row, "sequence"),
            passes=is_set(row, "pass"),
            altered=not is_plain
            or text(row, "natreflection") != "disable"
            or any(is_set(row, name) for name in (*_EMPTY, "disabled", "destination.not")),
        )
