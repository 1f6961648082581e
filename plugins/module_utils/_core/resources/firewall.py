"""The firewall, as far as a plan depends on it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any, TypeVar

from ..failures import ClusterError
from ..model.addresses import Address, AddressSet
from ..model.ownership import Mark
from ..model.pf import PfView
from .alias import Alias
from .foreign import ForeignName, ForeignRule, ForeignVirtualIP, Interface
from .resource import Reference, Resource

R = TypeVar("R", bound=Resource)
_LONG = 100


@dataclass(frozen=True)
class Firewall:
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
    def groups(self) -> list[Alias]:
        """The aliases that are live tables."""
        return [each for each in self.of(Alias) if each.nests]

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
            raise ClusterError("The snapshot lacks the firewall's interfaces. Take it with the settings of the plan.")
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
