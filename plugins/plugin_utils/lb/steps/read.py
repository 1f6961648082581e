"""Read the cluster and the firewall side by side."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

from ..kinds.firewall import Firewall
from ..kinds.port_forward import PortForward
from ..kube.api import Api
from ..kube.read import read_cluster
from ..model.addresses import Address, AddressSet
from ..model.cluster import Cluster
from ..model.errors import ClusterError, PassError
from ..opnsense.client import Client
from ..opnsense.deadline import Deadline
from ..opnsense.pf import read_pf
from ..opnsense.read import fetch, read_interfaces, sort_out, with_kinds_in_use
from ..plan.pf import with_pf
from ..plan.plan import Snapshot, make_plan
from ..settings.table import Settings
from .credentials import find_access
from .variables import Variables


def take_snapshot(settings: Settings, variables: Variables, made_up: Cluster | None = None) -> Snapshot:
    """A cluster that is `made_up` stands in for the real one."""
    cluster: Cluster | None = None
    try:
        with ExitStack() as stack:
            api = stack.enter_context(Api(settings)) if settings.has_cluster else None
            reading = stack.enter_context(ThreadPoolExecutor(1)).submit(lambda: made_up or _read_cluster(api, settings))
            if not settings.has_firewall:
                return Snapshot(replace(reading.result(), unapplied="no"), Firewall())
            try:
                access = find_access(settings, variables, api)
                # Half the lock, so that there is time left to tell the Services if the firewall hangs.
                client = stack.enter_context(closing(Client(access, Deadline(settings.lock_seconds / 2))))
                listing = fetch(client, settings)
                seconds_left = client.deadline.seconds_left
            finally:
                cluster = reading.result()
            # Time spent waiting for the cluster says nothing about the firewall.
            client.deadline = Deadline(seconds_left)
            listing = with_kinds_in_use(listing, client, settings, cluster)
            owner = settings.owner(cluster.id)
            firewall = sort_out(listing, owner)
            with client.for_a_share(1 / 3):
                firewall = replace(firewall, pf=read_pf(client, settings, owner, firewall))
            if _needs_interfaces(settings, Snapshot(cluster, _trimmed(firewall, settings))):
                firewall = replace(firewall, interfaces=read_interfaces(client))
            return Snapshot(cluster, _trimmed(firewall, settings))
    except PassError as error:
        return Snapshot(cluster, None, error.failure)


def _needs_interfaces(settings: Settings, snapshot: Snapshot) -> bool:
    """The overview is slow to read. A plan fails if it needs it, and one that moves an address must not do without."""
    try:
        plan = with_pf(make_plan(settings, snapshot), settings, snapshot)
    except ClusterError:
        return True
    stored = snapshot.firewall.of(PortForward) if snapshot.firewall else ()
    places = {(forward.service, forward.frontend, forward.interface) for forward in stored}
    planned = (change.target for change in plan.changes if change.action != "delete")
    forwards = (new for new in planned if isinstance(new, PortForward))
    return bool(plan.failure) or any((new.service, new.frontend, new.interface) not in places for new in forwards)


def _trimmed(firewall: Firewall, settings: Settings) -> Firewall:
    """No forward of ours can be on any other address than these."""
    forwarded = (each.frontend for each in firewall.of(PortForward) if isinstance(each.frontend, Address))
    own = (address for each in firewall.interfaces or () for address in each.primary)
    return firewall.trimmed_to(AddressSet.of([settings.pooled, *forwarded, *own]))


def _read_cluster(api: Api | None, settings: Settings) -> Cluster:
    if api:
        return read_cluster(api, settings)
    # The lock's flag went with the cluster, so an earlier attempt may have left something to apply.
    return Cluster(settings.teardown.id if settings.teardown else "", unapplied="yes")
