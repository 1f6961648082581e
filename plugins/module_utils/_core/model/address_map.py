"""Finds which of many address sets hold an address, in time that does not grow with their number."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from typing import Generic, TypeVar

from .addresses import Address, AddressSet, number_of

T = TypeVar("T")


class AddressMap(Generic[T]):
    def __init__(self, entries: Iterable[tuple[AddressSet, T]]) -> None:
        # Many entries may have one large set, as rules that name the same alias do.
        by_set: dict[AddressSet, list[tuple[int, T]]] = defaultdict(list)
        for position, (addresses, value) in enumerate(entries):
            by_set[addresses].append((position, value))
        self.addresses, self._groups = AddressSet.of(by_set), list(by_set.values())
        toggled: dict[int, set[int]] = defaultdict(set)
        for group, addresses in enumerate(by_set):
            for first, last in addresses.spans:
                toggled[first].add(group)
                toggled[last + 1].add(group)
        self._edges = sorted(toggled)
        self._inside: list[frozenset[int]] = [frozenset()]
        for edge in self._edges:
            self._inside.append(self._inside[-1] ^ toggled[edge])

    def __getitem__(self, address: Address) -> list[T]:
        """In the order in which they were given."""
        groups = self._inside[bisect_right(self._edges, number_of(address))]
        return [value for _, value in sorted(entry for group in groups for entry in self._groups[group])]
