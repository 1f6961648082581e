"""A node gets only the traffic that it can take, and the Warning says why it gets none."""

import pytest

from opnsense_lab.manifests import endpoint_slice, node, service

EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"


@pytest.mark.parametrize(("status", "backends"), [("True", 2), ("False", 3)])
def test_a_node_without_a_network_gets_no_traffic(world, status, backends):
    world.cluster.objects["Node"]["node-1"]["status"]["conditions"].append(
        {"type": "NetworkUnavailable", "status": status}
    )
    world.create(service("web"))
    world.settle()
    assert len(world.backends("web")) == backends


@pytest.mark.parametrize(
    ("host", "why"),
    [
        (node("control", "192.0.2.5", ready=False), "is not Ready"),
        (node("control", "2001:db8:2::5"), "has no IPv4 InternalIP"),
        (node("elsewhere", "192.0.2.5"), "does not match opnsense_lb_node_selector"),
    ],
    ids=lambda each: each if isinstance(each, str) else "",
)
def test_the_warning_says_why_the_node_of_a_local_services_pod_gets_nothing(world, host, why):
    world.create(host, service("web", externalTrafficPolicy="Local"), endpoint_slice("web", "control"))
    world.settle()
    assert f"on control, which {why}" in world.warnings("web")[0]


def test_each_family_of_a_local_service_goes_where_it_has_an_endpoint(world):
    world.create(service("web", externalTrafficPolicy="Local", ipFamilies=["IPv4", "IPv6"]))
    world.create(endpoint_slice("web", "node-1", "node-2"), endpoint_slice("web", "node-2", family="IPv6"))
    world.settle(pools="203.0.113.10, 2001:db8:1::10")
    assert world.backends("web") == ["192.0.2.11", "192.0.2.12", "2001:db8:2::12"]
