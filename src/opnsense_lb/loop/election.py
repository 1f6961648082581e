"""Leader election, with the timing of Kubernetes' own controllers.

A standby that finds the leader's node dead does not wait for the Lease to expire. That leader may only be cut off, and
still be writing. So it is the lock that keeps the two apart, until the Lease would have expired.
"""

from __future__ import annotations

import math
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api, ApiError
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.leaders import (
    CLASS_ANNOTATION,
    LEASE_SECONDS,
    NODE_ANNOTATION,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.lock import (
    Lease,
    annotations_of,
    holder_of,
    new_identity,
)
from opnsense_lb.collection import Settings
from opnsense_lb.loop.logs import ProblemLog, explain, log

RENEW_DEADLINE_SECONDS, RETRY_SECONDS = 10, 2
ANSWER_SECONDS = 4
EARLY_SECONDS = RETRY_SECONDS + 1  # a renewal has been missed
_WATCHFUL_SECONDS, _ALARMED_SECONDS = 1, 0.25
OWN_NODE = "OPNSENSE_LB_NODE"
"""The environment name under which a replica is told the name of its node."""


class Election:
    def __init__(
        self,
        api: Api,
        settings: Settings,
        identity: str,
        problem_log: ProblemLog,
        may_lead: Callable[[], bool] = lambda: True,
        is_dead: Callable[[str], bool] = lambda node: False,
    ) -> None:
        """`may_lead` is asked at the start, and each time that the Lease could be taken."""
        self._may_lead, self._is_dead = may_lead, is_dead
        self._lease = Lease(api, settings.lease_namespace, settings.leader_name, identity, LEASE_SECONDS)
        self._name, self._problem_log = f"{settings.lease_namespace}/{settings.leader_name}", problem_log
        self._leads_until, self._answered_at = -math.inf, time.monotonic()
        self._rival, self._label = "", {CLASS_ANNOTATION: settings.load_balancer_class}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._campaign, daemon=True)
        self.has_answer = False
        self.predecessor = ""  # the leader whose Lease this replica took
        self.predecessor_ends_at = 0.0

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        self._thread.join(ANSWER_SECONDS)

    def is_leader(self) -> bool:
        """It goes by the clock, so that a renewal that hangs ends the lead before anyone else can take it."""
        return time.monotonic() < self._leads_until

    @property
    def identity(self) -> str:
        return self._lease.identity

    @property
    def leads_until(self) -> float:
        return self._leads_until

    def is_cut_off(self) -> bool:
        return time.monotonic() - self._answered_at > LEASE_SECONDS

    def _campaign(self) -> None:
        while not self._stopped.is_set():
            try:
                self._take_or_renew()
            except Exception as error:  # Whatever it was, a thread that ended would leave a standby for good.
                self._problem_log.report("lease", f"Cannot use the Lease {self._name}; retrying. {explain(error)}")
            self._stopped.wait(self._seconds_to_next_try())
        if self.is_leader():
            with suppress(ApiError):  # Then it expires.
                self._lease.release()

    def _seconds_to_next_try(self) -> float:
        """A standby looks again just as the Lease expires, since a dead leader's node keeps its traffic until then."""
        left = self._lease.rival_seconds - self._lease.seconds_unrenewed()
        if self.is_leader() or not self._rival:
            return RETRY_SECONDS
        pause: float = RETRY_SECONDS
        if left > 0 and (node := self._rivals_node()):
            pause = _ALARMED_SECONDS if self._is_dead(node) else _WATCHFUL_SECONDS
        return left if 0 < left < pause else pause

    def _rivals_node(self) -> str:
        identity, _, node = annotations_of(self._lease.found).get(NODE_ANNOTATION, "").partition(" ")
        return node if identity == holder_of(self._lease.found) else ""

    def _take_or_renew(self) -> None:
        started = time.monotonic()
        is_ours = self._lease.renew() if self.is_leader() else self._take()
        self._leads_until = started + RENEW_DEADLINE_SECONDS if is_ours else -math.inf
        self._answered_at, self.has_answer = time.monotonic(), True
        self._problem_log.resolve("lease", f"The Lease {self._name} can be used again.")
        if not is_ours and self._lease.rival != self._rival:
            self._rival = self._lease.rival
            log.info(f"Standing by: {self._rival} holds the Lease {self._name}.")

    def _take(self) -> bool:
        free = self._lease.if_free()
        is_early = not free and self._lease.seconds_unrenewed() >= EARLY_SECONDS and self._is_dead(self._rivals_node())
        if is_early:
            free = self._lease.found
        is_refused = (free or not self.has_answer) and not self._may_lead()
        if is_refused or not free:
            return False
        # Noted first, since the answer may be lost and the Lease be ours all the same.
        if holder_of(free) != self._lease.identity:
            self.predecessor_ends_at = self._lease.expires_at() if is_early else 0.0
            self.predecessor = holder_of(free)
        if is_early:
            # The leader may have this replica as its own predecessor, and would then take the lock from its passes.
            self._lease.identity = new_identity()
        node = os.environ.get(OWN_NODE)
        return self._lease.acquire(free, {**self._label, NODE_ANNOTATION: f"{self.identity} {node}" if node else None})
