"""The allocator: holders keep their frontends, newcomers get one, and holders move if they ask to and can."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import chain

from ..config.settings import Settings
from ..messages import quoted
from ..model.addresses import Frontend
from ..model.cluster import Cluster
from ..model.events import Event
from ..model.exposure import FrontendKey
from ..resources.firewall import Firewall
from ..resources.port_forward import PortForward
from .address_space import AddressSpace
from .allocations import NEW, Allocation, Allocations
from .free_list import FreeList, objection, why_none
from .requests import Request
from .restore import restore_allocations


def allocate(
    settings: Settings, cluster: Cluster, firewall: Firewall, requests: Sequence[Request]
) -> tuple[Allocations, dict[FrontendKey, list[Event]]]:
    """Return who holds what after this pass, and why any request is not met. Holders come before newcomers."""
    allocations = Allocations(AddressSpace(settings.pools, firewall, cluster.nodes), firewall)
    for key in sorted({each.key for each in firewall.of(PortForward) if not settings.serves(each.service)}):
        allocations.add_bystander(key)
    restore_allocations(allocations, requests)
    return allocations, _Allocator(allocations, settings.renumber).settle(requests)


def pool_asked_for(request: Request, held: Allocation) -> str:
    """The pool request that this allocation answers, as the claim records it."""
    if not request.pool or (held.pool and held.pool.name == request.pool):
        return request.pool
    return request.claim.get(held.frontend, "")


class _Allocator:
    def __init__(self, allocations: Allocations, renumber: bool) -> None:
        self._allocations = allocations
        self._space = allocations.space
        self._renumber = renumber
        self._events: dict[FrontendKey, list[Event]] = {}

    def settle(self, requests: Sequence[Request]) -> dict[FrontendKey, list[Event]]:
        """Allocate all that can be, and say for the others why not."""
        waiting = [request for request in requests if self._open_families(request)]
        waiting.sort(key=lambda request: (not self._remembered(request), not request.addresses))
        spoken_for = {
            frontend for request in waiting for frontend in (*self._remembered(request), *request.addresses.values())
        }
        # A move frees a frontend that someone else may want, so go round until nothing changes. Only then hand out
        # what was spoken for in vain.
        for withheld in (spoken_for, set()) if spoken_for else (spoken_for,):
            while self._go_round(waiting, FreeList(self._allocations, withheld)):
                waiting = [request for request in waiting if self._open_families(request)]
        return self._events

    def _go_round(self, waiting: list[Request], free_list: FreeList) -> bool:
        """Return whether anyone was placed."""
        queue, has_placed = deque(waiting), False
        refused: dict[Frontend, list[Request]] = defaultdict(list)
        while queue:
            request = queue.popleft()
            offers = self._weigh(request, free_list)
            for address in () if offers else request.addresses.values():
                refused[address].append(request)
            for offer in offers:
                if former := self._allocations.of(request.key).get(offer.frontend.version):
                    self._allocations.remove(former)
                    # At once, or a chain of Services that each want the next one's address would take a round each.
                    queue.extendleft(reversed(refused.pop(former.frontend, ())))
                self._allocations.add(offer)
                has_placed = True
        return has_placed

    def _open_families(self, request: Request) -> list[int]:
        held = self._allocations.of(request.key)
        return [family for family in request.routes if family not in held or self._wants_to_move(request, held[family])]

    def _wants_to_move(self, request: Request, held: Allocation) -> bool:
        if request.bad_request or (request.pool and request.pool not in self._space.pools):
            return True  # It cannot, and is told why.
        if asked := request.addresses.get(held.frontend.version):
            return held.frontend != asked and held.frontend != self._space.frontend_of(asked)
        if not held.pool and self._renumber:
            return True
        return pool_asked_for(request, held) != request.pool and bool(held.pool or request.claim)

    def _remembered(self, request: Request) -> list[Frontend]:
        """Where a pass that was cut short had already sent it."""
        held = {allocation.frontend for allocation in self._allocations.of(request.key).values()}
        return [
            frontend
            for frontend in (*request.claim, *self._allocations.forwarded_frontends(request.key))
            if frontend not in held
        ]

    def _weigh(self, request: Request, free_list: FreeList) -> list[Allocation]:
        """Return what it can have now, and note why it cannot have the rest."""
        held = self._allocations.of(request.key)
        results = {family: self._find(request, family, free_list) for family in self._open_families(request)}
        offers = [result for result in results.values() if isinstance(result, Allocation)]
        refusals = {family: result for family, result in results.items() if isinstance(result, Event)}
        if refusals and not held and request.service.needs_all_families:
            offers = []
        self._events[request.key] = [
            Event(event.reason, f"{event.message} It stays on {held[family].frontend}.") if family in held else event
            for family, event in refusals.items()
            if family in held or not (held or offers) or self._expects(request, family)
        ]
        return offers

    def _expects(self, request: Request, family: int) -> bool:
        """PreferDualStack is content with one family where no pool has the other."""
        pools = self._space.pools_for(request)
        on_offer = any(pool.addresses.family(family) for pool in pools)
        return on_offer or family in request.addresses or request.service.needs_all_families

    def _find(self, request: Request, family: int, free_list: FreeList) -> Allocation | Event:
        if request.bad_request:
            return Event("NoVIP", request.bad_request)
        namespace = request.service.current.namespace
        if request.pool and not any(pool.admits(namespace) for pool in self._space.pools_for(request)):
            known = ", ".join(name for name, pool in self._space.pools.items() if pool.admits(namespace)) or "none"
            state = f"is closed to namespace {namespace}" if self._space.pools_for(request) else "does not exist"
            return Event("NoVIP", f"Pool {quoted(request.pool)} {state}. Ask for one that is open to it: {known}.")
        if asked := request.addresses.get(family):
            offer = self._allocations.offer(request, self._space.frontend_of(asked), NEW)
            cause = objection(self._allocations, request, offer)
            return Event("NoVIP", f"{asked} cannot be used: {cause}.") if cause else offer
        pools = self._space.pools_for(request)
        for frontend in chain(self._remembered(request), free_list.candidates(request, pools, family)):
            if frontend.version == family:
                offer = self._allocations.offer(request, frontend, NEW)
                if not objection(self._allocations, request, offer):
                    return offer
        return why_none(self._allocations, request, pools, family)
