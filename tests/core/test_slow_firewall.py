"""A firewall that takes its time: the lock is kept, nothing is applied twice, and no status suffers."""

import pytest

from opnsense_lab.manifests import node, service
from opnsense_lab.server import Response
from support.scene import on
from support.world import World

OFFICE = ["198.51.100.0/24"]
UNAPPLIED = "opnsense.org/unapplied"


def lock_of(world):
    [lock] = [each for name, each in world.cluster.objects["Lease"].items() if name.endswith("-lock")]
    return lock


def flag_of(world):
    return {name: value for name, value in lock_of(world)["metadata"]["annotations"].items() if "applied" in name}


def lose_a_node(world):
    world.create(node("node-3", "192.0.2.13", ready=False))


def take_seconds(world, endpoint, seconds):
    world.firewall.intercept = on(endpoint, lambda _, proceed: (world.clock.sleep(seconds), proceed())[1])


@pytest.mark.parametrize("seconds", [31, 59, 115])
def test_one_pass_converges_with_the_default_settings_however_slow_a_reload_is(world, seconds):
    world.create(service("web", sessionAffinity="ClientIP"))
    world.reconcile()
    world.firewall.faults.reload_seconds = seconds
    lose_a_node(world)
    world.create(service("new"))
    world.settle()
    assert world.addresses() == {"web": ["203.0.113.10"], "new": ["203.0.113.11"]}
    assert world.backends("web") == ["192.0.2.11", "192.0.2.12"]


def test_a_pass_that_loses_the_lock_between_two_applies_asks_nothing_more_of_the_firewall(world):
    world.create(service("web"))
    world.firewall.faults.reload_seconds = 30
    world.firewall.before("alias/reconfigure", lambda: lock_of(world)["spec"].update(holderIdentity="usurper"))
    assert "lost the lock" in world.play().failed["msg"]
    assert world.firewall.requests[-1][1].endswith("alias/reconfigure")


def test_a_renewal_that_fails_stops_nothing_while_the_lock_is_still_fresh(world):
    world.create(service("web"))
    world.firewall.faults.refresh_seconds = 10
    world.firewall.before("alias/reconfigure", lambda: world.deny("PUT", "-lock", 503))
    world.firewall.before("d_nat/apply", lambda: setattr(world.cluster, "intercept", None))
    world.settle()
    assert world.addresses() == {"web": ["203.0.113.10"]}


def test_a_write_stops_before_a_lock_that_cannot_be_renewed_runs_out(world):
    world.create(service("web"))
    world.firewall.faults.refresh_seconds = 40
    world.firewall.before("alias/reconfigure", lambda: world.deny("PUT", "-lock", 503))
    assert "503" in world.play().failed["msg"]
    assert world.firewall.requests[-1][1].endswith("alias/reconfigure")


def test_the_next_pass_applies_only_what_an_interrupted_one_left(world):
    world.create(service("web"))
    world.firewall.intercept = on("d_nat/apply", lambda *_: setattr(world.firewall, "calls_left", 0))
    world.attempt()
    world.firewall.behave()
    world.firewall.calls_left = float("inf")
    assert flag_of(world)[UNAPPLIED] == "yes"

    world.reset_counters()
    world.reconcile()
    assert (world.firewall.steps, world.addresses()) == (["filter", "vips"], {"web": ["203.0.113.10"]})
    assert flag_of(world) == {}


def test_what_is_applied_is_on_the_lock_before_the_next_slow_apply_starts(world):
    world.create(service("web"))
    world.firewall.faults.reload_seconds, seen = 30, {}
    world.firewall.before("d_nat/apply", lambda: seen.update(flag_of(world)))
    world.reconcile()
    assert seen == {
        UNAPPLIED: "yes",
        **{f"opnsense.org/applied-{each}": "" for each in ("alias", "guard", "snat", "host", "sync")},
    }


def test_a_kind_is_flagged_again_before_it_is_written_again():
    world, seen = World("26.1.10"), {}
    world.create(*(service(name) for name in "ab"))
    world.reconcile()
    world.delete("a")
    world.delete("b")
    world.create(service("new", loadBalancerIP="203.0.113.50"))
    world.firewall.faults.vip_apply_seconds = 30
    world.firewall.before("vip_settings/del_item", lambda: seen.update(flag_of(world)))
    world.reconcile()
    assert world.firewall.steps.count("vips") == 3
    assert (seen[UNAPPLIED], "opnsense.org/applied-vip" in seen) == ("yes", False)


def test_a_reload_that_opnsense_stops_waiting_for_is_not_repeated_and_empties_no_status(world):
    world.create(service("web"))
    world.reconcile()
    world.set_ports("web", 80, 443)
    world.create(service("new"))
    world.firewall.intercept = on("d_nat/apply", lambda *_: world.clock.sleep(120) or Response(200, {"status": ""}))
    world.reset_counters()
    world.attempt()
    assert world.addresses() == {"web": ["203.0.113.10"], "new": []}
    assert all("may still be running" in world.warnings(name)[0] for name in ("web", "new"))
    assert sum("d_nat/apply" in path for _, path in world.firewall.requests) == 1

    world.firewall.behave()
    world.settle()
    assert len(world.forwards()) == 3


def test_slow_deletions_wait_for_the_rules_and_spread_over_passes_without_touching_a_status():
    world = World("26.1.10")
    names = [f"old-{number}" for number in range(12)]
    world.create(service("kept"), *(service(name, loadBalancerSourceRanges=OFFICE) for name in names))
    world.reconcile(pools="203.0.113.10-203.0.113.40")
    for name in names:
        world.delete(name)
    world.edit("kept", loadBalancerSourceRanges=OFFICE)
    take_seconds(world, "/del_item", 5)
    at_first_deletion = []
    world.firewall.before("/del_item", lambda: at_first_deletion.extend(world.rules()))

    world.reconcile()
    assert [rule["source.network"][-3:] for rule in at_first_deletion] == ["_s4"]
    assert "left for the next pass" in world.summary.problems[0].message
    for _ in range(4):
        assert (world.addresses(), world.warnings("kept")) == ({"kept": ["203.0.113.10"]}, [])
        world.reconcile()
    assert (world.vips(), len(world.firewall.saved.aliases)) == (["203.0.113.10"], 2)
    assert world.firewall.saved == world.firewall.applied


def test_a_firewall_that_goes_away_during_the_clean_up_costs_no_status(world):
    world.create(service("old"), service("web"))
    world.reconcile()
    world.delete("old")
    world.set_ports("web", 443)
    world.firewall.before("vip_settings/del_item", lambda: setattr(world.firewall, "calls_left", 0))
    world.attempt()
    assert (world.summary.failure.kind, world.addresses()) == ("outage", {"web": ["203.0.113.11"]})


@pytest.mark.parametrize("step", [90, -90])
@pytest.mark.parametrize("moment", ["search_rule", "write_firewall", "alias/set"])
def test_a_step_of_the_wall_clock_changes_nothing(world, moment, step):
    def set_clock():
        world.clock.step += step

    world.create(service("web"))
    world.before_step[moment] = set_clock
    world.firewall.before(moment, set_clock)
    world.reconcile()
    assert world.addresses() == {"web": ["203.0.113.10"]}
