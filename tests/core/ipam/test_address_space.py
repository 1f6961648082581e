"""Living beside the administrator's own rules, aliases and virtual IPs."""

import pytest

from opnsense_lab.manifests import service

EXISTING = [{"addresses": "203.0.113.10-203.0.113.11", "mode": "existing"}]
HOME = [{"name": "home", "mode": "interface", "ports": "1-1000"}]


@pytest.fixture
def world(world):
    world.admin.add_alias("web_ports", "443\n79:81", type="port")
    world.admin.add_alias("servers", "203.0.113.9-203.0.113.10\nhost.example\nnested")
    world.admin.add_alias("nested", "servers")
    return world


@pytest.mark.parametrize(
    ("pool", "interface", "first"),
    [
        ("203.0.113.0/29", "wan", "203.0.113.3"),
        ("203.0.113.255-203.0.114.0", "wan", "203.0.114.0"),
        ("192.0.2.11-192.0.2.20", "lan", "192.0.2.14"),
        ("2001:db8:1::/64", "wan", "2001:db8:1::3"),
    ],
)
def test_the_networks_own_addresses_and_the_nodes_are_never_handed_out(world, pool, interface, first):
    world.create(service("web", 8080, ipFamilies=["IPv6" if ":" in pool else "IPv4"]))
    world.settle(pools=[{"addresses": pool, "interface": interface}])
    assert world.addresses()["web"] == [first]


@pytest.mark.parametrize(
    "take",
    [
        lambda admin: admin.add_vip("203.0.113.10/24"),
        lambda admin: admin.add_vip("203.0.113.10/24", mode="carp"),
        lambda admin: admin.add_vip("203.0.113.10", interface="lan"),
        lambda admin: admin.add_vip("203.0.113.10/31", mode="proxyarp"),
        lambda admin: admin.add_rule(destination="203.0.113.10", port=22),
        lambda admin: admin.add_rule(destination="203.0.113.10", port=22, disabled=True),
        lambda admin: admin.add_rule(destination="nested", port=22),
    ],
    ids=["IP alias", "CARP", "other interface", "proxy ARP", "rule", "disabled rule", "rule with aliases"],
)
def test_an_alias_pool_skips_an_address_that_someone_else_uses(world, take):
    take(world.admin)
    world.create(service("any"), service("asks", loadBalancerIP="203.0.113.10"))
    world.settle(pools="203.0.113.10, 203.0.113.12")
    assert world.addresses() == {"any": ["203.0.113.12"], "asks": []}
    assert any(cause in world.warnings("asks")[0] for cause in ("someone else's virtual IP", "used by the rule"))


@pytest.mark.parametrize(
    ("rule", "conflicts"),
    [
        ({}, True),
        ({"port": 81}, False),
        ({"port": "70-90"}, True),
        ({"port": "81-90"}, False),
        ({"port": "http"}, True),
        ({"port": "web_ports"}, True),
        ({"port": ""}, True),
        ({"protocol": "udp"}, False),
        ({"protocol": "tcp/udp"}, True),
        ({"protocol": "any", "port": ""}, True),
        ({"protocol": "icmp", "port": ""}, False),
        ({"disabled": True}, False),
        ({"interface": "lan,wan"}, True),
        ({"source": "10.0.0.0/8"}, True),
        ({"nordr": True}, True),
        ({"nordr": True, "source": "bogons"}, False),
        ({"destination": "203.0.113.99"}, False),
        ({"destination": "203.0.113.0/28"}, True),
        ({"destination": "nested"}, True),
        ({"destination": "wan"}, True),
        ({"destination": "lan"}, False),
        ({"destination": "any"}, True),
        ({"destination": "any", "interface": "lan"}, False),
        ({"destination": "any", "ipprotocol": "inet6"}, False),
        ({"destination.not": True}, False),
        ({"destination": "203.0.113.99", "destination.not": True}, True),
    ],
    ids=str,
)
def test_in_an_existing_pool_only_a_rule_on_the_same_address_protocol_and_port_conflicts(world, rule, conflicts):
    world.admin.add_vip("203.0.113.10/32")
    world.admin.add_rule(**{"destination": "203.0.113.10", "port": 80, "descr": "Intranet"} | rule)
    world.create(service("web", 80, loadBalancerIP="203.0.113.10"))
    world.settle(pools=EXISTING)
    refusal = '80/tcp is refused, since the firewall\'s rule "Intranet" has it. Use another port or address'
    assert world.warnings("web") == ([f"NoVIP: 203.0.113.10 cannot be used: {refusal}."] if conflicts else [])
    assert world.forwards() == ([] if conflicts else ["203.0.113.10 80/tcp"])


@pytest.mark.parametrize(
    ("destination", "conflicts"), [("wanip", True), ("(self)", True), ("203.0.113.2", True), ("lanip", False)]
)
def test_the_interfaces_own_address_conflicts_under_any_of_its_names(world, destination, conflicts):
    world.admin.add_rule(destination=destination, port=80)
    world.create(service("web", 80, annotations={"opnsense.org/pool": "home"}))
    world.settle(pools=HOME)
    assert world.forwards() == ([] if conflicts else ["wanip 80/tcp"])


def test_a_rule_on_the_interfaces_address_gives_a_service_on_a_virtual_ip_only_a_warning(world):
    world.admin.add_rule(destination="wanip", port=80, descr="Intranet")
    world.create(service("web", 80), service("ssh", 22))
    world.settle()
    assert (world.forwards("web"), world.warnings("ssh")) == (["203.0.113.10 80/tcp"], [])
    assert '"Intranet" comes first on 80/tcp' in world.warnings("web")[0]
    assert "Narrow that rule" in world.warnings("web")[0]


def test_the_anti_lockout_rule_is_named_with_the_way_round_it(world):
    world.create(service("web", 443))
    world.settle(pools=[{"addresses": "192.0.2.100", "interface": "lan"}])
    assert '"Anti-Lockout Rule" comes first on 443/tcp' in world.warnings("web")[0]
    assert "to another port, or use the mode proxy_arp" in world.warnings("web")[0]


@pytest.mark.parametrize(
    ("take", "cause", "fix"),
    [
        (lambda a: a.add_rule(destination="any", port=80, descr="All"), '"All" takes 80/tcp', "Narrow that rule"),
        (lambda a: a.add_rule(destination="wan", port=80, descr="Net"), '"Net" takes 80/tcp', "Narrow that rule"),
        (lambda a: a.add_rule(destination="203.0.113.0/24", port=22, descr="Net"), 'by the rule "Net"', "Extend it"),
        (lambda a: a.add_vip("203.0.113.10/31", mode="proxyarp"), "else's virtual IP", "set its mode to existing"),
    ],
)
def test_a_pool_that_no_service_uses_and_has_nothing_free_says_who_took_it(world, take, cause, fix):
    world.admin.add_rule(destination="any", interface="lan", port=80, descr="Proxy for the LAN")
    take(world.admin)
    world.create(service("web", 80))
    world.settle(pools="203.0.113.10/31")
    [warning] = world.warnings("web")
    assert cause in warning
    assert fix in warning


@pytest.mark.parametrize("pools", ["203.0.113.10-203.0.113.11", EXISTING], ids=["alias", "existing"])
def test_a_later_rule_on_a_held_address_gives_a_warning_and_keeps_its_own_ports(world, pools):
    if pools is EXISTING:
        world.admin.add_vip("203.0.113.10/32")
    world.create(service("web", 80))
    world.reconcile(pools=pools)
    world.admin.add_rule(destination="203.0.113.10", port="80-443", descr="Mine")
    world.set_ports("web", 80, 443)
    assert world.settle().changes == ()
    refused, shared = world.warnings("web")
    assert '443/tcp on 203.0.113.10 is not forwarded: the firewall\'s rule "Mine" has it' in refused
    assert '"Mine" also has 80/tcp on 203.0.113.10' in shared


def test_a_virtual_ip_that_a_foreign_rule_pins_is_left_until_that_rule_goes(world):
    world.create(service("web"))
    world.reconcile()
    rule = world.admin.add_rule(destination="203.0.113.10", port=22, descr="SSH")
    world.delete("web")
    world.settle()
    assert (world.services, world.forwards(), world.vips()) == ({}, [], ["203.0.113.10"])
    assert 'because the rule "SSH" uses it' in world.reconcile().notices[0].message
    world.admin.delete(rule)
    world.settle()
    assert world.vips() == []


def test_a_service_that_moves_off_a_pinned_address_is_told_once(world):
    world.create(service("web"))
    world.reconcile()
    world.admin.add_rule(destination="203.0.113.10", port=22)
    world.edit("web", loadBalancerIP="203.0.113.99")
    world.settle()
    assert [event.partition(":")[0] for event in world.events("web")] == ["Synced", "Synced", "LeftOnFirewall"]


def test_a_pinned_virtual_ip_changes_interface_only_once_it_is_free(world):
    world.create(service("web", 8080))
    world.reconcile(pools=[{"addresses": "10.9.0.1", "interface": "wan"}], hairpin=False)
    rule = world.admin.add_rule(source="10.9.0.1", destination="203.0.113.99", descr="Odd")
    world.settle(pools=[{"addresses": "10.9.0.1", "interface": "lan"}])
    assert [rule["interface"] for rule in world.rules()] == ["lan"]
    assert 'stays on wan, because the rule "Odd" uses it' in world.events("web")[-1]
    world.admin.delete(rule)
    world.settle()
    assert [vip["interface"] for vip in world.firewall.applied.vips.values()] == ["lan"]
    assert world.events("web")[-1].startswith("Synced")


def test_a_virtual_ip_that_has_become_the_interfaces_own_address_is_not_deleted(world):
    world.create(service("web"))
    world.reconcile()
    world.firewall.network.set_address("wan", "203.0.113.10/24")
    world.delete("web")
    world.settle()
    assert ("wan", "203.0.113.10") in world.firewall.network.live()


def test_our_virtual_ip_with_a_widened_mask_is_not_taken_for_the_firewalls_own_address(world):
    world.create(service("a"), service("b"))
    world.reconcile(pools="203.0.113.10")
    world.admin.edit(*world.firewall.saved.vips, {"subnet_bits": "24"})
    world.delete("a")
    world.settle()
    assert world.addresses() == {"b": ["203.0.113.10"]}


def test_an_alias_that_has_lost_our_mark_is_neither_written_nor_trusted(world):
    world.create(service("web"))
    world.reconcile()
    [uuid] = [uuid for uuid, alias in world.firewall.saved.aliases.items() if alias["name"].startswith("lb_")]
    world.admin.edit(uuid, {"description": "Mine now", "content": "192.0.2.50"})
    world.settle()
    assert world.firewall.saved.aliases[uuid]["content"] == "192.0.2.50"
    assert world.backends("web") == ["192.0.2.11", "192.0.2.12", "192.0.2.13"]
