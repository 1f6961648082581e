"""The steps of a Service's path, and how each is marked."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, get_args

from ..model.events import Event, Reason

StepName = Literal[
    "class",
    "firewall",
    "request",
    "pool",
    "pass",
    "virtual IP",
    "forward",
    "earlier rules",
    "filter",
    "table",
    "nodes",
    "endpoints",
    "status",
    "host names",
    "way back",
]
STEPS: tuple[StepName, ...] = get_args(StepName)

Mark = Literal["ok", "warning", "broken", "unknown", "skipped"]
"""`unknown`: neither API shows it. `skipped`: an earlier fault leaves nothing to look at."""


@dataclass(frozen=True)
class Check:
    step: StepName
    mark: Mark
    message: str = ""
    reason: str = ""  # that of the Event which says the same, if any does


# Where each Event belongs, and whether it can be why a Service lacks something that it asks for.
PLACES: dict[Reason, tuple[StepName, bool]] = {
    "NamespaceUnreadable": ("class", True),
    "OrphansCleaned": ("class", True),
    "StatusConflict": ("class", True),
    "FirewallUnavailable": ("firewall", True),
    "SyncFailed": ("firewall", False),
    "ForeignFault": ("firewall", False),
    "NoVIP": ("request", True),
    "SourceRangesRefused": ("request", True),
    "PublishRefused": ("request", True),
    "RequestUnmet": ("request", False),
    "PoolFull": ("pool", True),
    "QuotaReached": ("pool", True),
    "PoolUnusable": ("pool", True),
    "AddressOutsidePools": ("pool", True),
    "AddressInUse": ("pool", False),
    "NotAllowed": ("pool", True),
    "AddressLost": ("pool", False),
    "ClaimFailed": ("pass", True),
    "CleanupBlocked": ("pass", True),
    "MemoryUnavailable": ("pass", False),
    "EnsureVIPFailed": ("virtual IP", True),
    "LeftOnFirewall": ("virtual IP", False),
    "PortRefused": ("forward", True),
    "RuleDisabled": ("forward", True),
    "ApplyNATRulesFailed": ("forward", True),
    "ForwardNotLoaded": ("forward", True),
    "VerifyUnavailable": ("forward", False),
    "StatesLeft": ("forward", False),
    "ExposureChanged": ("forward", False),
    "ForeignRule": ("earlier rules", False),
    "LiveTablesUnavailable": ("table", False),
    "NoBackends": ("nodes", True),
    "NodeUnhealthy": ("nodes", False),
    "NodeWaiting": ("nodes", False),
    "NodeNotJudged": ("nodes", False),
    "HealthChecksLapsed": ("nodes", False),
    "NodeHealthy": ("nodes", False),
    "StatusPatchFailed": ("status", True),
    "NotTakenOver": ("status", True),  # so that its cause, which has an Event of its own, comes first
    "Synced": ("status", False),
    "HostnameRefused": ("host names", True),
    "HairpinFailed": ("way back", True),
    "HairpinOff": ("way back", False),
}


def check_of(event: Event, is_stuck: bool = False) -> Check:
    """`is_stuck`: the Service lacks something that it should have, and this Event may say why."""
    step, may_block = PLACES[event.reason]
    is_broken = event.degrades or (is_stuck and may_block)
    return Check(step, "broken" if is_broken else "warning" if event.is_warning else "ok", event.message, event.reason)
