"""What every kind of firewall object says about itself. The diff and the writer know nothing else about a kind."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ..config.settings import Settings
from ..messages import listed
from ..model.addresses import Frontend, InterfaceAddress
from ..model.events import Reason
from ..model.exposure import Exposure
from ..model.ownership import Owner

if TYPE_CHECKING:
    from .firewall import Firewall

Reference = tuple[str, Hashable]
"""A kind's name, and the identity of one object of that kind."""


@dataclass(frozen=True)
class Context:
    """What a kind may consult, besides a Service's exposure, to say which objects it desires."""

    settings: Settings
    owner: Owner
    firewall: Firewall

    def stops_logging(self, frontend: Frontend) -> bool:
        """Whether its forwards logged for their pool. Otherwise the administrator has turned that on, rule by rule."""
        pools = self.settings.previous_policy.pools if self.settings.previous_policy else ()
        if isinstance(frontend, InterfaceAddress):
            names = (frontend.interface, self.firewall.labels.get(frontend.interface, "").lower())
            return any(pool.log and pool.mode == "interface" and pool.interface.lower() in names for pool in pools)
        return any(pool.log and frontend in pool.addresses for pool in pools)


class Resource:
    """One of our objects on the firewall. A subclass, which is a frozen dataclass, is a kind.

    Two objects are equal when everything that we manage is. `altered` stands for the managed fields that we only ever
    write one way, such as a negated match.
    """

    refers_to: ClassVar[tuple[str, ...]] = ()  # the kinds that must be saved before it, and deleted after
    # It lets traffic in by itself. So it is deleted first, and a Service keeps its finalizer until it is gone.
    carries_traffic: ClassVar[bool]
    setting: ClassVar[str] = ""  # the setting that turns it on; "" if it is always on
    served_by: ClassVar[str] = ""  # the firewall's service that an apply restarts, if any
    names_a_service: ClassVar[tuple[bool, ...]]  # whether its mark does
    names_a_frontend: ClassVar[bool] = False  # whether its mark may
    refusal_reason: ClassVar[Reason] = "ApplyNATRulesFailed"

    kind: str
    description: str
    altered: bool
    uuid: str
    disabled: bool = False  # the administrator has stopped it, so only a teardown may delete or rewrite it
    service: str = ""  # "" for one that several Services may use

    @classmethod
    def desire(cls, exposure: Exposure, context: Context) -> Iterable[Self]:
        """The objects of this kind that one Service needs."""
        raise NotImplementedError

    @classmethod
    def concerns(cls, exposure: Exposure) -> bool:
        """Whether a Service is told when this kind cannot be read."""
        return bool(exposure.frontends)

    @property
    def identity(self) -> Hashable:
        """What no two objects of this kind should have in common."""
        raise NotImplementedError

    @property
    def reference(self) -> Reference:
        return self.kind, self.identity

    @property
    def references(self) -> tuple[Reference, ...]:
        """The objects that it names, and cannot work without."""
        return ()

    @property
    def optional_references(self) -> tuple[Reference, ...]:
        """Objects of optional kinds that it makes use of. It does not wait for them."""
        return ()

    @property
    def restriction(self) -> Reference | None:
        """The object that says who may pass, unless anyone may."""
        return None

    @property
    def pins_clients_to(self) -> Reference | None:
        """The list of which it keeps each client on one member, even a removed one, until its own kind is applied."""
        return None

    @property
    def occupies(self) -> Hashable | None:
        """What it keeps any other Service from having."""
        return None

    def likenesses(self) -> Sequence[Hashable]:
        """Keys by which a stored object is found to reuse for a desired one, the closest first."""
        return (self.identity,)

    def preference(self) -> tuple[Any, ...]:
        """Of stored objects that are alike, the least is reused."""
        return (self.uuid,)

    def why_replace(self, stored: Self) -> str:
        """Why the stored object cannot be edited into this one, if so. What refers to it is then replaced too."""
        return ""

    def stands_in_for(self, planned: Self) -> bool:
        """Whether this stored object will do for now, if it cannot be edited into `planned`."""
        return True

    def admits_no_more_than(self, planned: Self) -> bool:
        """Whether this stored restriction lets nobody in whom `planned` keeps out."""
        return False

    def loses_members_to(self, planned: Self) -> bool:
        return False

    def purpose(self, users: Sequence[str]) -> str:
        """Why it is created."""
        return f"for {listed(users, most=1)}"

    def pinned_by(self, firewall: Firewall) -> str:
        """What, of the administrator's, keeps it from being deleted."""
        return firewall.pins.get(str(self.identity), "")
