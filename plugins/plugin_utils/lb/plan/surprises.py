"""Which served Services these settings widen or close. A first pass with no recorded settings refuses to do that."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from ..kinds.alias import Alias
from ..kinds.firewall import Firewall, Resource
from ..kinds.guard import Guard
from ..kinds.host_override import HostOverride
from ..kinds.port_forward import PortForward
from ..model.cluster import Service
from ..model.errors import listed
from ..model.frontend import ServicePlan
from ..model.ownership import is_pool_limit
from ..model.records import replace
from ..settings.table import Settings
from .types import Change, Surprise


def find_surprises(
    settings: Settings, firewall: Firewall, services: Mapping[str, ServicePlan], changes: Sequence[Change]
) -> tuple[Surprise, ...]:
    """What follows from an edit of the Service itself is no surprise."""
    if settings.teardown or not changes:
        return ()
    found = [Surprise(key, False, why) for key, planned in services.items() for why in planned.closed_because]
    stored = {own.uuid: own for own in firewall.ours}
    for change in changes:
        new, old = change.target, stored.get(change.target.uuid)
        if not (planned := services.get(new.service)) or planned.service.deleting:
            continue
        if change.action == "delete":
            found += _closed(settings, planned.service, new)
        elif isinstance(new, PortForward) and isinstance(old, PortForward) and new.destination == old.destination:
            found += _edited(settings, old, new)
    for key in {change.target.service for change in changes} & services.keys():
        found += _limits_lifted(services[key], firewall)
        if settings.comparison and settings.comparison.record == "absent":
            found += _aliases_lifted(services[key], firewall)
    return tuple(sorted(set(found), key=lambda surprise: (surprise.service, surprise.why)))


def _closed(settings: Settings, service: Service, deleted: Resource) -> Iterator[Surprise]:
    if isinstance(deleted, HostOverride) and service.stays and service.hostnames and not settings.dns_domains:
        yield Surprise(service.key, False, "It loses its host names, since opnsense_lb_dns_domains lists no domain.")
    if isinstance(deleted, PortForward) and service.current.takeover and not service.current.has_class:
        yield Surprise(service.key, False, "It has no class, and is given up, since opnsense_lb_default_class is off.")


def _edited(settings: Settings, old: PortForward, new: PortForward) -> Iterator[Surprise]:
    if old.tag and not settings.hairpin:
        yield Surprise(new.service, False, "Clients beside the nodes lose it, since opnsense_lb_hairpin is off.")
    if new.interface not in old.interfaces and not new.is_twin:
        yield Surprise(new.service, True, f"{new.destination} opens on {new.interface}, where its pool is.")
    gained = set() if new.is_twin else set(new.also_on) - set(old.interfaces)
    for name in gained & {name for pool in settings.pools for name in pool.reachable_from}:
        yield Surprise(new.service, True, f"{new.destination} opens on {name}, by its pool's reachable_from.")
    by_width = ("manual", "rule", "pass")
    if by_width.index(new.firewall_pass) > by_width.index(old.firewall_pass):
        yield Surprise(new.service, True, f"It gets past more of the filter, with firewall_pass {new.firewall_pass}.")


def _limits_lifted(planned: ServicePlan, firewall: Firewall) -> Iterator[Surprise]:
    service = planned.service
    for frontend in planned.frontends:
        names = {
            forward.sources
            for forward in firewall.of_service(PortForward, service.key)
            if forward.destination == frontend.destination
        }
        # Within a pool's ranges, a Service may well have widened its own.
        is_own_doing = (
            (service.source_ranges or service.allow_from) and frontend.sources and is_pool_limit(frontend.sources.name)
        )
        for limit in (firewall.find(Alias, name) for name in names if is_pool_limit(name) and not is_own_doing):
            sources = frontend.sources
            if limit and not (
                sources
                and replace(limit, members=sources.members, aliases=sources.aliases, altered=False).admits_no_more_than(
                    limit
                )
            ):
                former = listed([*limit.members, *limit.aliases], most=5)
                why = f"{frontend.destination} opens beyond {former}, its pool's former source_ranges."
                yield Surprise(service.key, True, why)


def _aliases_lifted(planned: ServicePlan, firewall: Firewall) -> Iterator[Surprise]:
    """Nothing on the firewall tells whether the pool or the Service had named such an alias."""
    forwards, guards = firewall.of_service(PortForward, planned.key), firewall.of_service(Guard, planned.key)
    for frontend in planned.frontends:
        own = [forward for forward in forwards if forward.destination == frontend.destination]
        had = {forward.sources for forward in own} | {guard.listing for guard in guards if any(map(guard.limits, own))}
        lists = filter(None, (frontend.sources, *(listing for _, listing in frontend.guards)))
        for name in (had & firewall.foreign_aliases.keys()).difference(*(listing.aliases for listing in lists)):
            yield Surprise(planned.key, True, f"{frontend.destination} is no longer limited by the alias {name}.")
