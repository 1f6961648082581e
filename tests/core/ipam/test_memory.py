"""An address waits for its Service, after neither a status nor a forward shows it any more."""

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.state_format import ADDRESSES
from opnsense_lab.manifests import service

STATE = "kube-system/opnsense-org-opnsense-lb-state"
DAY = 86400


def address(world, name):
    return int(world.addresses()[name][0].rpartition(".")[2])


@pytest.fixture
def world(world):
    """`a`, `b` and `c` hold .10, .11 and .12, and .13 is free."""
    world.create(*map(service, "abc"))
    world.reconcile(pools="203.0.113.10-203.0.113.13")
    return world


@pytest.mark.parametrize("force", [False, True], ids=["deleted", "lost without its finalizer"])
def test_services_that_come_back_get_their_own_addresses_and_a_newcomer_gets_none_of_them(world, force):
    for name in "abc":
        world.delete(name, force=force)
    world.create(service("newcomer"))
    world.settle()
    assert world.forwards() == ["203.0.113.13 80/tcp"]
    for name, last in (("c", 12), ("a", 10), ("b", 11)):
        world.create(service(name))
        world.settle()
        assert address(world, name) == last


def test_services_that_are_restored_together_do_not_swap(world):
    world.delete("a")
    world.delete("b")
    world.reconcile()
    world.create(service("b"), service("a"))
    world.settle()
    assert (address(world, "a"), address(world, "b")) == (10, 11)


def test_the_address_is_remembered_before_the_forward_goes(world):
    world.delete("b", force=True)
    remembered = []
    world.firewall.before("del_rule", lambda: remembered.append(str(world.cluster.objects["Lease"][STATE])))
    world.reconcile()
    assert "default/b since=" in remembered[0]


def test_a_full_pool_gives_away_what_has_waited_longest_before_the_next_pool_is_tried(world):
    world.settings["pools"] = [
        {"addresses": "203.0.113.10-203.0.113.12"},
        {"name": "next", "addresses": "203.0.113.50"},
    ]
    for name in "ba":
        world.delete(name)
        world.reconcile()
        world.clock.sleep(60)
    world.create(*map(service, "xyz"))
    world.settle()
    assert [address(world, name) for name in "xyz"] == [11, 10, 50]


def test_one_that_asks_for_it_gets_it_and_keeps_it(world):
    world.delete("a")
    world.create(service("asks", loadBalancerIP="203.0.113.10"))
    world.settle()
    world.create(service("a"))
    world.settle()
    assert (address(world, "asks"), address(world, "a")) == (10, 13)


@pytest.mark.parametrize(("days", "last"), [(6, 13), (8, 10)])
def test_it_waits_for_a_week_by_the_clusters_clock_and_forgetting_writes_nothing(world, days, last):
    world.delete("a")
    world.reconcile()
    world.clock.sleep(days * DAY)
    world.clock.step -= 30 * DAY
    with world.nothing_written():
        world.reconcile()
    world.create(service("newcomer"))
    world.settle()
    assert address(world, "newcomer") == last


def test_the_week_starts_again_when_the_service_goes_again(world):
    for _ in range(2):
        world.create(service("a"))
        world.reconcile()
        world.delete("a")
        world.reconcile()
        world.clock.sleep(6 * DAY)
    world.create(service("newcomer"))
    world.settle()
    assert address(world, "newcomer") == 13


@pytest.mark.parametrize("closed", [{"auto_assign": False}, {"namespaces": "team"}], ids=str)
def test_a_namesake_gets_no_address_that_it_could_not_have_today(world, closed):
    world.delete("a")
    world.reconcile()
    world.create(service("a"))
    world.settle(
        pools=[{"addresses": "203.0.113.10-203.0.113.13", **closed}, {"name": "x", "addresses": "203.0.113.50"}]
    )
    assert address(world, "a") == 50


@pytest.mark.parametrize("pool", [{}, {"namespaces": "team"}], ids=["open", "closed meanwhile"])
def test_a_typo_that_closes_a_service_does_not_cost_it_its_address_however_long_it_stays(world, pool):
    pools = [{"addresses": "203.0.113.10-203.0.113.13", **pool}, {"name": "other", "addresses": "203.0.113.50-60"}]
    world.edit("b", loadBalancerSourceRanges=["10.0.0.0/88"])
    world.settle(pools=pools)
    world.clock.sleep(30 * DAY)
    world.create(service("forger", namespace="team"))
    world.services["team/forger"]["metadata"]["creationTimestamp"] = "2000-01-01T00:00:00Z"
    world.forge_claim("team/forger", "203.0.113.11")
    world.settle()
    world.edit("b", loadBalancerSourceRanges=["10.0.0.0/8"])
    world.settle(pools="203.0.113.10-203.0.113.13")
    assert (address(world, "b"), address(world, "team/forger")) == (11, 13)


def test_a_deletion_that_is_held_up_is_remembered_once(world):
    world.delete("a")
    world.firewall.refuse("del_rule")
    world.attempt()
    world.clock.sleep(60)
    world.reset_counters()
    world.attempt()
    assert world.cluster_writes() == []


def test_lines_that_cannot_be_read_are_passed_over(world):
    world.delete("a")
    world.reconcile()
    annotations = world.cluster.objects["Lease"][STATE]["metadata"]["annotations"]
    annotations[ADDRESSES] = f"junk\nx/y since=1 addresses=junk\n{annotations[ADDRESSES]}"
    world.create(service("newcomer"))
    world.settle()
    assert address(world, "newcomer") == 13


@pytest.mark.parametrize("method", ["GET", "PUT"])
def test_a_runner_that_may_not_use_the_lease_does_its_work_and_says_what_to_grant(world, method):
    world.deny(method, "-state")
    world.delete("a")
    world.reconcile()
    [problem] = world.summary.problems
    assert ("a" in world.services, problem.reason, STATE in problem.message) == (False, "MemoryUnavailable", True)


def test_a_teardown_removes_the_memory(world):
    world.delete("a")
    world.reconcile()
    assert (world.play("teardown", teardown_confirmed=True).failed, world.cluster.objects["Lease"]) == (None, {})


@pytest.mark.parametrize("code", [400, 422, 500])
def test_a_memory_that_cannot_be_written_holds_up_no_other_services_source_ranges(world, code):
    world.delete("a")
    world.edit("b", loadBalancerSourceRanges=["10.0.0.0/8"])
    world.deny("PUT", "-state", code)
    world.play()
    assert world.sources("b") == ["10.0.0.0/8"]
