"""Faults that the random histories found, each cut down to its shortest story."""

import pytest
from core.lan_oracle import HOSTNAMES

from opnsense_lab.manifests import service
from support.old_balancer import classless
from support.pf import grant
from support.publishing import BACKUP, LAN, PUBLISH, TARGETS, UNSET, WAN, published, showing, theirs
from support.scene import CLAIM
from support.sites import next_interval
from support.tracing import reaches

TWO_ADDRESSES = LAN | {"addresses": "192.0.2.240-192.0.2.241"}


def test_the_address_of_a_service_that_is_given_up_is_handed_out_in_the_same_pass(world):
    world.create(classless("old"), service("first", 8080), service("waiting", 8080))
    world.settle(pools=[TWO_ADDRESSES], default_class=True)
    world.settle(default_class=False)
    assert world.addresses() == {"old": [], "first": ["192.0.2.241"], "waiting": ["192.0.2.240"]}


def test_a_pool_that_a_takeover_fills_is_reported_full_once(world):
    world.create(classless("a", showing="192.0.2.240"), classless("b", showing="192.0.2.241"), service("new", 8080))
    world.settle(pools=[TWO_ADDRESSES], default_class=True)
    assert world.warnings("new") == ['PoolFull: No IPv4 address is free in pool "lan". Extend it, or free one.']


def test_a_recreated_service_is_told_in_the_same_pass_who_took_its_address(world):
    world.create(service("web"), service("waiting"))
    world.settle(pools="203.0.113.10")
    world.create(service("web", annotations={"opnsense.org/pool": "misspelt"}))
    world.settle()
    assert any("It had 203.0.113.10 before, and default/waiting holds" in told for told in world.warnings("web"))


def test_a_closed_publication_gets_no_alias_while_there_is_no_node(world):
    world.create(theirs("web"))
    world.settle(pools=[WAN])
    world.cluster.objects["Node"].clear()
    world.settle(pools=[UNSET])
    assert world.firewall.saved.aliases == {}


def test_published_addresses_follow_two_pools_that_swap_their_names(world):
    world.create(theirs("web", annotations={PUBLISH: "wan,backup"}))
    world.settle(pools=[WAN, BACKUP | {"publish_targets": TARGETS}])
    first, second = world.settings["pools"]
    world.settle(pools=[first | {"name": "backup"}, second | {"name": "wan"}])
    world.edit("web", annotations={PUBLISH: "backup"})
    world.settle()
    assert published(world) == {"web": "203.0.113.10"}


def test_the_pool_of_a_wan_that_is_unassigned_moves_to_no_other_interface(world):
    world.use_the_lan()
    world.admin.add_interface("opt2", "WAN2", "198.19.0.2/24", gateways=["198.19.0.1"])
    world.create(service("web", 8080))
    world.settle(pools="198.19.0.10")
    world.admin.unassign_interface("opt2")
    next_interval(world)
    world.attempt()
    assert 'no interface "opt2"' in world.summary.failure.message
    assert ([rule["interface"] for rule in world.rules("web")], world.addresses()) == (
        ["lan"],
        {"web": ["198.19.0.10"]},
    )


def test_a_guard_forgets_a_virtual_ip_in_the_pass_that_deletes_it(world):
    home = {"name": "home", "mode": "interface", "interface": "wan", "ports": ["8080"]}
    world.create(service("own", 8080, annotations={"opnsense.org/pool": "home"}), service("web"))
    world.settle(pools=[home, {"addresses": "203.0.113.10"}])
    world.settle(pools=[home])
    assert reaches(world, "203.0.113.10", 8080) == []
    world.delete("web")
    world.settle()
    assert world.rules(role="others") == []


def test_a_twin_that_was_pointed_elsewhere_does_not_reopen_an_address_in_no_pool(world):
    world.create(service("web", 8080))
    world.settle(pools="192.0.2.240")
    world.settle(pools="203.0.113.10")
    [twin] = (uuid for uuid, rule in world.firewall.saved.rules.items() if rule["descr"].endswith("#inside"))
    world.admin.edit(twin, {"destination.network": "192.0.2.99"})
    world.settle()
    assert (world.forwards(), world.rules(role="inside")) == (["192.0.2.240 8080/tcp"], [])


def test_a_published_target_is_not_taken_for_a_node(world):
    world.use_the_lan()
    world.cluster.objects["Node"].clear()
    world.create(theirs("web"))
    world.settle(pools=[WAN])
    assert [rule["interface"] for rule in world.rules()] == ["wan"]


@pytest.mark.parametrize("live_tables", ["auto", False])
def test_the_last_known_nodes_keep_the_hairpin(world, live_tables):
    world.use_the_lan()
    grant(world)
    world.create(service("web", 8080))
    world.settle(pools="203.0.113.10", live_tables=live_tables)
    world.settle(node_selector="role=misspelt")
    assert [rule["interface"] for rule in world.rules()] == ["wan,lan"]


def test_the_forward_of_an_earlier_service_does_not_hold_up_a_takeover(world):
    world.create(service("web", 8080, ipFamilies=["IPv6"]))
    pool = LAN | {"addresses": ["192.0.2.240-192.0.2.241", "2001:db8:2::f0"]}
    world.settle(pools=[pool], default_class=True)
    world.create(classless("web", 8080, showing="192.0.2.240"))
    world.settle(pools=[pool | {"reservations": {"default/web": "192.0.2.241"}}])
    assert world.forwards() == ["192.0.2.240 8080/tcp"]


def test_names_that_go_are_refused_in_one_warning(world):
    world.use_the_lan()
    world.create(theirs("web", annotations={HOSTNAMES: "b.home.example"}))
    world.settle(pools=[WAN], dns_domains=["home.example"])
    world.edit("web", annotations={HOSTNAMES: "a.home.example, b.home.example"})
    world.services["web"]["status"] = showing("192.0.2.1")
    world.settle()
    assert len([told for told in world.warnings("web") if told.startswith("HostnameRefused")]) == 1


def test_an_interrupted_move_to_two_addresses_leaves_the_other_family_behind(world):
    asking = {"opnsense.org/addresses": "203.0.113.10, 203.0.113.11"}
    world.create(service("web", 8080, ipFamilies=["IPv4", "IPv6"], ipFamilyPolicy="PreferDualStack"))
    world.create(service("holder", 8080, annotations={"opnsense.org/addresses": "203.0.113.11"}))
    world.settle(pools=[LAN, UNSET])
    before = world.firewall.saved.copy()
    world.edit("web", annotations=asking)
    world.settle()
    world.firewall.restore(before)
    world.settle()
    assert world.addresses()["web"] == ["203.0.113.10"]


@pytest.mark.parametrize("event", ["a new lease", "the pool is deleted"])
def test_an_interfaces_address_is_not_claimed_for_another_pool(world, event):
    home = {"name": "home", "mode": "interface", "interface": "wan", "ports": ["8080"]}
    full = LAN | {"addresses": "192.0.2.240"}
    world.create(service("first", 8080), service("web", 8080, annotations={"opnsense.org/pool": "home, lan"}))
    world.edit("first", annotations={"opnsense.org/addresses": "192.0.2.240"})
    world.settle(pools=[home, full])
    if event == "a new lease":
        world.firewall.network.set_address("wan", "203.0.113.77/24")
        next_interval(world)
    world.settle(pools=[home, full] if event == "a new lease" else [full])
    assert world.services["web"]["metadata"]["annotations"][CLAIM].endswith("addresses=wan/IPv4@home")


def test_a_service_that_waits_for_the_first_of_two_addresses_gets_one_of_the_other_family(world):
    dual = {"ipFamilies": ["IPv4", "IPv6"], "ipFamilyPolicy": "PreferDualStack"}
    world.create(service("holder", 8080, annotations={"opnsense.org/addresses": "192.0.2.240"}))
    world.create(service("web", 8080, annotations={"opnsense.org/addresses": "192.0.2.240, 192.0.2.241"}, **dual))
    world.settle(pools=[LAN])
    assert sorted(world.addresses()["web"]) == ["192.0.2.241", "2001:db8:2::f0"]


def test_a_service_does_not_lose_an_address_to_itself(world):
    world.create(service("web", 8080, annotations={"opnsense.org/pool": "lan, wan"}))
    world.settle(pools=[LAN | {"ports": "443"}, UNSET])
    for ranges in (["junk"], None):
        world.edit("web", loadBalancerSourceRanges=ranges)
        world.settle()
    with world.outage():
        world.attempt()
    world.settle()
    assert world.addresses()["web"] == ["203.0.113.10"]
    assert not any(told.startswith("AddressLost") for told in world.warnings("web"))
