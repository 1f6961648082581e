"""A site that changes under settings that do not, and settings that change with no record."""

import pytest

from opnsense_lab.manifests import node, service
from opnsense_lab.simulator import FOUR_PRIVILEGES, HA_STATUS, SOURCE_NAT
from opnsense_lab.simulator.access import DNSMASQ, GATEWAYS
from support.pf import POOL, asked
from support.runners import RECORD, refusal
from support.sites import STRANGER, connects, next_interval, world_on

SIX = {"ipFamilies": ["IPv6"]}
OLD, NEW = "2001:db8:2::", "2001:db8:7::"
FOLLOWING = {"interface": "lan", "addresses": "::100-::1ff"}
LAN = {"name": "lan", "addresses": "192.0.2.200/30"}
WAN = {"name": "wan", "addresses": "203.0.113.10"}


@pytest.fixture
def world():
    return world_on("vlans")


@pytest.fixture
def pair():
    world = world_on("pair")
    world.create(service("web", 8080))
    return world


def renumber(world, prefix):
    world.admin.change_prefix("lan", f"{prefix}1/64")
    world.create(*(node(f"node-{n}", f"192.0.2.1{n}", f"{prefix}1{n}") for n in (1, 2, 3)))
    next_interval(world)


def open_on_wan(world):
    return [rule["descr"] for rule in world.rules() if "wan" in rule["interface"].split(",")]


@pytest.mark.parametrize("address", ["198.51.100.20", "2001:db8:3::100"])
def test_deleting_a_vlan_does_not_put_its_services_on_the_wan(world, address):
    world.admin.change_prefix("opt1", "2001:db8:3::1/64")
    world.create(service("db", 5432, **SIX if ":" in address else {}))
    world.settle(pools=address)
    world.admin.unassign_interface("opt1")
    world.attempt()
    assert open_on_wan(world) == []


def test_a_withdrawn_lan_address_does_not_come_back_on_the_wan(world):
    world.create(service("db", 5432, **SIX))
    world.settle(pools=f"{OLD}100-{OLD}1ff")
    for number in range(9):
        renumber(world, f"2001:db8:1{number}::")
        world.attempt()
    assert (open_on_wan(world), world.addresses()) == ([], {"db": []})


def test_a_lan_pool_does_not_follow_its_former_subnet_to_the_wan(world):
    world.admin.add_interface("opt1", "FAMILY", "192.168.1.1/24", device="vlan01")
    world.create(service("db", 5432))
    world.settle(pools="192.168.1.240/29")
    world.admin.add_interface("opt1", "FAMILY", "192.168.7.1/24", device="vlan01")
    world.admin.add_interface("wan", "WAN", "192.168.1.2/24", gateways=["192.168.1.1"], link_type="dhcp")
    next_interval(world)
    world.attempt()
    assert open_on_wan(world) == []


def test_a_second_wan_with_its_modems_fallback_lease_keeps_its_pool(world):
    world.admin.add_interface("opt3", "WAN2", "198.19.0.2/24", gateways=["198.19.0.1"], link_type="dhcp")
    world.create(service("web", 8080))
    world.settle(pools="198.19.0.10")
    world.admin.add_interface("opt3", "WAN2", "192.168.100.10/24", gateways=["192.168.100.1"], link_type="dhcp")
    next_interval(world)
    world.attempt()
    assert open_on_wan(world) == []


def test_a_private_range_on_no_subnet_does_not_go_to_the_wan_with_a_public_one(world):
    world.create(service("db", 5432))
    world.attempt(pools=["203.0.113.10", "10.9.0.0/28"])
    assert [address for address in world.vips() if address.startswith("10.")] == []


@pytest.mark.parametrize("group", ["trusted", "wireguard"])
def test_a_lan_pool_that_a_group_may_reach_does_not_spill_onto_the_wan(world, group):
    world.admin.add_group("trusted", ["lan", "opt1"])
    world.admin.add_interface("opt3", "PROVIDER", "10.64.0.2/32", gateways=["10.64.0.1"], device="wg1")
    world.create(service("db", 5432))
    world.settle(pools=[LAN | {"reachable_from": [group], "namespaces": ["defualt"]}, WAN])
    assert world.addresses() == {"db": []}


def test_a_group_of_inside_interfaces_is_inside(world):
    world.admin.add_group("trusted", ["lan", "opt1"])
    world.create(service("web", 8080, loadBalancerClass=None))
    world.settle(pools=[LAN | {"reachable_from": ["trusted"]}], default_class=True)
    assert world.addresses() == {"web": ["192.0.2.200"]}
    assert [row.public for row in world.status().frontends] == [False]


def test_a_lan_whose_router_gets_the_default_route_in_a_wan_outage_stays_inside(world, monkeypatch):
    """With no gateway on the WAN, OPNsense chooses any other, even one that was made for a static route."""
    world.admin.add_route("10.1.0.0/16", "192.0.2.8")
    world.create(service("web", 8080), service("db", 5432))
    world.settle(pools=[LAN | {"ports": [8080]}, WAN])
    world.admin.add_interface("wan", "WAN", link_type="dhcp")
    monkeypatch.setattr(world.firewall.network, "default_way", {4: "lan", 6: ""}.get)
    next_interval(world)
    world.attempt()
    assert (open_on_wan(world), connects(world.firewall, "opt1", "198.51.100.9", "192.0.2.200")) == ([], True)


def test_deleting_an_existing_pool_does_not_let_an_interface_pool_answer_on_its_address(world):
    own = {"name": "own", "mode": "interface", "ports": [8080]}
    world.admin.add_vip("203.0.113.9/32")
    world.create(service("office", 8080, loadBalancerSourceRanges=["198.18.2.0/24"]))
    world.create(service("web", 8080, annotations={POOL: "own"}))
    for pools in ([{"addresses": "203.0.113.9", "mode": "existing"}, own], [own]):
        world.settle(pools=pools)
        assert not connects(world.firewall, "wan", STRANGER, "203.0.113.9")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"reachable_from": ["wan"]}),
        ({"source_ranges": ["10.0.0.0/8"]}, {"source_ranges": ["10.0.0.0/8", "Office"]}),
    ],
    ids=str,
)
def test_with_no_record_a_pool_that_gains_an_interface_or_an_alias_is_refused(world, before, after):
    world.admin.add_list("Office", ["198.18.2.0/24"])
    world.create(service("db", 5432))
    world.settle(pools=[LAN | before])
    del world.cluster.objects["ConfigMap"][RECORD]
    assert "default/db" in refusal(world, pools=[LAN | after])


@pytest.mark.parametrize("mode", ["alias", "existing"])
def test_a_wan_without_its_lease_hands_out_neither_its_gateway_nor_its_own_address(world, mode):
    world.create(service("first"))
    world.settle(pools=[{"addresses": "203.0.113.0/28", "mode": mode}])
    world.admin.add_interface("wan", "WAN", link_type="dhcp")
    world.create(service("second"), service("third"))
    world.attempt()
    given = {address for each in world.addresses().values() for address in each}
    assert given & {"203.0.113.1", "203.0.113.2"} == set()


def test_a_second_gateway_is_not_given_to_a_service_that_asks_for_it(world):
    world.firewall.allow(GATEWAYS)
    world.admin.add_route("10.1.0.0/16", "192.0.2.200")
    world.admin.add_route("10.2.0.0/16", "192.0.2.201")
    world.create(service("any", 8080))
    world.settle()
    assert world.vips() == ["192.0.2.202"]
    world.create(service("web", 8080, loadBalancerIP="192.0.2.201"))
    world.settle()
    assert world.vips() == ["192.0.2.202"]


def test_a_forward_that_is_stopped_on_the_primary_is_stopped_after_a_failover(pair):
    pair.settle()
    [uuid] = pair.firewall.saved.rules
    pair.admin.edit(uuid, {"disabled": "1"})
    pair.settle()
    assert not connects(pair.admin.fail_over(), "wan", STRANGER, "203.0.113.5")


def test_the_backup_loses_the_last_service_once_the_key_may_sync_again(pair):
    pair.settle()
    pair.firewall.grant("key", FOUR_PRIVILEGES | {SOURCE_NAT})
    pair.delete("web")
    for _ in range(2):
        pair.attempt()
    pair.firewall.allow(HA_STATUS)
    next_interval(pair)
    pair.attempt()
    assert pair.firewall.peer.applied.rules == {}


def test_a_teardown_that_may_not_sync_does_not_leave_the_backup_open_in_silence(pair):
    pair.settle()
    pair.firewall.grant("key", FOUR_PRIVILEGES | {SOURCE_NAT})
    assert pair.play("teardown", teardown_confirmed=True).failed or not pair.firewall.peer.applied.rules


def test_an_existing_virtual_ip_outside_the_carp_group_does_not_count_as_failing_over(pair):
    pair.admin.add_vip("203.0.113.9/32")
    pair.settle(pools=[{"addresses": "203.0.113.9", "mode": "existing"}])
    assert not pair.admin.fail_over().answers_for("203.0.113.9")
    with pair.outage():
        for _ in range(3):
            pair.attempt()
            pair.clock.sleep(3600)
    assert pair.addresses() == {"web": []}


@pytest.mark.parametrize(
    "keep_it_elsewhere",
    [
        lambda admin: admin.change_prefix("opt2", f"{OLD}1/64"),
        lambda admin: admin.add_vip(f"{OLD}53/64", "lan"),
    ],
    ids=["another VLAN gets the old prefix", "the administrator has a virtual IP in it"],
)
def test_a_service_follows_its_interface_while_the_old_prefix_is_still_on_the_firewall(world, keep_it_elsewhere):
    world.create(service("web", 8080, **SIX))
    world.settle(pools=[FOLLOWING])
    renumber(world, NEW)
    keep_it_elsewhere(world.admin)
    world.settle()
    assert world.addresses() == {"web": [f"{NEW}100"]}


def test_a_holder_with_one_forbidden_port_follows_with_its_others(world):
    world.create(service("web", 8080, 2222, **SIX))
    world.settle(pools=[FOLLOWING])
    world.settle(pools=[FOLLOWING | {"ports": [8080]}])
    renumber(world, NEW)
    world.reconcile()
    assert world.addresses() == {"web": [f"{NEW}100"]}


def test_a_full_pool_says_the_same_across_a_new_prefix(world):
    world.create(service("first", 8080, **SIX), service("second", 8080, **SIX))
    world.settle(pools=[FOLLOWING | {"addresses": "::100"}])
    renumber(world, NEW)
    world.reconcile()
    assert len(world.warnings("second")) == 1, world.warnings("second")


def is_forwarded(world, interface, address):
    return bool(world.firewall.trace(interface, STRANGER, address, 8080).forwarded_to)


@pytest.mark.parametrize("address", ["203.0.113.10", "198.18.5.9"], ids=["on the WAN's subnet", "routed"])
def test_an_address_that_is_split_off_a_lan_pool_unused_goes_to_the_wan(world, address):
    world.attempt(pools=["192.0.2.200/30", address])
    world.create(service("web", 8080, annotations={POOL: "wan"}))
    world.attempt(pools=[{"name": "lan", "addresses": "192.0.2.200/30"}, {"name": "wan", "addresses": address}])
    assert is_forwarded(world, "wan", address)


def test_an_interface_that_becomes_a_wan_is_outside_beside_an_ipv6_tunnel(world):
    world.admin.add_interface("opt3", "TUNNEL", addr6="2001:db8:9::2/64", gateways=["2001:db8:9::1"], device="gif0")
    world.admin.add_route("10.1.0.0/16", "198.51.100.2", "opt1")
    world.create(service("db", 8080))
    world.settle()
    assert is_forwarded(world, "opt1", "192.0.2.200")
    world.admin.add_interface("opt1", "WAN2", "198.19.0.2/24", gateways=["198.19.0.1"], link_type="dhcp")
    next_interval(world)
    world.settle()
    assert not is_forwarded(world, "opt1", "192.0.2.200")


def test_a_holder_does_not_follow_its_prefix_into_a_dhcp_range(world):
    world.firewall.allow(DNSMASQ)
    world.create(service("web", 8080, **SIX))
    world.settle(pools=[{"interface": "lan", "addresses": "::100-::1ff"}])
    world.admin.address_users.add_dnsmasq_range("2001:db8:7::100", "2001:db8:7::110")
    world.admin.change_prefix("lan", "2001:db8:7::1/64")
    world.create(*(node(f"node-{n}", f"192.0.2.1{n}", f"2001:db8:7::1{n}") for n in (1, 2, 3)))
    next_interval(world)
    world.reconcile()
    assert world.addresses() == {"web": ["2001:db8:7::111"]}


def test_a_request_that_its_pool_keeps_closed_costs_a_quiet_pass_no_survey(world):
    world.firewall.allow(GATEWAYS)
    world.create(service("web", 8080, loadBalancerIP="192.0.2.200", loadBalancerSourceRanges=["198.18.2.0/24"]))
    world.settle(pools=[{"addresses": "192.0.2.200/30", "source_ranges": "10.0.0.0/8"}])
    assert asked(world, "search_gateway") == []


@pytest.mark.parametrize("granted", [[HA_STATUS], []], ids=["it may sync by then", "it still may not"])
def test_a_second_teardown_does_not_leave_the_backup_open_in_silence(pair, granted):
    pair.settle()
    pair.firewall.grant("key", FOUR_PRIVILEGES | {SOURCE_NAT})
    pair.play("teardown", teardown_confirmed=True)
    pair.firewall.allow(*granted)
    next_interval(pair)
    has_failed = bool(pair.play("teardown").failed)
    assert (has_failed, bool(pair.firewall.peer.applied.rules)) == (not granted, not granted)
