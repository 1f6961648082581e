"""What a pass tells the owner of a Service. A reason is an Event's reason; docs/troubleshooting.md has them all."""

from __future__ import annotations

from dataclasses import dataclass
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
    "SettingAbsent",
    "PortRefused",
    "SourceRangesRefused",
    "NoBackends",
    "ForeignRule",
    "RuleDisabled",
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
]


@dataclass(frozen=True)
class Event:
    """One thing to tell a Service's owner. The message must not change while the cause stays, or it repeats."""

    reason: Reason
    message: str

    @property
    def is_warning(self) -> bool:
        return self.reason not in ("Synced", "OrphansCleaned", "ExposureChanged")
