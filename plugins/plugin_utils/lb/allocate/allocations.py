"""Who holds which address, indexed so that no question costs more when many share an address."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property

from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import Destination, InterfaceAddress, Port, Ports
from ..model.cluster import Cluster
from ..model.frontend import FrontendKey
from ..model.records import Address, Record
from ..settings.pools import Pool
from ..settings.table import Settings
from .backends import AddressLists
from .memory import AddressMemory, Forwards
from .pool_choice import Constraints, InterfaceConstraint
from .requests import Request, SharingKey
from .space import AddressSpace

STATUS, CLAIM, FORWARD, NEW = range(4)
"""What an allocation rests on, strongest first."""

_BLOCK = 32  # ports


class Allocation(Record, eq=False):
    key: FrontendKey
    destination: Destination
    pool: Pool | None
    interface: str  # "" if it has none to be on
    rank: int
    ports: Collection[Port]
    forwards: tuple[PortForward, ...]  # its stored ones at this frontend
    past_ports: Ports  # what it was served here when it last had forwards
    request: Request | None  # None: the Service is outside the watched namespaces, or only a stopped forward is left
    is_stranded: bool  # no pool in use holds it, so it keeps what it has and can only narrow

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

    @property
    def is_only_a_stop(self) -> bool:
        return not self.request and all(forward.disabled for forward in self.forwards if forward.port in self.ports)

    @cached_property
    def forwarded_ports(self) -> Ports:
        return Ports(forward.port for forward in self.forwards)

    @cached_property
    def ports_on_interface(self) -> Ports:
        return Ports(
            forward.port for forward in self.forwards if forward.is_twin or self.interface in forward.interfaces
        )

    @property
    def served_ports(self) -> Ports:
        """What it has here, or last had. This is the evidence that a tenant cannot write."""
        return self.forwarded_ports or self.past_ports

    def precedence(self, port: Port) -> tuple[int, bool, bool, tuple[str, FrontendKey]]:
        if not self.request:
            return STATUS - 1, False, False, ("", self.key)
        has_it, had_it = port in self.forwarded_ports, port in self.served_ports or port in self.past_ports
        # An outage or a closed pool empties a status. That must not hand a Service's port to its neighbour.
        return STATUS if self.rank == CLAIM and had_it else self.rank, not has_it, not had_it, self.request.seniority


class Allocations:
    def __init__(
        self,
        settings: Settings,
        cluster: Cluster,
        firewall: Firewall,
        space: AddressSpace,
        lists: AddressLists,
        requests: Sequence[Request],
    ) -> None:
        self.space, self.firewall, self.lists = space, firewall, lists
        self.forwards = _forwards_by_frontend(firewall)
        self.memory = AddressMemory(settings, cluster, self.forwards, requests)
        self._of: dict[FrontendKey, dict[int, Allocation]] = defaultdict(dict)
        self._at: dict[Destination, dict[SharingKey | None, dict[FrontendKey, Allocation]]] = defaultdict(dict)
        self._on_port: dict[Destination, dict[Port, list[Allocation]]] = defaultdict(lambda: defaultdict(list))
        # Only where someone wants a range: all these ports, by each block that they touch.
        self._near: dict[Destination, dict[int, set[Port]]] = {}
        self._visited: dict[SharingKey, list[Destination]] = defaultdict(list)
        self._constraints: dict[SharingKey, Counter[InterfaceConstraint]] = defaultdict(Counter)
        self._in_namespace: dict[tuple[str, str], Counter[Destination]] = defaultdict(Counter)  # by pool and namespace
        self._asking: dict[Destination, set[str]] = defaultdict(set)
        # The Services that have an address in their status because another load balancer has put it there.
        self.shown_by_others: dict[Destination, set[str]] = defaultdict(set)
        for request in requests:
            current = request.service.current
            if current.has_anothers_status:
                for address in current.addresses:
                    self.shown_by_others[address].add(current.key)
            for address in request.addresses.values():
                self._asking[address].add(current.key)
        # By family: claims in a pool that is closed to their Service, which we do not remember serving there.
        # Tenants can write those, so they keep nobody off the address, and only keep their own Service in place.
        self.parked: dict[FrontendKey, dict[int, Allocation]] = defaultdict(dict)
        self.unwatched_holders: dict[Destination, str] = {}  # one Service outside the watched namespaces for each

    def forwarded_destinations(self, key: FrontendKey) -> Collection[Destination]:
        return self.forwards.get(key, {}).keys()

    def offer(self, request: Request, destination: Destination, rank: int) -> Allocation:
        """An allocation that is not yet added."""
        return self.offer_to(request.key, destination, rank, request.ports_in(self.space.pool_of(destination)), request)

    def offer_to(
        self, key: FrontendKey, destination: Destination, rank: int, ports: Collection[Port], request: Request | None
    ) -> Allocation:
        forwards, pool = tuple(self.forwards.get(key, {}).get(destination, ())), self.space.pool_of(destination)
        is_stranded = not self.space.is_in_a_usable_pool(destination)
        if pool and not is_stranded:
            interface = pool.interface
        else:
            interface = self._present_interface(destination, [forward for forward in forwards if not forward.is_twin])
        past_ports = self.memory.ports_served(key, destination)
        return Allocation(key, destination, pool, interface, rank, ports, forwards, past_ports, request, is_stranded)

    def _present_interface(self, destination: Destination, forwards: Sequence[PortForward]) -> str:
        """Where its forwards are. If those have several interfaces, the address itself says which is its own."""
        home = destination if isinstance(destination, InterfaceAddress) else self.firewall.find(VirtualIP, destination)
        interface = min((forward.interface for forward in forwards), default="")
        if home and (not forwards or any(home.interface in forward.interfaces for forward in forwards)):
            interface = home.interface
        elif not forwards and isinstance(destination, Address) and (loser := self.space.site.loser_of(destination)):
            interface = loser.identifier
        return interface if self.space.has_interface(interface) else ""

    def add(self, allocation: Allocation) -> None:
        groups, sharing_key = self._at[allocation.destination], allocation.sharing_key
        if sharing_key and sharing_key not in groups:
            self._visited[sharing_key].append(allocation.destination)
        request = allocation.request
        if request and request.service.shares_with and (across := request.sharing_key_across_namespaces):
            self._visited[across].append(allocation.destination)
        self._of[allocation.key][allocation.destination.version] = allocation
        groups.setdefault(sharing_key, {})[allocation.key] = allocation
        self._count(allocation, +1)
        for contenders in self._contests(allocation):
            contenders.append(allocation)

    def remove(self, allocation: Allocation) -> None:
        groups, sharing_key = self._at[allocation.destination], allocation.sharing_key
        del self._of[allocation.key][allocation.destination.version]
        del groups[sharing_key][allocation.key]
        if not groups[sharing_key]:
            del groups[sharing_key]
        self._count(allocation, -1)
        for contenders in self._contests(allocation):
            contenders.remove(allocation)

    def _count(self, allocation: Allocation, step: int) -> None:
        if allocation.request and (sharing_key := allocation.request.sharing_key):
            self._constraints[sharing_key][allocation.constraint] += step
        if allocation.pool and allocation.pool.max_per_namespace is not None:
            held = self._in_namespace[allocation.pool.name, allocation.key.namespace]
            held[allocation.destination] += step
            if not held[allocation.destination]:
                del held[allocation.destination]

    def _contests(self, allocation: Allocation) -> list[list[Allocation]]:
        # A stranded allocation gets no new port, so it takes none from anyone.
        ports = [port for port in allocation.ports if not allocation.is_stranded or port in allocation.served_ports]
        place = self._place(allocation.destination)
        if place in self._near or any(port.last for port in ports):
            self._index(place, ports)
        return [self._on_port[place][port] for port in ports]

    def _index(self, place: Destination, ports: Iterable[Port]) -> None:
        earlier = () if place in self._near else self._on_port[place]
        near = self._near.setdefault(place, defaultdict(set))
        for port in (*earlier, *ports):
            for block in port.blocks(_BLOCK):
                near[block].add(port)

    def _place(self, destination: Destination) -> Destination:
        """An interface and its present address are two frontends with one set of ports."""
        return self.space.address_of(destination) or destination

    def _wanting(self, destination: Destination, port: Port) -> list[tuple[Allocation, Port]]:
        """Who wants any of this there, and which part."""
        wanted = self._on_port[place := self._place(destination)]
        if place not in self._near:
            if not port.last:
                return [(allocation, port) for allocation in wanted.get(port, ())]
            self._index(place, ())
        near = {other for block in port.blocks(_BLOCK) for other in self._near[place].get(block, ())}
        shared = ((other, other.shared_with(port)) for other in near)
        return [(allocation, part) for other, part in shared if part for allocation in wanted.get(other, ())]

    def of(self, key: FrontendKey) -> dict[int, Allocation]:
        return self._of[key]

    def held_or_parked(self, key: FrontendKey) -> dict[int, Allocation]:
        return self.parked.get(key, {}) | self._of[key]

    def destinations_of(self, key: FrontendKey) -> list[Destination]:
        return [held.destination for held in self._of[key].values()]

    def holders_of(self, destination: Destination) -> list[Allocation]:
        return [held for group in self._at[destination].values() for held in group.values()]

    def is_taken(self, destination: Destination, port: Port | None) -> bool:
        """Whether anyone has that port there; with no port, whether anyone is there at all."""
        return bool(self._wanting(destination, port) if port else self._at.get(destination))

    def strangers(self, allocation: Allocation) -> Iterator[Allocation]:
        """Those at its frontend with which it may not start to share."""
        if not (allocation.pool and allocation.pool.shared):
            for sharing_key, group in self._at[allocation.destination].items():
                if not sharing_key or sharing_key != allocation.sharing_key:
                    others = (other for other in group.values() if other.key != allocation.key)
                    yield from (other for other in others if not _name_each_other(allocation.request, other.request))

    def contenders(self, allocation: Allocation, port: Port) -> list[tuple[Allocation, Port]]:
        return [
            (other, part) for other, part in self._wanting(allocation.destination, port) if other.key != allocation.key
        ]

    def other_use(self, allocation: Allocation) -> str:
        """Who else has its address. One that holds it, or asks for it, may list it in its own externalIPs."""
        destination = allocation.destination
        if not self.space.other_use(destination):
            return ""
        holders = {key.service for group in self._at[destination].values() for key in group}
        asking, showing = self._asking[destination], self.shown_by_others.get(destination, set())
        request = allocation.request
        # One that is being taken over asks for its address too, but that does not open it to newcomers.
        is_there = allocation.served_ports or (request and destination in request.service.current.addresses)
        others = asking | showing if is_there else asking - showing
        return self.space.other_use(destination, sparing={allocation.key.service, *holders, *others})

    def visited_by_partners(self, sharing_key: SharingKey) -> Sequence[Destination]:
        """Where those with this key have been in this pass. The list only grows, so a search can be resumed."""
        return self._visited[sharing_key]

    def has_partner_at(self, request: Request, destination: Destination) -> bool:
        sharing_key = request.sharing_key_in(self.space.pool_of(destination))
        return bool(sharing_key) and sharing_key in self._at[destination]

    def is_invited_to(self, request: Request, destination: Destination) -> bool:
        holders = self.holders_of(destination)
        return bool(request.service.shares_with) and any(_name_each_other(request, held.request) for held in holders)

    def constraints_of_partners(self, request: Request) -> Constraints:
        """Only those of its own namespace count, so that no other can draw it to an interface."""
        if not request.sharing_key:
            return frozenset()
        own = Counter(held.constraint for held in self._of[request.key].values())
        return frozenset(self._constraints[request.sharing_key] - own)

    def of_namespace(self, pool: Pool, key: FrontendKey) -> Collection[Destination]:
        """Counted only for a pool that has a quota."""
        return self._in_namespace[pool.name, key.namespace].keys()

    def exceeds_quota(self, pool: Pool, key: FrontendKey, destinations: Collection[Destination]) -> bool:
        """Whether these, in place of what the key has of their families, add addresses past its namespace's share."""
        if pool.max_per_namespace is None:
            return False
        held, own = self._in_namespace[pool.name, key.namespace], self._of[key]
        new = [destination.version for destination in destinations if destination not in held]
        freed = [family for family in new if family in own and held[own[family].destination] == 1]
        return bool(new) and len(held) + len(new) - len(freed) > pool.max_per_namespace

    def is_at_quota(self, pool: Pool, key: FrontendKey) -> bool:
        return pool.max_per_namespace is not None and len(self.of_namespace(pool, key)) >= pool.max_per_namespace

    def used(self) -> Counter[str]:
        """How many addresses are held, by pool."""
        pools = (self.space.pool_of(destination) for destination, groups in self._at.items() if groups)
        return Counter(pool.name for pool in pools if pool)


def _name_each_other(one: Request | None, other: Request | None) -> bool:
    """Whether they have one sharing key, and each lets it count in the other's namespace."""
    if not (one and other and one.sharing_key):
        return False
    return one.sharing_key_across_namespaces == other.sharing_key_across_namespaces and all(
        "*" in host.service.shares_with or guest.key.namespace in host.service.shares_with
        for host, guest in ((one, other), (other, one))
    )


def _forwards_by_frontend(firewall: Firewall) -> Forwards:
    by_frontend: dict[FrontendKey, list[PortForward]] = defaultdict(list)
    for forward in firewall.of(PortForward):
        by_frontend[forward.key].append(forward)
    by_destination: Forwards = defaultdict(dict)
    for key, forwards in by_frontend.items():
        if len(forwards) > 1:  # Printing an address is slow.
            forwards.sort(
                key=lambda forward: (forward.disabled, forward.altered, str(forward.destination), forward.uuid)
            )
        for forward in forwards:
            if forward.destination:
                by_destination[key].setdefault(forward.destination, []).append(forward)
    return dict(by_destination)
