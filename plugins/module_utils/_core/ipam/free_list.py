"""Where a Service could go, and why not."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from ..messages import quoted
from ..model.addresses import Address, AddressSet, Frontend, InterfaceAddress
from ..model.events import Event
from ..model.pool import Pool
from ..model.ports import Port
from .allocations import NEW, Allocation, Allocations
from .requests import Request


class FreeList:
    """Searches resume where the last of their kind stopped, so that a thousand newcomers cost a thousand steps.

    They may therefore miss a frontend that is freed meanwhile. A new instance finds it.
    """

    def __init__(self, allocations: Allocations, withheld: Collection[Frontend]) -> None:
        self._allocations, self._withheld = allocations, withheld
        self._frontiers: dict[tuple[AddressSet, Port | None], Address] = {}
        self._last_partner: dict[object, tuple[int, Frontend]] = {}

    def candidates(self, request: Request, pools: Sequence[Pool], family: int) -> Iterator[Frontend]:
        """The frontends worth trying, best first."""
        yield from self._beside_partners(request, family)
        yield from (InterfaceAddress(pool.interface, family) for pool in pools if pool.mode == "interface")
        for pool in _fitting(request, pools):
            if pool.addresses.family(family):
                yield from self._in_pool(request, pool, family)

    def _beside_partners(self, request: Request, family: int) -> Iterator[Frontend]:
        if not (frontends := self._allocations.partners_frontends(request)):
            return
        search = (request.sharing_key, request.pool, family, frozenset(request.node_ports))
        start, last = self._last_partner.get(search, (0, None))
        # The list has shifted if a partner has moved.
        for index in range(start if last in frontends[start : start + 1] else 0, len(frontends)):
            self._last_partner[search] = index, frontends[index]
            yield frontends[index]

    def _in_pool(self, request: Request, pool: Pool, family: int) -> Iterator[Address]:
        stock = self._allocations.space.available(pool, family, request.node_ports)
        needs: Collection[Port | None] = request.node_ports if pool.shared else [None]
        frontiers = [self._first_vacancy(stock, port) for port in needs]
        if all(frontiers):
            start = max(filter(None, frontiers), key=int)
            yield from (address for address in stock.ascending(start) if address not in self._withheld)

    def _first_vacancy(self, stock: AddressSet, port: Port | None) -> Address | None:
        for address in stock.ascending(self._frontiers.get((stock, port))):
            self._frontiers[stock, port] = address
            if address not in self._withheld and not self._allocations.is_taken(address, port):
                return address
        return None


def objection(allocations: Allocations, request: Request, offer: Allocation) -> str:
    """Why a newcomer cannot have this frontend, and what to do about it."""
    pool, frontend, namespace = offer.pool, offer.frontend, request.service.current.namespace
    if not pool:
        return "it is in no pool. Request another address, or add it to a pool"
    if request.pool and pool.name != request.pool:
        return f"it is not in pool {quoted(request.pool)}. Request another address or pool"
    if not pool.admits(namespace):
        return f'its pool "{pool.name}" is closed to namespace {namespace}. Request another address'
    if unlisted := [port for port in offer.ports if not pool.allows(port)]:
        return f'pool "{pool.name}" does not list {unlisted[0]} in its ports. Use another port, or list that one'
    if holder := min((other.key.service for other in allocations.strangers(offer)), default=""):
        return f"{holder} holds it. Use another address, or free that one"
    for port in offer.ports:
        if holder := min((other.key.service for other in allocations.contenders(offer, port)), default=""):
            return f"{holder} has {port} on it. Use another port or address"
    if reservation := allocations.space.reservation(frontend, pool):
        return f"it is {reservation}. Use another address"
    for port in offer.ports:
        for rule in allocations.space.conflicts(frontend, pool.interface, port):
            return f"the firewall's rule {quoted(rule.description)} has {port} on it. Use another port or address"
    if not allocations.space.address_of(frontend):
        return f"{pool.interface} has no IPv{frontend.version} address. Check its link"
    return ""


def why_none(allocations: Allocations, request: Request, pools: Sequence[Pool], family: int) -> Event:
    pools = [pool for pool in pools if pool.mode == "interface" or pool.addresses.family(family)]
    if not pools:
        which = f"Pool {quoted(request.pool)} has no" if request.pool else "No pool assigns this namespace an"
        return Event("NoVIP", f"{which} IPv{family} address. Ask for a pool that has one, or add one.")
    if len(pools) == 1 and pools[0].addresses.family(family).size <= 1:
        pool = pools[0]
        frontend = next(pool.addresses.family(family).ascending(), InterfaceAddress(pool.interface, family))
        cause = objection(allocations, request, allocations.offer(request, frontend, NEW))
        message = f'The only IPv{family} address of pool "{pool.name}", {frontend}, cannot be used: {cause}.'
        return Event("PoolFull" if pool.addresses else "NoVIP", message)
    if not (fitting := _fitting(request, pools)):
        message = f"Not all its ports are listed in the ports of pool {_names(pools)}. Use other ports, or list them."
        return Event("NoVIP", message)
    causes = (_why_unusable(allocations, request, pool, family) for pool in fitting)
    cause = next(filter(None, causes), "Extend it, or free one.")
    return Event("PoolFull", f"No IPv{family} address is free in pool {_names(fitting)}. {cause}")


def _why_unusable(allocations: Allocations, request: Request, pool: Pool, family: int) -> str:
    """Why the pool has nothing for this Service even if no other holds anything, if that is so."""
    space = allocations.space
    if space.available(pool, family, request.node_ports):
        return ""
    if not (address := next(space.available(pool, family, ()).ascending(), None)):
        first = next(pool.addresses.family(family).ascending())
        fix = "set its mode to existing" if space.has_foreign_vip(first) else "free one"
        return f'All of "{pool.name}" is reserved: {first} is {space.reservation(first, pool)}. Extend it, or {fix}.'
    port, rule = next((p, rule) for p in request.node_ports for rule in space.conflicts(address, pool.interface, p))
    return f"The firewall's rule {quoted(rule.description)} takes {port} there. Narrow that rule, or use another port."


def _fitting(request: Request, pools: Sequence[Pool]) -> list[Pool]:
    return [pool for pool in pools if all(map(pool.allows, request.node_ports))]


def _names(pools: Sequence[Pool]) -> str:
    return ", ".join(f'"{pool.name}"' for pool in pools)
