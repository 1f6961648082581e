"""When a standby takes over, on a clock that the test moves."""

from contextlib import suppress
from types import SimpleNamespace

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api
from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.lock import LoopPass
from opnsense_lb.loop import election
from opnsense_lb.loop.logs import ProblemLog
from support.runners import LEADER, LOCK, hold, lease, seconds_for


def campaign(world, monkeypatch, identity, dead=()):
    """Until it leads, or for a minute. Return the Election, and how long that took."""
    settings, started = world.checked_settings(), world.clock.now
    monkeypatch.setattr(election, "time", world.clock)
    with world.connected():
        running = election.Election(Api(settings), settings, identity, ProblemLog(), is_dead=dead.__contains__)

        def wait(seconds):
            if running.is_leader() or world.clock.now - started >= 60:
                raise SystemExit  # It dies, and so does not give the Lease up.
            world.clock.sleep(seconds)

        running._stopped = SimpleNamespace(is_set=bool, wait=wait)
        with suppress(SystemExit):
            running._campaign()
    return running, world.clock.now - started


def test_a_standby_leads_as_soon_as_the_lease_has_expired_and_no_sooner(world, monkeypatch):
    campaign(world, monkeypatch, "first")
    second, seconds = campaign(world, monkeypatch, "second")
    assert (second.is_leader(), second.predecessor, seconds) == (True, "first", 15)


def test_a_standby_that_may_not_take_an_expired_lease_does_not_spin(world, monkeypatch):
    campaign(world, monkeypatch, "first")
    world.deny("PUT", "-leader")
    world.reset_counters()
    assert not campaign(world, monkeypatch, "second")[0].is_leader()
    assert len(world.cluster.requests) < 60


@pytest.fixture
def first(world, monkeypatch):
    monkeypatch.setenv("OPNSENSE_LB_NODE", "node-1")
    campaign(world, monkeypatch, "first")
    monkeypatch.setenv("OPNSENSE_LB_NODE", "node-2")


@pytest.mark.parametrize(("dead", "seconds"), [("node-1", 3), ("node-3", 15)])
def test_a_standby_leads_early_only_if_the_leaders_node_is_dead(world, monkeypatch, first, dead, seconds):
    assert campaign(world, monkeypatch, "second", [dead])[1] == seconds


def test_a_leader_that_renews_keeps_the_lead_though_its_node_seems_dead(world, monkeypatch, first):
    hold(world, LEADER, "first", renewed_for=100)
    assert not campaign(world, monkeypatch, "second", ["node-1"])[0].is_leader()


def test_the_node_that_an_earlier_leader_named_says_nothing_of_the_present_one(world, monkeypatch, first):
    hold(world, LEADER, "older")
    assert campaign(world, monkeypatch, "second", ["node-1"])[1] == 15


@pytest.mark.parametrize(("holder", "seconds"), [("", 0), ("first/writing", 12)])
def test_an_early_leader_takes_only_a_free_lock_until_the_lease_would_have_expired(
    world, monkeypatch, first, holder, seconds
):
    world.reconcile()
    second, _ = campaign(world, monkeypatch, "second", ["node-1"])
    lease(world, LOCK)["spec"]["holderIdentity"] = holder
    told = LoopPass(second.identity, 60, second.predecessor, predecessor_ends_at=second.predecessor_ends_at)
    for name, value in told.environment().items():
        monkeypatch.setenv(name, value)
    assert seconds_for(world, world.reconcile) == seconds


def test_a_leader_that_once_took_over_from_the_early_one_does_not_take_its_lock(world, monkeypatch, first):
    second, _ = campaign(world, monkeypatch, "second", ["node-1"])
    assert not LoopPass("first", 60, predecessor="second").has_outlived(f"{second.identity}/writing")
