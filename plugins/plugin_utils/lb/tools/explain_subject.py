"""What `explain` reads of one Service beyond a pass. It never requires a right that `plan` does not need."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from contextlib import suppress
from difflib import get_close_matches
from itertools import takewhile

from msgspec import field

from ..kube.api import Api, ApiError, Manifest
from ..kube.connection.session import USER_AGENT
from ..kube.events import COMPONENT, NAMESPACE_FOR_NODES, read_earlier
from ..kube.lock import NAMESPACE, holder_of, lease_path
from ..kube.objects import SERVICE_LABEL, key_of
from ..kube.read import endpoint_slices, scopes, services
from ..kube.state import read_state
from ..model import parsing
from ..model.errors import SettingsError, listed, quoted
from ..model.notices import REASONS, Effect, Notice
from ..model.records import Record, replace
from ..model.state import Pause
from ..settings.table import Settings
from .any_service import AnyService, parse_any_service
from .output import Check, CheckMark

MOST_LISTED = 5  # in one line, and lines about single nodes
_LONGEST_NAME = 127  # two DNS labels and a slash


class Subject(Record):
    key: str
    found: AnyService | None = None  # None: there is none of that name
    nearest: str = ""  # the name that was probably meant, in that case
    unreadable: str = ""  # why its namespace cannot be listed
    ready_endpoints: tuple[str, ...] | None = None  # the node of each, or "". None: this user may not read them
    events: tuple[Notice, ...] = ()  # ours, oldest first
    status_writer: str = ""  # who last wrote the addresses in its status, if not we
    lock_holder: str = ""
    pause: Pause | None = None
    node_events: Mapping[str, Notice] = field(default_factory=dict)  # our newest, by node

    @property
    def standing_warnings(self) -> list[Notice]:
        """The Events since the Service was last well, newest first."""
        return list(takewhile(lambda event: event.reason != "Synced", reversed(self.events)))


def check_of(notice: Notice, is_stuck: bool = False) -> Check:
    """`is_stuck`: the Service lacks something that it should have, and this notice may say why."""
    is_broken = notice.degrades or (is_stuck and notice.has(Effect.BLOCKS))
    mark: CheckMark = "broken" if is_broken else "warning" if notice.is_warning else "ok"
    return Check(REASONS[notice.reason].step, mark, notice.message, notice.reason)


def read_name(given: object) -> str:
    name = parsing.text(given or "").lower()
    if not name or len(name) > _LONGEST_NAME:
        raise SettingsError(f"{quoted(name)} is not the name of a Service; write NAMESPACE/NAME, such as default/web")
    return name


def _full_name(name: str, keys: Collection[str]) -> str:
    """A name without a namespace will do if only one Service has it."""
    if "/" in name:
        return name
    found = sorted(key for key in keys if key.partition("/")[2] == name)
    if len(found) > 1:
        raise SettingsError(f"Several Services are named {quoted(name)}; write one of {listed(found)}")
    return found[0] if found else f"default/{name}"


def _nearest(key: str, keys: Collection[str]) -> str:
    """The same name in another namespace is nearer than any misspelling."""
    namesakes = [other for other in keys if other.partition("/")[2] == key.partition("/")[2]]
    return next(iter(get_close_matches(key, sorted(namesakes or keys), n=1, cutoff=0)), "")


def read_subject(api: Api, settings: Settings, name: str) -> Subject:
    """The name is only ever compared with the cluster's own, so it never becomes part of a request."""
    manifests: dict[str, Manifest] = {}
    unreadable = {}
    for scope in scopes(settings):
        try:
            manifests |= {key_of(item): item for item in api.items(services(scope)[0], "Service")}
        except ApiError as error:
            if error.status != 403 or not scope.namespaces:
                raise
            unreadable[scope.namespaces[0]] = str(error)
    key = _full_name(name, manifests)
    if not (manifest := manifests.get(key)):
        return Subject(key, nearest=_nearest(key, manifests), unreadable=unreadable.get(key.partition("/")[0], ""))
    found = parse_any_service(manifest, settings)
    subject, current = Subject(key, found, status_writer=_status_writer(manifest)), found.service.current
    own = replace(settings, namespaces=(current.namespace,))
    with suppress(ApiError):
        subject = replace(subject, ready_endpoints=_ready_endpoints(api, own, current.name))
    with suppress(ApiError):
        selector = f"source={COMPONENT},involvedObject.uid={current.uid}"
        subject = replace(subject, events=tuple(read_earlier(api, own, selector)[current.uid]))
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
    for endpoint_slice in api.items(
        endpoint_slices(settings)[0], "EndpointSlice", labelSelector=f"{SERVICE_LABEL}={name}"
    ):
        ready = (
            one for one in endpoint_slice.get("endpoints") or () if (one.get("conditions") or {}).get("ready", True)
        )
        nodes[endpoint_slice["addressType"]] += (one.get("nodeName") or "" for one in ready)
    most = max(nodes.values(), key=len)
    return tuple(most)


def _status_writer(manifest: Manifest) -> str:
    entries = sorted(manifest["metadata"].get("managedFields") or (), key=lambda entry: entry.get("time", ""))
    of_addresses = (entry for entry in reversed(entries) if "f:loadBalancer" in entry["fieldsV1"].get("f:status", ()))
    writers = (entry.get("manager", "") for entry in of_addresses)
    return next((writer for writer in writers if writer != USER_AGENT), "")
