"""The addresses and pools that a Service asks to have in its status, shared out among its frontends.

A frontend has at most one address of each family, so a Service that names more has several. What it holds belongs to
the frontend that asks for it, wherever that stands in the list.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import TypeVar

from msgspec import Struct, field

from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..model.addresses import Destination, InterfaceAddress, parse_address
from ..model.cluster import Claim, Cluster, Service, read_claim
from ..model.errors import quoted
from ..model.frontend import PRIMARY, FrontendKey
from ..model.notices import Notice
from ..model.records import Address, Record
from .space import AddressSpace

MOST_FRONTENDS = 4

_NAMES = (PRIMARY, *(f"+{number}" for number in range(2, MOST_FRONTENDS + 1)))
_UNASKED = "+9"  # No frontend has this name.

D = TypeVar("D", bound=Destination)


class Ask(Struct):
    pool: str = ""
    addresses: dict[int, Address] = field(default_factory=dict)  # by family
    families: tuple[int, ...] = (4, 6)


class Asked(Record):
    frontends: dict[str, Ask]  # by name
    notices: tuple[Notice, ...] = ()
    error: str = ""  # why it gains no address


class Asks:
    def __init__(self, space: AddressSpace, cluster: Cluster, firewall: Firewall) -> None:
        self._space = space
        staying = [service for service in cluster.services if not service.leaving]
        self._asked = {service.key: self._read(service) for service in staying}
        self._names: dict[str, dict[Destination, str]] = {}  # only for Services that have, or had, several frontends
        for service in staying:
            stored = [own for own in firewall.of_service(PortForward, service.key) if not own.key.is_published]
            claim = read_claim(service.current.claim, service.current.uid)
            claims_several = len(claim) > len({place.version for place in claim})
            had_several = claims_several or any(own.frontend_name for own in stored)
            if had_several or len(self._asked[service.key].frontends) > 1:
                forwarded = sorted(filter(None, (own.destination for own in stored)), key=str)
                self._names[service.key] = self._share_out(service, claim, forwarded)

    def of(self, service: Service) -> Asked:
        return self._asked[service.key]

    def name_of(self, service: str, destination: Destination | None, otherwise: str = PRIMARY) -> str:
        """The frontend that this belongs to."""
        return self._names.get(service, {}).get(destination, otherwise) if destination else otherwise

    def among(self, key: FrontendKey, destinations: Iterable[D]) -> tuple[D, ...]:
        """Those that belong to this frontend."""
        return tuple(place for place in destinations if self.name_of(key.service, place) == key.name)

    def are_apart(self, one: Address, other: Address) -> bool:
        """Whether their pools are on different interfaces."""
        pools = (self._space.pool_of(self._space.destination_of(address)) for address in (one, other))
        return len({pool.interface for pool in pools if pool}) > 1

    def _read(self, service: Service) -> Asked:
        notices: list[Notice] = []
        try:
            asks, error = self._grouped(service, _addresses(service, notices)), ""
        except ValueError as cause:
            asks, error = [Ask(service.pools[0] if service.pools else "", families=service.families)], str(cause)
        unmeetable = (ask for ask in asks if error or (ask.pool and ask.pool not in self._space.pools))
        if slip := next(unmeetable, None):  # It keeps all that it has.
            held = Counter(place.version for place in read_claim(service.current.claim, service.current.uid))
            asks += [Ask(slip.pool, families=service.families) for _ in range(len(asks), max(held.values(), default=0))]
        return Asked(dict(zip(_NAMES, asks, strict=False)), tuple(notices), error)

    def _grouped(self, service: Service, addresses: Sequence[Address]) -> list[Ask]:
        asks = [Ask(name, families=service.families) for name in service.pools[: MOST_FRONTENDS + 1] or [""]]
        for written in addresses:
            following = (pool for pool in self._space.pools.values() if written in pool.host_parts)
            address = next(
                (pool.in_its_prefix(written) for pool in following if pool.name in (service.pools or [pool.name])),
                written,
            )
            holder = self._space.pool_of(self._space.destination_of(address)) if len(service.pools) > 1 else None
            pool = holder.name if holder and holder.name in service.pools else asks[0].pool
            ask = next((ask for ask in asks if ask.pool == pool and address.version not in ask.addresses), None)
            if not ask:
                asks.append(ask := Ask(pool, families=()))
            ask.addresses[address.version] = address
        if len(asks) > MOST_FRONTENDS:
            raise ValueError(
                f"It asks for more than the limit of {MOST_FRONTENDS} addresses of a family. Ask for fewer."
            )
        for ask in reversed(asks):
            named = self._space.pools.get(ask.pool)
            offered = [family for family in ask.families if not named or named.has_family(family)] or ask.families
            # The first answers for each family that no other has.
            left = set(service.families).difference(*(other.families for other in asks[1:])) if ask is asks[0] else ()
            ask.families = tuple(family for family in service.families if family in (*offered, *ask.addresses, *left))
        return asks

    def _share_out(self, service: Service, claim: Claim, forwarded: Sequence[Destination]) -> dict[Destination, str]:
        """What no frontend asks for goes to one that has nothing of its family yet, or else to none."""
        asks, space = self._asked[service.key].frontends, self._space
        places = dict.fromkeys((*claim, *forwarded, *service.current.addresses))
        interfaces = {place.version: place for place in places if isinstance(place, InterfaceAddress)}

        def meaning_of(address: Address) -> Destination:
            """An interface's address goes with the interface, also after a new lease or without its pool."""
            place = space.destination_of(address)
            return place if space.pool_of(place) or address in forwarded else interfaces.get(address.version, place)

        standing_for = {
            place: meaning_of(place) if isinstance(place, Address) and place not in claim else place for place in places
        }

        def is_asked(place: Destination, ask: Ask) -> bool:
            if asked := ask.addresses.get(place.version):
                return place in (asked, space.destination_of(asked))
            pool = space.pool_of(place)
            return bool(ask.pool) and ask.pool in (claim.get(place), pool and pool.name)

        names: dict[Destination, str] = {}
        taken: set[tuple[str, int]] = set()

        def interface_of(place: Destination) -> str:
            return pool.interface if (pool := space.pool_of(place)) else ""

        def preference(place: Destination, name: str) -> int:
            """Least for the frontend that asks for it, then for the one with its other family. 3 is for none."""
            if place.version in asks[name].families and is_asked(place, asks[name]):
                return 0
            # Beside a claim, a mere forward is what a move has left behind.
            others = (other for other, own in names.items() if own == name and (other in claim or not claim))
            is_beside = interface_of(place) in map(interface_of, others)
            if place.version in asks[name].families:
                asked = map(space.destination_of, asks[name].addresses.values())
                return 1 if is_beside or interface_of(place) in map(interface_of, asked) else 2
            is_replaced = any(
                place.version in ask.addresses or (ask.pool and place.version in ask.families) for ask in asks.values()
            )
            return 1 if is_beside and not is_replaced else 3

        unnamed = [place for place in dict.fromkeys(standing_for.values()) if place.version in service.families]
        while choices := [
            (preference(place, name), turn, name)
            for turn, place in enumerate(unnamed)
            for name in asks
            if (name, place.version) not in taken and preference(place, name) < 3
        ]:
            _, turn, name = min(choices)
            names[place := unnamed.pop(turn)] = name
            taken.add((name, place.version))
            asks[name].families = tuple(own for own in service.families if own in (place.version, *asks[name].families))
        return {place: names.get(standing, _UNASKED) for place, standing in standing_for.items()}


def _addresses(service: Service, notices: list[Notice]) -> list[Address]:
    if errors := service.annotation_errors("address"):
        raise ValueError(f"{errors[0]}.")
    asked = []
    for text in list(dict.fromkeys(service.addresses))[: 2 * MOST_FRONTENDS + 1]:
        if not (address := parse_address(text)):
            raise ValueError(f"The requested address {quoted(text)} is not an IP address. Correct or remove it.")
        if address.is_unspecified:
            raise ValueError(f"{address} asks for DHCP, which is not supported. Request an address or a pool instead.")
        asked.append(address)
    usable = [address for address in dict.fromkeys(asked) if address.version in service.families]
    for address in (address for address in asked if address not in usable):
        message = f"{address} is requested, but ipFamilies has no IPv{address.version}. Change one of the two."
        if not usable:
            raise ValueError(message)
        notices.append(Notice("NoVIP", message))
    return usable
