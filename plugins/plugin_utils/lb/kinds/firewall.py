"""The firewall as a plan sees it: our objects, each of some kind, and what other people keep there."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, ClassVar, Literal, Self, TypeVar

from msgspec import field

from ..model.addresses import AddressSet, Destination, PortRange
from ..model.errors import SiteNeededError, listed
from ..model.frontend import ServicePlan
from ..model.notices import Step
from ..model.ownership import Mark, Owner, parse_mark
from ..model.pf import PfView
from ..model.records import Address, Record, replace
from ..model.site import Site, Survey
from ..settings.table import Policy, Settings
from .endpoint import Ask, Endpoint, Fields, Row, description, is_set, text


class ForeignVirtualIP(Record):
    addresses: AddressSet
    interface: str
    description: str
    vhid: int = 0  # only for a CARP address
    is_proxy_arp: bool = False
    fails_over: bool = False  # it is a CARP address, or has joined the group of one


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


class ForeignAlias(Record):
    """Its members are never read: a downloaded one can have hundreds of thousands."""

    type: str
    enabled: bool
    entries: int  # in pf's table
    content: str  # as it was typed


class ForeignName(Record):
    """A name that the firewall's resolver answers for someone else."""

    name: str
    what: str
    address: Address | None = None  # only for one that is running, and not among the saved overrides
    is_address: bool = True  # An MX or TXT record may have an address beside it.


Reference = tuple[str, Hashable]
"""A kind's name, and the identity of one object of that kind."""


class Context(Record):
    """What a kind may consult, besides a Service's plan, to say which objects it desires."""

    settings: Settings
    owner: Owner
    firewall: Firewall
    unlogged: frozenset[Destination] = frozenset()  # their forwards logged for their pool, and are to stop


PhaseName = Literal["support", "guards", "forwards", "extras"]
"""When a kind is written, and so what its failure means. The phases themselves are in opnsense/apply.py.

support: forwards name it. It is saved before them, and a forward waits for what it names.
guards: it is in force before any forward is saved. A Service whose guard cannot be written is closed.
forwards: only port forwards.
extras: it is written once the forwards are live. A failure is a Warning, and what breaks a service is rolled back.
"""
Scope = Literal["cluster", "service", "frontend"]
"""What an object's mark names."""
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


class Resource(Record, kw_only=True, eq=False):
    """One of our objects on the firewall. A subclass is a kind, and the diff and the writer know it only by this class.

    Two objects are equal when everything that we manage is.
    """

    kind: ClassVar[str]  # as plans and the Leases name it
    title: ClassVar[str]  # as a sentence names it
    phase: ClassVar[PhaseName]
    api: ClassVar[Endpoint]
    scopes: ClassVar[tuple[Scope, ...]] = ("service",)
    roles: ClassVar[tuple[str, ...]] = ("",)  # those that its mark may have
    setting: ClassVar[str] = ""  # the setting that turns it on; "" if it is always on
    step: ClassVar[Step] = "forward"  # where `explain` shows that one is missing
    refusal_reason: ClassVar[str] = "ApplyNATRulesFailed"  # of the Warning when one cannot be written
    unmanaged: ClassVar[tuple[str, ...]] = ()  # the fields that we do not manage, besides `uuid` and `disabled`

    description: str = ""
    service: str = ""  # "" for one that several Services may use
    altered: bool = False  # in a managed field that we only ever write one way, such as a negated match
    disabled: bool = False  # the administrator has stopped it, so only a teardown may delete or rewrite it
    uuid: str = ""

    # Every kind defines these four.

    @classmethod
    def desire(cls, planned: ServicePlan, context: Context) -> Iterable[Self]:
        """The objects of this kind that one Service needs."""
        raise NotImplementedError

    @property
    def identity(self) -> Hashable:
        """What no two objects of this kind should have in common."""
        raise NotImplementedError

    def encode(self) -> Fields:
        """Every field that we manage, always: sent to a uuid that has just gone, fewer would make a partial object."""
        raise NotImplementedError

    @classmethod
    def decode(cls, row: Row, mark: Mark) -> Self:
        """The kind's own fields, and `altered`. `from_row` adds the description, the Service and the uuid."""
        raise NotImplementedError

    # A kind may override these, for the plan.

    @classmethod
    def concerns(cls, planned: ServicePlan) -> bool:
        """Whether a Service is told when this kind cannot be read."""
        return bool(planned.frontends)

    @property
    def references(self) -> tuple[Reference, ...]:
        """The objects that it names, and cannot work without."""
        return ()

    def match_keys(self) -> Sequence[Hashable]:
        """Keys by which a stored object is found to reuse for a desired one, the closest first."""
        return self, self.identity

    def why_replace(self, stored: Self) -> str:
        """Why the stored object cannot be edited into this one, if so. What refers to it is then replaced too."""
        return ""

    def stands_in_for(self, planned: Self) -> bool:
        """Whether this stored object will do for now, if it cannot be edited into `planned`."""
        return self.without_mark() == planned.without_mark()

    def purpose(self, users: Sequence[str]) -> str:
        """Why it is created."""
        return f"for {listed(users, most=1)}"

    def pinned_by(self, firewall: Firewall) -> str:
        """What, of the administrator's, keeps it from being deleted."""
        return firewall.pins.get(str(self.identity), "")

    # A kind may override these, for the quirks of its endpoint.

    def unmanaged_fields(self, stored: Self | None, predecessor: Row | None) -> Fields:
        """The administrator's fields that a save sends too. `predecessor` is the deleted row that it replaces."""
        return {}

    @classmethod
    def unloaded(
        cls, ours: Sequence[Self], live_state: Sequence[Row], earlier: Mapping[str, Row], or_doubtful: bool
    ) -> dict[Self, str]:
        """Those that an apply has left out, and how that shows. `earlier` has the rows before the save, by uuid.

        With `or_doubtful`, also those of which the firewall does not show either way.
        """
        return {}

    @classmethod
    def load_errors(cls, message: str) -> dict[str, str]:
        """The objects that an apply's error blames, by identity, if it has applied all the others."""
        return {}

    @classmethod
    def why_down(cls, ask: Ask) -> str:
        """Why the service that puts this kind in force is not running, and the fix."""
        return ""

    @classmethod
    def mark_of(cls, row: Row) -> Mark | None:
        """A mark counts only on a saved row. Whoever disables a rule may add a note to it."""
        written = " ".join(description(row).split(" ")[:2]) if is_set(row, "disabled") else description(row)
        return cls.read_mark(written) if _UUID.fullmatch(text(row, "uuid")) else None

    # The rest is the same for every kind.

    @classmethod
    def read_mark(cls, written: str) -> Mark | None:
        """A mark counts only in a form that we give it on this kind."""
        if not (mark := parse_mark(written)):
            return None
        scope = "frontend" if mark.frontend_name else "service" if mark.service else "cluster"
        return mark if scope in cls.scopes and mark.role in cls.roles else None

    @classmethod
    def from_row(cls, row: Row, owner: Owner) -> Self | None:
        """None if the row is someone else's."""
        if not (mark := cls.mark_of(row)) or not owner.owns(mark):
            return None
        return replace(cls.decode(row, mark), description=description(row), service=mark.service, uuid=row["uuid"])

    def without_mark(self) -> Self:
        return replace(self, description="", service="")

    @property
    def reference(self) -> Reference:
        return self.kind, self.identity

    @property
    def carries_traffic(self) -> bool:
        """Whether it lets traffic in by itself. A Service keeps its finalizer until all such objects are gone."""
        return self.phase == "forwards"

    def preference(self) -> tuple[bool, bool, str]:
        """Of stored objects that are alike, the least is reused."""
        return not self.disabled, self.altered, self.uuid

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


Kind = type[Resource]
R = TypeVar("R", bound=Resource)
_LONG = 100


class Firewall(Record):
    ours: tuple[Resource, ...] = ()
    optional_kinds: tuple[str, ...] = ()  # those that were read
    unreadable_kinds: dict[str, str] = field(default_factory=dict)  # why, for optional kinds
    foreign_vips: tuple[ForeignVirtualIP, ...] = ()
    foreign_rules: tuple[ForeignRule, ...] = ()
    foreign_aliases: Mapping[str, ForeignAlias] = field(default_factory=dict)  # by name
    foreign_names: tuple[ForeignName, ...] = ()
    other_clusters: tuple[Mark, ...] = ()
    namesakes_services: tuple[str, ...] = ()  # with our name, not our ID
    # Our addresses and aliases that cannot be deleted, each with the foreign object that names it.
    pins: dict[str, str] = field(default_factory=dict)
    labels: dict[str, str] = field(default_factory=dict)  # by identifier
    site: Site = Site()
    is_site_fresh: bool = False  # otherwise it is as an earlier pass stored it
    survey: Survey | None = None  # None: not read
    denied: frozenset[str] = frozenset()  # the settings for which the key lacks the privilege
    prefix_aliases_on: frozenset[str] = frozenset()  # the interfaces whose IPv6 prefix an alias of someone's follows
    are_tables_full: bool = False  # pf has no room for all aliases, and does not say which it lacks
    too_old: str = ""  # why this release must not be given a forward, and the fix
    pf: PfView = PfView()

    def of(self, kind: type[R]) -> list[R]:
        return self._grouped.get(kind, [])

    def find(self, kind: type[R], identity: Hashable) -> R | None:
        if kind not in self._by_identity:
            in_order = sorted(self.of(kind), key=Resource.preference, reverse=True)
            self._by_identity[kind] = {own.identity: own for own in in_order}
        found: R | None = self._by_identity[kind].get(identity)
        return found

    def of_service(self, kind: type[R], service: str) -> list[R]:
        return self._grouped.get((kind, service), [])

    def trimmed_to(self, relevant: AddressSet) -> Firewall:
        """With only the relevant part of each long list of foreign addresses. Those would slow every later step."""

        @cache
        def trim(addresses: AddressSet) -> AddressSet:
            return relevant & addresses if len(addresses.spans) > _LONG else addresses

        rules = (
            replace(rule, addresses=trim(rule.addresses), targets=trim(rule.targets)) for rule in self.foreign_rules
        )
        return replace(self, foreign_rules=tuple(rules))

    def is_primary(self, address: Address) -> bool:
        return any(address in interface.primary for interface in self.fresh_site.interfaces.values())

    @property
    def fresh_site(self) -> Site:
        """For what must not go by the stored site: handing out an address, opening anything, or a dynamic address."""
        if not self.is_site_fresh:
            raise SiteNeededError
        return self.site

    def does_without(self, setting: str, settings: Policy) -> bool:
        """Whether this setting is `auto`, and off because the key lacks its privilege. That is no Warning."""
        return setting in self.denied and getattr(settings, setting) == "auto"

    @cached_property
    def named_by_stopped(self) -> frozenset[Reference]:
        """The firewall refuses to delete what a rule names, even a disabled one."""
        return frozenset(reference for own in self.ours if own.disabled for reference in own.references)

    @cached_property
    def _grouped(self) -> dict[Hashable, list[Any]]:
        """By kind, and by kind and Service."""
        grouped: dict[Hashable, list[Any]] = defaultdict(list)
        for own in self.ours:
            grouped[type(own)].append(own)
            grouped[type(own), own.service].append(own)
        return grouped

    @cached_property
    def tables(self) -> dict[str, tuple[str, ...]]:
        return {table.name: table.entries for table in self.pf.tables}

    @cached_property
    def carp(self) -> dict[str, list[ForeignVirtualIP]]:
        """The CARP addresses by interface, the lowest group first."""
        found = defaultdict(list)
        for vip in sorted((vip for vip in self.foreign_vips if vip.vhid), key=lambda vip: vip.vhid):
            found[vip.interface].append(vip)
        return dict(found)

    @cached_property
    def _by_identity(self) -> dict[type, dict[Hashable, Any]]:
        return {}
