"""Which pools may give a Service an address that it has not named. One Service never spans interfaces unasked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable

from ..model.addresses import Port
from ..model.records import Record, replace
from ..settings.pool_forms import Sources
from ..settings.pools import Pool
from .requests import Request, SharingKey
from .space import AddressSpace


class InterfaceConstraint(Record):
    """Where a Service's other family or a sharing partner is, or asks to be. Both are "" if that is nowhere."""

    interface: str = ""
    pool: str = ""
    sources: Sources = Sources()  # its pool's source ranges, which a wider pool would get round
    families: tuple[int, ...] = ()  # those that its pool hands out
    reachable_from: tuple[str, ...] = ()
    deny_from: tuple[str, ...] = ()

    @classmethod
    def on(cls, interface: str, pool: Pool | None) -> InterfaceConstraint:
        if not pool:
            return cls(interface)
        return cls(
            interface,
            pool.name,
            pool.source_ranges,
            tuple(filter(pool.has_family, (4, 6))),
            pool.reachable_from,
            pool.deny_from,
        )

    def allows(self, pool: Pool) -> bool:
        families = filter(pool.has_family, self.families)
        is_beside = pool.interface == self.interface and set(pool.reachable_from) <= set(self.reachable_from)
        return (
            is_beside
            and pool.source_ranges.is_within(self.sources, families)
            and set(self.deny_from) <= set(pool.deny_from)
        )


Constraints = frozenset[InterfaceConstraint]
"""None at all leaves the choice free."""


class Choice(Record, eq=False):
    """The pools to try, in order. Equal questions get the same object, so that a search through it can be resumed."""

    pools: tuple[Pool, ...]
    out_of_use: tuple[Pool, ...]  # those that would have been tried too
    constraints: Constraints
    on_wan: tuple[Pool, ...] = ()  # those that are passed over because the Service has no class
    first: Constraints = frozenset()  # where the Service belongs, even if that pool has nothing for it

    def allows(self, pool: Pool) -> bool:
        return pool not in self.on_wan and _allow(self.constraints, pool)


def _allow(constraints: Constraints, pool: Pool) -> bool:
    return not constraints or any(constraint.allows(pool) for constraint in constraints)


class PoolChoice:
    def __init__(self, space: AddressSpace, requests: Iterable[Request]) -> None:
        self._space = space
        self._has_port_limits = any(pool.ports for pool in space.pools.values())
        self._choices: dict[Hashable, Choice] = {}
        self._asked_by_key: dict[SharingKey, set[InterfaceConstraint]] = defaultdict(set)
        for request in requests:
            if request.sharing_key:
                self._asked_by_key[request.sharing_key] |= self.asked_by(request)

    def asked_by(self, request: Request) -> Constraints:
        if request.bad_request:
            return frozenset([InterfaceConstraint()])
        if request.pool:
            return frozenset([_constraint(self._space.pools.get(request.pool))])
        asked = request.addresses.values()
        places = (address if address in request.claim else self._space.destination_of(address) for address in asked)
        return frozenset(_constraint(self._space.pool_of(place)) for place in places)

    def asked_by_partners(self, request: Request) -> Constraints:
        return frozenset(self._asked_by_key[request.sharing_key] if request.sharing_key else ())

    def choose(self, request: Request, family: int, constraints: Constraints) -> Choice:
        """The first pool that matches the Service, and then those that may stand in for that one."""
        service, constraints = request.service, frozenset() if request.pool else constraints
        needs_both = service.needs_all_families and len(service.families) == 2 and not (constraints or request.pool)
        ports = frozenset(request.service_ports) if self._has_port_limits else frozenset()
        asker = (request.key.namespace, service.matching_pools, request.pool, request.avoids_wan, needs_both)
        if (question := (asker, constraints, family, ports, service.host_ports)) not in self._choices:
            on_wan = tuple(filter(self._space.is_on_wan, self._space.pools.values())) if request.avoids_wan else ()
            pools = [pool for pool in self._open_to(request, constraints) if request.pool or pool not in on_wan]
            if needs_both:
                pools = _with_both_families([pool for pool in pools if pool.allows_all(ports)]) or pools
            pools = _first_and_stand_ins([pool for pool in pools if pool.has_family(family)], family, ports)
            if pools and not self._space.is_usable(pools[0]):
                pools = pools[:1]  # Its interface is in doubt, so no other is known to be on the same one.
            pools.sort(key=lambda pool: any(port not in pool.allowed_host_ports for port in service.host_ports))
            usable = tuple(filter(self._space.is_usable, pools))
            out_of_use = tuple(pool for pool in pools if not self._space.is_usable(pool))
            first = frozenset(map(_constraint, pools[:1]))
            self._choices[question] = Choice(usable, out_of_use, constraints, on_wan, first)
        return self._choices[question]

    def _open_to(self, request: Request, constraints: Constraints) -> list[Pool]:
        """The pool that it names. Else the pools of the constraints, and then those that assign unasked."""
        every, own = self._space.pools.values(), {constraint.pool for constraint in constraints}
        if request.pool:
            return [pool for pool in every if pool.name == request.pool]
        pools = [pool for pool in every if pool.name in own]
        pools += [pool for pool in every if pool.auto_assign and pool.name not in own]
        return [
            pool
            for pool in pools
            if pool.admits(request.key.namespace) and pool.selects(request.service.matching_pools)
            if (_allow(constraints, pool) if constraints else self._space.assigns_unasked(pool))
        ]


def _with_both_families(pools: list[Pool]) -> list[Pool]:
    """Those on the first interface that has both."""
    for interface in dict.fromkeys(pool.interface for pool in pools):
        there = [pool for pool in pools if pool.interface == interface]
        if all(any(pool.has_family(family) for pool in there) for family in (4, 6)):
            return there
    return []


def _first_and_stand_ins(pools: list[Pool], family: int, ports: Collection[Port]) -> list[Pool]:
    """If none lists all the ports, all are returned, to say so."""
    if not (fitting := [pool for pool in pools if pool.allows_all(ports)]):
        return pools
    return list(filter(replace(_constraint(fitting[0]), families=(family,)).allows, fitting))


def _constraint(pool: Pool | None) -> InterfaceConstraint:
    return InterfaceConstraint.on(pool.interface if pool else "", pool)
