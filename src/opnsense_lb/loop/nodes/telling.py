"""What people are told when the state of a node changes."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.cluster import WHY_OUT
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.notices import Notice
from opnsense_lb.loop.nodes.judging import State


def changes(told: Mapping[str, State], states: Mapping[str, State]) -> Iterator[tuple[str, State]]:
    """That a new node is alive is no news."""
    return ((node, state) for node, state in states.items() if state != told.get(node, "alive"))


def event_for(node: str, state: State, port: int) -> Notice:
    if state == "alive":
        return Notice("NodeHealthy", f"Node {node} passes its health check.")
    if state in ("draining", "dead"):
        return Notice("NodeUnhealthy", f"Node {node} {WHY_OUT[state]} on port {port}, and is taken out of service.")
    cause = (
        "has never answered its health check"
        if state == "never_answered"
        else "fails its health check, as more than half of the nodes do"
    )
    fix = f"Check kube-proxy, and that opnsense-lb can reach port {port} on the nodes."
    return Notice("NodeNotJudged", f"Node {node} {cause}, so only its Ready condition counts. {fix}")
