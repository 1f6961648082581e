"""What `init` proposes for a site and a cluster: pools, a name and privileges. Nothing here asks a server."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

from ..allocate.placement import placed
from ..allocate.space import AddressSpace
from ..kinds.firewall import Firewall
from ..kinds.host_override import HostOverride
from ..kinds.registry import AUTO_PRIVILEGES
from ..model.addresses import PROTOCOLS, AddressSet, PortRange, merged_spans
from ..model.cluster import Cluster
from ..model.errors import SettingsError
from ..model.ownership import Owner
from ..model.records import Record
from ..model.site import Interface, Survey, under_prefixes
from ..opnsense.accounts import ALWAYS_NEEDED, Account
from ..opnsense.endpoints import ARP_TABLE, NDP_TABLE, SURVEY_PRIVILEGES
from ..settings.forms import MOST_ENTRIES
from ..settings.pool_forms import PORT_RANGES, TARGETS
from ..settings.pools import Pool
from ..settings.table import Policy
from .any_service import AnyService
from .importing import Entry
from .observation import homes_of
from .other_pools import OtherPool

_RANGE_SIZE = 20
_WEB = PORT_RANGES.read(["80/tcp", 443])
_UNPRIVILEGED = PORT_RANGES.read(["1024-65535"])
_VPNS = PORT_RANGES.read([1194, "4500/udp", "51820/udp"])  # OpenVPN, IPsec and WireGuard
_OF_NODES = PORT_RANGES.read([22, "2379-2380", 6443, 8472, 9345, "10248-10259"])  # SSH, and Kubernetes itself


class Situation(Record):
    firewall: Firewall  # with its site and its survey
    cluster: Cluster
    services: Sequence[AnyService]
    other_pools: Sequence[OtherPool]
    accounts: Sequence[Account]  # those that `init` has made, for any cluster
    open_ports: Sequence[PortRange] = ()  # where the WAN's filter lets clients in to the firewall itself

    @cached_property
    def homes(self) -> list[str]:
        """The inside interfaces on whose subnets the nodes are."""
        return [name for name in homes_of(self.cluster.nodes, self.firewall.site) if self.firewall.site[name].is_inside]

    @property
    def needs_ipv4(self) -> bool:
        return not self.cluster.nodes or bool(self.cluster.node_addresses.family(4))

    @cached_property
    def served_on_nodes(self) -> list[AnyService]:
        """As the load balancer of k3s does it."""
        nodes = self.cluster.node_addresses
        return [
            found
            for found in self.services
            if not found.service.current.has_class and nodes.meets(AddressSet.of(found.addresses))
        ]

    @cached_property
    def targets(self) -> AddressSet:
        """The addresses that other load balancers give."""
        nodes = [self.cluster.node_addresses] * bool(self.served_on_nodes)
        return AddressSet.of([*(pool.addresses for pool in self.other_pools), *nodes])

    @property
    def balancers(self) -> list[str]:
        tools = {pool.tool for pool in self.other_pools if pool.addresses}
        return sorted(tools) + ["a load balancer on the nodes' addresses"] * bool(self.served_on_nodes)

    @property
    def own_account(self) -> Account | None:
        return next((own for own in self.accounts if own.owner and own.owner.id == self.cluster.id), None)


def wan_of(firewall: Firewall) -> Interface | None:
    if "wan" in firewall.labels:  # While a PPPoE link is down, the site lacks it.
        return firewall.site["wan"]
    outside = (own for own in firewall.site.interfaces.values() if own.is_outside and own.enabled)
    return min(outside, key=lambda own: not own.address(4), default=None)


def lan_of(seen: Situation, wanted: AddressSet) -> Interface | None:
    """The inside interface that has these addresses, or else that of the nodes."""
    site = seen.firewall.site
    having = [name for name, own in site.interfaces.items() if wanted.meets(AddressSet.of(own.subnets))]
    homes = sorted(seen.homes, key=lambda name: not site[name].address(4))
    return next((site[name] for name in (*having, *homes, "lan") if site[name].is_inside), None)


def cluster_name(seen: Situation) -> str:
    """Clusters that share a firewall need different names."""
    if seen.own_account and seen.own_account.owner:
        return seen.own_account.owner.name
    others = [Owner(mark.name, mark.id) for mark in seen.firewall.other_clusters]
    others += (account.owner for account in seen.accounts if account.owner)
    usual = Policy().name
    return f"{usual}-{seen.cluster.id}" if any(other.name == usual for other in others) else usual


def free_addresses(seen: Situation, lan: Interface) -> AddressSet:
    pool = Pool(addresses=AddressSet.of(lan.subnets), interface=lan.identifier)
    shown = (address for found in seen.services if not found.service.current.has_class for address in found.addresses)
    promised = (account.addresses for account in seen.accounts if account is not seen.own_account)
    space = AddressSpace([pool], seen.firewall, seen.cluster)
    available = AddressSet.of(space.available(pool, family) for family in (4, 6))
    return available - AddressSet.of([*shown, *promised, seen.targets])


def _main_subnet(seen: Situation, lan: Interface) -> AddressSet:
    """In IPv4: the one that has nodes, or else the interface's own."""
    subnets = [AddressSet.of([net]) for net in lan.subnets if net.version == 4]
    return max(subnets, key=seen.cluster.node_addresses.meets, default=AddressSet())


def free_range(seen: Situation, lan: Interface) -> AddressSet:
    """The highest that is large enough, since people number their machines from the bottom."""
    free = free_addresses(seen, lan)
    if seen.own_account and (earlier := seen.own_account.addresses & free):
        return earlier
    free &= _main_subnet(seen, lan)
    # Switches and access points like the very last addresses, and are too quiet to be in the ARP table.
    free -= AddressSet.of(AddressSet.between(net[-5], net[-1]) for net in lan.subnets if net.num_addresses >= 64)
    ranges = [AddressSet(((max(first, last - _RANGE_SIZE + 1), last),)) for first, last in reversed(free.spans)]
    return max(ranges, key=lambda addresses: addresses.size, default=AddressSet())


def is_dhcp_known(seen: Situation, lan: Interface) -> bool:
    """With no range in sight, a server that has no API, or another machine, may hand out any address."""
    survey, subnet = seen.firewall.survey or Survey(), _main_subnet(seen, lan)
    return not survey.failed and any((use.addresses & subnet).size > 1 for use in survey.uses)


def lan_pools(seen: Situation, lan: Interface, addresses: AddressSet) -> list[Entry]:
    name, free = lan.identifier, free_addresses(seen, lan)
    if taken := addresses - free:
        raise SettingsError(
            f"--lan-range: {taken} is in use, in a DHCP range or not in a subnet of {name}; "
            f"choose from {AddressSet(free.family(4).spans[-5:]) or free or 'another subnet'}"
        )
    ipv4, ipv6 = addresses.family(4).entries(), (addresses.family(6) or _ipv6_range(seen, lan)).entries()
    pool: Entry = {"name": "lan", "interface": name, "addresses": ipv4 + ipv6}
    kept = (rule for rule in seen.firewall.foreign_rules if rule.built_in and name in rule.own_address_of)
    keeps_web_ports = any(ports.first in (80, 443) for rule in kept for ports in rule.ports)
    if not ipv4 or not keeps_web_ports or name in seen.firewall.carp:
        return [pool] * bool(ipv4 or ipv6)
    second = pool | {"name": "lan6", "addresses": ipv6}
    return [pool | {"addresses": ipv4, "mode": "proxy_arp"}, *[second] * bool(ipv6)]


def _ipv6_range(seen: Situation, lan: Interface) -> AddressSet:
    """Only if the nodes have IPv6 there, and it would fail over with the rest. Each cluster gets its own."""
    subnets = [net for net in lan.subnets if net.version == 6 and net.prefixlen <= 64]
    in_use = [net for net in subnets if seen.cluster.node_addresses.meets(AddressSet.of([net]))]
    carp = seen.firewall.carp.get(lan.identifier, ())
    if not in_use or (carp and not any(vip.addresses.family(6) for vip in carp)):
        return AddressSet()
    own = seen.cluster.id[:4]
    parts = AddressSet.parse([f"::{own}:100-::{own}:1ff"])
    return parts if set(in_use) & set(lan.prefixes[:1]) else under_prefixes(parts, in_use[:1])


def wan_pools(seen: Situation) -> list[Entry]:
    """A Service gets nothing here unless it names the pool."""
    if not (wan := wan_of(seen.firewall)):
        return []
    carp = AddressSet.of(vip.addresses for vip in seen.firewall.carp.get(wan.identifier, ()))
    shared = AddressSet.of(address for family in (4, 6) for address in islice(carp.family(family).ascending(), 1))
    pool: Entry = {"name": "wan", "interface": wan.identifier, "mode": "interface"}
    if shared:
        pool |= {"mode": "existing", "addresses": shared.entries(), "shared": True, "auto_assign": False}
    pool |= {"ports": _wan_ports(seen, wan, shared or AddressSet.of(wan.primary)), "publish": True}
    if seen.targets:
        pool["publish_targets"] = TARGETS.spell(AddressSet(seen.targets.spans[:MOST_ENTRIES]))
    return [pool] if pool["ports"] else []


def _wan_ports(seen: Situation, wan: Interface, addresses: AddressSet) -> list[str]:
    wanted, taken = [*_WEB, *_UNPRIVILEGED], [*_VPNS, *seen.open_ports]
    if seen.targets.meets(seen.cluster.node_addresses):  # Any port that is allowed leads to whatever listens there.
        ports = (port for found in seen.served_on_nodes for port in found.service.ports)
        wanted = [*_WEB, *(PortRange(port.number, port.number, (port.protocol.lower(),)) for port in ports)]
        taken += _OF_NODES
    for rule in seen.firewall.foreign_rules:
        is_here = rule.anywhere or wan.identifier in rule.own_address_of or rule.addresses.meets(addresses)
        if is_here and rule.is_on(wan.identifier) and not rule.disabled and not rule.negated:
            taken += rule.ports
    left = (
        PortRange(first, last, (protocol,))
        for protocol in PROTOCOLS
        for first, last in (_numbers(wanted, protocol) - _numbers(taken, protocol)).spans
    )
    return list(PORT_RANGES.spell(tuple(left))[:MOST_ENTRIES])


def _numbers(ranges: Iterable[PortRange], protocol: str) -> AddressSet:
    """Port numbers, in the one type that can subtract spans."""
    return AddressSet(merged_spans((ports.first, ports.last) for ports in ranges if protocol in ports.protocols))


def needs_hairpin(seen: Situation, policy: Policy) -> bool:
    return bool(policy.hairpin) and any(placed(pool, seen.firewall).interface in seen.homes for pool in policy.pools)


def privileges_for(seen: Situation, policy: Policy) -> list[str]:
    """Those that show DHCP, 1:1 NAT and the gateways can also change them, so the user gets none of them."""
    called_for = {"hairpin": bool(seen.homes), "ha_sync": bool(seen.firewall.carp)}
    features = [
        privilege
        for name, privilege in AUTO_PRIVILEGES.items()
        if getattr(policy, name) is True or (getattr(policy, name) and called_for.get(name, True))
    ]
    tables = [
        SURVEY_PRIVILEGES[path]
        for family, path in ((4, ARP_TABLE), (6, NDP_TABLE))
        if any(pool.makes_virtual_ips and pool.has_family(family) for pool in policy.pools)
    ]
    return [*ALWAYS_NEEDED, *features, *tables, *[HostOverride.api.privilege] * bool(policy.dns_domains)]
