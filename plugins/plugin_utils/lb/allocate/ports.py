"""Which of a Service's ports are asked for, and which of those can be forwarded."""

from __future__ import annotations

from contextlib import suppress

from ..model import parsing
from ..model.addresses import PROTOCOLS, Port
from ..model.annotations import PORTS, PUBLISH_PORTS
from ..model.cluster import Service, ServicePort
from ..model.errors import listed, quoted
from ..model.notices import Notice

MOST_PORTS = 1000
MOST_SELECTIONS = 100


def node_ports_of(service: Service, notices: list[Notice], is_published: bool = False) -> dict[Port, int]:
    if len(service.ports) > MOST_PORTS:
        message = f"{len(service.ports)} ports are more than the limit of {MOST_PORTS}. Split the Service."
        notices.append(Notice("PortRefused", message))
        return {}
    wanted = service.ports
    selections = {PORTS: service.only_ports, PUBLISH_PORTS: service.publish_ports if is_published else None}
    for annotation, entries in selections.items():
        if entries is not None:
            selected = _selected(service, annotation, entries, notices)
            wanted = tuple(port for port in wanted if port in selected)
    usable = {port.port: port.node_port for port in wanted if port.node_port and port.protocol in PROTOCOLS}
    refused = [port.port for port in wanted if port.port not in usable]
    no_node_port = "there is no node port. Set allocateLoadBalancerNodePorts to true, or give the port a nodePort"
    wrong_protocol = "the firewall forwards ports only for TCP and UDP. Use one of those"
    for why, ports in (
        (wrong_protocol, [port for port in refused if port.protocol not in PROTOCOLS]),
        (no_node_port, [port for port in refused if port.protocol in PROTOCOLS]),
    ):
        if ports:
            notices.append(Notice("PortRefused", f"{listed(ports)} is not forwarded: {why}."))
    return usable


def _selected(service: Service, annotation: str, entries: tuple[str, ...], notices: list[Notice]) -> set[ServicePort]:
    """An entry that is not understood selects nothing."""
    fix = "List ports of the Service by number or name, such as 443, 53/udp, 8000-8010, https."
    if not 0 < len(entries) <= MOST_SELECTIONS:
        count = f"more entries than the limit of {MOST_SELECTIONS}" if entries else "no entry"
        notices.append(Notice("PortRefused", f"No port is selected: {annotation} has {count}. {fix}"))
        return set()
    matches = {entry: _matching(service, entry) for entry in entries}
    if unknown := [quoted(entry) for entry, ports in matches.items() if not ports]:
        notices.append(Notice("PortRefused", f"{listed(unknown, most=3)} in {annotation} matches no port. {fix}"))
    return {port for ports in matches.values() for port in ports}


def _matching(service: Service, entry: str) -> list[ServicePort]:
    if ":" in entry:  # Docker means OUTER:INNER by it, and OPNsense a range.
        return []
    with suppress(ValueError):
        ports = parsing.port_range(entry)
        return [port for port in service.ports if ports.first <= port.number <= ports.last and port.port in ports]
    return [port for port in service.ports if port.name == entry]
