"""When a firewall that does not answer costs the Services their status."""

import math

import pytest

from opnsense_lab.manifests import service
from support.runners import LEADER, hold, under_loop

SERVED, EMPTIED = {"web": ["203.0.113.10"]}, {"web": []}


@pytest.fixture
def world(world):
    world.create(service("web"))
    world.reconcile()
    return world


def after_a_failed_pass(world, seconds_later=0, **settings):
    world.clock.now += seconds_later
    with world.outage():
        world.attempt(**settings)
    assert world.summary.failure.kind == "outage"
    return world.addresses()


def test_under_the_loop_the_status_goes_when_the_time_is_up_even_with_a_new_leader(world):
    with under_loop("first"):
        assert after_a_failed_pass(world) == SERVED
        assert world.summary.seconds_to_outage == 31
        assert after_a_failed_pass(world, 20) == SERVED
    assert world.warnings("web") == []
    with under_loop("second"):
        assert after_a_failed_pass(world, world.summary.seconds_to_outage) == EMPTIED
    assert world.summary.seconds_to_outage == 0


def test_each_blip_is_counted_from_its_own_start(world):
    with under_loop():
        after_a_failed_pass(world)
        world.reconcile()
        assert after_a_failed_pass(world, 40) == SERVED
        assert after_a_failed_pass(world, 3600) == SERVED, "nobody looked in between"


def test_a_blip_while_writing_keeps_the_status_too(world):
    world.set_ports("web", 443)
    world.before_step["write_firewall"] = lambda: setattr(world.firewall, "calls_left", 0)
    with under_loop():
        world.attempt()
    assert (world.summary.failure.kind, world.addresses()) == ("outage", SERVED)


def test_with_no_time_allowed_the_loop_empties_at_once(world):
    with under_loop():
        assert after_a_failed_pass(world, outage_seconds=0) == EMPTIED


def test_a_single_pass_empties_at_once(world):
    assert after_a_failed_pass(world) == EMPTIED


@pytest.mark.parametrize(("renewed_for", "shown"), [(math.inf, SERVED), (0, EMPTIED)], ids=["alive", "killed"])
def test_a_single_pass_leaves_it_to_a_living_loop_whatever_its_lease_is_called(world, renewed_for, shown):
    with under_loop():
        world.reconcile(lease_namespace="edge", lease_name="boss")
    hold(world, "edge/boss", "loop-1", renewed_for=renewed_for)
    assert after_a_failed_pass(world, lease_namespace=None, lease_name=None) == shown


def test_a_single_pass_that_may_not_read_the_leader_goes_by_the_loops_last_pass(world):
    with under_loop(interval=600):
        world.reconcile()
    world.deny("GET", LEADER.partition("/")[2])
    assert after_a_failed_pass(world, 600) == SERVED
    assert after_a_failed_pass(world, 130) == EMPTIED


def test_a_quiet_pass_asks_nothing_about_the_loop_or_an_outage(world):
    def lease_requests():
        return [(method, path.rpartition("-")[2]) for method, path in world.cluster.requests if "/leases" in path]

    locking = [("GET", "lock"), ("PUT", "lock")]
    world.reset_counters()
    world.reconcile()
    with under_loop():
        world.reconcile()
    assert lease_requests() == [*locking, ("GET", "lock"), ("GET", "state"), *locking] * 2
