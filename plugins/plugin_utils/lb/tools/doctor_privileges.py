"""What a runner must be allowed in the cluster, asked of the API server verb by verb.

The doctor's view of the optional kinds: each one's privilege, and whether the firewall would put it in force.

The doctor's view of the settings that reach into pf: advice while one is off, and its privilege once it is on.

Whether the aliases fit in pf's tables. It is the one cause of an unloadable alias that shows without a reload.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial

from ..kinds.endpoint import number
from ..kinds.host_override import NOT_THE_RESOLVER, SETTINGS, HostOverride, is_resolver
from ..kinds.registry import KINDS, switched_on
from ..kube import lock
from ..kube.api import Api, concurrently
from ..kube.events import NAMESPACE_FOR_NODES
from ..model.errors import quoted
from ..model.records import Record
from ..opnsense.client import Client, NotGrantedError
from ..opnsense.endpoints import (
    LIVE_TABLES,
    LOAD_ERROR_PRIVILEGES,
    LOADED_RULES,
    PF_PRIVILEGES,
    QUERY_STATES,
    TABLE_SIZES,
    as_shown,
)
from ..opnsense.read import Listing
from ..settings.table import PREFIX, Settings
from .findings import Finding


class Right(Record):
    verb: str
    resource: str  # as kubectl takes it: resource[.group][/subresource]
    namespace: str = ""
    name: str = ""
    only_for_loop: bool = False

    def __str__(self) -> str:
        where = f" in {self.namespace}" if self.namespace else ""
        return f"{self.verb} {self.resource}{f' {self.name}' if self.name else ''}{where}"


class Rights:
    def __init__(self, api: Api, settings: Settings) -> None:
        self._host, self._needed = api.host, list(_needed(settings))
        allowed = concurrently(lambda right: _is_allowed(api, right), self._needed)
        self._missing = [right for right, is_allowed in zip(self._needed, allowed, strict=True) if not is_allowed]

    def allow(self, verb: str, resource: str) -> bool:
        return not any((right.verb, right.resource) == (verb, resource) for right in self._missing)

    def lack_any(self) -> bool:
        """Of those that a pass needs."""
        return any(not right.only_for_loop for right in self._missing)

    def are_for_single_passes(self) -> bool:
        """Exactly the rights of a single pass, as the chart gives a CronJob, are a choice and not an oversight."""
        return self._missing == [right for right in self._needed if right.only_for_loop]

    def review(self) -> Iterator[Finding]:
        if self.are_for_single_passes():
            all_used = f"all {len(self._needed) - len(self._missing)} permissions that a pass uses"
            yield Finding("ok", "cluster", f"{self._host} grants {all_used}. `opnsense-lb run` would need more.")
            return
        for right in self._missing:
            if right.only_for_loop:
                yield Finding("warning", "cluster", f"This user may not {right}. Grant that to use `opnsense-lb run`.")
            else:
                yield Finding("error", "cluster", f"This user may not {right}. Grant that, as the Helm chart does.")
        granted = len(self._needed) - len(self._missing)
        yield Finding("ok", "cluster", f"{self._host} grants {granted} of the {len(self._needed)} permissions used.")


def _needed(settings: Settings) -> Iterator[Right]:
    yield Right("get", "namespaces", "kube-system", "kube-system")
    watched = [("nodes", "")]
    for namespace in settings.namespaces or [""]:
        watched += [("services", namespace), ("endpointslices.discovery.k8s.io", namespace)]
        yield from (Right("patch", resource, namespace) for resource in ("services", "services/status"))
        yield from (Right(verb, "events", namespace) for verb in ("list", "create"))
    if settings.health_checks and not settings.serves(f"{NAMESPACE_FOR_NODES}/"):
        yield Right("create", "events", NAMESPACE_FOR_NODES, only_for_loop=True)
    for resource, namespace in watched:
        yield Right("list", resource, namespace)
        yield Right("watch", resource, namespace, only_for_loop=True)
    for verb in ("get", "create", "update"):
        yield Right(verb, "leases.coordination.k8s.io", lock.NAMESPACE, settings.lock_name)
        yield Right(verb, "leases.coordination.k8s.io", lock.NAMESPACE, settings.state_name)
        yield Right(verb, "leases.coordination.k8s.io", settings.lease_namespace, settings.leader_name, True)
    for verb in ("get", "create", "patch"):
        yield Right(verb, "configmaps", lock.NAMESPACE, settings.record_name)
    for verb in ("list", "watch"):
        yield Right(verb, "leases.coordination.k8s.io", lock.NAMESPACE, settings.state_name, True)
    for verb in ("get", "list", "watch") if settings.secret_name else ():
        yield Right(verb, "secrets", settings.secret_namespace, settings.secret_name, verb != "get")


def _is_allowed(api: Api, right: Right) -> bool:
    """A review is a question: the API server stores nothing."""
    kind, _, subresource = right.resource.partition("/")
    resource, _, group = kind.partition(".")
    asked = {"verb": right.verb, "namespace": right.namespace, "name": right.name}
    attributes = {**asked, "group": group, "resource": resource, "subresource": subresource}
    path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
    return bool(api.request("POST", path, {"spec": {"resourceAttributes": attributes}})["status"]["allowed"])


def review_optional_kinds(client: Client, settings: Settings, listing: Listing) -> Iterator[Finding]:
    for name, why in listing.unreadable.items():
        yield Finding("error", PREFIX + KINDS[name].setting, why)
    for kind in (KINDS[name] for name in switched_on(settings) if name in listing.rows):
        topic = PREFIX + kind.setting
        if kind is HostOverride and not is_resolver(client.call(SETTINGS)):
            yield Finding("error", topic, NOT_THE_RESOLVER)
        elif why := kind.why_down(client.call):
            yield Finding("error", topic, why)
        else:
            yield Finding("ok", topic, f"The key has its privilege, {as_shown(kind.api.privilege)}.")


_BENEFITS = {
    "live_tables": "backends then change with no revision and no reload",
    "clear_states": "UDP flows and sticky clients then leave a dead node at once",
    "verify": "a Service then gets a Warning if pf has not loaded its forward",
}
# By GET none of these changes anything, or reads the states.
_PROBES = {"live_tables": f"{LIVE_TABLES}/list/lb_none", "clear_states": QUERY_STATES, "verify": LOADED_RULES}


def review_pf_privileges(client: Client, settings: Settings) -> Iterator[Finding]:
    for setting, path in _PROBES.items():
        try:
            if getattr(settings, setting):
                client.with_retries(partial(client.call, path))
        except NotGrantedError as error:
            yield Finding("error", "firewall", f"{PREFIX}{setting} is on. {error}")


def recommend_pf_settings(settings: Settings) -> Iterator[Finding]:
    for setting, benefit in _BENEFITS.items():
        if not getattr(settings, setting):
            more = f" To see the firewall's own error, also grant {LOAD_ERROR_PRIVILEGES}." * (setting == "verify")
            advice = f'Set {PREFIX}{setting} to true, and grant "{PF_PRIVILEGES[setting]}": {benefit}.{more}'
            yield Finding("ok", "advice", advice)


_NAMED = 3


def review_table_sizes(client: Client) -> Iterator[Finding]:
    answer = client.with_retries(lambda: client.call(TABLE_SIZES))
    needed, limit = number(answer, "used"), number(answer, "size")
    if needed > limit:
        sizes = {name: number(each, "count") for name, each in dict(answer.get("details") or {}).items()}
        largest = sorted(filter(sizes.get, sizes), key=lambda name: (-sizes[name], name))[:_NAMED]
        yield Finding(
            "warning",
            "firewall",
            f"Its aliases have {needed} entries and its tables hold {limit}, so some alias cannot be loaded. "
            f"Largest: {', '.join(f'{quoted(name)} ({sizes[name]})' for name in largest)}. "
            'Shrink one, or raise "Firewall Maximum Table Entries" under Firewall: Settings: Advanced.',
        )
