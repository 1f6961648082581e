"""Which of our saved objects the running firewall lacks."""

from __future__ import annotations

from .._core.failures import PassError
from .._core.resources.firewall import Firewall
from .._core.resources.host_override import HostOverride
from .._core.resources.resource import Resource
from .client import Client
from .endpoints import TABLES, tables_in_order


def read_unloaded(client: Client, firewall: Firewall) -> dict[Resource, str]:
    unloaded: dict[Resource, str] = {}
    for table in tables_in_order(firewall.optional_kinds):
        if table.live_state and (ours := [each for each in firewall.of(table.kind) if not each.altered]):
            unloaded |= table.unloaded(ours, client.rows(table.live_state), {})
    return unloaded


def read_resolver_fault(client: Client) -> str:
    """Why the firewall answers no host name, or why that is not known."""
    try:
        return TABLES[HostOverride.kind].why_down(client.call)
    except PassError as error:
        return str(error)
