"""Read what `status` and `explain` need. Nothing is written, and no lock is taken."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace

from ..module_utils._core.config.settings import Settings
from ..module_utils._core.failures import Failure, PassError
from ..module_utils._core.inspection.observation import Observation
from ..module_utils._kube.api import Api
from ..module_utils._opnsense.client import Client
from ..module_utils._opnsense.deadline import Deadline
from ..module_utils._opnsense.in_force import read_unloaded
from ..module_utils._opnsense.reader import read_interfaces
from ..module_utils._opnsense.table_sizes import review_table_sizes
from .credentials import find_access
from .snapshots import take_snapshot
from .variables import Variables


def observe(settings: Settings, variables: Variables, check_loading: bool) -> Observation | Failure:
    """With `check_loading`, also ask whether each virtual IP is up and each table is filled."""
    snapshot = take_snapshot(settings, variables)
    if not (snapshot.cluster and snapshot.firewall):
        return snapshot.failure or Failure("cluster", "The snapshot is incomplete.")
    try:
        with Api(settings) as api:
            access = find_access(settings, variables, api)
        with closing(Client(access, Deadline(settings.lock_seconds))) as client:
            firewall = replace(snapshot.firewall, interfaces=snapshot.firewall.interfaces or read_interfaces(client))
            seen = Observation(settings, snapshot.cluster, firewall)
            if check_loading:
                faults = tuple(each.message for each in review_table_sizes(client))
                seen = replace(seen, unloaded=read_unloaded(client, firewall), foreign_faults=faults)
    except PassError as error:
        return error.failure
    return seen.plan.failure or seen
