"""Backends are one function of Service, port and family."""

import pytest

from opnsense_lab.manifests import endpoint_slice, service
from support.pf import ONE, THREE, TWO
from support.tracing import nodes_behind

ADDRESS = "203.0.113.10"
EXCLUDED = "node.kubernetes.io/exclude-from-external-load-balancers"


def label(world, *nodes, **labels):
    for node in nodes:
        world.cluster.objects["Node"][node]["metadata"]["labels"] = labels


def problems(world):
    return [(problem.service, problem.reason) for problem in world.summary.problems]


def test_a_service_without_pods_sends_nothing_to_its_last_node_once_that_is_deleted(world):
    world.create(service("web", externalTrafficPolicy="Local"), endpoint_slice("web", "node-2"))
    world.settle()
    world.cluster.objects["EndpointSlice"].clear()
    world.settle()
    assert world.backends("web") == [TWO]
    del world.cluster.objects["Node"]["node-2"]
    world.settle()
    assert (world.backends("web"), world.addresses()) == ([ONE, THREE], {"web": [ADDRESS]})


def test_with_no_node_left_the_forward_closes_and_comes_back_on_its_address(world):
    world.create(service("first"), service("web"))
    world.settle()
    world.delete("first")
    nodes = dict(world.cluster.objects["Node"])
    world.cluster.objects["Node"].clear()
    world.settle()
    assert world.forwards() == []
    world.cluster.objects["Node"] |= nodes
    world.settle()
    assert world.forwards() == ["203.0.113.11 80/tcp"]


def test_nodes_that_all_have_the_exclusion_label_are_ordinary_nodes(world):
    label(world, "node-1", "node-2", "node-3", **{EXCLUDED: ""})
    world.create(service("web"), service("local", externalTrafficPolicy="Local"), endpoint_slice("local", "node-2"))
    world.settle()
    assert (world.backends("web"), world.backends("local")) == ([ONE, TWO, THREE], [TWO])
    assert problems(world) == [("", "NodesExcluded")]
    world.set_ready("node-1", False)
    world.judge({"node-3": "dead"})
    world.settle()
    assert world.backends("web") == [TWO]


def test_an_excluded_node_gets_only_what_no_other_can_take(world):
    label(world, "node-1", **{EXCLUDED: ""})
    world.create(service("web"))
    world.settle()
    assert (world.backends("web"), problems(world)) == ([TWO, THREE], [])
    world.create(service("local", externalTrafficPolicy="Local"), endpoint_slice("local", "node-1"))
    world.settle()
    assert (world.backends("web"), world.backends("local")) == ([TWO, THREE], [ONE])


@pytest.mark.parametrize("has_placeholder", [True, False])
def test_a_gateway_of_ciliums_is_served_by_every_node(world, has_placeholder):
    gateway = service("cilium-gateway-web", externalTrafficPolicy="Local")
    if has_placeholder:
        placeholder = endpoint_slice("cilium-gateway-web")
        world.create(placeholder | {"endpoints": [{"addresses": ["192.192.192.192"], "conditions": {"ready": True}}]})
    else:
        gateway["metadata"]["labels"] = {"io.cilium.gateway/owning-gateway": "web"}
    world.create(gateway)
    world.settle()
    assert (world.backends("cilium-gateway-web"), problems(world)) == ([ONE, TWO, THREE], [])
    world.set_ready("node-1", False)
    world.settle()
    assert world.backends("cilium-gateway-web") == [TWO, THREE]


@pytest.mark.parametrize(
    ("annotations", "backends"),
    [
        ({"service.cilium.io/node": "edge"}, [TWO, THREE]),
        ({"service.cilium.io/node-selector": "zone in (a, b)"}, [ONE]),
        ({"service.cilium.io/node": "edge", "service.cilium.io/node-selector": "zone == a"}, [ONE]),
    ],
)
def test_only_nodes_on_which_cilium_has_the_service_get_it(world, annotations, backends):
    label(world, "node-1", zone="a")
    label(world, "node-2", "node-3", **{"service.cilium.io/node": "edge"})
    world.create(service("web", annotations=annotations), service("other"))
    world.settle()
    assert (world.backends("web"), world.backends("other"), problems(world)) == (backends, [ONE, TWO, THREE], [])


@pytest.mark.parametrize("value", ["nowhere", "not a label!"])
def test_a_choice_of_nodes_that_none_meets_degrades(world, value):
    world.create(service("web", annotations={"service.cilium.io/node": value}))
    world.settle()
    assert world.summary.degraded == {"default/web": ("NoBackends",)}


def test_a_node_port_that_cilium_closes_is_refused(world):
    world.create(service("web", annotations={"service.cilium.io/type": "LoadBalancer"}))
    world.settle()
    assert world.forwards() == []
    assert "Remove the annotation service.cilium.io/type" in world.warnings("web")[0]


def test_ciliums_other_annotations_are_no_near_misses(world):
    others = ("global", "affinity", "shared", "lb-algorithm", "forwarding-mode", "proxy-delegation", "lb-l7")
    world.create(service("web", annotations={f"service.cilium.io/{name}": "true" for name in others}))
    world.settle()
    assert problems(world) == []


def test_each_port_goes_where_it_has_an_endpoint(world):
    world.create(
        service("mail", 25, 993, 587, externalTrafficPolicy="Local"),
        endpoint_slice("mail", "node-1", name="smtp", ports=[25, 587]),
        endpoint_slice("mail", "node-2", name="imap", ports=[993]),
        endpoint_slice("mail", "node-3", name="has-neither"),
    )
    world.settle()
    assert [nodes_behind(world, ADDRESS, port) for port in (25, 587, 993)] == [[ONE], [ONE], [TWO]]
    world.create(endpoint_slice("mail", "node-1", name="imap", ports=[993]))
    assert [change.target.kind for change in world.settle().changes] == ["alias"]
    assert nodes_behind(world, ADDRESS, 993) == [ONE]
