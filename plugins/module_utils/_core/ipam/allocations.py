"""Who holds which frontend, and which of its ports each holder gets."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from ..messages import listed, quoted
from ..model.addresses import Frontend, InterfaceAddress
from ..model.events import Event
from ..model.exposure import FrontendKey
from ..model.pool import Pool
from ..model.ports import Port
from ..resources.firewall import Firewall
from ..resources.port_forward import PortForward, first_position
from ..resources.virtual_ip import VirtualIP
from .address_space import AddressSpace
from .requests import Request, SharingKey

STATUS, CLAIM, RULE, NEW = range(4)
"""What an allocation rests on, strongest first."""


@dataclass(frozen=True, eq=False)
class Allocation:
    key: FrontendKey
    frontend: Frontend
    pool: Pool | None
    interface: str
    rank: int
    ports: Collection[Port]
    rules: tuple[PortForward, ...]  # its stored rules at this frontend
    request: Request | None  # None: the Service is outside the watched namespaces

    @property
    def sharing_key(self) -> SharingKey | None:
        return self.request.sharing_key if self.request else None

    @property
    def is_shown(self) -> bool:
        """Both its status and its claim have it."""
        return self.rank == STATUS and self.request is not None and self.frontend in self.request.claim

    @cached_property
    def ruled_ports(self) -> set[Port]:
        return {rule.port for rule in self.rules}

    def precedence(self, port: Port) -> tuple[int, bool, tuple[str, FrontendKey]]:
        if not self.request:
            return STATUS - 1, False, ("", self.key)
        is_ruled = port in self.ruled_ports
        # An outage empties a status. That must not hand a running Service's port to its neighbour.
        return STATUS if self.rank == CLAIM and is_ruled else self.rank, not is_ruled, self.request.seniority


@dataclass
class Grant:
    """The ports that an allocation gets rules for, and why not the others."""

    ports: list[Port] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)


class Allocations:
    """By Service, frontend and family. Indexed so that no question costs more when many share an address."""

    def __init__(self, space: AddressSpace, firewall: Firewall) -> None:
        self.space = space
        self._vips: dict[Frontend | None, VirtualIP] = {vip.address: vip for vip in firewall.of(VirtualIP)}
        self._of: dict[FrontendKey, dict[int, Allocation]] = defaultdict(dict)
        self._at: dict[Frontend, dict[SharingKey | None, dict[FrontendKey, Allocation]]] = defaultdict(dict)
        self._on_port: dict[tuple[Frontend, Port], list[Allocation]] = defaultdict(list)
        self._sharing: dict[SharingKey | None, Counter[Frontend]] = defaultdict(Counter)
        self._used: Counter[str] = Counter()  # frontends, by pool
        self._stored: dict[FrontendKey, dict[Frontend, list[PortForward]]] = defaultdict(dict)
        self.bystanders: dict[Frontend, str] = {}  # for each frontend, one Service outside the watched namespaces
        for rule in sorted(firewall.of(PortForward), key=lambda rule: (rule.altered, str(rule.frontend), rule.uuid)):
            if rule.frontend:
                self._stored[rule.key].setdefault(rule.frontend, []).append(rule)

    def forwarded_frontends(self, key: FrontendKey) -> list[Frontend]:
        return list(self._stored[key])

    def offer(self, request: Request, frontend: Frontend, rank: int) -> Allocation:
        """An allocation that is not yet added."""
        return self._allocation(request.key, frontend, rank, request.node_ports.keys(), request)

    def add_bystander(self, key: FrontendKey) -> None:
        for frontend, rules in self._stored[key].items():
            self.bystanders.setdefault(frontend, key.service)
            self.add(self._allocation(key, frontend, STATUS, {rule.port for rule in rules}, None))

    def _allocation(
        self, key: FrontendKey, frontend: Frontend, rank: int, ports: Collection[Port], request: Request | None
    ) -> Allocation:
        rules, pool = tuple(self._stored[key].get(frontend, ())), self.space.pool_of(frontend)
        home = frontend if isinstance(frontend, InterfaceAddress) else pool or self._vips.get(frontend)
        interface = home.interface if home else min((rule.interface for rule in rules), default="")
        return Allocation(key, frontend, pool, interface, rank, ports, rules, request)

    def add(self, allocation: Allocation) -> None:
        if allocation.pool and not self._at[allocation.frontend]:
            self._used[allocation.pool.name] += 1
        self._of[allocation.key][allocation.frontend.version] = allocation
        self._at[allocation.frontend].setdefault(allocation.sharing_key, {})[allocation.key] = allocation
        self._sharing[allocation.sharing_key][allocation.frontend] += 1
        for contenders in self._contests(allocation):
            contenders.append(allocation)

    def remove(self, allocation: Allocation) -> None:
        frontend, sharing_key = allocation.frontend, allocation.sharing_key
        del self._of[allocation.key][frontend.version]
        del self._at[frontend][sharing_key][allocation.key]
        self._sharing[sharing_key][frontend] -= 1
        if not self._sharing[sharing_key][frontend]:
            del self._sharing[sharing_key][frontend], self._at[frontend][sharing_key]
        if allocation.pool and not self._at[frontend]:
            self._used[allocation.pool.name] -= 1
        for contenders in self._contests(allocation):
            contenders.remove(allocation)

    def _contests(self, allocation: Allocation) -> list[list[Allocation]]:
        # With neither a pool nor a rule it gets no port, and so takes none from anyone.
        ports = allocation.ports if allocation.pool or allocation.rules else ()
        return [self._wanting(allocation.frontend, port) for port in ports]

    def _wanting(self, frontend: Frontend, port: Port) -> list[Allocation]:
        """An interface and its present address are two frontends with one set of ports."""
        return self._on_port[self.space.address_of(frontend) or frontend, port]

    def of(self, key: FrontendKey) -> dict[int, Allocation]:
        return self._of[key]

    def is_taken(self, frontend: Frontend, port: Port | None) -> bool:
        """Whether anyone has that port there; with no port, whether anyone is there at all."""
        return bool(self._wanting(frontend, port) if port else self._at.get(frontend))

    def strangers(self, allocation: Allocation) -> Iterator[Allocation]:
        """Those at its frontend with which it may not start to share."""
        if not (allocation.pool and allocation.pool.shared):
            for sharing_key, group in self._at[allocation.frontend].items():
                if not sharing_key or sharing_key != allocation.sharing_key:
                    yield from (other for other in group.values() if other.key != allocation.key)

    def contenders(self, allocation: Allocation, port: Port) -> list[Allocation]:
        return [other for other in self._wanting(allocation.frontend, port) if other.key != allocation.key]

    def partners_frontends(self, request: Request) -> list[Frontend]:
        return list(self._sharing[request.sharing_key]) if request.sharing_key else []

    def used(self, pool: Pool) -> int:
        return self._used[pool.name]

    def grant(self, allocation: Allocation) -> Grant:
        grant, frontend = Grant(), allocation.frontend
        if not allocation.request or frontend.version not in allocation.request.routes:
            return grant
        if not allocation.pool:
            state = "It stays in service" if allocation.rules else "It stays reserved, with no rules"
            fix = "Add it to a pool, request another address, or set opnsense_lb_renumber."
            grant.events.append(Event("AddressOutsidePools", f"No pool holds {frontend}. {state}. {fix}"))
            if not allocation.rules:
                return grant
        elif allocation.pool.mode == "alias" and not isinstance(frontend, InterfaceAddress):
            makes_vip = frontend not in self._vips and not self.space.has_foreign_vip(frontend)
            if makes_vip and (use := self.space.network_use(frontend)):
                grant.events.append(Event("NoVIP", f"{frontend} is {use}. Request another address."))
                return grant
        by_refusal: dict[str, list[Port]] = defaultdict(list)
        for port in allocation.ports:
            by_refusal[self._refusal(allocation, port)].append(port)
        grant.ports = by_refusal.pop("", [])
        for refusal, ports in by_refusal.items():
            grant.events.append(Event("PortRefused", f"{listed(ports)} on {frontend} is not forwarded: {refusal}."))
        return grant

    def _refusal(self, allocation: Allocation, port: Port) -> str:
        pool, is_new = allocation.pool, port not in allocation.ruled_ports
        if pool and not pool.allows(port):
            return f'pool "{pool.name}" does not list that port. Use another port or pool'
        # Only the pool knew which ports the firewall needs for itself there.
        if not pool and is_new and allocation.frontend not in self._vips:
            return "an address outside the pools gets no new port. Add it to a pool"
        contenders = self.contenders(allocation, port)
        if (
            contenders
            and (winner := min(allocation, *contenders, key=lambda each: each.precedence(port))) is not allocation
        ):
            return f"{winner.key.service} has it. Use another port or address"
        for rule in self.space.conflicts(allocation.frontend, allocation.interface, port) if is_new else ():
            # On an address of our own making the holder stays, provided that its rule takes nothing from the other.
            if not (pool and pool.mode == "alias" and rule.position < first_position(allocation.frontend)):
                return f"the firewall's rule {quoted(rule.description)} has it. Use another port or address"
        return ""
