"""What a test can make go wrong, or slowly, on the firewall."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Literal


@dataclass
class Faults:
    # How many of the next table refreshes find that OPNsense's own refresh holds the lock, and so do nothing.
    skipped_refreshes: int = 0
    # The names of aliases that pf has no room for.
    unloadable_aliases: set[str] = field(default_factory=set)
    # How many of the next filter reloads pf refuses, so that the previous rules stay. `math.inf`: all of them.
    failed_loads: float = 0
    state_query_seconds: float = 0
    state_delete_seconds: float = 0
    # How many of Unbound's next starts fail, whatever its records are.
    failed_unbound_starts: int = 0
    reload_seconds: float = 0
    refresh_seconds: float = 0  # from an alias apply's load of the rules to its filling of the tables
    save_seconds: float = 0
    request_seconds: float = 0
    vip_apply_seconds: float = 0
    # While it is "up", a sync succeeds even if the firewall was given no backup.
    ha_peer: Literal["up", "down", "none"] = "up"
