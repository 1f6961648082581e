"""What reading MetalLB's and Cilium's objects has in common."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

from ..._core.messages import quoted
from ..._core.model.addresses import AddressSet
from ..api import Api, ApiError, Manifest

NamespaceLabels = Mapping[str, Mapping[str, str]]


def custom_objects(api: Api, version: str, kind: str) -> list[Manifest] | None:
    """None if the cluster does not serve that kind."""
    try:
        return list(api.items(f"/apis/{version}/{kind.lower()}s", kind))
    except ApiError as error:
        if error.status == 404:
            return None
        raise


def read_namespace_labels(api: Api) -> NamespaceLabels:
    found = (each["metadata"] for each in api.items("/api/v1/namespaces", "Namespace"))
    return {each["name"]: each.get("labels") or {} for each in found}


def parse_ranges(entries: Iterable[str], notes: list[str]) -> AddressSet:
    parsed = {entry: AddressSet.parse([entry]) for entry in entries}
    notes += (
        f"{quoted(entry)} is left out, since it is no range of addresses." for entry in parsed if not parsed[entry]
    )
    return AddressSet.of(parsed.values())
