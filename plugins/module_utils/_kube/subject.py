"""Read what `explain` needs to know of one Service. A right that `plan` does not need is never required."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

from .._core.config.settings import Settings
from .._core.inspection.subject import Subject, full_name, nearest
from . import paths
from .annotations import PUBLISH
from .api import USER_AGENT, Api, ApiError, Manifest
from .events import COMPONENT, NAMESPACE_FOR_NODES, read_earlier
from .lease import holder_of, lease_path
from .lock import NAMESPACE
from .memory import read_memory
from .objects import SERVICE_LABEL, key_of, parse_service
from .takeover import class_of


def read_subject(api: Api, settings: Settings, name: str) -> Subject:
    """The name is only ever compared with the cluster's own, so it never becomes part of a request."""
    manifests: dict[str, Manifest] = {}
    unreadable = {}
    for scope in paths.scopes(settings):
        try:
            manifests |= {key_of(each): each for each in api.items(paths.services(scope)[0], "Service")}
        except ApiError as error:
            if error.status != 403 or not scope.namespaces:
                raise
            unreadable[scope.namespaces[0]] = str(error)
    key = full_name(name, manifests)
    if not (manifest := manifests.get(key)):
        return Subject(key, nearest=nearest(key, manifests), unreadable=unreadable.get(key.partition("/")[0], ""))
    service, spec = parse_service(manifest, settings), manifest["spec"]
    subject = Subject(
        key,
        service,
        type=spec.get("type", "ClusterIP"),
        load_balancer_class=spec.get("loadBalancerClass", ""),
        served_as=class_of(manifest),
        asks_to_be_published=PUBLISH in (manifest["metadata"].get("annotations") or ()),
        status_writer=_status_writer(manifest),
    )
    own = replace(settings, namespaces=(service.current.namespace,))
    with suppress(ApiError):
        subject = replace(subject, ready_endpoints=_ready_endpoints(api, own, service.current.name))
    with suppress(ApiError):
        selector = f"source={COMPONENT},involvedObject.uid={service.current.uid}"
        subject = replace(subject, events=tuple(read_earlier(api, own, selector)[service.current.uid]))
    with suppress(ApiError):
        subject = replace(subject, lock_holder=holder_of(api.get(lease_path(NAMESPACE, settings.lock_name)) or {}))
    with suppress(ApiError):
        subject = replace(subject, pause=read_memory(api, settings).pause)
    with suppress(ApiError):
        of_nodes = replace(settings, namespaces=(NAMESPACE_FOR_NODES,))
        by_node = read_earlier(api, of_nodes, f"source={COMPONENT},involvedObject.kind=Node")
        subject = replace(subject, node_events={name: events[-1] for name, events in by_node.items()})
    return subject


def _ready_endpoints(api: Api, settings: Settings, name: str) -> tuple[str, ...]:
    """The node of each. A pod with two families is in two slices, and counts once."""
    nodes: dict[str, list[str]] = {"IPv4": [], "IPv6": [], "FQDN": []}
    for each in api.items(paths.endpoint_slices(settings)[0], "EndpointSlice", labelSelector=f"{SERVICE_LABEL}={name}"):
        ready = (one for one in each.get("endpoints") or () if (one.get("conditions") or {}).get("ready", True))
        nodes[each["addressType"]] += (one.get("nodeName") or "" for one in ready)
    most = max(nodes.values(), key=len)
    return tuple(most)


def _status_writer(manifest: Manifest) -> str:
    entries = sorted(manifest["metadata"].get("managedFields") or (), key=lambda entry: entry.get("time", ""))
    writers = (e.get("manager", "") for e in entries[::-1] if "f:loadBalancer" in e["fieldsV1"].get("f:status", ()))
    return next((each for each in writers if each != USER_AGENT), "")
