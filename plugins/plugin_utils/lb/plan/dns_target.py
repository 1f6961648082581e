"""The address that external-dns should give out for a Service, in place of the one in its status."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from ..allocate.allocations import Allocation
from ..allocate.space import AddressSpace
from ..model.errors import quoted
from ..model.frontend import ServicePlan
from ..model.notices import Notice
from ..model.records import Address


def set_dns_target(planned: ServicePlan, held: Iterable[Allocation], space: AddressSpace) -> None:
    if not (pool := planned.service.dns_target):
        return
    meant = [own.destination for own in held if pool in _names_of_its_pool(own)]
    frontends = [frontend for frontend in planned.frontends if frontend.destination in meant]
    planned.dns_target = tuple(frontend.address for frontend in frontends if frontend.address)
    addresses = list(map(space.address_of, meant))
    written = planned.current.dns_target.written.split(",")
    # Without a target, external-dns would give out the inside address. So it stays while closed, or without a link.
    planned.keeps_dns_target = bool(frontends) or any(not own or str(own) in written for own in addresses)
    if planned.current.dns_target.is_anothers:
        cause = "someone else has set its target annotation. Remove that, or opnsense.org/dns-target"
    elif not addresses:
        cause = f"it has no address in pool {quoted(pool)}. Publish it there, or name another pool"
    else:
        return
    planned.notices.append(
        Notice("RequestUnmet", f"It gets no target for external-dns: {cause}.", is_about_publishing=True)
    )


def _names_of_its_pool(held: Allocation) -> tuple[str, ...]:
    """The pool may have been renamed or split since the Service asked for it."""
    return (
        held.pool.name if held.pool else "",
        held.key.name,
        held.request.claim.get(held.destination, "") if held.request else "",
    )


def dns_target_after(planned: ServicePlan, served: Collection[Address]) -> str:
    target = ",".join(str(address) for address in planned.dns_target if address in served)
    return target or (planned.current.dns_target.written if planned.keeps_dns_target else "")
