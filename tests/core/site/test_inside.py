"""Who gets through to an inside address."""

import pytest

from opnsense_lab.manifests import node, service
from opnsense_lab.simulator import FOUR_PRIVILEGES
from support.sites import STRANGER, connects, next_interval, reasons, world_on

ADDRESS = "192.0.2.200"
CLIENTS = {
    "lan": "192.0.2.99",
    "opt1": "198.51.100.9",
    "opt2": "198.51.100.200",
    "wireguard": "10.8.0.2",
    "wan": STRANGER,
}
ALLOWED = {"lan", "opt1", "wireguard"}


@pytest.fixture
def world():
    world = world_on("vlans")
    world.create(service("web", 8080))
    return world


def served_on(world):
    return {name for name, client in CLIENTS.items() if connects(world.firewall, name, client, ADDRESS)}


@pytest.mark.parametrize("settings", [{}, {"firewall_pass": "pass"}, {"reflection": "enable"}], ids=str)
def test_the_filter_decides_for_vlans_and_vpns_and_a_guest_gains_nothing(world, settings):
    world.settle(**settings)
    assert served_on(world) == ALLOWED
    assert world.firewall.trace("opt2", CLIENTS["opt2"], ADDRESS, 8080).forwarded_to
    assert not world.firewall.trace("wan", STRANGER, ADDRESS, 8080).forwarded_to


def test_a_new_vlan_is_forwarded_at_once_and_passes_only_with_a_rule(world):
    world.settle()
    world.admin.add_interface("opt3", "NEW", "10.3.0.1/24")
    world.settle()
    assert not connects(world.firewall, "opt3", "10.3.0.9", ADDRESS)
    world.admin.add_filter_rule("opt3")
    assert connects(world.firewall, "opt3", "10.3.0.9", ADDRESS)


def test_an_interface_that_becomes_a_wan_is_left_at_the_next_refresh(world):
    world.settle()
    world.admin.add_interface("opt1", "FAMILY", "198.51.100.1/25", gateways=["198.51.100.2"], device="vlan01")
    next_interval(world)
    world.settle()
    assert served_on(world) == ALLOWED - {"opt1"}


def test_a_vpn_group_with_a_tunnel_to_the_internet_is_outside(world):
    world.admin.add_interface("opt3", "PROVIDER", "10.64.0.2/32", gateways=["10.64.0.1"], device="wg1")
    world.settle()
    assert served_on(world) == ALLOWED - {"wireguard"}


def test_reachable_from_adds_our_pass_rule_until_it_is_removed(world):
    world.admin.add_interface("opt3", "NEW", "10.3.0.1/24")
    for names, is_open in ((["New", "wan"], True), ([], False)):
        world.settle(pools=[{"addresses": ADDRESS, "reachable_from": names}])
        assert served_on(world) == ALLOWED | ({"wan"} if is_open else set())
        assert connects(world.firewall, "opt3", "10.3.0.9", ADDRESS) == is_open


def test_source_ranges_hold_on_the_other_interfaces(world):
    world.edit("web", loadBalancerSourceRanges=["10.8.0.0/24"])
    world.settle()
    assert served_on(world) == {"wireguard"}


@pytest.mark.parametrize("ending", ["default/web", "#inside"])
def test_disabling_either_twin_stops_both(world, ending):
    world.settle()
    [uuid] = (uuid for uuid, rule in world.firewall.saved.rules.items() if rule["descr"].endswith(ending))
    world.admin.edit(uuid, {"disabled": "1"})
    world.settle()
    assert served_on(world) == set()

    world.admin.edit(uuid, {"disabled": "0"})
    world.settle()
    assert (served_on(world), world.addresses()) == (ALLOWED, {"web": [ADDRESS]})


def test_neighbours_and_pods_that_keep_their_address_get_hairpin_unasked(world):
    world.admin.add_route("10.244.1.0/24", "192.0.2.11")
    world.settle()
    for client in ("192.0.2.99", "10.244.1.7"):
        trace = world.firewall.trace("lan", client, ADDRESS, 8080)
        assert (trace.passed, trace.translated) == (True, True)
    assert not world.firewall.trace("opt1", CLIENTS["opt1"], ADDRESS, 8080).translated


def test_nodes_behind_a_router_get_hairpin_for_the_clients_beside_them(world):
    world.admin.add_route("10.20.0.0/24", "192.0.2.2")
    world.cluster.objects["Node"].clear()
    world.create(node("far", "10.20.0.11"))
    world.settle()
    assert world.firewall.trace("lan", "10.20.0.99", ADDRESS, 8080).translated


@pytest.mark.parametrize(
    ("forbid", "fix"),
    [
        (lambda world: world.admin.set_outbound_mode("automatic"), "set the mode to Hybrid"),
        (lambda world: world.firewall.grant("key", FOUR_PRIVILEGES), '"Firewall: NAT: Source NAT"'),
    ],
    ids=["mode", "privilege"],
)
def test_where_hairpin_is_forbidden_the_service_is_degraded_with_the_fix(world, forbid, fix):
    forbid(world)
    world.settle()
    assert (reasons(world), fix in world.warnings("web")[0]) == (["HairpinOff"], True)
    assert [each.degrades for each in world.reconcile().services[0].notices] == [True]


def test_an_address_whose_pool_is_gone_loses_our_pass_rule_and_keeps_what_the_filter_allows(world):
    world.settle(pools=[{"addresses": ADDRESS, "reachable_from": ["opt1", "wan"]}])
    world.settle(pools="203.0.113.10")
    assert served_on(world) == ALLOWED
