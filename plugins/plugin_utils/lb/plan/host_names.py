"""Split DNS: which Service gets which host name. Nothing here can cost a Service its address."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from ..allocate.space import AddressSpace
from ..kinds.firewall import Context
from ..kinds.host_override import HostOverride
from ..kinds.registry import is_managed
from ..model import parsing
from ..model.addresses import AddressSet
from ..model.cluster import Cluster, Service
from ..model.errors import listed, quoted
from ..model.frontend import ServicePlan, is_published
from ..model.notices import Notice
from ..model.records import Address
from ..settings.domains import WILDCARD, DnsDomain, is_dns_name, normalised, zones_of

MOST_HOSTNAMES = 100
_MOST_CAUSES = 3


class _Names:
    """Who has which name. A wildcard takes its whole domain: Unbound does not start with other names below one."""

    def __init__(self) -> None:
        self._holders: dict[str, tuple[str, str]] = {}  # what each name is, and its Service if it has one
        self._under: dict[str, dict[str, tuple[str, str]]] = defaultdict(
            dict
        )  # by domain and Service: a name, and what

    def add(self, name: str, what: str, service: str = "", is_address: bool = True) -> None:
        """Another record than an address is only in the way of a wildcard above it."""
        if is_address:
            self._holders.setdefault(name, (what, service))
        for zone in zones_of(name):
            if is_address or zone != name:
                self._under[zone].setdefault(service, (name, what))

    def why_taken(self, name: str, service: str) -> str:
        """A Service's own names are never in its way."""
        zones = zones_of(name)
        for other in (name, *(WILDCARD + zone for zone in zones)):
            what, holder = self._holders.get(other, ("", service))
            if holder != service:
                where = "it" if other == name else f"it lies under the wildcard {quoted(other)}, which"
                return f"{where} is {what}. Use another name"
        if not name.startswith(WILDCARD):
            return ""
        for holder, (other, what) in self._under[zones[0]].items():
            if holder != service:
                return f"it would cover {quoted(other)}, which is {what}. Give it a subdomain"
        return ""


def share_out_host_names(
    staying: Mapping[str, ServicePlan], context: Context, cluster: Cluster, space: AddressSpace
) -> None:
    """Other people's names win, then the Service that has the name, then the older."""
    asking = [planned for planned in staying.values() if planned.service.hostnames]
    domains = context.settings.dns_domains
    if not domains:
        for planned in asking:
            message = "It gets no host name, since opnsense_lb_dns_domains lists no domain. Set that."
            planned.notices.append(Notice("HostnameRefused", message))
    if not asking or not is_managed(HostOverride, context.settings, context.firewall):
        return
    stored: dict[tuple[str, str], list[Address]] = {}
    for override in context.firewall.of(HostOverride):
        stored.setdefault((override.service, override.name), []).extend(filter(None, [override.address]))
    refused: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))  # by Service and cause
    wanted = {
        (planned.key, name): addresses
        for planned in asking
        for name in _wanted(planned.service, domains, stored, refused[planned.key])
        if (addresses := _addresses(planned, name, stored.get((planned.key, name), ()), space, refused[planned.key]))
    }
    taken, running = _taken_by_others(staying.values(), context, wanted)
    # Until a pending apply has happened, Unbound still answers with our own former records.
    is_stale = cluster.unapplied != "no" and HostOverride.kind not in cluster.applied
    given: dict[str, list[str]] = defaultdict(list)
    for key, name in sorted(wanted, key=lambda pair: pair not in stored):
        is_exempt = is_stale and (key, name) in stored
        if cause := taken.why_taken(name, key) or ("" if is_exempt else running.why_taken(name, key)):
            refused[key][cause].append(name)
        else:
            taken.add(name, f"a name of {key}", key)
            given[key].append(name)
    for planned in asking:
        for name in _without_covered(given[planned.key]):
            planned.host_records += ((name, address) for address in wanted[planned.key, name])
        planned.notices += _notices(refused[planned.key])


def _addresses(
    planned: ServicePlan, name: str, stored: Sequence[Address], space: AddressSpace, refused: dict[str, list[str]]
) -> list[Address]:
    """While an interface is without its address, the record stays. Each change would restart Unbound."""
    if not planned.current.has_class:  # Tenants can steer another load balancer's status.
        causes = _judged_targets(planned.service, stored, space)
        for target in filter(causes.get, causes):
            refused[f"its status shows {target}, which {causes[target]}"].append(name)
        return [target for target, cause in causes.items() if not cause]
    if planned.takeover and planned.takeover.is_held_back:
        return [address for address in stored if address in planned.current.addresses]
    primary = (frontend for frontend in planned.frontends if not is_published(frontend.name))
    missing = {frontend.destination.version for frontend in primary if not frontend.address}
    return [*planned.addresses(), *(address for address in stored if address.version in missing)]


def _judged_targets(service: Service, stored: Sequence[Address], space: AddressSpace) -> dict[Address, str]:
    """Why each address in its status may have no name, or "". It may if some pool could forward to it."""
    pools = [pool for pool in space.pools.values() if pool.publish_targets and pool.admits(service.current.namespace)]
    no_pool = "is in the publish_targets of no pool open to its namespace. Have its load balancer's range listed there"
    return {
        target: min(
            (space.why_not_a_target(target, pool, target not in stored, is_forwarded=False) for pool in pools),
            default=no_pool,
        )
        for target in (service.publishing.targets if service.publishing else ())
    }


def _without_covered(names: list[str]) -> list[str]:
    """A Service's own wildcard answers for its names below it, with the same addresses."""
    zones = {name.removeprefix(WILDCARD) for name in names if name.startswith(WILDCARD)}
    return [name for name in names if zones.isdisjoint(zones_of(name)[name.startswith(WILDCARD) :])]


def _taken_by_others(
    services: Iterable[ServicePlan], context: Context, wanted: Collection[tuple[str, str]]
) -> tuple[_Names, _Names]:
    """The saved names that stay whatever this pass does, and those that only the running Unbound shows."""
    taken, running = _Names(), _Names()
    shown = (address for planned in services for address in planned.addresses())
    ours = AddressSet.of([*shown, *(pool.addresses for pool in context.settings.pools)])
    for other in context.firewall.foreign_names:
        if not other.address:
            taken.add(other.name, other.what, is_address=other.is_address)
        elif other.address not in ours:  # or it is a former record of our own
            running.add(other.name, other.what)
    for override in context.firewall.of(HostOverride):
        if not context.settings.serves(override.service):
            taken.add(override.name, f"a name of {override.service}")
        elif override.has_aliases and (override.service, override.name) not in wanted:
            taken.add(override.name, "a former name that has aliases on the firewall")
    return taken, running


def _wanted(
    service: Service,
    domains: Sequence[DnsDomain],
    stored: dict[tuple[str, str], list[Address]],
    refused: dict[str, list[str]],
) -> list[str]:
    names = []
    for name in _typed_names(service.hostnames):
        if cause := _why_unusable(name, service.current.namespace, domains):
            refused[cause].append(name)
        else:
            names.append(name)
    names.sort(key=lambda name: (service.key, name) not in stored)
    if names[MOST_HOSTNAMES:]:
        refused[f"the limit is {MOST_HOSTNAMES} names for a Service. Use a wildcard"] = names[MOST_HOSTNAMES:]
    return names[:MOST_HOSTNAMES]


def _typed_names(written: str) -> list[str]:
    """A template may render a list with brackets and quotes, or with a dash before each entry."""
    words = (normalised(parsing.text(word.strip("[]\"'"))) for word in re.split(r"[\s,;]+", written))
    return [name for name in dict.fromkeys(words) if name not in ("", "-")]


def _why_unusable(name: str, namespace: str, domains: Sequence[DnsDomain]) -> str:
    if not name.isascii():
        return "it is not a host name. Write letters outside ASCII in Punycode, as in xn--bcher-kva.home.example"
    if not is_dns_name(name.removeprefix(WILDCARD)):
        return "it is not a host name. Write letters, digits and -, as in web.home.example or *.apps.home.example"
    by_name = {other.name: other for other in domains}
    if not (domain := next((by_name[zone] for zone in zones_of(name) if zone in by_name), None)):
        open_to_it = listed([other.name for other in domains if other.admits(namespace)], most=5) or "none"
        return f"it lies outside opnsense_lb_dns_domains. Add its domain there, or use one of these: {open_to_it}"
    # A wildcard would also answer for the domains below it.
    covered = (
        other for other in domains if name.startswith(WILDCARD) and name[len(WILDCARD) :] in zones_of(other.name)
    )
    if closed := next((other for other in (domain, *covered) if not other.admits(namespace)), None):
        return f"the domain {closed.name} is closed to namespace {namespace}. Use another domain"
    return ""


def _notices(by_cause: dict[str, list[str]]) -> Iterator[Notice]:
    for cause, names in sorted(by_cause.items())[:_MOST_CAUSES]:
        yield Notice("HostnameRefused", f"No DNS record for {listed(sorted(map(quoted, names)), most=3)}: {cause}.")
