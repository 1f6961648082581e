"""The address that external-dns should give out for a Service, in place of the one in its status."""

from __future__ import annotations

from collections.abc import Collection

from ..model.errors import quoted
from ..model.frontend import ServicePlan
from ..model.notices import Notice
from ..model.records import Address


def set_dns_target(planned: ServicePlan) -> None:
    if not (pool := planned.service.dns_target):
        return
    frontends = [frontend for frontend in planned.frontends if frontend.pool == pool]
    planned.dns_target = tuple(frontend.address for frontend in frontends if frontend.address)
    if planned.current.dns_target.is_anothers:
        cause = "someone else has set its target annotation. Remove that, or opnsense.org/dns-target"
    elif not frontends:
        cause = f"it has no address in pool {quoted(pool)}. Publish it there, or name another pool"
    else:
        return
    planned.notices.append(
        Notice("RequestUnmet", f"It gets no target for external-dns: {cause}.", is_about_publishing=True)
    )


def dns_target_after(planned: ServicePlan, served: Collection[Address]) -> str:
    """Without a target, external-dns would give out the inside address. So it stays while a link is down."""
    own = (frontend for frontend in planned.frontends if frontend.pool == planned.service.dns_target)
    target = ",".join(str(address) for address in planned.dns_target if address in served)
    return target or (planned.current.dns_target.written if planned.service.dns_target and any(own) else "")
