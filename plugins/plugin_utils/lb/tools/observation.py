"""What `doctor`, `status` and `explain` report from: the snapshot that a pass reads, and its plan."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property

from ..allocate.backends import node_choices
from ..allocate.requests import published_pools
from ..kinds.firewall import Firewall
from ..kinds.host_override import HostOverride
from ..kinds.port_forward import PortForward
from ..kinds.source_nat import SourceNat
from ..kube.api import Api
from ..model.cluster import Cluster, Node, Service, on_site
from ..model.errors import Failure, error_of
from ..model.frontend import ServicePlan
from ..model.notices import Notice
from ..model.records import Address, Record, replace
from ..model.site import Site
from ..plan.nodes import damp
from ..plan.pf import not_loaded
from ..plan.report import Report, conclude
from ..plan.types import Change, Outcome, Plan, Snapshot
from ..settings.table import Settings
from ..steps.in_force import WOULD_BE_REFUSED, InForce
from ..steps.read import read_and_plan
from ..steps.variables import Variables


class Observation(Record):
    settings: Settings
    cluster: Cluster
    firewall: Firewall
    plan: Plan

    @cached_property
    def services(self) -> dict[str, Service]:
        return {service.key: service for service in self.cluster.services}

    @cached_property
    def planned(self) -> dict[str, ServicePlan]:
        return {planned.key: planned for planned in self.plan.services}

    @cached_property
    def reports(self) -> dict[str, Report]:
        """What each Service would be told if the firewall took every change, and pf loaded nothing that it lacks."""
        unloaded = set(self.firewall.pf.unloaded or ())
        lacking = (forward for forward in self.firewall.of(PortForward) if forward.uuid in unloaded)
        outcome = Outcome(notices=tuple(not_loaded(lacking, self.cluster.state.pf.load_error)))
        return {report.current.key: report for report in conclude(self.settings, self.plan, outcome)}

    @cached_property
    def notices(self) -> tuple[Notice, ...]:
        """All Warnings. What this key cannot read is said once, and not for each Service.

        So is a fault that closes both a Service's own address and its published one.
        """
        of_services = (
            notice if notice.is_about_key else replace(notice, service=key, is_about_publishing=False)
            for key, report in self.reports.items()
            for notice in report.notices
        )
        return tuple(dict.fromkeys((*self.plan.notices, *of_services)))

    @cached_property
    def node_at(self) -> dict[Address, Node]:
        """The nodes as the plan sees them: at the address that the firewall reaches, and held back if they flapped."""
        cluster = replace(self.cluster, nodes=on_site(self.cluster.nodes, self.firewall.site))
        return {address: node for node in damp(cluster, self.firewall).nodes for address in node.addresses}

    @property
    def has_pending_apply(self) -> bool:
        """Whether the firewall may run other rules than those that it shows."""
        of_the_filter = (kind for kind in self.plan.kinds if kind.phase != "extras" or kind is SourceNat)
        return self.cluster.unapplied == "yes" and any(kind.kind in self.plan.applies.pending for kind in of_the_filter)

    @property
    def refusal(self) -> str:
        """Why no pass would carry this plan out, if other settings are in force and outrank these."""
        comparison = self.settings.comparison
        if comparison and comparison.differences and comparison.refusal:
            return f"{WOULD_BE_REFUSED} {comparison.refusal}"
        return ""

    def changes_of(self, key: str) -> list[Change]:
        return [change for change in self.plan.changes if key in change.services]

    def is_told(self, key: str, reason: str) -> bool:
        return any(notice.reason == reason for notice in self.reports[key].notices)

    def forwards_of(self, key: str) -> list[PortForward]:
        forwards = self.firewall.of_service(PortForward, key)
        return sorted(forwards, key=lambda forward: (forward.frontend_name, str(forward.destination), forward.port))

    def overrides_of(self, key: str) -> list[HostOverride]:
        """Those that were disabled or edited are left out."""
        return sorted((own for own in self.firewall.of_service(HostOverride, key) if not own.altered), key=str)

    def is_unpublished(self, service: Service) -> bool:
        """Whether a pass would leave it without a published address that it asks for, even by a misspelt annotation."""
        if not service.publishing or service.asks_only_for_names:
            return False
        pools = published_pools(service)
        return not pools or not all(map(self.planned[service.key].addresses, pools))

    def nodes_for(self, service: Service, family: int, port_name: str | None = None) -> set[str]:
        """The nodes that a pass chooses among."""
        choices = node_choices(self.cluster, service, service.endpoints(family, port_name))
        return {name for names in choices for name in names}


def homes_of(nodes: Iterable[Node], site: Site) -> list[str]:
    """The interfaces by which the nodes get their traffic."""
    homes = (site.way_to(address) for node in on_site(tuple(nodes), site) for address in node.addresses)
    return sorted({home.identifier for home in homes if home})


def is_well(node: Node) -> bool:
    """A node that only waits because it has flapped can serve the traffic that it gets."""
    return node.eligible or (node.is_last_resort and node.health == "alive")


def observe(settings: Settings, variables: Variables) -> Observation:
    """Nothing is written, and no lock is taken. Raise PassError if no plan can be made."""
    with Api(settings) as api:
        settings = InForce(api, settings).judged()
    return observation_of(*read_and_plan(settings, variables, afresh=True))


def observation_of(snapshot: Snapshot, plan: Plan) -> Observation:
    if plan.failure:
        raise error_of(plan.failure)
    return Observation(snapshot.settings, *both_sides(snapshot), plan)


def both_sides(snapshot: Snapshot) -> tuple[Cluster, Firewall]:
    if snapshot.cluster and snapshot.firewall:
        return snapshot.cluster, snapshot.firewall
    raise error_of(snapshot.failure or Failure("cluster", "The snapshot is incomplete."))
