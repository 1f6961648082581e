"""What a pass tells the owner of a Service. A reason is an Event's reason; docs/troubleshooting.md has them all."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal

Reason = Literal[
    "Synced",
    "OrphansCleaned",
    "ExposureChanged",
    "NoVIP",
    "PoolFull",
    "PoolUnusable",
    "AddressOutsidePools",
    "AddressInUse",
    "RequestUnmet",
    "QuotaReached",
    "NotAllowed",
    "AddressLost",
    "NotTakenOver",
    "StatusConflict",
    "HairpinOff",
    "PortRefused",
    "PublishRefused",
    "SourceRangesRefused",
    "NoBackends",
    "ForeignRule",
    "RuleDisabled",
    "HairpinFailed",
    "HostnameRefused",
    "LeftOnFirewall",
    "ClaimFailed",
    "EnsureVIPFailed",
    "ApplyNATRulesFailed",
    "StatusPatchFailed",
    "FirewallUnavailable",
    "CleanupBlocked",
    "ForeignFault",
    "SyncFailed",
    "NamespaceUnreadable",
    "MemoryUnavailable",
    "NodeHealthy",
    "NodeUnhealthy",
    "NodeNotJudged",
    "NodeWaiting",
    "HealthChecksLapsed",
    "LiveTablesUnavailable",
    "StatesLeft",
    "ForwardNotLoaded",
    "VerifyUnavailable",
]

_DEGRADING: tuple[Reason, ...] = ("PortRefused", "EnsureVIPFailed", "ForwardNotLoaded")


@dataclass(frozen=True)
class Event:
    """One thing to tell a Service's owner. The message must not change while the cause stays, or it repeats."""

    reason: Reason
    message: str
    # For a reason that has both harmless and harmful cases. The cluster's copy of an Event does not keep this.
    loses_traffic: bool = field(default=False, compare=False)

    @property
    def degrades(self) -> bool:
        """Whether a Service that has an address does not get all the traffic that is sent there."""
        return self.loses_traffic or self.reason in _DEGRADING

    @property
    def is_warning(self) -> bool:
        return self.reason not in ("Synced", "OrphansCleaned", "ExposureChanged", "NodeHealthy")
