"""The work of the firewall action: write a plan, or show what that would change."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any

from ..kinds.endpoint import text
from ..model.errors import PassError, SettingsError
from ..model.records import from_plain, to_text
from ..plan.diff import Change
from ..plan.pf_outcome import rehearse_pf
from ..plan.plan import Plan
from ..plan.report import Written
from ..settings.table import read_fingerprint, read_url
from .access import Access
from .apply import Writer, rehearse
from .client import Client
from .deadline import Deadline
from .endpoints import TABLES
from .pf_apply import PfWriter

KeepLock = Callable[[Collection[str]], None]
"""Renews the lock, and is given the kinds that still need an apply."""


def run(
    arguments: Mapping[str, Any],
    check_mode: bool,
    diff_mode: bool,
    seconds: int,
    keep_lock: KeepLock = lambda _owed: None,
) -> dict[str, Any]:
    """Each request of the write gets `seconds`. A teardown whose cluster is gone has no lock to keep."""
    result = {}
    try:
        plan = from_plain(Plan, arguments["plan"])
        if plan.pause and not check_mode:
            return {"changed": False, "written": to_text(Written())}
        rehearsal = rehearse(plan, arguments["leave_out"])
        rehearsal = replace(rehearsal, pf=rehearse_pf(plan, rehearsal))
        with closing(Client(_access(arguments["access"]), Deadline(seconds))) as client:
            if diff_mode:
                result["diff"] = client.patiently(lambda: _diff(client, plan, rehearsal.done))
            written = rehearsal if check_mode else _write(client, plan, arguments, seconds, keep_lock)
    except PassError as error:
        written = Written(live=False, failure=error.failure)
    return {**result, **result_of(written)}


def result_of(written: Written) -> dict[str, Any]:
    failed = {"failed": True, "msg": written.failure.message} if written.failure else {}
    changed = bool(written.saves or written.applies or written.pf.edited or written.pf.cleared)
    return {**failed, "changed": changed, "written": to_text(written)}


def _write(client: Client, plan: Plan, arguments: Mapping[str, Any], seconds: int, keep_lock: KeepLock) -> Written:
    if not plan.owner:
        raise SettingsError("plan: it has no owner; pass what the filter opnsense_lb.kubernetes.plan returns")
    writer = Writer(client, plan.owner, plan, arguments["leave_out"], arguments["ha_sync"])
    client.deadline = Deadline(seconds, lambda: keep_lock(writer.owed()))
    return PfWriter(client, plan.owner, plan).write_around(writer.write)


def _access(given: Mapping[str, Any]) -> Access:
    try:
        return Access(**{**given, "url": read_url(given["url"]), "fingerprint": read_fingerprint(given["fingerprint"])})
    except ValueError as error:
        raise SettingsError(f"access: {error}") from None


def _diff(client: Client, plan: Plan, changes: Sequence[Change]) -> dict[str, Any]:
    rows = {text(row, "uuid"): row for each in plan.kinds for row in client.search(TABLES[each.kind])}
    before, after = {}, {}
    for change in changes:
        name, fields = f"{change.target.kind} {change.target}", TABLES[change.target.kind].encode(change.target)
        if row := rows.get(change.target.uuid):
            before[name] = {field: text(row, field) for field in fields}
        if change.action != "delete":
            after[name] = fields
    return {"before": before, "after": after}
