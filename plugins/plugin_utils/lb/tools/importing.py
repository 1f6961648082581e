"""From another load balancer's pools to ours. What our settings cannot say makes a pool narrower, never wider."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from typing import Any

from ..allocate.placement import placed
from ..kinds.firewall import Firewall
from ..kube.api import Api
from ..kube.read import read_nodes
from ..model.addresses import AddressSet
from ..model.cluster import Cluster, Node
from ..model.errors import quoted
from ..model.records import Address
from ..model.site import Site
from ..opnsense.site import read_site
from ..settings.forms import MOST_ENTRIES
from ..settings.namespaces import admits
from ..settings.pools import Pool, read_pools
from ..settings.table import ACCESS_SETTINGS, CLUSTER_SETTINGS
from ..steps.credentials import check_access
from ..steps.read import connect
from ..steps.variables import Variables, with_cluster
from .any_service import read_reachable
from .observation import homes_of
from .other_pools import OtherPool, read_other_pools
from .output import Imported

Entry = dict[str, Any]
"""A pool as it is written in opnsense_lb_pools."""

_LONGEST_NAME = 63
_SETTINGS_USED = (*CLUSTER_SETTINGS, *ACCESS_SETTINGS, "default_class", "namespaces", "node_selector", "lock_seconds")


def import_pools(
    others: Sequence[OtherPool],
    shown: Mapping[str, Sequence[Address]],
    nodes: Sequence[Node],
    site: Site,
) -> Imported:
    """`others` come in the order in which they are to be tried, and `shown` has each Service's addresses."""
    home = next((name for name in homes_of(nodes, site) if not site.is_outside(name)), "")
    pools: list[Entry] = []
    notes: list[str] = []
    taken = AddressSet()
    for other in others:
        said = list(other.notes)
        reservations = _in_use(other, shown) if other.why_closed else {}
        addresses = _addresses(other, reservations, taken, said)
        for interface, part, is_routed in _by_interface(addresses, site, home, said):
            name = _free_name(other, pools, others)
            entry = _entry(other, name, interface, part, is_routed, reservations)
            if placed(Pool(name, part, ""), Firewall(site=site)).interface == interface:
                del entry["interface"]
            try:
                read_pools([*pools, entry])
            except ValueError as error:
                said.append(f"{part} is left out: {error}.")
                continue
            if name != other.name:
                said.append(
                    f'{part}, on {interface}, is now the pool "{name}". Change Services that ask for it by name.'
                )
            pools.append(entry)
            taken = AddressSet.of([taken, part])
        notes += (f"{other.tool}'s pool {quoted(other.name)}: {note}" for note in said)
    return Imported(tuple(pools), tuple(notes))


def _in_use(other: OtherPool, shown: Mapping[str, Sequence[Address]]) -> dict[Address, list[str]]:
    holders = defaultdict(list)
    for service in sorted(shown):
        own = {address.version: address for address in shown[service] if address in other.addresses}
        for address in own.values() if admits(other.namespaces or (), service.partition("/")[0]) else ():
            holders[address].append(service)
    return holders


def _addresses(other: OtherPool, in_use: Mapping[Address, object], taken: AddressSet, notes: list[str]) -> AddressSet:
    addresses = other.addresses
    if not addresses and not notes:
        notes.append("It is left out, since it has no address.")
    if other.namespaces == ():
        notes.append("It is left out, since it is for no namespace that exists.")
        return AddressSet()
    if other.why_closed:
        addresses = AddressSet.of(in_use)
        effect = "It keeps only the addresses in use, each reserved for its Service" if in_use else "It is left out"
        notes.append(f"{effect}, since {other.why_closed}. It had {other.addresses}.")
    if common := addresses & taken:
        notes.append(f"{common} is left out, since an earlier pool has it.")
    addresses -= taken
    if len(addresses.spans) > MOST_ENTRIES:
        notes.append(f"It is cut off after {MOST_ENTRIES} ranges, which is the limit.")
    return AddressSet(addresses.spans[:MOST_ENTRIES])


def _by_interface(
    addresses: AddressSet, site: Site, home: str, notes: list[str]
) -> Iterator[tuple[str, AddressSet, bool]]:
    """An interface, the part that goes there, and whether that is outside its subnets. IPv4 comes first."""
    parts = [
        (interface, addresses & AddressSet.of(interface.subnets))
        for interface in site.interfaces.values()
        if interface.enabled
    ]
    for interface, part in sorted((pair for pair in parts if pair[1]), key=lambda pair: pair[1].spans[0]):
        if interface.is_outside:
            notes.append(
                f"{part} is on {interface.identifier}, a WAN. The firewall will open its Services' ports there."
            )
        addresses -= part
        yield interface.identifier, part, False
    if addresses and home:
        notes.append(
            f"{addresses} is in none of the firewall's subnets. It is put on {home}, where the nodes are, with no "
            "virtual IPs."
        )
        yield home, addresses, True
    elif addresses:
        notes.append(
            f"{addresses} is left out, since it is in none of the firewall's subnets. Add it with its interface."
        )


def _free_name(other: OtherPool, pools: Sequence[Entry], others: Sequence[OtherPool]) -> str:
    used = {entry["name"] for entry in pools}
    wanted = re.sub(r"[^-a-z0-9_.]+", "-", other.name.lower()).lstrip("-_.") or "pool"
    if wanted not in used and len(wanted) <= _LONGEST_NAME:
        return wanted
    used |= {pool.name for pool in others}
    return next(name for n in count(2) if (name := f"{wanted[: _LONGEST_NAME - 4]}-{n}") not in used)


def _entry(
    other: OtherPool, name: str, interface: str, part: AddressSet, is_routed: bool, held: Mapping[Address, list[str]]
) -> Entry:
    reservations = defaultdict(list)
    for address in (address for address in held if address in part):
        for service in held[address]:
            reservations[service].append(str(address))
    selectors = [str(selector) for selector in other.selectors]
    optional = {
        "mode": "existing" if is_routed else None,
        "auto_assign": False if other.why_closed or not other.auto_assign else None,
        "namespaces": list(other.namespaces) if other.namespaces else None,
        "service_selector": selectors[0]
        if len(selectors) == 1
        else [selector.as_fields() for selector in other.selectors] or None,
        "share_across_namespaces": other.shares_across_namespaces or None,
        "reservations": dict(reservations) or None,
    }
    given = {key: value for key, value in optional.items() if value is not None}
    return {"name": name, "addresses": part.entries(), "interface": interface, **given}


def find_pools(variables: Variables) -> Imported:
    settings = with_cluster(variables.only(_SETTINGS_USED), variables)
    check_access(settings, variables)
    with Api(settings) as api, connect(settings, variables, api) as client:
        services, site = read_reachable(api, settings), read_site(client, ())
        nodes, uses, _ = read_nodes(api, settings)
        others = read_other_pools(api, services, site, Cluster("", nodes=nodes, uses=tuple(uses)).node_addresses)
    return import_pools(others, {found.key: found.addresses for found in services}, nodes, site)
