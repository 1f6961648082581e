"""OPNsense before 26.1.6 lets forwards skip the filter, so a pass only deletes there."""

import re

import pytest

from ansible_collections.opnsense_lb.kubernetes.plugins.plugin_utils.lb.model.records import to_plain
from opnsense_lab.manifests import node, service
from opnsense_lab.simulator import RELEASES
from support import publishing
from support.pf import ONE, THREE, TWO, asked, grant
from support.world import World

OFFICE, HOME = "198.18.0.0/24", "198.18.1.0/24"
FIRST, SECOND = "203.0.113.10", "203.0.113.11"
NEEDED = "Upgrade to OPNsense 26.1.6 or later."
LABELS = "list_network_select_options"


def serving(**settings):
    """`a` and `b` are served, as an earlier version of opnsense-lb has left them on OPNsense 26.1."""
    world = World("26.1.6")
    grant(world)
    world.use_the_lan()
    world.create(
        service("a", 80, 443, loadBalancerSourceRanges=[OFFICE, HOME]),
        service("b", annotations={"opnsense.org/hostnames": "b.home.example"}),
    )
    world.settle(**settings)
    world.firewall.release = RELEASES["26.1"]
    return world


def on_firewall(rows):
    own = (row for row in rows if row["kind"] not in ("service", "status"))
    return {(row["action"], row["kind"], name) for row in own for name in row["name"].split(", ")}


def run_pass(world, **settings):
    """See that it only deletes, that it does what `plan` shows, and that one pass is enough."""
    preview = world.play(check=True, **settings).results["summary"]
    world.reset_counters()
    world.attempt()
    assert (world.summary.failure.kind, preview["failure"]["message"][-len(NEEDED) :]) == ("settings", NEEDED)
    assert world.summary.failure.message.endswith(NEEDED)
    assert [path for _, path in world.firewall.requests if re.search(r"/(set|add)(_|/|$)", path)] == []
    assert on_firewall(to_plain(world.summary.changes)) == on_firewall(preview["changes"])
    previewed = {row["service"]: row["addresses"] for row in preview["services"]}
    ours = (name for name, manifest in world.services.items() if manifest["spec"].get("loadBalancerClass"))
    assert all(world.addresses()[name] == previewed[f"default/{name}"] for name in ours)
    world.reset_counters()
    world.attempt()  # A Service whose rule was closed is now told that it cannot be created.
    assert (world.firewall.saves, world.firewall.applies) == (0, 0)
    with world.nothing_written():
        world.attempt()


@pytest.mark.parametrize(("release", "requests"), [("26.1.6", 1), ("26.1.10", 1), ("26.1.11", 0), ("26.7.2", 0)])
def test_later_releases_are_served_and_recent_ones_are_not_asked(release, requests):
    world = World(release)
    world.create(service("web"))
    world.reconcile()
    assert (world.addresses(), len(asked(world, LABELS))) == ({"web": [FIRST]}, requests)


def test_a_recent_release_with_no_rule_to_show_is_asked(world):
    world.firewall.web_ports = ()
    world.create(service("web"))
    world.reconcile()
    assert (world.addresses(), len(asked(world, LABELS))) == ({"web": [FIRST]}, 1)


@pytest.mark.parametrize("answer", [{}, {"networks": {"items": []}}, {"networks": {"items": {}}}])
def test_nothing_is_opened_while_the_release_is_unknown(answer):
    world = World("26.1")
    world.firewall.answer_with(LABELS, answer)
    world.create(service("web"))
    world.attempt()
    assert (world.firewall.saves, "lists no networks" in world.summary.failure.message) == (0, True)


def test_a_new_service_waits_for_the_upgrade():
    world = World("26.1")
    world.create(service("web"))
    run_pass(world)
    assert (world.addresses(), world.rules(), world.vips()) == ({"web": []}, [], [])
    assert NEEDED in world.warnings("web")[0]

    world.firewall.release = RELEASES["26.1.6"]
    world.settle()
    assert world.addresses() == {"web": [FIRST]}


def test_nothing_is_published():
    world = World("26.1")
    world.create(publishing.theirs("app"))
    run_pass(world, pools=[publishing.LAN, publishing.WAN])
    assert (publishing.published(world), world.rules()) == ({}, [])


@pytest.mark.parametrize(
    "edit",
    [
        lambda world: None,
        lambda world: world.set_ports("a", 80, 443, 8080),
        lambda world: world.edit("a", loadBalancerSourceRanges=[OFFICE, HOME, "198.18.2.0/24"]),
        lambda world: world.edit("a", loadBalancerSourceRanges=None),
        lambda world: world.edit("a", loadBalancerIP="203.0.113.15"),
        lambda world: world.edit("a", annotations={"opnsense.org/hostnames": "a.home.example"}),
        lambda world: world.settings.update(live_tables=not world.settings["live_tables"]),
    ],
    ids=["nothing", "port", "wider", "anyone", "address", "name", "live tables"],
)
@pytest.mark.parametrize("live_tables", [False, True])
def test_served_services_stay_as_they_are(edit, live_tables):
    world = serving(live_tables=live_tables)
    before = world.firewall.saved.copy()
    edit(world)
    run_pass(world)
    assert (world.firewall.saved, world.addresses()) == (before, {"a": [FIRST], "b": [SECOND]})
    assert world.backends("a") == [ONE, TWO, THREE]


def test_a_saved_list_of_nodes_is_not_updated():
    world = serving(clear_states=True, live_tables=False)
    world.judge({"node-2": "dead"})
    run_pass(world)
    assert (world.backends("a"), world.addresses()["a"]) == ([ONE, TWO, THREE], [FIRST])


def test_a_deleted_service_goes_while_a_new_one_waits():
    world = serving(live_tables=True)
    world.delete("b")
    world.create(service("new"))
    run_pass(world)
    assert (world.addresses(), world.vips()) == ({"a": [FIRST], "new": []}, [FIRST])
    assert (len(world.rules()), world.firewall.saved.host_overrides) == (2, {})


def test_a_port_that_is_given_up_closes_alone():
    world = serving()
    world.set_ports("a", 443)
    run_pass(world)
    assert ([rule["destination.port"] for rule in world.rules("a")], world.addresses()["a"]) == (["443"], [FIRST])


@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("a", lambda world: world.edit("a", loadBalancerSourceRanges=[OFFICE])),
        ("b", lambda world: world.edit("b", loadBalancerSourceRanges=[OFFICE])),
        ("b", lambda world: world.set_ports("b", 8080)),
    ],
    ids=["fewer sources", "first sources", "another port"],
)
def test_what_cannot_be_narrowed_is_closed(name, edit):
    world = serving()
    edit(world)
    run_pass(world)
    assert (world.rules(name), world.addresses()) == ([], {"a": [FIRST], "b": [SECOND]} | {name: []})


def test_what_cannot_move_to_another_interface_is_closed():
    routed = {"name": "routed", "addresses": "198.18.9.10-20"}
    world = serving(pools=[routed], hairpin=False)
    run_pass(world, pools=[routed | {"interface": "opt1"}])
    assert (world.rules(), world.addresses()) == ([], {"a": [], "b": []})


def test_a_live_table_loses_a_node_and_gains_none():
    world = serving(live_tables=True)
    world.set_ready("node-2", False)
    world.create(node("node-4", "192.0.2.14"))
    run_pass(world)
    assert world.backends("a") == [ONE, THREE]
    world.delete("b")
    run_pass(world)
    assert world.backends("a") == [ONE, THREE]


def test_a_node_that_cannot_join_a_live_table_is_neither_shown_nor_waited_for():
    world = serving(live_tables=True)
    world.create(node("node-4", "192.0.2.14"))
    run_pass(world)
    assert (world.backends("a"), world.summary.pf.tables) == ([ONE, TWO, THREE], ())


def test_doctor_and_selftest_name_the_release_needed():
    world = serving()
    [error] = [line for line in world.doctor() if line.startswith("error")]
    assert error.endswith(NEEDED)
    assert "runs OPNsense" not in str(world.doctor(with_ok=True))
    world.reset_counters()
    play = world.play("selftest", selftest_address="203.0.113.99", selftest_confirmed=True)
    assert (play.results["msg"], world.firewall.saves) == (error.partition(": ")[2], 0)


def test_a_teardown_removes_everything():
    world = serving(live_tables=True, clear_states=True)
    assert world.play("teardown", teardown_confirmed=True).failed is None
    assert not any(vars(world.firewall.saved).values())
    assert (world.rules(), world.addresses()) == ([], {"a": [], "b": []})
    assert FIRST not in str(world.firewall.network.live())


def test_a_teardown_spares_an_override_that_the_administrator_gave_an_alias():
    world = serving()
    world.admin.add_host_alias("www.home.example", next(iter(world.firewall.saved.host_overrides)))
    world.play("teardown", teardown_confirmed=True)
    assert (world.rules(), len(world.firewall.saved.host_aliases)) == ([], 1)
