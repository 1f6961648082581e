"""The site: the network as the firewall sees it. Every decision about the network asks this."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cached_property
from ipaddress import IPv6Address, IPv6Network, collapse_addresses
from typing import Any

from msgspec import Struct, field

from .addresses import AddressMap, AddressSet, Network, merged_spans
from .records import Address, Record, replace

PRIVATE = AddressSet.parse(["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "fc00::/7"])
HOST_PARTS = AddressSet.parse(["::/64"])
"""An IPv6 address that is written without its prefix, as ::100 is, follows the prefix of its interface."""
GLOBAL_IPV6 = AddressSet.parse(["2000::/3"])

VPN_GROUPS = {"wireguard": "wg", "openvpn": "ovpn", "enc0": "ipsec"}
"""The groups that the firewall makes for its VPNs, and how the names of their devices start."""

_MOST_LOST_PREFIXES = 8
_FEW_NETWORKS, _MOST_NETWORKS = 8, 32


class Interface(Record):
    identifier: str
    device: str = ""
    primary: tuple[Address, ...] = ()
    others: tuple[Address, ...] = ()
    subnets: tuple[Network, ...] = ()
    routes: AddressSet = AddressSet()  # what lies behind routers there, if it is not outside
    gateways: tuple[Address, ...] = ()
    lost_prefixes: tuple[Network, ...] = ()  # the IPv6 subnets that it had, the latest first
    awaited: tuple[Address, ...] = ()  # its own address and its gateway, as they were before it lost its lease
    groups: tuple[str, ...] = ()
    is_outside: bool = False
    enabled: bool = True
    has_link: bool = True
    blocks_private: bool = False  # it drops clients that have a private address

    @property
    def is_inside(self) -> bool:
        """One with no address is neither inside nor outside: it may be a WAN that is not set up yet."""
        return not self.is_outside and bool(self.subnets or self.lost_prefixes)

    @cached_property
    def networks(self) -> AddressSet:
        return AddressSet.of([*self.subnets, self.routes])

    @property
    def prefixes(self) -> list[Network]:
        """Its global IPv6 subnets, that of its own address first."""
        return [net for net in self.subnets if net.network_address in GLOBAL_IPV6 and net.prefixlen <= 64]

    def address(self, family: int) -> Address | None:
        return next((address for address in self.primary if address.version == family), None)


class Site(Record):
    interfaces: Mapping[str, Interface] = field(default_factory=dict)  # the assigned ones, by identifier
    choices: tuple[str, ...] = ()  # what a rule could name as its interface: the enabled ones, and groups
    outbound_mode: str = ""  # only if the firewall ignores source NAT rules in it
    homes: Mapping[str, AddressSet] = field(default_factory=dict)  # by interface: some of each pool that names none

    def __getitem__(self, identifier: str) -> Interface:
        return self.interfaces.get(identifier) or Interface(identifier)

    def is_outside(self, name: str) -> bool:
        """Whether the Internet may lie behind this interface or group. In doubt, it does."""
        members = [own.is_inside for own in self.interfaces.values() if name in own.groups]
        return not all(members) if members and name not in VPN_GROUPS else name not in self.inside

    @cached_property
    def inside(self) -> tuple[str, ...]:
        """The inside interfaces, and the VPN groups that have no outside one."""
        outside = [interface.device for interface in self.interfaces.values() if interface.is_outside]
        groups = (name for name, start in VPN_GROUPS.items() if not any(own.startswith(start) for own in outside))
        interfaces = (name for name, own in self.interfaces.items() if own.is_inside and name not in VPN_GROUPS)
        return tuple(sorted({*interfaces, *set(groups).intersection(self.choices)}))

    def interface_of(self, address: Address) -> Interface | None:
        """The one with the narrowest subnet that holds the address."""
        return next(iter(self._by_subnet[address]), None)

    def way_to(self, address: Address) -> Interface | None:
        """The interface that has the address on a subnet, or behind a router."""
        routed = (own for own in self.interfaces.values() if address in own.routes)
        return self.interface_of(address) or next(routed, None)

    def loser_of(self, address: Address) -> Interface | None:
        """The interface that has lost the prefix of this address."""
        return next((own for own in self._losers if any(address in net for net in own.lost_prefixes)), None)

    def routed_networks(self, identifier: str, family: int) -> list[Network]:
        """What lies behind routers on an interface, such as pods that keep their addresses, as few networks."""
        if (identifier, family) not in self._routed:
            others = (own.networks for name, own in self.interfaces.items() if name != identifier)
            routes = self[identifier].routes.family(family)
            self._routed[identifier, family] = _as_few(routes, within=PRIVATE - AddressSet.of(others))
        return self._routed[identifier, family]

    def after(self, earlier: Site, pooled: AddressSet) -> Site:
        """With the prefixes that have gone since then, and with what a link that is down no longer shows."""
        has_outage = any(own.is_outside and not (own.has_link and own.primary) for own in self.interfaces.values())
        present = AddressSet.of(subnet for own in self.interfaces.values() for subnet in own.subnets)

        def gone(networks: Iterable[Network], family: int) -> tuple[Network, ...]:
            return tuple(net for net in networks if net.version == family and not present.meets(AddressSet.of([net])))

        def completed(name: str) -> Interface:
            was = earlier[name]
            # The device of a PPPoE link or a tunnel exists only while its program runs.
            own = self.interfaces.get(name) or replace(was, primary=(), others=(), subnets=(), has_link=False)
            if has_outage and own.is_outside and was.is_inside and was.gateways and own.gateways == was.gateways:
                return was  # With no gateway on a WAN, the firewall gives the default route to any router.
            lost = gone((*was.subnets, *was.lost_prefixes), 6)
            in_pools = (net for net in lost[_MOST_LOST_PREFIXES:] if pooled.meets(AddressSet.of([net])))
            known = (address for address in (*was.primary, *was.gateways, *was.awaited) if address.version == 4)
            awaits_address = (own.is_outside or name not in self.interfaces) and not own.address(4)
            return replace(
                own,
                subnets=(*gone(was.subnets if awaits_address else (), 4), *own.subnets),
                lost_prefixes=(*lost[:_MOST_LOST_PREFIXES], *in_pools),
                awaited=tuple(sorted(set(known), key=int)) if awaits_address else (),
            )

        names = {*self.interfaces, *earlier.interfaces.keys() & self.choices}
        return replace(self, interfaces={name: completed(name) for name in sorted(names)}, homes=earlier.homes)

    @cached_property
    def reachable(self) -> AddressSet:
        """The subnets and routes of the inside interfaces."""
        return AddressSet.of(own.networks for own in self.interfaces.values() if own.is_inside)

    @cached_property
    def _by_subnet(self) -> AddressMap[Interface]:
        subnets = [(subnet, own) for own in self.interfaces.values() for subnet in own.subnets]
        subnets.sort(key=lambda entry: (-entry[0].prefixlen, entry[1].identifier))
        return AddressMap((AddressSet.of([subnet]), own) for subnet, own in subnets)

    @cached_property
    def _losers(self) -> list[Interface]:
        return [own for own in self.interfaces.values() if own.lost_prefixes]

    @cached_property
    def _routed(self) -> dict[tuple[str, int], list[Network]]:
        return {}


def _as_few(addresses: AddressSet, within: AddressSet) -> list[Network]:
    """BGP gives each node routes of its own. Many are widened until they join, as far as that stays `within`."""
    networks: list[Any] = list(addresses.networks())
    for length in range(max((net.prefixlen for net in networks), default=0) - 1, 7, -1):
        if len(networks) <= _FEW_NETWORKS:
            break
        wider = ((net, net.supernet(new_prefix=min(length, net.prefixlen))) for net in networks)
        networks = list(collapse_addresses(net if AddressSet.of([wide]) - within else wide for net, wide in wider))
    return networks[:_MOST_NETWORKS]


def host_part(address: Address) -> Address:
    return IPv6Address(int(address) % (1 << 64))


def prefix_of(address: Address) -> Network:
    return IPv6Network((int(address), 64), strict=False)


def under_prefixes(parts: AddressSet, prefixes: Iterable[Network]) -> AddressSet:
    starts = [int(prefix.network_address) for prefix in prefixes]
    return AddressSet(merged_spans((first + start, last + start) for start in starts for first, last in parts.spans))


class OtherUse(Record):
    addresses: AddressSet
    what: str  # such as "in Dnsmasq's DHCP range"
    fix: str  # on the firewall, such as "shrink the range"
    is_gateway: bool = False


class Survey(Struct):
    """Who else has addresses, as far as the key may read that. It is never stored."""

    uses: list[OtherUse] = field(default_factory=list)
    neighbours: dict[Address, str] = field(default_factory=dict)  # other machines, with their hardware addresses
    checked: list[str] = field(default_factory=list)
    not_granted: dict[str, str] = field(default_factory=dict)  # the privilege, by what it would show
    failed: dict[str, str] = field(default_factory=dict)  # the error, by what could not be read


class Refresh(Record):
    """When one API key last read the site, and which optional privileges it lacked."""

    key: str  # a digest
    at: int  # Unix time, by the API server's clock
    denied: tuple[str, ...] = ()
