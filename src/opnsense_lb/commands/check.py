"""Check a settings file as --config reads it, or the chart's values as Helm and the pod do."""

from __future__ import annotations

import sys
from argparse import Namespace
from pathlib import Path

import yaml

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import replace
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.tools.doctor_settings import review_settings
from opnsense_lb import chart_values, settings_file
from opnsense_lb.collection import PREFIX, Finding, Settings, SettingsError, SetupError, from_plain
from opnsense_lb.playbooks import Target, run_playbook
from opnsense_lb.scratch import scratch_folder
from opnsense_lb.shutdown import Shutdown
from opnsense_lb.terminal import count, print_findings


def main(arguments: Namespace) -> int:
    if not (paths := [*arguments.config, *arguments.files]):
        print("opnsense-lb: check needs a file; name one, as in `opnsense-lb check settings.yml`", file=sys.stderr)
        return 2
    findings = [finding for path in paths for finding in _check(path)]
    print_findings(findings)
    return 2 if any(finding.level == "error" for finding in findings) else 0


def _check(path: Path) -> list[Finding]:
    try:
        saved = path.read_bytes()
    except OSError as error:
        return [Finding("error", str(path), f"cannot read it: {error.strerror}; correct the path")]
    try:
        if not (root := _as_values(path, saved)):
            return _review(str(path), _read_through_ansible(path, saved))
        findings = []
        for place, values in chart_values.find(root):
            topic = f"{path}, under {place}" if place else str(path)
            settings, found = chart_values.read(values)
            findings += [replace(finding, topic=topic) for finding in found] + (
                _review(topic, settings) if settings else []
            )
        return findings
    except SettingsError as error:
        return [Finding("error", str(path), line.removeprefix(f"{path} ")) for line in str(error).splitlines()]


def _as_values(path: Path, saved: bytes) -> yaml.MappingNode | None:
    """None for a settings file, and for what is neither, since reading it as one says what is wrong."""
    if saved.startswith(b"$ANSIBLE_VAULT"):
        return None
    root = settings_file.compose(path, settings_file.decode(path, saved))
    if not isinstance(root, yaml.MappingNode):
        return None
    return None if any(str(name.value).lower().startswith(PREFIX) for name, _ in root.value) else root


def _read_through_ansible(path: Path, saved: bytes) -> Settings:
    """Only Ansible knows what the file's templates and vaulted values come to."""
    shutdown = Shutdown()
    with scratch_folder() as scratch:
        if not path.is_file():  # A pipe can be read only once.
            path = scratch / path.name
            path.write_bytes(saved)
        [outcome] = run_playbook("check", Target(path), should_stop=shutdown.is_requested)
    if shutdown.is_requested():
        raise KeyboardInterrupt
    if outcome.failure:
        raise (SettingsError if outcome.failure.kind == "settings" else SetupError)(outcome.failure.message)
    return from_plain(Settings, outcome.results["settings"])


def _review(topic: str, settings: Settings) -> list[Finding]:
    pools = f"{count(len(settings.pools), 'pool')}: {', '.join(pool.name for pool in settings.pools)}"
    warnings = [replace(finding, topic=topic) for finding in review_settings(settings, settings.url)]
    pools = pools if settings.pools else "no pools, so a runner uses the settings in force"
    return [*warnings, Finding("ok", topic, f"The settings are understood, with {pools}.")]
