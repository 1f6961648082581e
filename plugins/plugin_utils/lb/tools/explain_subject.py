"""The steps of a Service's path, and how each is marked.

The Service that `explain` is asked about, with what a pass never reads of it.

Read what `explain` needs to know of one Service. A right that `plan` does not need is never required.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from difflib import get_close_matches
from itertools import takewhile
from typing import Literal, get_args

from msgspec import field

from ..kube.api import Api, ApiError, Manifest
from ..kube.connection.session import USER_AGENT
from ..kube.events import COMPONENT, NAMESPACE_FOR_NODES, read_earlier
from ..kube.lock import NAMESPACE, holder_of, lease_path
from ..kube.objects import SERVICE_LABEL, key_of, parse_service
from ..kube.read import endpoint_slices, scopes, services
from ..kube.state import read_state
from ..kube.takeover import class_of
from ..model import parsing
from ..model.annotations import PUBLISH
from ..model.cluster import Service
from ..model.errors import SettingsError, listed, quoted
from ..model.notices import REASONS, Effect, Notice, Step
from ..model.records import Record, replace
from ..model.state import Pause
from ..settings.table import Settings

STEPS: tuple[Step, ...] = get_args(Step)

Mark = Literal["ok", "warning", "broken", "unknown", "skipped"]
"""`unknown`: neither API shows it. `skipped`: an earlier fault leaves nothing to look at."""


class Check(Record):
    step: Step
    mark: Mark
    message: str = ""
    reason: str = ""  # that of the Event which says the same, if any does


def check_of(event: Notice, is_stuck: bool = False) -> Check:
    """`is_stuck`: the Service lacks something that it should have, and this Event may say why."""
    is_broken = event.degrades or (is_stuck and event.has(Effect.BLOCKS))
    mark: Mark = "broken" if is_broken else "warning" if event.is_warning else "ok"
    return Check(REASONS[event.reason].step, mark, event.message, event.reason)


MOST_NAME = 127  # two DNS labels and a slash


class Subject(Record):
    key: str
    service: Service | None = None  # None: there is none of that name
    nearest: str = ""  # the name that was probably meant, in that case
    unreadable: str = ""  # why its namespace cannot be listed
    type: str = "LoadBalancer"
    load_balancer_class: str = ""
    served_as: str = ""  # the class of the instance that has taken it over
    asks_to_be_published: bool = False
    ready_endpoints: tuple[str, ...] | None = None  # the node of each, or "". None: this user may not read them
    events: tuple[Notice, ...] = ()  # ours, oldest first
    status_writer: str = ""  # who last wrote the addresses in its status, if not we
    lock_holder: str = ""
    pause: Pause | None = None
    node_events: Mapping[str, Notice] = field(default_factory=dict)  # our newest, by node

    @property
    def standing_warnings(self) -> list[Notice]:
        """Those since it was last well, newest first."""
        return list(takewhile(lambda each: each.reason != "Synced", reversed(self.events)))


def read_name(given: object) -> str:
    name = parsing.text(given or "").lower()
    if not name or len(name) > MOST_NAME:
        raise SettingsError(f"{quoted(name)} is not the name of a Service; write NAMESPACE/NAME, such as default/web")
    return name


def full_name(name: str, keys: Collection[str]) -> str:
    """A name without a namespace will do if only one Service has it."""
    if "/" in name:
        return name
    found = sorted(key for key in keys if key.partition("/")[2] == name)
    if len(found) > 1:
        raise SettingsError(f"Several Services are named {quoted(name)}; write one of {listed(found)}")
    return found[0] if found else f"default/{name}"


def nearest(key: str, keys: Collection[str]) -> str:
    """The same name in another namespace is nearer than any misspelling."""
    namesakes = [each for each in keys if each.partition("/")[2] == key.partition("/")[2]]
    return next(iter(get_close_matches(key, sorted(namesakes or keys), n=1, cutoff=0)), "")


def read_subject(api: Api, settings: Settings, name: str) -> Subject:
    """The name is only ever compared with the cluster's own, so it never becomes part of a request."""
    manifests: dict[str, Manifest] = {}
    unreadable = {}
    for scope in scopes(settings):
        try:
            manifests |= {key_of(each): each for each in api.items(services(scope)[0], "Service")}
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
        subject = replace(subject, pause=read_state(api, settings).pause)
    with suppress(ApiError):
        of_nodes = replace(settings, namespaces=(NAMESPACE_FOR_NODES,))
        by_node = read_earlier(api, of_nodes, f"source={COMPONENT},involvedObject.kind=Node")
        subject = replace(subject, node_events={name: events[-1] for name, events in by_node.items()})
    return subject


def _ready_endpoints(api: Api, settings: Settings, name: str) -> tuple[str, ...]:
    """The node of each. A pod with two families is in two slices, and counts once."""
    nodes: dict[str, list[str]] = {"IPv4": [], "IPv6": [], "FQDN": []}
    for each in api.items(endpoint_slices(settings)[0], "EndpointSlice", labelSelector=f"{SERVICE_LABEL}={name}"):
        ready = (one for one in each.get("endpoints") or () if (one.get("conditions") or {}).get("ready", True))
        nodes[each["addressType"]] += (one.get("nodeName") or "" for one in ready)
    most = max(nodes.values(), key=len)
    return tuple(most)


def _status_writer(manifest: Manifest) -> str:
    entries = sorted(manifest["metadata"].get("managedFields") or (), key=lambda entry: entry.get("time", ""))
    writers = (e.get("manager", "") for e in entries[::-1] if "f:loadBalancer" in e["fieldsV1"].get("f:status", ()))
    return next((each for each in writers if each != USER_AGENT), "")
