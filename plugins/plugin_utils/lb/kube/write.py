"""What a pass writes on Services: claims, statuses, and trials of a status that another controller may rewrite.

Each patch names the Service's UID, so it never lands on a successor of the same name. Each is a strategic merge,
so it never overwrites someone else's finalizer or condition.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import UTC, datetime
from threading import Lock as Mutex
from typing import TypeVar

from msgspec import Struct, field

from ..model.cluster import ANNOTATION, CLAIM, MARK, REWRITES, SHOWN, ServiceState, Takeover
from ..model.errors import Failure
from ..model.frontend import ServicePlan
from ..model.notices import Notice
from ..model.records import Address, replace
from ..model.state import State
from ..outside import outside
from ..plan.frontends import INHERITED_FINALIZER
from ..plan.report import Report
from ..plan.warnings import memory_unavailable
from ..settings.table import Settings
from .api import Api, ApiError, Manifest, concurrently
from .lock import Lock
from .objects import CONDITION_PREFIX, key_of, parse_state
from .read import scopes, services
from .state import write_state
from .takeover import mark_annotation, rewrites_annotation

T = TypeVar("T")


class Patcher(Struct):
    """Patches Services concurrently and under the lock. One that fails does not stop the others."""

    api: Api
    settings: Settings
    lock: Lock
    errors: dict[str, str] = field(default_factory=dict)  # by Service; "" for one that has just gone
    failure: Failure | None = None  # set by an error that is not about one Service
    versions: list[str] = field(default_factory=list)  # those that our patches made, so that the loop knows them
    _renewing: Mutex = field(default_factory=Mutex)

    def claim(self, services: Sequence[ServicePlan]) -> None:
        self._patch_all([(planned.current, planned) for planned in services], self._claim)

    def start_trials(self, records: Sequence[tuple[ServiceState, Takeover]]) -> None:
        self._patch_all(records, self._start_trial)

    def note(self, records: Sequence[tuple[ServiceState, Takeover]]) -> None:
        self._patch_all(
            records, lambda current, record: self._patch(current, {"annotations": self._noted(current, record)})
        )

    def remember(self, state: State) -> tuple[Notice, ...]:
        """Return a Warning if that fails, which is no reason to leave anything open."""
        self._keep_lock()
        try:
            write_state(self.api, self.settings, state)
        except ApiError as error:
            failed = Notice("MemoryUnavailable", f"What later passes should know is not remembered. {error}")
            return (memory_unavailable(self.settings) if error.status == 403 else failed,)
        return ()

    def report(self, reports: Sequence[Report]) -> None:
        self._patch_all([(report.current, report) for report in reports if report.needs_patch], self._report)

    def _claim(self, current: ServiceState, service: ServicePlan) -> None:
        metadata: Manifest = {"annotations": {}, "finalizers": []}
        if service.claim is not None:
            metadata["annotations"][ANNOTATION] = service.claim or None
            metadata["finalizers"].append(self.settings.finalizer)
            if service.takeover:
                metadata["annotations"] |= self._noted(current, service.takeover.record)
            if self.settings.finalizer != INHERITED_FINALIZER and INHERITED_FINALIZER in current.finalizers:
                metadata["$deleteFromPrimitiveList/finalizers"] = [INHERITED_FINALIZER]
        if service.published_claim:
            metadata["annotations"][CLAIM] = service.published_claim
            metadata["finalizers"].append(self.settings.publishing_finalizer)
        self._patch(current, metadata)

    def _start_trial(self, current: ServiceState, record: Takeover) -> None:
        """The mark is in the same write, so a killed pass leaves no status that we cannot tell is ours."""
        self._patch(current, {"annotations": self._noted(current, record)}, _load_balancer(record.tried))

    def _report(self, current: ServiceState, report: Report) -> None:
        if report.status_changes:
            self._patch(current, self._mark_with_status(current, report), _status(report))
        annotations = report.dns_patch
        going: set[str] = set()
        if report.release:
            going = {self.settings.finalizer, INHERITED_FINALIZER} if current.has_class else {self.settings.finalizer}
            annotations |= dict.fromkeys((ANNOTATION, MARK, REWRITES) if current.claim or current.takeover else ())
        if report.unpublish:
            going.add(self.settings.publishing_finalizer)
            annotations |= {CLAIM: None} if current.published.claim else {}
        if report.published_changes:
            annotations[SHOWN] = report.published_text or None
        parts = {"annotations": annotations, "$deleteFromPrimitiveList/finalizers": sorted(going)}
        if metadata := {name: part for name, part in parts.items() if part}:
            self._patch(current, metadata)

    def _mark_with_status(self, current: ServiceState, report: Report) -> Manifest:
        """Mark and status go in one write, so that they differ only if someone else has changed the status."""
        if not (current.takeover and report.addresses_change):
            return {}
        return {"annotations": mark_annotation(Takeover(shown=report.addresses), current.uid, self.settings)}

    def _noted(self, current: ServiceState, record: Takeover) -> dict[str, str]:
        return mark_annotation(record, current.uid, self.settings) | rewrites_annotation(record)

    def _patch(self, current: ServiceState, metadata: Manifest, status: Manifest | None = None) -> None:
        path = f"/api/v1/namespaces/{current.namespace}/services/{current.name}" + ("/status" if status else "")
        patch = {"metadata": {"uid": current.uid, **metadata}, **({"status": status} if status else {})}
        patched = self.api.request("PATCH", path, patch)
        self.versions.append(patched.get("metadata", {}).get("resourceVersion", ""))

    def _patch_all(self, work: Sequence[tuple[ServiceState, T]], patch: Callable[[ServiceState, T], None]) -> None:
        def attempt(current: ServiceState, wanted: T) -> None:
            self._keep_lock()
            try:
                patch(current, wanted)
            except ApiError as error:
                has_gone = error.status == 404 or any(sign in error.said for sign in _SIGNS_OF_GOING)
                self.errors[current.key] = "" if has_gone else str(error)
                if error.may_pass or error.status == 401 or "cannot patch resource" in error.said:
                    self.failure = error.failure

        concurrently(lambda pair: attempt(*pair), work)

    def _keep_lock(self) -> None:
        with self._renewing:
            self.lock.keep()


# The Service was replaced, began to terminate or changed its type since it was read. The next pass sees that.
_SIGNS_OF_GOING = ("metadata.uid", "UID in precondition", "no new finalizers", "may only be used when `spec.type`")


def _load_balancer(addresses: Sequence[Address]) -> Manifest:
    # Proxy: the firewall forwards to a node port, so kube-proxy must not answer for the address itself.
    return {"loadBalancer": {"ingress": [{"ip": str(address), "ipMode": "Proxy"} for address in addresses] or None}}


def _status(report: Report) -> Manifest:
    status = _load_balancer(report.addresses) if report.addresses_change else {}
    was, now = report.current.readiness, report.readiness
    if now and now != was:
        condition = {"status": str(now.ready), "reason": now.reason, "message": CONDITION_PREFIX + now.message}
        if not was or was.ready != now.ready:
            condition["lastTransitionTime"] = timestamp()
        status["conditions"] = [{"type": "Ready", **condition}]
    elif was and not now:
        status["conditions"] = [{"type": "Ready", "$patch": "delete"}]
    return status


def timestamp() -> str:
    return datetime.fromtimestamp(outside.clock.time(), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


# A controller that watches Services answers within a fraction of this.
TRIAL_SECONDS = 3


def try_statuses(patcher: Patcher, services: Sequence[ServicePlan]) -> tuple[str, ...]:
    """Return the Services whose status did not stay. That is noted on them, so that later passes leave it alone."""
    steps = {
        planned.current.key: (planned.current, planned.takeover)
        for planned in services
        if planned.takeover and planned.takeover.trial and planned.current.key not in patcher.errors
    }
    patcher.start_trials([(current, replace(step.record, tried=step.trial)) for current, step in steps.values()])
    standing = {key: step.trial for key, (_, step) in steps.items() if key not in patcher.errors}
    contested: list[str] = []
    # With many Services the other controller needs a while, so wait for as long as it is seen to get on.
    while standing and (rewritten := list(_rewritten_after_a_wait(patcher, standing))):
        contested += rewritten
        standing = {key: standing[key] for key in standing.keys() - rewritten}
    now = patcher.api.server_time
    patcher.note([(current, step.record.contested(now)) for current, step in map(steps.__getitem__, contested)])
    return tuple(sorted(contested))


def _rewritten_after_a_wait(patcher: Patcher, written: Mapping[str, tuple[Address, ...]]) -> Iterator[str]:
    settings = patcher.settings
    patcher.lock.keep()
    outside.clock.sleep(min(TRIAL_SECONDS, settings.lock_seconds / 4))
    for scope in scopes(settings):
        if not any(map(scope.serves, written)):
            continue
        for manifest in patcher.api.items(services(scope)[0], "Service"):
            if (key := key_of(manifest)) in written and not parse_state(manifest, settings).shows(written[key]):
                yield key
