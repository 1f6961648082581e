"""Which ports a frontend is asked to have, where each leads, and which of those can be forwarded."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import chain
from typing import NamedTuple

from ..model import parsing
from ..model.addresses import PROTOCOLS, Port, Ports
from ..model.annotations import MOST_HOST_RANGES, PORTS, PUBLISH, PUBLISH_PORTS
from ..model.cluster import Service, ServicePort
from ..model.errors import listed, quoted
from ..model.notices import Notice

MOST_PORTS = 1000
MOST_SELECTIONS = 100

_FIX = "List ports of the Service by number or name, such as 443, 53/udp, 8000-8010, https."


class Inner(NamedTuple):
    """What one outer port leads to."""

    number: int  # on the backends
    name: str | None  # of the Service's port; None for a host port


def ports_of(service: Service, notices: list[Notice], is_published: bool = False) -> dict[Port, Inner]:
    """By outer port."""
    if len(service.ports) > MOST_PORTS:
        message = f"{len(service.ports)} ports are more than the limit of {MOST_PORTS}. Split the Service."
        notices.append(Notice("PortRefused", message))
        return {}
    # A host port is like a port of the Service that has no name, and is its own node port.
    wanted = {port.port: port.port for port in service.ports} | {port: port for port in _host_ports(service, notices)}
    if service.only_ports is not None:
        selected = _selected(service, PORTS, service.only_ports, notices)
        wanted = {outer: inner for outer, inner in wanted.items() if outer in selected}
    if is_published and service.publish_ports is not None:
        selected = _selected(service, PUBLISH_PORTS, service.publish_ports, notices)
        wanted = {outer: inner for outer, inner in selected.items() if inner in wanted}
    elif service.publish_ports and service.publish_pools is None and not service.annotation_errors("publish"):
        fix = f"Add that, or limit the ports of its own address with {PORTS}."
        notices.append(Notice("RequestUnmet", f"{PUBLISH_PORTS} has no effect without {PUBLISH}. {fix}"))
    listed_ports = {port.port: port for port in service.ports}
    usable: dict[Port, Inner] = {}
    refused: dict[str, list[Port]] = defaultdict(list)
    for outer, inner in wanted.items():
        if not (port := listed_ports.get(inner)):
            usable[outer] = Inner(inner.number, None)
        elif why := _why_unusable(service, port):
            refused[why].append(inner)
        else:
            usable[outer] = Inner(port.node_port or 0, port.name)
    notices += (
        Notice("PortRefused", f"{listed(ports)} is not forwarded: {why}.") for why, ports in sorted(refused.items())
    )
    return usable


def outer_ports(service: Service, is_published: bool) -> Collection[Port]:
    """Those that it asks for, whether or not they can be forwarded."""
    if is_published and service.publish_ports is not None:
        return _selected(service, PUBLISH_PORTS, service.publish_ports, [])
    return [*(port.port for port in service.ports), *service.host_ports]


def _why_unusable(service: Service, port: ServicePort) -> str:
    if port.protocol not in PROTOCOLS:
        return "the firewall forwards ports only for TCP and UDP. Use one of those"
    if not port.node_port:
        return "there is no node port. Set allocateLoadBalancerNodePorts to true, or give the port a nodePort"
    if service.current.has_class and service.cilium_type in ("LoadBalancer", "ClusterIP"):
        return "Cilium closes its node port. Remove the annotation service.cilium.io/type"
    return ""


def _host_ports(service: Service, notices: list[Notice]) -> Iterator[Port]:
    for ports in service.host_ports:
        if not service.current.has_class:
            why = "its traffic goes to another load balancer, and not to a node. Give it our class"
        elif own := next((port.port for port in service.ports if ports.covers(port.port)), None):
            why = f"it covers the Service's own port {own}. Leave that out of one of the two"
        else:
            yield ports
            continue
        notices.append(Notice("PortRefused", f"The host range {ports} is not forwarded: {why}."))


def _selected(service: Service, annotation: str, entries: tuple[str, ...], notices: list[Notice]) -> dict[Port, Port]:
    """The Service's ports by outer port. An entry that is not understood selects nothing."""
    may_map = annotation == PUBLISH_PORTS
    fix = _FIX + " To change a port, write OUTER:INNER, as in 42400:32400." * may_map
    words = [word for entry in entries for word in entry.split()]
    if not 0 < len(words) <= MOST_SELECTIONS:
        count = f"more entries than the limit of {MOST_SELECTIONS}" if entries else "no entry"
        notices.append(Notice("PortRefused", f"No port is selected: {annotation} has {count}. {fix}"))
        return {}
    matches = {
        word: _mapped(service, word) if may_map and ":" in word else {port: port for port in _matching(service, word)}
        for word in words
    }
    for entry in entries:  # An unknown word may turn the meaning of the others, as in "all except 22, 23".
        if " " in entry and any(not matches[word] and not word[0].isdigit() for word in entry.split()):
            message = f"No port is selected: {quoted(entry)} in {annotation} is not understood. {fix}"
            notices.append(Notice("PortRefused", message))
            return {}
    if unknown := [quoted(entry) for entry, ports in matches.items() if not ports]:
        notices.append(Notice("PortRefused", f"{listed(unknown, most=3)} in {annotation} matches no port. {fix}"))
    meanings: dict[Port, set[Port]] = defaultdict(set)
    for outer, inner in chain.from_iterable(ports.items() for ports in matches.values()):
        meanings[outer].add(inner)
    ranges = Ports(outer for outer in meanings if outer.last)
    unclear = [outer for outer, inner in meanings.items() if len(inner) > 1 or (not outer.last and outer in ranges)]
    if unclear:
        notices.append(Notice("PortRefused", f"{annotation} has two meanings for {listed(unclear)}. Keep one."))
    if len(meanings) > MOST_PORTS + MOST_HOST_RANGES:
        notices.append(
            Notice("PortRefused", f"{annotation} has more ports than the limit of {MOST_PORTS}. List fewer.")
        )
        return {}
    return {outer: min(meanings[outer]) for outer in sorted(meanings.keys() - unclear)}


def _matching(service: Service, entry: str) -> list[Port]:
    if ":" in entry:  # Docker means OUTER:INNER by it, and OPNsense a range.
        return []
    named = [port.port for port in service.ports if port.name == entry]
    with suppress(ValueError):
        numbers = Ports(parsing.port_range(entry).as_ports())
        numbered = [port for port in (*(own.port for own in service.ports), *service.host_ports) if port in numbers]
        # kubectl gives ports names such as 443-8443.
        return [port for port in named if port in numbered and "-" in entry] or numbered or named
    return named


def _mapped(service: Service, entry: str) -> dict[Port, Port]:
    """OUTER:INNER. Both are one port, or ranges of one length. A host range keeps its ports."""
    written_outer, _, written_inner = entry.partition(":")
    try:
        outer = parsing.port_range(written_outer)
    except ValueError:
        return {}
    own = {port.port for port in service.ports}
    ports = [port for port in _matching(service, written_inner) if port in own and port.protocol in outer.protocols]
    first = last = ports[0].number if ports else 0
    with suppress(ValueError):
        if all(port.name != written_inner for port in service.ports):
            inner = parsing.port_range(written_inner)
            first, last = inner.first, inner.last
    if outer.last - outer.first != last - first:
        return {}
    return {Port(outer.first + port.number - first, port.protocol): port for port in ports}
