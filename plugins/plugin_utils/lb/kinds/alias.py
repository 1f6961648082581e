"""An alias, under Firewall: Aliases. It lists a Service's backends, or the sources that may reach it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import count

from ..model.addresses import AddressSet, Network, in_order, parse_network
from ..model.frontend import ServicePlan
from ..model.ownership import Mark
from ..model.parsing import is_alias
from ..model.records import replace
from .endpoint import Endpoint, Fields, Row, is_set, key_of, number, text
from .firewall import Context, Firewall, Reference, Resource

# A group of a host alias would lose its live edits whenever OPNsense resolves that alias again.
_TYPES = {"addresses": "host", "networks": "network", "backends": "network", "a list": "networkgroup"}
_LIST_OF_BACKENDS = re.compile(r"_l(ist)?[46](_\d+)?$")


class Alias(Resource, kw_only=True):
    kind = "alias"
    title = "alias"
    phase = "support"
    scopes = ("cluster", "service")
    step = "table"
    api = Endpoint(
        privilege="Firewall: Alias: Edit",
        controller="firewall/alias",
        noun="item",
        apply="firewall/alias/reconfigure",
        root=("alias", "aliases", "alias"),
        live_state="firewall/alias/search_item",
        reapply_pauses=(1, 3),  # An apply fills no table while OPNsense's own refresh runs.
    )

    name: str
    holds: str  # "addresses" or "networks"; for a live table, "a list", which holds "backends"
    members: tuple[Network, ...]
    nests: str = ""  # that list's name
    aliases: tuple[str, ...] = ()  # the administrator's, in a list of sources

    def __str__(self) -> str:
        return self.name

    @classmethod
    def desire(cls, planned: ServicePlan, context: Context) -> Iterator[Alias]:
        sources = (frontend.sources for frontend in planned.frontends if frontend.sources)
        guarded = (listing for frontend in planned.frontends for _, listing in frontend.guards)
        for listing in (own for own in (*planned.backends.values(), *sources, *guarded) if own.is_ours):
            alias = cls(
                name=listing.name,
                holds=listing.holds,
                members=listing.members,
                aliases=listing.aliases,
                description=context.owner.mark(listing.service),
                service=listing.service,
            )
            if listing.saved_in:
                # The group keeps the name that forwards have, so that they need no change, and lose no packet.
                yield replace(alias, name=listing.saved_in, holds="backends")
                alias = replace(alias, holds="a list", members=(), nests=listing.saved_in)
            yield alias

    @property
    def identity(self) -> str:
        return self.name

    @property
    def references(self) -> tuple[Reference, ...]:
        return ((self.kind, self.nests),) if self.nests else ()

    def stands_in_for(self, planned: Alias) -> bool:
        is_live = bool(self.nests or planned.nests or self.holds == "backends")
        overlaps = not {*self.members, *self.aliases}.isdisjoint((*planned.members, *planned.aliases))
        return not self.altered and (is_live or overlaps)

    def admits_no_more_than(self, planned: Alias) -> bool:
        """Whether this stored list of sources lets nobody in whom `planned` keeps out."""
        has_more = AddressSet.of(self.members) - AddressSet.of(planned.members) or set(self.aliases) - set(
            planned.aliases
        )
        return not self.altered and not has_more

    def loses_members_to(self, planned: Alias) -> bool:
        return self.altered or not (planned.nests or set(self.members) <= set(planned.members))

    def encode(self) -> Fields:
        members = (member if self.holds == "networks" else member.network_address for member in self.members)
        return {
            "enabled": "1",
            "name": self.name,
            "type": _TYPES[self.holds],
            "content": self.nests or "\n".join([*map(str, members), *self.aliases]),
            "description": self.description,
        }

    @classmethod
    def decode(cls, row: Row, mark: Mark) -> Alias:
        entries, holds = text(row, "content").split(), key_of(_TYPES, text(row, "type"))
        nests = entries.pop(0) if holds == "a list" and entries else ""
        if holds == "networks" and _LIST_OF_BACKENDS.search(text(row, "name")):
            holds = "backends"
        aliases = tuple(sorted(filter(is_alias, entries))) if holds == "networks" else ()
        members = [parse_network(entry) for entry in entries if entry not in aliases]
        return cls(
            name=text(row, "name"),
            holds=holds or "networks",
            members=in_order(filter(None, members)),
            nests=nests,
            aliases=aliases,
            altered=not (holds and is_set(row, "enabled") and all(members)),
        )

    @classmethod
    def unloaded(
        cls, ours: Sequence[Alias], live_state: Sequence[Row], earlier: Mapping[str, Row], or_doubtful: bool
    ) -> dict[Alias, str]:
        rows = {text(row, "uuid"): row for row in live_state}
        why = "the firewall has not filled its table. The next pass applies it again."
        now, before = ({text(row, "name"): row for row in reading} for reading in (live_state, earlier.values()))
        return {
            alias: why
            for alias in ours
            if alias.uuid in rows  # or it has just been deleted
            and not _is_loaded(
                _expanded(rows[alias.uuid], now), _expanded(earlier.get(alias.uuid, {}), before), or_doubtful
            )
        }

    @classmethod
    def load_errors(cls, message: str) -> dict[str, str]:
        # What follows in braces is sizes, which differ from one time to the next.
        found = re.findall(r"Error loading alias \[([^\]]+)\]:([^{\n<]*)", message)
        return {name: why.strip(" .")[:200] for name, why in found}


def live_tables(firewall: Firewall) -> list[Alias]:
    return [alias for alias in firewall.of(Alias) if alias.nests]


def _expanded(row: Row, by_name: Mapping[str, Row]) -> Row:
    """A group, with the members of the list that it nests."""
    nested = by_name.get(text(row, "content")) if text(row, "type") == _TYPES["a list"] else None
    return row | {"content": text(nested, "content")} if nested else row


def _is_loaded(row: Row, earlier: Row, needs_proof: bool) -> bool:
    """The count of entries misses a swap of members. The time of the last update shows one."""
    nested = sum(map(is_alias, _entries(row)))
    surplus = number(row, "current_items") - len(_entries(row)) + nested
    if surplus < 0 or (surplus and not nested and text(row, "type") != _TYPES["a list"]):  # Live tables may have more.
        return False
    if not earlier or _entries(earlier) == _entries(row) or earlier.get("last_updated") != row.get("last_updated"):
        return True
    # That time also stays if the table's members do, as when a range moves into an alias of the administrator's.
    return not needs_proof and any(map(is_alias, _entries(earlier) | _entries(row)))


def _entries(row: Row) -> set[str]:
    return set(text(row, "content").split())


def free_name(name: str, firewall: Firewall) -> str:
    """An alias that has lost our mark is no longer ours to write or to trust, so step aside."""
    return next(free for n in count(1) if (free := name if n == 1 else f"{name}_{n}") not in firewall.foreign_aliases)
