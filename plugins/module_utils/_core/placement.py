"""The second half of allocation: newcomers get a place, and holders move if they ask to and can."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .addresses import Address, AddressSet, InterfaceAddress, Place
from .ledger import NEW, Holding, Ledger
from .notices import Notice
from .pools import Pool
from .spelling import quoted
from .wishes import Wish


def pool_asked_for(wish: Wish, held: Holding) -> str:
    """The pool request that this holding answers, as the claim records it."""
    if not wish.pool or (held.pool and held.pool.name == wish.pool):
        return wish.pool
    return wish.claim.get(held.place, "")


class Placement:
    def __init__(self, ledger: Ledger, renumber: bool) -> None:
        self._ledger = ledger
        self._terrain = ledger.terrain
        self._renumber = renumber
        self._spoken_for: set[Place] = set()
        self._available: dict[object, AddressSet] = {}
        self._cursors: dict[object, Address | None] = {}

    def settle(self, wishes: Sequence[Wish]) -> dict[str, list[Notice]]:
        """Place all that can be placed, and say for the others why not."""
        waiting = [wish for wish in wishes if self._open_families(wish)]
        waiting.sort(key=lambda wish: (not self._remembered(wish), not wish.addresses))
        self._spoken_for = {place for wish in waiting for place in (*self._remembered(wish), *wish.addresses.values())}
        notices: dict[str, list[Notice]] = {}
        # A move frees a place that someone else may want, so go round until nothing changes. Only then hand out
        # what was spoken for in vain.
        while True:
            placed = [wish for wish in waiting if self._place(wish, notices)]
            waiting = [wish for wish in waiting if self._open_families(wish)]
            if not placed:
                if not self._spoken_for or not waiting:
                    return notices
                self._spoken_for = set()
                self._cursors.clear()

    def _open_families(self, wish: Wish) -> list[int]:
        held = self._ledger.of(wish.key)
        return [family for family in wish.routes if family not in held or self._wants_to_move(wish, held[family])]

    def _wants_to_move(self, wish: Wish, held: Holding) -> bool:
        if wish.bad_request or (wish.pool and wish.pool not in self._terrain.pools):
            return True  # It cannot, and is told why.
        if asked := wish.addresses.get(held.place.version):
            return held.place != asked and held.place != self._terrain.place_of(asked)
        if not held.pool and self._renumber:
            return True
        return pool_asked_for(wish, held) != wish.pool and bool(held.pool or wish.claim)

    def _remembered(self, wish: Wish) -> list[Place]:
        """Where a pass that was cut short had already sent it."""
        held = {holding.place for holding in self._ledger.of(wish.key).values()}
        return [place for place in (*wish.claim, *self._ledger.ruled_places(wish.key)) if place not in held]

    def _place(self, wish: Wish, notices: dict[str, list[Notice]]) -> bool:
        held = self._ledger.of(wish.key)
        results = {family: self._find(wish, family) for family in self._open_families(wish)}
        offers = [result for result in results.values() if isinstance(result, Holding)]
        refusals = {family: result for family, result in results.items() if isinstance(result, Notice)}
        if refusals and not held and wish.service.needs_all_families:
            offers = []
        notices[wish.key] = [
            Notice(notice.reason, f"{notice.message} It stays on {held[family].place}.") if family in held else notice
            for family, notice in refusals.items()
            if family in held or not (held or offers) or self._expects(wish, family)
        ]
        for offer in offers:
            if former := held.get(offer.place.version):
                self._ledger.remove(former)
                if former.pool:
                    self._cursors.clear()
            self._ledger.add(offer)
        return bool(offers)

    def _expects(self, wish: Wish, family: int) -> bool:
        """PreferDualStack is content with one family where no pool has the other."""
        pools = self._pools(wish)
        on_offer = any(pool.addresses.family(family) for pool in pools)
        return on_offer or family in wish.addresses or wish.service.needs_all_families

    def _find(self, wish: Wish, family: int) -> Holding | Notice:
        if wish.bad_request:
            return Notice("NoVIP", wish.bad_request)
        namespace = wish.service.record.namespace
        if wish.pool and not any(pool.admits(namespace) for pool in self._pools(wish)):
            known = ", ".join(name for name, pool in self._terrain.pools.items() if pool.admits(namespace)) or "none"
            state = f"is closed to namespace {namespace}" if self._pools(wish) else "does not exist"
            return Notice("NoVIP", f"Pool {quoted(wish.pool)} {state}. Ask for one that is open to it: {known}.")
        if asked := wish.addresses.get(family):
            offer = self._ledger.offer(wish, self._terrain.place_of(asked), NEW)
            objection = self._objection(wish, offer)
            return Notice("NoVIP", f"{asked} cannot be used: {objection}. Request another.") if objection else offer
        return next(self._offers(wish, family), None) or self._why_none(wish, family)

    def _pools(self, wish: Wish) -> list[Pool]:
        pools, namespace = self._terrain.pools.values(), wish.service.record.namespace
        if wish.pool:
            return [pool for pool in pools if pool.name == wish.pool]
        return [pool for pool in pools if pool.auto_assign and pool.admits(namespace)]

    def _offers(self, wish: Wish, family: int) -> Iterator[Holding]:
        partners = sorted({partner.place for partner in self._ledger.partners(wish)}, key=str)
        interfaces = [InterfaceAddress(p.interface, family) for p in self._pools(wish) if p.mode == "interface"]
        for place in (*self._remembered(wish), *partners, *interfaces):
            if place.version == family and not self._objection(wish, offer := self._ledger.offer(wish, place, NEW)):
                yield offer
        for pool in self._pools(wish):
            if pool.addresses.family(family) and all(map(pool.allows, wish.node_ports)):
                yield from self._first_free(wish, pool, family)

    def _first_free(self, wish: Wish, pool: Pool, family: int) -> Iterator[Holding]:
        """Searches that must end alike share a cursor, so that a thousand newcomers cost a thousand steps."""
        rivals = frozenset(rule for port in wish.node_ports for rule in self._terrain.rules_on(port))
        stock = (pool.name, family, rivals)
        if stock not in self._available:
            self._available[stock] = self._terrain.available(pool, family, rivals)
        search = (stock, frozenset(wish.node_ports) if pool.shared else None)
        for address in self._available[stock].ascending(self._cursors.get(search)):
            self._cursors[search] = address
            offer = self._ledger.offer(wish, address, NEW)
            if address not in self._spoken_for and not self._objection(wish, offer):
                yield offer

    def _objection(self, wish: Wish, offer: Holding) -> str:
        pool, place = offer.pool, offer.place
        if not pool:
            return "it is in no pool"
        if wish.pool and pool.name != wish.pool:
            return f"it is not in pool {quoted(wish.pool)}"
        if not pool.admits(wish.service.record.namespace):
            return f'its pool "{pool.name}" is closed to namespace {wish.service.record.namespace}'
        if unlisted := [port for port in offer.ports if not pool.allows(port)]:
            return f'pool "{pool.name}" does not list {unlisted[0]} in its ports'
        for other in self._ledger.beside(offer):
            if not offer.may_share_with(other):
                return f"{other.key} holds it"
            if common := [port for port in offer.ports if port in other.ports]:
                return f"{other.key} has {common[0]} on it"
        if reservation := self._terrain.reservation(place, pool):
            return f"it is {reservation}"
        for port in offer.ports:
            for rule in self._terrain.conflicts(place, pool.interface, port):
                return f"the firewall's rule {quoted(rule.description)} has {port} on it"
        return "" if self._terrain.address_of(place) else f"{pool.interface} has no IPv{place.version} address"

    def _why_none(self, wish: Wish, family: int) -> Notice:
        pools = [pool for pool in self._pools(wish) if pool.mode == "interface" or pool.addresses.family(family)]
        if not pools:
            which = f"Pool {quoted(wish.pool)} has no" if wish.pool else "No pool assigns this namespace an"
            return Notice("NoVIP", f"{which} IPv{family} address. Ask for a pool that has one, or add one.")
        if len(pools) == 1 and pools[0].addresses.family(family).size <= 1:
            pool = pools[0]
            place = next(pool.addresses.family(family).ascending(), InterfaceAddress(pool.interface, family))
            return Notice(
                "PoolFull" if pool.addresses else "NoVIP",
                f'The only IPv{family} address of pool "{pool.name}", {place}, cannot be used: '
                f"{self._objection(wish, self._ledger.offer(wish, place, NEW))}. Use other ports, or extend the pool.",
            )
        names = ", ".join(f'"{pool.name}"' for pool in pools)
        if not any(all(map(pool.allows, wish.node_ports)) for pool in pools):
            return Notice("NoVIP", f"Not all its ports are listed in the ports of pool {names}. Use other ports.")
        rivals = [rule for port in wish.node_ports for rule in self._terrain.rules_on(port) if rule.anywhere]
        cause = f" The firewall's rule {quoted(rivals[0].description)} takes a port on every address." if rivals else ""
        return Notice("PoolFull", f"No IPv{family} address is free in pool {names}.{cause} Extend it, or free one.")
