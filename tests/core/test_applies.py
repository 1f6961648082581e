"""Saved is not live: applies that answer "ok" and leave something out, or fail and have done their work."""

import pytest

from opnsense_lab.manifests import node, service
from opnsense_lab.server import Response
from support.scene import on
from support.world import World

OFFICE, ELSEWHERE = ["198.51.100.0/24"], ["10.0.0.0/8"]


def problems(world):
    return [(each.service, each.reason) for each in world.summary.problems]


def lose_a_node(world):
    world.create(node("node-3", "192.0.2.13", ready=False))


def test_someone_elses_alias_that_cannot_load_is_a_warning_and_all_else_goes_on(world):
    world.create(service("old", loadBalancerSourceRanges=OFFICE), service("web"))
    world.reconcile()
    for number in range(12):
        world.admin.add_unloadable_alias(f"Countries{number}")
    world.delete("old")
    lose_a_node(world)
    world.reset_counters()
    world.reconcile()
    assert (world.addresses(), world.backends("web")) == ({"web": ["203.0.113.11"]}, ["192.0.2.11", "192.0.2.12"])
    assert (problems(world), world.firewall.steps.count("filter")) == ([("", "ForeignFault")] * 12, 2)
    assert 'alias "Countries0", which is not ours: Cannot allocate memory.' in world.summary.problems[0].message
    with world.nothing_written():
        world.reconcile()
    assert world.play("teardown", teardown_confirmed=True).failed is None


def test_a_service_whose_source_ranges_cannot_load_is_closed_and_never_opens_meanwhile(world):
    world.create(service("web", loadBalancerSourceRanges=ELSEWHERE), service("other"))
    world.reconcile()
    world.firewall.faults.unloadable_aliases.add(world.rules("web")[0]["source.network"])
    world.edit("web", loadBalancerSourceRanges=OFFICE)
    world.reconcile()
    assert (world.rules("web"), world.addresses()) == ([], {"web": [], "other": ["203.0.113.11"]})
    assert "Cannot allocate memory" in world.warnings("web")[0]

    world.reset_counters()
    world.reconcile()
    assert (world.firewall.saves, world.addresses()["web"], world.warnings("other")) == (0, [], [])

    world.firewall.faults.unloadable_aliases.clear()
    world.settle()
    assert world.addresses()["web"] == ["203.0.113.10"]


@pytest.mark.parametrize("change", ["new table", "fewer members", "as many members"])
def test_a_skipped_refresh_is_noticed_and_applied_again(world, change):
    world.create(service("web"))
    if change != "new table":
        world.reconcile()
        lose_a_node(world)
    if change == "as many members":
        world.create(node("node-4", "192.0.2.14"))
    world.firewall.faults.skipped_refreshes = 1
    world.settle()
    assert world.firewall.saved == world.firewall.applied


def test_a_new_address_is_not_shown_while_its_table_stays_empty(world):
    world.create(service("web"))
    world.firewall.faults.skipped_refreshes = 6
    for _ in range(2):
        world.reconcile()
        assert (world.addresses(), problems(world)) == ({"web": []}, [("default/web", "ApplyNATRulesFailed")])
    world.settle()
    assert (world.addresses(), len(world.backends("web"))) == ({"web": ["203.0.113.10"]}, 3)


def test_a_table_that_rightly_stays_as_it_is_costs_a_few_reloads_and_no_status(world):
    world.create(service("web"))
    world.reconcile()
    [alias] = world.firewall.saved.aliases.values()
    alias["content"] = "192.0.2.99"
    world.reset_counters()
    world.reconcile()
    assert (world.firewall.applies, world.addresses()) == (3, {"web": ["203.0.113.10"]})
    world.settle()
    assert problems(world) == []


def test_ranges_that_only_widen_close_nothing_when_their_table_lags(world):
    world.create(service("web", loadBalancerSourceRanges=OFFICE))
    world.reconcile()
    world.edit("web", loadBalancerSourceRanges=OFFICE + ELSEWHERE)
    world.firewall.faults.skipped_refreshes = 3
    world.reconcile()
    assert (len(world.rules()), world.addresses(), len(world.warnings("web"))) == (1, {"web": ["203.0.113.10"]}, 1)


@pytest.mark.parametrize("release", ["26.1.10", "26.7.2"])
@pytest.mark.parametrize(
    ("affinity", "ready", "after_the_table"), [("ClientIP", False, 1), ("ClientIP", True, 0), ("None", False, 0)]
)
def test_the_rules_are_applied_after_the_table_only_if_a_client_could_stay_pinned_to_a_lost_node(
    release, affinity, ready, after_the_table
):
    world = World(release)
    world.create(service("web", sessionAffinity=affinity))
    world.reconcile()
    world.create(node("node-4", "192.0.2.14")) if ready else lose_a_node(world)
    world.reset_counters()
    world.reconcile()
    steps = world.firewall.steps
    assert steps[steps.index("tables") :].count("filter") == after_the_table


def test_an_address_whose_deletion_nobody_applied_is_live_once_it_is_made_again(world):
    world.create(service("web"))
    world.reconcile()
    for uuid in (*world.firewall.saved.rules, *world.firewall.saved.vips):
        world.admin.delete(uuid, apply=False)
    world.settle()
    assert ("wan", "203.0.113.10") in world.firewall.live_addresses


def test_an_address_on_a_disabled_interface_is_not_applied_again_and_again(world):
    world.create(service("web"))
    world.reconcile(pools=[{"addresses": "10.9.0.1", "interface": "opt1"}])
    world.firewall.network.interfaces["opt1"].enabled = False
    world.firewall.restore(world.firewall.saved)
    world.reset_counters()
    world.reconcile(name="renamed")
    assert world.firewall.steps.count("vips") == 1
    with world.nothing_written():
        world.reconcile()


@pytest.mark.parametrize("endpoint", ["vip_settings/reconfigure", "alias/reconfigure", "d_nat/apply"])
@pytest.mark.parametrize("answer", [Response(500, {}), Response(200, {"status": "failed"})], ids=["500", "failed"])
def test_a_failed_apply_keeps_each_status_and_shows_nothing_new(world, endpoint, answer):
    world.create(service("web"))
    world.reconcile()
    lose_a_node(world)
    world.create(service("new"))
    world.firewall.intercept = on(endpoint, lambda *_: answer)
    world.attempt()
    assert (world.summary.failure.kind, world.addresses()) == ("outage", {"web": ["203.0.113.10"], "new": []})
    assert endpoint in world.summary.failure.message
    assert world.warnings("new")

    world.firewall.behave()
    world.settle()
    assert (world.addresses()["new"], world.firewall.saved) == (["203.0.113.11"], world.firewall.applied)


@pytest.mark.parametrize(
    ("peer", "reason", "said"),
    [("down", "SyncFailed", "remote host down"), ("none", "NoFailover", "no backup to sync")],
)
def test_a_sync_that_fails_is_a_warning_and_is_all_that_later_passes_try_again(world, peer, reason, said):
    world.create(service("web"))
    world.firewall.faults.ha_peer = peer
    world.reconcile(ha_sync=True)
    assert world.addresses() == {"web": ["203.0.113.10"]}
    world.reset_counters()
    world.reconcile()
    assert (world.firewall.steps, problems(world)) == (["sync failed"], [("", reason)])
    assert said in world.summary.problems[0].message

    world.firewall.faults.ha_peer = "up"
    world.reset_counters()
    world.reconcile()
    world.reconcile()
    assert (world.firewall.steps, problems(world)) == (["sync"], [])


def test_a_service_that_was_closed_for_an_unloaded_source_list_stays_closed_until_it_loads(world):
    world.create(service("db", 5432, loadBalancerSourceRanges=["10.0.0.0/8"]))
    world.settle()
    world.edit("db", loadBalancerSourceRanges=["10.1.0.0/16"])
    world.firewall.fail("alias/reconfigure", 500)
    world.attempt()
    assert world.sources("db") == []
    world.attempt()
    assert world.sources("db") == []
