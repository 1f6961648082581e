"""Where a Service could go, and why not."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence

from .addresses import Address, AddressSet, InterfaceAddress, Place
from .ledger import NEW, Holding, Ledger
from .notices import Notice
from .pools import Pool
from .ports import Port
from .spelling import quoted
from .wishes import Wish


class Vacancies:
    """Searches resume where the last of their kind stopped, so that a thousand newcomers cost a thousand steps.

    They may therefore miss a place that is freed meanwhile. A new instance finds it.
    """

    def __init__(self, ledger: Ledger, withheld: Collection[Place]) -> None:
        self._ledger, self._withheld = ledger, withheld
        self._frontiers: dict[tuple[AddressSet, Port | None], Address] = {}
        self._last_partner: dict[object, tuple[int, Place]] = {}

    def candidates(self, wish: Wish, pools: Sequence[Pool], family: int) -> Iterator[Place]:
        """The places worth trying, best first."""
        yield from self._beside_partners(wish, family)
        yield from (InterfaceAddress(pool.interface, family) for pool in pools if pool.mode == "interface")
        for pool in _fitting(wish, pools):
            if pool.addresses.family(family):
                yield from self._in_pool(wish, pool, family)

    def _beside_partners(self, wish: Wish, family: int) -> Iterator[Place]:
        if not (places := self._ledger.partners_places(wish)):
            return
        search = (wish.sharing_key, wish.pool, family, frozenset(wish.node_ports))
        start, last = self._last_partner.get(search, (0, None))
        # The list has shifted if a partner has moved.
        for index in range(start if last in places[start : start + 1] else 0, len(places)):
            self._last_partner[search] = index, places[index]
            yield places[index]

    def _in_pool(self, wish: Wish, pool: Pool, family: int) -> Iterator[Address]:
        stock = self._ledger.terrain.available(pool, family, wish.node_ports)
        needs: Collection[Port | None] = wish.node_ports if pool.shared else [None]
        frontiers = [self._first_vacancy(stock, port) for port in needs]
        if all(frontiers):
            start = max(filter(None, frontiers), key=int)
            yield from (address for address in stock.ascending(start) if address not in self._withheld)

    def _first_vacancy(self, stock: AddressSet, port: Port | None) -> Address | None:
        for address in stock.ascending(self._frontiers.get((stock, port))):
            self._frontiers[stock, port] = address
            if address not in self._withheld and not self._ledger.is_taken(address, port):
                return address
        return None


def objection(ledger: Ledger, wish: Wish, offer: Holding) -> str:
    """Why a newcomer cannot have this place, and what to do about it."""
    pool, place, namespace = offer.pool, offer.place, wish.service.record.namespace
    if not pool:
        return "it is in no pool. Request another address, or add it to a pool"
    if wish.pool and pool.name != wish.pool:
        return f"it is not in pool {quoted(wish.pool)}. Request another address or pool"
    if not pool.admits(namespace):
        return f'its pool "{pool.name}" is closed to namespace {namespace}. Request another address'
    if unlisted := [port for port in offer.ports if not pool.allows(port)]:
        return f'pool "{pool.name}" does not list {unlisted[0]} in its ports. Use another port, or list that one'
    if holder := min((other.key for other in ledger.strangers(offer)), default=""):
        return f"{holder} holds it. Use another address, or free that one"
    for port in offer.ports:
        if holder := min((other.key for other in ledger.contenders(offer, port)), default=""):
            return f"{holder} has {port} on it. Use another port or address"
    if reservation := ledger.terrain.reservation(place, pool):
        return f"it is {reservation}. Use another address"
    for port in offer.ports:
        for rule in ledger.terrain.conflicts(place, pool.interface, port):
            return f"the firewall's rule {quoted(rule.description)} has {port} on it. Use another port or address"
    if not ledger.terrain.address_of(place):
        return f"{pool.interface} has no IPv{place.version} address. Check its link"
    return ""


def why_none(ledger: Ledger, wish: Wish, pools: Sequence[Pool], family: int) -> Notice:
    pools = [pool for pool in pools if pool.mode == "interface" or pool.addresses.family(family)]
    if not pools:
        which = f"Pool {quoted(wish.pool)} has no" if wish.pool else "No pool assigns this namespace an"
        return Notice("NoVIP", f"{which} IPv{family} address. Ask for a pool that has one, or add one.")
    if len(pools) == 1 and pools[0].addresses.family(family).size <= 1:
        pool = pools[0]
        place = next(pool.addresses.family(family).ascending(), InterfaceAddress(pool.interface, family))
        cause = objection(ledger, wish, ledger.offer(wish, place, NEW))
        message = f'The only IPv{family} address of pool "{pool.name}", {place}, cannot be used: {cause}.'
        return Notice("PoolFull" if pool.addresses else "NoVIP", message)
    if not (fitting := _fitting(wish, pools)):
        message = f"Not all its ports are listed in the ports of pool {_names(pools)}. Use other ports, or list them."
        return Notice("NoVIP", message)
    causes = (_why_unusable(ledger, wish, pool, family) for pool in fitting)
    cause = next(filter(None, causes), "Extend it, or free one.")
    return Notice("PoolFull", f"No IPv{family} address is free in pool {_names(fitting)}. {cause}")


def _why_unusable(ledger: Ledger, wish: Wish, pool: Pool, family: int) -> str:
    """Why the pool has nothing for this Service even if no other holds anything, if that is so."""
    terrain = ledger.terrain
    if terrain.available(pool, family, wish.node_ports):
        return ""
    if not (address := next(terrain.available(pool, family, ()).ascending(), None)):
        first = next(pool.addresses.family(family).ascending())
        fix = "set its mode to existing" if terrain.has_foreign_vip(first) else "free one"
        return f'All of "{pool.name}" is reserved: {first} is {terrain.reservation(first, pool)}. Extend it, or {fix}.'
    port, rule = next((p, rule) for p in wish.node_ports for rule in terrain.conflicts(address, pool.interface, p))
    return f"The firewall's rule {quoted(rule.description)} takes {port} there. Narrow that rule, or use another port."


def _fitting(wish: Wish, pools: Sequence[Pool]) -> list[Pool]:
    return [pool for pool in pools if all(map(pool.allows, wish.node_ports))]


def _names(pools: Sequence[Pool]) -> str:
    return ", ".join(f'"{pool.name}"' for pool in pools)
