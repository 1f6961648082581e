"""The lines in docs/gateways.md publish a Service that is shaped as each controller makes it."""

import re
from pathlib import Path

import pytest
import yaml

from opnsense_lab.manifests import endpoint_slice, service
from support.publishing import FINALIZER, LAN, PUBLISH, WAN, routes, showing
from support.world import World

PAGE = (Path(__file__).parents[2] / "docs" / "gateways.md").read_text()
HTTPS = ["203.0.113.10 443/tcp -> 192.0.2.200 443"]
SHAPES = {
    "Envoy Gateway": ("envoy-default-web-5f3c1a2b", "envoy-gateway-system", [80, 443], "Local"),
    "Cilium": ("cilium-gateway-web", "default", [80, 443], "Cluster"),
    "Istio": ("web-istio", "default", [15021, 80, 443], "Cluster"),
    "Traefik": ("traefik", "traefik", [80, 443], "Cluster"),
}


@pytest.fixture
def world():
    world = World()
    world.settings["pools"] = [LAN, WAN]
    return world


def install(world, controller, at="192.0.2.200", manager="cilium-operator-generic"):
    """Return the annotations of the Gateway or the chart."""
    lines = yaml.safe_load(re.search(rf"## [^\n]*{controller}.*?```yaml\n(.*?)```", PAGE, re.DOTALL)[1])
    annotations = (lines["service"] if controller == "Traefik" else lines["spec"]["infrastructure"])["annotations"]
    name, namespace, ports, policy = SHAPES[controller]
    spec = {"loadBalancerClass": None, "externalTrafficPolicy": policy}
    made = service(name, *ports, namespace=namespace, annotations=annotations, **spec)
    if controller in ("Cilium", "Istio"):
        gateway = {"apiVersion": "gateway.networking.k8s.io/v1", "kind": "Gateway"}
        fields = {"f:metadata": {"f:annotations": {f"f:{each}": {} for each in annotations}}}
        writer = manager if controller == "Cilium" else "istio.io/gateway-controller"
        made["metadata"]["ownerReferences"] = [gateway | {"name": "web"}]
        made["metadata"]["managedFields"] = [{"manager": writer, "fieldsV1": fields}]
        world.create(gateway | {"metadata": {"name": "web"}} | lines)
    world.create(made | ({"status": showing(at)} if at else {}))
    if controller != "Cilium":
        world.create(endpoint_slice(name, "node-1", namespace=namespace))
    return annotations


@pytest.mark.parametrize("controller", SHAPES)
def test_beside_another_balancer_only_https_is_published(world, controller):
    install(world, controller)
    world.settle()
    assert (routes(world), world.warnings(*world.services)) == (HTTPS, [])


@pytest.mark.parametrize("controller", SHAPES)
def test_as_the_only_balancer_only_https_is_published(world, controller):
    install(world, controller, at=None)
    world.settle(default_class=True, pools=[LAN | {"interface": "opt1", "addresses": "198.51.100.100"}, WAN])
    assert [route.partition(" ->")[0] for route in routes(world)] == ["203.0.113.10 443/tcp"]
    assert list(world.addresses().values()) == [["198.51.100.100"]]


def test_a_request_that_has_left_its_cilium_gateway_is_ignored(world):
    on_gateway = install(world, "Cilium")
    world.settle()
    del on_gateway[PUBLISH]
    world.settle()
    metadata = world.services["cilium-gateway-web"]["metadata"]
    assert (routes(world), FINALIZER in metadata["finalizers"], metadata["annotations"][PUBLISH]) == ([], False, "wan")


def test_a_request_that_someone_put_on_the_service_itself_counts(world):
    del install(world, "Cilium", manager="kubectl-annotate")[PUBLISH]
    world.settle()
    assert routes(world) == HTTPS


@pytest.mark.parametrize("code", [403, 404, 500])
@pytest.mark.parametrize("is_open", [True, False])
def test_an_unreadable_gateway_neither_closes_nor_opens(world, code, is_open):
    on_gateway = install(world, "Cilium")
    world.settle()
    if not is_open:
        del on_gateway[PUBLISH]
        world.settle()
    world.deny("GET", "/gateways/", code)
    world.settle()
    assert (routes(world), "cannot be read" in world.warnings("cilium-gateway-web")[-1]) == (HTTPS * is_open, True)
