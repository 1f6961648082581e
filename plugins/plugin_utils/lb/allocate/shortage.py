"""Why no pool has an address for a Service. Each answer names the cause and the fix."""

from __future__ import annotations

from collections.abc import Sequence

from ..model.addresses import InterfaceAddress
from ..model.errors import listed, quoted
from ..model.notices import Notice
from ..settings.pools import Pool
from .admission import Standing, for_other_labels, over_quota, refusal
from .allocations import NEW, Allocations
from .pool_choice import Choice
from .requests import Request
from .space import AddressSpace


def quota_reached(pool: Pool, request: Request, family: int) -> Notice:
    return Notice("QuotaReached", f"It gets no IPv{family} address: {over_quota(pool, request.key.namespace)}.")


def why_none(allocations: Allocations, request: Request, choice: Choice, family: int) -> Notice:
    pools = choice.pools
    if choice.out_of_use:
        return Notice("PoolUnusable", allocations.space.why_out_of_use(choice.out_of_use[0]))
    if not pools:
        passed_over = "" if request.pool else _why_passed_over(allocations.space, request, choice, family)
        return Notice("NoVIP", passed_over or _why_no_pool(request, choice, family))
    for pool in pools:
        if allocations.is_at_quota(pool, request.key) and pool.allows_all(request.service_ports):
            return quota_reached(pool, request, family)
    if len(pools) == 1 and pools[0].addresses.family(family).size <= 1:
        pool = pools[0]
        destination = next(pool.addresses.family(family).ascending(), InterfaceAddress(pool.interface, family))
        offer = allocations.offer(request, destination, NEW)
        cause = refusal(allocations, offer, Standing.NEWCOMER) or "another Service asks for it"
        message = f'The only IPv{family} address of pool "{pool.name}", {destination}, cannot be used: {cause}.'
        return Notice("PoolFull" if pool.addresses else "NoVIP", message)
    if not (fitting := [pool for pool in pools if pool.allows_all(request.service_ports)]):
        message = f"Not all its ports are listed in the ports of pool {_names(pools)}. Use other ports, or list them."
        return Notice("NoVIP", message)
    causes = (_why_exhausted(allocations, request, pool, family) for pool in fitting)
    cause = next(filter(None, causes), "Extend it, or free one.")
    return Notice("PoolFull", f"No IPv{family} address is free in pool {_names(fitting)}. {cause}")


def _why_passed_over(space: AddressSpace, request: Request, choice: Choice, family: int) -> str:
    """For a Service that names no pool: which ones it could have with other labels, or by asking."""
    pools = [pool for pool in space.pools.values() if pool.has_family(family) and pool.admits(request.key.namespace)]
    pools, matching, causes = list(filter(choice.allows, pools)), request.service.matching_pools, []
    if unselected := [pool for pool in pools if pool.auto_assign and not pool.selects(matching)]:
        causes.append(f"No pool assigns it an IPv{family} address: {for_other_labels(unselected[0])}.")
    # Naming a pool would give up the place of its other family, or of a sharing partner.
    if not choice.constraints:
        pools = [pool for pool in pools if not space.assigns_unasked(pool) and pool.selects(matching)]
        pools = [pool for pool in pools if pool.allows_all(request.service_ports)] or pools
        fix = "only on request: add the annotation opnsense.org/pool"
        if len(pools) > 1:
            causes.append(f"Pools {_names(pools)} are given {fix} with one of those names.")
        elif pools:
            causes.append(f"Pool {_names(pools)} is given {fix}: {pools[0].name}.")
    return " ".join(causes)


def _why_no_pool(request: Request, choice: Choice, family: int) -> str:
    if on_wan := [pool for pool in choice.on_wan if pool.has_family(family) and pool.admits(request.key.namespace)]:
        return (
            f"It has no class, so it gets no IPv{family} address on a WAN unasked, and no other pool assigns it one. "
            f"Add a pool on a LAN, or ask for {_names(on_wan)} with the annotation opnsense.org/pool."
        )
    if not choice.constraints:
        which = f"Pool {quoted(request.pool)} has no" if request.pool else "No pool assigns this namespace an"
        return f"{which} IPv{family} address. Ask for a pool that has one, or add one."
    beside = "its other family or a Service with its sharing key"
    if not (interfaces := sorted({constraint.interface for constraint in choice.constraints} - {""})):
        return f"It gets no IPv{family} address until the request of {beside} can be met. Or request one by name."
    return (
        f"No pool on {listed(interfaces)}, where {beside} is, assigns this namespace an IPv{family} address. "
        "Add one there, or request an address elsewhere by name."
    )


def _why_exhausted(allocations: Allocations, request: Request, pool: Pool, family: int) -> str:
    """Why the pool has nothing for this Service even if no other holds anything, if that is so."""
    space = allocations.space
    if not pool.addresses or space.available(pool, family, request.service_ports):
        return ""
    if not (address := next(space.available(pool, family).ascending(), None)):
        if any(
            allocations.is_taken(shown, None) for shown in allocations.shown_by_others if space.pool_of(shown) is pool
        ):
            return ""  # An address that is being taken over is ours from the next pass on.
        first = next(((pool.addresses - pool.outdated).family(family) or pool.addresses.family(family)).ascending())
        fix = "set its mode to existing" if space.has_foreign_vip(first) and pool.makes_virtual_ips else "free one"
        why = space.why_withheld(first, pool)  # Nothing, if a holder is following its prefix there.
        return why and f'All of "{pool.name}" is reserved: {first} is {why}. Extend it, or {fix}.'
    port, rule = next((p, rule) for p in request.service_ports for rule in space.conflicts(address, pool.interface, p))
    return f"The firewall's rule {quoted(rule.description)} takes {port} there. Narrow that rule, or use another port."


def _names(pools: Sequence[Pool]) -> str:
    return listed([f'"{pool.name}"' for pool in pools])
