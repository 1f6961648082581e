"""Where a pool lies on the site: its interface, its IPv6 prefix, and what puts it out of use."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping
from itertools import chain

from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, Network, merged_spans
from ..model.errors import listed, quoted
from ..model.records import Address, replace
from ..model.site import GLOBAL_IPV6, HOST_PARTS, PRIVATE, Site, host_part, prefix_of, under_prefixes
from ..settings.pools import Pool

_Served = list[tuple[Address, str]]


def placed(pool: Pool, firewall: Firewall) -> Pool:
    return all_placed([pool], firewall)[pool.name]


def all_placed(pools: Iterable[Pool], firewall: Firewall) -> dict[str, Pool]:
    """By name."""
    served_inside = [
        (forward.destination, forward.interface)
        for forward in firewall.of(PortForward)
        if isinstance(forward.destination, Address) and not forward.is_twin
        if not any(firewall.site[name].is_outside for name in forward.interfaces)
        # A forward whose own interface was unassigned is left with the others, such as that of its hairpin.
        if (firewall.find(VirtualIP, forward.destination) or forward).interface in forward.interfaces
    ]
    return {pool.name: _placed(pool, firewall, served_inside) for pool in pools}


def _placed(pool: Pool, firewall: Firewall, served_inside: _Served) -> Pool:
    """The pool with identifiers for its interfaces, and with whole addresses for its host parts."""
    for vip in firewall.foreign_vips:
        if pool.may_exist and pool.addresses.meets(vip.addresses):
            return replace(pool, mode="existing", interface=vip.interface)
    interface = _identifier(pool.interface, firewall) if pool.interface else _home_of(pool, firewall, served_inside)
    reachable_from = {_identifier(name, firewall) for name in pool.reachable_from} - {interface}
    pool = replace(pool, interface=interface, reachable_from=tuple(sorted(reachable_from)))
    return _in_prefixes(pool, firewall) if pool.lacks_prefix else pool


def _identifier(written: str, firewall: Firewall) -> str:
    typed = written.lower()
    matches = [name for name in firewall.labels if name.lower() == typed]
    matches = matches or [name for name, label in firewall.labels.items() if label.lower() == typed]
    return matches[0] if len(matches) == 1 else written


def _home_of(pool: Pool, firewall: Firewall, served_inside: _Served) -> str:
    """The interface of a pool that names none, or "" if that is not known.

    An interface may lose its subnet, or be deleted. Its pools must not go to a WAN for that.
    """
    site, whole = firewall.site, pool.addresses - HOST_PARTS
    subnets = ((name, AddressSet.of([*own.subnets, *own.lost_prefixes])) for name, own in site.interfaces.items())
    holding = next((name for name, addresses in subnets if whole.meets(addresses)), "")
    earlier = chain(
        (name for name, addresses in site.homes.items() if whole.meets(addresses)),
        (name for address, name in served_inside if address in whole),
    )
    former = next(earlier, "")
    if holding and not (former and site[holding].is_outside and not site[former].is_outside):
        home = holding
    else:
        home = former or ("wan" if whole else "")
    is_outside = home == "wan" or site[home].is_outside
    return "" if is_outside and _private_elsewhere(pool, site[home].subnets) else home


def _private_elsewhere(pool: Pool, subnets: Iterable[Network]) -> AddressSet:
    return (pool.addresses & PRIVATE) - AddressSet.of(subnets)


def homes_of(written: Iterable[Pool], placed: Mapping[str, Pool], site: Site) -> dict[str, AddressSet]:
    """What `Site.homes` is to remember. A few addresses are enough to know a pool again."""
    spans: dict[str, list[tuple[int, int]]] = defaultdict(list)
    for pool in (placed[pool.name] for pool in written if not pool.interface):
        known = AddressSet.of([*site[pool.interface].subnets, site.homes.get(pool.interface, AddressSet())])
        if at_home := (pool.addresses - pool.outdated) & known:
            spans[pool.interface] += (at_home.spans[0], at_home.spans[-1])
    return {name: AddressSet(merged_spans(own)) for name, own in spans.items()}


def _in_prefixes(pool: Pool, firewall: Firewall) -> Pool:
    """Its addresses in earlier prefixes stay its own, so that their holders can follow."""
    interface, parts = firewall.fresh_site[pool.interface], pool.host_parts
    ours = (vip.address for vip in firewall.of(VirtualIP) if vip.address and vip.interface == pool.interface)
    held = (prefix_of(address) for address in ours if address in GLOBAL_IPV6 and host_part(address) in parts)
    present = interface.prefixes[:1]
    everywhere = under_prefixes(parts, {*interface.prefixes, *interface.lost_prefixes, *held})
    pool = replace(
        pool,
        addresses=AddressSet.of([pool.addresses, everywhere]),
        outdated=AddressSet.of([parts, everywhere]) - under_prefixes(parts, present) - (pool.addresses - parts),
        prefix=present[0].network_address if present else None,
    )
    reservations = (replace(reserved, address=pool.in_its_prefix(reserved.address)) for reserved in pool.reservations)
    return replace(pool, reservations=tuple(reservations))


def fault_of(pool: Pool, firewall: Firewall) -> str:
    """The cause and the fix, if a placed pool cannot be used."""
    site, known = firewall.site, ", ".join(f"{name} ({label})" for name, label in sorted(firewall.labels.items()))
    if not pool.interface:
        private = _private_elsewhere(pool, (subnet for own in site.interfaces.values() for subnet in own.subnets))
        cause = f"{private} is private, and in no subnet of the firewall"
        return f"{cause if private else f'{pool.host_parts} has no prefix'}; set the pool's interface to one of {known}"
    if pool.interface in site.interfaces and not site[pool.interface].enabled:
        return f"its interface {pool.interface} is disabled; enable it under Interfaces, or choose another"
    for name in (pool.interface, *pool.reachable_from):
        if name not in firewall.labels:
            return f"the firewall has no interface {quoted(name)}; use one of {known}"
    groups = [vip.vhid for vip in firewall.carp.get(pool.interface, ())]
    if pool.vhid and pool.vhid not in groups:
        fix = f"set vhid to one of {listed(groups)}" if groups else "remove vhid"
        return f"{pool.interface} has no CARP group {pool.vhid}; {fix}"
    if pool.mode == "proxy_arp" and groups:
        return f"{pool.interface} has CARP, and proxy ARP does not fail over; use the mode alias"
    elsewhere = pool.addresses - pool.outdated - AddressSet.of(site[pool.interface].subnets)
    for name, other in sorted(site.interfaces.items()):
        if there := AddressSet.of(other.subnets) & elsewhere:
            return (
                f"{there} lies in the subnet of {name} ({firewall.labels.get(name, name)}), but the pool is on "
                f"{pool.interface}; give each interface a pool of its own, or set this one's interface to {name}"
            )
    return ""
