"""A pool that does not fit the site: it has no stand-in, and its holders can only narrow."""

import pytest

from opnsense_lab.manifests import service
from support.publishing import BACKUP, LAN, PUBLISH, TARGETS, published, routes, theirs

OFFICE, BRANCH = "198.51.100.0/25", "198.51.100.128/25"
ROUTED = {"name": "routed", "interface": "opt1", "addresses": "10.9.0.1-10.9.0.3"}
PUBLIC = {"name": "public", "addresses": "203.0.113.10-203.0.113.20"}


def enable_dmz(world, is_enabled):
    world.firewall.network.interfaces["opt1"].enabled = is_enabled


@pytest.fixture(params=["disabled", "in another subnet"])
def served(request, world):
    world.create(service("web", 8080, 8443, loadBalancerSourceRanges=[OFFICE]))
    world.settle(pools=[ROUTED, PUBLIC])
    if request.param == "disabled":
        enable_dmz(world, False)
    else:
        world.settings["pools"] = [ROUTED | {"addresses": [ROUTED["addresses"], "192.0.2.200"]}, PUBLIC]
    assert world.settle().changes == ()
    return world


@pytest.mark.parametrize(("ports", "left"), [((8080, 22), ["10.9.0.1 8080/tcp"]), ((22,), [])])
def test_a_holder_gains_no_port_until_the_pool_is_mended(served, ports, left):
    served.set_ports("web", *ports)
    served.settle()
    assert served.forwards() == left
    assert served.warnings("web")
    enable_dmz(served, True)
    served.clock.sleep(served.checked_settings().interval)
    served.settle(pools=[ROUTED, PUBLIC])
    assert "10.9.0.1 22/tcp" in served.forwards()


@pytest.mark.parametrize("ranges", [None, [OFFICE, BRANCH]], ids=["anyone", "more"])
def test_a_holder_gains_no_source(served, ranges):
    served.edit("web", loadBalancerSourceRanges=ranges)
    assert served.settle().changes == ()
    assert served.warnings("web")[-1].startswith('PoolUnusable: Pool "routed" is out of use')


def test_a_holder_narrows_and_follows_its_nodes_without_the_overview(served):
    served.set_ports("web", 8080)
    served.edit("web", loadBalancerSourceRanges=["198.51.100.0/26"])
    served.set_ready("node-1", False)
    served.reset_counters()
    served.reconcile()
    assert (served.forwards(), served.sources("web")) == (["10.9.0.1 8080/tcp"], ["198.51.100.0/26"])
    assert [path for _, path in served.firewall.requests if "overview" in path] == []


def test_a_holder_that_asks_for_nothing_new_is_left_alone_by_a_pass_that_reads_the_overview(served):
    served.create(service("new", annotations={"opnsense.org/pool": "public"}))
    plan = served.settle()
    assert "default/web" not in {change.target.service for change in plan.changes}
    assert [each.partition(":")[0] for each in served.warnings("web")] == ["PoolUnusable"]


def test_a_holder_gains_no_interface_by_hairpin(served):
    served.use_the_lan()
    served.settle()
    assert {rule["interface"] for rule in served.rules()} == {"opt1"}


def test_renumber_moves_nobody_off_an_interface_that_is_disabled(world):
    world.create(service("web", 8080, annotations={"opnsense.org/pool": "backup"}))
    world.settle(pools=[PUBLIC, BACKUP], renumber=True)
    world.edit("web", annotations={"opnsense.org/pool": None})
    world.settle()
    assert world.forwards() == ["opt1ip 8080/tcp"]
    enable_dmz(world, False)
    assert world.settle().changes == ()


def test_an_interface_pool_keeps_what_it_publishes_while_its_interface_is_disabled(world):
    world.create(theirs("web", annotations={PUBLISH: "backup"}))
    world.settle(pools=[LAN, BACKUP | {"publish_targets": TARGETS}])
    before = routes(world), published(world)
    enable_dmz(world, False)
    world.settle()
    assert before[0]
    assert (routes(world), published(world)) == before


def test_the_limits_of_an_interface_pool_bind_while_its_interface_is_disabled(world):
    world.create(service("web", 8080, 8443, annotations={"opnsense.org/pool": "backup"}))
    world.settle(pools=[LAN, BACKUP])
    enable_dmz(world, False)
    world.settle(pools=[LAN, BACKUP | {"ports": 8443}])
    assert world.forwards() == ["opt1ip 8443/tcp"]


@pytest.mark.parametrize(
    ("inside", "outside"),
    [({}, {}), ({"namespaces": "misspelt"}, {}), ({}, {"namespaces": "default"})],
    ids=["plain", "for others", "named by the outside pool"],
)
def test_a_private_range_that_lacks_its_interface_does_not_spill_onto_the_wan(world, inside, outside):
    world.create(service("postgres", 5432))
    world.settle(pools=[{"name": "lan", "addresses": "10.9.0.200-10.9.0.209"} | inside, PUBLIC | outside])
    assert world.forwards() == []
