"""The allocator: holders keep their frontends, newcomers get one, and holders move if they ask to and can."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Hashable, Iterator, Sequence
from itertools import permutations

from ..kinds.firewall import Firewall
from ..model.addresses import Destination, InterfaceAddress
from ..model.cluster import Cluster
from ..model.errors import quoted
from ..model.frontend import FrontendKey
from ..model.notices import Notice
from ..model.records import Address
from ..settings.table import Settings
from .admission import Standing, allowed_route, for_other_labels, refusal
from .allocations import NEW, Allocation, Allocations
from .backends import AddressLists
from .pool_choice import Choice, Constraints, PoolChoice
from .requests import Request
from .restore import restore_allocations
from .search import FreeList
from .shortage import quota_reached, why_none
from .space import AddressSpace

Results = dict[int, Allocation | Notice | None]
"""By family: what it can have, or why it cannot; None where it has no reason to expect anything."""


def allocate(
    settings: Settings,
    cluster: Cluster,
    firewall: Firewall,
    space: AddressSpace,
    lists: AddressLists,
    requests: Sequence[Request],
) -> tuple[Allocations, dict[FrontendKey, list[Notice]]]:
    """Return who holds what after this pass, and why any request is not met. Holders come before newcomers."""
    allocations = Allocations(settings, cluster, firewall, space, lists, requests)
    restore_allocations(allocations, requests, settings.serves)
    return allocations, _Allocator(allocations, PoolChoice(space, requests), settings.renumber).settle(requests)


def pool_asked_for(request: Request, held: Allocation) -> str:
    """The pool request that this allocation answers, as the claim records it."""
    if not request.pool or request.key.is_published or (held.pool and held.pool.name == request.pool):
        return request.pool
    return request.claim.get(held.destination, "")


class _Allocator:
    def __init__(self, allocations: Allocations, pools: PoolChoice, renumber: bool) -> None:
        self._allocations, self._space, self._pools, self._renumber = allocations, allocations.space, pools, renumber
        self._notices: dict[FrontendKey, list[Notice]] = {}
        self._withheld: set[Destination] = set()  # these are not offered to a Service that takes any address
        self._refusals: dict[Hashable, Notice] = {}  # of searches that failed since the last allocation

    def settle(self, requests: Sequence[Request]) -> dict[FrontendKey, list[Notice]]:
        """Allocate all that can be, and say for the others why not."""
        for request in requests:
            self._release_unasked(request)
        waiting = [request for request in requests if self._open_families(request)]
        waiting.sort(key=lambda request: (not self._former(request), not request.addresses))
        for request in waiting:
            self._withheld.update(self._former(request), request.addresses.values())
        # A move frees a frontend that someone else may want, so go round until nothing changes. Only then hand out
        # what was asked for in vain, or was given up in this pass and may yet be kept if that Service's claim fails.
        while waiting:
            if self._go_round(waiting, FreeList(self._allocations, self._withheld)):
                waiting = [request for request in waiting if self._open_families(request)]
            elif self._withheld:
                self._withheld.clear()
            else:
                break
        return self._notices

    def _go_round(self, waiting: list[Request], free_list: FreeList) -> bool:
        """Return whether anyone got something."""
        queue, has_allocated = deque(waiting), False
        refused: dict[Destination, list[Request]] = defaultdict(list)
        self._refusals.clear()
        while queue:
            request = queue.popleft()
            offers = self._weigh(request, free_list)
            if not offers:
                for address in request.addresses.values():
                    refused[address].append(request)
                continue
            for offer in offers:
                if former := self._allocations.of(request.key).get(offer.destination.version):
                    self._give_up(former)
                    # Those who asked for it go next, or a chain of such Services would take a round each.
                    queue.extendleft(reversed(refused.pop(former.destination, ())))
                self._allocations.add(offer)
            self._release_unasked(request)
            self._refusals.clear()
            has_allocated = True
        return has_allocated

    def _release_unasked(self, request: Request) -> None:
        """A Service that is where it asked to be keeps no other family on another interface."""
        for one, other in permutations(list(self._allocations.of(request.key).values()), 2):
            if self._is_unasked(request, one, beside=other):
                self._give_up(one)

    def _is_unasked(self, request: Request, held: Allocation, beside: Allocation) -> bool:
        is_apart = bool(held.interface) and beside.interface not in ("", held.interface)
        if not is_apart or held.destination.version in request.addresses:
            return False
        return self._is_as_asked(request, beside) and not self._is_as_asked(request, held)

    def _give_up(self, allocation: Allocation) -> None:
        self._allocations.remove(allocation)
        self._withheld.add(allocation.destination)

    def _is_as_asked(self, request: Request, held: Allocation) -> bool:
        if asked := request.addresses.get(held.destination.version):
            return held.destination == asked or held.destination == self._space.destination_of(asked)
        return bool(request.pool) and pool_asked_for(request, held) == request.pool

    def _open_families(self, request: Request) -> list[int]:
        if request.is_fixed:
            return []
        held = self._allocations.held_or_parked(request.key)
        return [family for family in request.routes if family not in held or self._wants_to_move(request, held[family])]

    def _wants_to_move(self, request: Request, held: Allocation) -> bool:
        if request.bad_request or (request.pool and request.pool not in self._space.pools):
            return True  # The Service cannot move, and has to be told why.
        if held.destination.version in request.addresses:
            return not self._is_as_asked(request, held)
        if not held.pool and self._renumber:
            return True
        if self._space.is_withdrawn(held.destination) and self._space.site[held.interface].prefixes:
            return True  # Without another prefix, the interface may well get the same one back.
        return pool_asked_for(request, held) != request.pool and bool(held.pool or request.claim)

    def _former(self, request: Request) -> list[Destination]:
        """Where a pass that was cut short had already sent it, and where it was before it went away."""
        held = self._allocations.of(request.key)
        sent = (*request.claim, *self._allocations.forwarded_destinations(request.key))
        former = [
            *(place for place in sent if place.version not in held or place != held[place.version].destination),
            *(place for place in self._allocations.memory.of(request.key) if place.version not in held),
            *(own.destination for own in held.values() if self._space.is_withdrawn(own.destination)),
        ]
        return list(map(self._space.successor_of, former))

    def _weigh(self, request: Request, free_list: FreeList) -> list[Allocation]:
        """Return what it can have now, and note why it cannot have the rest."""
        held = self._allocations.of(request.key)
        results = self._find_all(request, free_list)
        offers = [result for result in results.values() if isinstance(result, Allocation)]
        if request.service.needs_all_families and not held and len(offers) < len(request.service.families):
            offers = []
        elif request.service.needs_all_families and len(offers) == 1 and len(request.routes) == 2:
            results |= self._bring_along(request, offers[0], free_list)
            offers = [result for result in results.values() if isinstance(result, Allocation)]
        self._notices[request.key] = [
            Notice(result.reason, f"{result.message} It stays on {held[family].destination}.")
            if family in held and not self._space.is_withdrawn(held[family].destination)
            else result
            for family, result in results.items()
            if isinstance(result, Notice)
        ]
        self._notices[request.key] += self._lost_addresses(request, results)
        return offers

    def _bring_along(self, request: Request, offer: Allocation, free_list: FreeList) -> Results:
        """A Service that needs both families goes to another interface with both, or stays."""
        family = 6 if offer.destination.version == 4 else 4
        other = self._allocations.of(request.key).get(family)
        if not other or not self._is_unasked(request, other, beside=offer):
            return {}
        choice = self._pools.choose(request, family, frozenset([offer.constraint]))
        result = self._find(request, family, choice, free_list, [offer])
        return {family: result} if isinstance(result, Allocation) else {family: result, offer.destination.version: None}

    def _find_all(self, request: Request, free_list: FreeList) -> Results:
        families = self._open_families(request)
        held = self._allocations.of(request.key)
        staying = [allocation for family, allocation in held.items() if family not in families]
        results: Results = {}
        choices: dict[int, Choice] = {}
        for family in sorted(families, key=lambda family: family not in request.addresses):
            # A family that finds nothing in the Service's pool does not free the other to go elsewhere.
            first = frozenset(constraint for choice in choices.values() for constraint in choice.first)
            choices[family] = self._pools.choose(request, family, self._constraints(request, staying) or first)
            results[family] = result = self._find(request, family, choices[family], free_list, staying)
            if isinstance(result, Allocation):
                staying.append(result)
        for family in families:
            is_content = staying and family not in held and not _expects(request, family, choices[family])
            if is_content and isinstance(results[family], Notice):
                results[family] = None
        return {family: results[family] for family in families}

    def _vetted(self, request: Request, offer: Allocation, others: list[Allocation]) -> Allocation | Notice:
        """A Service that its pool would keep closed does not go on to the next pool, which may be wider open."""
        self._space.require_fresh_site()
        if closed := self._why_closed(request, offer):
            return closed
        together = [held.destination for held in (*others, offer) if held.pool is offer.pool]
        if offer.pool and self._allocations.exceeds_quota(offer.pool, request.key, together):
            return quota_reached(offer.pool, request, offer.destination.version)
        # This comes last because it needs the survey, which a Service that stays pending must not cost each pass.
        if isinstance(offer.destination, Address) and (use := self._space.gateway_use(offer.destination)):
            return Notice("NoVIP", f"{offer.destination} cannot be used: it is {use}. Use another address.")
        return offer

    def _why_closed(self, request: Request, offer: Allocation) -> Notice | None:
        notices: list[Notice] = []
        return None if allowed_route(self._allocations, request, offer, notices) else notices[0]

    def _lost_addresses(self, request: Request, results: Results) -> Iterator[Notice]:
        """For a Service that has come back within the week, and finds its address taken."""
        # Forwards that go in this pass are remembered only from the next one on.
        forwarded = self._allocations.forwarded_destinations(request.key)
        for former in (*self._allocations.memory.of(request.key), *forwarded):
            result, family = results.get(former.version), former.version
            if not result or family in self._allocations.of(request.key) or family in request.addresses:
                continue
            if isinstance(result, Allocation) and result.destination == former:
                continue
            offer = self._allocations.offer(request, former, NEW)
            contenders = (other for port in offer.ports for other, _ in self._allocations.contenders(offer, port))
            holders = {other.key.service for other in (*self._allocations.strangers(offer), *contenders)}
            if holder := min(holders - {request.key.service}, default=""):
                fix = "Change the DNS records that point there, or free it and request it."
                yield Notice("AddressLost", f"It had {former} before, and {holder} holds that now. {fix}")

    def _constraints(self, request: Request, staying: list[Allocation]) -> Constraints:
        """What it asks for counts first, then where it is, then what its sharing partners ask for or have."""
        withdrawn = (
            held for held in self._allocations.of(request.key).values() if self._space.is_withdrawn(held.destination)
        )
        here = frozenset(held.constraint for held in (*staying, *withdrawn))
        if request.addresses and not any(self._is_as_asked(request, held) for held in staying):
            return self._pools.asked_by(request)
        return here or self._pools.asked_by_partners(request) | self._allocations.constraints_of_partners(request)

    def _find(
        self, request: Request, family: int, choice: Choice, free_list: FreeList, others: list[Allocation]
    ) -> Allocation | Notice:
        if request.bad_request:
            return Notice("NoVIP", request.bad_request)
        namespace, named = request.service.current.namespace, self._space.pools.get(request.pool)
        if request.pool and not (named and named.admits(namespace)):
            known = ", ".join(name for name, pool in self._space.pools.items() if pool.admits(namespace)) or "none"
            state = f"is closed to namespace {namespace}" if named else "does not exist"
            return Notice("NoVIP", f"Pool {quoted(request.pool)} {state}. Ask for one that is open to it: {known}.")
        if successor := self._successor(request, family):
            return successor
        if asked := request.addresses.get(family):
            offer = self._allocations.offer(request, self._space.destination_of(asked), NEW)
            if cause := refusal(self._allocations, offer, Standing.NEWCOMER):
                return Notice("NoVIP", f"{asked} cannot be used: {cause}.")
            return self._vetted(request, offer, others)
        if named and not named.selects(request.service.matching_pools):
            return Notice("NoVIP", f"It gets no IPv{family} address: {for_other_labels(named)}.")
        if named and choice.pools:
            # No address of that pool would do, so there is no need to search it, or to read the site.
            any_one = next(named.addresses.family(family).ascending(), InterfaceAddress(named.interface, family))
            if closed := self._why_closed(request, self._allocations.offer(request, any_one, NEW)):
                return closed
        if any(pool.addresses for pool in choice.pools) and (why := self._space.why_unsurveyed()):
            return Notice("NoVIP", f"No address is picked while {why} Or request an address.")
        for destination in self._candidates(request, family, choice, free_list):
            offer = self._allocations.offer(request, destination, NEW)
            if not refusal(self._allocations, offer, Standing.NEWCOMER):
                return self._vetted(request, offer, others)
        if (search := (choice, family, request.sharing_key, frozenset(request.ports))) not in self._refusals:
            self._refusals[search] = why_none(self._allocations, request, choice, family)
        return self._refusals[search]

    def _successor(self, request: Request, family: int) -> Allocation | None:
        """A holder follows its prefix even where it would not be let in as a newcomer, as with a forbidden port."""
        if not (held := self._allocations.of(request.key).get(family)) or not self._space.is_withdrawn(
            held.destination
        ):
            return None
        offer = self._allocations.offer(request, self._space.successor_of(held.destination), NEW)
        is_wanted = offer.destination != held.destination and request.addresses.get(family) in (None, offer.destination)
        if not is_wanted or self._space.why_unsurveyed() or self._space.neighbours_use(offer.destination):
            return None
        is_free = not any(self._allocations.strangers(offer))
        return offer if is_free and not refusal(self._allocations, offer, Standing.CLAIMANT) else None

    def _candidates(self, request: Request, family: int, choice: Choice, free_list: FreeList) -> Iterator[Destination]:
        for destination in self._former(request):
            # The pool must be one that it could get today, since a Service of that name may have asked for more.
            if destination.version == family and self._space.pool_of(destination) in choice.pools:
                yield destination
        for destination in free_list.candidates(request, choice, family):
            if destination.version == family and (pool := self._space.pool_of(destination)) and choice.allows(pool):
                yield destination


def _expects(request: Request, family: int, choice: Choice) -> bool:
    """PreferDualStack is content with one family where no pool has the other."""
    on_offer = any(pool.addresses for pool in (*choice.pools, *choice.out_of_use))
    return on_offer or family in request.addresses or request.service.needs_all_families or bool(request.bad_request)
