"""Which Services with no class are ours, and the two annotations on those. docs/formats.md has their form."""

from __future__ import annotations

import re

from ..model.addresses import parse_address
from ..model.cluster import ANNOTATION, MARK, REWRITES, Takeover, read_claim
from ..model.records import Address
from ..settings.table import Settings
from .annotations import read_annotations
from .api import Manifest
from .fields import annotation, finalizers_of, ingress_of

_OWN_REQUESTS = ("opnsense.org/pool", "opnsense.org/addresses")


def takeover_of(manifest: Manifest, settings: Settings) -> Takeover | None:
    """None unless it is a LoadBalancer with no class that we have taken over, or may."""
    spec = manifest["spec"]
    if spec.get("type") != "LoadBalancer" or spec.get("loadBalancerClass"):
        return None
    mark = _mark(manifest)
    if not (mark[2] == settings.load_balancer_class if mark else _may_take(manifest, settings)):
        return None
    rewrites = re.fullmatch(r"count=([0-9]{1,9}) last=([0-9]{1,12})", annotation(manifest, REWRITES))
    count, last = map(int, rewrites.groups()) if rewrites else (0, 0)
    shown, tried = (_addresses(mark[3]), _addresses(mark[4])) if mark else ((), ())
    # A status that we wrote as a trial stays while we want the Service. Once we give the Service up, it is emptied.
    is_given_up = settings.teardown or not settings.default_class
    return Takeover(bool(mark), shown or (tried if is_given_up else ()), count, last, tried)


def class_of(manifest: Manifest) -> str:
    """The Service's own class, or that of the instance that has taken it over."""
    return str(manifest["spec"].get("loadBalancerClass") or (mark[2] if (mark := _mark(manifest)) else ""))


def mark_annotation(takeover: Takeover, uid: str, settings: Settings) -> dict[str, str]:
    name, addresses = ("shown", takeover.shown) if takeover.shown else ("tried", takeover.tried)
    status = f" {name}={','.join(map(str, addresses))}" if addresses else ""
    return {MARK: f"uid={uid} class={settings.load_balancer_class}{status}"}


def rewrites_annotation(takeover: Takeover) -> dict[str, str]:
    return {REWRITES: f"count={takeover.rewrites} last={takeover.rewritten_at}"} if takeover.rewrites else {}


def _mark(manifest: Manifest) -> re.Match[str] | None:
    """A mark that was copied from another Service does not count."""
    written = annotation(manifest, MARK)
    match = re.fullmatch(r"uid=(\S+) class=(\S{1,320})(?: shown=(\S{1,512})| tried=(\S{1,512}))?", written)
    return match if match and match[1] == manifest["metadata"]["uid"] else None


def _addresses(written: str | None) -> tuple[Address, ...]:
    return tuple(filter(None, map(parse_address, (written or "").split(","))))


def _may_take(manifest: Manifest, settings: Settings) -> bool:
    metadata = manifest["metadata"]
    if not settings.default_class:
        return False
    if settings.finalizer in finalizers_of(manifest) and read_claim(annotation(manifest, ANNOTATION), metadata["uid"]):
        return True  # It has only lost its mark.
    shown = (parse_address(entry.get("ip", "")) for entry in ingress_of(manifest))
    is_pooled = all(address and address in settings.pooled for address in shown)
    return "deletionTimestamp" not in metadata and (is_pooled or _asks_for_ours(manifest, settings))


def _asks_for_ours(manifest: Manifest, settings: Settings) -> bool:
    """By our own annotations. `addresses_to_keep` decides whether it may leave what it shows."""
    own = {name: written for name in _OWN_REQUESTS if (written := annotation(manifest, name))}
    asked = read_annotations(own, {}, {})[0] if own else {}
    addresses = filter(None, map(parse_address, asked.get("addresses", ())))
    names_a_pool = any(pool.name in asked.get("pools", ()) for pool in settings.pools)
    return names_a_pool or any(address in settings.pooled for address in addresses)
