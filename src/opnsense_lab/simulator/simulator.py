"""The simulated firewall, as tests and the command line hold it."""

from __future__ import annotations

import secrets
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Self

from opnsense_lab.certificates import self_signed
from opnsense_lab.errors import LabError
from opnsense_lab.server import Server
from opnsense_lab.simulator import api
from opnsense_lab.simulator.access import ALL_PRIVILEGES, FOUR_PRIVILEGES, User, known
from opnsense_lab.simulator.admin import Admin
from opnsense_lab.simulator.configuration import Configuration
from opnsense_lab.simulator.faults import Faults
from opnsense_lab.simulator.firewall import Firewall
from opnsense_lab.simulator.network import Interface
from opnsense_lab.simulator.releases import DEFAULT_RELEASE, RELEASES
from opnsense_lab.simulator.resolver import Unbound
from opnsense_lab.simulator.states import StateTable
from opnsense_lab.simulator.tables import Tables
from opnsense_lab.simulator.tracing import FilterRule, Trace


class Simulator(Server):
    """An OPNsense API on loopback. `key` and `secret`, random unless given, are those of a user with all privileges."""

    def __init__(
        self,
        release: str = DEFAULT_RELEASE,
        key: str | None = None,
        secret: str | None = None,
        port: int = 0,
        tls: bool = True,
    ) -> None:
        if release not in RELEASES:
            raise LabError(f"the simulator does not know release {release}. Choose one of {', '.join(RELEASES)}")
        self.release = release
        self.key, self.secret = key or _credential(), secret or _credential()
        self._firewall = Firewall(RELEASES[release])
        self._firewall.users[self.key] = User(self.key, self.secret, frozenset({ALL_PRIVILEGES}))
        self.admin = Admin(self._firewall)

        # The certificate outlasts stop(), so that clients still trust the firewall after an outage.
        directory = tempfile.mkdtemp(prefix="opnsense-lb-firewall-")
        weakref.finalize(self, shutil.rmtree, directory, ignore_errors=True)
        certificate = self_signed(Path(directory), "firewall")
        self.ca_file, self.fingerprint = certificate.file, certificate.fingerprint
        super().__init__(partial(api.answer, self._firewall), port, certificate.server_context() if tls else None)

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def reset(self) -> None:
        """Return to the factory's state, without hooks. Users and the certificate stay."""
        with self._firewall.lock:
            self._firewall.reset()
        self.requests.clear()
        self.intercept = self.trickle = None

    def install(self, release: str) -> None:
        """Run another release from now on, with the same configuration."""
        with self._firewall.lock:
            self.release, self._firewall.release = release, RELEASES[release]

    def reset_counters(self) -> None:
        with self._firewall.lock:
            self._firewall.reset_counters()
        self.requests.clear()

    def add_user(self, privileges: Iterable[str] = FOUR_PRIVILEGES, read_only: bool = False) -> User:
        """With `read_only`, it is in a group that has "System: Deny config write"."""
        user = User(_credential(), _credential(), known(privileges), read_only)
        self._firewall.users[user.key] = user
        return user

    def grant(self, key: str, privileges: Iterable[str]) -> User:
        """Let the user of that key have the four privileges of a pass and these, and no others."""
        return self._firewall.grant(key, privileges)

    def backup(self) -> Configuration:
        with self._firewall.lock:
            return self._firewall.saved.copy()

    def restore(self, backup: Configuration) -> None:
        """Restore a backup and reboot: it is saved and live, and nothing else is."""
        with self._firewall.lock:
            self._firewall.restore(backup)
        self._firewall.announce_apply()

    def run_cron(self) -> None:
        self._firewall.run_cron()

    def run_full_refresh(self) -> None:
        self._firewall.run_full_refresh()

    def reboot(self) -> None:
        self._firewall.reboot()

    def fail_over(self, backup: Configuration | None = None) -> None:
        self._firewall.fail_over(backup)

    def set_address(self, interface: str, address: str) -> None:
        """Give an interface a new address (with its prefix length) in that family, as DHCP does."""
        with self._firewall.lock:
            self._firewall.network.set_address(interface, address)
        self.run_full_refresh()

    def trace(self, interface: str, source: str, destination: str, port: int, protocol: str = "tcp") -> Trace:
        return self._firewall.trace(interface, source, destination, port, protocol)

    @property
    def core(self) -> Firewall:
        """The firewall without its server."""
        return self._firewall

    @property
    def filter_rules(self) -> list[FilterRule]:
        return self._firewall.filter_rules

    @property
    def saved(self) -> Configuration:
        """The configuration itself, not a copy. Assigning to it restores a backup."""
        return self._firewall.saved

    @saved.setter
    def saved(self, backup: Configuration) -> None:
        self.restore(backup)

    @property
    def applied(self) -> Configuration:
        return self._firewall.applied

    @property
    def lock(self) -> AbstractContextManager[object]:
        """While it is held, no request changes anything."""
        return self._firewall.lock

    @property
    def tables(self) -> Tables:
        """`tables.live[NAME]` is the set of members that pf holds now."""
        return self._firewall.tables

    @property
    def states(self) -> StateTable:
        return self._firewall.states

    @states.setter
    def states(self, states: StateTable) -> None:
        self._firewall.states = states

    @property
    def interfaces(self) -> dict[str, Interface]:
        """The assigned interfaces by identifier, open to editing."""
        return self._firewall.network.interfaces

    @property
    def live_addresses(self) -> set[tuple[str, str]]:
        """Each (interface, address) that the firewall answers on, the interfaces' own included."""
        return self._firewall.live_addresses

    @property
    def web_ports(self) -> tuple[str, ...]:
        return self._firewall.web_ports

    @property
    def faults(self) -> Faults:
        return self._firewall.faults

    @property
    def steps(self) -> list[str]:
        return self._firewall.steps

    @property
    def clock(self) -> Callable[[], float]:
        return self._firewall.clock

    @clock.setter
    def clock(self, clock: Callable[[], float]) -> None:
        self._firewall.clock = clock

    @property
    def sleep(self) -> Callable[[float], object]:
        """Called with the seconds that a slow apply takes."""
        return self._firewall.sleep

    @sleep.setter
    def sleep(self, sleep: Callable[[float], object]) -> None:
        self._firewall.sleep = sleep

    @property
    def saves(self) -> int:
        return self._firewall.saves

    @property
    def applies(self) -> int:
        return self._firewall.applies

    @property
    def reloads(self) -> int:
        return self._firewall.reloads

    @property
    def unbound(self) -> Unbound:
        """`unbound.resolve(name)` gives the addresses that it answers with now."""
        return self._firewall.unbound

    @property
    def unbound_restarts(self) -> int:
        return self._firewall.unbound_restarts

    @property
    def syncs(self) -> int:
        return self._firewall.syncs

    @property
    def on_apply(self) -> Callable[[], object] | None:
        """Called before an apply or a table's edit is answered, and after a restore or an administrator's change."""
        return self._firewall.on_apply

    @on_apply.setter
    def on_apply(self, listener: Callable[[], object] | None) -> None:
        self._firewall.on_apply = listener


def _credential() -> str:
    return secrets.token_hex(40)
