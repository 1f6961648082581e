"""Taking over a Service that has no class: whether it goes ahead in this pass or waits, and what it is told."""

from __future__ import annotations

from ..allocate.requests import addresses_to_keep, takeover_now
from ..model.cluster import REWRITES, Cluster, ServiceState, TakeoverStep
from ..model.errors import listed
from ..model.frontend import ServicePlan, is_published
from ..model.notices import Notice
from ..settings.table import Settings

_LIST_THEM = "List all its addresses in opnsense.org/addresses, and their families in ipFamilies"


def step_of_takeover(planned: ServicePlan, settings: Settings, cluster: Cluster) -> TakeoverStep | None:
    """A Service that has to wait loses its primary frontends."""
    current, now = planned.current, cluster.now
    if not current.has_class or not (record := takeover_now(current, now)):
        return None
    kept, addresses = addresses_to_keep(settings, cluster, current), planned.addresses()
    if record.is_waiting(now):
        planned.notices = [status_conflict(current), *(told for told in planned.notices if told.is_about_publishing)]
    elif lost := [address for address in kept if address not in addresses]:
        fits = len(kept) == len({address.version for address in kept} & set(planned.service.families))
        fix = "Mend what its other Warnings name" if fits else _LIST_THEM
        planned.notices.append(Notice("NotTakenOver", f"It would lose {listed(lost)}, so it is left as it is. {fix}."))
    else:
        # A new Service's empty status is no sign of another controller.
        is_suspect = record.shown or record.is_contested or current.has_anothers_status
        trial = record.shown or kept or addresses
        return TakeoverStep(record, trial if is_suspect and not current.shows(trial) else ())
    planned.frontends = [frontend for frontend in planned.frontends if is_published(frontend.name)]
    return TakeoverStep(record, is_held_back=True)


def status_conflict(current: ServiceState) -> Notice:
    return Notice(
        "StatusConflict",
        "Another controller keeps rewriting its status, so the firewall does not serve it. Stop that load balancer. "
        "This is tried again within five minutes, or at once after: "
        f"kubectl -n {current.namespace} annotate service {current.name} {REWRITES}-",
    )
