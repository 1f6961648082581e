"""What the firewall holds that is not ours: other people's objects, and its interfaces.

What every kind of firewall object says about itself. The diff and the writer know nothing else about a kind.

The firewall, as far as a plan depends on it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cache, cached_property
from typing import Any, ClassVar, Self, TypeVar

from msgspec import field

from ..model.addresses import AddressSet, Destination, InterfaceAddress, Network, PortRange
from ..model.errors import OverviewNeededError, listed
from ..model.frontend import ServicePlan
from ..model.ownership import Mark, Owner
from ..model.pf import PfView
from ..model.records import Address, Record, replace
from ..settings.table import Settings


class ForeignVirtualIP(Record):
    addresses: AddressSet
    interface: str
    description: str
    carp: bool = False


class ForeignRule(Record):
    """Someone else's rule, with its aliases resolved. Its destination is the union of four parts."""

    description: str
    ports: tuple[PortRange, ...]
    interfaces: tuple[str, ...] = ()  # none: all
    addresses: AddressSet = AddressSet()
    own_address_of: tuple[str, ...] = ()
    subnet_of: tuple[str, ...] = ()
    anywhere: bool = False
    negated: bool = False
    families: tuple[int, ...] = (4, 6)
    disabled: bool = False
    position: int = 0
    targets: AddressSet = AddressSet()
    target_port: int = 0  # 0: not one number
    built_in: bool = False  # an anti-lockout rule, which cannot be edited

    def is_on(self, interface: str) -> bool:
        return not self.interfaces or interface in self.interfaces


class ForeignName(Record):
    """A name that the firewall's resolver answers for someone else."""

    name: str
    what: str
    address: Address | None = None  # only for one that is running, and not among the saved overrides


class Interface(Record):
    """What the interface overview adds to an interface's name."""

    identifier: str
    primary: tuple[Address, ...] = ()
    others: tuple[Address, ...] = ()
    subnets: tuple[Network, ...] = ()
    gateways: tuple[Address, ...] = ()
    enabled: bool = True


Reference = tuple[str, Hashable]
"""A kind's name, and the identity of one object of that kind."""


class Context(Record):
    """What a kind may consult, besides a Service's plan, to say which objects it desires."""

    settings: Settings
    owner: Owner
    firewall: Firewall

    def stops_logging(self, destination: Destination) -> bool:
        """Whether its forwards logged for their pool. Otherwise the administrator has turned that on, rule by rule."""
        pools = self.settings.previous_policy.pools if self.settings.previous_policy else ()
        if isinstance(destination, InterfaceAddress):
            names = (destination.interface, self.firewall.labels.get(destination.interface, "").lower())
            return any(pool.log and pool.mode == "interface" and pool.interface.lower() in names for pool in pools)
        return any(pool.log and destination in pool.addresses for pool in pools)


class Resource(Record, kw_only=True, eq=False):
    """One of our objects on the firewall. A subclass is a kind.

    Two objects are equal when everything that we manage is.
    """

    kind: ClassVar[str]
    unmanaged: ClassVar[tuple[str, ...]] = ()  # the fields that we do not manage, besides those of every kind
    refers_to: ClassVar[tuple[str, ...]] = ()  # the kinds that must be saved before it, and deleted after
    # It lets traffic in by itself. So it is deleted first, and a Service keeps its finalizer until it is gone.
    carries_traffic: ClassVar[bool]
    setting: ClassVar[str] = ""  # the setting that turns it on; "" if it is always on
    served_by: ClassVar[str] = ""  # the firewall's service that an apply restarts, if any
    names_a_service: ClassVar[tuple[bool, ...]]  # whether its mark does
    names_a_frontend: ClassVar[bool] = False  # whether its mark may
    refusal_reason: ClassVar[str] = "ApplyNATRulesFailed"

    description: str
    service: str = ""  # "" for one that several Services may use
    altered: bool = False  # in a managed field that we only ever write one way, such as a negated match
    disabled: bool = False  # the administrator has stopped it, so only a teardown may delete or rewrite it
    uuid: str = ""

    @classmethod
    @cache
    def managed_fields(cls) -> tuple[str, ...]:
        return tuple(name for name in cls.__struct_fields__ if name not in ("uuid", "disabled", *cls.unmanaged))

    @cached_property
    def _managed(self) -> tuple[object, ...]:
        return tuple([getattr(self, name) for name in self.managed_fields()])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, type(self)) and self._managed == other._managed

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __hash__(self) -> int:
        return hash(self._managed)

    @classmethod
    def desire(cls, planned: ServicePlan, context: Context) -> Iterable[Self]:
        """The objects of this kind that one Service needs."""
        raise NotImplementedError

    @classmethod
    def concerns(cls, planned: ServicePlan) -> bool:
        """Whether a Service is told when this kind cannot be read."""
        return bool(planned.frontends)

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

    def match_keys(self) -> Sequence[Hashable]:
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


R = TypeVar("R", bound=Resource)
_LONG = 100


class Firewall(Record):
    ours: tuple[Resource, ...] = ()
    optional_kinds: tuple[str, ...] = ()  # those that were read
    unreadable_kinds: dict[str, str] = field(default_factory=dict)  # why, for optional kinds
    foreign_vips: tuple[ForeignVirtualIP, ...] = ()
    foreign_rules: tuple[ForeignRule, ...] = ()
    foreign_alias_names: tuple[str, ...] = ()
    foreign_names: tuple[ForeignName, ...] = ()
    other_clusters: tuple[Mark, ...] = ()
    namesakes_services: tuple[str, ...] = ()  # with our name, not our ID
    # Our addresses and aliases that cannot be deleted, each with the foreign object that names it.
    pins: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)  # by identifier
    interfaces: tuple[Interface, ...] | None = None  # None: not read, because that is slow
    too_old: str = ""  # why this release must not be given a forward, and the fix
    pf: PfView = PfView()

    def of(self, kind: type[R]) -> list[R]:
        return self._by_kind[kind]

    def find(self, kind: type[R], identity: Hashable) -> R | None:
        if kind not in self._by_identity:
            in_order = sorted(self.of(kind), key=lambda each: each.preference(), reverse=True)
            self._by_identity[kind] = {each.identity: each for each in in_order}
        found: R | None = self._by_identity[kind].get(identity)
        return found

    def of_service(self, kind: type[R], service: str) -> list[R]:
        return self._by_service.get((kind, service), [])

    def trimmed_to(self, relevant: AddressSet) -> Firewall:
        """With only the relevant part of each long list of foreign addresses. Those would slow every later step."""

        @cache
        def trim(addresses: AddressSet) -> AddressSet:
            return relevant & addresses if len(addresses.spans) > _LONG else addresses

        rules = (replace(r, addresses=trim(r.addresses), targets=trim(r.targets)) for r in self.foreign_rules)
        return replace(self, foreign_rules=tuple(rules))

    def is_primary(self, address: Address) -> bool:
        return any(address in interface.primary for interface in self.overview.values())

    def interface(self, identifier: str) -> Interface:
        return self.overview.get(identifier) or Interface(identifier)

    @cached_property
    def named_by_stopped(self) -> frozenset[Reference]:
        """The firewall refuses to delete what a rule names, even a disabled one."""
        return frozenset(reference for own in self.ours if own.disabled for reference in own.references)

    @cached_property
    def _by_service(self) -> dict[tuple[type, str], list[Any]]:
        grouped = defaultdict(list)
        for resource in self.ours:
            grouped[type(resource), resource.service].append(resource)
        return grouped

    @cached_property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {each.name: each.entries for each in self.pf.tables}

    @cached_property
    def taken_names(self) -> frozenset[str]:
        return frozenset(self.foreign_alias_names)

    @cached_property
    def overview(self) -> dict[str, Interface]:
        if self.interfaces is None:
            # Going on without them could hand out the firewall's own address.
            raise OverviewNeededError
        return {interface.identifier: interface for interface in self.interfaces}

    @cached_property
    def _by_kind(self) -> dict[type, list[Any]]:
        grouped = defaultdict(list)
        for resource in self.ours:
            grouped[type(resource)].append(resource)
        return grouped

    @cached_property
    def _by_identity(self) -> dict[type, dict[Hashable, Any]]:
        return {}
