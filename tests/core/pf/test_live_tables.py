"""Backends change in pf's tables, and whatever goes wrong, traffic falls back to the saved list."""

import random

import pytest

from opnsense_lab.manifests import node, service
from opnsense_lab.simulator import PF_TABLES
from support.pf import ONE, THREE, TWO, after_each_request, asked, grant, move_pods, reasons, saved_backends
from support.world import ID, World

RELEASES = ["26.1.6", "26.7.2"]
NODES = f"lb_{ID}_nodes4"


def serving(world, **settings):
    """`web` goes to all nodes, and `local` to the first."""
    grant(world)
    world.create(service("web"), service("local", externalTrafficPolicy="Local"))
    move_pods(world, "local", "node-1")
    world.settle(**settings)
    world.reset_counters()
    return world


@pytest.fixture
def world(world):
    return serving(world, live_tables=True)


def costs(world):
    return world.firewall.saves, world.firewall.reloads


def types(world):
    return sorted(each["type"] for each in world.firewall.saved.aliases.values())


def test_while_all_three_settings_are_off_pf_is_never_asked():
    world = serving(World(), live_tables=False, clear_states=False, verify=False)
    world.set_ready("node-2", False)
    world.delete("local")
    world.reconcile()
    assert asked(world, "alias_util") + asked(world, "diagnostics/firewall") + asked(world, "core/") == []


@pytest.mark.parametrize("release", RELEASES)
def test_a_node_leaves_and_returns_with_no_save_and_no_reload(release):
    world = serving(World(release), live_tables=True)
    world.set_ready("node-2", False)
    world.reconcile()
    assert (world.backends("web"), saved_backends(world, "web")) == ([ONE, THREE], [ONE, TWO, THREE])
    assert list(map(str, world.summary.changes)) == [f"update table {NODES}: -{TWO}"]
    assert asked(world, "/api/")[-3:] == [
        "/api/firewall/alias/search_item",
        f"/api/firewall/alias_util/delete/{NODES}",
        f"/api/firewall/alias_util/list/{NODES}",
    ]
    world.set_ready("node-2", True)
    world.reconcile()
    assert (world.backends("web"), costs(world)) == ([ONE, TWO, THREE], (0, 0))
    with world.nothing_written():
        world.reconcile()


def test_ten_services_that_change_nodes_every_ten_seconds_cost_no_save_and_no_reload():
    world, names, dice = World(), [f"app-{n}" for n in range(10)], random.Random(1)
    grant(world)
    world.create(*(node(f"node-{n}", f"192.0.2.{10 + n}") for n in range(4, 40)))
    for name in names:
        world.create(service(name, externalTrafficPolicy="Local"))
        move_pods(world, name, "node-1")
    world.settle(live_tables=True)
    world.reset_counters()
    for step in range(42):
        # None comes back to its saved node, so each differs for all seven minutes.
        places = {name: dice.choice(range(2 + step % 2, 40, 2)) for name in names}
        for name, place in places.items():
            move_pods(world, name, f"node-{place}")
        world.reconcile()
        world.clock.sleep(10)
        if step % 6 == 0:
            world.firewall.run_cron()
        assert {name: world.backends(name) for name in names} == {k: [f"192.0.2.{10 + n}"] for k, n in places.items()}
    assert costs(world) == (0, 0)


def test_the_saved_list_follows_after_five_steady_minutes_and_the_loop_is_told_when(world):
    world.set_ready("node-2", False)
    world.reconcile()
    assert [(each.name, each.entries) for each in world.summary.pf.tables] == [(NODES, (ONE, THREE))]
    world.clock.sleep(299)
    with world.nothing_written():
        world.reconcile()
    assert world.summary.pf.seconds_to_pass == 1
    world.clock.sleep(1)
    world.settle()
    assert (world.backends("web"), saved_backends(world, "web")) == ([ONE, THREE], [ONE, THREE])
    assert (world.summary.pf.tables, world.summary.pf.seconds_to_pass) == ((), 0)


def test_a_list_that_never_rests_is_saved_after_an_hour(world):
    for step in range(15):
        move_pods(world, "local", f"node-{2 + step % 2}")
        world.reconcile()
        assert saved_backends(world, "local") == [ONE]
        world.clock.sleep(240)
    world.reconcile()
    assert saved_backends(world, "local") == [TWO]


def test_a_deleted_node_leaves_the_saved_list_at_once(world):
    del world.cluster.objects["Node"]["node-2"]
    world.settle()
    assert (world.backends("web"), saved_backends(world, "web")) == ([ONE, THREE], [ONE, THREE])


@pytest.mark.parametrize("fault", ["none", "additions are lost", "a reset after the plan"])
def test_a_table_is_never_empty(world, fault):
    move_pods(world, "local", "node-1", "node-2")
    world.reconcile()
    move_pods(world, "local", "node-2" if fault == "a reset after the plan" else "node-3")
    seen = []
    after_each_request(world, lambda: seen.append(world.backends("local")))
    if fault == "additions are lost":
        world.firewall.pretend("alias_util/add")
    elif fault == "a reset after the plan":
        world.before_step["write_firewall"] = world.firewall.reboot
    world.reconcile()
    assert [] not in seen
    assert seen[-1] == {"none": [THREE], "additions are lost": [ONE, TWO], "a reset after the plan": [TWO]}[fault]


def test_when_an_edit_does_not_take_the_next_pass_comes_at_once_and_saves(world):
    world.firewall.pretend("alias_util/add")
    move_pods(world, "local", "node-2")
    world.reconcile()
    assert (reasons(world), world.summary.pf.seconds_to_pass) == (["LiveTablesUnavailable"], 1)
    world.settle()
    assert world.backends("local") == [TWO]


@pytest.mark.parametrize("reset", ["reboot", "run_full_refresh", "fail_over"])
def test_a_reset_falls_back_to_the_saved_list_and_a_pass_trims_it_again(world, reset):
    world.set_ready("node-2", False)
    world.reconcile()
    getattr(world.firewall, reset)()
    assert world.backends("web") == [ONE, TWO, THREE]
    world.reconcile()
    assert (world.backends("web"), costs(world)) == ([ONE, THREE], (0, 0))


@pytest.mark.parametrize(
    ("release", "edit", "is_saved"),
    [
        ("26.7.2", {"loadBalancerSourceRanges": ["198.51.100.0/24"]}, True),
        ("26.7.2", {"sessionAffinity": "ClientIP"}, False),
        ("26.1.6", {"sessionAffinity": "ClientIP"}, True),
    ],
)
def test_our_own_apply_never_brings_a_node_back(release, edit, is_saved):
    world = serving(World(release), live_tables=True)
    world.set_ready("node-2", False)
    world.reconcile()
    seen = set()
    after_each_request(world, lambda: seen.update(world.backends("web")))
    world.edit("local", **edit)
    world.settle()
    assert (seen, TWO not in saved_backends(world, "web")) == ({ONE, THREE}, is_saved)


def test_tables_are_trimmed_after_an_apply_whose_save_was_refused(world):
    world.set_ready("node-2", False)
    world.reconcile()
    world.edit("local", loadBalancerSourceRanges=["198.51.100.0/24"])
    world.firewall.refuse("alias/set", naming="list4")
    world.attempt()
    assert (world.backends("web"), saved_backends(world, "web")) == ([ONE, THREE], [ONE, TWO, THREE])


@pytest.mark.parametrize("release", RELEASES)
@pytest.mark.parametrize("skipped_refreshes", [0, 1])
def test_turning_it_on_and_off_leaves_no_gap_at_any_request(release, skipped_refreshes):
    world, seen = serving(World(release), live_tables=False), set()
    before = world.firewall.saved.copy()

    def look():
        seen.add(tuple(frozenset(world.firewall.tables.live.get(each["target"], ())) for each in world.rules()))

    look()
    after_each_request(world, look)
    world.firewall.faults.skipped_refreshes = skipped_refreshes
    world.reconcile(live_tables=True)
    assert (types(world), world.firewall.saves) == (["network", "network", "networkgroup", "networkgroup"], 2)
    world.settle()
    world.firewall.faults.skipped_refreshes = skipped_refreshes
    world.settle(live_tables=False)
    assert len(seen) == 1
    assert (world.firewall.saved.aliases, world.firewall.saved.rules) == (before.aliases, before.rules)


def test_turning_it_off_saves_what_is_live(world):
    move_pods(world, "local", "node-2")
    world.reconcile()
    move_pods(world, "local")
    world.settle(live_tables=False)
    assert (world.firewall.tables.live[world.rules("local")[0]["target"]], types(world)) == ({TWO}, ["host", "host"])
    world.reset_counters()
    world.reconcile()
    assert asked(world, "alias_util") == []


def test_with_the_setting_off_the_tables_become_plain_lists(world):
    world.set_ready("node-2", False)
    world.reconcile()
    world.settle(live_tables=False)
    assert (world.backends("web"), set(types(world))) == ([ONE, THREE], {"host"})


def test_with_no_pod_left_the_last_known_nodes_are_the_live_ones(world):
    move_pods(world, "local", "node-2")
    world.reconcile()
    move_pods(world, "local")
    world.reconcile()
    assert (world.backends("local"), costs(world)) == ([TWO], (0, 0))


def test_without_the_privilege_backends_are_saved_as_before():
    world = serving(World(), live_tables=False)
    grant(world, but=[PF_TABLES])
    world.set_ready("node-2", False)
    world.settle(live_tables="auto")
    assert (world.backends("web"), types(world), reasons(world)) == ([ONE, THREE], ["host", "host"], [])


@pytest.mark.parametrize(("then", "backend"), [("node-3", THREE), ("node-1", ONE)])
def test_a_privilege_that_is_lost_in_mid_pass_brings_the_next_pass_at_once(world, then, backend):
    move_pods(world, "local", "node-2")
    world.reconcile(live_tables="auto")
    move_pods(world, "local", then)
    world.before_step["write_firewall"] = lambda: grant(world, but=[PF_TABLES])
    world.reconcile()
    assert world.summary.pf.seconds_to_pass == 1
    world.settle()
    assert (world.firewall.tables.live[world.rules("local")[0]["target"]], reasons(world)) == ({backend}, [])


@pytest.mark.parametrize(("then", "backend"), [("node-3", THREE), ("node-1", ONE)])
def test_a_privilege_that_is_lost_leaves_no_table_out_of_date(world, then, backend):
    move_pods(world, "local", "node-2")
    world.reconcile()
    grant(world, but=[PF_TABLES])
    move_pods(world, "local", then)
    world.settle(live_tables="auto")
    assert world.firewall.tables.live[world.rules("local")[0]["target"]] == {backend}
    assert reasons(world) == []


def test_a_runner_with_no_memory_saves_at_once(world):
    world.deny("GET", "-state")
    world.set_ready("node-2", False)
    world.reconcile()
    assert saved_backends(world, "web") == [ONE, THREE]


def test_sticky_clients_are_released_by_a_reload_and_no_save(world):
    world.edit("local", sessionAffinity="ClientIP")
    world.settle()
    world.reset_counters()
    move_pods(world, "local", "node-1", "node-2")
    world.reconcile()
    assert costs(world) == (0, 0)
    move_pods(world, "local", "node-2")
    at_reload = []
    world.firewall.before("d_nat/apply", lambda: at_reload.append(world.backends("local")))
    world.reconcile()
    assert (costs(world), at_reload) == ((0, 1), [[TWO]])


def test_a_dry_run_shows_the_edit_and_makes_none(world):
    move_pods(world, "local", "node-2")
    with world.nothing_written():
        [row] = world.play(check=True).results["summary"]["changes"]
    assert (row["kind"], row["reason"], world.backends("local")) == ("table", f"+{TWO} -{ONE}", [ONE])


def test_a_group_that_loses_our_mark_after_the_plan_is_not_edited(world):
    [uuid] = (key for key, each in world.firewall.saved.aliases.items() if each["name"] == NODES)
    world.set_ready("node-2", False)
    world.before_step["write_firewall"] = lambda: world.admin.edit(uuid, {"description": "mine now"})
    world.reconcile()
    assert asked(world, "alias_util/delete") == []


def test_a_group_that_someone_else_uses_keeps_its_list(world):
    world.admin.add_alias("theirs", NODES, type="networkgroup")
    world.delete("web")
    world.settle()
    assert {NODES, f"lb_{ID}_list4"} <= {each["name"] for each in world.firewall.saved.aliases.values()}


@pytest.mark.parametrize("release", RELEASES)
def test_groups_and_lists_go_with_their_service_and_in_a_teardown(release):
    world = serving(World(release), live_tables=True)
    world.delete("local")
    world.settle()
    assert types(world) == ["network", "networkgroup"]
    assert world.play("teardown", teardown_confirmed=True).failed is None
    assert types(world) == []


def test_a_table_that_was_edited_by_hand_is_mended_in_one_pass(world):
    [uuid] = [uuid for uuid, row in world.firewall.saved.aliases.items() if row["name"] == NODES]
    world.admin.edit(uuid, {"content": "10.9.9.9"})
    world.settle()
    assert saved_backends(world, "web") == [ONE, TWO, THREE]
