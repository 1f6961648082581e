"""When a standby takes over, on a clock that the test moves."""

from contextlib import suppress
from types import SimpleNamespace

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.kube.api import Api
from opnsense_lb.loop import election
from opnsense_lb.loop.logs import ProblemLog


def campaign(world, monkeypatch, identity):
    """Until it leads, or for a minute. Return the Election, and how long that took."""
    settings, started = world.checked_settings(), world.clock.now
    monkeypatch.setattr(election, "time", world.clock)
    with world.connected():
        running = election.Election(Api(settings), settings, identity, ProblemLog())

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
