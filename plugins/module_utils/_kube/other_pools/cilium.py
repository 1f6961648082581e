"""Cilium's CiliumLoadBalancerIPPools."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..._core.config.selectors import read_selector
from ..._core.migration.other_pool import OtherPool
from ..._core.model.addresses import AddressSet, parse_network
from ..._core.model.labels import Requirement, Selector
from ..api import Api, Manifest
from .objects import NamespaceLabels, custom_objects, parse_ranges

_KIND = "CiliumLoadBalancerIPPool"
_NEW, _OLD = "cilium.io/v2", "cilium.io/v2alpha1"
# Cilium matches a selector as if each Service had these two labels.
_NAMESPACE, _NAME = "io.kubernetes.service.namespace", "io.kubernetes.service.name"
_CONFLICTS = ("cilium.io/PoolConflict", "io.cilium/conflict")


def read_cilium(api: Api, namespaces: Callable[[], NamespaceLabels], in_use: AddressSet) -> list[OtherPool]:
    """Cilium tries its pools in no fixed order, so those with a selector come first."""
    found = custom_objects(api, _NEW, _KIND)
    is_old = found is None
    manifests = (custom_objects(api, _OLD, _KIND) if is_old else found) or []
    pools = (_pool(each, is_old, namespaces, in_use) for each in manifests)
    return sorted(pools, key=lambda pool: (pool.namespaces is None and not pool.selectors, pool.name))


def _pool(manifest: Manifest, is_old: bool, namespaces: Callable[[], NamespaceLabels], in_use: AddressSet) -> OtherPool:
    spec, notes = manifest["spec"], list[str]()
    pool = OtherPool(manifest["metadata"]["name"], "Cilium", _addresses(spec, is_old, in_use, notes))
    try:
        wanted = read_selector(spec.get("serviceSelector") or {}).requirements
    except ValueError as error:
        return replace(pool, why_closed=f"its selector cannot be read ({error})", notes=tuple(notes))
    on_labels = tuple(each for each in wanted if each.key not in (_NAMESPACE, _NAME))
    conditions = (manifest.get("status") or {}).get("conditions") or ()
    causes = {
        "it is disabled": spec.get("disabled"),
        "it conflicts with another pool": any(c["type"] in _CONFLICTS and c["status"] == "True" for c in conditions),
        "our pools do not select by a Service's name": any(each.key == _NAME for each in wanted),
    }
    return replace(
        pool,
        namespaces=_namespaces([each for each in wanted if each.key == _NAMESPACE], namespaces, notes),
        selectors=(Selector(on_labels),) if on_labels else (),
        why_closed=next((cause for cause, applies in causes.items() if applies), ""),
        notes=tuple(notes),
    )


def _addresses(spec: Manifest, is_old: bool, in_use: AddressSet, notes: list[str]) -> AddressSet:
    blocks = [*(spec.get("blocks") or ()), *(spec.get("cidrs") or ())]
    ranges = (each.get("cidr") or f"{each.get('start', '')}-{each.get('stop', '')}" for each in blocks)
    addresses = parse_ranges(ranges, notes)
    networks = filter(None, (parse_network(each.get("cidr") or "") for each in blocks))
    ends = AddressSet.of(end for each in networks if each.num_addresses > 2 for end in (each[0], each[-1]))
    allowed = spec.get("allowFirstLastIPs")
    if allowed == "No":
        return addresses - ends
    if is_old and not allowed and (unsure := ends - in_use):
        notes.append(f"{unsure} is left out. Without allowFirstLastIPs, only some releases use the ends of a network.")
        return addresses - unsure
    return addresses


def _namespaces(
    wanted: Sequence[Requirement], existing: Callable[[], NamespaceLabels], notes: list[str]
) -> tuple[str, ...] | None:
    if not any(each.values or each.negated for each in wanted):
        return None
    if not (names := {name for each in wanted if not each.negated for name in each.values}):
        notes.append("It excludes namespaces, so it now lists the others that exist today. Add later ones yourself.")
        names = set(existing())
    return tuple(sorted(name for name in names if all(each.is_met({_NAMESPACE: name}) for each in wanted)))
