"""The record: the ConfigMap that holds the policy in force, and its origin. docs/formats.md has its form."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any, get_args

from ..model.errors import RefusedSettingsError, quoted
from ..model.records import Record
from ..settings.policy import read_policy, spelled
from ..settings.table import Origin, Policy, Settings
from .api import Api, ApiError
from .connection.session import USER_AGENT
from .lock import NAMESPACE

MOST_BYTES = 1_000_000  # A ConfigMap holds 1 MiB.
_ORIGIN, _POLICY = "origin", "policy.json"


class PolicyRecord(Record):
    origin: Origin
    policy: Policy


class DamagedRecordError(RefusedSettingsError):
    pass


class ForbiddenRecordError(RefusedSettingsError):
    pass


def record_name(settings: Settings) -> str:
    return f"the ConfigMap {NAMESPACE}/{settings.record_name}"


def forbidden(settings: Settings, verb: str) -> str:
    return (
        f"This runner may not {verb} {record_name(settings)}, which holds the settings in force. "
        "Grant get, create and patch on it, as the Helm chart does."
    )


def read_record(api: Api, settings: Settings) -> PolicyRecord | None:
    try:
        stored = api.get(_path(settings))
    except ApiError as error:
        if error.status == 403:
            raise ForbiddenRecordError(forbidden(settings, "get")) from None
        raise
    try:
        return None if stored is None else _parse(stored.get("data") or {})
    except ValueError as error:
        raise DamagedRecordError(
            f"The settings in force, in {record_name(settings)}, cannot be used: {error}. Correct them there, or "
            "run a pass with the right settings and --replace-settings (opnsense_lb_replace_settings: true)."
        ) from None


def policy_text(policy: Policy) -> str:
    text = json.dumps(spelled(policy), indent=1)
    if len(text) > MOST_BYTES:
        raise RefusedSettingsError(
            f"The settings take {len(text):,} bytes, and only {MOST_BYTES:,} can be recorded in the cluster. "
            "Shorten the pools' lists, for example with ranges."
        )
    return text


def write_record(api: Api, settings: Settings) -> None:
    manifest = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": settings.record_name, "labels": {"app.kubernetes.io/managed-by": USER_AGENT}},
        "data": {_ORIGIN: settings.origin, _POLICY: policy_text(settings)},
    }
    try:
        # Server-side apply creates it too, and unlike POST lets RBAC allow just this name.
        api.request("PATCH", f"{_path(settings)}?fieldManager={USER_AGENT}&force=true", manifest)
    except ApiError as error:
        if error.status == 403:
            raise ForbiddenRecordError(f"{forbidden(settings, 'write')} The cluster says: {error.said}.") from None
        raise


def remove_record(api: Api, settings: Settings) -> bool:
    """Return whether there was one."""
    return bool(api.get(_path(settings))) and api.delete(_path(settings))


def _path(settings: Settings) -> str:
    return f"/api/v1/namespaces/{NAMESPACE}/configmaps/{settings.record_name}"


def _parse(data: Mapping[str, Any]) -> PolicyRecord:
    origin, text = data.get(_ORIGIN, ""), data.get(_POLICY, "")
    if origin not in get_args(Origin):
        raise ValueError(f"its {_ORIGIN} is {quoted(origin)}, and not one of {', '.join(get_args(Origin))}")
    if len(text) > MOST_BYTES:
        raise ValueError(f"its {_POLICY} is longer than {MOST_BYTES:,} bytes")
    try:
        values = json.loads(text)
    except (ValueError, RecursionError):
        values = None
    if not isinstance(values, dict):
        raise ValueError(f"its {_POLICY} is not a JSON object")
    return PolicyRecord(origin, read_policy(values))
