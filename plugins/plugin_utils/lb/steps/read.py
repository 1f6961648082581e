"""Read the cluster and the firewall side by side, and plan from that."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from typing import TypeVar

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
from ..opnsense.read import fetch, read_interfaces, split_by_owner, with_kinds_in_use
from ..plan.plan import plan_pass
from ..plan.types import Plan, Snapshot
from ..settings.table import Settings
from .credentials import find_access
from .variables import Variables

T = TypeVar("T")


def read_and_plan(settings: Settings, variables: Variables, made_up: Cluster | None = None) -> tuple[Snapshot, Plan]:
    return read(settings, variables, lambda snapshot: (snapshot, plan_pass(snapshot)), made_up)


def read(settings: Settings, variables: Variables, use: Callable[[Snapshot], T], made_up: Cluster | None = None) -> T:
    """The overview of interfaces is slow, and is read only if `use` raises OverviewNeededError.

    A cluster that is `made_up` stands in for the real one.
    """
    cluster: Cluster | None = None
    try:
        with ExitStack() as stack:
            api = stack.enter_context(Api(settings)) if settings.has_cluster else None
            reading = stack.enter_context(ThreadPoolExecutor(1)).submit(lambda: made_up or _read_cluster(api, settings))
            if not settings.has_firewall:
                return use(Snapshot(settings, replace(reading.result(), unapplied="no"), Firewall(interfaces=())))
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
            owner = settings.owner(cluster.id)
            firewall = split_by_owner(with_kinds_in_use(listing, client, settings, cluster), owner)
            with client.for_a_share(1 / 3):
                firewall = replace(firewall, pf=read_pf(client, settings, owner, firewall))
            with suppress(OverviewNeededError):
                return use(Snapshot(settings, cluster, _trimmed(firewall, settings)))
            firewall = replace(firewall, interfaces=read_interfaces(client))
            return use(Snapshot(settings, cluster, _trimmed(firewall, settings)))
    except PassError as error:
        return use(Snapshot(settings, cluster, None, error.failure))


def _trimmed(firewall: Firewall, settings: Settings) -> Firewall:
    """No forward of ours can be on any other address than these."""
    forwarded = (each.destination for each in firewall.of(PortForward) if isinstance(each.destination, Address))
    own = (address for each in firewall.interfaces or () for address in each.primary)
    return firewall.trimmed_to(AddressSet.of([settings.pooled, *forwarded, *own]))


def _read_cluster(api: Api | None, settings: Settings) -> Cluster:
    if api:
        return read_cluster(api, settings)
    # The lock's flag went with the cluster, so an earlier attempt may have left something to apply.
    return Cluster(settings.teardown.id if settings.teardown else "", unapplied="yes")
