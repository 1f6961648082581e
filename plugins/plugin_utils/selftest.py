"""The selftest's round: make, read back and remove, all by the code that a pass uses."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from urllib.parse import urlsplit

from ..module_utils._core.config.settings import Settings
from ..module_utils._core.failures import ClusterError, PassError, SettingsError, error_of
from ..module_utils._core.model.addresses import Address
from ..module_utils._core.model.cluster import Cluster
from ..module_utils._core.pf.plan import with_pf
from ..module_utils._core.planning.plan import Plan, Snapshot, make_plan
from ..module_utils._core.resources.firewall import Firewall
from ..module_utils._core.selftest import verdicts
from ..module_utils._core.selftest.report import SelftestReport, SelftestStep, redacted, settings_in_force
from ..module_utils._core.selftest.trial import Trial, trial_of, with_other_backends
from ..module_utils._kube.api import Api
from ..module_utils._kube.lease import new_identity
from ..module_utils._kube.lock import Lock
from ..module_utils._opnsense.address_users import read_survey
from ..module_utils._opnsense.client import Client
from ..module_utils._opnsense.deadline import Deadline
from ..module_utils._opnsense.endpoints import OVERVIEW, RULES
from ..module_utils._opnsense.in_force import read_unloaded
from ..module_utils._opnsense.pf_writer import PfWriter
from ..module_utils._opnsense.reader import read_interfaces
from ..module_utils._opnsense.resources.virtual_ip import live_addresses
from ..module_utils._opnsense.writer import Writer
from .credentials import find_access
from .snapshots import take_snapshot
from .variables import Variables


class Selftest:
    def __init__(self, api: Api, settings: Settings, variables: Variables, address: Address) -> None:
        self._settings, self._variables, self._address = settings, variables, address
        self._access = access = find_access(settings, variables, api)
        self._lock = Lock(api, settings, new_identity())
        self._steps: list[SelftestStep] = []
        hosts = (urlsplit(each).hostname or "" for each in (access.url, api.host))
        self._private = [access.api_key, access.api_secret, *hosts, *(each.name for each in settings.dns_domains or ())]

    def redacted(self, text: str) -> str:
        return redacted(text, self._private)

    def rehearse(self) -> SelftestReport:
        """Say what `run` would make, or raise why it would not."""
        return self._prepare()[1]

    def run(self, say: Callable[[str], None]) -> SelftestReport:
        self._lock.take(say)
        is_all_applied = False
        try:
            trial, report, was_all_applied = self._prepare()
            self._lock.renew(about_to_save=True)  # So the next pass applies whatever a killed selftest has saved.
            try:
                self._make(trial)
            finally:
                is_removed = self._step("remove", lambda: self._write(trial.torn_down()))
                is_gone = self._step("see that nothing is left", lambda: self._check_gone(trial))
                is_all_applied = was_all_applied and is_removed and is_gone
        finally:
            self._lock.release(all_applied=is_all_applied)
        return replace(report, steps=tuple(self._steps))

    def _prepare(self) -> tuple[Trial, SelftestReport, bool]:
        cluster, firewall = _complete(take_snapshot(self._settings, self._variables))
        if firewall.too_old:
            raise SettingsError(firewall.too_old)
        if cluster.memory.pause:
            raise ClusterError(f"The selftest does not run during a pause. {cluster.memory.pause}")
        with closing(Client(self._access, Deadline(self._settings.lock_seconds / 2))) as client:
            client.search(RULES)  # which shows the release, as far as our user may know it
            firewall = replace(firewall, interfaces=firewall.interfaces or read_interfaces(client))
            survey = read_survey(client, firewall, [self._address.version])
        trial = trial_of(self._settings, cluster, firewall, survey, self._address)
        plan, own = self._read(trial)
        verdicts.refuse_unless_served(plan)
        report = SelftestReport(
            release="26.1.11 or later" if client.is_recent else "before 26.1.11",
            family=self._address.version,
            interface=trial.interface,
            settings=settings_in_force(self._settings),
            makes=verdicts.what_it_makes(plan, own),
            restarts_unbound=bool(self._settings.dns_domains),
        )
        return trial, report, cluster.unapplied == "no"

    def _make(self, trial: Trial) -> None:
        if self._read(trial.torn_down())[1].ours:
            self._step("remove what an earlier one left", lambda: self._write(trial.torn_down()))
        if not self._step("save and apply", lambda: self._write(trial)):
            return
        if self._step("read back", lambda: self._read_back(trial)) and trial.settings.live_tables:
            self._step("edit pf's live table", lambda: self._edit_table(trial))

    def _step(self, name: str, work: Callable[[], str]) -> bool:
        started = time.monotonic()
        try:
            is_ok, detail = True, work()
        except PassError as error:
            is_ok, detail = False, str(error)
        self._steps.append(SelftestStep(name, is_ok, self.redacted(detail), round(time.monotonic() - started, 1)))
        return is_ok

    def _write(self, trial: Trial, plan: Plan | None = None) -> str:
        plan, owner = plan or self._read(trial)[0], trial.settings.owner(trial.cluster.id)
        with self._client() as client:
            writer = Writer(client, owner, plan, unclaimed=(), ha_sync=False)
            return verdicts.check_written(plan, PfWriter(client, owner, plan).write_around(writer.write))

    def _read_back(self, trial: Trial) -> str:
        plan, firewall = self._read(trial)
        with self._client() as client:
            return verdicts.check_read_back(plan, firewall, read_unloaded(client, firewall))

    def _edit_table(self, trial: Trial) -> str:
        edit = with_other_backends(self._read(trial)[0], self._address.version)
        written = self._write(trial, edit)
        verdicts.check_edited(edit, self._read(trial)[1])
        return written

    def _check_gone(self, trial: Trial) -> str:
        with self._client() as client:
            is_up = self._address in live_addresses(client.rows(OVERVIEW))
        return verdicts.check_gone(self._read(trial.torn_down())[1], is_up)

    def _read(self, trial: Trial) -> tuple[Plan, Firewall]:
        snapshot = take_snapshot(trial.settings, self._variables, made_up=trial.cluster)
        _, firewall = _complete(snapshot)
        plan = with_pf(make_plan(trial.settings, snapshot), trial.settings, snapshot)
        if plan.failure:
            raise error_of(plan.failure)
        return plan, firewall

    def _client(self) -> closing[Client]:
        return closing(Client(self._access, Deadline(self._lock.seconds, self._lock.keep)))


def _complete(snapshot: Snapshot) -> tuple[Cluster, Firewall]:
    if snapshot.cluster and snapshot.firewall:
        return snapshot.cluster, snapshot.firewall
    raise error_of(snapshot.failure) if snapshot.failure else ClusterError("The snapshot is incomplete.")
