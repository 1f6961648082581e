"""A port forward, under Firewall: NAT: Destination NAT. A port or range of a frontend goes to the nodes.

The firewall calls it a rule, and so does our output. A forward of an inside address has a twin for the other inside
interfaces, which brings no pass rule.
"""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from hashlib import sha256

from ..model.addresses import Destination, InterfaceAddress, Port, parse_address
from ..model.errors import listed
from ..model.frontend import PRIMARY, Frontend, FrontendKey, ServicePlan
from ..model.ownership import TAG, Mark, is_target_list
from ..model.records import replace
from ..model.site import host_part
from ..settings.table import Settings
from .alias import Alias
from .endpoint import Endpoint, Fields, Row, family_of, is_set, key_of, number, text
from .firewall import Context, Firewall, Reference, Resource
from .source_nat import SourceNat
from .virtual_ip import VirtualIP

# Forwards that start disabled are never deleted, so a Service that keeps changing its ports must not pile them up.
MOST_STOPPED = 1000
_BLOCK = 8  # ports


def first_position(destination: Destination | None) -> int:
    """Where a new forward goes: after the administrator's, so that theirs win.

    One on an interface's address also matches that interface's virtual IPs, so it goes after those on addresses.
    """
    return 600_000 if isinstance(destination, InterfaceAddress) else 500_000


_PASS = {"rule": "rule", "pass": "pass", "manual": ""}
_REFLECTION = {"default": "", "enable": "purenat", "disable": "disable"}
TWIN = "inside"
_STICKY = "round-robin sticky-address"
_ADMINISTRATORS_FIELDS = ("sequence", "category")
_NEVER_SET = ("nordr", "source.port", "source.not", "destination.not", "tagged")


class PortForward(Resource, kw_only=True):
    kind = "rule"
    title = "port forward"
    phase = "forwards"
    scopes = ("service", "frontend")
    roles = ("", TWIN)
    unmanaged = ("has_foreign_tag", "position")
    api = Endpoint(
        privilege="Firewall: NAT: Destination NAT",
        controller="firewall/d_nat",
        noun="rule",
        apply="firewall/d_nat/apply",
        root=("DNat", "rule"),
        single_root="rule",
        lists_are_safe=True,
    )

    frontend_name: str = PRIMARY
    interface: str
    destination: Destination | None
    port: Port
    sources: str  # an alias, or "" for anyone
    backends: str  # an alias
    node_port: int  # or the Service's own port, where the backends are another load balancer's addresses
    sticky: bool
    firewall_pass: str
    reflection: str
    also_on: tuple[str, ...] = ()
    is_twin: bool = False
    tag: str = ""  # for hairpin
    has_foreign_tag: bool = False
    log: bool = False
    position: int = 0  # the administrator's, once the forward exists
    # It was moved up to where no guard can follow, so one with a guard goes back. Nothing comes before the sequence 1,
    # and the guard of a forward on an interface's address would come before those of our virtual IPs, and stop them.
    is_early: bool = False

    def __str__(self) -> str:
        return f"{self.service} {self.destination} {self.port}{' inside' * self.is_twin}"

    @classmethod
    def desire(cls, planned: ServicePlan, context: Context) -> Iterator[PortForward]:
        """Stopping a forward stops its twin, and the other way round: the one that is not disabled is deleted."""
        present = StoredForwards(context.firewall, planned.key)
        stops = present.stops
        for frontend in planned.frontends:
            for port, target in frontend.ports.items():
                stored, twin = present.covering(frontend.destination, port)
                forward = cls._of(planned, frontend, port, stored, context)
                is_stopped, is_twin_stopped = stored.disabled if stored else bool(stops), bool(twin and twin.disabled)
                if (stored or stops < MOST_STOPPED) and (not is_twin_stopped or (stored and is_stopped)):
                    yield replace(forward, disabled=is_stopped) if is_stopped else forward
                if (inside := target.reach.filtered_on) and (is_twin_stopped or not (is_stopped if twin else stops)):
                    yield replace(
                        forward,
                        is_twin=True,
                        interface=inside[0],
                        also_on=inside[1:],
                        firewall_pass="manual",
                        tag="",
                        description=context.owner.mark(str(forward.key), TWIN),
                        disabled=is_twin_stopped,
                        log=_logs(frontend, twin, context),
                        is_early=_stays_early(frontend, twin),
                    )

    @classmethod
    def _of(
        cls, planned: ServicePlan, frontend: Frontend, port: Port, stored: PortForward | None, context: Context
    ) -> PortForward:
        target, settings = frontend.ports[port], context.settings
        return cls(
            service=planned.key,
            frontend_name=frontend.name,
            interface=frontend.interface,
            destination=frontend.destination,
            port=port,
            sources=frontend.sources.name if frontend.sources else "",
            backends=target.backends.name,
            node_port=target.node_port,
            sticky=planned.service.sticky,
            firewall_pass=settings.firewall_pass,
            # Reflection would open an inside address on each WAN that has no chosen gateway.
            reflection=settings.reflection if context.firewall.site[frontend.interface].is_outside else "disable",
            description=context.owner.mark(str(FrontendKey(planned.key, frontend.name))),
            also_on=target.reach.also_on,
            tag=target.reach.tag,
            position=stored.position
            if stored and not (stored.is_early and frontend.guards)
            else first_position(frontend.destination),
            log=_logs(frontend, stored, context),
            is_early=_stays_early(frontend, stored),
        )

    @property
    def key(self) -> FrontendKey:
        return FrontendKey(self.service, self.frontend_name)

    @property
    def digest(self) -> str:
        """It changes with what pf should have loaded. The state Lease holds such digests."""
        loaded = (self.interface, self.destination, self.port, self.sources, self.backends, self.node_port)
        return sha256(" ".join(map(str, loaded)).encode()).hexdigest()[:8]

    @property
    def interfaces(self) -> tuple[str, ...]:
        return self.interface, *self.also_on

    @property
    def identity(self) -> Hashable:
        return self.service, self.destination, self.port, self.is_twin

    @property
    def references(self) -> tuple[Reference, ...]:
        named = ((VirtualIP.kind, self.destination), (Alias.kind, self.sources), (Alias.kind, self.backends))
        return tuple((kind, identity) for kind, identity in named if identity)

    @property
    def source_nats(self) -> tuple[Reference, ...]:
        """The rules that its hairpin makes use of. It does not wait for them."""
        family = self.destination and self.destination.version
        return tuple((SourceNat.kind, (interface, family)) for interface in self.interfaces) if self.tag else ()

    @property
    def restriction(self) -> Reference | None:
        """The alias that says who may pass, unless anyone may."""
        return (Alias.kind, self.sources) if self.sources else None

    def port_from(self, first: int) -> Port:
        """As many ports as it has, starting at this one."""
        return Port.between(first, first + self.port.end - self.port.number, self.port.protocol)

    def match_keys(self) -> Sequence[Hashable]:
        """Any forward of the same frontend will do: that saves a revision, and keeps what the administrator set."""
        key = self.service, self.frontend_name, self.disabled, self.is_twin
        return self, self.identity, (key, self.destination and self.destination.version, self.port), key

    def stands_in_for(self, planned: PortForward) -> bool:
        # A node port that its Service has given up may be anyone's by now, and so may another load balancer's address.
        def exposure(forward: PortForward) -> Hashable:
            target = forward.node_port, is_target_list(forward.backends) and forward.backends
            return forward.destination and forward.destination.version, forward.port, target

        is_no_wider = planned.interface in self.interfaces and set(self.interfaces) <= set(planned.interfaces)
        return is_no_wider and self.is_early <= planned.is_early and exposure(self) == exposure(planned)

    def purpose(self, users: Sequence[str]) -> str:
        if self.is_twin:
            return f"for clients on {listed(self.interfaces)} whom the filter lets pass"
        numbers = self.port_from(self.node_port).numbers
        return "to its own load balancer" if is_target_list(self.backends) else f"to node port {numbers}"

    def encode(self) -> Fields:
        destination = self.destination
        return {
            "nordr": "0",
            "interface": ",".join(self.interfaces),
            "ipprotocol": "inet6" if destination and destination.version == 6 else "inet",
            "protocol": self.port.protocol,
            "source.network": self.sources or "any",
            "source.port": "",
            "source.not": "0",
            "destination.network": as_network(destination),
            "destination.port": self.port.numbers,
            "destination.not": "0",
            "tagged": "",
            "target": self.backends,
            "local-port": "" if self.port.last and self.node_port == self.port.number else str(self.node_port),
            "poolopts": _STICKY if self.sticky else "round-robin",
            "natreflection": _REFLECTION[self.reflection],
            "pass": _PASS[self.firewall_pass],
            "log": str(int(self.log)),
            "descr": self.description,
            **({"tag": self.tag} if self.tag else {}),
        }

    def unmanaged_fields(self, stored: PortForward | None, predecessor: Row | None) -> Fields:
        position = first_position(self.destination)
        if stored:
            stays = first_position(stored.destination) == position and stored.is_early == self.is_early
            moved = {} if stays else {"sequence": str(position)}
            # The tag is the administrator's, except while hairpin uses it.
            return moved | ({"tag": ""} if stored.tag and not self.tag else {})
        if predecessor:
            kept = {field: text(predecessor, field) for field in _ADMINISTRATORS_FIELDS}
            goes_back = _is_early(self.destination, predecessor) and not self.is_early
            return kept | ({"sequence": str(position)} if goes_back else {})
        return {"sequence": str(self.position or position), "disabled": str(int(self.disabled))}

    @classmethod
    def decode(cls, row: Row, mark: Mark) -> PortForward:
        family = family_of(row)
        destination, sources = destination_of(row), text(row, "source.network")
        firewall_pass, reflection = key_of(_PASS, text(row, "pass")), key_of(_REFLECTION, text(row, "natreflection"))
        is_plain = (
            destination is not None
            and destination.version == family
            and text(row, "poolopts") in ("round-robin", _STICKY)
            and not any(is_set(row, field) for field in _NEVER_SET)
        )
        port = port_of(row)
        tag = text(row, "tag") if re.fullmatch(TAG, text(row, "tag")) else ""
        interfaces = text(row, "interface").split(",")
        interface, *also_on = sorted(interfaces) if mark.role == TWIN else interfaces
        return cls(
            frontend_name=mark.frontend_name,
            interface=interface,
            also_on=tuple(sorted(also_on)),
            is_twin=mark.role == TWIN,
            is_early=_is_early(destination, row),
            tag=tag,
            has_foreign_tag=text(row, "tag") != tag,
            destination=destination,
            port=port,
            sources="" if sources == "any" else sources,
            backends=text(row, "target"),
            node_port=number(row, "local-port") if text(row, "local-port") or not port.last else port.number,
            sticky=text(row, "poolopts") == _STICKY,
            firewall_pass=firewall_pass or "rule",
            reflection=reflection or "default",
            altered=not (is_plain and firewall_pass and reflection),
            position=number(row, "sequence"),
            log=is_set(row, "log"),
            disabled=is_set(row, "disabled"),
        )


class StoredForwards:
    """One Service's forwards, found by any port that they cover."""

    def __init__(self, firewall: Firewall, service: str) -> None:
        self._firewall, self._service = firewall, service
        own = firewall.of_service(PortForward, service)
        self._stopped = [forward for forward in own if forward.disabled]
        self.stops = len(self._stopped)
        self._ranges: dict[Hashable, list[PortForward]] = defaultdict(list)  # by each block that they touch
        for forward in (forward for forward in own if forward.port.last):
            for block in forward.port.blocks(_BLOCK):
                self._ranges[forward.destination, forward.is_twin, block].append(forward)

    def covering(self, destination: Destination, port: Port) -> tuple[PortForward | None, PortForward | None]:
        """The forward and its twin. A stopped one counts first."""
        return self._find(destination, port, False), self._find(destination, port, True)

    def _find(self, destination: Destination, port: Port, is_twin: bool) -> PortForward | None:
        found = self._firewall.find(PortForward, (self._service, destination, port, is_twin))
        if port.last and not found:  # A host range may have grown over a stopped port.
            alike = (own for own in self._stopped if (own.destination, own.is_twin) == (destination, is_twin))
            found = next((own for own in alike if own.port.shared_with(port)), None)
        if not self._ranges and (found or not port.last):
            return found
        # Ports that are being folded are stored one by one, and alike, so the first speaks for them all.
        first = self._firewall.find(
            PortForward, (self._service, destination, Port(port.number, port.protocol), is_twin)
        )
        ranges = self._ranges.get((destination, is_twin, port.number // _BLOCK), ())
        holding = (own for own in ranges if own.port.covers(Port(port.number, port.protocol)))
        return min(filter(None, (found, first, *holding)), key=PortForward.preference, default=None)


def port_of(row: Row) -> Port:
    return Port.parse(text(row, "destination.port"), text(row, "protocol").lower())


def only_forwards(resources: Iterable[Resource]) -> list[PortForward]:
    return [resource for resource in resources if isinstance(resource, PortForward)]


def _is_early(destination: Destination | None, row: Row) -> bool:
    return number(row, "sequence") < (first_position(destination) if isinstance(destination, InterfaceAddress) else 2)


def _stays_early(frontend: Frontend, stored: PortForward | None) -> bool:
    return bool(stored and stored.is_early and not frontend.guards)


def _logs(frontend: Frontend, stored: PortForward | None, context: Context) -> bool:
    return frontend.log or bool(stored and stored.log and frontend.destination not in context.unlogged)


def logged_for_a_former_pool(
    settings: Settings, firewall: Firewall, known: Collection[Destination]
) -> Iterator[Destination]:
    """Elsewhere the administrator has turned logging on, rule by rule. `known` are those that an earlier pass found."""
    pools = [pool for pool in settings.previous_policy.pools if pool.log] if settings.previous_policy else []
    for place in filter(None, (own.destination for own in firewall.of(PortForward) if own.log and not own.disabled)):
        if isinstance(place, InterfaceAddress):
            names = (place.interface, firewall.labels.get(place.interface, "").lower())
            was_pooled = any(pool.mode == "interface" and pool.interface.lower() in names for pool in pools)
        else:
            written = [place, *[host_part(place)] * (place.version == 6)]
            was_pooled = any(address in pool.addresses for pool in pools for address in written)
        if was_pooled or place in known:
            yield place


def as_network(destination: Destination | None) -> str:
    return f"{destination.interface}ip" if isinstance(destination, InterfaceAddress) else str(destination)


def destination_of(row: Row) -> Destination | None:
    network = text(row, "destination.network")
    if network.endswith("ip"):
        return InterfaceAddress(network.removesuffix("ip"), family_of(row) or 4)
    return parse_address(network)
