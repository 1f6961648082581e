"""Leader election, with the timing of Kubernetes' own controllers."""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api, ApiError
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.leaders import (
    CLASS_ANNOTATION,
    LEASE_SECONDS,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.lock import Lease, holder_of
from opnsense_lb.collection import Settings
from opnsense_lb.loop.logs import ProblemLog, explain, log

RENEW_DEADLINE_SECONDS, RETRY_SECONDS = 10, 2
ANSWER_SECONDS = 4
LATE_SECONDS = 5


class Election:
    def __init__(
        self,
        api: Api,
        settings: Settings,
        identity: str,
        problem_log: ProblemLog,
        may_lead: Callable[[], bool] = lambda: True,
    ) -> None:
        """`may_lead` is asked at the start, and each time that the Lease could be taken."""
        self._may_lead = may_lead
        self._lease = Lease(api, settings.lease_namespace, settings.leader_name, identity, LEASE_SECONDS)
        self._name, self._problem_log = f"{settings.lease_namespace}/{settings.leader_name}", problem_log
        self._leads_until, self._answered_at = -math.inf, time.monotonic()
        self._rival, self._label = "", {CLASS_ANNOTATION: settings.load_balancer_class}
        self._stopped = threading.Event()
        self._thread = threading.Thread(target=self._campaign, daemon=True)
        self.has_answer = False
        self.predecessor = ""  # the leader whose Lease this replica saw expire, and then took
        self.late_leader = ""  # one that had missed renewals when this replica last stood by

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
        return left if self._rival and not self.is_leader() and 0 < left < RETRY_SECONDS else RETRY_SECONDS

    def _take_or_renew(self) -> None:
        started = time.monotonic()
        is_ours = self._lease.renew() if self.is_leader() else self._take()
        self._leads_until = started + RENEW_DEADLINE_SECONDS if is_ours else -math.inf
        self._answered_at, self.has_answer = time.monotonic(), True
        self._problem_log.resolve("lease", f"The Lease {self._name} can be used again.")
        if not is_ours:
            self.late_leader = self._lease.rival if self._lease.seconds_unrenewed() > LATE_SECONDS else ""
        if not is_ours and self._lease.rival != self._rival:
            self._rival = self._lease.rival
            log.info(f"Standing by: {self._rival} holds the Lease {self._name}.")

    def _take(self) -> bool:
        free = self._lease.if_free()
        is_refused = (free or not self.has_answer) and not self._may_lead()
        if is_refused or not free:
            return False
        # Noted first, since the answer may be lost and the Lease be ours all the same.
        if holder_of(free) != self._lease.identity:
            self.predecessor = holder_of(free)
        return self._lease.acquire(free, self._label)
