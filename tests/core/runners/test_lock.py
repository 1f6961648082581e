"""Whose lock a pass waits for, and for how long."""

import math

import pytest

from opnsense_lab.manifests import service
from support.runners import LOCK, hold, lease, seconds_for, under_loop


def leave_the_lock_held(world, loop):
    world.before_step["release"] = lambda: world.deny("PUT", "-lock", code=503)
    with under_loop(loop):
        assert world.play().failed
    world.cluster.intercept = None
    assert lease(world, LOCK)["spec"]["holderIdentity"]


@pytest.mark.parametrize(
    ("loop", "predecessor", "seconds"), [("a", "", 0), ("b", "a", 0), ("b", "", 60), ("b", "c", 60)]
)
def test_a_loop_waits_neither_for_its_own_dead_pass_nor_for_its_predecessors(world, loop, predecessor, seconds):
    leave_the_lock_held(world, "a")
    with under_loop(loop, predecessor=predecessor):
        assert seconds_for(world, world.reconcile) == seconds


def test_a_single_pass_waits_for_a_loops_lock_and_says_so_once(world):
    leave_the_lock_held(world, "a")
    holder = lease(world, LOCK)["spec"]["holderIdentity"]
    assert seconds_for(world, world.reconcile) == 60
    [said] = world.playing.warnings
    assert said.startswith(f"Waiting for the lock {LOCK}: {holder} holds it.")


def test_a_loop_waits_for_a_single_pass_and_for_an_older_loops_pass(world):
    hold(world, LOCK, "host_12_ab34", seconds=60)
    with under_loop(predecessor="host_12_ab34"):
        assert seconds_for(world, world.reconcile) == 60


def test_a_pass_whose_lock_was_taken_over_writes_nothing_more(world):
    world.create(service("web"))
    world.before_step["claim"] = lambda: hold(world, LOCK, "loop-1/later")
    with under_loop("loop-1"), world.nothing_written():
        assert "lost the lock" in world.play().failed["msg"]


def test_a_waiter_outlasts_a_pass_of_ten_minutes_but_not_an_endless_one(world):
    hold(world, LOCK, "slow", seconds=60, renewed_for=600)
    world.reconcile()
    hold(world, LOCK, "stuck", seconds=60, renewed_for=math.inf)
    assert "still held by stuck after 900 s" in world.play().failed["msg"]
