"""Tell the changes that a pass would act on from all others, remembering little of each object."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from itertools import product
from typing import ClassVar, Generic, NamedTuple, TypeVar

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube import objects
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Manifest
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.lock import annotations_of
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.objects import key_of, service_uses
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.cluster import Node, on_site
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import replace
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.site import Site
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.state_format import (
    PAUSED,
    from_annotations,
)
from opnsense_lb.collection import ServiceState, Settings
from opnsense_lb.loop.schedule import Urgency

F = TypeVar("F")

HEALTH_CHECK = "opnsense.org/health-check"
"""A Node on which this annotation is "false" is never probed."""
ONLY_LOOPBACK = "OPNSENSE_LB_PROBE_ONLY_LOOPBACK"
"""A lab sets this environment name, since its nodes' addresses are made up."""


class Fingerprints(ABC, Generic[F]):
    """Of the objects that one watch shows."""

    kind: ClassVar[str]

    def __init__(self) -> None:
        self._known: dict[str, F] = {}
        self._has_listed = False
        self.urgency = Urgency.CHANGE  # of the last event or list that called for a pass

    def see(self, happened: str, manifest: Manifest) -> bool:
        """Return whether the event calls for a pass."""
        key, new = key_of(manifest), None if happened == "DELETED" else self._of(manifest)
        old = self._known.get(key)
        if new is None:
            self._known.pop(key, None)
        else:
            self._known[key] = new
        return self._any_matters([(old, new)])

    def see_all(self, manifests: Iterable[Manifest]) -> bool:
        """Return whether a whole list calls for a pass. One that fails halfway changes nothing."""
        new = {key_of(manifest): taken for manifest in manifests if (taken := self._of(manifest)) is not None}
        old, self._known, self._has_listed = self._known, new, True
        return self._any_matters((old.get(key), new.get(key)) for key in old.keys() | new.keys())

    def _any_matters(self, pairs: Iterable[tuple[F | None, F | None]]) -> bool:
        urgencies = [self._urgency(old, new) for old, new in pairs if old != new and self._matters(old, new)]
        self.urgency = max(urgencies, default=Urgency.CHANGE)
        return bool(urgencies)

    @abstractmethod
    def _of(self, manifest: Manifest) -> F | None:
        """None for an object that might as well not exist."""

    def _matters(self, old: F | None, new: F | None) -> bool:
        return True

    def _urgency(self, old: F | None, new: F | None) -> Urgency:
        return Urgency.CHANGE


class _Service(NamedTuple):
    digest: int
    follows_pods: bool = False
    leaving: bool = False
    kept: int = 0  # a digest of what a pass writes
    version: tuple[str, str] = ("", "")  # the Service's key and resource version
    is_pending: bool = False  # ours, and without an address
    selects_nodes: bool = False  # by their labels


class Services(Fingerprints[_Service]):
    kind = "Service"

    def __init__(self, settings: Settings, on_write: Callable[[str, str], None] = lambda key, version: None) -> None:
        """`on_write` hears of changes to what a pass writes, which may be a pass's own."""
        super().__init__()
        self._settings, self._pooled, self._on_write = settings, settings.pooled, on_write

    def follows_pods(self, key: str) -> bool:
        known = self._known.get(key)
        return bool(known and known.follows_pods)

    def is_pending(self, key: str) -> bool:
        known = self._known.get(key)
        return bool(known and known.is_pending)

    def select_nodes(self) -> bool:
        return any(known.selects_nodes for known in tuple(self._known.values()))

    def _of(self, manifest: Manifest) -> _Service | None:
        uses = tuple(service_uses(manifest, self._settings, self._pooled))
        if not objects.concerns_us(manifest, self._settings):
            return _Service(hash(uses)) if uses else None
        service = objects.parse_service(manifest, self._settings)
        if not service.stays:
            return _Service(hash(service.current.uid), leaving=True)
        # The rest of the record is what a pass writes.
        current = service.current
        is_finalized = self._settings.finalizer in current.finalizers
        status = (current.addresses, current.status_altered, current.readiness)
        dns_target = current.dns_target if service.dns_target else None
        is_contested = bool(current.takeover and current.takeover.is_contested)
        asked = replace(service, current=ServiceState(service.key, current.uid), managers=())
        return _Service(
            hash((asked, uses, is_contested)),
            service.follows_pods,
            kept=hash((is_finalized, current.claim, current.published, status, dns_target)),
            version=(service.key, manifest["metadata"].get("resourceVersion", "")),
            is_pending=not current.addresses,
            selects_nodes=bool(service.node_label or service.node_selector),
        )

    def _matters(self, old: _Service | None, new: _Service | None) -> bool:
        if old and new and (old.digest, old.leaving) == (new.digest, new.leaving):
            if old.kept != new.kept:
                self._on_write(*new.version)
            return False
        # A Service that was leaving goes because a pass has released it.
        return not (old and old.leaving and new is None)

    def _urgency(self, old: _Service | None, new: _Service | None) -> Urgency:
        """Any edit may close something, even of a Service without an address: a pass may be serving it just now."""
        return Urgency.ARRIVAL if not old and new and new.is_pending else Urgency.CLOSING


class _Slice(NamedTuple):
    service: str
    nodes: frozenset[int]  # a digest of each, with each port that it serves


class Slices(Fingerprints[_Slice]):
    """It remembers the slices of every Service, since any may come to follow its pods while its slices stay."""

    kind = "EndpointSlice"

    def __init__(self, services: Services) -> None:
        super().__init__()
        self._services = services

    def _of(self, manifest: Manifest) -> _Slice | None:
        # It counts too whether there is an endpoint that names no node.
        endpoints = [{**each, "nodeName": each.get("nodeName") or "?"} for each in manifest.get("endpoints") or ()]
        places = objects.slice_nodes({**manifest, "endpoints": endpoints})
        ports = [(port.get("name"), port.get("protocol")) for port in manifest.get("ports") or [{}]]
        nodes = frozenset(map(hash, product(places, ports)))
        return _Slice(objects.slice_service(manifest), nodes) if nodes else None

    def _matters(self, old: _Slice | None, new: _Slice | None) -> bool:
        return any(self._services.follows_pods(known.service) for known in (old, new) if known)

    def _urgency(self, old: _Slice | None, new: _Slice | None) -> Urgency:
        if not new or (old and (old.service != new.service or old.nodes - new.nodes)):
            return Urgency.CLOSING
        return Urgency.ARRIVAL if self._services.is_pending(new.service) else Urgency.CHANGE


class _Node(NamedTuple):
    node: Node
    is_probed: bool
    addresses: int  # a digest of all, with its pod networks
    labels: int


class Nodes(Fingerprints[_Node]):
    kind = "Node"

    def __init__(self, labels_matter: Callable[[], bool] = lambda: False) -> None:
        super().__init__()
        self._labels_matter = labels_matter
        self._placed: tuple[tuple[_Node, ...], Site | None, tuple[Node, ...]] = ((), None, ())

    def probed(self, site: Site) -> tuple[Node, ...] | None:
        """Those that may get health checks, at the addresses that get traffic. None until the first list has come."""
        if not self._has_listed:
            return None
        known = tuple(self._known.values())
        if (known, site) != self._placed[:2]:
            placed = zip(on_site([each.node for each in known], site), known, strict=True)
            self._placed = known, site, tuple(node for node, each in placed if each.is_probed)
        return self._placed[2]

    def _of(self, manifest: Manifest) -> _Node:
        node = objects.parse_node(manifest)
        is_in_bounds = not os.environ.get(ONLY_LOOPBACK) or all(address.is_loopback for address in node.candidates)
        addresses = frozenset(entry["address"] for entry in (manifest.get("status") or {}).get("addresses") or ())
        return _Node(
            node,
            is_probed=is_in_bounds and annotations_of(manifest).get(HEALTH_CHECK, "").lower() != "false",
            addresses=hash((addresses, *((manifest.get("spec") or {}).get("podCIDRs") or ()))),
            labels=hash(frozenset((manifest["metadata"].get("labels") or {}).items())),
        )

    def _matters(self, old: _Node | None, new: _Node | None) -> bool:
        if old and new and (old.node, old.addresses) == (new.node, new.addresses):
            return old.labels != new.labels and self._labels_matter()
        return True

    def _urgency(self, old: _Node | None, new: _Node | None) -> Urgency:
        return Urgency.CLOSING if old and (old.node.eligible or not new) else Urgency.CHANGE


class Secrets(Fingerprints[int]):
    kind = "Secret"

    def _of(self, manifest: Manifest) -> int:
        return hash(frozenset((manifest.get("data") or {}).items()))


class Pauses(Fingerprints[int]):
    """Of the state Lease. The rest of it is written by passes, and calls for none."""

    kind = "Lease"
    site = Site()  # as the last pass stored it

    def _of(self, manifest: Manifest) -> int | None:
        self.site = from_annotations(annotations_of(manifest)).site
        return hash(pause) if (pause := annotations_of(manifest).get(PAUSED)) else None
