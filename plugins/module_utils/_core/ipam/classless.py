"""What a Service with no class asks for. It was written for another load balancer, and may show its address."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING

from ..config.settings import Settings
from ..model.addresses import Address
from ..model.cluster import ServiceState
from ..model.exposure import PRIMARY
from ..model.takeover import Takeover

if TYPE_CHECKING:
    from .requests import Request


def takeover_now(current: ServiceState, now: int) -> Takeover | None:
    """Its record, with a rewrite counted if its status is not as we left it."""
    takeover = current.takeover
    return takeover.rewritten(now) if takeover and takeover.shown and current.has_anothers_status else takeover


def addresses_to_keep(settings: Settings, current: ServiceState) -> tuple[Address, ...]:
    """Those that it has from the other load balancer. It is served on these, or not at all."""
    are_pooled = all(each in settings.pooled for each in current.addresses)
    return current.addresses if current.has_class and current.is_arriving and are_pooled else ()


def without_a_class(request: Request, settings: Settings, now: int) -> Request:
    current = request.service.current
    if request.key.name != PRIMARY or not (takeover := takeover_now(current, now)):
        return request
    request = replace(request, avoids_wan=not (request.pool or request.addresses or request.bad_request))
    if takeover.is_waiting(now):
        return replace(request, shown=(), routes={})
    if takeover.shown:
        return replace(request, shown=takeover.shown)
    # Tenants can steer the other load balancer, so what it shows gets no more than a request for it would.
    kept: dict[int, Address] = {each.version: each for each in addresses_to_keep(settings, current)}
    conflicts = (
        f"It shows {kept[family]}, but asks for {asked}. Make the two agree."
        for family, asked in request.addresses.items()
        if kept.get(family, asked) != asked
    )
    return replace(
        request,
        shown=(),
        claim={each: pool for each, pool in request.claim.items() if kept.get(each.version, each) == each},
        addresses=request.addresses | kept,
        bad_request=request.bad_request or next(conflicts, ""),
    )
