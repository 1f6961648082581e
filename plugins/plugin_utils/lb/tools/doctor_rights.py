"""What a runner must be allowed in the cluster. The doctor asks the API server, verb by verb."""

from __future__ import annotations

from collections.abc import Iterator

from ..kube import gateways, lock
from ..kube.api import Api, concurrently
from ..kube.events import NAMESPACE_FOR_NODES
from ..model.records import Record
from ..settings.table import Settings
from .output import Finding

_LEASES = "leases.coordination.k8s.io"


class Right(Record):
    verb: str
    resource: str  # as kubectl takes it: resource[.group][/subresource]
    namespace: str = ""
    name: str = ""
    only_for_loop: bool = False
    reason: str = ""  # of the Warning that a pass gives if it goes on without this right
    otherwise: str = ""  # what a pass does without it, if it loses little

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
        """Whether a right that a pass needs is missing."""
        return any(not (right.only_for_loop or right.otherwise) for right in self._missing)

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
            elif right.otherwise:
                yield Finding("warning", "cluster", f"This user may not {right}, so {right.otherwise}. Grant that.")
            else:
                message = f"This user may not {right}. Grant that, as the Helm chart does."
                yield Finding("error", "cluster", message, right.reason)
        granted = len(self._needed) - len(self._missing)
        yield Finding("ok", "cluster", f"{self._host} grants {granted} of the {len(self._needed)} permissions used.")


def _needed(settings: Settings) -> Iterator[Right]:
    yield Right("get", "namespaces", "kube-system", "kube-system")
    watched = [("nodes", "")]
    for namespace in settings.namespaces or [""]:
        watched += [("services", namespace), ("endpointslices.discovery.k8s.io", namespace)]
        yield from (Right("patch", resource, namespace) for resource in ("services", "services/status"))
        yield Right("get", f"gateways.{gateways.GROUP}", namespace)
        if any(pool.host_ports for pool in settings.pools):
            yield Right(
                "get", "pods", namespace, otherwise="host ports go to a node by its name, not to the oldest pod"
            )
        yield from (Right(verb, "events", namespace) for verb in ("list", "create"))
    if settings.health_checks and not settings.serves(f"{NAMESPACE_FOR_NODES}/"):
        yield Right("create", "events", NAMESPACE_FOR_NODES, only_for_loop=True)
    for resource, namespace in watched:
        yield Right("list", resource, namespace, reason="NamespaceUnreadable" if namespace else "")
        yield Right("watch", resource, namespace, only_for_loop=True)
    for verb in ("get", "create", "update"):
        yield Right(verb, _LEASES, lock.NAMESPACE, settings.lock_name)
        yield Right(verb, _LEASES, lock.NAMESPACE, settings.state_name, reason="MemoryUnavailable")
        yield Right(verb, _LEASES, settings.lease_namespace, settings.leader_name, True)
    for verb in ("get", "create", "patch"):
        yield Right(verb, "configmaps", lock.NAMESPACE, settings.record_name)
    for verb in ("list", "watch"):
        yield Right(verb, _LEASES, lock.NAMESPACE, settings.state_name, True)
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
