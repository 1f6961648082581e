"""Where objects are listed: in each watched namespace, or across all if none is named."""

from __future__ import annotations

from dataclasses import replace

from .._core.config.settings import Settings

NODES = "/api/v1/nodes"


def scopes(settings: Settings) -> list[Settings]:
    """The settings once for each list that has to be read."""
    return [replace(settings, namespaces=(each,)) for each in settings.namespaces] or [settings]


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
