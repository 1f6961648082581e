"""A request for each pool in which a Service asks to be published. The pool's name is the frontend's name."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial

from ..config.settings import Settings
from ..messages import listed, quoted
from ..model.addresses import Address, Frontend
from ..model.claims import Claim, read_claim
from ..model.cluster import Cluster, Service, ServiceState
from ..model.events import Event
from ..model.exposure import FrontendKey
from ..model.ownership import Owner
from ..model.publishing import Publishing
from ..resources.firewall import Firewall
from ..resources.port_forward import PortForward
from .backends import AddressLists, Backends
from .port_selection import node_ports_of
from .requests import Request, misread, published_pools, routes_of, unmet
from .targets import Targets

MOST_POOLS = 4


class PublishedRequests:
    def __init__(self, settings: Settings, owner: Owner, cluster: Cluster, firewall: Firewall) -> None:
        self._settings, self._owner, self._cluster, self._firewall = settings, owner, cluster, firewall
        self._pools = {pool.name: pool for pool in settings.pools}
        asking = () if settings.teardown else cluster.services
        self._asking = [(each, each.publishing) for each in asking if each.publishing]

    def needs_interfaces(self) -> bool:
        """Whether `read` looks at the firewall's interface overview."""
        return any(
            self._targets.needs_interfaces(FrontendKey(service.key, name), service, pool)
            for service, _ in self._asking
            for name in published_pools(service)
            if (pool := self._pools.get(name)) and pool.publish
        )

    def read(self) -> tuple[list[Request], dict[str, list[Event]]]:
        """Also return, by Service, why some of what it asks for is refused."""
        events: dict[str, list[Event]] = defaultdict(list)
        return [each for one in self._asking for each in self._of(*one, events[one[0].key])], events

    def _of(self, service: Service, asked: Publishing, events: list[Event]) -> Iterator[Request]:
        if asked.waits_for:
            fix = f"If that instance is gone for good, remove the finalizer {asked.waits_for}."
            events.append(Event("PublishRefused", f"It is not published until another instance lets go of it. {fix}"))
            return
        names, doubts = published_pools(service), misread(service, "address", "publish")
        if len(names) > MOST_POOLS:
            doubts.append(f"It names {len(names)} pools, more than the limit of {MOST_POOLS}. Name fewer")
        events += [Event("PublishRefused", f"It gets no new published address. {each}.") for each in doubts]
        if not service.current.has_class:  # A Service of ours is told with its primary frontend.
            events += unmet(service, "extra", "hostnames")
        claim = read_claim(service.current.published.claim, service.current.uid)
        # Each frontend takes the families that its pool has, since a WAN often has only one.
        service = replace(service, needs_all_families=False)
        keys, claimed = (FrontendKey(service.key, name) for name in names), set(claim.values())
        # Tenants can write a claim, so the limit holds for what it claims too.
        within_limit = sorted(keys, key=lambda key: (key not in self._forwards, key.name not in claimed))[:MOST_POOLS]
        for key in sorted(within_limit):
            name, pool = key.name, self._pools.get(key.name)
            own = {frontend: name for frontend in claim if claim[frontend] == name}
            is_held = key in self._forwards or bool(own and service.current.published.has_finalizer)
            if doubts and not is_held:
                continue
            if pool and pool.publish:
                request = self._request(key, service, asked, own, partial(self._targets.allowed, key, service, pool))
                yield replace(request, is_fixed=bool(doubts))
            elif is_held and not (pool and pool.publish is False):
                yield self._as_it_stands(key, service, asked, own)
            else:
                events.append(self._refusal(key))

    def _request(
        self,
        key: FrontendKey,
        service: Service,
        asked: Publishing,
        claim: Claim,
        find_targets: Callable[[list[Event]], list[Address]],
    ) -> Request:
        events: list[Event] = []
        backends: Callable[[int], Backends] = partial(self._lists.backends, service)
        if not service.current.has_class:
            backends = partial(self._lists.targets, key, find_targets(events))
            service = replace(service, ports=tuple(replace(each, node_port=each.number) for each in service.ports))
        # What was misspelt may have been meant to narrow the ports.
        ports = {} if misread(service, "publish") else node_ports_of(service, events, asked.only_ports)
        routes = routes_of(key, service, self._lists, backends, events) if ports else {}
        return Request(
            key=key,
            service=service,
            shown=self._in_service(key, service.current, claim),
            claim=claim,
            has_our_finalizer=service.current.published.has_finalizer,
            node_ports=ports,
            routes=routes,
            pool=key.name,
            addresses={},
            bad_request="",
            events=tuple(events),
        )

    def _in_service(self, key: FrontendKey, current: ServiceState, claim: Claim) -> tuple[Address, ...]:
        """Unlike a status, tenants can write what the annotation shows. So that counts only where we remember it."""
        remembered = self._remembered.get((key, current.uid), ())
        known = {each.frontend for each in self._forwards.get(key, ())}
        known |= {each for each in remembered if str(each) in current.published.shown.split(",")}
        return tuple(each for each in claim if each in known and isinstance(each, Address))

    def _as_it_stands(self, key: FrontendKey, service: Service, asked: Publishing, claim: Claim) -> Request:
        """A run that lacks the pool's `publish` key takes nothing away, and opens nothing new."""
        request = self._request(key, service, asked, claim, lambda _: self._targets.in_use(key, service))
        forwards = self._forwards.get(key, ())
        ports, families = {each.port for each in forwards}, {f.frontend.version for f in forwards if f.frontend}
        message = (
            f'The settings do not say whether pool "{key.name}" may publish, so what is published there stays, and '
            "gains nothing. Set publish on that pool: true, or false to remove it."
        )
        return replace(
            request,
            node_ports={port: number for port, number in request.node_ports.items() if port in ports},
            routes={family: route for family, route in request.routes.items() if family in families},
            events=(*request.events, Event("SettingAbsent", message)),
            is_fixed=True,
        )

    def _refusal(self, key: FrontendKey) -> Event:
        others = listed([name for name, pool in self._pools.items() if pool.publish and pool.admits(key.namespace)])
        cause = "does not allow publishing" if key.name in self._pools else "does not exist"
        fix = "Have publish: true set on a pool" + (f", or name one that has it: {others}." if others else ".")
        return Event("PublishRefused", f"Pool {quoted(key.name)} {cause}. {fix}")

    @cached_property
    def _lists(self) -> AddressLists:
        return AddressLists(self._settings, self._owner, self._cluster, self._firewall)

    @cached_property
    def _targets(self) -> Targets:
        return Targets(self._settings.pools, self._cluster, self._firewall)

    @cached_property
    def _remembered(self) -> dict[tuple[FrontendKey, str], tuple[Frontend, ...]]:
        """By frontend and the Service's UID."""
        entries = self._cluster.memory.addresses
        return {(FrontendKey(each.service, each.frontend_name), each.uid): each.frontends for each in entries}

    @cached_property
    def _forwards(self) -> dict[FrontendKey, list[PortForward]]:
        forwards: dict[FrontendKey, list[PortForward]] = {}
        for forward in self._firewall.of(PortForward):
            forwards.setdefault(forward.key, []).append(forward)
        return forwards
