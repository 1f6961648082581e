"""The frontends that a newcomer could have, best first.

Why no pool has an address for a Service. Each answer names the cause and the fix.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence
from typing import TypeVar

from ..model.addresses import AddressSet, Destination, InterfaceAddress, Port
from ..model.errors import listed, quoted
from ..model.frontend import FrontendKey
from ..model.notices import Notice
from ..model.records import Address
from ..settings.pools import Pool
from .admission import Standing, for_other_labels, over_quota, refusal
from .allocations import NEW, Allocations
from .pool_choice import Choice
from .requests import Request
from .space import AddressSpace

T = TypeVar("T")


class FreeList:
    """Searches resume where the last of their kind stopped, so that a thousand newcomers cost a thousand steps.

    They may therefore miss a frontend that is freed meanwhile. A new instance finds it.
    """

    def __init__(self, allocations: Allocations, withheld: Collection[Destination]) -> None:
        """`withheld` may grow while this is in use."""
        self._allocations, self._withheld = allocations, withheld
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
        allocations, ports = self._allocations, frozenset(request.node_ports)
        for key in filter(None, (request.sharing_key, request.sharing_key_across_namespaces)):
            visited = allocations.visited_by_partners(key)
            for destination in self._with_room(
                visited, ("partners", request.sharing_key, key, choice), family, ports, ports
            ):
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
                yield from self._in_pool(request, pool, family)
                needs = ports if pool.shared else [None]
                yield from self._with_room(self._waiting[pool.name], ("waiting", pool.name), family, ports, needs)

    def _may_join(self, request: Request, choice: Choice, destination: Destination) -> bool:
        """A partner of another namespace does not bring it into a pool that it would not get by itself."""
        pool = self._allocations.space.pool_of(destination)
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
        earliest = 0
        for need in needs if destinations else ():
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


def quota_reached(pool: Pool, request: Request, family: int) -> Notice:
    return Notice("QuotaReached", f"It gets no IPv{family} address: {over_quota(pool, request.key.namespace)}.")


def why_none(allocations: Allocations, request: Request, choice: Choice, family: int) -> Notice:
    pools = choice.pools
    for pool in choice.out_of_use:
        return Notice("PoolUnusable", allocations.space.why_out_of_use(pool))
    if not pools:
        passed_over = (why(allocations.space, request, choice, family) for why in (_why_unselected, _why_unasked))
        return Notice("NoVIP", " ".join(filter(None, passed_over)) or _why_no_pool(request, choice, family))
    for pool in pools:
        if allocations.is_at_quota(pool, request.key) and pool.allows_all(request.node_ports):
            return quota_reached(pool, request, family)
    if len(pools) == 1 and pools[0].addresses.family(family).size <= 1:
        pool = pools[0]
        destination = next(pool.addresses.family(family).ascending(), InterfaceAddress(pool.interface, family))
        offer = allocations.offer(request, destination, NEW)
        cause = refusal(allocations, offer, Standing.NEWCOMER) or "another Service asks for it"
        message = f'The only IPv{family} address of pool "{pool.name}", {destination}, cannot be used: {cause}.'
        return Notice("PoolFull" if pool.addresses else "NoVIP", message)
    if not (fitting := [pool for pool in pools if pool.allows_all(request.node_ports)]):
        message = f"Not all its ports are listed in the ports of pool {_names(pools)}. Use other ports, or list them."
        return Notice("NoVIP", message)
    causes = (_why_exhausted(allocations, request, pool, family) for pool in fitting)
    cause = next(filter(None, causes), "Extend it, or free one.")
    return Notice("PoolFull", f"No IPv{family} address is free in pool {_names(fitting)}. {cause}")


def _why_unselected(space: AddressSpace, request: Request, choice: Choice, family: int) -> str:
    for pool in () if request.pool else space.pools.values():
        is_open = pool.auto_assign and pool.has_family(family) and pool.admits(request.key.namespace)
        if is_open and choice.allows(pool) and not pool.selects(request.service.matching_pools):
            return f"No pool assigns it an IPv{family} address: {for_other_labels(pool)}."
    return ""


def _why_unasked(space: AddressSpace, request: Request, choice: Choice, family: int) -> str:
    """Not where its other family or a sharing partner has a place, which naming a pool would give up."""
    if request.pool or choice.constraints:
        return ""
    pools = [each for each in space.pools.values() if not space.assigns_unasked(each) and each.has_family(family)]
    pools = [each for each in pools if each.admits(request.key.namespace) and choice.allows(each)]
    pools = [each for each in pools if each.selects(request.service.matching_pools)]
    pools = [each for each in pools if each.allows_all(request.node_ports)] or pools
    fix = "only on request: add the annotation opnsense.org/pool"
    if len(pools) > 1:
        return f"Pools {_names(pools)} are given {fix} with one of those names."
    return f"Pool {_names(pools)} is given {fix}: {pools[0].name}." if pools else ""


def _why_no_pool(request: Request, choice: Choice, family: int) -> str:
    if on_wan := [each for each in choice.on_wan if each.has_family(family) and each.admits(request.key.namespace)]:
        return (
            f"It has no class, so it gets no IPv{family} address on a WAN unasked, and no other pool assigns it one. "
            f"Add a pool on a LAN, or ask for {_names(on_wan)} with the annotation opnsense.org/pool."
        )
    if not choice.constraints:
        which = f"Pool {quoted(request.pool)} has no" if request.pool else "No pool assigns this namespace an"
        return f"{which} IPv{family} address. Ask for a pool that has one, or add one."
    beside = "its other family or a Service with its sharing key"
    if not (interfaces := sorted({constraint.interface for constraint in choice.constraints} - {""})):
        return f"It gets no IPv{family} address until the request of {beside} can be met. Or request one by name."
    return (
        f"No pool on {listed(interfaces)}, where {beside} is, assigns this namespace an IPv{family} address. "
        "Add one there, or request an address elsewhere by name."
    )


def _why_exhausted(allocations: Allocations, request: Request, pool: Pool, family: int) -> str:
    """Why the pool has nothing for this Service even if no other holds anything, if that is so."""
    space = allocations.space
    if not pool.addresses or space.available(pool, family, request.node_ports):
        return ""
    if not (address := next(space.available(pool, family).ascending(), None)):
        if any(allocations.is_taken(shown, None) for shown in allocations.shown_by_others if shown in pool.addresses):
            return ""  # An address that is being taken over is ours from the next pass on.
        first = next(pool.addresses.family(family).ascending())
        fix = "set its mode to existing" if space.has_foreign_vip(first) and pool.mode == "alias" else "free one"
        return f'All of "{pool.name}" is reserved: {first} is {space.why_withheld(first, pool)}. Extend it, or {fix}.'
    port, rule = next((p, rule) for p in request.node_ports for rule in space.conflicts(address, pool.interface, p))
    return f"The firewall's rule {quoted(rule.description)} takes {port} there. Narrow that rule, or use another port."


def _names(pools: Sequence[Pool]) -> str:
    return listed([f'"{pool.name}"' for pool in pools])
