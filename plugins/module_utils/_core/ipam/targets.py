"""Which addresses in the status of another load balancer's Service its published forwards may point at.

Tenants can steer a status, so each address has to pass the pool's rules.
"""

from __future__ import annotations

from collections import defaultdict

from ..model.addresses import Address, AddressSet
from ..model.cluster import Cluster, Service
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
    def __init__(self, pools: tuple[Pool, ...], cluster: Cluster, firewall: Firewall) -> None:
        self._firewall = firewall
        self._pooled = AddressSet.of(pool.addresses for pool in pools)
        self._foreign_vips = AddressSet.of(vip.addresses for vip in firewall.foreign_vips)
        others = (use.addresses for use in cluster.uses if not use.service)
        self._nodes = AddressSet.of([*(address for node in cluster.nodes for address in node.addresses), *others])
        self._stored: dict[FrontendKey, set[Address]] = defaultdict(set)
        for forward in firewall.of(PortForward):
            if is_target_list(forward.backends) and (alias := firewall.find(Alias, forward.backends)):
                self._stored[forward.key].update(member.network_address for member in alias.members)

    def in_use(self, key: FrontendKey, service: Service) -> list[Address]:
        """Those that it shows and is forwarded to already. They stay while the pool's settings are absent."""
        return [each for each in _shown(service) if each in self._stored[key] and not self._never(each)]

    def needs_interfaces(self, key: FrontendKey, service: Service, pool: Pool) -> bool:
        return any(each not in self._stored[key] and not self._why_not(each, pool) for each in _shown(service))

    def allowed(self, key: FrontendKey, service: Service, pool: Pool, events: list[Event]) -> list[Address]:
        if pool.publish_targets is None and (kept := self.in_use(key, service)):
            state = "so its forwards stay, and follow no new address. To remove them, set publish_targets: []"
            events.append(Event("SettingAbsent", f'Pool "{pool.name}" has no publish_targets, {state}.'))
            return kept
        refusals = {each: self._why_not(each, pool) or self._why_not_new(key, each) for each in _shown(service)}
        causes = [f"its status shows {each}, which {why}" for each, why in refusals.items() if why]
        if not refusals:
            causes = ["its status shows no IP address to forward to. Check its own load balancer"]
        for cause in causes[:_MOST_REFUSALS]:
            events.append(Event("PublishRefused", f'Pool "{pool.name}" does not forward to it: {cause}.'))
        return [each for each, why in refusals.items() if not why]

    def _why_not(self, target: Address, pool: Pool) -> str:
        if never := self._never(target):
            return never
        if not pool.publish_targets or target not in pool.publish_targets:
            return "is outside the pool's publish_targets. Have the other load balancer's range listed there"
        if target in self._nodes and not pool.ports:
            return "is a node's address. Have the ports that may be published listed in the pool's ports"
        return ""

    def _never(self, target: Address) -> str:
        if target in self._pooled:
            return "lies in one of our own pools. Give the other load balancer a range outside them"
        return _FIREWALLS if target in self._foreign_vips or self._firewall.find(VirtualIP, target) else ""

    def _why_not_new(self, key: FrontendKey, target: Address) -> str:
        """Asked of a new target only, so that a pass at rest does without the interface overview."""
        interfaces = () if target in self._stored[key] else self._firewall.overview.values()
        return _FIREWALLS if any(target in (*each.primary, *each.others) for each in interfaces) else ""


def _shown(service: Service) -> list[Address]:
    targets = service.publishing.targets if service.publishing else ()
    return [each for each in targets if each.version in service.families]
