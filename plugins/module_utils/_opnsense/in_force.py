"""Which of our saved objects the running firewall lacks."""

from __future__ import annotations

from .._core.resources.firewall import Firewall
from .._core.resources.resource import Resource
from .client import Client
from .endpoints import tables_in_order


def read_unloaded(client: Client, firewall: Firewall) -> dict[Resource, str]:
    unloaded: dict[Resource, str] = {}
    for table in tables_in_order(firewall.optional_kinds):
        if table.live_state and (ours := [each for each in firewall.of(table.kind) if not each.altered]):
            unloaded |= table.unloaded(ours, client.rows(table.live_state), {})
    return unloaded
