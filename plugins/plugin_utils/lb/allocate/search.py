"""The addresses that a newcomer could have, best first."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from ..model.addresses import AddressSet, Destination, InterfaceAddress, Port
from ..model.frontend import FrontendKey
from ..model.records import Address
from ..settings.pools import Pool
from .allocations import Allocations
from .pool_choice import Choice
from .requests import Request

T = TypeVar("T")


class FreeList:
    """Searches resume where the last of their kind stopped, so that a thousand newcomers cost a thousand steps.

    They may therefore miss a frontend that is freed meanwhile. A new instance finds it.
    """

    def __init__(self, allocations: Allocations, withheld: Collection[Destination]) -> None:
        """`withheld` may grow while this is in use."""
        self._allocations, self._space, self._withheld = allocations, allocations.space, withheld
        self._frontiers: dict[tuple[int, Port | None], Address] = {}
        self._positions: dict[Hashable, int] = {}
        # By pool: the addresses that wait for a Service, the longest waiting first. They are a pool's last resort.
        self._waiting: dict[str, list[Destination]] = defaultdict(list)
        self._remembered: dict[Destination, FrontendKey] = {}
        for key, destination in allocations.memory.oldest_first():
            if destination.version not in allocations.of(key) and destination not in withheld:
                self._remembered.pop(destination, None)  # The newest counts.
                self._remembered[destination] = key
        for destination, key in self._remembered.items():
            is_kept = allocations.space.reserved_for_others(destination) or allocations.memory.is_beyond_sight(key)
            if (pool := allocations.space.pool_of(destination)) and not is_kept:
                self._waiting[pool.name].append(destination)
        self._within_quota: dict[tuple[str, str], list[Destination]] = {}

    def candidates(self, request: Request, choice: Choice, family: int) -> Iterator[Destination]:
        allocations, ports = self._allocations, frozenset(request.service_ports)
        for key in filter(None, (request.sharing_key, request.sharing_key_across_namespaces)):
            visited = allocations.visited_by_partners(key)
            search = ("partners", request.sharing_key, request.service.shares_with, key, choice)
            for destination in self._with_room(visited, search, family, ports, ports):
                if self._may_join(request, choice, destination):
                    yield destination
        for pool in self._resumed(choice.pools, (choice, family, ports), self._first_not_full(choice, family)):
            if pool.mode == "interface":
                yield InterfaceAddress(pool.interface, family)
            elif allocations.is_at_quota(pool, request.key):
                if (tenancy := (pool.name, request.key.namespace)) not in self._within_quota:
                    held = allocations.of_namespace(pool, request.key) if pool.shared else ()
                    self._within_quota[tenancy] = sorted(held, key=str)
                yield from self._with_room(self._within_quota[tenancy], ("quota", tenancy), family, ports, ports)
            elif pool.has_family(family) and pool.allows_all(ports):
                needs = ports if pool.shared else [None]
                if pool.mode == "existing":
                    answered = self._with_room(
                        self._space.answered(pool.name), ("answered", pool.name), family, ports, needs
                    )
                    yield from filter(self._is_on_offer, answered)
                yield from self._in_pool(request, pool, family)
                yield from self._with_room(self._waiting[pool.name], ("waiting", pool.name), family, ports, needs)

    def _may_join(self, request: Request, choice: Choice, destination: Destination) -> bool:
        """A partner of another namespace does not bring it into a pool that it would not get by itself."""
        pool = self._space.pool_of(destination)
        if pool in choice.pools and self._allocations.is_invited_to(request, destination):
            return True
        is_out_of_reach = pool and pool.share_across_namespaces and pool not in choice.pools
        return self._allocations.has_partner_at(request, destination) and not is_out_of_reach

    def _with_room(
        self,
        destinations: Sequence[Destination],
        search: Hashable,
        family: int,
        ports: Hashable,
        needs: Iterable[Port | None],
    ) -> Iterator[Destination]:
        """Pass over those at the start where one of the ports is taken; for a need of None, where anyone is."""
        if not destinations:
            return iter(())
        earliest = 0
        for need in needs:
            for destination in self._resumed(destinations, (search, family, need)):
                if destination.version == family and not self._allocations.is_taken(destination, need):
                    break
            earliest = max(earliest, self._positions[search, family, need])
        return self._resumed(destinations, (search, family, ports), earliest)

    def _resumed(self, sequence: Sequence[T], search: Hashable, earliest: int = 0) -> Iterator[T]:
        """Start at the entry that the last such search ended on."""
        for position in range(max(earliest, self._positions.get(search, 0)), len(sequence)):
            self._positions[search] = position
            yield sequence[position]

    def _first_not_full(self, choice: Choice, family: int) -> int:
        for pool in self._resumed(choice.pools, (choice, family)):
            may_share = pool.shared or self._waiting[pool.name]
            if pool.has_family(family) and (
                may_share or self._first_vacancy(self._space.available(pool, family), None)
            ):
                break
        return self._positions.get((choice, family), 0)

    def _in_pool(self, request: Request, pool: Pool, family: int) -> Iterator[Address]:
        needs: Collection[Port | None] = request.service_ports if pool.shared else [None]
        whole, stock = self._space.available(pool, family), self._space.available(pool, family, request.service_ports)
        start = self._vacancy_for_all(whole, needs)
        if start and stock is not whole:  # Foreign rules have its ports on some addresses.
            start = self._vacancy_for_all(stock, needs, start if len(needs) == 1 else None)
        if start:
            yield from filter(self._is_on_offer, stock.ascending(start))

    def _vacancy_for_all(
        self, stock: AddressSet, needs: Iterable[Port | None], earliest: Address | None = None
    ) -> Address | None:
        """No address before this one has room for all the ports."""
        vacancies = [self._first_vacancy(stock, port, earliest) for port in needs]
        return max(filter(None, vacancies), key=int) if all(vacancies) else None

    def _is_on_offer(self, address: Destination) -> bool:
        return address not in self._withheld and address not in self._remembered

    def _first_vacancy(self, stock: AddressSet, port: Port | None, earliest: Address | None = None) -> Address | None:
        start = max(filter(None, (earliest, self._frontiers.get((id(stock), port)))), key=int, default=None)
        for address in stock.ascending(start):
            self._frontiers[id(stock), port] = address
            if self._is_on_offer(address) and not self._allocations.is_taken(address, port):
                return address
        return None
