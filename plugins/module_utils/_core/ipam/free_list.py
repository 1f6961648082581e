"""The frontends that a newcomer could have, best first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from ..model.addresses import Address, AddressSet, Frontend, InterfaceAddress
from ..model.exposure import FrontendKey
from ..model.pool import Pool
from ..model.ports import Port
from .allocations import Allocations
from .pool_choice import Choice
from .requests import Request

T = TypeVar("T")


class FreeList:
    """Searches resume where the last of their kind stopped, so that a thousand newcomers cost a thousand steps.

    They may therefore miss a frontend that is freed meanwhile. A new instance finds it.
    """

    def __init__(self, allocations: Allocations, withheld: Collection[Frontend]) -> None:
        """`withheld` may grow while this is in use."""
        self._allocations, self._withheld = allocations, withheld
        self._frontiers: dict[tuple[int, Port | None], Address] = {}
        self._positions: dict[Hashable, int] = {}
        # By pool: the addresses that wait for a Service, the longest waiting first. They are a pool's last resort.
        self._waiting: dict[str, list[Frontend]] = defaultdict(list)
        self._remembered: dict[Frontend, FrontendKey] = {}
        for key, frontend in allocations.memory.oldest_first():
            if frontend.version not in allocations.of(key) and frontend not in withheld:
                self._remembered.pop(frontend, None)  # The newest counts.
                self._remembered[frontend] = key
        for frontend, key in self._remembered.items():
            is_kept = allocations.space.reserved_for_others(frontend) or allocations.memory.is_beyond_sight(key)
            if (pool := allocations.space.pool_of(frontend)) and not is_kept:
                self._waiting[pool.name].append(frontend)
        self._within_quota: dict[tuple[str, str], list[Frontend]] = {}

    def candidates(self, request: Request, choice: Choice, family: int) -> Iterator[Frontend]:
        allocations, ports = self._allocations, frozenset(request.node_ports)
        for key in filter(None, (request.sharing_key, request.sharing_key_across_namespaces)):
            visited = allocations.visited_by_partners(key)
            for frontend in self._with_room(
                visited, ("partners", request.sharing_key, key, choice), family, ports, ports
            ):
                if self._may_join(request, choice, frontend):
                    yield frontend
        for pool in self._resumed(choice.pools, (choice, family, ports), self._first_not_full(choice, family)):
            if pool.mode == "interface":
                yield InterfaceAddress(pool.interface, family)
            elif allocations.is_at_quota(pool, request.key):
                if (tenancy := (pool.name, request.key.namespace)) not in self._within_quota:
                    held = allocations.of_namespace(pool, request.key) if pool.shared else ()
                    self._within_quota[tenancy] = sorted(held, key=str)
                yield from self._with_room(self._within_quota[tenancy], ("quota", tenancy), family, ports, ports)
            elif pool.has_family(family) and pool.allows_all(ports):
                yield from self._in_pool(request, pool, family)
                needs = ports if pool.shared else [None]
                yield from self._with_room(self._waiting[pool.name], ("waiting", pool.name), family, ports, needs)

    def _may_join(self, request: Request, choice: Choice, frontend: Frontend) -> bool:
        """A partner of another namespace does not bring it into a pool that it would not get by itself."""
        pool = self._allocations.space.pool_of(frontend)
        is_out_of_reach = pool and pool.share_across_namespaces and pool not in choice.pools
        return self._allocations.has_partner_at(request, frontend) and not is_out_of_reach

    def _with_room(
        self,
        frontends: Sequence[Frontend],
        search: Hashable,
        family: int,
        ports: Hashable,
        needs: Iterable[Port | None],
    ) -> Iterator[Frontend]:
        """Pass over those at the start where one of the ports is taken; for a need of None, where anyone is."""
        earliest = 0
        for need in needs if frontends else ():
            for frontend in self._resumed(frontends, (search, family, need)):
                if frontend.version == family and not self._allocations.is_taken(frontend, need):
                    break
            earliest = max(earliest, self._positions[search, family, need])
        return self._resumed(frontends, (search, family, ports), earliest)

    def _resumed(self, sequence: Sequence[T], search: Hashable, earliest: int = 0) -> Iterator[T]:
        """Start at the entry that the last such search ended on."""
        for position in range(max(earliest, self._positions.get(search, 0)), len(sequence)):
            self._positions[search] = position
            yield sequence[position]

    def _first_not_full(self, choice: Choice, family: int) -> int:
        for pool in self._resumed(choice.pools, (choice, family)):
            may_share = pool.shared or self._waiting[pool.name]
            if pool.has_family(family) and (may_share or self._first_vacancy(self._available(pool, family), None)):
                break
        return self._positions.get((choice, family), 0)

    def _in_pool(self, request: Request, pool: Pool, family: int) -> Iterator[Address]:
        needs: Collection[Port | None] = request.node_ports if pool.shared else [None]
        frontiers = [self._first_vacancy(self._available(pool, family), port) for port in needs]
        if all(frontiers):
            stock, start = self._available(pool, family, request.node_ports), max(filter(None, frontiers), key=int)
            frontiers = [self._first_vacancy(stock, port, start if len(needs) == 1 else None) for port in needs]
        if all(frontiers):
            start = max(filter(None, frontiers), key=int)
            yield from (address for address in stock.ascending(start) if self._is_on_offer(address))

    def _is_on_offer(self, address: Address) -> bool:
        return address not in self._withheld and address not in self._remembered

    def _available(self, pool: Pool, family: int, ports: Collection[Port] = ()) -> AddressSet:
        return self._allocations.space.available(pool, family, ports)

    def _first_vacancy(self, stock: AddressSet, port: Port | None, earliest: Address | None = None) -> Address | None:
        start = max(filter(None, (earliest, self._frontiers.get((id(stock), port)))), key=int, default=None)
        for address in stock.ascending(start):
            self._frontiers[id(stock), port] = address
            if self._is_on_offer(address) and not self._allocations.is_taken(address, port):
                return address
        return None
