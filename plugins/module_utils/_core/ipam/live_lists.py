"""Which lists of nodes are live tables: a group, which forwards name, that nests the list that is saved."""

from __future__ import annotations

from collections.abc import Collection

from ..config.settings import Settings
from ..model.addresses import Network, in_order, parse_network
from ..model.cluster import Cluster
from ..resources.alias import Alias
from ..resources.firewall import Firewall


class LiveLists:
    def __init__(self, settings: Settings, cluster: Cluster, firewall: Firewall) -> None:
        self._is_on, self._memory, self._firewall = settings.live_tables, cluster.memory.pf, firewall

    def includes(self, name: str, nodes: Collection[Network]) -> bool:
        firewall, stored = self._firewall, self._firewall.find(Alias, name)
        if not self._is_on:
            return False
        if not stored or not stored.nests:
            return not firewall.pf.tables_error
        difference = self._memory.difference_of(name)
        if not difference or set(nodes) != set(saved_members(firewall, name)):
            return True
        # Its list has nothing to change. So a wrong table that cannot be edited is reset only by making it plain.
        is_right = set(members_in_force(firewall, name)) == set(nodes)
        return name in firewall.tables and (is_right or bool(difference.changed))


def saved_members(firewall: Firewall, name: str) -> tuple[Network, ...]:
    stored = firewall.find(Alias, name)
    if stored and stored.nests:
        stored = firewall.find(Alias, stored.nests)
    return stored.members if stored else ()


def members_in_force(firewall: Firewall, name: str) -> tuple[Network, ...]:
    """What its live table was seen to hold, else what is saved."""
    return in_order(filter(None, map(parse_network, firewall.tables.get(name, ())))) or saved_members(firewall, name)
