"""What the commands print. The command imports this module, so it must import no client."""

from __future__ import annotations

from typing import Any, Literal

from ..model.notices import Step
from ..model.pf import Counters
from ..model.records import Address, Record
from ..model.state import Pause
from ..plan.summary import Problem

Level = Literal["ok", "warning", "error"]
CheckMark = Literal["ok", "warning", "broken", "unknown", "skipped"]
"""`unknown`: neither API shows it. `skipped`: an earlier fault leaves nothing to look at."""


class Finding(Record):
    """One line of `doctor` or `check`."""

    level: Level
    topic: str
    message: str
    reason: str = ""  # that of the Event which says the same, if any does


class Check(Record):
    """One line of `explain`."""

    step: Step
    mark: CheckMark
    message: str = ""
    reason: str = ""  # that of the Event which says the same, if any does


class Explanation(Record):
    service: str = ""
    checks: tuple[Check, ...] = ()
    broken: Check | None = None  # the first


class FrontendRow(Record):
    interface: str
    also_on: tuple[str, ...]  # by hairpin, or the pool's reachable_from
    filtered_on: tuple[str, ...]  # where it applies too, if the administrator's filter lets a client pass
    address: Address | None  # None: an interface that has no address now
    also_at: tuple[Address, ...]  # a forward on an interface's address also matches that interface's virtual IPs
    ports: tuple[str, ...]
    sources: tuple[str, ...] | None  # None: anyone
    public: bool  # it is on a WAN, and most of the internet may connect, or an edit hides who may
    service: str
    published_in: str  # the pool, or "" for a frontend in the Service's status
    state: str  # the Service's; "gone" if it no longer exists, and "unwatched" outside our namespaces
    degraded: tuple[str, ...]
    refused: tuple[str, ...]  # "publish" and "hostnames", if its Service asks for more of that than it gets
    healthy_backends: int
    backends: int
    targets: tuple[Address, ...]  # if its traffic goes to another load balancer
    hostnames: tuple[str, ...]
    counters: Counters | None
    edited: bool  # by hand, in a way that this row may not show
    changing: bool  # the next pass changes or removes one of its rules or their lists
    denied: tuple[str, ...] = ()  # kept out, even if they are among the sources
    within: tuple[str, ...] = ()  # if any, only those of the sources that are also among these may connect
    mapped: tuple[str, ...] = ()  # such as "42400/tcp to 32400"
    host_ports: tuple[str, ...] = ()  # those of the ports that reach the node itself
    dns_target: bool = False  # external-dns is given this address
    cluster: str = ""  # its name and ID, if the row is from the firewall alone. The state is then "unknown"


class ClosedPort(Record):
    """A forward that is saved, and not in force."""

    service: str
    interface: str
    address: Address | None
    port: str
    reason: str


class Overview(Record):
    id: str = ""
    frontends: tuple[FrontendRow, ...] = ()
    closed: tuple[ClosedPort, ...] = ()
    pending: tuple[str, ...] = ()  # the Services that have no forward
    waiting_changes: int = 0  # to the firewall, at the next pass
    warnings: tuple[str, ...] = ()  # why the list may be incomplete or out of date
    problems: tuple[Problem, ...] = ()  # the Warnings that a pass would give
    pause: Pause | None = None


class SelftestStep(Record):
    name: str
    ok: bool
    detail: str
    seconds: float


class SelftestReport(Record):
    release: str
    family: int
    interface: str
    settings: tuple[str, ...]
    makes: str
    restarts_unbound: bool
    steps: tuple[SelftestStep, ...] = ()  # none in a dry run


class Imported(Record):
    pools: tuple[dict[str, Any], ...] = ()  # as they are written in opnsense_lb_pools
    notes: tuple[str, ...] = ()
