"""Read the pools of MetalLB, Cilium and kube-vip, and say each in our terms."""

from __future__ import annotations

import math
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from ipaddress import IPv4Address
from itertools import islice
from urllib.parse import quote

import yaml

from ..kube.api import Api, ApiError, Manifest
from ..model.addresses import AddressSet, parse_network
from ..model.errors import quoted
from ..model.records import Record, replace
from ..model.site import Site
from ..settings.forms import MOST_ENTRIES
from ..settings.selectors import Requirement, Selector, read_selector, read_selectors
from .any_service import AnyService


class OtherPool(Record):
    name: str
    tool: str
    addresses: AddressSet
    auto_assign: bool = True
    namespaces: tuple[str, ...] | None = None  # None: all. Empty: none.
    selectors: tuple[Selector, ...] = ()  # any of them may match
    shares_across_namespaces: bool = False
    why_closed: str = ""  # why it may hold no more than the addresses that Services have from it
    notes: tuple[str, ...] = ()  # what cannot be carried over


def read_other_pools(api: Api, services: Sequence[AnyService], site: Site, nodes: AddressSet) -> list[OtherPool]:
    """In the order in which they are to be tried."""
    source = _Source(api, AddressSet.of(address for found in services for address in found.addresses))
    pools = [*_metallb(source), *_cilium(source), *_kube_vip(source)]
    # kube-vip needs no pool: it serves any address that a Service names, or one from DHCP.
    theirs = (found for found in services if not found.load_balancer_class or "kube-vip" in found.load_balancer_class)
    shown = AddressSet.of(address for found in theirs for address in found.addresses)
    if loose := (shown & site.reachable) - AddressSet.of([nodes, *(pool.addresses for pool in pools)]):
        pools.append(OtherPool("in-use", "another load balancer", loose, why_closed="no pool was found for them"))
    return pools


class _Source:
    """The cluster's objects. A user who came for one balancer's pools need not have the rights for another's."""

    def __init__(self, api: Api, in_use: AddressSet) -> None:
        self._api, self.in_use = api, in_use

    def objects(self, version: str, kind: str, absent: Container[int] = (404,)) -> list[Manifest]:
        try:
            return list(self._api.items(f"/apis/{version}/{kind.lower()}s", kind))
        except ApiError as error:
            if error.status in absent:
                return []
            raise

    def config_data(self, namespace: str, name: str) -> Mapping[str, str]:
        try:
            path = f"/api/v1/namespaces/{quote(namespace, safe='')}/configmaps/{quote(name, safe='')}"
            return self._api.request("GET", path).get("data") or {}
        except ApiError as error:
            if error.status in (403, 404):
                return {}
            raise

    @cached_property
    def namespaces(self) -> Mapping[str, Mapping[str, str]]:
        """The labels of each."""
        found = (manifest["metadata"] for manifest in self._api.items("/api/v1/namespaces", "Namespace"))
        return {metadata["name"]: metadata.get("labels") or {} for metadata in found}

    @cached_property
    def containers(self) -> list[tuple[str, Manifest]]:
        """Each with its namespace."""
        return [
            (workload["metadata"]["namespace"], container)
            for kind in ("Deployment", "StatefulSet")
            for workload in self.objects("apps/v1", kind, absent=(403, 404))
            for container in workload["spec"]["template"]["spec"]["containers"]
        ]


def _parse_ranges(entries: Iterable[str], notes: list[str]) -> AddressSet:
    parsed = {entry: AddressSet.parse([entry]) for entry in entries}
    notes += (
        f"{quoted(entry)} is left out, since it is no range of addresses." for entry in parsed if not parsed[entry]
    )
    return AddressSet.of(parsed.values())


def _ends(entries: Iterable[str]) -> AddressSet:
    """The first and last address of each network that has others too."""
    networks = filter(None, map(parse_network, entries))
    return AddressSet.of(end for network in networks if network.num_addresses > 2 for end in (network[0], network[-1]))


_METALLB = "metallb.io/v1beta1"
# What an advertisement can narrow, and what becomes of that.
_NARROWINGS = {
    "nodeSelectors": "only from some nodes. Every node gets traffic now, unless you set opnsense_lb_node_selector",
    "interfaces": "only on some of the nodes' interfaces. Check the pool's interface",
    "serviceSelectors": "only for some Services. The firewall serves every Service that has one of its addresses",
}


def _metallb(source: _Source) -> list[OtherPool]:
    kinds = ("L2Advertisement", "BGPAdvertisement")
    pools = sorted(source.objects(_METALLB, "IPAddressPool"), key=_order)
    advertisements = [(kind, found) for kind in kinds if pools for found in source.objects(_METALLB, kind)]
    deprecated = (found["spec"] | found["metadata"] for found in source.objects(_METALLB, "AddressPool", (403, 404)))
    found = [*(_metallb_pool(pool, advertisements, source) for pool in pools), *map(_old_metallb_pool, deprecated)]
    return found or _old_metallb(source)


def _order(pool: Manifest) -> tuple[bool, float, str]:
    """MetalLB tries pools with a serviceAllocation first, the lowest priority first, and those with none last."""
    allocation = pool["spec"].get("serviceAllocation")
    return allocation is None, (allocation or {}).get("priority") or math.inf, pool["metadata"]["name"]


def _metallb_pool(manifest: Manifest, advertisements: list[tuple[str, Manifest]], source: _Source) -> OtherPool:
    spec, notes = manifest["spec"], list[str]()
    addresses, allocation = _parse_ranges(spec.get("addresses") or (), notes), spec.get("serviceAllocation") or {}
    pool = OtherPool(
        manifest["metadata"]["name"],
        "MetalLB",
        _without_buggy(addresses) if spec.get("avoidBuggyIPs") else addresses,
        auto_assign=spec.get("autoAssign", True),
        shares_across_namespaces=True,
    )
    try:
        notes += _advertised(manifest, advertisements)
        selectors = read_selectors(allocation.get("serviceSelectors") or [])
        pool = replace(pool, selectors=selectors, namespaces=_namespaces(allocation, source, notes))
    except ValueError as error:
        pool = replace(pool, why_closed=f"a selector cannot be read ({error})")
    return replace(pool, notes=tuple(dict.fromkeys(notes)))


def _without_buggy(addresses: AddressSet) -> AddressSet:
    """Without the IPv4 addresses that end in .0 or .255. One range past the limit is enough to tell that it is."""
    ranges = (
        AddressSet.between(IPv4Address(start), IPv4Address(end))
        for first, last in addresses.family(4).spans
        for block in range(first & ~255, last + 1, 256)
        if (start := max(first, block + 1)) <= (end := min(last, block + 254))
    )
    return AddressSet.of([*islice(ranges, MOST_ENTRIES + 1), addresses.family(6)])


def _namespaces(allocation: Manifest, source: _Source, notes: list[str]) -> tuple[str, ...] | None:
    named, written = set(allocation.get("namespaces") or ()), allocation.get("namespaceSelectors")
    if not written:
        return tuple(sorted(named)) or None
    if not (selectors := read_selectors(written)):
        return None
    notes.append("Its namespaceSelectors became a list of the namespaces that match today. Add later ones yourself.")
    selected = {name for name, own in source.namespaces.items() if any(selector.matches(own) for selector in selectors)}
    return tuple(sorted(named | selected))


def _advertised(pool: Manifest, advertisements: list[tuple[str, Manifest]]) -> Iterator[str]:
    own = [(kind, found) for kind, found in advertisements if _covers(found.get("spec") or {}, pool["metadata"])]
    if not own:
        yield "No advertisement names it, so MetalLB did not announce it. The firewall will, unless you remove it."
    for kind, advertisement in own:
        which, spec = f"The {kind} {quoted(advertisement['metadata']['name'])}", advertisement.get("spec") or {}
        if kind == "BGPAdvertisement":
            yield f"{which} is not carried over. Other routers need a route to the firewall for these addresses."
        yield from (f"{which} announced it {effect}." for field, effect in _NARROWINGS.items() if spec.get(field))


def _covers(advertisement: Manifest, pool: Manifest) -> bool:
    names, selectors = advertisement.get("ipAddressPools") or (), advertisement.get("ipAddressPoolSelectors") or ()
    is_selected = any(read_selector(selector).matches(pool.get("labels") or {}) for selector in selectors)
    return not (names or selectors) or pool["name"] in names or is_selected


_CILIUM_KIND = "CiliumLoadBalancerIPPool"
# Cilium matches a selector as if each Service had these two labels.
CILIUM_NAMESPACE, CILIUM_NAME = "io.kubernetes.service.namespace", "io.kubernetes.service.name"
_CONFLICTS = ("cilium.io/PoolConflict", "io.cilium/conflict")


def _cilium(source: _Source) -> list[OtherPool]:
    """Cilium tries its pools in no fixed order, so those with a selector come first."""
    current = source.objects("cilium.io/v2", _CILIUM_KIND)
    manifests = current or source.objects("cilium.io/v2alpha1", _CILIUM_KIND)
    pools = (_cilium_pool(manifest, source, is_old=not current) for manifest in manifests)
    return sorted(pools, key=lambda pool: (pool.namespaces is None and not pool.selectors, pool.name))


def _cilium_pool(manifest: Manifest, source: _Source, is_old: bool) -> OtherPool:
    spec, notes = manifest.get("spec") or {}, list[str]()
    pool = OtherPool(manifest["metadata"]["name"], "Cilium", _addresses(spec, is_old, source.in_use, notes))
    try:
        wanted = read_selector(spec.get("serviceSelector") or {}).requirements
    except ValueError as error:
        return replace(pool, why_closed=f"its selector cannot be read ({error})", notes=tuple(notes))
    on_labels = tuple(rule for rule in wanted if rule.key not in (CILIUM_NAMESPACE, CILIUM_NAME))
    conditions = (manifest.get("status") or {}).get("conditions") or ()
    causes = {
        "it is disabled": spec.get("disabled"),
        "it conflicts with another pool": any(c["type"] in _CONFLICTS and c["status"] == "True" for c in conditions),
        "our pools do not select by a Service's name": any(rule.key == CILIUM_NAME for rule in wanted),
    }
    return replace(
        pool,
        namespaces=_cilium_namespaces([rule for rule in wanted if rule.key == CILIUM_NAMESPACE], source, notes),
        selectors=(Selector(on_labels),) if on_labels else (),
        why_closed=next((cause for cause, applies in causes.items() if applies), ""),
        notes=tuple(notes),
    )


def _addresses(spec: Manifest, is_old: bool, in_use: AddressSet, notes: list[str]) -> AddressSet:
    blocks = [*(spec.get("blocks") or ()), *(spec.get("cidrs") or ())]
    ranges = [block.get("cidr") or f"{block.get('start', '')}-{block.get('stop', '')}" for block in blocks]
    addresses, ends = _parse_ranges(ranges, notes), _ends(ranges)
    allowed = spec.get("allowFirstLastIPs")
    if allowed == "No":
        return addresses - ends
    if is_old and not allowed and (unsure := ends - in_use):
        notes.append(f"{unsure} is left out. Without allowFirstLastIPs, only some releases use the ends of a network.")
        return addresses - unsure
    return addresses


def _cilium_namespaces(wanted: Sequence[Requirement], source: _Source, notes: list[str]) -> tuple[str, ...] | None:
    if not any(rule.values or rule.negated for rule in wanted):
        return None
    if not (names := {name for rule in wanted if not rule.negated for name in rule.values}):
        notes.append("It excludes namespaces, so it now lists the others that exist today. Add later ones yourself.")
        names = set(source.namespaces)
    return tuple(sorted(name for name in names if all(rule.is_met({CILIUM_NAMESPACE: name}) for rule in wanted)))


def _old_metallb(source: _Source) -> list[OtherPool]:
    """Before 0.13, MetalLB kept its pools in a ConfigMap, which its Helm chart names after the release."""
    named = (
        (namespace, match[1])
        for namespace, container in source.containers
        if "metallb" in container.get("image", "")
        if (match := re.search(r"--config[= ](\S+)", " ".join(container.get("args") or ())))
    )
    namespace, name = next(named, ("metallb-system", "config"))
    try:
        config = yaml.safe_load(source.config_data(namespace, name).get("config", "")) or {}
        return [_old_metallb_pool(entry) for entry in config.get("address-pools") or ()]
    except (yaml.YAMLError, AttributeError, KeyError, TypeError):
        note = f"The ConfigMap {namespace}/{name} cannot be understood. Write its pools by hand."
        return [OtherPool(name, "MetalLB", AddressSet(), notes=(note,))]


def _old_metallb_pool(entry: Manifest) -> OtherPool:
    """From that ConfigMap or from an AddressPool, which spell two keys differently."""
    notes = ["BGP is not carried over. Other routers need a route to the firewall."] * (entry.get("protocol") == "bgp")
    addresses = _parse_ranges(map(str, entry["addresses"]), notes)
    return OtherPool(
        str(entry["name"]),
        "MetalLB",
        _without_buggy(addresses) if entry.get("avoid-buggy-ips", entry.get("avoidBuggyIPs")) else addresses,
        auto_assign=bool(entry.get("auto-assign", entry.get("autoAssign", True))),
        shares_across_namespaces=True,
        notes=tuple(notes),
    )


def _kube_vip(source: _Source) -> list[OtherPool]:
    """A namespace uses only the first that exists of cidr-NAMESPACE, cidr-global, range-NAMESPACE and range-global."""
    pools = []
    for place in _kube_vip_places(source):
        data = source.config_data(*place)
        keys = [key for key in data if key.startswith(("cidr-", "range-"))]
        keys.sort(key=lambda key: (key.startswith("range-"), key.partition("-")[2] == "global", key))
        earlier: list[str] = []
        for key in keys:
            scope, notes = key.partition("-")[2], list[str]()
            addresses = _kube_vip_addresses(data, key, source.in_use, notes)
            pool = OtherPool(key, "kube-vip", addresses, namespaces=None if scope == "global" else (scope,))
            if scope in earlier or "global" in earlier:
                pool = replace(pool, why_closed="kube-vip prefers a cidr- entry to it")
            elif scope == "global" and earlier:
                notes.append("It now lists the namespaces that have no pool of their own. Add later ones yourself.")
                pool = replace(pool, namespaces=tuple(sorted(source.namespaces.keys() - set(earlier))))
            if data.get(f"allow-share-{scope}", data.get("allow-share-global", "")).lower() in ("true", "t", "1"):
                notes.append("Its Services may share addresses. Set shared: true on the pool to go on doing that.")
            pools.append(replace(pool, notes=tuple(notes)))
            earlier.append(scope)
    return pools


def _kube_vip_places(source: _Source) -> list[tuple[str, str]]:
    """The namespace and name of each ConfigMap. The environment of its cloud provider may name another."""
    places = []
    for own_namespace, container in source.containers:
        if "kube-vip-cloud-provider" in container.get("image", ""):
            env = {entry["name"]: entry for entry in container.get("env") or ()}
            namespace, name = env.get("KUBEVIP_NAMESPACE", {}), env.get("KUBEVIP_CONFIG_MAP", {})
            default = own_namespace if "valueFrom" in namespace else "kube-system"
            places.append((namespace.get("value") or default, name.get("value") or "kubevip"))
    return list(dict.fromkeys(places)) or [("kube-system", "kubevip")]


def _kube_vip_addresses(data: Mapping[str, str], key: str, in_use: AddressSet, notes: list[str]) -> AddressSet:
    entries = [entry.strip() for entry in data[key].split(",") if entry.strip()]
    if "0.0.0.0/32" in entries:
        notes.append("It is left out, since it stands for DHCP.")
        return AddressSet()
    addresses, ends = _parse_ranges(entries, notes), _ends(entries).family(4)
    usable = AddressSet.of([_without_buggy(addresses) - ends, addresses & in_use])
    if (unsure := _without_buggy(ends) - usable) and data.get("skip-end-ips-in-cidr") != "true":
        notes.append(f"{unsure} is left out. Only some releases use the ends of a network.")
    return usable
