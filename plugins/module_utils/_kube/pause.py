"""Pause and resume."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime

from .._core.config.settings import Settings
from .._core.failures import ClusterError
from .._core.model.memory import Pause
from .api import Api, Manifest
from .lease import lease_path, new_identity
from .lock import NAMESPACE, Lock
from .memory import read_memory, write_pause


@dataclass(frozen=True)
class Switched:
    was: Pause | None
    now: Pause | None
    doubts: tuple[str, ...] = ()  # that it was the wrong class or cluster


def pause(api: Api, settings: Settings, reason: str, say: Callable[[str], None], check_mode: bool) -> Switched:
    """Return once no pass is writing. Pausing again keeps the time, and the reason unless there is a new one."""
    was = _read(api, settings)
    since = datetime.fromtimestamp(api.server_time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    now = was if was and reason in ("", was.reason) else Pause((was and was.since) or since, reason)
    if check_mode:
        found = api.get(lease_path(NAMESPACE, settings.lock_name))
    else:
        lock = Lock(api, settings, new_identity())
        found = lock.take(say)
        try:
            if now.since:  # Without a time it was written by hand, and stays as it is.
                write_pause(api, settings, now)
        finally:
            lock.release(all_applied=False)
    return Switched(was, now, tuple(_doubts(api, settings, found)))


def resume(api: Api, settings: Settings, check_mode: bool) -> Switched:
    was = _read(api, settings)
    if was and not check_mode:
        write_pause(api, settings, None)
    return Switched(was, None)


def _read(api: Api, settings: Settings) -> Pause | None:
    memory = read_memory(api, settings)
    if memory.forbidden:
        raise ClusterError(
            f"This user may not get the Lease {NAMESPACE}/{settings.state_name}, which holds the pause. "
            "Grant get, create and update on it, as the Helm chart does."
        )
    return memory.pause


def _doubts(api: Api, settings: Settings, lock_lease: Manifest | None) -> Iterator[str]:
    if not lock_lease or not lock_lease.get("spec"):
        yield (
            f"No pass has run for the class {settings.load_balancer_class} in {api.host}. "
            "If one should have, give this command the runner's kubeconfig and opnsense_lb_class."
        )
