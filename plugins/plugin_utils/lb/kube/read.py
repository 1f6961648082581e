"""Read the cluster. Each object is cut down as its page arrives, so a large cluster costs little memory."""

from __future__ import annotations

from base64 import b64decode
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from msgspec import Struct, field

from ..model import parsing
from ..model.cluster import Cluster, Endpoints, Node, Service, Use, with_verdicts
from ..model.errors import ClusterError
from ..model.ownership import cluster_id
from ..model.records import replace
from ..settings.table import Settings
from .api import Api, ApiError, concurrently
from .gateways import as_its_gateway_asks, with_doubt
from .lock import read_notes
from .objects import (
    SERVICE_LABEL,
    concerns_us,
    has_class,
    key_of,
    node_uses,
    parse_node,
    parse_service,
    service_uses,
    slice_nodes,
    slice_service,
)
from .state import read_state
from .takeover import class_of

NODES = "/api/v1/nodes"


def scopes(settings: Settings) -> list[Settings]:
    """The settings once for each watched namespace. If none is named, one list covers them all."""
    return [replace(settings, namespaces=(namespace,)) for namespace in settings.namespaces] or [settings]


def services(settings: Settings) -> list[str]:
    return _scoped("/api/v1", "services", settings)


def endpoint_slices(settings: Settings) -> list[str]:
    return _scoped("/apis/discovery.k8s.io/v1", "endpointslices", settings)


def events(settings: Settings) -> list[str]:
    return _scoped("/api/v1", "events", settings)


def secrets(settings: Settings) -> str:
    return f"/api/v1/namespaces/{settings.secret_namespace}/secrets"


def _scoped(root: str, resource: str, settings: Settings) -> list[str]:
    return [f"{root}/namespaces/{namespace}/{resource}" for namespace in settings.namespaces] or [f"{root}/{resource}"]


_NAMES_A_SELECTOR = 100


class _Services(Struct):
    """What a list of Services shows."""

    ours: list[Service] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    other_classes: dict[str, str] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)


def read_cluster(api: Api, settings: Settings) -> Cluster:
    reads: list[Callable[[Api, Settings], Any]] = [read_id, _read_services, read_nodes, read_notes, read_state]
    own_id, services, (nodes, uses), notes, state = concurrently(lambda read: read(api, settings), reads)
    unapplied, applied, reverted, refreshes = notes
    return Cluster(
        id=own_id,
        services=tuple(services.ours),
        nodes=with_verdicts(nodes, state.health.current(api.server_time)),
        unapplied=unapplied,
        applied=applied,
        reverted=reverted,
        refreshes=refreshes,
        uses=(*uses, *services.uses),
        other_classes=services.other_classes,
        unreadable=services.unreadable,
        state=state,
        now=api.server_time,
    )


def read_id(api: Api, settings: Settings) -> str:
    uid = api.request("GET", "/api/v1/namespaces/kube-system").get("metadata", {}).get("uid")
    if not uid:
        raise ClusterError("The cluster's answer for the namespace kube-system has no UID. Check any proxy before it.")
    return cluster_id(uid, settings.load_balancer_class)


def _read_services(api: Api, settings: Settings) -> _Services:
    """One namespace that is closed to us does not keep the others from being served."""
    found = _Services()
    for scope in scopes(settings):
        try:
            part = _read_scope(api, scope)
        except ApiError as error:
            if error.status != 403 or len(settings.namespaces) < 2:
                raise
            found.unreadable[scope.namespaces[0]] = str(error)
        else:
            found.ours += part.ours
            found.uses += part.uses
            found.other_classes |= part.other_classes
    if found.unreadable and len(found.unreadable) == len(settings.namespaces):
        raise ClusterError(min(found.unreadable.values()))
    return found


def _read_scope(api: Api, settings: Settings) -> _Services:
    found, pools = _Services(), settings.pooled
    for manifest in api.items(services(settings)[0], "Service"):
        found.uses += service_uses(manifest, settings, pools)
        if concerns_us(manifest, settings):
            asking, doubt = as_its_gateway_asks(api, manifest)
            if concerns_us(asking, settings):
                found.ours.append(with_doubt(parse_service(asking, settings), doubt))
        if manifest["spec"].get("type") == "LoadBalancer" and not has_class(manifest, settings):
            found.other_classes[key_of(manifest)] = class_of(manifest)
    nodes = _endpoint_nodes(api, settings, [service for service in found.ours if service.local and not service.leaving])
    found.ours = [_with_endpoints(service, nodes[service.key]) if service.local else service for service in found.ours]
    return found


def _with_endpoints(service: Service, nodes: set[tuple[str, str, str]]) -> Service:
    def having(state: str, *types: str) -> tuple[str, ...]:
        return tuple(sorted({node for kind, has, node in nodes if has == state and kind in types}))

    ready, draining = (
        having(state, *(f"IPv{family}" for family in service.families)) for state in ("ready", "draining")
    )
    by_family = (Endpoints(n, having("ready", f"IPv{n}"), having("draining", f"IPv{n}")) for n in service.families)
    differing = tuple(own for own in by_family if (own.ready, own.draining) != (ready, draining))
    return replace(service, ready_nodes=ready, draining_nodes=draining, family_endpoints=differing)


def read_nodes(api: Api, settings: Settings) -> tuple[tuple[Node, ...], list[Use]]:
    """The nodes that match the selector, and the other addresses of all nodes."""
    nodes, pools = {}, settings.pooled
    uses: list[Use] = []
    for selector in dict.fromkeys((settings.node_selector, "")):
        for manifest in api.items(NODES, "Node", labelSelector=selector):
            if selector == settings.node_selector:
                node = nodes[key_of(manifest)] = parse_node(manifest)
                uses += node_uses(manifest, pools, known=node.addresses)
            elif key_of(manifest) not in nodes:
                uses += node_uses(manifest, pools)
    return tuple(nodes.values()), uses


def read_secret(api: Api, settings: Settings) -> dict[str, str] | None:
    secret = api.get(f"{secrets(settings)}/{settings.secret_name}")
    if secret is None:
        return None
    entries = {}
    for name, value in (secret.get("data") or {}).items():
        with suppress(ValueError):  # A binary entry is someone else's.
            entries[name] = parsing.text(parsing.decode(b64decode(value)))
    return entries


def _endpoint_nodes(api: Api, settings: Settings, services: list[Service]) -> dict[str, set[tuple[str, str, str]]]:
    """By Service: an address type, "ready" or "draining", and a node."""
    names = sorted({service.current.name for service in services})
    nodes: dict[str, set[tuple[str, str, str]]] = defaultdict(set)
    for start in range(0, len(names), _NAMES_A_SELECTOR):
        selector = f"{SERVICE_LABEL} in ({','.join(names[start : start + _NAMES_A_SELECTOR])})"
        for path in endpoint_slices(settings):
            for manifest in api.items(path, "EndpointSlice", labelSelector=selector):
                nodes[slice_service(manifest)] |= {(manifest["addressType"], *node) for node in slice_nodes(manifest)}
    return nodes
