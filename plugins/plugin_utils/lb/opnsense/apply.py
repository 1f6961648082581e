"""Carry out a plan, phase by phase, in an order that leaves the firewall consistent wherever it stops."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

from ..kinds.endpoint import text
from ..model.errors import OutageError, PassError, SetupError
from ..model.records import Record, replace
from ..plan.pf_outcome import dry_run_pf
from ..plan.remaining import without_unclaimed
from ..plan.too_old import split_off_refused
from ..plan.types import Change, Outcome, Plan
from .client import Client
from .pf_apply import PfEditor
from .writer import Writer


class Phase(Record):
    """An error fails the pass, unless the phase has a way to `warn` of it."""

    run: Callable[[], None]
    when: Callable[[], bool]
    warn: Callable[[PassError], None] | None = None


def _phases(plan: Plan, writer: Writer, pf: PfEditor) -> list[Phase]:
    def is_going() -> bool:
        return not writer.has_stopped

    def is_live() -> bool:
        return is_going() and writer.is_live

    def is_sound() -> bool:
        return not writer.failure

    return [
        # What takes a node out goes first.
        Phase(pf.edit_tables, is_going),
        # The last phase reports any states that this one leaves.
        Phase(pf.clear_udp_states, lambda: is_going() and plan.saves_or_applies, warn=lambda _: None),
        Phase(writer.delete_forwards, is_going),
        Phase(writer.save_support, is_going),
        Phase(writer.fill_tables, is_going),
        Phase(writer.put_guards_in_force, is_going),
        Phase(writer.save_forwards, is_going),
        Phase(writer.delete_unused, is_going),
        Phase(writer.apply, is_going),
        Phase(writer.clean_up, is_live),
        *(Phase(partial(writer.write_extra, extra), is_live, extra.warn) for extra in writer.extras),
        Phase(writer.sync, lambda: is_sound() and writer.needs_sync(), writer.warn_of_sync),
        Phase(pf.verify, lambda: is_sound() and plan.pf.verifies and bool(writer.applies), pf.warn_of_unverified),
        Phase(pf.restore_tables, lambda: writer.has_applied and bool(writer.applies or writer.failure)),
        Phase(
            lambda: pf.clear_states(pf.added_to(writer.outcome())),
            lambda: bool(plan.pf.flow_filters),
            pf.warn_of_states_left,
        ),
    ]


def apply(
    client: Client,
    plan: Plan,
    unclaimed: Collection[str] = (),
    keep_lock: Callable[[set[str]], None] | None = None,
) -> Outcome:
    """`unclaimed` are the Services whose claim failed. `keep_lock` is given what to apply if this pass is killed."""
    if not plan.owner:
        return Outcome(live=False, failure=plan.failure)
    writer, pf = Writer(client, plan.owner, plan, unclaimed), PfEditor(client, plan.owner, plan)
    if keep_lock:
        client.deadline = client.deadline.keeping(lambda: keep_lock(writer.pending_if_killed()))
    for phase in _phases(plan, writer, pf):
        try:
            if phase.when():
                phase.run()
        except PassError as error:
            if phase.warn and isinstance(error, OutageError | SetupError):  # never for the loss of the lock
                phase.warn(error)
            else:
                writer.stop(error)
    return pf.added_to(writer.outcome())


def dry_run(plan: Plan, unclaimed: Collection[str]) -> Outcome:
    """What `apply` returns if the firewall takes everything."""
    allowed, refused = split_off_refused(plan)
    changes = without_unclaimed(allowed.changes, unclaimed)
    due = {*allowed.applies.pending, *allowed.applies.again, *(change.target.kind for change in changes)}
    outcome = replace(refused, done=tuple(changes), applies=tuple(kind.kind for kind in plan.kinds if kind.kind in due))
    return replace(outcome, pf=dry_run_pf(plan, outcome), has_synced=plan.applies.syncs and bool(due))


def field_diff(client: Client, plan: Plan, changes: Sequence[Change]) -> dict[str, Any]:
    """For Ansible's diff mode."""
    rows = {text(row, "uuid"): row for kind in plan.kinds for row in client.search(kind)}
    before, after = {}, {}
    for change in changes:
        name, fields = f"{change.target.kind} {change.target}", change.target.encode()
        if row := rows.get(change.target.uuid):
            before[name] = {field: text(row, field) for field in fields}
        if change.action != "delete":
            after[name] = fields
    return {"before": before, "after": after}
