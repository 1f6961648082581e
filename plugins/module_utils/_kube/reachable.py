"""Every Service that traffic from outside the cluster can reach, whoever serves it. Only the doctor asks."""

from __future__ import annotations

from .._core.config import parsing
from .._core.config.settings import Settings
from .._core.diagnosis.services import Reachable
from . import paths
from .annotations import PUBLISH, PUBLISH_PORTS
from .api import Api, Manifest
from .objects import parse_service, parse_state


def read_reachable(api: Api, settings: Settings) -> list[Reachable]:
    return [
        _reachable(manifest, settings)
        for path in paths.services(settings)
        for manifest in api.items(path, "Service")
        if manifest["spec"].get("type") in ("LoadBalancer", "NodePort")
    ]


def _reachable(manifest: Manifest, settings: Settings) -> Reachable:
    service, written = parse_service(manifest, settings), manifest["metadata"].get("annotations") or {}
    return Reachable(
        key=service.key,
        addresses=parse_state(manifest, settings).addresses,  # `service.current` lacks those of a published Service
        ports=service.ports,
        is_load_balancer=manifest["spec"]["type"] == "LoadBalancer",
        is_ours=service.current.has_class,
        limits_sources=bool(service.source_ranges),
        published_in=tuple(parsing.words(written.get(PUBLISH, ""))),
        published_ports=written.get(PUBLISH_PORTS, ""),
    )
