"""Whether a plan can do without the firewall's interface overview, which is slow to read.

The overview matters when an address is handed out, moved or given up, or is written as an interface's. This tells the
steady state, in which none of that happens, without planning. In doubt it asks for the overview.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable

from ..config.settings import Settings
from ..failures import SettingsError
from ..ipam.address_space import AddressSpace
from ..ipam.requests import Request, read_requests
from ..model.addresses import Address, InterfaceAddress
from ..model.cluster import Cluster
from ..model.exposure import FrontendKey
from ..model.ownership import Owner
from ..model.ports import covered
from ..resources.firewall import Firewall
from ..resources.port_forward import PortForward
from ..resources.virtual_ip import VirtualIP


def needs_interfaces(settings: Settings, cluster: Cluster, firewall: Firewall) -> bool:
    try:
        space = AddressSpace(settings.pools, firewall, cluster.nodes)
    except SettingsError:
        return False
    requests = read_requests(settings, Owner(settings.name, cluster.id, settings.adopt), cluster, firewall)
    kept = {address for request in requests for address in request.shown}
    forwards, state = firewall.of(PortForward), _SteadyState(settings, firewall, space, kept)
    kept_for_others = {each.frontend for each in forwards if not settings.serves(each.service)}
    return (
        any(isinstance(each, InterfaceAddress) for each in kept_for_others)
        or any(vip.address not in kept and vip.address not in kept_for_others for vip in firewall.of(VirtualIP))
        or not all(state.holds_for(request, family) for request in requests for family in (4, 6))
    )


class _SteadyState:
    def __init__(self, settings: Settings, firewall: Firewall, space: AddressSpace, kept: set[Address]) -> None:
        self._settings, self._firewall, self._space, self._kept = settings, firewall, space, kept
        self._forwards: dict[tuple[FrontendKey, int], list[PortForward]] = defaultdict(list)
        self._occupants: Counter[Hashable] = Counter()
        for forward in firewall.of(PortForward):
            if forward.frontend:
                self._forwards[forward.key, forward.frontend.version].append(forward)
                self._occupants[forward.occupies] += 1
        self._by_interface_name = [
            rule for rule in firewall.foreign_rules if not rule.disabled and (rule.own_address_of or rule.subnet_of)
        ]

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
        if request.bad_request:
            return False
        if asked := request.addresses.get(family):
            pool = self._space.pool_of(asked)
            is_open = pool and (asked not in self._kept or pool.shared or request.sharing_key)
            return bool(is_open) or any(pool.mode == "interface" for pool in everywhere)
        pools = everywhere if request.sharing_key else self._space.pools_for(request)
        return any(pool.mode == "interface" or pool.addresses.family(family) for pool in pools)

    def _stays(self, request: Request, address: Address, forwards: list[PortForward]) -> bool:
        pool, vip = self._space.pool_of(address), self._firewall.find(VirtualIP, address)
        asks_to_stay = request.pool in ("", pool and pool.name, request.claim[address])
        if not asks_to_stay or request.addresses.get(address.version, address) != address:
            return False
        if pool and pool.mode == "alias" and not (vip and vip.interface == pool.interface):
            return False
        if not pool and self._settings.renumber:
            return False
        interface = pool.interface if pool else vip.interface if vip else min(each.interface for each in forwards)
        rivals = [rule for rule in self._by_interface_name if rule.is_on(interface)]
        if any(covered(port, rule.ports) for rule in rivals for port in request.node_ports):
            return False
        return any(
            each.port in request.node_ports
            and self._occupants[each.occupies] == 1
            and (not pool or pool.allows(each.port))
            for each in forwards
        )
