"""Who holds which place, and which of its ports each holder gets."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from .addresses import InterfaceAddress, Place
from .firewall import Rule, Vip, first_position
from .notices import Notice
from .pools import Pool
from .ports import Port
from .spelling import quoted
from .terrain import Terrain
from .wishes import Wish

STATUS, CLAIM, RULE, NEW = range(4)
"""What a holding rests on, strongest first."""


@dataclass(frozen=True, eq=False)
class Holding:
    key: str
    place: Place
    pool: Pool | None
    rank: int
    ports: Collection[Port]
    rules: tuple[Rule, ...]  # its stored rules at this place
    wish: Wish | None  # None: the Service is outside the watched namespaces

    @property
    def sharing_key(self) -> tuple[str, str] | None:
        service = self.wish and self.wish.service
        return (service.record.namespace, service.sharing_key) if service and service.sharing_key else None

    @property
    def interface(self) -> str:
        return self.pool.interface if self.pool else min(rule.interface for rule in self.rules)

    def may_share_with(self, other: Holding) -> bool:
        return bool(self.pool and self.pool.shared) or (
            bool(self.sharing_key) and self.sharing_key == other.sharing_key
        )

    def precedence(self, port: Port) -> tuple[int, bool, tuple[str, str]]:
        has_rule = any(rule.port == port for rule in self.rules)
        return (self.rank, not has_rule, self.wish.seniority) if self.wish else (STATUS - 1, False, ("", self.key))


@dataclass
class Grant:
    """The ports that a holding gets rules for, and why not the others."""

    ports: list[Port] = field(default_factory=list)
    notices: list[Notice] = field(default_factory=list)


class Ledger:
    def __init__(self, terrain: Terrain, rules: Iterable[Rule], vips: Iterable[Vip]) -> None:
        self.terrain = terrain
        self._vips = {vip.address for vip in vips}
        self._at: dict[Place, list[Holding]] = defaultdict(list)
        self._of: dict[str, dict[int, Holding]] = defaultdict(dict)
        self._sharing: dict[tuple[str, str] | None, dict[Holding, None]] = defaultdict(dict)
        self._stored: dict[str, dict[Place, list[Rule]]] = defaultdict(dict)
        for rule in sorted(rules, key=lambda rule: (rule.altered, str(rule.place), rule.uuid)):
            if rule.place:
                self._stored[rule.service].setdefault(rule.place, []).append(rule)

    def ruled_places(self, key: str) -> list[Place]:
        return list(self._stored[key])

    def offer(self, wish: Wish, place: Place, rank: int) -> Holding:
        """A holding that is not yet in the ledger."""
        rules = tuple(self._stored[wish.key].get(place, ()))
        return Holding(wish.key, place, self.terrain.pool_of(place), rank, wish.node_ports.keys(), rules, wish)

    def add_bystander(self, key: str) -> None:
        for place, rules in self._stored[key].items():
            ports = {rule.port for rule in rules}
            self._at[place].append(Holding(key, place, self.terrain.pool_of(place), STATUS, ports, tuple(rules), None))

    def add(self, holding: Holding) -> None:
        self._at[holding.place].append(holding)
        self._of[holding.key][holding.place.version] = holding
        self._sharing[holding.sharing_key][holding] = None

    def remove(self, holding: Holding) -> None:
        self._at[holding.place].remove(holding)
        del self._of[holding.key][holding.place.version]
        del self._sharing[holding.sharing_key][holding]

    def of(self, key: str) -> dict[int, Holding]:
        return self._of[key]

    def beside(self, holding: Holding) -> list[Holding]:
        return [other for other in self._at.get(holding.place, ()) if other.key != holding.key]

    def partners(self, wish: Wish) -> list[Holding]:
        sharing_key = wish.service.sharing_key
        return list(self._sharing[wish.service.record.namespace, sharing_key]) if sharing_key else []

    def used(self, pool: Pool) -> int:
        return sum(1 for holders in self._at.values() if holders and holders[0].pool is pool)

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
        rivals = [other for other in self.beside(holding) if other.pool or other.rules]
        for port in holding.ports:
            if refusal := self._refusal(holding, port, rivals):
                grant.notices.append(Notice("PortRefused", f"{port} on {place} is not forwarded: {refusal}."))
            else:
                grant.ports.append(port)
        return grant

    def _refusal(self, holding: Holding, port: Port, rivals: list[Holding]) -> str:
        pool = holding.pool
        if pool and not pool.allows(port):
            return f'pool "{pool.name}" does not list that port. Use another port or pool'
        contenders = [other for other in rivals if port in other.ports]
        if contenders and (winner := min(holding, *contenders, key=lambda each: each.precedence(port))) is not holding:
            return f"{winner.key} has it. Use another port or address"
        if any(rule.port == port for rule in holding.rules):
            return ""
        for rule in self.terrain.conflicts(holding.place, holding.interface, port):
            # On an address of our own making the holder stays, provided that its rule takes nothing from the other.
            if not (pool and pool.mode == "alias" and rule.position < first_position(holding.place)):
                return f"the firewall's rule {quoted(rule.description)} has it. Use another port or address"
        return ""
