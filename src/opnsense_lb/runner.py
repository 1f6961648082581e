"""All that we use of ansible-runner. Its events, settings and files are internals, which a release may move."""

from __future__ import annotations

import json
import shlex
import sys
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import ansible_runner
import psutil

_ANSIBLE_PLAYBOOK = str(Path(__file__).with_name("ansible_playbook.py"))


@dataclass(frozen=True)
class Task:
    host: str
    name: str
    result: Mapping[str, Any]
    has_failed: bool


@dataclass
class Run:
    tasks: list[Task] = field(default_factory=list)
    """Those that ran, but for failures that the playbook ignores."""
    said: list[str] = field(default_factory=list)
    """What Ansible printed outside any task."""
    has_started: bool = False
    has_finished: bool = False
    was_stopped: bool = False
    exit_status: int | None = None


def run(
    playbook: str,
    arguments: list[str],
    environment: Mapping[str, str],
    scratch: Path,
    keep: Collection[str],
    should_stop: Callable[[], bool],
    on_line: Callable[[str], None] = lambda line: None,
) -> Run:
    """Of each task's result, only the keys in `keep` are kept. `on_line` hears at once what is added to `said`."""
    # Given as an argument, these are dropped unless that file exists.
    (scratch / "env").mkdir()
    (scratch / "env/settings").write_text(json.dumps({"pexpect_timeout": 0.1, "suppress_output_file": True}))
    listener = _Listener(keep, should_stop, on_line)
    listener.run.exit_status = ansible_runner.run(
        private_data_dir=str(scratch),
        project_dir=str(Path.cwd()),
        binary=sys.executable,
        # -P keeps this folder off the module path.
        cmdline=shlex.join(["-P", _ANSIBLE_PLAYBOOK, *arguments, playbook]),
        # ansible-runner drops a result over 700 kB, as the summary of a few thousand changes is.
        envvars={"MAX_EVENT_RES": str(2**31), **environment},
        # Nobody sees Ansible's terminal. End of input makes it give up on a vault identity that prompts.
        passwords={r"^Vault password( \(.*\))?: $": "\x04"},
        suppress_env_files=True,
        fact_cache_type="memory",
        quiet=True,
        event_handler=listener.on_event,
        status_handler=listener.on_status,
        cancel_callback=listener.on_poll,
    ).rc
    return listener.run


class _Listener:
    def __init__(self, keep: Collection[str], should_stop: Callable[[], bool], on_line: Callable[[str], None]) -> None:
        self._keep, self._should_stop, self._on_line = keep, should_stop, on_line
        self._playbook: psutil.Process | None = None
        self.run = Run()

    def on_event(self, event: Mapping[str, Any]) -> bool:
        kind, data = event.get("event"), event.get("event_data") or {}
        if kind == "playbook_on_start":
            with suppress(psutil.Error):
                self._playbook = psutil.Process(event["pid"])
        elif kind == "runner_on_ok" or (kind == "runner_on_failed" and not data["ignore_errors"]):
            result = {name: value for name, value in data["res"].items() if name in self._keep}
            self.run.tasks.append(Task(data["host"], data["task"], result, kind == "runner_on_failed"))
        elif kind in ("error", "verbose"):
            self.run.said.append(event.get("stdout", ""))
            self._on_line(self.run.said[-1])
        self.run.has_started |= kind == "playbook_on_task_start"
        self.run.has_finished |= kind == "playbook_on_stats"
        return False  # keep the event off the disk

    @staticmethod
    def on_status(status: Mapping[str, Any], runner_config: Any) -> None:
        if status["status"] == "running":
            # ansible-runner has just recorded the environment there, and the environment may hold the key.
            Path(runner_config.artifact_dir, "command").unlink()

    def on_poll(self) -> bool:
        self.run.was_stopped |= self._should_stop()
        if self.run.was_stopped and self._playbook:
            # ansible-runner kills one process group, but each of Ansible's workers leads its own.
            with suppress(psutil.Error):
                self._playbook.suspend()
                for child in self._playbook.children(recursive=True):
                    with suppress(psutil.Error):
                        child.kill()
        return self.run.was_stopped
