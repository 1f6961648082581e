"""Which nodes a Service's traffic goes to, and the lists of nodes and sources that its forwards name.

A list of nodes may be a live table: a group, which forwards name, that nests the list that is saved.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import count, product

from ..kinds.alias import Alias
from ..kinds.firewall import Firewall
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, Network, in_order, network_of_one, parse_network
from ..model.cluster import EXCLUDED, Cluster, Service
from ..model.frontend import AddressList, FrontendKey
from ..model.notices import Notice
from ..model.ownership import Owner
from ..model.records import Address, Record, replace
from ..settings.table import Settings


def saved_members(firewall: Firewall, name: str) -> tuple[Network, ...]:
    stored = firewall.find(Alias, name)
    if stored and stored.nests:
        stored = firewall.find(Alias, stored.nests)
    return stored.members if stored else ()


def members_in_force(firewall: Firewall, name: str) -> tuple[Network, ...]:
    """What its live table was seen to hold, else what is saved."""
    return in_order(filter(None, map(parse_network, firewall.tables.get(name, ())))) or saved_members(firewall, name)


class Backends(Record):
    nodes: AddressList | None  # None: no node has an address of this family
    notice: Notice | None = None


class AddressLists:
    def __init__(self, settings: Settings, owner: Owner, cluster: Cluster, firewall: Firewall) -> None:
        self._owner, self._firewall, nodes = owner, firewall, cluster.nodes
        self._has_live_tables, self._pf_state = settings.live_tables, cluster.state.pf
        self._all: dict[int, dict[str, Network]] = {4: {}, 6: {}}
        self._eligible: dict[int, dict[str, Network]] = {4: {}, 6: {}}
        # The last resorts, by their health. Those that are alive have flapped.
        self._held_back: dict[tuple[int, str], dict[str, Network]] = defaultdict(dict)
        self._why_not = {node.name: node.why_not for node in nodes}
        for node in nodes:
            for address in node.addresses:
                # The firewall answers for a virtual IP itself, so traffic sent there would come straight back.
                if firewall.find(VirtualIP, address):
                    self._why_not[node.name] = f"has the address {address}, which is a virtual IP"
                    continue
                self._all[address.version][node.name] = network_of_one(address)
                if node.eligible:
                    self._eligible[address.version][node.name] = network_of_one(address)
                elif node.is_last_resort:
                    self._held_back[address.version, node.health][node.name] = network_of_one(address)
        why_none = "No node is Ready and eligible"
        if excluded := min((name for name, why in self._why_not.items() if why == EXCLUDED), default=""):
            why_none += f" ({excluded} {self._why_not[excluded]})"
        # Dead nodes are no last resort here. The last known nodes, which Kubernetes may only have lost, are likelier.
        self._shared = {
            family: self._best("", family, [list(every)], ("draining",), why_none)
            for family, every in self._all.items()
        }

    def has_nodes(self, family: int) -> bool:
        return bool(self._all[family])

    def backends(self, service: Service, family: int) -> Backends:
        if not service.local:
            return self._shared[family]
        endpoints = service.endpoints(family)
        why_none = "No eligible node has a ready endpoint"
        if endpoints.ready:
            name = endpoints.ready[0]
            why = (
                self._why_not.get(name, "does not match opnsense_lb_node_selector") or f"has no IPv{family} InternalIP"
            )
            why_none += f" (there is one on {name}, which {why})"
        return self._best(service.key, family, [endpoints.ready, endpoints.draining], ("draining", "dead"), why_none)

    def targets(self, key: FrontendKey, addresses: Iterable[Address], family: int) -> Backends:
        """Other addresses get another name, so that a forward that cannot follow them is closed like any stale one."""
        members = in_order(network_of_one(address) for address in addresses if address.version == family)
        name = self.name("targets", family, " ".join(map(str, (key, *(member.network_address for member in members)))))
        return Backends(AddressList(name, "addresses", members, key.service) if members else None)

    def sources(self, key: FrontendKey, family: int, ranges: Iterable[Network]) -> AddressList:
        return AddressList(self.name("sources", family, str(key)), "networks", in_order(ranges), key.service)

    def others(self, interface: str, addresses: AddressSet, family: int) -> AddressList:
        return AddressList(self.name(f"vips_{interface}_", family, ""), "networks", tuple(addresses.networks()), "")

    def _best(
        self, service: str, family: int, choices: Sequence[Sequence[str]], verdicts: Sequence[str], why_none: str
    ) -> Backends:
        """The first choice of nodes that has a healthy one, or else one with such a verdict."""
        healthy = (self._eligible[family], self._held_back[family, "alive"])
        for names, nodes in product(choices, healthy):
            if members := [nodes[name] for name in names if name in nodes]:
                return self._backends(service, family, members, why_none)
        for verdict, names in product(verdicts, choices):
            nodes = self._held_back[family, verdict]
            if members := [nodes[name] for name in names if name in nodes]:
                message = f"Every node that could take its IPv{family} traffic fails its health check, and keeps it."
                notice = Notice("NoBackends", f"{message} Check those nodes.", loses_traffic=verdict == "dead")
                return replace(self._backends(service, family, members, why_none), notice=notice)
        return self._backends(service, family, (), why_none)

    def _backends(self, service: str, family: int, candidates: Iterable[Network], why_none: str) -> Backends:
        """A list is never empty: a control plane that has lost sight of its nodes must not stop their traffic."""
        name, members, notice = self.name("nodes", family, service), list(candidates), None
        if not members:
            stored = members_in_force(self._firewall, name)
            hosts = (member for member in stored if member.version == family and member.num_addresses == 1)
            members = [host for host in hosts if not self._firewall.find(VirtualIP, host.network_address)]
            any_nodes = self._eligible[family] or self._held_back[family, "alive"] or self._all[family]
            members = members or list(any_nodes.values())
            message = f"{why_none}, so IPv{family} traffic goes to the last known nodes. Check nodes and pods."
            notice = Notice("NoBackends", message, loses_traffic=True)
        if not members:
            fix = "Check the nodes' addresses and the node selector."
            return Backends(None, Notice("NoBackends", f"No node has an IPv{family} InternalIP to forward to. {fix}"))
        saved_in = self.name("list", family, service) if self._has_live_tables and self._is_live(name, members) else ""
        return Backends(AddressList(name, "addresses", in_order(members), service, saved_in), notice)

    def _is_live(self, name: str, nodes: Collection[Network]) -> bool:
        firewall, stored = self._firewall, self._firewall.find(Alias, name)
        if not stored or not stored.nests:
            return not firewall.pf.tables_error
        difference = self._pf_state.difference_of(name)
        if not difference or set(nodes) != set(saved_members(firewall, name)):
            return True
        # Its list has nothing to change. So a wrong table that cannot be edited is reset only by making it plain.
        is_right = set(members_in_force(firewall, name)) == set(nodes)
        return name in firewall.tables and (is_right or bool(difference.changed))

    def name(self, purpose: str, family: int, service: str) -> str:
        return free_name(self._owner.alias_name(purpose, family, service), self._firewall)


def free_name(name: str, firewall: Firewall) -> str:
    """An alias that has lost our mark is no longer ours to write or to trust, so step aside."""
    return next(free for n in count(1) if (free := name if n == 1 else f"{name}_{n}") not in firewall.taken_names)
