"""From the answers to probes to the state of each node. It opens no socket and reads no clock."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.cluster import Node
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import Address
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.state import Verdict
from opnsense_lb.loop.nodes.probes import Answer

State = Literal["alive", "draining", "dead", "never_answered", "not_judged"]

FAILURES = 3
# How long a node must answer before its first return, its second, and so on.
STEADY_SECONDS = (5, 20, 80, 300)
FORGOTTEN_SECONDS = 600
# A node that has rebooted refuses until its kube-proxy runs. After this long, it is taken to have none any more.
REFUSING_SECONDS = 300
# Kubernetes gives a dead node up in under a minute. One that it still trusts after this long is just out of our reach.
UNCONFIRMED_SECONDS = 120


@dataclass
class _History:
    addresses: tuple[Address, ...]
    is_expected: bool = True  # Kubernetes takes it to be fit
    tries: int = 0  # until it answers, its addresses are tried in turn
    answers_at: Address | None = None
    failures: list[Answer] = field(default_factory=list)  # the latest few in a row
    is_in_doubt: bool = False  # it has been failing since more than half of the nodes were
    verdict: Verdict | None = None
    times_out: int = 0
    steady_since: float = math.inf
    returned_at: float = -math.inf
    has_answered_ok: bool = False
    refusing_since: float = math.inf
    unconfirmed_since: float = math.inf  # it is silent, and Kubernetes takes it to be fit

    @property
    def target(self) -> Address:
        return self.answers_at or self.addresses[self.tries % len(self.addresses)]

    @property
    def has_failed(self) -> bool:
        return len(self.failures) == FAILURES

    @property
    def counts(self) -> bool:
        """Whether it has a say in "more than half".

        A node that died alone, and that Kubernetes has given up too, says nothing about this replica's network. But a
        fault that cuts the replica off from most nodes may do the same to the control plane.
        """
        return bool(self.answers_at) and (self.is_expected or self.is_in_doubt or not self.failures)

    def hear(self, answer: Answer, now: float) -> None:
        if answer != "silent":
            self.answers_at = self.target
        is_unconfirmed = answer == "silent" and self.is_expected
        self.unconfirmed_since = min(self.unconfirmed_since, now) if is_unconfirmed else math.inf
        self.refusing_since = min(self.refusing_since, now) if answer == "alive" else math.inf
        if answer in ("silent", "unavailable"):
            self.failures, self.steady_since = [*self.failures, answer][-FAILURES:], math.inf
            return
        self.failures, self.is_in_doubt = [], False
        self.has_answered_ok = answer == "ok" or (self.has_answered_ok and now - self.refusing_since < REFUSING_SECONDS)
        if answer == "alive" and self.has_answered_ok:
            self.steady_since = math.inf
            return
        self.steady_since = min(self.steady_since, self.refusing_since, now)
        if self.verdict and now - self.steady_since >= STEADY_SECONDS[min(self.times_out, len(STEADY_SECONDS)) - 1]:
            self.verdict, self.returned_at = None, now

    def take_out(self, now: float) -> None:
        self.is_in_doubt = False
        if not self.verdict:
            self.times_out = self.times_out + 1 if now - self.returned_at < FORGOTTEN_SECONDS else 1
        if "unavailable" not in self.failures:
            self.verdict = "dead"
        elif "silent" not in self.failures or not self.verdict:
            self.verdict = "draining"


class Judge:
    def __init__(self, insists: bool = True) -> None:
        """Unless it `insists` that the probes can reach every node, one that they cannot reach has no state."""
        self._insists = insists
        self._nodes: dict[str, _History] = {}
        self._calm_rounds = FAILURES  # in a row, in which no more than half were failing

    def follow(self, nodes: Iterable[Node]) -> None:
        """A node that changes its addresses is a new one."""
        known, self._nodes = self._nodes, {}
        for node in nodes:
            if addresses := tuple(filter(_is_of_one_machine, node.addresses)):
                history = known.get(node.name)
                self._nodes[node.name] = history if history and history.addresses == addresses else _History(addresses)
                self._nodes[node.name].is_expected = node.eligible

    def targets(self) -> dict[str, Address]:
        return {name: node.target for name, node in self._nodes.items()}

    def hear(self, answers: Mapping[str, Answer], now: float) -> None:
        """Take in one round."""
        for name, history in self._nodes.items():
            if name in answers:
                history.hear(answers[name], now)
            history.tries += 1
        if not self._insists:
            self._forget_the_unreachable(now)
        counted = [node for node in self._nodes.values() if node.counts]
        most_are_failing = 2 * sum(bool(node.failures) for node in counted) > len(counted)
        self._calm_rounds = 0 if most_are_failing else self._calm_rounds + 1
        most_have_failed = 2 * sum(node.has_failed for node in counted) > len(counted)
        for name, history in self._nodes.items():
            if most_have_failed:
                history.verdict, history.is_in_doubt = None, history.counts and bool(history.failures)
            # When this replica is cut off and comes back, some nodes fail a round sooner or later than the rest.
            elif self._calm_rounds >= FAILURES and name in answers and history.answers_at and history.has_failed:
                history.take_out(now)

    def _forget_the_unreachable(self, now: float) -> None:
        """Those in doubt go too, or they would become a minority, and be taken out."""
        overdue = {
            name
            for name, node in self._nodes.items()
            if node.answers_at and now - node.unconfirmed_since >= UNCONFIRMED_SECONDS
        }
        for name, node in self._nodes.items():
            if name in overdue or (overdue and node.is_in_doubt):
                self._nodes[name] = _History(node.addresses, node.is_expected, has_answered_ok=node.has_answered_ok)

    def states(self) -> dict[str, State]:
        """Without the nodes that have only just been asked."""
        return {name: state for name, history in self._nodes.items() if (state := self._state(history))}

    def _state(self, history: _History) -> State | None:
        if not history.answers_at:
            has_had_time = history.tries >= FAILURES * len(history.addresses) + FAILURES
            return "never_answered" if has_had_time and self._insists else None
        if history.has_failed and not history.verdict and self._calm_rounds < FAILURES:
            return "not_judged"
        return history.verdict or "alive"


def _is_of_one_machine(address: Address) -> bool:
    """A node writes its own addresses, and these would lead elsewhere, such as to a cloud's metadata service."""
    return not (address.is_unspecified or address.is_multicast or address.is_link_local)
