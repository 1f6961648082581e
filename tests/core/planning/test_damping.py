"""A node leaves at once, and one that has flapped waits before it returns."""

import pytest

from opnsense_lab.manifests import endpoint_slice, node, service

ONE, TWO, THREE = ALL = ["192.0.2.11", "192.0.2.12", "192.0.2.13"]


@pytest.fixture(autouse=True)
def _served(world):
    world.create(service("web"))
    world.settle()


def flip(world, *states, nodes=("node-3",)):
    for is_ready in states:
        for name in nodes:
            world.set_ready(name, is_ready)
        world.settle()


def test_a_node_that_flips_every_five_seconds_costs_at_most_four_saves_in_ten_minutes(world):
    world.reset_counters()
    for step in range(120):
        world.set_ready("node-3", bool(step % 2))
        world.reconcile()
        assert step % 2 or THREE not in world.backends("web")
        world.clock.sleep(5)
    world.clock.sleep(world.summary.seconds_to_return)
    world.reconcile()
    assert (world.backends("web"), world.firewall.saves) == (ALL, 4)


def test_the_first_return_is_at_once_and_each_later_one_waits_longer(world):
    flip(world, False, True)
    assert world.backends("web") == ALL
    for wait in (30, 60, 120, 300, 300):
        flip(world, False, True)
        assert world.summary.seconds_to_return == wait
        world.clock.sleep(wait - 1)
        with world.nothing_written():
            world.reconcile()
        assert (world.backends("web"), world.summary.seconds_to_return) == ([ONE, TWO], 1)
        world.clock.sleep(1)
        world.settle()
        assert (world.backends("web"), world.summary.problems) == (ALL, ())


def test_a_plan_shows_the_node_that_waits(world):
    flip(world, False, True, False)
    world.set_ready("node-3", True)
    with world.nothing_written():
        [problem] = world.play(check=True).results["summary"]["problems"]
    assert problem["reason"] == "NodeWaiting"
    assert problem["message"].startswith("Node node-3 has flapped, and returns once it has been Ready for 30 s.")


@pytest.mark.parametrize(("before", "after"), [((False, True), (False, True)), ((False, True, False), (True,))])
def test_ten_minutes_without_a_change_are_a_fresh_start_and_cost_no_write(world, before, after):
    flip(world, *before)
    world.clock.sleep(600)
    with world.nothing_written():
        world.reconcile()
    flip(world, *after)
    assert world.backends("web") == ALL


def test_joining_the_cluster_is_no_departure(world):
    world.create(node("node-4", "192.0.2.14"))
    flip(world, False, True, False, True, nodes=["node-4"])
    assert "192.0.2.14" in world.backends("web")


def test_a_pod_is_followed_at_once_even_onto_a_node_that_waits_if_that_is_the_last(world):
    world.create(service("game", externalTrafficPolicy="Local"), endpoint_slice("game", "node-1", "node-3"))
    flip(world, False, True, False, True)
    assert world.backends("game") == [ONE]
    for nodes, backends in ((["node-2", "node-3"], [TWO]), (["node-3"], [THREE]), (["node-1"], [ONE])):
        world.create(endpoint_slice("game", *nodes))
        world.settle()
        assert (world.backends("game"), world.warnings("game")) == (backends, [])


def test_when_most_nodes_flap_together_the_rest_do_not_get_all_the_traffic(world):
    flip(world, False, True, False, True, nodes=["node-2", "node-3"])
    assert world.backends("web") == ALL


def test_a_runner_that_may_not_remember_does_not_damp(world):
    world.deny("GET", "-state")
    flip(world, False, True, False, True)
    assert world.backends("web") == ALL
