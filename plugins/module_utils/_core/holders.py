"""The first half of allocation: Services keep what they hold. Each rank is settled for all before the next."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from .addresses import InterfaceAddress, Place
from .ledger import CLAIM, RULE, STATUS, Holding, Ledger
from .wishes import Wish


def seat_holders(ledger: Ledger, wishes: Sequence[Wish]) -> None:
    evidence: dict[int, Callable[[Wish], Iterable[Place]]] = {
        STATUS: lambda wish: _shown(ledger, wish),
        CLAIM: lambda wish: wish.claim,
        RULE: lambda wish: ledger.ruled_places(wish.key),
    }
    for rank, places in evidence.items():
        offers = [
            ledger.offer(wish, place, rank)
            for wish in wishes
            if len(ledger.of(wish.key)) < len(wish.service.families)
            for place in places(wish)
            if place.version in wish.service.families
        ]
        # The sort is stable and the wishes come oldest first: a tie goes to our rule's Service, then to the older.
        for offer in sorted(offers, key=lambda offer: not offer.rules):
            if offer.place.version not in ledger.of(offer.key) and _may_keep(ledger, offer):
                ledger.add(offer)
    _review_idle(ledger, wishes)


def _shown(ledger: Ledger, wish: Wish) -> Iterable[Place]:
    """The status shows an address even where the Service holds an interface, and then perhaps a former one."""
    ruled = ledger.ruled_places(wish.key)
    for address in wish.service.record.addresses:
        if address in ruled or address in wish.claim:
            yield address
            continue
        known = [p for p in (*wish.claim, *ruled) if isinstance(p, InterfaceAddress) and p.version == address.version]
        if not known:
            yield ledger.terrain.place_of(address)
        elif known[0] in ruled or _passes_policy(ledger, ledger.offer(wish, known[0], CLAIM)):
            yield known[0]


def _may_keep(ledger: Ledger, offer: Holding) -> bool:
    if not offer.pool:
        return True
    if offer.rank == CLAIM and not offer.rules and not _passes_policy(ledger, offer):
        return False
    if any(ledger.strangers(offer)):
        # Services that already share stay together, even if they could not start to share today.
        return any((offer.rules and o.rules) or (offer.is_shown and o.is_shown) for o in ledger.strangers(offer))
    # A rule alone may come from an old backup, so it takes no port from a Service that has no rule there yet.
    return offer.rank != RULE or all(other.rules for port in offer.ports for other in ledger.contenders(offer, port))


def _passes_policy(ledger: Ledger, offer: Holding) -> bool:
    """Tenants can write a claim, so on its own it gets no more than a request would."""
    if not offer.pool or not offer.wish:
        return True
    gets_rules = offer.place.version in offer.wish.routes
    reserved = gets_rules and ledger.terrain.reservation(offer.place, offer.pool)
    return offer.pool.admits(offer.wish.service.record.namespace) and not reserved


def _review_idle(ledger: Ledger, wishes: Sequence[Wish]) -> None:
    """A holding with nothing to forward loses its rules and status in this pass, and the next sees only its claim.

    Judging it as a bare claim already is what lets one pass converge.
    """
    idle = [held for wish in wishes for held in ledger.of(wish.key).values() if not ledger.grant(held).ports]
    for held in idle:
        ledger.remove(held)
    for held in idle:
        if _may_keep(ledger, bare := replace(held, rank=CLAIM, rules=())):
            ledger.add(bare)
