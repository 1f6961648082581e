"""Which of a Service's ports can be forwarded, and which it wants to be."""

from __future__ import annotations

import re
from contextlib import suppress

from ..config import parsing
from ..config.pools import read_port_range
from ..messages import listed, quoted
from ..model.cluster import Service, ServicePort
from ..model.events import Event
from ..model.ports import PROTOCOLS, Port

MOST_PORTS = 1000
MOST_SELECTIONS = 100


def node_ports_of(service: Service, events: list[Event], published: str | None = None) -> dict[Port, int]:
    """`published` narrows them further, for a published frontend."""
    if len(service.ports) > MOST_PORTS:
        message = f"{len(service.ports)} ports are more than the limit of {MOST_PORTS}. Split the Service."
        events.append(Event("PortRefused", message))
        return {}
    wanted = service.ports
    for annotation, written in (("opnsense.org/ports", service.only_ports), ("opnsense.org/publish-ports", published)):
        if written is not None:
            selected = _selected(service, annotation, written, events)
            wanted = tuple(each for each in wanted if each in selected)
    usable = {each.port: each.node_port for each in wanted if each.node_port and each.protocol in PROTOCOLS}
    refused = [each.port for each in wanted if each.port not in usable]
    no_node_port = "there is no node port. Set allocateLoadBalancerNodePorts to true, or give the port a nodePort"
    wrong_protocol = "the firewall forwards ports only for TCP and UDP. Use one of those"
    for why, ports in (
        (wrong_protocol, [port for port in refused if port.protocol not in PROTOCOLS]),
        (no_node_port, [port for port in refused if port.protocol in PROTOCOLS]),
    ):
        if ports:
            events.append(Event("PortRefused", f"{listed(ports)} is not forwarded: {why}."))
    return usable


def _selected(service: Service, annotation: str, written: str, events: list[Event]) -> set[ServicePort]:
    """An entry that is not understood selects nothing."""
    # A mapping such as "80: 3000" stays one entry, or half of it would select a port.
    entries = dict.fromkeys(parsing.words(re.sub(r" ?([:=>\u2192]) ?", r"\1", " ".join(written.lower().split()))))
    fix = "List ports of the Service by number or name, such as 443, 53/udp, 8000-8010, https."
    if not 0 < len(entries) <= MOST_SELECTIONS:
        count = f"more entries than the limit of {MOST_SELECTIONS}" if entries else "no entry"
        events.append(Event("PortRefused", f"No port is selected: {annotation} has {count}. {fix}"))
        return set()
    matches = {entry: _matching(service, entry) for entry in entries}
    if unknown := [quoted(entry) for entry, ports in matches.items() if not ports]:
        events.append(Event("PortRefused", f"{listed(unknown, most=3)} in {annotation} matches no port. {fix}"))
    return {port for ports in matches.values() for port in ports}


def _matching(service: Service, entry: str) -> list[ServicePort]:
    if ":" in entry:  # Docker means OUTER:INNER by it, and OPNsense a range.
        return []
    with suppress(ValueError):
        ports = read_port_range(entry)
        return [each for each in service.ports if ports.first <= each.number <= ports.last and each.port in ports]
    return [each for each in service.ports if each.name == entry]
