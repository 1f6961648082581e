"""The threads of the health checks. The cluster may be slow, so probes, verdicts and Events each have their own."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.events import write_on_node
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.cluster import Node
from opnsense_lb.collection import Settings
from opnsense_lb.loop.election import RETRY_SECONDS
from opnsense_lb.loop.logs import ProblemLog, explain, log
from opnsense_lb.loop.metrics import Metrics
from opnsense_lb.loop.nodes.judging import Judge, State
from opnsense_lb.loop.nodes.probes import ROUND_SECONDS, Prober
from opnsense_lb.loop.nodes.publishing import Publisher, withdraw
from opnsense_lb.loop.nodes.telling import changes, event_for
from opnsense_lb.loop.schedule import Trigger, Urgency

ListNodes = Callable[[], Sequence[Node] | None]
"""None while a new watch has not listed them yet."""

_STALLED_SECONDS = 1


class HealthChecks:
    """It outlives each connection to the cluster, so that it goes on knowing which nodes used to answer."""

    def __init__(self, trigger: Trigger, metrics: Metrics, problem_log: ProblemLog) -> None:
        self._trigger, self._metrics, self._problem_log = trigger, metrics, problem_log
        self._judge, self._port = Judge(), 0
        self._insists = True
        self._states: dict[str, State] = {}  # replaced whole, since other threads use it
        self._round_ended = threading.Event()
        self._has_caught_up = False

    def hold_passes_back(self) -> bool:
        """A new leader's first pass waits a round for its verdicts, or a second pass would have to follow."""
        return bool(self._port) and not self._has_caught_up

    def is_dead(self, node: str) -> bool:
        return self._states.get(node) == "dead"

    @contextmanager
    def running(self, api: Api, settings: Settings, nodes: ListNodes, is_leader: Callable[[], bool]) -> Iterator[None]:
        port, insists = settings.health_check_port if settings.health_checks else 0, settings.health_checks is True
        if (port, insists) != (self._port, self._insists):
            self._judge, self._port, self._insists = Judge(insists), port, insists
            self._note({})
        stopped, self._has_caught_up = threading.Event(), False
        if not port:
            threading.Thread(target=self._withdraw, args=(api, settings, is_leader, stopped), daemon=True).start()
            try:
                yield
            finally:
                stopped.set()
            return
        probing = threading.Thread(target=self._keep_probing, args=(nodes, stopped), daemon=True)
        probing.start()
        threading.Thread(target=self._keep_writing, args=(api, settings, is_leader, stopped), daemon=True).start()
        threading.Thread(target=self._keep_announcing, args=(api, is_leader, stopped), daemon=True).start()
        try:
            yield
        finally:
            stopped.set()
            probing.join()

    def _withdraw(self, api: Api, settings: Settings, is_leader: Callable[[], bool], stopped: threading.Event) -> None:
        """Verdicts from when the checks were on would keep nodes out, and then lapse with a Warning."""
        while not stopped.wait(ROUND_SECONDS):
            if not is_leader():
                continue
            try:
                if withdraw(api, settings):
                    self._trigger("the health checks were turned off", Urgency.CHANGE)
            except Exception as error:
                self._problem_log.report("verdicts", f"Cannot remove the nodes' verdicts; retrying. {explain(error)}")
                stopped.wait(RETRY_SECONDS)
            else:
                self._problem_log.resolve("verdicts", "The nodes' verdicts are removed.")
                return

    def _keep_probing(self, nodes: ListNodes, stopped: threading.Event) -> None:
        while not stopped.is_set():
            try:
                with closing(Prober(self._port)) as prober:
                    while not stopped.is_set():
                        self._run_round(prober, nodes())
            except Exception as error:  # Whatever it was, a thread that ended would leave every node unchecked.
                self._problem_log.report("probes", f"Cannot check the nodes' health; retrying. {explain(error)}")
                stopped.wait(RETRY_SECONDS)

    def _run_round(self, prober: Prober, nodes: Sequence[Node] | None) -> None:
        if nodes is not None:
            self._judge.follow(nodes)
        self._judge.hear(prober.round(self._judge.targets()), time.monotonic())
        self._note(self._judge.states())
        self._problem_log.resolve("probes", "Checking the nodes' health again.")
        self._round_ended.set()

    def _note(self, states: dict[str, State]) -> None:
        before, self._states = self._states, states
        if states != before:
            self._metrics.set_node_states(before, states)
            for node, state in changes(before, states):
                event = event_for(node, state, self._port)
                fields = {"node": node, "state": state, "reason": event.reason}
                log.log(logging.WARNING if event.is_warning else logging.INFO, event.message, extra={"fields": fields})

    def _keep_writing(
        self, api: Api, settings: Settings, is_leader: Callable[[], bool], stopped: threading.Event
    ) -> None:
        publisher: Publisher | None = None
        while True:
            has_probed = self._round_ended.wait(_STALLED_SECONDS)
            self._round_ended.clear()
            leads, states = is_leader(), self._states
            if stopped.is_set():  # Asked last: from then on, the states may be those of other settings.
                return
            if not leads:
                publisher, self._has_caught_up = None, False
                continue
            if not has_probed:  # Verdicts must lapse if the probes have stopped.
                self._has_caught_up = True
                continue
            try:
                publisher = publisher or Publisher(api, settings)
                if publisher.publish(states):
                    self._trigger("a node's health changed", Urgency.VERDICT)
            except Exception as error:  # As above.
                self._problem_log.report("verdicts", f"Cannot record the nodes' health; retrying. {explain(error)}")
                self._has_caught_up = True
                stopped.wait(RETRY_SECONDS)
            else:
                self._has_caught_up = True
                self._problem_log.resolve("verdicts", "Recording the nodes' health again.")

    def _keep_announcing(self, api: Api, is_leader: Callable[[], bool], stopped: threading.Event) -> None:
        told: dict[str, State] = {}
        while not stopped.wait(ROUND_SECONDS):
            states = self._states
            told = {node: state for node, state in told.items() if node in states}
            for node, state in changes(told, states):
                if stopped.is_set() or not is_leader():
                    break
                told[node] = state
                try:
                    write_on_node(api, node, event_for(node, state, self._port))
                except Exception as error:  # As above.
                    self._problem_log.report("node events", f"Events on Nodes are not written. {explain(error)}")
                else:
                    self._problem_log.resolve("node events", "Events on Nodes are written again.")
