"""The part of OPNsense's API that opnsense-lb uses, traps included. It shares no code with the client."""

from opnsense_lab.server import Request, Response, Trickle
from opnsense_lab.simulator.access import (
    ALIASES,
    ALL_PRIVILEGES,
    CONFLICT_PRIVILEGES,
    DASHBOARD,
    DESTINATION_NAT,
    DNSMASQ,
    FIREWALL_LOG,
    FIREWALL_STATISTICS,
    FOUR_PRIVILEGES,
    HA_STATUS,
    INTERFACE_STATUS,
    PF_TABLES,
    SHOW_STATES,
    SOURCE_NAT,
    SYSTEM_STATUS,
    UNBOUND,
    VIRTUAL_IPS,
    User,
)
from opnsense_lab.simulator.configuration import Configuration
from opnsense_lab.simulator.network import Interface
from opnsense_lab.simulator.releases import DEFAULT_RELEASE, RELEASES
from opnsense_lab.simulator.simulator import Simulator
from opnsense_lab.simulator.states import State

__all__ = [
    "ALIASES",
    "ALL_PRIVILEGES",
    "CONFLICT_PRIVILEGES",
    "DASHBOARD",
    "DEFAULT_RELEASE",
    "DESTINATION_NAT",
    "DNSMASQ",
    "FIREWALL_LOG",
    "FIREWALL_STATISTICS",
    "FOUR_PRIVILEGES",
    "HA_STATUS",
    "INTERFACE_STATUS",
    "PF_TABLES",
    "RELEASES",
    "SHOW_STATES",
    "SOURCE_NAT",
    "SYSTEM_STATUS",
    "UNBOUND",
    "VIRTUAL_IPS",
    "Configuration",
    "Interface",
    "Request",
    "Response",
    "Simulator",
    "State",
    "Trickle",
    "User",
]
