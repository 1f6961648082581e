"""Which nodes each port's traffic goes to, as the lists that forwards name.

A list of nodes may be a live table: a group, which forwards name, that nests the list that is saved.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache
from itertools import product

from ..kinds.alias import Alias, free_name
from ..kinds.firewall import Firewall
from ..kinds.virtual_ip import VirtualIP
from ..model.addresses import AddressSet, Network, Port, in_order, network_of_one, parse_network
from ..model.cluster import Cluster, Endpoints, Service, ServicePort
from ..model.frontend import AddressList, FrontendKey
from ..model.notices import Notice
from ..model.ownership import Owner
from ..model.records import Address, Record
from ..settings.selectors import read_selectors
from ..settings.table import Settings
from .ports import Inner
from .sources import SourceLists


def saved_members(firewall: Firewall, name: str) -> tuple[Network, ...]:
    stored = firewall.find(Alias, name)
    if stored and stored.nests:
        stored = firewall.find(Alias, stored.nests)
    return stored.members if stored else ()


def members_in_force(firewall: Firewall, name: str) -> tuple[Network, ...]:
    """What its live table was seen to hold, else what is saved."""
    return in_order(filter(None, map(parse_network, firewall.tables.get(name, ())))) or saved_members(firewall, name)


def node_choices(cluster: Cluster, service: Service, endpoints: Endpoints) -> list[list[str]]:
    """The nodes that have the Service, those with a ready endpoint before those with a terminating one."""
    choices = (
        [endpoints.ready, endpoints.draining] if service.follows_pods else [tuple(node.name for node in cluster.nodes)]
    )
    try:
        labelled = {"service.cilium.io/node": service.node_label} if service.node_label else {}
        selectors = read_selectors(service.node_selector or labelled)
    except ValueError:
        return []
    labels = cluster.node_labels
    return [
        [name for name in names if all(one.matches(labels.get(name, {})) for one in selectors)] for names in choices
    ]


class Backends(Record):
    nodes: AddressList | None  # None: no node has an address of this family
    notice: Notice | None = None


class AddressLists:
    def __init__(self, settings: Settings, owner: Owner, cluster: Cluster, firewall: Firewall) -> None:
        self._owner, self._firewall, self._cluster = owner, firewall, cluster
        self._has_live_tables, self._pf_state = settings.live_tables, cluster.state.pf
        self.sources = SourceLists(owner, firewall)
        self.excluded_in_use: set[str] = set()  # the nodes that get traffic in spite of the exclusion label
        self._nodes = {node.name: node for node in cluster.nodes}
        # The firewall answers for a virtual IP itself, so traffic sent there would come straight back.
        self._addresses = {
            family: {
                node.name: network_of_one(address)
                for node in cluster.nodes
                for address in node.addresses
                if address.version == family and not firewall.find(VirtualIP, address)
            }
            for family in (4, 6)
        }
        self._existing = cluster.node_addresses
        self._shared = cache(self._find_shared)

    def backends(self, service: Service, ports: Mapping[Port, Inner], family: int) -> dict[Port, Backends]:
        """Ports that are in the same EndpointSlices share a list, wherever their pods go."""
        if not (service.follows_pods or service.node_label or service.node_selector):
            return dict.fromkeys(ports, self._shared(family))
        if service.host_ports:
            return self._on_one_node(service, ports, family)
        groups: dict[tuple[Endpoints, ...], list[ServicePort]] = defaultdict(list)
        for own in service.ports:
            groups[service.serving(family, own.name)].append(own)
        by_name: dict[str, Backends] = {}
        for group in groups.values():
            # A name must never pass to other ports, whose forwards would lead to its former nodes meanwhile.
            subject = f"{service.key} {min(own.port for own in group)}" if len(groups) > 1 else service.key
            choices = node_choices(self._cluster, service, service.endpoints(family, group[0].name))
            by_name |= dict.fromkeys((own.name for own in group), self._best(subject, service, family, choices))
        return {port: by_name[inner.name or ""] for port, inner in ports.items()}

    def targets(self, key: FrontendKey, addresses: Iterable[Address], family: int) -> Backends:
        """Other addresses get another name, so that a forward that cannot follow them is closed like any stale one."""
        members = in_order(network_of_one(address) for address in addresses if address.version == family)
        name = self.name("targets", family, " ".join(map(str, (key, *(member.network_address for member in members)))))
        return Backends(AddressList(name, "addresses", members, key.service) if members else None)

    def others(self, interface: str, addresses: AddressSet, family: int) -> AddressList:
        return AddressList(self.name(f"vips_{interface}_", family, ""), "networks", tuple(addresses.networks()), "")

    def name(self, purpose: str, family: int, service: str) -> str:
        return free_name(self._owner.alias_name(purpose, family, service), self._firewall)

    def _find_shared(self, family: int) -> Backends:
        return self._best("", None, family, [list(self._nodes)])

    def _on_one_node(self, service: Service, ports: Mapping[Port, Inner], family: int) -> dict[Port, Backends]:
        """A host range leads to whatever listens on the node, so it is open only while a pod is there."""
        pods = node_choices(self._cluster, service, service.endpoints(family))
        present = {
            own for each in (4, 6) for own in members_in_force(self._firewall, self.name("nodes", each, service.key))
        }
        had = {node for addresses in self._addresses.values() for node, own in addresses.items() if own in present}
        fit = self._fittest(family, pods, ("draining", "dead"))
        chosen = [node for node in fit if had == {node}] or fit[:1]
        backends = self._best(service.key, service, family, [chosen] if chosen else pods)
        closed = Backends(None, backends.notice)
        return {port: backends if chosen or inner.name is not None else closed for port, inner in ports.items()}

    def _fittest(self, family: int, choices: Sequence[Sequence[str]], verdicts: Sequence[str]) -> list[str]:
        """The healthy nodes of the first choice that has any. Else excluded ones, or those with such a verdict."""
        usable = [[self._nodes[name] for name in names if name in self._addresses[family]] for names in choices]
        for health, is_excluded, nodes, has_flapped in product(
            ("alive", *verdicts), (False, True), usable, (False, True)
        ):
            if fitting := [
                node.name
                for node in nodes
                if (node.is_last_resort if has_flapped else node.eligible)
                if (node.health, node.is_excluded) == (health, is_excluded)
            ]:
                return fitting
        return []

    def _best(self, subject: str, service: Service | None, family: int, choices: Sequence[Sequence[str]]) -> Backends:
        # Where any node would do, dead ones are no last resort. The last known ones are likelier.
        verdicts = ("draining", "dead") if service and service.follows_pods else ("draining",)
        name, addresses, notice = self.name("nodes", family, subject), self._addresses[family], None
        if fittest := self._fittest(family, choices, verdicts):
            members, first = [addresses[node] for node in fittest], self._nodes[fittest[0]]
            self.excluded_in_use.update(fittest if first.is_excluded else ())
            if first.health != "alive":
                message = f"Every node that could take its IPv{family} traffic fails its health check, and keeps it."
                notice = Notice("NoBackends", f"{message} Check those nodes.", loses_traffic=first.health == "dead")
        elif members := self._last_known(name, family):
            cause = self._why_none(service, family, choices)
            message = f"{cause}, so IPv{family} traffic goes to the last known nodes. Check nodes and pods."
            notice = Notice("NoBackends", message, loses_traffic=True)
        else:
            fix = "Check the nodes' addresses and the node selector."
            return Backends(None, Notice("NoBackends", f"No node has an IPv{family} InternalIP to forward to. {fix}"))
        saved_in = self.name("list", family, subject) if self._has_live_tables and self._is_live(name, members) else ""
        return Backends(
            AddressList(name, "addresses", in_order(members), service.key if service else "", saved_in), notice
        )

    def _last_known(self, name: str, family: int) -> list[Network]:
        """A control plane that has lost sight of its nodes must not stop their traffic. A deleted node gets none.

        With none left, any nodes do: they drop what they cannot serve, and the Service keeps its status.
        """
        stored = (member for member in members_in_force(self._firewall, name) if member.version == family)
        hosts = (member for member in stored if member.num_addresses == 1 and member.network_address in self._existing)
        addresses = self._addresses[family]
        return [host for host in hosts if not self._firewall.find(VirtualIP, host.network_address)] or [
            addresses[node] for node in self._fittest(family, [list(addresses)], ()) or addresses
        ]

    def _why_none(self, service: Service | None, family: int, choices: Sequence[Sequence[str]]) -> str:
        if service and (service.node_label or service.node_selector) and not any(choices):
            return "No node that Cilium's annotations choose can serve it"
        if not service or not service.follows_pods:
            return "No node is Ready and eligible"
        if not choices[0]:
            return "No eligible node has a ready endpoint"
        node = self._nodes.get(name := choices[0][0])
        why = node.why_not if node else "does not match opnsense_lb_node_selector"
        for address in node.addresses if node else ():
            why = (
                f"has the address {address}, which is a virtual IP" if self._firewall.find(VirtualIP, address) else why
            )
        why = why or f"has no IPv{family} InternalIP"
        return f"No eligible node has a ready endpoint (there is one on {name}, which {why})"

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
