"""The second half of allocation: newcomers get a place, and holders move if they ask to and can."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import chain

from .addresses import Place
from .ledger import NEW, Holding, Ledger
from .notices import Notice
from .pools import Pool
from .spelling import quoted
from .vacancies import Vacancies, objection, why_none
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
        self._notices: dict[str, list[Notice]] = {}

    def settle(self, wishes: Sequence[Wish]) -> dict[str, list[Notice]]:
        """Place all that can be placed, and say for the others why not."""
        waiting = [wish for wish in wishes if self._open_families(wish)]
        waiting.sort(key=lambda wish: (not self._remembered(wish), not wish.addresses))
        spoken_for = {place for wish in waiting for place in (*self._remembered(wish), *wish.addresses.values())}
        # A move frees a place that someone else may want, so go round until nothing changes. Only then hand out
        # what was spoken for in vain.
        for withheld in (spoken_for, set()) if spoken_for else (spoken_for,):
            while self._go_round(waiting, Vacancies(self._ledger, withheld)):
                waiting = [wish for wish in waiting if self._open_families(wish)]
        return self._notices

    def _go_round(self, waiting: list[Wish], vacancies: Vacancies) -> bool:
        """Return whether anyone was placed."""
        queue, has_placed = deque(waiting), False
        refused: dict[Place, list[Wish]] = defaultdict(list)
        while queue:
            wish = queue.popleft()
            offers = self._weigh(wish, vacancies)
            for address in () if offers else wish.addresses.values():
                refused[address].append(wish)
            for offer in offers:
                if former := self._ledger.of(wish.key).get(offer.place.version):
                    self._ledger.remove(former)
                    # At once, or a chain of Services that each want the next one's address would take a round each.
                    queue.extendleft(reversed(refused.pop(former.place, ())))
                self._ledger.add(offer)
                has_placed = True
        return has_placed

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

    def _weigh(self, wish: Wish, vacancies: Vacancies) -> list[Holding]:
        """Return what it can have now, and note why it cannot have the rest."""
        held = self._ledger.of(wish.key)
        results = {family: self._find(wish, family, vacancies) for family in self._open_families(wish)}
        offers = [result for result in results.values() if isinstance(result, Holding)]
        refusals = {family: result for family, result in results.items() if isinstance(result, Notice)}
        if refusals and not held and wish.service.needs_all_families:
            offers = []
        self._notices[wish.key] = [
            Notice(notice.reason, f"{notice.message} It stays on {held[family].place}.") if family in held else notice
            for family, notice in refusals.items()
            if family in held or not (held or offers) or self._expects(wish, family)
        ]
        return offers

    def _expects(self, wish: Wish, family: int) -> bool:
        """PreferDualStack is content with one family where no pool has the other."""
        pools = self._pools(wish)
        on_offer = any(pool.addresses.family(family) for pool in pools)
        return on_offer or family in wish.addresses or wish.service.needs_all_families

    def _find(self, wish: Wish, family: int, vacancies: Vacancies) -> Holding | Notice:
        if wish.bad_request:
            return Notice("NoVIP", wish.bad_request)
        namespace = wish.service.record.namespace
        if wish.pool and not any(pool.admits(namespace) for pool in self._pools(wish)):
            known = ", ".join(name for name, pool in self._terrain.pools.items() if pool.admits(namespace)) or "none"
            state = f"is closed to namespace {namespace}" if self._pools(wish) else "does not exist"
            return Notice("NoVIP", f"Pool {quoted(wish.pool)} {state}. Ask for one that is open to it: {known}.")
        if asked := wish.addresses.get(family):
            offer = self._ledger.offer(wish, self._terrain.place_of(asked), NEW)
            cause = objection(self._ledger, wish, offer)
            return Notice("NoVIP", f"{asked} cannot be used: {cause}.") if cause else offer
        pools = self._pools(wish)
        for place in chain(self._remembered(wish), vacancies.candidates(wish, pools, family)):
            if place.version == family:
                offer = self._ledger.offer(wish, place, NEW)
                if not objection(self._ledger, wish, offer):
                    return offer
        return why_none(self._ledger, wish, pools, family)

    def _pools(self, wish: Wish) -> list[Pool]:
        pools, namespace = self._terrain.pools.values(), wish.service.record.namespace
        if wish.pool:
            return [pool for pool in pools if pool.name == wish.pool]
        return [pool for pool in pools if pool.auto_assign and pool.admits(namespace)]
