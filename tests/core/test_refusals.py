"""A save that the firewall does not take costs a Service its status only if it is really not served."""

import pytest

from opnsense_lab.manifests import node, service
from opnsense_lab.server import Response
from support.scene import on
from support.world import World

OFFICE, ELSEWHERE = ["198.51.100.0/24"], ["10.0.0.0/8"]


@pytest.fixture(params=["refuses", "fails"])
def reject(request, world):
    """Have an endpoint refuse, or answer as a crashed one does."""

    def fail(endpoint):
        world.firewall.intercept = on(endpoint, lambda *_: Response(500, {}))

    return world.firewall.refuse if request.param == "refuses" else fail


def test_a_list_of_nodes_that_cannot_be_updated_is_a_warning_and_still_serves_old_and_new(world, reject):
    world.create(service("web"))
    world.reconcile()
    world.create(node("node-3", "192.0.2.13", ready=False), service("new"))
    reject("alias/set")
    world.attempt()
    assert world.addresses() == {"web": ["203.0.113.10"], "new": ["203.0.113.11"]}
    assert "Cannot update alias" in world.warnings("web")[0]


def test_a_new_service_is_not_sent_to_a_list_in_which_no_node_is_right(world, reject):
    world.create(service("web"))
    world.reconcile()
    world.admin.edit(*world.firewall.saved.aliases, {"content": "192.0.2.99"})
    world.create(service("new"))
    reject("alias/set")
    world.attempt()
    assert (world.addresses()["new"], world.rules("new")) == ([], [])


@pytest.mark.parametrize(
    ("endpoint", "change"),
    [
        ("d_nat/set", lambda world: world.edit("web", sessionAffinity="ClientIP")),
        ("d_nat/set", lambda world: world.set_ports("web", 80, 443, 8080)),
        ("d_nat/set", lambda world: world.edit("web", loadBalancerIP="203.0.113.50")),
        ("vip_settings/set", lambda world: world.edit("web", loadBalancerIP="203.0.113.50")),
        ("vip_settings/set", lambda world: world.settings.update(name="renamed")),
        ("alias/set", lambda world: world.edit("web", loadBalancerSourceRanges=OFFICE + ELSEWHERE)),
        ("d_nat/del_rule", lambda world: world.set_ports("web", 80)),
    ],
    ids=["affinity", "another port", "a move", "a move's address", "a rename", "wider ranges", "one port less"],
)
def test_a_service_whose_forwards_stay_live_keeps_its_status(world, reject, endpoint, change):
    world.create(service("web", 80, 443, loadBalancerSourceRanges=OFFICE))
    world.reconcile()
    change(world)
    reject(endpoint)
    world.attempt()
    assert (world.addresses(), len(world.rules())) == ({"web": ["203.0.113.10"]}, 2)
    assert ("wan", "203.0.113.10") in world.firewall.live_addresses
    assert world.warnings("web")

    world.firewall.behave()
    world.settle()


@pytest.mark.parametrize("endpoint", ["alias/search_item", "alias/set", "alias/reconfigure", "d_nat/set"])
def test_a_write_that_fails_midway_still_closes_what_could_not_be_restricted(world, endpoint):
    world.create(service("web", loadBalancerSourceRanges=None if "d_nat" in endpoint else ELSEWHERE), service("other"))
    world.reconcile()
    world.edit("web", loadBalancerSourceRanges=OFFICE)
    crash = on(endpoint, lambda *_: Response(500, {}))
    world.before_step["write_firewall"] = lambda: setattr(world.firewall, "intercept", crash)
    world.attempt()
    assert (world.rules("web"), world.addresses()) == ([], {"web": [], "other": ["203.0.113.11"]})


@pytest.mark.parametrize(
    "change",
    [
        lambda world: world.set_ports("web", 443),
        lambda world: world.edit("web", annotations={"opnsense.org/pool": "inside"}),
    ],
    ids=["port", "interface"],
)
def test_a_forward_that_cannot_leave_its_port_or_interface_is_closed(world, reject, change):
    inside = {"name": "inside", "addresses": "192.0.2.245", "interface": "lan"}
    world.create(service("web"))
    world.reconcile(pools=[{"name": "public", "addresses": "203.0.113.10"}, inside])
    change(world)
    reject("d_nat/set")
    world.attempt()
    assert (world.forwards(), world.addresses()) == ([], {"web": []})


@pytest.mark.parametrize("invalid", [{"protocol": "icmp", "port": 22}, {"ipprotocol": "inet6", "target": "192.0.2.5"}])
def test_someone_elses_invalid_rule_blocks_none_of_ours_and_is_named(world, invalid):
    world.create(service("web"))
    world.reconcile()
    theirs = world.admin.add_rule(descr="Old tunnel", **invalid)
    was = dict(world.firewall.saved.rules[theirs])
    world.edit("web", sessionAffinity="ClientIP")
    world.create(service("new", 80, 443))
    world.reset_counters()
    world.reconcile()
    [problem] = world.summary.problems
    assert (problem.reason, '"Old tunnel"' in problem.message) == ("ForeignFault", True)
    assert sum(path.endswith("d_nat/set") for _, path in world.firewall.requests) == 1
    assert (world.addresses()["new"], world.firewall.saved.rules[theirs]) == (["203.0.113.11"], was)
    assert world.settle().changes == ()


@pytest.mark.parametrize("release", ["26.1.10", "26.1.11", "development"])
def test_the_built_in_rules_are_known_as_such_and_a_list_that_lacks_a_rule_is_never_believed(release):
    world = World(release)
    world.create(service("web"))
    world.settle()
    assert [rule.built_in for rule in world.snapshot(world.checked_settings()).firewall.foreign_rules] == [True, True]
    world.firewall.answer_in_part("search_rule")
    assert "only part of the list" in world.attempt()[0].failure.message
