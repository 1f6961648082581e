"""One authorised request, as an endpoint sees it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from opnsense_lab.simulator.access import User
from opnsense_lab.simulator.firewall import Firewall

Answer = dict[str, Any]


@dataclass(frozen=True)
class Call:
    firewall: Firewall
    user: User
    is_post: bool
    argument: str  # the part of the path after the action
    query: dict[str, str]
    body: dict[str, Any]
