"""Recipes of docs/recipes.md do what they say, with their own settings and Services."""

import re
from pathlib import Path

import yaml

from opnsense_lab.manifests import endpoint_slice, service
from support.pf import TWO
from support.sites import world_on
from support.tracing import reaches
from support.world import World

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()
ADDRESS = "203.0.113.10"


def follow(world, title):
    recipe = PAGE.partition(f"\n## {title}\n")[2].partition("\n## ")[0]
    settings, manifest = map(yaml.safe_load, re.findall(r"```yaml\n(.*?)```", recipe, re.DOTALL))
    name, spec = manifest["metadata"]["name"], manifest["spec"]
    ports = (f"{port['port']}/{port.get('protocol', 'TCP').lower()}" for port in spec.pop("ports"))
    world.create(service(name, *ports, annotations=manifest["metadata"]["annotations"], **spec))
    world.create(endpoint_slice(name, "node-2"))
    world.settle(**{key.removeprefix("opnsense_lb_"): value for key, value in settings.items()})
    assert world.warnings(name) == []


def test_a_game_or_turn_server():
    follow(world := World(), "A game or TURN server")
    assert world.forwards() == [f"{ADDRESS} 3478/udp", f"{ADDRESS} 49152-65535/udp"]
    assert reaches(world, ADDRESS, 65535, protocol="udp") == [(TWO, 65535)]


def test_a_service_for_one_country_only():
    world, clients = World(), ["198.18.1.1", "198.18.1.66", "198.18.9.9"]
    world.admin.add_list("GeoIP_DE", ["198.18.1.0/24"], type="geoip")
    world.admin.add_list("Blocklist", ["198.18.1.66"])
    follow(world, "A Service for one country only")
    assert [client for client in clients if reaches(world, ADDRESS, 443, client=client)] == clients[:1]


def test_external_dns_behind_a_changing_address():
    def target():
        return world.services["blog"]["metadata"]["annotations"]["external-dns.alpha.kubernetes.io/target"]

    follow(world := World(), "external-dns behind a changing address")
    assert target() == "203.0.113.2"
    world.admin.change_prefix("wan", "203.0.113.77/24")
    world.settle()
    assert target() == "203.0.113.77"


def test_a_service_on_two_wans():
    world = World()
    world.admin.add_interface("opt2", "WAN2", "198.19.0.2/24", gateways=["198.19.0.1"])
    follow(world, "A Service on two WANs")
    assert world.addresses() == {"site": ["203.0.113.2", "198.19.0.2"]}
    world.admin.set_link("opt2", False)
    world.settle()
    assert world.addresses() == {"site": ["203.0.113.2"]}


def test_pi_hole_for_a_guest_vlan():
    world = world_on("home")
    world.admin.add_interface("opt2", "GUEST", "198.18.2.1/24")
    follow(world, "Pi-hole for a guest VLAN")
    guest = world.firewall.trace("opt2", "198.18.2.9", "192.0.2.253", 53, protocol="udp")
    assert (bool(guest.forwarded_to), guest.passed) == (True, True)
