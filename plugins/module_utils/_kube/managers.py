"""Which field manager last set the parts of a Service that decide who reaches it."""

from __future__ import annotations

from .annotations import ADDRESSES, MORE_ADDRESSES, POOL, PORTS, PUBLISH, PUBLISH_PORTS, SOURCE_POLICY, SOURCE_RANGES
from .api import Manifest

# By topic: fields of the spec, and annotations.
_PARTS = {
    "address": (
        {"f:loadBalancerIP", "f:ipFamilies"},
        {f"f:{name}" for name in (*POOL, *ADDRESSES, *MORE_ADDRESSES, PUBLISH)},
    ),
    "ports": ({"f:ports"}, {f"f:{PORTS}", f"f:{PUBLISH_PORTS}"}),
    "sources": ({"f:loadBalancerSourceRanges"}, {f"f:{SOURCE_RANGES}", f"f:{SOURCE_POLICY}"}),
}


def field_managers(manifest: Manifest) -> dict[str, str]:
    """By topic. The API server keeps no manager for a field that was removed, so that topic is left out."""
    managers = {}
    for entry in sorted(manifest["metadata"].get("managedFields") or (), key=lambda entry: entry.get("time", "")):
        fields = entry.get("fieldsV1") or {}
        spec, annotations = fields.get("f:spec", ()), fields.get("f:metadata", {}).get("f:annotations", ())
        for topic, (in_spec, in_annotations) in _PARTS.items():
            if not (in_spec.isdisjoint(spec) and in_annotations.isdisjoint(annotations)):
                managers[topic] = entry.get("manager", "")
    return managers
