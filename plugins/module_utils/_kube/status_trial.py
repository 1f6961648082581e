"""Find out whether another controller is in charge of a status: write ours, and see whether it stays."""

from __future__ import annotations

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from .._core.model.addresses import Address
from .._core.planning.plan import ServicePlan
from . import paths
from .objects import key_of, parse_state
from .patches import Patcher

# A controller that watches Services answers within a fraction of this.
TRIAL_SECONDS = 3


def try_statuses(patcher: Patcher, services: Sequence[ServicePlan]) -> tuple[str, ...]:
    """Return the Services whose status did not stay. That is noted on them, so that later passes leave it alone."""
    steps = {
        each.current.key: (each.current, each.takeover)
        for each in services
        if each.takeover and each.takeover.trial and each.current.key not in patcher.errors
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
    time.sleep(min(TRIAL_SECONDS, settings.lock_seconds / 4))
    for scope in paths.scopes(settings):
        for manifest in (
            patcher.api.items(paths.services(scope)[0], "Service") if any(map(scope.serves, written)) else ()
        ):
            if (key := key_of(manifest)) in written and not parse_state(manifest, settings).shows(written[key]):
                yield key
