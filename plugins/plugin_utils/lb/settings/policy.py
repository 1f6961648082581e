"""The policy as it is recorded in the cluster, and how two policies differ. They are compared in one spelling."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping
from typing import Any

from ..model.errors import listed, quoted
from .forms import spell_rows
from .pools import SHARED_ADDRESS, Pool, spell_pool
from .table import POLICY, Origin, Policy, SettingDifference

ORIGINS: dict[Origin, str] = {
    "environment": "the environment",
    "file": "a settings file, an inventory or a play",
    "chart": "the Helm chart",
}
_MOST_SHOWN = 10


def spelled(policy: Policy) -> dict[str, Any]:
    """As in a settings file, without the prefix. Policies that mean the same give the same."""
    return spell_rows(POLICY, policy)


def read_policy(recorded: Mapping[str, object]) -> Policy:
    """Read what `spelled` gave, or raise ValueError. A setting that is newer than the record has its default."""
    if unknown := sorted(recorded.keys() - POLICY.keys()):
        raise ValueError(f"{quoted(unknown[0])} is no setting that this version of opnsense-lb records")
    values = {}
    for name, value in {"pools": None, **recorded}.items():  # A record without pools is damaged.
        try:
            values[name] = POLICY[name].read(value)
        except ValueError as error:
            raise ValueError(f"{name}: {error}") from None
    return Policy(**values)


def differences(in_force: Policy, given: Policy) -> tuple[SettingDifference, ...]:
    others = {name: row for name, row in POLICY.items() if name != "pools"}
    old_pools, new_pools = ({pool.name: pool for pool in policy.pools} for policy in (in_force, given))
    found = []
    if list(old_pools) != list(new_pools):
        found.append(_difference("pools", list(old_pools), list(new_pools)))
    for name in old_pools | new_pools:
        old, new = (_compared_keys(pools.get(name)) for pools in (old_pools, new_pools))
        found += _differing(old, new, prefix=f"pools[{name}].")
    found += _differing(spell_rows(others, in_force), spell_rows(others, given))
    return tuple(found)


def _compared_keys(pool: Pool | None) -> dict[str, Any]:
    """A pool that is missing counts as one with every default, so only the keys that matter are shown."""
    pool = pool or Pool()
    return spell_pool(pool) | {"name": None, SHARED_ADDRESS: pool.may_exist}


def _differing(old: Mapping[str, Any], new: Mapping[str, Any], prefix: str = "") -> Iterator[SettingDifference]:
    for key in {**old, **new}:
        if old.get(key) != new.get(key):
            yield _difference(prefix + key, old.get(key), new.get(key))


def _difference(setting: str, old: Any, new: Any) -> SettingDifference:
    before, after = _entries(old), _entries(new)
    if max(len(before), len(after)) > _MOST_SHOWN and set(before) != set(after):
        # The entries that differ go first, since the end of a long list is cut off.
        common = set(before) & set(after)
        before, after = (sorted(entries, key=common.__contains__) for entries in (before, after))
    return SettingDifference(setting, listed(before, _MOST_SHOWN) or "(none)", listed(after, _MOST_SHOWN) or "(none)")


def _entries(value: Any) -> list[str]:
    if isinstance(value, dict):
        value = [{key: entry} for key, entry in value.items()]
    entries = value if isinstance(value, list) else [] if value is None else [value]
    return [entry if isinstance(entry, str) else json.dumps(entry) for entry in entries]
