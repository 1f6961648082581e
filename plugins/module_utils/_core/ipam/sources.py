"""Who may reach a frontend: the Service's own source ranges, within those of its pool."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from functools import cache

from ..messages import listed
from ..model.addresses import AddressSet, Frontend
from ..model.events import Event
from ..model.exposure import AddressList, FrontendKey
from ..model.ownership import Owner, alias_hash
from ..model.pool import Pool
from ..resources.alias import Alias
from ..resources.firewall import Firewall
from .backends import free_name
from .requests import Request

_SOURCES = re.compile(r"_([0-9a-f]{14})_([ps])([46])(_\d+)?$")


@dataclass(frozen=True)
class Sources:
    allowed: AddressList | None  # None: anyone, unless it is closed
    events: tuple[Event, ...] = ()
    is_closed: bool = False


class SourceLimits:
    def __init__(self, owner: Owner, firewall: Firewall) -> None:
        self._owner, self._firewall = owner, firewall
        # By the hash of the frontend's key, family, and whether a pool has narrowed it, which gives it another name.
        self._stored = {
            (match[1], int(match[3]), match[2] == "p"): alias
            for alias in sorted(firewall.of(Alias), key=str)
            if alias.holds == "networks" and alias.members and (match := _SOURCES.search(alias.name))
        }
        self._networks = cache(lambda ranges, family: tuple(ranges.family(family).networks()))

    def last_allowed(
        self, key: FrontendKey, frontend: Frontend, pool: Pool | None, was_served: bool
    ) -> AddressList | None:
        """The stored list, where that is now the limit: the pool's key is absent, or it has closed to the namespace."""
        if not was_served or not self._stored:
            return None
        hashed = alias_hash(str(key))
        narrowed, own = (self._stored.get((hashed, frontend.version, by_pool)) for by_pool in (True, False))
        if pool and not pool.admits(key.namespace):
            stored = narrowed or own
        else:
            stored = None if pool and pool.source_ranges is not None else narrowed
        return AddressList(stored.name, "networks", stored.members, key.service) if stored else None

    def of(self, request: Request, frontend: Frontend, pool: Pool | None, was_served: bool) -> Sources:
        sources = Sources(request.routes[frontend.version].sources)
        if pool and pool.source_ranges:
            name = free_name(self._owner.alias_name("pool", frontend.version, str(request.key)), self._firewall)
            limit = AddressList(
                name, "networks", self._networks(pool.source_ranges, frontend.version), request.key.service
            )
            sources = _within(sources, limit, frontend.version, f'the source_ranges of pool "{pool.name}"')
        if sources.is_closed or not (last := self.last_allowed(request.key, frontend, pool, was_served)):
            return sources
        narrowed = _within(sources, last, frontend.version, "the ranges that its pool last allowed")
        if narrowed.is_closed:
            return narrowed
        if not pool or pool.admits(request.key.namespace):
            message = (
                f"{frontend} keeps the source ranges that its pool last allowed. To lift them, set source_ranges: []."
            )
            return replace(narrowed, events=(Event("SettingAbsent", message),))
        if sources.allowed and not AddressSet.of(sources.allowed.members) - AddressSet.of(last.members):
            return sources
        message = (
            f'Pool "{pool.name}" is now closed to namespace {request.key.namespace}, which gets no new sources there.'
        )
        return replace(narrowed, events=(Event("SourceRangesRefused", f"{message} Use another pool."),))


def _within(sources: Sources, limit: AddressList, family: int, what: str) -> Sources:
    widest = AddressSet.of(limit.members)
    common = tuple((AddressSet.of(sources.allowed.members) & widest if sources.allowed else widest).networks())
    if not common:
        allowed = listed(limit.members, most=5)
        cause = f"its source ranges lie outside {what}, {allowed}" if widest else f"{what} have no IPv{family} range"
        message = f"IPv{family} is not forwarded: {cause}. Change one of the two, or use another pool."
        return Sources(None, (Event("SourceRangesRefused", message),), is_closed=True)
    return Sources(replace(limit, members=common) if common[0].prefixlen else None)
