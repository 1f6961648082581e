"""Pause and resume, and what can be seen of runners that would not obey."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from .._core.config.settings import Settings
from .._core.failures import ClusterError
from .._core.model.memory import Pause
from .api import Api, ApiError, Manifest
from .leaders import last_loop, leader_leases, living_leader
from .lease import holder_of, last_holder_obeys_pause, lease_path, new_identity
from .lock import NAMESPACE, Lock
from .memory import read_memory, write_pause


@dataclass(frozen=True)
class Switched:
    was: Pause | None
    now: Pause | None
    doubts: tuple[str, ...] = ()  # about runners that may write all the same


def pause(api: Api, settings: Settings, reason: str, say: Callable[[str], None], check_mode: bool) -> Switched:
    """Return once no pass is writing. Pausing again keeps the time, and the reason unless there is a new one."""
    was = _read(api, settings)
    since = datetime.fromtimestamp(api.server_time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    now = was if was and reason in ("", was.reason) else Pause((was and was.since) or since, reason)
    if check_mode:
        found = api.get(lease_path(NAMESPACE, settings.lock_name))
    else:
        lock = Lock(api, settings, new_identity())
        found = lock.take(say, for_pass=False)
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
    elif not last_holder_obeys_pause(lock_lease):
        yield (
            "The runner of the last pass will not obey the pause: it is too old, or may not get the Lease "
            f"{NAMESPACE}/{settings.state_name}. Stop it, or upgrade it together with its permissions."
        )
    for path, seen in _visible_leaders(api, settings, lock_lease).items():
        if holder_of(seen) and not last_holder_obeys_pause(seen) and (holder := living_leader(api, path, seen)):
            yield f"The loop {holder} is too old to obey the pause. Stop it, or upgrade it."


def _visible_leaders(api: Api, settings: Settings, lock_lease: Manifest | None) -> dict[str, Manifest]:
    """An administrator may list every Lease, a loop may get its own, and a CronJob may do neither."""
    with _unless_forbidden():
        return leader_leases(api, settings)
    with _unless_forbidden():
        path, _ = last_loop(settings, lock_lease)
        return {path: seen} if (seen := api.get(path)) else {}
    return {}


@contextmanager
def _unless_forbidden() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if error.status != 403:
            raise
