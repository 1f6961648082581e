"""Consecutive ports with consecutive targets become one rule, where nothing tells them apart."""

from __future__ import annotations

from collections.abc import Hashable

from ..kinds.port_forward import StoredForwards, first_position
from ..model.addresses import Port
from ..model.frontend import Frontend, Target
from ..model.records import replace


def folded(frontend: Frontend, present: StoredForwards) -> Frontend:
    """What the administrator has set on a rule keeps its ports apart from others. A stopped rule keeps its ports."""
    if len(frontend.ports) == 1 and not present.stops:
        return frontend
    ports: dict[Port, Target] = {}
    previous: tuple[Port, Hashable] | None = None
    for port in sorted(frontend.ports, key=lambda port: (port.protocol, port.number)):
        target, (stored, twin) = frontend.ports[port], present.covering(frontend.destination, port)
        if stopped := next((own for own in (stored, twin) if own and own.disabled and own.port.covers(port)), None):
            ports[stopped.port], previous = replace(target, node_port=stopped.node_port or target.node_port), None
            continue
        set_by_hand = (
            (stored.log and not frontend.log, stored.position)
            if stored
            else (False, first_position(frontend.destination))
        )
        starts_stopped = bool(present.stops) and not stored
        likeness = target.backends.name, target.reach, target.node_port - port.number, set_by_hand, starts_stopped
        if (
            previous
            and previous[1] == likeness
            and (previous[0].end + 1, previous[0].protocol) == (port.number, port.protocol)
        ):
            target = ports.pop(previous[0])
            port = Port.between(previous[0].number, port.end, port.protocol)
        ports[port], previous = target, (port, likeness)
    return frontend if ports.keys() == frontend.ports.keys() else replace(frontend, ports=ports)
