"""Who may reach a frontend: the Service's own source ranges, within those of its pool."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace

from ..messages import listed
from ..model.addresses import AddressSet, Frontend
from ..model.events import Event
from ..model.exposure import AddressList
from ..model.ownership import Owner
from ..model.pool import Pool
from ..resources.alias import Alias
from ..resources.firewall import Firewall
from .backends import free_name
from .requests import Request

_LIMITED = re.compile(r"_p([46])(_\d+)?$")


@dataclass(frozen=True)
class Sources:
    allowed: AddressList | None  # None: anyone
    events: tuple[Event, ...] = ()
    is_closed: bool = False  # nobody may. `allowed` is then a list to keep, if any.


class SourceLimits:
    def __init__(self, owner: Owner, firewall: Firewall) -> None:
        self._owner, self._firewall = owner, firewall
        # A list that a pool has narrowed has a name of its own, so a run that lacks the pool's key does not undo that.
        self._stored = {
            (alias.service, int(match[1])): alias
            for alias in sorted(firewall.of(Alias), key=str)
            if (match := _LIMITED.search(alias.name)) and alias.members
        }

    def of(self, request: Request, frontend: Frontend, pool: Pool | None, was_served: bool) -> Sources:
        family, service = frontend.version, request.key.service
        own = request.routes[family].sources
        if pool and pool.source_ranges:
            return self._within(request, frontend, pool.source_ranges, f'the source_ranges of pool "{pool.name}"')
        stored = self._stored.get((service, family))
        if not stored or not was_served or (pool and pool.source_ranges is not None):
            return Sources(own)
        sources = self._within(
            request, frontend, AddressSet.of(stored.members), "the ranges that its pool last allowed"
        )
        if sources.is_closed:
            return replace(sources, allowed=AddressList(stored.name, "networks", stored.members, service))
        message = f"{frontend} keeps the source ranges that its pool last allowed. To lift them, set source_ranges: []."
        return replace(sources, events=(Event("SettingAbsent", message),))

    def _within(self, request: Request, frontend: Frontend, limit: AddressSet, what: str) -> Sources:
        family, service = frontend.version, request.key.service
        own, limit = request.routes[family].sources, limit.family(family)
        common = tuple((AddressSet.of(own.members) & limit if own else limit).networks())
        if not common:
            allowed = listed(list(limit.networks()), most=5)
            cause = f"its source ranges lie outside {what}, {allowed}" if limit else f"{what} have no IPv{family} range"
            message = f"IPv{family} is not forwarded: {cause}. Change one of the two, or use another pool."
            return Sources(None, (Event("SourceRangesRefused", message),), is_closed=True)
        if common[0].prefixlen == 0:
            return Sources(None)
        name = free_name(self._owner.alias_name("pool", family, service), self._firewall)
        return Sources(AddressList(name, "networks", common, service))
