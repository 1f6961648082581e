"""What a pass remembers for the next, beyond what Services and the firewall show. It is kept on the state Lease."""

from __future__ import annotations

from .addresses import Destination, Network, Port
from .pf import PfState
from .records import Address, Record

MOST_REASON = 500  # characters in the reason for a pause


class Remembered(Record):
    """The frontends that a Service had when its forwards went, or those of a published frontend."""

    service: str
    since: int  # Unix time, by the API server's clock
    destinations: tuple[Destination, ...]
    # These two only while the Service still exists: it has not gone, but has nothing to forward.
    uid: str = ""
    ports: tuple[Port, ...] = ()
    frontend_name: str = ""


class Pause(Record):
    """While there is one, no runner writes to the firewall or to a Service."""

    since: str = ""  # as 2027-01-05T09:14:02Z, by the API server's clock
    reason: str = ""

    def __str__(self) -> str:
        since = f" since {self.since}" if self.since else ""
        reason = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in self.reason)
        until = "until `opnsense-lb resume` is run with the same settings"
        return f"Paused{since}{f' ({reason})' if reason else ''}. Nothing is written {until}."


class Flapping(Record):
    """A node that has lately stopped being Ready."""

    node: str
    departures: int  # how often it was taken out of service
    is_ready: bool
    since: int  # when a pass first saw it so; Unix time, by the API server's clock


class NodeSubnet(Record):
    """A subnet of the firewall on which there are nodes."""

    interface: str
    network: Network
    has_gateway: bool
    own_address: Address | None  # the one that source NAT gives to clients there


class State(Record):
    addresses: tuple[Remembered, ...] = ()
    kinds: tuple[str, ...] = ()  # the optional kinds of which the firewall may hold some
    forbidden: bool = False  # this runner may not read the Lease, and so knows nothing
    pause: Pause | None = None
    flapping: tuple[Flapping, ...] = ()
    node_subnets: tuple[NodeSubnet, ...] = ()  # for hairpin
    pf: PfState = PfState()  # it is written apart from the rest
