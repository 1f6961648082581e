"""A thread for each watch, which keeps it going and triggers passes."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from typing import Any, Self

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube import lock
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube import read as paths
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api, ApiError
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.lock import lease_path
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.objects import SERVICE_LABEL, key_of
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.watch import Watch
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.cluster import Node
from opnsense_lb.collection import Settings
from opnsense_lb.loop.backoff import Backoff
from opnsense_lb.loop.fingerprints import Fingerprints, Nodes, Pauses, Secrets, Services, Slices
from opnsense_lb.loop.logs import ProblemLog, explain
from opnsense_lb.loop.schedule import Trigger

_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.5, 15
_LONGEST_ASKED_SECONDS = 300
_FORBIDDEN, _EXPIRED = 403, 410


class Watchers:
    def __init__(
        self,
        api: Api,
        settings: Settings,
        trigger: Trigger,
        problem_log: ProblemLog,
        on_write: Callable[[str, str], None] = lambda key, version: None,
    ) -> None:
        services = [Services(settings, on_write) for _ in paths.services(settings)]
        self._nodes, self._state = Nodes(lambda: any(map(Services.select_nodes, services))), Pauses()
        self._watches = list(_watches(api, settings, services, self._nodes, self._state))
        self._trigger, self._problem_log = trigger, problem_log
        self._untried = {watch for watch, _ in self._watches}
        self._stopped = threading.Event()

    def __enter__(self) -> Self:
        for watch, known in self._watches:
            threading.Thread(target=self._keep, args=(watch, known), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        """Each thread ends when its watch next does."""
        self._stopped.set()

    def have_started(self) -> bool:
        """A pass that starts sooner would be followed by another, for what the first lists show."""
        return not self._untried

    def probed_nodes(self) -> tuple[Node, ...] | None:
        """None until the site is known too, since a node that gets another address loses its verdict."""
        is_site_awaited = any(known is self._state and watch in self._untried for watch, known in self._watches)
        return None if is_site_awaited else self._nodes.probed(self._state.site)

    def _keep(self, watch: Watch, known: Fingerprints[Any]) -> None:
        backoff, has_listed = Backoff(_FIRST_RETRY_SECONDS, _LONGEST_RETRY_SECONDS), False
        while not self._stopped.is_set():
            started, is_listing, asked = time.monotonic(), True, 0
            try:
                if known.see_all(watch.items()) or not has_listed:
                    self._trigger(f"the list of {known.kind}s changed", known.urgency)
                has_listed, is_listing = True, False
                self._untried.discard(watch)
                self._follow(watch, known)
            except Exception as error:  # Whatever it was, a thread that ended would leave the loop deaf.
                asked = error.retry_after if isinstance(error, ApiError) else 0
                if is_listing and isinstance(error, ApiError) and error.status == _FORBIDDEN:
                    has_listed = False  # Passes cannot read these either, so one is owed when they can.
                self._untried.discard(watch)
                if not self._stopped.is_set() and not (isinstance(error, ApiError) and error.status == _EXPIRED):
                    self._problem_log.report(watch.path, f"Cannot watch {known.kind}s; retrying. {explain(error)}")
            if time.monotonic() - started > _LONGEST_RETRY_SECONDS:
                backoff.reset()
            self._stopped.wait(max(backoff.pause(), min(asked, _LONGEST_ASKED_SECONDS)))

    def _follow(self, watch: Watch, known: Fingerprints[Any]) -> None:
        while True:
            started = time.monotonic()
            for happened, manifest in watch.events():
                if self._stopped.is_set():
                    return
                if known.see(happened, manifest):
                    self._trigger(f"{known.kind} {key_of(manifest)} was {happened.lower()}", known.urgency)
            self._problem_log.resolve(watch.path, f"Watching {known.kind}s again.")
            # A proxy may end every watch at once.
            if self._stopped.wait(started + 1 - time.monotonic()):
                return


def _watches(
    api: Api, settings: Settings, all_services: list[Services], nodes: Nodes, state: Pauses
) -> Iterator[tuple[Watch, Fingerprints[Any]]]:
    for services, services_path, slices_path in zip(
        all_services, paths.services(settings), paths.endpoint_slices(settings), strict=True
    ):
        yield Watch(api, services_path, Services.kind), services
        yield Watch(api, slices_path, Slices.kind, labelSelector=SERVICE_LABEL), Slices(services)
    yield Watch(api, paths.NODES, Nodes.kind, labelSelector=settings.node_selector), nodes
    leases = lease_path(lock.NAMESPACE, "").rstrip("/")
    yield Watch(api, leases, Pauses.kind, fieldSelector=f"metadata.name={settings.state_name}"), state
    if settings.secret_name:
        # With this selector, RBAC can allow just the one name.
        selector = f"metadata.name={settings.secret_name}"
        yield Watch(api, paths.secrets(settings), Secrets.kind, fieldSelector=selector), Secrets()
