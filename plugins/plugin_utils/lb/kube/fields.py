"""The parts of a Service's manifest that may be missing or null."""

from __future__ import annotations

from collections.abc import Mapping

from ..model.addresses import parse_address
from ..model.records import Address
from .api import Manifest


def annotation(manifest: Manifest, name: str) -> str:
    annotations: Mapping[str, str] = manifest["metadata"].get("annotations") or {}
    return annotations.get(name, "")


def finalizers_of(manifest: Manifest) -> list[str]:
    return manifest["metadata"].get("finalizers") or []


def ingress_of(manifest: Manifest) -> list[Manifest]:
    return ((manifest.get("status") or {}).get("loadBalancer") or {}).get("ingress") or []


def status_addresses(manifest: Manifest) -> tuple[Address, ...]:
    return tuple(address for entry in ingress_of(manifest) if (address := parse_address(entry.get("ip", ""))))
