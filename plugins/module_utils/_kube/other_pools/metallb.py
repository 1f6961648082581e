"""MetalLB's IPAddressPools, with what its advertisements say of them."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from ipaddress import IPv4Address
from itertools import islice

from ..._core.config.pools import MOST_ENTRIES
from ..._core.config.selectors import read_selector, read_selectors
from ..._core.messages import quoted
from ..._core.migration.other_pool import OtherPool
from ..._core.model.addresses import AddressSet
from ..api import Api, Manifest
from .objects import NamespaceLabels, custom_objects, parse_ranges

_VERSION = "metallb.io/v1beta1"
# What an advertisement can narrow, and what becomes of that.
_NARROWINGS = {
    "nodeSelectors": "only from some nodes. Every node gets traffic now, unless you set opnsense_lb_node_selector",
    "interfaces": "only on some of the nodes' interfaces. Check the pool's interface",
    "serviceSelectors": "only for some Services. The firewall serves every Service that has one of its addresses",
}


def read_metallb(api: Api, namespaces: Callable[[], NamespaceLabels]) -> list[OtherPool]:
    pools = custom_objects(api, _VERSION, "IPAddressPool") or []
    kinds = ("L2Advertisement", "BGPAdvertisement") if pools else ()
    advertisements = [(kind, each) for kind in kinds for each in custom_objects(api, _VERSION, kind) or ()]
    return [_pool(each, advertisements, namespaces) for each in sorted(pools, key=_order)]


def _order(pool: Manifest) -> tuple[bool, float, str]:
    """MetalLB tries pools with a serviceAllocation first, the lowest priority first, and those with none last."""
    allocation = pool["spec"].get("serviceAllocation")
    return allocation is None, (allocation or {}).get("priority") or math.inf, pool["metadata"]["name"]


def _pool(
    manifest: Manifest, advertisements: list[tuple[str, Manifest]], namespaces: Callable[[], NamespaceLabels]
) -> OtherPool:
    spec, notes = manifest["spec"], list[str]()
    addresses, allocation = parse_ranges(spec.get("addresses") or (), notes), spec.get("serviceAllocation") or {}
    pool = OtherPool(
        manifest["metadata"]["name"],
        "MetalLB",
        _without_buggy(addresses) if spec.get("avoidBuggyIPs") else addresses,
        auto_assign=spec.get("autoAssign", True),
        shares_across_namespaces=True,
    )
    try:
        notes += _advertised(manifest, advertisements)
        selectors = read_selectors(allocation.get("serviceSelectors") or [])
        pool = replace(pool, selectors=selectors, namespaces=_namespaces(allocation, namespaces, notes))
    except ValueError as error:
        pool = replace(pool, why_closed=f"a selector cannot be read ({error})")
    return replace(pool, notes=tuple(dict.fromkeys(notes)))


def _without_buggy(addresses: AddressSet) -> AddressSet:
    """Without the IPv4 addresses that end in .0 or .255. One range past the limit is enough to tell that it is."""
    ranges = (
        AddressSet.between(IPv4Address(start), IPv4Address(end))
        for first, last in addresses.family(4).spans
        for block in range(first & ~255, last + 1, 256)
        if (start := max(first, block + 1)) <= (end := min(last, block + 254))
    )
    return AddressSet.of([*islice(ranges, MOST_ENTRIES + 1), addresses.family(6)])


def _namespaces(
    allocation: Manifest, labels: Callable[[], NamespaceLabels], notes: list[str]
) -> tuple[str, ...] | None:
    named, written = set(allocation.get("namespaces") or ()), allocation.get("namespaceSelectors")
    if not written:
        return tuple(sorted(named)) or None
    if not (selectors := read_selectors(written)):
        return None
    notes.append("Its namespaceSelectors became a list of the namespaces that match today. Add later ones yourself.")
    selected = {name for name, own in labels().items() if any(each.matches(own) for each in selectors)}
    return tuple(sorted(named | selected))


def _advertised(pool: Manifest, advertisements: list[tuple[str, Manifest]]) -> Iterator[str]:
    own = [(kind, each) for kind, each in advertisements if _covers(each.get("spec") or {}, pool["metadata"])]
    if not own:
        yield "No advertisement names it, so MetalLB did not announce it. The firewall will, unless you remove it."
    for kind, advertisement in own:
        which, spec = f"The {kind} {quoted(advertisement['metadata']['name'])}", advertisement.get("spec") or {}
        if kind == "BGPAdvertisement":
            yield f"{which} is not carried over. Other routers need a route to the firewall for these addresses."
        yield from (f"{which} announced it {effect}." for field, effect in _NARROWINGS.items() if spec.get(field))


def _covers(advertisement: Manifest, pool: Manifest) -> bool:
    names, selectors = advertisement.get("ipAddressPools") or (), advertisement.get("ipAddressPoolSelectors") or ()
    is_selected = any(read_selector(each).matches(pool.get("labels") or {}) for each in selectors)
    return not (names or selectors) or pool["name"] in names or is_selected
