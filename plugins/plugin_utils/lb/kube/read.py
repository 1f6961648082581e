"""Read the cluster. Each object is cut down as its page arrives, so a large cluster costs little memory."""

from __future__ import annotations

import re
from base64 import b64decode
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from msgspec import Struct, field

from ..model import parsing
from ..model.cluster import Cluster, Endpoints, Node, Service, Use, with_verdicts
from ..model.errors import ClusterError
from ..model.ownership import cluster_id
from ..model.records import replace
from ..settings.selectors import DNS_NAME
from ..settings.table import Settings
from .api import Api, ApiError, concurrently
from .gateways import as_its_gateway_asks, with_doubt
from .lock import read_notes
from .objects import (
    SERVICE_LABEL,
    SliceEntry,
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
_MOST_PODS = 10


class _Services(Struct):
    """What a list of Services shows."""

    ours: list[Service] = field(default_factory=list)
    uses: list[Use] = field(default_factory=list)
    other_classes: dict[str, str] = field(default_factory=dict)
    unreadable: dict[str, str] = field(default_factory=dict)


def read_cluster(api: Api, settings: Settings) -> Cluster:
    reads: list[Callable[[Api, Settings], Any]] = [read_id, _read_services, read_nodes, read_notes, read_state]
    own_id, services, (nodes, uses, labels), notes, state = concurrently(lambda read: read(api, settings), reads)
    unapplied, applied, reverted, refreshes = notes
    return Cluster(
        id=own_id,
        services=tuple(services.ours),
        nodes=with_verdicts(nodes, state.health.current(api.server_time)),
        unapplied=unapplied,
        applied=applied,
        reverted=reverted,
        refreshes=refreshes,
        node_labels=labels,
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
    endpoints = _read_endpoints(api, settings, [own for own in found.ours if own.follows_pods and not own.leaving])
    found.ours = [_with_endpoints(api, own, endpoints[own.key]) if own.key in endpoints else own for own in found.ours]
    return found


def _with_endpoints(api: Api, service: Service, endpoints: Sequence[SliceEntry]) -> Service:
    placed = sorted((endpoint for endpoint in endpoints if endpoint.node), key=lambda endpoint: endpoint.node)
    if endpoints and not placed:  # Such an endpoint stands for something that every node does.
        return replace(service, local=False)
    if service.host_ports and len({endpoint.node for endpoint in placed}) > 1:
        created = _creation_times(api, service, placed)
        placed.sort(key=lambda endpoint: (endpoint.pod not in created, created.get(endpoint.pod, "")))
    groups: dict[tuple[int, frozenset[str]], list[SliceEntry]] = defaultdict(list)
    for endpoint in placed:
        if endpoint.address_type in ("IPv4", "IPv6"):
            groups[int(endpoint.address_type[-1]), endpoint.ports].append(endpoint)

    def nodes(group: list[SliceEntry], are_ready: bool) -> tuple[str, ...]:
        return tuple(dict.fromkeys(endpoint.node for endpoint in group if endpoint.is_ready == are_ready))

    pods = (Endpoints(family, nodes(own, True), nodes(own, False), ports) for (family, ports), own in groups.items())
    return replace(service, pods=tuple(pods))


def _creation_times(api: Api, service: Service, endpoints: Sequence[SliceEntry]) -> dict[str, str]:
    """Of the pods that this runner may read. Without that right, the order of the nodes' names decides."""
    times = {}
    names = (endpoint.pod for endpoint in endpoints if endpoint.is_ready and re.fullmatch(DNS_NAME, endpoint.pod))
    with suppress(ApiError):
        for name in list(dict.fromkeys(names))[:_MOST_PODS]:
            if pod := api.get(f"/api/v1/namespaces/{service.current.namespace}/pods/{name}"):
                times[name] = pod["metadata"]["creationTimestamp"]
    return times


def read_nodes(api: Api, settings: Settings) -> tuple[tuple[Node, ...], list[Use], dict[str, Mapping[str, str]]]:
    """The nodes that match the selector, the other addresses of all nodes, and the labels of the former."""
    nodes, labels, pools = {}, {}, settings.pooled
    uses: list[Use] = []
    for selector in dict.fromkeys((settings.node_selector, "")):
        for manifest in api.items(NODES, "Node", labelSelector=selector):
            if selector == settings.node_selector:
                node = nodes[key_of(manifest)] = parse_node(manifest)
                labels[node.name] = manifest["metadata"].get("labels") or {}
                uses += node_uses(manifest, pools, known=node.addresses)
            elif key_of(manifest) not in nodes:
                uses += node_uses(manifest, pools)
    return tuple(nodes.values()), uses, labels


def read_secret(api: Api, settings: Settings) -> dict[str, str] | None:
    secret = api.get(f"{secrets(settings)}/{settings.secret_name}")
    if secret is None:
        return None
    entries = {}
    for name, value in (secret.get("data") or {}).items():
        with suppress(ValueError):  # A binary entry is someone else's.
            entries[name] = parsing.text(parsing.decode(b64decode(value)))
    return entries


def _read_endpoints(api: Api, settings: Settings, services: list[Service]) -> dict[str, list[SliceEntry]]:
    names = sorted({service.current.name for service in services})
    found: dict[str, list[SliceEntry]] = {service.key: [] for service in services}
    for start in range(0, len(names), _NAMES_A_SELECTOR):
        selector = f"{SERVICE_LABEL} in ({','.join(names[start : start + _NAMES_A_SELECTOR])})"
        for path in endpoint_slices(settings):
            for manifest in api.items(path, "EndpointSlice", labelSelector=selector):
                found.get(slice_service(manifest), []).extend(slice_nodes(manifest))
    return found
