"""Find again what Services hold, from status, claim and forwards. Stronger evidence is settled for all first."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from ..model.addresses import Destination, InterfaceAddress, Ports
from ..model.frontend import FrontendKey
from ..model.records import replace
from .admission import Standing, admit, closure, refusal
from .allocations import CLAIM, FORWARD, STATUS, Allocation, Allocations
from .requests import Request

Evidence = Callable[[Allocations, Request], Iterator[Destination]]


def restore_allocations(allocations: Allocations, requests: Sequence[Request], serves: Callable[[str], bool]) -> None:
    unrequested = sorted(allocations.forwards.keys() - {request.key for request in requests})
    for key in unrequested:
        if not serves(key.service):
            _hold_for_unwatched_service(allocations, key)
    _restore_by_evidence(allocations, requests)
    _review_idle(allocations, requests)
    for request in requests:
        if request.has_our_finalizer:
            _park_closed_claims(allocations, request)
    for key in unrequested:
        if serves(key.service):
            _hold_for_stopped_forwards(allocations, key)


def _hold_for_unwatched_service(allocations: Allocations, key: FrontendKey) -> None:
    for destination, forwards in allocations.forwards[key].items():
        allocations.unwatched_holders.setdefault(destination, key.service)
        allocations.add(allocations.offer_to(key, destination, STATUS, {forward.port for forward in forwards}, None))


def _hold_for_stopped_forwards(allocations: Allocations, key: FrontendKey) -> None:
    """Their Service has gone or asks for nothing. Newcomers keep off, and holders stay."""
    for destination, forwards in allocations.forwards[key].items():
        if ports := {forward.port for forward in forwards if forward.disabled}:
            held = allocations.offer_to(key, destination, STATUS, ports, None)
            if not any(allocations.strangers(held)) and not any(allocations.contenders(held, port) for port in ports):
                allocations.add(held)


def _restore_by_evidence(allocations: Allocations, requests: Sequence[Request]) -> None:
    evidence: list[tuple[int, Evidence]] = [
        (STATUS, _shown_and_confirmed),
        (CLAIM, _claimed_and_forwarded),
        (STATUS, _only_shown),
        (CLAIM, partial(_claimed, within_a_quota=False)),
        (FORWARD, _only_forwarded),
        # This comes last, so that all that a namespace really has counts against a claim that it may have forged.
        (CLAIM, partial(_claimed, within_a_quota=True)),
    ]
    for rank, destinations in evidence:
        requests = [request for request in requests if len(allocations.of(request.key)) < len(request.service.families)]
        offers = [
            allocations.offer(request, destination, rank)
            for request in requests
            for destination in destinations(allocations, request)
            if destination.version in request.service.families
        ]
        # The sort is stable, and requests come oldest first. A tie goes to who was served there, or else the older.
        for offer in sorted(offers, key=lambda offer: (not offer.forwards, not offer.past_ports)):
            if offer.destination.version not in allocations.of(offer.key) and _may_keep(allocations, offer):
                allocations.add(offer)


def _shown_and_confirmed(allocations: Allocations, request: Request) -> Iterator[Destination]:
    """The status shows an address even where the Service holds an interface, and then perhaps a former one."""
    forwarded = allocations.forwarded_destinations(request.key)
    for address in request.shown:
        if address in forwarded or address in request.claim:
            yield address
        elif (known := _interface_held(allocations, request, address.version)) and (
            known in forwarded or _passes_policy(allocations, allocations.offer(request, known, CLAIM))
        ):
            yield known


def _claimed_and_forwarded(allocations: Allocations, request: Request) -> Iterator[Destination]:
    """Two that agree outweigh a status, which another controller may have written."""
    return (place for place in allocations.forwarded_destinations(request.key) if place in request.claim)


def _only_shown(allocations: Allocations, request: Request) -> Iterator[Destination]:
    """A status alone is how a Service comes from another controller, or what one writes by mistake."""
    space, held = allocations.space, allocations.of(request.key)
    for address in request.shown:
        if address.version in held or _interface_held(allocations, request, address.version):
            continue
        destination = space.destination_of(address)
        known = _known(allocations, request, address.version)
        was_served = any(allocations.memory.ports_served(request.key, place) for place in known)
        is_contradicted = was_served or (known and not space.pool_of(destination))
        service = request.key.service
        is_anothers = space.other_use(destination, [service]) or space.reserved_for_others(destination, service)
        if not is_contradicted and not is_anothers and _fits_request(allocations, request, destination):
            yield destination


def _only_forwarded(allocations: Allocations, request: Request) -> Iterator[Destination]:
    """A forward names no UID, so it may be that of an earlier Service of this name, which asked for something else."""
    current, space = request.service.current, allocations.space
    brought = current.addresses if current.is_arriving and not request.key.is_published else ()
    for place in allocations.forwarded_destinations(request.key):
        if brought and space.address_of(place) not in brought:
            continue
        # The mark of a published forward has the pool that was asked for, which may have been split since.
        if request.key.is_published or _fits_request(allocations, request, place):
            pool = space.pool_of(place)
            is_only_on_request = pool and space.is_on_wan(pool) and not space.assigns_unasked(pool)
            may_have_asked = request.pool or request.addresses or request.sharing_key or current.key in space.reserving
            if not is_only_on_request or may_have_asked:
                yield place


def _fits_request(allocations: Allocations, request: Request, destination: Destination) -> bool:
    asked, pool = request.addresses.get(destination.version), allocations.space.pool_of(destination)
    is_elsewhere = (asked and asked != allocations.space.address_of(destination)) or (
        pool and request.pool not in ("", pool.name)
    )
    is_unasked = request.avoids_wan and destination not in request.claim and pool and allocations.space.is_on_wan(pool)
    return not request.bad_request and not is_elsewhere and not is_unasked


def _claimed(allocations: Allocations, request: Request, within_a_quota: bool) -> Iterator[Destination]:
    for destination in request.claim:
        pool = allocations.space.pool_of(destination)
        has_quota = pool and pool.max_per_namespace is not None
        is_counted = has_quota and not allocations.memory.ports_served(request.key, destination)
        is_moving = any(
            place.version == destination.version for place in allocations.forwarded_destinations(request.key)
        )
        # Without our finalizer, a claim outside our pools is that of the instance whose class the Service had before.
        if (pool or request.has_our_finalizer) and bool(is_counted and not is_moving) == within_a_quota:
            yield destination


def _known(allocations: Allocations, request: Request, family: int) -> list[Destination]:
    """Where its claim and its forwards are."""
    places = (*request.claim, *allocations.forwarded_destinations(request.key))
    return [place for place in places if place.version == family]


def _interface_held(allocations: Allocations, request: Request, family: int) -> InterfaceAddress | None:
    return next((place for place in _known(allocations, request, family) if isinstance(place, InterfaceAddress)), None)


def _may_keep(allocations: Allocations, offer: Allocation) -> bool:
    if not offer.pool:
        return True
    if offer.rank == CLAIM and not offer.forwards and not _passes_policy(allocations, offer):
        return False
    if any(allocations.strangers(offer)):
        # Services that already share stay together, even if they could not start to share today.
        return any(
            (offer.served_ports and other.served_ports) or (offer.is_shown and other.is_shown)
            for other in allocations.strangers(offer)
        )
    # A forward alone may come from an old backup, so it takes no port from a Service that has none there yet.
    return offer.rank != FORWARD or all(
        other.forwards for port in offer.ports for other, _ in allocations.contenders(offer, port)
    )


def _passes_policy(allocations: Allocations, offer: Allocation) -> bool:
    return not refusal(allocations, offer, Standing.IDLE if offer.past_ports else Standing.CLAIMANT)


def _park_closed_claims(allocations: Allocations, request: Request) -> None:
    for destination in request.claim:
        if destination.version in request.service.families and destination.version not in allocations.of(request.key):
            offer = allocations.offer(request, destination, CLAIM)
            if closure(allocations, request, offer):
                allocations.parked[request.key][destination.version] = offer


def _review_idle(allocations: Allocations, requests: Sequence[Request]) -> None:
    """One with nothing to forward loses its forwards and status in this pass, and the next sees only its claim.

    Judging it as the next pass will is what lets one pass converge.
    """
    held = [(request, allocation) for request in requests for allocation in allocations.of(request.key).values()]
    idle = [allocation for request, allocation in held if not admit(allocations, request, allocation).ports]
    for allocation in idle:
        allocations.remove(allocation)
    for allocation in idle:
        past_ports = allocation.served_ports if allocations.memory.is_kept else Ports()
        stopped = tuple(forward for forward in allocation.forwards if forward.disabled)
        if _may_keep(allocations, bare := replace(allocation, rank=CLAIM, forwards=stopped, past_ports=past_ports)):
            allocations.add(bare)
