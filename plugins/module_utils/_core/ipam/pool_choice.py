"""Which pools may give a Service an address that it has not named. One Service never spans interfaces unasked."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass

from ..model.addresses import Frontend
from ..model.pool import Pool
from .address_space import AddressSpace
from .requests import Request, SharingKey


@dataclass(frozen=True)
class Anchor:
    """Where a Service's other family or a sharing partner is, or asks to be. Both are "" if that is nowhere."""

    interface: str = ""
    pool: str = ""
    is_limited: bool = False  # its pool has source ranges, which a pool with none would get round

    @classmethod
    def on(cls, interface: str, pool: Pool | None) -> Anchor:
        return cls(interface, pool.name, bool(pool.source_ranges)) if pool else cls(interface)

    def allows(self, pool: Pool) -> bool:
        return pool.interface == self.interface and (not self.is_limited or bool(pool.source_ranges))


Anchors = frozenset[Anchor]
"""None at all leaves the choice free."""


@dataclass(frozen=True, eq=False)
class Choice:
    """The pools to try, in order. Equal questions get the same object, so that a search through it can be resumed."""

    pools: tuple[Pool, ...]
    out_of_use: tuple[Pool, ...]  # those that would have been tried too
    anchors: Anchors
    on_wan: tuple[Pool, ...] = ()  # those that are passed over because the Service has no class

    def allows(self, pool: Pool) -> bool:
        return pool not in self.on_wan and _allow(self.anchors, pool)


def _allow(anchors: Anchors, pool: Pool) -> bool:
    return not anchors or any(anchor.allows(pool) for anchor in anchors)


class PoolChoice:
    def __init__(self, space: AddressSpace, requests: Iterable[Request]) -> None:
        self._space = space
        self._choices: dict[Hashable, Choice] = {}
        self._asked_by_key: dict[SharingKey, set[Anchor]] = defaultdict(set)
        for request in requests:
            if request.sharing_key:
                self._asked_by_key[request.sharing_key] |= self.asked_by(request)

    def anchor_at(self, frontend: Frontend) -> Anchor:
        return _anchor(self._space.pool_of(frontend))

    def asked_by(self, request: Request) -> Anchors:
        if request.bad_request:
            return frozenset([Anchor()])
        if request.pool:
            return frozenset([_anchor(self._space.pools.get(request.pool))])
        asked = (
            each if each in request.claim else self._space.frontend_of(each) for each in request.addresses.values()
        )
        return frozenset(map(self.anchor_at, asked))

    def asked_by_partners(self, request: Request) -> Anchors:
        return frozenset(self._asked_by_key[request.sharing_key] if request.sharing_key else ())

    def choose(self, request: Request, anchors: Anchors = frozenset()) -> Choice:
        """The pool that it names. Else the anchors' own pools, and then those that assign unasked."""
        namespace, matching = request.service.current.namespace, request.service.matching_pools
        anchors = frozenset() if request.pool else anchors
        if (key := (namespace, matching, request.pool, anchors, request.avoids_wan)) not in self._choices:
            every, own = self._space.pools.values(), {anchor.pool for anchor in anchors}
            on_wan = tuple(filter(self._space.is_on_wan, every)) if request.avoids_wan else ()
            if request.pool:
                pools = [pool for pool in every if pool.name == request.pool]
            else:
                pools = [pool for pool in every if pool.name in own]
                pools += [pool for pool in every if pool.auto_assign and pool.name not in own]
                pools = [pool for pool in pools if pool.admits(namespace) and pool.selects(matching)]
                pools = [pool for pool in pools if _allow(anchors, pool) and pool not in on_wan]
            usable = tuple(filter(self._space.is_usable, pools))
            out_of_use = tuple(pool for pool in pools if not self._space.is_usable(pool))
            self._choices[key] = Choice(usable, out_of_use, anchors, on_wan)
        return self._choices[key]


def _anchor(pool: Pool | None) -> Anchor:
    return Anchor.on(pool.interface if pool else "", pool)
