"""The leader's verdicts go onto the state Lease, where every pass finds them."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Mapping

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.state import read_state, write_verdicts
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.state import LAPSE_SECONDS, Verdict
from opnsense_lb.collection import Settings
from opnsense_lb.loop.nodes.judging import State

RENEWAL_SECONDS = LAPSE_SECONDS / 3


def withdraw(api: Api, settings: Settings) -> bool:
    """Remove all verdicts. Return whether there were any."""
    if had_any := bool(read_state(api, settings).health.verdicts):
        write_verdicts(api, settings, {})
    return had_any


class Publisher:
    """For one spell as the leader."""

    def __init__(self, api: Api, settings: Settings, clock: Callable[[], float] = time.monotonic) -> None:
        self._api, self._settings, self._clock = api, settings, clock
        health = read_state(api, settings).health
        self._inherited, self._inherited_until = health.current(api.server_time), clock() + LAPSE_SECONDS
        has_lapsed = health.verdicts and not self._inherited
        # None: the Lease may hold anything, such as lapsed verdicts, or a write that failed and landed all the same.
        self._written: dict[str, Verdict] | None = None if has_lapsed else self._inherited
        self._renew_at = -math.inf

    def publish(self, states: Mapping[str, State]) -> bool:
        """Write only what has changed or must be renewed. Return whether a pass would now decide otherwise."""
        wanted = self._wanted(states)
        if wanted == self._written and (not wanted or self._clock() < self._renew_at):
            return False
        written, self._written = self._written, None
        stored = read_state(self._api, self._settings).health.current(self._api.server_time)
        write_verdicts(self._api, self._settings, wanted)
        self._written, self._renew_at = wanted, self._clock() + RENEWAL_SECONDS
        # A list that is too long is stored in part.
        return wanted != written or not stored or not stored.items() <= wanted.items()

    def _wanted(self, states: Mapping[str, State]) -> dict[str, Verdict]:
        wanted: dict[str, Verdict] = {}
        # A replica that started after a node died has never heard it. Kubernetes notices within this time.
        if self._clock() < self._inherited_until:
            unheard = (node for node in self._inherited if states.get(node) in (None, "never_answered"))
            wanted = {node: self._inherited[node] for node in unheard}
        return wanted | {node: state for node, state in states.items() if state in ("draining", "dead")}
