"""Who may connect: a Service's own ranges and aliases, within what its pool allows.

Aliases only form unions. So a denial is a guard before the forward, and so is a ceiling that cannot be worked out.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice

from ..kinds.alias import Alias, free_name
from ..kinds.firewall import Firewall, ForeignAlias
from ..kinds.guard import Guard
from ..kinds.port_forward import PortForward, as_network
from ..model.addresses import EVERYWHERE, AddressSet, Network, in_order, parse_network
from ..model.cluster import Service
from ..model.errors import listed, quoted
from ..model.frontend import AddressList, FrontendKey, Guards
from ..model.notices import Notice
from ..model.ownership import TAG, Owner
from ..model.records import Record, replace
from ..settings.pool_forms import Sources
from ..settings.pools import Pool

MOST_SOURCE_RANGES = 5000

_DOWNLOADED = ("geoip", "url", "urltable", "urljson", "asn")


class Clients(Record):
    """Who may connect in one family."""

    allowed: AddressList | None = None  # None: anyone
    guards: Guards = ()


class ClosedError(Exception):
    """Nobody may connect. The message has the cause and the fix."""


class SourceLists:
    def __init__(self, owner: Owner, firewall: Firewall) -> None:
        self._owner, self._firewall = owner, firewall
        self._fault_within = cache(self._find_fault)

    def asked_by(self, key: FrontendKey, service: Service, notices: list[Notice]) -> dict[int, Clients]:
        """For each family that is let in at all. In doubt, nobody is."""
        try:
            ranges = _ranges_of(service)
            aliases, guards = self._allowed(service.allow_from, notices), self._denied(service.deny_from)
        except ClosedError as error:
            notices.append(Notice("SourceRangesRefused", f"Nothing is forwarded: {error}."))
            return {}
        by_family = {}
        for family in service.families:
            own = [network for network in ranges or () if network.version == family]
            if own or aliases or ranges is None:
                by_family[family] = Clients(self._list("sources", key, family, own, aliases), guards)
            else:
                cause = f"no source range is IPv{family}. Add one, or drop that family"
                cause = "all its sources are denied. Deny fewer" if service.denies_source_ranges else cause
                notices.append(Notice("SourceRangesRefused", f"IPv{family} is not forwarded: {cause}."))
        return by_family

    def within_pool(
        self, clients: Clients, pool: Pool, key: FrontendKey, family: int, notices: list[Notice]
    ) -> Clients:
        if pool.deny_from:
            clients = replace(clients, guards=(*clients.guards, *self._denied(pool.deny_from)))
        if not (limit := pool.source_ranges):
            return clients
        widest, aliases, own = limit.addresses.family(family), self._allowed(limit.aliases, notices), clients.allowed
        if not aliases and not (own and own.aliases and widest):
            name = self._name("pool", key, family)
            return _narrowed(clients, name, Sources(widest), f'the source_ranges of pool "{pool.name}"', key, family)
        ceiling = self._list("pool", key, family, _networks(widest), aliases)
        if not own or not ceiling:
            return replace(clients, allowed=own or ceiling)
        is_within = _as_sources(own).is_within(Sources(widest, aliases), [family])
        # An alias of the pool's that the Service leaves out may hold exceptions.
        is_within = is_within and set(own.aliases) == set(aliases)
        if is_within:
            return clients
        if ceiling.is_ours:  # The forward may still name the pool's list, which must not widen meanwhile.
            ceiling = replace(ceiling, name=self._name("ceiling", key, family))
        return replace(clients, guards=(*clients.guards, ("ceiling", ceiling)))

    def within_present(
        self, clients: Clients, forwards: Sequence[PortForward], key: FrontendKey, family: int
    ) -> Clients:
        """No more than these forwards let in, with the guards that they have."""
        for name in sorted({forward.sources for forward in forwards if forward.sources}):
            present, own = self._present(name), clients.allowed
            limit = Sources(AddressSet.of(present.members).family(family), present.aliases)
            if not (limit and own and own.name == name and _as_sources(own).is_within(limit, [family])):
                clients = _narrowed(clients, name, limit, "the ranges that it has now", key, family)
        places = {as_network(forward.destination) for forward in forwards}
        stored = self._firewall.of_service(Guard, key.service)
        for guard in {(own.role, own.listing, own.family, own.destination): own for own in stored}.values():
            if guard.role != "others" and guard.family == family and guard.destination in places:
                listing = self._present(guard.listing)
                self._denied(listing.aliases if guard.role == "denied" else ())
                if not (listing.members or listing.aliases):
                    raise ClosedError(f"the alias {quoted(guard.listing)}, which limits it, is gone. Mend the pools")
                clients = replace(clients, guards=(*clients.guards, (guard.role, listing)))
        return clients

    def faults_of(self, pool: Pool) -> Iterator[Notice]:
        """What each Service of this pool would be told about the pool's aliases."""
        for name in dict.fromkeys((*pool.source_ranges.aliases, *pool.deny_from)):
            notices: list[Notice] = []
            try:
                self._denied([name] if name in pool.deny_from else [])
                if not self._firewall.foreign_aliases[self._usable(name)].entries and name in pool.deny_from:
                    notices.append(
                        Notice("EmptyAlias", f"The alias {quoted(name)} has no entries, and keeps nobody out.")
                    )
                self._allowed([name] if name in pool.source_ranges.aliases else [], notices)
            except ClosedError as error:
                notices.append(Notice("SourceRangesRefused", f"Nothing is forwarded: {error}."))
            yield from notices

    def _present(self, name: str) -> AddressList:
        """If a list of ours is no longer ours, it is not known who may connect, so it is empty."""
        if stored := self._firewall.find(Alias, name):
            return AddressList(
                name, "networks", stored.members, stored.service, aliases=self._allowed(stored.aliases, [])
            )
        is_theirs = name in self._firewall.foreign_aliases and not _is_generated(name)
        return _as_it_is(self._usable(name)) if is_theirs else AddressList(name, "networks", (), "")

    def _name(self, purpose: str, key: FrontendKey, family: int) -> str:
        return free_name(self._owner.alias_name(purpose, family, str(key)), self._firewall)

    def _list(
        self, purpose: str, key: FrontendKey, family: int, ranges: Sequence[Network], aliases: tuple[str, ...]
    ) -> AddressList | None:
        if not (ranges or aliases) or any(network.prefixlen == 0 for network in ranges):
            return None
        if len(aliases) == 1 and not ranges:
            return _as_it_is(aliases[0])
        return AddressList(self._name(purpose, key, family), "networks", in_order(ranges), key.service, aliases=aliases)

    def _allowed(self, written: Sequence[str], notices: list[Notice]) -> tuple[str, ...]:
        names = tuple(sorted(set(map(self._usable, written))))
        for name in names:
            if not self._firewall.foreign_aliases[name].entries:
                message = f"The alias {quoted(name)} has no entries, and lets nobody in. Check it on the firewall."
                notices.append(Notice("EmptyAlias", message))
        return names

    def _denied(self, written: Sequence[str]) -> Guards:
        """Each has a guard of its own. In a union, an exception in one list would be a hole in another."""
        names = sorted(set(map(self._usable, written)))
        if fault := next(filter(None, map(self._fault_within, names)), ""):
            raise ClosedError(f"{fault}, so it would keep nobody out. Check it on the firewall")
        return tuple(("denied", _as_it_is(name)) for name in names)

    def _usable(self, written: str) -> str:
        """The alias's own spelling."""
        known = self._firewall.foreign_aliases
        alike = [written] if written in known else [name for name in known if name.lower() == written.lower()]
        if len(alike) != 1 or _is_generated(written):
            raise ClosedError(f"the firewall has no alias {quoted(written)}. Name one from Firewall: Aliases")
        if known[alike[0]].type == "port":
            raise ClosedError(f"the alias {quoted(written)} lists ports. Name one that lists addresses")
        if not known[alike[0]].enabled:
            raise ClosedError(f"the alias {quoted(written)} is disabled. Have it enabled on the firewall")
        return alike[0]

    def _find_fault(self, name: str) -> str:
        """Why this alias, or one that it nests, is empty against its administrator's will."""
        known, seen, waiting = self._firewall.foreign_aliases, {name}, [name]
        faulty = {key: why for key, own in known.items() if (why := self._why_empty(own))}
        while faulty and waiting:  # Splitting a long alias is slow, and needless while all are sound.
            alias = known[inner := waiting.pop()]
            if inner in faulty:
                return f"the alias {quoted(inner)} {faulty[inner]}"
            nested = set() if alias.type in _DOWNLOADED else (known.keys() & alias.content.split()) - seen
            seen |= nested
            waiting += sorted(nested)
        return ""

    def _why_empty(self, alias: ForeignAlias) -> str:
        if not alias.enabled:
            return "is disabled"
        if alias.type not in _DOWNLOADED:
            return ""
        if self._firewall.are_tables_full:
            return 'may not fit within "Firewall Maximum Table Entries"'
        return "" if alias.entries else "has no entries"


def _as_sources(listing: AddressList) -> Sources:
    return Sources(AddressSet.of(listing.members), listing.aliases)


def _as_it_is(alias: str) -> AddressList:
    return AddressList(alias, "networks", (), "", aliases=(alias,))


def _is_generated(alias: str) -> bool:
    """Whether it is ours or another cluster's. Naming it would keep it from being deleted."""
    return bool(re.match(f"{TAG}_", alias.lower()))


def _narrowed(clients: Clients, name: str, limit: Sources, what: str, key: FrontendKey, family: int) -> Clients:
    """`name` is that of the list of sources within the limit."""
    own, widest = clients.allowed, limit.addresses
    common = _networks(AddressSet.of(own.members) & widest if own else widest)
    aliases = tuple(alias for alias in limit.aliases if not own or alias in own.aliases)
    if not common and not aliases:
        outside = f"its source ranges lie outside {what}, {listed([*_networks(widest), *limit.aliases], most=5)}"
        cause = outside if limit else f"{what} have no IPv{family} range"
        raise ClosedError(f"{cause}. Change one of the two, or use another pool")
    is_anyone = common and not common[0].prefixlen
    return replace(
        clients, allowed=None if is_anyone else AddressList(name, "networks", common, key.service, aliases=aliases)
    )


@lru_cache(maxsize=256)
def _networks(addresses: AddressSet) -> tuple[Network, ...]:
    return tuple(addresses.networks())


def _ranges_of(service: Service) -> list[Network] | None:
    """None: it lists none."""
    if errors := service.annotation_errors("sources"):
        raise ClosedError(errors[0][0].lower() + errors[0][1:])
    if not (written := service.source_ranges):
        return None
    if len(written) > MOST_SOURCE_RANGES:
        raise ClosedError(f"{len(written)} source ranges are more than the limit of {MOST_SOURCE_RANGES}. Merge some")
    networks = []
    for text in written:
        if not (network := parse_network(text)):
            raise ClosedError(f"the source range {quoted(text)} cannot be used. Write it like 198.51.100.0/24")
        networks.append(network)
    if not service.denies_source_ranges:
        return networks
    if service.allow_from:
        raise ClosedError("it denies its ranges and also allows aliases. Deny an alias with opnsense.org/deny-from")
    others = list(islice((EVERYWHERE - AddressSet.of(networks)).networks(), MOST_SOURCE_RANGES + 1))
    if len(others) > MOST_SOURCE_RANGES:
        raise ClosedError(f"denying these leaves more ranges than the limit of {MOST_SOURCE_RANGES}. Deny fewer")
    return others
