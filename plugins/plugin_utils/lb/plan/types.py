"""What goes from one step of a pass to the next: read → Snapshot → plan → Plan → claim, apply → Outcome → report."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Literal

from msgspec import field

from ..kinds.firewall import Firewall, Kind, Resource
from ..kinds.registry import kinds_in_order
from ..model.cluster import Cluster
from ..model.errors import Failure
from ..model.frontend import PRIMARY, ServicePlan
from ..model.notices import Notice
from ..model.ownership import Owner
from ..model.pf import PfOutcome, PfPlan
from ..model.records import Record
from ..model.site import Refresh
from ..model.state import Backup, Pause, State
from ..settings.table import Settings

SYNC = "sync"
"""Stands beside the kinds among the pending applies: the sync of the backup firewall."""


class Snapshot(Record):
    """What a pass read. A read that failed leaves None and the failure, never an empty list."""

    settings: Settings
    cluster: Cluster | None = None
    firewall: Firewall | None = None
    failure: Failure | None = None
    refreshes: tuple[Refresh, ...] = ()  # for the lock, with that of this pass's key first


Action = Literal["create", "update", "replace", "delete"]


class Change(Record, cache_hash=True):
    """`replace` deletes and creates again. That is the only way a virtual IP, with its forwards, changes interface."""

    action: Action
    target: Resource
    reason: str
    services: tuple[str, ...] = ()


class PoolUse(Record):
    name: str
    size: int
    used: int


class Surprise(Record):
    """These settings widen or close a served Service."""

    service: str
    widens: bool
    why: str


class Applies(Record):
    """Which kinds the writer looks after, and which of them it applies even if the plan does not change them."""

    optional_kinds: tuple[str, ...] = ()  # those that were read
    pending: frozenset[str] = frozenset()  # an earlier pass may have saved them without applying
    again: frozenset[str] = frozenset()  # so that pf lets go of sticky clients, or loads what it lacks
    emptied: tuple[str, ...] = ()  # optional kinds that need not be read again once the plan is in force
    syncs: bool = False  # the backup firewall, after any change
    has_backup: bool = False  # the firewall is one of a CARP pair


class Plan(Record):
    owner: Owner | None = None
    services: tuple[ServicePlan, ...] = ()
    changes: tuple[Change, ...] = ()
    applies: Applies = Applies()
    pf: PfPlan = PfPlan()
    notices: tuple[Notice, ...] = ()  # those that concern no Service of the plan
    stored_state: State | None = None  # None: this pass keeps no state
    state: State = State()  # the next one, if nothing that the plan has for pf succeeds
    synced_backup: Backup = Backup()  # what the backup firewall has if a sync follows the changes
    reach: tuple[Resource, ...] = ()  # the stored objects that say who reaches the Services that change
    orphans: tuple[str, ...] = ()  # Services that went without their finalizer
    pools: tuple[PoolUse, ...] = ()
    surprises: tuple[Surprise, ...] = ()
    seconds_to_return: int = 0  # until a node that has flapped may return
    pause: Pause | None = None  # all of this waits
    too_old: str = ""  # why the firewall gets nothing but deletions
    failure: Failure | None = None  # nothing could be planned
    error: Failure | None = None  # fails the pass after its work

    @property
    def saves_or_applies(self) -> bool:
        return bool(self.changes or self.applies.pending or self.applies.again)

    @property
    def writes_firewall(self) -> bool:
        return self.saves_or_applies or self.pf.has_work

    @property
    def kinds(self) -> list[Kind]:
        """Those that the writer looks after."""
        return kinds_in_order(self.applies.optional_kinds)


class Refusal(Record):
    change: Change
    message: str


Fault = Literal["closed", "unmoved", "unconfirmed"]
"""It has no forward; it has forwards on its former address only; something that its forwards need may not be live."""


class FailedFrontend(Record):
    """One family of a Service's frontend is not served as planned."""

    service: str
    family: int
    fault: Fault
    frontend_name: str = PRIMARY


class Outcome(Record, kw_only=True):
    """How the cluster took a plan's claims, and the firewall its changes."""

    unclaimed: Mapping[str, str] = field(default_factory=dict)  # why, by Service; "" for one that has just gone
    contested: tuple[str, ...] = ()  # those of them whose status another controller rewrote
    claim_failure: Failure | None = None
    done: tuple[Change, ...] = ()
    unapplied: tuple[Change, ...] = ()  # saved, and live at the next apply
    refused: tuple[Refusal, ...] = ()
    failed_frontends: tuple[FailedFrontend, ...] = ()
    saves: int = 0
    applies: tuple[str, ...] = ()
    pending_applies: tuple[str, ...] = ()  # what is left for the next pass
    reverted: tuple[str, ...] = ()  # digests of changes that were undone
    has_synced: bool = False
    pf: PfOutcome = PfOutcome()
    notices: tuple[Notice, ...] = ()
    live: bool = True  # the rules that are saved are applied, even if something else failed
    answering: bool = False  # they are not, but the firewall answers, so the rules that were live still are
    failure: Failure | None = None
