"""Read the cluster and the firewall side by side, and plan from that. Every pass and command reads this way."""

from __future__ import annotations

from contextlib import ExitStack, closing, suppress

from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..kube.api import Api
from ..kube.read import read_cluster
from ..model.addresses import AddressSet
from ..model.cluster import Cluster
from ..model.errors import OverviewNeededError, PassError
from ..model.records import Address, replace
from ..opnsense.client import Client
from ..opnsense.deadline import Deadline
from ..opnsense.pf import read_pf
from ..opnsense.read import Listing, fetch, read_interfaces, split_by_owner, with_kinds_in_use
from ..outside import outside
from ..plan.plan import plan_pass
from ..plan.types import Plan, Snapshot
from ..settings.table import Settings
from .credentials import find_access
from .variables import Variables


def read_and_plan(
    settings: Settings, variables: Variables, made_up: Cluster | None = None, with_overview: bool = False
) -> tuple[Snapshot, Plan]:
    """The overview of interfaces is slow, so it is read only `with_overview`, or if the plan needs it.

    A cluster that is `made_up` stands in for the real one.
    """
    cluster: Cluster | None = None
    try:
        with ExitStack() as stack:
            api = stack.enter_context(Api(settings)) if settings.has_cluster else None
            pool = stack.enter_context(outside.threads(2))
            reading = pool.submit(lambda: made_up or _read_cluster(api, settings))
            if not settings.has_firewall:
                return plan_from(settings, replace(reading.result(), unapplied="no"), Firewall(interfaces=()))
            try:
                client = stack.enter_context(connect(settings, variables, api))
                overview = pool.submit(read_interfaces, client) if with_overview else None
                listing = fetch(client, settings)
                seconds_left = client.deadline.seconds_left
            finally:
                cluster = reading.result()
            # Time spent waiting for the cluster says nothing about the firewall.
            client.deadline = Deadline(seconds_left)
            firewall = read_firewall(client, settings, cluster, listing)
            if not overview:
                with suppress(OverviewNeededError):
                    return plan_from(settings, cluster, firewall)
            interfaces = overview.result() if overview else read_interfaces(client)
            return plan_from(settings, cluster, replace(firewall, interfaces=interfaces))
    except PassError as error:
        snapshot = Snapshot(settings, cluster, None, error.failure)
        return snapshot, plan_pass(snapshot)


def connect(settings: Settings, variables: Variables, api: Api | None) -> closing[Client]:
    """A client for reading. It gets half the lock, so that there is time to tell the Services if the firewall hangs."""
    return closing(Client(find_access(settings, variables, api), Deadline(settings.lock_seconds / 2)))


def read_firewall(client: Client, settings: Settings, cluster: Cluster, listing: Listing) -> Firewall:
    """Complete the listing with what depends on the cluster: the optional kinds in use, and our part of pf."""
    owner = settings.owner(cluster.id)
    firewall = split_by_owner(with_kinds_in_use(listing, client, settings, cluster), owner)
    with client.for_a_share(1 / 3):
        return replace(firewall, pf=read_pf(client, settings, owner, firewall))


def plan_from(settings: Settings, cluster: Cluster, firewall: Firewall) -> tuple[Snapshot, Plan]:
    # No forward of ours can be on any other address than these.
    destinations = (forward.destination for forward in firewall.of(PortForward))
    forwarded = (destination for destination in destinations if isinstance(destination, Address))
    own = (address for interface in firewall.interfaces or () for address in interface.primary)
    snapshot = Snapshot(settings, cluster, firewall.trimmed_to(AddressSet.of([settings.pooled, *forwarded, *own])))
    return snapshot, plan_pass(snapshot)


def _read_cluster(api: Api | None, settings: Settings) -> Cluster:
    if api:
        return read_cluster(api, settings)
    # The lock's flag went with the cluster, so an earlier attempt may have left something to apply.
    return Cluster(settings.teardown.id if settings.teardown else "", unapplied="yes")
