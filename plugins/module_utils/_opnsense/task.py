"""The firewall module's work, shared by the module and by the action that spares starting it."""

from __future__ import annotations

import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, Protocol

from .._core.config.settings import read_fingerprint, read_url
from .._core.failures import PassError, SettingsError
from .._core.pf.outcome import rehearse_pf
from .._core.planning.diff import Change
from .._core.planning.plan import Plan
from .._core.planning.status import Written
from .._core.serialization import from_plain, to_text
from .access import Access
from .client import Client
from .deadline import Deadline
from .endpoints import TABLES
from .pf_writer import PfWriter
from .rows import text
from .writer import Writer, rehearse

_DEFAULT_SECONDS = 60

ARGUMENTS = {
    "access": {
        "type": "dict",
        "required": True,
        "options": {
            "url": {"type": "str", "required": True},
            "api_key": {"type": "str", "required": True, "no_log": True},
            "api_secret": {"type": "str", "required": True, "no_log": True},
            "ca_file": {"type": "str", "default": ""},
            "fingerprint": {"type": "str", "default": ""},
            "validate_certs": {"type": "bool", "default": True},
        },
    },
    "plan": {"type": "raw", "required": True},
    "leave_out": {"type": "list", "elements": "str", "default": []},
    "deadline": {"type": "float"},
    "ha_sync": {"type": "bool", "default": False},
    "settings": {"type": "raw"},
    "holder": {"type": "str", "default": ""},
    "on_controller": {"type": "bool", "default": False},
}


class Lock(Protocol):
    seconds: int

    def keep(self, owed: Collection[str]) -> None: ...


def run(arguments: Mapping[str, Any], check_mode: bool, diff_mode: bool, lock: Lock | None = None) -> dict[str, Any]:
    result = {}
    try:
        plan = from_plain(Plan, arguments["plan"])
        if plan.pause and not check_mode:
            return {"changed": False, "written": to_text(Written())}
        rehearsal = rehearse(plan, arguments["leave_out"])
        rehearsal = replace(rehearsal, pf=rehearse_pf(plan, rehearsal))
        given = arguments["deadline"]
        seconds = lock.seconds if lock else given - time.time() if given else _DEFAULT_SECONDS
        with closing(Client(_access(arguments["access"]), Deadline(seconds))) as client:
            if diff_mode:
                result["diff"] = client.patiently(lambda: _diff(client, plan, rehearsal.done))
            written = rehearsal if check_mode else _write(client, plan, arguments, lock)
    except PassError as error:
        written = Written(live=False, failure=error.failure)
    return {**result, **result_of(written)}


def result_of(written: Written) -> dict[str, Any]:
    failed = {"failed": True, "msg": written.failure.message} if written.failure else {}
    changed = bool(written.saves or written.applies or written.pf.edited or written.pf.cleared)
    return {**failed, "changed": changed, "written": to_text(written)}


def _write(client: Client, plan: Plan, arguments: Mapping[str, Any], lock: Lock | None) -> Written:
    if not plan.owner:
        raise SettingsError("plan: it has no owner; pass what the filter opnsense_lb.kubernetes.plan returns")
    writer = Writer(client, plan.owner, plan, arguments["leave_out"], arguments["ha_sync"])
    if lock:
        client.deadline = Deadline(lock.seconds, lambda: lock.keep(writer.owed()))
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
