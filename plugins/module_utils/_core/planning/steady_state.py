"""Whether a plan can do without the firewall's interface overview, which is slow to read.

The overview matters when an address is handed out, moved or given up, or is written as an interface's. This tells the
steady state, in which none of that happens, without planning. In doubt it asks for the overview.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable

from ..config.settings import Settings
from ..ipam.address_space import AddressSpace
from ..ipam.node_subnets import are_remembered
from ..ipam.pool_choice import PoolChoice
from ..ipam.publishing import PublishedRequests
from ..ipam.requests import Request, read_requests
from ..ipam.sources import SourceLimits
from ..model.addresses import Address, InterfaceAddress
from ..model.cluster import Cluster
from ..model.exposure import FrontendKey
from ..model.ownership import Owner
from ..resources.firewall import Firewall
from ..resources.kinds import is_managed
from ..resources.port_forward import PortForward
from ..resources.source_nat import SourceNat
from ..resources.virtual_ip import VirtualIP


def needs_interfaces(settings: Settings, cluster: Cluster, firewall: Firewall) -> bool:
    space = AddressSpace(settings.pools, firewall, cluster)
    owner = settings.owner(cluster.id)
    published = PublishedRequests(settings, owner, cluster, firewall)
    if published.needs_interfaces():
        return True
    requests = read_requests(settings, owner, cluster, firewall, published.read()[0])
    kept = {address for request in requests for address in request.shown}
    forwards, state = firewall.of(PortForward), _SteadyState(settings, firewall, owner, space, kept)
    kept_for_others = {each.frontend for each in forwards if not settings.serves(each.service)}
    may_name_an_interface = any(pool.mode == "interface" for pool in settings.pools) and any(
        address not in request.claim for request in requests for address in request.addresses.values()
    )
    return (
        may_name_an_interface
        or any(request.service.current.is_arriving for request in requests)
        or (is_managed(SourceNat, settings, firewall) and not are_remembered(cluster, firewall))
        or any(isinstance(each, InterfaceAddress) for each in kept_for_others)
        or (bool(settings.clear_states) and any(isinstance(each.frontend, InterfaceAddress) for each in forwards))
        or any(vip.address not in kept and vip.address not in kept_for_others for vip in firewall.of(VirtualIP))
        or not all(state.holds_for(request, family) for request in requests for family in (4, 6))
    )


class _SteadyState:
    def __init__(
        self, settings: Settings, firewall: Firewall, owner: Owner, space: AddressSpace, kept: set[Address]
    ) -> None:
        self._settings, self._firewall, self._space, self._kept = settings, firewall, space, kept
        self._forwards: dict[tuple[FrontendKey, int], list[PortForward]] = defaultdict(list)
        self._pools, self._limits = PoolChoice(space, ()), SourceLimits(owner, firewall)
        self._occupants: Counter[Hashable] = Counter()
        for forward in firewall.of(PortForward):
            if forward.frontend:
                self._forwards[forward.key, forward.frontend.version].append(forward)
                self._occupants[forward.occupies] += 1

    def holds_for(self, request: Request, family: int) -> bool:
        forwards = self._forwards[request.key, family]
        shown = [each for each in request.shown if each.version == family]
        claimed = [each for each in request.claim if each.version == family]
        if shown or forwards:
            agree = len(shown) == 1 and claimed == shown and {each.frontend for each in forwards} == {shown[0]}
            return agree and family in request.routes and self._stays(request, shown[0], forwards)
        if family not in request.routes:
            return not any(isinstance(each, InterfaceAddress) for each in claimed)
        return not claimed and not self._may_be_offered(request, family)

    def _may_be_offered(self, request: Request, family: int) -> bool:
        everywhere = self._space.pools.values()
        if request.bad_request or request.is_fixed:
            return False
        if request.avoids_wan:
            return True  # Only the overview says which interfaces are WANs.
        if asked := request.addresses.get(family):
            pool = self._space.pool_of(asked)
            return bool(pool and (asked not in self._kept or pool.shared or request.sharing_key))
        # What it shows is its other family, which is steady, or it would not matter what this returns.
        here = frozenset(map(self._pools.anchor_at, request.shown))
        is_anchored = all(each.pool for each in here) and set(request.addresses.values()) <= set(request.shown)
        if is_anchored and (here or not request.sharing_key):
            return any(pool.has_family(family) for pool in self._pools.choose(request, here).pools)
        return any(pool.has_family(family) for pool in everywhere)

    def _stays(self, request: Request, address: Address, forwards: list[PortForward]) -> bool:
        pool, vip = self._space.pool_of(address), self._firewall.find(VirtualIP, address)
        asks_to_stay = request.pool in ("", pool and pool.name, request.claim[address])
        if not asks_to_stay or request.addresses.get(address.version, address) != address:
            return False
        if pool and pool.mode == "alias" and not (vip and vip.interface == pool.interface):
            return False
        if not pool and self._settings.renumber:
            return False
        if self._limits.of(request, address, pool, was_served=True).is_closed:
            return False
        interface = pool.interface if pool else vip.interface if vip else min(each.interface for each in forwards)
        if not self._space.has_interface(interface) or any(each.interface != interface for each in forwards):
            return False
        if len(request.addresses) < 2 and (request.addresses or request.pool):
            others = self._forwards[request.key, 6 if address.version == 4 else 4]
            if any(each.interface != interface for each in others):
                return False
        if any(self._space.rules.need_interfaces(interface, port) for port in request.node_ports):
            return False
        return any(
            each.port in request.node_ports
            and self._occupants[each.occupies] == 1
            and (not pool or pool.allows(each.port))
            for each in forwards
        )
