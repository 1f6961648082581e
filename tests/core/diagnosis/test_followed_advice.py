"""The doctor does not repeat advice that has been followed."""

from opnsense_lab.manifests import service


def lines_with(world, text, **settings):
    return [line for line in world.doctor(**settings) if text in line]


def test_services_that_use_other_ports_than_a_rule_on_the_interfaces_address(world):
    world.admin.add_rule(port=443, descr="vpn")
    assert lines_with(world, "use other ports")
    world.create(service("web", 8443))
    world.reconcile()
    assert not lines_with(world, "use other ports")
    world.set_ports("web", 8443, 443)
    world.reconcile()
    assert lines_with(world, "use other ports")


def test_a_rule_of_the_other_family_takes_no_port(world):
    world.admin.add_rule(port=443, ipprotocol="inet6")
    assert world.doctor() == []


def test_addresses_that_are_carp_addresses_already(world):
    world.admin.add_vip("203.0.113.10/24", mode="carp")
    [line] = lines_with(world, "has CARP addresses", pools="203.0.113.10-11")
    assert "Make the addresses CARP addresses" in line
    [line] = lines_with(world, "has CARP addresses", pools="203.0.113.10")
    assert line.endswith("IP alias. Set the pool's mode to existing.")


def test_a_service_without_the_class_that_is_being_deleted(world):
    world.create(service("old", loadBalancerClass=None))
    world.services["old"]["metadata"]["finalizers"] = ["example.org/hold"]
    assert lines_with(world, "default/old")
    world.delete("old")
    assert not lines_with(world, "default/old")


def test_reflection_whose_outbound_half_cannot_be_seen(world):
    assert lines_with(world, "they hang", pools=[{"addresses": "192.0.2.200", "interface": "lan", "ports": [8080]}])
    assert world.doctor(reflection="enable") == []
    assert lines_with(world, 'Unless "Automatic outbound NAT for Reflection" is on', with_ok=True)
