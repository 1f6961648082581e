"""What the site says of pools, nodes and free addresses."""

import pytest

from opnsense_lab.manifests import node, service
from opnsense_lab.simulator.access import CONFLICT_PRIVILEGES
from support.sites import STRANGER, connects, next_interval, reasons, world_on

FIRST = "192.0.2.200"


@pytest.fixture
def world():
    world = world_on("vlans")
    world.create(service("web", 8080))
    return world


@pytest.mark.parametrize("blank", [{}, {"interface": ""}, {"interface": None}], ids=str)
@pytest.mark.parametrize(("address", "home"), [(FIRST, "lan"), ("198.51.100.9", "opt1"), ("198.18.5.5", "wan")])
def test_a_pool_with_no_interface_is_where_its_addresses_are(world, blank, address, home):
    world.settle(pools=[{"addresses": address} | blank])
    assert (home, address) in world.firewall.live_addresses
    assert connects(world.firewall, "wan", STRANGER, address) == (home == "wan")


@pytest.mark.parametrize("addresses", ["10.9.0.0/28", "fd00::10-fd00::20"])
def test_a_private_range_on_no_subnet_is_an_error_that_asks(world, addresses):
    world.attempt(pools=addresses)
    assert ("set the pool's interface" in world.summary.failure.message, world.firewall.saves) == (True, 0)


def test_a_gateway_for_one_route_leaves_the_lan_inside_and_is_not_handed_out(world):
    world.admin.add_route("10.1.0.0/16", FIRST)
    world.create(service("web", 8080, loadBalancerClass=None))
    world.settle(pools=f"{FIRST}/30", default_class=True)
    assert (world.addresses(), world.warnings("web")) == ({"web": ["192.0.2.201"]}, [])
    assert world.firewall.trace("lan", "192.0.2.99", "192.0.2.201", 8080).translated
    assert connects(world.firewall, "opt1", "198.51.100.9", "192.0.2.201")


def test_a_node_is_used_at_the_address_that_the_firewall_reaches(world):
    world.admin.add_route("10.1.0.0/16", "192.0.2.8")
    world.create(node("node-1", "10.99.0.1", "192.0.2.11"), node("node-2", "10.99.0.2", "10.1.0.2"))
    world.create(node("node-3", "10.99.0.3"))
    world.settle()
    assert world.backends("web") == ["10.1.0.2", "192.0.2.11"]
    assert [each.reason for each in world.summary.problems] == ["NodeUnreachable"]


def test_an_existing_subnet_keeps_its_network_gateway_broadcast_and_the_firewalls_own():
    world = world_on("pair")
    world.create(*(service(f"s{n}") for n in range(16)))
    world.settle(pools=[{"addresses": "203.0.113.0/28", "mode": "existing"}])
    given = {int(address.rpartition(".")[2]) for each in world.addresses().values() for address in each}
    assert (given & {0, 1, 2, 15}, given >= set(range(4, 15))) == (set(), True)


def test_an_existing_pool_gives_out_its_virtual_ips_first_and_tells_of_an_address_that_has_none(world):
    world.admin.add_vip("203.0.113.9/32")
    world.create(service("zulu"))
    world.settle(pools=[{"addresses": "203.0.113.0/28", "mode": "existing"}])
    assert (sorted(world.addresses().values()), list(world.summary.degraded)) == (
        [["203.0.113.3"], ["203.0.113.9"]],
        ["default/zulu"],
    )


USERS = {
    "arp": (lambda users: users.add_neighbour(FIRST), "192.0.2.201"),
    "dnsmasq": (lambda users: users.add_dnsmasq_range(FIRST, "192.0.2.209"), "192.0.2.210"),
    "kea": (lambda users: users.add_kea_subnet("192.0.2.0/24", f"{FIRST}-192.0.2.204"), "192.0.2.205"),
    "1:1": (lambda users: users.add_one_to_one(FIRST, "10.0.0.5"), "192.0.2.201"),
    "1:1 nat": (lambda users: users.add_one_to_one(FIRST, "10.0.0.0/29", type="nat"), "192.0.2.208"),
}


@pytest.mark.parametrize("user", USERS)
def test_an_address_that_someone_else_has_is_skipped(world, user):
    arrange, free = USERS[user]
    world.firewall.allow(*CONFLICT_PRIVILEGES)
    arrange(world.admin.address_users)
    world.settle()
    assert world.addresses() == {"web": [free]}


def test_proxy_arp_serves_the_ports_of_the_web_interface(world):
    world.create(service("web", 80, 443))
    world.settle()
    assert not connects(world.firewall, "lan", "192.0.2.99", FIRST, 443)

    world.settle(pools=[{"addresses": FIRST, "mode": "proxy_arp"}])
    assert (world.firewall.answers_for(FIRST), reasons(world)) == (True, [])
    assert [connects(world.firewall, "lan", "192.0.2.99", FIRST, port) for port in (80, 443)] == [True, True]


def test_every_pass_says_the_same_of_a_pool_that_lies_partly_elsewhere(world):
    world.settle()
    world.settings["pools"] = [{"addresses": [FIRST, "198.51.100.9"], "interface": "lan"}]
    said = []
    for act in (list, list, lambda: world.create(service("new")), lambda: next_interval(world)):
        act()
        world.attempt()
        said.append(world.summary.failure.message)
    assert (len(set(said)), "subnet of opt1" in said[0], world.addresses()["web"]) == (1, True, [FIRST])


def test_proxy_arp_ends_when_its_pool_takes_another_mode(world):
    world.settle(pools=[{"addresses": FIRST, "mode": "proxy_arp"}])
    world.settle(pools=[{"addresses": FIRST}])
    assert connects(world.firewall, "lan", "192.0.2.99", FIRST)
    world.delete("web")
    world.settle()
    assert not world.firewall.answers_for(FIRST)


@pytest.mark.parametrize("is_stopped", [True, False], ids=["our stopped forward", "the administrator's rule"])
def test_a_virtual_ip_is_not_made_anew_while_a_rule_keeps_it(world, is_stopped):
    world.set_ports("web", 8080, 9090)
    world.settle(pools=[{"addresses": FIRST, "mode": "proxy_arp"}])
    keeper = next(iter(world.firewall.saved.rules)) if is_stopped else world.admin.add_rule(destination=FIRST, port=7)
    world.admin.edit(keeper, {"disabled": is_stopped})
    world.settle(pools=[{"addresses": FIRST}])
    world.admin.delete(keeper)
    world.settle()
    assert [vip["mode"] for vip in world.firewall.saved.vips.values()] == ["ipalias"]
