"""Cilium copies a Gateway's annotations to its Service and never removes one, so the Gateway has the last word."""

from __future__ import annotations

from urllib.parse import quote

from ..model.annotations import PUBLISH
from ..model.cluster import Service
from ..model.errors import quoted
from ..model.records import replace
from .api import Api, ApiError, Manifest

GROUP = "gateway.networking.k8s.io"


def as_its_gateway_asks(api: Api, manifest: Manifest) -> tuple[Manifest, str]:
    """The Service without a request that its Gateway has dropped, and why the Gateway cannot be read, if so."""
    metadata = manifest["metadata"]
    if PUBLISH not in (metadata.get("annotations") or {}) or not (name := _cilium_gateway(metadata)):
        return manifest, ""
    path = f"/apis/{GROUP}/v1/namespaces/{metadata['namespace']}/gateways/{quote(name, safe='')}"
    try:
        gateway = api.request("GET", path)
    except ApiError as error:
        return manifest, f"Its Gateway {quoted(name)} cannot be read. {str(error).rstrip('.')}"
    if gateway.get("kind") != "Gateway":
        return manifest, f"The cluster's answer for {quoted(name)} is no Gateway. Check any proxy before it"
    if PUBLISH in (((gateway.get("spec") or {}).get("infrastructure") or {}).get("annotations") or {}):
        return manifest, ""
    others = {key: value for key, value in metadata["annotations"].items() if key != PUBLISH}
    return manifest | {"metadata": metadata | {"annotations": others}}, ""


def with_doubt(service: Service, doubt: str) -> Service:
    asked = service.publishing
    return replace(service, publishing=replace(asked, doubt=doubt)) if asked and doubt else service


def _cilium_gateway(metadata: Manifest) -> str:
    """The name of the Gateway that owns the Service, if Cilium alone has written the request."""
    writers = [
        entry.get("manager", "")
        for entry in metadata.get("managedFields") or ()
        if f"f:{PUBLISH}" in (entry.get("fieldsV1") or {}).get("f:metadata", {}).get("f:annotations", {})
    ]
    if not writers or not all(writer.startswith("cilium") for writer in writers):
        return ""
    owners = (owner for owner in metadata.get("ownerReferences") or () if owner["apiVersion"].startswith(f"{GROUP}/"))
    return next((str(owner["name"]) for owner in owners if owner["kind"] == "Gateway"), "")
