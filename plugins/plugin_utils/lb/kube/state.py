"""The state Lease, which passes, the loop's leader and `pause` all write, each its own annotations.

The state cannot be on the lock, where each write restarts a waiter's count, nor on the leader's Lease, which a CronJob
may not read.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from datetime import UTC, datetime

from ..model.errors import ClusterError
from ..model.records import Record
from ..model.state import LAPSE_SECONDS, NodeHealth, Pause, State, Verdict
from ..model.state_format import Writer, from_annotations, updated
from ..settings.table import Settings
from .api import Api, ApiError
from .lock import NAMESPACE, Lock, annotations_of, lease_path, new_identity, put_lease


def read_state(api: Api, settings: Settings) -> State:
    try:
        return from_annotations(annotations_of(api.get(lease_path(NAMESPACE, settings.state_name))))
    except ApiError as error:
        if error.status == 403:
            return State(forbidden=True)
        raise


def write_state(api: Api, settings: Settings, state: State, writer: Writer = "pass") -> None:
    """Store this writer's parts of the state, and keep the others, whoever writes those meanwhile."""
    path = lease_path(NAMESPACE, settings.state_name)
    # A conflict may be the leader's verdicts, or our own write, whose answer was lost.
    for tries_left in reversed(range(3)):
        lease = api.get(path) or {"metadata": {"name": settings.state_name}}
        if (annotations := updated(annotations_of(lease), state, writer)) == annotations_of(lease):
            return
        try:
            put_lease(api, path, lease, annotations)
            return
        except ApiError as error:
            if error.status not in (409, 422) or not tries_left:
                raise


def write_verdicts(api: Api, settings: Settings, verdicts: Mapping[str, Verdict]) -> None:
    """They last from the API server's latest answer. This needs no lock, since no pass writes them."""
    write_state(api, settings, State(health=NodeHealth(api.server_time + LAPSE_SECONDS, verdicts)), "leader")


class Switched(Record):
    was: Pause | None
    now: Pause | None
    doubts: tuple[str, ...] = ()  # that it was the wrong class or cluster, or that lists are not saved


def pause(
    api: Api,
    settings: Settings,
    reason: str,
    say: Callable[[str], None],
    check_mode: bool,
    save_lists: Callable[[Lock], tuple[str, ...]],
) -> Switched:
    """Return once no pass is writing. Pausing again keeps the time, and the reason unless there is a new one.

    `save_lists` runs if a pass has postponed a save, which none will now make. It returns its doubts.
    """
    doubts: tuple[str, ...] = ()
    was = _read_pause(api, settings)
    since = datetime.fromtimestamp(api.server_time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    now = was if was and reason in ("", was.reason) else Pause((was and was.since) or since, reason)
    if check_mode:
        found = api.get(lease_path(NAMESPACE, settings.lock_name))
    else:
        lock = Lock(api, settings, new_identity())
        found = lock.take(say)
        try:
            if now.since:  # A pause with no time was written by hand, and stays as it is.
                write_state(api, settings, State(pause=now), "pause")
            if read_state(api, settings).pf.differences:
                doubts = save_lists(lock)
        finally:
            lock.release(all_applied=False)
    if found and found.get("spec"):
        return Switched(was, now, doubts)
    doubt = (
        f"No pass has run for the class {settings.load_balancer_class} in {api.host}. "
        "If one should have, give this command the runner's kubeconfig and opnsense_lb_class."
    )
    return Switched(was, now, (*doubts, doubt))


def resume(api: Api, settings: Settings, check_mode: bool) -> Switched:
    was = _read_pause(api, settings)
    if was and not check_mode:
        write_state(api, settings, State(), "pause")
    return Switched(was, None)


def _read_pause(api: Api, settings: Settings) -> Pause | None:
    state = read_state(api, settings)
    if state.forbidden:
        raise ClusterError(
            f"This user may not get the Lease {NAMESPACE}/{settings.state_name}, which holds the pause. "
            "Grant get, create and update on it, as the Helm chart does."
        )
    return state.pause
