"""Who holds which place, and which of its ports each holder gets."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property

from .addresses import InterfaceAddress, Place
from .firewall import Rule, Vip, first_position
from .notices import Notice
from .pools import Pool
from .ports import Port
from .spelling import listed, quoted
from .terrain import Terrain
from .wishes import SharingKey, Wish

STATUS, CLAIM, RULE, NEW = range(4)
"""What a holding rests on, strongest first."""


@dataclass(frozen=True, eq=False)
class Holding:
    key: str
    place: Place
    pool: Pool | None
    interface: str
    rank: int
    ports: Collection[Port]
    rules: tuple[Rule, ...]  # its stored rules at this place
    wish: Wish | None  # None: the Service is outside the watched namespaces

    @property
    def sharing_key(self) -> SharingKey | None:
        return self.wish.sharing_key if self.wish else None

    @property
    def is_shown(self) -> bool:
        """Both its status and its claim have it."""
        return self.rank == STATUS and self.wish is not None and self.place in self.wish.claim

    @cached_property
    def ruled_ports(self) -> set[Port]:
        return {rule.port for rule in self.rules}

    def precedence(self, port: Port) -> tuple[int, bool, tuple[str, str]]:
        if not self.wish:
            return STATUS - 1, False, ("", self.key)
        is_ruled = port in self.ruled_ports
        # An outage empties a status. That must not hand a running Service's port to its neighbour.
        return STATUS if self.rank == CLAIM and is_ruled else self.rank, not is_ruled, self.wish.seniority


@dataclass
class Grant:
    """The ports that a holding gets rules for, and why not the others."""

    ports: list[Port] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


class Ledger:
    """Indexed so that no question costs more when a thousand Services share an address."""

    def __init__(self, terrain: Terrain, rules: Iterable[Rule], vips: Iterable[Vip]) -> None:
        self.terrain = terrain
        self._vips: dict[Place | None, Vip] = {vip.address: vip for vip in vips}
        self._of: dict[str, dict[int, Holding]] = defaultdict(dict)
        self._at: dict[Place, dict[SharingKey | None, dict[str, Holding]]] = defaultdict(dict)
        self._on_port: dict[tuple[Place, Port], list[Holding]] = defaultdict(list)
        self._sharing: dict[SharingKey | None, Counter[Place]] = defaultdict(Counter)
        self._used: Counter[str] = Counter()  # places, by pool
        self._stored: dict[str, dict[Place, list[Rule]]] = defaultdict(dict)
        self.bystanders: dict[Place, str] = {}  # for each place, one Service outside the watched namespaces
        for rule in sorted(rules, key=lambda rule: (rule.altered, str(rule.place), rule.uuid)):
            if rule.place:
                self._stored[rule.service].setdefault(rule.place, []).append(rule)

    def ruled_places(self, key: str) -> list[Place]:
        return list(self._stored[key])

    def offer(self, wish: Wish, place: Place, rank: int) -> Holding:
        """A holding that is not yet in the ledger."""
        return self._holding(wish.key, place, rank, wish.node_ports.keys(), wish)

    def add_bystander(self, key: str) -> None:
        for place, rules in self._stored[key].items():
            self.bystanders.setdefault(place, key)
            self.add(self._holding(key, place, STATUS, {rule.port for rule in rules}, None))

    def _holding(self, key: str, place: Place, rank: int, ports: Collection[Port], wish: Wish | None) -> Holding:
        rules, pool = tuple(self._stored[key].get(place, ())), self.terrain.pool_of(place)
        home = place if isinstance(place, InterfaceAddress) else pool or self._vips.get(place)
        interface = home.interface if home else min((rule.interface for rule in rules), default="")
        return Holding(key, place, pool, interface, rank, ports, rules, wish)

    def add(self, holding: Holding) -> None:
        if holding.pool and not self._at[holding.place]:
            self._used[holding.pool.name] += 1
        self._of[holding.key][holding.place.version] = holding
        self._at[holding.place].setdefault(holding.sharing_key, {})[holding.key] = holding
        self._sharing[holding.sharing_key][holding.place] += 1
        for contenders in self._contests(holding):
            contenders.append(holding)

    def remove(self, holding: Holding) -> None:
        place, sharing_key = holding.place, holding.sharing_key
        del self._of[holding.key][place.version]
        del self._at[place][sharing_key][holding.key]
        self._sharing[sharing_key][place] -= 1
        if not self._sharing[sharing_key][place]:
            del self._sharing[sharing_key][place], self._at[place][sharing_key]
        if holding.pool and not self._at[place]:
            self._used[holding.pool.name] -= 1
        for contenders in self._contests(holding):
            contenders.remove(holding)

    def _contests(self, holding: Holding) -> list[list[Holding]]:
        # With neither a pool nor a rule it gets no port, and so takes none from anyone.
        ports = holding.ports if holding.pool or holding.rules else ()
        return [self._wanting(holding.place, port) for port in ports]

    def _wanting(self, place: Place, port: Port) -> list[Holding]:
        """An interface and its present address are two places with one set of ports."""
        return self._on_port[self.terrain.address_of(place) or place, port]

    def of(self, key: str) -> dict[int, Holding]:
        return self._of[key]

    def is_taken(self, place: Place, port: Port | None) -> bool:
        """Whether anyone has that port there; with no port, whether anyone is there at all."""
        return bool(self._wanting(place, port) if port else self._at.get(place))

    def strangers(self, holding: Holding) -> Iterator[Holding]:
        """Those at its place with which it may not start to share."""
        if not (holding.pool and holding.pool.shared):
            for sharing_key, group in self._at[holding.place].items():
                if not sharing_key or sharing_key != holding.sharing_key:
                    yield from (other for other in group.values() if other.key != holding.key)

    def contenders(self, holding: Holding, port: Port) -> list[Holding]:
        return [other for other in self._wanting(holding.place, port) if other.key != holding.key]

    def partners_places(self, wish: Wish) -> list[Place]:
        return list(self._sharing[wish.sharing_key]) if wish.sharing_key else []

    def used(self, pool: Pool) -> int:
        return self._used[pool.name]

    def grant(self, holding: Holding) -> Grant:
        grant, place = Grant(), holding.place
        if not holding.wish or place.version not in holding.wish.routes:
            return grant
        if not holding.pool:
            state = "It stays in service" if holding.rules else "It stays reserved, with no rules"
            fix = "Add it to a pool, request another address, or set opnsense_lb_renumber."
            grant.notices.append(Notice("AddressOutsidePools", f"No pool holds {place}. {state}. {fix}"))
            if not holding.rules:
                return grant
        elif holding.pool.mode == "alias" and not isinstance(place, InterfaceAddress):
            makes_vip = place not in self._vips and not self.terrain.has_foreign_vip(place)
            if makes_vip and (use := self.terrain.network_use(place)):
                grant.notices.append(Notice("NoVIP", f"{place} is {use}. Request another address."))
                return grant
        by_refusal: dict[str, list[Port]] = defaultdict(list)
        for port in holding.ports:
            by_refusal[self._refusal(holding, port)].append(port)
        grant.ports = by_refusal.pop("", [])
        for refusal, ports in by_refusal.items():
            grant.notices.append(Notice("PortRefused", f"{listed(ports)} on {place} is not forwarded: {refusal}."))
        return grant

    def _refusal(self, holding: Holding, port: Port) -> str:
        pool, is_new = holding.pool, port not in holding.ruled_ports
        if pool and not pool.allows(port):
            return f'pool "{pool.name}" does not list that port. Use another port or pool'
        # Only the pool knew which ports the firewall needs for itself there.
        if not pool and is_new and holding.place not in self._vips:
            return "an address outside the pools gets no new port. Add it to a pool"
        contenders = self.contenders(holding, port)
        if contenders and (winner := min(holding, *contenders, key=lambda each: each.precedence(port))) is not holding:
            return f"{winner.key} has it. Use another port or address"
        for rule in self.terrain.conflicts(holding.place, holding.interface, port) if is_new else ():
            # On an address of our own making the holder stays, provided that its rule takes nothing from the other.
            if not (pool and pool.mode == "alias" and rule.position < first_position(holding.place)):
                return f"the firewall's rule {quoted(rule.description)} has it. Use another port or address"
        return ""
