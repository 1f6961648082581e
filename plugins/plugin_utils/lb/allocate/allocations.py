"""Who holds which frontend."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import Destination, InterfaceAddress, Port
from ..model.frontend import FrontendKey
from ..model.records import Address, Record
from ..settings.pools import Pool
from .backends import AddressLists
from .memory import AddressMemory
from .pool_choice import Constraints, InterfaceConstraint
from .requests import Request, SharingKey
from .space import AddressSpace, Targets

STATUS, CLAIM, FORWARD, NEW = range(4)
"""What an allocation rests on, strongest first."""


class Allocation(Record, eq=False):
    key: FrontendKey
    destination: Destination
    pool: Pool | None
    interface: str  # "" if it has none to be on
    rank: int
    ports: Collection[Port]
    forwards: tuple[PortForward, ...]  # its stored ones at this frontend
    past_ports: frozenset[Port]  # what it was served here when it last had forwards
    request: Request | None  # None: the Service is outside the watched namespaces, or only a stopped forward is left
    is_frozen: bool  # no pool in use holds it, so it keeps what it has and can only narrow

    @property
    def sharing_key(self) -> SharingKey | None:
        return self.request.sharing_key_in(self.pool) if self.request else None

    @property
    def constraint(self) -> InterfaceConstraint:
        return InterfaceConstraint.on(self.interface, self.pool)

    @property
    def is_shown(self) -> bool:
        """Both its status and its claim have it."""
        return self.rank == STATUS and self.request is not None and self.destination in self.request.claim

    @cached_property
    def forwarded_ports(self) -> frozenset[Port]:
        return frozenset(forward.port for forward in self.forwards)

    @cached_property
    def ports_on_interface(self) -> frozenset[Port]:
        return frozenset(forward.port for forward in self.forwards if self.interface in forward.interfaces)

    @property
    def served_ports(self) -> frozenset[Port]:
        """What it has here, or last had. This is the evidence that a tenant cannot write."""
        return self.forwarded_ports or self.past_ports

    def precedence(self, port: Port) -> tuple[int, bool, bool, tuple[str, FrontendKey]]:
        if not self.request:
            return STATUS - 1, False, False, ("", self.key)
        has_it, had_it = port in self.forwarded_ports, port in self.served_ports
        # An outage or a closed pool empties a status. That must not hand a Service's port to its neighbour.
        return STATUS if self.rank == CLAIM and had_it else self.rank, not has_it, not had_it, self.request.seniority


class Allocations:
    """By Service, frontend and family. Indexed so that no question costs more when many share an address."""

    def __init__(
        self,
        space: AddressSpace,
        firewall: Firewall,
        memory: AddressMemory,
        lists: AddressLists,
        targets: Targets,
        requests: Iterable[Request],
    ) -> None:
        self.space, self.firewall, self.memory, self.lists, self.targets = space, firewall, memory, lists, targets
        self._of: dict[FrontendKey, dict[int, Allocation]] = defaultdict(dict)
        self._at: dict[Destination, dict[SharingKey | None, dict[FrontendKey, Allocation]]] = defaultdict(dict)
        self._on_port: dict[tuple[Destination, Port], list[Allocation]] = defaultdict(list)
        self._visited: dict[SharingKey | None, list[Destination]] = defaultdict(list)
        self._constraints: dict[SharingKey | None, Counter[InterfaceConstraint]] = defaultdict(Counter)
        self._used: Counter[str] = Counter()  # frontends, by pool
        self._in_namespace: dict[tuple[str, str], Counter[Destination]] = defaultdict(Counter)  # by pool and namespace
        self._asking: dict[Destination, set[str]] = defaultdict(set)
        # By the address that another load balancer has put in their status.
        self.shown_by_others: dict[Address, set[str]] = defaultdict(set)
        for request in requests:
            current = request.service.current
            for address in current.addresses if current.has_anothers_status else ():
                self.shown_by_others[address].add(current.key)
            for address in request.addresses.values():
                self._asking[address].add(current.key)
        self._stored: dict[FrontendKey, dict[Destination, list[PortForward]]] = defaultdict(dict)
        # By family: claims in a pool that is closed to their Service, which we do not remember serving there.
        # Tenants can write those, so they keep nobody off the address, and only keep their own Service in place.
        self.parked: dict[FrontendKey, dict[int, Allocation]] = defaultdict(dict)
        self.unwatched_holders: dict[
            Destination, str
        ] = {}  # for each frontend, one Service outside the watched namespaces
        for each in sorted(
            firewall.of(PortForward), key=lambda each: (each.disabled, each.altered, str(each.destination), each.uuid)
        ):
            if each.destination:
                self._stored[each.key].setdefault(each.destination, []).append(each)

    def forwarded_destinations(self, key: FrontendKey) -> list[Destination]:
        return list(self._stored[key])

    def offer(self, request: Request, destination: Destination, rank: int) -> Allocation:
        """An allocation that is not yet added."""
        return self._allocation(request.key, destination, rank, request.node_ports.keys(), request)

    def add_unwatched_holder(self, key: FrontendKey) -> None:
        for destination, forwards in self._stored[key].items():
            self.unwatched_holders.setdefault(destination, key.service)
            self.add(self._allocation(key, destination, STATUS, {each.port for each in forwards}, None))

    def hold_for_stopped_forward(self, key: FrontendKey) -> None:
        """Its Service has gone or asks for nothing. Newcomers keep off, and holders stay."""
        for destination, forwards in self._stored[key].items():
            held = self._allocation(key, destination, STATUS, {each.port for each in forwards if each.disabled}, None)
            if held.ports and not any(self.strangers(held)) and not any(self.contenders(held, p) for p in held.ports):
                self.add(held)

    def _allocation(
        self, key: FrontendKey, destination: Destination, rank: int, ports: Collection[Port], request: Request | None
    ) -> Allocation:
        forwards, pool = tuple(self._stored[key].get(destination, ())), self.space.pool_of(destination)
        # Only the overview shows some faults, and not every pass reads it. They change nothing for what is in place.
        is_in_place = pool and forwards and all(pool.interface in forward.interfaces for forward in forwards)
        is_frozen = not pool or not (
            self.space.is_usable(pool) or (is_in_place and self.space.has_interface(pool.interface))
        )
        interface = pool.interface if pool and not is_frozen else self._present_interface(destination, forwards)
        past_ports = self.memory.ports_served(key, destination)
        return Allocation(key, destination, pool, interface, rank, ports, forwards, past_ports, request, is_frozen)

    def _present_interface(self, destination: Destination, forwards: Sequence[PortForward]) -> str:
        """Where its forwards are. If those have several interfaces, the address itself says which is its own."""
        home = destination if isinstance(destination, InterfaceAddress) else self.firewall.find(VirtualIP, destination)
        interface = min((forward.interface for forward in forwards), default="")
        if home and (not forwards or any(home.interface in forward.interfaces for forward in forwards)):
            interface = home.interface
        return interface if self.space.has_interface(interface) else ""

    def add(self, allocation: Allocation) -> None:
        destination, sharing_key = allocation.destination, allocation.sharing_key
        if allocation.pool and not self._at[destination]:
            self._used[allocation.pool.name] += 1
        if sharing_key not in self._at[destination]:
            self._visited[sharing_key].append(destination)
        self._of[allocation.key][destination.version] = allocation
        self._at[destination].setdefault(sharing_key, {})[allocation.key] = allocation
        self._constraints[allocation.request.sharing_key if allocation.request else None][allocation.constraint] += 1
        self._count(allocation, +1)
        for contenders in self._contests(allocation):
            contenders.append(allocation)

    def remove(self, allocation: Allocation) -> None:
        destination, sharing_key = allocation.destination, allocation.sharing_key
        del self._of[allocation.key][destination.version]
        del self._at[destination][sharing_key][allocation.key]
        if not self._at[destination][sharing_key]:
            del self._at[destination][sharing_key]
        self._constraints[allocation.request.sharing_key if allocation.request else None][allocation.constraint] -= 1
        self._count(allocation, -1)
        if allocation.pool and not self._at[destination]:
            self._used[allocation.pool.name] -= 1
        for contenders in self._contests(allocation):
            contenders.remove(allocation)

    def _count(self, allocation: Allocation, step: int) -> None:
        if allocation.pool:
            held = self._in_namespace[allocation.pool.name, allocation.key.namespace]
            held[allocation.destination] += step
            if not held[allocation.destination]:
                del held[allocation.destination]

    def _contests(self, allocation: Allocation) -> list[list[Allocation]]:
        # On an address that gets no new port, it takes none from anyone.
        ports = [port for port in allocation.ports if not allocation.is_frozen or port in allocation.served_ports]
        return [self._wanting(allocation.destination, port) for port in ports]

    def _wanting(self, destination: Destination, port: Port) -> list[Allocation]:
        """An interface and its present address are two frontends with one set of ports."""
        return self._on_port[self.space.address_of(destination) or destination, port]

    def of(self, key: FrontendKey) -> dict[int, Allocation]:
        return self._of[key]

    def destinations_of(self, key: FrontendKey) -> list[Destination]:
        return [each.destination for each in self._of[key].values()]

    def is_taken(self, destination: Destination, port: Port | None) -> bool:
        """Whether anyone has that port there; with no port, whether anyone is there at all."""
        return bool(self._wanting(destination, port) if port else self._at.get(destination))

    def strangers(self, allocation: Allocation) -> Iterator[Allocation]:
        """Those at its frontend with which it may not start to share."""
        if not (allocation.pool and allocation.pool.shared):
            for sharing_key, group in self._at[allocation.destination].items():
                if not sharing_key or sharing_key != allocation.sharing_key:
                    yield from (other for other in group.values() if other.key != allocation.key)

    def contenders(self, allocation: Allocation, port: Port) -> list[Allocation]:
        return [other for other in self._wanting(allocation.destination, port) if other.key != allocation.key]

    def other_use(self, allocation: Allocation) -> str:
        """Who else has its address. One that holds it, or asks for it, may list it in its own externalIPs."""
        destination = allocation.destination
        if not self.space.other_use(destination):
            return ""
        holders = {key.service for group in self._at[destination].values() for key in group}
        asking, showing, request = (
            self._asking[destination],
            self.shown_by_others.get(destination, set()) if isinstance(destination, Address) else set(),
            allocation.request,
        )
        # One that is being taken over asks for its address too, but that does not open it to newcomers.
        is_there = allocation.served_ports or (request and destination in request.service.current.addresses)
        others = asking | showing if is_there else asking - showing
        return self.space.other_use(destination, sparing={allocation.key.service, *holders, *others})

    def visited_by_partners(self, sharing_key: SharingKey) -> Sequence[Destination]:
        """Where those with this key have been in this pass. The list only grows, so a search can be resumed."""
        return self._visited[sharing_key]

    def has_partner_at(self, request: Request, destination: Destination) -> bool:
        return (
            bool(request.sharing_key)
            and request.sharing_key_in(self.space.pool_of(destination)) in self._at[destination]
        )

    def constraints_of_partners(self, request: Request) -> Constraints:
        """Only those of its own namespace count, so that no other can draw it to an interface."""
        if not request.sharing_key:
            return frozenset()
        return frozenset(
            self._constraints[request.sharing_key] - Counter(each.constraint for each in self._of[request.key].values())
        )

    def of_namespace(self, pool: Pool, key: FrontendKey) -> Collection[Destination]:
        return self._in_namespace[pool.name, key.namespace].keys()

    def exceeds_quota(self, pool: Pool, key: FrontendKey, destinations: Collection[Destination]) -> bool:
        """Whether these, in place of what the key has of their families, add addresses past its namespace's share."""
        if pool.max_per_namespace is None:
            return False
        held, own = self._in_namespace[pool.name, key.namespace], self._of[key]
        new = [each for each in destinations if each not in held]
        freed = [own[each.version] for each in new if each.version in own and held[own[each.version].destination] == 1]
        return bool(new) and len(held) + len(new) - len(freed) > pool.max_per_namespace

    def is_at_quota(self, pool: Pool, key: FrontendKey) -> bool:
        return pool.max_per_namespace is not None and len(self.of_namespace(pool, key)) >= pool.max_per_namespace

    def used(self, pool: Pool) -> int:
        return self._used[pool.name]
