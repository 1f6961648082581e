"""Which served Services these settings widen or close. A first pass with no recorded settings refuses to do that."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from ..kinds.alias import Alias
from ..kinds.firewall import Firewall, Resource
from ..kinds.host_override import HostOverride
from ..kinds.port_forward import PortForward
from ..model.addresses import AddressSet
from ..model.cluster import Cluster, Service
from ..model.errors import listed
from ..model.frontend import Exposure
from ..model.ownership import is_pool_limit
from ..settings.table import Settings
from .diff import Change
from .frontends import Serving


@dataclass(frozen=True)
class Surprise:
    service: str
    widens: bool
    why: str


def find_surprises(
    settings: Settings, cluster: Cluster, firewall: Firewall, servings: Mapping[str, Serving], changes: Sequence[Change]
) -> tuple[Surprise, ...]:
    """What follows from an edit of the Service itself is no surprise."""
    found = [Surprise(key, False, why) for key, serving in servings.items() for why in serving.closed]
    services, stored = {service.key: service for service in cluster.services}, {own.uuid: own for own in firewall.ours}
    for change in () if settings.teardown else changes:
        new, old = change.target, stored.get(change.target.uuid)
        if not (service := services.get(new.service)) or service.deleting:
            continue
        if change.action == "delete":
            found += _closed(settings, service, new)
        elif isinstance(new, PortForward) and isinstance(old, PortForward) and new.frontend == old.frontend:
            found += _edited(settings, old, new)
    for key in {change.target.service for change in changes} & servings.keys():
        found += _limits_lifted(servings[key].exposure, firewall)
    return tuple(sorted(set(found), key=lambda surprise: (surprise.service, surprise.why)))


def _closed(settings: Settings, service: Service, deleted: Resource) -> Iterator[Surprise]:
    if isinstance(deleted, HostOverride) and service.stays and service.hostnames and not settings.dns_domains:
        yield Surprise(service.key, False, "It loses its host names, since opnsense_lb_dns_domains lists no domain.")
    if isinstance(deleted, PortForward) and service.current.takeover and not service.current.has_class:
        yield Surprise(service.key, False, "It has no class, and is given up, since opnsense_lb_default_class is off.")


def _edited(settings: Settings, old: PortForward, new: PortForward) -> Iterator[Surprise]:
    if old.tag and not settings.hairpin:
        yield Surprise(new.service, False, "Clients beside the nodes lose it, since opnsense_lb_hairpin is off.")
    if new.interface not in old.interfaces:
        yield Surprise(new.service, True, f"{new.frontend} opens on {new.interface}, where its pool is.")
    by_width = ("manual", "rule", "pass")
    if by_width.index(new.firewall_pass) > by_width.index(old.firewall_pass):
        yield Surprise(new.service, True, f"It gets past more of the filter, with firewall_pass {new.firewall_pass}.")


def _limits_lifted(exposure: Exposure, firewall: Firewall) -> Iterator[Surprise]:
    service = exposure.service
    for exposed in exposure.frontends:
        names = {
            forward.sources
            for forward in firewall.of_service(PortForward, service.key)
            if forward.frontend == exposed.frontend
        }
        # Within a pool's ranges, a Service may well have widened its own.
        is_own_doing = service.source_ranges and exposed.sources and is_pool_limit(exposed.sources.name)
        for limit in (firewall.find(Alias, name) for name in names if is_pool_limit(name) and not is_own_doing):
            if limit and (not exposed.sources or AddressSet.of(exposed.sources.members) - AddressSet.of(limit.members)):
                why = (
                    f"{exposed.frontend} opens beyond {listed(limit.members, most=5)}, its pool's former source_ranges."
                )
                yield Surprise(service.key, True, why)
