"""The threads of the health checks, with nodes on loopback and a cluster that the test stands in for."""

import threading
from contextlib import contextmanager
from ipaddress import ip_address
from types import SimpleNamespace

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import ApiError
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.lock import annotations_of
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.cluster import Node
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.state_format import from_annotations
from opnsense_lab.health_ports import HealthPorts
from opnsense_lb.loop.logs import ProblemLog
from opnsense_lb.loop.nodes import checks, probes
from support.loop import wait_until


class Replica:
    """It is also the API server, which holds the state Lease, and the metrics."""

    server_time = 1

    def __init__(self, ports):
        self.ports, self.lease, self.states, self.causes, self.leads = ports, None, {}, [], True
        self.nodes = [Node(f"node-{n}", (ip_address(each),)) for n, each in enumerate(ports.addresses, 1)]
        self.on_event, self.on_write, self.on_asking_who_leads, self.rounds = list, list, list, 0
        self.checks = checks.HealthChecks(lambda cause, _: self.causes.append(cause), self, ProblemLog())

    @contextmanager
    def running(self, health_checks=True):
        settings = SimpleNamespace(health_checks=health_checks, health_check_port=self.ports.port, state_name="state")
        with self.checks.running(self, settings, self._listed, self._leads):
            yield

    def _leads(self):
        self.on_asking_who_leads()
        return self.leads

    def _listed(self):
        self.rounds += 1
        return self.nodes

    def wait_for_rounds(self, count):
        until = self.rounds + count
        wait_until(lambda: self.rounds > until)

    def verdicts(self):
        return from_annotations(annotations_of(self.lease)).health.current(self.server_time)

    def cut(self, number):
        wait_until(lambda: self.states.get(f"node-{number}") == "alive")
        self.ports.cut(self.ports.addresses[number - 1])
        wait_until(lambda: self.states[f"node-{number}"] == "dead")

    def set_node_states(self, _, states):
        self.states = states

    def get(self, _):
        return self.lease

    def request(self, _, __, lease):
        self.on_write()
        self.lease = lease

    def request_once(self, *_):
        self.on_event()


@pytest.fixture
def replica(monkeypatch):
    monkeypatch.setattr(probes, "ROUND_SECONDS", 0.1)
    with HealthPorts(5) as ports:
        yield Replica(ports)


def test_a_new_leaders_first_pass_waits_until_its_verdicts_are_written(replica):
    replica.leads, held_at_write = False, []
    replica.on_write = lambda: held_at_write.append(replica.checks.hold_passes_back())
    with replica.running():
        replica.cut(2)
        assert (replica.lease, replica.checks.hold_passes_back()) == (None, True)
        replica.leads = True
        wait_until(lambda: not replica.checks.hold_passes_back())
        assert (replica.verdicts(), len(replica.causes), held_at_write) == ({"node-2": "dead"}, 1, [True])
        replica.leads = False
        wait_until(replica.checks.hold_passes_back)


def test_no_pass_waits_for_health_checks_that_are_off(replica):
    with replica.running(health_checks=False):
        assert (replica.checks.hold_passes_back(), replica.rounds) == (False, 0)


@pytest.mark.parametrize("broken", ["get", "_listed"])
def test_no_pass_waits_for_verdicts_that_cannot_be_had(replica, broken):
    def fail(*_):
        raise ApiError("It is broken.")

    setattr(replica, broken, fail)
    with replica.running():
        wait_until(lambda: not replica.checks.hold_passes_back())
    assert replica.lease is None


@pytest.mark.parametrize("fault", ["hangs", "fails oddly"])
def test_an_event_on_a_node_never_holds_up_the_next_verdict(replica, fault):
    tried, ended = threading.Event(), threading.Event()

    def write_event():
        tried.set()
        if fault == "fails oddly":
            raise OSError("The token's file is gone.")
        ended.wait()

    replica.on_event = write_event
    with replica.running():
        replica.cut(1)
        wait_until(tried.is_set)
        replica.cut(2)
        try:
            wait_until(lambda: replica.verdicts() == {"node-1": "dead", "node-2": "dead"})
        finally:
            ended.set()


def test_nodes_are_remembered_while_a_new_watch_lists_them_and_left_alone_once_they_are_gone(replica):
    with replica.running():
        replica.cut(2)
        replica.nodes = None
        replica.wait_for_rounds(2)
        assert replica.states["node-2"] == "dead"
        replica.nodes = []
        replica.wait_for_rounds(2)
        assert replica.states == {}


def test_turning_the_checks_off_removes_their_verdicts(replica):
    with replica.running():
        replica.cut(2)
        wait_until(lambda: replica.verdicts() and replica.causes)
    with replica.running(health_checks=False):
        wait_until(lambda: "the health checks were turned off" in replica.causes)
    assert replica.verdicts() == {}


def test_checks_that_have_ended_write_no_more(replica):
    held, released = [], threading.Event()

    def hold():
        held.append(threading.current_thread())
        released.wait()

    with replica.running():
        replica.on_asking_who_leads = hold
        wait_until(lambda: held)
        replica.cut(2)
    released.set()
    for thread in held:
        thread.join()
    assert (replica.lease, replica.causes) == (None, [])
