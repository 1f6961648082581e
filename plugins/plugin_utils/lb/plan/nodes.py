"""A node leaves at once. One that has flapped waits before it returns, since each move costs a save and a reload."""

from __future__ import annotations

from collections.abc import Collection, Iterator

from ..allocate.backends import members_in_force
from ..kinds.alias import Alias
from ..kinds.firewall import Firewall
from ..model.addresses import network_of_one
from ..model.cluster import EXCLUSION_LABEL, NO_NETWORK, NOT_READY, UNREACHABLE, Cluster, Node
from ..model.errors import listed
from ..model.notices import Notice
from ..model.records import Record, replace
from ..model.state import Flapping

# How long a node must be Ready before its first return, its second, and so on.
WAIT_SECONDS = (0, 30, 60, 120, 300)
FORGOTTEN_SECONDS = 600


class Damped(Record):
    nodes: tuple[Node, ...]
    flapping: tuple[Flapping, ...]
    seconds_to_return: int = 0  # of the first node that waits


def damp(cluster: Cluster, firewall: Firewall) -> Damped:
    now, stored = cluster.now, cluster.state.flapping
    lists = (alias for alias in firewall.of(Alias) if alias.holds == "addresses" or alias.nests)
    saved = {member for alias in lists for member in members_in_force(firewall, alias.name)}
    # In a family with no eligible node, the saved nodes keep their traffic.
    families = {address.version for node in cluster.nodes if node.eligible for address in node.addresses}
    entries = {entry.node: entry for entry in stored}
    for node in cluster.nodes:
        is_saved = any(address.version in families and network_of_one(address) in saved for address in node.addresses)
        if entry := _after(entries.get(node.name), node, is_saved, now):
            entries[node.name] = entry
    eligible = {node.name for node in cluster.nodes if node.eligible}
    waiting = {name: entry for name, entry in entries.items() if name in eligible and now < _returns_at(entry)}
    # When most nodes flap, the fault is the control plane's, and the few others must not get all the traffic.
    if 2 * len(waiting) > len(eligible):
        entries |= {name: replace(entry, departures=1) for name, entry in waiting.items()}
        waiting = {}
    return Damped(
        nodes=tuple(_waiting(node, waiting[node.name]) if node.name in waiting else node for node in cluster.nodes),
        # An expired entry stays until another changes, so that a quiet pass writes nothing.
        flapping=stored if set(entries.values()) == set(stored) else _worth_keeping(entries, cluster),
        seconds_to_return=min((_returns_at(entry) - now for entry in waiting.values()), default=0),
    )


def node_notices(cluster: Cluster, excluded_in_use: Collection[str]) -> Iterator[Notice]:
    if excluded_in_use:
        message = f"Nodes with the label {EXCLUSION_LABEL} get traffic that no other node can take."
        yield Notice("NodesExcluded", f"{message} If they are meant to, remove that label.")
    if names := cluster.state.health.lapsed(cluster.now):
        yield Notice(
            "HealthChecksLapsed",
            f"The loop has stopped renewing its health checks, which {listed(names)} had failed, so only a node's "
            "Ready condition counts now. Check that the loop runs, and has opnsense_lb_health_checks on.",
        )
    for node in cluster.nodes:
        if node.why_not == UNREACHABLE:
            message = (
                f"Node {node.name} {UNREACHABLE}, and gets no traffic. Add a route, or set its kubelet's --node-ip."
            )
            yield Notice("NodeUnreachable", message)
        if node.is_last_resort:
            message = f"Node {node.name} {node.why_not}. It gets only traffic that no other node can take."
            yield Notice("NodeWaiting" if node.health == "alive" else "NodeUnhealthy", message)


def _after(entry: Flapping | None, node: Node, is_saved: bool, now: int) -> Flapping | None:
    """A node that joins the cluster is not Ready at first, but has left nothing."""
    is_ready = node.why_not not in (NOT_READY, NO_NETWORK)
    if not entry:
        return Flapping(node.name, 1, False, now) if is_saved and not is_ready else None
    if is_ready == entry.is_ready:
        return entry
    if _is_forgotten(entry, now):
        return Flapping(node.name, 1, is_ready, now)
    had_returned = entry.is_ready and now >= _returns_at(entry)
    return Flapping(node.name, entry.departures + had_returned, is_ready, now)


def _wait(entry: Flapping) -> int:
    return WAIT_SECONDS[min(entry.departures, len(WAIT_SECONDS)) - 1]


def _returns_at(entry: Flapping) -> int:
    return entry.since + _wait(entry) if entry.is_ready and _wait(entry) else 0


def _is_forgotten(entry: Flapping, now: int) -> bool:
    return now - max(entry.since, _returns_at(entry)) >= FORGOTTEN_SECONDS


def _waiting(node: Node, entry: Flapping) -> Node:
    return node.held_back(f"has flapped, and returns once it has been Ready for {_wait(entry)} s")


def _worth_keeping(entries: dict[str, Flapping], cluster: Cluster) -> tuple[Flapping, ...]:
    """Oldest first, so that what does not fit is the same each time."""
    present = {node.name for node in cluster.nodes}
    kept = (
        entry
        for entry in entries.values()
        if not _is_forgotten(entry, cluster.now) or (entry.node in present and not entry.is_ready)
    )
    return tuple(sorted(kept, key=lambda entry: (entry.since, entry.node)))
