"""Which addresses in the status of another load balancer's Service its published forwards may point at.

Tenants can steer a status, so each address has to pass the pool's rules.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from ..model.addresses import Address, AddressSet
from ..model.cluster import Cluster
from ..model.events import Event
from ..model.exposure import FrontendKey
from ..model.ownership import is_target_list
from ..model.pool import Pool
from ..resources.alias import Alias
from ..resources.firewall import Firewall
from ..resources.port_forward import PortForward
from ..resources.virtual_ip import VirtualIP

_MOST_REFUSALS = 3
_FIREWALLS = "is the firewall's own. Give the Service another address"


class Targets:
    def __init__(self, pooled: AddressSet, cluster: Cluster, firewall: Firewall) -> None:
        self._firewall, self._pooled = firewall, pooled
        self._foreign_vips = AddressSet.of(vip.addresses for vip in firewall.foreign_vips)
        others = (use.addresses for use in cluster.uses if not use.service)
        self._nodes = AddressSet.of([*(address for node in cluster.nodes for address in node.addresses), *others])
        self._stored: dict[FrontendKey, set[Address]] = defaultdict(set)
        for forward in firewall.of(PortForward):
            if is_target_list(forward.backends) and (alias := firewall.find(Alias, forward.backends)):
                self._stored[forward.key].update(member.network_address for member in alias.members)

    def allowed(self, key: FrontendKey, shown: Sequence[Address], pool: Pool, events: list[Event]) -> list[Address]:
        refusals = {target: self._why_not(key, target, pool) for target in shown}
        causes = [f"its status shows {target}, which {why}" for target, why in refusals.items() if why]
        for cause in causes[:_MOST_REFUSALS]:
            events.append(Event("PublishRefused", f'Pool "{pool.name}" does not forward to it: {cause}.'))
        return [target for target, why in refusals.items() if not why]

    def _why_not(self, key: FrontendKey, target: Address, pool: Pool) -> str:
        if target in self._pooled:
            return "lies in one of our own pools. Give the other load balancer a range outside them"
        if target in self._foreign_vips or self._firewall.find(VirtualIP, target):
            return _FIREWALLS
        if target not in pool.publish_targets:
            return "is outside the pool's publish_targets. Have the other load balancer's range listed there"
        if target in self._nodes and not pool.ports:
            return "is a node's address. Have the ports that may be published listed in the pool's ports"
        # Asked of a new target only, so that a pass at rest does without the interface overview.
        interfaces = () if target in self._stored[key] else self._firewall.overview.values()
        return _FIREWALLS if any(target in (*interface.primary, *interface.others) for interface in interfaces) else ""
