"""The part of OPNsense's API that opnsense-lb uses, traps included. It shares no code with the client."""

from opnsense_lab.server import Request, Response, Trickle
from opnsense_lab.simulator.access import (
    ACCESS_MANAGEMENT,
    ALIASES,
    ALL_PRIVILEGES,
    CONFLICT_PRIVILEGES,
    DASHBOARD,
    DESTINATION_NAT,
    DNSMASQ,
    FILTER_RULES,
    FIREWALL_LOG,
    FIREWALL_STATISTICS,
    FOUR_PRIVILEGES,
    GATEWAYS,
    HA_SETTINGS,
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
from opnsense_lab.simulator.tracing import FilterRule, Trace

__all__ = [
    "ACCESS_MANAGEMENT",
    "ALIASES",
    "ALL_PRIVILEGES",
    "CONFLICT_PRIVILEGES",
    "DASHBOARD",
    "DEFAULT_RELEASE",
    "DESTINATION_NAT",
    "DNSMASQ",
    "FILTER_RULES",
    "FIREWALL_LOG",
    "FIREWALL_STATISTICS",
    "FOUR_PRIVILEGES",
    "GATEWAYS",
    "HA_SETTINGS",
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
    "FilterRule",
    "Interface",
    "Request",
    "Response",
    "Simulator",
    "State",
    "Trace",
    "Trickle",
    "User",
]
