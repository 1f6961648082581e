"""Why no pool has an address for a Service. Each answer names the cause and the fix."""

from __future__ import annotations

from collections.abc import Sequence

from ..messages import listed, quoted
from ..model.addresses import InterfaceAddress
from ..model.events import Event
from ..model.pool import Pool
from .address_space import AddressSpace
from .admission import Standing, for_other_labels, over_quota, refusal
from .allocations import NEW, Allocations
from .pool_choice import Choice
from .requests import Request


def quota_reached(pool: Pool, request: Request, family: int) -> Event:
    return Event("QuotaReached", f"It gets no IPv{family} address: {over_quota(pool, request.key.namespace)}.")


def why_none(allocations: Allocations, request: Request, choice: Choice, family: int) -> Event:
    pools = choice.pools
    for pool in choice.out_of_use:
        return Event("PoolUnusable", allocations.space.why_out_of_use(pool))
    if not pools:
        passed_over = (why(allocations.space, request, choice, family) for why in (_why_unselected, _why_unasked))
        return Event("NoVIP", " ".join(filter(None, passed_over)) or _why_no_pool(request, choice, family))
    for pool in pools:
        if allocations.is_at_quota(pool, request.key) and pool.allows_all(request.node_ports):
            return quota_reached(pool, request, family)
    if len(pools) == 1 and pools[0].addresses.family(family).size <= 1:
        pool = pools[0]
        frontend = next(pool.addresses.family(family).ascending(), InterfaceAddress(pool.interface, family))
        offer = allocations.offer(request, frontend, NEW)
        cause = refusal(allocations, offer, Standing.NEWCOMER) or "another Service asks for it"
        message = f'The only IPv{family} address of pool "{pool.name}", {frontend}, cannot be used: {cause}.'
        return Event("PoolFull" if pool.addresses else "NoVIP", message)
    if not (fitting := [pool for pool in pools if pool.allows_all(request.node_ports)]):
        message = f"Not all its ports are listed in the ports of pool {_names(pools)}. Use other ports, or list them."
        return Event("NoVIP", message)
    causes = (_why_exhausted(allocations.space, request, pool, family) for pool in fitting)
    cause = next(filter(None, causes), "Extend it, or free one.")
    return Event("PoolFull", f"No IPv{family} address is free in pool {_names(fitting)}. {cause}")


def _why_unselected(space: AddressSpace, request: Request, choice: Choice, family: int) -> str:
    for pool in () if request.pool else space.pools.values():
        is_open = pool.auto_assign and pool.has_family(family) and pool.admits(request.key.namespace)
        if is_open and choice.allows(pool) and not pool.selects(request.service.matching_pools):
            return f"No pool assigns it an IPv{family} address: {for_other_labels(pool)}."
    return ""


def _why_unasked(space: AddressSpace, request: Request, choice: Choice, family: int) -> str:
    """Not where its other family or a sharing partner has a place, which naming a pool would give up."""
    if request.pool or choice.anchors:
        return ""
    pools = [each for each in space.pools.values() if not space.assigns_unasked(each) and each.has_family(family)]
    pools = [each for each in pools if each.admits(request.key.namespace) and choice.allows(each)]
    pools = [each for each in pools if each.selects(request.service.matching_pools)]
    pools = [each for each in pools if each.allows_all(request.node_ports)] or pools
    fix = "only on request: add the annotation opnsense.org/pool"
    if len(pools) > 1:
        return f"Pools {_names(pools)} are given {fix} with one of those names."
    return f"Pool {_names(pools)} is given {fix}: {pools[0].name}." if pools else ""


def _why_no_pool(request: Request, choice: Choice, family: int) -> str:
    if on_wan := [each for each in choice.on_wan if each.has_family(family) and each.admits(request.key.namespace)]:
        return (
            f"It has no class, so it gets no IPv{family} address on a WAN unasked, and no other pool assigns it one. "
            f"Add a pool on a LAN, or ask for {_names(on_wan)} with the annotation opnsense.org/pool."
        )
    if not choice.anchors:
        which = f"Pool {quoted(request.pool)} has no" if request.pool else "No pool assigns this namespace an"
        return f"{which} IPv{family} address. Ask for a pool that has one, or add one."
    beside = "its other family or a Service with its sharing key"
    if not (interfaces := sorted({anchor.interface for anchor in choice.anchors} - {""})):
        return f"It gets no IPv{family} address until the request of {beside} can be met. Or request one by name."
    return (
        f"No pool on {listed(interfaces)}, where {beside} is, assigns this namespace an IPv{family} address. "
        "Add one there, or request an address elsewhere by name."
    )


def _why_exhausted(space: AddressSpace, request: Request, pool: Pool, family: int) -> str:
    """Why the pool has nothing for this Service even if no other holds anything, if that is so."""
    if not pool.addresses or space.available(pool, family, request.node_ports):
        return ""
    if not (address := next(space.available(pool, family).ascending(), None)):
        first = next(pool.addresses.family(family).ascending())
        fix = "set its mode to existing" if space.has_foreign_vip(first) and pool.mode == "alias" else "free one"
        return f'All of "{pool.name}" is reserved: {first} is {space.why_withheld(first, pool)}. Extend it, or {fix}.'
    port, rule = next((p, rule) for p in request.node_ports for rule in space.conflicts(address, pool.interface, p))
    return f"The firewall's rule {quoted(rule.description)} takes {port} there. Narrow that rule, or use another port."


def _names(pools: Sequence[Pool]) -> str:
    return listed([f'"{pool.name}"' for pool in pools])
