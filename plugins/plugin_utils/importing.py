"""Read another load balancer's pools and the firewall's subnets, for `import`."""

from __future__ import annotations

from contextlib import closing
from functools import cache, partial

from ..module_utils._core.config.settings import ACCESS_SETTINGS, CLUSTER_SETTINGS, Settings
from ..module_utils._core.migration.importing import Imported, import_pools
from ..module_utils._core.model.addresses import Address, AddressSet
from ..module_utils._kube import paths
from ..module_utils._kube.api import Api
from ..module_utils._kube.objects import key_of, parse_state
from ..module_utils._kube.other_pools.cilium import read_cilium
from ..module_utils._kube.other_pools.metallb import read_metallb
from ..module_utils._kube.other_pools.objects import read_namespace_labels
from ..module_utils._kube.reader import read_nodes
from ..module_utils._opnsense.client import Client
from ..module_utils._opnsense.deadline import Deadline
from ..module_utils._opnsense.reader import read_interfaces
from .cluster_choice import with_cluster
from .credentials import check_access, find_access
from .variables import Variables

_USED = (*CLUSTER_SETTINGS, *ACCESS_SETTINGS, "default_class", "namespaces", "node_selector", "lock_seconds")


def find_pools(variables: Variables) -> Imported:
    settings = with_cluster(variables.only(_USED), variables)
    check_access(settings, variables)
    with Api(settings) as api:
        shown, namespaces = _shown(api, settings), cache(partial(read_namespace_labels, api))
        in_use = AddressSet.of(address for addresses in shown.values() for address in addresses)
        others = [*read_metallb(api, namespaces), *read_cilium(api, namespaces, in_use)]
        with closing(Client(find_access(settings, variables, api), Deadline(settings.lock_seconds))) as client:
            return import_pools(others, shown, read_nodes(api, settings)[0], read_interfaces(client))


def _shown(api: Api, settings: Settings) -> dict[str, tuple[Address, ...]]:
    services = (each for path in paths.services(settings) for each in api.items(path, "Service"))
    return {key_of(each): parse_state(each, settings).addresses for each in services}
