"""A port forward: one port of a frontend goes to a node port. The firewall, and so our output, calls it a rule."""

from __future__ import annotations

from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field

from ..model.addresses import Frontend, InterfaceAddress
from ..model.exposure import PRIMARY, Exposure, FrontendKey, Hairpin
from ..model.ownership import is_target_list
from ..model.ports import Port
from .alias import Alias
from .resource import Context, Reference, Resource
from .source_nat import SourceNat
from .virtual_ip import VirtualIP

# Forwards that start disabled are never deleted, so a Service that keeps changing its ports must not pile them up.
MOST_STOPPED = 1000


def first_position(frontend: Frontend | None) -> int:
    """Where a new forward goes: after the administrator's, so that theirs win.

    One on an interface's address also matches that interface's virtual IPs, so it goes after those on addresses.
    """
    return 600_000 if isinstance(frontend, InterfaceAddress) else 500_000


@dataclass(frozen=True, kw_only=True)
class PortForward(Resource):
    refers_to = (VirtualIP.kind, Alias.kind)
    carries_traffic = True
    names_a_service = (True,)
    names_a_frontend = True

    service: str
    frontend_name: str = PRIMARY
    interface: str
    frontend: Frontend | None = field(metadata={"label": "address"})
    port: Port
    sources: str  # an alias, or "" for anyone
    backends: str  # an alias
    node_port: int  # or the Service's own port, where the backends are another load balancer's addresses
    sticky: bool
    firewall_pass: str
    reflection: str
    description: str
    # These two are for hairpin.
    also_on: tuple[str, ...] = ()
    tag: str = ""
    altered: bool = False
    has_foreign_tag: bool = field(default=False, compare=False)
    log: bool = False
    # These two are the administrator's once the forward exists.
    position: int = field(default=0, compare=False)
    disabled: bool = field(default=False, compare=False)
    uuid: str = field(default="", compare=False)
    kind: str = "rule"

    def __str__(self) -> str:
        return f"{self.service} {self.frontend} {self.port}"

    @classmethod
    def desire(cls, exposure: Exposure, context: Context) -> Iterator[PortForward]:
        service = exposure.service
        stops = sum(forward.disabled for forward in context.firewall.of_service(PortForward, service.key))
        for each in exposure.frontends:
            for port, node_port in each.node_ports.items():
                hairpin = each.hairpins.get(port, Hairpin())
                stored = context.firewall.find(cls, (service.key, each.frontend, port))
                if not stored and stops >= MOST_STOPPED:
                    continue
                yield cls(
                    service=service.key,
                    frontend_name=each.name,
                    interface=each.interface,
                    frontend=each.frontend,
                    port=port,
                    sources=each.sources.name if each.sources else "",
                    backends=each.backends.name,
                    node_port=node_port,
                    sticky=service.sticky,
                    firewall_pass=context.settings.firewall_pass,
                    reflection=context.settings.reflection,
                    description=context.owner.mark(str(FrontendKey(service.key, each.name))),
                    also_on=hairpin.also_on,
                    tag=hairpin.tag,
                    position=first_position(each.frontend),
                    disabled=stored.disabled if stored else bool(stops),
                    log=each.log or bool(stored and stored.log and not context.stops_logging(each.frontend)),
                )

    @property
    def key(self) -> FrontendKey:
        return FrontendKey(self.service, self.frontend_name)

    @property
    def interfaces(self) -> tuple[str, ...]:
        return self.interface, *self.also_on

    @property
    def identity(self) -> Hashable:
        return self.service, self.frontend, self.port

    @property
    def references(self) -> tuple[Reference, ...]:
        named = ((VirtualIP.kind, self.frontend), (Alias.kind, self.sources), (Alias.kind, self.backends))
        return tuple(each for each in named if each[1])

    @property
    def optional_references(self) -> tuple[Reference, ...]:
        family = self.frontend and self.frontend.version
        return tuple((SourceNat.kind, (each, family)) for each in self.interfaces) if self.tag else ()

    @property
    def restriction(self) -> Reference | None:
        return (Alias.kind, self.sources) if self.sources else None

    @property
    def pins_clients_to(self) -> Reference | None:
        return (Alias.kind, self.backends) if self.sticky else None

    @property
    def occupies(self) -> Hashable:
        return None if self.disabled else (self.frontend, self.port)

    def likenesses(self) -> Sequence[Hashable]:
        """Any forward of the same frontend will do: that saves a revision, and keeps what the administrator set."""
        key = self.service, self.frontend_name, self.disabled
        return self, self.identity, (key, self.frontend and self.frontend.version, self.port), key

    def preference(self) -> tuple[bool, bool, str]:
        return not self.disabled, self.altered, self.uuid

    def stands_in_for(self, planned: PortForward) -> bool:
        # A node port that its Service has given up may be anyone's by now, and so may another load balancer's address.
        def exposure(each: PortForward) -> Hashable:
            target = each.node_port, is_target_list(each.backends) and each.backends
            return each.frontend and each.frontend.version, each.port, target

        is_no_wider = planned.interface in self.interfaces and set(self.interfaces) <= set(planned.interfaces)
        return is_no_wider and exposure(self) == exposure(planned)

    def purpose(self, users: Sequence[str]) -> str:
        return "to its own load balancer" if is_target_list(self.backends) else f"to node port {self.node_port}"
