"""The firewall's state: what is saved, what is live, and what each apply moves from the one to the other."""

from __future__ import annotations

import threading
from collections.abc import Callable

from opnsense_lab.simulator.access import User
from opnsense_lab.simulator.configuration import Configuration, RefusedError, Table, copy_table
from opnsense_lab.simulator.network import Network
from opnsense_lab.simulator.releases import Release


class Firewall:
    """Whoever reads or changes it holds `lock`."""

    def __init__(self, release: Release) -> None:
        self.release = release
        self.lock = threading.RLock()
        self.users: dict[str, User] = {}
        self.reset()

    def reset(self) -> None:
        self.saved = Configuration()
        self.applied = Configuration()
        self.network = Network()
        self.on_apply: Callable[[], object] | None = None
        self.reset_counters()

    def reset_counters(self) -> None:
        self.saves = self.applies = self.syncs = 0

    def begin_save(self, user: User) -> None:
        """Count a revision. Only here is a read-only user stopped: validating and applying are open to them."""
        if user.read_only:
            raise RefusedError("General access", "This user may not change the configuration (user-config-readonly)")
        self.saves += 1

    def apply_vips(self) -> None:
        self.applies += 1
        self.network.reconfigure(self.saved.vips)
        self.applied.vips = copy_table(self.saved.vips)

    def apply_aliases(self) -> None:
        """Load the aliases, and the rules with them: it reloads the whole filter."""
        self._reload_filter(self.saved.aliases)

    def apply_rules(self) -> None:
        if self.release.rule_apply_loads_aliases:
            self._reload_filter(self.saved.aliases)
            return
        # Port aliases are written into the rule set. The others are tables, which keep what they held.
        ports = {uuid: alias for uuid, alias in self.saved.aliases.items() if alias["type"] == "port"}
        tables = {uuid: alias for uuid, alias in self.applied.aliases.items() if alias["type"] != "port"}
        self._reload_filter(ports | tables)

    def restore(self, backup: Configuration) -> None:
        self.saved, self.applied = backup.copy(), backup.copy()
        self.network.reboot(backup.vips)

    def announce_apply(self) -> None:
        """Call this without the lock, so that the listener may take its time."""
        if listener := self.on_apply:
            listener()

    def _reload_filter(self, aliases: Table) -> None:
        self.applies += 1
        self.applied.rules = copy_table(self.saved.rules)
        self.applied.aliases = copy_table(aliases)
