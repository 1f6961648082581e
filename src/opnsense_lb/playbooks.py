"""Run one of the collection's playbooks through ansible-runner, and gather what its tasks returned."""

from __future__ import annotations

import json
import re
import shlex
import sys
from argparse import Namespace
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from opnsense_lb import runner, settings_file, yaml_values
from opnsense_lb.ansible_environment import ansible_environment
from opnsense_lb.collection import (
    KEPT_CHOICES,
    PREFIX,
    WAITING,
    ClusterChoice,
    Failure,
    PassError,
    Settings,
    Summary,
    from_plain,
    to_plain,
)
from opnsense_lb.scratch import scratch_folder

_PROMISED = {
    "settings": "settings",
    "check": "settings",
    "reconcile": "summary",
    "teardown": "summary",
    "doctor": "findings",
    "import": "imported",
    "policy": "policy",
    "pause": "switched",
    "resume": "switched",
    "status": "overview",
    "explain": "explanation",
    "selftest": "selftest",
}
_RESULTS = (
    *dict.fromkeys(_PROMISED.values()),
    "claimed_versions",
    "reported_versions",
    "origin",
    "in_force",
    "refusal",
)
_KEPT = (*_RESULTS, "failure", "msg")
_NO_RESULT = (
    "Ansible ended without a result, so it is not known what was done. "
    "Look for a callback or a setting in ansible.cfg that hides results or skips tasks."
)
_CRASHED = 250  # ansible-playbook's exit status for an error of its own


@dataclass(frozen=True)
class Target:
    """Which clusters to serve, and with which settings."""

    config: Path | None = None
    inventory: tuple[str, ...] = ()
    limit: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)
    replace_settings: bool = False

    @classmethod
    def of(cls, arguments: Namespace) -> Target:
        replace_settings = getattr(arguments, "replace_settings", False)
        return cls(arguments.config, tuple(arguments.inventory), arguments.limit, replace_settings=replace_settings)

    def command(self, *words: str) -> str:
        """A command to paste that has these settings too. Without them it might open what they keep closed."""
        typed = ["opnsense-lb", *words]
        flags = [("--config", str(self.config or "")), *(("-i", source) for source in self.inventory)]
        for flag, value in (*flags, ("--limit", self.limit)):
            typed += [f"{flag}={value}"] if value.startswith("-") else [flag, value] if value else []
        return shlex.join(typed)

    def keeping(self, clusters: Iterable[ClusterChoice | None]) -> Target:
        """The same, but settings that once led to these clusters still do, whatever the current context is by then."""
        kept = json.dumps([to_plain(cluster) for cluster in clusters if cluster and cluster.server])
        return replace(self, environment={**self.environment, KEPT_CHOICES: kept})


@dataclass
class Outcome:
    """How a playbook went for one inventory host."""

    host: str
    results: dict[str, Any] = field(default_factory=dict)
    failure: Failure | None = None

    @cached_property
    def summary(self) -> Summary:
        return from_plain(Summary, self.results.get("summary", {}))

    @property
    def refusal(self) -> str:
        """Why the settings were refused, or in check mode would be."""
        comparison = self.summary.comparison
        return str(self.results.get("refusal") or (comparison.refusal if comparison else ""))

    @property
    def cluster(self) -> ClusterChoice | None:
        chosen = from_plain(Settings, self.results["settings"]).cluster if "settings" in self.results else None
        return chosen if chosen and chosen.server else None

    def document(self, content: Mapping[str, object]) -> dict[str, object]:
        """One host's part of what `--json` prints."""
        cluster = {key: getattr(self.cluster, key, "") for key in ("context", "server")}
        return {"host": self.host, **cluster, **content, "failure": to_plain(self.failure)}


def exit_code(outcomes: list[Outcome]) -> int:
    return max((2 if outcome.failure.kind == "settings" else 1 for outcome in outcomes if outcome.failure), default=0)


def run_playbook(
    name: str,
    target: Target,
    *,
    check: bool = False,
    variables: Mapping[str, Any] | None = None,
    should_stop: Callable[[], bool] = lambda: False,
    on_wait: Callable[[str], None] = lambda line: print(line, file=sys.stderr, flush=True),
) -> list[Outcome]:
    """Return at least one outcome. Nothing is left on disk, and no process is left running."""

    def on_line(line: str) -> None:
        if line.startswith(WAITING):
            on_wait("".join(char if char.isprintable() else "?" for char in line.strip()))

    try:
        with scratch_folder() as scratch:
            arguments = _arguments(target, scratch, variables or {}) + (["--check"] if check else [])
            environment = ansible_environment(target.environment, scratch, bool(target.inventory))
            playbook = f"opnsense_lb.kubernetes.{name}"
            run = runner.run(playbook, arguments, environment, scratch, _KEPT, should_stop, on_line)
    except PassError as error:
        return [Outcome("", failure=error.failure)]
    return _outcomes(run, _PROMISED[name])


def _outcomes(run: runner.Run, promised: str) -> list[Outcome]:
    by_host: dict[str, Outcome] = {}
    for task in run.tasks:
        outcome = by_host.setdefault(task.host, Outcome(task.host))
        outcome.results |= {name: task.result[name] for name in _RESULTS if name in task.result}
        if task.has_failed and not outcome.failure:
            unforeseen = {"kind": "cluster", "message": str(task.result.get("msg") or f"{task.name} failed.")}
            outcome.failure = from_plain(Failure, task.result.get("failure") or unforeseen)
    outcomes = [by_host[host] for host in sorted(by_host)]
    if run.has_finished and outcomes:
        for outcome in outcomes:
            if promised not in outcome.results and not outcome.failure:
                outcome.failure = Failure("setup", _NO_RESULT)
        return outcomes
    outcomes = outcomes or [Outcome("")]
    for outcome in outcomes:
        outcome.failure = outcome.failure or _why_unfinished(run)
    return outcomes


def _why_unfinished(run: runner.Run) -> Failure:
    said = " ".join(re.sub(r"\x1b\[[\d;]*m", "", " ".join(run.said)).split())
    # An error about a file goes on to quote it, secrets and all.
    said = re.sub(r"(Origin: \S+).*", r"\1", said)[:1000]
    if run.was_stopped:
        return Failure("cluster", "The pass was stopped. The next one finishes its work.")
    if run.has_started or run.exit_status in (None, _CRASHED):
        return Failure("cluster", f"ansible-playbook ended early. The next pass finishes its work. {said}")
    if re.search(r"vault[ -](password|secret)|decrypt", said, re.IGNORECASE):
        fix = "Name a file or a script that gives the vault's password in ANSIBLE_VAULT_PASSWORD_FILE."
        return Failure("settings", f"The vault could not be opened. {fix} {said}")
    return Failure(
        "settings", f"No pass was run; check the inventory, its group opnsense_lb, --limit and --config. {said}"
    )


def _arguments(target: Target, scratch: Path, variables: Mapping[str, Any]) -> list[str]:
    for source in target.inventory:
        yaml_values.check_inventory(source)
    arguments = [word for source in target.inventory or ["localhost,"] for word in ("--inventory", source)]
    if target.limit:
        arguments += ["--limit", target.limit]
    if target.config:
        arguments += ["--extra-vars", f"@{settings_file.prepare(target.config, scratch)}"]
    if target.replace_settings:
        variables = {**variables, f"{PREFIX}replace_settings": True}
    if variables:
        texts = {name: {"__ansible_unsafe": v} if isinstance(v, str) else v for name, v in variables.items()}
        arguments += ["--extra-vars", json.dumps(texts)]
    return arguments
