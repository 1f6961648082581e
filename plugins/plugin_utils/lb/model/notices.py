"""What a pass has to tell. A notice about a Service becomes an Event; docs/troubleshooting.md explains each reason."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from enum import Flag, auto
from typing import Literal, NamedTuple

from .records import Record, replace

Step = Literal[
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
"""The steps of a Service's path, in the order in which `explain` shows them."""


class Effect(Flag):
    NONE = 0
    WARNS = auto()
    BLOCKS = auto()  # it can be why a Service lacks something that it asks for
    DEGRADES = auto()  # a Service that has its address does not get all the traffic that is sent there
    LEFT_OVER = auto()  # something of ours remains, or may, so a teardown is not complete
    PASSES = auto()  # it is said once, and its end is no news


_INFO, _WARNS, _BLOCKS = Effect.NONE, Effect.WARNS, Effect.WARNS | Effect.BLOCKS


class Reason(NamedTuple):
    step: Step
    effect: Effect


REASONS = {
    "NamespaceUnreadable": Reason("class", _BLOCKS),
    "OrphansCleaned": Reason("class", Effect.BLOCKS),
    "StatusConflict": Reason("class", _BLOCKS),
    "FirewallUnavailable": Reason("firewall", _BLOCKS),
    "SyncFailed": Reason("firewall", _WARNS | Effect.LEFT_OVER),
    "NoFailover": Reason("firewall", _WARNS | Effect.DEGRADES),
    "ForeignFault": Reason("firewall", _WARNS),
    "NoVIP": Reason("request", _BLOCKS),
    "SourceRangesRefused": Reason("request", _BLOCKS),
    "EmptyAlias": Reason("request", _WARNS | Effect.DEGRADES),
    "PublishRefused": Reason("request", _BLOCKS),
    "RequestUnmet": Reason("request", _WARNS),
    "PoolFull": Reason("pool", _BLOCKS),
    "QuotaReached": Reason("pool", _BLOCKS),
    "PoolUnusable": Reason("pool", _BLOCKS),
    "AddressOutsidePools": Reason("pool", _BLOCKS),
    "NotAllowed": Reason("pool", _BLOCKS | Effect.DEGRADES),
    "AddressInUse": Reason("pool", _WARNS),
    "PrefixLost": Reason("pool", _BLOCKS | Effect.DEGRADES),
    "AddressLost": Reason("pool", _WARNS | Effect.PASSES),
    "ClaimFailed": Reason("pass", _BLOCKS),
    "CleanupBlocked": Reason("pass", _BLOCKS | Effect.LEFT_OVER),
    "MemoryUnavailable": Reason("pass", _WARNS),
    "EnsureVIPFailed": Reason("virtual IP", _BLOCKS | Effect.DEGRADES),
    "LeftOnFirewall": Reason("virtual IP", _WARNS | Effect.LEFT_OVER | Effect.PASSES),
    "PortRefused": Reason("forward", _BLOCKS | Effect.DEGRADES),
    "RuleDisabled": Reason("forward", _BLOCKS),
    "ApplyNATRulesFailed": Reason("forward", _BLOCKS | Effect.LEFT_OVER),
    "ForwardNotLoaded": Reason("forward", _BLOCKS | Effect.DEGRADES),
    "ForwardStillLoaded": Reason("forward", _BLOCKS | Effect.LEFT_OVER),
    "VerifyUnavailable": Reason("forward", _WARNS),
    "StatesLeft": Reason("forward", _WARNS | Effect.LEFT_OVER),
    "ExposureChanged": Reason("forward", _INFO),
    "ForeignRule": Reason("earlier rules", _WARNS),
    "LiveTablesUnavailable": Reason("table", _WARNS),
    "NoBackends": Reason("nodes", _BLOCKS),
    "NodeUnhealthy": Reason("nodes", _WARNS),
    "NodeUnreachable": Reason("nodes", _WARNS),
    "NodesExcluded": Reason("nodes", _WARNS),
    "NodeWaiting": Reason("nodes", _WARNS),
    "NodeNotJudged": Reason("nodes", _WARNS),
    "HealthChecksLapsed": Reason("nodes", _WARNS),
    "NodeHealthy": Reason("nodes", _INFO),
    "StatusPatchFailed": Reason("status", _BLOCKS | Effect.LEFT_OVER),
    "NotTakenOver": Reason("status", _BLOCKS),
    "Synced": Reason("status", _INFO),
    "HostnameRefused": Reason("host names", _BLOCKS | Effect.LEFT_OVER),
    "HairpinFailed": Reason("way back", _BLOCKS | Effect.LEFT_OVER),
    "HairpinOff": Reason("way back", _BLOCKS | Effect.DEGRADES),
}
"""By the Event's reason."""


class Notice(Record):
    """The message must not change while the cause stays, or the Event repeats."""

    reason: str
    message: str
    service: str = ""  # "" where none is concerned, or where the notice is filed under its Service
    loses_traffic: bool = False  # for a reason that has both harmless and harmful cases
    is_about_publishing: bool = False  # it then has no say in the Ready condition
    is_about_key: bool = False  # this API key cannot read an optional kind; another runner's key may

    def has(self, effect: Effect) -> bool:
        # An Event that another release wrote may have a reason that is not known here.
        return effect in (REASONS[self.reason].effect if self.reason in REASONS else _WARNS)

    @property
    def degrades(self) -> bool:
        return self.loses_traffic or self.has(Effect.DEGRADES)

    @property
    def is_warning(self) -> bool:
        return self.has(Effect.WARNS)

    @property
    def as_event(self) -> Notice:
        """As it reads back from the cluster."""
        return Notice(self.reason, self.message)

    def about(self, service: str) -> Notice:
        return replace(self, service=service)


def by_service(notices: Iterable[Notice]) -> dict[str, list[Notice]]:
    grouped = defaultdict(list)
    for notice in notices:
        grouped[notice.service].append(notice.about(""))
    return grouped
