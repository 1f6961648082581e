"""Run one of the collection's playbooks through ansible-runner, and gather what its tasks returned."""

from __future__ import annotations

import json
import os
import re
import shlex
import sys
import sysconfig
from argparse import Namespace
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import ansible_runner
import psutil

from opnsense_lb import settings_file
from opnsense_lb.collection import COLLECTIONS, Failure, SettingsError, Summary, from_plain

_RESULTS = ("settings", "summary", "findings")
_CRASHED = 250  # ansible-playbook's exit status for an error of its own


@dataclass(frozen=True)
class Target:
    """Which clusters to serve, and with which settings."""

    config: Path | None = None
    inventory: tuple[str, ...] = ()
    limit: str = ""
    environment: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, arguments: Namespace) -> Target:
        return cls(arguments.config, tuple(arguments.inventory), arguments.limit)


@dataclass
class Outcome:
    """How a playbook went for one inventory host."""

    host: str
    results: dict[str, Any] = field(default_factory=dict)
    failure: Failure | None = None

    @cached_property
    def summary(self) -> Summary:
        return from_plain(Summary, self.results.get("summary", {}))


def exit_code(outcomes: list[Outcome]) -> int:
    return max((2 if each.failure.kind == "settings" else 1 for each in outcomes if each.failure), default=0)


def run_playbook(
    name: str,
    target: Target,
    *,
    check: bool = False,
    variables: Mapping[str, Any] | None = None,
    should_stop: Callable[[], bool] = lambda: False,
) -> list[Outcome]:
    """Return at least one outcome. Nothing is left on disk, and no process is left running."""
    with TemporaryDirectory(prefix="opnsense-lb-") as directory:
        scratch, run = Path(directory), _Run(should_stop)
        try:
            arguments = _arguments(target, scratch, variables or {}) + (["--check"] if check else [])
        except SettingsError as error:
            return [Outcome("", failure=error.failure)]
        runner = ansible_runner.run(
            private_data_dir=directory,
            project_dir=str(Path.cwd()),
            playbook=f"opnsense_lb.kubernetes.{name}",
            cmdline=shlex.join(arguments),
            envvars=_environment(target, scratch),
            settings={"pexpect_timeout": 0.1, "suppress_output_file": True},
            suppress_env_files=True,
            fact_cache_type="memory",
            quiet=True,
            event_handler=run.on_event,
            status_handler=run.on_status,
            cancel_callback=run.on_poll,
        )
        return run.outcomes(runner.rc)


class _Run:
    def __init__(self, should_stop: Callable[[], bool]) -> None:
        self._should_stop = should_stop
        self._outcomes: dict[str, Outcome] = {}
        self._playbook: psutil.Process | None = None
        self._said: list[str] = []
        self._started = self._finished = self._stopped = False

    def on_event(self, event: Mapping[str, Any]) -> bool:
        kind, data = event.get("event"), event.get("event_data") or {}
        if kind == "playbook_on_start":
            with suppress(psutil.Error):
                self._playbook = psutil.Process(event["pid"])
        elif kind in ("runner_on_ok", "runner_on_failed") and not (
            kind == "runner_on_failed" and data["ignore_errors"]
        ):
            outcome, result = self._outcomes.setdefault(data["host"], Outcome(data["host"])), data["res"]
            outcome.results |= {name: result[name] for name in _RESULTS if name in result}
            if kind == "runner_on_failed" and not outcome.failure:
                unforeseen = {"kind": "cluster", "message": str(result.get("msg") or f"{data['task']} failed.")}
                outcome.failure = from_plain(Failure, result.get("failure") or unforeseen)
        elif kind in ("error", "verbose"):
            self._said.append(event.get("stdout", ""))
        self._started |= kind == "playbook_on_task_start"
        self._finished |= kind == "playbook_on_stats"
        return False  # keep the event off the disk

    @staticmethod
    def on_status(status: Mapping[str, Any], runner_config: Any) -> None:
        if status["status"] == "running":
            # ansible-runner has just recorded the environment there, and the environment may hold the key.
            Path(runner_config.artifact_dir, "command").unlink()

    def on_poll(self) -> bool:
        self._stopped |= self._should_stop()
        if self._stopped and self._playbook:
            # ansible-runner kills one process group, but each of Ansible's workers leads its own.
            with suppress(psutil.Error):
                self._playbook.suspend()
                for child in self._playbook.children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()
        return self._stopped

    def outcomes(self, code: int | None) -> list[Outcome]:
        outcomes = [self._outcomes[host] for host in sorted(self._outcomes)]
        if self._finished and outcomes:
            return outcomes
        said = " ".join(re.sub(r"\x1b\[[\d;]*m", "", " ".join(self._said)).split())
        # An error about a file goes on to quote it, secrets and all.
        said = re.sub(r"(Origin: \S+).*", r"\1", said)[:1000]
        if self._stopped:
            failure = Failure("cluster", "The pass was stopped. The next one finishes its work.")
        elif self._started or code in (None, _CRASHED):
            failure = Failure("cluster", f"ansible-playbook ended early. The next pass finishes its work. {said}")
        else:
            failure = Failure("settings", f"No pass was run; check the inventory, --limit and --config. {said}")
        outcomes = outcomes or [Outcome("")]
        for outcome in outcomes:
            outcome.failure = outcome.failure or failure
        return outcomes


def _arguments(target: Target, scratch: Path, variables: Mapping[str, Any]) -> list[str]:
    arguments = [word for source in target.inventory or ["localhost,"] for word in ("--inventory", source)]
    if target.limit:
        arguments += ["--limit", target.limit]
    if target.config:
        arguments += ["--extra-vars", f"@{settings_file.prepare(target.config, scratch)}"]
    if variables:
        texts = {name: {"__ansible_unsafe": v} if isinstance(v, str) else v for name, v in variables.items()}
        arguments += ["--extra-vars", json.dumps(texts)]
    return arguments


def _environment(target: Target, scratch: Path) -> dict[str, str]:
    own = (str(COLLECTIONS), sysconfig.get_path("purelib"))
    others = os.environ.get("ANSIBLE_COLLECTIONS_PATH", "~/.ansible/collections:/usr/share/ansible/collections")
    return {
        # This installation's Ansible and collections come first, whether or not its environment is activated.
        "PATH": os.pathsep.join((sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath))),
        "ANSIBLE_COLLECTIONS_PATH": os.pathsep.join((*dict.fromkeys(own), others)),
        # Whatever Ansible writes goes when the pass does, and nothing needs a home directory.
        **dict.fromkeys(("TMPDIR", "ANSIBLE_HOME", "ANSIBLE_LOCAL_TEMP", "ANSIBLE_REMOTE_TMP"), str(scratch)),
        "ANSIBLE_INVENTORY_ANY_UNPARSED_IS_FAILED": "true",
        "ANSIBLE_HOST_PATTERN_MISMATCH": "error",
        # ansible-runner drops a result over 700 kB, as the summary of a few thousand changes is.
        "MAX_EVENT_RES": str(2**31),
        **({"LC_ALL": "C.UTF-8"} if sys.platform == "linux" else {}),
        **target.environment,
    }
