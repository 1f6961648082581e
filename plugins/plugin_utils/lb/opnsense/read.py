"""Read the firewall, and sort what it holds into ours and other people's."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection
from functools import partial

from msgspec import field

from ..kinds.alias import Alias
from ..kinds.endpoint import Row, is_built_in, number, text
from ..kinds.firewall import Firewall, ForeignName, ForeignRule, Resource
from ..kinds.host_override import LOCAL_DATA, HostOverride, alias_names, overridden_names, running_names, system_domain
from ..kinds.port_forward import PortForward
from ..kinds.registry import KINDS, kinds_in_order, switched_on
from ..kinds.source_nat import SourceNat, hiding_mode, why_ignored
from ..kinds.virtual_ip import VirtualIP
from ..model.cluster import Cluster
from ..model.errors import OutageError, PassError, SetupError
from ..model.ownership import TAG, Owner
from ..model.records import Record, replace
from ..outside import outside
from ..settings.domains import normalised
from ..settings.table import Settings
from . import foreign
from .client import Client
from .deadline import Deadline
from .dnsmasq import read_dnsmasq_names
from .endpoints import NETWORK_CHOICES, OLDEST_RELEASE, RULE_FORM, TABLE_SIZES

_OPTIONAL_READS_A_LOCK = 8


def why_too_old(client: Client) -> str:
    """The cause and the fix, or "". The API user may not read the version, so other signs have to tell.

    Search the rules first: on a recent release that saves this request.
    """
    if client.is_recent:
        return ""
    answer = client.with_retries(partial(client.call, NETWORK_CHOICES))
    try:
        labels = [str(label) for label in answer["networks"]["items"].values()]
    except (KeyError, TypeError, AttributeError):
        labels = []
    if not labels:
        raise OutageError(f"The firewall's answer to {NETWORK_CHOICES} lists no networks. Check its log.")
    # The release that made forwards obey the filter also renamed "LAN net" to "LAN network".
    if not any(label.endswith(" net") for label in labels):
        return ""
    return (
        "This release of OPNsense lets forwarded traffic skip every block rule, so opnsense-lb only deletes from the "
        f"firewall. Upgrade to OPNsense {OLDEST_RELEASE} or later."
    )


class Listing(Record):
    """The firewall's answers. They can be fetched while the cluster, which says what is ours, is still being read."""

    rows: dict[str, list[Row]]  # by kind, for those that were read
    labels: dict[str, str]
    unreadable: dict[str, str] = field(default_factory=dict)  # why, for optional kinds
    resolver_names: tuple[ForeignName, ...] = ()  # beyond those of the saved overrides
    too_old: str = ""


def fetch(client: Client, settings: Settings) -> Listing:
    """The kinds that forwards depend on. Those that share a search cost one request."""
    optional = () if settings.teardown else switched_on(settings)
    kinds = kinds_in_order([name for name in optional if KINDS[name].phase != "extras"])[::-1]
    with outside.threads() as pool:
        searches = {
            path: pool.submit(client.with_retries, partial(client.search, kind))
            for path, kind in {kind.api.search: kind for kind in kinds}.items()
        }
        labels = pool.submit(client.with_retries, partial(read_labels, client))
        listing = Listing({kind.kind: searches[kind.api.search].result() for kind in kinds}, labels.result())
    return listing if settings.teardown else replace(listing, too_old=why_too_old(client))


def with_kinds_in_use(listing: Listing, client: Client, settings: Settings, cluster: Cluster) -> Listing:
    """Add the extras that are on, and those that earlier passes wrote. One that was never on costs no request.

    The state Lease names them, but it may be lost. So other signs count too, and then a failed read is no news.
    """
    in_use = {*cluster.state.kinds, *(() if settings.teardown else switched_on(settings))}
    asks_for_names = any(service.hostnames for service in cluster.services)
    listing = with_optional(listing, client, settings, in_use, asks_for_names and not settings.teardown)
    perhaps = set(KINDS if settings.teardown else switched_on(settings.previous_policy or settings))
    if any(re.fullmatch(TAG, text(row, "tag")) for row in listing.rows[PortForward.kind]):
        perhaps.add(SourceNat.kind)
    if asks_for_names:
        perhaps.add(HostOverride.kind)
    return replace(with_optional(listing, client, settings, perhaps), unreadable=listing.unreadable)


def with_optional(
    listing: Listing, client: Client, settings: Settings, kinds: Collection[str], with_dnsmasq: bool = False
) -> Listing:
    """Each kind has time of its own, so that one that hangs takes none from the rest of the pass."""
    rows, unreadable, seconds_left = dict(listing.rows), dict(listing.unreadable), client.deadline.seconds_left
    for name, kind in KINDS.items():
        if kind.setting and name in kinds and name not in rows and name not in unreadable:
            client.deadline = Deadline(settings.lock_seconds / _OPTIONAL_READS_A_LOCK)
            try:
                found = client.with_retries(partial(client.search, kind))
                if kind is HostOverride and settings.dns_domains:
                    listing = replace(listing, resolver_names=_read_resolver_names(client, found, with_dnsmasq))
                rows[name] = found
            except (OutageError, SetupError) as error:
                unreadable[name] = str(error)
    client.deadline = Deadline(seconds_left)
    return replace(listing, rows=rows, unreadable=unreadable)


def with_outbound_mode(listing: Listing, client: Client, known: str | None) -> tuple[Listing, str]:
    """Source NAT rules count as unreadable in a mode that hides them, since saving more would make twins.

    The mode is asked for only if it is not `known`.
    """
    if not all(map(is_built_in, listing.rows[SourceNat.kind])):
        return listing, ""
    try:
        with client.for_a_share(1 / 4):
            mode = client.with_retries(partial(hiding_mode, client.call)) if known is None else known
        why = mode and why_ignored(mode)
    except (OutageError, SetupError) as error:
        mode, why = "", str(error)
    if not why:
        return listing, ""
    others = {kind: found for kind, found in listing.rows.items() if kind != SourceNat.kind}
    return replace(listing, rows=others, unreadable=listing.unreadable | {SourceNat.kind: why}), mode


def _read_resolver_names(client: Client, overrides: list[Row], with_dnsmasq: bool) -> tuple[ForeignName, ...]:
    local_data = client.with_retries(partial(client.call, LOCAL_DATA))
    # A Service with this name would be sent the API key.
    own = ForeignName(normalised(client.host), "the firewall's own name in opnsense_lb_url")
    served = client.with_retries(partial(read_dnsmasq_names, client, system_domain(local_data))) if with_dnsmasq else []
    return *alias_names(overrides), own, *running_names(local_data, overrides), *served


def are_tables_full(client: Client) -> bool:
    """That is rare, so a failed read closes nothing."""
    try:
        sizes = client.with_retries(partial(client.call, TABLE_SIZES))
    except PassError:
        return False
    return 0 < number(sizes, "size") < number(sizes, "used")


def read_labels(client: Client) -> dict[str, str]:
    try:
        return {name: str(option["value"]) for name, option in client.call(RULE_FORM)["rule"]["interface"].items()}
    except (KeyError, TypeError, AttributeError):
        raise OutageError(f"The firewall's answer to {RULE_FORM} lists no interfaces. Check its log.") from None


def split_by_owner(listing: Listing, owner: Owner) -> Firewall:
    ours: list[Resource] = []
    others: dict[str, list[Row]] = defaultdict(list)
    for kind, rows in listing.rows.items():
        for row in rows:
            if resource := KINDS[kind].from_row(row, owner):
                ours.append(resource)
            else:
                others[kind].append(row)
    # Forwards and guards come from one search.
    own = {resource.uuid for resource in ours if resource.api is PortForward.api}
    others[PortForward.kind] = [row for row in others[PortForward.kind] if row.get("uuid") not in own]
    found = [mark for kind, rows in others.items() for row in rows if (mark := KINDS[kind].mark_of(row))]
    marks = {mark.id: mark for mark in found}
    namesakes = {mark.service for mark in found if mark.name == owner.name and not mark.frontend_name}
    names = [str(resource.identity) for resource in ours if resource.api is not PortForward.api]
    vips, aliases, rules = others[VirtualIP.kind], others[Alias.kind], others[PortForward.kind]
    read_rule = foreign.RuleReader(listing.rows.get(Alias.kind, ()), listing.labels).read
    return Firewall(
        ours=tuple(ours),
        optional_kinds=tuple(sorted(kind for kind in listing.rows if KINDS[kind].setting)),
        unreadable_kinds=listing.unreadable,
        foreign_vips=tuple(map(foreign.foreign_vip, vips)),
        foreign_rules=tuple(sorted(map(read_rule, rules), key=_rule_order)),
        foreign_aliases={text(row, "name"): foreign.foreign_alias(row) for row in aliases},
        foreign_names=(*overridden_names(others[HostOverride.kind]), *listing.resolver_names),
        other_clusters=tuple(marks[other] for other in sorted(marks)),
        namesakes_services=tuple(sorted(namesakes - {""})),
        pins=foreign.pins(rules, aliases, names),
        labels=listing.labels,
        prefix_aliases_on=frozenset(text(row, "interface") for row in aliases if text(row, "type") == "dynipv6host"),
        too_old=listing.too_old,
    )


def _rule_order(rule: ForeignRule) -> tuple[int, str, list[int]]:
    """The anti-lockout rules differ only in their ports."""
    return rule.position, rule.description, [ports.first for ports in rule.ports]


def read_unloaded(client: Client, firewall: Firewall) -> dict[Resource, str]:
    unloaded: dict[Resource, str] = {}
    for kind in kinds_in_order(firewall.optional_kinds):
        if kind.api.live_state and (ours := [own for own in firewall.of(kind) if not own.altered]):
            unloaded |= kind.unloaded(ours, client.rows(kind.api.live_state), {}, or_doubtful=False)
    return unloaded


def read_resolver_fault(client: Client) -> str:
    """Why the firewall answers no host name, or why that is not known."""
    try:
        return HostOverride.why_down(client.call)
    except PassError as error:
        return str(error)
