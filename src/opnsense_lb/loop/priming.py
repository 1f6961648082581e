"""A pass that is started before it is due. Most of a pass is Ansible starting up, which need not wait for a change."""

from __future__ import annotations

import json
import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.lock import LoopPass
from opnsense_lb.loop.logs import log
from opnsense_lb.playbooks import Outcome, Target, run_playbook


class PrimedPass:
    """ansible-playbook, loaded and asleep on a pipe. It has read its --config, and has asked no server anything."""

    def __init__(self, target: Target) -> None:
        self._target, self._config = target, _config(target)
        self._stopped = threading.Event()
        with ExitStack() as stack:
            pipe = Path(stack.enter_context(TemporaryDirectory(prefix="opnsense-lb-")), "gate")
            os.mkfifo(pipe)
            self._lead = pipe.with_name("lead")
            self._lead.touch()
            self._gate = stack.enter_context(pipe.open("r+b", buffering=0))
            plugins = [str(Path(__file__).with_name("callbacks")), os.environ.get("ANSIBLE_CALLBACK_PLUGINS")]
            gated = {"OPNSENSE_LB_GATE": str(pipe), "ANSIBLE_CALLBACK_PLUGINS": os.pathsep.join(filter(None, plugins))}
            gated |= {"OPNSENSE_LB_LEAD": str(self._lead)}
            self._running = stack.enter_context(ThreadPoolExecutor(1)).submit(
                run_playbook,
                "reconcile",
                replace(target, environment={**target.environment, **gated}),
                should_stop=self._stopped.is_set,
                on_wait=log.info,
            )
            self._resources = stack.pop_all()

    def is_fresh(self) -> bool:
        return not self._running.done() and _config(self._target) == self._config

    def run(self, told: LoopPass, should_stop: Callable[[], bool], leads_until: Callable[[], float]) -> Outcome:
        self._allow_until(leads_until())
        self._gate.write(f"{json.dumps(told.environment())}\n".encode())
        while not wait([self._running], timeout=0.1).done:
            self._allow_until(leads_until())
            if should_stop():
                self._stopped.set()
        return self._running.result()[0]

    def _allow_until(self, moment: float) -> None:
        """callbacks/gate.py holds each worker to this."""
        os.utime(self._lead, (0, max(0, moment)))

    def close(self) -> None:
        self._stopped.set()
        self._resources.close()


class Passes:
    """Runs passes, and keeps the next one primed. `prime` may be called while one runs."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._next: PrimedPass | None = None

    def prime(self) -> None:
        # An inventory can come from anywhere, so there would be no telling whether it had changed.
        if not self._next and not self._target.inventory:
            with suppress(OSError):  # The pass will meet it again, and report it.
                self._next = PrimedPass(self._target)

    def run(self, told: LoopPass, should_stop: Callable[[], bool], leads_until: Callable[[], float]) -> Outcome:
        if self._next and not self._next.is_fresh():
            self.close()
        running, self._next = self._next or PrimedPass(self._target), None
        with closing(running):
            return running.run(told, should_stop, leads_until)

    def close(self) -> None:
        if self._next:
            self._next.close()
            self._next = None


def _config(target: Target) -> bytes | None:
    with suppress(OSError):
        return target.config.read_bytes() if target.config else None
    return None
