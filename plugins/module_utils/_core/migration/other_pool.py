"""A pool of MetalLB's or Cilium's, in our terms."""

from __future__ import annotations

from dataclasses import dataclass

from ..model.addresses import AddressSet
from ..model.labels import Selector


@dataclass(frozen=True)
class OtherPool:
    name: str
    tool: str
    addresses: AddressSet
    auto_assign: bool = True
    namespaces: tuple[str, ...] | None = None  # None: all. Empty: none.
    selectors: tuple[Selector, ...] = ()  # any of them may match
    shares_across_namespaces: bool = False
    why_closed: str = ""  # why it may hold no more than the addresses that Services have from it
    notes: tuple[str, ...] = ()  # what cannot be carried over
