"""What the loop's health checks say of the nodes. It reaches every pass through the state Lease."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Literal

from .cluster import Node

Verdict = Literal["draining", "dead"]
"""A node without one is alive, or is not judged."""

WHY_OUT: Mapping[Verdict, str] = {
    "draining": "answers its health check with 503",
    "dead": "does not answer its health check",
}


def with_verdicts(nodes: Iterable[Node], verdicts: Mapping[str, Verdict]) -> tuple[Node, ...]:
    return tuple(_judged(node, verdicts[node.name]) if node.name in verdicts else node for node in nodes)


def _judged(node: Node, verdict: Verdict) -> Node:
    return replace(node.held_back(WHY_OUT[verdict]) if node.eligible else node, health=verdict)
