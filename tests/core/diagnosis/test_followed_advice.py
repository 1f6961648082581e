"""The doctor does not repeat advice that has been followed."""

from opnsense_lab.manifests import service


def lines_with(world, text, **settings):
    return [line for line in world.doctor(**settings) if text in line]


def test_services_that_use_other_ports_than_a_rule_on_the_interfaces_address(world):
    world.admin.add_rule(port=443, descr="vpn", sequence=1)
    world.create(service("web", 8443))
    world.reconcile()
    assert not lines_with(world, "ForeignRule")
    world.set_ports("web", 8443, 443)
    world.reconcile()
    assert lines_with(world, "ForeignRule")


def test_a_rule_of_the_other_family_takes_no_port(world):
    world.admin.add_rule(port=443, ipprotocol="inet6")
    assert world.doctor() == []


def test_a_service_without_the_class_that_is_being_deleted(world):
    world.create(service("old", loadBalancerClass=None))
    world.services["old"]["metadata"]["finalizers"] = ["example.org/hold"]
    assert lines_with(world, "default/old")
    world.delete("old")
    assert not lines_with(world, "default/old")
