"""Read a Service's annotations into the fields of the table in model/annotations.py."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..model.annotations import ANNOTATIONS, HONOURED, SPEC, Closes, InvalidAnnotation
from .api import Manifest
from .near_misses import near_misses

# For each name, its place in its row, and that row's field.
_PLACES = {name: (place, field) for field, row in ANNOTATIONS.items() for place, name in enumerate(row.names)}
_SPEC_FIELDS = [name.removeprefix(SPEC) for name in _PLACES if name.startswith(SPEC)]


def read_annotations(
    annotations: Mapping[str, str], labels: Mapping[str, str], spec: Manifest
) -> tuple[dict[str, Any], tuple[InvalidAnnotation, ...]]:
    """Return the fields that the Service sets, and its requests that cannot be honoured."""
    written = _written(annotations, spec)
    answered: set[Closes] = set()
    if "pools" in written or "addresses" in written:
        answered.add("address")
    if "source_ranges" in written:
        answered.add("sources")
    fields, invalid = {}, near_misses(annotations, labels, answered)
    for field, (name, value) in written.items():
        row = ANNOTATIONS[field]
        try:
            fields[field] = row.parse(value)
        except ValueError as error:
            invalid.append(InvalidAnnotation(row.closes, f"The annotation {name} cannot be used: {error}"))
    return fields, tuple(invalid)


def _written(annotations: Mapping[str, str], spec: Manifest) -> dict[str, tuple[str, Any]]:
    """By field, the first of its names that is set, and the value."""
    values: dict[str, Any] = {name: annotations[name] for name in annotations.keys() & HONOURED.keys()}
    values |= {SPEC + name: spec[name] for name in _SPEC_FIELDS if spec.get(name)}
    written: dict[str, tuple[str, Any]] = {}
    for name in sorted(values, key=_PLACES.__getitem__):
        field = _PLACES[name][1]
        value = values[name].strip() if isinstance(values[name], str) else values[name]
        if value or ANNOTATIONS[field].may_be_blank:
            written.setdefault(field, (name, value))
    return written


# What each field of the spec, and each annotation, decides of a Service's exposure. managedFields prefixes "f:".
_SPEC_DECIDES = {"f:ipFamilies": "address", "f:ports": "ports"} | {
    f"f:{name}": ANNOTATIONS[_PLACES[SPEC + name][1]].decides for name in _SPEC_FIELDS
}
_ANNOTATION_DECIDES = {f"f:{name}": row.decides for name, row in HONOURED.items()}


def field_managers(manifest: Manifest) -> dict[str, str]:
    """Who last set each part of the exposure. The API server keeps no manager for a field that was removed."""
    managers = {}
    for entry in sorted(manifest["metadata"].get("managedFields") or (), key=lambda entry: entry.get("time", "")):
        fields = entry.get("fieldsV1") or {}
        spec, annotations = fields.get("f:spec", {}), fields.get("f:metadata", {}).get("f:annotations", {})
        for owned, decides in ((spec, _SPEC_DECIDES), (annotations, _ANNOTATION_DECIDES)):
            for name in owned.keys() & decides.keys():
                if part := decides[name]:
                    managers[part] = entry.get("manager", "")
    return managers
