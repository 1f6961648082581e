"""The firewall's state: what is saved, what is live, and what each apply moves from the one to the other."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import replace
from uuid import uuid4

from opnsense_lab.simulator.access import FOUR_PRIVILEGES, User, known
from opnsense_lab.simulator.address_users import AddressUsers
from opnsense_lab.simulator.configuration import Configuration, RefusedError, Row, Table, copy_table
from opnsense_lab.simulator.faults import Faults
from opnsense_lab.simulator.network import Network
from opnsense_lab.simulator.releases import Release
from opnsense_lab.simulator.resolver import Resolver, Unbound
from opnsense_lab.simulator.states import StateTable
from opnsense_lab.simulator.tables import Tables, as_pf_spells
from opnsense_lab.simulator.tracing import FilterRule, Packet, Trace

_LOAD_ERROR = "There were error(s) loading the rules: /tmp/rules.debug:57: syntax error"


class _Delay:
    """One of the times in `faults`, as an attribute of the firewall."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    def __get__(self, firewall: Firewall, owner: type) -> float:
        return float(getattr(firewall.faults, self._name))

    def __set__(self, firewall: Firewall, seconds: float) -> None:
        setattr(firewall.faults, self._name, seconds)


class Firewall:
    """Whoever reads or changes it holds `lock`. The applies take it themselves, and let go of it while they wait.

    `steps` records what the applies did, in order: "vips", "filter", "definitions", and for each refresh "tables",
    "tables unchanged" or "tables skipped". A load that pf refuses is "filter failed". A sync
    adds "sync" or "sync failed", and a restart of Unbound "unbound".
    """

    reload_seconds, refresh_seconds, save_seconds, request_seconds = _Delay(), _Delay(), _Delay(), _Delay()

    def __init__(self, release: Release) -> None:
        self.release = release
        self.lock = threading.RLock()
        self._reloading = threading.RLock()
        self._saving = threading.RLock()
        self.users: dict[str, User] = {}
        self.reset()

    def reset(self) -> None:
        self.saved = Configuration()
        self.applied = Configuration()
        self.network = Network()
        self.tables = Tables(self.network.dynamic_hosts)
        self.filter_rules = [FilterRule("lan", source="lan")]
        self.peer: Firewall | None = None
        self.ticked: frozenset[str] = frozenset()  # what a sync copies to the peer
        root = {"name": "root", "uid": "0", "priv": "", "disabled": "0", "scope": "system"}
        admins = {"name": "admins", "gid": "1999", "priv": "page-all", "member": "0", "scope": "system"}
        self.accounts: dict[str, Table] = {"user": {str(uuid4()): root}, "group": {str(uuid4()): admins}}
        self.users = {key: user for key, user in self.users.items() if not user.account}
        self.history: deque[str] = deque(maxlen=100)  # the URL that made each revision, the latest first
        self.states = StateTable()
        self.load_error: tuple[str, float] | None = None  # the message of the last failed load, and its time
        self.faults = Faults()
        self.address_users = AddressUsers()
        self.name = "OPNsense.internal"
        self.outbound_mode = "automatic"
        self.legacy_outbound: list[Row] = []  # the rules of the page Outbound. They are listed, and never loaded.
        self.categories: dict[str, str] = {}  # names by uuid
        self.web_ports: tuple[str, ...] = ("443", "80")  # the web interface's, and that of its redirect from HTTP
        self.unbound, self.dnsmasq = Unbound(), Resolver(enabled=True, port=53053)
        self.start_unbound()
        self.clock: Callable[[], float] = time.time
        self.sleep: Callable[[float], object] = time.sleep
        self.on_apply: Callable[[], object] | None = None
        self.reset_counters()

    def reset_counters(self) -> None:
        self.saves = self.applies = self.reloads = self.syncs = self.unbound_restarts = 0
        self.steps: list[str] = []

    @property
    def live_addresses(self) -> set[tuple[str, str]]:
        """Each (interface, address) that the firewall answers on, the interfaces' own included."""
        with self.lock:
            return set(self.network.live())

    def trace(self, interface: str, source: str, destination: str, port: int, protocol: str = "tcp") -> Trace:
        """Follow a packet that arrives on an interface, or through a VPN's group."""
        with self.lock:
            packet = Packet(self, interface, as_pf_spells(source), as_pf_spells(destination), port, protocol.lower())
            return packet.trace()

    def answers_for(self, address: str) -> bool:
        """By ARP or NDP: for its own addresses, by proxy ARP, and for a CARP group's while it is the master."""
        with self.lock:
            return self.network.answers_for(as_pf_spells(address))

    def grant(self, key: str, privileges: Iterable[str]) -> User:
        """Let the user of that key have the four privileges of a pass and these, and no others."""
        self.users[key] = replace(self.users[key], privileges=known(FOUR_PRIVILEGES.union(privileges)))
        return self.users[key]

    def begin_save(self, user: User) -> None:
        """Count a revision. A read-only user is stopped here: validating and applying are open to them."""
        self.refuse_read_only(user)
        self.saves += 1

    def finish_saves(self, count: int) -> None:
        """Call this without the lock. Saves wait for each other."""
        if count and self.faults.save_seconds:
            with self._saving:
                self.wait(count * self.faults.save_seconds)

    def refuse_read_only(self, user: User) -> None:
        if user.read_only and (user.through_group or not self.release.read_only_needs_group):
            raise RefusedError("General access", "This user may not change the configuration (user-config-readonly)")

    def apply_vips(self) -> None:
        self.wait(self.faults.vip_apply_seconds)
        with self.lock:
            self.applies += 1
            self.steps.append("vips")
            self.network.reconfigure(self.saved.vips)
            self.applied.vips = copy_table(self.saved.vips)

    def apply_aliases(self) -> None:
        """Reload the whole filter, and only then fill the tables."""
        defines_first = self.release.defines_tables_before_reload
        if defines_first:
            self._define_tables()
        self._reload_filter()
        self.announce_apply()
        self.wait(self.faults.refresh_seconds)
        if not defines_first:
            self._define_tables()
        if errors := self._refresh_tables():
            raise RefusedError("Alias", "\n".join(errors))

    def apply_rules(self) -> None:
        if self._reload_filter() and self.release.rule_apply_loads_aliases:
            self._define_tables()
            # OPNsense runs this refresh in the background, so its errors reach nobody.
            self._refresh_tables()

    def apply_everything(self) -> None:
        """Load the rules and the tables as the backup does after a sync, where no error reaches the primary."""
        self._define_tables()
        self._reload_filter()
        self._refresh_tables()

    def restart_unbound(self) -> None:
        """Nothing looks whether it came back."""
        with self.lock:
            self.applies += 1
            self.unbound_restarts += 1
            self.steps.append("unbound")
            self.applied.host_overrides = copy_table(self.saved.host_overrides)
            self.applied.host_aliases = copy_table(self.saved.host_aliases)
            self.start_unbound()
            if self.faults.failed_unbound_starts:
                self.faults.failed_unbound_starts -= 1
                self.unbound.is_running = False

    def start_unbound(self) -> None:
        own = [address for each in self.network.interfaces.values() for address in (each.addr4, each.addr6) if address]
        self.unbound.start(self.applied, self.name, [address.partition("/")[0] for address in own])

    def source_nat_to_load(self) -> Table:
        is_hidden = self.release.outbound_mode_counts and self.outbound_mode not in ("hybrid", "advanced")
        return {} if is_hidden else copy_table(self.saved.source_nat)

    def run_cron(self) -> None:
        """Refresh the tables as OPNsense does each minute: from the last definitions, and without a filter reload."""
        self._refresh_tables(quick=True)
        self.announce_apply()

    def run_full_refresh(self) -> None:
        """Refresh the tables as a new WAN address or a plain filter reload does."""
        self._refresh_tables()
        self.announce_apply()

    def reboot(self) -> None:
        with self.lock:
            self.restore(self.saved)
        self.announce_apply()

    def fail_over(self, backup: Configuration | None = None) -> None:
        """The HA backup takes over with its own configuration, by default a synced one. Only the states are shared."""
        with self.lock:
            self._start(backup or self.saved)
        self.announce_apply()

    def restore(self, backup: Configuration) -> None:
        self.states.clear()
        self._start(backup)

    def _start(self, backup: Configuration) -> None:
        self.load_error = None
        self.tables.live.clear()
        self.states.forget_rules()
        self.saved, self.applied = backup.copy(), backup.copy()
        self.network.reboot(backup.vips)
        self.applied.source_nat = self.source_nat_to_load()
        self.start_unbound()
        self.applied.aliases.clear()
        self.tables.declare(self.saved.aliases, self.applied.aliases)
        self.tables.define(self.saved.aliases)
        self.tables.refresh(self.applied.aliases, self.faults.unloadable_aliases, self.clock())

    def announce_apply(self) -> None:
        """Call this without the lock, so that the listener may take its time."""
        if listener := self.on_apply:
            listener()

    def _reload_filter(self) -> bool:
        """Reloads wait for each other. Each loads what was saved when it was asked for, not what is saved meanwhile."""
        with self.lock:
            rules, aliases = copy_table(self.saved.rules), copy_table(self.saved.aliases)
            source_nat = self.source_nat_to_load()
        with self._reloading:
            self.wait(self.faults.reload_seconds)
            with self.lock:
                self.applies += 1
                self.reloads += 1
                self.states.forget_rules()
                if self.faults.failed_loads or any(map(self._is_unloadable, rules.values())):
                    self.faults.failed_loads = max(self.faults.failed_loads - 1, 0)
                    self.load_error = _LOAD_ERROR, self.clock()
                    self.steps.append("filter failed")
                    return False
                self.steps.append("filter")
                self.applied.rules = rules
                self.applied.source_nat = source_nat
                self.tables.declare(aliases, self.applied.aliases)
                return True

    def _is_unloadable(self, rule: Row) -> bool:
        """pf's grammar has no target, pool or `pass` for a No RDR, and some releases write them."""
        if rule["nordr"] != "1" or rule["disabled"] == "1":
            return _has_port_past_the_last(rule)
        return bool(rule["target"] or rule["poolopts"] or (rule["pass"] and not self.release.registers_pass_rules))

    def _define_tables(self) -> None:
        with self.lock:
            self.steps.append("definitions")
            self.tables.define(self.saved.aliases)

    def _refresh_tables(self, *, quick: bool = False) -> list[str]:
        with self.lock:
            if self.faults.skipped_refreshes:
                self.faults.skipped_refreshes -= 1
                self.steps.append("tables skipped")
                return []
            before = self.tables.contents()
            errors = self.tables.refresh(
                self.applied.aliases, self.faults.unloadable_aliases, self.clock(), quick=quick
            )
            self.steps.append("tables unchanged" if self.tables.contents() == before else "tables")
            return errors

    def wait(self, seconds: float) -> None:
        if seconds:
            self.sleep(seconds)


def _has_port_past_the_last(rule: Row) -> bool:
    """A range of ports is forwarded to as many from `local-port` on, and OPNsense does not check where they end."""
    first, _, last = rule["destination.port"].partition("-")
    is_range = rule["disabled"] != "1" and all(port.isdecimal() for port in (first, last, rule["local-port"]))
    return is_range and int(rule["local-port"]) + int(last) - int(first) > 65535
