"""Passes for one inventory host, at every change and every interval."""

from __future__ import annotations

import os
from argparse import Namespace
from dataclasses import replace
from tempfile import TemporaryDirectory

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.connection.login import SHARED_FOLDER
from opnsense_lb.collection import Settings, SettingsError, from_plain
from opnsense_lb.loop.health import Health
from opnsense_lb.loop.listeners import listening, metrics_page, probe_page
from opnsense_lb.loop.logs import log, start_logging
from opnsense_lb.loop.loop import Loop
from opnsense_lb.loop.metrics import Metrics
from opnsense_lb.playbooks import Outcome, Target, exit_code, run_playbook
from opnsense_lb.shutdown import Shutdown


def main(arguments: Namespace) -> int:
    shutdown, health, metrics = Shutdown(), Health(), Metrics()
    start_logging(arguments.log_format, arguments.verbose)
    probes = {
        "/healthz": probe_page(health.is_alive),
        "/readyz": probe_page(lambda: health.is_ready and not shutdown.is_requested()),
    }
    scrapes = {"/metrics": metrics_page(metrics.registry)}
    try:
        with (
            listening("--probe-address", arguments.probe_address, probes) as probes_at,
            listening("--metrics-address", arguments.metrics_address, scrapes) as metrics_at,
            TemporaryDirectory(prefix="opnsense-lb-") as logins,
        ):
            os.environ[SHARED_FOLDER] = logins  # One run of a login command serves the loop and all its passes.
            return _run(arguments, shutdown, health, metrics, {"probes": probes_at, "metrics": metrics_at})
    except SettingsError as error:
        log.error(str(error))
        return 2


def _run(arguments: Namespace, shutdown: Shutdown, health: Health, metrics: Metrics, addresses: dict[str, str]) -> int:
    target = Target.of(arguments)
    checked = _check_settings(target, shutdown)
    if shutdown.is_requested():
        return 0
    if checked.failure:
        for line in checked.failure.message.splitlines():
            log.error(line)
        return exit_code([checked])
    settings = from_plain(Settings, checked.results["settings"])
    # A kubeconfig that cannot be loaded is a bad setting too.
    with Api(settings):
        log.info(
            f"Serving {settings.load_balancer_class} in {settings.cluster}. Probes: {addresses['probes']}. "
            f"Metrics: {addresses['metrics']}.",
            extra={"fields": addresses},
        )
    # A host that joins the inventory later is not this loop's to serve.
    Loop(replace(target, limit=checked.host), settings, arguments.interval, shutdown, health, metrics).run()
    log.info("Stopped.")
    return 0


def _check_settings(target: Target, shutdown: Shutdown) -> Outcome:
    if target.config and target.config.is_fifo():
        raise SettingsError(f'--config: "{target.config}" is a pipe, and every pass reads it; give a file')
    outcomes = run_playbook("settings", target, should_stop=shutdown.is_requested)
    if len(outcomes) > 1:
        hosts = ", ".join(outcome.host for outcome in outcomes)
        raise SettingsError(f"run serves one inventory host, and was given {hosts}; choose one with --limit")
    return outcomes[0]
