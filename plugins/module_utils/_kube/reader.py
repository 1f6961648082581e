"""Read the cluster. Each object is cut down as its page arrives, so a large cluster costs little memory."""

from __future__ import annotations

from base64 import b64decode
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from .._core.config import parsing
from .._core.config.settings import Settings
from .._core.diagnosis import Stray
from .._core.failures import ClusterError
from .._core.model.cluster import Cluster, Node, Service
from .._core.model.ownership import cluster_id
from . import paths
from .api import Api, concurrently
from .lock import read_unapplied
from .memory import read_memory
from .objects import SERVICE_LABEL, concerns_us, has_class, parse_node, parse_service, slice_nodes, slice_service

_NAMES_A_SELECTOR = 100


def read_cluster(api: Api, settings: Settings) -> Cluster:
    reads: list[Callable[[Api, Settings], Any]] = [read_id, read_services, read_nodes, read_unapplied, read_memory]
    own_id, services, nodes, (unapplied, applied), memory = concurrently(lambda read: read(api, settings), reads)
    return Cluster(own_id, services, nodes, unapplied, memory, api.server_time, applied)


def read_id(api: Api, settings: Settings) -> str:
    uid = api.request("GET", "/api/v1/namespaces/kube-system").get("metadata", {}).get("uid")
    if not uid:
        raise ClusterError("The cluster's answer for the namespace kube-system has no UID. Check any proxy before it.")
    return cluster_id(uid, settings.load_balancer_class)


def read_services(api: Api, settings: Settings) -> tuple[Service, ...]:
    services = [
        parse_service(manifest, settings)
        for path in paths.services(settings)
        for manifest in api.items(path, "Service")
        if concerns_us(manifest, settings)
    ]
    nodes = _endpoint_nodes(api, settings, [each for each in services if each.local and not each.leaving])
    return tuple(
        replace(
            service,
            ready_nodes=tuple(sorted(nodes[service.key, "ready"])),
            draining_nodes=tuple(sorted(nodes[service.key, "draining"])),
        )
        if service.local
        else service
        for service in services
    )


def read_strays(api: Api, settings: Settings) -> list[Stray]:
    return [
        Stray(
            parse_service(manifest, settings),
            manifest["spec"].get("loadBalancerClass", ""),
            any(name.startswith("opnsense.org/") for name in manifest["metadata"].get("annotations") or ()),
        )
        for path in paths.services(settings)
        for manifest in api.items(path, "Service")
        if manifest["spec"].get("type") == "LoadBalancer" and not has_class(manifest, settings)
    ]


def read_nodes(api: Api, settings: Settings) -> tuple[Node, ...]:
    return tuple(map(parse_node, api.items(paths.NODES, "Node", labelSelector=settings.node_selector)))


def read_secret(api: Api, settings: Settings) -> dict[str, str] | None:
    secret = api.get(f"{paths.secrets(settings)}/{settings.secret_name}")
    if secret is None:
        return None
    entries = {}
    for name, value in (secret.get("data") or {}).items():
        with suppress(ValueError):  # A binary entry is someone else's.
            entries[name] = parsing.text(parsing.decode(b64decode(value)))
    return entries


def _endpoint_nodes(api: Api, settings: Settings, services: list[Service]) -> dict[tuple[str, str], set[str]]:
    names = sorted({service.current.name for service in services})
    nodes: dict[tuple[str, str], set[str]] = defaultdict(set)
    for start in range(0, len(names), _NAMES_A_SELECTOR):
        selector = f"{SERVICE_LABEL} in ({','.join(names[start : start + _NAMES_A_SELECTOR])})"
        for path in paths.endpoint_slices(settings):
            for manifest in api.items(path, "EndpointSlice", labelSelector=selector):
                for state, node in slice_nodes(manifest):
                    nodes[slice_service(manifest), state].add(node)
    return nodes
