"""Events on Services and Nodes. They are a courtesy: a pass does not fail for want of one."""

from __future__ import annotations

import secrets
from collections import defaultdict
from collections.abc import Sequence

from ..model.cluster import ServiceState
from ..model.notices import Notice
from ..outside import outside
from ..plan.exposure import ExposureChange
from ..plan.report import Report
from ..settings.table import Settings
from .api import Api, ApiError, Manifest, concurrently
from .read import events, scopes
from .write import timestamp

COMPONENT = "opnsense-lb"
NAMESPACE_FOR_NODES = "default"
_ON_STANDING = f"source={COMPONENT},involvedObject.kind=Service,reason!=ExposureChanged"


def announce(
    api: Api, settings: Settings, reports: Sequence[Report], orphans: Sequence[str], exposures: Sequence[ExposureChange]
) -> str:
    """Write the Events that are news. Return why any were not written."""
    earlier: dict[str, list[Notice]] = {}
    everyone = {report.current.key: report.current for report in reports}
    errors = [""]
    for scope in scopes(settings):
        if any(scope.serves(report.current.key) for report in reports):
            try:
                earlier |= read_earlier(api, scope)
            except ApiError as error:
                # Without the earlier ones, every pass would repeat itself.
                reports = [report for report in reports if not scope.serves(report.current.key)]
                errors.append(str(error))
    # These come first, so that the newest Event still says how the Service stands.
    news = {change.service: [Notice("ExposureChanged", change.message)] for change in exposures}
    for report in reports:
        news.setdefault(report.current.key, []).extend(report.news(earlier.get(report.current.uid, [])))
    for key in orphans:
        news.setdefault(key, []).append(
            Notice("OrphansCleaned", "The Service went without its finalizer. Its rules are removed.")
        )
    due = [(everyone.get(key) or ServiceState(key, uid=""), events) for key, events in news.items() if events]
    return max(errors + concurrently(lambda pair: _write(api, *pair), due))


def read_earlier(api: Api, settings: Settings, selector: str = _ON_STANDING) -> dict[str, list[Notice]]:
    """Our Events by Service UID, oldest first. Timestamps are too coarse for that, and come from many clocks."""
    found = [
        (
            event["metadata"]["resourceVersion"],
            event["involvedObject"].get("uid", ""),
            event["reason"],
            event["message"],
        )
        for path in events(settings)
        for event in api.items(path, "Event", fieldSelector=selector)
        if "reason" in event and "message" in event
    ]
    by_uid = defaultdict(list)
    for _, uid, reason, message in sorted(found, key=lambda event: (len(event[0]), event[0])):
        by_uid[uid].append(Notice(reason, message))
    return by_uid


def _write(api: Api, current: ServiceState, notices: Sequence[Notice]) -> str:
    service = {"apiVersion": "v1", "kind": "Service", "namespace": current.namespace, "name": current.name}
    for notice in notices:
        event = _manifest({**service, "uid": current.uid}, notice)
        try:
            api.request("POST", f"/api/v1/namespaces/{current.namespace}/events", event)
        except ApiError as error:
            # 409: a retry of one that did arrive. The others: the namespace is going, and its Events with it.
            if error.status not in (404, 409) and "being terminated" not in error.said:
                return str(error)
    return ""


def write_on_node(api: Api, name: str, notice: Notice) -> None:
    """`kubectl describe node` looks for the name in place of the UID, as the kubelet writes it."""
    node = {"apiVersion": "v1", "kind": "Node", "name": name, "uid": name}
    api.request_once("POST", f"/api/v1/namespaces/{NAMESPACE_FOR_NODES}/events", _manifest(node, notice))


def _manifest(subject: Manifest, notice: Notice) -> Manifest:
    return {
        "metadata": {"name": f"{subject['name'][:200].rstrip('.-')}.{outside.clock.time_ns():x}{secrets.token_hex(2)}"},
        "involvedObject": subject,
        "type": "Warning" if notice.is_warning else "Normal",
        "reason": notice.reason,
        "message": notice.message,
        "source": {"component": COMPONENT},
        "count": 1,
        **dict.fromkeys(("firstTimestamp", "lastTimestamp"), timestamp()),
    }
