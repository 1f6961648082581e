"""The part of OPNsense's API that opnsense-lb uses, traps included. It shares no code with the client."""

from opnsense_lab.server import Request, Response, Trickle
from opnsense_lab.simulator.access import (
    ALIASES,
    ALL_PRIVILEGES,
    DESTINATION_NAT,
    FOUR_PRIVILEGES,
    HA_STATUS,
    INTERFACE_STATUS,
    VIRTUAL_IPS,
    User,
)
from opnsense_lab.simulator.configuration import Configuration
from opnsense_lab.simulator.network import Interface
from opnsense_lab.simulator.releases import DEFAULT_RELEASE, RELEASES
from opnsense_lab.simulator.simulator import Simulator

__all__ = [
    "ALIASES",
    "ALL_PRIVILEGES",
    "DEFAULT_RELEASE",
    "DESTINATION_NAT",
    "FOUR_PRIVILEGES",
    "HA_STATUS",
    "INTERFACE_STATUS",
    "RELEASES",
    "VIRTUAL_IPS",
    "Configuration",
    "Interface",
    "Request",
    "Response",
    "Simulator",
    "Trickle",
    "User",
]
