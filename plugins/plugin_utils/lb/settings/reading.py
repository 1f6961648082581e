"""Make `Settings` of the values that were given, and name each one that cannot be used."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..model import parsing
from ..model.records import Record, replace
from .forms import Setting
from .pools import NO_POOL, SHARED_ADDRESS
from .table import NOT_FOR_TEARDOWN, POLICY, PREFIX, SETTINGS, TEARDOWN, Settings, Teardown


class Given(Record):
    """A value as it was typed, and the variable or environment name that it came from."""

    value: object
    source: str


def is_blank(value: object) -> bool:
    """A blank value counts as not given."""
    return value is None or (isinstance(value, str) and not parsing.text(value))


def read_settings(given: Mapping[str, Given], teardown: bool = False) -> tuple[Settings, dict[str, str]]:
    """Also return the errors by name. A setting that is bad, or not given, has its default."""
    if "pools" in given and given["pools"].source == "VIP":
        given = {**given, "pools": Given({SHARED_ADDRESS: given["pools"].value}, "VIP")}
    errors: dict[str, str] = {}
    settings = Settings(**_fields(SETTINGS, given, errors))
    for purpose, name in (("lock", settings.lock_name), ("state", settings.state_name)):
        if settings.lease_name == name and "class" not in errors:
            errors["lease_name"] = f'{given["lease_name"].source}: "{name}" is the {purpose} Lease; choose another'
            settings = replace(settings, lease_name="")
    if teardown:
        asked = Teardown(**_fields(TEARDOWN, given, errors))
        if asked.id and asked.without_firewall:
            errors["teardown_id"] = "with both the cluster and the firewall gone there is nothing to remove; name one"
        unset = tuple(name for name in POLICY if name not in given and name not in NOT_FOR_TEARDOWN)
        return replace(settings, teardown=asked, left_to_record=unset), errors
    sources = [given[name].source for name in POLICY if name in given]
    if "pools" in given:
        is_by_variable = any(source.startswith(PREFIX) for source in sources)
        return replace(settings, origin="file" if is_by_variable else "environment"), errors
    if sources:
        errors["pools"] = f"{PREFIX}pools: {NO_POOL}. Or, to use the settings in force, unset {', '.join(sources)}"
    return replace(settings, left_to_record=tuple(POLICY)), errors


def _fields(rows: Mapping[str, Setting], given: Mapping[str, Given], errors: dict[str, str]) -> dict[str, Any]:
    fields = {}
    for name in filter(given.__contains__, rows):
        try:
            fields[rows[name].field] = rows[name].read(given[name].value)
        except ValueError as error:
            errors[name] = f"{given[name].source}: {error}"
    return fields
