"""Hairpin: forwards also apply on the nodes' interfaces, and source NAT brings the answers back."""

import pytest
from core.planning.test_steady_state import DUAL, requests_of_a_pass

from opnsense_lab.manifests import node, service
from opnsense_lab.simulator import FOUR_PRIVILEGES
from support.publishing import LAN, WAN, ours, theirs
from support.world import ID, World

TAG = f"lb_{ID}"
POOLS = [
    {"name": "public", "addresses": ["203.0.113.10-203.0.113.20", "2001:db8:1::10"]},
    {"name": "inside", "addresses": "192.0.2.240/29", "interface": "lan", "auto_assign": False},
    {"name": "home", "mode": "interface", "ports": [80, 443]},
]
INSIDE, HOME = {"opnsense.org/pool": "inside"}, {"opnsense.org/pool": "home"}
EACH_RELEASE = pytest.mark.parametrize("release", ["26.1.6", "26.1.11", "26.7.2"])


@pytest.fixture
def release():
    return "26.7.2"


@pytest.fixture
def world(release):
    world = World(release)
    world.use_the_lan()
    world.settings |= {"pools": POOLS, "dns_domains": None}
    world.create(service("web"))
    return world


def where(world, name="web"):
    return sorted({(rule["interface"], rule["tag"]) for rule in world.rules(name)})


def translated(world):
    fields = ("interface", "ipprotocol", "source_net", "tagged", "target")
    return sorted(" ".join(rule[field] for field in fields) for rule in world.firewall.applied.source_nat.values())


@EACH_RELEASE
def test_one_rule_for_each_interface_and_family_serves_all_services(world):
    world.create(service("both", 80, "53/udp", **DUAL), service("near", 8080, annotations=INSIDE))
    world.settle()
    assert (where(world), where(world, "both"), where(world, "near")) == (*[[("wan,lan", TAG)]] * 2, [("lan", TAG)])
    assert translated(world) == [f"lan inet lan {TAG} lanip", f"lan inet6 lan {TAG} lanip"]
    assert world.summary.problems == ()

    world.settle(hairpin=False)
    assert (where(world), where(world, "near"), translated(world)) == ([("wan", "")], [("lan", "")], [])


@pytest.mark.parametrize("release", ["26.1.11", "26.7.2"])
@pytest.mark.parametrize(("mode", "click"), [("automatic", "Hybrid"), ("disabled", "Manual")])
def test_a_mode_that_ignores_the_rule_gets_a_warning_and_nothing_is_opened_or_made_twice(world, mode, click):
    world.admin.set_outbound_mode(mode)
    world.settle()
    assert (where(world), world.firewall.saved.source_nat) == ([("wan", "")], {})
    assert f"Under Firewall: NAT: Source NAT, set the mode to {click}" in world.warnings("web")[0]
    assert [f"set the mode to {click}" in line for line in world.doctor() if "hairpin" in line] == [True]

    for each in ("advanced", mode, "hybrid"):
        world.admin.set_outbound_mode(each)
        world.clock.sleep(world.checked_settings().interval)
        world.settle()
        assert (where(world), len(world.firewall.saved.source_nat)) == ([("wan,lan", TAG)], 1)


@pytest.mark.parametrize("release", ["26.1.6"])
def test_an_early_release_loads_the_rule_in_the_factory_mode(world):
    world.admin.set_outbound_mode("automatic")
    world.settle()
    assert (len(translated(world)), world.warnings("web")) == (1, [])


def test_a_mode_that_changes_after_the_plan_gets_no_second_rule(world):
    world.before_step["write_firewall"] = lambda: world.admin.set_outbound_mode("automatic")
    for _ in range(3):
        world.attempt()
    assert (len(world.firewall.saved.source_nat), world.addresses()) == (1, {"web": ["203.0.113.10"]})
    assert "set the mode to Hybrid" in world.warnings("web")[-1]


def test_without_the_privilege_nothing_is_opened(world):
    world.firewall.grant("key", FOUR_PRIVILEGES)
    world.attempt()
    assert (where(world), world.summary.failure.kind) == ([("wan", "")], "setup")
    world.settle(hairpin="auto")
    assert where(world) == [("wan", "")]


def test_a_teardown_says_what_the_mode_hides_from_it(world):
    world.settle()
    world.admin.set_outbound_mode("automatic")
    play = world.play("teardown", teardown_confirmed=True)
    assert ("run it again" in play.failed["msg"], world.forwards()) == (True, [])
    assert "set the mode to Hybrid" in str(play.results["summary"]["problems"])

    world.admin.set_outbound_mode("hybrid")
    assert (world.play("teardown").failed, world.firewall.saved.source_nat) == (None, {})


def test_a_teardown_misses_nothing_where_the_mode_never_let_a_rule_be_made(world):
    world.admin.set_outbound_mode("automatic")
    world.settle()
    assert world.play("teardown", teardown_confirmed=True).failed is None


def test_without_hairpin_a_further_interface_is_an_edit_and_a_tag_is_the_administrators(world):
    world.settle(hairpin=False)
    world.admin.edit(next(iter(world.firewall.saved.rules)), {"interface": "wan,lan", "tag": "mine"})
    world.settle()
    assert where(world) == [("wan", "mine")]

    world.settle(hairpin=True)
    assert where(world) == [("wan", "mine")]
    assert "its rule sets a tag of yours" in world.warnings("web")[-1]


def test_interfaces_that_the_web_interface_put_in_another_order_are_the_same(world):
    world.settle()
    world.admin.edit(next(iter(world.firewall.saved.rules)), {"interface": "lan,wan"})
    world.settle()
    assert (where(world), len(world.events("web", exposure=True))) == ([("wan,lan", TAG)], 1)


def test_source_ranges_hold_on_the_further_interface_and_the_change_is_announced(world):
    world.edit("web", loadBalancerSourceRanges=["198.51.100.0/24"])
    world.settle(hairpin=False)
    world.settle(hairpin=True)
    assert (where(world), world.sources("web")) == ([("wan,lan", TAG)], ["198.51.100.0/24"])
    assert "Now: 80/tcp at 203.0.113.10 on lan and wan, from 198.51.100.0/24" in world.events("web", exposure=True)[-1]


def test_a_node_on_the_wan_opens_no_inside_address_there(world):
    world.create(node("node-4", "203.0.113.99"), service("near", 8080, annotations=INSIDE))
    world.settle()
    assert (where(world, "near"), where(world)) == ([("lan", TAG)], [("wan,lan", TAG)])
    assert "203.0.113.99" not in world.backends("near")

    world.create(*(node(f"node-{n}", f"203.0.113.9{n}") for n in (1, 2, 3)))
    world.settle()
    assert [rule["interface"] for rule in world.rules("near")] == ["lan"]
    assert "no hairpin on wan: that may lead to the Internet" in world.warnings("near")[0]
    assert [each.split()[0] for each in translated(world)] == ["wan"]


def test_nodes_to_which_the_firewall_has_no_route_get_none(world):
    world.create(*(node(f"node-{n}", f"10.7.0.{n}") for n in (1, 2, 3)))
    world.settle()
    assert ([rule["interface"] for rule in world.rules("web")], translated(world)) == (["wan"], [])
    assert "no node is on an IPv4 subnet or route" in world.warnings("web")[0]


@pytest.mark.parametrize(
    ("rule", "annotations", "is_in_the_way"),
    [
        ({"destination": "any", "sequence": 900_000}, {}, True),
        ({"destination": "lan", "destination.not": "1"}, {}, True),
        ({"destination": "wanip"}, {}, True),
        ({"destination": "wanip", "sequence": 900_000}, {}, False),
        ({"destination": "wanip", "sequence": 900_000}, HOME, True),
        ({"destination": "lanip"}, {}, False),
        ({"destination": "any", "disabled": "1"}, {}, False),
    ],
    ids=str,
)
def test_a_foreign_rule_on_the_lan_keeps_its_traffic_and_costs_no_address(world, rule, annotations, is_in_the_way):
    world.admin.add_rule(interface="lan", port=80, descr="proxy", **rule)
    world.create(service("web", 80, 443, annotations=annotations))
    world.settle()
    assert world.addresses() == {"web": ["203.0.113.2" if annotations else "203.0.113.10"]}
    by_port = {each["destination.port"]: each["interface"] for each in world.rules("web")}
    assert by_port == {"80": "wan" if is_in_the_way else "wan,lan", "443": "wan,lan"}
    assert ['"proxy" has that traffic' in each for each in world.warnings("web")] == [True] * is_in_the_way


def test_a_forward_that_cannot_be_widened_stays_and_one_that_cannot_be_narrowed_is_closed(world):
    world.settle(hairpin=False)
    world.firewall.refuse("d_nat/set")
    world.attempt(hairpin=True)
    assert (where(world), world.addresses()) == ([("wan", "")], {"web": ["203.0.113.10"]})

    world.firewall.behave()
    world.settle()
    world.firewall.refuse("d_nat/set")
    world.attempt(hairpin=False)
    assert where(world) == []


def test_a_quiet_pass_needs_no_overview_until_a_node_is_on_another_subnet(world):
    world.settle()
    assert [path.split("/")[3] for path in requests_of_a_pass(world)][4:] == ["source_nat"]

    world.create(node("node-4", "198.51.100.14"))
    world.settle()
    assert (where(world), len(translated(world))) == ([("wan,lan,opt1", TAG)], 2)

    del world.cluster.objects["Node"]["node-4"]
    world.settle()
    assert (where(world), len(translated(world))) == ([("wan,lan", TAG)], 1)


def test_it_outlasts_a_cluster_that_has_lost_sight_of_its_nodes(world):
    world.settle()
    assert world.settle(node_selector="role=none").changes == ()


def test_the_rule_stays_for_a_namespace_that_this_runner_does_not_serve(world):
    world.settle()
    world.settle(namespaces=["team"])
    assert len(translated(world)) == 1


def test_the_doctor_advises_hairpin_only_while_it_is_off(world):
    assert [line for line in world.doctor() if "hairpin" in line] == []
    assert [line for line in world.doctor(hairpin=False) if "opnsense_lb_hairpin" in line] != []


@pytest.mark.parametrize(
    ("ranges", "is_warned"),
    [(None, False), (["192.0.2.128/25"], True), (["192.0.2.0/24"], False), (["198.51.100.0/24"], False)],
    ids=["none", "some neighbours", "the firewall too", "no neighbour"],
)
def test_a_published_service_has_hairpin_and_is_told_if_its_ranges_leave_the_firewall_out(world, ranges, is_warned):
    world.create(theirs("web", loadBalancerSourceRanges=ranges), ours("own", loadBalancerSourceRanges=ranges))
    world.settle(pools=[LAN, WAN])
    assert (where(world), where(world, "own")) == ([("wan,lan", TAG)], [("lan", TAG), ("wan,lan", TAG)])
    assert ["let 192.0.2.1/32 in" in each for each in world.warnings("web")] == [True] * is_warned
    assert world.warnings("own") == []
