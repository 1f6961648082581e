"""Whether a firewall that this pass could not use counts as down. Only a pass that has failed asks."""

from __future__ import annotations

import re
from dataclasses import dataclass

from .._core.config.settings import Settings
from .api import Api
from .leaders import Leader
from .lease import annotations_of, lease_path
from .lock import FIREWALL_AWAY, NAMESPACE, Lock
from .loop_pass import LoopPass

LONGEST_RETRY_SECONDS = 60


@dataclass(frozen=True)
class Verdict:
    is_outage: bool = True
    seconds_left: int = 0  # until the loop must look again


def judge_outage(api: Api, settings: Settings, lock: Lock, loop: LoopPass | None) -> Verdict:
    """The loop counts how long the firewall has been away. A single pass leaves that to a loop, if one leads."""
    lock_lease = api.get(lease_path(NAMESPACE, settings.lock_name))
    if not loop:
        return Verdict(is_outage=not Leader(api, settings).lives(lock_lease))
    now = since = api.server_time
    noted = re.fullmatch(r"since=(\d{1,12}) last=(\d{1,12})", annotations_of(lock_lease).get(FIREWALL_AWAY, ""))
    # After a longer gap, as in a pause, nobody knows that the firewall was away all the time.
    if noted and 0 <= now - int(noted[2]) <= LONGEST_RETRY_SECONDS + 2 * settings.lock_seconds:
        since = int(noted[1])
    lock.annotate({FIREWALL_AWAY: f"since={since} last={now}"})
    # One second more, since the API server's time has no fractions.
    left = max(0, since + settings.outage_seconds + 1 - now) if settings.outage_seconds else 0
    return Verdict(not left, left)
