"""The doctor's view of the optional kinds: each one's privilege, and whether the firewall would put it in force."""

from __future__ import annotations

from collections.abc import Iterator

from .._core.config.settings import PREFIX, Settings
from .._core.diagnosis.findings import Finding
from .._core.resources.host_override import HostOverride
from .._core.resources.kinds import switched_on
from . import unbound
from .client import Client
from .endpoints import TABLES, as_shown
from .reader import Listing


def review_optional_kinds(client: Client, settings: Settings, listing: Listing) -> Iterator[Finding]:
    for name, why in listing.unreadable.items():
        yield Finding("error", PREFIX + TABLES[name].kind.setting, why)
    for table in (TABLES[name] for name in switched_on(settings) if name in listing.rows):
        topic = PREFIX + table.kind.setting
        if table.kind is HostOverride and not unbound.is_resolver(client.call(unbound.SETTINGS)):
            yield Finding("error", topic, unbound.NOT_THE_RESOLVER)
        elif why := table.why_down(client.call):
            yield Finding("error", topic, why)
        else:
            yield Finding("ok", topic, f"The key has its privilege, {as_shown(table.privilege)}.")
