"""Find again what Services hold, from status, claim and forwards. Each is settled for all before the next."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from ..model.addresses import Frontend, InterfaceAddress
from .allocations import CLAIM, RULE, STATUS, Allocation, Allocations
from .requests import Request


def restore_allocations(allocations: Allocations, requests: Sequence[Request]) -> None:
    evidence: dict[int, Callable[[Request], Iterable[Frontend]]] = {
        STATUS: lambda request: _shown(allocations, request),
        CLAIM: lambda request: request.claim,
        RULE: lambda request: allocations.forwarded_frontends(request.key),
    }
    for rank, frontends in evidence.items():
        offers = [
            allocations.offer(request, frontend, rank)
            for request in requests
            if len(allocations.of(request.key)) < len(request.service.families)
            for frontend in frontends(request)
            if frontend.version in request.service.families
        ]
        # The sort is stable and the requests come oldest first: a tie goes to our rule's Service, then to the older.
        for offer in sorted(offers, key=lambda offer: not offer.rules):
            if offer.frontend.version not in allocations.of(offer.key) and _may_keep(allocations, offer):
                allocations.add(offer)
    _review_idle(allocations, requests)


def _shown(allocations: Allocations, request: Request) -> Iterable[Frontend]:
    """The status shows an address even where the Service holds an interface, and then perhaps a former one."""
    ruled = allocations.forwarded_frontends(request.key)
    for address in request.shown:
        if address in ruled or address in request.claim:
            yield address
            continue
        known = [
            p for p in (*request.claim, *ruled) if isinstance(p, InterfaceAddress) and p.version == address.version
        ]
        if not known:
            yield allocations.space.frontend_of(address)
        elif known[0] in ruled or _passes_policy(allocations, allocations.offer(request, known[0], CLAIM)):
            yield known[0]


def _may_keep(allocations: Allocations, offer: Allocation) -> bool:
    if not offer.pool:
        return True
    if offer.rank == CLAIM and not offer.rules and not _passes_policy(allocations, offer):
        return False
    if any(allocations.strangers(offer)):
        # Services that already share stay together, even if they could not start to share today.
        return any((offer.rules and o.rules) or (offer.is_shown and o.is_shown) for o in allocations.strangers(offer))
    # A rule alone may come from an old backup, so it takes no port from a Service that has no rule there yet.
    return offer.rank != RULE or all(
        other.rules for port in offer.ports for other in allocations.contenders(offer, port)
    )


def _passes_policy(allocations: Allocations, offer: Allocation) -> bool:
    """Tenants can write a claim, so on its own it gets no more than a request would."""
    if not offer.pool or not offer.request:
        return True
    gets_rules = offer.frontend.version in offer.request.routes
    reserved = gets_rules and allocations.space.reservation(offer.frontend, offer.pool)
    return offer.pool.admits(offer.request.service.current.namespace) and not reserved


def _review_idle(allocations: Allocations, requests: Sequence[Request]) -> None:
    """An allocation with nothing to forward loses its rules and status in this pass, and the next sees only its claim.

    Judging it as a bare claim already is what lets one pass converge.
    """
    idle = [
        held
        for request in requests
        for held in allocations.of(request.key).values()
        if not allocations.grant(held).ports
    ]
    for held in idle:
        allocations.remove(held)
    for held in idle:
        if _may_keep(allocations, bare := replace(held, rank=CLAIM, rules=())):
            allocations.add(bare)
