"""Carry out a plan's changes, in the order that keeps the firewall consistent if it stops anywhere."""

from __future__ import annotations

from collections.abc import Collection

from .._core.failures import PassError
from .._core.model.ownership import Owner
from .._core.planning.diff import Change
from .._core.planning.status import Refusal, Written
from .._core.resources.firewall import Alias, PortForward, VirtualIP
from .client import Client
from .endpoints import TABLES
from .store import Store


def without(changes: Collection[Change], services: Collection[str]) -> list[Change]:
    """Leave out what only these Services want. Their rules may still go, since that never opens anything."""

    def stays(change: Change) -> bool:
        users = set(change.services)
        if change.action == "delete":
            return isinstance(change.target, PortForward) or users.isdisjoint(services)
        return not users or bool(users.difference(services))

    return list(filter(stays, changes))


def rehearse(changes: Collection[Change], unapplied: bool) -> Written:
    """What `Writer.write` returns if the firewall takes everything."""
    kinds = {change.target.kind for change in changes}
    return Written(tuple(changes), applies=tuple(table.kind for table in TABLES if unapplied or table.kind in kinds))


class Writer:
    def __init__(
        self,
        client: Client,
        owner: Owner,
        changes: Collection[Change],
        unapplied: bool,
        leave_out: Collection[str] = (),
    ) -> None:
        self._client, self._changes, self._recovering = client, without(changes, leave_out), unapplied
        self._refused: dict[Change, str] = {}
        self._skipped = set(changes).difference(self._changes)
        self._closed: list[Change] = []
        self._applied: set[str] = set()
        self._stores = [Store(client, table, owner, self._refused) for table in TABLES]
        self._vips, self._aliases, self._rules = self._stores
        for store in self._stores:
            store.is_unapplied = unapplied

    def write(self, ha_sync: bool) -> Written:
        live, failure = False, None
        try:
            # Every step starts from a fresh read, so the whole can be repeated after a lost answer.
            self._client.patiently(self._write)
            live = True
            if ha_sync and self._applied:
                self._client.patiently(self._client.sync_backup)
        except PassError as error:
            failure = error.failure
        done = [c for c in (*self._changes, *self._closed) if c not in self._refused and c not in self._skipped]
        return Written(
            done=tuple(done) if live else (),
            refused=tuple(Refusal(change, why) for change, why in self._refused.items()),
            saves=sum(store.saves for store in self._stores),
            applies=tuple(table.kind for table in TABLES if table.kind in self._applied),
            live=live,
            failure=failure,
        )

    def _write(self) -> None:
        self._rules.delete(self._of("rule", "delete", "replace"))
        if moving := self._of("vip", "replace"):
            self._vips.delete(moving)
            self._apply(self._vips)
        self._vips.save(self._of("vip", "create", "update", "replace"))
        self._aliases.save(self._of("alias", "create", "update"))
        self._rules.save(self._supported(self._of("rule", "create", "update", "replace")), self._refuse_collisions)
        self._close_unrestricted()
        self._aliases.delete(self._of("alias", "delete"))
        self._vips.delete(self._of("vip", "delete"))
        if self._recovering:
            # An address that was deleted and made again with no apply between comes up only at the second.
            self._client.apply(self._vips.table)
        for store in self._stores:
            self._apply(store)

    def _of(self, kind: str, *actions: str) -> list[Change]:
        return [change for change in self._changes if change.target.kind == kind and change.action in actions]

    def _apply(self, store: Store) -> None:
        if store.is_unapplied:
            self._client.apply(store.table)
            store.is_unapplied = False
            self._applied.add(store.table.kind)

    def _supported(self, changes: list[Change]) -> list[Change]:
        """Skip the rules whose virtual IP or alias was refused."""
        refused = [change.target for change in self._refused if change.action in ("create", "update")]
        lacking = {
            each.address if isinstance(each, VirtualIP) else each.name
            for each in refused
            if not isinstance(each, PortForward)
        }
        for change in changes:
            if isinstance(rule := change.target, PortForward) and lacking & {
                rule.frontend,
                rule.sources,
                rule.backends,
            }:
                self._skipped.add(change)
        return [change for change in changes if change not in self._skipped]

    def _refuse_collisions(self, changes: list[Change]) -> None:
        """An address and port pass to another Service only once the former holder's rule is gone."""
        while True:
            pending = [change for change in changes if change not in self._refused]
            moving = {change.target.uuid for change in pending}
            staying = {
                (rule.frontend, rule.port): rule.service for rule in self._stored_rules() if rule.uuid not in moving
            }
            for change in pending:
                rule = change.target
                if (
                    isinstance(rule, PortForward)
                    and staying.get((rule.frontend, rule.port), rule.service) != rule.service
                ):
                    self._refused[change] = f"the rule of {staying[rule.frontend, rule.port]} is still there."
            if not any(change in self._refused for change in pending):
                return

    def _close_unrestricted(self) -> None:
        """Fail closed: a rule whose source restriction could not be written must not stay as it was."""
        failed = [change.target for change in (*self._refused, *self._skipped) if change.action != "delete"]
        aliases = {each.name for each in failed if isinstance(each, Alias) and each.holds == "networks"}
        sources = {each.uuid: each.sources for each in failed if isinstance(each, PortForward) and each.sources}
        if not aliases and not sources:
            return

        def is_exposed(rule: PortForward) -> bool:
            is_stale = rule.uuid in sources and (rule.altered or rule.sources != sources[rule.uuid])
            return is_stale or rule.sources in aliases

        self._rules.refresh()
        exposed = filter(is_exposed, self._stored_rules())
        closing = [Change("delete", rule, "its source ranges cannot be written", (rule.service,)) for rule in exposed]
        self._closed += closing
        self._rules.delete(closing)

    def _stored_rules(self) -> list[PortForward]:
        return [rule for rule in self._rules.ours.values() if isinstance(rule, PortForward)]
