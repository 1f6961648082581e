"""The loop itself: while this replica leads, run a pass whenever one is due."""

from __future__ import annotations

import logging
import math
import os
import time
from contextlib import closing, suppress
from dataclasses import replace
from functools import partial

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api, ApiError
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.leaders import LONGEST_RETRY_SECONDS
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.lock import (
    LOCKS_A_PASS,
    LoopPass,
    new_identity,
)
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.steps.in_force import InForce
from opnsense_lb.collection import Failure, Settings, SettingsError, from_plain
from opnsense_lb.loop.backoff import Backoff
from opnsense_lb.loop.drift import Drift, own_access
from opnsense_lb.loop.election import ANSWER_SECONDS, RETRY_SECONDS, Election
from opnsense_lb.loop.health import Health
from opnsense_lb.loop.journal import Journal
from opnsense_lb.loop.logs import ProblemLog, explain, log
from opnsense_lb.loop.metrics import Metrics
from opnsense_lb.loop.nodes.checks import HealthChecks
from opnsense_lb.loop.priming import Passes
from opnsense_lb.loop.repairs import Repairs
from opnsense_lb.loop.schedule import FIRST_RETRY_SECONDS, Schedule, Urgency
from opnsense_lb.loop.watchers import Watchers
from opnsense_lb.playbooks import Outcome, Target, run_playbook
from opnsense_lb.shutdown import Shutdown

_TURN_SECONDS = 0.1
_VERSIONS = ("claimed_versions", "reported_versions")
# The watches, the election and the health checks are set up from these. Every other setting is read by the next pass.
_WIRING = (
    *("kubeconfig", "context", "cluster", "lease_namespace", "leader_name"),
    *("load_balancer_class", "namespaces", "node_selector", "secret_namespace", "secret_name"),
    *("health_checks", "health_check_port"),
    *("default_class", "pools"),  # They say which Services matter.
)


def longest_pass(settings: Settings) -> float:
    """Time to wait for another's longest pass and to run one, and the rest for Ansible and the cluster."""
    return 2 * LOCKS_A_PASS * settings.lock_seconds + 120


class Loop:
    def __init__(
        self,
        target: Target,
        settings: Settings,
        interval: int | None,
        shutdown: Shutdown,
        health: Health,
        metrics: Metrics,
    ) -> None:
        self._target, self._settings, self._interval = target, settings, interval
        self._passes = Passes(target)
        self._shutdown, self._health, self._metrics = shutdown, health, metrics
        self._schedule, self._journal, self._problem_log = Schedule(), Journal(), ProblemLog()
        self._identity, self._leads, self._repairs = new_identity(), False, Repairs()
        self._checks = HealthChecks(self._schedule.trigger, metrics, self._problem_log)
        self._drift = Drift(self._schedule.trigger, self._problem_log)
        self._refusal, self._has_been_in_force = "", False
        self._has_live_tables = False
        self._previews = Backoff(FIRST_RETRY_SECONDS, LONGEST_RETRY_SECONDS)

    def run(self) -> None:
        """Return once a shutdown is requested and the pass under way has ended."""
        while not self._shutdown.is_requested():
            self._health.turn()
            try:
                if self._refusal:
                    self._wait_and_preview()
                else:
                    self._serve()
            except SettingsError as error:
                self._problem_log.report("kubeconfig", str(error), logging.ERROR)
                time.sleep(RETRY_SECONDS)

    def _serve(self) -> None:
        """Return when it is time to connect afresh: the wiring has changed, or the kubeconfig may have.

        Also return, and so give up the lead, if the settings are refused.
        """
        settings = self._settings
        self._passes = Passes(self._target.keeping([settings.cluster]))
        with (
            Api(settings) as api,
            Api(settings, ANSWER_SECONDS) as impatient_api,
            Watchers(api, settings, self._schedule.trigger, self._problem_log, self._repairs.note) as watchers,
            Election(
                impatient_api,
                settings,
                self._identity,
                self._problem_log,
                partial(self._may_lead, impatient_api),
                self._checks.is_dead,
            ) as election,
            self._checks.running(impatient_api, settings, watchers.probed_nodes, election.is_leader),
            self._drift.watching(lambda: own_access(self._settings, impatient_api)),
            closing(self._passes),
        ):
            self._problem_log.resolve("kubeconfig", "The kubeconfig can be used again.")
            while not self._shutdown.is_requested() and not election.is_cut_off() and not self._refusal:
                self._health.turn()
                self._health.is_ready |= election.has_answer
                leads, self._identity = election.is_leader(), election.identity
                self._note_lead(leads)
                if not self._leads:
                    self._stand_by(election)
                elif repair := self._repairs.due():
                    self._schedule.trigger(repair)
                if not self._leads or not watchers.have_started() or self._checks.hold_passes_back():
                    time.sleep(_TURN_SECONDS)
                elif cause := self._schedule.take(_TURN_SECONDS):
                    self._pass(cause, election)
                else:
                    self._passes.prime()
                if any(getattr(settings, name) != getattr(self._settings, name) for name in _WIRING):
                    log.info("The settings have changed. Watching and electing anew.")
                    break
        if not self._shutdown.is_requested():
            self._note_lead(False)

    def _may_lead(self, api: Api) -> bool:
        try:
            InForce(api, self._settings, self._told()).admitted()
        except SettingsError as error:
            self._refusal = str(error)
        except ApiError:
            pass  # The pass asks again, and reports it.
        return not self._refusal

    def _wait_and_preview(self) -> None:
        """A pass in check mode needs no lead, and reads the settings, the record and the firewall afresh."""
        self._health.is_ready = False
        self._problem_log.report("refusal", f"Not leading: the settings are refused. {self._refusal}", logging.ERROR)

        def should_stop() -> bool:
            self._health.turn()
            return self._shutdown.is_requested()

        due = time.monotonic() + self._previews.pause()
        while time.monotonic() < due:
            if should_stop():
                return
            time.sleep(_TURN_SECONDS)
        target = self._target.keeping([self._settings.cluster])
        target = replace(target, environment={**target.environment, **self._told().environment()})
        with suppress(OSError):  # A full disk, say. The next preview may work.
            outcome = run_playbook("reconcile", target, check=True, should_stop=should_stop)[0]
            self._note_settings(outcome)
            if outcome.refusal or "summary" in outcome.results:
                self._refusal = outcome.refusal
            elif outcome.failure and outcome.failure.kind == "settings":
                self._refusal = outcome.failure.message
        if not self._refusal:
            self._problem_log.resolve("refusal", "The settings are no longer refused.")

    def _note_settings(self, outcome: Outcome) -> None:
        if "settings" in outcome.results:
            self._settings = from_plain(Settings, outcome.results["settings"])

    def _stand_by(self, election: Election) -> None:
        """If the leader dies with its node, the first pass here should not wait for Ansible."""
        self._repairs.forget()
        if election.has_answer:
            self._passes.prime()

    def _note_lead(self, leads: bool) -> None:
        if leads != self._leads:
            self._leads = leads
            self._metrics.set_leader(leads)
            log.info(f"Leading, as {self._identity}." if leads else "No longer leading.")
            if leads:
                self._schedule.trigger("this replica took the lead")
            else:
                self._drift.expect()

    def _told(self, election: Election | None = None) -> LoopPass:
        interval = self._interval or self._settings.interval
        if not election:
            return LoopPass(self._identity, interval, has_been_in_force=self._has_been_in_force)
        return LoopPass(
            election.identity, interval, election.predecessor, self._has_been_in_force, election.predecessor_ends_at
        )

    def _pass(self, cause: str, election: Election) -> None:
        log.debug(f"A pass starts: {cause}.", extra={"fields": {"cause": cause}})
        started = time.monotonic()
        self._drift.expect()
        outcome = self._reconcile(election, started)
        seconds, summary = time.monotonic() - started, outcome.summary
        self._drift.expect(summary.pf.tables)
        self._has_live_tables = summary.pf.has_live_tables
        self._note_settings(outcome)
        self._refusal = outcome.refusal
        if outcome.results.get("in_force"):
            self._has_been_in_force = True
            self._previews.reset()
        if not outcome.refusal:
            self._journal.record(summary, outcome.failure, seconds)
        self._metrics.record(summary, outcome.failure, seconds)
        self._repairs.pass_wrote(" ".join(outcome.results.get(name, "") for name in _VERSIONS).split())
        if repair := self._repairs.due():
            self._schedule.trigger(repair)
        interval = self._interval or self._settings.interval
        waits = (summary.seconds_to_outage, summary.seconds_to_return, summary.pf.seconds_to_pass)
        at_latest = min(filter(None, waits), default=math.inf)
        self._schedule.pass_ended(interval, bool(outcome.failure), at_latest)
        if not outcome.failure and not self._schedule.is_triggered():
            log.debug("Waiting for a change.")
        _reap_orphans()

    def _prime_if_urgent(self) -> None:
        """Load the next pass while one still runs. Without live tables, passes that come faster would save more."""
        if self._schedule.is_triggered(Urgency.CLOSING if self._has_live_tables else Urgency.VERDICT):
            self._passes.prime()

    def _reconcile(self, election: Election, started: float) -> Outcome:
        limit, why = longest_pass(self._settings), ""

        def should_stop() -> bool:
            nonlocal why
            self._health.turn()
            if not election.is_leader():
                why = "This replica lost the lead."
            elif self._shutdown.is_overdue():
                why = "This replica is shutting down."
            elif time.monotonic() - started > limit:
                why = f"It had not ended after {limit:.0f} s."
            else:
                self._prime_if_urgent()
            return bool(why)

        try:
            outcome = self._passes.run(self._told(election), should_stop, lambda: election.leads_until)
        except OSError as error:  # A full disk, say.
            return Outcome("", failure=Failure("setup", f"Ansible could not be run. {explain(error)}"))
        if outcome.failure and not election.is_leader():
            why = "This replica lost the lead."  # Its workers may have noticed first.
        if why and outcome.failure:
            outcome.failure = Failure(outcome.failure.kind, f"{why} {outcome.failure.message}")
        return outcome


def _reap_orphans() -> None:
    """A container's first process inherits the workers of a stopped pass, which would stay as zombies."""
    with suppress(ChildProcessError):
        while os.getpid() == 1 and os.waitpid(-1, os.WNOHANG)[0]:
            pass
