"""Read what `status` and `explain` need. Nothing is written, and no lock is taken."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import replace

from ..module_utils._core.config.settings import Settings
from ..module_utils._core.failures import Failure, PassError
from ..module_utils._core.inspection.observation import Observation
from ..module_utils._core.resources.host_override import HostOverride
from ..module_utils._core.resources.port_forward import PortForward
from ..module_utils._kube.api import Api
from ..module_utils._opnsense.client import Client
from ..module_utils._opnsense.deadline import Deadline
from ..module_utils._opnsense.in_force import read_resolver_fault, read_unloaded
from ..module_utils._opnsense.loaded_rules import counters_of, read_loaded_rules
from ..module_utils._opnsense.reader import read_interfaces
from ..module_utils._opnsense.rows import Row
from ..module_utils._opnsense.table_sizes import review_table_sizes
from .credentials import find_access
from .snapshots import take_snapshot
from .variables import Variables


def observe(settings: Settings, variables: Variables, check_loading: bool) -> Observation | Failure:
    """With `check_loading`, also ask whether each virtual IP is up, each table is filled and Unbound runs."""
    try:
        with ExitStack() as stack:
            with Api(settings) as api:
                access = find_access(settings, variables, api)
            client = stack.enter_context(closing(Client(access, Deadline(settings.lock_seconds / 2))))
            # Both are slow on a firewall, so they are read beside the snapshot, which then needs no loaded rules.
            pool = stack.enter_context(ThreadPoolExecutor(2))
            interfaces = pool.submit(read_interfaces, client)
            rules = pool.submit(read_loaded_rules, client) if settings.verify else None
            snapshot = take_snapshot(replace(settings, verify=False), variables)
            if not (snapshot.cluster and snapshot.firewall):
                return snapshot.failure or Failure("cluster", "The snapshot is incomplete.")
            firewall = replace(snapshot.firewall, interfaces=snapshot.firewall.interfaces or interfaces.result())
            seen = Observation(settings, snapshot.cluster, firewall)
            if rules:
                seen = _with_loaded_rules(seen, rules.result)
            if check_loading:
                client.deadline = Deadline(settings.lock_seconds / 2)
                seen = _with_loading(seen, client)
    except PassError as error:
        return error.failure
    return seen.plan.failure or seen


def _with_loaded_rules(seen: Observation, read: Callable[[], Row]) -> Observation:
    """They need a privilege of their own, and without it the saved rules still say most."""
    firewall, forwards = seen.firewall, seen.firewall.of(PortForward)
    try:
        seen = replace(seen, counters=counters_of(forwards, read()))
    except PassError as error:
        return replace(seen, firewall=replace(firewall, pf=replace(firewall.pf, rules_error=str(error))))
    unloaded = tuple(sorted(each.uuid for each in forwards if not each.disabled and not seen.is_open(each)))
    return replace(seen, firewall=replace(firewall, pf=replace(firewall.pf, unloaded=unloaded)))


def _with_loading(seen: Observation, client: Client) -> Observation:
    return replace(
        seen,
        unloaded=read_unloaded(client, seen.firewall),
        resolver_fault=read_resolver_fault(client) if seen.firewall.of(HostOverride) else "",
        foreign_faults=tuple(each.message for each in review_table_sizes(client)),
    )
